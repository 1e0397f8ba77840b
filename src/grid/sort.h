/* Sorts a rank's samples by where their kernels start. The samples stay put; runs point at them. */
#ifndef SKF_GRID_SORT_H
#define SKF_GRID_SORT_H

#include "grid/kernels.h"
#include "runtime/pool.h"

/* Runs that share their bin and level. A crowded one is cut into several buckets, which spreads it
 * over threads and keeps single-precision sums short. */
typedef struct skf_bucket {
    int64_t first_run;
    uint32_t run_count, samples;
    uint16_t bin_u, strip; /* the second is the bin in v */
    uint16_t plane, slab;  /* the first that it reaches, and its place in a tower */
} skf_bucket;

typedef struct skf_sorted {
    skf_block *blocks; /* the caller's, but with frequencies that are padded by SKF_RUN_GROUP */
    double *frequencies;
    int64_t block_count;
    const uint8_t *const *resampled; /* by block and row: those that other blocks stand for */
    skf_run *runs;                   /* by strip, bin_u, level, block, row and channel */
    int64_t run_count;
    skf_bucket *buckets;
    int64_t bucket_count;
    int64_t most_sums;                  /* of like samples, that are added to one cell in turn */
    int64_t *first_of_task, task_count; /* buckets, cut into tasks of like work for threads; and the end */
} skf_sorted;

/* `sorted` must be zeroed before, and freed after, also on failure. `resampled` is not copied; it or any of
 * its entries may be NULL. */
skf_status skf_sort(skf_sorted *sorted, skf_pool *pool, const skf_geometry *geometry,
                    const skf_kernels *kernels, const skf_block *blocks, const uint8_t *const *resampled,
                    int64_t count);
void skf_sorted_free(skf_sorted *sorted);

int64_t skf_sorted_bytes(const skf_sorted *sorted);

static inline bool skf_share_tiles(const skf_bucket *a, const skf_bucket *b)
{
    return a->strip == b->strip && a->bin_u == b->bin_u && a->plane == b->plane;
}

static inline void skf_give_bucket(skf_job *job, const skf_sorted *sorted, const skf_bucket *bucket)
{
    job->runs = sorted->runs + bucket->first_run;
    job->run_count = bucket->run_count;
    job->runs_readable = sorted->run_count - bucket->first_run;
    job->slab = bucket->slab;
}

static inline void skf_skip_runs(skf_job *job, int64_t count)
{
    job->runs += count;
    job->run_count -= count;
    job->runs_readable -= count;
}

static inline bool skf_row_is_gridded(const skf_sorted *sorted, skf_precision precision, int64_t block,
                                      int64_t row)
{
    const int64_t channels = sorted->blocks[block].channels;
    return !(sorted->resampled && sorted->resampled[block] && sorted->resampled[block][row]) &&
           skf_any_weight(&sorted->blocks[block], precision, row * channels, channels);
}

#endif
