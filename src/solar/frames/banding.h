/* The offsets that a camera adds to rows or columns, or to each half of them, anew in each frame. */
#ifndef SKF_SOLAR_BANDING_H
#define SKF_SOLAR_BANDING_H

#include "solar/maths/cosine.h"

enum {
    SKF_QUARTERS = 4
};

/* The means of a frame's rows, or of its columns. */
typedef struct skf_profile {
    int length, across;            /* lines, and pixels in each */
    float *quarters[SKF_QUARTERS]; /* of each quarter of a line; NaN where that has no value */
    float *own, *expected, *band;  /* the rest is scratch */
    double *scratch;
} skf_profile;

/* The caller checks the arena. */
void skf_profile_init(skf_profile *profile, skf_arena *arena, int length, int across);

/* The largest difference between neighbouring lines. */
double skf_profile_jump(const skf_profile *profile);

/* Sets `offsets` [2][length], of each half of a line, and returns true, if lines vary more than the scene and
 * the pixels' noise explain. Destroys the profile. `cosine` is of its length. */
bool skf_profile_find_bands(skf_profile *profile, const skf_cosine *cosine, float *offsets);

#endif
