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
#include "plan/tile_map.h"
#include "runtime/memory.h"

enum {
    SECTOR_PLANES = 12, /* the largest size under w-stacking; memory is taken to suffice */
    MOST_NODES = 4096,
};

typedef struct job {
    skf_geometry geometry;
    skf_block whole;
    skf_resampling slices[MOST_NODES];
    int nodes;
    skf_group group;
    skf_tile_map all;
    double *tiles, *work; /* [node][plane] */
    double *fft, *grid;   /* by plane: the cost of the transform, and of all nodes' gridding */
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

static skf_block slice_of(const job *j, int node)
{
    skf_block slice = j->whole;
    const int64_t first = skf_part_start(slice.rows, j->nodes, node);
    slice.rows = skf_part_start(slice.rows, j->nodes, node + 1) - first;
    slice.uvw += 3 * first;
    return slice;
}

static void survey_node(job *j, const skf_kernels *kernels, int node)
{
    const skf_geometry *g = &j->geometry;
    const skf_resampling *slice = &j->slices[node];
    skf_sorted sorted = {0};
    skf_tile_map own;
    need(skf_sort(&sorted, j->group.context->pool, g, kernels, slice->blocks, slice->resampled,
                  slice->block_count, false));
    need(skf_tile_map_of_group(&own, &j->group, g, &sorted));
    for (int64_t i = 0; i < sorted.bucket_count; i++)
        for (int plane = sorted.buckets[i].plane, tap = 0; tap < g->w.design.support; tap++) {
            const double cost = skf_bucket_cost(&g->fov, &g->method, sorted.buckets[i].samples);
            j->work[node * g->planes + plane + tap] += cost;
            j->grid[plane + tap] += cost;
        }
    for (int plane = 0; plane < g->planes; plane++)
        j->tiles[node * g->planes + plane] = (double)skf_tiles_between(&own, plane, plane + 1);
    for (int64_t word = 0; word < (int64_t)own.planes * own.strips * own.words; word++)
        j->all.bits[word] |= own.bits[word];
    skf_tile_map_free(&own, &j->group);
    skf_sorted_free(&sorted);
}

static void load_plane(const job *j, skf_reduce_mode mode, int plane, int owner, loads *l)
{
    const skf_geometry *g = &j->geometry;
    const double tile_bytes = SKF_TILE_CELLS * g->cell_bytes;
    l->fft[owner] += j->fft[plane];
    for (int node = 0; node < j->nodes; node++) {
        l->grid[mode == SKF_REDUCE_ROUTE ? owner : node] += j->work[node * g->planes + plane];
        if (node == owner || mode == SKF_REDUCE_ROUTE)
            continue;
        const bool fused = mode == SKF_REDUCE_FUSED;
        const double tiles =
            fused ? j->tiles[node * g->planes + plane] : (double)skf_tiles_between(&j->all, plane, plane + 1);
        l->sent[node] += tiles * tile_bytes;
        l->received[fused ? owner : (node + 1) % j->nodes] += tiles * tile_bytes;
    }
}

static void load_routes(const job *j, const skf_schedule *schedule, loads *l)
{
    static skf_parcel parcels[MOST_NODES];
    for (int node = 0; node < j->nodes; node++) {
        const skf_resampling *slice = &j->slices[node];
        need(skf_route_count(&j->geometry,
                             &(skf_sorted){.blocks = slice->blocks,
                                           .block_count = slice->block_count,
                                           .resampled = slice->resampled},
                             NULL, schedule, node, parcels));
        for (int owner = 0; owner < j->nodes; owner++) {
            l->sent[node] += (double)skf_parcel_bytes(&j->geometry, &parcels[owner]);
            l->received[owner] += (double)skf_parcel_bytes(&j->geometry, &parcels[owner]);
        }
    }
}

static double most(const double *by_node, int nodes)
{
    double found = 0;
    for (int node = 0; node < nodes; node++)
        found = fmax(found, by_node[node]);
    return found;
}

static double sum(const double *by_node, int nodes)
{
    double found = 0;
    for (int node = 0; node < nodes; node++)
        found += by_node[node];
    return found;
}

static void print_mode(const job *j, const char *name, skf_reduce_mode mode)
{
    const skf_geometry *g = &j->geometry;
    const bool routed = mode == SKF_REDUCE_ROUTE;
    double *work = numbers(g->planes);
    for (int plane = 0; plane < g->planes; plane++)
        work[plane] = j->fft[plane] + routed * j->grid[plane];
    skf_schedule schedule = {0};
    need(skf_schedule_make(&schedule, routed ? SKF_DEAL_BY_GROUP : SKF_DEAL_BY_ROUND, work, g->planes,
                           j->nodes, skf_has_towers(g) ? 1 : SECTOR_PLANES));
    static loads l;
    l = (loads){0};
    for (int i = 0; i < schedule.rounds * j->nodes; i++)
        for (int plane = schedule.sectors[i].first; plane < schedule.sectors[i].end; plane++)
            load_plane(j, mode, plane, i % j->nodes, &l);
    if (routed)
        load_routes(j, &schedule, &l);
    printf("\"%s\": {\"grid\": %.6g, \"total_grid\": %.6g, \"fft\": %.6g, \"total_fft\": %.6g, "
           "\"busiest_bytes\": %.6g, \"total_bytes\": %.6g}%s",
           name, most(l.grid, j->nodes), sum(l.grid, j->nodes), most(l.fft, j->nodes), sum(l.fft, j->nodes),
           fmax(most(l.sent, j->nodes), most(l.received, j->nodes)), sum(l.sent, j->nodes),
           routed ? "}}\n" : ", ");
    skf_schedule_free(&schedule);
    skf_free(work);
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
    for (int node = 0; node < j->nodes; node++) {
        const skf_block slice = slice_of(j, node);
        need(skf_find_coverage(pool, fov, &slice, 1, &own, &occupancy));
        all.ranks_slabs += skf_count_occupied(&occupancy);
        j->slices[node] =
            (skf_resampling){fov, kernels, pool, SKF_RESAMPLING_SHARE * epsilon, samples, .room = INT64_MAX};
        need(skf_resampling_open(&j->slices[node], &slice, 1));
        all.samples -= j->slices[node].saved_samples;
    }
    need(skf_choose_geometry(&j->geometry, fov, &all, (1 - SKF_RESAMPLING_SHARE) * epsilon, false));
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
    j.tiles = numbers(j.nodes * g->planes);
    j.work = numbers(j.nodes * g->planes);
    j.fft = numbers(g->planes);
    j.grid = numbers(g->planes);
    for (int node = 0; node < j.nodes; node++)
        survey_node(&j, kernels, node);
    skf_tile_map_count(&j.all, g->planes);
    for (int plane = 0; plane < g->planes; plane++)
        j.fft[plane] = skf_transform_cost(&fov, g->cells, skf_occupied_strips(&j.all, plane) * SKF_TILE);

    printf("{\"nodes\": %d, \"samples\": %.6g, \"planes\": %d, \"image_bytes\": %.6g, "
           "\"modes\": {",
           j.nodes, (double)samples, g->planes, 4.0 * (double)(pixels * pixels));
    print_mode(&j, "ring", SKF_REDUCE_RING);
    print_mode(&j, "fused", SKF_REDUCE_FUSED);
    print_mode(&j, "route", SKF_REDUCE_ROUTE);
    return 0;
}
