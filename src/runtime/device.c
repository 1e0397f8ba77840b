#include "runtime/device.h"

#include <math.h>
#include <time.h>

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static void *warm(void *context)
{
    const skf_devices *devices = context;
    skf_gpu_warm(devices->wanted, devices->is_alone_on_node);
    return NULL;
}

void skf_devices_start(skf_devices *devices, const skf_team_layout *layout, skf_backend backend)
{
    if (devices->is_starting || devices->has_none || skf_gpu_is_warm())
        return;
    devices->wanted = backend;
    devices->is_alone_on_node = layout->node_ranks == 1;
    devices->since = now();
    devices->is_starting = pthread_create(&devices->starter, NULL, warm, devices) == 0;
}

double skf_devices_delay(const skf_devices *devices, double start_seconds)
{
    if (devices->is_starting)
        return fmax(devices->since + start_seconds - now(), 0);
    return skf_gpu_is_warm() ? 0 : start_seconds;
}

static void join_starter(skf_devices *devices)
{
    if (devices->is_starting)
        pthread_join(devices->starter, NULL);
    devices->is_starting = false;
}

skf_status skf_devices_open(skf_devices *devices, skf_team *team, skf_backend backend, const void *beside,
                            skf_gpu **root)
{
    *root = devices->roots[backend];
    if (*root || (backend == SKF_BACKEND_AUTO && devices->has_none))
        return skf_ok();
    join_starter(devices);
    SKF_TRY(skf_gpu_open_beside(team, backend, beside, root));
    devices->has_none |= !*root && backend == SKF_BACKEND_AUTO;
    if (!*root)
        return skf_ok();
    devices->roots[skf_gpu_get_info(*root)->backend] = *root;
    if (!devices->roots[SKF_BACKEND_AUTO])
        devices->roots[SKF_BACKEND_AUTO] = *root;
    return skf_ok();
}

void skf_devices_close(skf_devices *devices)
{
    join_starter(devices);
    skf_gpu_close(devices->roots[SKF_BACKEND_CUDA]);
    skf_gpu_close(devices->roots[SKF_BACKEND_OPENCL]);
}
