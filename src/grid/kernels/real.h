/* Each file here is compiled once for each precision, and vector.c for each instruction set too. The build
 * defines SKF_DOUBLE as 0 or 1, and SKF_TABLE as the name of the table to make. */
#ifndef SKF_GRID_KERNELS_REAL_H
#define SKF_GRID_KERNELS_REAL_H

#include <float.h>

#include "grid/kernels.h"

#if SKF_DOUBLE
typedef double real;
#define BY_PRECISION(in_single, in_double) in_double
#else
typedef float real;
#define BY_PRECISION(in_single, in_double) in_single
#endif

#define PRECISION BY_PRECISION(SKF_PRECISION_SINGLE, SKF_PRECISION_DOUBLE)
#define INLINE static inline __attribute__((always_inline))

typedef struct pair {
    real re, im;
} pair;

extern const skf_kernels SKF_TABLE;

/* The loops below are the same in every table; only what the compiler may make of them differs. */

static void find_keys(const skf_geometry *restrict geometry, skf_key_batch *restrict batch, int count)
{
    for (int i = 0; i < count; i++) {
        const uint32_t bin_u = skf_bin_of(geometry, skf_place_on_axis(geometry, SKF_U, batch->u[i]).first);
        batch->strip[i] = skf_bin_of(geometry, skf_place_on_axis(geometry, SKF_V, batch->v[i]).first);
        batch->key[i] = bin_u * skf_count_levels(geometry) + skf_place_in_levels(geometry, batch->w[i]).first;
    }
}

/* `sums` has the resampled weights, and in its imaginary parts the same of their absolute values. A weight
 * that cancels to 0 would leave its sample out, so there is a floor far below any error. */
static void set_kept_weights(real *restrict weights, const pair *restrict sums, int count)
{
    real floor = 0;
    for (int k = 0; k < count; k++)
        floor = sums[k].im > floor ? sums[k].im : floor;
    if (floor > 0)
        floor = floor * BY_PRECISION(0x1p-30F, 0x1p-60) + BY_PRECISION(FLT_MIN, DBL_MIN);
    for (int k = 0; k < count; k++)
        weights[k] = sums[k].re > floor || sums[k].re < -floor ? sums[k].re : floor;
}

static void mirror_screen(const skf_screen *screen, int64_t centre, int64_t count)
{
    real *const arrays[] = {screen->re, screen->im, screen->step_re, screen->step_im};
    for (int k = 0; k < SKF_COUNT_OF(arrays); k++) {
        real *restrict after = arrays[k] + centre + 1;
        const real *restrict before = arrays[k] + centre - 1;
        for (int64_t i = 0; i < count; i++)
            after[i] = before[-i];
    }
}

static void step_screen(const skf_screen *screen, int64_t count)
{
    real *restrict re = screen->re, *restrict im = screen->im;
    const real *restrict step_re = screen->step_re, *restrict step_im = screen->step_im;
    for (int64_t i = 0; i < count; i++) {
        const real next_re = re[i] * step_re[i] - im[i] * step_im[i];
        im[i] = re[i] * step_im[i] + im[i] * step_re[i];
        re[i] = next_re;
    }
}

static void project(void *pixels, const void *cells, const skf_screen *screen, int64_t first, int64_t count)
{
    real *restrict out = (real *)pixels + first;
    const pair *restrict in = cells;
    const real *restrict re = (real *)screen->re + first, *restrict im = (real *)screen->im + first;
    for (int64_t i = 0; i < count; i++)
        out[i] += in[i].re * re[i] - in[i].im * im[i];
}

static void lift(void *cells, const void *pixels, const skf_screen *screen, int64_t first, int64_t count)
{
    pair *restrict out = cells;
    const real *restrict in = (const real *)pixels + first;
    const real *restrict re = (real *)screen->re + first, *restrict im = (real *)screen->im + first;
    for (int64_t i = 0; i < count; i++) {
        const real given = in[i], pixel = ((re[i] != 0) | (im[i] != 0)) ? given : 0;
        out[i] = (pair){pixel * re[i], -pixel * im[i]};
    }
}

static void take_track(const skf_track_job *job)
{
    for (int row = 0, count = job->channels; row < job->rows; row++) {
        real *restrict out = (real *)job->samples + row * SKF_TRACK_ROW;
        const real *restrict weights = job->weights[row];
        const pair *restrict values = job->values ? job->values[row] : NULL;
        for (int i = 0; i < count; i++) {
            out[i] = values ? values[i].re * weights[i] : weights[i];
            out[SKF_MOST_RESAMPLED + i] = values ? values[i].im * weights[i] : 0;
            out[2 * SKF_MOST_RESAMPLED + i] = weights[i];
        }
    }
}

static void give_track(const skf_track_job *job)
{
    for (int row = 0, count = job->channels; row < job->rows; row++) {
        const real *restrict in = (real *)job->samples + row * SKF_TRACK_ROW;
        pair *restrict values = job->values[row];
        for (int i = 0; i < count; i++)
            values[i] = (pair){values[i].re + in[i], values[i].im + in[SKF_MOST_RESAMPLED + i]};
    }
}

#endif
