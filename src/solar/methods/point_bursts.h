/* What seeing does to a burst, measured on images of a point.
 *
 * Frames aligned by correlation agree better than frames with their tilt removed, and the textbook curves for
 * those give an r0 some 10% too large. So point images through Kolmogorov screens are aligned just as the
 * frames are. Adaptive optics leaves the same share of each Zernike mode that it corrects. */
#ifndef SKF_SOLAR_POINT_BURSTS_H
#define SKF_SOLAR_POINT_BURSTS_H

#include "solar/methods/moments.h"

enum {
    SKF_POINT_STRENGTHS = 15, /* every other of skf_seeing_strength(), and on to a D / r0 of 77 */
    SKF_CORRECTIONS = 7,      /* the first is none */
};

/* Each is a function of frequency, in a form that is nearly straight in the logarithms of that, of D / r0 and
 * of the share that is left. */
typedef enum skf_curve {
    SKF_CURVE_RATIO,     /* log -log (|<S>|^2 / <|S|^2>) */
    SKF_CURVE_AMPLITUDE, /* log (the variance along <S> / <|S|^2>) */
    SKF_CURVE_PHASE,     /* likewise across it */
    SKF_CURVE_SPECKLE,   /* log -log (<|S|^2> / the square of a perfect telescope's S) */
    SKF_CURVES,
} skf_curve;

typedef struct skf_conditions {
    double strength, correction; /* places among those, whole or not */
    /* Shifts that differ within a tile leave exp(-warp f^2) of the mean's power, with f as a fraction of the
     * cut-off. A point has none. */
    double warp;
} skf_conditions;

typedef struct skf_point_bursts skf_point_bursts;

/* They live in the workspace's arena. */
skf_status skf_point_bursts_create(skf_workspace *workspace, skf_point_bursts **bursts);

/* Draws the screens, and makes the bursts about some conditions. The ranks of a `team`, unless that is NULL,
 * share the work. */
skf_status skf_point_bursts_start(skf_point_bursts *self, skf_team *team, skf_conditions first_needed);

/* `frequency` is a fraction of the cut-off. A burst is made when it is first needed. */
double skf_point_curve(skf_point_bursts *bursts, skf_conditions conditions, skf_curve curve,
                       double frequency);

/* The share of a corrected mode's amplitude that is left. */
static inline double skf_residual_share(double correction)
{
    return exp(-0.5 * correction);
}

#endif
