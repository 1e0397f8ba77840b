/* The vector operations on AVX2 with FMA. */
#ifndef SKF_GRID_KERNELS_AVX2_H
#define SKF_GRID_KERNELS_AVX2_H

#include <immintrin.h>
#include <string.h>

#include "grid/kernels/real.h"

#define SIMD_NAME "avx2"
#define REGISTERS 16
#define OP(name) BY_PRECISION(_mm256_##name##_ps, _mm256_##name##_pd)

typedef BY_PRECISION(__m256, __m256d) vec;

#define vec_load(from) OP(loadu)(from)
#define vec_store(to, v) OP(storeu)(to, v)
#define vec_stream(to, v) OP(stream)(to, v)
#define vec_splat(x) OP(set1)(x)
#define vec_add(a, b) OP(add)(a, b)
#define vec_sub(a, b) OP(sub)(a, b)
#define vec_mul(a, b) OP(mul)(a, b)
#define vec_fma(a, b, c) OP(fmadd)(a, b, c)
#define vec_swap(v) BY_PRECISION(_mm256_permute_ps(v, 0xB1), _mm256_permute_pd(v, 0x5))
#define vec_real(v) BY_PRECISION(_mm256_moveldup_ps(v), _mm256_movedup_pd(v))
#define vec_imag(v) BY_PRECISION(_mm256_movehdup_ps(v), _mm256_permute_pd(v, 0xF))
#define vec_fence() _mm_sfence()

INLINE vec vec_splat_pair(const pair *from)
{
#if SKF_DOUBLE
    return _mm256_broadcast_pd((const __m128d *)from);
#else
    double both;
    memcpy(&both, from, sizeof both);
    return _mm256_castpd_ps(_mm256_set1_pd(both));
#endif
}

INLINE vec vec_fold(vec a, vec b)
{
#if SKF_DOUBLE
    return _mm256_add_pd(_mm256_permute2f128_pd(a, b, 0x20), _mm256_permute2f128_pd(a, b, 0x31));
#else
    const __m256 crossed = _mm256_add_ps(_mm256_shuffle_ps(a, b, 0x44), _mm256_shuffle_ps(a, b, 0xEE));
    return _mm256_castpd_ps(_mm256_permute4x64_pd(_mm256_castps_pd(crossed), 0xD8));
#endif
}

INLINE pair vec_sum_pairs(vec v)
{
    pair sum;
#if SKF_DOUBLE
    _mm_storeu_pd(&sum.re, _mm_add_pd(_mm256_castpd256_pd128(v), _mm256_extractf128_pd(v, 1)));
#else
    const __m128 half = _mm_add_ps(_mm256_castps256_ps128(v), _mm256_extractf128_ps(v, 1));
    const __m128 quarter = _mm_add_ps(half, _mm_movehl_ps(half, half));
    memcpy(&sum, &quarter, sizeof sum);
#endif
    return sum;
}

#endif
