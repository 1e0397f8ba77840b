/* From files to files: what `skyfold image` and `skyfold predict` do with an imager. */
#include <math.h>

#include "clean/options.h"
#include "imager/major.h"

void(skf_image_options_init)(skf_image_options *options)
{
    SKF_SIZED_START(options, tell_context);
    options->column = "MODEL_DATA";
    options->name = "skyfold";
    options->weighting = SKF_WEIGHT_UNIFORM;
    options->epsilon = 1e-4;
}

static bool has_pol(const skf_image_options *options, skf_pol pol)
{
    for (int i = 0; i < options->pol_count && i < SKF_MAX_POLS; i++)
        if (options->pols[i] == pol)
            return true;
    return options->pol_count == 0 && pol == SKF_POL_I;
}

static skf_status check_beam(const skf_image_options *options)
{
    const double arcseconds = 180 / M_PI * 3600;
    if (options->has_beam && !(options->beam_minor >= 0 && options->beam_major >= options->beam_minor &&
                               options->beam_major < M_PI && isfinite(options->beam_angle)))
        return skf_fail(SKF_ERROR_ARGUMENT,
                        "no beam has a major axis of %g and a minor axis of %g arcseconds",
                        options->beam_major * arcseconds, options->beam_minor * arcseconds);
    if (!(options->beam_fitting_size >= 0))
        return skf_fail(SKF_ERROR_ARGUMENT, "the beam's fitting size is %g, but must be above 0",
                        options->beam_fitting_size);
    return skf_ok();
}

static skf_status check_cleaning(const skf_image_options *options, const skf_clean_options *clean)
{
    const int unstated = options->cube ? SKF_MAX_PARTS : 1;
    SKF_TRY(skf_check_clean_options(clean, options->channels_out > 0 ? options->channels_out : unstated));
    for (int i = 0; i < clean->linked_pol_count; i++)
        if (!has_pol(options, clean->linked_pols[i]))
            return skf_fail(SKF_ERROR_ARGUMENT,
                            "%s is linked, but is not among the polarisations that are imaged",
                            skf_pol_name(clean->linked_pols[i]));
    if (clean->source_list && !has_pol(options, SKF_POL_I) &&
        !(options->pol_count == 1 && skf_is_total_intensity(options->pols[0])))
        return skf_fail(SKF_ERROR_ARGUMENT,
                        "a source list needs Stokes I, or one of XX, YY, RR and LL by itself");
    if (options->psf_only)
        return skf_fail(SKF_ERROR_ARGUMENT, "a run that makes only the PSF has nothing to clean");
    if (options->no_files && (clean->source_list || clean->saves_model))
        return skf_fail(SKF_ERROR_ARGUMENT, "a source list or a saved model needs a run that writes files");
    if (clean->continues && options->cube)
        return skf_fail(SKF_ERROR_ARGUMENT,
                        "a cube cannot continue from its own model; subtract that instead");
    if (clean->continues && options->selected_facets)
        return skf_fail(SKF_ERROR_ARGUMENT,
                        "a run that continues from its own model must have all of its facets");
    if (clean->continues && options->model)
        return skf_fail(SKF_ERROR_ARGUMENT,
                        "a run that continues from its own model cannot subtract another");
    if (clean->saves_model && options->column_change != SKF_COLUMN_REPLACE)
        return skf_fail(SKF_ERROR_ARGUMENT, "a cleaned model can only replace its column");
    return skf_ok();
}

/* Checks what only a run that writes images has, and sets what follows from it. */
static skf_status take_products(skf_image_options *options, skf_clean_options *clean)
{
    SKF_TRY(check_beam(options));
    if (options->cube && (options->reuse_psf || options->reuse_dirty))
        return skf_fail(SKF_ERROR_ARGUMENT, "a cube cannot reuse an earlier run's images");
    if (skf_max(options->psf_cells[0], options->psf_cells[1]) > 1 &&
        (options->cube || options->reuse_psf || options->receive))
        return skf_fail(SKF_ERROR_ARGUMENT, "a grid of PSFs cannot be reused, received or written as cubes");
    options->psf |= options->cube || options->clean || options->psf_only || options->reuse_psf;
    if (options->no_files && options->preview)
        return skf_fail(SKF_ERROR_ARGUMENT, "a preview needs a run that writes files");
    if (!options->clean)
        return skf_ok();
    SKF_TRY(SKF_SIZED_TAKE(skf_clean_options, clean, options->clean));
    SKF_TRY(check_cleaning(options, clean));
    options->clean = clean;
    if (clean->continues)
        options->model = options->name;
    return skf_ok();
}

static bool may_distribute(const skf_context *context, const skf_image_options *o)
{
    const bool needs_whole = o->clean || o->cube || o->preview || o->receive || o->no_files || o->reuse_psf ||
                             o->reuse_dirty || skf_needs_tracks(o);
    return context->layout->nodes > 1 && !needs_whole && o->backend <= SKF_BACKEND_CPU &&
           (o->reduce == SKF_REDUCE_AUTO || o->reduce == SKF_REDUCE_STRIPS);
}

/* imager -> its one job. Where memory is short for whole images, it starts again with distributed ones. */
static skf_status do_job(skf_context *context, skf_use use, const skf_image_options *options,
                         skf_image_result *result)
{
    for (bool is_distributed = false;; is_distributed = true) {
        skf_imager *imager;
        skf_status status = skf_imager_open_to(use, is_distributed, context, options, &imager);
        if (status.code == SKF_OK)
            status = use == SKF_TO_PREDICT ? skf_imager_predict(imager, NULL) : skf_image_and_clean(imager);
        if (imager && result)
            skf_sized_give(result, &imager->result);
        const bool is_final = is_distributed || (imager && imager->has_touched_column);
        skf_imager_close(imager);
        skf_stage(context, NULL);
        context->whole = (struct skf_whole){0};
        if (is_final || status.code != SKF_ERROR_MEMORY || !may_distribute(context, options))
            return status;
    }
}

/* `status` is that of taking the options. */
static skf_status run_in(skf_context *context, skf_use use, skf_status status, skf_image_options options,
                         skf_image_result *result)
{
    skf_clean_options clean;
    if (status.code == SKF_OK && use != SKF_TO_PREDICT)
        status = take_products(&options, &clean);
    else
        options.clean = NULL;
    if (options.clean)
        use = SKF_TO_IMAGE_OFTEN;
    SKF_TRY(skf_agree(context, status));
    return do_job(context, use, &options, result);
}

static skf_status run(skf_use use, skf_team *team, const skf_image_options *given, skf_image_result *result)
{
    skf_image_options options;
    skf_context *context;
    skf_status status = SKF_SIZED_TAKE(skf_image_options, &options, given);
    SKF_TRY(skf_context_for(team, options.threads, options.memory, true, options.observer, &context));
    status = run_in(context, use, status, options, result);
    skf_context_destroy(context);
    return status;
}

skf_status skf_image_files_in(skf_context *context, const skf_image_options *options,
                              skf_image_result *result)
{
    skf_image_options taken;
    const skf_status status = skf_take_options_for_context(&taken, options);
    return run_in(context, SKF_TO_IMAGE_ONCE, status, taken, result);
}

skf_status skf_image_files(skf_team *team, const skf_image_options *options, skf_image_result *result)
{
    return run(SKF_TO_IMAGE_ONCE, team, options, result);
}

skf_status skf_predict_files(skf_team *team, const skf_image_options *options, skf_image_result *result)
{
    return run(SKF_TO_PREDICT, team, options, result);
}
