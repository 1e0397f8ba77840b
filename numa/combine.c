#include "combine.h"

#include <math.h>
#include <string.h>

/* On less, the plain C at both ends costs more than alignment gains. */
#define LEAST_ALIGNED_BYTES 8192

typedef union element {
    float f32;
    double f64;
    int32_t i32;
    uint32_t u32;
    int64_t i64;
    uint64_t u64;
} element;

size_t skf_type_size(skf_type type)
{
    static const size_t sizes[] = {
        [SKF_FLOAT] = 4, [SKF_DOUBLE] = 8, [SKF_INT32] = 4,         [SKF_UINT32] = 4,
        [SKF_INT64] = 8, [SKF_UINT64] = 8, [SKF_COMPLEX_FLOAT] = 8, [SKF_COMPLEX_DOUBLE] = 16,
    };
    return sizes[type];
}

static element sum(element a, element b, skf_type type)
{
    switch (type) {
    case SKF_FLOAT:
        return (element){.f32 = a.f32 + b.f32};
    case SKF_DOUBLE:
        return (element){.f64 = a.f64 + b.f64};
    case SKF_INT32:
    case SKF_UINT32:
        return (element){.u32 = a.u32 + b.u32};
    default:
        return (element){.u64 = a.u64 + b.u64};
    }
}

static bool is_less(element a, element b, skf_type type)
{
    switch (type) {
    case SKF_FLOAT:
        return a.f32 < b.f32;
    case SKF_DOUBLE:
        return a.f64 < b.f64;
    case SKF_INT32:
        return a.i32 < b.i32;
    case SKF_UINT32:
        return a.u32 < b.u32;
    case SKF_INT64:
        return a.i64 < b.i64;
    default:
        return a.u64 < b.u64;
    }
}

static element merge(element a, element b, skf_type type, skf_op op)
{
    if (op == SKF_SUM)
        return sum(a, b, type);
    if ((type == SKF_FLOAT && isnan(b.f32)) || (type == SKF_DOUBLE && isnan(b.f64)))
        return b;
    return (op == SKF_MIN ? is_less(b, a, type) : is_less(a, b, type)) ? b : a;
}

/* Inlined, so that `size` is a constant and the copies are single moves. */
static inline void combine_elements(const skf_combination *work, size_t begin, size_t end, size_t size)
{
    for (size_t at = begin; at < end; at += size) {
        element total = {.u64 = 0}, next = {.u64 = 0};
        memcpy(&total, work->in[0] + at, size);
        for (int operand = 1; operand < work->operands; operand++) {
            memcpy(&next, work->in[operand] + at, size);
            total = merge(total, next, work->type, work->op);
        }
        memcpy(work->out + at, &total, size);
    }
}

static void combine_plain(const skf_combination *work, size_t begin, size_t end)
{
    if (skf_type_size(work->type) == 4)
        combine_elements(work, begin, end, 4);
    else
        combine_elements(work, begin, end, 8);
}

/* Cores of one AMD socket may have different last caches. A vector store must first take its line from the
 * core that last read it, which across those halves the speed; a string copy writes whole lines without
 * asking. It loses that way where `out` lies just after `in` within a page. */
static bool copy_as_string(const skf_combination *work)
{
#ifdef __x86_64__
    char *out = work->out;
    const char *in = work->in[0];
    size_t bytes = work->bytes;
    const size_t after = ((uintptr_t)out - (uintptr_t)in) % 4096;
    if (!__builtin_cpu_is("amd") || (after > 0 && after < SKF_CACHE_LINE))
        return false;
    __asm__ volatile("rep movsb" : "+D"(out), "+S"(in), "+c"(bytes) : : "memory");
    return true;
#else
    (void)work;
    return false;
#endif
}

void skf_combine(skf_simd simd, const skf_combination *work)
{
    static skf_combine_lines *const versions[] = {
        [SKF_SIMD_NONE] = combine_plain,
        [SKF_SIMD_BASELINE] = skf_combine_16,
#ifdef __x86_64__
        [SKF_SIMD_AVX2] = skf_combine_32,
        [SKF_SIMD_AVX512] = skf_combine_64,
#endif
    };
    if (work->is_handed_on && work->operands == 1 && copy_as_string(work))
        return;
    skf_combination lines = *work;
    size_t begin = -(uintptr_t)work->out % SKF_CACHE_LINE;
    if (work->bytes < LEAST_ALIGNED_BYTES || begin % skf_type_size(work->type) != 0) {
        begin = 0;
        lines.stream = false;
    }
    const size_t end = work->bytes - (work->bytes - begin) % (2 * SKF_CACHE_LINE);
    combine_plain(work, 0, begin);
    versions[simd](&lines, begin, end);
    combine_plain(work, end, work->bytes);
}
