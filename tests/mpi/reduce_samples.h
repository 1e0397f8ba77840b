/* Seeded inputs for reductions, which any rank can make for any other, and their serial reduction. */
#ifndef TESTS_REDUCE_SAMPLES_H
#define TESTS_REDUCE_SAMPLES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <skyfold/reduce_types.h>

typedef enum flavour {
    EXACT,   /* whole numbers, whose sum is the same in any order */
    SPARSE,  /* the same, among runs of zeros */
    SPECIAL, /* the same, among NaNs and infinities */
    ROUNDED, /* fractions, whose sum depends on the order */
    FLAVOURS,
} flavour;

typedef struct sample {
    uint64_t seed;
    skf_type type;
    skf_op op;
    flavour flavour;
} sample;

/* A number below `bound` from the stream `state`. */
uint64_t draw(uint64_t *state, uint64_t bound);

sample draw_sample(uint64_t *state);
size_t sample_size(const sample *kind);
void fill_sample(const sample *kind, int rank, int64_t count, void *data);

/* Whether `result` holds elements `first` to `first + count` of the reduction over `ranks` ranks. */
bool matches_serial(const sample *kind, int ranks, int64_t first, int64_t count, const void *result);

#endif
