/* Writing a model's visibilities into a column. */
#include "imager/imager.h"
#include "io/fits/output.h"
#include "plan/plan.h"

static skf_status begin_columns(const skf_observation *observation)
{
    const skf_column column = skf_output_column(observation);
    for (int i = 0; i < column.inputs->count; i++) {
        bool surprises = false;
        SKF_TRY(skf_column_begin(&column, &column.inputs->inputs[i], &surprises));
        if (surprises)
            skf_warn_user(observation,
                          "another program has %s open, and casacore cannot show it the new column %s; "
                          "if it has the set open to write, it may drop that column when it closes it",
                          column.inputs->inputs[i].path, column.name);
    }
    return skf_ok();
}

static skf_status finish_columns(const skf_observation *observation)
{
    const skf_column column = skf_output_column(observation);
    for (const skf_input *input = column.inputs->inputs; input < column.inputs->inputs + column.inputs->count;
         input++) {
        bool is_whole;
        SKF_TRY(skf_column_finish(&column, input, &is_whole));
        skf_tell_user(observation, "wrote %s of %s", column.name, input->path);
        if (!is_whole)
            skf_warn_user(
                observation,
                "%s of %s is still incomplete, as a predict of other rows, channels or correlations "
                "was stopped; repeat that one, or predict into all with --field all",
                column.name, input->path);
    }
    return skf_ok();
}

/* Collective. Rank 0 acts. A finished column must not be reported as interrupted. */
static skf_status on_columns(const skf_observation *observation, skf_status (*act)(const skf_observation *))
{
    skf_context *context = observation->context;
    skf_stage(context, "write");
    return skf_team_agree(context->team, context->layout->rank == 0 ? act(observation) : skf_ok());
}

/* Patterns that overlap, or a link, can name a set twice. */
static skf_status check_named_once(const skf_inputs *inputs, const skf_input *input)
{
    for (const skf_input *earlier = inputs->inputs; earlier < input; earlier++)
        if (skf_is_same_file(earlier->path, input->path))
            return skf_fail(SKF_ERROR_INPUT,
                            "%s and %s are the same set, which would be changed twice; name it once",
                            earlier->path, input->path);
    return skf_ok();
}

static skf_status check_columns(const skf_observation *observation)
{
    const skf_inputs *inputs = observation->inputs;
    const skf_column column = skf_output_column(observation);
    for (const skf_input *input = inputs->inputs; input < inputs->inputs + inputs->count; input++) {
        if (column.sign != 0)
            SKF_TRY(check_named_once(inputs, input));
        SKF_TRY(skf_column_check(&column, input));
    }
    return skf_ok();
}

skf_status skf_check_prediction(const skf_observation *observation)
{
    const skf_inputs *inputs = observation->inputs;
    const skf_image_options *options = &observation->options;
    for (const skf_input *input = inputs->inputs; input < inputs->inputs + inputs->count; input++)
        if (input->format != SKF_FORMAT_MS)
            return skf_fail(SKF_ERROR_INPUT,
                            "%s is not a Measurement Set, so it has no column to predict into", input->path);
    /* A Stokes parameter has a share in any correlations, but XX, XY and the like need their own. */
    for (const skf_pol *pol = options->pols; pol < options->pols + options->pol_count; pol++)
        if (*pol < SKF_POL_I)
            SKF_TRY(skf_inputs_check_pols(inputs, pol, 1));
    return on_columns(observation, check_columns);
}

static skf_status sum_part(skf_imager *imager, skf_cache *cache, const skf_model *model, skf_part part)
{
    imager->result.simd = "none";
    imager->result.threads = skf_pool_threads(imager->observation.context->pool);
    imager->result.backend = SKF_BACKEND_CPU;
    imager->result.reduce = SKF_REDUCE_LOCAL;
    for (int pol = 0; pol < imager->info.pol_count; pol++) {
        const skf_view *view = skf_cache_view(cache, part, pol);
        SKF_TRY(skf_list_model_add(&imager->observation, &model->list, imager->info.pols[pol], 1,
                                   view->blocks, view->values, view->count));
    }
    return skf_ok();
}

/* Without weights, one plan serves all polarisations. Those that the model lacks stay 0. */
static skf_status predict_part(skf_imager *imager, skf_cache *cache, skf_model *model, skf_part part)
{
    int64_t blocks = skf_cache_view(cache, part, 0)->count;
    SKF_TRY(skf_combine_counts(imager->observation.context, &blocks, 1, SKF_SUM));
    if (blocks == 0 || !skf_model_covers(model, part))
        return skf_ok();
    if (model->list.sources)
        return sum_part(imager, cache, model, part);
    skf_plan *plan = NULL;
    if (!imager->facets.are_used)
        SKF_TRY(skf_cache_plan(cache, part, 0, &model->plan, &plan));
    for (int pol = 0; pol < imager->info.pol_count; pol++) {
        if (!skf_model_has(model, imager->info.pols[pol]))
            continue;
        SKF_TRY(skf_model_read(model, part, imager->info.pols[pol]));
        const skf_view *view = skf_cache_view(cache, part, pol);
        SKF_TRY(plan ? skf_plan_predict(plan, model->pixels, view->values, 0)
                     : skf_predict_facets(&imager->facets, view, pol, &model->plan, model->pixels, 1, false));
    }
    const skf_plan_info *info = plan ? skf_plan_get_info(plan) : &imager->facets.latest;
    skf_imager_note_plan(imager, info);
    imager->result.reduce = info->predict_reduce;
    if (plan && skf_team_inter_node(imager->observation.context->team) ==
                    SKF_INTER_NODE_NCCL) /* a model goes as a message */
        imager->result.inter_node =
            skf_plan_has_lanes(plan, SKF_FROM_IMAGE) ? SKF_INTER_NODE_NCCL : SKF_INTER_NODE_MPI;
    return skf_cache_put_plan_away(cache);
}

/* for each load: read positions -> degrid each part's model -> each rank in turn writes its rows
 *
 * The column is touched only once there is something to put in it. */
static skf_status predict(skf_imager *imager, skf_cache *cache, skf_model *model)
{
    skf_observation *observation = &imager->observation;
    skf_context *context = observation->context;
    int64_t spare;
    SKF_TRY(skf_check_prediction(observation));
    SKF_TRY(skf_cache_open(cache, observation, SKF_TO_PREDICT));
    cache->geometries[0] = model->list.sources ? NULL : &model->plan;
    SKF_TRY(skf_cache_hold_safely(cache, 0, model->list.sources ? "predicting from a source list" : "a model",
                                  &spare));
    SKF_TRY(skf_model_check(model));
    SKF_TRY(skf_cache_cover_all(cache));

    for (int64_t load = 0; load < cache->loads; load++) {
        SKF_TRY(skf_cache_fetch(cache, load));
        for (skf_part part = {0}; part.interval < observation->intervals.count; part.interval++)
            for (part.channel = 0; part.channel < observation->channels.count; part.channel++) {
                skf_advance(context, 1 / (double)(cache->loads * skf_count_parts(observation)));
                SKF_TRY(predict_part(imager, cache, model, part));
            }
        imager->has_touched_column = true;
        if (load == 0)
            SKF_TRY(on_columns(observation, begin_columns));
        /* casacore allows one writer. Each agreement ends a turn, and the other ranks sleep until theirs. */
        skf_stage(context, "write");
        for (int turn = 0; turn < context->layout->ranks; turn++)
            SKF_TRY(skf_agree(context, turn == context->layout->rank ? skf_cache_write(cache) : skf_ok()));
    }
    SKF_TRY(on_columns(observation, finish_columns));
    double farthest;
    return skf_cache_count(cache, &imager->result, &farthest);
}

skf_status skf_imager_predict(skf_imager *imager, const void *model)
{
    bool is_given = model;
    SKF_TRY(skf_team_broadcast(imager->observation.context->team, &is_given, sizeof is_given, 0));
    if (!is_given && !imager->observation.options.model)
        return skf_fail(SKF_ERROR_ARGUMENT, "rank 0 has no model, and the options name none");
    if (imager->cache.observation)
        skf_cache_drop(&imager->cache);

    skf_model given = skf_model_of_array(&imager->observation, &imager->geometry, model);
    skf_cache positions = {0};
    skf_imager_begin_call(imager, "predict");
    const skf_status status = predict(imager, &positions, is_given ? &given : &imager->model);
    skf_cache_close(&positions);
    return skf_imager_end_call(imager, status);
}

skf_status skf_imager_predict_into(skf_imager *imager, const void *model, const char *column)
{
    skf_image_options *options = &imager->observation.options;
    const char *own = options->column;
    SKF_TRY(skf_agree(imager->observation.context,
                      column && *column ? skf_ok() : skf_fail(SKF_ERROR_ARGUMENT, "the column has no name")));
    options->column = column;
    const skf_status status = skf_imager_predict(imager, model);
    options->column = own;
    return status;
}

skf_status skf_predict_own_model(skf_imager *imager)
{
    skf_observation *observation = &imager->observation;
    skf_image_result imaged = imager->result;
    skf_model_close(&imager->model);
    skf_weigher_close(&imager->weigher);
    skf_cache_close(&imager->cache);
    imager->cache = (skf_cache){0};
    skf_release(observation->context, &imager->reserved);
    observation->options.model = observation->options.name;
    SKF_TRY(skf_model_open(observation, &imager->model));
    SKF_TRY(skf_reserve(observation->context, skf_model_bytes(&imager->model), &imager->reserved));
    observation->context->shows_degridding = true;
    const skf_status status = skf_imager_predict(imager, NULL);
    observation->context->shows_degridding = false;
    imaged.bytes_between_nodes = imager->result.bytes_between_nodes;
    imager->result = imaged;
    return status;
}
