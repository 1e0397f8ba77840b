/* SKF_BACKEND_AUTO takes the side that is modelled to end sooner. A job that the CPU would finish before a
 * GPU had started never loads the driver. */
#include "plan/choice.h"

#include "grid/choose.h"

/* Seconds of one core, on the sets of docs/performance.md. The last three are all that is known before
 * reading. */
static const double sorting_a_sample = 4e-9, gridding_a_sample = 2e-8, transforming_a_pixel = 2.5e-8,
                    reading_a_sample = 3e-8;

/* A pass on those sets over its model, which leaves out fetching and placing the samples. */
static const double unmodelled = 1.6;

/* What each core but the first adds. */
static const double further_core = 0.7;

/* Bytes a second, through pinned memory. */
static const double bus_rate = 1e10;

/* As shares of a process's start: its end, and a plan's allocations and FFT plans. */
static const double ending_share = 0.2, plan_share = 0.05;

static double count_cores(const skf_context *context)
{
    return 1 + further_core * (context->layout->ranks * skf_pool_threads(context->pool) - 1);
}

static double count_calls(const skf_plan_options *options)
{
    return options->calls ? options->calls : 10;
}

void skf_foresee_plans(skf_context *context, const skf_plan_options *options, int64_t plans, int arrays,
                       int64_t samples)
{
    const skf_backend backend = skf_backend_asked(options);
    skf_gpu_settings settings;
    context->devices.plans = (double)plans;
    context->devices.arrays = arrays;
    if (backend == SKF_BACKEND_CPU || skf_gpu_read_settings(&settings).code != SKF_OK)
        return;
    const double pixels = (double)plans * (double)options->pixels_x * (double)options->pixels_y;
    const double work =
        count_calls(options) * (gridding_a_sample * (double)samples + transforming_a_pixel * pixels);
    const double wait =
        fmax(settings.start_seconds - reading_a_sample * (double)samples / count_cores(context), 0);
    const double overhead = (ending_share + plan_share * (double)plans) * settings.start_seconds;
    if (backend != SKF_BACKEND_AUTO || work / count_cores(context) > wait + overhead)
        skf_devices_start(&context->devices, context->layout, backend);
}

/* What crosses a rank's bus: uvw and weights once, values once for each array, and an image for each call. */
static double count_bus_bytes(const skf_devices *devices, const skf_plan_options *options, const skf_fov *fov,
                              const skf_coverage *coverage, int64_t rows)
{
    const double arrays = devices->arrays > 0 ? devices->arrays : count_calls(options);
    const double reals = (1 + 2 * arrays) * (double)coverage->samples / coverage->ranks;
    return 3 * sizeof(double) * (double)rows + reals * (double)skf_real_bytes(fov->precision) +
           count_calls(options) * (double)skf_image_bytes(fov);
}

/* What a GPU takes for a plan besides its kernels. */
static double overhead_of_gpu(const skf_devices *devices, double bytes, double start_seconds)
{
    const double delay = skf_devices_delay(devices, start_seconds);
    const double ending = delay > 0 && !devices->is_starting ? ending_share * start_seconds : 0;
    return (delay + ending) / fmax(devices->plans, 1) + plan_share * start_seconds + bytes / bus_rate;
}

static double kernels_of_gpu(const skf_gpu *gpu, const skf_plan_options *options, const skf_fov *fov,
                             skf_coverage own)
{
    const skf_gpu_info *info = skf_gpu_get_info(gpu);
    own.samples /= own.ranks;
    own.slabs = own.ranks_slabs /= own.ranks;
    own.ranks = 1;
    const double passes = count_calls(options) + options->psf;
    return passes * skf_model_pass(&skf_gpu_costs, fov, &own, options->epsilon) * info->sharers /
           info->speed[fov->precision];
}

/* Leaves *gain, the seconds by which the GPU leads, at the least of all ranks'. */
static skf_status agree_on_gain(const skf_context *context, double *gain)
{
    *gain = isnan(*gain) ? 0 : *gain;
    return skf_allreduce(context->team, gain, gain, 1, SKF_DOUBLE, SKF_MIN);
}

skf_status skf_choose_gpu(skf_context *context, const skf_plan_options *options, const skf_fov *fov,
                          const skf_coverage *coverage, int64_t rows, skf_gpu **gpu)
{
    const skf_backend backend = skf_backend_asked(options);
    skf_devices *devices = &context->devices;
    *gpu = NULL;
    if (backend == SKF_BACKEND_CPU || (backend == SKF_BACKEND_AUTO && devices->has_none))
        return skf_ok();
    if (backend != SKF_BACKEND_AUTO)
        return skf_devices_open(devices, context->team, backend, options->beside, gpu);

    skf_gpu_settings settings;
    SKF_TRY(skf_agree(context, skf_gpu_read_settings(&settings)));
    const double passes = count_calls(options) + 0.7 * options->psf;
    const double on_cpu =
        (passes * unmodelled * skf_model_pass(&skf_cpu_costs, fov, coverage, options->epsilon) +
         sorting_a_sample * (double)coverage->samples) /
        count_cores(context);
    const double bytes = count_bus_bytes(devices, options, fov, coverage, rows);
    double gain = on_cpu - overhead_of_gpu(devices, bytes, settings.start_seconds);
    SKF_TRY(agree_on_gain(context, &gain));
    if (gain <= 0)
        return skf_ok();

    /* Only a device that has started tells its speed. */
    skf_gpu *found;
    SKF_TRY(skf_devices_open(devices, context->team, backend, NULL, &found));
    if (!found)
        return skf_ok();
    gain = on_cpu - overhead_of_gpu(devices, bytes, settings.start_seconds) -
           kernels_of_gpu(found, options, fov, *coverage);
    SKF_TRY(agree_on_gain(context, &gain));
    *gpu = gain > 0 ? found : NULL;
    return skf_ok();
}
