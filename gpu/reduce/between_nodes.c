/* Pieces go one at a time, in the order that they were started: up to the GPU, through NCCL, and back. */
#include "gpu/reduce/between_nodes.h"

#include <stdlib.h>
#include <string.h>

#include "gpu/reduce/communicator.h"

typedef struct lane {
    skf_gpu *gpu;
    skf_nccl *nccl;
    bool *taken; /* tells skf_gpu_join_nodes() that the team will close this */
    void *host;
    skf_gpu_array *device; /* two pieces */
    int64_t piece_bytes;

    struct waiting {
        skf_swap pieces; /* its peers count only if the transfer is empty */
        skf_transfer transfer;
        int tag;
    } queue[SKF_MOST_IN_FLIGHT];
    int count;
    uint32_t busy;
    enum {
        IDLE,
        TRAVELLING,
        CONFIRMING, /* that every node has its result */
    } step;
} lane;

static skf_status open_lane(MPI_Comm siblings, size_t piece_bytes, int tags, void **state)
{
    (void)tags;
    lane *self = *state;
    self->piece_bytes = (int64_t)piece_bytes;
    self->host = skf_gpu_alloc_pinned(self->gpu, self->piece_bytes, "reducing between nodes");
    self->device = skf_gpu_alloc(self->gpu, 2 * self->piece_bytes, "reducing between nodes");
    SKF_TRY(skf_nccl_connect(self->nccl, siblings));
    *self->taken = true;
    return skf_ok();
}

static void close_lane(void *state)
{
    lane *self = state;
    skf_nccl_destroy(self->nccl);
    skf_gpu_close(self->gpu);
    free(self);
}

static skf_status start(void *state, int tag, const skf_transfer *transfer)
{
    lane *self = state;
    const skf_type type = transfer->type;
    const int64_t bytes =
        transfer->count * (type == SKF_FLOAT || type == SKF_INT32 || type == SKF_UINT32 ? 4 : 8);
    const skf_swap pieces = {{(void *)transfer->data, bytes},
                             .in = {transfer->result, transfer->result ? bytes : 0}};
    self->queue[self->count++] = (struct waiting){pieces, *transfer, tag};
    self->busy |= UINT32_C(1) << tag;
    return skf_ok();
}

static void start_swap(void *state, const skf_swap *swap)
{
    lane *self = state;
    self->queue[self->count++] = (struct waiting){.pieces = *swap};
    self->busy |= 1;
}

static void send_first(lane *self)
{
    const skf_transfer *transfer = &self->queue[0].transfer;
    const skf_span out = self->queue[0].pieces.out;
    const int64_t offset = transfer->count > 0 ? 0 : self->piece_bytes;
    if (out.bytes > 0 && skf_gpu_status(self->gpu).code == SKF_OK)
        skf_gpu_upload(self->gpu, SKF_GPU_REDUCE, self->device, offset,
                       memcpy(self->host, out.data, out.bytes), out.bytes);
    if (transfer->count > 0)
        skf_nccl_start(self->nccl, self->device, 0, transfer->count, transfer->type, transfer->op,
                       transfer->everywhere ? SKF_NCCL_EVERYWHERE : transfer->root);
    else
        skf_nccl_swap(self->nccl, self->device, offset, &self->queue[0].pieces);
    self->step = TRAVELLING;
}

static skf_status poll(void *state, uint32_t *busy)
{
    lane *self = state;
    for (bool done = true; done && self->count > 0;) {
        const skf_span in = self->queue[0].pieces.in;
        if (self->step == IDLE)
            send_first(self);
        const skf_status status = skf_nccl_test(self->nccl, &done);
        if (status.code != SKF_OK) {
            self->count = 0;
            return status;
        }
        if (done && self->step == TRAVELLING) {
            if (in.bytes > 0)
                skf_gpu_download(self->gpu, SKF_GPU_REDUCE, self->host, self->device, 0, in.bytes);
            self->step = CONFIRMING;
        } else if (done) {
            if (in.bytes > 0)
                memcpy(in.data, self->host, in.bytes);
            self->busy &= ~(UINT32_C(1) << self->queue[0].tag);
            memmove(self->queue, self->queue + 1, --self->count * sizeof *self->queue);
            self->step = IDLE;
        }
    }
    *busy = self->busy;
    return skf_ok();
}

skf_status skf_gpu_join_nodes(skf_team *team)
{
    static const skf_inter_node_method method = {open_lane, close_lane, start, poll, NULL, start_swap};
    bool taken = false;
    lane *self = calloc(1, sizeof *self);
    skf_status status =
        skf_team_agree(team, self ? skf_ok() : skf_fail(SKF_ERROR_MEMORY, "out of memory for NCCL"));
    if (!self)
        return status;
    self->taken = &taken;
    if (status.code == SKF_OK)
        status = skf_gpu_open(team, SKF_BACKEND_CUDA, &self->gpu);
    if (status.code == SKF_OK)
        status = skf_team_agree(team, skf_nccl_create(self->gpu, &self->nccl));
    if (status.code == SKF_OK)
        status = skf_team_use_nccl(team, &method, self);
    if (!taken)
        close_lane(self);
    return status;
}
