/* The plan's geometry, as the kernels and the device's memory see it. */
#ifndef SKF_PLAN_GPU_TABLES_H
#define SKF_PLAN_GPU_TABLES_H

#include "plan/back_end.h"

#include "gpu/kernels/grid.h"

enum {
    SKF_GPU_MOST_COEFFICIENTS =
        (2 * SKF_GPU_UV_SLICES + SKF_GPU_W_SLICES) * SKF_MAX_TAP_TERMS * SKF_GPU_WINDOW
};

static inline int64_t skf_plane_bytes(const skf_geometry *g)
{
    return (int64_t)g->cells[SKF_U] * g->cells[SKF_V] * g->cell_bytes;
}

/* With its subgrid, and as much again for their FFTs. 0 without towers. */
static inline int64_t skf_bytes_of_gpu_slab(const skf_geometry *g)
{
    return skf_has_towers(g)
               ? INT64_C(2) * (g->method.w.support + 1) * SKF_SUBGRID * SKF_SUBGRID * g->cell_bytes
               : 0;
}

/* Fails, with all that the plan then needs, unless its GPU has room for `bytes` more. */
skf_status skf_check_device_room(const skf_problem *problem, int64_t bytes);

const skf_gpu_kernel *skf_find_grid_kernel(const skf_problem *problem, const char *name);

/* All but what a load or a launch sets. */
skf_gpu_sample_scalars skf_describe_samples(const skf_geometry *geometry);
skf_gpu_plane_scalars skf_describe_planes(const skf_geometry *geometry);

/* Writes the polynomials of gpu/kernels/grid/window.inc, and returns their bytes. */
int64_t skf_lay_out_taps(const skf_geometry *geometry, double table[SKF_GPU_MOST_COEFFICIENTS]);

#endif
