/* What the imager needs of plans beyond the public interface. */
#ifndef SKF_PLAN_PLAN_H
#define SKF_PLAN_PLAN_H

#include "plan/options.h"
#include "plan/wake.h"

/* Promises that values or weights which start at the same address are the same, once they have been imaged. A
 * GPU then keeps them, as far as it has room. */
void skf_plan_fix_arrays(skf_plan *plan);

/* skf_plan_set_weights() for any plan. They must be 0 wherever those that it was made with are, and a PSF
 * needs the latter. Collective. */
void skf_plan_reweigh(skf_plan *plan, const void *const *weights);

/* skf_plan_residual() with `room` for the values of each block, which the plan then need not find. */
skf_status skf_plan_residual_in(skf_plan *plan, void *const *room, const void *const *values,
                                const void *model, void *image, unsigned flags);

#endif
