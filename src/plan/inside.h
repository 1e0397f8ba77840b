/* The inside of a plan. plan.c makes it, and apply.c takes samples and images through it. */
#ifndef SKF_PLAN_INSIDE_H
#define SKF_PLAN_INSIDE_H

#include "grid/resample.h"
#include "plan/driver.h"

struct skf_plan {
    skf_problem problem;
    skf_driver driver; /* zeros while the plan rests */
    skf_plan_options options;
    skf_plan_info info;
    skf_context *own_context; /* if the caller gave none */
    skf_fov fov;
    bool has_own_weights; /* by which it left samples out of the sorting */
    skf_resampling resampling;
    char *residuals;                  /* of all blocks, once a major cycle has needed them */
    int64_t reserved, awake_reserved; /* for the resampling and the sorting; for kept and residual values */
};

/* Takes the planes and the GPU, unless the plan has them. Collective. */
skf_status skf_plan_wake(skf_plan *plan);

/* Ends a call, before which the context had sent `sent_before` bytes, and gives back `status`. */
skf_status skf_plan_end_call(skf_plan *plan, int64_t sent_before, skf_status status);

#endif
