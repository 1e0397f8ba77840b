/* One reduction of a team, from its arguments to its outcome. */
#ifndef NUMA_REDUCTION_H
#define NUMA_REDUCTION_H

#include "ring.h"

typedef enum skf_pattern {
    SKF_TO_ROOT,
    SKF_TO_ALL,
    SKF_SCATTERED,
} skf_pattern;

typedef struct skf_call {
    skf_pattern pattern;
    const void *data;
    void *result;
    int64_t count;         /* unless scattered */
    const int64_t *counts; /* if scattered */
    skf_type type;
    skf_op op;
    int root;
} skf_call;

typedef enum skf_stage {
    SKF_SETTLED,
    SKF_COMPARING, /* the arguments, between nodes */
    SKF_REDUCING,
} skf_stage;

typedef struct skf_reduction {
    skf_stage stage;
    skf_job job;
    char *final_place; /* where the result moves to at the end, or NULL */
    int64_t extremes[2];
    MPI_Request comparison;
    skf_status outcome;
} skf_reduction;

/* Collective. As the blocking functions, but if any rank is not `willing` or the arguments are wrong, it
 * returns SKF_ERROR_ARGUMENT on all at once, with no buffer touched and no cause sought. */
skf_code skf_reduce_if_willing(skf_team *team, const skf_call *call, bool willing);

/* Finishes a started reduction, keeping its outcome for skf_reduce_wait(). Every collective begins so. */
void skf_team_settle(skf_team *team);

skf_status skf_check_root(const skf_team *team, int root);

#endif
