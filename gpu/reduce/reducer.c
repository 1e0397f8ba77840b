#include "gpu/reduce/reducer.h"

#include <stdlib.h>

#include "gpu/driver.h"
#include "gpu/reduce/communicator.h"

enum {
    PIECE_BYTES = 8 << 20, /* staged at a time */
    MOST_MPI_COUNT = 1 << 30,
};

struct skf_gpu_reducer {
    skf_gpu *gpu;
    skf_team *team;
    const struct transport *transport;
    skf_gpu_sum sum;
    skf_gpu_event *ready;
    int64_t bytes_sent;

    int *roots, root_count;

    int64_t piece_bytes;
    void *pieces[2];
    skf_gpu_event *arrived[2];

    /* Under NCCL the lowest rank on each GPU leads it, and the leaders are the roots. */
    skf_nccl *nccl;
    MPI_Comm leaders;
    skf_team *sharers; /* NULL unless some GPU is shared */
};

typedef struct transport {
    skf_status (*open)(skf_gpu_reducer *reducer);
    void (*start)(skf_gpu_reducer *reducer); /* may be NULL */
    skf_status (*finish)(skf_gpu_reducer *reducer);
} transport;

/* Sums `count` numbers of host memory in place. */
typedef skf_status host_sum(skf_gpu_reducer *reducer, void *data, int64_t count);

static const skf_team_layout *layout_of(const skf_gpu_reducer *reducer)
{
    return skf_team_get_layout(reducer->team);
}

static bool is_double(const skf_gpu_reducer *reducer)
{
    return reducer->sum.precision == SKF_PRECISION_DOUBLE;
}

static int64_t bytes_of(const skf_gpu_reducer *reducer, int64_t count)
{
    return count * (is_double(reducer) ? sizeof(double) : sizeof(float));
}

static skf_type type_of(const skf_gpu_reducer *reducer)
{
    return is_double(reducer) ? SKF_DOUBLE : SKF_FLOAT;
}

static int64_t least(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static void count_sent(skf_gpu_reducer *reducer, int64_t count)
{
    const skf_team_layout *layout = layout_of(reducer);
    reducer->bytes_sent += layout->node_of[reducer->sum.root] != layout->node ? bytes_of(reducer, count) : 0;
}

/* --- Through pinned memory */

static skf_status open_staging(skf_gpu_reducer *reducer)
{
    for (int i = 0; i < 2; i++) {
        reducer->pieces[i] = skf_gpu_alloc_pinned(reducer->gpu, reducer->piece_bytes, "reducing");
        reducer->arrived[i] = skf_gpu_event_create(reducer->gpu);
    }
    return skf_team_agree(reducer->team, skf_gpu_status(reducer->gpu));
}

static void fetch_piece(skf_gpu_reducer *reducer, int64_t piece)
{
    const skf_gpu_sum *sum = &reducer->sum;
    const int64_t start = piece * reducer->piece_bytes, left = bytes_of(reducer, sum->count) - start;
    if (left <= 0)
        return;
    skf_gpu_download(reducer->gpu, SKF_GPU_REDUCE, reducer->pieces[piece % 2], sum->array,
                     sum->offset + start, least(left, reducer->piece_bytes));
    skf_gpu_record(reducer->gpu, SKF_GPU_REDUCE, reducer->arrived[piece % 2]);
}

static void start_staged(skf_gpu_reducer *reducer)
{
    fetch_piece(reducer, 0);
    fetch_piece(reducer, 1);
}

/* One piece is summed while the other is copied. A rank whose device fails sums stale pieces to the end,
 * which keeps the ranks in step until they agree on the failure. */
static skf_status finish_staged(skf_gpu_reducer *reducer, host_sum *add, bool receives)
{
    skf_gpu *gpu = reducer->gpu;
    const skf_gpu_sum *sum = &reducer->sum;
    const int64_t each = reducer->piece_bytes / bytes_of(reducer, 1);
    for (int64_t piece = 0; piece * each < sum->count; piece++) {
        const int64_t count = least(each, sum->count - piece * each);
        skf_gpu_wait_event(gpu, reducer->arrived[piece % 2]);
        skf_gpu_note(gpu, add(reducer, reducer->pieces[piece % 2], count));
        if (receives)
            skf_gpu_upload(gpu, SKF_GPU_REDUCE, sum->array, sum->offset + piece * reducer->piece_bytes,
                           reducer->pieces[piece % 2], bytes_of(reducer, count));
        fetch_piece(reducer, piece + 2);
    }
    return skf_gpu_wait(gpu, SKF_GPU_REDUCE);
}

static bool is_root(const skf_gpu_reducer *reducer)
{
    return layout_of(reducer)->rank == reducer->sum.root;
}

static skf_status add_by_ring(skf_gpu_reducer *reducer, void *data, int64_t count)
{
    return skf_reduce(reducer->team, data, data, count, type_of(reducer), SKF_SUM, reducer->sum.root);
}

static skf_status finish_ring(skf_gpu_reducer *reducer)
{
    return finish_staged(reducer, add_by_ring, is_root(reducer));
}

static skf_status add_by_mpi(skf_gpu_reducer *reducer, void *data, int64_t count)
{
    if (layout_of(reducer)->ranks == 1)
        return skf_ok();
    count_sent(reducer, count);
    const bool root = is_root(reducer);
    const int error = MPI_Reduce(root ? MPI_IN_PLACE : data, root ? data : NULL, (int)count,
                                 is_double(reducer) ? MPI_DOUBLE : MPI_FLOAT, MPI_SUM, reducer->sum.root,
                                 skf_team_comm(reducer->team));
    return error == MPI_SUCCESS ? skf_ok()
                                : skf_fail(SKF_ERROR_SYSTEM, "MPI_Reduce failed with error %d", error);
}

static skf_status finish_staged_mpi(skf_gpu_reducer *reducer)
{
    return finish_staged(reducer, add_by_mpi, is_root(reducer));
}

/* --- Device pointers handed to MPI */

bool skf_gpu_mpi_is_aware(const skf_gpu *gpu, skf_team *team)
{
    const bool aware = skf_gpu_mpi_takes_pointers(gpu);
    return skf_team_agree(team, aware ? skf_ok() : skf_fail(SKF_ERROR_UNAVAILABLE, "not aware")).code ==
           SKF_OK;
}

static skf_status open_aware_mpi(skf_gpu_reducer *reducer)
{
    return skf_gpu_mpi_is_aware(reducer->gpu, reducer->team)
               ? skf_ok()
               : skf_fail(SKF_ERROR_UNAVAILABLE, "the MPI library does not take this GPU's pointers");
}

static skf_status finish_aware_mpi(skf_gpu_reducer *reducer)
{
    skf_gpu *gpu = reducer->gpu;
    const skf_gpu_sum *sum = &reducer->sum;
    /* MPI knows nothing of streams, and needs the device to be current. */
    const bool entered = skf_gpu_wait(gpu, SKF_GPU_REDUCE).code == SKF_OK && skf_gpu_enter(gpu);
    const bool all_ready = skf_team_agree(reducer->team, gpu->status).code == SKF_OK;
    for (int64_t done = 0; all_ready && done < sum->count; done += MOST_MPI_COUNT) {
        char *data = (char *)sum->array->object.pointer + sum->offset + bytes_of(reducer, done);
        skf_gpu_note(gpu, add_by_mpi(reducer, data, least(MOST_MPI_COUNT, sum->count - done)));
    }
    if (entered)
        skf_gpu_leave(gpu);
    return gpu->status;
}

/* --- NCCL */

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
        SKF_TRY(open_staging(reducer));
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
        start_staged(reducer);
}

static skf_status add_among_sharers(skf_gpu_reducer *reducer, void *data, int64_t count)
{
    return skf_reduce(reducer->sharers, data, data, count, type_of(reducer), SKF_SUM, 0);
}

static skf_status finish_nccl(skf_gpu_reducer *reducer)
{
    if (reducer->sharers) {
        const bool leads = reducer->leaders != MPI_COMM_NULL;
        if (reducer->gpu->info.sharers > 1)
            finish_staged(reducer, add_among_sharers, leads);
        if (!leads)
            return skf_gpu_status(reducer->gpu);
        start_among_leaders(reducer);
    }
    return skf_nccl_wait(reducer->nccl);
}

/* --- What they have in common */

static const transport transports[] = {
    [SKF_GPU_STAGED_RING] = {open_staging, start_staged, finish_ring},
    [SKF_GPU_STAGED_MPI] = {open_staging, start_staged, finish_staged_mpi},
    [SKF_GPU_AWARE_MPI] = {open_aware_mpi, NULL, finish_aware_mpi},
    [SKF_GPU_NCCL] = {open_nccl, start_nccl, finish_nccl},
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
            .transport = &transports[kind],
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
