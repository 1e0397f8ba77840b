/* The types of the kernels in lucky.cl. */
#ifndef SKF_GPU_KERNELS_LUCKY_H
#define SKF_GPU_KERNELS_LUCKY_H

#ifndef __OPENCL_VERSION__
#include <stdint.h>
#endif

#define SKF_LUCKY_LEAST_WINDOW 0.05F /* that an image is divided by */

typedef struct skf_lucky_scalars {
    int32_t n; /* a tile's side */
    int32_t tiles, frames, kept;
    float window_sum;
} skf_lucky_scalars;

/* Of one frame of one tile. Shifts are in pixels. */
typedef struct skf_lucky_frame {
    float level, sharpness;
    float offset_x, offset_y; /* from the others, as last measured */
    float step_x, step_y;     /* the move to make now */
    float x, y;               /* all moves so far */
    int32_t chosen;
} skf_lucky_frame;

#endif
