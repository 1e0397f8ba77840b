/* Loading the CUDA driver, listing its devices, and opening one. */
#include <stdlib.h>

#include "gpu/cuda/state.h"

#define LEAST_CAPABILITY 75

skf_status skf_cuda_check(const skf_cuda *cuda, const char *function, CUresult result)
{
    if (result == CUDA_SUCCESS)
        return skf_ok();
    const char *text = NULL;
    cuda->api.cuGetErrorString(result, &text);
    return skf_fail(result == CUDA_ERROR_OUT_OF_MEMORY ? SKF_ERROR_MEMORY : SKF_ERROR_SYSTEM,
                    "%s failed: %s (CUDA error %d)", function, text ? text : "no description", (int)result);
}

static skf_status load_driver(skf_cuda *cuda)
{
    static const char *const files[] = {"libcuda.so.1", NULL};
    static const char *const functions[] = {SKF_CUDA_FUNCTIONS(SKF_LIBRARY_NAME) NULL};
    SKF_TRY(skf_library_load("the NVIDIA driver", files, functions, &cuda->api));

    const skf_status started = SKF_CUDA(cuda, cuInit, 0);
    if (started.code != SKF_OK)
        return skf_fail(SKF_ERROR_UNAVAILABLE, "CUDA finds no usable GPU: %s", started.message);

    /* A driver runs the machine code of any toolkit of its own major version, or of an older one. */
    int version;
    SKF_TRY(SKF_CUDA(cuda, cuDriverGetVersion, &version));
    if (version / 1000 < CUDA_VERSION / 1000)
        return skf_fail(SKF_ERROR_UNAVAILABLE,
                        "the NVIDIA driver serves CUDA %d, but this build needs CUDA %d", version / 1000,
                        CUDA_VERSION / 1000);
    return skf_ok();
}

static skf_status consider(skf_cuda *cuda, int ordinal, skf_gpu_candidates *candidates)
{
    CUdevice device;
    int major, minor;
    SKF_TRY(SKF_CUDA(cuda, cuDeviceGet, &device, ordinal));
    SKF_TRY(
        SKF_CUDA(cuda, cuDeviceGetAttribute, &major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device));
    SKF_TRY(
        SKF_CUDA(cuda, cuDeviceGetAttribute, &minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device));
    if (10 * major + minor < LEAST_CAPABILITY)
        return skf_ok();

    /* The instances of a partitioned GPU share a PCI address, but not a UUID. */
    CUuuid uuid;
    char address[32];
    SKF_TRY(SKF_CUDA(cuda, cuDeviceGetUuid, &uuid, device));
    SKF_TRY(SKF_CUDA(cuda, cuDeviceGetPCIBusId, address, sizeof address, device));
    cuda->candidates[candidates->count] = device;
    skf_gpu_add_candidate(candidates, &uuid, sizeof uuid, address);
    return skf_ok();
}

skf_status skf_cuda_survey(bool wanted, void **self, skf_gpu_candidates *candidates)
{
    (void)wanted;
    skf_cuda *cuda = *self = calloc(1, sizeof *cuda);
    if (!cuda)
        return skf_fail(SKF_ERROR_MEMORY, "out of memory for the CUDA back end");
    SKF_TRY(load_driver(cuda));

    int count;
    SKF_TRY(SKF_CUDA(cuda, cuDeviceGetCount, &count));
    for (int ordinal = 0; ordinal < count && candidates->count < SKF_GPU_MAX_CANDIDATES; ordinal++)
        SKF_TRY(consider(cuda, ordinal, candidates));
    if (candidates->count == 0)
        return skf_fail(SKF_ERROR_UNAVAILABLE, "CUDA finds no GPU of compute capability %d.%d or later",
                        LEAST_CAPABILITY / 10, LEAST_CAPABILITY % 10);
    return skf_cuda_load_fft(cuda);
}

skf_status skf_cuda_open(void *self, int candidate, skf_gpu_info *info)
{
    skf_cuda *cuda = self;
    const CUdevice device = cuda->candidates[candidate];
    SKF_TRY(SKF_CUDA(cuda, cuDeviceGetName, info->name, sizeof info->name, device));

    /* cuFFT, NCCL and the caller's own CUDA code all use the primary context. Like the CUDA runtime, we never
     * release it: making it again would cost each later plan a good part of a second. */
    SKF_TRY(SKF_CUDA(cuda, cuDevicePrimaryCtxRetain, &cuda->context, device));
    SKF_TRY(skf_cuda_enter(cuda));
    skf_status status = skf_ok();
    for (int stream = 0; stream < SKF_GPU_STREAMS && status.code == SKF_OK; stream++)
        status = SKF_CUDA(cuda, cuStreamCreate, &cuda->streams[stream], CU_STREAM_NON_BLOCKING);
    skf_cuda_leave(cuda);
    return status;
}

void skf_cuda_close(void *self)
{
    skf_cuda *cuda = self;
    if (cuda->context && skf_cuda_enter(cuda).code == SKF_OK) {
        for (int stream = 0; stream < SKF_GPU_STREAMS && cuda->streams[stream]; stream++)
            cuda->api.cuStreamDestroy(cuda->streams[stream]);
        skf_cuda_leave(cuda);
    }
    free(cuda);
}

skf_status skf_cuda_enter(void *self)
{
    const skf_cuda *cuda = self;
    return SKF_CUDA(cuda, cuCtxPushCurrent, cuda->context);
}

void skf_cuda_leave(void *self)
{
    const skf_cuda *cuda = self;
    CUcontext popped;
    cuda->api.cuCtxPopCurrent(&popped);
}
