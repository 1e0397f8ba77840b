/* Complex numbers laid out as FFTW's. C's own type checks every product for infinities, and so does not
 * vectorise. */
#ifndef SKF_SOLAR_COMPLEX_H
#define SKF_SOLAR_COMPLEX_H

#include <math.h>

typedef struct skf_cfloat {
    float re, im;
} skf_cfloat;

static inline skf_cfloat skf_cadd(skf_cfloat a, skf_cfloat b)
{
    return (skf_cfloat){a.re + b.re, a.im + b.im};
}

static inline skf_cfloat skf_csub(skf_cfloat a, skf_cfloat b)
{
    return (skf_cfloat){a.re - b.re, a.im - b.im};
}

static inline skf_cfloat skf_cscale(skf_cfloat a, float factor)
{
    return (skf_cfloat){a.re * factor, a.im * factor};
}

static inline skf_cfloat skf_conj(skf_cfloat a)
{
    return (skf_cfloat){a.re, -a.im};
}

static inline skf_cfloat skf_cmul(skf_cfloat a, skf_cfloat b)
{
    return (skf_cfloat){a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

/* a times the conjugate of b. */
static inline skf_cfloat skf_cmulc(skf_cfloat a, skf_cfloat b)
{
    return (skf_cfloat){a.re * b.re + a.im * b.im, a.im * b.re - a.re * b.im};
}

/* The squared modulus. */
static inline float skf_cpower(skf_cfloat a)
{
    return a.re * a.re + a.im * a.im;
}

static inline skf_cfloat skf_cpolar(float modulus, float angle)
{
    return (skf_cfloat){modulus * cosf(angle), modulus * sinf(angle)};
}

/* a scaled to modulus 1; 0 stays 0. */
static inline skf_cfloat skf_cunit(skf_cfloat a)
{
    const float power = skf_cpower(a);
    return skf_cscale(a, power > 0 ? 1 / sqrtf(power) : 0);
}

#endif
