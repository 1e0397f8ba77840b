#include "imager/observation.h"

#include <math.h>

#include "io/vis/pol.h"
#include "plan/plan.h"
#include "runtime/numbers.h"
#include "weight/rank_filter.h"

/* Beyond this, Briggs weights are natural or uniform ones to ten digits, and would only underflow. */
static const double most_robustness = 10;

/* A side of a grid of PSFs, whose files have numbers of four digits. */
static const int most_cells = 100;

int64_t skf_count_steps(const skf_inputs *inputs)
{
    const skf_selection *selection = &inputs->selection;
    return (selection->end_step ? selection->end_step : inputs->steps_of_first) - selection->first_step;
}

int skf_find_interval(const skf_observation *observation, const skf_input *input, int64_t step)
{
    const skf_inputs *inputs = observation->inputs;
    const int64_t count = observation->intervals.count;
    if (!inputs->selection.counts_as_wsclean || count == 1)
        return skf_axis_find(&observation->intervals, input->times[step]);
    /* The last interval whose first step, floor(k steps / count), is not above this one. */
    const int64_t place = input->step_numbers[step] - inputs->selection.first_step;
    return (int)skf_min(((place + 1) * count - 1) / skf_count_steps(inputs), count - 1);
}

int skf_axis_find(const skf_axis *axis, double value)
{
    int low = 0, high = axis->count;
    while (high - low > 1) {
        const int middle = (low + high) / 2;
        if (axis->parts[middle].first <= value)
            low = middle;
        else
            high = middle;
    }
    return low;
}

skf_plan_options skf_plan_options_of(const skf_observation *observation)
{
    skf_plan_options plan;
    skf_plan_options_init(&plan);
    plan.epsilon = observation->options.epsilon;
    plan.precision = observation->options.precision;
    plan.reduce = observation->options.reduce;
    plan.backend = observation->options.backend;
    plan.calls = 1;
    return plan;
}

skf_status skf_take_options_for_context(skf_image_options *taken, const skf_image_options *given)
{
    SKF_TRY(SKF_SIZED_TAKE(skf_image_options, taken, given));
    return skf_leave_to_context(taken->threads, taken->memory, &taken->observer);
}

static skf_status check_lengths(double shortest, double longest, const char *unit)
{
    if (shortest >= 0 && (longest == 0 || longest > shortest))
        return skf_ok();
    return skf_fail(SKF_ERROR_ARGUMENT, "no baseline is from %g to %g %s long", shortest, longest, unit);
}

static skf_status check_width(double width, const char *what)
{
    if (width >= 0 && width < INFINITY)
        return skf_ok();
    return skf_fail(SKF_ERROR_ARGUMENT, "the %s is %g, but must be 0 or more", what, width);
}

skf_status skf_check_weights(const skf_image_options *options)
{
    if (options->weighting > SKF_WEIGHT_BRIGGS)
        return skf_fail(SKF_ERROR_ARGUMENT, "there is no weighting number %d", (int)options->weighting);
    if (!(fabs(options->robustness) <= most_robustness))
        return skf_fail(SKF_ERROR_ARGUMENT, "the robustness is %g, but must be from %g to %g",
                        options->robustness, -most_robustness, most_robustness);
    SKF_TRY(check_width(options->taper, "taper"));
    SKF_TRY(check_width(options->inner_taper, "inner taper"));
    SKF_TRY(check_width(options->outer_taper, "outer taper"));
    SKF_TRY(check_lengths(options->min_uv, options->max_uv, "wavelengths"));
    SKF_TRY(check_lengths(options->min_uv_metres, options->max_uv_metres, "metres"));
    SKF_TRY(check_lengths(options->min_uvw_metres, options->max_uvw_metres, "metres"));
    if (options->outer_taper > 0 && options->max_uv == 0 && options->max_uv_metres == 0)
        return skf_fail(SKF_ERROR_ARGUMENT, "an outer taper falls to the longest uv, so give that limit too");
    if (options->rank_filter != 0 && !(options->rank_filter >= 1 && options->rank_filter < INFINITY))
        return skf_fail(SKF_ERROR_ARGUMENT, "the rank filter's level is %g, but must be 1 or more",
                        options->rank_filter);
    if (options->rank_filter_size != 0 &&
        (options->rank_filter_size < 2 || options->rank_filter_size > SKF_MAX_RANK_WINDOW))
        return skf_fail(SKF_ERROR_ARGUMENT, "the rank filter's size is %d, but must be from 2 to %d cells",
                        options->rank_filter_size, SKF_MAX_RANK_WINDOW);
    return skf_ok();
}

static skf_status check_facets(const skf_image_options *options)
{
    const int *cells = options->psf_cells;
    if (!options->facets && (options->solutions || options->selected_facets))
        return skf_fail(SKF_ERROR_ARGUMENT,
                        "solutions, and a selection of facets, need a region file of facets");
    if (options->solutions && options->reuse_dirty)
        return skf_fail(SKF_ERROR_ARGUMENT,
                        "a dirty image cannot be reused with solutions, whose mean gains it lacks");
    if (skf_min(cells[0], cells[1]) < 0 || skf_max(cells[0], cells[1]) > most_cells || !cells[0] != !cells[1])
        return skf_fail(SKF_ERROR_ARGUMENT, "a grid of PSFs may have from 1 to %d fields a side", most_cells);
    return skf_ok();
}

static skf_status check_options(const skf_observation *observation)
{
    const skf_image_options *options = &observation->options;
    if (options->input_count < 1 || !options->inputs)
        return skf_fail(SKF_ERROR_ARGUMENT, "there is no input");
    if (!options->name || !options->column || strlen(options->name) > PATH_MAX - 64)
        return skf_fail(SKF_ERROR_ARGUMENT,
                        "the name of the outputs or of the column is missing or too long");
    if (options->pol_count < 0 || options->pol_count > SKF_MAX_POLS)
        return skf_fail(SKF_ERROR_ARGUMENT, "there can be at most %d polarisations", SKF_MAX_POLS);
    if (skf_min(options->channels_out, options->intervals_out) < 0 ||
        skf_max(options->channels_out, options->intervals_out) > SKF_MAX_PARTS)
        return skf_fail(SKF_ERROR_ARGUMENT, "there can be at most %d output channels or intervals",
                        SKF_MAX_PARTS);
    if (options->column_change > SKF_COLUMN_SUBTRACT)
        return skf_fail(SKF_ERROR_ARGUMENT, "there is no change of a column with number %d",
                        (int)options->column_change);
    if (options->frame > SKF_FRAME_LSRK)
        return skf_fail(SKF_ERROR_ARGUMENT, "there is no spectral frame with number %d", (int)options->frame);
    SKF_TRY(check_width(options->rest_frequency, "rest frequency"));
    SKF_TRY(skf_check_weights(options));
    SKF_TRY(check_facets(options));

    /* What a plan would refuse, before the inputs are read. A size or scale yet to be picked counts as 1. */
    skf_plan_options plan = skf_plan_options_of(observation);
    plan.pixels_x = options->pixels_x ? options->pixels_x : 1;
    plan.pixels_y = options->pixels_x ? options->pixels_y : 1;
    plan.scale_x = plan.scale_y = options->scale != 0 ? options->scale : 1;
    return skf_plan_check_options(&plan);
}

static skf_status describe_inputs(skf_observation *observation)
{
    const skf_image_options *options = &observation->options;
    skf_team *team = observation->context->team;
    const int64_t room =
        skf_max(skf_room(observation->context) / observation->context->layout->node_ranks, 1);
    skf_selection selection;
    skf_selection_init(&selection);
    SKF_TRY(skf_inputs_create(team, options->inputs, options->input_count,
                              options->selection ? options->selection : &selection, room,
                              &observation->inputs));

    /* WSClean's intervals end with the first input's steps, so any more that another has are left out. */
    const skf_inputs *inputs = observation->inputs;
    selection = inputs->selection;
    if (!selection.counts_as_wsclean || options->intervals_out <= 1 || selection.end_step)
        return skf_ok();
    for (const skf_input *input = inputs->inputs; input < inputs->inputs + inputs->count; input++)
        if (input->stored_steps > inputs->steps_of_first)
            selection.end_step = inputs->steps_of_first;
    if (!selection.end_step)
        return skf_ok();
    skf_inputs_destroy(observation->inputs);
    return skf_inputs_create(team, options->inputs, options->input_count, &selection, room,
                             &observation->inputs);
}

static skf_lengths lengths_from(double shortest, double longest)
{
    return (skf_lengths){shortest, longest > 0 ? longest : INFINITY};
}

skf_uv_limits skf_limits_of(const skf_image_options *options)
{
    return (skf_uv_limits){INFINITY, lengths_from(options->min_uv, options->max_uv),
                           lengths_from(options->min_uv_metres, options->max_uv_metres),
                           lengths_from(options->min_uvw_metres, options->max_uvw_metres), .aspect = 1};
}

skf_status skf_observation_open(skf_observation *observation, skf_context *context,
                                const skf_image_options *options)
{
    *observation = (skf_observation){context, *options, .limits = skf_limits_of(options)};
    SKF_TRY(skf_agree(context, check_options(observation)));
    SKF_TRY(skf_agree(context, skf_arrange_pols(observation->options.pols, &observation->options.pol_count)));
    skf_stage(context, "read");
    SKF_TRY(describe_inputs(observation));
    skf_stage(context, NULL);
    const skf_field *first = skf_selected_field(observation->inputs->inputs);
    observation->centre = (skf_sky_point){first->ra, first->dec};
    return skf_ok();
}

void skf_observation_close(skf_observation *observation)
{
    skf_free(observation->intervals.parts);
    skf_free(observation->channels.parts);
    skf_inputs_destroy(observation->inputs);
}

void skf_make_name(const char *prefix, skf_naming naming, skf_part part, skf_pol pol, const char *suffix,
                   char name[PATH_MAX])
{
    char interval[16] = "", channel[16] = "";
    if (naming.has_interval)
        snprintf(interval, sizeof interval, "-t%04d", part.interval);
    if (naming.has_channel && part.channel == SKF_MFS)
        snprintf(channel, sizeof channel, "-MFS");
    else if (naming.is_cube)
        snprintf(channel, sizeof channel, "-cube");
    else if (naming.has_channel)
        snprintf(channel, sizeof channel, "-%04d", part.channel);
    static const char *const editions[] = {"", "-pb", "-fpb"};
    const int stem = (int)strcspn(suffix, ".");
    snprintf(name, PATH_MAX, "%s%s%s%s%s-%.*s%s%s", prefix, interval, channel, naming.has_pol ? "-" : "",
             naming.has_pol ? skf_plane_name(pol) : "", stem, suffix, editions[naming.edition],
             suffix + stem);
}

void skf_say(const skf_observation *observation, bool is_warning, const char *format, ...)
{
    if (observation->context->layout->rank != 0)
        return;
    char line[PATH_MAX + 256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    if (is_warning)
        skf_warn_of(observation->context, "%s", line);
    else if (observation->options.tell)
        observation->options.tell(observation->options.tell_context, line);
}
