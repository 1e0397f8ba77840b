/* Decides what to hold in memory, so that the input is read as few times as the budget allows.
 *
 * A batch is as many parts as fit together: all of them, some intervals, or some channels of one interval.
 * It is read once. A part that does not fit by itself is a batch of several loads, which pass through in
 * turn. All ranks hold the same batch and load, so every function but the last two is collective. */
#ifndef SKF_IMAGER_STORE_H
#define SKF_IMAGER_STORE_H

#include "imager/transfer.h"

enum {
    SKF_STORE_PLANS = 2
};

typedef struct skf_store {
    skf_load load;
    skf_uv_limits limits;
    const skf_plan_options
        *plans[SKF_STORE_PLANS]; /* those that will work on a load, one at a time; or NULL */

    skf_scope batch;
    int64_t loads;
    int64_t held;       /* the load in memory; -1 for none */
    int64_t held_bytes; /* on this node */
} skf_store;

/* The least memory on this node that any load and its plans can do with. */
skf_status skf_store_least_memory(const skf_store *store, int64_t *bytes);

/* A plan's least memory allows for a grid with every cell filled, and real ones are mostly empty. If the
 * whole input fits beside plans that need a quarter of that, this makes it the batch, and gives the room that
 * is then left for something else; or else -1. That thing needs `bytes`, and is gone before any plan if
 * `is_early`. A plan may then fail for want of memory. */
skf_status skf_store_hope_for_all(skf_store *store, int64_t bytes, bool is_early, int64_t *room);

/* Makes the batch one that has `part`, unless it is already. Reads nothing. */
skf_status skf_store_cover(skf_store *store, skf_part part);

/* Makes the batch all parts, in as many loads as that takes. */
skf_status skf_store_cover_all(skf_store *store);

/* Reads one of the batch's loads, unless it is in memory. */
skf_status skf_store_fetch(skf_store *store, int64_t load);

/* Puts the counts of what has been read so far in the imager's result, and gives the largest |u| or |v|
 * outside the grid. */
skf_status skf_store_count(const skf_store *store, double *farthest);

/* Going through the loads from this one on, and round, saves reading the one in memory again. */
static inline int64_t skf_store_first_load(const skf_store *store)
{
    return store->held < 0 ? 0 : store->held;
}

/* What the load in memory leaves for a plan. */
static inline int64_t skf_store_plan_memory(const skf_store *store)
{
    return skf_budget_room(&store->load.imager->budget) - store->held_bytes;
}

#endif
