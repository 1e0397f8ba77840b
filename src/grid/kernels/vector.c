/* The vector kernels: one source for every instruction set and precision. */
#include "grid/kernels/slab.h"
#include "grid/kernels/track.h"

static void flush(void *tile, void *patch, int pitch, int rows, int columns)
{
    real *to = tile, *from = patch;
    for (int row = 0; row < rows; row++, to += 2 * SKF_TILE, from += 2 * pitch)
        for (int lane = 0; lane < 2 * columns; lane += LANES) {
            vec_store(to + lane, vec_add(vec_load(to + lane), vec_load(from + lane)));
            vec_store(from + lane, vec_splat(0));
        }
}

static void fetch(void *tile, void *patch, int pitch, int rows, int columns)
{
    real *from = tile, *to = patch;
    for (int lane = 0; lane < 2 * columns; lane += LANES)
        for (int row = 0; row < rows; row++)
            vec_store(to + row * 2 * pitch + lane, vec_load(from + row * 2 * SKF_TILE + lane));
}

static void copy_rows(void *to, int64_t to_pitch, const void *from, int64_t from_pitch, int count)
{
    for (int row = 0; row < count; row++) {
        real *out = (real *)((char *)to + row * to_pitch);
        const real *in = (const real *)((const char *)from + row * from_pitch);
        UNROLL
        for (int lane = 0; lane < 2 * SKF_TILE; lane += LANES)
            vec_store(out + lane, vec_load(in + lane));
    }
}

static void stream_rows(void *to, int64_t to_pitch, const void *from, int count)
{
    const real *in = from;
    for (int row = 0; row < count; row++, in += 2 * SKF_TILE) {
        real *out = (real *)((char *)to + row * to_pitch);
        UNROLL
        for (int lane = 0; lane < 2 * SKF_TILE; lane += LANES)
            vec_stream(out + lane, vec_load(in + lane));
    }
}

static void to_panel(void *panel, const void *rows, int64_t pitch)
{
    alignas(64) pair cached[SKF_PANEL * SKF_TILE];
    transpose(cached, SKF_TILE, rows, pitch, SKF_TILE, SKF_PANEL);
    for (int lane = 0; lane < 2 * SKF_PANEL * SKF_TILE; lane += LANES)
        vec_stream((real *)panel + lane, vec_load((const real *)cached + lane));
}

static void from_panel(void *rows, const void *panel, int64_t pitch)
{
    transpose(rows, pitch, panel, SKF_TILE, SKF_PANEL, SKF_TILE);
}

static void fence(void)
{
    vec_fence();
}

enum {
    SCREEN_BATCH = 128
};

typedef struct screen_batch {
    double offset[SCREEN_BATCH]; /* of depth, from its middle */
    real factor[SCREEN_BATCH], z[SCREEN_BATCH], h_w[SCREEN_BATCH];
} screen_batch;

static void measure_pixels(screen_batch *restrict b, const skf_geometry *restrict g, int64_t line,
                           int64_t first)
{
    const skf_fov *fov = &g->fov;
    const double curved = !fov->flat, x = curved * skf_direction(fov, SKF_U, line);
    const double centre = curved * fov->centre[SKF_V], scale = curved * fov->scale[SKF_V];
    const double to_edge = 2 * g->w.design.oversampling * g->w_step;
    const double from_middle = g->middle_depth + fov->slope[SKF_U] * x, slope = fov->slope[SKF_V];
    const real h_u = (real)skf_pixel_correction(g, SKF_U, line), by_n = fov->divide_by_n;
    const int from_centre = (int)(first - fov->pixels[SKF_V] / 2);
    for (int i = 0; i < SCREEN_BATCH; i++) {
        const double y = centre + (from_centre + i) * scale, r2 = x * x + y * y;
        const bool visible = r2 < 1;
        const double n = sqrt(visible ? 1 - r2 : 1), offset = r2 / (1 + n) - (from_middle + slope * y);
        b->offset[i] = visible ? offset : 0;
        b->factor[i] = (real)(visible ? 1.0 : 0.0) * h_u / real_fma(by_n, (real)n, 1 - by_n);
        const real reach = (real)(b->offset[i] * to_edge);
        b->z[i] = real_fma(2 * reach, reach, -1);
    }
}

static void correct_for_w(screen_batch *b, const skf_gridding_kernel *kernel)
{
    for (int first = 0; first < SCREEN_BATCH; first += IN_FLIGHT * LANES) {
        vec sum[IN_FLIGHT];
        UNROLL
        for (int i = 0; i < IN_FLIGHT; i++)
            sum[i] = vec_splat(0);
        for (int k = 0; k < kernel->correction_terms; k++) {
            UNROLL
            for (int i = 0; i < IN_FLIGHT; i++)
                sum[i] = vec_fma(sum[i], vec_load(b->z + first + i * LANES),
                                 vec_splat((real)kernel->correction[k]));
        }
        UNROLL
        for (int i = 0; i < IN_FLIGHT; i++)
            vec_store(b->h_w + first + i * LANES, sum[i]);
    }
}

static void make_screen(const skf_geometry *g, const void *corrections, int64_t line, int plane,
                        const skf_screen *screen, int64_t first, int64_t end)
{
    const double w = g->first_w + plane * g->w_step, w_step = g->w_step;
    for (; first < end; first += SCREEN_BATCH) {
        screen_batch b;
        measure_pixels(&b, g, line, first);
        correct_for_w(&b, &g->w);
        const real *restrict h_v = (const real *)corrections + first;
        real *restrict re = (real *)screen->re + first, *restrict step_re = (real *)screen->step_re + first;
        real *restrict im = (real *)screen->im + first, *restrict step_im = (real *)screen->step_im + first;
        const int count = (int)skf_min(SCREEN_BATCH, end - first);
        for (int i = 0; i < count; i++) {
            const pair phase = turn(b.offset[i] * w);
            const real h = b.factor[i] * b.h_w[i] * h_v[i];
            re[i] = h * phase.re;
            im[i] = h * phase.im;
        }
        for (int i = 0; i < count; i++) {
            const pair step = turn(b.offset[i] * w_step);
            const real visible = b.factor[i] != 0 ? 1 : 0;
            step_re[i] = visible * step.re;
            step_im[i] = visible * step.im;
        }
    }
}

const skf_kernels SKF_TABLE = {
    SIMD_NAME,  find_keys,   grid,        degrid,        grid_slab,    degrid_slab, transform_subgrid,
    resample,   interpolate, flush,       fetch,         copy_rows,    stream_rows, to_panel,
    from_panel, fence,       make_screen, mirror_screen, step_screen,  project,     lift,
    take_track, give_track,  correct,     corrupt,       count_misfits};
