/* w-towers on a GPU: a batch of slabs at a time goes through gpu/kernels/grid/towers.inc and two batched
 * FFTs. */
#ifndef SKF_PLAN_GPU_TOWERS_H
#define SKF_PLAN_GPU_TOWERS_H

#include "plan/gpu/loads.h"

/* Failures on the device are left with it. Its memory goes when it is closed. */
typedef struct skf_gpu_towers {
    skf_loads *loads;
    skf_gpu_slab_scalars scalars;
    const skf_gpu_kernel *of_planes[2], *of_subgrids[2]; /* by skf_way */
    skf_gpu_array *screens, *slabs, *subgrids;
    skf_gpu_fft *slab_fft, *subgrid_fft;
    int64_t batch;
} skf_gpu_towers;

skf_status skf_gpu_towers_open(skf_gpu_towers *towers, skf_loads *loads);

/* Takes the memory for `batch` slabs, in place of any that it has. */
void skf_gpu_towers_size(skf_gpu_towers *towers, int64_t batch);

/* Queues some buckets' way to the tiles of the ring, or from them. */
void skf_gpu_towers_take(skf_gpu_towers *towers, const skf_pass *pass, int64_t first_bucket,
                         int64_t end_bucket, const skf_gpu_array *map, const skf_gpu_array *ring);

#endif
