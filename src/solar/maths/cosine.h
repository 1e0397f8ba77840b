/* The discrete cosine transform, which filters an image as if mirrors stood along its edges. */
#ifndef SKF_SOLAR_COSINE_H
#define SKF_SOLAR_COSINE_H

#include "runtime/arena.h"

/* Term k of an axis of n has k / 2n cycles a pixel. */
typedef struct skf_cosine {
    int width, height;
    struct skf_cosine_plans *plans;
} skf_cosine;

/* `height` may be 1. The plans belong to the arena. */
skf_status skf_cosine_init(skf_cosine *cosine, skf_arena *arena, int width, int height);

/* In place, on arrays of an arena, by any number of threads at once. The second undoes the first. */
void skf_cosine_forward(const skf_cosine *cosine, float *values);
void skf_cosine_inverse(const skf_cosine *cosine, float *values);

/* A transform cannot take NaN. This gives each, of `count` values `stride` apart, the last value before it,
 * or else the first after. */
void skf_fill_from_neighbours(float *values, int64_t count, int64_t stride);

#endif
