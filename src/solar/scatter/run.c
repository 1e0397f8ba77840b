/* Strip by strip: read, work on the tiles, stitch. */
#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <time.h>

#include "runtime/numbers.h"
#include "solar/scatter/state.h"

enum {
    REPORT_EVERY = 100000000, /* nanoseconds */
    SECOND = 1000000000,
};

/* Returns when all ranks of the group have come, and see each other's writes. */
static void group_barrier(skf_scatter *scatter)
{
    if (scatter->by_node)
        skf_team_node_barrier(scatter->context->team);
}

/* Collective. The first thread's failure, or else `status`. */
static skf_status agree_on_failures(skf_scatter *scatter, skf_status status)
{
    for (int thread = scatter->info.threads - 1; thread >= 0; thread--) {
        if (scatter->failures[thread].code != SKF_OK)
            status = scatter->failures[thread];
        scatter->failures[thread] = skf_ok();
    }
    return skf_agree(scatter->context, status);
}

static void read_frame(void *context, int64_t index, int thread)
{
    skf_scatter *scatter = context;
    const int64_t frame = skf_first_frame_of(scatter, scatter->member) + index, rows = scatter->strip.rows;
    const int64_t ahead = scatter->rows_ahead[frame];
    float *pixels = scatter->frames + (frame * rows + ahead) * scatter->layout.x.length;
    scatter->rows_ahead[frame] = 0;
    if (scatter->failures[thread].code == SKF_OK && ahead < rows)
        scatter->failures[thread] = scatter->read(scatter->job_context, frame, scatter->strip.y + ahead,
                                                  rows - ahead, pixels, thread);
}

typedef struct worker_start {
    skf_scatter *scatter;
    pthread_mutex_t gate; /* held until the queue is set, or the strip is called off */
    bool called_off;
} worker_start;

static void *work(void *argument)
{
    worker_start *start = argument;
    pthread_mutex_lock(&start->gate);
    pthread_mutex_unlock(&start->gate);
    if (!start->called_off)
        (start->scatter->gpu ? skf_scatter_gpu_work : skf_scatter_cpu_work)(start->scatter);
    return NULL;
}

/* MPI moves a large message only while it is being called, and a tile may take seconds. So the calling thread
 * stays free for messages, and a new one takes its place among the workers. */
static skf_status work_on_strip(skf_scatter *scatter)
{
    worker_start start = {.scatter = scatter, .gate = PTHREAD_MUTEX_INITIALIZER};
    pthread_t worker;
    pthread_mutex_lock(&start.gate);
    const int error = pthread_create(&worker, NULL, work, &start);
    skf_status status = skf_agree(
        scatter->context,
        error ? skf_fail(SKF_ERROR_SYSTEM, "cannot start a thread: %s", strerror(error)) : skf_ok());
    start.called_off = status.code != SKF_OK;
    const bool serves = scatter->member == 0 && !start.called_off;
    const bool on_device = scatter->gpu && skf_gpu_enter(scatter->gpu); /* MPI may be given its pointers */
    if (serves)
        skf_channels_begin(scatter);
    group_barrier(scatter);
    pthread_mutex_unlock(&start.gate);

    skf_read_ahead ahead;
    skf_read_ahead_start(&ahead, scatter);
    if (serves)
        status = skf_channels_serve(scatter);
    if (serves && !scatter->holds_strip)
        skf_tile_queue_set(scatter->queue, 0, 0, false);
    for (bool is_working = !error; is_working;) {
        struct timespec until;
        skf_scatter_show_progress(scatter);
        skf_pool_is_interrupted(scatter->context->pool, 0);
        clock_gettime(CLOCK_REALTIME, &until);
        until.tv_sec += (until.tv_nsec + REPORT_EVERY) / SECOND;
        until.tv_nsec = (until.tv_nsec + REPORT_EVERY) % SECOND;
        is_working = pthread_timedjoin_np(worker, NULL, &until) == ETIMEDOUT;
    }
    skf_read_ahead_stop(&ahead);
    if (on_device)
        skf_gpu_leave(scatter->gpu);
    return agree_on_failures(scatter, status);
}

static skf_status run_strip(skf_scatter *scatter, int64_t index)
{
    skf_context *context = scatter->context;
    const skf_tile_axis *y = &scatter->layout.y;
    const int64_t first = skf_part_start(y->count, scatter->info.strips, index);
    const int64_t end = skf_part_start(y->count, scatter->info.strips, index + 1);
    scatter->strip =
        (skf_strip){first, end, skf_tile_axis_start(y, first), skf_tile_axis_span(y, first, end - first)};
    if (scatter->read) {
        skf_stage(context, "read");
        const int64_t frames =
            skf_first_frame_of(scatter, scatter->member + 1) - skf_first_frame_of(scatter, scatter->member);
        skf_pool_for(context->pool, scatter->holds_strip ? frames : 0, read_frame, scatter);
        scatter->holds_frames = false;
        SKF_TRY(agree_on_failures(scatter, skf_ok()));
        scatter->holds_frames = scatter->info.strips == 1 && !scatter->sequel.read;
    }

    skf_stage(context, "tiles");
    SKF_TRY(work_on_strip(scatter));

    skf_stage(context, "stitch");
    group_barrier(scatter);
    if (scatter->holds_strip)
        skf_stitch_strip(scatter);
    group_barrier(scatter);
    return skf_ok();
}

skf_status skf_scatter_run(skf_scatter *scatter, skf_scatter_reader *read, skf_scatter_job *job,
                           void *context)
{
    if (!job)
        return skf_fail(SKF_ERROR_ARGUMENT, "a scatter needs a job");
    if (!read && !scatter->holds_frames)
        return skf_fail(SKF_ERROR_ARGUMENT,
                        "a scatter needs a reader, unless a run before left all the frames in memory");
    scatter->read = read;
    scatter->job = job;
    scatter->job_context = context;
    skf_status status = skf_ok();
    for (int64_t index = 0; index < scatter->info.strips && status.code == SKF_OK; index++)
        status = run_strip(scatter, index);
    scatter->sequel = (skf_scatter_sequel){0};
    skf_stage(scatter->context, NULL);
    scatter->info.bytes_between_nodes = scatter->roots ? skf_team_bytes_between_nodes(scatter->roots) : 0;
    SKF_TRY(status);
    scatter->info.tiles_done = 0;
    for (int thread = 0; thread < scatter->info.threads; thread++)
        scatter->info.tiles_done += scatter->tiles_done[thread];
    skf_show_progress(scatter->context, "tiles", 1);
    return skf_ok();
}
