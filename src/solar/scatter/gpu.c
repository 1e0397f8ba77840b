/* A rank's GPU cuts and stitches whole blocks. The job runs there if it can, else on the rank's threads. */
#include "gpu/kernels/cut.h"
#include "runtime/numbers.h"
#include "solar/scatter/state.h"

extern const skf_gpu_program skf_gpu_program_cut;

enum {
    SLOTS = 2,
    FLOAT = sizeof(float)
};

typedef struct skf_scatter_gpu {
    skf_gpu_array *blocks[SLOTS], *stitched[SLOTS], *tiles, *results, *rise;
    const skf_gpu_kernel *cut, *stitch;
    bool mpi_on_device;               /* the buffers are the arrays above, and not pinned copies */
    float *host_tiles, *host_results; /* pinned; on the root, the first also stages a block */
    skf_tile_block block;             /* at hand */
} skf_scatter_gpu;

int64_t skf_scatter_gpu_bytes_per_tile(const skf_scatter *scatter)
{
    const int64_t copies = SLOTS + 1, pixels = skf_layout_tile_pixels(&scatter->layout);
    return copies * (scatter->layout.frames + scatter->layout.planes) * pixels * FLOAT +
           (scatter->device_job ? scatter->device_job->bytes_per_tile : 0);
}

skf_status skf_scatter_gpu_create(skf_scatter *scatter)
{
    skf_gpu *gpu = scatter->gpu;
    skf_scatter_gpu *self = scatter->device = SKF_TAKE(&scatter->arena, 1, skf_scatter_gpu);
    SKF_TRY(skf_arena_status(&scatter->arena, "the scatter"));
    const int64_t tiles = skf_layout_block_tiles(&scatter->layout), fade = scatter->layout.x.fade;
    const int64_t result_bytes = tiles * skf_layout_result_floats(&scatter->layout) * FLOAT;
    const int64_t tile_bytes =
        tiles * scatter->layout.frames * skf_layout_tile_pixels(&scatter->layout) * FLOAT;
    const int64_t block_bytes = skf_layout_block_floats(&scatter->layout) * FLOAT;
    for (int slot = 0; slot < scatter->slots[scatter->group]; slot++) {
        self->blocks[slot] = skf_gpu_alloc(gpu, block_bytes, "a block of frames");
        self->stitched[slot] = skf_gpu_alloc(gpu, result_bytes, "a stitched block");
        if (scatter->holds_strip || skf_gpu_status(gpu).code != SKF_OK)
            continue;
        skf_block_buffers *buffers = &scatter->buffers[slot];
        buffers->frames = skf_gpu_mpi_address(gpu, self->blocks[slot]);
        buffers->stitched = skf_gpu_mpi_address(gpu, self->stitched[slot]);
        self->mpi_on_device = buffers->frames != NULL;
        if (!self->mpi_on_device) {
            buffers->frames = skf_gpu_alloc_pinned(gpu, block_bytes, "a block of frames");
            buffers->stitched = skf_gpu_alloc_pinned(gpu, result_bytes, "a stitched block");
        }
    }
    self->tiles = skf_gpu_alloc(gpu, tile_bytes, "a block's tiles");
    self->results = skf_gpu_alloc(gpu, result_bytes, "a block's results");
    self->host_tiles = skf_gpu_alloc_pinned(gpu, tile_bytes, "a block's tiles");
    self->host_results = skf_gpu_alloc_pinned(gpu, result_bytes, "a block's results");
    self->rise = skf_gpu_alloc(gpu, skf_max(fade, 1) * FLOAT, "the weights of a seam");
    if (fade > 0)
        skf_gpu_upload(gpu, SKF_GPU_COMPUTE, self->rise, 0, scatter->rise, fade * FLOAT);
    self->cut = skf_gpu_kernel_find(gpu, &skf_gpu_program_cut, SKF_PRECISION_SINGLE, "cut_block");
    self->stitch = skf_gpu_kernel_find(gpu, &skf_gpu_program_cut, SKF_PRECISION_SINGLE, "stitch_block");
    SKF_TRY(skf_gpu_wait(gpu, SKF_GPU_COMPUTE));
    return scatter->device_job ? scatter->device_job->prepare(scatter->device_job->context, gpu, tiles)
                               : skf_ok();
}

static void run_tile(void *context, int64_t index, int thread)
{
    skf_scatter *scatter = context;
    const skf_scatter_gpu *self = scatter->device;
    const int64_t pixels = skf_layout_tile_pixels(&scatter->layout);
    skf_scatter_run_job(
        scatter, self->block.row, self->block.column + index,
        (skf_scatter_tile){.pixels = self->host_tiles + index * scatter->layout.frames * pixels,
                           .row_stride = scatter->layout.x.tile,
                           .frame_stride = pixels,
                           .result = self->host_results + index * scatter->layout.planes * pixels,
                           .thread = thread});
}

/* `frames` and `stitched` are the block's two ends on the host; NULL where MPI reaches the device itself. */
static skf_status work_on_block(skf_scatter *scatter, int slot, const float *frames, float *stitched)
{
    const skf_scatter_gpu *self = scatter->device;
    skf_gpu *gpu = scatter->gpu;
    const skf_tile_layout *layout = &scatter->layout;
    const skf_tile_block *block = &self->block;
    const skf_cut_scalars run = {.tile_width = layout->x.tile,
                                 .tile_height = layout->y.tile,
                                 .frames = layout->frames,
                                 .result_rows = skf_layout_result_rows(layout),
                                 .travel = layout->x.length - layout->x.tile,
                                 .steps = layout->x.count - 1,
                                 .fade = layout->x.fade,
                                 .column = block->column,
                                 .tiles = block->tiles,
                                 .x = block->x,
                                 .width = block->width,
                                 .result_x = block->result_x,
                                 .result_width = block->result_width};
    const int64_t lines = run.frames * run.tile_height, result_pixels = run.result_rows * run.result_width;
    if (frames)
        skf_gpu_upload(gpu, SKF_GPU_COMPUTE, self->blocks[slot], 0, frames, lines * run.width * FLOAT);
    skf_gpu_launch_each(gpu, SKF_GPU_COMPUTE, self->cut, run.tiles * lines * run.tile_width,
                        SKF_GPU_ARGUMENTS(run, self->blocks[slot], self->tiles));

    const skf_device_job *job = scatter->device_job;
    if (job && job->run(job->context, self->tiles, run.tiles, self->results)) {
        scatter->tiles_done[0] += run.tiles;
    } else {
        const int64_t plane_bytes = run.tiles * skf_layout_tile_pixels(layout) * FLOAT;
        skf_gpu_download(gpu, SKF_GPU_COMPUTE, self->host_tiles, self->tiles, 0, run.frames * plane_bytes);
        if (skf_gpu_wait(gpu, SKF_GPU_COMPUTE).code == SKF_OK)
            skf_pool_for(scatter->context->pool, run.tiles, run_tile, scatter);
        skf_gpu_upload(gpu, SKF_GPU_COMPUTE, self->results, 0, self->host_results,
                       layout->planes * plane_bytes);
    }

    skf_gpu_launch_each(gpu, SKF_GPU_COMPUTE, self->stitch, result_pixels,
                        SKF_GPU_ARGUMENTS(run, self->results, self->rise, self->stitched[slot]));
    if (stitched)
        skf_gpu_download(gpu, SKF_GPU_COMPUTE, stitched, self->stitched[slot], 0, result_pixels * FLOAT);
    return skf_gpu_wait(gpu, SKF_GPU_COMPUTE);
}

void skf_scatter_gpu_work(skf_scatter *scatter)
{
    skf_scatter_gpu *self = scatter->device;
    for (skf_tile_claim claim; skf_tile_queue_take(scatter->queue, &scatter->layout, INT64_MAX, &claim);) {
        self->block = skf_layout_block(&scatter->layout, claim.block);
        skf_block_buffers ends = self->mpi_on_device ? (skf_block_buffers){0} : scatter->buffers[claim.slot];
        if (scatter->holds_strip) {
            ends.frames = self->host_tiles;
            skf_cut_block(scatter, claim.block, ends.frames);
            ends.stitched = skf_await_block(scatter, claim.block);
        }
        const skf_status status = work_on_block(scatter, claim.slot, ends.frames, ends.stitched);
        if (status.code != SKF_OK)
            scatter->failures[0] = status;
        skf_tile_queue_set_ready(scatter->queue, claim.slot);
    }
}
