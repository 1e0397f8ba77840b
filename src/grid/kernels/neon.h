/* The vector operations on 64-bit Arm's NEON. */
#ifndef SKF_GRID_KERNELS_NEON_H
#define SKF_GRID_KERNELS_NEON_H

#include <arm_neon.h>

#include "grid/kernels/real.h"

#define SIMD_NAME "neon"
#define REGISTERS 32
#define OP(name) BY_PRECISION(name##_f32, name##_f64)

typedef BY_PRECISION(float32x4_t, float64x2_t) vec;

#define vec_load(from) OP(vld1q)(from)
#define vec_store(to, v) OP(vst1q)(to, v)
#define vec_stream(to, v) vec_store(to, v)
#define vec_splat(x) OP(vdupq_n)(x)
#define vec_add(a, b) OP(vaddq)(a, b)
#define vec_sub(a, b) OP(vsubq)(a, b)
#define vec_mul(a, b) OP(vmulq)(a, b)
#define vec_fma(a, b, c) OP(vfmaq)(c, a, b)
#define vec_swap(v) BY_PRECISION(vrev64q_f32(v), vextq_f64(v, v, 1))
#define vec_real(v) OP(vtrn1q)(v, v)
#define vec_imag(v) OP(vtrn2q)(v, v)
#define vec_fence() ((void)0)

INLINE vec vec_splat_pair(const pair *from)
{
#if SKF_DOUBLE
    return vld1q_f64(&from->re);
#else
    const float32x2_t both = vld1_f32(&from->re);
    return vcombine_f32(both, both);
#endif
}

INLINE vec vec_fold(vec a, vec b)
{
#if SKF_DOUBLE
    return vaddq_f64(a, b); /* a vector is one number, so nothing is ever folded */
#else
    return vaddq_f32(vcombine_f32(vget_low_f32(a), vget_low_f32(b)),
                     vcombine_f32(vget_high_f32(a), vget_high_f32(b)));
#endif
}

INLINE pair vec_sum_pairs(vec v)
{
    pair sum;
#if SKF_DOUBLE
    vst1q_f64(&sum.re, v);
#else
    vst1_f32(&sum.re, vadd_f32(vget_low_f32(v), vget_high_f32(v)));
#endif
    return sum;
}

#endif
