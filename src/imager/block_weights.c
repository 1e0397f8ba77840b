/* Imaging weights for a caller's blocks. */
#include <inttypes.h>

#include <skyfold/arrays.h>

#include "grid/coverage.h"
#include "imager/weighting.h"
#include "plan/plan.h"
#include "runtime/arena.h"

/* The blocks, cut up so that threads can share them. */
typedef struct pieces {
    skf_arena arena;
    int64_t count;
    skf_block *blocks;
    void **weights;
    skf_precision precision;
    skf_uv_limits limits;
} pieces;

static skf_status check(const skf_image_options *options, double scale_y, const skf_block *blocks,
                        void *const *weights, int64_t count)
{
    skf_plan_options field;
    skf_plan_options_init(&field);
    field.pixels_x = options->pixels_x;
    field.pixels_y = options->pixels_y;
    field.scale_x = options->scale;
    field.scale_y = scale_y;
    field.precision = options->precision;
    SKF_TRY(skf_plan_check_options(&field));
    SKF_TRY(skf_check_weights(options));
    SKF_TRY(skf_check_blocks(blocks, count));
    for (int64_t b = 0; b < count; b++)
        if (blocks[b].rows * blocks[b].channels > 0 && (!weights || !weights[b]))
            return skf_fail(SKF_ERROR_ARGUMENT, "block %" PRId64 " has no weights", b);
    return skf_ok();
}

static skf_status cut(pieces *p, const skf_block *blocks, void *const *weights, int64_t count)
{
    skf_row_range *ranges = skf_cut_into_parts(blocks, count, &p->count);
    p->blocks = SKF_TAKE(&p->arena, p->count, skf_block);
    p->weights = SKF_TAKE(&p->arena, p->count, void *);
    p->arena.failed |= !ranges;
    for (int64_t i = 0; i < p->count && !p->arena.failed; i++) {
        const skf_block *block = &blocks[ranges[i].block];
        const int64_t first = ranges[i].first_row;
        p->weights[i] =
            (char *)weights[ranges[i].block] + first * block->channels * skf_real_bytes(p->precision);
        p->blocks[i] = (skf_block){ranges[i].end_row - first, block->channels, block->uvw + 3 * first,
                                   block->frequencies, .weights = p->weights[i]};
    }
    skf_free(ranges);
    return skf_arena_status(&p->arena, "the list of blocks");
}

static void limit_piece(void *context, int64_t index, int thread)
{
    (void)thread;
    const pieces *p = context;
    skf_apply_limits(&p->limits, &p->blocks[index], p->precision, p->weights[index]);
}

/* uv limits -> [count the weights in each cell -> rule] -> weigh */
static skf_status weigh(skf_context *context, const skf_image_options *options, double scale_y, pieces *p,
                        skf_density **density)
{
    const skf_weight_kernels *kernels;
    skf_weight_rule rule = {.taper = options->taper, options->inner_taper, options->outer_taper, &p->limits};
    SKF_TRY(skf_agree(context, skf_pick_weight_kernels(p->precision, &kernels)));
    p->limits.grid = 0.5 / options->scale;
    p->limits.aspect = scale_y / options->scale;
    skf_pool_for(context->pool, p->count, limit_piece, p);
    if (options->weighting != SKF_WEIGHT_NATURAL) {
        const int64_t bytes = skf_density_least_bytes(context, options->pixels_x, options->pixels_y, false);
        SKF_TRY(skf_agree_on_memory(context, bytes <= skf_room(context), "counting weights"));
        SKF_TRY(skf_density_create(context, options->pixels_x, options->pixels_y, options->scale, scale_y,
                                   false, skf_room(context), density));
        skf_density_add(*density, kernels, p->blocks, p->count);
        SKF_TRY(skf_make_rule(options, *density, &rule));
    }
    return skf_agree(context, skf_weigh(kernels, &rule, context->pool, p->blocks, p->weights, p->count,
                                        &(skf_weight_sums){0}));
}

skf_status skf_weigh_blocks(skf_context *context, const skf_image_options *options, double scale_y,
                            const skf_block *blocks, void *const *weights, int64_t block_count)
{
    skf_image_options taken;
    SKF_TRY(skf_agree(context, skf_take_options_for_context(&taken, options)));
    SKF_TRY(skf_agree(context, check(&taken, scale_y, blocks, weights, block_count)));
    pieces p = {.precision = taken.precision, .limits = skf_limits_of(&taken)};
    skf_density *density = NULL;
    skf_stage(context, "weight");
    skf_status status = skf_agree(context, cut(&p, blocks, weights, block_count));
    if (status.code == SKF_OK)
        status = weigh(context, &taken, scale_y, &p, &density);
    skf_stage(context, NULL);
    skf_density_destroy(density);
    skf_arena_free(&p.arena);
    return status;
}
