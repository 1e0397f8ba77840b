/* Where tiles lie, how they blend, and how they group into blocks. Pure arithmetic. */
#ifndef SKF_SOLAR_TILING_H
#define SKF_SOLAR_TILING_H

#include <stdint.h>

/* Equal tiles spread evenly from one end of an axis to the other. Each fades into the next about the middle
 * of their overlap, and no pixel has weight in more than two, so the order of a sum cannot matter. */
typedef struct skf_tile_axis {
    int64_t length, tile, count;
    int64_t fade; /* pixels */
} skf_tile_axis;

skf_tile_axis skf_tile_axis_cut(int64_t length, int64_t tile, int64_t overlap, int64_t margin);

/* A tile's first pixel. */
int64_t skf_tile_axis_start(const skf_tile_axis *axis, int64_t index);

/* The pixels in which a tile has weight, from `first` up to `end`. */
int64_t skf_tile_axis_first(const skf_tile_axis *axis, int64_t index);
int64_t skf_tile_axis_end(const skf_tile_axis *axis, int64_t index);

/* The pixels that `count` tiles from `index` cover, and the most that any such run does. */
int64_t skf_tile_axis_span(const skf_tile_axis *axis, int64_t index, int64_t count);
int64_t skf_tile_axis_longest_span(const skf_tile_axis *axis, int64_t count);

/* The weight of a tile `depth` pixels into its fade. Its neighbour's is that at fade - 1 - depth. */
float skf_tile_axis_rise(const skf_tile_axis *axis, int64_t depth);

/* A block is what travels as one message: a run of tiles in one row. Blocks are numbered along rows. */
typedef struct skf_tile_layout {
    skf_tile_axis x, y;
    int64_t frames;
    int64_t planes; /* images that a tile gives; a result holds them as so many more rows */
    int64_t blocks_in_row;
} skf_tile_layout;

typedef struct skf_tile_block {
    int64_t row, column, tiles;
    int64_t x, width;               /* of the frames that it needs */
    int64_t result_x, result_width; /* of its tiles' results, once stitched */
} skf_tile_block;

skf_tile_block skf_layout_block(const skf_tile_layout *layout, int64_t index);

/* The most tiles in any block, and the most floats in its frames. */
int64_t skf_layout_block_tiles(const skf_tile_layout *layout);
int64_t skf_layout_block_floats(const skf_tile_layout *layout);

static inline int64_t skf_layout_tile_pixels(const skf_tile_layout *layout)
{
    return layout->x.tile * layout->y.tile;
}

static inline int64_t skf_layout_result_rows(const skf_tile_layout *layout)
{
    return layout->planes * layout->y.tile;
}

static inline int64_t skf_layout_result_floats(const skf_tile_layout *layout)
{
    return layout->planes * skf_layout_tile_pixels(layout);
}

#endif
