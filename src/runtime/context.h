/* The inside of a context. */
#ifndef SKF_RUNTIME_CONTEXT_H
#define SKF_RUNTIME_CONTEXT_H

#include <skyfold/context.h>

#include "runtime/device.h"
#include "runtime/memory.h"
#include "runtime/pool.h"

struct skf_context {
    skf_team *team, *own_team; /* the second if the caller gave none */
    const skf_team_layout *layout;
    skf_team *leaders;
    bool has_leaders;
    skf_pool *pool;
    skf_devices devices;
    int64_t sent_by_gpus; /* to other nodes, past the teams */

    /* The budget, in bytes, equal on the ranks of a node. Whoever adds to `reserved` takes it off again. */
    int64_t bound, reserved;
    bool is_bound_given; /* by the user, rather than by what is free */

    skf_observer observer;
    const char *stage;     /* NULL between stages */
    bool shows_degridding; /* as a stage of its own, which only a run that cleans does */
    /* While `share` is above 0, all progress counts as that of the share of `task` which follows `done`. */
    struct skf_whole {
        const char *task;
        double done, share, shown;
    } whole;
};

/* skf_context_create() for the calls that take these settings among their own options. Unless
 * `counts_resident`, `memory` bounds only what is reserved from now on, and may exceed what is free. */
skf_status skf_context_for(skf_team *team, int threads, int64_t memory, bool counts_resident,
                           skf_observer observer, skf_context **context);

/* Fails if options that come with a context also set what is the context's to say. */
skf_status skf_leave_to_context(int threads, int64_t memory, const skf_observer *observer);

/* Collective. Makes the team of each node's first rank, unless that is done, which skf_leaders() then gives
 * on those ranks. */
skf_status skf_find_leaders(skf_context *context);

static inline skf_team *skf_leaders(const skf_context *context)
{
    return context->layout->nodes == context->layout->ranks ? context->team : context->leaders;
}

/* Collective. skf_team_agree(), in a form from which static analysers see that a failure stays one. It
 * also fails if any rank has been interrupted. */
static inline skf_status skf_agree(const skf_context *context, skf_status status)
{
    if (context->pool) {
        status = status.code == SKF_OK ? skf_unless_interrupted(context->pool) : status;
        skf_pool_resume(context->pool);
    }
    const skf_status agreed = skf_team_agree(context->team, status);
    return agreed.code == SKF_OK ? status : agreed;
}

/* Collective. Fails on all ranks unless each `has` its memory for `what`. */
static inline skf_status skf_agree_on_memory(const skf_context *context, bool has, const char *what)
{
    return skf_agree(context, has ? skf_ok() : skf_no_memory(what));
}

/* Collective. Combines `count` numbers over the team, in place. */
static inline skf_status skf_combine_counts(const skf_context *context, int64_t *numbers, int64_t count,
                                            skf_op op)
{
    return skf_allreduce(context->team, numbers, numbers, count, SKF_INT64, op);
}

static inline int64_t skf_room(const skf_context *context)
{
    return context->bound - context->reserved;
}

/* Collective. Reserves the `bytes` of each of the node's ranks, and adds their sum to *held. */
skf_status skf_reserve(skf_context *context, int64_t bytes, int64_t *held);

/* Gives *held back to the budget. */
static inline void skf_release(skf_context *context, int64_t *held)
{
    context->reserved -= *held;
    *held = 0;
}

/* Tells the observer that the current stage ends and `stage` begins. Every public call ends with NULL. */
void skf_stage(skf_context *context, const char *stage);

static inline void skf_grid_stage(skf_context *context)
{
    skf_stage(context, context->shows_degridding ? "degrid" : "grid");
}

void skf_show_progress(skf_context *context, const char *task, double fraction);

/* The work that follows is the next `share` of the whole task. */
void skf_advance(skf_context *context, double share);

__attribute__((format(printf, 2, 3))) void skf_warn_of(const skf_context *context, const char *format, ...);

/* All that this rank has sent to other nodes. */
int64_t skf_bytes_sent(const skf_context *context);

#endif
