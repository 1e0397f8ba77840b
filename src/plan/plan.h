/* What the imager needs of plans beyond the public interface. */
#ifndef SKF_PLAN_PLAN_H
#define SKF_PLAN_PLAN_H

#include <skyfold/plan.h>

#include "grid/kernels.h"

/* Fails where skf_plan_create_in() would refuse the options. Not collective. */
skf_status skf_plan_check_options(const skf_plan_options *options);

/* What skf_plan_swath() says, and the pixels and bytes in that swath. */
bool skf_holds_pixels(const skf_context *context, const skf_plan_options *options);
int64_t skf_held_pixels(const skf_context *context, const skf_plan_options *options);
int64_t skf_held_bytes(const skf_context *context, const skf_plan_options *options);

/* With less room than this, a plan chooses a smaller grid, which is slower. */
int64_t skf_plan_ample_memory(const skf_plan_options *options);

/* Whether its tiles go that way through the lanes between nodes. The plan must be awake. */
bool skf_plan_has_lanes(const skf_plan *plan, skf_way way);

/* Gives back the planes and the GPU, and keeps the sorting. The next call takes them again. Collective. */
void skf_plan_rest(skf_plan *plan);

/* skf_plan_set_weights() for any plan. They must be 0 wherever those that it was made with are, and a PSF
 * needs the latter. Collective. */
void skf_plan_reweigh(skf_plan *plan, const void *const *weights);

/* skf_plan_residual() with `room` for the values of each block, which the plan then need not find. */
skf_status skf_plan_residual_in(skf_plan *plan, void *const *room, const void *const *values,
                                const void *model, void *image, unsigned flags);

#endif
