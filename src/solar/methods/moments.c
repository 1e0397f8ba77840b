#include "solar/methods/moments.h"

#include <string.h>

void skf_moments_init(skf_moments *moments, skf_arena *arena, const skf_fourier *fourier)
{
    *moments = (skf_moments){
        .mean = SKF_TAKE(arena, fourier->bins, skf_cfloat),
        .power = SKF_TAKE(arena, fourier->bins, float),
        .coherent = SKF_TAKE(arena, fourier->rings, float),
        .signal = SKF_TAKE(arena, fourier->rings, float),
        .across = SKF_TAKE(arena, fourier->rings, float),
        .weights = SKF_TAKE(arena, fourier->bins, float),
    };
}

static void measure_phases(skf_moments *moments, const skf_spectra *spectra)
{
    const skf_fourier *fourier = spectra->fourier;
    float *restrict squares = memset(moments->weights, 0, fourier->bins * sizeof(float));
    skf_cfloat *direction = spectra->product;
    for (int64_t bin = 0; bin < fourier->bins; bin++)
        direction[bin] = skf_cunit(moments->mean[bin]);
    for (int frame = 0; frame < spectra->frames; frame++) {
        const skf_cfloat *spectrum = skf_spectrum(spectra, frame);
        for (int64_t bin = 0; bin < fourier->bins; bin++) {
            const float across = skf_cmulc(spectrum[bin], direction[bin]).im;
            squares[bin] += across * across;
        }
    }
    skf_fourier_ring_means(fourier, squares, moments->across);
    for (int ring = 0; ring < fourier->rings; ring++)
        moments->across[ring] = moments->across[ring] / (float)(spectra->frames - 1) - moments->noise / 2;
}

static float measure_wander(const skf_spectra *spectra)
{
    double squares = 0;
    for (const skf_frame_state *state = spectra->states; state < spectra->states + spectra->frames; state++)
        squares += state->x * state->x * spectra->steepness[0] + state->y * state->y * spectra->steepness[1];
    return (float)(squares / spectra->frames);
}

static void measure_power(skf_moments *moments, const skf_spectra *spectra)
{
    const skf_fourier *fourier = spectra->fourier;
    const float share = 1 / (float)spectra->frames;
    memset(moments->power, 0, fourier->bins * sizeof(float));
    for (int frame = 0; frame < spectra->frames; frame++) {
        const skf_cfloat *spectrum = skf_spectrum(spectra, frame);
        for (int64_t bin = 0; bin < fourier->bins; bin++)
            moments->power[bin] += share * skf_cpower(spectrum[bin]);
    }
    skf_fourier_ring_means(fourier, moments->power, moments->signal);
}

static void align(skf_moments *moments, skf_spectra *spectra, double cutoff)
{
    const skf_fourier *fourier = spectra->fourier;

    /* Dividing by the power takes the object out. The rest favours the frequencies where the ratio falls. */
    moments->weights[0] = 0;
    for (int64_t bin = 1; bin < fourier->bins; bin++) {
        const double power = skf_fourier_ring_value(fourier, moments->signal, bin);
        const double square = pow(fourier->radius[bin] / cutoff, 2);
        moments->weights[bin] =
            square < 0.64 && power > 1e-20 ? (float)(exp(-square / 0.16) / (square + 0.01) / power) : 0;
    }
    skf_spectra_align(spectra, spectra->band);
    skf_spectra_align(spectra, moments->weights);
}

void skf_moments_measure(skf_moments *moments, skf_spectra *spectra, double cutoff)
{
    const skf_fourier *fourier = spectra->fourier;
    const float share = 1 / (float)spectra->frames;
    measure_power(moments, spectra);
    align(moments, spectra, cutoff);
    skf_spectra_sum(spectra);
    for (int64_t bin = 0; bin < fourier->bins; bin++) {
        moments->mean[bin] = skf_cscale(spectra->sum[bin], share);
        moments->weights[bin] = (skf_cpower(moments->mean[bin]) - share * moments->power[bin]) / (1 - share);
    }
    skf_fourier_ring_means(fourier, moments->weights, moments->coherent);
    moments->noise = skf_fourier_noise(fourier, moments->power, cutoff);
    for (int ring = 0; ring < fourier->rings; ring++)
        moments->signal[ring] -= moments->noise;
    measure_phases(moments, spectra);
    moments->wander = measure_wander(spectra);
}
