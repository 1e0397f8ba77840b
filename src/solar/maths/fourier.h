/* Fourier transforms of square images, and the layout of their spectra.
 *
 * A real image of n x n pixels has a half spectrum of n rows by n/2 + 1 columns. No transform is scaled.
 * Arrays must be aligned as those of an arena are. */
#ifndef SKF_SOLAR_FOURIER_H
#define SKF_SOLAR_FOURIER_H

#include "runtime/arena.h"
#include "solar/maths/complex.h"

typedef struct skf_fourier {
    int n, columns;
    int64_t pixels, bins;
    int64_t bin_stride; /* `bins`, rounded up so that spectra laid end to end stay aligned */
    int rings;
    float *radius; /* [bins] spatial frequency, cycles per pixel */
    int *ring;     /* [bins] the same in steps of 1/n, rounded */
    struct skf_fourier_plans *plans;
} skf_fourier;

/* Before any other use of FFTW's planner, which threads share. */
void skf_fourier_guard_planner(void);

/* Thread-safe. All that it makes, the plans too, belongs to the arena. */
skf_status skf_fourier_init(skf_fourier *fourier, skf_arena *arena, int n);

/* Any number of threads may run these at once. The inverse destroys its spectrum. */
void skf_fourier_forward(const skf_fourier *fourier, float *image, skf_cfloat *spectrum);
void skf_fourier_inverse(const skf_fourier *fourier, skf_cfloat *spectrum, float *image);

/* Complex n x n transforms, with exp(-i...) and exp(+i...). */
void skf_fourier_to_focus(const skf_fourier *fourier, skf_cfloat *pupil, skf_cfloat *focus);
void skf_fourier_to_pupil(const skf_fourier *fourier, skf_cfloat *focus, skf_cfloat *pupil);

/* Two real images as the parts of one complex image go through FFTW three times as fast as they do apart.
 * These give their half spectra from that image's transform, and the reverse. */
void skf_fourier_split(const skf_fourier *fourier, const skf_cfloat *both, skf_cfloat *first,
                       skf_cfloat *second);
void skf_fourier_merge(const skf_fourier *fourier, const skf_cfloat *first, const skf_cfloat *second,
                       skf_cfloat *both);

/* The signed frequency, or lag, at `index` along an axis of n. */
static inline int skf_fourier_signed(int index, int n)
{
    return index <= n / 2 ? index : index - n;
}

/* Multiplies a spectrum so that its image moves by (x, y) pixels. `ramp` is scratch for n + 2 values. */
void skf_fourier_shift(const skf_fourier *fourier, skf_cfloat *spectrum, float x, float y, skf_cfloat *ramp);

/* The mean of `values` [bins] over each ring. */
void skf_fourier_ring_means(const skf_fourier *fourier, const float *values, float *means);

/* A value for each ring, interpolated at a bin. */
float skf_fourier_ring_value(const skf_fourier *fourier, const float *by_ring, int64_t bin);

/* The mean of `power` [bins] where a telescope of this cut-off passes nothing: the white noise. */
float skf_fourier_noise(const skf_fourier *fourier, const float *power, double cutoff);

/* The least even length from `n` up that FFTW transforms quickly. */
int skf_fourier_fast_length(int n);

/* A Tukey window of n samples at `index`: 0 within `margin` of the ends, then rising over `taper`. */
float skf_taper(int index, int n, double margin, double taper);

/* The same on both axes, as an image. */
void skf_taper_image(int n, double margin, double taper, float *window);

#endif
