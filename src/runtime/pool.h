/* The threads of one rank. */
#ifndef SKF_RUNTIME_POOL_H
#define SKF_RUNTIME_POOL_H

#include <stdint.h>

#include <skyfold/status.h>

typedef struct skf_team skf_team;
typedef struct skf_pool skf_pool;

/* `thread` is below skf_pool_threads(), for picking scratch space. */
typedef void skf_task(void *context, int64_t index, int thread);

/* `threads` of 0 means the rank's cores. The caller is thread 0, and gets its binding back. */
skf_status skf_pool_create(const skf_team *team, int threads, skf_pool **pool);
void skf_pool_destroy(skf_pool *pool);
int skf_pool_threads(const skf_pool *pool);

/* Runs task(context, index, thread) for each index below `count`, handing indices out in order to whichever
 * thread is free, and returns when all are done. Does not nest. */
void skf_pool_for(skf_pool *pool, int64_t count, skf_task *task, void *context);

/* Names what says whether the caller wants the work stopped. */
void skf_pool_watch(skf_pool *pool, bool (*is_interrupted)(void *context), void *context);

/* Thread 0 asks, and a yes stands for all threads until skf_pool_resume(). A long task may then be left out,
 * if skf_agree() comes before its result is used. Any other number only hears the answer. */
bool skf_pool_is_interrupted(skf_pool *pool, int thread);
void skf_pool_resume(skf_pool *pool);

static inline skf_status skf_unless_interrupted(skf_pool *pool)
{
    return skf_pool_is_interrupted(pool, 0) ? skf_fail(SKF_ERROR_INTERRUPTED, "the work was interrupted")
                                            : skf_ok();
}

#endif
