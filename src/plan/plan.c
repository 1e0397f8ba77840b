/* Makes a plan: checks what is asked, settles the geometry, sorts, and opens the driver. */
#include "plan/plan.h"

#include <inttypes.h>

#include "grid/choose.h"
#include "grid/coverage.h"
#include "grid/dispatch.h"
#include "plan/inside.h"
#include "plan/reducers.h"
#include "runtime/arrays.h"

void(skf_plan_options_init)(skf_plan_options *options)
{
    SKF_SIZED_START(options, observer);
    options->epsilon = 1e-4;
}

static skf_status check_axis(char name, int64_t pixels, double scale, double centre, bool is_flat)
{
    if (pixels < 1 || pixels > SKF_MAX_PIXELS)
        return skf_fail(SKF_ERROR_ARGUMENT, "the image has %" PRId64 " pixels in %c; it may have 1 to %d",
                        pixels, name, SKF_MAX_PIXELS);
    if (is_flat && scale > 0 && isfinite(scale) && isfinite(centre)) /* it has no horizon */
        return skf_ok();
    if (!(scale > 0 && scale <= 2))
        return skf_fail(SKF_ERROR_ARGUMENT, "a pixel is %g wide in %c; it must be above 0 and at most 2",
                        scale, name);
    if (!(fabs(centre) < 1))
        return skf_fail(SKF_ERROR_ARGUMENT, "the image's centre is at %c = %g; it must lie between -1 and 1",
                        name, centre);
    return skf_ok();
}

static bool needs_cpu(const skf_plan_options *o)
{
    return o->reduce == SKF_REDUCE_ROUTE || o->reduce == SKF_REDUCE_STRIPS || o->distributed;
}

skf_status skf_plan_check_options(const skf_plan_options *o)
{
    SKF_TRY(check_axis('x', o->pixels_x, o->scale_x, o->centre_x, o->ignore_w));
    SKF_TRY(check_axis('y', o->pixels_y, o->scale_y, o->centre_y, o->ignore_w));
    if ((unsigned)o->precision > SKF_PRECISION_DOUBLE || (unsigned)o->order > SKF_Y_FASTEST ||
        (unsigned)o->reduce > SKF_REDUCE_STRIPS || (unsigned)o->backend > SKF_BACKEND_OPENCL)
        return skf_fail(SKF_ERROR_ARGUMENT, "the precision, pixel order, reduce mode or back end is unknown");
    const bool single = o->precision == SKF_PRECISION_SINGLE;
    const double least = single ? SKF_LEAST_EPSILON_SINGLE : SKF_LEAST_EPSILON_DOUBLE;
    if (!(o->epsilon >= least && o->epsilon < 1))
        return skf_fail(SKF_ERROR_ARGUMENT,
                        "epsilon is %g; in %s precision it must be at least %g, and below 1", o->epsilon,
                        single ? "single" : "double", least);
    if (o->reduce == SKF_REDUCE_NCCL && o->backend != SKF_BACKEND_AUTO && o->backend != SKF_BACKEND_CUDA)
        return skf_fail(SKF_ERROR_ARGUMENT, "the reduce mode nccl needs the CUDA back end");
    if (o->distributed && o->reduce != SKF_REDUCE_AUTO && o->reduce != SKF_REDUCE_STRIPS)
        return skf_fail(SKF_ERROR_ARGUMENT, "a distributed image needs the reduce mode strips, or auto");
    if (needs_cpu(o) && o->backend != SKF_BACKEND_AUTO && o->backend != SKF_BACKEND_CPU)
        return skf_fail(SKF_ERROR_ARGUMENT, "the reduce mode %s needs the CPU back end",
                        o->reduce == SKF_REDUCE_ROUTE ? "route" : "strips");
    return skf_ok();
}

static skf_fov fov_of(const skf_plan_options *o)
{
    skf_fov fov = {.sign[SKF_W] = o->flip_w ? -1 : 1,
                   .column[SKF_W] = 2,
                   .flat = o->ignore_w,
                   .divide_by_n = o->divide_by_n,
                   .precision = o->precision};
    for (int axis = SKF_U; axis <= SKF_V; axis++) {
        const bool is_x = (axis == SKF_V) == (o->order == SKF_X_FASTEST);
        fov.pixels[axis] = is_x ? o->pixels_x : o->pixels_y;
        fov.scale[axis] = is_x ? o->scale_x : o->scale_y;
        fov.centre[axis] = is_x ? o->centre_x : o->centre_y;
        fov.sign[axis] = (is_x ? o->flip_u : o->flip_v) ? -1 : 1;
        fov.column[axis] = is_x ? 0 : 1;
    }
    skf_recentre(&fov);
    return fov;
}

int64_t skf_plan_ample_memory(const skf_plan_options *options)
{
    const skf_fov fov = fov_of(options);
    return 40 * skf_image_bytes(&fov);
}

static const skf_team_layout *layout_of(const skf_team *team)
{
    static const skf_team_layout alone = {.ranks = 1, .nodes = 1, .node_ranks = 1, .cores = 1};
    return team ? skf_team_get_layout(team) : &alone;
}

bool skf_plan_swath(const skf_team *team, const skf_plan_options *options, int64_t *first, int64_t *end)
{
    const skf_team_layout *layout = layout_of(team);
    skf_plan_options o;
    const bool holds = SKF_SIZED_TAKE(skf_plan_options, &o, options).code == SKF_OK &&
                       (o.distributed ? layout->node_rank : layout->rank) == 0;
    const int64_t lines = o.order == SKF_X_FASTEST ? o.pixels_y : o.pixels_x;
    const skf_swath swath =
        skf_swath_of(holds ? lines : 0, o.distributed ? layout->nodes : 1, o.distributed ? layout->node : 0);
    *first = swath.first_line;
    *end = swath.end_line;
    return holds;
}

bool skf_holds_pixels(const skf_context *context, const skf_plan_options *options)
{
    int64_t first, end;
    return skf_plan_swath(context->team, options, &first, &end);
}

int64_t skf_held_pixels(const skf_context *context, const skf_plan_options *options)
{
    int64_t first, end;
    skf_plan_swath(context->team, options, &first, &end);
    return (end - first) * (options->order == SKF_X_FASTEST ? options->pixels_x : options->pixels_y);
}

int64_t skf_held_bytes(const skf_context *context, const skf_plan_options *options)
{
    return skf_held_pixels(context, options) * skf_real_bytes(options->precision);
}

int64_t skf_plan_least_memory(const skf_team *team, const skf_plan_options *options, int64_t rows,
                              int64_t samples)
{
    (void)rows;
    const skf_team_layout *layout = layout_of(team);
    skf_plan_options o;
    if (SKF_SIZED_TAKE(skf_plan_options, &o, options).code != SKF_OK)
        return INT64_MAX;
    options = &o;
    const skf_fov fov = fov_of(options);
    const double image = (double)skf_image_bytes(&fov) * (options->psf ? 2 : 1);
    double oversampling[2];
    skf_lean_oversampling(&fov, options->epsilon, oversampling);
    const bool summed = options->reduce == SKF_REDUCE_MPI || options->reduce == SKF_REDUCE_RING;
    const bool has_gpus = options->backend > SKF_BACKEND_CPU || options->reduce == SKF_REDUCE_NCCL;
    /* The ranks of a node share their planes and their image, but each that drives a GPU has its own. */
    const int groups = has_gpus ? layout->node_ranks : 1;
    const bool tiles_travel =
        has_gpus ? options->reduce == SKF_REDUCE_FUSED && layout->ranks > 1 : layout->nodes > 1;
    const int planes = tiles_travel ? 3 * groups : 1;
    /* Complex planes, one between the passes, and the images. */
    double grid = image * (2 * oversampling[SKF_V] *
                               (oversampling[SKF_U] * (planes + (summed ? layout->node_ranks : 0)) + 1) +
                           (layout->ranks > 1 ? groups : 0));
    /* For a distributed image, the smallest round takes under a 32nd of a complex plane and eight strips. */
    const double lines = (double)fov.pixels[SKF_U], cells = oversampling[SKF_V] * (double)fov.pixels[SKF_V];
    if (o.distributed && layout->nodes > 1)
        grid = image * (2 * oversampling[SKF_U] * oversampling[SKF_V] * (1.0 / 32 + 8 * SKF_TILE / cells) +
                        (layout->node_ranks > 1 ? 1.0 / layout->nodes + 2 * SKF_PANEL / lines : 0));
    const double runs = (double)samples * sizeof(skf_run),
                 threads = options->threads ? options->threads : layout->cores;
    const double scratch = layout->node_ranks * threads *
                           (0x1p22 + 600.0 * (double)skf_max(options->pixels_x, options->pixels_y));
    return (int64_t)fmin(runs + fmax(runs, grid) + scratch, 0x1p62);
}

/* Checks that the ranks ask for the same, and gives each what all samples span and the least room. */
static skf_status compare_ranks(const skf_plan *plan, skf_coverage *coverage, skf_occupancy *occupancy,
                                int64_t *room)
{
    const skf_context *context = plan->problem.context;
    const skf_plan_options *o = &plan->options;
    const int switches = o->flip_u | o->flip_v << 1 | o->flip_w << 2 | o->ignore_w << 3 |
                         o->divide_by_n << 4 | o->psf << 5 | o->distributed << 6;
    const double asked[] = {
        (double)o->pixels_x, (double)o->pixels_y, o->scale_x, o->scale_y, o->centre_x, o->centre_y,
        o->epsilon,          o->precision,        o->order,   o->reduce,  o->backend,  switches};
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

static skf_status open_gpu(skf_plan *plan)
{
    const skf_plan_options *o = &plan->options;
    skf_backend backend = needs_cpu(o) ? SKF_BACKEND_CPU : o->backend;
    if (o->reduce == SKF_REDUCE_NCCL)
        backend = SKF_BACKEND_CUDA;
    return plan->problem.gpu ? skf_ok()
                             : skf_gpu_open(plan->problem.context->team, backend, &plan->problem.gpu);
}

void skf_plan_rest(skf_plan *plan)
{
    skf_driver_close(&plan->driver);
    skf_resampling_rest(&plan->resampling);
    skf_free(plan->residuals);
    plan->residuals = NULL;
    skf_release(plan->problem.context, &plan->awake_reserved);
    skf_gpu_close(plan->problem.gpu);
    plan->problem.gpu = NULL;
}

static skf_status take_planes(skf_plan *plan)
{
    skf_problem *p = &plan->problem;
    SKF_TRY(skf_reserve(p->context, plan->resampling.kept_samples * p->geometry.cell_bytes,
                        &plan->awake_reserved));
    SKF_TRY(skf_driver_open(&plan->driver, p, plan->options.reduce, plan->options.psf ? 2 : 1));
    return skf_agree(p->context, skf_resampling_wake(&plan->resampling));
}

bool skf_plan_has_lanes(const skf_plan *plan, skf_way way)
{
    return plan->problem.group.by_node && plan->driver.reducers[way]->through_host;
}

skf_status skf_plan_wake(skf_plan *plan)
{
    skf_problem *p = &plan->problem;
    skf_plan_options *o = &plan->options;
    if (plan->driver.problem)
        return skf_ok();
    skf_stage(p->context, "sort");
    SKF_TRY(open_gpu(plan));
    skf_status status = take_planes(plan);
    /* A GPU that nobody asked for must not fail a plan that the CPU can carry out. */
    const bool has_failed = status.code != SKF_OK && status.code != SKF_ERROR_INTERRUPTED;
    if (has_failed && p->gpu && o->backend == SKF_BACKEND_AUTO && o->reduce != SKF_REDUCE_NCCL) {
        skf_warn_of(p->context, "using the CPU: %s", status.message);
        skf_plan_rest(plan);
        o->backend = SKF_BACKEND_CPU;
        status = take_planes(plan);
    }
    if (status.code != SKF_OK) {
        skf_plan_rest(plan);
        return status;
    }

    skf_plan_info *info = &plan->info;
    info->backend = p->gpu ? skf_gpu_get_info(p->gpu)->backend : SKF_BACKEND_CPU;
    info->reduce = plan->driver.modes[SKF_TO_IMAGE];
    info->predict_reduce = plan->driver.modes[SKF_FROM_IMAGE];
    info->inter_node = skf_team_inter_node(p->context->team);
    /* NCCL serves the whole team's reductions, and its all-to-all between nodes. A team of leaders has the
     * ring. */
    const bool team_sums = info->reduce == SKF_REDUCE_RING || p->group.leaders == p->context->team;
    if (info->inter_node == SKF_INTER_NODE_NCCL &&
        !(skf_plan_has_lanes(plan, SKF_TO_IMAGE) || (team_sums && p->context->layout->nodes > 1)))
        info->inter_node = SKF_INTER_NODE_RING;
    return skf_ok();
}

skf_status skf_plan_end_call(skf_plan *plan, int64_t sent_before, skf_status status)
{
    skf_stage(plan->problem.context, NULL);
    plan->info.bytes_between_nodes += skf_bytes_sent(plan->problem.context) - sent_before;
    return status;
}

/* A tile is the sum of its buckets. Where those are alike, as when baselines repeat, each is rounded the same
 * way, and the error grows by about 1e-8 with each. */
static skf_status warn_of_rounding(const skf_plan *plan)
{
    const skf_problem *p = &plan->problem;
    const skf_bucket *buckets = p->sorted.buckets;
    int64_t most = 0;
    for (int64_t i = 1, alike = 1; i < p->sorted.bucket_count; i++) {
        alike = skf_share_tiles(&buckets[i], &buckets[i - 1]) ? alike + 1 : 1;
        most = skf_max(most, alike);
    }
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
    skf_sorted_free(&plan->problem.sorted);
    skf_resampling_close(&plan->resampling);
    skf_release(plan->problem.context, &plan->reserved);
}

/* resample -> method and grid -> sort -> planes for each owner
 *
 * A `frugal` plan does without resampling and w-towers, whose memory skf_plan_least_memory() leaves out. */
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
                          .keeps_weights = o->psf};
    SKF_TRY(skf_agree(context, skf_resampling_open(r, blocks, count)));
    int64_t resampled[] = {r->saved_samples, r->kept_samples};
    SKF_TRY(skf_combine_counts(context, resampled, SKF_COUNT_OF(resampled), SKF_SUM));
    coverage.samples -= resampled[0];

    SKF_TRY(open_gpu(plan));
    if (!p->gpu)
        plan->options.backend = SKF_BACKEND_CPU;
    if (p->gpu || frugal)
        coverage.slabs = 0;
    SKF_TRY(skf_choose_geometry(&p->geometry, &plan->fov, &coverage,
                                o->epsilon - (resampled[1] ? r->error : 0), room < skf_plan_ample_memory(o)));
    const int x_axis = plan->fov.column[SKF_U] == 0 ? SKF_U : SKF_V;
    plan->info = (skf_plan_info){
        g->cells[x_axis],         g->cells[1 - x_axis],        g->planes,
        g->uv.design.support,     g->method.w.support,         skf_pool_threads(context->pool),
        .simd = p->kernels->simd, .samples = coverage.samples, .tower_slabs = g->method.height};

    SKF_TRY(skf_agree(context, skf_sort(&p->sorted, context->pool, g, p->kernels, r->blocks, r->resampled,
                                        r->block_count, p->gpu)));
    SKF_TRY(skf_reserve(context, r->bytes + skf_sorted_bytes(&p->sorted), &plan->reserved));
    return skf_plan_wake(plan);
}

static skf_status prepare(skf_plan *plan, const skf_block *blocks, int64_t count)
{
    skf_problem *p = &plan->problem;
    skf_context *context = p->context;
    plan->fov = fov_of(&plan->options);
    p->distributed = plan->options.distributed;
    skf_stage(context, "sort");

    skf_coverage coverage = {0};
    skf_occupancy occupancy;
    skf_status status = skf_pick_kernels(plan->options.precision, &p->kernels);
    if (status.code == SKF_OK)
        status = skf_find_coverage(context->pool, &plan->fov, blocks, count, &coverage, &occupancy);
    SKF_TRY(skf_agree(context, status));
    for (int64_t b = 0; b < count; b++)
        plan->has_own_weights |= blocks[b].weights != NULL;
    int64_t room;
    SKF_TRY(compare_ranks(plan, &coverage, &occupancy, &room));

    status = sort(plan, blocks, count, coverage, room, false);
    const bool could_do_with_less =
        plan->info.planes && (plan->info.tower_slabs || plan->info.samples != coverage.samples);
    if (status.code == SKF_ERROR_MEMORY && could_do_with_less) {
        unsort(plan);
        status = sort(plan, blocks, count, coverage, room, true);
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

void skf_plan_reweigh(skf_plan *plan, const void *const *weights)
{
    if (plan->driver.route.problem) /* whose rows took their weights with them */
        skf_plan_rest(plan);
    for (int64_t b = 0; b < plan->resampling.given; b++)
        plan->resampling.blocks[b].weights = plan->problem.sorted.blocks[b].weights =
            weights ? weights[b] : NULL;
}

skf_status skf_plan_set_weights(skf_plan *plan, const void *const *weights)
{
    SKF_TRY(
        skf_agree(plan->problem.context,
                  plan->has_own_weights || plan->options.psf
                      ? skf_fail(SKF_ERROR_ARGUMENT,
                                 "only a plan made without weights or the option psf can be given weights")
                      : skf_ok()));
    skf_plan_reweigh(plan, weights);
    return skf_ok();
}

const skf_plan_info *skf_plan_get_info(const skf_plan *plan)
{
    return &plan->info;
}
