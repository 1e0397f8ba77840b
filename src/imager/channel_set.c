#include "imager/channel_set.h"

#include <inttypes.h>

#include "clean/draw.h"
#include "imager/sources/mask.h"
#include "imager/sources/source.h"
#include "plan/plan.h"
#include "runtime/arrays.h"
#include "runtime/numbers.h"

int skf_channels_in_set(const skf_observation *observation)
{
    const skf_clean_options *clean = observation->options.clean;
    return clean && clean->join_channels ? observation->channels.count : 1;
}

static skf_clean_problem outline_problem(const skf_observation *observation, const skf_plan_options *geometry)
{
    const skf_image_options *options = &observation->options;
    const int64_t middle_x = geometry->pixels_x / 2, middle_y = geometry->pixels_y / 2;
    return (skf_clean_problem){
        options->clean,
        observation->context->pool,
        (int)geometry->pixels_x,
        (int)geometry->pixels_y,
        geometry->precision,
        skf_channels_in_set(observation),
        options->clean->join_pols || options->clean->linked_pol_count > 0 ? options->pol_count : 1,
        options->pols,
        options->pol_count * geometry->pixels_x * geometry->pixels_y,
        .zenith_x = (double)middle_x - geometry->centre_x / geometry->scale_x,
        .zenith_y = (double)middle_y - geometry->centre_y / geometry->scale_y,
        .horizon = 1 / geometry->scale_x,
    };
}

int64_t skf_channel_set_bytes(const skf_observation *observation, const skf_plan_options *geometry)
{
    const skf_image_options *options = &observation->options;
    const int64_t images = (int64_t)skf_channels_in_set(observation) * (options->pol_count + options->psf);
    if (!options->clean)
        return images * skf_held_bytes(observation->context, geometry);
    const skf_clean_problem problem = outline_problem(observation, geometry);
    /* A model takes the place of a PSF. */
    return (images + options->pol_count - 1 + options->clean->continues) * skf_raster_bytes(geometry) +
           geometry->pixels_x * geometry->pixels_y * (options->facets ? 2 : 1) + skf_cleaner_bytes(&problem);
}

/* Finds what is wrong with the scales or the mask before any gridding. */
static skf_status prepare_to_clean(skf_channel_set *set, skf_part first)
{
    const skf_observation *observation = set->observation;
    const skf_plan_options *geometry = set->geometry;
    const skf_clean_options *clean = observation->options.clean;
    const double largest = skf_largest_scale(geometry->pixels_x, geometry->pixels_y);
    const bool is_first = first.interval == 0 && first.channel == 0;
    int too_large = 0;
    for (int i = 0; clean->multiscale && i < clean->scale_count; i++)
        too_large += clean->scales[i] > largest;
    if (too_large > 0 && too_large == clean->scale_count)
        return skf_fail(SKF_ERROR_ARGUMENT, "every scale is larger than half the image, which is %g pixels",
                        largest);
    if (too_large > 0 && is_first)
        skf_warn_user(observation, "scales above %g pixels, which is half the image, are left out", largest);

    SKF_TRY(
        skf_make_mask(observation, geometry, clean, set->channels > 1 ? SKF_MFS : first.channel, set->mask));
    if (set->channels == observation->channels.count && is_first &&
        !memchr(set->mask, 1, geometry->pixels_x * geometry->pixels_y))
        skf_warn_user(observation, "the masks leave no pixel to clean");
    return skf_ok();
}

skf_status skf_channel_set_open(skf_channel_set *set, const skf_facets *facets,
                                const skf_plan_options *geometry, skf_edition earlier_edition, skf_part first)
{
    const skf_observation *observation = facets->observation;
    const skf_image_options *options = &observation->options;
    const int64_t bytes = skf_held_bytes(observation->context, geometry);
    *set = (skf_channel_set){observation, geometry, earlier_edition,
                             .channels = skf_channels_in_set(observation)};
    set->facts = SKF_TAKE(&set->arena, set->channels, skf_part_facts);
    set->residuals = skf_arena_take(&set->arena, (int64_t)set->channels * options->pol_count, bytes, NULL);
    set->model = skf_arena_take(&set->arena, options->clean ? options->pol_count : 0, bytes, NULL);
    set->psfs = skf_alloc(options->psf ? set->channels : 0, bytes);
    set->mask = SKF_TAKE(&set->arena, options->clean ? geometry->pixels_x * geometry->pixels_y : 0, uint8_t);
    set->gains = skf_make_mean_gains(&set->arena, facets, set->channels);
    if (set->arena.failed || !set->psfs)
        return skf_no_memory("the images");
    for (int channel = 0; channel < set->channels; channel++)
        set->facts[channel].part = (skf_part){first.interval, first.channel + channel};
    return options->clean ? prepare_to_clean(set, first) : skf_ok();
}

void skf_channel_set_close(skf_channel_set *set)
{
    for (int i = 0; i < set->model_count; i++)
        skf_components_free(&set->models[i].components);
    skf_components_free(&set->earlier);
    skf_cleaner_close(&set->cleaner);
    skf_free(set->psfs);
    skf_arena_free(&set->arena);
}

char *skf_residuals_of(const skf_channel_set *set, int channel)
{
    if (!set->residuals)
        return NULL;
    return set->residuals +
           (int64_t)channel * set->observation->options.pol_count * skf_raster_bytes(set->geometry);
}

char *skf_psf_of(const skf_channel_set *set, int channel)
{
    return set->psfs && set->observation->options.psf ? set->psfs + channel * skf_raster_bytes(set->geometry)
                                                      : NULL;
}

/* The file counts as true flux, as it does where it is subtracted. */
static skf_status read_earlier_model(const skf_channel_set *set, int channel, int pol, void *pixels)
{
    const skf_observation *observation = set->observation;
    char name[PATH_MAX];
    double weight_sum;
    skf_name_product(observation, observation->options.name, set->facts[channel].part, SKF_PRODUCT_MODEL, pol,
                     set->earlier_edition, name);
    SKF_TRY(skf_read_earlier_image(observation, set->geometry, name, pixels, &weight_sum));
    if (set->gains.facets)
        skf_scale_facets(&set->gains.facets->map, pixels, skf_gains_of(&set->gains, channel, pol), 1);
    return skf_ok();
}

/* Gives one model the pixels of its earlier files as points, with `share` of their flux. */
static skf_status adopt_earlier_model(skf_channel_set *set, int index, double share,
                                      skf_components *components)
{
    const int pols = set->cleaner.problem.pols;
    for (int channel = 0; channel < set->channels; channel++)
        for (int pol = 0; pol < pols; pol++) {
            SKF_TRY(read_earlier_model(set, channel, index * pols + pol, set->model));
            SKF_TRY(skf_adopt_pixels(&set->cleaner, components, channel, pol, set->model, share));
        }
    return skf_ok();
}

/* A smooth model gives a source for nearly every pixel. */
static skf_status list_earlier_model(skf_channel_set *set)
{
    const int64_t bytes_of_source = 2 * sizeof(skf_sky_source); /* with its line of text */
    set->earlier.planes = set->cleaner.joining.planes;
    SKF_TRY(adopt_earlier_model(set, 0, 1, &set->earlier));
    if (set->earlier.count * bytes_of_source > skf_room(set->observation->context))
        return skf_fail(SKF_ERROR_MEMORY,
                        "the earlier model has %" PRId64
                        " pixels, and a list of so many sources needs %.0f MiB more memory",
                        set->earlier.count, skf_mib(set->earlier.count * bytes_of_source));
    return skf_ok();
}

static void warn_of_other_flags(const skf_channel_set *set)
{
    const skf_image_options *options = &set->observation->options;
    const skf_part_facts *facts = set->facts;
    for (int pol = 1; pol < options->pol_count; pol++)
        if (facts->weight_sums[0] > 0 && fabs(facts->weight_sums[pol] / facts->weight_sums[0] - 1) > 0.1)
            skf_warn_user(set->observation,
                          "%s has %.2g times the weight of %s, but is cleaned with its PSF; if their flags "
                          "differ, clean them in runs of their own",
                          skf_plane_name(options->pols[pol]), facts->weight_sums[pol] / facts->weight_sums[0],
                          skf_plane_name(options->pols[0]));
}

skf_status skf_start_cleaning(skf_channel_set *set, skf_beam beam, double longest_baseline)
{
    const skf_observation *observation = set->observation;
    const skf_clean_options *clean = observation->options.clean;
    double *weights = SKF_TAKE(&set->arena, 2 * (int64_t)set->channels, double), total = 0;
    SKF_TRY(skf_arena_status(&set->arena, "cleaning"));
    double *frequencies = weights + set->channels;
    for (int channel = 0; channel < set->channels; channel++) {
        skf_part_facts *facts = &set->facts[channel];
        const struct skf_axis_part *band = &observation->channels.parts[facts->part.channel];
        frequencies[channel] = (band->low + band->high) / 2;
        total += weights[channel] = facts->weight_sums[0];
        if (weights[channel] == 0) /* a fitted spectrum gives it a model */
            facts->beam = beam;
    }
    if (total == 0)
        return skf_ok();
    warn_of_other_flags(set);

    skf_clean_problem problem = outline_problem(observation, set->geometry);
    problem.frequencies = frequencies;
    problem.weights = weights;
    problem.beam = (skf_beam){fmax(beam.major, 1), fmax(beam.minor, 1), beam.angle};
    problem.resolution = longest_baseline > 0
                             ? fmax(1 / longest_baseline, observation->options.taper) / set->geometry->scale_x
                             : beam.minor;
    problem.mask = set->mask;
    if (set->gains.facets) {
        uint8_t *blank = SKF_TAKE(&set->arena, (int64_t)problem.width * problem.height, uint8_t);
        SKF_TRY(skf_arena_status(&set->arena, "cleaning"));
        skf_mask_blank_facets(&set->gains, blank, set->mask);
        problem.blank = blank;
    }
    SKF_TRY(skf_cleaner_open(&set->cleaner, &problem, set->psfs));
    skf_free(set->psfs);
    set->psfs = NULL;

    set->model_count = observation->options.pol_count / problem.pols;
    for (int i = 0; i < set->model_count; i++) {
        skf_components *components = &set->models[i].components;
        components->planes = set->cleaner.joining.planes;
        if (clean->continues && clean->auto_mask > 0 && !clean->multiscale) /* whose places are that mask */
            SKF_TRY(adopt_earlier_model(set, i, 0, components));
    }
    return clean->continues && clean->source_list ? list_earlier_model(set) : skf_ok();
}

static void tell_progress(const skf_channel_set *set, int index)
{
    const skf_observation *observation = set->observation;
    const skf_clean_model *model = &set->models[index];
    const skf_naming naming = {observation->intervals.count > 1, observation->channels.count > set->channels,
                               .has_pol = set->model_count > 1};
    char which[PATH_MAX];
    skf_make_name("", naming, set->facts->part, observation->options.pols[index], "", which);
    which[strlen(which) - 1] = '\0';
    const char *name = which + (which[0] == '-'), *colon = *name ? ": " : "";
    if (model->went_back)
        skf_tell_user(observation, "%s%sthe residual grew; going back to major cycle %d", name, colon,
                      model->now.cycles);
    else if (observation->options.cube && set->channels == 1) /* it would be thousands of lines */
        return;
    else if (!model->is_finished)
        skf_tell_user(observation,
                      "%s%smajor cycle %d: from a peak of %.3g Jy and noise of %.3g Jy; %" PRId64
                      " components",
                      name, colon, model->now.cycles, model->peak, model->sigma, model->now.iterations);
    else if (model->stopped_by == SKF_STOP_DIVERGED)
        skf_warn_user(observation,
                      "%s%scleaning diverged; the images are those of the best major cycle, number %d", name,
                      colon, model->now.cycles);
    else
        skf_tell_user(observation, "%s%sstopped by %s, with %" PRId64 " components", name, colon,
                      skf_clean_stop_name(model->stopped_by), model->now.iterations);
}

skf_status skf_clean_residuals(skf_channel_set *set, bool *needs_major_cycle)
{
    *needs_major_cycle = false;
    skf_lend_facets(&set->gains, set->residuals);
    for (int i = 0; i < set->model_count; i++) {
        bool has_changed;
        if (set->models[i].is_finished)
            continue;
        SKF_TRY(skf_run_minor_cycles(&set->cleaner, &set->models[i],
                                     set->residuals + i * skf_raster_bytes(set->geometry), &has_changed));
        *needs_major_cycle |= has_changed;
        tell_progress(set, i);
    }
    return skf_ok();
}

skf_status skf_draw_model(skf_channel_set *set, int channel)
{
    const int64_t bytes = skf_raster_bytes(set->geometry);
    const int pols = set->observation->options.pol_count, joined = set->cleaner.problem.pols;
    skf_copy_array(set->observation->context->pool, set->model, NULL, pols * bytes);
    for (int pol = 0; pol < pols && set->model_count > 0; pol++)
        SKF_TRY(skf_draw_components(&set->cleaner, &set->models[pol / joined].components, channel,
                                    pol % joined, set->model + pol * bytes));
    return skf_ok();
}

skf_status skf_add_earlier_model(skf_channel_set *set, int channel)
{
    const skf_plan_options *geometry = set->geometry;
    const int64_t bytes = skf_raster_bytes(geometry);
    void *earlier = skf_alloc(1, bytes);
    skf_status status = earlier ? skf_ok() : skf_no_memory("the earlier model");
    for (int pol = 0; pol < set->observation->options.pol_count && status.code == SKF_OK; pol++) {
        status = read_earlier_model(set, channel, pol, earlier);
        skf_add_reals(set->model + pol * bytes, earlier, geometry->pixels_x * geometry->pixels_y,
                      geometry->precision);
    }
    skf_free(earlier);
    return status;
}
