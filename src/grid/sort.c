/* Two counting sorts, each small enough for the cache: every part's runs by strip, then every strip's by key.
 */
#include "grid/sort.h"

#include <stdlib.h>
#include <string.h>

#include "grid/coverage.h"
#include "runtime/counter.h"
#include "runtime/memory.h"

enum {
    /* A strip with more possible keys per run than this is sorted by comparison. */
    KEYS_PER_RUN = 32,
    TASK_SAMPLES = 1 << 15,
    /* In samples: what emptying a patch costs, and transforming a slab. */
    PATCH_OVERHEAD = 64,
    SLAB_OVERHEAD = 2048,
};

/* The samples at which a bucket is full. Each of a slab's costs an FFT. */
enum {
    TILE_BUCKET = 8192,
    SLAB_BUCKET = 1 << 17,
};

/* One thread's runs of the part at hand, in row order. */
typedef struct finder {
    skf_key_batch batch;
    uint32_t row[SKF_KEY_BATCH + SKF_RUN_GROUP], channel[SKF_KEY_BATCH + SKF_RUN_GROUP];
    skf_run *runs;
    uint16_t *strips;
    int64_t count;
} finder;

typedef struct sorter {
    skf_counter used; /* of by_part */
    skf_sorted *sorted;
    const skf_geometry *geometry;
    const skf_kernels *kernels;
    int strips, threads, bucket_samples;
    finder *finders; /* by thread */
    skf_row_range *parts;
    int64_t part_count;
    skf_run *by_part;     /* room for a run per sample, of which only the used pages are ever touched */
    int64_t *part_start;  /* in by_part */
    uint32_t *strip_ends; /* [part][strips], from the part's start */
    int64_t *first_run, *first_bucket; /* [strips + 1] */
} sorter;

/* Cuts the batch's samples into runs. One that crosses a batch's end becomes two, which does no harm. */
static void cut_runs(const sorter *s, finder *f, int64_t block_index, int count)
{
    const skf_block *block = &s->sorted->blocks[block_index];
    const skf_key_batch *b = &f->batch;
    s->kernels->find_keys(s->geometry, &f->batch, count);

    uint8_t differs[SKF_KEY_BATCH];
    for (int i = 1; i < count; i++)
        differs[i] = (b->key[i] != b->key[i - 1]) | (b->strip[i] != b->strip[i - 1]) |
                     (f->row[i] != f->row[i - 1]) | (i % 128 == 0);
    _Static_assert(SKF_MAX_RUN >= 128, "runs are cut every 128 samples");
    int starts[SKF_KEY_BATCH + 1], runs = 1;
    starts[0] = 0;
    for (int i = 1; i < count; i++) {
        starts[runs] = i;
        runs += differs[i];
    }
    starts[runs] = count;

    for (int r = 0; r < runs; r++) {
        const int i = starts[r], length = starts[r + 1] - i;
        if (!skf_any_weight(block, s->geometry->fov.precision, f->row[i] * block->channels + f->channel[i],
                            length))
            continue;
        f->strips[f->count] = (uint16_t)b->strip[i];
        f->runs[f->count++] = (skf_run){(uint32_t)block_index, f->row[i], f->channel[i], length, b->key[i]};
    }
}

static void list_samples(finder *restrict f, int at, skf_baseline baseline, const double *restrict hz,
                         uint32_t row, uint32_t channel, int count)
{
    for (int i = 0; i < count; i++) {
        f->batch.u[at + i] = baseline.u * hz[i];
        f->batch.v[at + i] = baseline.v * hz[i];
        f->batch.w[at + i] = baseline.w * hz[i];
        f->row[at + i] = row;
        f->channel[at + i] = channel + i;
    }
}

static void find_runs(const sorter *s, finder *f, const skf_row_range *part)
{
    const skf_block *block = &s->sorted->blocks[part->block];
    const skf_fov *fov = &s->geometry->fov;
    int filled = 0;
    f->count = 0;
    for (int64_t row = part->first_row; row < part->end_row; row++) {
        skf_prefetch_weights(block, fov->precision, row);
        if (!skf_row_is_gridded(s->sorted, fov->precision, part->block, row))
            continue;
        const skf_baseline baseline = skf_baseline_of(fov, block, row);
        for (int64_t channel = 0; channel < block->channels;) {
            const int count = (int)skf_min(block->channels - channel, SKF_KEY_BATCH - filled);
            list_samples(f, filled, baseline, block->frequencies + channel, row, channel, count);
            channel += count;
            filled += count;
            if (filled == SKF_KEY_BATCH) {
                cut_runs(s, f, part->block, filled);
                filled = 0;
            }
        }
    }
    if (filled > 0)
        cut_runs(s, f, part->block, filled);
}

/* Turns counts into the place where each one's things start. */
static void counts_to_starts(uint32_t *counts, int64_t length)
{
    uint32_t start = 0;
    for (int64_t i = 0; i < length; i++) {
        const uint32_t count = counts[i];
        counts[i] = start;
        start += count;
    }
}

static void sort_part(void *context, int64_t index, int thread)
{
    sorter *s = context;
    finder *f = &s->finders[thread];
    find_runs(s, f, &s->parts[index]);

    uint32_t *next = s->strip_ends + index * s->strips;
    for (int64_t i = 0; i < f->count; i++)
        next[f->strips[i]]++;
    counts_to_starts(next, s->strips);
    s->part_start[index] = skf_counter_take_many(&s->used, f->count);
    skf_run *out = s->by_part + s->part_start[index];
    for (int64_t i = 0; i < f->count; i++)
        out[next[f->strips[i]]++] = f->runs[i];
}

static const skf_run *runs_in_part(const sorter *s, int64_t part, int64_t strip, int64_t *count)
{
    const uint32_t *ends = s->strip_ends + part * s->strips, first = strip > 0 ? ends[strip - 1] : 0;
    *count = ends[strip] - first;
    return s->by_part + s->part_start[part] + first;
}

static int compare_runs(const void *left, const void *right)
{
    const skf_run *a = left, *b = right;
    const uint32_t of_a[] = {a->key, a->block, a->row, a->channel},
                   of_b[] = {b->key, b->block, b->row, b->channel};
    int i = 0;
    while (i < 3 && of_a[i] == of_b[i])
        i++;
    return (of_a[i] > of_b[i]) - (of_a[i] < of_b[i]);
}

/* Counts a sorted strip's buckets, and writes them if `buckets` is given. */
static int64_t cut_buckets(const sorter *s, int64_t strip, skf_bucket *buckets)
{
    const skf_run *runs = s->sorted->runs;
    const uint32_t levels = skf_count_levels(s->geometry), per_plane = s->geometry->levels_per_plane;
    int64_t count = 0;
    for (int64_t first = s->first_run[strip], end = first; first < s->first_run[strip + 1];
         first = end, count++) {
        const uint32_t key = runs[first].key;
        int samples = 0;
        while (end < s->first_run[strip + 1] && runs[end].key == key && samples < s->bucket_samples)
            samples += runs[end++].count;
        if (buckets)
            buckets[count] = (skf_bucket){
                first, end - first, samples, key / levels, strip, key % levels / per_plane, key % per_plane};
    }
    return count;
}

static void sort_strip(void *context, int64_t strip, int thread)
{
    (void)thread;
    const sorter *s = context;
    skf_run *out = s->sorted->runs + s->first_run[strip];
    const int64_t total = s->first_run[strip + 1] - s->first_run[strip];
    const int64_t keys = (int64_t)s->geometry->bins[SKF_U] * skf_count_levels(s->geometry);
    uint32_t *next = keys <= KEYS_PER_RUN * total && total <= UINT32_MAX ? calloc(keys, sizeof *next) : NULL;

    int64_t count, filled = 0;
    for (int64_t part = 0; part < s->part_count && total > 0; part++, filled += count) {
        const skf_run *runs = runs_in_part(s, part, strip, &count);
        for (int64_t i = 0; i < count; i++)
            if (next)
                next[runs[i].key]++;
            else
                out[filled + i] = runs[i];
    }
    if (next) {
        counts_to_starts(next, keys);
        for (int64_t part = 0; part < s->part_count; part++) {
            const skf_run *runs = runs_in_part(s, part, strip, &count);
            for (int64_t i = 0; i < count; i++)
                out[next[runs[i].key]++] = runs[i];
        }
    } else {
        qsort(out, total, sizeof *out, compare_runs);
    }
    free(next);
    s->first_bucket[strip + 1] = cut_buckets(s, strip, NULL);
}

static void write_buckets(void *context, int64_t strip, int thread)
{
    (void)thread;
    const sorter *s = context;
    cut_buckets(s, strip, s->sorted->buckets + s->first_bucket[strip]);
}

/* Counts the tasks, and writes where they start if there is an array for that. */
static void cut_tasks(skf_sorted *sorted, bool has_towers)
{
    const int overhead = has_towers ? SLAB_OVERHEAD : PATCH_OVERHEAD;
    sorted->task_count = 0;
    for (int64_t bucket = 0; bucket < sorted->bucket_count; sorted->task_count++) {
        for (int64_t work = 0; bucket < sorted->bucket_count && work < TASK_SAMPLES; bucket++)
            work += sorted->buckets[bucket].samples + overhead;
        if (sorted->first_of_task)
            sorted->first_of_task[sorted->task_count + 1] = bucket;
    }
}

static skf_status copy_blocks(skf_sorted *sorted, const skf_block *blocks, int64_t count)
{
    int64_t channels = 0;
    for (int64_t b = 0; b < count; b++)
        channels += blocks[b].channels;
    sorted->blocks = skf_alloc(count, sizeof *blocks);
    sorted->frequencies = skf_alloc(channels + SKF_RUN_GROUP, sizeof(double));
    if (!sorted->blocks || !sorted->frequencies)
        return skf_no_memory("the list of blocks");
    sorted->block_count = count;
    double *next = sorted->frequencies;
    for (int64_t b = 0; b < count; b++) {
        sorted->blocks[b] = blocks[b];
        sorted->blocks[b].frequencies = next;
        for (int64_t channel = 0; channel < blocks[b].channels; channel++)
            *next++ = blocks[b].frequencies[channel];
    }
    return skf_ok();
}

static skf_status open_sorter(sorter *s)
{
    const skf_sorted *sorted = s->sorted;
    s->parts = skf_cut_into_parts(sorted->blocks, sorted->block_count, &s->part_count);
    int64_t samples = 0, largest = 0;
    for (int64_t i = 0; i < s->part_count; i++) {
        const skf_row_range *part = &s->parts[i];
        const int64_t size = (part->end_row - part->first_row) * sorted->blocks[part->block].channels;
        samples += size;
        largest = skf_max(largest, size);
    }
    s->finders = skf_alloc(s->threads, sizeof *s->finders);
    s->by_part = skf_alloc(samples, sizeof(skf_run));
    s->part_start = skf_alloc(s->part_count, sizeof *s->part_start);
    s->strip_ends = skf_alloc(s->part_count * s->strips, sizeof *s->strip_ends);
    s->first_run = skf_alloc(s->strips + 1, sizeof *s->first_run);
    s->first_bucket = skf_alloc(s->strips + 1, sizeof *s->first_bucket);
    bool made = s->parts && s->finders && s->by_part && s->part_start && s->strip_ends && s->first_run &&
                s->first_bucket;
    for (int t = 0; made && t < s->threads; t++) {
        s->finders[t].runs = skf_alloc(largest, sizeof(skf_run));
        s->finders[t].strips = skf_alloc(largest, sizeof(uint16_t));
        made = s->finders[t].runs && s->finders[t].strips;
    }
    return made ? skf_ok() : skf_no_memory("sorting the samples");
}

static void close_sorter(sorter *s)
{
    for (int t = 0; s->finders && t < s->threads; t++) {
        skf_free(s->finders[t].runs);
        skf_free(s->finders[t].strips);
    }
    void *const arrays[] = {s->parts,      s->finders,   s->by_part,     s->part_start,
                            s->strip_ends, s->first_run, s->first_bucket};
    for (int i = 0; i < SKF_COUNT_OF(arrays); i++)
        skf_free(arrays[i]);
}

static skf_status run_sorter(sorter *s, skf_pool *pool)
{
    skf_sorted *sorted = s->sorted;
    SKF_TRY(open_sorter(s));
    skf_pool_for(pool, s->part_count, sort_part, s);

    for (int64_t part = 0; part < s->part_count; part++)
        for (int strip = 0; strip < s->strips; strip++)
            s->first_run[strip + 1] += s->strip_ends[part * s->strips + strip];
    sorted->run_count = s->first_run[s->strips];
    if (!(sorted->runs = skf_alloc(sorted->run_count, sizeof(skf_run))))
        return skf_no_memory("the sorted samples");
    skf_pool_for(pool, s->strips, sort_strip, s);
    skf_free(s->by_part);
    s->by_part = NULL;

    for (int strip = 0; strip < s->strips; strip++)
        s->first_bucket[strip + 1] += s->first_bucket[strip];
    sorted->bucket_count = s->first_bucket[s->strips];
    if (!(sorted->buckets = skf_alloc(sorted->bucket_count, sizeof(skf_bucket))))
        return skf_no_memory("the sorted samples");
    skf_pool_for(pool, s->strips, write_buckets, s);
    for (int64_t i = 1, alike = 1; i < sorted->bucket_count; i++) {
        alike = skf_share_tiles(&sorted->buckets[i], &sorted->buckets[i - 1]) ? alike + 1 : 1;
        sorted->most_sums = skf_max(sorted->most_sums, alike);
    }

    cut_tasks(sorted, skf_has_towers(s->geometry));
    if (!(sorted->first_of_task = skf_alloc(sorted->task_count + 1, sizeof(int64_t))))
        return skf_no_memory("the sorted samples");
    cut_tasks(sorted, skf_has_towers(s->geometry));
    return skf_ok();
}

skf_status skf_sort(skf_sorted *sorted, skf_pool *pool, const skf_geometry *geometry,
                    const skf_kernels *kernels, const skf_block *blocks, const uint8_t *const *resampled,
                    int64_t count)
{
    SKF_TRY(copy_blocks(sorted, blocks, count));
    sorted->resampled = resampled;
    sorter s = {.sorted = sorted,
                .geometry = geometry,
                .kernels = kernels,
                .strips = geometry->bins[SKF_V],
                .threads = skf_pool_threads(pool),
                .bucket_samples = skf_has_towers(geometry) ? SLAB_BUCKET : TILE_BUCKET};
    const skf_status status = run_sorter(&s, pool);
    close_sorter(&s);
    return status;
}

void skf_sorted_free(skf_sorted *sorted)
{
    skf_free(sorted->blocks);
    skf_free(sorted->frequencies);
    skf_free(sorted->runs);
    skf_free(sorted->buckets);
    skf_free(sorted->first_of_task);
    *sorted = (skf_sorted){0};
}

int64_t skf_sorted_bytes(const skf_sorted *sorted)
{
    return sorted->run_count * (int64_t)sizeof(skf_run) + sorted->bucket_count * (int64_t)sizeof(skf_bucket);
}
