/* Pixels on the host: blocks out of the strip, tiles through the job, and results into the image. */
#include <string.h>

#include "runtime/numbers.h"
#include "solar/scatter/state.h"

enum {
    ROWS_IN_TASK = 16
};

static const float *frames_in_strip(const skf_scatter *scatter, const skf_tile_block *block)
{
    const skf_tile_layout *layout = &scatter->layout;
    return scatter->frames +
           (skf_tile_axis_start(&layout->y, block->row) - scatter->strip.y) * layout->x.length + block->x;
}

static float *results_in_strip(const skf_scatter *scatter, const skf_tile_block *block)
{
    const int64_t tile = (block->row - scatter->strip.first) * scatter->layout.x.count + block->column;
    return scatter->results + tile * skf_layout_result_floats(&scatter->layout);
}

static bool *stitched_flag(const skf_scatter *scatter, int64_t block)
{
    return &scatter->is_stitched[block - scatter->strip.first * scatter->layout.blocks_in_row];
}

void skf_cut_block(const skf_scatter *scatter, int64_t index, float *frames)
{
    const skf_tile_layout *layout = &scatter->layout;
    const skf_tile_block block = skf_layout_block(layout, index);
    const float *corner = frames_in_strip(scatter, &block);
    for (int64_t frame = 0; frame < layout->frames; frame++)
        for (int64_t y = 0; y < layout->y.tile; y++)
            memcpy(frames + (frame * layout->y.tile + y) * block.width,
                   corner + (frame * scatter->strip.rows + y) * layout->x.length,
                   block.width * sizeof(float));
}

float *skf_await_block(skf_scatter *scatter, int64_t index)
{
    const skf_tile_block block = skf_layout_block(&scatter->layout, index);
    skf_tile_queue_release(scatter->queue, block.row, block.tiles);
    *stitched_flag(scatter, index) = true;
    return results_in_strip(scatter, &block);
}

/* Lays row `y` of a block's tiles on `line`, which starts at the block's result_x. If it `joins` a block
 * already there, its first fade is added. */
static void lay_tiles(const skf_scatter *scatter, const skf_tile_block *block, const float *results,
                      int64_t y, bool joins, float *line)
{
    const skf_tile_axis *axis = &scatter->layout.x;
    const float *rise = scatter->rise;
    for (int64_t i = 0; i < block->tiles; i++) {
        const int64_t column = block->column + i, first = skf_tile_axis_first(axis, column);
        const int64_t width = skf_tile_axis_end(axis, column) - first;
        const int64_t fade_in = column > 0 ? axis->fade : 0,
                      fade_out = column < axis->count - 1 ? axis->fade : 0;
        const float *from = results + (i * skf_layout_result_rows(&scatter->layout) + y) * axis->tile +
                            first - skf_tile_axis_start(axis, column);
        float *to = line + first - block->result_x;
        if (i == 0 && !joins)
            memset(to, 0, fade_in * sizeof(float));
        for (int64_t x = 0; x < fade_in; x++)
            to[x] += rise[x] * from[x];
        memcpy(to + fade_in, from + fade_in, (width - fade_in - fade_out) * sizeof(float));
        for (int64_t x = width - fade_out; x < width; x++)
            to[x] = rise[width - 1 - x] * from[x];
    }
}

void skf_scatter_locate(const skf_scatter *scatter, int64_t index, int64_t *x, int64_t *y)
{
    *x = skf_tile_axis_start(&scatter->layout.x, index % scatter->layout.x.count);
    *y = skf_tile_axis_start(&scatter->layout.y, index / scatter->layout.x.count);
}

void skf_scatter_run_job(skf_scatter *scatter, int64_t row, int64_t column, skf_scatter_tile tile)
{
    const skf_tile_layout *layout = &scatter->layout;
    tile.index = row * layout->x.count + column;
    skf_scatter_locate(scatter, tile.index, &tile.x, &tile.y);
    tile.width = layout->x.tile;
    tile.height = layout->y.tile;
    tile.frames = layout->frames;
    /* After a failure, tiles still pass through undone, so that every message finds its match. */
    if (scatter->failures[tile.thread].code == SKF_OK && !skf_pool_is_interrupted(scatter->context->pool, -1))
        scatter->failures[tile.thread] = scatter->job(scatter->job_context, &tile);
    scatter->tiles_done[tile.thread]++;
}

/* Each thread takes a tile at a time, and reads it where it lies. */
static void take_tiles(void *context, int64_t index, int thread)
{
    (void)index;
    skf_scatter *scatter = context;
    const skf_tile_layout *layout = &scatter->layout;
    for (skf_tile_claim claim; skf_tile_queue_take(scatter->queue, layout, 1, &claim);) {
        const skf_tile_block block = skf_layout_block(layout, claim.block);
        const skf_block_buffers *buffers = &scatter->buffers[claim.slot];
        const int64_t column = block.column + claim.first;
        skf_scatter_tile tile = {.pixels = buffers->frames,
                                 .row_stride = block.width,
                                 .frame_stride = layout->y.tile * block.width,
                                 .result = buffers->results};
        if (scatter->holds_strip)
            tile = (skf_scatter_tile){.pixels = frames_in_strip(scatter, &block),
                                      .row_stride = layout->x.length,
                                      .frame_stride = scatter->strip.rows * layout->x.length,
                                      .result = results_in_strip(scatter, &block)};
        tile.pixels += skf_tile_axis_start(&layout->x, column) - block.x;
        tile.result += claim.first * skf_layout_result_floats(layout);
        tile.thread = thread;
        skf_scatter_run_job(scatter, block.row, column, tile);

        if (scatter->holds_strip) {
            skf_tile_queue_release(scatter->queue, block.row, 1);
        } else if (skf_tile_queue_finish(scatter->queue, &claim)) {
            for (int64_t y = 0; y < skf_layout_result_rows(layout); y++)
                lay_tiles(scatter, &block, buffers->results, y, false,
                          buffers->stitched + y * block.result_width);
            skf_tile_queue_set_ready(scatter->queue, claim.slot);
        }
    }
}

void skf_scatter_cpu_work(skf_scatter *scatter)
{
    skf_pool_for(scatter->context->pool, scatter->info.threads, take_tiles, scatter);
}

void skf_scatter_show_progress(skf_scatter *scatter)
{
    const int64_t blocks = scatter->layout.y.count * scatter->layout.blocks_in_row;
    if (scatter->holds_strip)
        skf_show_progress(scatter->context, "tiles",
                          (double)skf_tile_queue_next(scatter->queue) / (double)(blocks + 1));
}

/* What tile row `row` makes of the image's row `y`. */
static void lay_row(const skf_scatter *scatter, int64_t row, int64_t plane, int64_t y, float *line)
{
    const skf_tile_layout *layout = &scatter->layout;
    const int64_t inside = plane * layout->y.tile + y - skf_tile_axis_start(&layout->y, row);
    for (int64_t index = row * layout->blocks_in_row; index < (row + 1) * layout->blocks_in_row; index++) {
        const skf_tile_block block = skf_layout_block(layout, index);
        const float *results = results_in_strip(scatter, &block);
        float *to = line + block.result_x;
        if (!*stitched_flag(scatter, index)) {
            lay_tiles(scatter, &block, results, inside, true, to);
            continue;
        }
        const int64_t fade_in = block.column > 0 ? layout->x.fade : 0;
        const float *from = results + inside * block.result_width;
        for (int64_t x = 0; x < fade_in; x++)
            to[x] += from[x];
        memcpy(to + fade_in, from + fade_in, (block.result_width - fade_in) * sizeof(float));
    }
}

/* The upper of two tile rows sets an image row, in this strip or the one before, and the lower adds. */
static void blend_row(const skf_scatter *scatter, int64_t row, int64_t plane, int64_t y, float *line)
{
    const skf_tile_axis *axis = &scatter->layout.y;
    const int64_t width = scatter->layout.x.length;
    const int64_t from_first = y - skf_tile_axis_first(axis, row),
                  to_end = skf_tile_axis_end(axis, row) - 1 - y;
    float *image = scatter->image + (plane * axis->length + y) * width;
    if (row > 0 && from_first < axis->fade) {
        const float weight = skf_tile_axis_rise(axis, from_first);
        lay_row(scatter, row, plane, y, line);
        for (int64_t x = 0; x < width; x++)
            image[x] += weight * line[x];
        return;
    }
    lay_row(scatter, row, plane, y, image);
    if (row < axis->count - 1 && to_end < axis->fade) {
        const float weight = skf_tile_axis_rise(axis, to_end);
        for (int64_t x = 0; x < width; x++)
            image[x] *= weight;
    }
}

typedef struct share {
    skf_scatter *scatter;
    int64_t first, end; /* rows of the image */
} share;

static void stitch_rows(void *context, int64_t index, int thread)
{
    const share *mine = context;
    const skf_scatter *scatter = mine->scatter;
    const skf_tile_axis *axis = &scatter->layout.y;
    const int64_t first = mine->first + index * ROWS_IN_TASK, end = skf_min(first + ROWS_IN_TASK, mine->end);
    for (int64_t row = scatter->strip.first; row < scatter->strip.end; row++) {
        const int64_t stop = skf_min(end, skf_tile_axis_end(axis, row));
        for (int64_t y = skf_max(first, skf_tile_axis_first(axis, row)); y < stop; y++)
            for (int64_t plane = 0; plane < scatter->layout.planes; plane++)
                blend_row(scatter, row, plane, y, scatter->lines + thread * scatter->layout.x.length);
    }
}

void skf_stitch_strip(skf_scatter *scatter)
{
    const int64_t first = skf_tile_axis_first(&scatter->layout.y, scatter->strip.first);
    const int64_t rows = skf_tile_axis_end(&scatter->layout.y, scatter->strip.end - 1) - first;
    share mine = {scatter, first + skf_part_start(rows, scatter->members, scatter->member),
                  first + skf_part_start(rows, scatter->members, scatter->member + 1)};
    skf_pool_for(scatter->context->pool, skf_divide_up(mine.end - mine.first, ROWS_IN_TASK), stitch_rows,
                 &mine);
}
