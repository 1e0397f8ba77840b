/* The noise of the joined residual, as a whole or from place to place. */
#ifndef SKF_CLEAN_NOISE_H
#define SKF_CLEAN_NOISE_H

#include "clean/cleaner.h"

/* Starts zeroed. */
typedef struct skf_noise {
    double sigma; /* from the median absolute deviation; with local RMS, the lowest RMS */

    /* With local RMS, the factors that bring the noise down to `sigma`, at the centres of square cells. */
    int cell, width, height;
    float *factors;
} skf_noise;

/* Scale 0 must be up to date. Pixels that are blank or beyond the horizon do not count. */
skf_status skf_measure_noise(const skf_cleaner *cleaner, skf_noise *noise);
void skf_noise_free(skf_noise *noise);

/* The factor at a pixel; 1 without local RMS. */
float skf_local_factor(const skf_noise *noise, int x, int y);

static inline float skf_noise_factor(const skf_noise *noise, int x, int y)
{
    return noise->factors ? skf_local_factor(noise, x, y) : 1;
}

#endif
