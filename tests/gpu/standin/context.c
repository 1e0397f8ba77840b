/* Devices and contexts. */
#include <stdio.h>
#include <stdlib.h>

#include "standin.h"

#define MOST_DEVICES 8

static struct CUctx_st {
    bool retained;
} contexts[MOST_DEVICES];

static _Thread_local struct pushed {
    CUcontext context;
    struct pushed *below;
} * current;

static bool started;

static bool exists(CUdevice device)
{
    return started && device >= 0 && device < standin_setting("STANDIN_GPUS", 1) && device < MOST_DEVICES;
}

CUresult cuInit(unsigned Flags)
{
    STANDIN_REQUIRE(Flags == 0);
    STANDIN_MAY_FAIL(CUDA_ERROR_SYSTEM_DRIVER_MISMATCH);
    started = true;
    return exists(0) ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

CUresult cuDriverGetVersion(int *driverVersion)
{
    STANDIN_MAY_FAIL(CUDA_ERROR_UNKNOWN);
    *driverVersion = (int)standin_setting("STANDIN_VERSION", CUDA_VERSION);
    return CUDA_SUCCESS;
}

CUresult cuGetErrorString(CUresult error, const char **pStr)
{
    *pStr = error == CUDA_ERROR_NO_DEVICE ? "no CUDA-capable device is detected" : "a staged failure";
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *count)
{
    STANDIN_MAY_FAIL(CUDA_ERROR_UNKNOWN);
    for (*count = 0; exists(*count);)
        ++*count;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal)
{
    STANDIN_REQUIRE(exists(ordinal));
    STANDIN_MAY_FAIL(CUDA_ERROR_UNKNOWN);
    *device = ordinal;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int len, CUdevice dev)
{
    STANDIN_REQUIRE(exists(dev));
    STANDIN_MAY_FAIL(CUDA_ERROR_UNKNOWN);
    snprintf(name, len, "stand-in GPU %d", dev);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetUuid_v2(CUuuid *uuid, CUdevice dev)
{
    STANDIN_REQUIRE(exists(dev));
    STANDIN_MAY_FAIL(CUDA_ERROR_UNKNOWN);
    *uuid = (CUuuid){{'G', 'P', 'U', (char)dev}};
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetPCIBusId(char *pciBusId, int len, CUdevice dev)
{
    STANDIN_REQUIRE(exists(dev) && len >= 13);
    STANDIN_MAY_FAIL(CUDA_ERROR_UNKNOWN);
    snprintf(pciBusId, len, "FFFF:%02X:00.0", dev / (int)standin_setting("STANDIN_SLICES", 1));
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *pi, CUdevice_attribute attrib, CUdevice dev)
{
    const int capability = (int)standin_setting("STANDIN_CAPABILITY", 75);
    const int answers[] = {
        [CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR] = capability / 10,
        [CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR] = capability % 10,
        [CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT] = (int)standin_setting("STANDIN_UNITS", 132),
        [CU_DEVICE_ATTRIBUTE_CLOCK_RATE] = 1980000,
        [CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE] = 2619000,
        [CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH] = 5120,
        [CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO] = 2,
    };
    STANDIN_REQUIRE(exists(dev) && attrib < sizeof answers / sizeof answers[0]);
    STANDIN_MAY_FAIL(CUDA_ERROR_UNKNOWN);
    *pi = answers[attrib];
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *pctx, CUdevice dev)
{
    STANDIN_REQUIRE(exists(dev));
    STANDIN_MAY_FAIL(CUDA_ERROR_DEVICE_UNAVAILABLE);
    contexts[dev].retained = true;
    *pctx = &contexts[dev];
    return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext ctx)
{
    STANDIN_REQUIRE(ctx && ctx->retained);
    STANDIN_MAY_FAIL(CUDA_ERROR_UNKNOWN);
    struct pushed *top = standin_new(sizeof *top);
    *top = (struct pushed){ctx, current};
    current = top;
    return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext *pctx)
{
    STANDIN_REQUIRE(current);
    struct pushed *top = current;
    *pctx = top->context;
    current = top->below;
    standin_delete(top);
    return standin_fails(__func__) ? CUDA_ERROR_UNKNOWN : CUDA_SUCCESS;
}

int standin_device(void)
{
    STANDIN_REQUIRE(current);
    return (int)(current->context - contexts);
}
