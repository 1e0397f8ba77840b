/* Minor cycles for one set of joined images: Hogbom's algorithm in Clark's rounds, on one scale or several
 * (Offringa and Smirnov 2017). A cleaner holds the PSFs and the room to work in. It serves any number of
 * models in turn, so polarisations that are not joined share one. Nothing here is collective. */
#ifndef SKF_CLEAN_CLEANER_H
#define SKF_CLEAN_CLEANER_H

#include "clean/kernels.h"
#include "clean/restore.h"
#include "clean/spectrum.h"

/* What it points to must outlive the cleaner. */
typedef struct skf_clean_problem {
    const skf_clean_options *options;
    skf_pool *pool;
    int width, height;
    skf_precision precision; /* of the caller's images; minor cycles are in single precision */
    int channels, pols;      /* that are joined */
    const skf_pol *pol_names;
    int64_t channel_step;                /* pixels from one channel of the caller's [channel][pol][y][x] on */
    const double *frequencies, *weights; /* [channels]; a weight of 0 marks a blank one */
    skf_beam beam;
    double resolution; /* the finest fringe, in pixels; far below the beam where short baselines weigh most */
    const uint8_t *mask;                /* [y][x]; 0 where no component may be */
    double zenith_x, zenith_y, horizon; /* the centre and the radius of the sky, in pixels */
    const uint8_t *blank;               /* [y][x], or NULL; 1 where there are no data, and so no noise */
} skf_clean_problem;

static inline bool skf_is_sky(const skf_clean_problem *problem, int x, int y)
{
    const double across = x - problem->zenith_x, up = y - problem->zenith_y;
    return across * across + up * up < problem->horizon * problem->horizon;
}

typedef struct skf_scale {
    double size, sigma; /* pixels */
    double bias;        /* by which its peaks count when a scale is chosen */
    double psf_peak;
    skf_lattice lattice;
    int reach;        /* pixels */
    float *taps;      /* of its Gaussian, that far on either side */
    float *psfs;      /* [channel], convolved twice with the scale's Gaussian */
    float *residuals; /* [pol][channel], convolved once */
    float *factors; /* by which heights count: the bias, less where the noise is high, and 0 outside masks */
    float *peaks;   /* of each span */
    int64_t most_spans; /* that its next round takes; 0 before the first */
    bool is_current;    /* the residuals are */
} skf_scale;

typedef struct skf_cleaner {
    skf_clean_problem problem;
    skf_arena arena;
    const skf_clean_kernels *kernels;
    skf_joining joining;  /* its channels are the deconvolution channels */
    skf_spectral_fit fit; /* over those; it has terms even if components need not follow it */
    double total_weight;
    skf_convolver convolver;

    /* Scale 0 is always there, and has the residuals as they are given, though it may not be cleaned. */
    int first_scale, scale_count;
    skf_scale scales[SKF_MAX_SCALES + 1];

    /* Both are made when a round first needs them. */
    float complex *psf_transforms, *residual_transforms;
    bool has_psf_transforms, has_residual_transforms;
} skf_cleaner;

/* Larger scales are left out, and one of those given must remain. */
static inline double skf_largest_scale(int64_t width, int64_t height)
{
    return (double)(width < height ? width : height) / 2;
}

/* The most that a cleaner takes, whatever the resolution. Only the options and the sizes need be set. */
int64_t skf_cleaner_bytes(const skf_clean_problem *problem);

/* `psfs` is [channel][y][x], and is copied. At least one channel must have weight. Close it also on failure.
 */
skf_status skf_cleaner_open(skf_cleaner *cleaner, const skf_clean_problem *problem, const void *psfs);
void skf_cleaner_close(skf_cleaner *cleaner);

/* Copies the caller's residuals in, and gives their RMS. */
double skf_cleaner_load(skf_cleaner *cleaner, const void *residuals);

/* Copies them back. There must be a deconvolution channel for each output channel. */
void skf_cleaner_store(skf_cleaner *cleaner, void *residuals);

/* Takes components of one scale off the residuals. Each scale then has to be brought up to date. */
void skf_cleaner_subtract(skf_cleaner *cleaner, skf_components components);
void skf_cleaner_update(skf_cleaner *cleaner, skf_scale *scale);

static inline bool skf_follows_power_law(const skf_cleaner *cleaner)
{
    return cleaner->fit.is_logarithmic && cleaner->fit.terms > 1 &&
           cleaner->problem.options->spectral_terms > 0;
}

/* The deconvolution channel of an output channel. */
static inline int skf_joined_channel(const skf_cleaner *cleaner, int channel)
{
    return (int)((int64_t)channel * cleaner->joining.channels / cleaner->problem.channels);
}

/* And its share in that one's mean. */
static inline double skf_share_of_channel(const skf_cleaner *cleaner, int channel)
{
    const double weight = cleaner->problem.weights[channel] / cleaner->total_weight;
    return weight > 0 ? weight / cleaner->fit.weights[skf_joined_channel(cleaner, channel)] : 0;
}

/* The pixel of a scale's lattice point. */
static inline int skf_column_of(const skf_cleaner *cleaner, const skf_scale *scale, int x)
{
    return cleaner->problem.width / 2 + (x - scale->lattice.centre_x) * scale->lattice.stride;
}

static inline int skf_row_of(const skf_cleaner *cleaner, const skf_scale *scale, int y)
{
    return cleaner->problem.height / 2 + (y - scale->lattice.centre_y) * scale->lattice.stride;
}

#endif
