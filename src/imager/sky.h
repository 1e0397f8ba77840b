/* Directions on the sky, and moving visibilities from one phase centre to another. */
#ifndef SKF_IMAGER_SKY_H
#define SKF_IMAGER_SKY_H

#include <stdbool.h>

#include <skyfold/block.h>

typedef struct skf_sky_point {
    double ra, dec; /* radians */
} skf_sky_point;

/* The direction cosines (l, m, n) of `target`, seen with `centre` as the phase centre. */
void skf_direction_cosines(skf_sky_point centre, skf_sky_point target, double lmn[3]);

/* Frames go by casacore's names. J2000 and ICRS count as one. */
bool skf_is_same_frame(const char *a, const char *b);

/* Radians. */
double skf_separation(skf_sky_point a, skf_sky_point b);

/* Turns the (u, v, w) of one phase centre into those of another. */
typedef struct skf_rephasing {
    bool is_needed;
    double rotation[3][3];
} skf_rephasing;

skf_rephasing skf_rephasing_between(skf_sky_point from, skf_sky_point to);

/* Changes `uvw` [rows][3] and the first `count` arrays of `values`, each complex [rows][channels], in place.
 */
void skf_rephase(const skf_rephasing *rephasing, int64_t rows, double *uvw, int64_t channels,
                 const double *frequencies, void *const *values, int count, skf_precision precision);

#endif
