/* The shift between two images, from the peak of their cross-correlation. */
#ifndef SKF_SOLAR_CORRELATE_H
#define SKF_SOLAR_CORRELATE_H

#include "solar/maths/fourier.h"

typedef struct skf_peak {
    float x, y; /* pixels */
    float height;
} skf_peak;

/* Weights [bins] for a cross-spectrum. They drop the largest scales, where the window, which does not move,
 * would pull the peak to 0, and the smallest, which hold mostly noise. */
void skf_correlation_band(const skf_fourier *fourier, float *band);

/* The highest point of a periodic n x n correlation within `reach` pixels of lag 0 on each axis, to a
 * fraction of a pixel. A flat correlation gives lag 0. Its pixels are `stride` floats apart. */
skf_peak skf_correlation_peak(const float *correlation, int stride, int n, int reach);

/* Six standard deviations of the coefficient between noises, with one independent sample in four pixels. */
static inline double skf_chance_match(int width, int height)
{
    return 12 / sqrt((double)width * height);
}

#endif
