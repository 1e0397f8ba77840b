#include "imager/imager.h"

#include <math.h>

#include "clean/options.h"
#include "imager/agreement.h"
#include "imager/channel_set.h"
#include "imager/editions.h"
#include "imager/field.h"
#include "imager/parts.h"
#include "plan/choice.h"
#include "plan/plan.h"

void(skf_image_result_init)(skf_image_result *result)
{
    SKF_SIZED_START(result, bytes_between_nodes);
    result->simd = "none";
}

void skf_imager_begin_call(skf_imager *imager, const char *task)
{
    skf_context *context = imager->observation.context;
    imager->sent_before = skf_bytes_sent(context);
    context->whole.task = task;
}

skf_status skf_imager_end_call(skf_imager *imager, skf_status status)
{
    skf_context *context = imager->observation.context;
    imager->result.bytes_between_nodes += skf_bytes_sent(context) - imager->sent_before;
    skf_stage(context, NULL);
    if (imager->use != SKF_TO_IMAGE_ONCE) /* whose task is all its parts together */
        context->whole = (struct skf_whole){0};
    return status;
}

void skf_imager_note_plan(skf_imager *imager, const skf_plan_info *info)
{
    skf_image_result *result = &imager->result;
    result->grid_x = info->grid_x;
    result->grid_y = info->grid_y;
    result->planes = info->planes;
    result->support_uv = info->support_uv;
    result->support_w = info->support_w;
    result->plan_samples = info->samples;
    result->tower_slabs = info->tower_slabs;
    result->threads = info->threads;
    result->reduce = info->reduce;
    result->inter_node = info->inter_node;
    result->backend = info->backend;
    result->simd = info->simd;
}

/* A handle's caller, who asks for residuals, holds a model beside its images. */
static int64_t bytes_of_images(const skf_imager *self)
{
    const skf_observation *observation = &self->observation;
    const skf_image_options *options = &observation->options;
    if (!skf_holds_pixels(observation->context, &self->geometry))
        return 0;
    if (self->use == SKF_TO_IMAGE_OFTEN && !options->clean)
        return (2 * options->pol_count + options->psf) * skf_raster_bytes(&self->geometry);
    return skf_channel_set_bytes(observation, &self->geometry) +
           skf_editions_bytes(observation, &self->geometry);
}

static skf_status reserve_images(skf_imager *self)
{
    const skf_observation *observation = &self->observation;
    self->geometry.distributed = self->model.plan.distributed = self->is_distributed;
    if (self->is_distributed)
        SKF_TRY(skf_find_leaders(observation->context));
    return skf_reserve(observation->context,
                       (self->use == SKF_TO_PREDICT ? 0 : bytes_of_images(self)) +
                           (observation->options.model ? skf_model_bytes(&self->model) : 0),
                       &self->reserved);
}

/* Tells the choice of back end what is coming, so that a GPU can start while the input is read. */
static void foresee_plans(skf_imager *self, skf_plan_options *plans)
{
    const skf_observation *observation = &self->observation;
    const int passes = self->use == SKF_TO_IMAGE_OFTEN ? 11 : 1; /* an image and five major cycles */
    plans->calls = passes * observation->options.pol_count;
    if (!self->is_distributed)
        skf_foresee_plans(observation->context, plans, skf_count_parts(observation),
                          observation->options.pol_count, observation->inputs->samples);
}

/* A source list has no pixels to tell the facets apart by. */
static skf_status place_facets(skf_imager *self)
{
    if (self->model.list.sources && self->observation.options.facets)
        return skf_fail(SKF_ERROR_ARGUMENT,
                        "facets need a model of pixels, but %s is a source list; draw it first",
                        self->observation.options.model);
    self->result.facets = self->facets.outlines.count;
    return skf_facets_place(&self->facets, &self->geometry, self->use != SKF_TO_PREDICT);
}

/* Finds all that can be wrong before any long work starts, and makes the budget. */
static skf_status prepare_to_image(skf_imager *self)
{
    skf_observation *observation = &self->observation;
    skf_image_options *options = &observation->options;
    const skf_input *first = observation->inputs->inputs;
    if (options->pol_count == 0)
        options->pols[options->pol_count++] = SKF_POL_I;
    SKF_TRY(skf_inputs_check_pols(observation->inputs, options->pols, options->pol_count));
    SKF_TRY(skf_observation_cut(observation, (skf_comb){0}));
    if (options->clean) /* a cube's channels are known only now */
        SKF_TRY(skf_check_clean_options(options->clean, observation->channels.count));
    SKF_TRY(skf_facets_open(&self->facets, observation));
    SKF_TRY(skf_cache_open(&self->cache, observation, self->use));
    self->geometry = skf_plan_options_of(observation);
    self->geometry.psf = options->psf;
    SKF_TRY(skf_choose_field(&self->cache, &self->geometry));
    foresee_plans(self, &self->geometry);
    self->cache.geometries[0] = &self->geometry;
    if (self->use == SKF_TO_IMAGE_ONCE && skf_count_parts(observation) == 1 &&
        !observation->context->is_bound_given)
        skf_cache_be_sparing(&self->cache, self->geometry.pixels_x * self->geometry.pixels_y);

    if (options->model) {
        SKF_TRY(skf_model_open(observation, &self->model));
        if (first->format != SKF_FORMAT_BINMS && !skf_model_is_centred_on(&self->model, observation->centre))
            return skf_fail(SKF_ERROR_INPUT,
                            "the CRVAL of the model %s is %.6g degrees from the phase centre of %s; "
                            "they must be the same to subtract it",
                            options->model,
                            skf_separation(self->model.files.header.layout.centre, observation->centre) *
                                180 / M_PI,
                            first->path);
        self->cache.geometries[1] = &self->model.plan;
    }
    SKF_TRY(place_facets(self));
    SKF_TRY(reserve_images(self));
    skf_status status = skf_weigher_open(&self->weigher, &self->cache, true);
    if (skf_must_give_way(&self->cache, status))
        status = skf_weigher_open(&self->weigher, &self->cache, false);
    SKF_TRY(status);
    return options->model ? skf_model_check(&self->model) : skf_ok();
}

/* The model decides what the options leave open, and the phase centre to work at. */
static skf_status prepare_to_predict(skf_imager *self)
{
    skf_observation *observation = &self->observation;
    skf_image_options *options = &observation->options;
    const skf_model_files *files = &self->model.files;
    SKF_TRY(skf_model_open(observation, &self->model));
    self->geometry = self->model.list.sources ? skf_plan_options_of(observation) : self->model.plan;
    options->intervals_out = options->intervals_out ? options->intervals_out : files->intervals;
    options->channels_out = options->channels_out ? options->channels_out : files->channels;
    options->cube = false;
    if (options->pol_count == 0)
        for (; options->pol_count < files->header.pol_count; options->pol_count++)
            options->pols[options->pol_count] = files->header.pols[options->pol_count];
    if (!skf_model_is_centred_on(&self->model, observation->centre)) {
        skf_warn_user(observation,
                      "the model's CRVAL is %.6g degrees from the phase centre of %s, and is followed",
                      skf_separation(files->header.layout.centre, observation->centre) * 180 / M_PI,
                      options->inputs[0]);
        observation->centre = files->header.layout.centre;
    }
    if (files->header.is_cube)
        SKF_TRY(skf_model_impose_frame(&self->model, options));
    SKF_TRY(skf_observation_cut(observation, files->header.is_cube ? files->header.comb : (skf_comb){0}));
    SKF_TRY(skf_facets_open(&self->facets, observation));
    SKF_TRY(place_facets(self));
    if (!self->model.list.sources)
        foresee_plans(self, &self->model.plan);
    return reserve_images(self);
}

skf_status skf_imager_open_to(skf_use use, bool is_distributed, skf_context *context,
                              const skf_image_options *options, skf_imager **imager)
{
    *imager = NULL;
    skf_imager *self = skf_alloc(1, sizeof *self);
    skf_status status = skf_agree_on_memory(context, self, "the imager");
    if (status.code != SKF_OK) {
        skf_free(self);
        return status;
    }
    self->use = use;
    self->is_distributed = is_distributed;
    self->sent_before = skf_bytes_sent(context);
    skf_image_result_init(&self->result);
    status = skf_observation_open(&self->observation, context, options);
    if (status.code == SKF_OK && is_distributed)
        skf_tell_user(&self->observation,
                      "no node has room for whole images, so they are distributed, on CPUs");
    if (status.code == SKF_OK)
        status = skf_check_agreement(&self->observation);
    if (status.code == SKF_OK)
        status = use == SKF_TO_PREDICT ? prepare_to_predict(self) : prepare_to_image(self);
    if (skf_imager_end_call(self, status).code != SKF_OK) {
        skf_imager_close(self);
        return status;
    }

    const skf_observation *observation = &self->observation;
    self->info = (skf_imager_info){self->geometry.pixels_x,     self->geometry.pixels_y,
                                   self->geometry.scale_y,      observation->intervals.count,
                                   observation->channels.count, .pol_count = observation->options.pol_count};
    memcpy(self->info.pols, observation->options.pols, sizeof self->info.pols);
    self->result.pixels_x = self->info.pixels_x;
    self->result.pixels_y = self->info.pixels_y;
    self->result.scale = self->info.scale;
    *imager = self;
    return status;
}

skf_status skf_imager_open(skf_context *context, const skf_image_options *options, skf_imager **imager)
{
    *imager = NULL;
    skf_image_options taken;
    skf_status status = skf_take_options_for_context(&taken, options);
    if (status.code == SKF_OK && (taken.clean || taken.reuse_psf || taken.reuse_dirty))
        status = skf_fail(SKF_ERROR_ARGUMENT,
                          "an imager neither cleans nor reuses images; skf_image_files() does");
    SKF_TRY(skf_agree(context, status));
    return skf_imager_open_to(SKF_TO_IMAGE_OFTEN, false, context, &taken, imager);
}

void skf_imager_close(skf_imager *imager)
{
    if (!imager)
        return;
    skf_weigher_close(&imager->weigher);
    skf_cache_close(&imager->cache);
    skf_model_close(&imager->model);
    skf_facets_close(&imager->facets);
    skf_release(imager->observation.context, &imager->reserved);
    skf_observation_close(&imager->observation);
    skf_free(imager);
}

const skf_imager_info *skf_imager_get_info(const skf_imager *imager)
{
    return &imager->info;
}

const skf_image_result *skf_imager_get_result(const skf_imager *imager)
{
    return &imager->result;
}

skf_status skf_check_part(const skf_imager *imager, skf_part part)
{
    if (part.interval < 0 || part.interval >= imager->info.intervals || part.channel < 0 ||
        part.channel >= imager->info.channels)
        return skf_fail(SKF_ERROR_ARGUMENT,
                        "there is no interval %d and channel %d; the imager has %d and %d, from 0",
                        part.interval, part.channel, imager->info.intervals, imager->info.channels);
    return skf_ok();
}

skf_status skf_imager_header(const skf_imager *imager, int interval, int channel, int pol, double weight_sum,
                             double visibility_weight_sum, const void *psf, char **text)
{
    const skf_imager_info *info = &imager->info;
    const skf_part part = {interval, channel};
    SKF_TRY(skf_check_part(imager, (skf_part){interval, channel == SKF_MFS ? 0 : channel}));
    if (pol < 0 || pol >= info->pol_count)
        return skf_fail(SKF_ERROR_ARGUMENT, "there is no polarisation %d; the imager has %d, from 0", pol,
                        info->pol_count);
    const skf_raster raster = skf_raster_of(&imager->geometry, psf);
    const skf_image_label label = {
        part, info->pols[pol], weight_sum, visibility_weight_sum,
        .beam = skf_beam_of(&imager->observation, &imager->geometry, part, psf ? &raster : NULL)};
    return skf_format_image_header(&raster, &imager->observation, &imager->geometry, &label, text);
}
