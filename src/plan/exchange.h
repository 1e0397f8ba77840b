/* Moves occupied tiles between each group's own tiles of a round and the sectors' owners. */
#ifndef SKF_PLAN_EXCHANGE_H
#define SKF_PLAN_EXCHANGE_H

#include "plan/back_end.h"

typedef struct skf_exchange {
    skf_problem *problem;
    const skf_schedule *schedule;
    int at_once;            /* guests in one step */
    skf_tile_map guest_map; /* their tiles in this group's sector, one guest's strips after another's */
    char *guest_tiles;

    /* The step in flight. */
    skf_way way;
    skf_tiles own, owned;
    int guests;
    skf_status status;
} skf_exchange;

/* `guest_bytes` holds the tiles that any `at_once` groups have in a sector of this one. Close it also on
 * failure; closing zeros does nothing. All four are collective in the team. */
skf_status skf_exchange_open(skf_exchange *exchange, skf_problem *problem, const skf_schedule *schedule,
                             int at_once, int64_t guest_bytes);
void skf_exchange_close(skf_exchange *exchange);

/* To the image: adds every group's `own` to the `owned` of their owners. From it: fills `own` from them.
 * Between the two calls `own` is the exchange's, but the group may add to `owned`, or read it. */
void skf_exchange_start(skf_exchange *x, skf_way way, int round, const skf_tiles *own,
                        const skf_tiles *owned);
skf_status skf_exchange_finish(skf_exchange *x);

#endif
