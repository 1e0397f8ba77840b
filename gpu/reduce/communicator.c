#include "gpu/reduce/communicator.h"

#include <limits.h>
#include <sched.h>
#include <stdlib.h>
#include <time.h>

#include <nccl.h>

#include "gpu/cuda/state.h"

/* clang-format off */
#define NCCL_FUNCTIONS(X)                                                                                    \
    X(ncclGetUniqueId) X(ncclCommInitRankConfig) X(ncclCommGetAsyncError) X(ncclCommAbort)                   \
    X(ncclCommDestroy) X(ncclReduce) X(ncclAllReduce) X(ncclGetErrorString)                               \
    X(ncclGroupStart) X(ncclSend) X(ncclRecv) X(ncclGroupEnd)
/* clang-format on */

#define NCCL(nccl, function, ...) check(nccl, #function, (nccl)->api.function(__VA_ARGS__))

/* A rank that has failed votes its own number. The least vote wins. */
enum {
    BUSY = INT_MAX - 1,
    DONE = INT_MAX,
};

enum {
    EAGER_POLLS = 2000, /* before a wait begins to sleep */
    NAP_NS = 50000,
};

struct skf_nccl {
    struct {
        NCCL_FUNCTIONS(SKF_LIBRARY_POINTER)
    } api;
    skf_gpu *gpu;
    ncclComm_t communicator;
    MPI_Comm comm;
    int rank, vote;
    MPI_Request request; /* of the vote */
    skf_status failure;  /* that all ranks know of */
};

static skf_status check(const skf_nccl *nccl, const char *what, ncclResult_t result)
{
    if (result == ncclSuccess || result == ncclInProgress)
        return skf_ok();
    return skf_fail(SKF_ERROR_SYSTEM, "%s failed: %s", what, nccl->api.ncclGetErrorString(result));
}

skf_status skf_nccl_create(skf_gpu *gpu, skf_nccl **result)
{
    if (gpu->info.backend != SKF_BACKEND_CUDA)
        return skf_fail(SKF_ERROR_UNAVAILABLE,
                        "NCCL needs the CUDA back end; under OpenCL, reduce through MPI");
    skf_nccl *nccl = *result = calloc(1, sizeof *nccl);
    if (!nccl)
        return skf_fail(SKF_ERROR_MEMORY, "out of memory for NCCL");
    nccl->gpu = gpu;
    nccl->comm = MPI_COMM_NULL;
    nccl->request = MPI_REQUEST_NULL;
    static const char *const files[] = {"libnccl.so.2", NULL};
    static const char *const functions[] = {NCCL_FUNCTIONS(SKF_LIBRARY_NAME) NULL};
    return skf_library_load("NCCL", files, functions, &nccl->api);
}

/* NCCL queues an operation from a thread of its own. Only after that does the stream say anything. */
static skf_status query(const skf_nccl *nccl, bool *done)
{
    ncclResult_t state;
    SKF_TRY(NCCL(nccl, ncclCommGetAsyncError, nccl->communicator, &state));
    if (state != ncclSuccess)
        return check(nccl, "an NCCL operation", state);

    const skf_cuda *cuda = nccl->gpu->self;
    const CUresult result = cuda->api.cuStreamQuery(cuda->streams[SKF_GPU_REDUCE]);
    *done = result == CUDA_SUCCESS;
    return result == CUDA_ERROR_NOT_READY ? skf_ok() : skf_cuda_check(cuda, "cuStreamQuery", result);
}

/* Ends the communicator even if the device has failed. NCCL chooses the device for this by itself. */
static void end_communicator(skf_nccl *nccl, bool abort)
{
    if (!nccl->communicator)
        return;
    const bool entered = nccl->gpu->driver->enter(nccl->gpu->self).code == SKF_OK;
    (abort ? nccl->api.ncclCommAbort : nccl->api.ncclCommDestroy)(nccl->communicator);
    nccl->communicator = NULL;
    if (entered)
        skf_gpu_leave(nccl->gpu);
}

static void fail_with(skf_nccl *nccl, int culprit)
{
    nccl->failure = nccl->gpu->status;
    if (nccl->comm != MPI_COMM_NULL)
        MPI_Bcast(&nccl->failure, sizeof nccl->failure, MPI_BYTE, culprit, nccl->comm);
    end_communicator(nccl, true);
}

skf_status skf_nccl_test(skf_nccl *nccl, bool *done)
{
    *done = false;
    if (nccl->failure.code != SKF_OK)
        return nccl->failure;
    if (nccl->request == MPI_REQUEST_NULL) {
        bool done_here = false;
        SKF_GPU_CALL(nccl->gpu, query(nccl, &done_here));
        nccl->vote = done_here ? DONE : BUSY;
        if (nccl->gpu->status.code != SKF_OK)
            nccl->vote = nccl->rank;
        if (nccl->comm != MPI_COMM_NULL)
            MPI_Iallreduce(MPI_IN_PLACE, &nccl->vote, 1, MPI_INT, MPI_MIN, nccl->comm, &nccl->request);
    }
    if (nccl->request != MPI_REQUEST_NULL) {
        int counted;
        MPI_Test(&nccl->request, &counted, MPI_STATUS_IGNORE);
        if (!counted)
            return skf_ok();
    }
    if (nccl->vote < BUSY)
        fail_with(nccl, nccl->vote);
    *done = nccl->vote == DONE;
    return nccl->failure;
}

skf_status skf_nccl_wait(skf_nccl *nccl)
{
    for (int64_t polls = 0;; polls++) {
        bool done;
        SKF_TRY(skf_nccl_test(nccl, &done));
        if (done)
            return skf_ok();
        if (polls < EAGER_POLLS)
            sched_yield();
        else
            nanosleep(&(struct timespec){.tv_nsec = NAP_NS}, NULL);
    }
}

skf_status skf_nccl_connect(skf_nccl *nccl, MPI_Comm comm)
{
    skf_gpu *gpu = nccl->gpu;
    int ranks = 1;
    nccl->comm = comm;
    if (comm != MPI_COMM_NULL) {
        MPI_Comm_rank(comm, &nccl->rank);
        MPI_Comm_size(comm, &ranks);
    }

    struct {
        ncclUniqueId id;
        bool valid;
    } unique = {0};
    if (nccl->rank == 0)
        SKF_GPU_CALL(gpu, NCCL(nccl, ncclGetUniqueId, &unique.id));
    unique.valid = gpu->status.code == SKF_OK;
    if (comm != MPI_COMM_NULL)
        MPI_Bcast(&unique, sizeof unique, MPI_BYTE, 0, comm);
    if (!unique.valid) {
        fail_with(nccl, 0);
        return nccl->failure;
    }

    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    config.blocking = 0;
    SKF_GPU_CALL(
        gpu, NCCL(nccl, ncclCommInitRankConfig, &nccl->communicator, ranks, unique.id, nccl->rank, &config));
    return skf_nccl_wait(nccl);
}

void skf_nccl_start(skf_nccl *nccl, skf_gpu_array *array, int64_t offset, int64_t count, skf_type type,
                    skf_op op, int root)
{
    static const ncclDataType_t types[] = {
        [SKF_FLOAT] = ncclFloat32, [SKF_DOUBLE] = ncclFloat64, [SKF_INT32] = ncclInt32,
        [SKF_UINT32] = ncclUint32, [SKF_INT64] = ncclInt64,    [SKF_UINT64] = ncclUint64,
    };
    static const ncclRedOp_t ops[] = {[SKF_SUM] = ncclSum, [SKF_MIN] = ncclMin, [SKF_MAX] = ncclMax};
    skf_gpu *gpu = nccl->gpu;
    if (nccl->failure.code != SKF_OK || gpu->status.code != SKF_OK)
        return;

    CUstream stream = ((const skf_cuda *)gpu->self)->streams[SKF_GPU_REDUCE];
    void *data = skf_cuda_address(&array->object, offset);
    if (root == SKF_NCCL_EVERYWHERE)
        SKF_GPU_CALL(gpu, NCCL(nccl, ncclAllReduce, data, data, count, types[type], ops[op],
                               nccl->communicator, stream));
    else
        SKF_GPU_CALL(gpu, NCCL(nccl, ncclReduce, data, data, count, types[type], ops[op], root,
                               nccl->communicator, stream));
}

/* The group must end even if a call in it fails. */
static skf_status send_and_receive(const skf_nccl *nccl, const void *out, void *in, const skf_swap *swap)
{
    CUstream stream = ((const skf_cuda *)nccl->gpu->self)->streams[SKF_GPU_REDUCE];
    SKF_TRY(check(nccl, "ncclGroupStart", nccl->api.ncclGroupStart()));
    skf_status status = NCCL(nccl, ncclSend, out, swap->out.bytes ? swap->out.bytes : 1, ncclUint8, swap->to,
                             nccl->communicator, stream);
    if (status.code == SKF_OK)
        status = NCCL(nccl, ncclRecv, in, swap->in.bytes ? swap->in.bytes : 1, ncclUint8, swap->from,
                      nccl->communicator, stream);
    const skf_status ended = check(nccl, "ncclGroupEnd", nccl->api.ncclGroupEnd());
    return status.code == SKF_OK ? ended : status;
}

void skf_nccl_swap(skf_nccl *nccl, skf_gpu_array *array, int64_t offset, const skf_swap *swap)
{
    if (nccl->failure.code == SKF_OK && nccl->gpu->status.code == SKF_OK)
        SKF_GPU_CALL(nccl->gpu, send_and_receive(nccl, skf_cuda_address(&array->object, offset),
                                                 skf_cuda_address(&array->object, 0), swap));
}

void skf_nccl_destroy(skf_nccl *nccl)
{
    if (nccl)
        end_communicator(nccl, false);
    free(nccl);
}
