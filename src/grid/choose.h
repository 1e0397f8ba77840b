/* Picks the kernels and the grid that reach an accuracy in the least time. */
#ifndef SKF_GRID_CHOOSE_H
#define SKF_GRID_CHOOSE_H

#include <skyfold/status.h>

#include "grid/geometry.h"

/* How many times the image's side a lean grid is at most, along each axis: 1.5, or what epsilon needs. */
void skf_lean_oversampling(const skf_fov *fov, double epsilon, double oversampling[2]);

/* The choice depends on the arguments alone, not on the machine, so every rank makes the same one.
 * If `lean`, the grid keeps within skf_lean_oversampling(). Towers are tried only if the coverage counts
 * slabs. */
skf_status skf_choose_geometry(skf_geometry *geometry, const skf_fov *fov, const skf_coverage *coverage,
                               double epsilon, bool lean);

/* Modelled nanoseconds to transform a plane of which `rows` rows are occupied. */
double skf_transform_cost(const skf_fov *fov, const int cells[2], double rows);

/* Modelled nanoseconds to grid a bucket's samples into one of their planes. */
double skf_bucket_cost(const skf_fov *fov, const skf_gridding_method *method, double samples);

#endif
