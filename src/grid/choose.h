/* Picks the kernels and the grid that reach an accuracy in the least time. */
#ifndef SKF_GRID_CHOOSE_H
#define SKF_GRID_CHOOSE_H

#include <skyfold/status.h>

#include "grid/cost.h"

/* How many times the image's side a lean grid is at most, along each axis: 1.5, or what epsilon needs. */
void skf_lean_oversampling(const skf_fov *fov, double epsilon, double oversampling[2]);

/* The choice depends on the arguments alone, not on the machine, so every rank makes the same one.
 * If `lean`, the grid keeps within skf_lean_oversampling(). Towers are tried only if the coverage counts
 * slabs. */
skf_status skf_choose_geometry(skf_geometry *geometry, const skf_costs *costs, const skf_fov *fov,
                               const skf_coverage *coverage, double epsilon, bool lean);

/* The modelled seconds of a pass by the fastest method; infinite if there is none. */
double skf_model_pass(const skf_costs *costs, const skf_fov *fov, const skf_coverage *coverage,
                      double epsilon);

#endif
