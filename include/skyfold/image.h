/* From visibility files to FITS images and back: what `skyfold image` and `skyfold predict` do.
 * docs/imaging.md gives the conventions. Angles are in radians. */
#ifndef SKYFOLD_IMAGE_H
#define SKYFOLD_IMAGE_H

#include <skyfold/clean.h>
#include <skyfold/plan.h>
#include <skyfold/vis.h>

#define SKF_MAX_PARTS 100000 /* output channels, and output intervals */
#define SKF_MFS (-1)         /* in place of an output channel: all of them together */

typedef enum skf_weighting {
    SKF_WEIGHT_NATURAL,
    SKF_WEIGHT_UNIFORM,
    SKF_WEIGHT_BRIGGS,
} skf_weighting;

/* What a prediction does to its column. */
typedef enum skf_column_change {
    SKF_COLUMN_REPLACE,
    SKF_COLUMN_ADD,
    SKF_COLUMN_SUBTRACT,
} skf_column_change;

/* The frame of rest that frequencies are brought to. */
typedef enum skf_spectral_frame {
    SKF_FRAME_OF_INPUT,
    SKF_FRAME_TOPO,
    SKF_FRAME_BARY,
    SKF_FRAME_LSRK,
} skf_spectral_frame;

typedef enum skf_product {
    SKF_PRODUCT_DIRTY,
    SKF_PRODUCT_PSF,
    SKF_PRODUCT_MODEL,
    SKF_PRODUCT_RESIDUAL,
    SKF_PRODUCT_RESTORED,
} skf_product;

/* One image of a run. What it points to lasts only for the call that hands it over. */
typedef struct skf_made_image {
    skf_product product;
    int interval, channel, pol; /* the last counts the run's polarisations, in WSClean's order */
    const void *pixels;         /* [y][x], of the options' precision */
    int64_t bytes;
    const char *header; /* FITS cards, end to end */
    bool is_corrected;  /* for the gains of solutions: a -pb image, which follows the plain one */
} skf_made_image;

/* Nothing that it points to is copied. All but `threads` and the callbacks must be equal on all ranks. */
/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): released fields keep their places */
typedef struct skf_image_options {
    size_t size; /* set by skf_image_options_init() */
    const char *const *inputs;
    int input_count;
    const skf_selection *selection; /* NULL for all of the first field that has rows */
    skf_pol pols[SKF_MAX_POLS];
    int pol_count;                   /* 0 images I, or predicts all that the model has */
    int channels_out, intervals_out; /* 0 images one, or predicts as many as the model has files for */
    const char *model; /* a FITS file, or the prefix of WSClean's model files: to predict, or to subtract */

    /* Predicting only. */
    const char *column;

    /* Imaging only. */
    const char *name;    /* the prefix of the outputs */
    const char *history; /* for the headers; may be NULL */
    bool psf, preview;
    int64_t pixels_x, pixels_y; /* 0 to pick them */
    double scale;               /* 0 to pick it */
    bool span_binms;            /* pick the scale as RICK does: the grid just holds a binMS's -G to G */
    bool shift;                 /* centre the image on shift_ra and shift_dec */
    double shift_ra, shift_dec;
    skf_weighting weighting;
    double robustness;
    bool mf_weighting;     /* count the weights of all output channels together */
    double taper;          /* FWHM; 0 for none */
    double min_uv, max_uv; /* wavelengths; 0 for no limit */

    double epsilon;
    skf_precision precision;
    skf_reduce_mode reduce;
    skf_backend backend;
    int threads;           /* 0 for the rank's cores */
    int64_t memory;        /* the most that this node's ranks hold together; 0 for most of what is free */
    skf_observer observer; /* sees a plan's stages, and "read", "weight" and "write"; when cleaning also
                              "degrid" and "clean" */

    /* Is told, on rank 0, what was picked and what was written. May be NULL. */
    void (*tell)(void *context, const char *line);
    void *tell_context;

    /* Imaging only. A 0 is no limit, taper or filter. */
    double min_uv_metres, max_uv_metres;   /* of sqrt(u^2 + v^2) */
    double min_uvw_metres, max_uvw_metres; /* of sqrt(u^2 + v^2 + w^2) */
    double inner_taper, outer_taper;       /* wavelengths: Tukey tapers up from min_uv, and down to max_uv */
    double rank_filter;                    /* no cell's weight exceeds this many times the mean around it */
    int rank_filter_size;                  /* the side of that window, from 2 to 256 cells; 0 for 16 */

    skf_column_change column_change; /* predicting only */

    /* For skf_image_files() only. */
    const skf_clean_options *clean;      /* NULL for dirty images */
    const char *reuse_psf, *reuse_dirty; /* the prefixes of an earlier run's files; or NULL */
    double beam_major, beam_minor;       /* FWHM */
    double beam_angle;                   /* from north through east */
    double beam_fitting_size; /* the side of the box that the fit looks at, in beams; 0 for all that counts */
    bool has_beam;            /* its axes and angle take the place of a fit to the PSF */
    bool circular_beam;
    bool no_dirty, psf_only;
    bool always_restored; /* write PREFIX-image.fits even if nothing is cleaned */

    /* Spectral lines. A cube that is predicted brings its own frame and planes. */
    double rest_frequency;    /* Hz, for the headers; 0 for the input's, if it has one */
    skf_spectral_frame frame; /* each time step is shifted, and interpolated between its channels */
    bool cube; /* output channels of one width, by default the input's, in one file with a table of beams */

    /* Not for an imager. Is handed each image on rank 0, with `tell_context`; may be NULL. */
    skf_status (*receive)(void *context, const skf_made_image *image);
    bool no_files; /* images go to `receive` alone */

    /* Direction-dependent gains, as in docs/facets.md. Models are then in true flux. */
    const char *facets;          /* a DS9 region file; or NULL */
    const char *selected_facets; /* their names, with commas between; NULL for all */
    const char *solutions;       /* an H5parm, or with commas one for each input; or NULL */
    const char
        *solution_tables; /* with commas; NULL if they follow those after a colon, or are plain to see */
    bool diagonal_visibilities; /* Stokes I takes each hand with its own gain, rather than with their mean */
    bool any_directions; /* a selection that counts as WSClean does allows solutions with more or fewer than
                            facets */
    int psf_cells[2];    /* for skf_image_files(): also write the PSFs of so many fields along x and y */
} skf_image_options;

typedef struct skf_image_result {
    size_t size; /* set by skf_image_result_init() */
    int64_t pixels_x, pixels_y;
    double scale;

    /* Samples, summed over ranks and polarisations. Each that was read counts under one of the others. */
    int64_t read, gridded, autocorrelations, flagged, non_finite, outside_limits, outside_grid;
    double passes; /* how many times over the input was read */

    /* Of the last plan. */
    int64_t grid_x, grid_y;
    int planes, support_uv, support_w, threads;
    skf_reduce_mode reduce;
    skf_backend backend;
    const char *simd;

    int64_t bytes_between_nodes; /* sent by this rank */
    skf_inter_node inter_node;   /* of the last plan */

    /* Of cleaning. Where images are cleaned one by one: the sum, the most, and the worst. */
    int64_t components;
    int major_cycles;
    skf_clean_stop stopped_by;
    /* Of the first polarisation and the last interval, over all channels. */
    double model_flux;                  /* Jy */
    double residual_rms, residual_peak; /* Jy per beam; the peak is the largest absolute value */

    /* Of the last plan, as in skf_plan_info. */
    int64_t plan_samples;
    int64_t tower_slabs;

    int facets; /* in the region file; `plan_samples` is then the sum over them */
} skf_image_result;

/* Sets the defaults: name "skyfold", column "MODEL_DATA", uniform weights, epsilon 1e-4, single precision,
 * and all else 0. */
SKF_DECLARE_INIT(skf_image_options)
#define skf_image_options_init(options) skf_image_options_init_sized(options)
SKF_DECLARE_INIT(skf_image_result)
#define skf_image_result_init(result) skf_image_result_init_sized(result)

/* Images the inputs. Rank 0 writes the files, each whole or not at all.
 * Collective, and fails on all ranks together. `team` may be NULL to work alone, and `result` may be NULL. */
SKF_API skf_status skf_image_files(skf_team *team, const skf_image_options *options,
                                   skf_image_result *result);

/* The same with the team, threads, memory and observer of a context. Those three options must be 0. */
SKF_API skf_status skf_image_files_in(skf_context *context, const skf_image_options *options,
                                      skf_image_result *result);

/* Writes the model's visibilities into a column of each input, which must be a Measurement Set. Likewise. */
SKF_API skf_status skf_predict_files(skf_team *team, const skf_image_options *options,
                                     skf_image_result *result);

#endif
