/* Every node sends every other a span of its common memory, in lanes, while its ranks do other work. */
#include "state.h"

enum {
    TAG = SKF_MAX_TAG + 2,
    MESSAGE_BYTES = 1 << 30, /* MPI counts in int */
    LEAST_PART = 64 << 10,   /* a message costs as much as sending some tens of KiB */
};

/* Short spans take few lanes, and those to different peers start on different ones. */
static skf_span part_in_lane(const skf_team *team, skf_span whole, int peer)
{
    const int lanes = team->shape.lanes, lane = team->network->lane;
    const int64_t even = (whole.bytes + lanes - 1) / lanes, part = even > LEAST_PART ? even : LEAST_PART;
    const int64_t first = (lane + team->layout.node + peer) % lanes * part, left = whole.bytes - first;
    if (lane == MPI_UNDEFINED || left <= 0)
        return (skf_span){0};
    return (skf_span){(char *)whole.data + first, left < part ? left : part};
}

/* Starts the stream's next message if its last has ended. Returns whether it is still busy. */
static bool move_on(skf_alltoall *all, skf_stream *stream, skf_pending *pending)
{
    int done = 1, error = MPI_SUCCESS;
    if (stream->request != MPI_REQUEST_NULL) {
        error = MPI_Test(&stream->request, &done, MPI_STATUS_IGNORE);
        pending->moved = pending->moved || done;
    }
    const skf_span piece = skf_take_piece(stream, error == MPI_SUCCESS && done ? MESSAGE_BYTES : 0);
    const int bytes = (int)piece.bytes;
    if (bytes > 0)
        error = stream->sends
                    ? MPI_Isend(piece.data, bytes, MPI_BYTE, stream->peer, TAG, all->comm, &stream->request)
                    : MPI_Irecv(piece.data, bytes, MPI_BYTE, stream->peer, TAG, all->comm, &stream->request);
    if (error != MPI_SUCCESS)
        all->status = skf_from_mpi(error, "a message between nodes");
    return error == MPI_SUCCESS && (!done || bytes > 0);
}

static bool poll_streams(void *context, skf_pending *pending)
{
    skf_alltoall *all = &((skf_team *)context)->alltoall;
    int busy = 0;
    for (int i = 0; i < all->count; i++)
        if (move_on(all, &all->streams[i], pending))
            all->streams[busy++] = all->streams[i];
    all->count = busy;
    return skf_poll_swaps(context, pending) && busy == 0;
}

/* At step s each deals with the peers s places away, so that no link is asked for by all at first. */
void skf_alltoall_start(skf_team *team, skf_peers peers, const skf_span *out, const skf_span *in)
{
    const skf_team_layout *layout = &team->layout;
    const bool in_lanes = peers == SKF_BETWEEN_NODES;
    const int count = in_lanes ? layout->nodes : layout->ranks, self = in_lanes ? layout->node : layout->rank;
    skf_alltoall *all = &team->alltoall;
    skf_await(&team->waiter, poll_streams, team);
    all->peers = peers;
    all->comm = in_lanes ? team->own_network.siblings : team->comm;
    if (in_lanes)
        skf_team_node_barrier(team);
    for (int i = 2; i < 2 * count; i++) {
        const bool sends = i % 2;
        const int peer = (self + count + (sends ? i / 2 : -(i / 2))) % count;
        const skf_span whole = (sends ? out : in)[peer];
        const skf_span own = in_lanes ? part_in_lane(team, whole, peer) : whole;
        all->streams[all->count++] = (skf_stream){own, MPI_REQUEST_NULL, peer, sends};
        if (sends && own.bytes > 0 && (in_lanes || team->node_of[peer] != layout->node))
            team->bytes_sent += own.bytes;
    }
    if (in_lanes && count > 1 && team->options.inter_node == SKF_INTER_NODE_NCCL)
        all->status = skf_start_swaps(team);
    skf_alltoall_test(team);
}

bool skf_alltoall_test(skf_team *team)
{
    return poll_streams(team, &(skf_pending){0});
}

skf_status skf_alltoall_wait(skf_team *team)
{
    skf_alltoall *all = &team->alltoall;
    skf_await(&team->waiter, poll_streams, team);
    if (all->peers == SKF_BETWEEN_NODES)
        skf_team_node_barrier(team);
    const skf_status status = all->status;
    all->status = skf_ok();
    return status;
}
