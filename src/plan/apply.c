/* A plan's calls: checks each, and hands it to the side that has the samples. */
#include <inttypes.h>

#include "plan/inside.h"
#include "plan/plan.h"

static skf_status check_values(const skf_resampling *r, const void *const *values)
{
    for (int64_t b = 0; b < r->given; b++)
        if (skf_samples_of(&r->blocks[b]) > 0 && (!values || !values[b]))
            return skf_fail(SKF_ERROR_ARGUMENT, "block %" PRId64 " has no values", b);
    return skf_ok();
}

static skf_status check_model(const skf_plan *plan, const skf_call *asked)
{
    const skf_context *context = plan->problem.context;
    return skf_holds_pixels(context, &plan->options) && !asked->model && !asked->device_model.memory
               ? skf_fail(SKF_ERROR_ARGUMENT, "rank %d has no model", context->layout->rank)
               : skf_ok();
}

/* An array that a call does not take is all zeros. */
static skf_status check_device_arrays(const skf_plan *plan, const skf_device_array *arrays, int count)
{
    if (plan->info.backend == SKF_BACKEND_CPU)
        return skf_fail(SKF_ERROR_ARGUMENT,
                        "arrays in device memory need a plan on a GPU, but this is on the CPU");
    for (const skf_device_array *array = arrays; array < arrays + count; array++)
        if (array->memory && array->backend != plan->info.backend)
            return skf_fail(SKF_ERROR_ARGUMENT, "an array belongs to another GPU back end than the plan");
    return skf_ok();
}

static skf_status check_device_call(const skf_plan *plan, const skf_call *asked, bool has_values)
{
    SKF_TRY(check_device_arrays(
        plan, (skf_device_array[]){asked->device_values, asked->device_model, asked->device_image}, 3));
    return has_values && !asked->device_values.memory ? check_values(&plan->resampling, NULL) : skf_ok();
}

/* `status` is this rank's so far. Rank 0 says what the flags and products are. */
static skf_status check_imaging(const skf_plan *plan, skf_call *asked, skf_status status)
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
             !asked->device_image.memory && (!asked->images[0] || !asked->images[asked->products - 1]))
        status = skf_fail(SKF_ERROR_ARGUMENT, "a rank that gets the image has no array for it");
    else if (asked->factor != 0 && status.code == SKF_OK)
        status = check_model(plan, asked);
    return skf_agree(context, status);
}

static skf_status make_image(skf_plan *plan, skf_call asked, skf_status status)
{
    skf_context *context = plan->problem.context;
    const int64_t sent = skf_bytes_sent(context);
    SKF_TRY(check_imaging(plan, &asked, status));
    status = skf_plan_wake(plan);
    return skf_plan_end_call(plan, sent, status.code == SKF_OK ? plan->side->image(plan, &asked) : status);
}

static skf_status predict(skf_plan *plan, skf_call asked, skf_status status)
{
    skf_context *context = plan->problem.context;
    const int64_t sent = skf_bytes_sent(context);
    const unsigned flags = asked.flags;
    SKF_TRY(skf_team_broadcast(context->team, &asked.flags, sizeof asked.flags, 0));
    if (flags != asked.flags || flags & ~(unsigned)(SKF_ADD | SKF_SUBTRACT | SKF_UNWEIGHTED) ||
        (flags & SKF_ADD && flags & SKF_SUBTRACT))
        status =
            skf_fail(SKF_ERROR_ARGUMENT,
                     "a prediction takes SKF_ADD or SKF_SUBTRACT, and SKF_UNWEIGHTED, alike on all ranks");
    SKF_TRY(skf_agree(context, status.code == SKF_OK ? check_model(plan, &asked) : status));
    asked.factor = flags & SKF_SUBTRACT ? -1 : 1;
    status = skf_plan_wake(plan);
    return skf_plan_end_call(plan, sent, status.code == SKF_OK ? plan->side->predict(plan, &asked) : status);
}

skf_status skf_plan_image(skf_plan *plan, const void *const *values, void *image, void *psf, unsigned flags)
{
    return make_image(plan, (skf_call){values, .images = {image, psf}, .flags = flags},
                      check_values(&plan->resampling, values));
}

skf_status skf_plan_predict(skf_plan *plan, const void *model, void *const *values, unsigned flags)
{
    const skf_call asked = {(const void *const *)values, model, .flags = flags};
    return predict(plan, asked, check_values(&plan->resampling, asked.values));
}

skf_status skf_plan_residual_in(skf_plan *plan, void *const *room, const void *const *values,
                                const void *model, void *image, unsigned flags)
{
    return make_image(plan, (skf_call){values, model, -1, room, {image}, .flags = flags},
                      check_values(&plan->resampling, values));
}

skf_status skf_plan_residual(skf_plan *plan, const void *const *values, const void *model, void *image,
                             unsigned flags)
{
    return skf_plan_residual_in(plan, NULL, values, model, image, flags);
}

skf_status skf_plan_hessian(skf_plan *plan, const void *model, void *image, unsigned flags)
{
    return make_image(plan, (skf_call){NULL, model, 1, .images = {image}, .flags = flags}, skf_ok());
}

skf_status skf_plan_device_image(skf_plan *plan, skf_device_array values, skf_device_array image,
                                 unsigned flags)
{
    const skf_call asked = {.flags = flags, .device_values = values, .device_image = image};
    return make_image(plan, asked, check_device_call(plan, &asked, true));
}

skf_status skf_plan_device_predict(skf_plan *plan, skf_device_array model, skf_device_array values,
                                   unsigned flags)
{
    const skf_call asked = {.flags = flags, .device_values = values, .device_model = model};
    return predict(plan, asked, check_device_call(plan, &asked, true));
}

skf_status skf_plan_device_residual(skf_plan *plan, skf_device_array values, skf_device_array model,
                                    skf_device_array image, unsigned flags)
{
    const skf_call asked = {.factor = -1, .flags = flags, values, model, image};
    return make_image(plan, asked, check_device_call(plan, &asked, true));
}

skf_status skf_plan_device_hessian(skf_plan *plan, skf_device_array model, skf_device_array image,
                                   unsigned flags)
{
    const skf_call asked = {.factor = 1, .flags = flags, .device_model = model, .device_image = image};
    return make_image(plan, asked, check_device_call(plan, &asked, false));
}

/* `status` is this rank's so far. */
static skf_status check_reweighing(const skf_plan *plan, skf_status status)
{
    if (plan->has_own_weights || plan->options.psf)
        status = skf_fail(SKF_ERROR_ARGUMENT,
                          "only a plan made without weights or the option psf can be given weights");
    return skf_agree(plan->problem.context, status);
}

void skf_plan_reweigh(skf_plan *plan, const void *const *weights)
{
    for (int64_t b = 0; b < plan->resampling.given; b++)
        plan->resampling.blocks[b].weights = weights ? weights[b] : NULL;
    plan->device_weights = (skf_device_array){0};
    plan->side->reweigh(plan);
}

skf_status skf_plan_set_weights(skf_plan *plan, const void *const *weights)
{
    SKF_TRY(check_reweighing(plan, skf_ok()));
    skf_plan_reweigh(plan, weights);
    return skf_ok();
}

skf_status skf_plan_set_device_weights(skf_plan *plan, skf_device_array weights)
{
    SKF_TRY(check_reweighing(plan, check_device_arrays(plan, &weights, 1)));
    skf_plan_reweigh(plan, NULL);
    plan->device_weights = weights;
    return skf_ok();
}
