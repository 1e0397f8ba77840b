/* The unit that is sorted: neighbouring channels of one row, whose kernels start in one bin and level. */
#ifndef SKF_GRID_RUN_H
#define SKF_GRID_RUN_H

#include "grid/geometry.h"

enum {
    SKF_MAX_RUN = 255,
    /* Kernels copy runs in groups of this many channels, so frequencies are padded by as many. */
    SKF_RUN_GROUP = 8,
};

typedef struct skf_run {
    uint32_t block, row;
    uint32_t channel : 24, count : 8;
    uint32_t key; /* bin_u * levels + level: the order within a strip */
} skf_run;

static inline int64_t skf_samples_of(const skf_block *block)
{
    return block->rows * block->channels;
}

/* The weight of a block's sample, counted over rows and channels; 0 if it is left out. */
static inline double skf_weight_of(const skf_block *block, skf_precision precision, int64_t sample)
{
    if (block->mask && !block->mask[sample])
        return 0;
    if (!block->weights)
        return 1;
    return precision == SKF_PRECISION_SINGLE ? ((const float *)block->weights)[sample]
                                             : ((const double *)block->weights)[sample];
}

static inline bool skf_any_weight(const skf_block *block, skf_precision precision, int64_t first,
                                  int64_t count)
{
    for (int64_t sample = first; sample < first + count; sample++)
        if (skf_weight_of(block, precision, sample) != 0)
            return true;
    return false;
}

/* For loops over rows, whose first weights lie too far apart for the processor to fetch ahead. */
static inline void skf_prefetch_weights(const skf_block *block, skf_precision precision, int64_t row)
{
    const int64_t sample = skf_min(row + 16, block->rows - 1) * block->channels;
    if (block->mask)
        __builtin_prefetch(block->mask + sample);
    if (block->weights)
        __builtin_prefetch((const char *)block->weights + sample * skf_real_bytes(precision));
}

/* Whether at least `least` samples of a row have weight. */
static inline bool skf_has_weights(const skf_block *block, skf_precision precision, int64_t row,
                                   int64_t least)
{
    const int64_t end = (row + 1) * block->channels;
    for (int64_t sample = row * block->channels; least > 0 && least <= end - sample;) {
        /* All of these must have weight, so the loop has no branch but the block's. */
        const int64_t stop = sample + least;
        for (; sample < stop; sample++)
            least -= skf_weight_of(block, precision, sample) != 0;
    }
    return least <= 0;
}

#endif
