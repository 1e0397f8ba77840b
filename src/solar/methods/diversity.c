/* Phase diversity: fit each pair's wavefront (Gonsalves 1982; Loefdahl and Scharmer 1994), then restore one
 * object from all pairs (Paxman, Schulz and Fienup 1992). */
#include <string.h>

#include <skyfold/solar.h>

#include "solar/methods/spectra.h"
#include "solar/methods/wavefront.h"

typedef struct diversity {
    int pairs;
    skf_spectra spectra; /* focused, then defocused; later, each pair's matched spectrum */
    skf_wavefront wavefront;
    float *telescope; /* [bins] the transfer function with no aberration */
    float *passed;    /* [bins] sum of |S|^2 */
    float *signal;    /* [bins] sum of |D|^2, less the noise */
    float *passed_rings, *signal_rings;
    float noise; /* the mean of a focused frame's */
} diversity;

static skf_status prepare(skf_workspace *workspace)
{
    skf_arena *arena = &workspace->arena;
    const skf_fourier *fourier = &workspace->fourier;
    diversity *self = workspace->state = SKF_TAKE(arena, 1, diversity);
    SKF_TRY(skf_arena_status(arena, "phase diversity"));
    self->telescope = SKF_TAKE(arena, fourier->bins, float);
    self->passed = SKF_TAKE(arena, fourier->bins, float);
    self->signal = SKF_TAKE(arena, fourier->bins, float);
    self->passed_rings = SKF_TAKE(arena, fourier->rings, float);
    self->signal_rings = SKF_TAKE(arena, fourier->rings, float);
    SKF_TRY(skf_spectra_init(&self->spectra, &workspace->arena, &workspace->fourier,
                             2 * workspace->setup.frames, SKF_WAVEFRONT_TAPER));
    SKF_TRY(skf_wavefront_init(&self->wavefront, workspace));

    skf_point_image *perfect = &self->wavefront.points[0];
    skf_pupil_image(&self->wavefront.pupil, NULL, perfect);
    for (int64_t bin = 0; bin < fourier->bins; bin++)
        self->telescope[bin] = perfect->transfer[bin].re;
    return skf_ok();
}

/* Replaces the focused spectrum of the pair just fitted by the sum of D S* over its two frames. */
static void match_pair(diversity *self, int pair)
{
    const skf_wavefront *fit = &self->wavefront;
    skf_cfloat *matched = skf_spectrum(&self->spectra, pair);
    for (int64_t bin = 0; bin < self->spectra.fourier->bins; bin++) {
        skf_cfloat sum = {0, 0};
        for (int channel = 0; channel < 2; channel++) {
            const float weight = channel == 0 ? 1 : fit->balance;
            const skf_cfloat frame = fit->frames[channel][bin], transfer = fit->points[channel].transfer[bin];
            sum = skf_cadd(sum, skf_cscale(skf_cmulc(frame, transfer), weight));
            self->passed[bin] += weight * skf_cpower(transfer);
            self->signal[bin] += weight * (skf_cpower(frame) - fit->noise[channel]);
        }
        matched[bin] = sum;
    }
}

/* Fits every pair that shows structure, and leaves those chosen. Returns their number. */
static int fit_pairs(diversity *self, double *mean_coefficients)
{
    skf_wavefront *fit = &self->wavefront;
    const int modes = fit->count - 2;
    double sums[SKF_SOLAR_MAX_MODE] = {0}, noise = 0;
    int fitted = 0;
    memset(self->passed, 0, self->spectra.fourier->bins * sizeof(float));
    memset(self->signal, 0, self->spectra.fourier->bins * sizeof(float));
    for (int pair = 0; pair < self->pairs; pair++) {
        const int partner = self->pairs + pair;
        self->spectra.states[partner].chosen = false;
        self->spectra.states[pair].chosen = skf_wavefront_take(fit, skf_spectrum(&self->spectra, pair),
                                                               skf_spectrum(&self->spectra, partner));
        if (!self->spectra.states[pair].chosen)
            continue;
        double coefficients[SKF_SOLAR_MAX_MODE];
        skf_wavefront_fit(fit, coefficients);
        skf_wavefront_form(fit, coefficients, fit->count);
        match_pair(self, pair);
        for (int i = 0; i < modes; i++)
            sums[i] += coefficients[i + 2];
        noise += fit->noise[0];
        fitted++;
    }
    for (int i = 0; i < modes; i++)
        mean_coefficients[i] = fitted > 0 ? sums[i] / fitted : NAN;
    self->noise = fitted > 0 ? (float)(noise / fitted) : 0;
    return fitted;
}

/* Wiener's estimate of the object, with the object's power taken from the frames ring by ring, as a perfect
 * telescope would see it. */
static void restore(diversity *self, skf_cfloat *matched)
{
    const skf_fourier *fourier = self->spectra.fourier;
    skf_fourier_ring_means(fourier, self->passed, self->passed_rings);
    skf_fourier_ring_means(fourier, self->signal, self->signal_rings);
    for (int64_t bin = 0; bin < fourier->bins; bin++) {
        const float signal = skf_fourier_ring_value(fourier, self->signal_rings, bin);
        const float passed = skf_fourier_ring_value(fourier, self->passed_rings, bin);
        const float divisor = signal > 0 ? self->passed[bin] + self->noise / signal * passed : 0;
        matched[bin] = skf_cscale(matched[bin], divisor > 1e-9F ? self->telescope[bin] / divisor : 0);
    }
}

/* Adds the part of the focused frames that is not in the image: what the window took off, or everything. */
static void add_unrestored(const diversity *self, const skf_tile_view *tile, bool restored, float *image)
{
    const int n = self->spectra.fourier->n;
    for (int pair = 0; pair < self->pairs; pair++) {
        const float level = self->spectra.states[pair].level;
        for (int y = 0; y < n; y++)
            for (int x = 0; x < n; x++) {
                const float value = skf_view_row(tile, pair, y)[x];
                const float window = restored ? self->spectra.window[(int64_t)y * n + x] : 0;
                image[(int64_t)y * n + x] += (value - window * (value - level)) / (float)self->pairs;
            }
    }
}

static void run(skf_workspace *workspace, const skf_tile_view *tile, float *image, double *estimates)
{
    diversity *self = workspace->state;
    const skf_fourier *fourier = &workspace->fourier;
    self->pairs = tile->frames;
    skf_spectra_load(&self->spectra,
                     &(skf_tile_view){tile->pixels, tile->row_stride, tile->frame_stride, 2 * tile->frames});
    const bool restored = fit_pairs(self, estimates) > 0;
    skf_spectra_align(&self->spectra, self->spectra.band);
    skf_spectra_sum(&self->spectra);
    restore(self, self->spectra.sum);
    skf_fourier_inverse(fourier, self->spectra.sum, image);
    for (int64_t pixel = 0; pixel < fourier->pixels; pixel++)
        image[pixel] /= (float)fourier->pixels;
    add_unrestored(self, tile, restored, image);
}

const skf_method skf_diversity_method = {
    .name = "diversity",
    .default_tile = 256,
    .overlap = 0.375,
    .margin = 0.125,
    .needs_optics = true,
    .prepare = prepare,
    .run = run,
};
