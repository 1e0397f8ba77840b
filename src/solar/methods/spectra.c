#include "solar/methods/spectra.h"

#include <string.h>

#include "gpu/kernels/lucky.h"

enum {
    FLOATS_IN_LINE = 16 /* of the cache */
};

void skf_spectra_set_window(skf_spectra *spectra, const skf_tile_part *part)
{
    const int n = spectra->fourier->n;
    float *lines[] = {spectra->image, spectra->image + n};
    for (int axis = 0; axis < 2; axis++) {
        const int first = part ? part->first[axis] : 0, length = part ? part->end[axis] - first : n;
        float *line = lines[axis], squares = 0, slopes = 0;
        for (int i = 0; i < n; i++) {
            line[i] = skf_taper(i - first, length, 0, spectra->taper * length);
            squares += line[i] * line[i];
            slopes += i > 0 ? (line[i] - line[i - 1]) * (line[i] - line[i - 1]) : 0;
        }
        spectra->steepness[axis] = slopes / squares;
    }
    for (int64_t y = 0; y < n; y++)
        for (int64_t x = 0; x < n; x++)
            spectra->window[y * n + x] = lines[0][x] * lines[1][y];
    skf_fourier_forward(spectra->fourier, spectra->window, spectra->window_spectrum);
    spectra->window_sum = spectra->window_spectrum[0].re;
}

skf_status skf_spectra_init(skf_spectra *spectra, skf_arena *arena, const skf_fourier *fourier, int frames,
                            double taper)
{
    *spectra = (skf_spectra){
        .fourier = fourier,
        .frames = frames,
        .taper = taper,
        .values = SKF_TAKE(arena, frames * fourier->bin_stride, skf_cfloat),
        .states = SKF_TAKE(arena, frames, skf_frame_state),
        .window = SKF_TAKE(arena, fourier->pixels, float),
        .window_spectrum = SKF_TAKE(arena, fourier->bins, skf_cfloat),
        .band = SKF_TAKE(arena, fourier->bins, float),
        .image = SKF_TAKE(arena, fourier->pixels, float),
        .sum = SKF_TAKE(arena, fourier->bins, skf_cfloat),
        .product = SKF_TAKE(arena, fourier->bins, skf_cfloat),
        .second = SKF_TAKE(arena, fourier->bins, skf_cfloat),
        .pair = SKF_TAKE(arena, fourier->pixels, skf_cfloat),
        .pair_spectrum = SKF_TAKE(arena, fourier->pixels, skf_cfloat),
        .ramp = SKF_TAKE(arena, fourier->n + 2, skf_cfloat),
    };
    SKF_TRY(skf_arena_status(arena, "the spectra of a tile"));
    skf_spectra_set_window(spectra, NULL);
    skf_correlation_band(fourier, spectra->band);
    return skf_ok();
}

/* `base` came off before the transform; this takes off the rest of the level. */
static void remove_level(skf_spectra *spectra, int frame, float base)
{
    skf_cfloat *spectrum = skf_spectrum(spectra, frame);
    const float rest = (float)(spectrum[0].re / spectra->window_sum);
    for (int64_t bin = 0; bin < spectra->fourier->bins; bin++)
        spectrum[bin] = skf_csub(spectrum[bin], skf_cscale(spectra->window_spectrum[bin], rest));
    spectra->states[frame] = (skf_frame_state){.level = base + rest, .chosen = true};
}

/* The two may be the same frame. With a pixel's value taken off, a flat frame gives exactly 0. */
static void load_pair(skf_spectra *spectra, const skf_tile_view *tile, int first, int second)
{
    const int64_t n = spectra->fourier->n;
    const skf_cfloat base = {skf_view_row(tile, first, n / 2)[n / 2],
                             skf_view_row(tile, second, n / 2)[n / 2]};
    for (int64_t y = 0; y < n; y++) {
        const float *re = skf_view_row(tile, first, y), *im = skf_view_row(tile, second, y),
                    *window = spectra->window + y * n;
        skf_cfloat *restrict line = spectra->pair + y * n;
        /* Rows are too short and too far apart for the processor to foresee the next pair's. */
        for (int next = first + 2; next < first + 4 && next < spectra->frames; next++)
            for (int64_t x = 0; x < n + FLOATS_IN_LINE - 1; x += FLOATS_IN_LINE)
                __builtin_prefetch(skf_view_row(tile, next, y) + (x < n ? x : n - 1), 0, 2);
        for (int64_t x = 0; x < n; x++)
            line[x] = (skf_cfloat){window[x] * (re[x] - base.re), window[x] * (im[x] - base.im)};
    }
    skf_fourier_to_focus(spectra->fourier, spectra->pair, spectra->pair_spectrum);
    skf_fourier_split(spectra->fourier, spectra->pair_spectrum, skf_spectrum(spectra, first),
                      second > first ? skf_spectrum(spectra, second) : spectra->second);
    remove_level(spectra, first, base.re);
    if (second > first)
        remove_level(spectra, second, base.im);
}

void skf_spectra_load(skf_spectra *spectra, const skf_tile_view *tile)
{
    spectra->frames = tile->frames;
    for (int frame = 0; frame < spectra->frames; frame += 2)
        load_pair(spectra, tile, frame, frame + 1 < spectra->frames ? frame + 1 : frame);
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
static void cross_with_others(const skf_spectra *spectra, const float *band, int frame,
                              skf_cfloat *restrict product)
{
    const skf_cfloat *own = skf_spectrum(spectra, frame);
    for (int64_t bin = 0; bin < spectra->fourier->bins; bin++)
        product[bin] = skf_cscale(skf_cmulc(own[bin], skf_csub(spectra->sum[bin], own[bin])), band[bin]);
}

/* Leaves in each one's step its offset from the others. The two may be the same frame. */
static void measure_pair(skf_spectra *spectra, const float *band, int first, int second)
{
    const skf_fourier *fourier = spectra->fourier;
    cross_with_others(spectra, band, first, spectra->product);
    cross_with_others(spectra, band, second, spectra->second);
    skf_fourier_merge(fourier, spectra->product, spectra->second, spectra->pair_spectrum);
    skf_fourier_to_pupil(fourier, spectra->pair_spectrum, spectra->pair);
    const float *parts = (const float *)spectra->pair;
    spectra->states[first].step = skf_correlation_peak(parts, 2, fourier->n, fourier->n / 4);
    spectra->states[second].step = skf_correlation_peak(parts + 1, 2, fourier->n, fourier->n / 4);
}

/* The first chosen frame from this one on, or the number of frames. */
static int next_chosen(const skf_spectra *spectra, int frame)
{
    while (frame < spectra->frames && !spectra->states[frame].chosen)
        frame++;
    return frame;
}

void skf_spectra_find_steps(skf_spectra *spectra, const float *band)
{
    const int frames = spectra->frames;
    const float chosen = (float)skf_spectra_sum(spectra);
    for (int first = next_chosen(spectra, 0), second; first < frames;
         first = next_chosen(spectra, second + 1)) {
        second = next_chosen(spectra, first + 1);
        measure_pair(spectra, band, first, second < frames ? second : first);
    }
    float mean_x = 0, mean_y = 0;
    for (int frame = next_chosen(spectra, 0); frame < frames; frame = next_chosen(spectra, frame + 1)) {
        mean_x += spectra->states[frame].step.x / chosen;
        mean_y += spectra->states[frame].step.y / chosen;
    }
    for (int frame = next_chosen(spectra, 0); frame < frames; frame = next_chosen(spectra, frame + 1)) {
        const float share = (chosen - 1) / chosen; /* the others come the rest of the way */
        skf_peak *step = &spectra->states[frame].step;
        step->x = share * (mean_x - step->x);
        step->y = share * (mean_y - step->y);
    }
}

void skf_spectra_take_steps(skf_spectra *spectra)
{
    for (int frame = next_chosen(spectra, 0); frame < spectra->frames;
         frame = next_chosen(spectra, frame + 1)) {
        skf_frame_state *state = &spectra->states[frame];
        skf_fourier_shift(spectra->fourier, skf_spectrum(spectra, frame), state->step.x, state->step.y,
                          spectra->ramp);
        state->x += state->step.x;
        state->y += state->step.y;
    }
}

void skf_spectra_align(skf_spectra *spectra, const float *band)
{
    skf_spectra_find_steps(spectra, band);
    skf_spectra_take_steps(spectra);
}

void skf_spectra_mean_window(skf_spectra *spectra, float *windows)
{
    const skf_fourier *fourier = spectra->fourier;
    const size_t bytes = fourier->bins * sizeof(skf_cfloat);
    float chosen = 0;
    memset(spectra->sum, 0, bytes);
    for (int frame = next_chosen(spectra, 0); frame < spectra->frames;
         frame = next_chosen(spectra, frame + 1)) {
        memcpy(spectra->product, spectra->window_spectrum, bytes);
        skf_fourier_shift(fourier, spectra->product, spectra->states[frame].x, spectra->states[frame].y,
                          spectra->ramp);
        add_spectrum(spectra->sum, spectra->product, fourier->bins);
        chosen++;
    }
    skf_fourier_inverse(fourier, spectra->sum, windows);
    for (int64_t pixel = 0; pixel < fourier->pixels; pixel++)
        windows[pixel] = fmaxf(windows[pixel] / chosen, SKF_LUCKY_LEAST_WINDOW * (float)fourier->pixels);
}

void skf_spectra_image(const skf_spectra *spectra, const float *windows, skf_cfloat *spectrum, float *image)
{
    double levels = 0, chosen = 0;
    for (int frame = next_chosen(spectra, 0); frame < spectra->frames;
         frame = next_chosen(spectra, frame + 1)) {
        levels += spectra->states[frame].level;
        chosen++;
    }
    const float level = (float)(levels / chosen);
    skf_fourier_inverse(spectra->fourier, spectrum, image);
    for (int64_t pixel = 0; pixel < spectra->fourier->pixels; pixel++)
        image[pixel] = level + image[pixel] / windows[pixel];
}
