/* The engine in which each thread takes a tile at a time, and reads it where it lies. */
#include "solar/scatter/state.h"

void skf_scatter_run_job(skf_scatter *scatter, int64_t row, int64_t column, skf_scatter_tile tile)
{
    const skf_tile_layout *layout = &scatter->layout;
    tile.index = row * layout->x.count + column;
    skf_scatter_locate(scatter, tile.index, &tile.x, &tile.y);
    tile.width = layout->x.tile;
    tile.height = layout->y.tile;
    tile.frames = layout->frames;
    /* After a failure, tiles still pass through undone, so that every message finds its match. */
    if (scatter->failures[tile.thread].code == SKF_OK)
        scatter->failures[tile.thread] = scatter->job(scatter->context, &tile);
    scatter->tiles_done[tile.thread]++;
}

static skf_scatter_tile first_tile(const skf_scatter *scatter, const skf_tile_block *block, int slot)
{
    const skf_tile_layout *layout = &scatter->layout;
    if (scatter->at_home)
        return (skf_scatter_tile){.pixels = skf_strip_frames(scatter, block),
                                  .row_stride = layout->x.length,
                                  .frame_stride = scatter->strip.rows * layout->x.length,
                                  .result = skf_strip_results(scatter, block)};
    return (skf_scatter_tile){.pixels = scatter->berths[slot].frames,
                              .row_stride = block->width,
                              .frame_stride = layout->y.tile * block->width,
                              .result = scatter->berths[slot].results};
}

static void take_tiles(void *context, int64_t index, int thread)
{
    (void)index;
    skf_scatter *scatter = context;
    const skf_tile_layout *layout = &scatter->layout;
    for (skf_claim claim; skf_board_take(scatter->board, layout, 1, &claim);) {
        const skf_tile_block block = skf_layout_block(layout, claim.block);
        const int64_t column = block.column + claim.first;
        skf_scatter_tile tile = first_tile(scatter, &block, claim.slot);
        tile.pixels += skf_axis_start(&layout->x, column) - block.x;
        tile.result += claim.first * skf_layout_tile_pixels(layout);
        tile.thread = thread;
        skf_scatter_run_job(scatter, block.row, column, tile);

        if (!scatter->at_home && skf_board_finish(scatter->board, &claim)) {
            skf_stitch_block(scatter, &block, &scatter->berths[claim.slot]);
            skf_board_set_ready(scatter->board, claim.slot);
        }
    }
}

static void work(skf_scatter *scatter)
{
    skf_pool_for(scatter->pool, scatter->info.threads, take_tiles, scatter);
}

const skf_scatter_engine skf_host_tile_engine = {work};
