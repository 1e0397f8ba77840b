/* Fitting the back end into device memory. The image, one whole plane, the planes under one kernel and one
 * slab are needed; more planes and slabs at a time only add speed. */
#include "plan/gpu/state.h"
#include "plan/gpu/tables.h"

enum {
    MOST_WINDOW = 12,
    MOST_SLABS = 256, /* enough to fill a large GPU */
};

static skf_gpu_array *upload_table(const skf_device_state *state, const void *table, int64_t bytes,
                                   const char *purpose)
{
    skf_gpu_array *array = skf_gpu_alloc(state->gpu, bytes, purpose);
    skf_bus_upload(&state->loads->bus, array, table, bytes);
    return array;
}

static skf_status upload_map(skf_device_state *state, const skf_tile_map *map, skf_gpu_planes *planes)
{
    *planes = (skf_gpu_planes){map, .grid = state->scalars.grid};
    planes->grid.ring_planes = 1;
    planes->grid.map_words = 2 * map->words;
    const int64_t per_plane = (int64_t)map->strips * planes->grid.map_words;
    skf_gpu_map_word *words = skf_alloc(map->planes * per_plane, sizeof *words);
    if (!words)
        return skf_no_memory("the map of tiles");
    for (int plane = 0; plane < map->planes; plane++) {
        const uint64_t *bits = skf_strip_bits(map, plane, 0);
        int32_t tiles = 0;
        for (int64_t i = 0; i < per_plane; i++) {
            const uint32_t occupied = (uint32_t)(bits[i / 2] >> 32 * (i % 2));
            words[plane * per_plane + i] = (skf_gpu_map_word){occupied, tiles};
            tiles += __builtin_popcount(occupied);
        }
        planes->grid.plane_cells = skf_max(planes->grid.plane_cells, (int64_t)tiles * SKF_TILE_CELLS);
    }
    planes->map = upload_table(state, words, map->planes * per_plane * sizeof *words, "the map of tiles");
    skf_free(words);
    return skf_ok();
}

static skf_status upload_corrections(skf_device_state *state)
{
    const skf_geometry *geometry = &state->problem->geometry;
    const int64_t *pixels = geometry->fov.pixels;
    const int64_t count = pixels[SKF_U] + pixels[SKF_V] + SKF_MAX_CORRECTION_TERMS;
    double *factors = skf_alloc(count, sizeof *factors), *next = factors;
    if (!factors)
        return skf_no_memory("the grid correction");
    for (int axis = SKF_U; axis <= SKF_V; axis++)
        for (int64_t pixel = 0; pixel < pixels[axis]; pixel++)
            *next++ = skf_pixel_correction(geometry, axis, pixel);
    memcpy(next, geometry->w.correction, sizeof geometry->w.correction);
    state->corrections = upload_table(state, factors, count * sizeof *factors, "the grid correction");
    skf_free(factors);
    return skf_ok();
}

/* A plane that is being summed keeps its place while the next is gridded. */
static int ring_planes(const skf_problem *problem, int window)
{
    const skf_geometry *geometry = &problem->geometry;
    return (int)skf_min(geometry->planes, geometry->w.design.support - 1 + window + problem->planes_travel);
}

/* Other programs may have taken memory since the device was opened, so only allocating tells what fits. */
static skf_status allocate_ring(skf_device_state *state, int64_t place_bytes, int most_planes)
{
    skf_gpu *gpu = state->gpu;
    const bool has_towers = skf_has_towers(&state->problem->geometry);
    const int64_t buckets = has_towers ? skf_max(state->loads->most_buckets, 1) : 1;
    int64_t slabs = skf_divide_up(buckets, skf_divide_up(buckets, MOST_SLABS));
    state->window = (int)skf_min(most_planes, MOST_WINDOW);
    for (;;) {
        state->ring.grid.ring_planes = ring_planes(state->problem, state->window);
        state->ring.tiles = skf_gpu_alloc(gpu, state->ring.grid.ring_planes * place_bytes, "the w planes");
        if (has_towers)
            skf_gpu_towers_size(&state->towers, slabs);
        if (skf_gpu_status(gpu).code != SKF_ERROR_MEMORY || (state->window == 1 && slabs == 1))
            break;
        skf_gpu_forgive_memory(gpu);
        skf_gpu_free(gpu, state->ring.tiles);
        state->window = (state->window + 1) / 2;
        slabs = (slabs + 1) / 2;
    }
    state->loads->scalars.grid = state->towers.scalars.grid = state->ring.grid;
    return skf_gpu_status(gpu);
}

static skf_status allocate(skf_device_state *state, int most_planes)
{
    skf_gpu *gpu = state->gpu;
    const skf_problem *problem = state->problem;
    const skf_geometry *geometry = &problem->geometry;
    state->fft =
        skf_gpu_fft_create(gpu, geometry->fov.precision, geometry->cells[SKF_V], geometry->cells[SKF_U], 1);
    SKF_TRY(skf_gpu_status(gpu));

    const int64_t place_bytes = state->ring.grid.plane_cells * geometry->cell_bytes;
    const int64_t own_bytes = state->own.grid.plane_cells * geometry->cell_bytes;
    SKF_TRY(skf_check_device_room(problem, state->plane_bytes + state->image_bytes + own_bytes +
                                               ring_planes(problem, 1) * place_bytes +
                                               skf_bytes_of_gpu_slab(geometry)));
    state->plane = skf_gpu_alloc(gpu, state->plane_bytes, "the plane to transform");
    state->image = skf_gpu_alloc(gpu, state->image_bytes, "the image");
    state->own.tiles = problem->planes_travel ? skf_gpu_alloc(gpu, own_bytes, "a sector") : NULL;
    SKF_TRY(skf_gpu_status(gpu));
    return allocate_ring(state, place_bytes, most_planes);
}

skf_status skf_device_take_planes(skf_device_state *state, int most_planes)
{
    const skf_problem *p = state->problem;
    state->plane_bytes = skf_plane_bytes(&p->geometry);
    state->image_bytes = skf_image_bytes(&p->geometry.fov);
    state->scalars = skf_describe_planes(&p->geometry);
    SKF_TRY(upload_map(state, p->grid_map, &state->ring));
    if (p->planes_travel)
        SKF_TRY(upload_map(state, p->all_map, &state->own));
    SKF_TRY(upload_corrections(state));
    if (skf_has_towers(&p->geometry))
        SKF_TRY(skf_gpu_towers_open(&state->towers, state->loads));
    state->expand = skf_find_grid_kernel(p, "expand_tiles");
    state->extract = skf_find_grid_kernel(p, "extract_tiles");
    state->project = skf_find_grid_kernel(p, "project_plane");
    state->lift = skf_find_grid_kernel(p, "lift_image");
    state->correct = skf_find_grid_kernel(p, "correct_image");
    return allocate(state, most_planes);
}
