/* Holds what fits of this rank's samples and of their plans, so that the input is read and sorted as few
 * times as the budget allows.
 *
 * A batch is as many parts as fit together: all of them, some intervals, or some channels of one interval.
 * It is read once. A part that does not fit by itself is a batch of several loads, which pass through in
 * turn. All ranks hold the same batch and load, so functions are collective unless they say otherwise. */
#ifndef SKF_IMAGER_CACHE_H
#define SKF_IMAGER_CACHE_H

#include "imager/chunk.h"
#include "weight/kernels.h"

/* Intervals by channels, leaving out the ends. */
typedef struct skf_scope {
    skf_part first, end;
} skf_scope;

/* The samples of one part and polarisation. It lasts until the next fetch or view. */
typedef struct skf_view {
    int64_t count;
    skf_block *blocks;
    const skf_chunk **chunks; /* that hold them */
    void **values, **weights, **residuals;
} skf_view;

/* What has been done to one part of the load in memory. */
typedef struct skf_cached {
    bool is_weighted, is_subtracted[SKF_MAX_POLS];
    skf_weight_sums weight_sums[SKF_MAX_POLS]; /* over all ranks */
    skf_plan *plans[SKF_MAX_POLS];
    bool shares_plan[SKF_MAX_POLS]; /* with the first polarisation */
} skf_cached;

typedef struct skf_cache {
    skf_observation *observation;
    const skf_plan_options *geometries[2]; /* of the plans that work on a load, in turn; or NULL */
    bool keeps_plans;

    /* This rank's extents. */
    int64_t extent_count, order_count;
    skf_chunk *outlines;
    skf_tally *tallies;        /* of the first reading of each */
    skf_channel_order *orders; /* by input and band */
    int readers;               /* threads that read; fewer than the pool's if memory is short */
    int64_t scratch_bytes;     /* for each of them */

    /* Bytes on this node. */
    int64_t room; /* for a load and its plans; the budget's, once the density has its share */
    int64_t reserved, load_reserved;
    int64_t most_samples; /* of a polarisation in this rank's load; INT64_MAX where only the room counts */
    bool may_give_way;    /* a lack of memory may be cured by holding less */

    skf_scope batch;
    int64_t loads;
    int64_t held; /* the load in memory; -1 for none */
    char *arena;  /* the arrays of all its chunks */
    skf_chunk *chunks;
    int64_t chunk_count;
    skf_cached *parts; /* [intervals][channels] of the batch */
    int64_t weighted_parts;
    skf_plan **awake; /* the one plan that holds planes */
    int awake_pol;    /* whose weights it has */
    skf_view view;
} skf_cache;

/* Reserves the memory that reading takes. Close it also on failure; closing zeros does nothing. */
skf_status skf_cache_open(skf_cache *cache, skf_observation *observation, skf_use use);
void skf_cache_close(skf_cache *cache);

/* Reads all of this rank's extents, once the caller has given each of the `chunks` an outline and arrays. */
skf_status skf_cache_read_chunks(skf_cache *cache);

/* Finds the largest |u| or |v| of all samples within the uv limits. Keeps nothing. */
skf_status skf_cache_survey(skf_cache *cache, double *largest_uv);

/* For a job that uses each sample once. Samples are then held only to share the work on the grid among many,
 * so a load need not have more than a few for each pixel. Not collective. */
void skf_cache_be_sparing(skf_cache *cache, int64_t pixels);

/* The next two size the loads for the budget's present room, and set *spare to what that
 * leaves for something else, which needs `other` bytes. */

/* Drops all, and from now on holds only what leaves any plan its room. Fails, saying that `what` is too
 * large, if even one extent does not. */
skf_status skf_cache_hold_safely(skf_cache *cache, int64_t other, const char *what, int64_t *spare);

/* A plan's least memory allows for a grid with every cell filled, and real ones are mostly empty. So this
 * holds the whole input if that fits beside plans which need a quarter as much, and else holds safely. The
 * other thing is gone before any plan if `is_early`. */
skf_status skf_cache_hold_boldly(skf_cache *cache, int64_t other, bool is_early, int64_t *spare);

/* Makes the batch one that has `part`, unless it is already; or all parts, in as many loads as that takes.
 * Reads nothing. */
skf_status skf_cache_cover(skf_cache *cache, skf_part part);
skf_status skf_cache_cover_all(skf_cache *cache);

/* Reads one of the batch's loads, unless it is in memory. */
skf_status skf_cache_fetch(skf_cache *cache, int64_t load);

/* Forgets the load in memory, and its plans. */
void skf_cache_drop(skf_cache *cache);

/* The plan for the samples of the latest view, which is of `part` and `pol`. It is made if it is not held,
 * unless that of the first polarisation will do. */
skf_status skf_cache_plan(skf_cache *cache, skf_part part, int pol, const skf_plan_options *options,
                          skf_plan **plan);

/* Frees the planes of the latest plan, and its sorting too unless there is room to keep that. */
skf_status skf_cache_put_plan_away(skf_cache *cache);

/* Puts the counts of what has been read so far in `result`, and gives the largest |u| or |v| outside the
 * grid. */
skf_status skf_cache_count(const skf_cache *cache, skf_image_result *result, double *farthest);

/* The rest are not collective. */

/* What is known of a part, or NULL if none of it is in memory. */
skf_cached *skf_cache_find(const skf_cache *cache, skf_part part);

/* `part` must be in memory; `pol` is an index into the options' polarisations. */
const skf_view *skf_cache_view(skf_cache *cache, skf_part part, int pol);

/* Writes the load's values into the options' column. */
skf_status skf_cache_write(const skf_cache *cache);

/* Whether a failure may be cured by holding fewer samples. */
static inline bool skf_must_give_way(const skf_cache *cache, skf_status status)
{
    return status.code == SKF_ERROR_MEMORY && cache->may_give_way;
}

/* Going through the loads from this one on, and round, saves reading the one in memory again. */
static inline int64_t skf_cache_first_load(const skf_cache *cache)
{
    return cache->held < 0 ? 0 : cache->held;
}

#endif
