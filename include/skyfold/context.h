/* Where work runs: a team of ranks, each rank's threads, a bound on memory, and who watches. */
#ifndef SKYFOLD_CONTEXT_H
#define SKYFOLD_CONTEXT_H

#include <skyfold/reduce.h>
#include <skyfold/run.h>

#define SKF_MAX_THREADS 4096

/* All that is made in a context shares its threads and its memory, so they serve one call at a time. */
typedef struct skf_context skf_context;

typedef struct skf_context_options {
    size_t size; /* set by skf_context_options_init() */
    int threads; /* 0 for the rank's cores */
    /* The most bytes that this node's ranks may hold together, with what they hold when the context is made.
     * 0 for most of what is free. The least of all ranks' counts. */
    int64_t memory;
    skf_observer observer;
    /* Is asked often, with the observer's context and by the thread that called the library; may be NULL.
     * Once it says true on any rank, the call soon fails on all with SKF_ERROR_INTERRUPTED, and leaves
     * anything in the arrays that it was to write or add to. A plan works on after that. */
    bool (*is_interrupted)(void *context);
} skf_context_options;

/* Sets all to 0. */
SKF_DECLARE_INIT(skf_context_options)
#define skf_context_options_init(options) skf_context_options_init_sized(options)

/* Collective. `team` may be NULL to work alone, without MPI, and must otherwise outlive the context.
 * `options` may be NULL. */
SKF_API skf_status skf_context_create(skf_team *team, const skf_context_options *options,
                                      skf_context **context);

/* Collective. All that was made in it must be gone. Accepts NULL. */
SKF_API void skf_context_destroy(skf_context *context);

#endif
