#include "gpu/reduce/reducer.h"

#include <stdlib.h>

#include "gpu/reduce/transport.h"

#define PIECE_BYTES (8 << 20) /* staged at a time */

static const skf_transport *const transports[] = {
    [SKF_GPU_STAGED_RING] = &skf_staged_ring,
    [SKF_GPU_STAGED_MPI] = &skf_staged_mpi,
    [SKF_GPU_AWARE_MPI] = &skf_aware_mpi,
    [SKF_GPU_NCCL] = &skf_nccl_transport,
};

skf_status skf_gpu_reducer_create(skf_gpu *gpu, skf_team *team, skf_gpu_transport kind, int64_t most_bytes,
                                  skf_gpu_reducer **result)
{
    const int ranks = skf_team_get_layout(team)->ranks;
    skf_gpu_reducer *reducer = *result = malloc(sizeof *reducer);
    if (reducer)
        *reducer = (skf_gpu_reducer){
            .gpu = gpu,
            .team = team,
            .transport = transports[kind],
            .ready = skf_gpu_event_create(gpu),
            .roots = calloc(ranks, sizeof(int)),
            .root_count = ranks,
            .piece_bytes = least(PIECE_BYTES, (most_bytes / sizeof(double) + 1) * sizeof(double)),
            .leaders = MPI_COMM_NULL,
        };
    if (!reducer || !reducer->roots)
        return skf_team_agree(team, skf_fail(SKF_ERROR_MEMORY, "out of memory for the GPU's reducer"));
    SKF_TRY(skf_team_agree(team, skf_gpu_status(gpu)));
    for (int rank = 0; rank < ranks; rank++)
        reducer->roots[rank] = rank;
    return reducer->transport->open(reducer);
}

void skf_gpu_reducer_destroy(skf_gpu_reducer *reducer)
{
    if (!reducer)
        return;
    skf_nccl_destroy(reducer->nccl);
    if (reducer->leaders != MPI_COMM_NULL)
        MPI_Comm_free(&reducer->leaders);
    skf_team_destroy(reducer->sharers);
    free(reducer->roots);
    free(reducer);
}

int skf_gpu_reducer_root(const skf_gpu_reducer *reducer, int turn)
{
    return reducer->roots[turn % reducer->root_count];
}

void skf_gpu_reduce_start(skf_gpu_reducer *reducer, const skf_gpu_sum *sum)
{
    reducer->sum = *sum;
    skf_gpu_record(reducer->gpu, SKF_GPU_COMPUTE, reducer->ready);
    skf_gpu_after(reducer->gpu, SKF_GPU_REDUCE, reducer->ready);
    if (reducer->transport->start)
        reducer->transport->start(reducer);
}

skf_status skf_gpu_reduce_finish(skf_gpu_reducer *reducer)
{
    return skf_team_agree(reducer->team, reducer->transport->finish(reducer));
}

int64_t skf_gpu_reducer_bytes_sent(const skf_gpu_reducer *reducer)
{
    return reducer->bytes_sent;
}
