/* An all-to-all on NCCL, whose operations all siblings make together, one at a time. In each step they swap
 * a piece with the nodes that lie equally far after and before them. */
#include "state.h"

skf_status skf_start_swaps(skf_team *team)
{
    skf_alltoall *all = &team->alltoall;
    const int64_t piece = (int64_t)team->shape.slot_bytes;
    int64_t longest = 0;
    for (; all->count > 0; all->count--)
        if (all->streams[all->count - 1].rest.bytes > longest)
            longest = all->streams[all->count - 1].rest.bytes;
    SKF_TRY(skf_largest_in(team, team->comm, &longest, 1));
    SKF_TRY(skf_network_use(team->network, SKF_INTER_NODE_NCCL));
    if (team->network->lane != MPI_UNDEFINED)
        all->swaps = (longest + piece - 1) / piece * (team->layout.nodes - 1);
    return skf_ok();
}

bool skf_poll_swaps(void *context, skf_pending *pending)
{
    skf_team *team = context;
    skf_alltoall *all = &team->alltoall;
    const int64_t piece = (int64_t)team->shape.slot_bytes;
    pending->polling = true;
    while (all->swaps > 0 && !skf_network_poll(team->network)) {
        pending->moved = true;
        all->swaps -= all->is_swapping;
        all->is_swapping = all->swaps > 0;
        all->status = team->network->status;
        skf_stream *pair = all->streams + 2 * (all->swaps % (team->layout.nodes - 1));
        if (all->is_swapping)
            skf_network_swap(team->network,
                             &(skf_swap){skf_take_piece(&pair[1], piece), skf_take_piece(&pair[0], piece),
                                         pair[1].peer, pair[0].peer});
    }
    return all->swaps == 0;
}
