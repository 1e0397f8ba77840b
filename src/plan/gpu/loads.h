/* A rank's samples on its GPU: their positions, weights and order.
 *
 * Those that fit are one load, which is uploaded and sorted once, and stays. Others are cut into several,
 * which every call takes in turn, each with its own sort and its own FFTs. Nothing here is collective, and
 * functions that give no status leave a failure with the problem's GPU. */
#ifndef SKF_PLAN_GPU_LOADS_H
#define SKF_PLAN_GPU_LOADS_H

#include "grid/resample.h"
#include "plan/back_end.h"
#include "plan/gpu/bus.h"

#include "gpu/kernels/grid.h"

/* The arrays that outlast a rest. gpu/kernels/grid.h describes most. */
typedef enum skf_load_array {
    SKF_FREQUENCIES,
    SKF_POLYNOMIALS,
    SKF_SKELETONS,
    SKF_MATRICES,
    SKF_BLOCKS,
    SKF_UVW,
    SKF_SOURCES,
    SKF_RESAMPLED, /* whether each given row is */
    SKF_WEIGHTS,
    SKF_MASK,
    SKF_BUCKET_MAP,
    SKF_COUNTS,
    SKF_BUCKETS,
    SKF_ORDER,
    SKF_WORK, /* a value for each given sample; the sort borrows it */
    SKF_KEPT,
    SKF_LOAD_ARRAYS
} skf_load_array;

/* Where a load starts. */
typedef struct skf_load_start {
    int64_t block, row;
    int64_t sample; /* counted through all blocks */
} skf_load_start;

/* The device's copy of values or weights that do not change. */
typedef struct skf_lasting_copy {
    const void *original;
    skf_gpu_array *array;
} skf_lasting_copy;

enum {
    SKF_LASTING_COPIES = 8 /* of four polarisations */
};

typedef struct skf_loads {
    skf_problem *problem;
    const skf_resampling *resampling;
    skf_block *sorted_with; /* the given blocks, with the weights that decide which samples are left out */
    skf_load_start *starts; /* [count + 1] */
    int64_t count, largest_bytes;
    struct skf_block_tables {
        int32_t first_frequency, first_skeleton;
    } * of_block;

    skf_gpu_array *arrays[SKF_LOAD_ARRAYS];
    int64_t sizes[SKF_LOAD_ARRAYS]; /* the most bytes that any load has needed */
    skf_lasting_copy copies[SKF_LASTING_COPIES];
    int64_t bytes; /* in all of those */

    /* The load on the device. */
    int64_t held; /* -1 for none */
    skf_gpu_sample_scalars scalars;
    int64_t kept_rows;
    skf_gpu_bucket *buckets;
    int64_t bucket_count, most_buckets; /* the second in any load */
    int64_t *first_of_plane;            /* bucket, [planes + 1] */
    skf_gpu_array *weights;             /* in use */
    bool has_first_weights;             /* in SKF_WEIGHTS */
    bool has_stale_weights;

    /* While the plan is awake. */
    skf_bus bus;
    struct skf_sample_kernels {
        const skf_gpu_kernel *sort, *order, *resample, *interpolate, *point, *meet[2];
    } kernels;
} skf_loads;

/* What every kernel on samples takes first. */
#define SKF_LOAD_ARGUMENTS(l, ...)                                                                           \
    SKF_GPU_ARGUMENTS((l)->scalars, (l)->arrays[SKF_BLOCKS], (l)->arrays[SKF_UVW], (l)->arrays[SKF_SOURCES], \
                      (l)->arrays[SKF_FREQUENCIES], (l)->weights, __VA_ARGS__)

/* The held load's rows of one given block, for `b` from skf_first_block() to skf_end_block(). */
typedef struct skf_load_rows {
    int64_t first, count;
    int64_t first_sample, samples;
} skf_load_rows;

static inline int64_t skf_first_block(const skf_loads *l)
{
    return l->starts[l->held].block;
}

static inline int64_t skf_end_block(const skf_loads *l)
{
    return l->starts[l->held + 1].block + (l->starts[l->held + 1].row > 0);
}

static inline skf_load_rows skf_rows_in_load(const skf_loads *l, int64_t b)
{
    const skf_load_start *start = &l->starts[l->held];
    const skf_block *block = &l->sorted_with[b];
    const int64_t first = b == start->block ? start->row : 0,
                  end = b == start[1].block ? start[1].row : block->rows;
    const int64_t count = block->channels > 0 ? end - first : 0;
    return (skf_load_rows){first, count, first * block->channels, count * block->channels};
}

/* loads.c */

/* Cuts the samples into loads, small ones if `frugal`. Close it also on failure. */
skf_status skf_loads_open(skf_loads *loads, skf_problem *problem, const skf_resampling *resampling,
                          bool frugal);
void skf_loads_close(skf_loads *loads, skf_gpu *root);

/* Adds empty loads, up to `count`. */
skf_status skf_loads_pad(skf_loads *loads, int64_t count);

/* Once the problem has its GPU. */
void skf_loads_wake(skf_loads *loads);

/* Frees all device memory. The next wake takes it again. */
void skf_loads_drop(skf_loads *loads, skf_gpu *root);

/* That array, with room for `bytes`. It loses its contents if it must grow. */
skf_gpu_array *skf_load_array_of(skf_loads *loads, skf_load_array which, int64_t bytes);

/* Queues the gridding or degridding of some buckets, on `cells`. */
void skf_loads_meet(skf_loads *loads, const skf_pass *pass, int64_t first_bucket, int64_t end_bucket,
                    const skf_gpu_array *map, const skf_gpu_array *cells);

/* rows.c: what all loads share, and the held one's positions. */
skf_status skf_upload_tables(skf_loads *loads);
skf_status skf_upload_rows(skf_loads *loads);

/* sort.c */

/* Uploads and sorts a load, unless it is held. */
skf_status skf_loads_hold(skf_loads *loads, int64_t load);

/* Goes through all loads, and gives the problem their buckets. */
skf_status skf_loads_survey(skf_loads *loads);

/* values.c */

/* Those of `sorted_with`, with the mask. */
void skf_upload_first_weights(skf_loads *loads);

/* Takes the resampling's weights, unless the caller has some `on_device`. Here and below, `are_fixed` is
 * skf_plan_fix_arrays()'s promise. */
void skf_update_weights(skf_loads *loads, skf_gpu_span on_device, bool are_fixed);

/* The load's part of an array of all blocks. */
static inline skf_gpu_span skf_part_of_load(const skf_loads *l, skf_gpu_span all)
{
    return (skf_gpu_span){all.array, all.first + l->starts[l->held].sample};
}

skf_gpu_span skf_upload_values(skf_loads *loads, const void *const *values, bool are_fixed);

/* From SKF_WORK. */
void skf_download_values(skf_loads *loads, void *const *values, bool adds);

/* Both give SKF_WORK, with a copy of some values or with those of a PSF. No array stands for zeros. */
skf_gpu_span skf_work_on_copy(skf_loads *loads, skf_gpu_span values);
skf_gpu_span skf_work_on_point(skf_loads *loads);

void skf_zero_values(skf_loads *loads, skf_gpu_span values);

/* As in grid/resample.h. */
void skf_resample_load(skf_loads *loads, skf_gpu_span values);
void skf_zero_kept_of_load(skf_loads *loads);
void skf_interpolate_load(skf_loads *loads, skf_gpu_span values, bool weighted);

#endif
