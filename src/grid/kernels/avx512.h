/* The vector operations on AVX-512. Under SKF_EMULATE_AVX512, SIMDe lets any CPU test them. */
#ifndef SKF_GRID_KERNELS_AVX512_H
#define SKF_GRID_KERNELS_AVX512_H

#include <string.h>

#ifdef SKF_EMULATE_AVX512
#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>
#else
#include <immintrin.h>
#endif

#include "grid/kernels/real.h"

#define SIMD_NAME "avx512"
#define REGISTERS 32
#define OP(name) BY_PRECISION(_mm512_##name##_ps, _mm512_##name##_pd)

#define SHUFFLE(v, in_single, in_double)                                                                     \
    BY_PRECISION(_mm512_shuffle_ps(v, v, in_single),                                                         \
                 _mm512_castps_pd(_mm512_shuffle_ps(_mm512_castpd_ps(v), _mm512_castpd_ps(v), in_double)))

typedef BY_PRECISION(__m512, __m512d) vec;

#define vec_load(from) OP(loadu)(from)
#define vec_store(to, v) OP(storeu)(to, v)
#define vec_splat(x) OP(set1)(x)
#define vec_add(a, b) OP(add)(a, b)
#define vec_sub(a, b) OP(sub)(a, b)
#define vec_mul(a, b) OP(mul)(a, b)
#define vec_fma(a, b, c) OP(fmadd)(a, b, c)
#define vec_swap(v) SHUFFLE(v, 0xB1, 0x4E)
#define vec_fence() _mm_sfence()

#ifdef SKF_EMULATE_AVX512
#define vec_stream(to, v) vec_store(to, v)
#define vec_real(v) SHUFFLE(v, 0xA0, 0x44)
#define vec_imag(v) SHUFFLE(v, 0xF5, 0xEE)
#else
#define vec_stream(to, v) OP(stream)(to, v)
#define vec_real(v) BY_PRECISION(_mm512_moveldup_ps(v), _mm512_movedup_pd(v))
#define vec_imag(v) BY_PRECISION(_mm512_movehdup_ps(v), _mm512_permute_pd(v, 0xFF))
#endif

INLINE vec vec_splat_pair(const pair *from)
{
#if SKF_DOUBLE
    return _mm512_castps_pd(_mm512_broadcast_f32x4(_mm_castpd_ps(_mm_loadu_pd(&from->re))));
#else
    double both;
    memcpy(&both, from, sizeof both);
    return _mm512_castpd_ps(_mm512_set1_pd(both));
#endif
}

INLINE vec vec_fold(vec a, vec b)
{
#if SKF_DOUBLE
    const __m512i even = _mm512_set_epi64(13, 12, 9, 8, 5, 4, 1, 0),
                  odd = _mm512_set_epi64(15, 14, 11, 10, 7, 6, 3, 2);
    return _mm512_add_pd(_mm512_permutex2var_pd(a, even, b), _mm512_permutex2var_pd(a, odd, b));
#else
    const __m512d first = _mm512_castps_pd(a), second = _mm512_castps_pd(b);
    const __m512i even = _mm512_set_epi64(14, 12, 10, 8, 6, 4, 2, 0),
                  odd = _mm512_set_epi64(15, 13, 11, 9, 7, 5, 3, 1);
    return _mm512_add_ps(_mm512_castpd_ps(_mm512_permutex2var_pd(first, even, second)),
                         _mm512_castpd_ps(_mm512_permutex2var_pd(first, odd, second)));
#endif
}

INLINE pair vec_sum_pairs(vec v)
{
    pair sum;
#if SKF_DOUBLE
    const __m256d half = _mm256_add_pd(_mm512_castpd512_pd256(v), _mm512_extractf64x4_pd(v, 1));
    _mm_storeu_pd(&sum.re, _mm_add_pd(_mm256_castpd256_pd128(half), _mm256_extractf128_pd(half, 1)));
#else
    const __m256 upper = _mm256_castpd_ps(_mm512_extractf64x4_pd(_mm512_castps_pd(v), 1));
    const __m256 half = _mm256_add_ps(_mm512_castps512_ps256(v), upper);
    const __m128 quarter = _mm_add_ps(_mm256_castps256_ps128(half), _mm256_extractf128_ps(half, 1));
    const __m128 eighth = _mm_add_ps(quarter, _mm_movehl_ps(quarter, quarter));
    memcpy(&sum, &eighth, sizeof sum);
#endif
    return sum;
}

#endif
