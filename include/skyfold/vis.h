/* Visibility files: Measurement Sets, UVFITS and binMS. Choosing from them, summing them up, making them. */
#ifndef SKYFOLD_VIS_H
#define SKYFOLD_VIS_H

#include <stddef.h>
#include <stdint.h>

#include <skyfold/run.h>
#include <skyfold/status.h>

#define SKF_MAX_FIELDS 1048576
#define SKF_MAX_BANDS 65536
#define SKF_MAX_CORRELATIONS 4
#define SKF_MAX_DATASETS 4096 /* in a parameter file */

/* The values are those of a FITS STOKES axis. */
typedef enum skf_pol {
    SKF_POL_YX = -8,
    SKF_POL_XY,
    SKF_POL_YY,
    SKF_POL_XX,
    SKF_POL_LR,
    SKF_POL_RL,
    SKF_POL_LL,
    SKF_POL_RR,
    SKF_POL_UNKNOWN,
    SKF_POL_I,
    SKF_POL_Q,
    SKF_POL_U,
    SKF_POL_V,
} skf_pol;

#define SKF_MAX_POLS 8 /* those that can be imaged: all but the cross hands */

/* "I", "XX" and so on; "?" for an unknown one. */
SKF_API const char *skf_pol_name(skf_pol pol);

/* "I,V", "iquv" or "xx,yy", in the order given. */
SKF_API skf_status skf_parse_pols(const char *text, skf_pol pols[SKF_MAX_POLS], int *count);

/* The files of a binMS folder. NULL stands for the usual name. */
typedef struct skf_binms_names {
    const char *meta, *u, *v, *w, *real, *imaginary, *weights;
} skf_binms_names;

/* What to take from each input. Indices start at 0, ranges leave out their end, and an end of 0 is no limit.
 * Nothing that it points to is copied. */
typedef struct skf_selection {
    size_t size;                        /* set by skf_selection_init() */
    int field;                          /* -1 for the first that has rows */
    const int *spws;                    /* spectral windows, or the IFs of a UVFITS file */
    int spw_count;                      /* 0 for all */
    int64_t first_channel, end_channel; /* within each spectral window */
    int64_t first_step, end_step;       /* among the input's distinct times, in rising order */
    const char *data_column;            /* NULL for CORRECTED_DATA if it is filled, else DATA */
    double frequency, channel_width;    /* Hz, for a binMS without freq_file.bin; the first channel's */
    skf_binms_names binms;
} skf_selection;

/* Selects all of the first field that has rows. */
SKF_API void skf_selection_init(skf_selection *selection);

/* A RICK parameter file. A number that the file does not give is 0, or -1 for `reduce_method`. */
typedef struct skf_paramfile {
    int dataset_count;
    const char *const *datasets; /* binMS folders, each to be imaged by itself */
    int threads, w_support, w_planes;
    int reduce_method; /* 0 MPI, 1 ring */
    int64_t grid_x, grid_y;
    skf_binms_names binms;
    const char *timing_file; /* or NULL */
    const char *ignored;     /* keys that RICK's format does not have, with commas between; or NULL */
} skf_paramfile;

SKF_API skf_status skf_paramfile_read(const char *path, skf_paramfile **paramfile);

/* Accepts NULL. */
SKF_API void skf_paramfile_destroy(skf_paramfile *paramfile);

#endif
