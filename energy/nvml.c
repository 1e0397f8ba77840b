/* NVIDIA GPUs through NVML, which comes with the driver and is loaded at run time. Volta and later count
 * millijoules in 64 bits; earlier GPUs give milliwatts. Any user may read the GPUs that their job holds. */
#include <dlfcn.h>
#include <stdlib.h>

#include "meter.h"

/* NVML does not state it. */
#define UPDATE_SECONDS 0.1

/* From nvml.h, which need not be installed. */
enum {
    NVML_SUCCESS = 0,
    NVML_ERROR_NOT_SUPPORTED = 3,
    NVML_ERROR_NO_PERMISSION = 4,
    NVML_ERROR_DRIVER_NOT_LOADED = 9,
    NVML_ERROR_TIMEOUT = 10,
};
typedef struct nvmlDevice_st *nvml_device;

struct nvml {
    int (*init)(void);
    int (*shutdown)(void);
    int (*get_count)(unsigned *count);
    int (*get_device)(unsigned index, nvml_device *device);
    int (*get_energy)(nvml_device device, unsigned long long *millijoules);
    int (*get_power)(nvml_device device, unsigned *milliwatts);
    const char *(*describe)(int error);
    bool started;
    nvml_device devices[SKF_ENERGY_MAX_DOMAINS];
};

/* The library is never unloaded: it leaves threads running, and NCCL may share it. */
static skf_status load(struct nvml *nvml)
{
    void *library = dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    if (!library)
        return skf_fail(SKF_ERROR_UNAVAILABLE, "%s", dlerror());
    nvml->init = dlsym(library, "nvmlInit_v2");
    nvml->shutdown = dlsym(library, "nvmlShutdown");
    nvml->get_count = dlsym(library, "nvmlDeviceGetCount_v2");
    nvml->get_device = dlsym(library, "nvmlDeviceGetHandleByIndex_v2");
    nvml->get_energy = dlsym(library, "nvmlDeviceGetTotalEnergyConsumption");
    nvml->get_power = dlsym(library, "nvmlDeviceGetPowerUsage");
    nvml->describe = dlsym(library, "nvmlErrorString");
    dlclose(library);
    if (!nvml->init || !nvml->shutdown || !nvml->get_count || !nvml->get_device || !nvml->get_energy ||
        !nvml->get_power || !nvml->describe)
        return skf_fail(SKF_ERROR_SYSTEM, "libnvidia-ml.so.1 is too old");
    return skf_ok();
}

static skf_status failure(const struct nvml *nvml, int error, int harmless_error)
{
    return skf_fail(error == harmless_error ? SKF_ERROR_UNAVAILABLE : SKF_ERROR_SYSTEM, "NVML says: %s",
                    nvml->describe(error));
}

/* SKF_ERROR_UNAVAILABLE for a GPU that belongs to another job or has no sensor. */
static skf_status add_device(skf_meter *meter, int index)
{
    struct nvml *nvml = meter->state;
    int error = nvml->get_device(index, &nvml->devices[index]);
    if (error)
        return failure(nvml, error, NVML_ERROR_NO_PERMISSION);

    unsigned long long millijoules;
    unsigned milliwatts;
    const bool gives_power = nvml->get_energy(nvml->devices[index], &millijoules) != NVML_SUCCESS;
    if (gives_power && (error = nvml->get_power(nvml->devices[index], &milliwatts)))
        return failure(nvml, error, NVML_ERROR_NOT_SUPPORTED);
    return skf_meter_add(meter, "gpu", index,
                         (skf_sensor){.kind = SKF_DOMAIN_GPU,
                                      .gives_power = gives_power,
                                      .unit = 1e-3,
                                      .update_seconds = UPDATE_SECONDS,
                                      .handle = index});
}

static skf_status open_nvml(skf_meter *meter)
{
    struct nvml *nvml = meter->state = calloc(1, sizeof *nvml);
    if (!nvml)
        return skf_fail(SKF_ERROR_MEMORY, "out of memory");
    SKF_TRY(load(nvml));
    unsigned count;
    int error = nvml->init();
    nvml->started = !error;
    if (error || (error = nvml->get_count(&count)))
        return failure(nvml, error, NVML_ERROR_DRIVER_NOT_LOADED);

    int added = 0;
    for (unsigned i = 0; i < count && i < SKF_ENERGY_MAX_DOMAINS; i++) {
        const skf_status status = add_device(meter, (int)i);
        if (status.code != SKF_OK && status.code != SKF_ERROR_UNAVAILABLE)
            return status;
        added += status.code == SKF_OK;
    }
    return added ? skf_ok() : skf_fail(SKF_ERROR_UNAVAILABLE, "none of its %u GPUs shows its power", count);
}

static skf_status read_device(const skf_sensor *sensor, uint64_t *raw)
{
    const struct nvml *nvml = sensor->meter->state;
    nvml_device device = nvml->devices[sensor->handle];
    unsigned long long millijoules = 0;
    unsigned milliwatts = 0;
    const int error =
        sensor->gives_power ? nvml->get_power(device, &milliwatts) : nvml->get_energy(device, &millijoules);
    *raw = sensor->gives_power ? milliwatts : millijoules;
    return error ? failure(nvml, error, NVML_ERROR_TIMEOUT) : skf_ok();
}

static void close_nvml(skf_meter *meter)
{
    struct nvml *nvml = meter->state;
    if (nvml && nvml->started)
        nvml->shutdown();
    free(nvml);
}

const skf_meter_type skf_meter_nvml = {
    .name = "nvml",
    .open = open_nvml,
    .read = read_device,
    .close = close_nvml,
    .if_absent = "on a node with NVIDIA GPUs, install the driver, and let containers see libnvidia-ml.so.1",
    .if_unusable = "make nvidia-smi work for this user",
    .own_gpus = true,
};
