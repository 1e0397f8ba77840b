/* NCCL's non-blocking communicators. Ranks meet through temporary files, one for each rank and operation.
 * As in NCCL, an operation that a peer never joins blocks its stream until the communicator is aborted.
 * The function "ncclNetwork" stands for the transfer, whose failure is an asynchronous error. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include <nccl.h>

#include "standin.h"

#define EVERYWHERE (-1)

/* Opens each file, before the data. Joining a communicator is operation 0, and has none. */
typedef struct header {
    char gpu[HOST_NAME_MAX + 16];
    size_t count;
    ncclDataType_t type;
    ncclRedOp_t op;
    int root;
} header;

struct ncclComm {
    ncclUniqueId id;
    int rank, ranks;
    ncclResult_t state;
    bool aborted, posted, polled, queued;
    int operation;
    header current;
    void *data;
    CUstream stream;
    struct {
        void *data; /* NULL in a reduction */
        size_t bytes;
        int peer;
    } received; /* beside a send, whose peer is the root */
};

static _Thread_local bool in_group;

static void name_file(const struct ncclComm *comm, int operation, int rank, char *path)
{
    snprintf(path, PATH_MAX, "%s/%s-%d-%d", P_tmpdir, comm->id.internal, operation, rank);
}

static void remove_file(const struct ncclComm *comm, int operation)
{
    char path[PATH_MAX];
    name_file(comm, operation, comm->rank, path);
    unlink(path);
}

static size_t bytes_of(const header *operation)
{
    const ncclDataType_t type = operation->type;
    if (type == ncclUint8)
        return operation->count;
    return operation->count * (type == ncclFloat32 || type == ncclInt32 || type == ncclUint32 ? 4 : 8);
}

static void post(struct ncclComm *comm)
{
    char draft[PATH_MAX], path[PATH_MAX];
    name_file(comm, -1, comm->rank, draft);
    name_file(comm, comm->operation, comm->rank, path);
    FILE *file = fopen(draft, "wbx");
    STANDIN_REQUIRE(file && fwrite(&comm->current, sizeof(header), 1, file) == 1);
    STANDIN_REQUIRE(!comm->data || fwrite(comm->data, bytes_of(&comm->current), 1, file) == 1);
    STANDIN_REQUIRE(fclose(file) == 0 && rename(draft, path) == 0);
    comm->posted = true;
}

#define COMBINE(type)                                                                                        \
    for (size_t i = 0; i < what->count; i++) {                                                               \
        const type a = ((const type *)sum)[i], b = ((const type *)term)[i];                                  \
        const type result = what->op == ncclSum ? a + b : (what->op == ncclMin) == (a < b) ? a : b;          \
        memcpy((char *)sum + i * sizeof result, &result, sizeof result);                                     \
    }

static void combine(const header *what, void *sum, const void *term)
{
    if (what->type == ncclFloat32)
        COMBINE(float)
    else if (what->type == ncclFloat64)
        COMBINE(double)
    else if (what->type == ncclInt32)
        COMBINE(int32_t)
    else if (what->type == ncclUint32)
        COMBINE(uint32_t)
    else if (what->type == ncclInt64)
        COMBINE(int64_t)
    else
        COMBINE(uint64_t)
}

/* Returns false if the file is not there: its rank has yet to come, or has aborted. */
static bool read_file(struct ncclComm *comm, int rank, void *data)
{
    const header *mine = &comm->current;
    char path[PATH_MAX];
    name_file(comm, comm->operation, rank, path);
    FILE *file = fopen(path, "rb");
    if (!file)
        return false;
    header theirs;
    STANDIN_REQUIRE(fread(&theirs, sizeof theirs, 1, file) == 1);
    STANDIN_REQUIRE(theirs.type == mine->type && theirs.op == mine->op);
    if (!comm->received.data)
        STANDIN_REQUIRE(theirs.count == mine->count && theirs.root == mine->root);
    else if (data)
        STANDIN_REQUIRE(theirs.count == comm->received.bytes && theirs.root == comm->rank);
    STANDIN_REQUIRE(!data || fread(data, bytes_of(&theirs), 1, file) == 1);
    fclose(file);
    if (rank != comm->rank && strcmp(theirs.gpu, mine->gpu) == 0)
        comm->state = ncclInvalidUsage; /* two ranks on one GPU */
    return true;
}

static bool exchange(struct ncclComm *comm)
{
    if (!comm->posted)
        post(comm);
    for (int rank = 0; rank < comm->ranks; rank++)
        if (!read_file(comm, rank, NULL))
            return false;

    if (comm->received.data) {
        read_file(comm, comm->received.peer, comm->received.data);
    } else if (comm->data && (comm->current.root == EVERYWHERE || comm->current.root == comm->rank)) {
        void *term = standin_new(bytes_of(&comm->current));
        for (int rank = 0; rank < comm->ranks; rank++)
            if (read_file(comm, rank, rank ? term : comm->data) && rank)
                combine(&comm->current, comm->data, term);
        standin_delete(term);
    }
    remove_file(comm, comm->operation++ - 1);
    comm->posted = false;
    return true;
}

static bool run_operation(void *arguments)
{
    struct ncclComm *comm = *(struct ncclComm **)arguments;
    if (comm->aborted) {
        standin_delete(comm);
        return true;
    }
    if (comm->state == ncclSuccess && !comm->posted && standin_fails("ncclNetwork"))
        comm->state = ncclRemoteError;
    comm->queued = comm->state != ncclSuccess || !exchange(comm);
    return !comm->queued;
}

ncclResult_t ncclGetUniqueId(ncclUniqueId *uniqueId)
{
    STANDIN_MAY_FAIL(ncclSystemError);
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    snprintf(uniqueId->internal, sizeof uniqueId->internal, "standin-nccl-%d-%lld-%ld", (int)getpid(),
             (long long)now.tv_sec, now.tv_nsec);
    return ncclSuccess;
}

ncclResult_t ncclCommInitRankConfig(ncclComm_t *comm, int nranks, ncclUniqueId commId, int rank,
                                    ncclConfig_t *config)
{
    STANDIN_REQUIRE(rank >= 0 && rank < nranks && commId.internal[0]);
    STANDIN_REQUIRE(config && config->size == sizeof *config && config->blocking == 0);
    STANDIN_MAY_FAIL(ncclSystemError);
    char host[HOST_NAME_MAX + 1];
    gethostname(host, sizeof host);
    *comm = standin_new(sizeof **comm);
    **comm = (struct ncclComm){.id = commId, .rank = rank, .ranks = nranks, .state = ncclInProgress};
    snprintf((*comm)->current.gpu, sizeof(*comm)->current.gpu, "%s %d", host,
             standin_device() / (int)standin_setting("STANDIN_SLICES", 1));
    return ncclInProgress;
}

/* An operation reaches its stream only when the caller has polled for that, twice. */
ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t *asyncError)
{
    STANDIN_REQUIRE(comm && !comm->aborted);
    STANDIN_MAY_FAIL(ncclInternalError);
    if (comm->state == ncclInProgress && comm->polled) {
        if (comm->operation > 0) {
            standin_queue(comm->stream, run_operation, &comm, sizeof(ncclComm_t));
            comm->queued = true;
        }
        if ((comm->queued || exchange(comm)) && comm->state == ncclInProgress)
            comm->state = ncclSuccess;
    }
    comm->polled = true;
    *asyncError = comm->state;
    return ncclSuccess;
}

static ncclResult_t begin(ncclComm_t comm, const void *in, void *out, header what, cudaStream_t stream)
{
    STANDIN_REQUIRE(comm && !comm->aborted && comm->state == ncclSuccess && !comm->queued);
    STANDIN_REQUIRE(in == out && what.count > 0 && what.root < comm->ranks);
    memcpy(what.gpu, comm->current.gpu, sizeof what.gpu);
    comm->current = what;
    comm->data = standin_memory((CUdeviceptr)out, bytes_of(&what));
    comm->stream = stream;
    comm->received.data = NULL;
    comm->polled = false;
    return comm->state = ncclInProgress;
}

ncclResult_t ncclReduce(const void *sendbuff, void *recvbuff, size_t count, ncclDataType_t datatype,
                        ncclRedOp_t op, int root, ncclComm_t comm, cudaStream_t stream)
{
    STANDIN_REQUIRE(root >= 0);
    STANDIN_MAY_FAIL(ncclUnhandledCudaError);
    return begin(comm, sendbuff, recvbuff, (header){"", count, datatype, op, root}, stream);
}

ncclResult_t ncclAllReduce(const void *sendbuff, void *recvbuff, size_t count, ncclDataType_t datatype,
                           ncclRedOp_t op, ncclComm_t comm, cudaStream_t stream)
{
    STANDIN_MAY_FAIL(ncclUnhandledCudaError);
    return begin(comm, sendbuff, recvbuff, (header){"", count, datatype, op, EVERYWHERE}, stream);
}

/* nccl.h declares these without prototypes. */
ncclResult_t ncclGroupStart(void); /* NOLINT(readability-redundant-declaration) */
ncclResult_t ncclGroupEnd(void);   /* NOLINT(readability-redundant-declaration) */

/* A group is one send and then one receive, on every rank. */
ncclResult_t ncclGroupStart(void)
{
    STANDIN_REQUIRE(!in_group);
    in_group = true;
    return ncclSuccess;
}

ncclResult_t ncclSend(const void *sendbuff, size_t count, ncclDataType_t datatype, int peer, ncclComm_t comm,
                      cudaStream_t stream)
{
    STANDIN_REQUIRE(in_group && datatype == ncclUint8 && peer >= 0 && peer != comm->rank);
    STANDIN_MAY_FAIL(ncclUnhandledCudaError);
    begin(comm, sendbuff, (void *)sendbuff, (header){"", count, datatype, ncclSum, peer}, stream);
    return ncclSuccess;
}

ncclResult_t ncclRecv(void *recvbuff, size_t count, ncclDataType_t datatype, int peer, ncclComm_t comm,
                      cudaStream_t stream)
{
    STANDIN_REQUIRE(in_group && datatype == ncclUint8 && comm->state == ncclInProgress &&
                    stream == comm->stream);
    comm->received.data = standin_memory((CUdeviceptr)recvbuff, count);
    comm->received.bytes = count;
    comm->received.peer = peer;
    return ncclSuccess;
}

ncclResult_t ncclGroupEnd(void)
{
    STANDIN_REQUIRE(in_group);
    in_group = false;
    return ncclInProgress;
}

static ncclResult_t end(const char *function, ncclComm_t comm)
{
    remove_file(comm, comm->operation - 1);
    remove_file(comm, comm->operation);
    comm->aborted = true;
    if (!comm->queued) /* else its stream does this */
        standin_delete(comm);
    return standin_fails(function) ? ncclInternalError : ncclSuccess;
}

ncclResult_t ncclCommAbort(ncclComm_t comm)
{
    STANDIN_REQUIRE(comm && !comm->aborted);
    return end(__func__, comm);
}

ncclResult_t ncclCommDestroy(ncclComm_t comm)
{
    STANDIN_REQUIRE(comm && !comm->aborted && comm->state == ncclSuccess && !comm->queued);
    return end(__func__, comm);
}

const char *ncclGetErrorString(ncclResult_t result)
{
    return result == ncclInvalidUsage ? "invalid usage" : "a staged failure";
}
