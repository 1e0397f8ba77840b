/* One file of kernels, KERNEL_FILE, in one precision, as C. See gpu/kernels/dialect.h. */
#include <stdbool.h>
#include <stdint.h>
#include <tgmath.h>
#undef I
#undef complex

#include "launch.h"

typedef struct {
    float x, y;
} float2;

typedef struct {
    double x, y;
} double2;

#define PASTE(a, b) a##b
#define JOIN(a, b) PASTE(a, b)

/* Pointers beyond a kernel's own are passed too, and ignored, which every calling convention allows. */
#define KERNEL(name, threads, type)                                                                          \
    __attribute__((no_sanitize("undefined"))) static void call_##name(void (*kernel)(void),                  \
                                                                      const void *scalars, void *const *a)   \
    {                                                                                                        \
        typedef void *p;                                                                                     \
        ((void (*)(type, p, p, p, p, p, p, p, p, p, p, p, p))kernel)(*(const type *)scalars, a[0], a[1],     \
                                                                     a[2], a[3], a[4], a[5], a[6], a[7],     \
                                                                     a[8], a[9], a[10], a[11]);              \
    }                                                                                                        \
    const standin_kernel JOIN(KERNEL_NAME(name), _description) = {threads, sizeof(type), call_##name};       \
    void KERNEL_NAME(name)

#define FUNCTION static inline __attribute__((unused))
#define SHARED static /* one group runs at a time */
#define GLOBAL
#define LOCAL
#define UNROLL
#define thread_index() (standin_place.thread)
#define group_index() (standin_place.group)
#define global_index() ((int64_t)standin_place.group * standin_place.threads + standin_place.thread)
#define group_barrier() standin_barrier()
#define atomic_add_real(target, value) (*(target) += (value))
#define atomic_add(target, value) __atomic_fetch_add(target, value, __ATOMIC_RELAXED)
#define atomic_or(target, value) __atomic_fetch_or(target, value, __ATOMIC_RELAXED)
#define count_bits(word) __builtin_popcount(word)
#define cospi(x) cos(M_PI *(x))
#define sinpi(x) sin(M_PI *(x))

#include KERNEL_FILE
