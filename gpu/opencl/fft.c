/* FFTs by clFFT. */
#include <pthread.h>

#include "gpu/opencl/state.h"

#define CLFFT(opencl, function, ...) skf_opencl_check(#function, (cl_int)(opencl)->fft.function(__VA_ARGS__))

/* clFFT has one cache for the process. It keeps every context alive until a teardown, which also destroys
 * every plan, so the last device to close does that. */
static pthread_mutex_t users_lock = PTHREAD_MUTEX_INITIALIZER;
static int users;

skf_status skf_opencl_start_fft(skf_opencl *opencl)
{
    static const char *const files[] = {"libclFFT.so.2", NULL};
    static const char *const functions[] = {SKF_CLFFT_FUNCTIONS(SKF_LIBRARY_NAME) NULL};
    SKF_TRY(skf_library_load("clFFT", files, functions, &opencl->fft));

    const clfftSetupData setup = {clfftVersionMajor, clfftVersionMinor, clfftVersionPatch, 0};
    pthread_mutex_lock(&users_lock);
    const skf_status status = users > 0 ? skf_ok() : CLFFT(opencl, clfftSetup, &setup);
    opencl->fft_started = status.code == SKF_OK;
    users += opencl->fft_started;
    pthread_mutex_unlock(&users_lock);
    return status;
}

void skf_opencl_stop_fft(skf_opencl *opencl)
{
    pthread_mutex_lock(&users_lock);
    if (opencl->fft_started && --users == 0)
        opencl->fft.clfftTeardown();
    pthread_mutex_unlock(&users_lock);
}

static bool has_only_small_factors(int64_t length)
{
    for (int factor = 2; factor <= 13; factor++)
        while (length > 1 && length % factor == 0)
            length /= factor;
    return length == 1;
}

/* A default plan is in place, on packed and interleaved complex numbers. */
static skf_status bake(skf_opencl *opencl, clfftPlanHandle plan, int64_t batch, skf_gpu_object *fft)
{
    size_t work_bytes;
    SKF_TRY(CLFFT(opencl, clfftSetPlanPrecision, plan,
                  fft->precision == SKF_PRECISION_DOUBLE ? CLFFT_DOUBLE : CLFFT_SINGLE));
    SKF_TRY(CLFFT(opencl, clfftSetPlanScale, plan, CLFFT_BACKWARD, 1));
    SKF_TRY(CLFFT(opencl, clfftSetPlanBatchSize, plan, batch));
    SKF_TRY(CLFFT(opencl, clfftBakePlan, plan, 1, &opencl->queues[SKF_GPU_COMPUTE], NULL, NULL));
    SKF_TRY(CLFFT(opencl, clfftGetTmpBufSize, plan, &work_bytes));
    fft->number = plan;
    fft->bytes = (int64_t)work_bytes;
    return skf_ok();
}

skf_status skf_opencl_create_fft(void *self, int64_t width, int64_t height, int64_t batch,
                                 skf_gpu_object *fft)
{
    skf_opencl *opencl = self;
    if (!has_only_small_factors(width) || !has_only_small_factors(height))
        return skf_fail(
            SKF_ERROR_UNAVAILABLE,
            "clFFT cannot transform %lld x %lld cells: lengths must have no prime factor above 13",
            (long long)width, (long long)height);

    clfftPlanHandle plan;
    const size_t lengths[] = {width, height};
    SKF_TRY(CLFFT(opencl, clfftCreateDefaultPlan, &plan, opencl->context, height > 1 ? CLFFT_2D : CLFFT_1D,
                  lengths));
    const skf_status status = bake(opencl, plan, batch, fft);
    if (status.code != SKF_OK)
        opencl->fft.clfftDestroyPlan(&plan);
    return status;
}

skf_status skf_opencl_run_fft(void *self, skf_gpu_stream stream, const skf_gpu_object *fft,
                              const skf_gpu_object *data, int sign)
{
    skf_opencl *opencl = self;
    cl_mem cells = data->pointer, work = fft->work ? fft->work->object.pointer : NULL;
    return CLFFT(opencl, clfftEnqueueTransform, fft->number, sign < 0 ? CLFFT_FORWARD : CLFFT_BACKWARD, 1,
                 &opencl->queues[stream], 0, NULL, NULL, &cells, NULL, work);
}
