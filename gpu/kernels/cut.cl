/* Cuts a block of solar frames into tiles, and stitches their results; as src/solar/scatter does on the host.
 */
#include "gpu/kernels/dialect.h"

#include "gpu/kernels/cut.h"

FUNCTION int64_t tile_start(const skf_cut_scalars run, int64_t column)
{
    return column == 0 ? 0 : column * run.travel / run.steps;
}

/* Where a tile begins to fade in, and the one before to fade out. */
FUNCTION int64_t tile_seam(const skf_cut_scalars run, int64_t column)
{
    return (tile_start(run, column - 1) + run.tile_width + tile_start(run, column) - run.fade) / 2;
}

/* From [frames][tile_height][width] to [tiles][frames][tile_height][tile_width]. */
KERNEL(cut_block, 256, skf_cut_scalars)
(const skf_cut_scalars run, GLOBAL const real *block, GLOBAL real *tiles)
{
    const int64_t i = global_index(), lines = run.frames * run.tile_height;
    const int64_t line = i / run.tile_width % lines, tile = i / run.tile_width / lines;
    if (tile < run.tiles)
        tiles[i] = block[line * run.width + tile_start(run, run.column + tile) - run.x + i % run.tile_width];
}

/* From [tiles][result_rows][tile_width] to [result_rows][result_width]. `rise` holds the fade's weights. */
KERNEL(stitch_block, 256, skf_cut_scalars)
(const skf_cut_scalars run, GLOBAL const real *results, GLOBAL const real *rise, GLOBAL real *stitched)
{
    const int64_t i = global_index(), y = i / run.result_width, x = run.result_x + i % run.result_width;
    if (y >= run.result_rows)
        return;
    real sum = 0;
    for (int64_t tile = 0; tile < run.tiles; tile++) {
        const int64_t column = run.column + tile;
        const int64_t from_first = column > 0 ? x - tile_seam(run, column) : run.fade;
        if (from_first < 0)
            break;
        const int64_t to_end = column < run.steps ? tile_seam(run, column + 1) + run.fade - 1 - x : run.fade;
        const int64_t depth = from_first < to_end ? from_first : to_end;
        if (depth >= 0)
            sum += (depth < run.fade ? rise[depth] : 1) *
                   results[(tile * run.result_rows + y) * run.tile_width + x - tile_start(run, column)];
    }
    stitched[i] = sum;
}
