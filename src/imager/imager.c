#include "imager/imager.h"

#include <math.h>

#include "clean/options.h"
#include "imager/agreement.h"
#include "imager/channel_set.h"
#include "imager/field.h"
#include "imager/parts.h"
#include "imager/tally.h"
#include "plan/choice.h"
#include "plan/plan.h"
#include "runtime/arrays.h"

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

void skf_imager_note_plan(skf_imager *imager, const skf_plan *plan)
{
    const skf_plan_info *info = skf_plan_get_info(plan);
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

static bool must_give_way(const skf_imager *self, skf_status status)
{
    return status.code == SKF_ERROR_MEMORY && self->cache.may_give_way;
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
           skf_products_bytes(observation, &self->geometry);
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
    SKF_TRY(reserve_images(self));
    skf_status status = skf_weigher_open(&self->weigher, &self->cache, true);
    if (must_give_way(self, status))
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

static skf_status check_part(const skf_imager *self, skf_part part)
{
    if (part.interval < 0 || part.interval >= self->info.intervals || part.channel < 0 ||
        part.channel >= self->info.channels)
        return skf_fail(SKF_ERROR_ARGUMENT,
                        "there is no interval %d and channel %d; the imager has %d and %d, from 0",
                        part.interval, part.channel, self->info.intervals, self->info.channels);
    return skf_ok();
}

skf_status skf_imager_header(const skf_imager *imager, int interval, int channel, int pol, double weight_sum,
                             double visibility_weight_sum, const void *psf, char **text)
{
    const skf_imager_info *info = &imager->info;
    const skf_part part = {interval, channel};
    SKF_TRY(check_part(imager, (skf_part){interval, channel == SKF_MFS ? 0 : channel}));
    if (pol < 0 || pol >= info->pol_count)
        return skf_fail(SKF_ERROR_ARGUMENT, "there is no polarisation %d; the imager has %d, from 0", pol,
                        info->pol_count);
    const skf_raster raster = skf_raster_of(&imager->geometry, psf);
    const skf_image_label label = {
        part, info->pols[pol], weight_sum, visibility_weight_sum,
        .beam = skf_beam_of(&imager->observation, &imager->geometry, part, psf ? &raster : NULL)};
    return skf_format_image_header(&raster, &imager->observation, &imager->geometry, &label, text);
}

/* What one call makes. The arrays are those of the ranks that hold pixels. */
typedef struct request {
    skf_part part;
    int pol_count; /* the first so many */
    bool has_model, has_psf;
    const char *model;
    char *images, *psf;
} request;

static bool is_close(double a, double b, double scale)
{
    return fabs(a - b) <= 1e-14 * scale;
}

/* True of a model made from one of our images, or WSClean's, but for the rounding of its header. */
static bool is_same_geometry(const skf_plan_options *a, const skf_plan_options *b)
{
    const double extent = (double)a->pixels_x * a->scale_x;
    return a->pixels_x == b->pixels_x && a->pixels_y == b->pixels_y && a->flip_u == b->flip_u &&
           a->flip_v == b->flip_v && is_close(a->scale_x, b->scale_x, a->scale_x) &&
           is_close(a->scale_y, b->scale_y, a->scale_y) && is_close(a->centre_x, b->centre_x, extent) &&
           is_close(a->centre_y, b->centre_y, extent);
}

/* Takes the options' model off the values in memory, by the images' plan if that will do. */
static skf_status subtract_given_model(skf_imager *self, skf_part part, int pol,
                                       const skf_plan_options *options)
{
    const skf_view *view = &self->cache.view;
    skf_plan *plan = NULL, *own = NULL;
    if (self->model.list.sources) {
        skf_cache_find(&self->cache, part)->is_subtracted[pol] = true;
        return skf_list_model_add(&self->observation, &self->model.list, self->info.pols[pol], -1,
                                  view->blocks, view->values, view->count);
    }
    SKF_TRY(skf_model_read(&self->model, part, self->info.pols[pol]));
    if (is_same_geometry(options, &self->model.plan)) {
        SKF_TRY(skf_cache_plan(&self->cache, part, pol, options, &plan));
    } else {
        SKF_TRY(skf_cache_put_plan_away(&self->cache));
        SKF_TRY(skf_plan_create_in(self->observation.context, &self->model.plan, view->blocks, view->count,
                                   &own));
    }
    const skf_status status =
        skf_plan_predict(own ? own : plan, self->model.pixels, view->values, SKF_SUBTRACT | SKF_UNWEIGHTED);
    skf_plan_destroy(own);
    skf_cache_find(&self->cache, part)->is_subtracted[pol] = true;
    return status;
}

/* The plan for one polarisation of the load in memory, whose values are then less the options' model. */
static skf_status plan_for(skf_imager *self, skf_part part, int pol, skf_plan **plan)
{
    skf_cache *cache = &self->cache;
    skf_plan_options options = self->geometry;
    options.psf = options.psf && pol == 0;
    skf_cache_view(cache, part, pol);
    if (self->observation.options.model && skf_model_has(&self->model, self->info.pols[pol]) &&
        !skf_cache_find(cache, part)->is_subtracted[pol])
        SKF_TRY(subtract_given_model(self, part, pol, &options));
    SKF_TRY(skf_cache_plan(cache, part, pol, &options, plan));
    skf_imager_note_plan(self, *plan);
    return skf_ok();
}

/* Where a polarisation starts in one of this rank's arrays. */
static char *plane_of(const skf_imager *self, const char *images, int pol)
{
    if (!skf_holds_pixels(self->observation.context, &self->geometry))
        return NULL;
    return (char *)images + pol * skf_held_bytes(self->observation.context, &self->geometry);
}

static skf_status add_to_image(skf_imager *self, skf_plan *plan, const request *asked, int pol)
{
    skf_context *context = self->observation.context;
    const skf_view *view = &self->cache.view;
    const void *const *values = (const void *const *)view->values;
    char *image = plane_of(self, asked->images, pol);
    const unsigned flags = self->info.weight_sums[pol] > 0 ? SKF_ADD : 0;
    if (!asked->has_model)
        return skf_plan_image(plan, values, image, asked->has_psf && pol == 0 ? asked->psf : NULL, flags);
    context->shows_degridding = self->observation.options.clean;
    const skf_status status =
        skf_plan_residual_in(plan, view->residuals, values, plane_of(self, asked->model, pol), image, flags);
    context->shows_degridding = false;
    return status;
}

static void note_baselines(skf_imager *self)
{
    const skf_view *view = &self->cache.view;
    for (const skf_block *block = view->blocks; block < view->blocks + view->count; block++)
        self->longest_baseline =
            skf_longest_baseline(block, self->geometry.precision, self->longest_baseline);
}

static void divide_by_weights(const skf_imager *self, const request *asked)
{
    skf_context *context = self->observation.context;
    const skf_precision precision = self->geometry.precision;
    const int64_t pixels = skf_held_pixels(context, &self->geometry);
    skf_stage(context, "write");
    for (int i = 0; i < asked->pol_count + asked->has_psf && pixels > 0; i++) {
        char *image = i < asked->pol_count ? plane_of(self, asked->images, i) : asked->psf;
        const double sum = self->info.weight_sums[i < asked->pol_count ? i : 0];
        if (sum > 0)
            skf_scale_array(context->pool, image, 1 / sum, pixels, precision);
        else
            skf_copy_array(context->pool, image, NULL, pixels * skf_real_bytes(precision));
    }
}

/* count the weights -> for each load: read -> weight -> sort -> [subtract a model] -> grid
 * -> divide by the weights
 *
 * Each step up to the sort is skipped where the cache still holds its result. */
static skf_status make_images(skf_imager *self, const request *asked)
{
    skf_context *context = self->observation.context;
    skf_cache *cache = &self->cache;
    double *sums = memset(self->info.weight_sums, 0, sizeof self->info.weight_sums);
    double *data_sums = memset(self->info.visibility_weight_sums, 0, sizeof self->info.weight_sums);
    const int64_t parts = self->use == SKF_TO_IMAGE_ONCE ? skf_count_parts(&self->observation) : 1;

    if (!self->has_samples)
        SKF_TRY(skf_require_samples(cache, &self->result));
    self->has_samples = true;
    SKF_TRY(skf_count_weights(&self->weigher, asked->part));
    SKF_TRY(skf_cache_cover(cache, asked->part));
    for (int64_t i = 0, start = skf_cache_first_load(cache); i < cache->loads; i++) {
        SKF_TRY(skf_cache_fetch(cache, (start + i) % cache->loads));
        SKF_TRY(skf_apply_weights(&self->weigher, asked->part));
        for (int pol = 0; pol < asked->pol_count; pol++) {
            const skf_weight_sums sum = skf_cache_find(cache, asked->part)->weight_sums[pol];
            skf_advance(context, 1 / (double)(parts * cache->loads * asked->pol_count));
            if (!(sum.imaging > 0))
                continue;
            skf_plan *plan;
            SKF_TRY(plan_for(self, asked->part, pol, &plan));
            if (!asked->has_model && self->observation.options.clean)
                note_baselines(self);
            SKF_TRY(add_to_image(self, plan, asked, pol));
            sums[pol] += sum.imaging;
            data_sums[pol] += sum.data;
        }
        if (!cache->keeps_plans)
            SKF_TRY(skf_cache_put_plan_away(cache));
    }
    divide_by_weights(self, asked);
    return skf_ok();
}

static skf_status check_request(const skf_imager *self, request *asked)
{
    const skf_context *context = self->observation.context;
    const skf_part part = asked->part;
    request roots = *asked;
    SKF_TRY(skf_team_broadcast(context->team, &roots, sizeof roots, 0));
    asked->has_psf = roots.has_psf;
    SKF_TRY(check_part(self, part));
    if (part.interval != roots.part.interval || part.channel != roots.part.channel)
        return skf_fail(SKF_ERROR_ARGUMENT, "the ranks ask for different intervals or channels");
    if (!roots.images || (roots.has_model && !roots.model) || (roots.has_psf && !roots.psf))
        return skf_fail(SKF_ERROR_ARGUMENT, "rank 0 has no array for the images or the model");
    if (roots.has_model && roots.model == roots.images)
        return skf_fail(SKF_ERROR_ARGUMENT, "the residual cannot take the place of its model");
    if (roots.has_psf && !self->geometry.psf)
        return skf_fail(SKF_ERROR_ARGUMENT, "a PSF needs an imager opened with the option psf");
    return skf_ok();
}

static skf_status serve(skf_imager *self, request asked)
{
    skf_context *context = self->observation.context;
    SKF_TRY(skf_agree(context, check_request(self, &asked)));

    const struct skf_whole progress = context->whole;
    skf_status status = make_images(self, &asked);
    if (must_give_way(self, status)) {
        context->whole = progress;
        SKF_TRY(skf_weigher_open(&self->weigher, &self->cache, false));
        status = make_images(self, &asked);
    }
    SKF_TRY(status);

    /* A single job warns when its counts are whole. A handle's caller may never ask for every part. */
    const bool is_last =
        asked.part.interval == self->info.intervals - 1 && asked.part.channel == self->info.channels - 1;
    const bool warns = !self->has_warned && (is_last || self->use == SKF_TO_IMAGE_OFTEN);
    SKF_TRY(skf_count_samples(&self->cache, &self->result, warns));
    self->has_warned |= warns && self->result.outside_grid + self->result.non_finite > 0;
    return skf_ok();
}

skf_status skf_imager_dirty(skf_imager *imager, int interval, int channel, void *dirty, void *psf)
{
    const request asked = {
        {interval, channel}, imager->info.pol_count, .has_psf = psf, .images = dirty, .psf = psf};
    skf_imager_begin_call(imager, "image");
    return skf_imager_end_call(imager, serve(imager, asked));
}

/* The kernels make a PSF only beside an image. */
skf_status skf_imager_psf(skf_imager *imager, int interval, int channel, void *psf)
{
    const skf_context *context = imager->observation.context;
    const int64_t pixels =
        context->layout->rank == 0 ? imager->geometry.pixels_x * imager->geometry.pixels_y : 0;
    const request asked = {{interval, channel},
                           1,
                           .has_psf = true,
                           .images = skf_alloc(pixels, skf_real_bytes(imager->geometry.precision)),
                           .psf = psf};
    skf_imager_begin_call(imager, "image");
    skf_status status = skf_agree_on_memory(context, asked.images, "the PSF");
    if (status.code == SKF_OK)
        status = serve(imager, asked);
    skf_free(asked.images);
    return skf_imager_end_call(imager, status);
}

skf_status skf_imager_residual(skf_imager *imager, int interval, int channel, const void *model,
                               void *residual)
{
    const request asked = {
        {interval, channel}, imager->info.pol_count, true, .model = model, .images = residual};
    skf_imager_begin_call(imager, "residual");
    return skf_imager_end_call(imager, serve(imager, asked));
}
