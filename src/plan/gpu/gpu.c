/* The back end on GPUs. Planes stay on the device unless the driver asks for them, and the samples are the
 * held load's.
 *
 * Samples come in order of their first plane, so a plane is complete as soon as its own have been gridded.
 * Once it has been transformed or sent, its place in the ring goes to a later plane. Each function waits for
 * the device, so that the work's time counts for its stage. */
#include "plan/gpu/state.h"

static skf_status open_gpu(skf_problem *problem, int *most_planes, void **opaque)
{
    skf_device_state *state = *opaque = skf_alloc(1, sizeof *state);
    if (!state)
        return skf_no_memory("the plan");
    *state = (skf_device_state){problem, problem->gpu, .own_plane = -1, .loads = problem->loads};
    SKF_TRY(skf_device_take_planes(state, *most_planes));
    *most_planes = state->window;
    return skf_gpu_wait(state->gpu, SKF_GPU_COMPUTE);
}

static skf_host_needs count_needs(const void *opaque, const skf_schedule *schedule)
{
    (void)schedule;
    const skf_device_state *state = opaque;
    return (skf_host_needs){.of_rank = SKF_BUS_LANES * state->loads->bus.lane_bytes};
}

/* Where a plane's tiles lie. */
static skf_gpu_sum place_of(const skf_device_state *state, const skf_gpu_planes *planes, int plane)
{
    const skf_geometry *geometry = &state->problem->geometry;
    return (skf_gpu_sum){
        .array = planes->tiles,
        .offset = plane % planes->grid.ring_planes * planes->grid.plane_cells * geometry->cell_bytes,
        .count = 2 * skf_tiles_between(planes->host_map, plane, plane + 1) * SKF_TILE_CELLS,
        .precision = geometry->fov.precision,
    };
}

static int64_t bytes_of(const skf_gpu_planes *planes, int plane)
{
    return skf_tiles_between(planes->host_map, plane, plane + 1) * planes->host_map->tile_bytes;
}

/* Copies a plane to or from the host, if that is where the tiles are wanted. */
static void copy_plane(const skf_device_state *state, const skf_gpu_planes *planes, const skf_tiles *tiles,
                       int plane, bool to_host)
{
    const int64_t offset = place_of(state, planes, plane).offset, bytes = bytes_of(planes, plane);
    if (!tiles->memory || bytes == 0)
        return;
    if (to_host)
        skf_gpu_download(state->gpu, SKF_GPU_COMPUTE, skf_strip_of(tiles, plane, 0), planes->tiles, offset,
                         bytes);
    else
        skf_gpu_upload(state->gpu, SKF_GPU_COMPUTE, planes->tiles, offset, skf_strip_of(tiles, plane, 0),
                       bytes);
}

static void correct_image(const skf_device_state *state, skf_gpu_span from, skf_gpu_span to, bool adds)
{
    skf_gpu_plane_scalars scalars = state->scalars;
    scalars.first_from = from.first;
    scalars.first_to = to.first;
    scalars.adds = adds;
    skf_gpu_launch_each(state->gpu, SKF_GPU_COMPUTE, state->correct,
                        (int64_t)scalars.pixels[SKF_U] * scalars.pixels[SKF_V],
                        SKF_GPU_ARGUMENTS(scalars, state->corrections, from.array, to.array));
}

static void begin(void *opaque, const skf_pass *pass)
{
    skf_device_state *state = opaque;
    const skf_gpu_span own = {.array = state->image};
    if (pass->way == SKF_TO_IMAGE) {
        skf_gpu_zero(state->gpu, SKF_GPU_COMPUTE, state->image, 0, state->image_bytes);
        return;
    }
    if (!pass->device_image.array)
        skf_bus_upload(&state->loads->bus, state->image, pass->images[0], state->image_bytes);
    correct_image(state, pass->device_image.array ? pass->device_image : own, own, false);
}

static skf_status end(void *opaque, const skf_pass *pass)
{
    skf_device_state *state = opaque;
    const skf_gpu_span own = {.array = state->image};
    if (pass->way == SKF_TO_IMAGE && pass->device_image.array) {
        correct_image(state, own, pass->device_image, true);
    } else if (pass->way == SKF_TO_IMAGE) {
        correct_image(state, own, own, false);
        skf_bus_start_download(&state->loads->bus, state->image, state->image_bytes);
        skf_bus_take(&state->loads->bus, pass->images[0], state->image_bytes, true,
                     state->problem->geometry.fov.precision);
    }
    return skf_gpu_status(state->gpu);
}

/* Grids or degrids the samples whose first plane is from `first` to `end`. */
static void meet_samples(skf_device_state *state, const skf_pass *pass, int first, int end)
{
    const int64_t *buckets = state->loads->first_of_plane;
    if (skf_has_towers(&state->problem->geometry))
        skf_gpu_towers_take(&state->towers, pass, buckets[first], buckets[end], state->ring.map,
                            state->ring.tiles);
    else
        skf_loads_meet(state->loads, pass, buckets[first], buckets[end], state->ring.map, state->ring.tiles);
}

static void grid(void *opaque, const skf_pass *pass, const skf_tiles *tiles)
{
    skf_device_state *state = opaque;
    const skf_geometry *geometry = &state->problem->geometry;
    const int reach = geometry->w.design.support - 1;
    for (int first = tiles->planes.first; first < tiles->planes.end; first += state->window) {
        const int end = (int)skf_min(first + state->window, tiles->planes.end);
        /* The planes that these samples are the first to reach. */
        for (int plane = first ? first + reach : 0; plane < skf_min(end + reach, geometry->planes); plane++)
            if (bytes_of(&state->ring, plane) > 0)
                skf_gpu_zero(state->gpu, SKF_GPU_COMPUTE, state->ring.tiles,
                             place_of(state, &state->ring, plane).offset, bytes_of(&state->ring, plane));
        meet_samples(state, pass, first, end);
        for (int plane = first; plane < end; plane++)
            copy_plane(state, &state->ring, tiles, plane, true);
    }
    skf_gpu_wait(state->gpu, SKF_GPU_COMPUTE);
}

/* A sample is degridded when the last of its planes has come. */
static void degrid(void *opaque, const skf_pass *pass, const skf_tiles *tiles)
{
    skf_device_state *state = opaque;
    const int reach = state->problem->geometry.w.design.support - 1;
    for (int first = tiles->planes.first; first < tiles->planes.end; first += state->window) {
        const int end = (int)skf_min(first + state->window, tiles->planes.end);
        for (int plane = first; plane < end; plane++)
            copy_plane(state, &state->ring, tiles, plane, false);
        meet_samples(state, pass, (int)skf_max(first - reach, 0), (int)skf_max(end - reach, 0));
    }
    skf_gpu_wait(state->gpu, SKF_GPU_COMPUTE);
}

static void transform(void *opaque, const skf_pass *pass, const skf_tiles *tiles)
{
    skf_device_state *state = opaque;
    skf_gpu *gpu = state->gpu;
    const skf_geometry *geometry = &state->problem->geometry;
    const int64_t pixels = geometry->fov.pixels[SKF_U] * geometry->fov.pixels[SKF_V];
    const int64_t tile_count = (int64_t)geometry->tiles[SKF_U] * geometry->tiles[SKF_V];
    for (int plane = tiles->planes.first; plane < tiles->planes.end; plane++) {
        const skf_gpu_planes *planes =
            tiles->memory || plane == state->own_plane ? &state->own : &state->ring;
        if (bytes_of(planes, plane) == 0)
            continue;
        skf_gpu_plane_scalars scalars = state->scalars;
        scalars.grid = planes->grid;
        scalars.plane = plane;
        scalars.w = geometry->first_w + plane * geometry->w_step;
        const skf_gpu_arguments *of_tiles =
            SKF_GPU_ARGUMENTS(scalars, planes->map, planes->tiles, state->plane);
        const skf_gpu_arguments *of_pixels = SKF_GPU_ARGUMENTS(scalars, state->plane, state->image);
        if (pass->way == SKF_TO_IMAGE) {
            copy_plane(state, planes, tiles, plane, false);
            skf_gpu_launch(gpu, SKF_GPU_COMPUTE, state->expand, tile_count, of_tiles);
            skf_gpu_fft_run(gpu, SKF_GPU_COMPUTE, state->fft, state->plane, +1);
            skf_gpu_launch_each(gpu, SKF_GPU_COMPUTE, state->project, pixels, of_pixels);
        } else {
            skf_gpu_zero(gpu, SKF_GPU_COMPUTE, state->plane, 0, state->plane_bytes);
            skf_gpu_launch_each(gpu, SKF_GPU_COMPUTE, state->lift, pixels, of_pixels);
            skf_gpu_fft_run(gpu, SKF_GPU_COMPUTE, state->fft, state->plane, -1);
            skf_gpu_launch(gpu, SKF_GPU_COMPUTE, state->extract, tile_count, of_tiles);
            copy_plane(state, planes, tiles, plane, true);
        }
    }
    state->own_plane = -1;
    skf_gpu_wait(gpu, SKF_GPU_COMPUTE);
    if (tiles->memory && pass->way == SKF_TO_IMAGE)
        skf_group_zero(&state->problem->group, tiles->memory, skf_tiles_bytes(tiles));
}

static skf_gpu_sum summand(void *opaque, int plane, bool is_own)
{
    skf_device_state *state = opaque;
    const skf_gpu_sum in_ring = place_of(state, &state->ring, plane);
    if (!is_own)
        return in_ring;
    skf_gpu_copy(state->gpu, SKF_GPU_COMPUTE, state->own.tiles, 0, in_ring.array, in_ring.offset,
                 bytes_of(&state->ring, plane));
    state->own_plane = plane;
    return place_of(state, &state->own, plane);
}

const skf_back_end skf_gpu_back_end = {
    .products = 1,
    .open = open_gpu,
    .close = skf_free, /* what is on the device goes when that is closed */
    .needs = count_needs,
    .begin = begin,
    .end = end,
    .grid = grid,
    .degrid = degrid,
    .transform = transform,
    .summand = summand,
};
