/* Takes samples and images through a plan whose samples live on a GPU. */
#include "plan/gpu/loads.h"
#include "plan/inside.h"
#include "runtime/arrays.h"

static skf_status open_branch(skf_plan *plan)
{
    skf_problem *p = &plan->problem;
    p->gpu = skf_gpu_branch(plan->gpu);
    return skf_agree_on_memory(p->context, p->gpu, "a GPU");
}

static skf_status sort(skf_plan *plan, bool frugal)
{
    skf_problem *p = &plan->problem;
    SKF_TRY(open_branch(plan));
    skf_loads *loads = p->loads = skf_alloc(1, sizeof *loads);
    SKF_TRY(skf_agree(p->context, loads ? skf_loads_open(loads, p, &plan->resampling, frugal)
                                        : skf_no_memory("the plan")));
    int64_t count = loads->count;
    SKF_TRY(skf_combine_counts(p->context, &count, 1, SKF_MAX));
    SKF_TRY(skf_loads_pad(loads, count));
    skf_loads_wake(loads);
    return skf_loads_survey(loads);
}

static void unsort(skf_plan *plan)
{
    if (plan->problem.loads)
        skf_loads_close(plan->problem.loads, plan->gpu);
    skf_free(plan->problem.loads);
    plan->problem.loads = NULL;
}

static skf_status wake(skf_plan *plan)
{
    skf_problem *p = &plan->problem;
    if (!p->gpu) {
        SKF_TRY(open_branch(plan));
        skf_loads_wake(p->loads);
    }
    return skf_driver_open(&plan->driver, p, plan->options.reduce, 1);
}

/* The samples stay while there is room for two more plans like this one. */
static void rest(skf_plan *plan)
{
    skf_problem *p = &plan->problem;
    if (!p->gpu)
        return;
    const bool has_failed = skf_gpu_status(p->gpu).code != SKF_OK;
    const int64_t room_awake = skf_gpu_room(plan->gpu);
    skf_gpu_close(p->gpu);
    p->gpu = NULL;
    const int64_t room = skf_gpu_room(plan->gpu);
    if (p->loads && (has_failed || room < 2 * (room - room_awake + p->loads->bytes)))
        skf_loads_drop(p->loads, plan->gpu);
}

static void reweigh(skf_plan *plan)
{
    plan->problem.loads->has_stale_weights = true;
}

/* A call, with handles on those of its arrays that are on the device. */
typedef struct device_call {
    skf_plan *plan;
    skf_call asked;
    skf_gpu_span weights, values, model, image;
    char *staged; /* the model and the image, where they travel between ranks */
} device_call;

static skf_status borrow(const device_call *c, skf_device_array array, int64_t count, int64_t element_bytes,
                         skf_gpu_span *span)
{
    if (!array.memory || count == 0)
        return skf_ok();
    const uintptr_t address = array.backend == SKF_BACKEND_CUDA ? (uintptr_t)array.memory : 0;
    if (array.offset < 0 || array.offset % element_bytes || address % element_bytes)
        return skf_fail(SKF_ERROR_ARGUMENT,
                        "an array in device memory is not aligned to its elements of %d bytes",
                        (int)element_bytes);
    span->first = array.offset / element_bytes;
    return skf_gpu_borrow(c->plan->problem.gpu, array.memory, (span->first + count) * element_bytes,
                          &span->array);
}

static skf_status move_image(const device_call *c, skf_gpu_span on_device, char *on_host, bool to_host)
{
    skf_gpu *gpu = c->plan->problem.gpu;
    const int64_t offset = on_device.first * skf_real_bytes(c->plan->fov.precision),
                  bytes = skf_image_bytes(&c->plan->fov);
    if (on_device.array && to_host)
        skf_gpu_download(gpu, SKF_GPU_COMPUTE, on_host, on_device.array, offset, bytes);
    else if (on_device.array)
        skf_gpu_upload(gpu, SKF_GPU_COMPUTE, on_device.array, offset, on_host, bytes);
    return skf_gpu_wait(gpu, SKF_GPU_COMPUTE);
}

static skf_status open_call(device_call *c)
{
    const skf_problem *p = &c->plan->problem;
    const int64_t samples = p->loads->starts[p->loads->count].sample, real_bytes = p->geometry.cell_bytes / 2;
    const int64_t bytes = skf_image_bytes(&p->geometry.fov);
    const bool is_root = p->context->layout->rank == 0;
    SKF_TRY(borrow(c, c->plan->device_weights, samples, real_bytes, &c->weights));
    SKF_TRY(borrow(c, c->asked.device_values, samples, 2 * real_bytes, &c->values));
    SKF_TRY(borrow(c, c->asked.device_model, is_root ? bytes / real_bytes : 0, real_bytes, &c->model));
    SKF_TRY(borrow(c, c->asked.device_image,
                   is_root || c->asked.flags & SKF_EVERY_RANK ? bytes / real_bytes : 0, real_bytes,
                   &c->image));
    if (p->context->layout->ranks == 1 || (!c->model.array && !c->image.array))
        return skf_ok();

    if (!(c->staged = skf_alloc(2, bytes)))
        return skf_no_memory("the image");
    c->asked.model = c->staged;
    c->asked.images[0] = c->staged + bytes;
    SKF_TRY(move_image(c, c->model, c->staged, true));
    return c->asked.flags & SKF_ADD ? move_image(c, c->image, c->staged + bytes, true) : skf_ok();
}

static skf_pass pass_of(const device_call *c, int64_t load, skf_gpu_span values, skf_gpu_span image)
{
    const double share = 1 / (double)c->plan->problem.loads->count;
    return (skf_pass){.factor = c->asked.factor,
                      .device_values = values,
                      .device_image = c->staged ? (skf_gpu_span){0} : image,
                      (double)load * share,
                      share};
}

/* degrid -> interpolate, which adds to the values */
static skf_status add_prediction(const device_call *c, skf_pass pass)
{
    skf_loads *loads = c->plan->problem.loads;
    skf_zero_kept_of_load(loads);
    SKF_TRY(skf_driver_predict(&c->plan->driver, pass, c->asked.model));
    skf_grid_stage(c->plan->problem.context);
    skf_interpolate_load(loads, pass.device_values, pass.weighted);
    return skf_ok();
}

/* [upload the values] -> [degrid the model] -> resample -> grid, and again for a PSF */
static skf_status image_load(const device_call *c, int64_t load)
{
    skf_problem *p = &c->plan->problem;
    skf_gpu_span values = c->values.array ? skf_part_of_load(p->loads, c->values) : (skf_gpu_span){0};
    if (c->asked.values)
        values = skf_upload_values(p->loads, c->asked.values, c->plan->has_fixed_arrays);
    if (c->asked.factor != 0 || !values.array)
        values = skf_work_on_copy(p->loads, values);
    if (c->asked.factor != 0)
        SKF_TRY(add_prediction(c, pass_of(c, load, values, c->model)));

    p->context->shows_degridding = false;
    for (int product = 0; product < c->asked.products; product++) {
        skf_pass pass = pass_of(c, load, values, c->image);
        pass.share /= c->asked.products;
        pass.done += product * pass.share;
        skf_stage(p->context, "grid");
        if (product > 0)
            pass.device_values = skf_work_on_point(p->loads);
        skf_resample_load(p->loads, pass.device_values);
        SKF_TRY(skf_driver_image(&c->plan->driver, pass, &c->asked.images[product], 1));
    }
    return skf_ok();
}

/* degrid -> interpolate -> [download the values] */
static skf_status predict_load(const device_call *c, int64_t load)
{
    skf_loads *loads = c->plan->problem.loads;
    const bool adds = c->asked.flags & (SKF_ADD | SKF_SUBTRACT);
    const skf_gpu_span values =
        c->values.array ? skf_part_of_load(loads, c->values) : skf_work_on_copy(loads, c->values);
    if (c->values.array && !adds)
        skf_zero_values(loads, values);
    skf_pass pass = pass_of(c, load, values, c->model);
    pass.weighted = !(c->asked.flags & SKF_UNWEIGHTED);
    SKF_TRY(add_prediction(c, pass));
    if (c->asked.values)
        skf_download_values(loads, (void *const *)c->asked.values, adds);
    return skf_ok();
}

static skf_status for_each_load(const device_call *c, skf_status (*take)(const device_call *c, int64_t load))
{
    skf_problem *p = &c->plan->problem;
    const bool shows_degridding = p->context->shows_degridding;
    for (int64_t load = 0; load < p->loads->count; load++) {
        if (load != p->loads->held)
            skf_stage(p->context, "sort");
        SKF_TRY(skf_agree(p->context, skf_loads_hold(p->loads, load)));
        p->context->shows_degridding = shows_degridding;
        skf_grid_stage(p->context);
        skf_update_weights(p->loads, c->weights, c->plan->has_fixed_arrays);
        SKF_TRY(take(c, load));
    }
    return skf_ok();
}

static skf_status make_images(const device_call *c)
{
    const skf_fov *fov = &c->plan->fov;
    if (!c->image.array || c->staged)
        skf_start_images(c->plan, &c->asked);
    else if (!(c->asked.flags & SKF_ADD))
        skf_gpu_zero(c->plan->problem.gpu, SKF_GPU_COMPUTE, c->image.array,
                     c->image.first * skf_real_bytes(fov->precision), skf_image_bytes(fov));
    SKF_TRY(for_each_load(c, image_load));
    SKF_TRY(skf_share_images(c->plan, &c->asked));
    return c->staged ? move_image(c, c->image, c->asked.images[0], false) : skf_ok();
}

static skf_status make_prediction(const device_call *c)
{
    return for_each_load(c, predict_load);
}

static skf_status serve(skf_plan *plan, const skf_call *asked, skf_status (*work)(const device_call *c))
{
    skf_problem *p = &plan->problem;
    device_call c = {plan, .asked = *asked};
    skf_status status = skf_agree(p->context, open_call(&c));
    if (status.code == SKF_OK)
        status = work(&c);
    const skf_status waited = skf_gpu_wait(p->gpu, SKF_GPU_COMPUTE);
    skf_gpu_free(p->gpu, c.weights.array);
    skf_gpu_free(p->gpu, c.values.array);
    skf_gpu_free(p->gpu, c.model.array);
    skf_gpu_free(p->gpu, c.image.array);
    skf_free(c.staged);
    return skf_agree(p->context, status.code == SKF_OK ? waited : status);
}

static skf_status image(skf_plan *plan, const skf_call *asked)
{
    return serve(plan, asked, make_images);
}

static skf_status predict(skf_plan *plan, const skf_call *asked)
{
    return serve(plan, asked, make_prediction);
}

const skf_side skf_on_gpu = {&skf_gpu_costs, false, sort, unsort, wake, rest, reweigh, image, predict};

skf_status skf_device_array_read(skf_device_array array, void *to, int64_t bytes)
{
    if (array.backend <= SKF_BACKEND_CPU || !array.memory || !to || array.offset < 0 || bytes < 0)
        return skf_fail(SKF_ERROR_ARGUMENT,
                        "reading device memory needs a GPU back end, two arrays and a size");
    skf_gpu *gpu;
    skf_gpu_array *borrowed;
    SKF_TRY(skf_gpu_open_beside(NULL, array.backend, array.memory, &gpu));
    skf_status status = skf_gpu_borrow(gpu, array.memory, array.offset + bytes, &borrowed);
    if (status.code == SKF_OK) {
        skf_gpu_download(gpu, SKF_GPU_COPY, to, borrowed, array.offset, bytes);
        status = skf_gpu_wait(gpu, SKF_GPU_COPY);
    }
    skf_gpu_close(gpu);
    return status;
}
