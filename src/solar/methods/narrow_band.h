/* Speckle deconvolution (Keller and von der Luehe 1992). A broad band's frame over its object is that
 * exposure's transfer function, which restores a frame of a narrow band that was exposed with it. */
#ifndef SKF_SOLAR_NARROW_BAND_H
#define SKF_SOLAR_NARROW_BAND_H

#include "solar/methods/moments.h"

typedef struct skf_narrow_band {
    skf_spectra spectra;
    double cutoff;
    float *power;       /* [bins] */
    float *filter;      /* [rings] */
    skf_cfloat *object; /* [bins] */
} skf_narrow_band;

typedef struct skf_broad_band {
    const skf_spectra *spectra; /* aligned */
    const skf_moments *moments;
    const float *windows;
    const skf_cfloat
        *factors; /* [bins] its object over the root of its mean power; NULL if that is not known */
} skf_broad_band;

skf_status skf_narrow_band_init(skf_narrow_band *self, skf_workspace *workspace, double taper);

/* Sets speckle's two planes for the twins in `tile`. */
void skf_narrow_band_restore(skf_narrow_band *self, const skf_tile_view *tile, const skf_broad_band *broad,
                             float *planes);

#endif
