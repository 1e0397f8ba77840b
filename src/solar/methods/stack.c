/* Lucky imaging (Fried 1978): keep a tile's sharpest frames, align them, and average. */
#include <stdlib.h>
#include <string.h>

#include "solar/methods/spectra.h"

typedef struct ranked_frame {
    float sharpness;
    int frame;
} ranked_frame;

typedef struct stack {
    skf_spectra spectra;
    float *sharpness_band;
    ranked_frame *ranking;
    skf_cfloat *mean;
} stack;

/* The squared gradient, after a smoothing that keeps noise out. */
void skf_sharpness_band(const skf_fourier *fourier, float *band)
{
    const float width = 0.1F; /* cycles per pixel */
    for (int64_t bin = 0; bin < fourier->bins; bin++) {
        const float square = fourier->radius[bin] * fourier->radius[bin];
        band[bin] = square * expf(-square / (2 * width * width));
    }
}

static skf_status prepare(skf_workspace *workspace)
{
    stack *self = workspace->state = SKF_TAKE(&workspace->arena, 1, stack);
    SKF_TRY(skf_arena_status(&workspace->arena, "stacking"));
    self->sharpness_band = SKF_TAKE(&workspace->arena, workspace->fourier.bins, float);
    self->ranking = SKF_TAKE(&workspace->arena, workspace->setup.frames, ranked_frame);
    self->mean = SKF_TAKE(&workspace->arena, workspace->fourier.bins, skf_cfloat);
    SKF_TRY(skf_spectra_init(&self->spectra, &workspace->arena, &workspace->fourier, workspace->setup.frames,
                             SKF_STACK_TAPER));
    skf_sharpness_band(&workspace->fourier, self->sharpness_band);
    return skf_ok();
}

/* Summed by columns first, which vectorises. */
static float measure_sharpness(const stack *self, int frame)
{
    const int64_t columns = self->spectra.fourier->columns;
    const skf_cfloat *spectrum = skf_spectrum(&self->spectra, frame);
    float *restrict sums = memset(self->spectra.image, 0, columns * sizeof(float));
    for (int64_t row = 0; row < self->spectra.fourier->bins; row += columns)
        for (int64_t x = 0; x < columns; x++)
            sums[x] += self->sharpness_band[row + x] * skf_cpower(spectrum[row + x]);
    for (int64_t x = 1; x < columns; x++)
        sums[0] += sums[x];
    return sums[0];
}

static int sharpest_first(const void *a, const void *b)
{
    const ranked_frame *first = a, *second = b;
    if (first->sharpness != second->sharpness)
        return first->sharpness > second->sharpness ? -1 : 1;
    return first->frame - second->frame;
}

static void run(skf_workspace *workspace, const skf_tile_view *tile, float *image, double *estimates)
{
    (void)estimates;
    stack *self = workspace->state;
    skf_spectra_load(&self->spectra, tile);
    /* The whole burst fixes where the tile lies, so that neighbours that keep other frames still meet. */
    skf_spectra_find_steps(&self->spectra, self->spectra.band);
    const int frames = tile->frames, kept = workspace->setup.kept;
    if (kept < frames) {
        for (int frame = 0; frame < frames; frame++)
            self->ranking[frame] = (ranked_frame){measure_sharpness(self, frame), frame};
        qsort(self->ranking, frames, sizeof *self->ranking, sharpest_first);
        for (int place = kept; place < frames; place++)
            self->spectra.states[self->ranking[place].frame].chosen = false;
    }
    skf_spectra_take_steps(&self->spectra);
    skf_spectra_align(&self->spectra, self->spectra.band);

    const float share = 1 / (float)skf_spectra_sum(&self->spectra);
    for (int64_t bin = 0; bin < workspace->fourier.bins; bin++)
        self->mean[bin] = skf_cscale(self->spectra.sum[bin], share);
    skf_spectra_mean_window(&self->spectra, self->spectra.image);
    skf_spectra_image(&self->spectra, self->spectra.image, self->mean, image);
}

const skf_method skf_stack_method = {
    .name = "stack",
    .default_tile = 64,
    .overlap = 0.5,
    .margin = 0.125,
    .mirrors_edges = true,
    .prepare = prepare,
    .run = run,
};
