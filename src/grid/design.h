/* The gridding kernel along one axis.
 *
 * A sample at `offset` cells from the centre of `support` cells is spread over them with weights
 * tap_t(offset). At x cycles per cell, |x| <= 1 / (2 oversampling), the transform of those cells times a
 * correction h(x) should be
 *
 *     h(x) sum_t tap_t exp(2 pi i x (t - (support - 1) / 2)) = exp(2 pi i x offset).
 *
 * h is the inverse of a Kaiser-Bessel window's transform (Jackson et al. 1991). The taps are not that window,
 * but the least-squares solution of this equation, whose error is two to thirty times smaller (as in Ye et
 * al. 2020).
 *
 * A slab, which is one cell thick in w, has a kernel of the same form. All its taps lie inside that cell, at
 * Chebyshev nodes, and h is 1. */
#ifndef SKF_GRID_DESIGN_H
#define SKF_GRID_DESIGN_H

enum {
    SKF_MAX_SUPPORT = 16,
    SKF_MAX_TAP_TERMS = 18,
    SKF_MAX_CORRECTION_TERMS = 32,
};

typedef struct skf_design {
    int support;
    double oversampling;
    double beta;  /* the Kaiser-Bessel shape; 0 for a slab */
    double error; /* in that equation, at the worst offset and x */
    double gain;  /* rms of h, by which rounding errors grow */
    double peak;  /* of h, at the edge */
} skf_design;

/* In order of oversampling, then support. */
extern const skf_design skf_designs[];
extern const int skf_design_count;

/* Of the kernel that does nothing. */
extern const skf_design skf_single_plane;

/* The thickest slab that so many planes give within `error`. */
skf_design skf_slab_design(int planes, double error);

/* In cells from the kernel's centre. */
double skf_tap_position(const skf_design *design, int tap);

/* Polynomials have their highest power first. */
typedef struct skf_gridding_kernel {
    skf_design design;
    int tap_terms, correction_terms;
    double taps[SKF_MAX_TAP_TERMS][SKF_MAX_SUPPORT]; /* in z = 2 offset */
    double correction[SKF_MAX_CORRECTION_TERMS];     /* in z = 2 (2 oversampling x)^2 - 1 */
} skf_gridding_kernel;

void skf_fit_kernel(skf_gridding_kernel *kernel, const skf_design *design);

double skf_kernel_tap(const skf_gridding_kernel *kernel, int tap, double z);

/* h(x) */
double skf_kernel_correction(const skf_gridding_kernel *kernel, double x);

#endif
