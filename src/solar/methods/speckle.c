/* Speckle interferometry: r0 from the spectral ratio, amplitudes from the mean power, phases from
 * cross-spectra. */
#include <string.h>

#include "solar/methods/knox_thompson.h"
#include "solar/optics/seeing.h"

typedef struct speckle {
    skf_spectra spectra;
    skf_seeing seeing;
    skf_knox_thompson *phases;
    skf_moments moments;
    float *by_bin;            /* scratch */
    float *coherent, *signal; /* [rings] |<F>|^2 and <|F|^2>, less what noise and chance add to each */
    float *gain, *filter;     /* [rings] */
    skf_cfloat *estimate;
} speckle;

static skf_status prepare(skf_bench *bench)
{
    skf_arena *arena = &bench->arena;
    const skf_fourier *fourier = &bench->fourier;
    speckle *self = bench->state = SKF_TAKE(arena, 1, speckle);
    SKF_TRY(skf_arena_status(arena, "speckle reconstruction"));
    self->moments.mean = SKF_TAKE(arena, fourier->bins, skf_cfloat);
    self->moments.power = SKF_TAKE(arena, fourier->bins, float);
    self->by_bin = SKF_TAKE(arena, fourier->bins, float);
    self->coherent = SKF_TAKE(arena, fourier->rings, float);
    self->signal = SKF_TAKE(arena, fourier->rings, float);
    self->gain = SKF_TAKE(arena, fourier->rings, float);
    self->filter = SKF_TAKE(arena, fourier->rings, float);
    self->estimate = SKF_TAKE(arena, fourier->bins, skf_cfloat);
    /* A Hann window, since any sharper one leaks the large scales over the far weaker small ones. */
    SKF_TRY(skf_spectra_init(&self->spectra, bench, bench->setup.frames, 0.5));
    SKF_TRY(skf_seeing_init(&self->seeing, bench->setup.obscuration));
    return skf_knox_thompson_create(bench, &self->spectra, &self->phases);
}

static void measure_moments(speckle *self, double cutoff)
{
    const skf_fourier *fourier = self->spectra.fourier;
    skf_moments *moments = &self->moments;
    const float share = 1 / (float)skf_spectra_sum(&self->spectra);
    memset(moments->power, 0, fourier->bins * sizeof(float));
    for (int frame = 0; frame < self->spectra.frames; frame++) {
        const skf_cfloat *spectrum = skf_spectrum(&self->spectra, frame);
        for (int64_t bin = 0; bin < fourier->bins; bin++)
            moments->power[bin] += share * skf_cpower(spectrum[bin]);
    }
    moments->noise = skf_fourier_noise(fourier, moments->power, cutoff);

    for (int64_t bin = 0; bin < fourier->bins; bin++) {
        moments->mean[bin] = skf_cscale(self->spectra.sum[bin], share);
        self->by_bin[bin] = (skf_cpower(moments->mean[bin]) - share * moments->power[bin]) / (1 - share);
    }
    skf_fourier_ring_means(fourier, self->by_bin, self->coherent);
    skf_fourier_ring_means(fourier, moments->power, self->signal);
    for (int ring = 0; ring < fourier->rings; ring++)
        self->signal[ring] -= moments->noise;
}

/* The rings from 1 up to this one, excluded, stand above the noise and show the fall of the spectral ratio.
 * Its tail depends on how frames were aligned, and not on the seeing alone. */
static int end_of_fall(const speckle *self, double cutoff)
{
    const double lowest_ratio = 0.3, last = fmin(0.8 * cutoff, 0.5) * self->spectra.fourier->n;
    int ring = 1;
    for (; ring < last && self->signal[ring] > self->moments.noise; ring++)
        if (self->coherent[ring] < lowest_ratio * self->signal[ring])
            return ring + 1;
    return ring;
}

/* Fits |<F>|^2 / <|F|^2>, in which the object cancels (von der Luehe 1984). Returns a place in the seeing
 * tables, or NaN for a tile with no structure. */
static double fit_spectral_ratio(const speckle *self, double cutoff)
{
    const int end = end_of_fall(self, cutoff), divisions = 16;
    double best = NAN, least = INFINITY;
    for (int trial = 0; end > 2 && trial <= (SKF_SEEING_STRENGTHS - 1) * divisions; trial++) {
        const double place = (double)trial / divisions;
        double misfit = 0;
        for (int ring = 1; ring < end; ring++) {
            const double frequency = ring / (cutoff * self->spectra.fourier->n);
            const double mean = skf_seeing_at(self->seeing.centred, place, frequency);
            const double ratio = mean * mean / skf_seeing_at(self->seeing.speckle, place, frequency);
            misfit += pow(self->coherent[ring] / self->signal[ring] - ratio, 2);
        }
        if (misfit < least) {
            least = misfit;
            best = place;
        }
    }
    return best;
}

/* The gain takes the root of the mean power to the amplitude that a perfect telescope would see. The filter
 * is Wiener's, for an estimate whose squared signal-to-noise ratio is N s^2 / (1 + 2 s) when a frame's is s.
 */
static void design_filter(speckle *self, double place, double cutoff)
{
    const speckle *known = self;
    const skf_fourier *fourier = self->spectra.fourier;
    for (int ring = 0; ring < fourier->rings; ring++) {
        const double frequency = ring / (cutoff * fourier->n);
        const double transfer = skf_seeing_at(known->seeing.speckle, place, frequency);
        self->gain[ring] =
            transfer > 0 ? (float)(skf_seeing_row_at(self->seeing.telescope, frequency) / sqrt(transfer)) : 0;

        const double signal = fmaxf(self->signal[ring], 0), noise = self->moments.noise;
        const double wanted = self->spectra.frames * signal * signal;
        self->filter[ring] = wanted > 0 ? (float)(wanted / (wanted + 4 * noise * (noise + 2 * signal))) : 0;
    }
}

/* Labeyrie's amplitudes (1970) on the phases that `estimate` holds. */
static void apply_amplitudes(speckle *self)
{
    const skf_fourier *fourier = self->spectra.fourier;
    for (int64_t bin = 0; bin < fourier->bins; bin++) {
        const float amplitude = sqrtf(fmaxf(self->moments.power[bin] - self->moments.noise, 0));
        const float factor = skf_fourier_ring_value(fourier, self->gain, bin) *
                             skf_fourier_ring_value(fourier, self->filter, bin);
        self->estimate[bin] = skf_cscale(self->estimate[bin], amplitude * factor);
    }
}

static void run(skf_bench *bench, const skf_tile_view *tile, float *image, double *findings)
{
    speckle *self = bench->state;
    const double cutoff = bench->setup.cutoff;
    skf_spectra_load(&self->spectra, tile);
    skf_spectra_align(&self->spectra);
    skf_spectra_align(&self->spectra);
    measure_moments(self, cutoff);

    const double place = fit_spectral_ratio(self, cutoff);
    findings[0] = 1 / skf_seeing_strength(place);
    if (isnan(place)) {
        skf_spectra_image(&self->spectra, self->moments.mean, image);
        return;
    }
    design_filter(self, place, cutoff);
    skf_knox_thompson_solve(self->phases, &self->moments, self->estimate);
    apply_amplitudes(self);
    skf_spectra_image(&self->spectra, self->estimate, image);
}

const skf_method skf_speckle_method = {
    .name = "speckle",
    .default_tile = 128,
    .overlap = 0.625,
    .margin = 0.25,
    .needs_optics = true,
    .mirrors_edges = true,
    .prepare = prepare,
    .run = run,
};
