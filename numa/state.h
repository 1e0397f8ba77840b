/* The inside of a team, and what its files offer each other, from the lowest up. */
#ifndef NUMA_STATE_H
#define NUMA_STATE_H

#include <skyfold/machine.h>
#include <skyfold/reduce.h>

#include "placement.h"
#include "ring.h"

typedef enum skf_pattern {
    SKF_TO_ROOT,
    SKF_TO_ALL,
    SKF_SCATTERED,
} skf_pattern;

typedef struct skf_reduce_args {
    skf_pattern pattern;
    const void *data;
    void *result;
    int64_t count;         /* unless scattered */
    const int64_t *counts; /* if scattered */
    skf_type type;
    skf_op op;
    int root;
} skf_reduce_args;

typedef struct skf_reduction {
    enum {
        SKF_FINISHED,
        SKF_COMPARING, /* the arguments, between nodes */
        SKF_REDUCING,
    } stage;
    skf_ring_job job;
    char *final_place; /* where the result moves to at the end, or NULL */
    int64_t extremes[2];
    MPI_Request comparison;
    skf_status outcome;
} skf_reduction;

/* What an all-to-all has still to send to a peer, or to get from it. */
typedef struct skf_stream {
    skf_span rest;
    MPI_Request request;
    int peer;
    bool sends;
} skf_stream;

static inline skf_span skf_take_piece(skf_stream *stream, int64_t most)
{
    const skf_span piece = {stream->rest.data, stream->rest.bytes < most ? stream->rest.bytes : most};
    if (piece.bytes > 0)
        stream->rest = (skf_span){(char *)piece.data + piece.bytes, stream->rest.bytes - piece.bytes};
    return piece;
}

typedef struct skf_alltoall {
    skf_peers peers;
    MPI_Comm comm;
    skf_stream *streams; /* [2 ranks] */
    int count;           /* that are busy in MPI */
    int64_t swaps;       /* that NCCL has still to end */
    bool is_swapping;
    skf_status status;
} skf_alltoall;

struct skf_team {
    skf_team_options options;
    skf_team_layout layout;
    MPI_Comm comm, node_comm;
    int *node_of, *position_of; /* [ranks]; the position is SKF_NOBODY on another node */
    int64_t *gathered;          /* [node_ranks] */
    skf_placement *placement;
    skf_waiter waiter;
    bool oversubscribed; /* the node has more ranks than cores somewhere; alike on all its ranks */

    bool leaves_alone; /* skf_team_destroy() must not wait for the other ranks */
    skf_window *windows;
    uint64_t windows_made;
    int64_t bytes_sent; /* to other nodes, outside the network's lanes */

    /* A team of one has none of these. */
    skf_ring_position *positions;
    skf_ring_shape shape;
    skf_ring *ring;
    const char *ring_memory;           /* in words */
    skf_network own_network, *network; /* the first, or NULL on one node */

    skf_piece *ranges; /* [ranks] */
    skf_reduction reduction;
    skf_alltoall alltoall;
};

/* collective.c: these wait as the team does. `comm` is the team's or the node's. */
skf_status skf_agree_in(skf_team *team, MPI_Comm comm, skf_status status);
skf_status skf_broadcast_in(skf_team *team, MPI_Comm comm, void *data, size_t bytes, int root);
skf_status skf_largest_in(skf_team *team, MPI_Comm comm, int64_t *values, int count);
skf_status skf_gather_in(skf_team *team, MPI_Comm comm, const void *mine, int bytes, void *all);
skf_status skf_gather_in_node(skf_team *team, int64_t value); /* into `gathered` */
skf_status skf_check_root(const skf_team *team, int root);

/* swaps.c. Collective. Takes the all-to-all's streams from MPI; they are pairs, of which the second sends. */
skf_status skf_start_swaps(skf_team *team);
bool skf_poll_swaps(void *context, skf_pending *pending);

/* reduction.c. Collective. As the blocking functions, but if any rank is not `willing` or the arguments are
 * wrong, it returns SKF_ERROR_ARGUMENT on all at once, with no buffer touched and no cause sought. */
skf_code skf_reduce_if_willing(skf_team *team, const skf_reduce_args *call, bool willing);

/* Finishes a started reduction, keeping its outcome for skf_reduce_wait(). Every collective begins so. */
void skf_finish_reduction(skf_team *team);

/* window.c. Collective in the node. */
void skf_window_free_all(skf_team *team);
const char *skf_window_kind(const skf_window *window); /* not collective */

/* team.c. For the preload library: MPI_Comm_free() does not synchronise, and programs count on it. */
skf_status skf_team_create_leaving_alone(MPI_Comm comm, skf_team **team);

#endif
