/* Describing many inputs on many ranks. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include <skyfold/reduce.h>

#include "io/vis/format.h"
#include "io/vis/points.h"
#include "runtime/memory.h"
#include "runtime/numbers.h"

/* Small inputs are cut finer than SKF_BLOCK_SAMPLES, so that ranks and threads can share them evenly. */
enum {
    LEAST_EXTENTS = 48,
    LEAST_EXTENTS_PER_RANK = 16
};

/* One walk over an input serves to measure it, to pack it and to unpack it. */
typedef struct packing {
    char *bytes; /* NULL while measuring */
    int64_t length;
    bool unpacking, failed;
} packing;

/* Returns `array`, or when unpacking a new one. */
static void *pack_array(packing *message, void *array, int64_t count, size_t size)
{
    const size_t bytes = (size_t)count * size;
    if (count == 0)
        return message->unpacking ? NULL : array;
    if (message->bytes && message->unpacking) {
        array = malloc(bytes);
        message->failed |= !array;
        if (array)
            memcpy(array, message->bytes + message->length, bytes);
    } else if (message->bytes) {
        memcpy(message->bytes + message->length, array, bytes);
    }
    message->length += (int64_t)bytes;
    return array;
}

static void pack_input(packing *message, skf_input *input)
{
    input->fields = pack_array(message, input->fields, input->field_count, sizeof *input->fields);
    input->antenna_names = pack_array(message, input->antenna_names, input->antenna_count, SKF_NAME_LENGTH);
    input->times = pack_array(message, input->times, input->steps, sizeof *input->times);
    input->step_numbers = pack_array(message, input->step_numbers, input->steps, sizeof *input->step_numbers);
    input->extents = pack_array(message, input->extents, input->extent_count, sizeof *input->extents);
    input->bands = pack_array(message, input->bands, input->band_count, sizeof *input->bands);
    for (int i = 0; input->bands && i < input->band_count; i++) {
        skf_band *band = &input->bands[i];
        band->frequencies = pack_array(message, band->frequencies, band->channels, sizeof(double));
        band->widths = pack_array(message, band->widths, band->channels, sizeof(double));
    }
}

static skf_status broadcast_input(skf_team *team, skf_input *input, int root)
{
    const bool sending = skf_team_get_layout(team)->rank == root;
    packing message = {0};
    if (sending)
        pack_input(&message, input);
    struct {
        skf_input input;
        int64_t length;
    } head = {*input, message.length};
    SKF_TRY(skf_team_broadcast(team, &head, sizeof head, root));

    message = (packing){.bytes = skf_alloc(head.length, 1), .unpacking = !sending};
    skf_status status =
        skf_team_agree(team, message.bytes ? skf_ok() : skf_no_memory("the description of an input"));
    if (status.code == SKF_OK && sending)
        pack_input(&message, input);
    if (status.code == SKF_OK)
        status = skf_team_broadcast(team, message.bytes, (size_t)head.length, root);
    if (status.code == SKF_OK && !sending) {
        head.input.path = input->path;
        *input = head.input;
        pack_input(&message, input);
    }
    skf_free(message.bytes);
    return skf_team_agree(team, message.failed ? skf_no_memory("the description of an input") : status);
}

static skf_status join_extents(skf_inputs *all)
{
    for (int i = 0; i < all->count; i++)
        all->extent_count += all->inputs[i].extent_count;
    skf_extent *next = all->extents = skf_alloc(all->extent_count, sizeof *all->extents);
    if (!next)
        return skf_no_memory("the index of the inputs' rows");
    for (int i = 0; i < all->count; i++)
        for (int64_t e = 0; e < all->inputs[i].extent_count; e++, next++) {
            all->inputs[i].extents[e].input = i;
            *next = all->inputs[i].extents[e];
            all->rows += next->rows;
            all->samples += next->rows * skf_extent_band(all, next)->channels;
        }
    return skf_ok();
}

static skf_status drop_empty_inputs(skf_inputs *all)
{
    const skf_status nothing = skf_fail(SKF_ERROR_INPUT, "%.500s", all->inputs->warning);
    all->steps_of_first = all->inputs->stored_steps;
    int kept = 0;
    for (int i = 0; i < all->count; i++)
        if (all->inputs[i].extent_count > 0)
            all->inputs[kept++] = all->inputs[i];
        else
            skf_input_release(&all->inputs[i]);
    all->count = kept;
    return kept > 0 ? skf_ok() : nothing;
}

/* Each input starts as `blank`, which has its limits. */
static skf_status describe_share(skf_inputs *all, const skf_team_layout *layout, const char *const *paths,
                                 int count, const skf_input *blank)
{
    all->inputs = calloc((size_t)count, sizeof *all->inputs);
    if (!all->inputs)
        return skf_no_memory("the list of inputs");
    all->count = count;
    for (int i = 0; i < count; i++) {
        all->inputs[i] = *blank;
        all->inputs[i].path = paths[i];
    }
    const int rank = layout->rank, ranks = layout->ranks;
    const int64_t extents = skf_max(LEAST_EXTENTS, (int64_t)ranks * LEAST_EXTENTS_PER_RANK);
    for (int64_t i = skf_part_start(count, ranks, rank); i < skf_part_start(count, ranks, rank + 1); i++)
        SKF_TRY(skf_input_describe(&all->inputs[i], &all->selection, skf_divide_up(extents, count)));
    return skf_ok();
}

static skf_status describe_all(skf_team *team, const char *const *paths, int count,
                               const skf_selection *selection, const skf_input *blank, skf_inputs **inputs)
{
    const skf_team_layout *layout = skf_team_get_layout(team);
    skf_inputs *all = calloc(1, sizeof *all);
    if (!all)
        return skf_team_agree(team, skf_no_memory("the list of inputs"));

    all->selection = *selection;
    skf_status status = skf_team_agree(team, describe_share(all, layout, paths, count, blank));
    for (int root = 0, i = 0; layout->ranks > 1 && root < layout->ranks; root++)
        for (; status.code == SKF_OK && i < skf_part_start(all->count, layout->ranks, root + 1); i++)
            status = broadcast_input(team, &all->inputs[i], root);
    if (status.code == SKF_OK)
        status = drop_empty_inputs(all);
    if (status.code == SKF_OK)
        status = skf_team_agree(team, join_extents(all));
    if (status.code == SKF_OK)
        *inputs = all;
    else
        skf_inputs_destroy(all);
    return status;
}

/* The frequencies that the selection's channels span, among the distinct ones of all `inputs`. */
static skf_status span_channels(const skf_inputs *inputs, const skf_selection *selection, skf_input *blank)
{
    skf_point *channels;
    int64_t count;
    SKF_TRY(skf_inputs_list_channels(inputs, &channels, &count));
    const int64_t first = selection->first_channel,
                  end = selection->end_channel ? selection->end_channel : count;
    const bool exist = first < end && end <= count;
    if (exist) {
        blank->lowest = channels[first].value;
        blank->highest = channels[end - 1].value + SKF_SAME_WITHIN;
    }
    skf_free(channels);
    if (exist)
        return skf_ok();
    return skf_fail(SKF_ERROR_INPUT,
                    "there are no channels %" PRId64 ":%" PRId64
                    "; those of all inputs together are 0:%" PRId64,
                    first, end, count);
}

static skf_status take_selection(const skf_selection *given, int count, skf_selection *chosen)
{
    SKF_TRY(SKF_SIZED_TAKE(skf_selection, chosen, given));
    if (count < 1)
        return skf_fail(SKF_ERROR_ARGUMENT, "no input was given");
    if (chosen->first_channel < 0 || chosen->end_channel < 0 || chosen->first_step < 0 ||
        chosen->end_step < 0)
        return skf_fail(SKF_ERROR_ARGUMENT, "channels and time steps are counted from 0");
    if (chosen->field_count < SKF_ALL_FIELDS || (chosen->field_count > 0 && !chosen->fields))
        return skf_fail(SKF_ERROR_ARGUMENT, "the selection has no list of %d fields", chosen->field_count);
    if (chosen->parity > SKF_ODD_STEPS)
        return skf_fail(SKF_ERROR_ARGUMENT, "there is no parity of time steps with number %d",
                        (int)chosen->parity);
    return skf_ok();
}

skf_status skf_inputs_create(skf_team *team, const char *const *paths, int count,
                             const skf_selection *selection, int64_t room, skf_inputs **inputs)
{
    *inputs = NULL;
    skf_selection chosen;
    skf_input blank = {.room = room};
    SKF_TRY(skf_team_agree(team, take_selection(selection, count, &chosen)));

    /* WSClean counts the channels of every chosen window that has rows, of whatever field and time. */
    if (chosen.counts_as_wsclean && (chosen.first_channel || chosen.end_channel)) {
        skf_selection wide = chosen;
        wide.first_channel = wide.end_channel = wide.first_step = wide.end_step = 0;
        wide.field_count = SKF_ALL_FIELDS;
        wide.parity = SKF_ALL_STEPS;
        skf_inputs *whole = NULL;
        SKF_TRY(describe_all(team, paths, count, &wide, &blank, &whole));
        const skf_status status = span_channels(whole, &chosen, &blank);
        skf_inputs_destroy(whole);
        SKF_TRY(skf_team_agree(team, status));
    }
    return describe_all(team, paths, count, &chosen, &blank, inputs);
}

void skf_inputs_destroy(skf_inputs *inputs)
{
    if (!inputs)
        return;
    for (int i = 0; i < inputs->count; i++)
        skf_input_release(&inputs->inputs[i]);
    free(inputs->inputs);
    skf_free(inputs->extents);
    free(inputs);
}

void skf_inputs_share(const skf_inputs *inputs, int rank, int ranks, int64_t *first, int64_t *end)
{
    const int64_t low = skf_part_start(inputs->samples, ranks, rank);
    const int64_t high = skf_part_start(inputs->samples, ranks, rank + 1);
    int64_t before = 0;
    *first = *end = 0;
    for (const skf_extent *next = inputs->extents; next < inputs->extents + inputs->extent_count; next++) {
        const int64_t samples = next->rows * skf_extent_band(inputs, next)->channels;
        *first += before + samples / 2 < low;
        *end += before + samples / 2 < high;
        before += samples;
    }
}

/* The largest of 1, 1.5, 2, 3, 5 and 7 times a power of ten that is not above `value`. */
static double round_down(double value)
{
    static const double steps[] = {7, 5, 3, 2, 1.5};
    const double power = pow(10, floor(log10(value)));
    for (int i = 0; i < SKF_COUNT_OF(steps); i++)
        if (steps[i] * power <= value)
            return steps[i] * power;
    return power;
}

void skf_inputs_suggest(const skf_inputs *inputs, double largest_uv, int64_t *size, double *scale)
{
    const double arcsecond = M_PI / 180 / 3600;
    if (*scale == 0)
        *scale = round_down(0.25 / fmax(largest_uv, 16) / arcsecond) * arcsecond;
    double beam = 0;
    for (const skf_input *input = inputs->inputs; input < inputs->inputs + inputs->count; input++)
        for (int i = 0; input->dish_diameter > 0 && i < input->band_count; i++)
            beam = fmax(beam, SKF_LIGHT_SPEED / input->bands[i].frequencies[0] / input->dish_diameter);
    /* Without a dish size take 1024 pixels, and never more than the whole sky. */
    const double pixels = fmin(beam > 0 ? beam / *scale : 1024, 2 / *scale);
    for (*size = 256; *size < 4096 && (double)*size < pixels;)
        *size *= 2;
}
