/* A scatter whose job can run on the GPU too. */
#ifndef SKF_SOLAR_SCATTER_DEVICE_H
#define SKF_SOLAR_SCATTER_DEVICE_H

#include <skyfold/scatter.h>

#include "gpu/device.h"

typedef struct skf_device_job {
    void *context;
    int64_t bytes_per_tile; /* of device memory that `prepare` takes */
    /* Called once, if there is a device, for batches of up to `tiles`. */
    skf_status (*prepare)(void *context, skf_gpu *gpu, int64_t tiles);
    /* Queues, on the compute stream, the making of `results` [count][tile pixels] from `tiles`
     * [count][frames][tile pixels], which it may change. False leaves these tiles to the job on the host. */
    bool (*run)(void *context, skf_gpu_array *tiles, int64_t count, skf_gpu_array *results);
} skf_device_job;

/* As skf_scatter_create(). With a `device_job`, which must outlive it, SKF_BACKEND_AUTO takes a GPU,
 * and falls back to the CPU with a warning if that cannot be set up. */
skf_status skf_scatter_create_with(skf_team *team, const skf_scatter_options *options,
                                   const skf_device_job *device_job, skf_scatter **scatter);

#endif
