/* Moves arrays that lie in pieces on the host to and from one on the device, in order with the kernels.
 *
 * They go through two pinned lanes in turn, so the host's threads fill or empty one while the other travels.
 * Failures are left with the device. */
#ifndef SKF_PLAN_GPU_BUS_H
#define SKF_PLAN_GPU_BUS_H

#include "gpu/device.h"
#include "runtime/pool.h"

enum {
    SKF_BUS_LANES = 2
};

typedef struct skf_bus {
    skf_gpu *gpu;
    skf_pool *pool;
    int64_t lane_bytes;
    char *lanes[SKF_BUS_LANES];
    skf_gpu_event *events[SKF_BUS_LANES]; /* the last copy of each */

    skf_gpu_array *array;
    int64_t done, total; /* bytes of that */
} skf_bus;

/* `lane_bytes` is a multiple of any element's. The lanes go when the GPU is closed. */
void skf_bus_open(skf_bus *bus, skf_gpu *gpu, skf_pool *pool, int64_t lane_bytes);

/* Starts on the first `bytes` of an array. The pieces that follow must add up to that. */
void skf_bus_start_upload(skf_bus *bus, skf_gpu_array *array, int64_t bytes);
void skf_bus_start_download(skf_bus *bus, skf_gpu_array *array, int64_t bytes);

/* The piece is free again when these return. The second repeats `element` to fill it. */
void skf_bus_put(skf_bus *bus, const void *from, int64_t bytes);
void skf_bus_repeat(skf_bus *bus, const void *element, int64_t element_bytes, int64_t bytes);

/* Real numbers, which replace those at `to` unless it `adds`. */
void skf_bus_take(skf_bus *bus, void *to, int64_t bytes, bool adds, skf_precision precision);

static inline void skf_bus_upload(skf_bus *bus, skf_gpu_array *array, const void *from, int64_t bytes)
{
    skf_bus_start_upload(bus, array, bytes);
    skf_bus_put(bus, from, bytes);
}

#endif
