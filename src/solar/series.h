/* Lays each image of a series on the one before, and so on the first. */
#ifndef SKF_SOLAR_SERIES_H
#define SKF_SOLAR_SERIES_H

#include "solar/maths/match.h"

typedef struct skf_series {
    skf_arena arena; /* which the owner frees */
    int64_t width, height;
    double x, y;     /* how far the scene has moved since the first image, pixels */
    float *previous; /* the last image, as it came */
    bool has_previous;

    skf_fourier fourier; /* of a patch; the rest is scratch */
    skf_matcher matcher;
    float *band, *rows;
} skf_series;

skf_status skf_series_init(skf_series *series, int64_t width, int64_t height);

/* Finds where the next image [height][width] lies. If it matches the last nowhere, it stays in that one's
 * place, and the result is false. */
bool skf_series_follow(skf_series *series, const float *image);

/* Moves that image, or one that goes with it, back onto the first. Its edge goes on for a few pixels, and
 * then there is NaN. */
void skf_series_move(skf_series *series, float *image);

#endif
