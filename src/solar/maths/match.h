/* The shift between two images, from where they overlap. A window that stays put would pull it towards 0. */
#ifndef SKF_SOLAR_MATCH_H
#define SKF_SOLAR_MATCH_H

#include "solar/maths/fourier.h"

typedef struct skf_matcher {
    const skf_fourier *fourier; /* of a patch */
    const float *band;          /* from skf_correlation_band() */
    int64_t width, height;      /* of the images */
    float *across, *patch;      /* the rest is scratch */
    skf_cfloat *spectra[2];
} skf_matcher;

typedef struct skf_match {
    double x, y;        /* how far the scene has moved, pixels */
    double coefficient; /* of correlation; 0 if that is no better than chance */
} skf_match;

/* The caller checks the arena. */
void skf_matcher_init(skf_matcher *matcher, skf_arena *arena, const skf_fourier *fourier, const float *band,
                      int64_t width, int64_t height);

/* Seeks the best match near a guess, in the middle of the overlap, with `bin` x `bin` pixels taken as one. It
 * looks up to `reach` of those away, and again from there while it moves. The images may hold NaN. */
skf_match skf_match_near(skf_matcher *self, const float *image, const float *reference, int64_t bin,
                         int reach, skf_match guess);

#endif
