/* Groups: the sets of ranks that share their large arrays.
 *
 * A group is a node. Where shared memory is short, or planes live on a GPU, each rank is a group of its own.
 * A group's first rank, its leader, speaks for it to other groups. */
#ifndef SKF_RUNTIME_GROUP_H
#define SKF_RUNTIME_GROUP_H

#include "runtime/context.h"

typedef struct skf_group {
    skf_context *context;
    bool by_node;
    int index, count;    /* among groups; rank 0 leads group 0 */
    int member, members; /* within this group */
    skf_team *leaders;   /* by group; NULL on other ranks, and where there is one group */
    struct skf_group_state *shared;
    skf_span *out, *in; /* by group, for skf_group_send() */
} skf_group;

/* Collective in the team, as are the two below. Close it also on failure; closing zeros does nothing. */
skf_status skf_group_open(skf_group *group, skf_context *context, bool by_node);
void skf_group_close(skf_group *group);

/* One zeroed array for each group, of `bytes` that its members agree on. */
skf_status skf_group_alloc(skf_group *group, int64_t bytes, void *pointer_to_set);
void skf_group_free(skf_group *group, void *memory);

static inline int skf_group_of(const skf_group *group, int rank)
{
    return group->by_node ? group->context->layout->node_of[rank] : rank;
}

/* How many members the group `index` has, and the rank of one of them. */
int skf_group_size(const skf_group *group, int index);
int skf_group_rank(const skf_group *group, int index, int member);

/* Collective in the group, as are the two below. */
void skf_group_barrier(skf_group *group);

/* skf_pool_for() over the threads of all members. A member starts on its own part of the indices, whose
 * memory is nearest, and then helps the next round the ring. Returns when the whole group is done. */
void skf_group_for(skf_group *group, int64_t count, skf_task *task, void *context);

void skf_group_zero(skf_group *group, void *memory, int64_t bytes);

/* Starts an all-to-all of the spans of the group's memory that `out` and `in` name, and empties those lists.
 * Collective in the team, as is the skf_alltoall_wait() that ends it. */
void skf_group_send(skf_group *group);

/* For the tasks of a loop that runs meanwhile, since MPI moves messages only while it is called. */
static inline void skf_group_keep_sending(const skf_group *group, int thread)
{
    if (thread == 0)
        skf_alltoall_test(group->context->team);
}

/* Locks for the group's memory, picked by any number. Hold one at a time. */
void skf_group_lock(skf_group *group, int64_t number);
void skf_group_unlock(skf_group *group, int64_t number);

#endif
