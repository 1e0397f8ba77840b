/* The ways in which a sector reaches its owner. All functions are collective in the team. */
#ifndef SKF_PLAN_REDUCERS_H
#define SKF_PLAN_REDUCERS_H

#include "plan/state.h"

/* What a reducer adds to a group's needs, for a schedule. */
typedef struct skf_reducer_needs {
    int64_t memory;  /* of this group */
    int64_t space;   /* in which it transforms, if groups share planes */
    int64_t traffic; /* on the busiest group's link, in one direction */
    /* [2 groups], zeroed before count(). Each rank adds what it sends group g to load[g], and all that it
     * sends to load[groups + its group]. */
    int64_t *load;
} skf_reducer_needs;

typedef struct skf_reducer {
    skf_reduce_mode mode;
    skf_dealing dealing;
    bool is_local;     /* each group owns all its own planes */
    bool through_host; /* tiles travel in host memory, also where a GPU grids them */

    /* These four may be NULL. */
    skf_status (*count)(skf_driver *driver, const skf_schedule *schedule, skf_reducer_needs *needs);
    skf_status (*open)(skf_driver *driver);
    skf_status (*begin)(skf_driver *driver, const skf_pass *pass);
    skf_status (*end)(skf_driver *driver, const skf_pass *pass);

    /* Grids a round's planes and leaves each group's sector summed in its zeroed `owned` tiles. */
    skf_status (*grid_and_reduce)(skf_driver *driver, const skf_pass *pass, int round,
                                  const skf_tiles *owned);
    /* The adjoint. A reducer that only sums has none, and another serves the way back. */
    skf_status (*send_and_degrid)(skf_driver *driver, const skf_pass *pass, int round,
                                  const skf_tiles *owned);
} skf_reducer;

static inline bool skf_shares_planes(const skf_driver *driver)
{
    return driver->reducers[SKF_TO_IMAGE]->dealing == SKF_DEAL_BY_STRIP;
}

/* Sets the driver's reducers for a mode other than SKF_REDUCE_AUTO, and the owners of sectors. GPUs that
 * sum in device memory are connected here, as that decides which of them can own any. */
skf_status skf_pick_reducers(skf_driver *driver, skf_reduce_mode mode);

void skf_close_reducers(skf_driver *driver);

#endif
