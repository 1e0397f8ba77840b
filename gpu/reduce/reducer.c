#include "gpu/reduce/reducer.h"

#include <stdlib.h>

#include "gpu/driver.h"
#include "gpu/reduce/communicator.h"

#define PIECE_BYTES (8 << 20) /* staged at a time */

struct skf_gpu_reducer {
    skf_gpu *gpu;
    skf_team *team;
    const skf_team_layout *layout;
    const struct transport *transport;
    int *roots, root_count;
    int64_t bytes_sent;

    /* The sum in flight. */
    skf_gpu_sum sum;
    skf_type type;
    int64_t size; /* of one number */
    skf_gpu_event *ready;

    int64_t piece_bytes;
    void *pieces[2], *results[2]; /* pinned */
    skf_gpu_event *arrived[2];
    skf_gpu_array *device_result;

    /* NCCL refuses two ranks on one GPU, even on two MIG slices of it, so the lowest rank on each leads it.
     * The leaders are the roots. */
    skf_nccl *nccl;
    skf_team *sharers, *leaders; /* NULL unless some GPU is shared, and `leaders` unless this rank leads */
};

/* Bytes in the piece of the sum that begins at byte `start`; 0 or less beyond the last. */
static int64_t piece_at(const skf_gpu_reducer *reducer, int64_t start)
{
    const int64_t left = reducer->sum.count * reducer->size - start;
    return left < reducer->piece_bytes ? left : reducer->piece_bytes;
}

static skf_status open_staged(skf_gpu_reducer *reducer)
{
    for (int i = 0; i < 2; i++) {
        reducer->pieces[i] = skf_gpu_alloc_pinned(reducer->gpu, reducer->piece_bytes, "reducing");
        reducer->results[i] = skf_gpu_alloc_pinned(reducer->gpu, reducer->piece_bytes, "reducing");
        reducer->arrived[i] = skf_gpu_event_create(reducer->gpu);
    }
    return skf_team_agree(reducer->team, skf_gpu_status(reducer->gpu));
}

static void fetch_piece(skf_gpu_reducer *reducer, int64_t piece)
{
    const int64_t start = piece * reducer->piece_bytes, bytes = piece_at(reducer, start);
    if (bytes <= 0)
        return;
    skf_gpu_download(reducer->gpu, SKF_GPU_REDUCE, reducer->pieces[piece % 2], reducer->sum.array,
                     reducer->sum.offset + start, bytes);
    skf_gpu_record(reducer->gpu, SKF_GPU_REDUCE, reducer->arrived[piece % 2]);
}

static void start_staged(skf_gpu_reducer *reducer)
{
    fetch_piece(reducer, 0);
    fetch_piece(reducer, 1);
}

/* Sums through pinned memory, one piece while the other is copied. A rank whose device fails sums stale
 * pieces to the end, which keeps the ranks in step until they agree on the failure. One alone has the sum
 * already. */
static skf_status sum_on_host(skf_gpu_reducer *reducer, skf_team *team, int root, bool by_mpi)
{
    skf_gpu *gpu = reducer->gpu;
    const skf_team_layout *layout = skf_team_get_layout(team);
    const int64_t each = reducer->piece_bytes;
    for (int64_t piece = 0, bytes; (bytes = piece_at(reducer, piece * each)) > 0; piece++) {
        void *data = reducer->pieces[piece % 2], *result = reducer->results[piece % 2];
        const int64_t count = bytes / reducer->size;
        skf_gpu_wait_event(gpu, reducer->arrived[piece % 2]);
        if (layout->ranks > 1)
            skf_gpu_note(gpu, by_mpi ? skf_sum_by_mpi(team, data, result, count, reducer->type, root)
                                     : skf_reduce(team, data, result, count, reducer->type, SKF_SUM, root));
        if (layout->ranks > 1 && layout->rank == root)
            skf_gpu_upload(gpu, SKF_GPU_REDUCE, reducer->sum.array, reducer->sum.offset + piece * each,
                           result, bytes);
        fetch_piece(reducer, piece + 2);
    }
    return skf_gpu_wait(gpu, SKF_GPU_REDUCE);
}

static skf_status finish_staged_ring(skf_gpu_reducer *reducer)
{
    return sum_on_host(reducer, reducer->team, reducer->sum.root, false);
}

static skf_status finish_staged_mpi(skf_gpu_reducer *reducer)
{
    return sum_on_host(reducer, reducer->team, reducer->sum.root, true);
}

bool skf_gpu_mpi_is_aware(const skf_gpu *gpu, skf_team *team)
{
    const skf_status own =
        skf_gpu_mpi_takes_pointers(gpu) ? skf_ok() : skf_fail(SKF_ERROR_UNAVAILABLE, "not aware");
    return skf_team_agree(team, own).code == SKF_OK;
}

static skf_status open_aware_mpi(skf_gpu_reducer *reducer)
{
    if (!skf_gpu_mpi_is_aware(reducer->gpu, reducer->team))
        return skf_fail(SKF_ERROR_UNAVAILABLE, "the MPI library does not take this GPU's pointers");
    reducer->device_result = skf_gpu_alloc(reducer->gpu, reducer->piece_bytes, "reducing");
    return skf_team_agree(reducer->team, skf_gpu_status(reducer->gpu));
}

/* MPI knows nothing of streams, so each piece waits for the device. */
static skf_status finish_aware_mpi(skf_gpu_reducer *reducer)
{
    skf_gpu *gpu = reducer->gpu;
    const skf_gpu_sum *sum = &reducer->sum;
    const bool entered = skf_gpu_wait(gpu, SKF_GPU_REDUCE).code == SKF_OK && skf_gpu_enter(gpu);
    const bool adds = skf_team_agree(reducer->team, gpu->status).code == SKF_OK && reducer->layout->ranks > 1;
    for (int64_t done = 0, bytes; adds && (bytes = piece_at(reducer, done)) > 0; done += bytes) {
        const char *data = (const char *)sum->array->object.pointer + sum->offset + done;
        skf_gpu_note(gpu, skf_sum_by_mpi(reducer->team, data, reducer->device_result->object.pointer,
                                         bytes / reducer->size, reducer->type, sum->root));
        if (reducer->layout->rank == sum->root)
            skf_gpu_copy(gpu, SKF_GPU_REDUCE, sum->array, sum->offset + done, reducer->device_result, 0,
                         bytes);
        skf_gpu_wait(gpu, SKF_GPU_REDUCE);
    }
    if (entered)
        skf_gpu_leave(gpu);
    return gpu->status;
}

/* Makes the leaders the roots. Gives the leader of this rank's GPU. */
static skf_status find_leaders(skf_gpu_reducer *reducer, int *leader)
{
    const skf_team_layout *layout = reducer->layout;
    uint64_t *boards = calloc(layout->ranks, sizeof *boards);
    skf_status status = skf_team_agree(
        reducer->team, boards ? skf_ok() : skf_fail(SKF_ERROR_MEMORY, "out of memory for the list of GPUs"));
    if (status.code == SKF_OK)
        status = skf_team_gather(reducer->team, &reducer->gpu->info.board, sizeof *boards, boards);
    reducer->root_count = 0;
    for (int rank = 0; boards && status.code == SKF_OK && rank < layout->ranks; rank++) {
        int first = 0;
        while (layout->node_of[first] != layout->node_of[rank] || boards[first] != boards[rank])
            first++;
        if (first == rank)
            reducer->roots[reducer->root_count++] = rank;
        if (rank == layout->rank)
            *leader = first;
    }
    free(boards);
    return status;
}

static skf_status open_nccl(skf_gpu_reducer *reducer)
{
    const skf_team_layout *layout = reducer->layout;
    skf_team *team = reducer->team;
    int leader = 0;
    SKF_TRY(skf_team_agree(team, skf_nccl_create(reducer->gpu, &reducer->nccl)));
    SKF_TRY(find_leaders(reducer, &leader));
    if (reducer->root_count == layout->ranks)
        return skf_nccl_connect(reducer->nccl, layout->ranks > 1 ? skf_team_comm(team) : MPI_COMM_NULL);

    const bool leads = leader == layout->rank;
    SKF_TRY(skf_team_split(team, leader, &reducer->sharers));
    SKF_TRY(skf_team_split(team, leads ? 0 : -1, &reducer->leaders));
    SKF_TRY(open_staged(reducer));
    return skf_team_agree(team, leads ? skf_nccl_connect(reducer->nccl, skf_team_comm(reducer->leaders))
                                      : skf_ok());
}

static void start_among_leaders(skf_gpu_reducer *reducer)
{
    const skf_gpu_sum *sum = &reducer->sum;
    int root = 0;
    while (reducer->roots[root] != sum->root)
        root++;
    if (reducer->layout->node_of[sum->root] != reducer->layout->node)
        reducer->bytes_sent += sum->count * reducer->size;
    skf_nccl_start(reducer->nccl, sum->array, sum->offset, sum->count, reducer->type, SKF_SUM, root);
}

static void start_nccl(skf_gpu_reducer *reducer)
{
    if (!reducer->sharers)
        start_among_leaders(reducer);
    else if (skf_team_get_layout(reducer->sharers)->ranks > 1)
        start_staged(reducer);
}

/* Ranks that share a GPU first sum through the host, to their leader. */
static skf_status finish_nccl(skf_gpu_reducer *reducer)
{
    if (reducer->sharers) {
        if (skf_team_get_layout(reducer->sharers)->ranks > 1)
            sum_on_host(reducer, reducer->sharers, 0, false);
        if (!reducer->leaders)
            return skf_gpu_status(reducer->gpu);
        start_among_leaders(reducer);
    }
    return skf_nccl_wait(reducer->nccl);
}

static const struct transport {
    skf_status (*open)(skf_gpu_reducer *reducer);
    void (*start)(skf_gpu_reducer *reducer); /* may be NULL */
    skf_status (*finish)(skf_gpu_reducer *reducer);
} transports[] = {
    [SKF_GPU_STAGED_RING] = {open_staged, start_staged, finish_staged_ring},
    [SKF_GPU_STAGED_MPI] = {open_staged, start_staged, finish_staged_mpi},
    [SKF_GPU_AWARE_MPI] = {open_aware_mpi, NULL, finish_aware_mpi},
    [SKF_GPU_NCCL] = {open_nccl, start_nccl, finish_nccl},
};

skf_status skf_gpu_reducer_create(skf_gpu *gpu, skf_team *team, skf_gpu_transport kind, int64_t most_bytes,
                                  skf_gpu_reducer **result)
{
    const int ranks = skf_team_get_layout(team)->ranks;
    const int64_t most_piece = (most_bytes / 8 + 1) * 8; /* whole doubles */
    skf_gpu_reducer *reducer = *result = malloc(sizeof *reducer);
    if (reducer)
        *reducer = (skf_gpu_reducer){
            .gpu = gpu,
            .team = team,
            .layout = skf_team_get_layout(team),
            .transport = &transports[kind],
            .ready = skf_gpu_event_create(gpu),
            .roots = calloc(ranks, sizeof(int)),
            .root_count = ranks,
            .piece_bytes = most_piece < PIECE_BYTES ? most_piece : PIECE_BYTES,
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
    skf_team_destroy(reducer->leaders);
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
    reducer->type = sum->precision == SKF_PRECISION_DOUBLE ? SKF_DOUBLE : SKF_FLOAT;
    reducer->size = sum->precision == SKF_PRECISION_DOUBLE ? sizeof(double) : sizeof(float);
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
