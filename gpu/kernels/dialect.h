/* The language of the kernels: the C that CUDA and OpenCL 1.2 share, and these names for what they do not.
 *
 *     KERNEL(name, threads, type)(const type scalars, GLOBAL real *array, ...) { ... }
 *
 * defines a kernel that runs in groups of `threads`, at most 256. It takes one struct, of int32_t, int64_t,
 * float and double, and then its arrays. Names are unique across files. A file is compiled once with
 * SKF_DOUBLE as 0 and once as 1.
 *
 *     real, real2, make_real2()    float or double, and a pair of them with members x and y
 *     FUNCTION                     starts a function that kernels call
 *     SHARED                       starts a variable that a group shares, in a kernel's outermost block
 *     GLOBAL, LOCAL                qualify what a pointer points to: an array, or a SHARED variable
 *     UNROLL                       precedes a loop whose arrays must stay in registers
 *     thread_index(), group_index(), global_index()
 *     group_barrier()              every thread of the group must reach the same one
 *     ALIGNED(bytes)               follows `struct`, so that a copy of it takes wide loads
 *     atomic_add_real()            adds to an element of an array
 *     atomic_add_twins()           adds to two complex elements, of which the first has an even index
 *     atomic_add(), atomic_or()    on 32-bit integers, also shared ones; they give the old value
 *     unit_phasor(turns)           exp(2 pi i turns); phasor_of() for a double of many turns
 *     complex_product(), conjugate(), scaled(), plus_scaled(), count_bits()
 *
 * The functions of math.h take either precision. The tests compile kernels a third way, as C for the host,
 * and bring their own definitions. */
#ifndef SKF_GPU_KERNELS_DIALECT_H
#define SKF_GPU_KERNELS_DIALECT_H

#ifdef __OPENCL_VERSION__
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#endif

#if SKF_DOUBLE
typedef double real;
typedef double2 real2;
#define KERNEL_NAME(name) name##_double
#else
typedef float real;
typedef float2 real2;
#define KERNEL_NAME(name) name##_single
#endif

#define ALIGNED(bytes) __attribute__((aligned(bytes)))

typedef struct ALIGNED(16) twins {
    real2 of[2];
} twins;

#if defined(__CUDACC__)

#include <stdint.h>

#define KERNEL(name, threads, type) extern "C" __global__ void __launch_bounds__(threads, 1) KERNEL_NAME(name)
#define FUNCTION static __device__ __forceinline__ __attribute__((unused))
#define SHARED __shared__ __align__(16)
#define GLOBAL
#define LOCAL
#define UNROLL _Pragma("unroll")
#define thread_index() ((int)threadIdx.x)
#define group_index() ((int)blockIdx.x)
#define global_index() ((int64_t)blockIdx.x * blockDim.x + threadIdx.x)
#define group_barrier() __syncthreads()
#define atomic_add_real(target, value) atomicAdd(target, value)
#define atomic_add(target, value) atomicAdd(target, value)
#define atomic_or(target, value) atomicOr(target, value)
#define count_bits(word) __popc(word)

#elif defined(__OPENCL_VERSION__)

typedef uchar uint8_t;
typedef int int32_t;
typedef uint uint32_t;
typedef long int64_t;

#define KERNEL(name, threads, type)                                                                          \
    __kernel __attribute__((reqd_work_group_size(threads, 1, 1))) void KERNEL_NAME(name)
#define FUNCTION static inline
#define SHARED __local __attribute__((aligned(16)))
#define GLOBAL __global
#define LOCAL __local
#define UNROLL _Pragma("unroll")
#define thread_index() ((int)get_local_id(0))
#define group_index() ((int)get_group_id(0))
#define global_index() ((int64_t)get_global_id(0))
#define group_barrier() barrier(CLK_LOCAL_MEM_FENCE)
#define count_bits(word) ((int)popcount(word))

#if SKF_DOUBLE
typedef ulong real_bits;
#define swap_if_equal atom_cmpxchg
#else
typedef uint real_bits;
#define swap_if_equal atomic_cmpxchg
#endif

/* OpenCL 1.2 has atomics for integers only. */
FUNCTION void atomic_add_real(GLOBAL real *target, real value)
{
    volatile GLOBAL real_bits *bits = (volatile GLOBAL real_bits *)target;
    union {
        real number;
        real_bits bits;
    } sum;
    real_bits expected, found = *bits;
    do {
        sum.bits = expected = found;
        sum.number += value;
        found = swap_if_equal(bits, expected, sum.bits);
    } while (found != expected);
}

#endif

FUNCTION void atomic_add_twins(GLOBAL real2 *target, const twins value)
{
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900 && CUDART_VERSION >= 12010 && !SKF_DOUBLE
    atomicAdd((float4 *)target, make_float4(value.of[0].x, value.of[0].y, value.of[1].x, value.of[1].y));
#else
    UNROLL
    for (int i = 0; i < 2; i++) {
        atomic_add_real((GLOBAL real *)(target + i), value.of[i].x);
        atomic_add_real((GLOBAL real *)(target + i) + 1, value.of[i].y);
    }
#endif
}

FUNCTION real2 make_real2(real x, real y)
{
    real2 pair;
    pair.x = x;
    pair.y = y;
    return pair;
}

FUNCTION real2 complex_product(real2 a, real2 b)
{
    return make_real2(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x);
}

FUNCTION real2 conjugate(real2 a)
{
    return make_real2(a.x, -a.y);
}

FUNCTION real2 scaled(real factor, real2 a)
{
    return make_real2(factor * a.x, factor * a.y);
}

/* sum + factor a */
FUNCTION real2 plus_scaled(real2 sum, real factor, real2 a)
{
    return make_real2(sum.x + factor * a.x, sum.y + factor * a.y);
}

FUNCTION real2 unit_phasor(real turns)
{
    return make_real2(cospi(2 * turns), sinpi(2 * turns));
}

FUNCTION real2 phasor_of(double turns)
{
    return unit_phasor((real)(turns - rint(turns)));
}

#endif
