/* The arithmetic on vectors of WIDTH bytes, as the function NAME. The build sets both. */
#include "combine_vector.h"

#include <stdint.h>
#include <string.h>

#ifdef __x86_64__
#include <immintrin.h>
#endif

/* Inlining makes constants of the type, the operation and the number of operands in each loop. */
#define SPECIALISED static inline __attribute__((always_inline))

typedef uint32_t vector __attribute__((vector_size(WIDTH)));
typedef uint64_t u64s __attribute__((vector_size(WIDTH)));
typedef int32_t i32s __attribute__((vector_size(WIDTH)));
typedef int64_t i64s __attribute__((vector_size(WIDTH)));
typedef float f32s __attribute__((vector_size(WIDTH)));
typedef double f64s __attribute__((vector_size(WIDTH)));

#define PREFETCH_BYTES 1024

SPECIALISED vector sum(vector a, vector b, skf_type type)
{
    switch (type) {
    case SKF_FLOAT:
        return (vector)((f32s)a + (f32s)b);
    case SKF_DOUBLE:
        return (vector)((f64s)a + (f64s)b);
    case SKF_INT32:
    case SKF_UINT32:
        return a + b;
    default:
        return (vector)((u64s)a + (u64s)b);
    }
}

SPECIALISED vector where_less(vector a, vector b, skf_type type)
{
    switch (type) {
    case SKF_FLOAT:
        return (vector)((f32s)a < (f32s)b);
    case SKF_DOUBLE:
        return (vector)((f64s)a < (f64s)b);
    case SKF_INT32:
        return (vector)((i32s)a < (i32s)b);
    case SKF_UINT32:
        return (vector)(a < b);
    case SKF_INT64:
        return (vector)((i64s)a < (i64s)b);
    default:
        return (vector)((u64s)a < (u64s)b);
    }
}

SPECIALISED vector where_nan(vector a, skf_type type)
{
    const vector same = a;
    if (type == SKF_FLOAT)
        return (vector)((f32s)a != (f32s)same);
    return type == SKF_DOUBLE ? (vector)((f64s)a != (f64s)same) : (vector){0};
}

SPECIALISED vector merge(vector a, vector b, skf_type type, skf_op op)
{
    if (op == SKF_SUM)
        return sum(a, b, type);
    const vector wins =
        (op == SKF_MIN ? where_less(b, a, type) : where_less(a, b, type)) | where_nan(b, type);
    return (b & wins) | (a & ~wins);
}

SPECIALISED vector load(const char *from)
{
    vector value;
    memcpy(&value, from, sizeof value);
    return value;
}

SPECIALISED void store(char *to, vector value, bool stream)
{
#ifdef __x86_64__
    if (stream) {
#if WIDTH == 64
        _mm512_stream_si512((void *)to, (__m512i)value);
#elif WIDTH == 32
        _mm256_stream_si256((void *)to, (__m256i)value);
#else
        _mm_stream_si128((void *)to, (__m128i)value);
#endif
        return;
    }
#endif
    (void)stream;
    memcpy(to, &value, sizeof value);
}

/* A line that goes through the cache must be owned before it is written, and stores ask for that too late.
 * One that goes past it comes from memory, where the hardware's prefetcher stops at each page. The first
 * operand is mostly the running sum, in another core's cache. */
SPECIALISED void combine_line(const skf_combination *work, size_t at, size_t ahead, skf_type type, skf_op op,
                              int operands)
{
    if (!work->stream)
        __builtin_prefetch(work->out + ahead, 1);
    for (int operand = 0; operand < (work->stream ? operands : 1); operand++)
        __builtin_prefetch(work->in[operand] + ahead, 0);
    for (int index = 0; index < SKF_CACHE_LINE / WIDTH; index++) {
        const size_t part = at + index * WIDTH;
        vector total = load(work->in[0] + part);
        for (int operand = 1; operand < operands; operand++)
            total = merge(total, load(work->in[operand] + part), type, op);
        store(work->out + part, total, work->stream);
    }
}

/* One core is limited by the lines that it has in flight, and two halves at once keep more of them so. */
SPECIALISED void combine_lines(const skf_combination *shared, size_t begin, size_t end, skf_type type,
                               skf_op op, int operands)
{
    const skf_combination work = *shared; /* a copy that the stores cannot alias stays in registers */
    const size_t half = (end - begin) / 2;
    for (size_t at = begin; at < begin + half; at += SKF_CACHE_LINE) {
        const size_t ahead = at + PREFETCH_BYTES < begin + half ? at + PREFETCH_BYTES : at;
        combine_line(&work, at, ahead, type, op, operands);
        combine_line(&work, at + half, ahead + half, type, op, operands);
    }
}

SPECIALISED void combine_type(const skf_combination *work, size_t begin, size_t end, skf_type type)
{
    if (work->op == SKF_MIN)
        combine_lines(work, begin, end, type, SKF_MIN, work->operands);
    else if (work->op == SKF_MAX)
        combine_lines(work, begin, end, type, SKF_MAX, work->operands);
    else if (work->operands == 2)
        combine_lines(work, begin, end, type, SKF_SUM, 2);
    else
        combine_lines(work, begin, end, type, SKF_SUM, work->operands);
}

void NAME(const skf_combination *work, size_t begin, size_t end)
{
    if (work->operands == 1)
        combine_lines(work, begin, end, SKF_UINT32, SKF_SUM, 1);
    else if (work->type == SKF_FLOAT)
        combine_type(work, begin, end, SKF_FLOAT);
    else if (work->type == SKF_DOUBLE)
        combine_type(work, begin, end, SKF_DOUBLE);
    else if (work->type == SKF_INT32)
        combine_type(work, begin, end, SKF_INT32);
    else if (work->type == SKF_UINT32)
        combine_type(work, begin, end, SKF_UINT32);
    else if (work->type == SKF_INT64)
        combine_type(work, begin, end, SKF_INT64);
    else
        combine_type(work, begin, end, SKF_UINT64);
#ifdef __x86_64__
    /* Streaming stores are the only ones on x86 that a later store, such as a flag's, may overtake. */
    if (work->stream)
        _mm_sfence();
#endif
}
