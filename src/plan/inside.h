/* The inside of a plan. plan.c makes it, apply.c checks its calls, and a side carries them out. */
#ifndef SKF_PLAN_INSIDE_H
#define SKF_PLAN_INSIDE_H

#include "grid/cost.h"
#include "grid/resample.h"
#include "plan/driver.h"
#include "plan/options.h"

/* An image is of the values plus `factor` times what the model predicts. A prediction adds that to them. */
typedef struct skf_call {
    const void *const *values; /* NULL for zeros */
    const void *model;
    double factor;     /* 0 if there is no model */
    void *const *room; /* for residual values, if the caller has any */
    void *images[SKF_MAX_PRODUCTS];
    int products;
    unsigned flags;
    skf_device_array device_values, device_model, device_image; /* in place of those on the host */
} skf_call;

/* Where a plan's samples are sorted, kept and resampled: on the CPU or on a GPU. Functions are
 * collective, but the caller of `sort` agrees on its status. */
typedef struct skf_side {
    const skf_costs *costs;
    bool resamples_weights; /* for a PSF */

    skf_status (*sort)(skf_plan *plan, bool frugal);
    void (*unsort)(skf_plan *plan); /* may be NULL */

    /* Opens the driver, and takes what else calls need; gives the latter back. */
    skf_status (*wake)(skf_plan *plan);
    void (*rest)(skf_plan *plan);

    /* After the weights of the resampling's blocks have changed. */
    void (*reweigh)(skf_plan *plan);

    skf_status (*image)(skf_plan *plan, const skf_call *asked);
    skf_status (*predict)(skf_plan *plan, const skf_call *asked);
} skf_side;

extern const skf_side skf_on_cpu, skf_on_gpu;

struct skf_plan {
    skf_problem problem;
    const skf_side *side;
    skf_driver driver; /* zeros while the plan rests */
    skf_plan_options options;
    skf_plan_info info;
    skf_context *own_context; /* if the caller gave none */
    skf_fov fov;
    bool has_own_weights; /* by which it left samples out of the sorting */
    skf_resampling resampling;
    int64_t reserved, awake_reserved; /* for the resampling and the sorting; for kept and residual values */

    char *residuals; /* on the CPU: of all blocks, once a major cycle has needed them */
    skf_gpu *gpu;    /* the context's, or NULL */
    skf_device_array device_weights;
    bool has_fixed_arrays; /* as skf_plan_fix_arrays() says */
};

/* What a call's flags ask of its images on the host, before they are added to and after. The second is
 * collective. */
static inline void skf_start_images(const skf_plan *plan, const skf_call *asked)
{
    skf_context *context = plan->problem.context;
    const int64_t held = skf_held_bytes(context, &plan->options);
    skf_stage(context, "fft");
    for (int i = 0; i < asked->products && held > 0 && !(asked->flags & SKF_ADD); i++)
        skf_copy_array(context->pool, asked->images[i], NULL, held);
}

static inline skf_status skf_share_images(const skf_plan *plan, const skf_call *asked)
{
    for (int i = 0; i < asked->products && asked->flags & SKF_EVERY_RANK; i++)
        SKF_TRY(skf_team_broadcast(plan->problem.context->team, asked->images[i], skf_image_bytes(&plan->fov),
                                   0));
    return skf_ok();
}

#endif
