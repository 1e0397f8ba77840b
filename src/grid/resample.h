/* Resampling along baselines: on a short baseline, a few of a row's channels stand for all.
 *
 * Over the field, a row's fringe is exp(2 pi i f delay) times that at the centre pixel, with |delay| no more
 * than the row's length allows. As functions of the delay, the fringes of its channels are then nearly
 * dependent, and each is a real sum of those of a few kept channels: an interpolative decomposition. So a
 * row's weighted values can be gathered onto the kept channels before gridding, and interpolated from them
 * after degridding. Flags and weights do not matter, and neither does the order of rows.
 *
 * Rows of like length form a class, whose kept samples are a block like any other. */
#ifndef SKF_GRID_RESAMPLE_H
#define SKF_GRID_RESAMPLE_H

#include "grid/coverage.h"
#include "grid/skeleton.h"
#include "runtime/arena.h"

/* Of a plan's epsilon, where any row is resampled. */
#define SKF_RESAMPLING_SHARE 0.15

enum {
    SKF_ROW_CLASSES = 24 /* 0 is for the rows that stay as they are */
};

/* How a block takes part. */
typedef struct skf_block_role {
    skf_block *const *kept;        /* of a given one, by class; may be NULL */
    const skf_skeleton *skeletons; /* of a kept one, for each group of channels */
    int groups;
} skf_block_role;

typedef struct skf_resampling {
    /* Set by the caller. */
    const skf_fov *fov;
    const skf_kernels *kernels;
    skf_pool *pool;
    double error;       /* in any sample's fringe at any pixel */
    int64_t samples;    /* of all ranks, from which it judges whether resampling repays its planning */
    int64_t room;       /* bytes; it does nothing if it would need more */
    bool keeps_weights; /* for a PSF */

    /* The given blocks, and then the kept ones. */
    int64_t given, block_count;
    skf_block *blocks;
    const uint8_t **resampled; /* the class of each row; NULL where no row is */
    skf_block_role *roles;
    void **values;

    int64_t saved_samples, kept_samples, bytes;
    char *kept_values; /* while it is awake */

    skf_arena arena;
    struct skf_band_classes *bands;
    struct skf_resampled_part *parts;
    int64_t band_count, part_count;
} skf_resampling;

/* The blocks must have passed skf_find_coverage(). Close it also on failure. */
skf_status skf_resampling_open(skf_resampling *resampling, const skf_block *blocks, int64_t count);
void skf_resampling_close(skf_resampling *resampling);

/* Take and give back the memory of the kept values, which `bytes` leaves out. */
skf_status skf_resampling_wake(skf_resampling *resampling);
void skf_resampling_rest(skf_resampling *resampling);

/* Puts the given blocks' `values` among the resampling's. Here and below, NULL stands for zeros. */
void skf_give_values(skf_resampling *resampling, const void *const *values);

/* Makes the kept values from the given blocks'. If it `adds_kept`, those first gain what has been predicted,
 * without weights, for the kept ones, but only in the cache. */
void skf_resample(const skf_resampling *resampling, const void *const *values, bool adds_kept);

/* Before a prediction, and after it. The second adds to `values` what was predicted for the kept ones. */
void skf_zero_kept_values(const skf_resampling *resampling);
void skf_interpolate(const skf_resampling *resampling, void *const *values, bool weighted);

#endif
