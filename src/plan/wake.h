/* A plan holds its planes only while it is awake. */
#ifndef SKF_PLAN_WAKE_H
#define SKF_PLAN_WAKE_H

#include <skyfold/plan.h>

#include "grid/kernels.h"

/* Whether its tiles go that way through the lanes between nodes. The plan must be awake. */
bool skf_plan_has_lanes(const skf_plan *plan, skf_way way);

/* Gives back the planes, and keeps the sorting. The next call takes them again. Collective. */
void skf_plan_rest(skf_plan *plan);

/* Takes the planes, unless the plan has them. Collective. */
skf_status skf_plan_wake(skf_plan *plan);

/* Ends a call, before which the context had sent `sent_before` bytes, and gives back `status`. */
skf_status skf_plan_end_call(skf_plan *plan, int64_t sent_before, skf_status status);

#endif
