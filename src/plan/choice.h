/* Whether a plan runs on the CPU or on a GPU. */
#ifndef SKF_PLAN_CHOICE_H
#define SKF_PLAN_CHOICE_H

#include "plan/options.h"
#include "runtime/context.h"

/* Before the reading of a job of `plans` plans, which have `samples` in all: starts the GPU meanwhile, if
 * they are likely to take it. Each plan will have `arrays` fixed arrays of values. Not collective. */
void skf_foresee_plans(skf_context *context, const skf_plan_options *options, int64_t plans, int arrays,
                       int64_t samples);

/* Gives the context's GPU, or NULL on all ranks for the CPU. `rows` are this rank's. Collective. */
skf_status skf_choose_gpu(skf_context *context, const skf_plan_options *options, const skf_fov *fov,
                          const skf_coverage *coverage, int64_t rows, skf_gpu **gpu);

#endif
