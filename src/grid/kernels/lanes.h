/* Picks the vector operations named by the build's SKF_SIMD_HEADER, and adds what follows from them. Of
 * complex numbers, vec_swap() exchanges the parts, and vec_real() and vec_imag() put one in place of both.
 * vec_fold() gives the sums of neighbours in its first argument, and then in its second. */
#ifndef SKF_GRID_KERNELS_LANES_H
#define SKF_GRID_KERNELS_LANES_H

#include SKF_SIMD_HEADER

enum {
    LANES = sizeof(vec) / sizeof(real)
};

#define real_fma(a, b, c) BY_PRECISION(fmaf, fma)(a, b, c)

/* Unrolling is most of the time that compiling takes, so builds that only check results go without. */
#if defined(__SANITIZE_ADDRESS__) || defined(SKF_NO_UNROLLING)
#define UNROLL
#else
#define UNROLL _Pragma("GCC unroll 16")
#endif

/* exp(2 pi i turns), with no call or branch, so that loops around it become vector code. Taylor's series
 * gives the half angle, which is at most pi / 2, to the working precision. */
INLINE pair turn(double turns)
{
    const real x = (real)M_PI * (real)(turns - rint(turns)), x2 = x * x;
    static const double inverse_factorial[] = {1.0,
                                               1.0,
                                               1.0 / 2,
                                               1.0 / 6,
                                               1.0 / 24,
                                               1.0 / 120,
                                               1.0 / 720,
                                               1.0 / 5040,
                                               1.0 / 40320,
                                               1.0 / 362880,
                                               1.0 / 3628800,
                                               1.0 / 39916800,
                                               1.0 / 479001600,
                                               1.0 / 6227020800,
                                               1.0 / 87178291200,
                                               1.0 / 1307674368000,
                                               1.0 / 20922789888000,
                                               1.0 / 355687428096000,
                                               1.0 / 6402373705728000,
                                               1.0 / 121645100408832000.0,
                                               1.0 / 2432902008176640000.0};
    const int last = BY_PRECISION(12, 20);
    real cosine = (real)inverse_factorial[last], sine = (real)inverse_factorial[last - 1];
    UNROLL
    for (int power = last - 2; power >= 0; power -= 2) {
        cosine = real_fma(cosine, -x2, (real)inverse_factorial[power]);
        sine = power ? real_fma(sine, -x2, (real)inverse_factorial[power - 1]) : sine * x;
    }
    return (pair){(cosine - sine) * (cosine + sine), 2 * sine * cosine};
}

INLINE void transpose(pair *restrict to, int64_t to_pitch, const pair *restrict from, int64_t from_pitch,
                      int from_rows, int from_columns)
{
    for (int row = 0; row < from_rows; row++)
        for (int column = 0; column < from_columns; column++)
            to[column * to_pitch + row] = from[row * from_pitch + column];
}

#endif
