/* The arithmetic: element-wise sum, minimum or maximum of a few arrays. */
#ifndef NUMA_COMBINE_H
#define NUMA_COMBINE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <skyfold/reduce_types.h>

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
    bool stream; /* write past the caches */
} skf_combination;

typedef void skf_combine(const skf_combination *work);

typedef struct skf_combiner {
    const char *name;
    skf_combine *combine;
} skf_combiner;

#define SKF_MOST_COMBINERS 4

/* Lists the versions that this CPU can run, plain C first and the fastest last. Returns their number. */
int skf_combiners(skf_combiner list[SKF_MOST_COMBINERS]);

/* The fastest version that SKYFOLD_SIMD allows. */
skf_combine *skf_combine_best(void);

size_t skf_type_size(skf_type type);

/* The plain C version, on bytes `begin` to `end` alone. */
void skf_combine_part(const skf_combination *work, size_t begin, size_t end);

/* combine_vector.c, built once for each width in bytes. */
skf_combine skf_combine_16, skf_combine_32, skf_combine_64;

#endif
