/* The spectra of a tile's frames, and their alignment with each other. */
#ifndef SKF_SOLAR_SPECTRA_H
#define SKF_SOLAR_SPECTRA_H

#include "solar/maths/correlate.h"
#include "solar/methods/method.h"

typedef struct skf_frame_state {
    float level;   /* the mean under the window, taken off before the transform */
    float x, y;    /* how far alignment has moved it, pixels */
    skf_peak step; /* its next move */
    bool chosen;
} skf_frame_state;

typedef struct skf_spectra {
    const skf_fourier *fourier;
    int frames;
    skf_cfloat *values; /* [frames][bin_stride] */
    skf_frame_state *states;
    float *window; /* [pixels] */
    double window_sum;
    float steepness[2]; /* its squared slope over its square, along x and y */
    double taper;
    skf_cfloat *window_spectrum;
    float *band;                      /* [bins] the usual weights for alignment */
    float *image;                     /* [pixels] scratch */
    skf_cfloat *sum, *product;        /* [bins] scratch */
    skf_cfloat *second;               /* [bins] scratch */
    skf_cfloat *pair, *pair_spectrum; /* [pixels] scratch */
    skf_cfloat *ramp;                 /* [n + 2] scratch */
} skf_spectra;

/* The window rises over `taper`, a fraction of the tile, at each edge. */
skf_status skf_spectra_init(skf_spectra *spectra, skf_arena *arena, const skf_fourier *fourier, int frames,
                            double taper);

/* Narrows the window to a part of the tile, or to all of it if `part` is NULL. */
void skf_spectra_set_window(skf_spectra *spectra, const skf_tile_part *part);

static inline skf_cfloat *skf_spectrum(const skf_spectra *spectra, int frame)
{
    return spectra->values + frame * spectra->fourier->bin_stride;
}

/* Transforms the frames of `tile`, which may be fewer than at first, less their levels and under the window.
 * All become chosen. */
void skf_spectra_load(skf_spectra *spectra, const skf_tile_view *tile);

/* Sets spectra->sum to the sum of the chosen frames, and returns their number. */
int skf_spectra_sum(skf_spectra *spectra);

/* The two halves of what follows. Frames may be dropped from the choice between them. */
void skf_spectra_find_steps(skf_spectra *spectra, const float *band);
void skf_spectra_take_steps(skf_spectra *spectra);

/* Moves each chosen frame onto the mean of the others, keeping their mean position. `band` weighs the bins.
 */
void skf_spectra_align(skf_spectra *spectra, const float *band);

/* Sets `windows` [pixels] to the chosen frames' mean window, as alignment has moved it. */
void skf_spectra_mean_window(skf_spectra *spectra, float *windows);

/* Makes `image` from `spectrum`, which it destroys: an estimate of the chosen frames' mean spectrum. Takes
 * that window off, and puts the level back. */
void skf_spectra_image(const skf_spectra *spectra, const float *windows, skf_cfloat *spectrum, float *image);

/* stack.c, for `stack` on the host and on a device. */
#define SKF_STACK_TAPER 0.25

/* Weights [bins] under which the sum of a frame's power is its sharpness. */
void skf_sharpness_band(const skf_fourier *fourier, float *band);

#endif
