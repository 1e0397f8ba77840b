/* Which channels to keep for fringes of bounded delay, and how the others follow from them. */
#ifndef SKF_GRID_SKELETON_H
#define SKF_GRID_SKELETON_H

#include "grid/kernels.h"

typedef struct skf_skeleton {
    int channels, kept;
    double frequencies[SKF_MOST_RESAMPLED]; /* of those, in the order of the channels */
    void *matrices[2];                      /* as in skf_resampling_job, in one array for skf_free() */
    int64_t bytes;
} skf_skeleton;

/* About how many channels are kept for fringes that make up to `turns` either way across the band. */
double skf_guess_kept(double turns, double error);

/* For up to SKF_MOST_RESAMPLED channels, and delays up to `delay` turns per Hz either way. Leaves the
 * matrices NULL if memory is short. */
void skf_find_skeleton(skf_skeleton *skeleton, const double *frequencies, int channels, double delay,
                       double error, skf_precision precision);

#endif
