#include "sector/crew.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/counter.h"
#include "base/memory.h"
#include "base/numbers.h"

enum {
    LOCKS = 1021,
    MESSAGE_BYTES = 1 << 30, /* MPI counts in int */
    ZERO_BYTES = 1 << 20,
};

struct skf_crew_state {
    struct {
        alignas(64) pthread_mutex_t mutex;
    } locks[LOCKS];
    skf_counter taken[]; /* by member: how much of its part of a loop has been handed out */
};

static skf_status find_places(skf_crew *crew)
{
    const skf_team_layout *layout = skf_team_get_layout(crew->team);
    crew->index = crew->by_node ? layout->node : layout->rank;
    crew->count = crew->by_node ? layout->nodes : layout->ranks;
    crew->member = crew->by_node ? layout->node_rank : 0;
    crew->members = crew->by_node ? layout->node_ranks : 1;
    crew->crew_of = skf_alloc(layout->ranks, sizeof(int));
    crew->leader_of = skf_alloc(crew->count, sizeof(int));
    if (!crew->crew_of || !crew->leader_of)
        return skf_no_memory("the list of ranks");
    for (int rank = layout->ranks - 1; rank >= 0; rank--) {
        crew->crew_of[rank] = crew->by_node ? layout->node_of[rank] : rank;
        crew->leader_of[crew->crew_of[rank]] = rank;
    }
    return skf_ok();
}

static skf_status gather_leaders(skf_crew *crew)
{
    MPI_Comm comm;
    if (MPI_Comm_split(skf_team_comm(crew->team), crew->member == 0 ? 0 : MPI_UNDEFINED, crew->index,
                       &comm) != MPI_SUCCESS)
        return skf_fail(SKF_ERROR_SYSTEM, "MPI cannot make a communicator of one rank per node");
    if (comm == MPI_COMM_NULL)
        return skf_ok();
    skf_team_options options;
    skf_team_options_init(&options);
    if (skf_team_inter_node(crew->team) != SKF_INTER_NODE_NCCL)
        options.inter_node = skf_team_inter_node(crew->team);
    const skf_status status = skf_team_create(comm, &options, &crew->leaders);
    MPI_Comm_free(&comm);
    return status;
}

skf_status skf_crew_open(skf_crew *crew, skf_team *team, skf_pool *pool, bool by_node)
{
    *crew = (skf_crew){team, pool, .by_node = by_node};
    SKF_TRY(skf_team_agree(team, find_places(crew)));
    if (crew->count > 1)
        SKF_TRY(skf_team_agree(team, gather_leaders(crew)));
    SKF_TRY(skf_crew_alloc(crew, sizeof *crew->shared + crew->members * sizeof(skf_counter), &crew->shared));
    if (crew->member == 0) {
        pthread_mutexattr_t between_processes;
        pthread_mutexattr_init(&between_processes);
        pthread_mutexattr_setpshared(&between_processes, PTHREAD_PROCESS_SHARED);
        for (int i = 0; i < LOCKS; i++)
            pthread_mutex_init(&crew->shared->locks[i].mutex, &between_processes);
        pthread_mutexattr_destroy(&between_processes);
    }
    skf_crew_barrier(crew);
    return skf_ok();
}

void skf_crew_close(skf_crew *crew)
{
    skf_crew_free(crew, crew->shared);
    skf_team_destroy(crew->leaders);
    skf_free(crew->crew_of);
    skf_free(crew->leader_of);
    *crew = (skf_crew){0};
}

skf_status skf_crew_alloc(skf_crew *crew, int64_t bytes, void *pointer_to_set)
{
    void *memory = NULL;
    skf_status status;
    if (crew->by_node) {
        status = skf_team_alloc_common(crew->team, (size_t)skf_max(bytes, 1), &memory);
    } else {
        memory = skf_alloc(bytes, 1);
        status = skf_team_agree(crew->team, memory ? skf_ok() : skf_no_memory("the grid"));
        if (status.code != SKF_OK)
            skf_free(memory);
    }
    memory = status.code == SKF_OK ? memory : NULL;
    memcpy(pointer_to_set, &memory, sizeof memory);
    return status;
}

void skf_crew_free(skf_crew *crew, void *memory)
{
    if (memory && crew->by_node)
        skf_team_free(crew->team, memory);
    else
        skf_free(memory);
}

void skf_crew_barrier(skf_crew *crew)
{
    if (crew->members > 1)
        skf_team_node_barrier(crew->team);
}

typedef struct loop {
    const skf_crew *crew;
    int64_t count;
    skf_task *task;
    void *context;
} loop;

static void go_round(void *context, int64_t unused, int thread)
{
    (void)unused;
    const loop *l = context;
    const skf_crew *crew = l->crew;
    for (int step = 0; step < crew->members; step++) {
        const int member = (crew->member + step) % crew->members;
        const int64_t first = skf_part_start(l->count, crew->members, member);
        const int64_t end = skf_part_start(l->count, crew->members, member + 1);
        for (int64_t index; (index = first + skf_counter_take(&crew->shared->taken[member])) < end;)
            l->task(l->context, index, thread);
    }
}

void skf_crew_for(skf_crew *crew, int64_t count, skf_task *task, void *context)
{
    skf_counter_reset(&crew->shared->taken[crew->member]);
    skf_crew_barrier(crew);
    skf_pool_for(crew->pool, skf_pool_threads(crew->pool), go_round, &(loop){crew, count, task, context});
    skf_crew_barrier(crew);
}

typedef struct span {
    char *memory;
    int64_t bytes;
} span;

static void zero_piece(void *context, int64_t index, int thread)
{
    (void)thread;
    const span *s = context;
    memset(s->memory + index * ZERO_BYTES, 0, skf_min(ZERO_BYTES, s->bytes - index * ZERO_BYTES));
}

void skf_crew_zero(skf_crew *crew, void *memory, int64_t bytes)
{
    skf_crew_for(crew, skf_divide_up(bytes, ZERO_BYTES), zero_piece, &(span){memory, bytes});
}

void skf_zero(skf_pool *pool, void *memory, int64_t bytes)
{
    skf_pool_for(pool, skf_divide_up(bytes, ZERO_BYTES), zero_piece, &(span){memory, bytes});
}

void skf_crew_lock(skf_crew *crew, int64_t number)
{
    pthread_mutex_lock(&crew->shared->locks[number % LOCKS].mutex);
}

void skf_crew_unlock(skf_crew *crew, int64_t number)
{
    pthread_mutex_unlock(&crew->shared->locks[number % LOCKS].mutex);
}

skf_status skf_crew_exchange(skf_crew *crew, const void *out, int64_t out_bytes, int to, void *in,
                             int64_t in_bytes, int from)
{
    const skf_team_layout *layout = skf_team_get_layout(crew->team);
    MPI_Comm comm = skf_team_comm(crew->team);
    const int tag = 7001; /* apart from those of the team's own reductions */
    if (out_bytes > 0 && layout->node_of[to] != layout->node)
        crew->bytes_sent += out_bytes;
    for (int64_t done = 0; done < skf_max(out_bytes, in_bytes); done += MESSAGE_BYTES) {
        MPI_Request requests[2] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL};
        int error = MPI_SUCCESS;
        if (done < in_bytes)
            error = MPI_Irecv((char *)in + done, (int)skf_min(MESSAGE_BYTES, in_bytes - done), MPI_BYTE, from,
                              tag, comm, &requests[0]);
        if (done < out_bytes && error == MPI_SUCCESS)
            error = MPI_Isend((const char *)out + done, (int)skf_min(MESSAGE_BYTES, out_bytes - done),
                              MPI_BYTE, to, tag, comm, &requests[1]);
        if (error != MPI_SUCCESS)
            return skf_fail(SKF_ERROR_SYSTEM, "MPI cannot exchange data with ranks %d and %d", to, from);
        SKF_TRY(skf_team_wait(crew->team, 2, requests));
    }
    return skf_ok();
}

int64_t skf_crew_bytes_sent(const skf_crew *crew)
{
    return crew->bytes_sent + skf_team_bytes_between_nodes(crew->team) +
           (crew->leaders ? skf_team_bytes_between_nodes(crew->leaders) : 0);
}
