/* Sums by NCCL. It refuses two ranks on one GPU, so those first sum through the host, to their leader. */
#include <stdlib.h>

#include "gpu/reduce/transport.h"

/* Makes the leaders the roots. Gives the leader of this rank's GPU. */
static skf_status find_leaders(skf_gpu_reducer *reducer, int *leader)
{
    const skf_team_layout *layout = layout_of(reducer);
    uint64_t *identities = calloc(layout->node_ranks, sizeof *identities);
    const skf_status status = skf_team_agree(
        reducer->team,
        identities ? skf_ok() : skf_fail(SKF_ERROR_MEMORY, "out of memory for the list of GPUs"));
    if (identities && status.code == SKF_OK) {
        MPI_Allgather(&reducer->gpu->info.identity, 1, MPI_UINT64_T, identities, 1, MPI_UINT64_T,
                      skf_team_node_comm(reducer->team));
        for (int rank = 0, in_node = 0; *leader < 0; rank++)
            if (layout->node_of[rank] == layout->node && identities[in_node++] == reducer->gpu->info.identity)
                *leader = rank;
        MPI_Allgather(leader, 1, MPI_INT, reducer->roots, 1, MPI_INT, skf_team_comm(reducer->team));
        reducer->root_count = 0;
        for (int rank = 0; rank < layout->ranks; rank++)
            if (reducer->roots[rank] == rank)
                reducer->roots[reducer->root_count++] = rank;
    }
    free(identities);
    return status;
}

static skf_status open_nccl(skf_gpu_reducer *reducer)
{
    const skf_team_layout *layout = layout_of(reducer);
    skf_team *team = reducer->team;
    SKF_TRY(skf_team_agree(team, skf_nccl_create(reducer->gpu, &reducer->nccl)));
    if (layout->ranks == 1)
        return skf_nccl_connect(reducer->nccl, MPI_COMM_NULL);

    int leader = -1;
    SKF_TRY(find_leaders(reducer, &leader));
    if (reducer->root_count < layout->ranks) {
        MPI_Comm sharers;
        MPI_Comm_split(skf_team_comm(team), leader, layout->rank, &sharers);
        const skf_status status = skf_team_create(sharers, NULL, &reducer->sharers);
        MPI_Comm_free(&sharers);
        SKF_TRY(skf_team_agree(team, status));
        SKF_TRY(skf_staging_open(reducer));
    }
    const bool leads = leader == layout->rank;
    MPI_Comm_split(skf_team_comm(team), leads ? 0 : MPI_UNDEFINED, layout->rank, &reducer->leaders);
    return skf_team_agree(team, leads ? skf_nccl_connect(reducer->nccl, reducer->leaders) : skf_ok());
}

static void start_among_leaders(skf_gpu_reducer *reducer)
{
    const skf_gpu_sum *sum = &reducer->sum;
    int root = 0;
    while (reducer->roots[root] != sum->root)
        root++;
    count_sent(reducer, sum->count);
    skf_nccl_start(reducer->nccl, sum->array, sum->offset, sum->count, type_of(reducer), SKF_SUM, root);
}

static void start_nccl(skf_gpu_reducer *reducer)
{
    if (!reducer->sharers)
        start_among_leaders(reducer);
    else if (reducer->gpu->info.sharers > 1)
        skf_staging_start(reducer);
}

static skf_status add_among_sharers(skf_gpu_reducer *reducer, const void *data, void *result, int64_t count)
{
    return skf_reduce(reducer->sharers, data, result, count, type_of(reducer), SKF_SUM, 0);
}

static skf_status finish_nccl(skf_gpu_reducer *reducer)
{
    if (reducer->sharers) {
        const bool leads = reducer->leaders != MPI_COMM_NULL;
        if (reducer->gpu->info.sharers > 1)
            skf_staging_finish(reducer, add_among_sharers, leads);
        if (!leads)
            return skf_gpu_status(reducer->gpu);
        start_among_leaders(reducer);
    }
    return skf_nccl_wait(reducer->nccl);
}

const skf_transport skf_nccl_transport = {open_nccl, start_nccl, finish_nccl};
