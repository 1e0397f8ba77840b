/* How much memory the ranks of this node may hold together, and how much of it is spoken for. */
#ifndef SKF_IMAGER_BUDGET_H
#define SKF_IMAGER_BUDGET_H

#include <skyfold/plan.h>

/* Bytes, equal on the ranks of a node. */
typedef struct skf_budget {
    skf_team *team;
    int64_t bound, reserved;
    bool is_given; /* by the user, rather than by what is free */
} skf_budget;

/* Collective. Reserves what the ranks hold already. `given` is 0 for most of what is free. */
skf_status skf_budget_start(skf_team *team, int64_t given, skf_budget *budget);

/* Collective. Reserves the `bytes` of each rank. */
skf_status skf_budget_reserve(skf_budget *budget, int64_t bytes);

static inline int64_t skf_budget_room(const skf_budget *budget)
{
    return budget->bound - budget->reserved;
}

/* Collective. Fails, saying that `what` is too large at the size of `plan`, unless every node has room for
 * its `bytes`. */
skf_status skf_budget_require(const skf_budget *budget, int64_t bytes, const char *what,
                              const skf_plan_options *plan);

/* Collective. Replaces *value with its sum over the ranks of this node. */
skf_status skf_sum_in_node(skf_team *team, int64_t *value);

#endif
