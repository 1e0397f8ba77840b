/* The offsets that a camera adds to whole rows or columns, anew in each frame. */
#ifndef SKF_SOLAR_BANDING_H
#define SKF_SOLAR_BANDING_H

#include "solar/maths/cosine.h"

/* The means of a frame's rows, or of its columns. */
typedef struct skf_profile {
    int length;
    float *halves[2]; /* of each half of a line; NaN where that has no value */
    double *scratch;
} skf_profile;

/* The caller checks the arena. */
void skf_profile_init(skf_profile *profile, skf_arena *arena, int length);

/* The largest difference between neighbouring lines. */
double skf_profile_jump(const skf_profile *profile);

/* Sets `offsets` [length] and returns true, if lines vary more than the scene and the pixels' noise explain.
 * Destroys the profile. `cosine` is of its length. */
bool skf_profile_find_bands(skf_profile *profile, const skf_cosine *cosine, float *offsets);

#endif
