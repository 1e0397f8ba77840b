#include "runtime/pool.h"

#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include <skyfold/reduce.h>

#include "runtime/counter.h"

typedef struct worker {
    skf_pool *pool;
    pthread_t handle;
    int thread;
} worker;

struct skf_pool {
    skf_counter counter, interrupted;
    bool (*is_interrupted)(void *context);
    void *watcher;
    const skf_team *team;
    int threads, started;
    worker *workers;

    pthread_mutex_t lock; /* guards all below */
    pthread_cond_t posted, finished;
    int64_t loops; /* posted so far */
    int busy;
    bool closing;
    skf_task *task;
    void *context;
    int64_t count;
};

static void take_tasks(skf_pool *pool, int thread)
{
    for (int64_t index; (index = skf_counter_take(&pool->counter)) < pool->count;)
        pool->task(pool->context, index, thread);
}

static void *serve(void *argument)
{
    const worker *self = argument;
    skf_pool *pool = self->pool;
    skf_team_bind_thread(pool->team, self->thread, pool->threads);

    pthread_mutex_lock(&pool->lock);
    for (int64_t served = 0;; served++) {
        while (pool->loops == served && !pool->closing)
            pthread_cond_wait(&pool->posted, &pool->lock);
        if (pool->closing)
            break;
        pthread_mutex_unlock(&pool->lock);
        take_tasks(pool, self->thread);
        pthread_mutex_lock(&pool->lock);
        if (--pool->busy == 0)
            pthread_cond_signal(&pool->finished);
    }
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

skf_status skf_pool_create(const skf_team *team, int threads, skf_pool **pool)
{
    if (threads == 0)
        threads = skf_team_get_layout(team)->cores;
    skf_pool *made = aligned_alloc(alignof(skf_pool), sizeof *made);
    worker *workers = calloc((size_t)threads, sizeof *workers);
    if (!made || !workers) {
        free(made);
        free(workers);
        return skf_fail(SKF_ERROR_MEMORY, "no memory for %d threads", threads);
    }
    *made = (skf_pool){.team = team, .threads = threads, .workers = workers};
    pthread_mutex_init(&made->lock, NULL);
    pthread_cond_init(&made->posted, NULL);
    pthread_cond_init(&made->finished, NULL);

    for (; made->started < threads - 1; made->started++) {
        worker *next = &workers[made->started];
        *next = (worker){.pool = made, .thread = made->started + 1};
        const int error = pthread_create(&next->handle, NULL, serve, next);
        if (error) {
            skf_pool_destroy(made);
            return skf_fail(SKF_ERROR_SYSTEM, "cannot start %d threads: %s", threads, strerror(error));
        }
    }
    *pool = made;
    return skf_ok();
}

void skf_pool_destroy(skf_pool *pool)
{
    if (!pool)
        return;
    pthread_mutex_lock(&pool->lock);
    pool->closing = true;
    pthread_cond_broadcast(&pool->posted);
    pthread_mutex_unlock(&pool->lock);
    for (int i = 0; i < pool->started; i++)
        pthread_join(pool->workers[i].handle, NULL);
    pthread_cond_destroy(&pool->finished);
    pthread_cond_destroy(&pool->posted);
    pthread_mutex_destroy(&pool->lock);
    free(pool->workers);
    free(pool);
}

int skf_pool_threads(const skf_pool *pool)
{
    return pool->threads;
}

void skf_pool_watch(skf_pool *pool, bool (*is_interrupted)(void *context), void *context)
{
    pool->is_interrupted = is_interrupted;
    pool->watcher = context;
}

bool skf_pool_is_interrupted(skf_pool *pool, int thread)
{
    if (thread == 0 && pool->is_interrupted && pool->is_interrupted(pool->watcher))
        skf_counter_take(&pool->interrupted);
    return skf_counter_read(&pool->interrupted);
}

void skf_pool_resume(skf_pool *pool)
{
    skf_counter_reset(&pool->interrupted);
}

/* The caller's thread is not ours, so it is bound only while it works here. */
static void take_tasks_in_place(skf_pool *pool)
{
    cpu_set_t inherited;
    const bool known = sched_getaffinity(0, sizeof inherited, &inherited) == 0;
    if (known)
        skf_team_bind_thread(pool->team, 0, pool->threads);
    take_tasks(pool, 0);
    if (known)
        sched_setaffinity(0, sizeof inherited, &inherited);
}

void skf_pool_for(skf_pool *pool, int64_t count, skf_task *task, void *context)
{
    /* A lone thread has a place to keep only where ranks divide a node. */
    const bool shares_node = pool->team && skf_team_get_layout(pool->team)->node_ranks > 1;
    if (count <= 1 || (pool->threads == 1 && !shares_node)) {
        for (int64_t index = 0; index < count; index++)
            task(context, index, 0);
        return;
    }
    pthread_mutex_lock(&pool->lock);
    pool->task = task;
    pool->context = context;
    pool->count = count;
    pool->busy = pool->threads - 1;
    pool->loops++;
    skf_counter_reset(&pool->counter);
    pthread_cond_broadcast(&pool->posted);
    pthread_mutex_unlock(&pool->lock);

    take_tasks_in_place(pool);

    pthread_mutex_lock(&pool->lock);
    while (pool->busy > 0)
        pthread_cond_wait(&pool->finished, &pool->lock);
    pthread_mutex_unlock(&pool->lock);
}
