#include "imager/cache.h"

#include <inttypes.h>

#include "plan/plan.h"
#include "runtime/arrays.h"
#include "runtime/counter.h"
#include "runtime/numbers.h"

/* What a reader holds for each thread: a block's rows, some of its correlations, and casacore's caches. */
static const int64_t reader_bytes = 8 << 20;

/* With loads of this size, the FFTs of each take a tenth of its time or less, and threads seldom wait. */
static const int64_t samples_per_pixel = 4, samples_per_thread = 1 << 23;

static skf_status outline_extents(skf_cache *cache, skf_use use)
{
    const skf_observation *observation = cache->observation;
    const skf_inputs *inputs = observation->inputs;
    const skf_team_layout *layout = observation->context->layout;
    int64_t first, end;
    skf_inputs_share(inputs, layout->rank, layout->ranks, &first, &end);
    const int64_t count = cache->extent_count = end - first;
    for (int input = 0; input < inputs->count; input++)
        cache->order_count += inputs->inputs[input].band_count;
    skf_view *view = &cache->view;
    cache->orders = skf_alloc(cache->order_count, sizeof *cache->orders);
    cache->outlines = skf_alloc(2 * count, sizeof *cache->outlines);
    cache->tallies = skf_alloc(count, sizeof *cache->tallies);
    view->blocks = skf_alloc(count, sizeof *view->blocks);
    view->chunks = skf_alloc(count, sizeof(void *));
    view->values = skf_alloc(3 * count, sizeof(void *));
    if (!cache->orders || !cache->outlines || !cache->tallies || !view->blocks || !view->chunks ||
        !view->values)
        return skf_no_memory("the list of blocks");
    cache->chunks = cache->outlines + count;
    view->weights = view->values + count;
    view->residuals = view->weights + count;

    skf_channel_order *orders = cache->orders; /* those of `input` */
    for (int64_t i = 0, input = 0; i < count; i++) {
        const skf_extent *extent = &inputs->extents[first + i];
        for (; input < extent->input; input++)
            orders += inputs->inputs[input].band_count;
        skf_channel_order *order = &orders[extent->band];
        if (!order->keys)
            SKF_TRY(skf_channel_order_create(skf_extent_band(inputs, extent), &observation->channels, order));
        const skf_input *own = &inputs->inputs[input];
        cache->outlines[i] = (skf_chunk){
            observation,
            use,
            first + i,
            extent->rows,
            order,
            0,
            order->count,
            .first_interval = skf_find_interval(observation, own, extent->first_step),
            .end_interval = skf_find_interval(observation, own, extent->end_step - 1) + 1,
        };
        cache->scratch_bytes = skf_max(cache->scratch_bytes, skf_chunk_scratch_bytes(&cache->outlines[i]));
    }
    return skf_ok();
}

skf_status skf_cache_open(skf_cache *cache, skf_observation *observation, skf_use use)
{
    skf_context *context = observation->context;
    *cache = (skf_cache){observation, .keeps_plans = use == SKF_TO_IMAGE_OFTEN, .most_samples = INT64_MAX,
                         .held = -1};
    SKF_TRY(skf_agree(context, outline_extents(cache, use)));

    /* Reading may take an eighth of the rank's share of memory. */
    const int64_t each = reader_bytes + cache->scratch_bytes;
    const int64_t affordable = context->bound / context->layout->node_ranks / 8 / each;
    cache->readers =
        (int)skf_max(1, skf_min(skf_min(affordable, cache->extent_count), skf_pool_threads(context->pool)));
    const int64_t lists = cache->extent_count * 2 * (int64_t)(sizeof(skf_chunk) + sizeof(skf_block));
    int64_t largest = 0; /* of the inputs that are held whole while a thread has them open */
    for (int i = 0; i < observation->inputs->count; i++)
        largest = skf_max(largest, observation->inputs->inputs[i].held);
    const int64_t held = largest * skf_min(observation->inputs->count, skf_pool_threads(context->pool));
    return skf_reserve(context, cache->readers * each + lists + held, &cache->reserved);
}

static int64_t parts_in(const skf_scope *scope)
{
    return (int64_t)(scope->end.interval - scope->first.interval) *
           (scope->end.channel - scope->first.channel);
}

void skf_cache_drop(skf_cache *cache)
{
    for (int64_t part = 0; cache->parts && part < parts_in(&cache->batch); part++)
        for (int pol = 0; pol < SKF_MAX_POLS; pol++)
            skf_plan_destroy(cache->parts[part].plans[pol]);
    skf_free(cache->parts);
    skf_free(cache->arena);
    skf_release(cache->observation->context, &cache->load_reserved);
    cache->parts = NULL;
    cache->arena = NULL;
    cache->awake = NULL;
    cache->chunk_count = cache->weighted_parts = 0;
    cache->held = -1;
}

void skf_cache_close(skf_cache *cache)
{
    if (!cache->observation)
        return;
    skf_cache_drop(cache);
    for (int64_t i = 0; cache->orders && i < cache->order_count; i++)
        skf_channel_order_free(&cache->orders[i]);
    skf_free(cache->orders);
    skf_free(cache->outlines);
    skf_free(cache->tallies);
    skf_free(cache->view.blocks);
    skf_free(cache->view.chunks);
    skf_free(cache->view.values);
    skf_release(cache->observation->context, &cache->reserved);
}

/* What to hold. */

typedef struct load_size {
    int64_t bytes, samples; /* samples of one polarisation */
    int64_t rows;
} load_size;

static skf_scope everything(const skf_cache *cache)
{
    const skf_observation *observation = cache->observation;
    return (skf_scope){.end = {observation->intervals.count, observation->channels.count}};
}

/* Outlines what an extent has of a scope, or gives false if that is nothing. */
static bool outline(const skf_cache *cache, const skf_scope *scope, int64_t extent, skf_chunk *chunk)
{
    *chunk = cache->outlines[extent];
    chunk->first = skf_channel_order_start(chunk->order, scope->first.channel);
    chunk->end = skf_channel_order_start(chunk->order, scope->end.channel);
    return chunk->first < chunk->end && chunk->first_interval < scope->end.interval &&
           chunk->end_interval > scope->first.interval;
}

static load_size measure(const skf_cache *cache, const skf_scope *scope, int64_t first_extent,
                         int64_t end_extent)
{
    load_size size = {0};
    skf_chunk chunk;
    for (int64_t extent = first_extent; extent < end_extent; extent++)
        if (outline(cache, scope, extent, &chunk)) {
            size.bytes += skf_chunk_lay_out(&chunk, NULL);
            size.samples += chunk.rows * (chunk.end - chunk.first);
            size.rows += chunk.rows;
        }
    return size;
}

/* What a node needs if all its ranks hold a load of this size, and images were `shrink` times smaller a side.
 */
static int64_t node_bytes(const skf_cache *cache, load_size size, int shrink)
{
    const skf_context *context = cache->observation->context;
    const int64_t ranks = context->layout->node_ranks;
    int64_t plans = 0;
    for (int i = 0; i < 2 && cache->geometries[i]; i++) {
        skf_plan_options plan = *cache->geometries[i];
        plan.pixels_x = skf_divide_up(plan.pixels_x, shrink);
        plan.pixels_y = skf_divide_up(plan.pixels_y, shrink);
        plan.threads = skf_pool_threads(context->pool);
        plans = skf_max(plans, skf_plan_least_memory(context->team, &plan, 0, ranks * size.samples));
    }
    /* Facets take the rows in tracks, a batch of kept samples, and the image of one box. */
    const skf_image_options *options = &cache->observation->options;
    if (skf_needs_tracks(options) && cache->geometries[0])
        plans += ranks * (64 * size.rows + 2 * size.samples * skf_real_bytes(options->precision)) +
                 cache->geometries[0]->pixels_x * cache->geometries[0]->pixels_y *
                     skf_real_bytes(options->precision);
    return ranks * size.bytes + plans;
}

static bool fits(const skf_cache *cache, const skf_scope *scope)
{
    const load_size size = measure(cache, scope, 0, cache->extent_count);
    return size.samples <= cache->most_samples && node_bytes(cache, size, 1) <= cache->room;
}

void skf_cache_be_sparing(skf_cache *cache, int64_t pixels)
{
    const skf_scope all = everything(cache);
    const int64_t samples = measure(cache, &all, 0, cache->extent_count).samples;
    const int64_t threads = skf_pool_threads(cache->observation->context->pool);
    const int64_t loads =
        skf_divide_up(samples, skf_max(samples_per_pixel * pixels, samples_per_thread * threads));
    if (loads > 1) /* of like size, with some slack since they end with an extent */
        cache->most_samples = samples / loads + samples / loads / 16;
}

skf_status skf_cache_hold_boldly(skf_cache *cache, int64_t other, bool is_early, int64_t *spare)
{
    const skf_context *context = cache->observation->context;
    const skf_scope all = everything(cache);
    const load_size size = measure(cache, &all, 0, cache->extent_count);
    cache->room = skf_room(context);
    const int64_t beside_plans = cache->room - node_bytes(cache, size, 2);
    *spare = is_early ? cache->room - context->layout->node_ranks * size.bytes : beside_plans;
    int64_t everywhere[] = {beside_plans >= 0 && other <= *spare && size.samples <= cache->most_samples,
                            node_bytes(cache, size, 1) + other <= cache->room};
    SKF_TRY(skf_combine_counts(context, everywhere, 2, SKF_MIN));
    if (!everywhere[0])
        return skf_cache_hold_safely(cache, other, "an image", spare);
    cache->may_give_way = cache->keeps_plans || !everywhere[1];
    cache->batch = all;
    cache->loads = 1;
    return skf_ok();
}

static const char *format_bytes(int64_t bytes, char text[32])
{
    const bool is_large = bytes >= (int64_t)10 << 30;
    snprintf(text, 32, "%" PRId64 " %s", skf_divide_up(bytes, is_large ? 1 << 30 : 1 << 20),
             is_large ? "GiB" : "MiB");
    return text;
}

/* A higher bound has more threads read, and the program's own memory varies a little from run to run. */
static int64_t bound_for(const skf_cache *cache, int64_t needed)
{
    const skf_context *context = cache->observation->context;
    const int64_t ranks = context->layout->node_ranks, each = reader_bytes + cache->scratch_bytes;
    const int64_t more = (skf_pool_threads(context->pool) - cache->readers) * each * ranks;
    return needed + skf_min(more, needed / 7) + ranks * (2 << 20);
}

skf_status skf_cache_hold_safely(skf_cache *cache, int64_t other, const char *what, int64_t *spare)
{
    const skf_context *context = cache->observation->context;
    skf_cache_drop(cache);
    cache->batch = (skf_scope){0};
    cache->may_give_way = cache->keeps_plans; /* others may take from its context between calls */
    cache->room = skf_room(context);

    const skf_scope all = everything(cache);
    int64_t largest[3] = {0};
    for (int64_t extent = 0; extent < cache->extent_count; extent++) {
        const load_size size = measure(cache, &all, extent, extent + 1);
        largest[0] = skf_max(largest[0], size.bytes);
        largest[1] = skf_max(largest[1], size.samples);
        largest[2] = skf_max(largest[2], size.rows);
    }
    SKF_TRY(skf_combine_counts(context, largest, 3, SKF_MAX));
    *spare = cache->room - node_bytes(cache, (load_size){largest[0], largest[1], largest[2]}, 1);
    int64_t offer = other <= *spare ? 0 : bound_for(cache, context->bound - *spare + other);
    SKF_TRY(skf_combine_counts(context, &offer, 1, SKF_MAX));
    if (offer == 0)
        return skf_ok();
    char pixels[64] = "", needed[32], bound[32];
    if (cache->geometries[0])
        snprintf(pixels, sizeof pixels, " of %" PRId64 " x %" PRId64 " pixels",
                 cache->geometries[0]->pixels_x, cache->geometries[0]->pixels_y);
    return skf_agree(context,
                     skf_fail(SKF_ERROR_MEMORY, "%s%s needs about %s of memory on a node, but %s %s", what,
                              pixels, format_bytes(offer, needed),
                              context->is_bound_given ? "the limit given is" : "what is free is only",
                              format_bytes(context->bound, bound)));
}

/* Where a load of the batch ends that starts at `extent`. Each load costs a whole set of FFTs, but a plan at
 * its least memory is slow too, so the samples take three quarters of the room that there is to share. */
static int64_t end_of_load(const skf_cache *cache, int64_t extent)
{
    const int64_t limit = cache->room - (cache->room - node_bytes(cache, (load_size){0}, 1)) / 4;
    for (load_size size = {0}; extent < cache->extent_count; extent++) {
        const load_size more = measure(cache, &cache->batch, extent, extent + 1);
        const bool is_first = size.bytes == 0;
        size = (load_size){size.bytes + more.bytes, size.samples + more.samples, size.rows + more.rows};
        if (!is_first && more.bytes > 0 &&
            (size.samples > cache->most_samples || node_bytes(cache, size, 1) > limit))
            break;
    }
    return extent;
}

static skf_status start_batch(skf_cache *cache, skf_scope batch)
{
    skf_cache_drop(cache);
    cache->batch = batch;
    cache->loads = 1;
    int64_t is_one_load = fits(cache, &batch);
    SKF_TRY(skf_combine_counts(cache->observation->context, &is_one_load, 1, SKF_MIN));
    if (is_one_load)
        return skf_ok();
    for (int64_t end = end_of_load(cache, 0); end < cache->extent_count; cache->loads++)
        end = end_of_load(cache, end);
    return skf_combine_counts(cache->observation->context, &cache->loads, 1, SKF_MAX);
}

/* Lowers *end, which is in `scope`, as far as it takes for that to fit on every rank, but not below `first`.
 */
static skf_status shrink_to_fit(const skf_cache *cache, skf_scope *scope, int first, int *end)
{
    int fitting = first, too_many = *end + 1;
    for (; too_many - fitting > 1; *end = (fitting + too_many) / 2) {
        if (fits(cache, scope))
            fitting = *end;
        else
            too_many = *end;
    }
    *end = fitting;
    return skf_allreduce(cache->observation->context->team, end, end, 1, SKF_INT32, SKF_MIN);
}

static bool has_part(const skf_scope *scope, skf_part part)
{
    return part.interval >= scope->first.interval && part.interval < scope->end.interval &&
           part.channel >= scope->first.channel && part.channel < scope->end.channel;
}

skf_status skf_cache_cover(skf_cache *cache, skf_part part)
{
    if (has_part(&cache->batch, part))
        return skf_ok();
    skf_scope batch = everything(cache);
    batch.first = part;
    if (part.channel == 0)
        SKF_TRY(shrink_to_fit(cache, &batch, part.interval, &batch.end.interval));
    if (part.channel > 0 || batch.end.interval == part.interval) {
        batch.end.interval = part.interval + 1;
        SKF_TRY(shrink_to_fit(cache, &batch, part.channel + 1, &batch.end.channel));
    }
    return start_batch(cache, batch);
}

skf_status skf_cache_cover_all(skf_cache *cache)
{
    return start_batch(cache, everything(cache));
}

/* Reading and writing. */

typedef struct reading {
    skf_counter next; /* chunk */
    skf_cache *cache;
    const skf_uv_limits *limits;
    skf_reader *reader;
    skf_status *statuses; /* by reader */
} reading;

static void read_some_chunks(void *context, int64_t reader, int thread)
{
    reading *work = context;
    const skf_cache *cache = work->cache;
    skf_context *watched = cache->observation->context;
    char *scratch = skf_alloc(cache->scratch_bytes, 1);
    skf_status status = scratch ? skf_ok() : skf_no_memory("reading");
    /* After a failure it goes on taking chunks, so that the others have none left to read. */
    for (int64_t i; (i = skf_counter_take(&work->next)) < cache->chunk_count;) {
        if (thread == 0 && watched->whole.share == 0)
            skf_show_progress(watched, "read", (double)i / (double)cache->chunk_count);
        skf_chunk *chunk = &cache->chunks[i];
        if (status.code == SKF_OK && !skf_pool_is_interrupted(watched->pool, thread))
            status = skf_chunk_read(chunk, work->reader, (int)reader, scratch, work->limits,
                                    &cache->tallies[chunk->extent - cache->outlines->extent]);
    }
    work->statuses[reader] = status;
    skf_free(scratch);
}

/* The reader lasts for one load only: its buffers are then free for the plan, and the files for a writer. */
static skf_status read_chunks(skf_cache *cache, const skf_uv_limits *limits)
{
    skf_observation *observation = cache->observation;
    reading work = {
        .cache = cache, .limits = limits, .statuses = skf_alloc(cache->readers, sizeof(skf_status))};
    skf_counter_reset(&work.next);
    skf_stage(observation->context, "read");
    skf_status status = work.statuses ? skf_reader_create(observation->inputs, cache->readers, &work.reader)
                                      : skf_no_memory("reading");
    if (status.code == SKF_OK)
        skf_pool_for(observation->context->pool, cache->readers, read_some_chunks, &work);
    for (int reader = 0; reader < cache->readers && status.code == SKF_OK; reader++)
        status = work.statuses[reader];
    skf_reader_destroy(work.reader);
    skf_free(work.statuses);
    for (int64_t i = 0; i < cache->chunk_count; i++)
        observation->samples_read += cache->chunks[i].rows * cache->chunks[i].channels_read;
    skf_stage(observation->context, NULL);
    return skf_agree(observation->context, status);
}

skf_status skf_cache_read_chunks(skf_cache *cache)
{
    cache->chunk_count = cache->extent_count;
    return read_chunks(cache, &cache->observation->limits);
}

skf_status skf_cache_survey(skf_cache *cache, double *largest_uv)
{
    skf_uv_limits no_grid = cache->observation->limits;
    no_grid.grid = 0; /* so that every sample lies outside it */
    memcpy(cache->chunks, cache->outlines, cache->extent_count * sizeof *cache->chunks);
    cache->chunk_count = cache->extent_count;
    SKF_TRY(read_chunks(cache, &no_grid));
    SKF_TRY(skf_cache_count(cache, &(skf_image_result){0}, largest_uv));
    memset(cache->tallies, 0, cache->extent_count * sizeof *cache->tallies);
    skf_cache_drop(cache);
    return skf_ok();
}

skf_status skf_cache_fetch(skf_cache *cache, int64_t load)
{
    skf_context *context = cache->observation->context;
    if (load == cache->held)
        return skf_ok();
    skf_cache_drop(cache);
    int64_t first = 0, end = cache->loads > 1 ? end_of_load(cache, 0) : cache->extent_count;
    for (int64_t i = 0; i < load; i++) {
        first = end;
        end = end_of_load(cache, first);
    }

    const int64_t bytes = measure(cache, &cache->batch, first, end).bytes;
    SKF_TRY(skf_reserve(context, bytes, &cache->load_reserved));
    char *next = cache->arena = skf_room(context) >= 0 ? skf_alloc(bytes, 1) : NULL;
    cache->parts = skf_alloc(parts_in(&cache->batch), sizeof *cache->parts);
    SKF_TRY(skf_agree_on_memory(context, cache->arena && cache->parts, "the visibilities"));
    for (int64_t extent = first; extent < end; extent++)
        if (outline(cache, &cache->batch, extent, &cache->chunks[cache->chunk_count]))
            next += skf_chunk_lay_out(&cache->chunks[cache->chunk_count++], next);
    SKF_TRY(read_chunks(cache, &cache->observation->limits));
    cache->held = load;
    return skf_ok();
}

skf_status skf_cache_write(const skf_cache *cache)
{
    const skf_observation *observation = cache->observation;
    const skf_inputs *inputs = observation->inputs;
    const skf_column column = skf_output_column(observation);
    char *scratch = skf_alloc(cache->scratch_bytes, 1);
    skf_status status = scratch ? skf_ok() : skf_no_memory("writing visibilities");
    const skf_chunk *chunk = cache->chunks, *end = chunk + cache->chunk_count;
    while (chunk < end && status.code == SKF_OK) {
        const int input = inputs->extents[chunk->extent].input;
        skf_writer *writer = NULL;
        status = skf_writer_open(&column, &inputs->inputs[input], &writer);
        for (; chunk < end && inputs->extents[chunk->extent].input == input && status.code == SKF_OK; chunk++)
            status = skf_chunk_write(chunk, writer, scratch);
        const skf_status closed = skf_writer_close(writer);
        status = status.code == SKF_OK ? closed : status;
    }
    skf_free(scratch);
    return status;
}

skf_status skf_cache_count(const skf_cache *cache, skf_image_result *result, double *farthest)
{
    const skf_observation *observation = cache->observation;
    skf_tally mine = {0};
    for (int64_t i = 0; i < cache->extent_count; i++)
        skf_tally_add(&mine, &cache->tallies[i]);
    int64_t sums[] = {
        mine.read,         mine.autocorrelations,    mine.flagged, mine.non_finite, mine.outside_limits,
        mine.outside_grid, observation->samples_read};
    SKF_TRY(skf_combine_counts(observation->context, sums, SKF_COUNT_OF(sums), SKF_SUM));
    result->read = sums[0];
    result->autocorrelations = sums[1];
    result->flagged = sums[2];
    result->non_finite = sums[3];
    result->outside_limits = sums[4];
    result->outside_grid = sums[5];
    result->gridded = sums[0] - sums[1] - sums[2] - sums[3] - sums[4] - sums[5];
    result->passes = (double)sums[6] / (double)observation->inputs->samples;
    return skf_allreduce(observation->context->team, &mine.farthest, farthest, 1, SKF_DOUBLE, SKF_MAX);
}

/* What is held. */

skf_cached *skf_cache_find(const skf_cache *cache, skf_part part)
{
    const skf_scope *batch = &cache->batch;
    if (cache->held < 0 || !has_part(batch, part))
        return NULL;
    const int64_t channels = batch->end.channel - batch->first.channel;
    return &cache->parts[(part.interval - batch->first.interval) * channels + part.channel -
                         batch->first.channel];
}

const skf_view *skf_cache_view(skf_cache *cache, skf_part part, int pol)
{
    skf_view *view = &cache->view;
    view->count = 0;
    for (const skf_chunk *chunk = cache->chunks; chunk < cache->chunks + cache->chunk_count; chunk++) {
        const int64_t at = view->count;
        view->chunks[at] = chunk;
        view->residuals[at] = chunk->residuals;
        view->count +=
            skf_chunk_find(chunk, part, pol, &view->blocks[at], &view->values[at], &view->weights[at]);
    }
    return view;
}

skf_status skf_cache_put_plan_away(skf_cache *cache)
{
    const skf_context *context = cache->observation->context;
    skf_plan **plan = cache->awake;
    if (!plan)
        return skf_ok();
    cache->awake = NULL;
    skf_plan_rest(*plan);

    /* A sorting is kept only while the next plan, for a part like that of the latest view, still has all the
     * room that makes it fast. */
    load_size next = {0};
    for (int64_t i = 0; i < cache->view.count; i++)
        next.samples += cache->view.blocks[i].rows * cache->view.blocks[i].channels;
    int64_t keeps =
        cache->keeps_plans &&
        skf_room(context) >= skf_max(node_bytes(cache, next, 1), skf_plan_ample_memory(cache->geometries[0]));
    SKF_TRY(skf_combine_counts(context, &keeps, 1, SKF_MIN));
    if (!keeps) {
        skf_plan_destroy(*plan);
        *plan = NULL;
    }
    return skf_ok();
}

typedef struct comparison {
    const skf_cache *cache;
    skf_part part;
    int pol;
    skf_counter unlike; /* chunks in which the polarisation has a sample that the first lacks */
} comparison;

static void compare_flags(void *context, int64_t index, int thread)
{
    (void)thread;
    comparison *c = context;
    const skf_precision precision = c->cache->geometries[0]->precision;
    skf_block block;
    void *values, *first, *own;
    if (!skf_chunk_find(&c->cache->chunks[index], c->part, 0, &block, &values, &first))
        return;
    skf_chunk_find(&c->cache->chunks[index], c->part, c->pol, &block, &values, &own);
    int more = 0;
    for (int64_t i = 0; i < block.rows * block.channels; i++)
        more |= (skf_real_at(first, i, precision) == 0) > (skf_real_at(own, i, precision) == 0);
    if (more)
        skf_counter_take(&c->unlike);
}

/* A plan serves any weights that are 0 wherever its own are, and correlations mostly share their flags. */
static skf_status try_to_share(skf_cache *cache, skf_part part, int pol)
{
    const skf_context *context = cache->observation->context;
    skf_cached *held = skf_cache_find(cache, part);
    if (pol == 0 || held->plans[pol] || held->shares_plan[pol] || !held->plans[0])
        return skf_ok();
    comparison c = {cache, part, .pol = pol};
    skf_counter_reset(&c.unlike);
    skf_pool_for(context->pool, cache->chunk_count, compare_flags, &c);
    int64_t unlike = skf_counter_take(&c.unlike);
    SKF_TRY(skf_combine_counts(context, &unlike, 1, SKF_MAX));
    held->shares_plan[pol] = unlike == 0;
    return skf_ok();
}

skf_status skf_cache_plan(skf_cache *cache, skf_part part, int pol, const skf_plan_options *options,
                          skf_plan **plan)
{
    skf_cached *cached = skf_cache_find(cache, part);
    SKF_TRY(try_to_share(cache, part, pol));
    const bool shares = cached->shares_plan[pol] && cached->plans[0];
    skf_plan **held = &cached->plans[shares ? 0 : pol];
    if (cache->awake != held)
        SKF_TRY(skf_cache_put_plan_away(cache));
    if (*held && (cache->awake != held || cache->awake_pol != pol))
        skf_plan_reweigh(*held, (const void *const *)cache->view.weights);
    if (!*held)
        SKF_TRY(skf_plan_create_in(cache->observation->context, options, cache->view.blocks,
                                   cache->view.count, held));
    if (cache->keeps_plans)
        skf_plan_fix_arrays(*held);
    cache->awake = held;
    cache->awake_pol = pol;
    *plan = *held;
    return skf_ok();
}
