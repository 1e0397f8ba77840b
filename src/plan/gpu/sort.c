/* Brings a load to the device, and sorts it there by gpu/kernels/grid/sort.inc. The host sees only the
 * buckets, never a sample. */
#include "plan/gpu/loads.h"

enum {
    PIECE_SAMPLES = 1 << 14 /* that a group orders by cell */
};

typedef struct sorter {
    skf_loads *loads;
    skf_gpu *gpu;
    skf_gpu_map_word *words;
    int32_t *counts;
    skf_gpu_bucket *pieces;
    int64_t word_count, piece_count;
} sorter;

static void run_step(const sorter *s, int step)
{
    skf_loads *l = s->loads;
    l->scalars.step = step;
    skf_gpu_launch_each(
        s->gpu, SKF_GPU_COMPUTE, l->kernels.sort, skf_divide_up(l->scalars.samples, SKF_GPU_RUN),
        SKF_LOAD_ARGUMENTS(l, l->arrays[SKF_MASK], l->arrays[SKF_RESAMPLED], l->arrays[SKF_BUCKET_MAP],
                           l->arrays[SKF_COUNTS], l->arrays[SKF_WORK]));
}

static skf_status download(const sorter *s, void *to, skf_load_array which, int64_t bytes)
{
    skf_gpu_download(s->gpu, SKF_GPU_COMPUTE, to, s->loads->arrays[which], 0, bytes);
    return skf_gpu_wait(s->gpu, SKF_GPU_COMPUTE);
}

/* Runs a step that fills a zeroed array, and fetches that. */
static skf_status find_out(const sorter *s, int step, skf_load_array which, void *to, int64_t bytes)
{
    if (!to)
        return skf_no_memory("sorting the samples");
    skf_gpu_zero(s->gpu, SKF_GPU_COMPUTE, skf_load_array_of(s->loads, which, bytes), 0, bytes);
    run_step(s, step);
    return download(s, to, which, bytes);
}

static skf_status mark_buckets(sorter *s)
{
    skf_loads *l = s->loads;
    s->word_count =
        skf_divide_up((int64_t)l->scalars.levels * l->scalars.bins[SKF_U] * l->scalars.bins[SKF_V], 32);
    const int64_t bytes = s->word_count * (int64_t)sizeof *s->words;
    s->words = skf_alloc(bytes, 1);
    SKF_TRY(find_out(s, SKF_MARK_BUCKETS, SKF_BUCKET_MAP, s->words, bytes));
    l->bucket_count = 0;
    for (skf_gpu_map_word *word = s->words; word < s->words + s->word_count; word++) {
        word->before = (int32_t)l->bucket_count;
        l->bucket_count += word->occupied ? __builtin_popcount(word->occupied) : 0;
    }
    skf_bus_upload(&l->bus, l->arrays[SKF_BUCKET_MAP], s->words, bytes);
    return skf_ok();
}

/* The inverse of key_of() in the kernels. */
static skf_gpu_bucket bucket_of_key(const skf_gpu_sample_scalars *g, int64_t key)
{
    const int64_t tower = key / g->levels_per_plane, strip = tower / g->bins[SKF_U];
    return (skf_gpu_bucket){.bin = {(int32_t)(tower % g->bins[SKF_U]), (int32_t)(strip % g->bins[SKF_V])},
                            .plane = (int32_t)(strip / g->bins[SKF_V]),
                            .slab = (int32_t)(key % g->levels_per_plane)};
}

/* Also turns the counts into starts. One more bucket marks the end. */
static skf_status list_buckets(sorter *s)
{
    skf_loads *l = s->loads;
    skf_free(l->buckets);
    if (!(l->buckets = skf_alloc(l->bucket_count + 1, sizeof *l->buckets)))
        return skf_no_memory("sorting the samples");
    skf_gpu_bucket *bucket = l->buckets;
    for (int64_t word = 0; word < s->word_count; word++)
        for (uint32_t bits = s->words[word].occupied; bits; bits &= bits - 1, bucket++) {
            const int32_t first = bucket->first;
            int32_t *count = &s->counts[bucket - l->buckets];
            *bucket = bucket_of_key(&l->scalars, 32 * word + __builtin_ctz(bits));
            bucket->count = *count;
            bucket->first = *count = first;
            bucket[1].first = first + bucket->count;
            s->piece_count += skf_divide_up(bucket->count, PIECE_SAMPLES);
        }
    for (int64_t plane = 0, b = 0; plane <= l->problem->geometry.planes; plane++) {
        while (b < l->bucket_count && l->buckets[b].plane < plane)
            b++;
        l->first_of_plane[plane] = b;
    }
    return skf_ok();
}

/* The pieces borrow the buckets' array. */
static skf_status order_cells(sorter *s)
{
    skf_loads *l = s->loads;
    const int64_t bytes = s->piece_count * (int64_t)sizeof *s->pieces;
    skf_gpu_bucket *piece = s->pieces = skf_alloc(bytes, 1), *end = l->buckets + l->bucket_count;
    if (!piece)
        return skf_no_memory("sorting the samples");
    for (const skf_gpu_bucket *b = l->buckets; b < end; b++)
        for (int32_t done = 0; done < b->count; done += PIECE_SAMPLES)
            *piece++ =
                (skf_gpu_bucket){b->first + done, .count = (int32_t)skf_min(PIECE_SAMPLES, b->count - done)};
    skf_bus_upload(&l->bus, skf_load_array_of(l, SKF_BUCKETS, bytes), s->pieces, bytes);
    const skf_gpu_array *order = skf_load_array_of(l, SKF_ORDER, end->first * (int64_t)sizeof(int32_t));
    skf_gpu_launch(s->gpu, SKF_GPU_COMPUTE, l->kernels.order, s->piece_count,
                   SKF_LOAD_ARGUMENTS(l, l->arrays[SKF_BUCKETS], l->arrays[SKF_WORK], order));
    SKF_TRY(download(s, s->pieces, SKF_BUCKETS, bytes));

    piece = s->pieces;
    for (skf_gpu_bucket *b = l->buckets; b < end; b++)
        for (int32_t done = 0; done < b->count; done += PIECE_SAMPLES)
            b->crowd += piece++->crowd;
    skf_bus_upload(&l->bus, l->arrays[SKF_BUCKETS], l->buckets,
                   l->bucket_count * (int64_t)sizeof *l->buckets);
    return skf_gpu_status(s->gpu);
}

/* mark the occupied buckets -> count their samples -> fill them -> order each by cell */
static skf_status sort(sorter *s)
{
    skf_loads *l = s->loads;
    SKF_TRY(mark_buckets(s));
    const int64_t bytes = l->bucket_count * (int64_t)sizeof *s->counts;
    s->counts = skf_alloc(bytes, 1);
    SKF_TRY(find_out(s, SKF_COUNT_BUCKETS, SKF_COUNTS, s->counts, bytes));
    SKF_TRY(list_buckets(s));
    skf_bus_upload(&l->bus, l->arrays[SKF_COUNTS], s->counts, bytes);
    run_step(s, SKF_FILL_BUCKETS);
    return order_cells(s);
}

static skf_status sort_load(skf_loads *loads)
{
    sorter s = {loads, .gpu = loads->problem->gpu};
    const skf_status status = sort(&s);
    skf_free(s.words);
    skf_free(s.counts);
    skf_free(s.pieces);
    return status;
}

static skf_status upload_and_sort(skf_loads *l, bool has_tables)
{
    if (!has_tables)
        SKF_TRY(skf_upload_tables(l));
    SKF_TRY(skf_upload_rows(l));
    skf_upload_first_weights(l);
    return sort_load(l);
}

skf_status skf_loads_hold(skf_loads *l, int64_t load)
{
    if (load == l->held)
        return skf_gpu_status(l->problem->gpu);
    const bool has_tables = l->held >= 0;
    l->held = load;
    const skf_status status = upload_and_sort(l, has_tables);
    if (status.code != SKF_OK)
        l->held = -1;
    return status;
}

static skf_status add_buckets(skf_sorted *sorted, const skf_loads *l, int64_t *room)
{
    if (sorted->bucket_count + l->bucket_count > *room) {
        *room = 2 * sorted->bucket_count + l->bucket_count;
        skf_bucket *more = skf_alloc(*room, sizeof *more);
        if (!more)
            return skf_no_memory("the sorted samples");
        if (sorted->buckets)
            memcpy(more, sorted->buckets, sorted->bucket_count * sizeof *more);
        skf_free(sorted->buckets);
        sorted->buckets = more;
    }
    for (const skf_gpu_bucket *b = l->buckets; b < l->buckets + l->bucket_count; b++) {
        sorted->buckets[sorted->bucket_count++] =
            (skf_bucket){.samples = b->count, b->bin[SKF_U], b->bin[SKF_V], b->plane, b->slab};
        sorted->most_sums = skf_max(sorted->most_sums, b->crowd / SKF_GPU_SHARE);
    }
    return skf_ok();
}

/* Backwards, so that a call finds its first load there. */
skf_status skf_loads_survey(skf_loads *l)
{
    int64_t room = 0;
    for (int64_t load = l->count - 1; load >= 0; load--) {
        SKF_TRY(skf_loads_hold(l, load));
        SKF_TRY(add_buckets(&l->problem->sorted, l, &room));
        l->most_buckets = skf_max(l->most_buckets, l->bucket_count);
    }
    return skf_ok();
}
