#include "solar/methods/spectra.h"

#include <string.h>

#include "gpu/kernels/lucky.h"

skf_status skf_spectra_init(skf_spectra *spectra, skf_arena *arena, const skf_fourier *fourier, int frames,
                            double taper)
{

    *spectra = (skf_spectra){
        .fourier = fourier,
        .frames = frames,
        .values = SKF_TAKE(arena, frames * fourier->bin_stride, skf_cfloat),
        .states = SKF_TAKE(arena, frames, skf_frame_state),
        .window = SKF_TAKE(arena, fourier->pixels, float),
        .window_spectrum = SKF_TAKE(arena, fourier->bins, skf_cfloat),
        .band = SKF_TAKE(arena, fourier->bins, float),
        .image = SKF_TAKE(arena, fourier->pixels, float),
        .sum = SKF_TAKE(arena, fourier->bins, skf_cfloat),
        .product = SKF_TAKE(arena, fourier->bins, skf_cfloat),
        .ramp = SKF_TAKE(arena, fourier->n, skf_cfloat),
    };
    SKF_TRY(skf_arena_status(arena, "the spectra of a tile"));
    skf_taper_image(fourier->n, 0, taper * fourier->n, spectra->window);
    skf_fourier_forward(fourier, spectra->window, spectra->window_spectrum);
    spectra->window_sum = spectra->window_spectrum[0].re;
    skf_correlation_band(fourier, spectra->band);
    return skf_ok();
}

/* Summed by columns, which vectorises, and about the first pixel, so that a flat frame gives exactly 0. */
static float measure_level(skf_spectra *spectra, const skf_tile_view *tile, int frame)
{
    const int n = spectra->fourier->n;
    const float base = *skf_view_row(tile, frame, 0);
    float *columns = memset(spectra->image, 0, n * sizeof(float));
    for (int y = 0; y < n; y++) {
        const float *row = skf_view_row(tile, frame, y), *window = spectra->window + (int64_t)y * n;
        for (int x = 0; x < n; x++)
            columns[x] += window[x] * (row[x] - base);
    }
    double sum = 0;
    for (int x = 0; x < n; x++)
        sum += columns[x];
    return (float)(base + sum / spectra->window_sum);
}

void skf_spectra_load(skf_spectra *spectra, const skf_tile_view *tile)
{
    const int n = spectra->fourier->n;
    for (int frame = 0; frame < spectra->frames; frame++) {
        const float level = measure_level(spectra, tile, frame);
        for (int y = 0; y < n; y++) {
            const float *row = skf_view_row(tile, frame, y), *window = spectra->window + (int64_t)y * n;
            float *tapered = spectra->image + (int64_t)y * n;
            for (int x = 0; x < n; x++)
                tapered[x] = window[x] * (row[x] - level);
        }
        skf_fourier_forward(spectra->fourier, spectra->image, skf_spectrum(spectra, frame));
        spectra->states[frame] = (skf_frame_state){.level = level, .chosen = true};
    }
}

static void add_spectrum(skf_cfloat *sum, const skf_cfloat *term, int64_t bins)
{
    for (int64_t bin = 0; bin < bins; bin++)
        sum[bin] = skf_cadd(sum[bin], term[bin]);
}

int skf_spectra_sum(skf_spectra *spectra)
{
    int chosen = 0;
    memset(spectra->sum, 0, spectra->fourier->bins * sizeof *spectra->sum);
    for (int frame = 0; frame < spectra->frames; frame++)
        if (spectra->states[frame].chosen) {
            add_spectrum(spectra->sum, skf_spectrum(spectra, frame), spectra->fourier->bins);
            chosen++;
        }
    return chosen;
}

/* The frame is left out of its reference, or its noise would match itself at lag 0. */
static skf_peak measure_offset(skf_spectra *spectra, const float *band, int frame)
{
    const skf_fourier *fourier = spectra->fourier;
    const skf_cfloat *own = skf_spectrum(spectra, frame);
    for (int64_t bin = 0; bin < fourier->bins; bin++)
        spectra->product[bin] =
            skf_cscale(skf_cmulc(own[bin], skf_csub(spectra->sum[bin], own[bin])), band[bin]);
    skf_fourier_inverse(fourier, spectra->product, spectra->image);
    return skf_correlation_peak(spectra->image, fourier->n, fourier->n / 4);
}

void skf_spectra_align(skf_spectra *spectra, const float *band)
{
    const float chosen = (float)skf_spectra_sum(spectra);
    if (chosen < 2)
        return;
    float mean_x = 0, mean_y = 0;
    for (int frame = 0; frame < spectra->frames; frame++) {
        skf_frame_state *state = &spectra->states[frame];
        if (state->chosen) {
            state->offset = measure_offset(spectra, band, frame);
            mean_x += state->offset.x / chosen;
            mean_y += state->offset.y / chosen;
        }
    }
    const float share = (chosen - 1) / chosen; /* the others come the rest of the way */
    for (int frame = 0; frame < spectra->frames; frame++) {
        skf_frame_state *state = &spectra->states[frame];
        if (state->chosen) {
            const float x = share * (mean_x - state->offset.x), y = share * (mean_y - state->offset.y);
            skf_fourier_shift(spectra->fourier, skf_spectrum(spectra, frame), x, y, spectra->ramp);
            state->x += x;
            state->y += y;
        }
    }
}

void skf_spectra_image(skf_spectra *spectra, skf_cfloat *spectrum, float *image)
{
    const skf_fourier *fourier = spectra->fourier;
    const size_t bytes = fourier->bins * sizeof(skf_cfloat);
    skf_fourier_inverse(fourier, spectrum, image);

    double levels = 0, chosen = 0;
    memset(spectra->sum, 0, bytes);
    for (int frame = 0; frame < spectra->frames; frame++) {
        const skf_frame_state *state = &spectra->states[frame];
        if (state->chosen) {
            memcpy(spectra->product, spectra->window_spectrum, bytes);
            skf_fourier_shift(fourier, spectra->product, state->x, state->y, spectra->ramp);
            add_spectrum(spectra->sum, spectra->product, fourier->bins);
            levels += state->level;
            chosen++;
        }
    }
    float *windows = spectra->image;
    skf_fourier_inverse(fourier, spectra->sum, windows);

    const float level = (float)(levels / chosen), least = SKF_LUCKY_LEAST_WINDOW * (float)fourier->pixels;
    for (int64_t pixel = 0; pixel < fourier->pixels; pixel++)
        image[pixel] = level + image[pixel] / fmaxf(windows[pixel] / (float)chosen, least);
}
