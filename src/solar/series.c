#include "solar/series.h"

#include <stdlib.h>
#include <string.h>

#include "runtime/numbers.h"
#include "solar/maths/correlate.h"
#include "solar/methods/gaps.h"

enum {
    LONGEST_SIDE = 512, /* of a patch */
    LOBES = 4,          /* of Lanczos's kernel */
};

skf_status skf_series_init(skf_series *series, int64_t width, int64_t height)
{
    skf_arena *arena = &series->arena;
    skf_fourier *fourier = &series->fourier;
    int side = (int)skf_min(skf_min(width, height), LONGEST_SIDE);
    while (skf_fourier_fast_length(side) != side)
        side--;
    SKF_TRY(skf_fourier_init(fourier, arena, side));
    series->width = width;
    series->height = height;
    series->previous = SKF_TAKE(arena, width * height, float);
    series->rows = SKF_TAKE(arena, width * height, float);
    series->band = SKF_TAKE(arena, fourier->bins, float);
    series->window = SKF_TAKE(arena, fourier->pixels, float);
    series->patch = SKF_TAKE(arena, fourier->pixels, float);
    for (int i = 0; i < 2; i++)
        series->spectra[i] = SKF_TAKE(arena, fourier->bins, skf_cfloat);
    SKF_TRY(skf_arena_status(arena, "aligning the series"));
    skf_correlation_band(fourier, series->band);
    return skf_ok();
}

/* Both images are read where they overlap, if the second has moved by `x` and `y`. */
typedef struct view {
    int64_t bin, x, y;
} view;

static float binned(const skf_series *series, const float *image, int64_t bin, int64_t left, int64_t top)
{
    float sum = 0;
    for (int64_t y = top; y < top + bin; y++)
        for (int64_t x = left; x < left + bin; x++)
            sum += image[y * series->width + x];
    return sum;
}

/* Of the middle of the overlap, less its mean, under a window, and with an energy of 1 in the band. */
static void transform(skf_series *series, const float *image, view at, bool has_moved, skf_cfloat *spectrum)
{
    const skf_fourier *fourier = &series->fourier;
    const int64_t n = fourier->n, width = series->width - llabs(at.x), height = series->height - llabs(at.y);
    const int columns = (int)skf_min(width / at.bin, n), rows = (int)skf_min(height / at.bin, n);
    const int64_t left = (width - columns * at.bin) / 2 + skf_max(has_moved ? at.x : -at.x, 0);
    const int64_t top = (height - rows * at.bin) / 2 + skf_max(has_moved ? at.y : -at.y, 0);
    double sum = 0, weight = 0, largest = 0, energy = 0;
    for (int64_t i = 0; i < fourier->pixels; i++) {
        const int x = (int)(i % n), y = (int)(i / n);
        const float value = x < columns && y < rows
                                ? binned(series, image, at.bin, left + x * at.bin, top + y * at.bin)
                                : NAN;
        series->window[i] =
            isnan(value) ? 0 : skf_taper(x, columns, 0, columns / 4.0) * skf_taper(y, rows, 0, rows / 4.0);
        series->patch[i] = isnan(value) ? 0 : value;
        sum += (double)series->window[i] * series->patch[i];
        weight += series->window[i];
        largest = fmax(largest, fabsf(series->patch[i]));
    }
    for (int64_t i = 0; i < fourier->pixels; i++)
        series->patch[i] =
            largest > 0 ? (float)(series->window[i] * (series->patch[i] - sum / weight) / largest) : 0;
    skf_fourier_forward(fourier, series->patch, spectrum);
    for (int64_t bin = 0; bin < fourier->bins; bin++)
        energy += 2 * series->band[bin] * skf_cpower(spectrum[bin]);
    for (int64_t bin = 0; bin < fourier->bins; bin++)
        spectrum[bin] = skf_cscale(spectrum[bin], energy > 0 ? (float)(1 / sqrt(energy)) : 0);
}

/* Adds to `shift`, unless the two match no better than noise would. */
static void refine(skf_series *series, const float *image, int64_t bin, int reach, double shift[2])
{
    const skf_fourier *fourier = &series->fourier;
    const view at = {bin, llround(shift[0]), llround(shift[1])};
    skf_cfloat *own = series->spectra[0], *theirs = series->spectra[1];
    transform(series, image, at, true, own);
    transform(series, series->previous, at, false, theirs);
    for (int64_t i = 0; i < fourier->bins; i++)
        own[i] = skf_cscale(skf_cmulc(own[i], theirs[i]), series->band[i]);
    skf_fourier_inverse(fourier, own, series->patch);
    const skf_peak peak = skf_correlation_peak(series->patch, 1, fourier->n, reach);
    if (peak.height > 12.0 / fourier->n) {
        shift[0] = (double)at.x + (double)bin * peak.x;
        shift[1] = (double)at.y + (double)bin * peak.y;
    }
}

/* First the whole field, binned, and then its middle in full. */
void skf_series_follow(skf_series *series, const float *image)
{
    const int n = series->fourier.n;
    const int64_t bin = skf_min(series->width, series->height) / n;
    double shift[2] = {0, 0};
    if (series->has_previous) {
        refine(series, image, bin, n / 3, shift);
        refine(series, image, 1, (int)skf_min(2 * bin, n / 8), shift);
    }
    series->x += shift[0];
    series->y += shift[1];
    memcpy(series->previous, image, series->width * series->height * sizeof(float));
    series->has_previous = true;
}

static void weigh_taps(double fraction, float taps[2 * LOBES])
{
    double values[2 * LOBES], sum = 0;
    for (int tap = 0; tap < 2 * LOBES; tap++) {
        const double angle = M_PI * (tap - LOBES + 1 - fraction);
        sum += values[tap] = angle == 0 ? 1 : LOBES * sin(angle) * sin(angle / LOBES) / (angle * angle);
    }
    for (int tap = 0; tap < 2 * LOBES; tap++)
        taps[tap] = (float)(values[tap] / sum);
}

/* Resamples `lines` rows of `length`, and writes them as columns. */
static void move_rows(const float *from, int64_t lines, int64_t length, double shift, float *to)
{
    const int64_t whole = (int64_t)floor(shift);
    float taps[2 * LOBES];
    weigh_taps(shift - (double)whole, taps);
    for (int64_t line = 0; line < lines; line++, from += length)
        for (int64_t i = 0; i < length; i++) {
            float sum = i + whole < -SKF_DEEPEST_FILL || i + whole >= length + SKF_DEEPEST_FILL ? NAN : 0;
            for (int tap = 0; tap < 2 * LOBES; tap++)
                sum += taps[tap] * from[skf_min(skf_max(i + whole + tap - LOBES + 1, 0), length - 1)];
            to[i * lines + line] = sum;
        }
}

void skf_series_move(skf_series *series, float *image)
{
    if (series->x == 0 && series->y == 0)
        return;
    move_rows(image, series->height, series->width, series->x, series->rows);
    move_rows(series->rows, series->width, series->height, series->y, image);
}
