#include "grid/choose.h"

#include <float.h>

#include "grid/coverage.h"
#include "grid/towers.h"

/* The designs keep the error in each sample's fringe within epsilon. An image can be far fainter than its
 * samples, as when one baseline sees a source outside the field, so a margin is bought where it is cheap: up
 * to this factor, for 3% more time, or for as much again if the job takes under `trivial_cost`
 * nanoseconds. */
static const double most_margin = 30, trivial_cost = 1e7;

static const double lean_oversampling = 1.5, most_oversampling = 3;

enum {
    MOST_HEIGHT = 16, /* slabs in a tower */
};

/* Below this error, rounding spoils the extension of a tower's screens. */
static const double least_tower_error = 1e-9;

/* FFTW's time per n log2 n, by the odd part of n, relative to a power of two. Other lengths are slower than
 * the next of these. */
static const struct {
    int odd;
    double cost;
} lengths[] = {{1, 1.0}, {3, 1.15}, {5, 1.05}, {7, 1.5}, {9, 1.4}, {15, 1.25}, {25, 1.35}, {45, 1.55}};

static double words(const skf_fov *fov)
{
    return fov->precision == SKF_PRECISION_SINGLE ? 1 : 2;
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

double skf_transform_cost(const skf_fov *fov, const int cells[2], double rows)
{
    const double lines = (double)fov->pixels[SKF_U], pixels = lines * (double)fov->pixels[SKF_V];
    const double ffts = rows * fft_cost(cells[SKF_U]) + lines * fft_cost(cells[SKF_V]);
    const double transpose = 2.0 * rows * lines, screen = 0.7 * pixels;
    return words(fov) * (ffts + transpose + screen);
}

double skf_grid_cost(const skf_fov *fov, int support)
{
    const double vectors = ceil(support * words(fov) / 4); /* of 256 bits, in one row of the kernel */
    return 0.25 * vectors * (support + 1);
}

typedef struct choice {
    skf_method method;
    double planes, error, cost;
} choice;

/* Gridding and two FFT passes leave an rms of about half a unit, which the corrections amplify. */
static double rounding_error(const skf_fov *fov, const skf_design *uv, const skf_design *w)
{
    const double unit = fov->precision == SKF_PRECISION_SINGLE ? FLT_EPSILON : DBL_EPSILON;
    return unit * uv->gain * uv->gain * w->gain;
}

/* Designs far better than is needed are passed over, which keeps the searches quick. */
static bool suits_uv(const skf_design *uv, double epsilon)
{
    return uv->oversampling <= most_oversampling && 2 * uv->error <= epsilon && 2e3 * uv->error >= epsilon;
}

static bool suits_w(const skf_design *w, double epsilon)
{
    return w->error <= epsilon && 1e6 * w->error >= epsilon;
}

void skf_lean_oversampling(const skf_fov *fov, double epsilon, double oversampling[2])
{
    const skf_design *end = skf_designs + skf_design_count;
    double least = most_oversampling;
    for (const skf_design *uv = skf_designs; uv < end; uv++)
        for (const skf_design *w = skf_designs; w < end && uv->oversampling < least && suits_uv(uv, epsilon);
             w++)
            if (w->oversampling <= most_oversampling && suits_w(w, epsilon) &&
                2 * uv->error + w->error + rounding_error(fov, uv, w) <= epsilon)
                least = uv->oversampling;
    for (int axis = SKF_U; axis <= SKF_V; axis++) {
        const double pixels = fmin(fmax((double)fov->pixels[axis], 1), SKF_MAX_PIXELS);
        oversampling[axis] = fmax(lean_oversampling, cheapest_length(least * pixels) / pixels);
    }
}

/* What is known before the search. */
typedef struct question {
    const skf_fov *fov;
    const skf_coverage *coverage;
    double depths, steepest[2];
    double limit[2]; /* of the oversampling */
} question;

static double planes_cost(const question *q, const choice *c)
{
    /* Planes of higher w hold fewer rows than the farthest sample suggests. */
    const double filled = fmin(1, 2 * q->coverage->most_v * q->fov->scale[SKF_V]);
    return c->planes * skf_transform_cost(q->fov, c->method.cells, 0.7 * filled * c->method.cells[SKF_V]);
}

/* The powers say how the number of occupied slabs grows as they shrink: tracks lie between lines and areas.
 */
static double towers_cost(const question *q, const skf_method *m, double typical_slabs)
{
    const double layers = m->w.support * words(q->fov) / 8;
    const double area = m->cells[SKF_U] / (double)q->fov->pixels[SKF_U] * m->cells[SKF_V] /
                        (double)q->fov->pixels[SKF_V] * pow(SKF_TYPICAL_BIN / skf_bin_of_method(m), 2);
    const double slabs = fmin(typical_slabs * pow(area, 0.8) * pow(SKF_TYPICAL_SLAB * m->w.oversampling, 0.6),
                              (double)q->coverage->samples);
    const double towers = slabs / pow(m->height, 0.6), screens = 5e6;
    return (double)q->coverage->samples * layers * 0.55 * m->uv.support * m->uv.support +
           slabs * layers * 8e4 + towers * words(q->fov) * 4e4 + screens;
}

static void keep_if_cheaper(const question *q, choice c, choice *best)
{
    const skf_method *m = &c.method;
    c.planes = skf_count_planes(q->depths, q->coverage, m);
    c.cost = planes_cost(q, &c);
    if (m->height)
        c.cost += towers_cost(q, m, q->coverage->slabs);
    else
        c.cost += (double)q->coverage->samples * m->w.support * skf_grid_cost(q->fov, m->uv.support);
    for (int axis = SKF_U; axis <= SKF_V; axis++)
        if (m->cells[axis] / (double)q->fov->pixels[axis] > q->limit[axis]) {
            c.cost *= 100 * m->uv.oversampling;
            break;
        }
    if (c.cost < best->cost && c.planes * fmax(m->height, 1) <= SKF_MAX_PLANES)
        *best = c;
}

static void try_stacking(const question *q, choice c, double epsilon, choice *best)
{
    const double one_plane_phase = M_PI / 2 * (q->coverage->most_w - q->coverage->least_w) * q->depths;
    for (int j = -1; j < skf_design_count; j++) {
        const skf_design *uv = &c.method.uv, *w = j < 0 ? &skf_single_plane : &skf_designs[j];
        c.error = 2 * uv->error + (j < 0 ? one_plane_phase : w->error) + rounding_error(q->fov, uv, w);
        if (c.error <= epsilon && (j < 0 || suits_w(w, epsilon))) {
            c.method.w = *w;
            keep_if_cheaper(q, c, best);
        }
    }
}

/* A slab's error is near its bound for most samples, and a margin's for few, so the margin has the larger
 * share. In the polynomials of a slab's taps, rounding errors grow up to sixty times. */
static void try_towers(const question *q, choice c, double epsilon, choice *best)
{
    skf_method *m = &c.method;
    const skf_design rounding_of_slab = {.gain = 1 + 60 / (m->uv.gain * m->uv.gain)};
    const double left = epsilon - 2 * m->uv.error - rounding_error(q->fov, &m->uv, &rounding_of_slab);
    c.error = epsilon;
    m->tower_error = 0.8 * left;
    if (m->tower_error < least_tower_error || m->uv.oversampling < 1.2 ||
        skf_min(m->cells[SKF_U], m->cells[SKF_V]) < SKF_SUBGRID)
        return;
    const int in_cell = q->fov->precision == SKF_PRECISION_SINGLE ? 8 : 4;
    for (int planes = in_cell; planes <= 12; planes += in_cell) {
        m->w = skf_slab_design(planes, 0.2 * left);
        for (m->height = 1; m->height <= MOST_HEIGHT; m->height++) {
            m->margin = skf_tower_margin(q->fov, m, q->steepest);
            if (skf_bin_of_method(m) < SKF_LEAST_BIN)
                break;
            keep_if_cheaper(q, c, best);
        }
    }
}

typedef void trial(const question *q, choice c, double epsilon, choice *best);

/* The cheapest choice within `epsilon`; its cost is infinite if there is none. */
static choice cheapest(const question *q, trial *try_in_w, double epsilon)
{
    choice best = {.cost = INFINITY};
    for (int i = 0; i < skf_design_count; i++) {
        choice c = {.method.uv = skf_designs[i]};
        if (!suits_uv(&c.method.uv, epsilon))
            continue;
        for (int axis = SKF_U; axis <= SKF_V; axis++)
            c.method.cells[axis] = cheapest_length(c.method.uv.oversampling * (double)q->fov->pixels[axis]);
        try_in_w(q, c, epsilon, &best);
    }
    return best;
}

static choice buy_margin(const question *q, trial *try_in_w, choice best, double epsilon)
{
    const double affordable = 1.03 * best.cost + fmin(best.cost, trivial_cost);
    while (best.error * most_margin > epsilon) {
        const choice safer = cheapest(q, try_in_w, best.error / 2);
        if (safer.cost > affordable)
            break;
        best = safer;
    }
    return best;
}

skf_status skf_choose_geometry(skf_geometry *geometry, const skf_fov *fov, const skf_coverage *coverage,
                               double epsilon, bool lean)
{
    double least, most;
    skf_fov_depths(fov, &least, &most);
    question q = {fov, coverage, most - least, .limit = {INFINITY, INFINITY}};
    for (int axis = SKF_U; axis <= SKF_V; axis++)
        q.steepest[axis] = skf_steepest_depth(fov, axis) / q.depths;
    if (lean)
        skf_lean_oversampling(fov, epsilon, q.limit);

    choice best = cheapest(&q, try_stacking, epsilon);
    if (coverage->slabs > 0 && isfinite(q.steepest[SKF_U])) {
        /* Ranks share the FFT of a plane, but each transforms the slabs of its own samples. */
        const choice towers = cheapest(&q, try_towers, epsilon);
        if (isfinite(towers.cost) && towers.cost - towers_cost(&q, &towers.method, coverage->slabs) +
                                             towers_cost(&q, &towers.method, coverage->ranks_slabs) <
                                         best.cost)
            best = towers;
    }
    if (!isfinite(best.cost))
        return skf_fail(SKF_ERROR_INPUT,
                        "w reaches %.3g wavelengths, which needs more than %d planes for this field; image a "
                        "smaller field, or flag the rows with such w (to predict, set their UVW to 0)",
                        coverage->most_w, SKF_MAX_PLANES);
    best = buy_margin(&q, best.method.height ? try_towers : try_stacking, best, epsilon);
    skf_geometry_init(geometry, fov, coverage, &best.method);
    return skf_ok();
}
