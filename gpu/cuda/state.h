/* The state of the CUDA driver, which NCCL needs too. */
#ifndef SKF_GPU_CUDA_STATE_H
#define SKF_GPU_CUDA_STATE_H

#include <cuda.h>
#include <cufft.h>

#include "gpu/driver.h"
#include "gpu/library.h"

/* clang-format off */
#define SKF_CUDA_FUNCTIONS(X)                                                                                \
    X(cuInit) X(cuDriverGetVersion) X(cuGetErrorString)                                                      \
    X(cuDeviceGetCount) X(cuDeviceGet) X(cuDeviceGetName) X(cuDeviceGetUuid_v2) X(cuDeviceGetPCIBusId)       \
    X(cuDeviceGetAttribute) X(cuDevicePrimaryCtxRetain) X(cuCtxPushCurrent) X(cuCtxPopCurrent)               \
    X(cuMemGetInfo) X(cuMemAlloc) X(cuMemFree) X(cuMemAllocHost) X(cuMemFreeHost) X(cuPointerGetAttribute)   \
    X(cuMemcpyHtoDAsync) X(cuMemcpyDtoHAsync) X(cuMemcpyDtoDAsync) X(cuMemsetD32Async)                       \
    X(cuStreamCreate) X(cuStreamDestroy) X(cuStreamSynchronize) X(cuStreamQuery) X(cuStreamWaitEvent)        \
    X(cuEventCreate) X(cuEventDestroy) X(cuEventRecord) X(cuEventSynchronize)                                \
    X(cuModuleLoadData) X(cuModuleUnload) X(cuModuleGetFunction) X(cuFuncGetAttribute) X(cuLaunchKernel)

#define SKF_CUFFT_FUNCTIONS(X)                                                                               \
    X(cufftCreate) X(cufftDestroy) X(cufftSetAutoAllocation) X(cufftMakePlanMany64) X(cufftSetWorkArea)      \
    X(cufftSetStream) X(cufftExecC2C) X(cufftExecZ2Z)
/* clang-format on */

typedef struct skf_cuda {
    struct {
        SKF_CUDA_FUNCTIONS(SKF_LIBRARY_POINTER)
    } api;
    struct {
        SKF_CUFFT_FUNCTIONS(SKF_LIBRARY_POINTER)
    } fft;
    CUdevice candidates[SKF_GPU_MAX_CANDIDATES], device;
    CUcontext context;
    CUstream streams[SKF_GPU_STREAMS];
} skf_cuda;

skf_status skf_cuda_check(const skf_cuda *cuda, const char *function, CUresult result);

/* Calls a function of the driver, and gives a status. */
#define SKF_CUDA(cuda, function, ...) skf_cuda_check(cuda, #function, (cuda)->api.function(__VA_ARGS__))

/* An address in an array, as libraries built on the CUDA runtime take it. */
static inline void *skf_cuda_address(const skf_gpu_object *array, int64_t offset)
{
    return (char *)array->pointer + offset;
}

#endif
