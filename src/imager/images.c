/* An imager's dirty images, PSFs and residuals. */
#include "imager/imager.h"
#include "imager/tally.h"
#include "plan/plan.h"
#include "runtime/arrays.h"

/* What one call makes. The arrays are those of the ranks that hold pixels. */
typedef struct request {
    skf_part part;
    int pol_count; /* the first so many */
    bool has_model, has_psf;
    const char *model;
    char *images, *psf, *cells;
    bool has_cells, is_psf_only; /* the second allows any images */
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
    bool *is_subtracted = &skf_cache_find(&self->cache, part)->is_subtracted[pol];
    if (!self->observation.options.model || !skf_model_has(&self->model, self->info.pols[pol]) ||
        *is_subtracted)
        return skf_ok();
    *is_subtracted = true;
    if (self->model.list.sources)
        return skf_list_model_add(&self->observation, &self->model.list, self->info.pols[pol], -1,
                                  view->blocks, view->values, view->count);
    SKF_TRY(skf_model_read(&self->model, part, self->info.pols[pol]));
    if (self->facets.are_used)
        return skf_predict_facets(&self->facets, view, pol, &self->model.plan, self->model.pixels, -1, false);
    skf_plan *plan = NULL, *own = NULL;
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
    return status;
}

/* Where a polarisation starts in one of this rank's arrays. */
static char *plane_of(const skf_imager *self, const char *images, int pol)
{
    if (!skf_holds_pixels(self->observation.context, &self->geometry))
        return NULL;
    return (char *)images + pol * skf_held_bytes(self->observation.context, &self->geometry);
}

static skf_status grid_whole(skf_imager *self, const request *asked, int pol, const skf_plan_options *options,
                             unsigned flags)
{
    skf_context *context = self->observation.context;
    const skf_view *view = &self->cache.view;
    const void *const *values = (const void *const *)view->values;
    char *image = plane_of(self, asked->images, pol);
    skf_plan *plan;
    SKF_TRY(skf_cache_plan(&self->cache, asked->part, pol, options, &plan));
    skf_imager_note_plan(self, skf_plan_get_info(plan));
    if (!asked->has_model)
        return skf_plan_image(plan, values, image, asked->has_psf && pol == 0 ? asked->psf : NULL, flags);
    context->shows_degridding = self->observation.options.clean;
    const skf_status status =
        skf_plan_residual_in(plan, view->residuals, values, plane_of(self, asked->model, pol), image, flags);
    context->shows_degridding = false;
    return status;
}

static skf_status grid_facets(skf_imager *self, const request *asked, int pol, unsigned flags)
{
    skf_context *context = self->observation.context;
    const skf_view *view = &self->cache.view;
    skf_facets *facets = &self->facets;
    if (asked->has_psf && pol == 0)
        SKF_TRY(skf_image_cells(facets, view, &self->geometry, (int[]){1, 1}, asked->psf, flags));
    if (asked->has_model) {
        context->shows_degridding = self->observation.options.clean;
        const skf_status status = skf_predict_facets(facets, view, pol, &self->geometry,
                                                     plane_of(self, asked->model, pol), -1, true);
        context->shows_degridding = false;
        SKF_TRY(status);
    }
    if (!asked->is_psf_only)
        SKF_TRY(
            skf_image_facets(facets, view, pol, asked->has_model, plane_of(self, asked->images, pol), flags));
    skf_imager_note_plan(self, &facets->latest);
    return skf_ok();
}

/* Adds one polarisation of the load in memory, less the options' model, to the images. */
static skf_status add_to_images(skf_imager *self, const request *asked, int pol)
{
    const unsigned flags = self->info.weight_sums[pol] > 0 ? SKF_ADD : 0;
    const skf_view *view = skf_cache_view(&self->cache, asked->part, pol);
    skf_plan_options options = self->geometry;
    options.psf = options.psf && pol == 0;
    SKF_TRY(subtract_given_model(self, asked->part, pol, &options));
    if (asked->has_cells && pol == 0) {
        SKF_TRY(skf_cache_put_plan_away(&self->cache));
        SKF_TRY(skf_image_cells(&self->facets, view, &self->geometry, self->observation.options.psf_cells,
                                asked->cells, flags));
    }
    return self->facets.are_used ? grid_facets(self, asked, pol, flags)
                                 : grid_whole(self, asked, pol, &options, flags);
}

static void note_baselines(skf_imager *self)
{
    const skf_view *view = &self->cache.view;
    for (const skf_block *block = view->blocks; block < view->blocks + view->count; block++)
        self->longest_baseline =
            skf_longest_baseline(block, self->geometry.precision, self->longest_baseline);
}

static void divide(const skf_imager *self, char *image, double sum)
{
    skf_context *context = self->observation.context;
    const skf_precision precision = self->geometry.precision;
    const int64_t pixels = skf_held_pixels(context, &self->geometry);
    if (pixels > 0 && sum > 0)
        skf_scale_array(context->pool, image, 1 / sum, pixels, precision);
    else if (pixels > 0)
        skf_copy_array(context->pool, image, NULL, pixels * skf_real_bytes(precision));
}

static skf_status divide_by_weights(skf_imager *self, const request *asked)
{
    const double *sums = self->info.weight_sums;
    skf_stage(self->observation.context, "write");
    for (int pol = 0; pol < asked->pol_count; pol++)
        if (self->facets.are_used && !asked->is_psf_only)
            SKF_TRY(skf_normalise_facets(&self->facets, pol, sums[pol], plane_of(self, asked->images, pol)));
        else
            divide(self, plane_of(self, asked->images, pol), sums[pol]);
    if (asked->has_psf)
        divide(self, asked->psf, sums[0]);
    if (asked->has_cells)
        divide(self, asked->cells, sums[0]);
    return skf_ok();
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
            SKF_TRY(add_to_images(self, asked, pol));
            if (!asked->has_model && self->observation.options.clean)
                note_baselines(self);
            sums[pol] += sum.imaging;
            data_sums[pol] += sum.data;
        }
        if (!cache->keeps_plans)
            SKF_TRY(skf_cache_put_plan_away(cache));
    }
    return divide_by_weights(self, asked);
}

static skf_status check_request(const skf_imager *self, request *asked)
{
    const skf_context *context = self->observation.context;
    const skf_part part = asked->part;
    request roots = *asked;
    SKF_TRY(skf_team_broadcast(context->team, &roots, sizeof roots, 0));
    asked->has_psf = roots.has_psf;
    asked->has_cells = roots.has_cells;
    SKF_TRY(skf_check_part(self, part));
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
    if (skf_must_give_way(&self->cache, status)) {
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

skf_status skf_imager_dirty_and_cells(skf_imager *imager, skf_part part, void *dirty, void *psf, void *cells)
{
    const request asked = {part,
                           imager->info.pol_count,
                           .has_psf = psf,
                           .images = dirty,
                           psf,
                           cells,
                           .has_cells = cells,
                           imager->use == SKF_TO_IMAGE_ONCE && imager->observation.options.psf_only};
    skf_imager_begin_call(imager, "image");
    return skf_imager_end_call(imager, serve(imager, asked));
}

skf_status skf_imager_dirty(skf_imager *imager, int interval, int channel, void *dirty, void *psf)
{
    return skf_imager_dirty_and_cells(imager, (skf_part){interval, channel}, dirty, psf, NULL);
}

/* The kernels make a PSF only beside an image. */
skf_status skf_imager_psf(skf_imager *imager, int interval, int channel, void *psf)
{
    const skf_context *context = imager->observation.context;
    const int64_t pixels =
        context->layout->rank == 0 ? imager->geometry.pixels_x * imager->geometry.pixels_y : 0;
    const request asked = {
        {interval, channel}, 1,
        .has_psf = true,     .images = skf_alloc(pixels, skf_real_bytes(imager->geometry.precision)),
        .psf = psf,          .is_psf_only = true};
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
