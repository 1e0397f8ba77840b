/* The direct sum at a few pixels of tens of millions of samples, which takes NumPy too long. */
#include <math.h>
#include <stdint.h>

/* uvw is [3][samples] in wavelengths, values complex [samples], directions [pixels][l, m, n - 1]. */
void direct_sum(const double *uvw, const double *values, const double *directions, double *image,
                int64_t samples, int64_t pixels);

void direct_sum(const double *uvw, const double *values, const double *directions, double *image,
                int64_t samples, int64_t pixels)
{
    const int64_t cached = 2048;
    for (int64_t first = 0; first < samples; first += cached)
        for (int64_t pixel = 0; pixel < pixels; pixel++) {
            const double *lmn = directions + 3 * pixel;
            const int64_t end = first + cached < samples ? first + cached : samples;
            double sum = 0;
            for (int64_t k = first; k < end; k++) {
                const double turns =
                    uvw[k] * lmn[0] + uvw[samples + k] * lmn[1] + uvw[2 * samples + k] * lmn[2];
                const double phase = 2 * M_PI * (turns - rint(turns));
                /* Two cosines, since glibc has vector versions of cos() but GCC cannot call one of sincos().
                 */
                sum += values[2 * k] * cos(phase) + values[2 * k + 1] * cos(phase - M_PI_2);
            }
            image[pixel] += sum;
        }
}
