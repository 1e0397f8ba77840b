/* The means and variances of a tile's spectra, once its frames are aligned. */
#ifndef SKF_SOLAR_MOMENTS_H
#define SKF_SOLAR_MOMENTS_H

#include "solar/methods/spectra.h"

typedef struct skf_moments {
    skf_cfloat *mean;         /* [bins] <F> */
    float *power;             /* [bins] <|F|^2> */
    float noise;              /* the part of that power which is white noise */
    float *coherent, *signal; /* [rings] |<F>|^2 and <|F|^2>, less what chance and noise add to each */
    float *across;  /* [rings] the part of their difference that lies across <F>, and so is of phase */
    float wander;   /* the share of each ring's power that varies because the window moves with its frame */
    float *weights; /* [bins] scratch */
} skf_moments;

/* The caller checks the arena. */
void skf_moments_init(skf_moments *moments, skf_arena *arena, const skf_fourier *fourier);

/* Aligns two or more frames, with weights in which the object cancels. Then measures them. */
void skf_moments_measure(skf_moments *moments, skf_spectra *spectra, double cutoff);

#endif
