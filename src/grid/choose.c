#include "grid/choose.h"

#include <float.h>

#include <skyfold/plan.h>

/* A design's error is an rms over offsets, and the axes are added in quadrature. One baseline alone has
 * few offsets, and errors that add coherently; aiming at this share of epsilon covers that. */
static const double aim = 0.5;

/* The rounding error of stacking and two FFT passes, in units of the type's epsilon, before correction. */
static const double rounding_steps = 1.0;

static const skf_design single_plane = {.support = 1, .oversampling = 1, .gain = 1};

/* FFTW's time per n log2 n, by the odd part of n, relative to a power of two. Other lengths are slower than
 * the next of these. */
static const struct {
    int odd;
    double cost;
} lengths[] = {{1, 1.0}, {3, 1.15}, {5, 1.05}, {7, 1.5}, {9, 1.4}, {15, 1.25}, {25, 1.35}, {45, 1.55}};

static double words(const skf_field *field)
{
    return field->precision == SKF_PRECISION_SINGLE ? 1 : 2;
}

static double fft_cost(int length)
{
    const int odd = length >> __builtin_ctz((unsigned)length);
    int i = 0;
    while (i < SKF_COUNT_OF(lengths) - 1 && lengths[i].odd != odd)
        i++;
    return 0.13 * lengths[i].cost * length * log2(length);
}

static int cheapest_length(double least)
{
    int best = 0;
    for (int i = 0; i < SKF_COUNT_OF(lengths); i++) {
        int length = lengths[i].odd * SKF_TILE;
        while (length < fmax(least, 2 * SKF_TILE))
            length *= 2;
        if (!best || fft_cost(length) < fft_cost(best))
            best = length;
    }
    return best;
}

double skf_transform_cost(const skf_field *field, const int cells[2], double rows)
{
    const double lines = (double)field->pixels[SKF_U], pixels = lines * (double)field->pixels[SKF_V];
    const double ffts = rows * fft_cost(cells[SKF_U]) + lines * fft_cost(cells[SKF_V]);
    const double transpose = 2.0 * rows * lines, screen = 0.7 * pixels;
    return words(field) * (ffts + transpose + screen);
}

double skf_stack_cost(const skf_field *field, int support)
{
    const double vectors = ceil(support * words(field) / 4); /* of 256 bits, in one row of the stencil */
    return 0.25 * vectors * (support + 1);
}

typedef struct choice {
    const skf_design *uv, *w;
    int cells[2];
    double cost;
} choice;

static double total_error(const skf_field *field, const skf_coverage *coverage, const choice *c)
{
    double least, most;
    skf_field_depths(field, &least, &most);
    const double one_plane_phase = M_PI / 2 * (coverage->most_w - coverage->least_w) * (most - least);
    const double w_error = c->w->support == 1 ? one_plane_phase : c->w->error;
    const double unit = field->precision == SKF_PRECISION_SINGLE ? FLT_EPSILON : DBL_EPSILON;
    const double rounding = rounding_steps * unit * c->uv->gain * c->uv->gain * c->w->gain;
    return sqrt(2 * c->uv->error * c->uv->error + w_error * w_error + rounding * rounding);
}

static double total_cost(const skf_field *field, const skf_coverage *coverage, const choice *c, double planes)
{
    /* Planes of higher w hold fewer rows than the farthest sample suggests. */
    const double rows = 0.7 * fmin(1, 2 * coverage->most_v * field->scale[SKF_V]) * c->cells[SKF_V];
    return planes * skf_transform_cost(field, c->cells, rows) +
           (double)coverage->samples * c->w->support * skf_stack_cost(field, c->uv->support);
}

skf_status skf_choose_geometry(skf_geometry *geometry, const skf_field *field, const skf_coverage *coverage,
                               double epsilon, bool lean)
{
    choice best = {.cost = INFINITY};
    double fewest_planes = INFINITY;
    for (int i = 0; i < skf_design_count; i++) {
        choice c = {.uv = &skf_designs[i]};
        if (c.uv->oversampling > 3 || M_SQRT2 * c.uv->error > aim * epsilon)
            continue;
        for (int axis = SKF_U; axis <= SKF_V; axis++)
            c.cells[axis] = cheapest_length(c.uv->oversampling * (double)field->pixels[axis]);
        for (int j = -1; j < skf_design_count; j++) {
            c.w = j < 0 ? &single_plane : &skf_designs[j];
            if (c.w->error > aim * epsilon || total_error(field, coverage, &c) > aim * epsilon)
                continue;
            const double planes = skf_count_planes(field, coverage, c.w);
            fewest_planes = fmin(fewest_planes, planes);
            c.cost = total_cost(field, coverage, &c, planes);
            if (lean && c.cells[SKF_U] > SKF_LEAN_OVERSAMPLING * (double)field->pixels[SKF_U])
                c.cost *= 100 * c.uv->oversampling;
            if (planes <= SKF_MAX_PLANES && c.cost < best.cost)
                best = c;
        }
    }
    if (best.uv) {
        skf_geometry_init(geometry, field, coverage, best.uv, best.w, best.cells);
        return skf_ok();
    }
    if (isfinite(fewest_planes))
        return skf_fail(
            SKF_ERROR_INPUT,
            "w reaches %.3g wavelengths, which needs %.3g planes for this field; the limit is %d. "
            "Image a smaller field, or flag the rows with such w",
            coverage->most_w, fewest_planes, SKF_MAX_PLANES);
    return skf_fail(SKF_ERROR_ARGUMENT, "no gridding kernel reaches an epsilon of %g in this precision",
                    epsilon);
}
