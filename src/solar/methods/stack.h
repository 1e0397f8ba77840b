/* What `stack` on a device shares with `stack` on the host. */
#ifndef SKF_SOLAR_STACK_H
#define SKF_SOLAR_STACK_H

#include "solar/methods/spectra.h"

#define SKF_STACK_TAPER 0.25

/* Weights [bins] under which the sum of a frame's power is its sharpness. */
void skf_sharpness_band(const skf_fourier *fourier, float *band);

#endif
