/* What a scatter offers within the library: jobs on the GPU, several images at once, and runs that overlap.
 */
#ifndef SKF_SOLAR_SCATTER_INSIDE_H
#define SKF_SOLAR_SCATTER_INSIDE_H

#include <skyfold/context.h>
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

/* As skf_scatter_create(), in a context. A tile's result, and the image, have `planes` one after another.
 * With a `device_job`, SKF_BACKEND_AUTO takes a GPU, and falls back to the CPU with a warning if that cannot
 * be set up. The context and the job must outlive the scatter. */
skf_status skf_scatter_create_in(skf_context *context, const skf_scatter_options *options, int planes,
                                 const skf_device_job *device_job, skf_scatter **scatter);

/* The frames of the run after the next. Both functions are called by one more thread, whose number is
 * skf_scatter_info.threads. */
typedef struct skf_scatter_sequel {
    void *context;
    skf_scatter_reader *read;
    /* Comes first, on every rank, for any step of the caller's own. It is called until it says false. */
    bool (*prepare)(void *context);
} skf_scatter_sequel;

/* All ranks call this, or none. The next run then also reads the sequel's frames, into the rows that its own
 * tiles have done with, and sends its first blocks. The run after it must be of those frames. */
void skf_scatter_expect(skf_scatter *scatter, const skf_scatter_sequel *sequel);

#endif
