#include "imager/weighting.h"

#include "weight/rank_filter.h"

static skf_status create_density(skf_weigher *weigher)
{
    const skf_plan_options *plan = weigher->cache->geometries[0];
    weigher->is_counted = false;
    return skf_density_create(weigher->cache->observation->context, plan->pixels_x, plan->pixels_y,
                              plan->scale_x, plan->scale_y, plan->distributed, weigher->density_room,
                              &weigher->density);
}

skf_status skf_weigher_open(skf_weigher *weigher, skf_cache *cache, bool is_bold)
{
    const skf_observation *observation = cache->observation;
    const skf_image_options *options = &observation->options;
    skf_context *context = observation->context;
    const skf_plan_options *plan = cache->geometries[0];
    skf_weigher_close(weigher);
    *weigher = (skf_weigher){
        cache,
        .rule = {.taper = options->taper, options->inner_taper, options->outer_taper, &observation->limits}};
    SKF_TRY(skf_agree(context, skf_pick_weight_kernels(plan->precision, &weigher->kernels)));

    const bool counts = options->weighting != SKF_WEIGHT_NATURAL;
    const int64_t bytes =
        counts ? skf_density_least_bytes(context, plan->pixels_x, plan->pixels_y, plan->distributed) : 0;
    if (is_bold)
        SKF_TRY(
            skf_cache_hold_boldly(cache, bytes, skf_count_parts(observation) == 1, &weigher->density_room));
    else
        SKF_TRY(skf_cache_hold_safely(cache, bytes, "an image", &weigher->density_room));
    if (counts)
        SKF_TRY(create_density(weigher));
    cache->room = skf_room(context);
    return skf_ok();
}

void skf_weigher_close(skf_weigher *weigher)
{
    skf_density_destroy(weigher->density);
    weigher->density = NULL;
}

/* Weights what is in memory of a part, unless that is done. */
static skf_status apply(skf_weigher *weigher, skf_part part)
{
    skf_cache *cache = weigher->cache;
    const skf_observation *observation = cache->observation;
    skf_context *context = observation->context;
    const int pols = observation->options.pol_count;
    skf_cached *held = skf_cache_find(cache, part);
    if (held->is_weighted)
        return skf_ok();

    skf_stage(context, "weight");
    skf_status status = skf_ok();
    for (int pol = 0; pol < pols && status.code == SKF_OK; pol++) {
        const skf_view *view = skf_cache_view(cache, part, pol);
        status = skf_weigh(weigher->kernels, &weigher->rule, context->pool, view->blocks, view->weights,
                           view->count, &held->weight_sums[pol]);
    }
    SKF_TRY(skf_agree(context, status));
    SKF_TRY(skf_allreduce(context->team, held->weight_sums, held->weight_sums, 2 * (int64_t)pols, SKF_DOUBLE,
                          SKF_SUM));
    held->is_weighted = true;
    if (++cache->weighted_parts == skf_count_parts(observation) && cache->loads == 1)
        skf_weigher_close(weigher); /* its room goes to the plans */
    return skf_ok();
}

skf_status skf_make_rule(const skf_image_options *options, skf_density *density, skf_weight_rule *rule)
{
    SKF_TRY(skf_density_finish(density));
    if (options->weighting == SKF_WEIGHT_BRIGGS)
        SKF_TRY(skf_make_rule_briggs(density, options->robustness, rule));
    else
        skf_make_rule_uniform(density, rule);
    if (options->rank_filter == 0)
        return skf_ok();
    return skf_rank_filter(skf_density_group(density), rule, options->rank_filter, options->rank_filter_size);
}

/* Gives the density the samples of the channels from `first` up to `end`. */
static skf_status add_samples(skf_weigher *weigher, skf_part first, int end)
{
    skf_cache *cache = weigher->cache;
    skf_context *context = cache->observation->context;
    for (skf_part other = first; other.channel < end; other.channel++) {
        const skf_cached *held = skf_cache_find(cache, other);
        if (held && held->is_weighted) /* it takes the weights of the data */
            skf_cache_drop(cache);
        SKF_TRY(skf_cache_cover(cache, other));
        for (int64_t i = 0, start = skf_cache_first_load(cache); i < cache->loads; i++) {
            SKF_TRY(skf_cache_fetch(cache, (start + i) % cache->loads));
            skf_stage(context, "weight");
            const skf_view *view = skf_cache_view(cache, other, 0);
            skf_density_add(weigher->density, weigher->kernels, view->blocks, view->count);
        }
    }
    return skf_ok();
}

/* As in WSClean, the weights of the first polarisation are counted for all, which then share a PSF. */
skf_status skf_count_weights(skf_weigher *weigher, skf_part part)
{
    skf_cache *cache = weigher->cache;
    skf_context *context = cache->observation->context;
    const skf_image_options *options = &cache->observation->options;
    const skf_part first = {part.interval, options->mf_weighting ? 0 : part.channel};
    const int end = options->mf_weighting ? cache->observation->channels.count : part.channel + 1;

    const skf_cached *held = skf_cache_find(cache, part);
    const bool is_done = held && held->is_weighted && cache->loads == 1;
    const bool is_at_hand = weigher->density && weigher->is_counted &&
                            weigher->counted.interval == first.interval &&
                            weigher->counted.channel == first.channel;
    if (options->weighting == SKF_WEIGHT_NATURAL || is_done || is_at_hand)
        return skf_ok();
    if (!weigher->density)
        SKF_TRY(create_density(weigher));

    skf_stage(context, "weight");
    skf_density_clear(weigher->density);
    SKF_TRY(add_samples(weigher, first, end));
    if (cache->geometries[0]->distributed) {
        SKF_TRY(skf_density_pack(weigher->density));
        SKF_TRY(add_samples(weigher, first, end));
    }
    weigher->is_counted = true;
    weigher->counted = first;
    return skf_make_rule(options, weigher->density, &weigher->rule);
}

/* Parts that were counted together are weighted together, so that none has to be read again for a new count.
 */
skf_status skf_apply_weights(skf_weigher *weigher, skf_part part)
{
    const skf_cache *cache = weigher->cache;
    if (!cache->observation->options.mf_weighting || skf_cache_find(cache, part)->is_weighted)
        return apply(weigher, part);
    for (part.channel = cache->batch.first.channel; part.channel < cache->batch.end.channel; part.channel++)
        SKF_TRY(apply(weigher, part));
    return skf_ok();
}
