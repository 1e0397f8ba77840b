#include "imager/chunk.h"

#include <stdlib.h>
#include <string.h>

#include "io/vis/regrid.h"
#include "runtime/arrays.h"
#include "runtime/numbers.h"

/* A key sorts rows or channels by their part, and keeps their order within it. */
static int64_t make_key(int part, int64_t index)
{
    return (int64_t)part << 32 | index;
}

static int part_of(int64_t key)
{
    return (int)(key >> 32);
}

static int64_t index_of(int64_t key)
{
    return key & UINT32_MAX;
}

static int compare_keys(const void *a, const void *b)
{
    return (*(const int64_t *)a > *(const int64_t *)b) - (*(const int64_t *)a < *(const int64_t *)b);
}

static void sort_keys(int64_t *keys, int64_t count)
{
    int64_t sorted = 1;
    while (sorted < count && keys[sorted - 1] < keys[sorted])
        sorted++;
    if (sorted < count)
        qsort(keys, (size_t)count, sizeof *keys, compare_keys);
}

static int64_t start_of_part(const int64_t *keys, int64_t count, int part)
{
    int64_t low = 0, high = count;
    while (low < high) {
        const int64_t middle = (low + high) / 2;
        if (part_of(keys[middle]) < part)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

skf_status skf_channel_order_create(const skf_band *band, const skf_axis *channels, skf_channel_order *order)
{
    order->count = band->channels;
    order->keys = skf_alloc(band->channels, sizeof *order->keys);
    order->frequencies = skf_alloc(band->channels, sizeof *order->frequencies);
    if (!order->keys || !order->frequencies)
        return skf_no_memory("the list of channels");
    for (int64_t i = 0; i < band->channels; i++)
        order->keys[i] = make_key(skf_axis_find(channels, band->frequencies[i]), i);
    sort_keys(order->keys, band->channels);
    for (int64_t i = 0; i < band->channels; i++)
        order->frequencies[i] = band->frequencies[index_of(order->keys[i])];
    for (int64_t first = 0, end; first < order->count; first = end) {
        end = skf_channel_order_start(order, part_of(order->keys[first]) + 1);
        order->widest = skf_max(order->widest, end - first);
    }
    return skf_ok();
}

void skf_channel_order_free(skf_channel_order *order)
{
    skf_free(order->keys);
    skf_free(order->frequencies);
}

int64_t skf_channel_order_start(const skf_channel_order *order, int channel)
{
    return start_of_part(order->keys, order->count, channel);
}

static const skf_band *band_of(const skf_chunk *chunk)
{
    const skf_inputs *inputs = chunk->observation->inputs;
    return skf_extent_band(inputs, &inputs->extents[chunk->extent]);
}

static void *take(char *memory, int64_t *used, bool is_wanted, int64_t bytes)
{
    void *array = memory && is_wanted ? memory + *used : NULL;
    *used += is_wanted ? skf_round_up(bytes, 64) : 0;
    return array;
}

int64_t skf_chunk_lay_out(skf_chunk *chunk, char *memory)
{
    const skf_image_options *options = &chunk->observation->options;
    const int64_t column = chunk->rows * skf_real_bytes(options->precision),
                  channels = chunk->end - chunk->first;
    const int64_t numbers = chunk->rows * (int64_t)sizeof(int64_t);
    int64_t used = 0;
    chunk->uvw = take(memory, &used, true, chunk->rows * 3 * (int64_t)sizeof(double));
    chunk->keys = take(memory, &used, chunk->end_interval - chunk->first_interval > 1, numbers);
    chunk->row_numbers = take(memory, &used, chunk->use == SKF_TO_PREDICT, numbers);
    const bool has_tracks = skf_needs_tracks(options);
    chunk->steps = take(
        memory, &used, has_tracks || (chunk->use == SKF_TO_PREDICT && band_of(chunk)->dopplers), numbers / 2);
    chunk->antennas = take(memory, &used, has_tracks, numbers);
    for (int pol = 0; pol < skf_count_held_pols(chunk->observation); pol++) {
        chunk->values[pol] = take(memory, &used, true, 2 * column * channels);
        chunk->weights[pol] =
            take(memory, &used, chunk->use != SKF_TO_PREDICT && pol < options->pol_count, column * channels);
    }
    chunk->residuals =
        take(memory, &used, chunk->use == SKF_TO_IMAGE_OFTEN,
             2 * column * skf_min(channels, chunk->order->widest) * (1 + chunk->observation->has_twin));
    return used;
}

/* The scratch starts with room to regrid a row, and then the time steps. */
static int64_t spare_bytes(const skf_chunk *chunk)
{
    return band_of(chunk)->dopplers ? skf_round_up(3 * chunk->order->count * (int64_t)sizeof(double), 64) : 0;
}

/* Lays out the whole extent in any `scratch`, after those, and gives the bytes that takes. */
static int64_t lay_out_scratch(const skf_chunk *chunk, char *scratch, skf_chunk *whole)
{
    *whole = *chunk;
    whole->use = chunk->use == SKF_TO_PREDICT ? SKF_TO_PREDICT : SKF_TO_IMAGE_ONCE;
    whole->first = 0;
    whole->end = chunk->order->count;
    const int64_t step_bytes = spare_bytes(chunk) + skf_round_up(chunk->rows * (int64_t)sizeof(int32_t), 64);
    return step_bytes + skf_chunk_lay_out(whole, scratch ? scratch + step_bytes : NULL);
}

int64_t skf_chunk_scratch_bytes(const skf_chunk *chunk)
{
    return lay_out_scratch(chunk, NULL, &(skf_chunk){0});
}

/* The arrays for a reader or a writer: the chunk's own if they are just those, and else some in the scratch.
 */
static skf_samples arrays_for_file(const skf_chunk *chunk, char *scratch)
{
    const skf_image_options *options = &chunk->observation->options;
    const skf_channel_order *order = chunk->order;
    skf_chunk whole = *chunk;
    if (!chunk->uvw || chunk->keys || order->widest < order->count)
        lay_out_scratch(chunk, scratch, &whole);
    skf_samples samples = {options->precision,         skf_count_held_pols(chunk->observation),
                           .uvw = whole.uvw,           .row_numbers = chunk->row_numbers,
                           .steps = chunk->steps,      .channels = order->count,
                           .antennas = chunk->antennas};
    if (!chunk->steps && (chunk->keys || band_of(chunk)->dopplers))
        samples.steps = (int32_t *)(scratch + spare_bytes(chunk));
    memcpy(samples.pols, options->pols, sizeof samples.pols);
    memcpy(samples.values, whole.values, sizeof samples.values);
    memcpy(samples.weights, whole.weights, sizeof samples.weights);
    return samples;
}

/* Narrows the reading to the channels that the chunk holds, and those that may drift into them. */
static void choose_window(const skf_chunk *chunk, skf_samples *samples)
{
    const skf_band *band = band_of(chunk);
    const int64_t margin = band->dopplers ? band->drift + 1 : 0;
    int64_t low = band->channels, high = 0;
    for (int64_t i = chunk->first; i < chunk->end; i++) {
        low = skf_min(low, index_of(chunk->order->keys[i]));
        high = skf_max(high, index_of(chunk->order->keys[i]));
    }
    samples->first_channel = skf_max(low - margin, 0);
    samples->channels = skf_min(high + 1 + margin, band->channels) - samples->first_channel;
}

/* Inlined for each `size`, so that a copy is one move. */
static inline __attribute__((always_inline)) void move_samples(const skf_chunk *chunk,
                                                               const skf_samples *file, char *held,
                                                               char *whole, size_t size, bool fills)
{
    const int64_t *channel_keys = chunk->order->keys;
    for (int64_t first = chunk->first, end; first < chunk->end; first = end) {
        end = skf_channel_order_start(chunk->order, part_of(channel_keys[first]) + 1);
        for (int64_t place = 0; place < chunk->rows; place++) {
            char *row = whole + (chunk->keys ? index_of(chunk->keys[place]) : place) * file->channels * size;
            for (int64_t i = first; i < end; i++, held += size) {
                char *sample = row + (index_of(channel_keys[i]) - file->first_channel) * size;
                memcpy(fills ? held : sample, fills ? sample : held, size);
            }
        }
    }
}

static void move_array(const skf_chunk *chunk, const skf_samples *file, void *held, void *whole, int64_t size,
                       bool fills)
{
    if (!held || !whole)
        return;
    if (size == 4)
        move_samples(chunk, file, held, whole, 4, fills);
    else if (size == 8)
        move_samples(chunk, file, held, whole, 8, fills);
    else
        move_samples(chunk, file, held, whole, 16, fills);
}

/* Copies from or to the arrays of the whole extent. */
static void move(const skf_chunk *chunk, const skf_samples *samples, bool fills)
{
    for (int64_t place = 0; place < chunk->rows; place++) {
        double *held = chunk->uvw + 3 * place;
        double *whole = samples->uvw + 3 * (chunk->keys ? index_of(chunk->keys[place]) : place);
        /* NOLINTNEXTLINE(clang-analyzer-core.NonNullParamChecker): the scratch always has positions */
        memcpy(fills ? held : whole, fills ? whole : held, 3 * sizeof *held);
    }
    for (int pol = 0; pol < samples->pol_count; pol++) {
        move_array(chunk, samples, chunk->values[pol], samples->values[pol],
                   2 * skf_real_bytes(chunk->observation->options.precision), fills);
        move_array(chunk, samples, chunk->weights[pol], samples->weights[pol],
                   skf_real_bytes(chunk->observation->options.precision), fills);
    }
}

/* A binMS does not say where its samples are phased, so it is taken to agree with the others. */
static void rephase(const skf_chunk *chunk, const skf_samples *samples, bool to_input)
{
    const skf_observation *observation = chunk->observation;
    const skf_extent *extent = &observation->inputs->extents[chunk->extent];
    const skf_input *input = &observation->inputs->inputs[extent->input];
    const skf_sky_point own = {input->fields[extent->field].ra, input->fields[extent->field].dec};
    if (input->format == SKF_FORMAT_BINMS)
        return;
    const skf_rephasing rephasing = to_input ? skf_rephasing_between(observation->centre, own)
                                             : skf_rephasing_between(own, observation->centre);
    const skf_band *band = &input->bands[extent->band];
    skf_rephase(&rephasing, chunk->rows, samples->uvw, samples->channels,
                band->frequencies + samples->first_channel, samples->values,
                samples->values[0] ? samples->pol_count : 0, samples->precision);
}

void skf_tally_add(skf_tally *sum, const skf_tally *term)
{
    sum->read += term->read;
    sum->autocorrelations += term->autocorrelations;
    sum->flagged += term->flagged;
    sum->non_finite += term->non_finite;
    sum->outside_limits += term->outside_limits;
    sum->outside_grid += term->outside_grid;
    sum->farthest = term->farthest > sum->farthest ? term->farthest : sum->farthest;
}

skf_status skf_chunk_read(skf_chunk *chunk, skf_reader *reader, int thread, char *scratch,
                          const skf_uv_limits *limits, skf_tally *tally)
{
    const skf_observation *observation = chunk->observation;
    const skf_extent *extent = &observation->inputs->extents[chunk->extent];
    const skf_band *band = skf_extent_band(observation->inputs, extent);
    skf_samples samples = arrays_for_file(chunk, scratch);
    const bool counts = tally->read == 0;
    if (!counts)
        choose_window(chunk, &samples);
    if (!chunk->uvw || chunk->use == SKF_TO_PREDICT)
        memset(samples.values, 0, sizeof samples.values);
    if (chunk->use == SKF_TO_PREDICT)
        samples.pol_count = 0;
    SKF_TRY(skf_reader_read(reader, chunk->extent, thread, &samples));
    if (band->dopplers)
        skf_regrid(band, chunk->rows, &samples, (double *)scratch);
    rephase(chunk, &samples, false);

    const skf_block block = {
        chunk->rows, samples.channels, samples.uvw, band->frequencies + samples.first_channel, NULL, NULL};
    skf_tally found = {.read = chunk->rows * band->channels * observation->options.pol_count};
    for (int pol = 0; pol < skf_min(samples.pol_count, observation->options.pol_count); pol++) {
        const skf_sample_counts *left = &samples.counts[pol];
        const skf_outside outside = skf_apply_limits(limits, &block, samples.precision, samples.weights[pol]);
        skf_tally_add(&found, &(skf_tally){0, left->autocorrelations, left->flagged, left->non_finite,
                                           outside.outside_limits, outside.outside_grid, outside.farthest});
    }
    if (counts)
        *tally = found;
    chunk->channels_read = samples.channels;

    /* To WSClean these limits are a selection of rows. */
    if (samples.row_numbers && observation->inputs->selection.counts_as_wsclean)
        for (int64_t row = 0; row < chunk->rows; row++)
            if (!skf_is_within_metres(limits, samples.uvw + 3 * row))
                samples.row_numbers[row] = SKF_NO_ROW;

    if (chunk->keys) {
        const skf_input *input = &observation->inputs->inputs[extent->input];
        for (int64_t row = 0; row < chunk->rows; row++)
            chunk->keys[row] = make_key(skf_find_interval(observation, input, samples.steps[row]), row);
        sort_keys(chunk->keys, chunk->rows);
    }
    if (chunk->uvw && chunk->uvw != samples.uvw)
        move(chunk, &samples, true);
    return skf_ok();
}

skf_status skf_chunk_write(const skf_chunk *chunk, skf_writer *writer, char *scratch)
{
    const skf_samples samples = arrays_for_file(chunk, scratch);
    if (chunk->uvw != samples.uvw)
        move(chunk, &samples, false);
    rephase(chunk, &samples, true);
    if (band_of(chunk)->dopplers)
        skf_regrid_back(band_of(chunk), chunk->rows, &samples, (double *)scratch);
    return skf_writer_write(writer, chunk->extent, &samples);
}

bool skf_chunk_find(const skf_chunk *chunk, skf_part part, int pol, skf_block *block, void **values,
                    void **weights)
{
    if (part.interval < chunk->first_interval || part.interval >= chunk->end_interval)
        return false;
    const int64_t first_row = chunk->keys ? start_of_part(chunk->keys, chunk->rows, part.interval) : 0;
    const int64_t end_row =
        chunk->keys ? start_of_part(chunk->keys, chunk->rows, part.interval + 1) : chunk->rows;
    const int64_t first = skf_channel_order_start(chunk->order, part.channel);
    const int64_t channels = skf_channel_order_start(chunk->order, part.channel + 1) - first;
    if (first_row == end_row || channels == 0)
        return false;

    const int64_t offset = (chunk->rows * (first - chunk->first) + first_row * channels) *
                           skf_real_bytes(chunk->observation->options.precision);
    *values = (char *)chunk->values[pol] + 2 * offset;
    *weights = chunk->weights[pol] ? (char *)chunk->weights[pol] + offset : NULL;
    *block = (skf_block){
        .rows = end_row - first_row,
        .channels = channels,
        .uvw = chunk->uvw + 3 * first_row,
        .frequencies = chunk->order->frequencies + first,
        .weights = *weights,
    };
    return true;
}
