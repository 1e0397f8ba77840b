#include "plan/gpu/batch.h"

#include "runtime/memory.h"

_Static_assert(sizeof(skf_gpu_job) == sizeof(skf_gpu_run), "the kernels search both with one function");
_Static_assert((int)SKF_GPU_TILE == SKF_TILE && (int)SKF_GPU_MAX_SUPPORT == SKF_MAX_SUPPORT,
               "the kernels cannot see the plan's headers");

enum {
    TASK_BYTES = 128 << 10,
    RUNS_AHEAD = 12, /* runs lie anywhere in the caller's arrays, so each is fetched this early */
    CACHE_LINE = 64,
};

skf_status skf_queue_make(skf_queue *queue, const skf_problem *problem)
{
    const skf_sorted *sorted = &problem->sorted;
    const int planes = problem->geometry.planes;
    queue->problem = problem;
    queue->entries = skf_alloc(sorted->bucket_count + 1, sizeof *queue->entries);
    int64_t *starts = queue->first_of_plane = skf_alloc(planes + 2, sizeof *starts);
    if (!queue->entries || !starts)
        return skf_no_memory("the GPU's jobs");

    /* A counting sort. Placing the buckets moves each plane's start from starts[p + 1] to starts[p]. */
    for (int64_t b = 0; b < sorted->bucket_count; b++)
        starts[sorted->buckets[b].plane + 2]++;
    for (int p = 2; p <= planes; p++)
        starts[p] += starts[p - 1];
    for (int64_t b = 0; b < sorted->bucket_count; b++) {
        const skf_bucket *bucket = &sorted->buckets[b];
        struct skf_queue_entry *entry = &queue->entries[starts[bucket->plane + 1]++];
        entry->bucket = b;
        entry[1].runs = bucket->run_count;
        entry[1].samples = bucket->samples;
    }
    for (int64_t job = 0; job < sorted->bucket_count; job++) {
        queue->entries[job + 1].runs += queue->entries[job].runs;
        queue->entries[job + 1].samples += queue->entries[job].samples;
        queue->largest_job = skf_max(queue->largest_job, skf_batch_bytes(queue, (skf_batch){job, job + 1}));
    }
    return skf_ok();
}

void skf_queue_free(skf_queue *queue)
{
    skf_free(queue->entries);
    skf_free(queue->first_of_plane);
}

static int64_t runs_in(const skf_queue *queue, skf_batch batch)
{
    return queue->entries[batch.end].runs - queue->entries[batch.first].runs;
}

static int64_t samples_in(const skf_queue *queue, skf_batch batch)
{
    return queue->entries[batch.end].samples - queue->entries[batch.first].samples;
}

int64_t skf_batch_values_offset(const skf_queue *queue, skf_batch batch)
{
    return (batch.end - batch.first) * sizeof(skf_gpu_job) + runs_in(queue, batch) * sizeof(skf_gpu_run);
}

int64_t skf_batch_bytes(const skf_queue *queue, skf_batch batch)
{
    return skf_batch_values_offset(queue, batch) +
           samples_in(queue, batch) * queue->problem->geometry.cell_bytes;
}

void skf_batch_count(const skf_queue *queue, skf_batch batch, skf_gpu_batch_scalars *scalars)
{
    scalars->job_count = (int32_t)(batch.end - batch.first);
    scalars->run_count = (int32_t)runs_in(queue, batch);
    scalars->sample_count = (int32_t)samples_in(queue, batch);
}

skf_batch skf_queue_take(const skf_queue *queue, skf_batch jobs, int64_t bytes)
{
    int64_t fits = jobs.first, too_many = jobs.end + 1;
    while (too_many - fits > 1) {
        const int64_t end = (fits + too_many) / 2;
        if (skf_batch_bytes(queue, (skf_batch){jobs.first, end}) <= bytes)
            fits = end;
        else
            too_many = end;
    }
    return (skf_batch){jobs.first, fits};
}

/* One run's samples: where they lie in the caller's block, and in the packed values. */
typedef struct stretch {
    const skf_block *block;
    int64_t sample, count;
    double fold;
    void *packed;
} stretch;

#define REAL float
#define NAME(function) function##_single
#include "plan/gpu/values.inc"

#define REAL double
#define NAME(function) function##_double
#include "plan/gpu/values.inc"

typedef struct packing {
    const skf_queue *queue;
    skf_batch batch;
    const skf_values *values; /* NULL to leave them out */
    bool unpacks;
    char *packed;
} packing;

static void prefetch_range(const void *array, int64_t first, int64_t count, int64_t size)
{
    if (!array)
        return;
    const char *start = (const char *)array + first * size;
    for (int64_t byte = 0; byte < skf_min(count * size, 8 * CACHE_LINE); byte += CACHE_LINE)
        __builtin_prefetch(start + byte);
    __builtin_prefetch(start + count * size - 1);
}

static void prefetch_run(const packing *work, const skf_run *run)
{
    const skf_problem *problem = work->queue->problem;
    const skf_block *block = &problem->sorted.blocks[run->block];
    const int64_t sample = run->row * block->channels + run->channel, cell = problem->geometry.cell_bytes;
    prefetch_range(block->uvw, run->row, 1, 3 * sizeof(double));
    if (!work->values)
        return;
    const void *const *values = work->unpacks ? (const void *const *)work->values->out : work->values->in;
    prefetch_range(values ? values[run->block] : NULL, sample, run->count, cell);
    prefetch_range(block->weights, sample, run->count, cell / 2);
    prefetch_range(block->mask, sample, run->count, 1);
}

static void move_run(const packing *work, const skf_run *run, skf_gpu_run *record, int32_t first_sample,
                     char *packed_values)
{
    const skf_problem *problem = work->queue->problem;
    const skf_block *block = &problem->sorted.blocks[run->block];
    const skf_baseline baseline = skf_baseline_of(&problem->geometry.fov, block, run->row);
    if (!work->unpacks)
        *record = (skf_gpu_run){
            .baseline = {baseline.u, baseline.v, baseline.w},
            .first_sample = first_sample,
            .first_frequency = (int32_t)(block->frequencies - problem->sorted.frequencies + run->channel),
        };
    if (!work->values)
        return;

    const stretch part = {block, run->row * block->channels + run->channel, run->count, baseline.fold,
                          packed_values + (int64_t)first_sample * problem->geometry.cell_bytes};
    const bool single = problem->geometry.fov.precision == SKF_PRECISION_SINGLE;
    if (work->unpacks)
        (single ? scatter_single : scatter_double)(&part, work->values->out[run->block], work->values);
    else
        (single ? gather_single : gather_double)(&part,
                                                 work->values->in ? work->values->in[run->block] : NULL);
}

static void move_job(const packing *work, int64_t job)
{
    const skf_queue *queue = work->queue;
    const skf_sorted *sorted = &queue->problem->sorted;
    const skf_bucket *bucket = &sorted->buckets[queue->entries[job].bucket];
    const skf_batch earlier = {work->batch.first, job};
    const skf_gpu_job record = {
        .first_run = (int32_t)runs_in(queue, earlier),
        .run_count = bucket->run_count,
        .first_sample = (int32_t)samples_in(queue, earlier),
        .sample_count = bucket->samples,
        .tile = {bucket->bin_u, bucket->strip},
        .plane = bucket->plane,
    };
    skf_gpu_job *jobs = (skf_gpu_job *)work->packed;
    skf_gpu_run *records = (skf_gpu_run *)(jobs + (work->batch.end - work->batch.first)) + record.first_run;
    char *packed_values = work->packed + skf_batch_values_offset(queue, work->batch);
    jobs[job - work->batch.first] = record;

    const skf_run *runs = sorted->runs + bucket->first_run;
    for (int r = 0; r < RUNS_AHEAD && r < record.run_count; r++)
        prefetch_run(work, &runs[r]);
    for (int r = 0, sample = record.first_sample; r < record.run_count; sample += runs[r++].count) {
        if (r + RUNS_AHEAD < record.run_count)
            prefetch_run(work, &runs[r + RUNS_AHEAD]);
        move_run(work, &runs[r], &records[r], sample, packed_values);
    }
}

static void move_jobs(void *context, int64_t task, int thread)
{
    (void)thread;
    const packing *work = context;
    const int64_t end = skf_queue_take(work->queue, work->batch, (task + 1) * TASK_BYTES).end;
    for (int64_t job = skf_queue_take(work->queue, work->batch, task * TASK_BYTES).end; job < end; job++)
        move_job(work, job);
}

static void move_batch(packing work)
{
    const int64_t tasks = skf_divide_up(skf_batch_bytes(work.queue, work.batch), TASK_BYTES);
    skf_pool_for(work.queue->problem->context->pool, tasks, move_jobs, &work);
}

void skf_batch_pack(const skf_queue *queue, skf_batch batch, const skf_values *values, void *packed)
{
    move_batch((packing){queue, batch, values, false, packed});
}

void skf_batch_unpack(const skf_queue *queue, skf_batch batch, const skf_values *values, void *packed)
{
    move_batch((packing){queue, batch, values, true, packed});
}
