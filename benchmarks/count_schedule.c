/* Counts, in one process, the work and the traffic of an image on many nodes, with the library's own
 * resampling, geometry, sort, tile maps, schedule and routing. Prints JSON for speed/scaling.py.
 *
 *     count_schedule UVW FREQUENCIES PIXELS SCALE NODES      (files of float64; the scale in radians) */
#include <stdlib.h>
#include <sys/mman.h>

#include <skyfold/plan.h>

#include "grid/choose.h"
#include "grid/coverage.h"
#include "grid/dispatch.h"
#include "grid/resample.h"
#include "plan/route.h"
#include "plan/transposition.h"
#include "runtime/memory.h"

enum {
    SECTOR_PLANES = 12, /* the largest size under w-stacking; memory is taken to suffice */
    MOST_NODES = 4096,
};

typedef struct node {
    skf_resampling slice;
    skf_problem problem;
    skf_thin thin;
} node;

typedef struct job {
    skf_geometry geometry;
    skf_block whole;
    node node[MOST_NODES];
    int nodes;
    skf_group group;
    skf_tile_map all, own; /* the second is of the node at hand */
    double *fft, *grid;    /* by plane: the cost of the transform, and of all nodes' gridding */
} job;

/* What a mode gives each node to do. */
typedef struct loads {
    double grid[MOST_NODES], fft[MOST_NODES], sent[MOST_NODES], received[MOST_NODES];
} loads;

static void need(skf_status status)
{
    if (status.code != SKF_OK) {
        fprintf(stderr, "count_schedule: %s\n", status.message);
        exit(1);
    }
}

static double *numbers(int64_t count)
{
    double *array = skf_alloc(count, sizeof(double));
    need(array ? skf_ok() : skf_no_memory("counts"));
    return array;
}

static const double *map_file(const char *path, int64_t *count)
{
    FILE *file = fopen(path, "rb");
    *count = file && fseek(file, 0, SEEK_END) == 0 ? ftell(file) / 8 : 0;
    const void *data =
        *count > 0 ? mmap(NULL, *count * 8, PROT_READ, MAP_PRIVATE, fileno(file), 0) : MAP_FAILED;
    if (file)
        fclose(file);
    need(data != MAP_FAILED ? skf_ok() : skf_fail(SKF_ERROR_INPUT, "cannot read %s", path));
    return data;
}

static skf_block slice_of(const job *j, int index)
{
    skf_block slice = j->whole;
    const int64_t first = skf_part_start(slice.rows, j->nodes, index);
    slice.rows = skf_part_start(slice.rows, j->nodes, index + 1) - first;
    slice.uvw += 3 * first;
    return slice;
}

/* Returns the cost of gridding these samples, and adds it to each plane's unless that is NULL. */
static double cost_of(const skf_geometry *g, const skf_sorted *sorted, double *by_plane)
{
    double total = 0;
    for (const skf_bucket *b = sorted->buckets; b < sorted->buckets + sorted->bucket_count; b++) {
        const double cost = skf_cpu_costs.bucket(&g->fov, &g->method, b->samples);
        total += cost * g->w.design.support;
        for (int tap = 0; tap < g->w.design.support && by_plane; tap++)
            by_plane[b->plane + tap] += cost;
    }
    return total;
}

static void survey_node(job *j, const skf_kernels *kernels, int index)
{
    const skf_geometry *g = &j->geometry;
    node *n = &j->node[index];
    skf_problem *p = &n->problem;
    *p = (skf_problem){*g, j->group.context, .group = j->group, .products = 1, .all_map = &j->all};
    need(skf_sort(&p->sorted, p->context->pool, g, kernels, n->slice.blocks, n->slice.resampled,
                  n->slice.block_count));
    if (skf_has_towers(g))
        need(skf_thin_open(&n->thin, p));
    p->group.index = index;
    p->group.count = j->nodes;
    cost_of(g, &p->sorted, j->grid);
    skf_tile_map_mark(&j->own, &j->group, g, &p->sorted);
    for (int64_t word = 0; word < (int64_t)j->own.planes * j->own.strips * j->own.words; word++)
        j->all.bits[word] |= j->own.bits[word];
}

static void load_link(loads *l, int from, int to, int64_t bytes)
{
    l->sent[from] += (double)bytes;
    l->received[to] += (double)bytes;
}

/* The rows that leave take `cost` to grid, which goes to their owners by their numbers of samples. */
static void load_rows(const skf_problem *p, const skf_thin *thin, const skf_schedule *schedule, double cost,
                      loads *l)
{
    static skf_parcel parcels[MOST_NODES];
    need(skf_route_count(&p->geometry, &p->sorted, thin, schedule, p->group.index, parcels));
    int64_t samples = 1;
    for (int owner = 0; owner < schedule->groups; owner++)
        samples += parcels[owner].samples;
    for (int owner = 0; owner < schedule->groups; owner++) {
        load_link(l, p->group.index, owner, skf_parcel_bytes(&p->geometry, &parcels[owner]));
        l->grid[owner] += cost * (double)parcels[owner].samples / (double)samples;
    }
}

static void load_node(job *j, skf_reduce_mode mode, const skf_schedule *schedule, int index, loads *l)
{
    const skf_geometry *g = &j->geometry;
    const skf_problem *p = &j->node[index].problem;
    const skf_sorted *staying = &p->sorted;
    if (mode == SKF_REDUCE_ROUTE) {
        load_rows(p, NULL, schedule, 0, l);
        return;
    }
    if (mode != SKF_REDUCE_RING && skf_has_towers(g)) {
        skf_thin *thin = &j->node[index].thin;
        need(skf_thin_deal(thin, p, schedule));
        staying = &thin->staying;
        load_rows(p, thin, schedule, cost_of(g, &p->sorted, NULL) - cost_of(g, staying, NULL), l);
    }
    l->grid[index] += cost_of(g, staying, NULL);
    skf_tile_map_mark(&j->own, &j->group, g, staying);
    for (int i = 0; i < schedule->rounds * j->nodes; i++)
        if (i % j->nodes != index && mode == SKF_REDUCE_RING)
            load_link(l, index, (index + 1) % j->nodes,
                      skf_tiles_in(&j->all, schedule->sectors[i]) * j->all.tile_bytes);
        else if (i % j->nodes != index)
            load_link(l, index, i % j->nodes,
                      skf_tiles_in(&j->own, schedule->sectors[i]) * j->own.tile_bytes);
}

/* The FFTs, and the way of the image to the first node: in swaths, or as a sum that leaves out zeros. */
static void load_owner(const job *j, skf_reduce_mode mode, const skf_schedule *schedule, int owner, loads *l)
{
    const int64_t image = owner > 0 ? skf_image_bytes(&j->geometry.fov) : 0;
    if (mode != SKF_REDUCE_STRIPS) {
        for (int i = owner; i < schedule->rounds * j->nodes; i += j->nodes)
            for (int plane = schedule->sectors[i].first; plane < schedule->sectors[i].end; plane++) {
                l->fft[owner] += j->fft[plane];
                l->grid[owner] += mode == SKF_REDUCE_ROUTE ? j->grid[plane] : 0;
            }
        load_link(l, owner, (owner + 1) % j->nodes, j->geometry.planes > 1 ? image : 0);
        return;
    }
    int64_t to[2 * MOST_NODES] = {0};
    skf_count_transposition(&j->node[owner].problem, schedule, to);
    for (int other = 0; other < j->nodes; other++)
        load_link(l, owner, other, to[other]);
    load_link(l, owner, 0, image / j->nodes);
    for (int plane = 0; plane < j->geometry.planes; plane++)
        l->fft[owner] += j->fft[plane] / j->nodes;
}

static void make_schedule(const job *j, skf_reduce_mode mode, skf_schedule *schedule)
{
    const skf_geometry *g = &j->geometry;
    const bool routed = mode == SKF_REDUCE_ROUTE;
    const int size = skf_has_towers(g) ? 1 : SECTOR_PLANES;
    double *work = numbers((int64_t)g->planes * j->all.strips);
    if (mode == SKF_REDUCE_STRIPS) {
        skf_weigh_strips(&j->node[0].problem, work);
        need(skf_schedule_strips(schedule, work, g->planes, j->all.strips, j->nodes, size));
    } else {
        for (int plane = 0; plane < g->planes; plane++)
            work[plane] = j->fft[plane] + routed * j->grid[plane];
        need(skf_schedule_make(schedule, routed ? SKF_DEAL_BY_GROUP : SKF_DEAL_BY_ROUND, work, g->planes,
                               j->nodes, size));
    }
    skf_free(work);
}

static double most(const double *by_node, int nodes)
{
    double found = 0;
    for (int i = 0; i < nodes; i++)
        found = fmax(found, by_node[i]);
    return found;
}

static double sum(const double *by_node, int nodes)
{
    double found = 0;
    for (int i = 0; i < nodes; i++)
        found += by_node[i];
    return found;
}

static void print_mode(job *j, const char *name, skf_reduce_mode mode, const char *after)
{
    skf_schedule schedule = {0};
    make_schedule(j, mode, &schedule);
    static loads l;
    l = (loads){0};
    for (int index = 0; index < j->nodes; index++) {
        schedule.home = index;
        load_node(j, mode, &schedule, index, &l);
        load_owner(j, mode, &schedule, index, &l);
    }
    printf("\"%s\": {\"grid\": %.6g, \"total_grid\": %.6g, \"fft\": %.6g, \"total_fft\": %.6g, "
           "\"busiest_bytes\": %.6g, \"total_bytes\": %.6g}%s",
           name, most(l.grid, j->nodes), sum(l.grid, j->nodes), most(l.fft, j->nodes), sum(l.fft, j->nodes),
           fmax(most(l.sent, j->nodes), most(l.received, j->nodes)), sum(l.sent, j->nodes), after);
    skf_schedule_free(&schedule);
}

/* As a plan would on so many ranks. Returns the samples before resampling. */
static int64_t choose(job *j, const skf_fov *fov, const skf_kernels *kernels)
{
    const double epsilon = 1e-4;
    skf_pool *pool = j->group.context->pool;
    static skf_occupancy occupancy;
    skf_coverage all, own;
    need(skf_find_coverage(pool, fov, &j->whole, 1, &all, &occupancy));
    all.slabs = skf_count_occupied(&occupancy);
    all.ranks = j->nodes;
    const int64_t samples = all.samples;
    for (int index = 0; index < j->nodes; index++) {
        const skf_block slice = slice_of(j, index);
        need(skf_find_coverage(pool, fov, &slice, 1, &own, &occupancy));
        all.ranks_slabs += skf_count_occupied(&occupancy);
        j->node[index].slice =
            (skf_resampling){fov, kernels, pool, SKF_RESAMPLING_SHARE * epsilon, samples, .room = INT64_MAX};
        need(skf_resampling_open(&j->node[index].slice, &slice, 1));
        all.samples -= j->node[index].slice.saved_samples;
    }
    need(skf_choose_geometry(&j->geometry, &skf_cpu_costs, fov, &all, (1 - SKF_RESAMPLING_SHARE) * epsilon,
                             false));
    return samples;
}

int main(int argc, char **argv)
{
    static job j;
    j.nodes = argc == 6 ? atoi(argv[5]) : 0;
    if (j.nodes < 1 || j.nodes > MOST_NODES) {
        fputs("usage: count_schedule UVW FREQUENCIES PIXELS SCALE NODES\n", stderr);
        return 2;
    }
    j.whole.uvw = map_file(argv[1], &j.whole.rows);
    j.whole.rows /= 3;
    j.whole.frequencies = map_file(argv[2], &j.whole.channels);
    const int64_t pixels = atoll(argv[3]);
    const double scale = atof(argv[4]);
    const skf_fov fov = {{pixels, pixels}, {scale, scale}, .column = {1, 0, 2}, .sign = {-1, 1, 1}};

    skf_context *context = NULL;
    const skf_kernels *kernels = NULL;
    const skf_geometry *g = &j.geometry;
    need(skf_context_create(NULL, NULL, &context));
    need(skf_group_open(&j.group, context, false));
    need(skf_pick_kernels(fov.precision, &kernels));
    const int64_t samples = choose(&j, &fov, kernels);
    need(skf_tile_map_blank(&j.all, &j.group, g, g->planes));
    need(skf_tile_map_blank(&j.own, &j.group, g, g->planes));
    j.fft = numbers(g->planes);
    j.grid = numbers(g->planes);
    for (int index = 0; index < j.nodes; index++)
        survey_node(&j, kernels, index);
    skf_tile_map_count(&j.all, g->planes);
    for (int plane = 0; plane < g->planes; plane++)
        j.fft[plane] = skf_cpu_costs.transform(&fov, g->cells, skf_occupied_strips(&j.all, plane) * SKF_TILE);

    printf("{\"nodes\": %d, \"samples\": %.6g, \"planes\": %d, \"modes\": {", j.nodes, (double)samples,
           g->planes);
    print_mode(&j, "ring", SKF_REDUCE_RING, ", ");
    print_mode(&j, "fused", SKF_REDUCE_FUSED, ", ");
    print_mode(&j, "strips", SKF_REDUCE_STRIPS, ", ");
    print_mode(&j, "route", SKF_REDUCE_ROUTE, "}}\n");
    return 0;
}
