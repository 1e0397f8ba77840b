#include "grid/choose.h"

#include <float.h>

#include "grid/coverage.h"
#include "grid/towers.h"

/* The designs keep the error in each sample's fringe within epsilon. An image can be far fainter than its
 * samples, as when one baseline sees a source outside the field, so a margin is bought where it is cheap: up
 * to this factor, for 3% more time, or for a quarter more if that is trivial. */
static const double most_margin = 30;

/* Below this, the rounding of phases decides. */
static const double least_useful_error = 5e-13;

static const double lean_oversampling = 1.5, most_oversampling = 3;

enum {
    MOST_HEIGHT = 16, /* slabs in a tower */
};

/* Below this error, rounding spoils the extension of a tower's screens. */
static const double least_tower_error = 1e-9;

typedef struct choice {
    skf_gridding_method method;
    double planes, error, cost;
    double first_plane_cost, plane_cost;
} choice;

static double unit_of_rounding(const skf_fov *fov)
{
    return fov->precision == SKF_PRECISION_SINGLE ? FLT_EPSILON : DBL_EPSILON;
}

/* Gridding and two FFT passes leave an rms of about half a unit, which the corrections amplify. A source in a
 * corner meets their peak, but a kernel's cells then average most of that error away. */
static double rounding_error(const skf_fov *fov, const skf_design *uv, const skf_design *w)
{
    return unit_of_rounding(fov) * fmax(uv->gain * uv->gain * w->gain, 0.1 * uv->peak * uv->peak * w->peak);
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
        oversampling[axis] = fmax(lean_oversampling, skf_cheapest_length(least * pixels) / pixels);
    }
}

/* What is known before the search. */
typedef struct question {
    const skf_costs *costs;
    const skf_fov *fov;
    const skf_coverage *coverage;
    double depths, steepest[2];
    double limit[2]; /* of the oversampling */
} question;

static void price_planes(const question *q, choice *c)
{
    /* The first plane holds the most rows, and the memory for them must be touched first. */
    const double rows = fmin(1, 2 * q->coverage->most_v * q->fov->scale[SKF_V]) * c->method.cells[SKF_V];
    const double touching = q->costs->touching * skf_words(q->fov) * rows * (double)q->fov->pixels[SKF_U];
    c->first_plane_cost = touching + q->costs->transform(q->fov, c->method.cells, rows);
    c->plane_cost = q->costs->transform(q->fov, c->method.cells, 0.7 * rows);
}

/* How many of a method's bins and levels are occupied, if so many typical ones are. The powers allow for
 * tracks, which lie between lines and areas. */
static double count_buckets(const question *q, const skf_gridding_method *m, double typical)
{
    const double area = m->cells[SKF_U] / (double)q->fov->pixels[SKF_U] * m->cells[SKF_V] /
                        (double)q->fov->pixels[SKF_V] * pow(SKF_TYPICAL_BIN / skf_bin_of_method(m), 2);
    const double levels = m->w.support > 1 ? SKF_TYPICAL_SLAB * m->w.oversampling : 1;
    const double most_levels =
        skf_count_planes(q->depths, q->coverage, &(skf_gridding_method){.w = m->w, .height = 1});
    return fmin(typical * pow(area, 0.8) * fmin(pow(levels, 0.6), most_levels), (double)q->coverage->samples);
}

/* Of gridding, and of all transforms of subgrids. */
static double towers_cost(const question *q, const skf_gridding_method *m, double typical)
{
    const double slabs = count_buckets(q, m, typical), towers = slabs / pow(m->height, 0.6);
    return slabs * q->costs->bucket(q->fov, m, (double)q->coverage->samples / slabs) +
           towers * skf_words(q->fov) * q->costs->tower + q->costs->screens;
}

static double stacking_cost(const question *q, const skf_gridding_method *m)
{
    return m->w.support * q->costs->bucket(q->fov, m, (double)q->coverage->samples);
}

/* Beside slabs, w-stacking also pays for its shorter runs, and for moving its patches. */
static double whole_stacking_cost(const question *q, const choice *stacking, double typical)
{
    const skf_gridding_method *m = &stacking->method;
    const double patches = count_buckets(q, m, typical) * m->w.support * skf_words(q->fov) * q->costs->patch;
    return stacking->cost + q->costs->short_runs * stacking_cost(q, m) + patches;
}

static double saved_by_towers(const question *q, const choice *towers, const choice *stacking, double typical)
{
    const double more_slabs =
        towers_cost(q, &towers->method, typical) - towers_cost(q, &towers->method, q->coverage->slabs);
    return whole_stacking_cost(q, stacking, typical) - towers->cost - more_slabs;
}

/* Ranks share the FFT of a plane, but each transforms the slabs of its own samples. The method should not
 * depend on the number of ranks, so that counts only where each would lose time that a user notices. */
static bool are_towers_better(const question *q, const choice *towers, const choice *stacking)
{
    const double noticed = 5e7 * q->coverage->ranks;
    return saved_by_towers(q, towers, stacking, q->coverage->slabs) > 0 &&
           saved_by_towers(q, towers, stacking, q->coverage->ranks_slabs) > -noticed;
}

static void keep_if_cheaper(const question *q, choice c, choice *best)
{
    const skf_gridding_method *m = &c.method;
    c.planes = skf_count_planes(q->depths, q->coverage, m);
    c.cost = c.first_plane_cost + (c.planes - 1) * c.plane_cost +
             (m->height ? towers_cost(q, m, q->coverage->slabs) : stacking_cost(q, m));
    for (int axis = SKF_U; axis <= SKF_V; axis++)
        if (m->cells[axis] / (double)q->fov->pixels[axis] > q->limit[axis]) {
            c.cost *= 100 * m->uv.oversampling;
            break;
        }
    if (c.cost < best->cost && c.planes * fmax(m->height, 1) <= SKF_MAX_PLANES)
        *best = c;
}

/* Designs are listed by oversampling and then support, so the first of each oversampling that will do is its
 * cheapest. None is cheaper than a single plane. */
static void try_stacking(const question *q, choice c, double epsilon, choice *best)
{
    const skf_design *uv = &c.method.uv;
    const double one_plane_phase = M_PI / 2 * (q->coverage->most_w - q->coverage->least_w) * q->depths;
    c.method.w = skf_single_plane;
    c.error = 2 * uv->error + one_plane_phase + rounding_error(q->fov, uv, &skf_single_plane);
    if (c.error <= epsilon) {
        keep_if_cheaper(q, c, best);
        return;
    }
    for (const skf_design *w = skf_designs; w < skf_designs + skf_design_count; w++) {
        if (!suits_w(w, epsilon) || w->oversampling == c.method.w.oversampling)
            continue;
        c.error = 2 * uv->error + w->error + rounding_error(q->fov, uv, w);
        if (c.error <= epsilon) {
            c.method.w = *w;
            keep_if_cheaper(q, c, best);
        }
    }
}

/* A slab's error is near its bound for most samples, and a margin's for few, so the margin has the larger
 * share. A slab's FFTs double the rounding errors, and the polynomials of its taps add up to sixty units. */
static void try_towers(const question *q, choice c, double epsilon, choice *best)
{
    skf_gridding_method *m = &c.method;
    const double rounding =
        2 * rounding_error(q->fov, &m->uv, &skf_single_plane) + 60 * unit_of_rounding(q->fov);
    const double left = epsilon - 2 * m->uv.error - rounding;
    c.error = epsilon;
    m->tower_error = 0.8 * left;
    if (m->tower_error < least_tower_error || m->uv.oversampling < 1.2 ||
        skf_min(m->cells[SKF_U], m->cells[SKF_V]) < SKF_SUBGRID)
        return;
    const int in_cell = SKF_SLAB_CELL / (2 * (int)skf_real_bytes(q->fov->precision));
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
    choice best = {.cost = INFINITY}, c = {0};
    for (const skf_design *uv = skf_designs; uv < skf_designs + skf_design_count; uv++) {
        if (!suits_uv(uv, epsilon))
            continue;
        if (uv->oversampling != c.method.uv.oversampling) {
            for (int axis = SKF_U; axis <= SKF_V; axis++)
                c.method.cells[axis] = skf_cheapest_length(uv->oversampling * (double)q->fov->pixels[axis]);
            price_planes(q, &c);
        }
        c.method.uv = *uv;
        if (c.first_plane_cost < best.cost)
            try_in_w(q, c, epsilon, &best);
    }
    return best;
}

static choice buy_margin(const question *q, trial *try_in_w, choice best, double epsilon)
{
    const double affordable = 1.03 * best.cost + fmin(0.25 * best.cost, q->costs->trivial);
    const double safest = fmax(epsilon / most_margin, least_useful_error);
    const choice all_of_it = best.error > safest ? cheapest(q, try_in_w, safest) : best;
    if (all_of_it.cost <= affordable)
        return all_of_it;
    while (best.error > safest) {
        const choice safer = cheapest(q, try_in_w, best.error / 2);
        if (safer.cost > affordable)
            break;
        best = safer;
    }
    return best;
}

static question pose(const skf_costs *costs, const skf_fov *fov, const skf_coverage *coverage)
{
    double least, most;
    skf_fov_depths(fov, &least, &most);
    question q = {costs, fov, coverage, most - least, .limit = {INFINITY, INFINITY}};
    for (int axis = SKF_U; axis <= SKF_V; axis++)
        q.steepest[axis] = skf_steepest_depth(fov, axis);
    return q;
}

static choice fastest(const question *q, double epsilon)
{
    const choice stacking = cheapest(q, try_stacking, epsilon);
    const bool is_possible = isfinite(stacking.cost);
    if (q->coverage->slabs <= 0 || !isfinite(q->steepest[SKF_U]) ||
        (is_possible && whole_stacking_cost(q, &stacking, q->coverage->slabs) < q->costs->screens))
        return stacking;
    const choice towers = cheapest(q, try_towers, epsilon);
    return isfinite(towers.cost) && (!is_possible || are_towers_better(q, &towers, &stacking)) ? towers
                                                                                               : stacking;
}

double skf_model_pass(const skf_costs *costs, const skf_fov *fov, const skf_coverage *coverage,
                      double epsilon)
{
    const question q = pose(costs, fov, coverage);
    return 1e-9 * fastest(&q, epsilon).cost;
}

skf_status skf_choose_geometry(skf_geometry *geometry, const skf_costs *costs, const skf_fov *fov,
                               const skf_coverage *coverage, double epsilon, bool lean)
{
    question q = pose(costs, fov, coverage);
    if (lean)
        skf_lean_oversampling(fov, epsilon, q.limit);
    choice best = fastest(&q, epsilon);
    if (!isfinite(best.cost))
        return skf_fail(SKF_ERROR_INPUT,
                        "w reaches %.3g wavelengths, which needs more than %d planes for this field; image a "
                        "smaller field, or flag the rows with such w (to predict, set their UVW to 0)",
                        coverage->most_w, SKF_MAX_PLANES);
    best = buy_margin(&q, best.method.height ? try_towers : try_stacking, best, epsilon);
    skf_geometry_init(geometry, fov, coverage, &best.method);
    return skf_ok();
}
