/* The arithmetic's loops on vectors. */
#ifndef NUMA_COMBINE_VECTOR_H
#define NUMA_COMBINE_VECTOR_H

#include <stdbool.h>
#include <stddef.h>

#include <skyfold/reduce_types.h>

#define SKF_CACHE_LINE 64

/* About as many streams as a core's prefetcher follows. */
#define SKF_MOST_OPERANDS 8

/* out = ((in[0] op in[1]) op in[2])..., so one operand is a copy. Nothing need be aligned, and `out` may be
 * an operand. Integer sums wrap; a NaN wins any comparison. */
typedef struct skf_combination {
    char *out;
    const char *in[SKF_MOST_OPERANDS];
    int operands;
    size_t bytes;
    skf_type type; /* not complex */
    skf_op op;
    bool stream;       /* write past the caches */
    bool is_handed_on; /* `out` is a slot, which another core has read and will read next */
} skf_combination;

/* Works on bytes `begin` to `end`, an even number of cache lines, which must be aligned in `out` to `stream`.
 * There is a version for each width of vector, in bytes. */
typedef void skf_combine_lines(const skf_combination *work, size_t begin, size_t end);
skf_combine_lines skf_combine_16, skf_combine_32, skf_combine_64;

#endif
