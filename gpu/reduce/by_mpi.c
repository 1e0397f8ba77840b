/* Sums by MPI or by the ring: through pinned memory, or on device pointers where MPI takes them. */
#include "gpu/reduce/transport.h"

skf_status skf_staging_open(skf_gpu_reducer *reducer)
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
    const skf_gpu_sum *sum = &reducer->sum;
    const int64_t start = piece * reducer->piece_bytes, left = bytes_of(reducer, sum->count) - start;
    if (left <= 0)
        return;
    skf_gpu_download(reducer->gpu, SKF_GPU_REDUCE, reducer->pieces[piece % 2], sum->array,
                     sum->offset + start, least(left, reducer->piece_bytes));
    skf_gpu_record(reducer->gpu, SKF_GPU_REDUCE, reducer->arrived[piece % 2]);
}

void skf_staging_start(skf_gpu_reducer *reducer)
{
    fetch_piece(reducer, 0);
    fetch_piece(reducer, 1);
}

/* One piece is summed while the other is copied. A rank whose device fails sums stale pieces to the end,
 * which keeps the ranks in step until they agree on the failure. */
skf_status skf_staging_finish(skf_gpu_reducer *reducer, skf_host_sum *add, bool receives)
{
    skf_gpu *gpu = reducer->gpu;
    const skf_gpu_sum *sum = &reducer->sum;
    const int64_t each = reducer->piece_bytes / bytes_of(reducer, 1);
    for (int64_t piece = 0; piece * each < sum->count; piece++) {
        const int64_t count = least(each, sum->count - piece * each);
        skf_gpu_wait_event(gpu, reducer->arrived[piece % 2]);
        skf_gpu_note(gpu, add(reducer, reducer->pieces[piece % 2], reducer->results[piece % 2], count));
        if (receives)
            skf_gpu_upload(gpu, SKF_GPU_REDUCE, sum->array, sum->offset + piece * reducer->piece_bytes,
                           reducer->results[piece % 2], bytes_of(reducer, count));
        fetch_piece(reducer, piece + 2);
    }
    return skf_gpu_wait(gpu, SKF_GPU_REDUCE);
}

/* A rank that is alone has the sum already. */
static bool receives_sum(const skf_gpu_reducer *reducer)
{
    return layout_of(reducer)->rank == reducer->sum.root && layout_of(reducer)->ranks > 1;
}

static skf_status add_by_ring(skf_gpu_reducer *reducer, const void *data, void *result, int64_t count)
{
    return skf_reduce(reducer->team, data, result, count, type_of(reducer), SKF_SUM, reducer->sum.root);
}

static skf_status finish_ring(skf_gpu_reducer *reducer)
{
    return skf_staging_finish(reducer, add_by_ring, receives_sum(reducer));
}

/* Not with MPI_IN_PLACE, on which MPICH 4.0 crashes unless the root is rank 0. */
static skf_status add_by_mpi(skf_gpu_reducer *reducer, const void *data, void *result, int64_t count)
{
    if (layout_of(reducer)->ranks == 1)
        return skf_ok();
    count_sent(reducer, count);
    const int error = MPI_Reduce(data, result, (int)count, is_double(reducer) ? MPI_DOUBLE : MPI_FLOAT,
                                 MPI_SUM, reducer->sum.root, skf_team_comm(reducer->team));
    return error == MPI_SUCCESS ? skf_ok()
                                : skf_fail(SKF_ERROR_SYSTEM, "MPI_Reduce failed with error %d", error);
}

static skf_status finish_staged_mpi(skf_gpu_reducer *reducer)
{
    return skf_staging_finish(reducer, add_by_mpi, receives_sum(reducer));
}

bool skf_gpu_mpi_is_aware(const skf_gpu *gpu, skf_team *team)
{
    const bool aware = skf_gpu_mpi_takes_pointers(gpu);
    return skf_team_agree(team, aware ? skf_ok() : skf_fail(SKF_ERROR_UNAVAILABLE, "not aware")).code ==
           SKF_OK;
}

static skf_status open_aware_mpi(skf_gpu_reducer *reducer)
{
    if (!skf_gpu_mpi_is_aware(reducer->gpu, reducer->team))
        return skf_fail(SKF_ERROR_UNAVAILABLE, "the MPI library does not take this GPU's pointers");
    reducer->device_result = skf_gpu_alloc(reducer->gpu, reducer->piece_bytes, "reducing");
    return skf_team_agree(reducer->team, skf_gpu_status(reducer->gpu));
}

/* MPI knows nothing of streams, so each piece waits for the device. */
static void add_on_device(skf_gpu_reducer *reducer)
{
    skf_gpu *gpu = reducer->gpu;
    const skf_gpu_sum *sum = &reducer->sum;
    const int64_t each = reducer->piece_bytes / bytes_of(reducer, 1);
    for (int64_t done = 0; done < sum->count; done += each) {
        const int64_t count = least(each, sum->count - done), offset = sum->offset + bytes_of(reducer, done);
        skf_gpu_note(gpu, add_by_mpi(reducer, (char *)sum->array->object.pointer + offset,
                                     reducer->device_result->object.pointer, count));
        if (receives_sum(reducer))
            skf_gpu_copy(gpu, SKF_GPU_REDUCE, sum->array, offset, reducer->device_result, 0,
                         bytes_of(reducer, count));
        skf_gpu_wait(gpu, SKF_GPU_REDUCE);
    }
}

static skf_status finish_aware_mpi(skf_gpu_reducer *reducer)
{
    skf_gpu *gpu = reducer->gpu;
    const bool entered = skf_gpu_wait(gpu, SKF_GPU_REDUCE).code == SKF_OK && skf_gpu_enter(gpu);
    if (skf_team_agree(reducer->team, gpu->status).code == SKF_OK)
        add_on_device(reducer);
    if (entered)
        skf_gpu_leave(gpu);
    return gpu->status;
}

const skf_transport skf_staged_ring = {skf_staging_open, skf_staging_start, finish_ring};
const skf_transport skf_staged_mpi = {skf_staging_open, skf_staging_start, finish_staged_mpi};
const skf_transport skf_aware_mpi = {open_aware_mpi, NULL, finish_aware_mpi};
