#include "grid/resample.h"

#include <string.h>

#include "runtime/arrays.h"
#include "runtime/memory.h"

enum {
    CLASSES = SKF_ROW_CLASSES,
    LEAST_ROWS =
        4096, /* in the mean for a band, over all ranks: with fewer, skeletons cost more than they save */
    BANDS_SEARCHED = 64,
};

/* A row is resampled if that leaves at most this share of its unflagged samples. */
static const double most_kept = 0.85;

/* Across a group of channels, the fringes of a class make up to this many turns either way. */
static double turns_of_class(int c)
{
    return 1.25 * c - 0.75;
}

/* Blocks that share their frequencies. Their channels are cut into groups, each with its own skeletons. */
typedef struct skf_band_classes {
    const skf_block *first;
    int64_t rows;
    int groups;
    double widest;               /* of the groups, in Hz */
    int64_t least_live[CLASSES]; /* samples in a row that is worth resampling */
    int64_t class_rows[CLASSES];
    skf_block *kept[CLASSES];
    skf_skeleton *skeletons; /* [CLASSES][groups] */
} band;

typedef struct skf_resampled_part {
    skf_row_range range;
    band *band;
    uint8_t *classes; /* of the block's rows */
    uint32_t *rows;   /* that are resampled, by class */
    int32_t counts[CLASSES];
    int64_t first_kept[CLASSES]; /* row in the class's block */
} part;

static skf_block group_of(const band *b, int group)
{
    const int64_t first = skf_part_start(b->first->channels, b->groups, group);
    return (skf_block){.channels = skf_part_start(b->first->channels, b->groups, group + 1) - first,
                       .frequencies = b->first->frequencies + first};
}

static band *find_band(skf_resampling *r, const skf_block *block)
{
    for (band *b = r->bands + skf_max(0, r->band_count - BANDS_SEARCHED); b < r->bands + r->band_count; b++)
        if (b->first->channels == block->channels && b->rows + block->rows <= SKF_MAX_BLOCK_ROWS &&
            memcmp(b->first->frequencies, block->frequencies, block->channels * sizeof(double)) == 0) {
            b->rows += block->rows;
            return b;
        }
    band *b = &r->bands[r->band_count++];
    *b = (band){block, block->rows, .groups = (int)skf_divide_up(block->channels, SKF_MOST_RESAMPLED)};
    for (int group = 0; group < b->groups; group++) {
        const skf_block channels = group_of(b, group);
        double least, most;
        skf_frequency_range(&channels, &least, &most);
        b->widest = fmax(b->widest, most - least);
    }
    for (int c = 1; c < CLASSES; c++)
        b->least_live[c] = (int64_t)(b->groups * skf_guess_kept(turns_of_class(c), r->error) / most_kept);
    return b;
}

static void classify_part(void *context, int64_t index, int thread)
{
    (void)thread;
    const skf_resampling *r = context;
    part *p = &r->parts[index];
    const skf_block *block = &r->blocks[p->range.block];
    const band *b = p->band;
    if (r->samples / r->band_count / block->channels < LEAST_ROWS)
        return;
    double least, most;
    skf_fov_depths(r->fov, &least, &most);
    const double reach[] = {skf_half_width(r->fov, SKF_U), skf_half_width(r->fov, SKF_V), most - least};
    const double step = turns_of_class(2) - turns_of_class(1);
    for (int64_t row = p->range.first_row; row < p->range.end_row; row++) {
        skf_prefetch_weights(block, r->fov->precision, row);
        const skf_baseline baseline = skf_baseline_of(r->fov, block, row);
        const double delay =
            fabs(baseline.u) * reach[SKF_U] + fabs(baseline.v) * reach[SKF_V] + baseline.w * reach[SKF_W];
        const double place = (delay * b->widest - turns_of_class(0)) / step + 1;
        const int c = place < CLASSES ? (int)place : 0; /* a flagged row's uvw may be NaN */
        if (c && skf_has_weights(block, r->fov->precision, row, b->least_live[c]))
            p->counts[p->classes[row] = (uint8_t)c]++;
    }
}

/* Finds the band of each block that has enough channels to lose any, and the class of each of its rows. */
static skf_status classify(skf_resampling *r)
{
    int64_t count;
    skf_row_range *ranges = skf_cut_into_parts(r->blocks, r->given, &count);
    r->parts = SKF_TAKE(&r->arena, count, part);
    r->bands = SKF_TAKE(&r->arena, r->given, band);
    r->arena.failed |= !ranges;
    const double least_channels = skf_guess_kept(turns_of_class(1), r->error) / most_kept;
    part next = {0};
    for (int64_t i = 0; i < count && !r->arena.failed; i++) {
        const skf_block *block = &r->blocks[ranges[i].block];
        if ((double)block->channels < least_channels)
            continue;
        if (ranges[i].first_row == 0)
            next = (part){.band = find_band(r, block), .classes = SKF_TAKE(&r->arena, block->rows, uint8_t)};
        next.range = ranges[i];
        r->parts[r->part_count++] = next;
    }
    skf_free(ranges);
    SKF_TRY(skf_arena_status(&r->arena, "resampling"));
    skf_pool_for(r->pool, r->part_count, classify_part, r);
    for (part *p = r->parts; p < r->parts + r->part_count; p++)
        for (int c = 1; c < CLASSES; c++) {
            p->first_kept[c] = p->band->class_rows[c];
            p->band->class_rows[c] += p->counts[c];
        }
    return skf_ok();
}

static double guess_bytes(const skf_resampling *r)
{
    const double sample_bytes = (double)skf_real_bytes(r->fov->precision) * (2 + r->keeps_weights);
    double bytes = 0;
    for (const band *b = r->bands; b < r->bands + r->band_count; b++)
        for (int c = 1; c < CLASSES; c++)
            bytes += (double)b->class_rows[c] * (28 + most_kept * (double)b->least_live[c] * sample_bytes);
    return bytes;
}

typedef struct band_work {
    const skf_resampling *resampling;
    const band *band;
} band_work;

/* The dearest come first. */
static void find_skeleton(void *context, int64_t index, int thread)
{
    (void)thread;
    const band_work *w = context;
    const band *b = w->band;
    const int c = CLASSES - 1 - (int)(index / b->groups), group = (int)(index % b->groups);
    const skf_block channels = group_of(b, group);
    if (b->class_rows[c] > 0)
        skf_find_skeleton(&b->skeletons[c * b->groups + group], channels.frequencies, (int)channels.channels,
                          b->widest > 0 ? turns_of_class(c) / b->widest : 0, w->resampling->error,
                          w->resampling->fov->precision);
}

static skf_status add_kept_block(skf_resampling *r, band *b, int c)
{
    const skf_skeleton *first = b->skeletons + c * b->groups, *end = first + b->groups;
    r->roles[r->block_count] = (skf_block_role){.skeletons = first, .groups = b->groups};
    skf_block *kept = b->kept[c] = &r->blocks[r->block_count++];
    double *frequencies = SKF_TAKE(&r->arena, b->first->channels, double);
    *kept = (skf_block){b->class_rows[c], .frequencies = frequencies};
    for (const skf_skeleton *s = first; s < end; kept->channels += s++->kept) {
        if (!frequencies || !s->matrices[SKF_TO_IMAGE])
            return skf_no_memory("resampling");
        memcpy(frequencies + kept->channels, s->frequencies, s->kept * sizeof(double));
        r->bytes += s->bytes;
    }
    const int64_t samples = kept->rows * kept->channels;
    kept->uvw = SKF_TAKE(&r->arena, 3 * kept->rows, double);
    if (r->keeps_weights)
        kept->weights = skf_arena_take(&r->arena, samples, skf_real_bytes(r->fov->precision), NULL);
    r->kept_samples += samples;
    r->saved_samples += kept->rows * b->first->channels - samples;
    return skf_arena_status(&r->arena, "resampling");
}

/* Runs a kernel on each class and group of a part. `job` has what is the same for all. */
static void for_classes(const skf_resampling *r, const part *p, skf_resampling_job job,
                        void (*kernel)(const skf_resampling_job *job))
{
    const int64_t real_bytes = skf_real_bytes(r->fov->precision);
    const band *b = p->band;
    job.fov = r->fov;
    job.block = &r->blocks[p->range.block];
    job.rows = p->rows;
    for (int c = 1; c < CLASSES && p->rows; job.rows += p->counts[c++]) {
        const skf_block *kept = b->kept[c];
        job.row_count = p->counts[c];
        int64_t first = job.row_count ? p->first_kept[c] * kept->channels : 0;
        for (int group = 0; group < b->groups && job.row_count; group++, first += job.kept) {
            const skf_skeleton *s = &b->skeletons[c * b->groups + group];
            const skf_block channels = group_of(b, group);
            char *values = r->values[kept - r->blocks];
            job.first_channel = channels.frequencies - b->first->frequencies;
            job.channels = (int)channels.channels;
            job.kept = s->kept;
            memcpy(job.matrices, s->matrices, sizeof job.matrices);
            job.kept_frequencies = s->frequencies;
            job.kept_values = values ? values + 2 * first * real_bytes : NULL;
            job.kept_weights = kept->weights ? (char *)kept->weights + first * real_bytes : NULL;
            job.pitch = kept->channels;
            kernel(&job);
        }
    }
}

/* Lists a part's rows by class, and gives the kept blocks their uvw and weights. */
static void fill_part(void *context, int64_t index, int thread)
{
    (void)thread;
    const skf_resampling *r = context;
    const part *p = &r->parts[index];
    const double *uvw = r->blocks[p->range.block].uvw;
    int32_t start[CLASSES] = {0}, filled[CLASSES] = {0};
    for (int c = 2; c < CLASSES; c++)
        start[c] = start[c - 1] + p->counts[c - 1];
    for (int64_t row = p->range.first_row; row < p->range.end_row; row++) {
        const int c = p->classes[row];
        if (c == 0)
            continue;
        memcpy((double *)p->band->kept[c]->uvw + 3 * (p->first_kept[c] + filled[c]), uvw + 3 * row,
               3 * sizeof(double));
        p->rows[start[c] + filled[c]++] = (uint32_t)row;
    }
    if (r->keeps_weights)
        for_classes(r, p, (skf_resampling_job){0}, r->kernels->resample);
}

static skf_status list_blocks(skf_resampling *r, const skf_block *blocks, int64_t room)
{
    r->blocks = SKF_TAKE(&r->arena, room, skf_block);
    r->resampled = SKF_TAKE(&r->arena, room, const uint8_t *);
    r->roles = SKF_TAKE(&r->arena, room, skf_block_role);
    r->values = SKF_TAKE(&r->arena, room, void *);
    for (int64_t i = 0; i < r->given && r->blocks; i++)
        r->blocks[i] = blocks[i];
    return skf_arena_status(&r->arena, "the list of blocks");
}

/* classes of rows -> a skeleton for each class -> the kept blocks */
skf_status skf_resampling_open(skf_resampling *r, const skf_block *blocks, int64_t count)
{
    r->given = r->block_count = count;
    SKF_TRY(list_blocks(r, blocks, count));
    if (r->samples >= LEAST_ROWS && r->room > 0)
        SKF_TRY(classify(r));
    const double bytes = guess_bytes(r);
    if (bytes == 0 || bytes > (double)r->room)
        r->part_count = r->band_count = 0;
    else
        SKF_TRY(list_blocks(r, blocks, count + r->band_count * CLASSES));

    for (band *b = r->bands; b < r->bands + r->band_count; b++) {
        if (!(b->skeletons = SKF_TAKE(&r->arena, CLASSES * b->groups, skf_skeleton)))
            return skf_no_memory("resampling");
        skf_pool_for(r->pool, CLASSES * b->groups, find_skeleton, &(band_work){r, b});
        for (int c = 1; c < CLASSES; c++)
            if (b->class_rows[c] > 0)
                SKF_TRY(add_kept_block(r, b, c));
    }
    for (part *p = r->parts; p < r->parts + r->part_count; p++) {
        int64_t rows = 0;
        for (int c = 1; c < CLASSES; c++)
            rows += p->counts[c];
        p->rows = rows > 0 ? SKF_TAKE(&r->arena, rows, uint32_t) : NULL;
        r->resampled[p->range.block] = p->classes;
        r->roles[p->range.block].kept = p->band->kept;
    }
    SKF_TRY(skf_arena_status(&r->arena, "resampling"));
    skf_pool_for(r->pool, r->part_count, fill_part, r);
    r->bytes += r->arena.bytes;
    return skf_ok();
}

void skf_resampling_close(skf_resampling *r)
{
    skf_resampling_rest(r);
    for (const band *b = r->bands; b < r->bands + r->band_count; b++)
        for (int i = 0; i < CLASSES * b->groups && b->skeletons; i++)
            skf_free(b->skeletons[i].matrices[SKF_TO_IMAGE]);
    skf_arena_free(&r->arena);
    *r = (skf_resampling){0};
}

skf_status skf_resampling_wake(skf_resampling *r)
{
    const int64_t sample_bytes = 2 * skf_real_bytes(r->fov->precision);
    char *next = r->kept_values = skf_alloc(r->kept_samples, sample_bytes);
    for (int64_t i = r->given; i < r->block_count && next; i++) {
        r->values[i] = next;
        next += r->blocks[i].rows * r->blocks[i].channels * sample_bytes;
    }
    return next ? skf_ok() : skf_no_memory("the resampled visibilities");
}

void skf_resampling_rest(skf_resampling *r)
{
    skf_free(r->kept_values);
    r->kept_values = NULL;
}

typedef struct pass {
    const skf_resampling *resampling;
    const void *const *values;
    void (*kernel)(const skf_resampling_job *job);
    skf_resampling_job job;
} pass;

static void pass_part(void *context, int64_t index, int thread)
{
    (void)thread;
    const pass *w = context;
    const part *p = &w->resampling->parts[index];
    skf_resampling_job job = w->job;
    job.values = w->values ? (void *)w->values[p->range.block] : NULL;
    for_classes(w->resampling, p, job, w->kernel);
}

void skf_give_values(skf_resampling *r, const void *const *values)
{
    for (int64_t i = 0; i < r->given; i++)
        r->values[i] = values ? (void *)values[i] : NULL;
}

void skf_zero_kept_values(const skf_resampling *r)
{
    skf_copy_array(r->pool, r->kept_values, NULL, 2 * r->kept_samples * skf_real_bytes(r->fov->precision));
}

void skf_resample(const skf_resampling *r, const void *const *values, bool adds_kept)
{
    skf_pool_for(r->pool, r->part_count, pass_part,
                 &(pass){r, values, r->kernels->resample, {.adds_kept = adds_kept}});
}

void skf_interpolate(const skf_resampling *r, void *const *values, bool weighted)
{
    skf_pool_for(r->pool, r->part_count, pass_part,
                 &(pass){r, (const void *const *)values, r->kernels->interpolate, {.weighted = weighted}});
}
