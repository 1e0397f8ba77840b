#include "imager/model.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "imager/parts.h"
#include "io/vis/pol.h"
#include "plan/plan.h"
#include "runtime/arrays.h"

/* A plan's x and y rise with column and row. Its phase is u x + v y, where a FITS image's is -(u l + v m). */
static void take_geometry(const skf_model_layout *layout, skf_plan_options *plan)
{
    const int64_t middle_x = layout->pixels[0] / 2, middle_y = layout->pixels[1] / 2;
    plan->pixels_x = layout->pixels[0];
    plan->pixels_y = layout->pixels[1];
    plan->scale_x = fabs(layout->step[0]);
    plan->scale_y = fabs(layout->step[1]);
    plan->centre_x = ((double)middle_x - layout->reference[0]) * plan->scale_x;
    plan->centre_y = ((double)middle_y - layout->reference[1]) * plan->scale_y;
    plan->flip_u = layout->step[0] > 0;
    plan->flip_v = layout->step[1] > 0;
}

/* A binMS has no frame, and FITS cannot tell the VLA's B1950 from the usual one. */
static skf_status check_frame(const skf_model *model)
{
    const skf_input *input = model->observation->inputs->inputs;
    const char *own = model->files.header.layout.frame, *frame = skf_selected_field(input)->frame;
    const bool agrees = own[0] ? skf_is_same_frame(own, strcmp(frame, "B1950_VLA") == 0 ? "B1950" : frame)
                               : strcmp(frame, "GALACTIC") != 0 || !model->files.header.layout.has_centre;
    if (agrees || input->format == SKF_FORMAT_BINMS)
        return skf_ok();
    return skf_fail(SKF_ERROR_INPUT,
                    "the model %s is in the frame %s, but %s in %s; convert one of them first",
                    model->observation->options.model, own[0] ? own : "of RA and Dec", input->path, frame);
}

skf_status skf_model_open(const skf_observation *observation, skf_model *model)
{
    *model = (skf_model){.observation = observation, .plan = skf_plan_options_of(observation)};
    model->files.intervals = model->files.channels = 1;
    if (!skf_model_is_own_prefix(observation))
        SKF_TRY(skf_list_model_open(observation, &model->list, &model->files.header));
    const bool searches = observation->context->layout->rank == 0 && !model->list.sources;
    SKF_TRY(skf_team_agree(observation->context->team,
                           searches ? skf_model_find_files(observation, &model->files) : skf_ok()));
    SKF_TRY(skf_team_broadcast(observation->context->team, &model->files, sizeof model->files, 0));
    SKF_TRY(check_frame(model));
    take_geometry(&model->files.header.layout, &model->plan);
    const skf_status status = skf_plan_check_options(&model->plan);
    if (status.code != SKF_OK)
        return skf_fail(SKF_ERROR_INPUT, "the model %s cannot be used: %s", observation->options.model,
                        status.message);
    if (model->files.header.doubt[0])
        skf_warn_user(observation, "the model %s says that it is in %s", observation->options.model,
                      model->files.header.doubt);
    return skf_ok();
}

void skf_model_close(skf_model *model)
{
    skf_free(model->buffer);
    free(model->list.sources);
}

skf_model skf_model_of_array(const skf_observation *observation, const skf_plan_options *plan,
                             const void *array)
{
    skf_model model = {observation, .plan = *plan, .array = array, .is_array = true};
    model.plan.psf = false;
    model.files.header.pol_count = observation->options.pol_count;
    memcpy(model.files.header.pols, observation->options.pols, sizeof model.files.header.pols);
    return model;
}

int64_t skf_model_bytes(const skf_model *model)
{
    if (model->list.sources)
        return model->list.count * (int64_t)sizeof *model->list.sources;
    return skf_held_bytes(model->observation->context, &model->plan);
}

bool skf_model_is_centred_on(const skf_model *model, skf_sky_point centre)
{
    const skf_model_layout *layout = &model->files.header.layout;
    return !layout->has_centre || skf_separation(layout->centre, centre) < 1e-3 * model->plan.scale_x;
}

static bool has_plane(const skf_model *model, skf_pol pol)
{
    for (int i = 0; i < model->files.header.pol_count; i++)
        if (model->files.header.pols[i] == pol)
            return true;
    return false;
}

/* How much of the model's `plane` goes into `pol`: XX, YY = I +- Q; RR, LL = I +- V; XY = U + iV; and
 * RL, LR = Q where there is no U. */
static double share_of(const skf_model *model, skf_pol plane, skf_pol pol)
{
    if (pol > 0 || has_plane(model, pol))
        return plane == pol;
    if (skf_is_xy_part(pol))
        return plane == skf_stokes_of_xy_part(pol);
    if (pol == SKF_POL_RL || pol == SKF_POL_LR)
        return plane == SKF_POL_Q;
    const bool is_linear = pol == SKF_POL_XX || pol == SKF_POL_YY;
    if (plane == (is_linear ? SKF_POL_Q : SKF_POL_V))
        return pol == SKF_POL_XX || pol == SKF_POL_RR ? 1 : -1;
    return plane == SKF_POL_I;
}

bool skf_model_has(const skf_model *model, skf_pol pol)
{
    for (int i = 0; i < model->files.header.pol_count; i++)
        if (share_of(model, model->files.header.pols[i], pol) != 0)
            return true;
    return model->list.sources;
}

/* The plane of a cube that holds the middle of an output channel; -1 if there is none. */
static int find_plane(const skf_model *model, int channel)
{
    const skf_model_header *header = &model->files.header;
    const struct skf_axis_part *part = &model->observation->channels.parts[channel];
    const double plane = rint(((part->low + part->high) / 2 - header->comb.first) / header->comb.step);
    return plane >= 0 && plane < (double)header->planes ? (int)plane : -1;
}

bool skf_model_covers(const skf_model *model, skf_part part)
{
    return !model->files.header.is_cube || find_plane(model, part.channel) >= 0;
}

/* The first band that names another frame than the cube does; or NULL. */
static const skf_band *find_other_frame(const skf_model *model)
{
    const skf_inputs *inputs = model->observation->inputs;
    const char *frame = model->files.header.spectral_frame;
    for (const skf_input *input = inputs->inputs; frame[0] && input < inputs->inputs + inputs->count; input++)
        for (const skf_band *band = input->bands; band < input->bands + input->band_count; band++)
            if (band->frame[0] && strcmp(band->frame, frame) != 0)
                return band;
    return NULL;
}

skf_status skf_model_impose_frame(const skf_model *model, skf_image_options *options)
{
    if (options->channels_out > 1)
        return skf_fail(SKF_ERROR_ARGUMENT,
                        "the model %s is a cube, and has its own channels; leave out --channels-out",
                        options->model);
    for (skf_spectral_frame frame = SKF_FRAME_TOPO; frame <= SKF_FRAME_LSRK; frame++)
        if (!options->frame && strcmp(skf_frame_name(frame), model->files.header.spectral_frame) == 0 &&
            find_other_frame(model))
            options->frame = frame;
    return skf_ok();
}

static skf_status check_cube(const skf_model *model)
{
    const skf_observation *observation = model->observation;
    const skf_model_header *header = &model->files.header;
    const char *name = observation->options.model;
    const skf_band *other = find_other_frame(model);
    if (other)
        return skf_fail(SKF_ERROR_INPUT,
                        "the cube %s is in the spectral frame %s, but the data in %s; see --frame", name,
                        header->spectral_frame, other->frame);
    int covered = 0;
    for (int channel = 0; channel < observation->channels.count; channel++) {
        const struct skf_axis_part *part = &observation->channels.parts[channel];
        if (part->high - part->low > 1.01 * fabs(header->comb.step))
            return skf_fail(SKF_ERROR_INPUT,
                            "an output channel spans several planes of the cube %s; give --cube, or "
                            "take it off with predict --subtract",
                            name);
        covered += find_plane(model, channel) >= 0;
    }
    const double last = header->comb.first + (double)(header->planes - 1) * header->comb.step;
    const skf_status outside = skf_fail(
        SKF_ERROR_INPUT, "the cube %s has planes from %.9g to %.9g MHz, and %s of the data", name,
        header->comb.first / 1e6, last / 1e6, covered ? "is taken as 0 for the rest" : "none for those");
    if (covered > 0 && covered < observation->channels.count)
        skf_warn_user(observation, "%s", outside.message);
    return covered > 0 ? skf_ok() : outside;
}

/* The channel of `part` is a cube's plane, or the number of a file. */
static skf_status read_pixels(skf_model *model, skf_part part, skf_pol pol)
{
    const skf_model_files *files = &model->files;
    const skf_image_options *options = &model->observation->options;
    int64_t rows[2];
    skf_plan_swath(model->observation->context->team, &model->plan, &rows[0], &rows[1]);
    skf_free(model->buffer);
    model->pixels = model->buffer = skf_alloc(skf_model_bytes(model), 1);
    if (!model->pixels)
        return skf_no_memory("the model");
    for (int i = 0; i < files->header.pol_count && part.channel >= 0; i++) {
        const double share = share_of(model, files->header.pols[i], pol);
        char name[PATH_MAX];
        skf_make_name(options->model, files->naming, part, files->header.pols[i], "model.fits", name);
        if (share != 0)
            SKF_TRY(skf_model_file_add(files->is_prefix ? name : options->model, &files->header.layout,
                                       files->header.is_cube ? part.channel : 0,
                                       files->naming.has_pol ? 0 : i, rows, share, options->precision,
                                       model->buffer));
    }
    return skf_ok();
}

skf_status skf_model_read(skf_model *model, skf_part part, skf_pol pol)
{
    const skf_observation *observation = model->observation;
    if (model->is_array) {
        int64_t plane = ((int64_t)part.interval * observation->channels.count + part.channel) *
                        observation->options.pol_count;
        for (const skf_pol *other = observation->options.pols; *other != pol; other++)
            plane++;
        model->pixels = model->array ? model->array + plane * skf_model_bytes(model) : NULL;
        return skf_ok();
    }
    part.interval = model->files.intervals > 1 ? part.interval : 0;
    if (model->files.header.is_cube)
        part.channel = find_plane(model, part.channel);
    else if (model->files.channels == 1)
        part.channel = 0;
    if (pol == model->held_pol && part.interval == model->held_part.interval &&
        part.channel == model->held_part.channel)
        return skf_ok();
    model->held_part = part;
    model->held_pol = pol;
    skf_stage(observation->context, "read");
    return skf_agree(observation->context, skf_holds_pixels(observation->context, &model->plan)
                                               ? read_pixels(model, part, pol)
                                               : skf_ok());
}

static skf_status check_count(const char *model, bool is_named, int files, int parts, const char *what)
{
    if (is_named && files != parts)
        return skf_fail(SKF_ERROR_INPUT,
                        "the model %s has files for %d %s, but the data are cut into %d; see --%s-out", model,
                        files, what, parts, what);
    return skf_ok();
}

skf_status skf_model_check(skf_model *model)
{
    const skf_observation *observation = model->observation;
    const skf_image_options *options = &observation->options;
    const skf_model_files *files = &model->files;
    if (model->list.sources)
        return skf_ok();
    if (files->header.is_cube && files->naming.has_channel)
        return skf_fail(SKF_ERROR_INPUT, "the model %s has a file for each channel, but those are cubes",
                        options->model);
    if (files->header.is_cube)
        SKF_TRY(check_cube(model));
    SKF_TRY(check_count(options->model, files->naming.has_interval, files->intervals,
                        observation->intervals.count, "intervals"));
    SKF_TRY(check_count(options->model, files->naming.has_channel, files->channels,
                        observation->channels.count, "channels"));
    SKF_TRY(skf_agree(observation->context, observation->context->layout->rank == 0
                                                ? skf_model_compare_parts(observation, files)
                                                : skf_ok()));
    for (const skf_pol *pol = options->pols; pol < options->pols + options->pol_count; pol++) {
        if (!skf_model_has(model, *pol) && !has_plane(model, SKF_POL_I))
            return skf_fail(SKF_ERROR_INPUT, "the model %s is of %s, and has nothing for %s", options->model,
                            skf_plane_name(files->header.pols[0]), skf_plane_name(*pol));
        if ((*pol == SKF_POL_RL || *pol == SKF_POL_LR) && !has_plane(model, *pol) &&
            has_plane(model, SKF_POL_U))
            return skf_fail(SKF_ERROR_INPUT,
                            "the model %s has U, which makes %s complex; ask for Q and U instead",
                            options->model, skf_pol_name(*pol));
    }

    /* Backwards, so that what stays in memory is what is needed first. */
    for (skf_part part = {files->intervals - 1, 0}; part.interval >= 0; part.interval--)
        for (part.channel = files->channels - 1; part.channel >= 0; part.channel--)
            for (int pol = options->pol_count - 1; pol >= 0; pol--)
                if (skf_model_has(model, options->pols[pol]))
                    SKF_TRY(skf_model_read(model, part, options->pols[pol]));
    return skf_ok();
}
