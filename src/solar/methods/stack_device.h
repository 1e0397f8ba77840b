/* `stack`, or lucky imaging (Fried 1978), on a GPU, for a batch of tiles at a time. */
#ifndef SKF_SOLAR_STACK_DEVICE_H
#define SKF_SOLAR_STACK_DEVICE_H

#include "gpu/kernels/lucky.h"
#include "solar/methods/method.h"
#include "solar/scatter/inside.h"

enum {
    SKF_STACK_STEPS = 11
};

/* All that it holds belongs to the device. */
typedef struct skf_device_stack {
    skf_device_job job;
    skf_lucky_scalars batch;
    skf_gpu *gpu; /* NULL if it cannot transform tiles of this size */
    bool is_idle; /* the burst at hand has fewer frames than it was made for */
    const skf_gpu_kernel *kernels[SKF_STACK_STEPS];
    skf_gpu_fft *frames_fft, *tiles_fft;
    skf_gpu_array *spectra, *products, *sums, *states, *has_holes;
    skf_gpu_array *window, *window_spectrum, *band, *sharpness_band;
} skf_device_stack;

/* The job points into `self`. */
const skf_device_job *skf_device_stack_job(skf_device_stack *self, const skf_method_setup *setup, int tile);

#endif
