/* Stand-ins for pixels that have no value, since one NaN would spread over a whole transform. */
#ifndef SKF_SOLAR_MEND_H
#define SKF_SOLAR_MEND_H

#include "solar/methods/method.h"

/* Starts zeroed, and takes its arrays from the bench when it first needs them. */
typedef struct skf_mender {
    float *frames;        /* [frames][pixels] */
    float *mean, *counts; /* [pixels] */
    float *grown;         /* [pixels] */
    bool *is_void;        /* [pixels] */
    bool has_voids;
} skf_mender;

/* If `tile` has pixels that are not finite, points it to a copy in which the mean of the other frames stands
 * in for each, or where they have no value either, its neighbours. `kinds` runs of frames are kept apart. */
skf_status skf_mend_tile(skf_mender *mender, skf_bench *bench, int kinds, skf_tile_view *tile);

/* Sets to NaN the pixels of that tile's image which are more than a few pixels from any value. */
void skf_mend_mark_voids(const skf_mender *mender, const skf_bench *bench, float *image);

#endif
