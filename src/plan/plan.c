/* Makes a plan: settles the side and the geometry, sorts, and opens the driver. */
#include "plan/plan.h"

#include "grid/choose.h"
#include "grid/coverage.h"
#include "grid/dispatch.h"
#include "plan/choice.h"
#include "plan/inside.h"

/* Checks that the ranks ask for the same, and gives each what all samples span and the least room. */
static skf_status compare_ranks(const skf_plan *plan, skf_coverage *coverage, skf_occupancy *occupancy,
                                int64_t *room)
{
    const skf_context *context = plan->problem.context;
    const skf_plan_options *o = &plan->options;
    const int switches = o->flip_u | o->flip_v << 1 | o->flip_w << 2 | o->ignore_w << 3 |
                         o->divide_by_n << 4 | o->psf << 5 | o->distributed << 6;
    const double asked[] = {(double)o->pixels_x,
                            (double)o->pixels_y,
                            o->scale_x,
                            o->scale_y,
                            o->centre_x,
                            o->centre_y,
                            o->epsilon,
                            o->precision,
                            o->order,
                            o->reduce,
                            o->backend,
                            switches,
                            o->calls};
    enum {
        ASKED = SKF_COUNT_OF(asked)
    };
    double most[4 + 2 * ASKED] = {-coverage->least_w, coverage->most_w, coverage->most_v,
                                  -(double)skf_room(context)};
    for (int i = 0; i < ASKED; i++) {
        most[4 + 2 * i] = asked[i];
        most[5 + 2 * i] = -asked[i];
    }
    SKF_TRY(skf_allreduce(context->team, most, most, SKF_COUNT_OF(most), SKF_DOUBLE, SKF_MAX));
    int64_t sums[] = {coverage->samples, llround(skf_count_occupied(occupancy))};
    SKF_TRY(skf_combine_counts(context, sums, SKF_COUNT_OF(sums), SKF_SUM));
    SKF_TRY(skf_team_unite(context->team, occupancy->bits, SKF_OCCUPANCY_WORDS));
    for (int i = 0; i < ASKED; i++)
        if (most[4 + 2 * i] != -most[5 + 2 * i])
            return skf_fail(SKF_ERROR_ARGUMENT,
                            "the ranks ask for different images; their options must be equal");
    *coverage = (skf_coverage){
        sums[0] ? -most[0] : 0, most[1], most[2], sums[0], skf_count_occupied(occupancy), (double)sums[1],
        context->layout->ranks};
    *room = (int64_t)fmin(-most[3], 0x1p62);
    return skf_ok();
}

/* A cell is a sum of sums. Where those are alike, as when baselines repeat, each is rounded the same way, and
 * the error grows by about 1e-8 with each. */
static skf_status warn_of_rounding(const skf_plan *plan)
{
    const skf_problem *p = &plan->problem;
    int64_t most = p->sorted.most_sums;
    SKF_TRY(skf_combine_counts(p->context, &most, 1, SKF_MAX));
    if (plan->options.precision == SKF_PRECISION_SINGLE && 1e-8 * (double)most > plan->options.epsilon &&
        p->context->layout->rank == 0)
        skf_warn_of(p->context,
                    "so many samples share a tile of the grid that single precision may miss an epsilon "
                    "of %g; double precision would not",
                    plan->options.epsilon);
    return skf_ok();
}

static void unsort(skf_plan *plan)
{
    skf_plan_rest(plan);
    if (plan->side && plan->side->unsort)
        plan->side->unsort(plan);
    skf_sorted_free(&plan->problem.sorted);
    skf_resampling_close(&plan->resampling);
    skf_release(plan->problem.context, &plan->reserved);
}

/* resample -> method and grid -> sort -> planes for each owner
 *
 * A `frugal` plan does without resampling and w-towers, whose memory skf_plan_least_memory() leaves out.
 * On a GPU it also holds fewer samples at a time. */
static skf_status sort(skf_plan *plan, const skf_block *blocks, int64_t count, skf_coverage coverage,
                       int64_t room, bool frugal)
{
    skf_problem *p = &plan->problem;
    skf_context *context = p->context;
    const skf_plan_options *o = &plan->options;
    const skf_geometry *g = &p->geometry;
    skf_resampling *r = &plan->resampling;
    *r = (skf_resampling){&plan->fov,
                          p->kernels,
                          context->pool,
                          SKF_RESAMPLING_SHARE * o->epsilon,
                          coverage.samples,
                          frugal ? 0 : room / 3 / context->layout->node_ranks,
                          .keeps_weights = o->psf && plan->side->resamples_weights};
    SKF_TRY(skf_agree(context, skf_resampling_open(r, blocks, count)));
    int64_t resampled[] = {r->saved_samples, r->kept_samples};
    SKF_TRY(skf_combine_counts(context, resampled, SKF_COUNT_OF(resampled), SKF_SUM));
    coverage.samples -= resampled[0];

    if (frugal)
        coverage.slabs = 0;
    SKF_TRY(skf_choose_geometry(&p->geometry, plan->side->costs, &plan->fov, &coverage,
                                o->epsilon - (resampled[1] ? r->error : 0), room < skf_plan_ample_memory(o)));
    const int x_axis = plan->fov.column[SKF_U] == 0 ? SKF_U : SKF_V;
    plan->info = (skf_plan_info){
        g->cells[x_axis],         g->cells[1 - x_axis],        g->planes,
        g->uv.design.support,     g->method.w.support,         skf_pool_threads(context->pool),
        .simd = p->kernels->simd, .samples = coverage.samples, .tower_slabs = g->method.height};

    SKF_TRY(skf_agree(context, plan->side->sort(plan, frugal)));
    SKF_TRY(skf_reserve(context, r->bytes + skf_sorted_bytes(&p->sorted), &plan->reserved));
    return skf_plan_wake(plan);
}

/* Tries again with less, if memory is short. */
static skf_status sort_to_fit(skf_plan *plan, const skf_block *blocks, int64_t count, skf_coverage coverage,
                              int64_t room)
{
    plan->side = plan->gpu ? &skf_on_gpu : &skf_on_cpu;
    const skf_status status = sort(plan, blocks, count, coverage, room, false);
    const bool could_do_with_less =
        plan->info.planes && (plan->gpu || plan->info.tower_slabs || plan->info.samples != coverage.samples);
    if (status.code != SKF_ERROR_MEMORY || !could_do_with_less)
        return status;
    unsort(plan);
    return sort(plan, blocks, count, coverage, room, true);
}

/* what the samples span -> CPU or GPU -> sort */
static skf_status prepare(skf_plan *plan, const skf_block *blocks, int64_t count)
{
    skf_problem *p = &plan->problem;
    skf_context *context = p->context;
    plan->fov = skf_fov_of(&plan->options);
    p->distributed = plan->options.distributed;
    skf_stage(context, "sort");

    skf_coverage coverage = {0};
    skf_occupancy occupancy;
    skf_status status = skf_pick_kernels(plan->options.precision, &p->kernels);
    if (status.code == SKF_OK)
        status = skf_find_coverage(context->pool, &plan->fov, blocks, count, &coverage, &occupancy);
    SKF_TRY(skf_agree(context, status));
    int64_t rows = 0, room;
    for (int64_t b = 0; b < count; b++) {
        plan->has_own_weights |= blocks[b].weights != NULL;
        rows += blocks[b].rows;
    }
    SKF_TRY(compare_ranks(plan, &coverage, &occupancy, &room));

    SKF_TRY(skf_choose_gpu(context, &plan->options, &plan->fov, &coverage, rows, &plan->gpu));
    status = sort_to_fit(plan, blocks, count, coverage, room);
    /* A GPU that nobody asked for must not fail a plan that the CPU can carry out. */
    const bool has_failed = status.code != SKF_OK && status.code != SKF_ERROR_INTERRUPTED;
    if (has_failed && plan->gpu && skf_backend_asked(&plan->options) == SKF_BACKEND_AUTO) {
        skf_warn_of(context, "using the CPU: %s", status.message);
        unsort(plan);
        plan->gpu = NULL;
        status = sort_to_fit(plan, blocks, count, coverage, room);
    }
    SKF_TRY(status);
    return warn_of_rounding(plan);
}

/* `status` is that of taking the options. */
static skf_status create(skf_context *context, skf_status status, const skf_plan_options *options,
                         const skf_block *blocks, int64_t count, skf_plan **result)
{
    SKF_TRY(skf_agree(context, status.code == SKF_OK ? skf_plan_check_options(options) : status));
    skf_plan *plan = skf_alloc(1, sizeof *plan);
    status = skf_agree_on_memory(context, plan, "the plan");
    if (status.code != SKF_OK) {
        skf_free(plan);
        return status;
    }
    plan->problem.context = context;
    plan->options = *options;
    const int64_t sent = skf_bytes_sent(context);
    status = skf_plan_end_call(plan, sent, prepare(plan, blocks, count));
    if (status.code == SKF_OK)
        *result = plan;
    else
        skf_plan_destroy(plan);
    return status;
}

skf_status skf_plan_create_in(skf_context *context, const skf_plan_options *options, const skf_block *blocks,
                              int64_t block_count, skf_plan **plan)
{
    *plan = NULL;
    skf_plan_options o;
    skf_status status = SKF_SIZED_TAKE(skf_plan_options, &o, options);
    if (status.code == SKF_OK)
        status = skf_leave_to_context(o.threads, o.memory, &o.observer);
    return create(context, status, &o, blocks, block_count, plan);
}

skf_status skf_plan_create(skf_team *team, const skf_plan_options *options, const skf_block *blocks,
                           int64_t block_count, skf_plan **plan)
{
    *plan = NULL;
    skf_plan_options o;
    skf_context *context;
    skf_status status = SKF_SIZED_TAKE(skf_plan_options, &o, options);
    SKF_TRY(skf_context_for(team, o.threads, o.memory, false, o.observer, &context));
    status = create(context, status, &o, blocks, block_count, plan);
    if (*plan)
        (*plan)->own_context = context;
    else
        skf_context_destroy(context);
    return status;
}

void skf_plan_destroy(skf_plan *plan)
{
    if (!plan)
        return;
    unsort(plan);
    skf_context_destroy(plan->own_context);
    skf_free(plan);
}

void skf_plan_fix_arrays(skf_plan *plan)
{
    plan->has_fixed_arrays = true;
}

const skf_plan_info *skf_plan_get_info(const skf_plan *plan)
{
    return &plan->info;
}
