/* Reads whole bands into a caller's arrays. */
#include <skyfold/arrays.h>

#include "imager/agreement.h"
#include "imager/cache.h"
#include "imager/parts.h"
#include "runtime/arena.h"
#include "runtime/arrays.h"

/* Those of all inputs, in order. */
typedef struct band_list {
    skf_band_arrays *arrays;
    int64_t *filled; /* rows */
    int64_t *first_of_input;
} band_list;

static int64_t band_of(const band_list *list, const skf_chunk *chunk)
{
    const skf_extent *extent = &chunk->observation->inputs->extents[chunk->extent];
    return list->first_of_input[extent->input] + extent->band;
}

static void describe_bands(const band_list *list, const skf_cache *cache)
{
    const skf_inputs *inputs = cache->observation->inputs;
    const skf_image_options *options = &cache->observation->options;
    for (int input = 0, next = 0; input < inputs->count; input++) {
        const skf_band *bands = inputs->inputs[input].bands;
        list->first_of_input[input] = next;
        for (const skf_band *band = bands; band < bands + inputs->inputs[input].band_count; band++)
            list->arrays[next++] = (skf_band_arrays){input,
                                                     band->spw,
                                                     0,
                                                     band->channels,
                                                     band->frequencies,
                                                     options->pol_count,
                                                     .pols = options->pols};
    }
    for (const skf_chunk *chunk = cache->outlines; chunk < cache->outlines + cache->extent_count; chunk++)
        list->arrays[band_of(list, chunk)].rows += chunk->rows;
}

static skf_status place_chunks(const band_list *list, skf_cache *cache)
{
    const int64_t real_bytes = skf_real_bytes(cache->observation->options.precision);
    for (int64_t i = 0; i < cache->extent_count; i++) {
        skf_chunk *chunk = &cache->chunks[i];
        *chunk = cache->outlines[i];
        const skf_band_arrays *band = &list->arrays[band_of(list, chunk)];
        int64_t *first = &list->filled[band_of(list, chunk)];
        if (!band->uvw || !band->row_numbers || !band->values || !band->weights)
            return skf_fail(SKF_ERROR_ARGUMENT, "spectral window %d was not given all its arrays", band->spw);
        chunk->uvw = band->uvw + 3 * *first;
        chunk->row_numbers = band->row_numbers + *first;
        for (int pol = 0; pol < band->pol_count; pol++) {
            const int64_t offset = (pol * band->rows + *first) * band->channels * real_bytes;
            chunk->values[pol] = (char *)band->values + 2 * offset;
            chunk->weights[pol] = (char *)band->weights + offset;
        }
        *first += chunk->rows;
    }
    return skf_ok();
}

static skf_status get_arrays(skf_cache *cache, skf_arena *arena, skf_array_provider *provide, void *context)
{
    const band_list list = {SKF_TAKE(arena, cache->order_count, skf_band_arrays),
                            SKF_TAKE(arena, cache->order_count, int64_t),
                            SKF_TAKE(arena, cache->observation->inputs->count, int64_t)};
    SKF_TRY(skf_arena_status(arena, "the list of bands"));
    describe_bands(&list, cache);
    for (int64_t i = 0; i < cache->order_count; i++)
        SKF_TRY(provide(context, &list.arrays[i]));
    return place_chunks(&list, cache);
}

static skf_status open_inputs(skf_cache *cache, skf_observation *observation, skf_context *context,
                              skf_image_options *options)
{
    options->channels_out = options->intervals_out = 1;
    options->cube = false;
    if (options->pol_count == 0)
        options->pols[options->pol_count++] = SKF_POL_I;
    SKF_TRY(skf_observation_open(observation, context, options));
    SKF_TRY(skf_check_agreement(observation));
    SKF_TRY(skf_inputs_check_pols(observation->inputs, observation->options.pols,
                                  observation->options.pol_count));
    SKF_TRY(skf_observation_cut(observation, (skf_comb){0}));
    return skf_cache_open(cache, observation, SKF_TO_IMAGE_ONCE);
}

skf_status skf_read_bands(skf_context *context, const skf_image_options *options, skf_array_provider *provide,
                          void *provider_context)
{
    skf_image_options taken;
    SKF_TRY(skf_agree(context, skf_take_options_for_context(&taken, options)));
    skf_observation observation;
    skf_cache cache = {0};
    skf_arena arena = {0};
    skf_status status = open_inputs(&cache, &observation, context, &taken);
    if (status.code == SKF_OK)
        status = skf_agree(context, get_arrays(&cache, &arena, provide, provider_context));
    if (status.code == SKF_OK)
        status = skf_cache_read_chunks(&cache);
    skf_stage(context, NULL);
    skf_arena_free(&arena);
    skf_cache_close(&cache);
    skf_observation_close(&observation);
    return status;
}
