#include "combine.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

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

void skf_combine_part(const skf_combination *work, size_t begin, size_t end)
{
    if (skf_type_size(work->type) == 4)
        combine_elements(work, begin, end, 4);
    else
        combine_elements(work, begin, end, 8);
}

static void combine_plain(const skf_combination *work)
{
    skf_combine_part(work, 0, work->bytes);
}

int skf_combiners(skf_combiner list[SKF_MOST_COMBINERS])
{
    int count = 0;
    list[count++] = (skf_combiner){"none", combine_plain};
    list[count++] = (skf_combiner){"baseline", skf_combine_16}; /* SSE2, or NEON */
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2"))
        list[count++] = (skf_combiner){"avx2", skf_combine_32};
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq"))
        list[count++] = (skf_combiner){"avx512", skf_combine_64};
#endif
    return count;
}

skf_combine *skf_combine_best(void)
{
    skf_combiner list[SKF_MOST_COMBINERS];
    const int count = skf_combiners(list);
    const char *cap = getenv("SKYFOLD_SIMD");
    int best = 0;
    while (best + 1 < count && !(cap && strcmp(cap, list[best].name) == 0))
        best++;
    return list[best].combine;
}
