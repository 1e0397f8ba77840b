/* Seeing spreads some light far beyond a tile, which cannot restore what it does not see. So where the
 * contrast is high, each tile would keep a level of its own. The broad scales therefore come from the whole
 * field's mean frame. */
#ifndef SKF_SOLAR_HALO_H
#define SKF_SOLAR_HALO_H

#include "solar/methods/method.h"

typedef struct skf_halo {
    const double *depths; /* as SKF_SPECKLE_HALO */
    double cutoff;        /* cycles a pixel */
    int tile;
} skf_halo;

/* Corrects `image` [height][width]. NaN stays. */
skf_status skf_halo_remove(const skf_halo *halo, const float *mean, int64_t width, int64_t height,
                           float *image);

#endif
