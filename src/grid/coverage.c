#include "grid/coverage.h"

#include <inttypes.h>

#include "runtime/memory.h"

static int64_t rows_per_part(const skf_block *block)
{
    return skf_max(1, SKF_PART_SAMPLES / skf_max(1, block->channels));
}

skf_row_range *skf_cut_into_parts(const skf_block *blocks, int64_t block_count, int64_t *part_count)
{
    int64_t count = 0;
    for (int64_t b = 0; b < block_count; b++)
        count += skf_divide_up(blocks[b].rows, rows_per_part(&blocks[b]));
    skf_row_range *parts = skf_alloc(count, sizeof *parts);
    *part_count = 0;
    for (int64_t b = 0; parts && b < block_count; b++) {
        const int64_t step = rows_per_part(&blocks[b]);
        for (int64_t row = 0; row < blocks[b].rows && blocks[b].channels > 0; row += step)
            parts[(*part_count)++] = (skf_row_range){b, row, skf_min(row + step, blocks[b].rows)};
    }
    return parts;
}

void skf_frequency_range(const skf_block *block, double *least, double *most)
{
    *least = INFINITY;
    *most = 0;
    for (int64_t channel = 0; channel < block->channels; channel++) {
        const double hz = block->frequencies[channel];
        *least = hz < *least ? hz : *least;
        *most = hz > *most ? hz : *most;
    }
}

static skf_status check_block(const skf_block *block)
{
    if (block->rows < 0 || block->rows > SKF_MAX_BLOCK_ROWS)
        return skf_fail(SKF_ERROR_ARGUMENT, "a block has %" PRId64 " rows; it may have 0 to %d", block->rows,
                        SKF_MAX_BLOCK_ROWS);
    if (block->channels < 0 || block->channels > SKF_MAX_CHANNELS)
        return skf_fail(SKF_ERROR_ARGUMENT, "a block has %" PRId64 " channels; it may have 0 to %d",
                        block->channels, SKF_MAX_CHANNELS);
    if ((block->rows > 0 && !block->uvw) || (block->channels > 0 && !block->frequencies))
        return skf_fail(SKF_ERROR_ARGUMENT, "a block lacks its uvw or its frequencies");
    for (int64_t channel = 0; channel < block->channels; channel++)
        if (!(block->frequencies[channel] > 0 && isfinite(block->frequencies[channel])))
            return skf_fail(SKF_ERROR_ARGUMENT,
                            "channel %" PRId64 " has a frequency of %g Hz; it must be positive", channel,
                            block->frequencies[channel]);
    return skf_ok();
}

skf_status skf_check_blocks(const skf_block *blocks, int64_t count)
{
    if (count < 0 || count > UINT32_MAX || (count > 0 && !blocks))
        return skf_fail(SKF_ERROR_ARGUMENT, "cannot take %" PRId64 " blocks from that array", count);
    for (int64_t b = 0; b < count; b++)
        SKF_TRY(check_block(&blocks[b]));
    return skf_ok();
}

typedef struct finding {
    skf_coverage coverage;
    int64_t bad_row; /* or -1 */
} finding;

typedef struct survey {
    const skf_fov *fov;
    const skf_block *blocks;
    const skf_row_range *parts;
    finding *findings;
    skf_occupancy *occupancies; /* by thread */
    double per_wavelength[3];   /* typical bins and slabs */
} survey;

static const skf_coverage nothing = {.least_w = INFINITY};

static void widen(skf_coverage *all, const skf_coverage *more)
{
    all->least_w = more->least_w < all->least_w ? more->least_w : all->least_w;
    all->most_w = more->most_w > all->most_w ? more->most_w : all->most_w;
    all->most_v = more->most_v > all->most_v ? more->most_v : all->most_v;
    all->samples += more->samples;
}

double skf_count_occupied(const skf_occupancy *occupancy)
{
    const double all = 64.0 * SKF_OCCUPANCY_WORDS;
    int64_t set = 0;
    for (int i = 0; i < SKF_OCCUPANCY_WORDS; i++)
        set += occupancy->bits[i] ? __builtin_popcountll(occupancy->bits[i]) : 0;
    return -all * log(fmax(all - (double)set, 1) / all);
}

/* Follows a row through its band, in steps of at most a bin or a slab, but in no more than it has channels.
 */
static void occupy(skf_occupancy *occupancy, const survey *s, skf_baseline b, double least_hz, double most_hz,
                   int64_t channels)
{
    const double per_hz[] = {b.u * s->per_wavelength[SKF_U], b.v * s->per_wavelength[SKF_V],
                             b.w * s->per_wavelength[SKF_W]};
    const double sum = fabs(per_hz[SKF_U]) + fabs(per_hz[SKF_V]) + per_hz[SKF_W];
    const double length = sum * (most_hz - least_hz), far = 0x1p20;
    const int64_t points = length < (double)channels - 1 ? (int64_t)length + 1 : channels;
    const double step = (most_hz - least_hz) / (double)points;
    for (int64_t i = 0; i < points && sum * most_hz < far; i++) {
        uint64_t key = 0;
        for (int axis = SKF_U; axis <= SKF_W; axis++)
            key = key << 21 | (int64_t)(far + per_hz[axis] * (least_hz + ((double)i + 0.5) * step));
        key = (key ^ key >> 29) * 0x9E3779B97F4A7C15U;
        key = (key ^ key >> 32) * 0x9E3779B97F4A7C15U >> 46;
        _Static_assert(SKF_OCCUPANCY_WORDS * 64 == 1 << (64 - 46), "the key picks a bit");
        occupancy->bits[key / 64] |= UINT64_C(1) << key % 64;
    }
}

/* A row counts with all its channels if any has weight, so a run never lies outside the planes. */
static void survey_part(void *context, int64_t index, int thread)
{
    const survey *s = context;
    const skf_row_range *part = &s->parts[index];
    const skf_block *block = &s->blocks[part->block];
    double least_hz, most_hz;
    skf_frequency_range(block, &least_hz, &most_hz);
    finding found = {nothing, -1};
    for (int64_t row = part->first_row; row < part->end_row && found.bad_row < 0; row++) {
        skf_prefetch_weights(block, s->fov->precision, row);
        if (!skf_any_weight(block, s->fov->precision, row * block->channels, block->channels))
            continue;
        const skf_baseline b = skf_baseline_of(s->fov, block, row);
        if (!isfinite((fabs(b.u) + fabs(b.v) + b.w) * most_hz))
            found.bad_row = row;
        widen(&found.coverage, &(skf_coverage){b.w * least_hz, b.w * most_hz, fabs(b.v) * most_hz,
                                               .samples = block->channels});
        if (!s->fov->flat)
            occupy(&s->occupancies[thread], s, b, least_hz, most_hz, block->channels);
    }
    s->findings[index] = found;
}

skf_status skf_find_coverage(skf_pool *pool, const skf_fov *fov, const skf_block *blocks, int64_t count,
                             skf_coverage *coverage, skf_occupancy *occupancy)
{
    *coverage = nothing;
    SKF_TRY(skf_check_blocks(blocks, count));

    int64_t part_count;
    skf_row_range *parts = skf_cut_into_parts(blocks, count, &part_count);
    double least, most;
    skf_fov_depths(fov, &least, &most);
    survey s = {fov,
                blocks,
                parts,
                skf_alloc(part_count, sizeof(finding)),
                skf_alloc(skf_pool_threads(pool), sizeof(skf_occupancy)),
                {2 * skf_half_width(fov, SKF_U) / SKF_TYPICAL_BIN,
                 2 * skf_half_width(fov, SKF_V) / SKF_TYPICAL_BIN, (most - least) / SKF_TYPICAL_SLAB}};
    skf_status status = parts && s.findings && s.occupancies ? skf_ok() : skf_no_memory("the list of rows");
    if (status.code == SKF_OK)
        skf_pool_for(pool, part_count, survey_part, &s);
    for (int64_t i = 0; i < part_count && status.code == SKF_OK; i++) {
        widen(coverage, &s.findings[i].coverage);
        if (s.findings[i].bad_row >= 0)
            status = skf_fail(SKF_ERROR_ARGUMENT, "the uvw of row %" PRId64 " is not finite; mask that row",
                              s.findings[i].bad_row);
    }
    *occupancy = (skf_occupancy){0};
    for (int thread = 0; thread < skf_pool_threads(pool) && s.occupancies; thread++)
        for (int i = 0; i < SKF_OCCUPANCY_WORDS; i++)
            occupancy->bits[i] |= s.occupancies[thread].bits[i];
    skf_free(s.occupancies);
    skf_free(s.findings);
    skf_free(parts);
    return status;
}
