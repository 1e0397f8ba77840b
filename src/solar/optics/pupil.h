/* A telescope's aperture on the grid of a Fourier transform, and the images that it forms.
 *
 * The point spread function is |FFT(aperture exp(i phase))|^2, with FFTW's forward sign. */
#ifndef SKF_SOLAR_PUPIL_H
#define SKF_SOLAR_PUPIL_H

#include "solar/maths/fourier.h"

typedef struct skf_pupil_point {
    int column, row;    /* on the grid; both are below `span` */
    float x, y;         /* from the centre, in radii */
    float transmission; /* below 1 where an edge crosses the sample */
} skf_pupil_point;

typedef struct skf_pupil {
    const skf_fourier *fourier;
    double diameter; /* samples */
    int span, count;
    skf_pupil_point *points;
    float normal; /* makes a point spread function sum to 1 */
} skf_pupil;

/* One image of a point, with what a gradient needs afterwards. */
typedef struct skf_point_image {
    skf_cfloat *wave;     /* [pixels] in the pupil; 0 outside the aperture */
    skf_cfloat *field;    /* [pixels] in the focal plane */
    float *spread;        /* [pixels], centred on pixel 0 */
    skf_cfloat *transfer; /* [bins] */
} skf_point_image;

/* `cutoff` is D / lambda in cycles per pixel, at most 1; `obscuration` is a fraction of the diameter. */
skf_status skf_pupil_init(skf_pupil *pupil, skf_arena *arena, const skf_fourier *fourier, double cutoff,
                          double obscuration);

/* The caller checks the arena. */
void skf_point_image_init(skf_point_image *image, skf_arena *arena, const skf_fourier *fourier);

/* `phase` is in radians at each point of the pupil; NULL for a flat wavefront. */
void skf_pupil_image(const skf_pupil *pupil, const float *phase, skf_point_image *image);

/* Given the gradient of a function with respect to image->transfer, which it destroys along with the
 * image's field, sets `by_phase` to the gradient with respect to the phase. `scratch` holds [pixels]. */
void skf_pupil_gradient(const skf_pupil *pupil, skf_point_image *image, skf_cfloat *by_transfer,
                        skf_cfloat *scratch, float *by_phase);

/* Noll's mode at each point of the pupil. */
void skf_pupil_mode(const skf_pupil *pupil, int noll, float *mode);

#endif
