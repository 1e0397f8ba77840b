/* Sets up a team's ring: the seats, the slots, and the sibling communicators with their methods. */
#include <limits.h>

#include "team.h"

typedef struct pipeline {
    int depth;
    size_t slot_bytes;
} pipeline;

/* A rank's slots fit its level 2 cache. */
static const pipeline in_node = {4, 64 << 10};

/* Over TCP, a larger message waits for the receiver's consent, which queues behind the receiver's own data.
 */
static const pipeline for_ring = {SKF_MOST_TICKETS, 48 << 10};

/* Each call of MPI's or NCCL's reduce has a cost of its own to spread. */
static const pipeline for_library = {8, 256 << 10};

enum {
    LEAST_DEPTH = 4,
    LEAST_SLOT_BYTES = 1024,
};

static skf_status take_seats(skf_team *team)
{
    const skf_team_layout *layout = &team->layout;
    SKF_TRY(skf_gather_in_node(team, skf_placement_share(team->placement)->domain));
    skf_seat_ranks(team->gathered, layout->node_ranks, team->seats);
    int64_t *seat_of_node_rank = team->gathered;
    for (int seat = 0; seat < layout->node_ranks; seat++)
        seat_of_node_rank[team->seats[seat].rank] = seat;
    for (int rank = 0, node_rank = 0; rank < layout->ranks; rank++)
        team->seat_of[rank] =
            team->node_of[rank] == layout->node ? (int)seat_of_node_rank[node_rank++] : SKF_NOBODY;
    return skf_ok();
}

/* Halves the shared memory that the slots take. Returns false at the least. */
static bool shrink(skf_shape *shape)
{
    if (shape->slot_bytes > LEAST_SLOT_BYTES)
        shape->slot_bytes =
            shape->slot_bytes < 2 * LEAST_SLOT_BYTES ? LEAST_SLOT_BYTES : shape->slot_bytes / 2;
    else if (shape->depth > LEAST_DEPTH)
        shape->depth /= 2;
    else
        return false;
    return true;
}

static skf_status agree_on_shape(skf_team *team)
{
    const size_t cap = team->options.pipeline_bytes;
    const int64_t method = team->options.inter_node;
    int64_t largest[] = {-team->layout.node_ranks, cap > 0 && cap < INT_MAX ? -(int64_t)cap : -INT_MAX,
                         method, -method};
    SKF_TRY(skf_largest_in(team, team->comm, largest, 4));
    if (largest[2] != -largest[3])
        return skf_fail(SKF_ERROR_ARGUMENT, "the ranks of a team ask for different methods between nodes");

    pipeline best = skf_team_inter_node(team) == SKF_INTER_NODE_RING ? for_ring : for_library;
    if (team->layout.nodes == 1)
        best = in_node;
    skf_shape *shape = &team->shape;
    *shape = (skf_shape){.seat = team->seats,
                         .seats = team->layout.node_ranks,
                         .nodes = team->layout.nodes,
                         .lanes = (int)-largest[0],
                         .depth = best.depth,
                         .slot_bytes = best.slot_bytes};
    while (shape->depth * shape->slot_bytes > (size_t)-largest[1] && shrink(shape))
        continue;
    return skf_ok();
}

static skf_status open_ring(skf_team *team)
{
    void *shared = NULL;
    skf_status status;
    do
        status = skf_team_alloc_common(team, skf_ring_shared_bytes(&team->shape), &shared);
    while (status.code == SKF_ERROR_MEMORY && shrink(&team->shape));
    SKF_TRY(status);
    team->ring = skf_ring_create(&team->shape, team->seat_of[team->layout.rank], shared);
    return skf_team_agree(team, team->ring ? skf_ok() : skf_fail(SKF_ERROR_MEMORY, "no memory for the ring"));
}

static skf_status open_network(skf_team *team)
{
    int lane = MPI_UNDEFINED;
    for (int at = 0; at < team->shape.lanes; at++)
        if (skf_lane_seat(&team->shape, at) == team->seat_of[team->layout.rank])
            lane = at;
    SKF_TRY(
        skf_from_mpi(MPI_Comm_split(team->comm, lane, team->layout.node, &team->siblings), "MPI_Comm_split"));
    team->network = skf_network_create(&team->shape, team->siblings);
    if (!team->network)
        return skf_fail(SKF_ERROR_MEMORY, "no memory for the reduce between nodes");
    SKF_TRY(skf_network_open(team->network, SKF_INTER_NODE_MPI, &skf_method_mpi, NULL));
    return skf_network_open(team->network, SKF_INTER_NODE_RING, &skf_method_ring, NULL);
}

skf_status skf_team_build_ring(skf_team *team)
{
    SKF_TRY(take_seats(team));
    SKF_TRY(agree_on_shape(team));
    SKF_TRY(open_ring(team));
    return team->layout.nodes > 1 ? skf_team_agree(team, open_network(team)) : skf_ok();
}

skf_status skf_team_use_nccl(skf_team *team, const skf_inter_node_method *method, void *context)
{
    skf_team_settle(team);
    if (team->network && !skf_network_is_open(team->network, SKF_INTER_NODE_NCCL)) {
        const skf_status status =
            skf_team_agree(team, skf_network_open(team->network, SKF_INTER_NODE_NCCL, method, context));
        if (status.code != SKF_OK) {
            skf_network_close(team->network, SKF_INTER_NODE_NCCL);
            return status;
        }
    }
    team->options.inter_node = SKF_INTER_NODE_NCCL;
    return skf_ok();
}
