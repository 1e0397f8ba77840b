/* Solar images from bursts of short exposures, reconstructed tile by tile; and bursts to test that on. */
#ifndef SKYFOLD_SOLAR_H
#define SKYFOLD_SOLAR_H

#include <skyfold/context.h>
#include <skyfold/scatter.h>

#define SKF_SOLAR_MIN_TILE 16 /* pixels a side, and so the least frame */
#define SKF_SOLAR_MAX_TILE 4096
#define SKF_SOLAR_FIRST_MODE 4 /* Noll's; focus */
#define SKF_SOLAR_MAX_MODE 120
#define SKF_SOLAR_MAX_AO_MODES 1500
#define SKF_SOLAR_MAX_FRAMES 1000000000 /* of a series; a burst has at most SKF_SCATTER_MAX_FRAMES */

typedef enum skf_solar_method {
    SKF_SOLAR_STACK,     /* the sharpest frames, aligned and averaged */
    SKF_SOLAR_SPECKLE,   /* speckle interferometry */
    SKF_SOLAR_DIVERSITY, /* phase diversity */
} skf_solar_method;

/* Why a frame is left out. */
typedef enum skf_solar_fault {
    SKF_SOLAR_BLANK,
    SKF_SOLAR_SATURATED,
    SKF_SOLAR_SHADED, /* by a cloud's edge, or partly lost */
    SKF_SOLAR_TORN,   /* a part of it lies elsewhere, or it shows another scene */
    SKF_SOLAR_ADRIFT, /* it covers less than a third of the image */
    SKF_SOLAR_FAULTS,
} skf_solar_fault;

/* Frames in memory, which every rank must hold. They stand in wherever the options give `name` for a file. */
typedef struct skf_solar_array {
    const char *name;
    const float *pixels; /* [frames][height][width] */
    int64_t width, height, frames;
} skf_solar_array;

/* Is given each burst's images [height][width] in turn, on rank 0. `narrow` is NULL without a narrow band. */
typedef skf_status skf_solar_receiver(void *context, const float *image, const float *narrow, int64_t width,
                                      int64_t height, int64_t burst, int64_t bursts);

/* Equal on all ranks, but for `threads` and `observer`. Every rank must see the input files. */
typedef struct skf_solar_options {
    size_t size;               /* set by skf_solar_options_init() */
    const char *const *frames; /* FITS or SER files of one frame or many */
    int frame_files;
    const char *const *defocused; /* diversity: a frame for each of `frames`, in the same order */
    int defocused_files;
    const char *dark, *flat; /* NULL for none; many frames are averaged; the flat still holds the dark */
    const char *output;      /* FITS; may be NULL if there is a receiver */
    const char *preview;     /* PNG; may be NULL */
    const char *history;     /* for the header; may be NULL */

    skf_solar_method method;
    int tile;      /* pixels; 0 for the method's default */
    double keep;   /* stack: the fraction of the frames; 0 for a tenth, but at least 8 */
    int last_mode; /* diversity: Noll's */

    /* NaN takes each from the first file's header. Without one there, the obscuration is 0. */
    double wavelength, diameter; /* metres */
    double obscuration;          /* a fraction of the diameter */
    double scale;                /* radians a pixel */
    double defocus;              /* waves, peak to valley; from the first defocused file */

    skf_scatter_mode scatter;
    skf_backend backend;   /* SKF_BACKEND_AUTO takes a GPU for `stack` only */
    int threads;           /* 0 for the rank's cores */
    int64_t memory;        /* bytes for the frames on rank 0's node; 0 for most of what is free */
    skf_observer observer; /* sees the stages "survey", "read", "tiles", "stitch" and "write" */

    int ao_modes; /* speckle: how many modes adaptive optics corrects, tip and tilt included; 0 for none */
    int64_t
        burst; /* frames in each image of an aligned series, which is written as a cube; 0 for one image */

    /* Speckle: frames of a narrow band, one exposed with each of `frames`, and their own files. */
    const char *const *narrow;
    int narrow_files;
    const char *narrow_dark, *narrow_flat, *narrow_output;

    const skf_solar_array *arrays;
    int array_count;
    skf_solar_receiver *receive; /* may be NULL */
    void *receive_context;
} skf_solar_options;

/* One image of a series. */
typedef struct skf_solar_burst {
    int64_t first, used; /* the number of its first frame, and how many are sound */
    double
        time; /* of its middle: seconds since MJD 0, or since the first frame if that has no date; or NaN */
    double x, y; /* how far the scene had moved from the first image, pixels */
    double r0;   /* metres; NaN unless speckle finds it */
} skf_solar_burst;

/* Tiles are listed along rows. NaN stands for a tile with too little structure to tell. For a series, a
 * tile's numbers are means over the bursts. */
typedef struct skf_solar_summary {
    int64_t width, height;
    int64_t frames, frames_used, frames_kept; /* in the files; sound; the most in a tile's mean */
    double largest_shift;                     /* of a whole frame, pixels */
    const skf_scatter_info *scatter;
    const double *centres; /* [tiles][2] x and y, in pixels from 0 */

    const double *r0; /* speckle, else NULL: [tiles] Fried's parameter, metres */
    double median_r0;

    int modes;                      /* diversity, else 0: from SKF_SOLAR_FIRST_MODE up */
    const double *wavefronts;       /* [tiles][modes] radians, the mean over pairs */
    const double *median_wavefront; /* [modes] */

    int64_t left_out[SKF_SOLAR_FAULTS];
    int64_t frames_banded; /* from whose rows or columns offsets were taken off */
    double ao_efficiency;  /* the share of the corrected modes' amplitude that is removed; NaN without any */
    int64_t burst_count;
    const skf_solar_burst *bursts;
} skf_solar_summary;

/* Sets the defaults: stack; modes up to 21; the tree; optics from the header. */
SKF_DECLARE_INIT(skf_solar_options)
#define skf_solar_options_init(options) skf_solar_options_init_sized(options)

/* Writes the image, whole or not at all. Collective. Every rank gets a summary, unless it passes NULL, and
 * frees it with skf_solar_summary_free(). */
SKF_API skf_status skf_solar_reconstruct(skf_team *team, const skf_solar_options *options,
                                         skf_solar_summary **summary);

/* The same in a context. The options' `threads`, `memory` and `observer` must then be 0. */
SKF_API skf_status skf_solar_reconstruct_in(skf_context *context, const skf_solar_options *options,
                                            skf_solar_summary **summary);

/* Accepts NULL. */
SKF_API void skf_solar_summary_free(skf_solar_summary *summary);

typedef struct skf_solar_simulation {
    size_t size; /* set by skf_solar_simulation_init() */
    const char *frames_path;
    const char *defocused_path; /* NULL for no defocused frames */
    const char *truth_path;     /* the scene through a perfect telescope, with r0 and the aberration */
    int64_t width, height, frames;
    double wavelength, diameter; /* metres */
    double obscuration;          /* a fraction of the diameter */
    double scale;                /* radians a pixel; 0 for Nyquist's, wavelength / (2 diameter) */
    double r0;                   /* Fried's parameter, metres; 0 for no seeing */
    double isoplanatic_angle;    /* radians; 0 for the same seeing over the whole field */
    double aberration;           /* radians rms, fixed, in Noll's modes 4 to 21 */
    double defocus;              /* waves, peak to valley */
    double noise;                /* of photons, rms at the mean intensity, which is near 1 */
    uint64_t seed;
    int threads;           /* 0 for the rank's cores */
    skf_observer observer; /* sees progress only */
} skf_solar_simulation;

/* Sets the defaults: 100 frames of 256 x 256; 1 m at 500 nm; r0 of 0.125 m; 4 arcseconds; 0.5% noise. */
SKF_DECLARE_INIT(skf_solar_simulation)
#define skf_solar_simulation_init(simulation) skf_solar_simulation_init_sized(simulation)

/* Collective, though only rank 0 works. The files depend on the seed, and not on the threads. */
SKF_API skf_status skf_solar_simulate(skf_team *team, const skf_solar_simulation *simulation);

#endif
