/* Describing the plan's geometry to the kernels. */
#include "plan/gpu/state.h"

extern const skf_gpu_program skf_gpu_program_grid;

static skf_gpu_array *upload_table(skf_gpu *gpu, const void *table, int64_t bytes, const char *purpose)
{
    skf_gpu_array *array = skf_gpu_alloc(gpu, bytes, purpose);
    skf_gpu_upload(gpu, SKF_GPU_COPY, array, 0, table, bytes);
    skf_gpu_wait(gpu, SKF_GPU_COPY);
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
    planes->map =
        upload_table(state->gpu, words, map->planes * per_plane * sizeof *words, "the map of tiles");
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
    state->corrections = upload_table(state->gpu, factors, count * sizeof *factors, "the grid correction");
    skf_free(factors);
    return skf_ok();
}

static skf_gpu_array *upload_polynomials(skf_gpu *gpu, const skf_geometry *geometry)
{
    char table[2 * SKF_MAX_TAP_TERMS * SKF_MAX_SUPPORT * sizeof(double)], *end = table;
    const bool single = geometry->fov.precision == SKF_PRECISION_SINGLE;
    const size_t row_bytes = SKF_MAX_SUPPORT * (single ? sizeof(float) : sizeof(double));
    for (const skf_tap_table *taps = &geometry->taps[SKF_V]; taps <= &geometry->taps[SKF_W]; taps++)
        for (int term = 0; term < taps->terms; term++, end += row_bytes)
            memcpy(end, single ? (const void *)taps->in_float[term] : taps->in_double[term], row_bytes);
    return upload_table(gpu, table, end - table, "the kernels");
}

static skf_status upload_frequencies(skf_device_state *state)
{
    const skf_sorted *sorted = &state->problem->sorted;
    int64_t count = 0;
    for (const skf_block *block = sorted->blocks; block < sorted->blocks + sorted->block_count; block++)
        count = skf_max(count, block->frequencies - sorted->frequencies + block->channels);
    if (count > INT32_MAX)
        return skf_fail(SKF_ERROR_ARGUMENT, "a rank's blocks have %lld channels in all; a GPU takes %d",
                        (long long)count, INT32_MAX);
    state->grid.frequencies =
        upload_table(state->gpu, sorted->frequencies, count * sizeof(double), "the frequencies");
    return skf_ok();
}

static skf_gpu_plane_scalars describe_planes(const skf_geometry *geometry)
{
    const skf_fov *fov = &geometry->fov;
    return (skf_gpu_plane_scalars){
        .grid.cells = {geometry->cells[SKF_U], geometry->cells[SKF_V]},
        .grid.tiles = {geometry->tiles[SKF_U], geometry->tiles[SKF_V]},
        .scale = {fov->scale[SKF_U], fov->scale[SKF_V]},
        .centre = {fov->centre[SKF_U], fov->centre[SKF_V]},
        .slope = {fov->slope[SKF_U], fov->slope[SKF_V]},
        .middle_depth = geometry->middle_depth,
        .depth_to_unit = 2 * geometry->w.design.oversampling * geometry->w_step,
        .pixels = {(int32_t)fov->pixels[SKF_U], (int32_t)fov->pixels[SKF_V]},
        .flat = fov->flat,
        .divide_by_n = fov->divide_by_n,
        .correction_terms = geometry->w.correction_terms,
    };
}

static skf_gpu_batch_scalars describe_samples(const skf_geometry *geometry)
{
    const skf_fov *fov = &geometry->fov;
    const int span = SKF_TILE + geometry->uv.design.support - 1;
    const int threads_per_row = (int)skf_divide_up(span, SKF_GRID_CELLS);
    return (skf_gpu_batch_scalars){
        .scale = {fov->scale[SKF_U], fov->scale[SKF_V]},
        .least_w = geometry->least_w,
        .planes_per_w = geometry->levels_per_w,
        .turns = {fov->centre[SKF_U], fov->centre[SKF_V], geometry->middle_depth},
        .support_uv = geometry->uv.design.support,
        .support_w = geometry->w.design.support,
        .terms_uv = geometry->uv.tap_terms,
        .terms_w = geometry->w.tap_terms,
        .threads_per_row = threads_per_row,
        .cell_slices = (int32_t)skf_divide_up(span * threads_per_row, SKF_GRID_THREADS),
        .plane_slices = (int32_t)skf_divide_up(geometry->w.design.support, SKF_GRID_PLANES),
    };
}

static const skf_gpu_kernel *find_kernel(const skf_device_state *state, const char *name)
{
    return skf_gpu_kernel_find(state->gpu, &skf_gpu_program_grid, state->problem->geometry.fov.precision,
                               name);
}

skf_status skf_device_load_tables(skf_device_state *state)
{
    const skf_geometry *geometry = &state->problem->geometry;
    state->plane_bytes = (int64_t)geometry->cells[SKF_U] * geometry->cells[SKF_V] * geometry->cell_bytes;
    state->image_bytes = skf_image_bytes(&geometry->fov);
    state->scalars = describe_planes(geometry);
    SKF_TRY(upload_map(state, state->problem->grid_map, &state->ring));
    if (state->problem->planes_travel)
        SKF_TRY(upload_map(state, state->problem->all_map, &state->own));
    SKF_TRY(upload_corrections(state));
    SKF_TRY(upload_frequencies(state));

    state->grid.scalars = describe_samples(geometry);
    state->grid.polynomials = upload_polynomials(state->gpu, geometry);
    state->grid.map = state->ring.map;
    state->degrid = state->grid;
    state->grid.kernel = find_kernel(state, "grid_samples");
    state->degrid.kernel = find_kernel(state, "degrid_samples");
    state->expand = find_kernel(state, "expand_tiles");
    state->extract = find_kernel(state, "extract_tiles");
    state->project = find_kernel(state, "project_plane");
    state->lift = find_kernel(state, "lift_image");
    state->correct = find_kernel(state, "correct_image");
    return skf_gpu_status(state->gpu);
}
