/* FFTs by cuFFT. */
#include "gpu/cuda/state.h"

#define CUFFT(cuda, function, ...) check(#function, (cuda)->fft.function(__VA_ARGS__))

static skf_status check(const char *function, cufftResult result)
{
    if (result == CUFFT_SUCCESS)
        return skf_ok();
    if (result == CUFFT_ALLOC_FAILED)
        return skf_fail(SKF_ERROR_MEMORY, "out of device memory in %s", function);
    return skf_fail(SKF_ERROR_SYSTEM, "%s failed with cuFFT error %d", function, (int)result);
}

skf_status skf_cuda_load_fft(skf_cuda *cuda)
{
    static const char *const files[] = {"libcufft.so.12", "libcufft.so.11", "libcufft.so", NULL};
    static const char *const functions[] = {SKF_CUFFT_FUNCTIONS(SKF_LIBRARY_NAME) NULL};
    return skf_library_load("cuFFT", files, functions, &cuda->fft);
}

skf_status skf_cuda_create_fft(void *self, int64_t width, int64_t height, int64_t batch, skf_gpu_object *fft)
{
    const skf_cuda *cuda = self;
    cufftHandle plan;
    SKF_TRY(CUFFT(cuda, cufftCreate, &plan));

    long long lengths[] = {height, width};
    const int rank = height > 1 ? 2 : 1;
    const cufftType type = fft->precision == SKF_PRECISION_DOUBLE ? CUFFT_Z2Z : CUFFT_C2C;
    size_t work_bytes = 0;
    skf_status status = CUFFT(cuda, cufftSetAutoAllocation, plan, 0);
    if (status.code == SKF_OK)
        status = CUFFT(cuda, cufftMakePlanMany64, plan, rank, lengths + 2 - rank, NULL, 1, width * height,
                       NULL, 1, width * height, type, batch, &work_bytes);
    if (status.code != SKF_OK)
        cuda->fft.cufftDestroy(plan);
    fft->number = plan;
    fft->bytes = (int64_t)work_bytes;
    return status;
}

skf_status skf_cuda_run_fft(void *self, skf_gpu_stream stream, const skf_gpu_object *fft,
                            const skf_gpu_object *data, int sign)
{
    const skf_cuda *cuda = self;
    const cufftHandle plan = (cufftHandle)fft->number;
    const int direction = sign < 0 ? CUFFT_FORWARD : CUFFT_INVERSE;
    void *cells = skf_cuda_address(data, 0);
    if (fft->work)
        SKF_TRY(CUFFT(cuda, cufftSetWorkArea, plan, skf_cuda_address(&fft->work->object, 0)));
    SKF_TRY(CUFFT(cuda, cufftSetStream, plan, cuda->streams[stream]));
    if (fft->precision == SKF_PRECISION_DOUBLE)
        return CUFFT(cuda, cufftExecZ2Z, plan, cells, cells, direction);
    return CUFFT(cuda, cufftExecC2C, plan, cells, cells, direction);
}
