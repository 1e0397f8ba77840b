#include "solar/methods/gaps.h"

#include <float.h>
#include <string.h>

#include "runtime/numbers.h"

static bool is_known(float value)
{
    return fabsf(value) <= FLT_MAX;
}

static bool is_whole(const skf_tile_view *tile, int frames, int n)
{
    for (int frame = 0; frame < frames; frame++) {
        int known = 0;
        for (int y = 0; y < n; y++) {
            const float *row = skf_view_row(tile, frame, y);
            for (int x = 0; x < n; x++)
                known += is_known(row[x]);
        }
        if (known < n * n)
            return false;
    }
    return true;
}

/* Of frames that have been copied. Returns the number of pixels that none has. */
static int64_t average_frames(skf_gaps *gaps, const float *frames, int count, int64_t pixels)
{
    float *restrict mean = memset(gaps->mean, 0, pixels * sizeof(float));
    float *restrict counts = memset(gaps->counts, 0, pixels * sizeof(float));
    for (const float *frame = frames; frame < frames + count * pixels; frame += pixels)
        for (int64_t i = 0; i < pixels; i++) {
            mean[i] += is_known(frame[i]) ? frame[i] : 0;
            counts[i] += is_known(frame[i]) ? 1.0F : 0;
        }
    int64_t holes = 0;
    for (int64_t i = 0; i < pixels; i++) {
        holes += counts[i] == 0;
        mean[i] = counts[i] > 0 ? mean[i] / counts[i] : NAN;
    }
    return holes;
}

static float mean_around(const float *image, int n, int x, int y)
{
    float sum = 0, count = 0;
    for (int64_t j = skf_max(y - 1, 0); j < skf_min(y + 2, n); j++)
        for (int64_t i = skf_max(x - 1, 0); i < skf_min(x + 2, n); i++)
            if (!isnan(image[j * n + i])) {
                sum += image[j * n + i];
                count++;
            }
    return count > 0 ? sum / count : NAN;
}

/* Grows the mean into its holes a pixel at a time, so that no step is left for a transform to ring at. */
static void fill_holes(skf_gaps *gaps, int n, int64_t holes)
{
    const int64_t pixels = (int64_t)n * n;
    for (int depth = 0; holes > 0 && holes < pixels; depth++) {
        holes = 0;
        for (int64_t i = 0; i < pixels; i++) {
            const bool is_hole = isnan(gaps->mean[i]);
            gaps->is_void[i] |= is_hole && depth >= SKF_DEEPEST_FILL;
            gaps->grown[i] = is_hole ? mean_around(gaps->mean, n, (int)(i % n), (int)(i / n)) : gaps->mean[i];
            holes += isnan(gaps->grown[i]) != 0;
        }
        memcpy(gaps->mean, gaps->grown, pixels * sizeof(float));
    }
    for (int64_t i = 0; holes == pixels && i < pixels; i++) {
        gaps->is_void[i] = true;
        gaps->mean[i] = 0;
    }
}

skf_status skf_gaps_fill(skf_gaps *gaps, skf_workspace *workspace, skf_tile_view *tile)
{
    const int n = workspace->fourier.n, alike = tile->frames, frames = workspace->setup.channels * alike;
    const int64_t pixels = workspace->fourier.pixels;
    gaps->has_voids = false;
    if (is_whole(tile, frames, n))
        return skf_ok();
    if (!gaps->frames) {
        skf_arena *arena = &workspace->arena;
        gaps->frames = SKF_TAKE(arena, pixels * workspace->setup.channels * workspace->setup.frames, float);
        gaps->mean = SKF_TAKE(arena, pixels, float);
        gaps->counts = SKF_TAKE(arena, pixels, float);
        gaps->grown = SKF_TAKE(arena, pixels, float);
        gaps->is_void = SKF_TAKE(arena, pixels, bool);
        SKF_TRY(skf_arena_status(arena, "a copy of a tile"));
    }
    for (int frame = 0; frame < frames; frame++)
        for (int64_t y = 0; y < n; y++)
            memcpy(gaps->frames + frame * pixels + y * n, skf_view_row(tile, frame, y), n * sizeof(float));

    memset(gaps->is_void, 0, pixels * sizeof(bool));
    for (float *run = gaps->frames; run < gaps->frames + frames * pixels; run += alike * pixels) {
        const int64_t holes = average_frames(gaps, run, alike, pixels);
        fill_holes(gaps, n, holes);
        gaps->has_voids |= holes > 0;
        for (float *frame = run; frame < run + alike * pixels; frame += pixels)
            for (int64_t i = 0; i < pixels; i++) {
                const float own = frame[i], stand_in = gaps->mean[i];
                frame[i] = is_known(own) ? own : stand_in;
            }
    }
    *tile = (skf_tile_view){gaps->frames, n, pixels, alike};
    return skf_ok();
}

void skf_gaps_mark_voids(const skf_gaps *gaps, const skf_workspace *workspace, float *image)
{
    for (int64_t i = 0; gaps->has_voids && i < workspace->fourier.pixels; i++)
        if (gaps->is_void[i])
            image[i] = NAN;
}
