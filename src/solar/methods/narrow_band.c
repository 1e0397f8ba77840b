#include "solar/methods/narrow_band.h"

#include <string.h>

skf_status skf_narrow_band_init(skf_narrow_band *self, skf_workspace *workspace, double taper)
{
    skf_arena *arena = &workspace->arena;
    const skf_fourier *fourier = &workspace->fourier;
    self->cutoff = workspace->setup.cutoff;
    self->power = SKF_TAKE(arena, fourier->bins, float);
    self->filter = SKF_TAKE(arena, fourier->rings, float);
    self->object = SKF_TAKE(arena, fourier->bins, skf_cfloat);
    return skf_spectra_init(&self->spectra, arena, fourier, workspace->setup.frames, taper);
}

/* Sets self->object to <N B*> / sqrt <|B|^2>, in which the narrow band's noise stays white. Returns its
 * power. */
static float match_frames(skf_narrow_band *self, const skf_broad_band *broad)
{
    const skf_fourier *fourier = self->spectra.fourier;
    const float share = 1 / (float)self->spectra.frames;
    skf_cfloat *restrict cross = memset(self->object, 0, fourier->bins * sizeof *cross);
    float *restrict power = memset(self->power, 0, fourier->bins * sizeof *power);
    for (int frame = 0; frame < self->spectra.frames; frame++) {
        const skf_cfloat *own = skf_spectrum(&self->spectra, frame),
                         *theirs = skf_spectrum(broad->spectra, frame);
        for (int64_t bin = 0; bin < fourier->bins; bin++) {
            cross[bin] = skf_cadd(cross[bin], skf_cmulc(own[bin], theirs[bin]));
            power[bin] += share * skf_cpower(own[bin]);
        }
    }
    for (int64_t bin = 0; bin < fourier->bins; bin++) {
        const float broad_power = broad->moments->power[bin];
        cross[bin] = skf_cscale(cross[bin], broad_power > 0 ? share / sqrtf(broad_power) : 0);
    }
    return share * skf_fourier_noise(fourier, power, self->cutoff);
}

/* Wiener's filter, and what makes up for the noise in the broad band's power. */
static void design_filter(skf_narrow_band *self, const skf_moments *broad, float noise)
{
    const skf_fourier *fourier = self->spectra.fourier;
    for (int64_t bin = 0; bin < fourier->bins; bin++)
        self->power[bin] = skf_cpower(self->object[bin]);
    skf_fourier_ring_means(fourier, self->power, self->filter);
    for (int ring = 0; ring < fourier->rings; ring++) {
        const float power = self->filter[ring], signal = broad->signal[ring];
        self->filter[ring] =
            power > noise && signal > 0 ? (1 - noise / power) * sqrtf(1 + broad->noise / signal) : 0;
    }
}

void skf_narrow_band_restore(skf_narrow_band *self, const skf_tile_view *tile, const skf_broad_band *broad,
                             float *planes)
{
    skf_spectra *spectra = &self->spectra;
    const skf_fourier *fourier = spectra->fourier;
    const skf_tile_view twins = skf_view_twins(tile);
    skf_spectra_load(spectra, &twins);
    for (int frame = 0; frame < spectra->frames; frame++)
        spectra->states[frame].step =
            (skf_peak){broad->spectra->states[frame].x, broad->spectra->states[frame].y, 0};
    skf_spectra_take_steps(spectra);
    if (broad->factors)
        design_filter(self, broad->moments, match_frames(self, broad));

    const float share = 1 / (float)skf_spectra_sum(spectra);
    for (int64_t bin = 0; bin < fourier->bins; bin++) {
        spectra->sum[bin] = skf_cscale(spectra->sum[bin], share);
        if (broad->factors)
            self->object[bin] = skf_cscale(skf_cmul(self->object[bin], broad->factors[bin]),
                                           skf_fourier_ring_value(fourier, self->filter, bin));
        else
            self->object[bin] = spectra->sum[bin];
    }
    skf_spectra_image(spectra, broad->windows, self->object, planes);
    skf_spectra_image(spectra, broad->windows, spectra->sum, planes + fourier->pixels);
}
