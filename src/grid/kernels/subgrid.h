/* The transforms of a subgrid. Each lane of a vector is a transform of its own, so nothing is shuffled but
 * real and imaginary parts: in a slab the lanes are planes, and in a tower's sum they are neighbouring lines.
 */
#ifndef SKF_GRID_KERNELS_SUBGRID_H
#define SKF_GRID_KERNELS_SUBGRID_H

#include "grid/kernels/lanes.h"

enum {
    PAIRS = LANES / 2,
    CELL = SKF_SLAB_CELL / sizeof(real),
    ROW = SKF_SLAB_PITCH * CELL,
    LAYER = SKF_SLAB_ROWS * ROW,
    ZERO_ROW = SKF_SUBGRID, /* read in place of an empty row */
    SPARE_ROW,              /* written in place of a row that no sample needs */
};
_Static_assert(SKF_SUBGRID == 8 * 16, "fft() has one pass of each radix");

/* For exp(2 pi i k / SKF_SUBGRID): the cosine, and the sine as it meets swapped parts. */
typedef struct twiddles {
    pair sines[SKF_SUBGRID];
    real cosines[SKF_SUBGRID];
} twiddles;

static void make_twiddles(twiddles *t)
{
    for (int k = 0; k < SKF_SUBGRID; k++) {
        const pair turned = turn((double)k / SKF_SUBGRID);
        t->cosines[k] = turned.re;
        t->sines[k] = (pair){-turned.im, turned.im};
    }
}

INLINE vec twiddle(vec a, const twiddles *t, int k)
{
    return vec_fma(vec_swap(a), vec_splat_pair(&t->sines[k]), vec_mul(a, vec_splat(t->cosines[k])));
}

/* Swapped parts times this are the number times i, or times -i. */
INLINE vec quarter_turn(real sign)
{
    return vec_splat_pair(&(pair){-sign, sign});
}

/* a b, or with a `sign` of -1, a conj(b). A load can double the parts of b at no cost. */
INLINE vec multiply(vec a, const real *b, real sign)
{
    const real *again = b;
    __asm__("" : "+r"(again)); /* or the compiler loads once, and shuffles */
    return vec_fma(vec_swap(vec_mul(a, vec_imag(vec_load(again)))), quarter_turn(sign),
                   vec_mul(a, vec_real(vec_load(b))));
}

INLINE void dft4(vec *x, int step)
{
    const vec even_sum = vec_add(x[0], x[2 * step]), even_difference = vec_sub(x[0], x[2 * step]);
    const vec odd_sum = vec_add(x[step], x[3 * step]), swapped = vec_swap(vec_sub(x[step], x[3 * step]));
    x[0] = vec_add(even_sum, odd_sum);
    x[step] = vec_fma(swapped, quarter_turn(1), even_difference);
    x[2 * step] = vec_sub(even_sum, odd_sum);
    x[3 * step] = vec_fma(swapped, quarter_turn(-1), even_difference);
}

INLINE void dft8(vec *out, vec *x)
{
    dft4(x, 2);
    dft4(x + 1, 2);
    const vec root = vec_splat((real)M_SQRT1_2), less_root = vec_splat((real)-M_SQRT1_2);
    const vec first = vec_fma(vec_swap(x[3]), quarter_turn(1), x[3]);
    const vec second = vec_swap(x[5]), third = vec_fma(vec_swap(x[7]), quarter_turn(-1), x[7]);
    out[0] = vec_add(x[0], x[1]);
    out[4] = vec_sub(x[0], x[1]);
    out[1] = vec_fma(first, root, x[2]);
    out[5] = vec_fma(first, less_root, x[2]);
    out[2] = vec_fma(second, quarter_turn(1), x[4]);
    out[6] = vec_fma(second, quarter_turn(-1), x[4]);
    out[3] = vec_fma(third, less_root, x[6]);
    out[7] = vec_fma(third, root, x[6]);
}

/* out[out_at[k]] = sum_n in[in_at[n]] exp(2 pi i n k / SKF_SUBGRID), which may be in place. For the other
 * sign, one of the tables runs backwards. */
static void fft(real *out, const int *out_at, const real *in, const int *in_at, const twiddles *t)
{
    vec halfway[8][16];
    for (int n = 0; n < 16; n++) {
        vec x[8], y[8];
        UNROLL
        for (int i = 0; i < 8; i++)
            x[i] = vec_load(in + in_at[16 * i + n]);
        dft8(y, x);
        UNROLL
        for (int k = 0; k < 8; k++)
            halfway[k][n] = k ? twiddle(y[k], t, k * n) : y[k];
    }
    for (int k = 0; k < 8; k++) {
        vec x[16];
        UNROLL
        for (int n = 0; n < 4; n++) {
            UNROLL
            for (int i = n; i < 16; i += 4)
                x[i] = halfway[k][i];
            dft4(x + n, 4);
            UNROLL
            for (int i = 1; i < 4; i++)
                x[4 * i + n] = n ? twiddle(x[4 * i + n], t, 8 * i * n) : x[4 * i + n];
        }
        UNROLL
        for (int i = 0; i < 4; i++) {
            dft4(x + 4 * i, 1);
            UNROLL
            for (int j = 0; j < 4; j++)
                vec_store(out + out_at[k + 8 * i + 32 * j], x[4 * i + j]);
        }
    }
}

/* Sets a table for fft() to multiples of `step`, which run backwards round the subgrid if `way` is -1. */
static void make_table(int *at, int step, int way)
{
    for (int n = 0; n < SKF_SUBGRID; n++)
        at[n] = (way * n & (SKF_SUBGRID - 1)) * step;
}

/* Along the slower axis of complex [SKF_SUBGRID][SKF_SUBGRID_PITCH], in place. */
static void transform_across(pair *cells, int sign, const twiddles *t)
{
    int in_at[SKF_SUBGRID], out_at[SKF_SUBGRID];
    make_table(in_at, 2 * SKF_SUBGRID_PITCH, 1);
    make_table(out_at, 2 * SKF_SUBGRID_PITCH, sign);
    for (int first = 0; first < SKF_SUBGRID; first += PAIRS)
        fft(&cells[first].re, out_at, &cells[first].re, in_at, t);
}

static void transform_subgrid(void *to, void *from, int sign)
{
    twiddles t;
    make_twiddles(&t);
    transform_across(from, sign, &t);
    for (int row = 0; row < SKF_SUBGRID; row += SKF_PANEL)
        for (int column = 0; column < SKF_SUBGRID; column += SKF_PANEL)
            transpose((pair *)to + column * SKF_SUBGRID_PITCH + row, SKF_SUBGRID_PITCH,
                      (pair *)from + row * SKF_SUBGRID_PITCH + column, SKF_SUBGRID_PITCH, SKF_PANEL,
                      SKF_PANEL);
    transform_across(to, sign, &t);
}

/* What the transforms of a slab need. */
typedef struct slab {
    const skf_tower_screens *screens;
    const real *own_screen;
    int layers;
    bool has_row[SKF_SUBGRID];
    int along_row[SKF_SUBGRID], backwards[SKF_SUBGRID], screen_at[SKF_SUBGRID];
    twiddles twiddles;
} slab;

static void open_slab(slab *s, const skf_job *job)
{
    s->screens = job->screens;
    s->own_screen = (real *)job->screens->slabs + 2 * job->slab * job->screens->sides[SKF_U] * SKF_SUBGRID;
    s->layers = skf_slab_layers(job->geometry);
    make_table(s->along_row, CELL, 1);
    make_table(s->backwards, CELL, -1);
    for (int y = 0; y < SKF_SUBGRID; y++) {
        s->has_row[y] = false;
        s->screen_at[y] = skf_coarse_pixel(job->screens, SKF_V, y) * CELL;
    }
    make_twiddles(&s->twiddles);
}

static void transform_row(const slab *s, real *layers, int row, const int *out_at)
{
    for (real *cells = layers + row * ROW; cells < layers + s->layers * LAYER; cells += LAYER)
        for (int lane = 0; lane < CELL; lane += LANES)
            fft(cells + lane, out_at, cells + lane, s->along_row, &s->twiddles);
}

INLINE const real *plane_screens(const slab *s, int x, int layer)
{
    const int line = skf_coarse_pixel(s->screens, SKF_U, x) * s->layers + layer;
    return (const real *)s->screens->planes + line * s->screens->sides[SKF_V] * CELL;
}

INLINE const real *slab_screen(const slab *s, int x)
{
    return s->own_screen + 2 * skf_coarse_pixel(s->screens, SKF_U, x) * SKF_SUBGRID;
}

/* The sums over the planes of PAIRS pixels from `y` on, each times its screen. */
INLINE vec sum_planes(const slab *s, const real *column, const real *screens, int y)
{
    vec sums[PAIRS] = {0};
    UNROLL
    for (int i = 0; i < PAIRS; i++) {
        UNROLL
        for (int lane = 0; lane < CELL; lane += LANES) {
            const vec term =
                multiply(vec_load(column + (y + i) * CELL + lane), screens + s->screen_at[y + i] + lane, 1);
            sums[i] = lane ? vec_add(sums[i], term) : term;
        }
    }
    UNROLL
    for (int count = PAIRS / 2; count > 0; count /= 2) {
        UNROLL
        for (int i = 0; i < count; i++)
            sums[i] = vec_fold(sums[2 * i], sums[2 * i + 1]);
    }
    return sums[0];
}

/* Adds the coarse image of a slab to its tower's, and leaves the slab zeroed. */
static void slab_to_image(const slab *s, real *layers, pair *image)
{
    alignas(64) real column[SKF_SUBGRID * CELL];
    int row_at[SKF_SUBGRID], filled[SKF_SUBGRID], rows = 0;
    for (int row = 0; row < SKF_SUBGRID; row++) {
        row_at[row] = (s->has_row[row] ? row : ZERO_ROW) * ROW;
        if (s->has_row[row]) {
            filled[rows++] = row * ROW;
            transform_row(s, layers, row, s->along_row);
        }
    }
    for (int x = 0; x < SKF_SUBGRID; x++, image += SKF_SUBGRID_PITCH)
        for (int layer = 0; layer < s->layers; layer++) {
            real *cells = layers + layer * LAYER + x * CELL;
            for (int lane = 0; lane < CELL; lane += LANES)
                fft(column + lane, s->along_row, cells + lane, row_at, &s->twiddles);
            for (int i = 0; i < rows; i++)
                for (int lane = 0; lane < CELL; lane += LANES)
                    vec_store(cells + filled[i] + lane, vec_splat(0));
            const real *screens = plane_screens(s, x, layer), *own = slab_screen(s, x);
            for (int y = 0; y < SKF_SUBGRID; y += PAIRS) {
                const vec term = multiply(sum_planes(s, column, screens, y), own + 2 * y, 1);
                vec_store(&image[y].re, vec_add(vec_load(&image[y].re), term));
            }
        }
}

/* The adjoint, but for the transforms along rows, and for only the rows that `wanted` has. */
static void image_to_slab(const slab *s, real *layers, const pair *image, const bool *wanted)
{
    alignas(64) real column[SKF_SUBGRID * CELL];
    alignas(64) pair line[SKF_SUBGRID];
    int row_at[SKF_SUBGRID];
    for (int row = 0; row < SKF_SUBGRID; row++)
        row_at[-row & (SKF_SUBGRID - 1)] = (wanted[row] ? row : SPARE_ROW) * ROW;
    for (int x = 0; x < SKF_SUBGRID; x++, image += SKF_SUBGRID_PITCH) {
        const real *own = slab_screen(s, x);
        for (int y = 0; y < SKF_SUBGRID; y += PAIRS)
            vec_store(&line[y].re, multiply(vec_load(&image[y].re), own + 2 * y, -1));
        for (int layer = 0; layer < s->layers; layer++) {
            const real *screens = plane_screens(s, x, layer);
            for (int y = 0; y < SKF_SUBGRID; y++)
                for (int lane = 0; lane < CELL; lane += LANES)
                    vec_store(column + y * CELL + lane,
                              multiply(vec_splat_pair(&line[y]), screens + s->screen_at[y] + lane, -1));
            for (int lane = 0; lane < CELL; lane += LANES)
                fft(layers + layer * LAYER + x * CELL + lane, row_at, column + lane, s->along_row,
                    &s->twiddles);
        }
    }
}

#endif
