/* Making a scatter: who forms a group, how large blocks and strips are, and where they lie in memory. */
#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>

#include "runtime/numbers.h"
#include "solar/scatter/state.h"

void(skf_scatter_options_init)(skf_scatter_options *options)
{
    SKF_SIZED_START(options, observer);
    options->frames = 1;
}

static skf_status check_range(const char *name, int64_t value, int64_t least, int64_t most)
{
    if (value >= least && value <= most)
        return skf_ok();
    return skf_fail(SKF_ERROR_ARGUMENT, "the %s is %" PRId64 ", and must be from %" PRId64 " to %" PRId64,
                    name, value, least, most);
}

static skf_status take_options(skf_scatter_options *options, const skf_scatter_options *given)
{
    SKF_TRY(SKF_SIZED_TAKE(skf_scatter_options, options, given));
    SKF_TRY(check_range("width", options->width, 1, SKF_SCATTER_MAX_SIDE));
    SKF_TRY(check_range("height", options->height, 1, SKF_SCATTER_MAX_SIDE));
    SKF_TRY(check_range("number of frames", options->frames, 1, SKF_SCATTER_MAX_FRAMES));
    SKF_TRY(check_range("side of a tile", options->tile, 1, SKF_SCATTER_MAX_SIDE));
    SKF_TRY(check_range("overlap", options->overlap, 0, options->tile - 1 - options->tile / 16));
    SKF_TRY(check_range("margin", options->margin, 0, options->overlap / 2));
    SKF_TRY(check_range("scatter mode", options->mode, SKF_SCATTER_TREE, SKF_SCATTER_FLAT));
    SKF_TRY(check_range("number of threads", options->threads, 0, SKF_MAX_THREADS));
    return check_range("memory", options->memory, 0, INT64_MAX);
}

static skf_status form_groups(skf_scatter *scatter)
{
    skf_context *context = scatter->context;
    const skf_team_layout *team = context->layout;
    scatter->by_node =
        scatter->options.mode == SKF_SCATTER_TREE && !scatter->gpu && team->ranks > team->nodes;
    scatter->member = scatter->by_node ? team->node_rank : 0;
    scatter->members = scatter->by_node ? team->node_ranks : 1;
    scatter->group = scatter->by_node ? team->node : team->rank;
    scatter->groups = scatter->by_node ? team->nodes : team->ranks;
    scatter->holds_strip = scatter->group == 0;
    scatter->workers = SKF_TAKE(&scatter->arena, scatter->groups, int32_t);
    scatter->slots = SKF_TAKE(&scatter->arena, scatter->groups, int32_t);
    SKF_TRY(skf_agree(context, skf_arena_status(&scatter->arena, "the scatter")));
    if (scatter->groups > 1)
        SKF_TRY(skf_team_split(context->team, scatter->member == 0 ? 0 : -1, &scatter->roots));
    scatter->workers[scatter->group] = scatter->info.threads;
    return skf_allreduce(context->team, scatter->workers, scatter->workers, scatter->groups, SKF_INT32,
                         SKF_SUM);
}

/* A block keeps a whole group busy, and is long enough for the overlap sent twice to be a small part of it.
 * Beyond that, more blocks balance the groups better. A GPU wants as much as it can get. */
static skf_status size_blocks(skf_scatter *scatter)
{
    const skf_scatter_options *options = &scatter->options;
    skf_tile_layout *layout = &scatter->layout;
    const int64_t tile_floats = layout->frames * skf_layout_tile_pixels(layout);
    const int64_t most_floats = INT64_C(1) << 26; /* in a block of several tiles */
    if (scatter->groups > 1 && tile_floats > INT_MAX)
        return skf_fail(SKF_ERROR_ARGUMENT,
                        "the frames of one tile take %.1f MiB, more than the 8 GiB that a message holds; "
                        "take smaller tiles",
                        skf_mib(tile_floats * 4));
    int64_t workers = scatter->gpu ? scatter->info.threads : 1;
    for (int group = 1; !scatter->gpu && group < scatter->groups; group++)
        workers = skf_max(workers, scatter->workers[group]);
    const int64_t for_overlap =
        scatter->gpu ? layout->x.count : 8 * options->overlap / (options->tile - options->overlap);
    const int64_t for_balance = layout->x.count * layout->y.count / (8 * (int64_t)scatter->groups);
    int64_t tiles =
        options->mode == SKF_SCATTER_FLAT ? 1 : skf_max(workers, skf_min(for_overlap, for_balance));
    tiles = skf_min(tiles, most_floats / tile_floats);
    if (scatter->gpu) {
        const int64_t room =
            skf_min(skf_gpu_room(scatter->gpu) / 4 * 3, skf_gpu_get_info(scatter->gpu)->largest_array);
        tiles = skf_min(tiles, room / skf_scatter_gpu_bytes_per_tile(scatter));
    }
    SKF_TRY(skf_combine_counts(scatter->context, &tiles, 1, SKF_MIN));
    layout->blocks_in_row = skf_divide_up(layout->x.count, skf_max(tiles, 1));

    const int64_t fewest_tiles = layout->x.count / layout->blocks_in_row;
    scatter->slots[0] = 1;
    for (int group = 1; group < scatter->groups; group++) {
        const int64_t at_work = scatter->gpu ? 1 : skf_divide_up(scatter->workers[group], fewest_tiles);
        scatter->slots[group] = (int32_t)skf_min(at_work + 1, SKF_MAX_TAG);
    }
    return skf_ok();
}

/* The next part of a region that has `*used` bytes taken; NULL while there is no `base`. */
static void *next_part(char *base, int64_t *used, int64_t count, int64_t size)
{
    void *part = base ? base + *used : NULL;
    *used += skf_round_up(count * size, 64);
    return part;
}

/* Points into the group's region, if that is there yet, and returns its size. */
static int64_t lay_out_region(skf_scatter *scatter)
{
    const skf_tile_layout *layout = &scatter->layout;
    const int64_t rows = scatter->rows_in_strip, width = layout->x.length,
                  pixels = skf_layout_result_floats(layout);
    const int slots = scatter->slots[scatter->group];
    char *base = scatter->region;
    int64_t used = 0;
    scatter->queue = next_part(base, &used, 1, skf_tile_queue_bytes(slots, layout->y.count));
    if (scatter->holds_strip) {
        const int64_t frame_rows = skf_tile_axis_longest_span(&layout->y, rows);
        scatter->is_stitched = next_part(base, &used, rows * layout->blocks_in_row, sizeof(bool));
        scatter->frames = next_part(base, &used, layout->frames * frame_rows * width, sizeof(float));
        scatter->results = next_part(base, &used, rows * layout->x.count * pixels, sizeof(float));
        scatter->image = next_part(base, &used, layout->planes * layout->y.length * width, sizeof(float));
    } else if (!scatter->gpu) { /* a device has buffers of its own */
        for (skf_block_buffers *next = scatter->buffers; next < scatter->buffers + slots; next++) {
            next->frames = next_part(base, &used, skf_layout_block_floats(layout), sizeof(float));
            next->results = next_part(base, &used, skf_layout_block_tiles(layout) * pixels, sizeof(float));
            next->stitched = next_part(base, &used, skf_layout_block_tiles(layout) * pixels, sizeof(float));
        }
    }
    return used;
}

/* On the root. Sets the most tile rows that fit beside the blocks in flight. */
static skf_status size_strips(skf_scatter *scatter)
{
    const skf_context *context = scatter->context;
    int64_t blocks = 0;
    for (int group = 1; group < scatter->groups; group++) {
        const bool shares_node = !scatter->by_node && context->layout->node_of[group] == 0;
        blocks += (int64_t)scatter->slots[group] * (shares_node ? 2 : 1);
    }
    const int64_t in_flight = blocks * skf_layout_block_floats(&scatter->layout) * (int64_t)sizeof(float);
    const int64_t budget = context->is_bound_given
                               ? skf_room(context)
                               : skf_min(skf_room(context), skf_memory_available() / 4 * 3);
    int64_t needed = 0;
    for (scatter->rows_in_strip = scatter->layout.y.count; scatter->rows_in_strip > 0;
         scatter->rows_in_strip--)
        if ((needed = lay_out_region(scatter) + in_flight) <= budget)
            return skf_ok();
    return skf_fail(SKF_ERROR_MEMORY,
                    "the image, one row of tiles and what the threads hold of %" PRId64
                    " frames need %.1f MiB, and only %.1f MiB may be "
                    "used; allow more memory, or take smaller tiles, fewer threads or fewer frames",
                    scatter->layout.frames, ceil(skf_mib(needed + context->reserved)),
                    skf_mib(budget + context->reserved));
}

/* Shared memory may be far smaller than the node's, as in a container, so strips shrink until they fit. */
static skf_status allocate_region(skf_scatter *scatter)
{
    if (!scatter->by_node) {
        scatter->region = skf_alloc(lay_out_region(scatter), 1);
        return skf_agree_on_memory(scatter->context, scatter->region, "the frames");
    }
    for (;; scatter->rows_in_strip /= 2) {
        const skf_status status =
            skf_team_alloc_common(scatter->context->team, lay_out_region(scatter), &scatter->region);
        if (status.code != SKF_ERROR_MEMORY)
            return status;
        if (scatter->rows_in_strip == 1)
            return skf_fail(SKF_ERROR_MEMORY, "%.400s; the flat scatter needs no shared memory",
                            status.message);
    }
}

static skf_status set_up(skf_scatter *scatter, int planes)
{
    skf_context *context = scatter->context;
    const skf_scatter_options *options = &scatter->options;
    const int threads = skf_pool_threads(context->pool);
    const skf_tile_axis x =
        skf_tile_axis_cut(options->width, options->tile, options->overlap, options->margin);
    const skf_tile_axis y =
        skf_tile_axis_cut(options->height, options->tile, options->overlap, options->margin);
    scatter->layout = (skf_tile_layout){.x = x, .y = y, .frames = options->frames, .planes = planes};
    scatter->info = (skf_scatter_info){.tile_width = x.tile,
                                       .tile_height = y.tile,
                                       .tiles_x = x.count,
                                       .tiles_y = y.count,
                                       .threads = threads};
    if (scatter->device_job || options->backend != SKF_BACKEND_AUTO)
        SKF_TRY(skf_gpu_open(context->team, options->backend, &scatter->gpu));
    scatter->info.backend = scatter->gpu ? skf_gpu_get_info(scatter->gpu)->backend : SKF_BACKEND_CPU;
    SKF_TRY(form_groups(scatter));
    SKF_TRY(size_blocks(scatter));

    skf_arena *arena = &scatter->arena;
    scatter->buffers = SKF_TAKE(arena, scatter->slots[scatter->group], skf_block_buffers);
    scatter->failures = SKF_TAKE(arena, threads, skf_status);
    scatter->tiles_done = SKF_TAKE(arena, threads, int64_t);
    scatter->lines = SKF_TAKE(arena, threads * x.length, float);
    scatter->rows_ahead = SKF_TAKE(arena, options->frames, int64_t);
    scatter->rise = SKF_TAKE(arena, x.fade, float);
    skf_status status = skf_arena_status(arena, "the scatter");
    if (status.code == SKF_OK && context->layout->rank == 0)
        status = size_strips(scatter);
    SKF_TRY(skf_agree(context, status));
    for (int64_t depth = 0; depth < x.fade; depth++)
        scatter->rise[depth] = skf_tile_axis_rise(&x, depth);

    SKF_TRY(skf_team_broadcast(context->team, &scatter->rows_in_strip, sizeof scatter->rows_in_strip, 0));
    SKF_TRY(allocate_region(scatter));
    lay_out_region(scatter);
    scatter->info.strips = skf_divide_up(y.count, scatter->rows_in_strip);
    if (scatter->member == 0) {
        skf_tile_queue_init(scatter->queue, scatter->slots[scatter->group], y.count);
        status = skf_channels_create(scatter);
    }
    if (status.code == SKF_OK && scatter->gpu)
        status = skf_scatter_gpu_create(scatter);
    return skf_agree(context, status);
}

skf_status skf_scatter_create_in(skf_context *context, const skf_scatter_options *options, int planes,
                                 const skf_device_job *device_job, skf_scatter **scatter)
{
    for (*scatter = NULL;; device_job = NULL) {
        skf_scatter *made = calloc(1, sizeof *made);
        if (!made)
            return skf_agree_on_memory(context, false, "the scatter");
        *made = (skf_scatter){.context = context, .device_job = device_job};
        skf_status status = skf_agree(context, take_options(&made->options, options));
        if (status.code == SKF_OK)
            status = set_up(made, planes);
        if (status.code == SKF_OK) {
            *scatter = made;
            return status;
        }
        const bool may_retry = made->gpu && options->backend == SKF_BACKEND_AUTO;
        skf_scatter_destroy(made);
        if (!may_retry)
            return status;
        if (context->layout->rank == 0)
            skf_warn_of(context, "using the CPU: %.400s", status.message);
    }
}

skf_status skf_scatter_create(skf_team *team, const skf_scatter_options *options, skf_scatter **scatter)
{
    skf_scatter_options taken;
    skf_context *context;
    *scatter = NULL;
    SKF_TRY(skf_team_agree(team, take_options(&taken, options)));
    SKF_TRY(skf_context_for(team, taken.threads, taken.memory, false, taken.observer, &context));
    const skf_status status = skf_scatter_create_in(context, &taken, 1, NULL, scatter);
    if (status.code == SKF_OK)
        (*scatter)->own_context = context;
    else
        skf_context_destroy(context);
    return status;
}

void skf_scatter_destroy(skf_scatter *scatter)
{
    if (!scatter)
        return;
    skf_gpu_close(scatter->gpu);
    if (scatter->queue && scatter->member == 0)
        skf_tile_queue_destroy(scatter->queue);
    if (scatter->by_node)
        skf_team_free(scatter->context->team, scatter->region);
    else
        skf_free(scatter->region);
    skf_team_destroy(scatter->roots);
    skf_arena_free(&scatter->arena);
    skf_context_destroy(scatter->own_context);
    free(scatter);
}

float *skf_scatter_image(skf_scatter *scatter)
{
    return scatter->context->layout->rank == 0 ? scatter->image : NULL;
}

const skf_scatter_info *skf_scatter_get_info(const skf_scatter *scatter)
{
    return &scatter->info;
}
