/* Picks the stencils and the grid that reach an accuracy in the least time. */
#ifndef SKF_GRID_CHOOSE_H
#define SKF_GRID_CHOOSE_H

#include <skyfold/status.h>

#include "grid/geometry.h"

#define SKF_LEAN_OVERSAMPLING 1.5

/* The choice depends on the arguments alone, not on the machine, so every rank makes the same one.
 * If `lean`, the grid is at most SKF_LEAN_OVERSAMPLING times the image where epsilon allows. */
skf_status skf_choose_geometry(skf_geometry *geometry, const skf_field *field, const skf_coverage *coverage,
                               double epsilon, bool lean);

/* Modelled nanoseconds to transform a plane of which `rows` rows are occupied. */
double skf_transform_cost(const skf_field *field, const int cells[2], double rows);

/* Modelled nanoseconds to stack one sample into one plane. */
double skf_stack_cost(const skf_field *field, int support);

#endif
