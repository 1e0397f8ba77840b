#include "solar/maths/match.h"

#include <stdlib.h>
#include <string.h>

#include "runtime/numbers.h"
#include "solar/maths/correlate.h"

enum {
    MOST_STEPS = 4
};

/* The shift is in pixels, and the size in bins. */
typedef struct overlap {
    int64_t bin, x, y;
    int columns, rows;
} overlap;

void skf_matcher_init(skf_matcher *matcher, skf_arena *arena, const skf_fourier *fourier, const float *band,
                      int64_t width, int64_t height)
{
    *matcher = (skf_matcher){
        fourier,
        band,
        width,
        height,
        .across = SKF_TAKE(arena, fourier->n, float),
        .patch = SKF_TAKE(arena, fourier->pixels, float),
        .spectra = {SKF_TAKE(arena, fourier->bins, skf_cfloat), SKF_TAKE(arena, fourier->bins, skf_cfloat)},
    };
}

static float binned(const float *corner, int64_t width, int64_t bin)
{
    float sum = 0;
    for (int64_t y = 0; y < bin; y++)
        for (int64_t x = 0; x < bin; x++)
            sum += corner[y * width + x];
    return sum;
}

/* Of the middle of the overlap, less its mean, under a window. Returns its energy in the band. */
static double transform(skf_matcher *self, const float *image, overlap at, bool has_moved)
{
    const skf_fourier *fourier = self->fourier;
    const int64_t left =
        (self->width - llabs(at.x) - at.columns * at.bin) / 2 + skf_max(has_moved ? at.x : -at.x, 0);
    const int64_t top =
        (self->height - llabs(at.y) - at.rows * at.bin) / 2 + skf_max(has_moved ? at.y : -at.y, 0);
    double sum = 0, known = 0, largest = 0, energy = 0;
    memset(self->patch, 0, fourier->pixels * sizeof(float));
    for (int64_t y = 0; y < at.rows; y++)
        for (int64_t x = 0; x < at.columns; x++) {
            const float value = self->patch[y * fourier->n + x] =
                binned(image + (top + y * at.bin) * self->width + left + x * at.bin, self->width, at.bin);
            if (!isnan(value)) {
                sum += value;
                known++;
                largest = fabsf(value) > largest ? fabsf(value) : largest;
            }
        }
    if (largest == 0)
        return 0;
    const float mean = (float)(sum / known);
    for (int y = 0; y < at.rows; y++) {
        const double down = skf_taper(y, at.rows, 0, at.rows / 4.0) / largest;
        float *row = self->patch + (int64_t)y * fourier->n;
        for (int x = 0; x < at.columns; x++)
            row[x] = isnan(row[x]) ? 0 : (float)((row[x] - mean) * down * self->across[x]);
    }
    skf_fourier_forward(fourier, self->patch, self->spectra[has_moved]);
    for (int64_t bin = 0; bin < fourier->bins; bin++)
        energy += 2 * self->band[bin] * skf_cpower(self->spectra[has_moved][bin]);
    return energy;
}

skf_match skf_match_near(skf_matcher *self, const float *image, const float *reference, int64_t bin,
                         int reach, skf_match guess)
{
    const skf_fourier *fourier = self->fourier;
    skf_match match = guess;
    guess.coefficient = 0;
    for (int step = 0; step < MOST_STEPS; step++) {
        overlap at = {.bin = bin, .x = llround(match.x), .y = llround(match.y)};
        at.columns = (int)skf_min((self->width - llabs(at.x)) / bin, fourier->n);
        at.rows = (int)skf_min((self->height - llabs(at.y)) / bin, fourier->n);
        if (at.columns < 4 || at.rows < 4)
            return guess;
        for (int x = 0; x < at.columns; x++)
            self->across[x] = skf_taper(x, at.columns, 0, at.columns / 4.0);
        const double size = sqrt(transform(self, image, at, true) * transform(self, reference, at, false));
        if (!(size > 0))
            return guess;
        skf_cfloat *product = self->spectra[1];
        for (int64_t i = 0; i < fourier->bins; i++)
            product[i] =
                skf_cscale(skf_cmulc(product[i], self->spectra[0][i]), (float)(self->band[i] / size));
        skf_fourier_inverse(fourier, product, self->patch);
        const skf_peak peak = skf_correlation_peak(self->patch, 1, fourier->n, reach);
        if (peak.height < skf_chance_match(at.columns, at.rows))
            return guess;
        match = (skf_match){(double)at.x + (double)bin * peak.x, (double)at.y + (double)bin * peak.y,
                            peak.height};
        if (fmaxf(fabsf(peak.x), fabsf(peak.y)) < 1.5F)
            break;
    }
    return match;
}
