/* Leaves out the samples that lie beyond the grid or the user's uv limits. */
#ifndef SKF_WEIGHT_LIMITS_H
#define SKF_WEIGHT_LIMITS_H

#include <stdbool.h>

#include <skyfold/block.h>

/* Both ends are within it. */
typedef struct skf_lengths {
    double shortest, longest;
} skf_lengths;

typedef struct skf_uv_limits {
    double grid;               /* wavelengths; |u| and |v| must be below it */
    skf_lengths uv, uv_metres; /* of sqrt(u^2 + v^2); the first in wavelengths */
    skf_lengths uvw_metres;    /* of sqrt(u^2 + v^2 + w^2) */
    double aspect;             /* a pixel's height over its width, by which v counts more against `grid` */
} skf_uv_limits;

/* Whether a row passes the limits that are the same for all its channels. */
bool skf_is_within_metres(const skf_uv_limits *limits, const double uvw[3]);

typedef struct skf_outside {
    int64_t outside_limits, outside_grid; /* a sample that is both counts as the first */
    double farthest;                      /* the largest |u| or |v| of those outside the grid */
} skf_outside;

/* Sets such samples' `weights`, which are those of `block`, to 0, and counts those that were not 0 before. */
skf_outside skf_apply_limits(const skf_uv_limits *limits, const skf_block *block, skf_precision precision,
                             void *weights);

/* The largest sqrt(u^2 + v^2) of the samples that have weight, in wavelengths; or `known`, if that is more.
 */
double skf_longest_baseline(const skf_block *block, skf_precision precision, double known);

#endif
