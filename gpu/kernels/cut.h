/* The scalars of the kernels in cut.cl. */
#ifndef SKF_GPU_KERNELS_CUT_H
#define SKF_GPU_KERNELS_CUT_H

#ifndef __OPENCL_VERSION__
#include <stdint.h>
#endif

/* A run of tiles in one row of an image, in pixels. Tile i of the row starts at i * travel / steps. */
typedef struct skf_cut_scalars {
    int64_t tile_width, tile_height, frames;
    int64_t travel, steps, fade;
    int64_t column, tiles; /* the run */
    int64_t x, width;      /* of its frames */
    int64_t result_x, result_width, result_rows;
} skf_cut_scalars;

#endif
