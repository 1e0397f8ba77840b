/* Takes samples and images through a plan: to an image, from one, or there and back. */
#include <inttypes.h>

#include "plan/inside.h"
#include "plan/plan.h"
#include "runtime/arrays.h"

static int64_t samples_of(const skf_block *block)
{
    return block->rows * block->channels;
}

static skf_status check_values(const skf_resampling *r, const void *const *values)
{
    for (int64_t b = 0; b < r->given; b++)
        if (samples_of(&r->blocks[b]) > 0 && (!values || !values[b]))
            return skf_fail(SKF_ERROR_ARGUMENT, "block %" PRId64 " has no values", b);
    return skf_ok();
}

static skf_status check_model(const skf_plan *plan, const void *model)
{
    const skf_context *context = plan->problem.context;
    return skf_holds_pixels(context, &plan->options) && !model
               ? skf_fail(SKF_ERROR_ARGUMENT, "rank %d has no model", context->layout->rank)
               : skf_ok();
}

/* What a call makes an image of: the values plus `factor` times what the model predicts. */
typedef struct request {
    const void *const *values; /* NULL for zeros */
    const void *model;
    double factor;     /* 0 if there is no model */
    void *const *room; /* for residual values, if the caller has any */
    void *images[SKF_MAX_PRODUCTS];
    unsigned flags;
    int products;
} request;

/* `status` is this rank's so far. Rank 0 says what the flags and products are. */
static skf_status check_request(const skf_plan *plan, request *asked, skf_status status)
{
    const skf_context *context = plan->problem.context;
    unsigned roots[] = {asked->images[1] != NULL, asked->flags};
    SKF_TRY(skf_team_broadcast(context->team, roots, sizeof roots, 0));
    asked->products = roots[0] ? 2 : 1;
    asked->flags = roots[1];
    if (asked->flags & ~(unsigned)(SKF_ADD | SKF_EVERY_RANK))
        status = skf_fail(SKF_ERROR_ARGUMENT, "an image takes only the flags SKF_ADD and SKF_EVERY_RANK");
    else if (asked->products > 1 && !plan->options.psf)
        status = skf_fail(SKF_ERROR_ARGUMENT, "a PSF needs a plan made with the option psf");
    else if (asked->flags & SKF_EVERY_RANK && plan->options.distributed)
        status = skf_fail(SKF_ERROR_ARGUMENT, "a distributed image cannot go to every rank");
    else if ((skf_holds_pixels(context, &plan->options) || asked->flags & SKF_EVERY_RANK) &&
             (!asked->images[0] || !asked->images[asked->products - 1]))
        status = skf_fail(SKF_ERROR_ARGUMENT, "a rank that gets the image has no array for it");
    else if (asked->factor != 0 && status.code == SKF_OK)
        status = check_model(plan, asked->model);
    return skf_agree(context, status);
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
static skf_status copy_values(skf_plan *plan, const request *asked, int64_t samples)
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
    for (int64_t b = 0, first = 0; b < r->given; first += samples_of(&r->blocks[b++])) {
        r->values[b] = asked->room ? asked->room[b] : plan->residuals + first * cell_bytes;
        if (samples_of(&r->blocks[b]) > 0)
            skf_pool_for(context->pool, skf_divide_up(r->blocks[b].rows, ROWS_A_TASK), copy_rows,
                         &(copying){r, asked->values, b});
    }
    return skf_ok();
}

/* The first half of a major cycle. Where the model's tiles can be held, it degrids only the kept samples, and
 * leaves the others for `pass` to degrid as it grids them. */
static skf_status predict_for(skf_plan *plan, const request *asked, skf_pass *pass)
{
    const skf_resampling *r = &plan->resampling;
    int64_t samples = 0;
    for (int64_t b = 0; b < r->given; b++)
        samples += samples_of(&r->blocks[b]);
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
static skf_status make_images(skf_plan *plan, const request *asked)
{
    skf_context *context = plan->problem.context;
    skf_resampling *r = &plan->resampling;
    const int64_t bytes = skf_image_bytes(&plan->fov);
    skf_pass pass = {.values = r->values, .factor = asked->factor};
    SKF_TRY(skf_plan_wake(plan));
    skf_give_values(r, asked->values);
    const skf_status status = asked->factor != 0 ? predict_for(plan, asked, &pass) : skf_ok();
    context->shows_degridding = false;
    SKF_TRY(status);

    skf_stage(context, "fft");
    const int64_t held = skf_held_bytes(context, &plan->options);
    for (int i = 0; i < asked->products && held > 0 && !(asked->flags & SKF_ADD); i++)
        skf_copy_array(context->pool, asked->images[i], NULL, held);
    skf_stage(context, "grid");
    skf_resample(r, asked->values, asked->factor != 0);
    SKF_TRY(skf_driver_image(&plan->driver, pass, asked->images, asked->products));
    for (int i = 0; i < asked->products && asked->flags & SKF_EVERY_RANK; i++)
        SKF_TRY(skf_team_broadcast(context->team, asked->images[i], bytes, 0));
    return skf_ok();
}

static skf_status serve(skf_plan *plan, request asked, skf_status status)
{
    const int64_t sent = skf_bytes_sent(plan->problem.context);
    SKF_TRY(check_request(plan, &asked, status));
    return skf_plan_end_call(plan, sent, make_images(plan, &asked));
}

skf_status skf_plan_image(skf_plan *plan, const void *const *values, void *image, void *psf, unsigned flags)
{
    return serve(plan, (request){values, .images = {image, psf}, .flags = flags},
                 check_values(&plan->resampling, values));
}

skf_status skf_plan_residual_in(skf_plan *plan, void *const *room, const void *const *values,
                                const void *model, void *image, unsigned flags)
{
    return serve(plan, (request){values, model, -1, room, {image}, .flags = flags},
                 check_values(&plan->resampling, values));
}

skf_status skf_plan_residual(skf_plan *plan, const void *const *values, const void *model, void *image,
                             unsigned flags)
{
    return skf_plan_residual_in(plan, NULL, values, model, image, flags);
}

skf_status skf_plan_hessian(skf_plan *plan, const void *model, void *image, unsigned flags)
{
    return serve(plan, (request){NULL, model, 1, .images = {image}, .flags = flags}, skf_ok());
}

/* degrid -> interpolate */
static skf_status predict(skf_plan *plan, const void *model, void *const *values, unsigned flags)
{
    skf_context *context = plan->problem.context;
    skf_resampling *r = &plan->resampling;
    const skf_pass pass = {
        .values = r->values, .factor = flags & SKF_SUBTRACT ? -1 : 1, .weighted = !(flags & SKF_UNWEIGHTED)};
    SKF_TRY(skf_plan_wake(plan));
    skf_grid_stage(context);
    for (int64_t b = 0; b < r->given && !(flags & (SKF_ADD | SKF_SUBTRACT)); b++)
        if (samples_of(&r->blocks[b]) > 0)
            skf_copy_array(context->pool, values[b], NULL,
                           samples_of(&r->blocks[b]) * plan->problem.geometry.cell_bytes);
    skf_give_values(r, (const void *const *)values);
    skf_zero_kept_values(r);
    SKF_TRY(skf_driver_predict(&plan->driver, pass, model));
    skf_grid_stage(context);
    skf_interpolate(r, values, pass.weighted);
    return skf_ok();
}

skf_status skf_plan_predict(skf_plan *plan, const void *model, void *const *values, unsigned flags)
{
    skf_context *context = plan->problem.context;
    const int64_t sent = skf_bytes_sent(context);
    unsigned root_flags = flags;
    SKF_TRY(skf_team_broadcast(context->team, &root_flags, sizeof root_flags, 0));

    skf_status status = check_values(&plan->resampling, (const void *const *)values);
    if (flags != root_flags || flags & ~(unsigned)(SKF_ADD | SKF_SUBTRACT | SKF_UNWEIGHTED) ||
        (flags & SKF_ADD && flags & SKF_SUBTRACT))
        status =
            skf_fail(SKF_ERROR_ARGUMENT,
                     "a prediction takes SKF_ADD or SKF_SUBTRACT, and SKF_UNWEIGHTED, alike on all ranks");
    SKF_TRY(skf_agree(context, status.code == SKF_OK ? check_model(plan, model) : status));
    return skf_plan_end_call(plan, sent, predict(plan, model, values, flags));
}
