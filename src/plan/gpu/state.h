/* What the GPU's back end keeps between calls. */
#ifndef SKF_PLAN_GPU_STATE_H
#define SKF_PLAN_GPU_STATE_H

#include "plan/gpu/towers.h"

/* Room on the device for the occupied tiles of a few planes. Plane p has place p mod grid.ring_planes. */
typedef struct skf_gpu_planes {
    const skf_tile_map *host_map;
    skf_gpu_grid grid;
    skf_gpu_array *map, *tiles;
} skf_gpu_planes;

typedef struct skf_device_state {
    skf_problem *problem;
    skf_gpu *gpu;
    int window;          /* planes that are finished between two passes over samples */
    skf_gpu_planes ring; /* those that the samples meet */
    skf_gpu_planes own;  /* where planes travel: one of this rank's sector */
    int own_plane;       /* that waits there for its FFT, or -1 */

    skf_loads *loads;
    skf_gpu_towers towers;

    skf_gpu_plane_scalars scalars;
    const skf_gpu_kernel *expand, *extract, *project, *lift, *correct;
    skf_gpu_fft *fft;
    skf_gpu_array *corrections, *plane, *image;
    int64_t plane_bytes, image_bytes;
} skf_device_state;

/* Uploads the maps of tiles, and allocates the planes, the image and the slabs, as many as are useful or as
 * memory allows. */
skf_status skf_device_take_planes(skf_device_state *state, int most_planes);

#endif
