/* A context's GPUs, which are started once for all its plans. */
#ifndef SKF_RUNTIME_DEVICE_H
#define SKF_RUNTIME_DEVICE_H

#include <pthread.h>

#include "gpu/device.h"

/* Starts zeroed. */
typedef struct skf_devices {
    skf_gpu *roots[SKF_BACKEND_OPENCL + 1]; /* by back end; that of SKF_BACKEND_AUTO is one of the others */
    bool has_none;                          /* for SKF_BACKEND_AUTO */
    double plans;                           /* that are expected to share the start; 0 for one */
    double arrays; /* of values that each keeps on the device; 0 if every call brings its own */

    pthread_t starter;
    bool is_starting, is_alone_on_node;
    skf_backend wanted;
    double since;
} skf_devices;

/* Starts the driver on a thread of its own, so that the caller can read meanwhile. Not collective. */
void skf_devices_start(skf_devices *devices, const skf_team_layout *layout, skf_backend backend);

/* The seconds that opening would yet take, if a cold start takes `start_seconds`. */
double skf_devices_delay(const skf_devices *devices, double start_seconds);

/* As skf_gpu_open_beside(), but the devices keep the result. */
skf_status skf_devices_open(skf_devices *devices, skf_team *team, skf_backend backend, const void *beside,
                            skf_gpu **root);

void skf_devices_close(skf_devices *devices);

#endif
