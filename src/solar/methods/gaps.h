/* Stand-ins for pixels that have no value, since one NaN would spread over a whole transform. */
#ifndef SKF_SOLAR_GAPS_H
#define SKF_SOLAR_GAPS_H

#include "solar/methods/method.h"

enum {
    SKF_DEEPEST_FILL = 8 /* pixels */
};

/* Starts zeroed, and takes its arrays from the workspace when it first needs them. */
typedef struct skf_gaps {
    float *frames;        /* [frames][pixels] */
    float *mean, *counts; /* [pixels] */
    float *grown;         /* [pixels] */
    bool *is_void;        /* [pixels] */
    bool has_voids;
} skf_gaps;

/* If `tile` has pixels that are not finite, points it to a copy in which the mean of the other frames stands
 * in for each, or where they have no value either, its neighbours. Channels are kept apart. */
skf_status skf_gaps_fill(skf_gaps *gaps, skf_workspace *workspace, skf_tile_view *tile);

/* Sets to NaN the pixels of that tile's image which are more than a few pixels from any value. */
void skf_gaps_mark_voids(const skf_gaps *gaps, const skf_workspace *workspace, float *image);

#endif
