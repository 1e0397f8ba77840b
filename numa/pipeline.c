/* Sets up a team's ring: the seats, the slots, and the sibling communicators with their methods. */
#include "team.h"

enum {
    NODE_DEPTH = 4,
    NODE_SLOT_BYTES = 64 << 10, /* a rank's slots fit its level 2 cache */
    NETWORK_DEPTH = 8,
    NETWORK_SLOT_BYTES = 256 << 10,
    LEAST_SLOT_BYTES = 512,
    MOST_SLOT_BYTES = 16 << 20,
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

static skf_status agree_on_shape(skf_team *team)
{
    const bool one_node = team->layout.nodes == 1;
    const int depth = one_node ? NODE_DEPTH : NETWORK_DEPTH;
    int64_t slot_bytes = one_node ? NODE_SLOT_BYTES : NETWORK_SLOT_BYTES;
    if (team->options.pipeline_bytes != 0)
        for (slot_bytes = MOST_SLOT_BYTES; (size_t)slot_bytes * depth > team->options.pipeline_bytes;)
            slot_bytes /= 2;

    const int64_t method = team->options.inter_node;
    int64_t largest[] = {-team->layout.node_ranks, -slot_bytes, method, -method};
    SKF_TRY(skf_largest_in(team, team->comm, largest, 4));
    if (largest[2] != -largest[3])
        return skf_fail(SKF_ERROR_ARGUMENT, "the ranks of a team ask for different methods between nodes");
    team->shape = (skf_shape){.seat = team->seats,
                              .seats = team->layout.node_ranks,
                              .nodes = team->layout.nodes,
                              .lanes = (int)-largest[0],
                              .depth = depth,
                              .slot_bytes = -largest[1]};
    return skf_ok();
}

/* Where shared memory is short, the slots shrink. */
static skf_status open_ring(skf_team *team)
{
    void *shared = NULL;
    skf_status status;
    for (;; team->shape.slot_bytes /= 2) {
        status = skf_team_alloc_common(team, skf_ring_shared_bytes(&team->shape), &shared);
        if (status.code != SKF_ERROR_MEMORY || team->shape.slot_bytes <= LEAST_SLOT_BYTES)
            break;
    }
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
    MPI_Comm siblings = MPI_COMM_NULL;
    SKF_TRY(skf_from_mpi(MPI_Comm_split(team->comm, lane, team->layout.node, &siblings), "MPI_Comm_split"));
    team->network = skf_network_create(&team->shape, siblings);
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
