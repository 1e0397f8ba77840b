/* Takes samples and images through a plan whose samples stay where the caller has them. */
#include "plan/inside.h"
#include "plan/wake.h"
#include "runtime/arrays.h"

static skf_status sort(skf_plan *plan, bool frugal)
{
    (void)frugal;
    skf_problem *p = &plan->problem;
    const skf_resampling *r = &plan->resampling;
    return skf_sort(&p->sorted, p->context->pool, &p->geometry, p->kernels, r->blocks, r->resampled,
                    r->block_count);
}

static skf_status wake(skf_plan *plan)
{
    skf_problem *p = &plan->problem;
    SKF_TRY(skf_reserve(p->context, plan->resampling.kept_samples * p->geometry.cell_bytes,
                        &plan->awake_reserved));
    SKF_TRY(skf_driver_open(&plan->driver, p, plan->options.reduce, plan->options.psf ? 2 : 1));
    return skf_agree(p->context, skf_resampling_wake(&plan->resampling));
}

static void rest(skf_plan *plan)
{
    skf_resampling_rest(&plan->resampling);
    skf_free(plan->residuals);
    plan->residuals = NULL;
}

static void reweigh(skf_plan *plan)
{
    if (plan->driver.route.problem) /* whose rows took their weights with them */
        skf_plan_rest(plan);
    for (int64_t b = 0; b < plan->resampling.given; b++)
        plan->problem.sorted.blocks[b].weights = plan->resampling.blocks[b].weights;
}

typedef struct copying {
    const skf_resampling *resampling;
    const void *const *from;
    int64_t block;
} copying;

enum {
    ROWS_A_TASK = 2048
};

static void copy_rows(void *context, int64_t index, int thread)
{
    (void)thread;
    const copying *c = context;
    const skf_resampling *r = c->resampling;
    const int64_t bytes = 2 * r->blocks[c->block].channels * skf_real_bytes(r->fov->precision);
    const int64_t end = skf_min((index + 1) * ROWS_A_TASK, r->blocks[c->block].rows);
    for (int64_t row = index * ROWS_A_TASK; row < end; row++) {
        char *to = (char *)r->values[c->block] + row * bytes;
        if (r->resampled[c->block] && r->resampled[c->block][row])
            continue;
        if (c->from)
            memcpy(to, (const char *)c->from[c->block] + row * bytes, bytes);
        else
            memset(to, 0, bytes);
    }
}

/* Puts a copy of the values in their place, for degridding to add to. Resampled rows need none. */
static skf_status copy_values(skf_plan *plan, const skf_call *asked, int64_t samples)
{
    skf_context *context = plan->problem.context;
    skf_resampling *r = &plan->resampling;
    const int64_t cell_bytes = plan->problem.geometry.cell_bytes;
    if (!asked->room && !plan->residuals) {
        SKF_TRY(skf_reserve(context, samples * cell_bytes, &plan->awake_reserved));
        plan->residuals = skf_room(context) >= 0 ? skf_alloc(samples, cell_bytes) : NULL;
        const skf_status status = skf_agree_on_memory(context, plan->residuals, "the residual visibilities");
        if (status.code != SKF_OK) {
            skf_plan_rest(plan);
            return status;
        }
    }
    for (int64_t b = 0, first = 0; b < r->given; first += skf_samples_of(&r->blocks[b++])) {
        r->values[b] = asked->room ? asked->room[b] : plan->residuals + first * cell_bytes;
        if (skf_samples_of(&r->blocks[b]) > 0)
            skf_pool_for(context->pool, skf_divide_up(r->blocks[b].rows, ROWS_A_TASK), copy_rows,
                         &(copying){r, asked->values, b});
    }
    return skf_ok();
}

/* The first half of a major cycle. Where the model's tiles can be held, it degrids only the kept samples, and
 * leaves the others for `pass` to degrid as it grids them. */
static skf_status predict_for(skf_plan *plan, const skf_call *asked, skf_pass *pass)
{
    const skf_resampling *r = &plan->resampling;
    int64_t samples = 0;
    for (int64_t b = 0; b < r->given; b++)
        samples += skf_samples_of(&r->blocks[b]);
    skf_grid_stage(plan->problem.context);
    SKF_TRY(skf_driver_hold_model(&plan->driver, samples, &pass->model));
    if (pass->model)
        pass->modelled_blocks = r->given;
    else
        SKF_TRY(copy_values(plan, asked, samples));
    skf_zero_kept_values(r);
    return skf_driver_predict(&plan->driver, *pass, asked->model);
}

/* [degrid the model] -> resample -> grid -> [broadcast] */
static skf_status make_images(skf_plan *plan, const skf_call *asked)
{
    skf_context *context = plan->problem.context;
    skf_resampling *r = &plan->resampling;
    skf_pass pass = {.values = r->values, .factor = asked->factor};
    skf_give_values(r, asked->values);
    const skf_status status = asked->factor != 0 ? predict_for(plan, asked, &pass) : skf_ok();
    context->shows_degridding = false;
    SKF_TRY(status);

    skf_start_images(plan, asked);
    skf_stage(context, "grid");
    skf_resample(r, asked->values, asked->factor != 0);
    SKF_TRY(skf_driver_image(&plan->driver, pass, asked->images, asked->products));
    return skf_share_images(plan, asked);
}

/* degrid -> interpolate */
static skf_status predict(skf_plan *plan, const skf_call *asked)
{
    skf_context *context = plan->problem.context;
    skf_resampling *r = &plan->resampling;
    void *const *values = (void *const *)asked->values;
    const skf_pass pass = {
        .values = r->values, .factor = asked->factor, .weighted = !(asked->flags & SKF_UNWEIGHTED)};
    skf_grid_stage(context);
    for (int64_t b = 0; b < r->given && !(asked->flags & (SKF_ADD | SKF_SUBTRACT)); b++)
        if (skf_samples_of(&r->blocks[b]) > 0)
            skf_copy_array(context->pool, values[b], NULL,
                           skf_samples_of(&r->blocks[b]) * plan->problem.geometry.cell_bytes);
    skf_give_values(r, asked->values);
    skf_zero_kept_values(r);
    SKF_TRY(skf_driver_predict(&plan->driver, pass, asked->model));
    skf_grid_stage(context);
    skf_interpolate(r, values, pass.weighted);
    return skf_ok();
}

const skf_side skf_on_cpu = {&skf_cpu_costs, true, sort, NULL, wake, rest, reweigh, make_images, predict};
