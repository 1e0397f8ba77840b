/* NVML as nvml.h describes it. With STANDIN_NVML=gpus there are four GPUs: one that counts energy at 300 W,
 * one that gives only its power of 120 W, one of another job, and one with no sensor. Else no driver. */
#include "standin.h"

enum {
    SUCCESS = 0,
    NOT_SUPPORTED = 3,
    NO_PERMISSION = 4,
    DRIVER_NOT_LOADED = 9,
    GPU_IS_LOST = 15
};

static const enum gpu {
    COUNTS_ENERGY,
    GIVES_POWER,
    FOREIGN,
    MUTE
} gpus[] = {COUNTS_ENERGY, GIVES_POWER, FOREIGN, MUTE};

int nvmlInit_v2(void);
int nvmlShutdown(void);
int nvmlDeviceGetCount_v2(unsigned *count);
int nvmlDeviceGetHandleByIndex_v2(unsigned index, const enum gpu **device);
int nvmlDeviceGetTotalEnergyConsumption(const enum gpu *device, unsigned long long *millijoules);
int nvmlDeviceGetPowerUsage(const enum gpu *device, unsigned *milliwatts);
const char *nvmlErrorString(int error);

int nvmlInit_v2(void)
{
    return standin_is("STANDIN_NVML", "gpus") ? SUCCESS : DRIVER_NOT_LOADED;
}

int nvmlShutdown(void)
{
    return SUCCESS;
}

int nvmlDeviceGetCount_v2(unsigned *count)
{
    *count = sizeof gpus / sizeof *gpus;
    return SUCCESS;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, const enum gpu **device)
{
    *device = &gpus[index];
    return gpus[index] == FOREIGN ? NO_PERMISSION : SUCCESS;
}

int nvmlDeviceGetTotalEnergyConsumption(const enum gpu *device, unsigned long long *millijoules)
{
    if (*device != COUNTS_ENERGY)
        return NOT_SUPPORTED;
    *millijoules = standin_count(300, 1e-3, 0);
    return standin_is_broken() ? GPU_IS_LOST : SUCCESS;
}

int nvmlDeviceGetPowerUsage(const enum gpu *device, unsigned *milliwatts)
{
    *milliwatts = 120000;
    return *device == GIVES_POWER ? SUCCESS : NOT_SUPPORTED;
}

const char *nvmlErrorString(int error)
{
    return error == GPU_IS_LOST ? "GPU is lost" : error == DRIVER_NOT_LOADED ? "Driver Not Loaded" : "Other";
}
