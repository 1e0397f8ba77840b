/* What follows from a plan's options alone. */
#ifndef SKF_PLAN_OPTIONS_H
#define SKF_PLAN_OPTIONS_H

#include <skyfold/plan.h>

#include "grid/geometry.h"

static inline bool skf_needs_cpu(const skf_plan_options *o)
{
    return o->reduce == SKF_REDUCE_ROUTE || o->reduce == SKF_REDUCE_STRIPS || o->distributed;
}

/* With what the reduce mode implies. */
static inline skf_backend skf_backend_asked(const skf_plan_options *o)
{
    if (o->reduce == SKF_REDUCE_NCCL)
        return SKF_BACKEND_CUDA;
    return skf_needs_cpu(o) ? SKF_BACKEND_CPU : o->backend;
}

skf_fov skf_fov_of(const skf_plan_options *options);

/* Fails where skf_plan_create_in() would refuse the options. Not collective. */
skf_status skf_plan_check_options(const skf_plan_options *options);

/* What skf_plan_swath() says, and the pixels and bytes in that swath. */
bool skf_holds_pixels(const skf_context *context, const skf_plan_options *options);
int64_t skf_held_pixels(const skf_context *context, const skf_plan_options *options);
int64_t skf_held_bytes(const skf_context *context, const skf_plan_options *options);

/* With less room than this, a plan chooses a smaller grid, which is slower. */
int64_t skf_plan_ample_memory(const skf_plan_options *options);

#endif
