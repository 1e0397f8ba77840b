#include "runtime/group.h"

#include <pthread.h>
#include <string.h>

#include "runtime/counter.h"
#include "runtime/numbers.h"

enum {
    LOCKS = 1021,
    ZERO_BYTES = 1 << 20,
};

struct skf_group_state {
    struct {
        alignas(64) pthread_mutex_t mutex;
    } locks[LOCKS];
    skf_counter taken[]; /* by member: how much of its part of a loop has been handed out */
};

skf_status skf_group_open(skf_group *group, skf_context *context, bool by_node)
{
    const skf_team_layout *layout = context->layout;
    *group = by_node ? (skf_group){context,           true,
                                   layout->node,      layout->nodes,
                                   layout->node_rank, .members = layout->node_ranks}
                     : (skf_group){context, false, layout->rank, layout->ranks, .members = 1};
    if (group->count > 1 && by_node)
        SKF_TRY(skf_find_leaders(context));
    if (group->count > 1)
        group->leaders = by_node ? skf_leaders(context) : context->team;
    group->out = skf_alloc(2 * (int64_t)group->count, sizeof *group->out);
    SKF_TRY(skf_agree_on_memory(context, group->out, "a group of ranks"));
    group->in = group->out + group->count;
    SKF_TRY(
        skf_group_alloc(group, sizeof *group->shared + group->members * sizeof(skf_counter), &group->shared));
    if (group->member == 0) {
        pthread_mutexattr_t between_processes;
        pthread_mutexattr_init(&between_processes);
        pthread_mutexattr_setpshared(&between_processes, PTHREAD_PROCESS_SHARED);
        for (int i = 0; i < LOCKS; i++)
            pthread_mutex_init(&group->shared->locks[i].mutex, &between_processes);
        pthread_mutexattr_destroy(&between_processes);
    }
    skf_group_barrier(group);
    return skf_ok();
}

void skf_group_close(skf_group *group)
{
    skf_group_free(group, group->shared);
    skf_free(group->out);
    *group = (skf_group){0};
}

static bool is_shared(const skf_group *group)
{
    return group->by_node && group->context->layout->ranks > 1;
}

skf_status skf_group_alloc(skf_group *group, int64_t bytes, void *pointer_to_set)
{
    void *memory = NULL;
    skf_status status;
    if (is_shared(group)) {
        status = skf_team_alloc_common(group->context->team, (size_t)skf_max(bytes, 1), &memory);
    } else {
        memory = skf_alloc(bytes, 1);
        status = skf_agree_on_memory(group->context, memory, "the grid");
        if (status.code != SKF_OK)
            skf_free(memory);
    }
    memory = status.code == SKF_OK ? memory : NULL;
    memcpy(pointer_to_set, &memory, sizeof memory);
    return status;
}

void skf_group_free(skf_group *group, void *memory)
{
    if (memory && is_shared(group))
        skf_team_free(group->context->team, memory);
    else
        skf_free(memory);
}

int skf_group_size(const skf_group *group, int index)
{
    int members = 0;
    for (int rank = 0; rank < group->context->layout->ranks; rank++)
        members += skf_group_of(group, rank) == index;
    return members;
}

int skf_group_rank(const skf_group *group, int index, int member)
{
    int rank = index; /* groups are numbered by their lowest rank */
    while (skf_group_of(group, rank) != index || member-- > 0)
        rank++;
    return rank;
}

void skf_group_barrier(skf_group *group)
{
    if (group->members > 1)
        skf_team_node_barrier(group->context->team);
}

typedef struct loop {
    const skf_group *group;
    int64_t count;
    skf_task *task;
    void *context;
} loop;

static void go_round(void *context, int64_t unused, int thread)
{
    (void)unused;
    const loop *l = context;
    const skf_group *group = l->group;
    for (int step = 0; step < group->members; step++) {
        const int member = (group->member + step) % group->members;
        const int64_t first = skf_part_start(l->count, group->members, member);
        const int64_t end = skf_part_start(l->count, group->members, member + 1);
        for (int64_t index; (index = first + skf_counter_take(&group->shared->taken[member])) < end;)
            l->task(l->context, index, thread);
    }
}

void skf_group_for(skf_group *group, int64_t count, skf_task *task, void *context)
{
    skf_counter_reset(&group->shared->taken[group->member]);
    skf_group_barrier(group);
    skf_pool_for(group->context->pool, skf_pool_threads(group->context->pool), go_round,
                 &(loop){group, count, task, context});
    skf_group_barrier(group);
}

static void zero_piece(void *context, int64_t index, int thread)
{
    (void)thread;
    const skf_span *s = context;
    memset((char *)s->data + index * ZERO_BYTES, 0, skf_min(ZERO_BYTES, s->bytes - index * ZERO_BYTES));
}

void skf_group_zero(skf_group *group, void *memory, int64_t bytes)
{
    skf_group_for(group, skf_divide_up(bytes, ZERO_BYTES), zero_piece, &(skf_span){memory, bytes});
}

void skf_group_send(skf_group *group)
{
    skf_alltoall_start(group->context->team, group->by_node ? SKF_BETWEEN_NODES : SKF_BETWEEN_RANKS,
                       group->out, group->in);
    memset(group->out, 0, 2 * sizeof *group->out * group->count);
}

void skf_group_lock(skf_group *group, int64_t number)
{
    pthread_mutex_lock(&group->shared->locks[number % LOCKS].mutex);
}

void skf_group_unlock(skf_group *group, int64_t number)
{
    pthread_mutex_unlock(&group->shared->locks[number % LOCKS].mutex);
}
