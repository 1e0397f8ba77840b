/* The driver's state. driver.c runs the passes, layout.c sizes them, and reducers.c has the ways in which a
 * sector reaches its owner. */
#ifndef SKF_PLAN_STATE_H
#define SKF_PLAN_STATE_H

#include <skyfold/plan.h>

#include "plan/exchange.h"
#include "plan/route.h"

typedef struct skf_driver {
    skf_problem *problem;
    const skf_back_end *back_end;
    void *back_state;
    skf_tile_map own_map, union_map; /* the second only where tiles or rows travel */
    int64_t reserved;                /* in the context's budget */

    /* By skf_way. */
    const struct skf_reducer *reducers[2];
    skf_schedule schedules[2];
    skf_reduce_mode modes[2]; /* what to call what they do */

    /* The group's. */
    char *sector; /* that it owns in a round; NULL if that stays on a GPU */
    int64_t sector_bytes;
    bool sector_is_zero;
    char *images;        /* to which it adds its planes */
    int64_t image_bytes; /* of each of those; 0 if it works on the caller's */
    bool images_are_zero;
    skf_tiles model; /* of all planes, once a major cycle has asked for them */

    /* What the reducers open. */
    int owners, home; /* of sectors, and this group's place among them or -1 */
    bool is_roomy;    /* tiles travel to all owners at once, while the next round is gridded */
    bool routes_thin; /* thin towers travel as rows, and are not in `own_map` */
    skf_thin thin;
    skf_exchange exchange;
    int64_t guest_bytes;
    char *round_tiles; /* the group's: its own tiles of a round, or of two in turn */
    int64_t round_bytes;
    skf_route route;
    char *summand; /* this rank's tiles of a sector */
    bool summand_in_window;
    int64_t *counts; /* by rank */
    skf_gpu_reducer *on_device;
} skf_driver;

/* Bytes of that many tiles, with as many products as a pass can have. */
static inline int64_t skf_bytes_of_tiles(const skf_driver *driver, int64_t tiles)
{
    return tiles * driver->problem->products * driver->own_map.tile_bytes;
}

#endif
