#include "plan/gpu/tables.h"

#include <stdlib.h>

_Static_assert((int)SKF_GPU_TILE == SKF_TILE && (int)SKF_GPU_SUBGRID == SKF_SUBGRID &&
                   (int)SKF_GPU_MOST_RESAMPLED == SKF_MOST_RESAMPLED &&
                   SKF_GPU_UV_SLICES * SKF_GPU_WINDOW > SKF_MAX_SUPPORT &&
                   SKF_GPU_W_SLICES * SKF_GPU_WINDOW >= SKF_MAX_SUPPORT,
               "the kernels cannot see the plan's headers");

extern const skf_gpu_program skf_gpu_program_grid;

skf_status skf_check_device_room(const skf_problem *p, int64_t bytes)
{
    const skf_gpu_info *info = skf_gpu_get_info(p->gpu);
    if (bytes <= skf_gpu_room(p->gpu))
        return skf_ok();
    return skf_fail(
        SKF_ERROR_MEMORY,
        "%s: a grid of %d x %d cells needs %lld KiB of device memory, but this rank has %lld KiB; "
        "make a smaller image, run fewer ranks on each GPU, or use the CPU back end",
        info->name, p->geometry.cells[SKF_U], p->geometry.cells[SKF_V],
        (long long)skf_divide_up(info->memory - skf_gpu_room(p->gpu) + bytes, 1024),
        (long long)(info->memory / 1024));
}

const skf_gpu_kernel *skf_find_grid_kernel(const skf_problem *p, const char *name)
{
    return skf_gpu_kernel_find(p->gpu, &skf_gpu_program_grid, p->geometry.fov.precision, name);
}

skf_gpu_plane_scalars skf_describe_planes(const skf_geometry *geometry)
{
    const skf_fov *fov = &geometry->fov;
    return (skf_gpu_plane_scalars){
        .grid.cells = {geometry->cells[SKF_U], geometry->cells[SKF_V]},
        .grid.tiles = {geometry->tiles[SKF_U], geometry->tiles[SKF_V]},
        .scale = {fov->scale[SKF_U], fov->scale[SKF_V]},
        .centre = {fov->centre[SKF_U], fov->centre[SKF_V]},
        .slope = {fov->slope[SKF_U], fov->slope[SKF_V]},
        .middle_depth = geometry->middle_depth,
        .depth_to_unit = 2 * geometry->w.design.oversampling * geometry->w_step,
        .pixels = {(int32_t)fov->pixels[SKF_U], (int32_t)fov->pixels[SKF_V]},
        .flat = fov->flat,
        .divide_by_n = fov->divide_by_n,
        .correction_terms = geometry->w.correction_terms,
    };
}

skf_gpu_sample_scalars skf_describe_samples(const skf_geometry *g)
{
    const skf_fov *fov = &g->fov;
    return (skf_gpu_sample_scalars){
        .grid = skf_describe_planes(g).grid,
        .sign = {fov->sign[SKF_U], fov->sign[SKF_V], fov->sign[SKF_W]},
        .slope = {fov->slope[SKF_U], fov->slope[SKF_V]},
        .scale = {fov->scale[SKF_U], fov->scale[SKF_V]},
        .centre = {fov->centre[SKF_U], fov->centre[SKF_V]},
        .middle_depth = g->middle_depth,
        .centre_depth = g->centre_depth,
        .least_w = g->least_w,
        .levels_per_w = g->levels_per_w,
        .column = {fov->column[SKF_U], fov->column[SKF_V]},
        .flat = fov->flat,
        .support_uv = g->uv.design.support,
        .support_w = g->of_level.design.support,
        .terms_uv = g->uv.tap_terms,
        .terms_w = g->of_level.tap_terms,
        .bin = g->bin,
        .bins = {g->bins[SKF_U], g->bins[SKF_V]},
        .margin = g->method.margin,
        .levels = (g->planes - g->w.design.support + 1) * g->levels_per_plane,
        .levels_per_plane = g->levels_per_plane,
        .has_towers = skf_has_towers(g),
    };
}

/* Horner's rule on Chebyshev series, in which z T_k = (T_{k+1} + T_|k-1|) / 2. */
static void to_chebyshev(const skf_gridding_kernel *kernel, int tap, double series[SKF_MAX_TAP_TERMS])
{
    for (int term = 0; term < kernel->tap_terms; term++) {
        double next[SKF_MAX_TAP_TERMS] = {kernel->taps[term][tap]};
        for (int k = 0; k < term; k++) {
            next[k + 1] += series[k] / 2;
            next[abs(k - 1)] += series[k] / 2;
        }
        memcpy(series, next, sizeof next);
    }
}

/* Appends a window's taps from `first` on, which are 0 outside the kernel. */
static int64_t add_window(void *table, int64_t count, const skf_gridding_kernel *kernel, int first,
                          skf_precision precision)
{
    for (int t = 0; t < SKF_GPU_WINDOW; t++) {
        double series[SKF_MAX_TAP_TERMS] = {0};
        if (first + t >= 0 && first + t < kernel->design.support)
            to_chebyshev(kernel, first + t, series);
        for (int term = 0; term < kernel->tap_terms; term++)
            skf_set_real(table, count + term * SKF_GPU_WINDOW + t, series[term], precision);
    }
    return count + kernel->tap_terms * SKF_GPU_WINDOW;
}

int64_t skf_lay_out_taps(const skf_geometry *g, double table[SKF_GPU_MOST_COEFFICIENTS])
{
    int64_t count = 0;
    for (int i = 0; i < 2 * SKF_GPU_UV_SLICES; i++)
        count = add_window(table, count, &g->uv, i / 2 * SKF_GPU_WINDOW - i % 2, g->fov.precision);
    for (int slice = 0; slice < SKF_GPU_W_SLICES; slice++)
        count = add_window(table, count, &g->of_level, slice * SKF_GPU_WINDOW, g->fov.precision);
    return count * skf_real_bytes(g->fov.precision);
}
