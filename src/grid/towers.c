#include "grid/towers.h"

#include <complex.h>
#include <string.h>

#include "grid/fit.h"
#include "runtime/arrays.h"
#include "runtime/memory.h"

enum {
    MOST_WAVES = 48, /* cycles across the coarse image, which is cells of margin */
    MOST_TERMS = 2 * MOST_WAVES + 1,
    MOST_NODES = 160,
    MOST_RANK = 32,
};

/* Nearer to the horizon, depth is too far from a polynomial for the margins below. */
static const double most_reach = 0.5;

/* The shares of a tower's error for the two steps of making a screen. */
static const double separation_share = 0.03, extension_share = 0.1;

double skf_steepest_depth(const skf_fov *fov, int axis)
{
    if (fov->flat || skf_fov_reach(fov) > most_reach)
        return INFINITY;
    double steepest = 0, least, most;
    skf_fov_depths(fov, &least, &most);
    for (int i = 0; i < 4; i++) {
        const double along = fov->centre[axis] + (i % 2 ? 1 : -1) * skf_half_width(fov, axis);
        const double across = fabs(fov->centre[1 - axis]) + (i / 2 ? 1 : -1) * skf_half_width(fov, 1 - axis);
        const double n = sqrt(1 - along * along - pow(fmax(across, 0), 2));
        steepest = fmax(steepest, fabs(along / n - fov->slope[axis]));
    }
    return steepest * skf_half_width(fov, axis) / (most - least);
}

/* A screen is a chirp, whose transform reaches as many cells as it has cycles across the coarse image at its
 * steepest. This is that of a screen for half a slab. */
static double slab_chirp(const skf_fov *fov, const skf_gridding_method *method, int axis, double steepest)
{
    return steepest / method->w.oversampling * method->cells[axis] / (double)fov->pixels[axis];
}

/* The tail beyond the chirp is a fit to trials, which tests/unit/towers.c repeats. It is long where the
 * extension has little room, and where the chirp is steep. */
int skf_tower_margin(const skf_fov *fov, const skf_gridding_method *method, const double steepest[2])
{
    double margin = 0;
    for (int axis = SKF_U; axis <= SKF_V; axis++) {
        const double room = method->cells[axis] / (double)fov->pixels[axis] - 1;
        const double chirp = method->height * slab_chirp(fov, method, axis, steepest[axis]);
        const double each_fold =
            0.4 + (0.24 + 0.21 * skf_fov_reach(fov)) / room + 0.026 * chirp * room * room;
        margin = fmax(margin, chirp + fmax(-log(method->tower_error) * each_fold - 1, 3));
    }
    return (int)fmin(ceil(margin), SKF_SUBGRID);
}

/* Fits waves to functions along one axis, at Chebyshev nodes of the field. Where the field is symmetric,
 * cosines on half of it will do. Extra equations ask for small factors, and beyond the chirp for ever smaller
 * ones. */
typedef struct extension {
    bool is_mirrored;
    int nodes;
    double directions[MOST_NODES];
    skf_fit fit;
    double q[MOST_TERMS * (MOST_NODES + MOST_TERMS)], r[MOST_TERMS * MOST_TERMS];
    double waves[MOST_TERMS][SKF_SUBGRID]; /* at the coarse pixels */
} extension;

/* A thread's screen: at the nodes, and as a sum of products of functions along u and along v. */
typedef struct draft {
    double complex at_nodes[MOST_NODES][MOST_NODES];
    double complex factors[2][MOST_RANK][SKF_SUBGRID];
} draft;

typedef struct maker {
    const skf_geometry *geometry;
    skf_tower_screens *screens;
    extension extensions[2][2]; /* for slabs and for planes, by axis */
    draft *drafts;
} maker;

static int frequency_of(const extension *e, int term)
{
    return e->is_mirrored ? term : (term + 1) / 2;
}

static double wave(const extension *e, int term, double cycles)
{
    const int frequency = frequency_of(e, term);
    return e->is_mirrored || term % 2 == 0 ? cos(2 * M_PI * frequency * cycles)
                                           : sin(2 * M_PI * frequency * cycles);
}

static void prepare_extension(void *context, int64_t index, int thread)
{
    (void)thread;
    maker *m = context;
    const skf_geometry *g = m->geometry;
    const int is_plane = (int)index / 2, axis = (int)index % 2;
    extension *e = &m->extensions[is_plane][axis];
    const double each = slab_chirp(&g->fov, &g->method, axis, skf_steepest_depth(&g->fov, axis));
    const double chirp = each * (is_plane ? 1 : g->method.height - 1),
                 tail = g->method.margin - each * g->method.height;
    const double error = extension_share * g->method.tower_error;
    e->is_mirrored = m->screens->sides[axis] < SKF_SUBGRID;
    const double width = g->cells[axis] * g->fov.scale[axis], edge = skf_half_width(&g->fov, axis) / width;
    const int waves = (int)fmin(chirp + tail + 3, MOST_WAVES);
    const int halves = e->is_mirrored ? 2 : 1, terms = 2 * waves / halves + 1;
    e->nodes = (int)fmin(2 * M_PI * waves * edge + 24, MOST_NODES) / halves;
    for (int i = 0; i < e->nodes; i++)
        e->directions[i] = edge * skf_chebyshev_node(i, halves * e->nodes);

    e->fit = (skf_fit){e->nodes + terms, terms, e->q, .r = e->r};
    for (int term = 0; term < terms; term++) {
        double *column = skf_fit_next_column(&e->fit);
        for (int i = 0; i < e->nodes; i++)
            column[i] = wave(e, term, e->directions[i]);
        const double into_tail = fmax(frequency_of(e, term) - chirp, 0) / (1.1 * tail);
        column[e->nodes + term] = sqrt(e->nodes) * pow(error, 1 - pow(into_tail, 1.5));
        skf_fit_take_column(&e->fit);
        for (int pixel = 0; pixel < m->screens->sides[axis]; pixel++)
            e->waves[term][pixel] = wave(e, term, (double)pixel / SKF_SUBGRID);
    }
    for (int i = 0; i < e->nodes; i++)
        e->directions[i] = g->fov.centre[axis] + e->directions[i] * width;
}

/* Takes a function from the nodes to the coarse pixels. */
static void extend(const extension *e, const double complex *at_nodes, double complex *at_pixels)
{
    double wanted[2][MOST_NODES + MOST_TERMS] = {0}, factors[2][MOST_TERMS];
    for (int i = 0; i < e->nodes; i++) {
        wanted[0][i] = creal(at_nodes[i]);
        wanted[1][i] = cimag(at_nodes[i]);
    }
    for (int part = 0; part < 2; part++)
        skf_fit_solve(&e->fit, wanted[part], factors[part]);
    memset(at_pixels, 0, SKF_SUBGRID * sizeof *at_pixels);
    for (int term = 0; term < e->fit.columns; term++)
        for (int pixel = 0; pixel < SKF_SUBGRID; pixel++)
            at_pixels[pixel] += __builtin_complex(factors[0][term], factors[1][term]) * e->waves[term][pixel];
}

static double squared(double complex z)
{
    return creal(z) * creal(z) + cimag(z) * cimag(z);
}

/* C's own product looks for infinities, which keeps loops from becoming vector code. */
static double complex times(double complex a, double complex b)
{
    return __builtin_complex(creal(a) * creal(b) - cimag(a) * cimag(b),
                             creal(a) * cimag(b) + cimag(a) * creal(b));
}

/* Depth is nearly a sum of a function of x and one of y, so a few steps of Gaussian elimination leave nothing
 * of a screen. Each step gives a column and a row, which are extended apart. Returns their number. */
static int separate(draft *d, const extension *u, const extension *v, double error)
{
    int rank = 0;
    for (int best_i = u->nodes / 2, best_j = v->nodes / 2; rank < MOST_RANK; rank++) {
        const double complex pivot = d->at_nodes[best_i][best_j], inverse = 1 / pivot;
        if (cabs(pivot) < separation_share * error)
            break;
        double complex column[MOST_NODES], row[MOST_NODES];
        for (int i = 0; i < u->nodes; i++)
            column[i] = d->at_nodes[i][best_j];
        for (int j = 0; j < v->nodes; j++)
            row[j] = times(d->at_nodes[best_i][j], inverse);
        extend(u, column, d->factors[SKF_U][rank]);
        extend(v, row, d->factors[SKF_V][rank]);

        double most = -1;
        for (int i = 0; i < u->nodes; i++)
            for (int j = 0; j < v->nodes; j++) {
                const double left = squared(d->at_nodes[i][j] -= times(column[i], row[j]));
                if (left > most) {
                    most = left;
                    best_i = i;
                    best_j = j;
                }
            }
    }
    return rank;
}

static void put(const skf_geometry *g, void *array, int64_t index, double complex value)
{
    skf_set_real(array, 2 * index, creal(value), g->fov.precision);
    skf_set_real(array, 2 * index + 1, cimag(value), g->fov.precision);
}

static void put_plane(const maker *m, int plane, int x, const double complex *line, double sign)
{
    const skf_tower_screens *s = m->screens;
    const int in_cell = skf_planes_in_cell(m->geometry);
    const int64_t first = ((int64_t)x * skf_slab_layers(m->geometry) + plane / in_cell) * s->sides[SKF_V];
    for (int y = 0; y < s->sides[SKF_V]; y++)
        put(m->geometry, s->planes, (first + y) * in_cell + plane % in_cell,
            __builtin_complex(creal(line[y]), sign * cimag(line[y])));
}

static void put_slab(const maker *m, int slab, int x, const double complex *line, double sign)
{
    const skf_tower_screens *s = m->screens;
    for (int y = 0; y < SKF_SUBGRID; y++) {
        const double complex value = line[skf_coarse_pixel(s, SKF_V, y)] / (SKF_SUBGRID * SKF_SUBGRID);
        put(m->geometry, s->slabs, ((int64_t)slab * s->sides[SKF_U] + x) * SKF_SUBGRID + y,
            __builtin_complex(creal(value), sign * cimag(value)));
    }
}

/* Planes lie symmetrically in their slab, and slabs in their tower, so each screen has a conjugate twin. */
static void make_twins(void *context, int64_t index, int thread)
{
    const maker *m = context;
    const skf_geometry *g = m->geometry;
    const int planes = g->method.w.support, is_plane = index < planes / 2;
    const extension *u = &m->extensions[is_plane][SKF_U], *v = &m->extensions[is_plane][SKF_V];
    const int own = (int)(is_plane ? index : index - planes / 2), all = is_plane ? planes : g->method.height;
    const double levels = is_plane ? skf_tap_position(&g->method.w, own) : own - (all - 1) / 2.0;

    draft *d = &m->drafts[thread];
    for (int i = 0; i < u->nodes; i++)
        for (int j = 0; j < v->nodes; j++) {
            const double depth = skf_depth_at(&g->fov, u->directions[i], v->directions[j]) - g->middle_depth;
            const double phase = 2 * M_PI * depth * levels / g->levels_per_w;
            d->at_nodes[i][j] = __builtin_complex(cos(phase), sin(phase));
        }
    const int rank = separate(d, u, v, g->method.tower_error);
    for (int x = 0; x < m->screens->sides[SKF_U]; x++) {
        double complex line[SKF_SUBGRID] = {0};
        for (int k = 0; k < rank; k++)
            for (int y = 0; y < m->screens->sides[SKF_V]; y++)
                line[y] += times(d->factors[SKF_U][k][x], d->factors[SKF_V][k][y]);
        (is_plane ? put_plane : put_slab)(m, own, x, line, 1);
        (is_plane ? put_plane : put_slab)(m, all - 1 - own, x, line, -1);
    }
}

int64_t skf_tower_screens_bytes(const skf_geometry *g)
{
    return (int64_t)(g->method.w.support + g->method.height) * SKF_SUBGRID * SKF_SUBGRID * g->cell_bytes;
}

skf_status skf_tower_screens_make(skf_tower_screens *screens, const skf_geometry *g, skf_pool *pool)
{
    const int tasks = g->method.w.support / 2 + (g->method.height + 1) / 2;
    maker *m = skf_alloc(1, sizeof *m);
    draft *drafts = skf_alloc(skf_pool_threads(pool), sizeof *drafts);
    screens->planes = skf_alloc(skf_tower_screens_bytes(g), 1);
    const bool ready = m && drafts && screens->planes;
    if (ready) {
        m->geometry = g;
        m->screens = screens;
        m->drafts = drafts;
        for (int axis = SKF_U; axis <= SKF_V; axis++)
            screens->sides[axis] = g->fov.centre[axis] == 0 ? SKF_SUBGRID / 2 + 1 : SKF_SUBGRID;
        screens->slabs = (char *)screens->planes +
                         g->method.w.support * screens->sides[SKF_U] * screens->sides[SKF_V] * g->cell_bytes;
        skf_pool_for(pool, 4, prepare_extension, m);
        skf_pool_for(pool, tasks, make_twins, m);
    }
    skf_free(m);
    skf_free(drafts);
    return ready ? skf_ok() : skf_no_memory("the screens of the w-towers");
}

void skf_tower_screens_free(skf_tower_screens *screens)
{
    skf_free(screens->planes);
    screens->planes = NULL;
}
