/* Speckle interferometry: the seeing from the spectra's variances, amplitudes from the mean power (Labeyrie
 * 1970) and its transfer function (Korff 1973), phases from cross-spectra (Knox and Thompson 1974). */
#include "solar/methods/knox_thompson.h"
#include "solar/methods/narrow_band.h"
#include "solar/methods/variances.h"
#include "solar/optics/seeing.h"

typedef struct speckle {
    skf_spectra spectra;
    skf_seeing seeing;
    skf_knox_thompson *phases;
    skf_moments moments;
    skf_point_bursts *points;
    skf_narrow_band narrow;
    float *gain, *filter; /* [rings] */
    float *windows;       /* [pixels] */
    skf_cfloat *object;
} speckle;

static skf_status prepare(skf_workspace *workspace)
{
    skf_arena *arena = &workspace->arena;
    const skf_fourier *fourier = &workspace->fourier;
    speckle *self = workspace->state = SKF_TAKE(arena, 1, speckle);
    SKF_TRY(skf_arena_status(arena, "speckle reconstruction"));
    skf_moments_init(&self->moments, arena, fourier);
    self->gain = SKF_TAKE(arena, fourier->rings, float);
    self->filter = SKF_TAKE(arena, fourier->rings, float);
    self->windows = SKF_TAKE(arena, fourier->pixels, float);
    self->object = SKF_TAKE(arena, fourier->bins, skf_cfloat);
    /* A Hann window, since any sharper one leaks the large scales over the far weaker small ones. */
    const double taper = 0.5;
    SKF_TRY(skf_spectra_init(&self->spectra, arena, fourier, workspace->setup.frames, taper));
    if (workspace->setup.channels > 1)
        SKF_TRY(skf_narrow_band_init(&self->narrow, workspace, taper));
    if (!workspace->setup.ao_modes)
        SKF_TRY(skf_seeing_init(&self->seeing, workspace->setup.obscuration));
    SKF_TRY(skf_point_bursts_create(workspace, &self->points));
    return skf_knox_thompson_create(workspace, &self->spectra, &self->phases);
}

static skf_status start(skf_workspace *workspace, skf_team *team)
{
    return skf_point_bursts_start(((speckle *)workspace->state)->points, team,
                                  skf_first_guess(&workspace->setup));
}

/* Takes the root of the mean power to the amplitude that a perfect telescope would see. */
static double gain_at(speckle *self, const skf_method_setup *setup, skf_conditions conditions,
                      double frequency)
{
    if (frequency == 0 || frequency >= 1)
        return frequency == 0;
    if (setup->ao_modes)
        return exp(exp(skf_point_curve(self->points, conditions, SKF_CURVE_SPECKLE, fmin(frequency, 0.9))) /
                   2);
    const double transfer = skf_seeing_speckle(&self->seeing, 2 * conditions.strength, frequency);
    return transfer > 0 ? skf_seeing_telescope(&self->seeing, frequency) / sqrt(transfer) : 0;
}

/* The filter is Wiener's, for an estimate whose squared signal-to-noise ratio is N s^2 / (1 + 2 s) when a
 * frame's is s. */
static void design_filter(speckle *self, const skf_method_setup *setup, skf_conditions conditions)
{
    const skf_fourier *fourier = self->spectra.fourier;
    for (int ring = 0; ring < fourier->rings; ring++) {
        self->gain[ring] = (float)gain_at(self, setup, conditions, ring / (setup->cutoff * fourier->n));
        const double signal = fmaxf(self->moments.signal[ring], 0), noise = self->moments.noise;
        const double wanted = self->spectra.frames * signal * signal;
        self->filter[ring] = wanted > 0 ? (float)(wanted / (wanted + 4 * noise * (noise + 2 * signal))) : 0;
    }
}

static skf_conditions find_conditions(skf_workspace *workspace, double *estimates)
{
    speckle *self = workspace->state;
    const skf_conditions conditions = skf_fit_variances(workspace, self->points, &self->moments);
    for (int i = 0; i < SKF_SPECKLE_ESTIMATES; i++)
        estimates[i] = NAN;
    if (isnan(conditions.strength))
        return conditions;
    estimates[SKF_SPECKLE_R0] = 1 / skf_seeing_strength(2 * conditions.strength);
    estimates[SKF_SPECKLE_EFFICIENCY] = 1 - skf_residual_share(conditions.correction);
    estimates[SKF_SPECKLE_MISFIT] = skf_variance_misfit(workspace, self->points, &self->moments, conditions);
    for (int step = 0; step < SKF_HALO_STEPS; step++) {
        const double frequency = exp2(step) / SKF_POINT_STEPS;
        estimates[SKF_SPECKLE_HALO + step] =
            log(gain_at(self, &workspace->setup, conditions, frequency)) +
            exp(skf_point_curve(self->points, conditions, SKF_CURVE_RATIO, frequency)) / 2 +
            conditions.warp * frequency * frequency / 2;
    }
    return conditions;
}

/* Sets self->object to what multiplies the amplitude of each bin. */
static void find_object(speckle *self, const skf_method_setup *setup, skf_conditions conditions)
{
    const skf_fourier *fourier = self->spectra.fourier;
    design_filter(self, setup, conditions);
    skf_knox_thompson_solve(self->phases, &self->moments, self->object);
    for (int64_t bin = 0; bin < fourier->bins; bin++)
        self->object[bin] =
            skf_cscale(self->object[bin], skf_fourier_ring_value(fourier, self->gain, bin) *
                                              skf_fourier_ring_value(fourier, self->filter, bin));
}

static void measure(skf_workspace *workspace, const skf_tile_view *tile)
{
    speckle *self = workspace->state;
    skf_spectra_load(&self->spectra, tile);
    skf_moments_measure(&self->moments, &self->spectra, workspace->setup.cutoff);
}

/* A mirror image moves the wrong way, which would hide the little that varies behind adaptive optics. So
 * there the conditions are found without it. A tile with no structure keeps its mean. */
static void run(skf_workspace *workspace, const skf_tile_view *tile, float *image, double *estimates)
{
    speckle *self = workspace->state;
    const skf_fourier *fourier = &workspace->fourier;
    const skf_moments *moments = &self->moments;
    const skf_tile_part *part = &workspace->observed;
    const bool looks_twice = workspace->setup.ao_modes && (part->end[0] - part->first[0] < fourier->n ||
                                                           part->end[1] - part->first[1] < fourier->n);
    if (looks_twice)
        skf_spectra_set_window(&self->spectra, part);
    measure(workspace, tile);
    const skf_conditions conditions = find_conditions(workspace, estimates);
    if (looks_twice) {
        skf_spectra_set_window(&self->spectra, NULL);
        measure(workspace, tile);
    }
    skf_spectra_mean_window(&self->spectra, self->windows);
    const bool restores = !isnan(conditions.strength);
    if (restores)
        find_object(self, &workspace->setup, conditions);
    if (workspace->setup.channels > 1)
        skf_narrow_band_restore(
            &self->narrow, tile,
            &(skf_broad_band){&self->spectra, moments, self->windows, restores ? self->object : NULL},
            image + SKF_SPECKLE_PLANES * fourier->pixels);
    for (int64_t bin = 0; bin < fourier->bins; bin++) {
        const float amplitude = sqrtf(fmaxf(moments->power[bin] - moments->noise, 0));
        self->object[bin] = restores ? skf_cscale(self->object[bin], amplitude) : moments->mean[bin];
    }
    skf_spectra_image(&self->spectra, self->windows, self->object, image);
    skf_spectra_image(&self->spectra, self->windows, moments->mean, image + fourier->pixels);
}

const skf_method skf_speckle_method = {
    .name = "speckle",
    .default_tile = 128,
    .overlap = 0.625,
    .margin = 0.25,
    .needs_optics = true,
    .mirrors_edges = true,
    .prepare = prepare,
    .start = start,
    .run = run,
};
