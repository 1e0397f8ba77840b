/* What visibility files hold, cut into blocks: known to every rank, though only one has opened each file. */
#ifndef SKF_IO_VIS_INPUT_H
#define SKF_IO_VIS_INPUT_H

#include <skyfold/vis.h>

enum {
    SKF_NAME_LENGTH = 72,       /* with the terminator; longer names are cut */
    SKF_NAMED_ANTENNAS = 65536, /* the most */
    SKF_BLOCK_SAMPLES = 1 << 17 /* rows x channels of a block, unless one row is more */
};

typedef enum skf_format {
    SKF_FORMAT_MS,
    SKF_FORMAT_UVFITS,
    SKF_FORMAT_BINMS,
} skf_format;

typedef struct skf_field {
    char name[SKF_NAME_LENGTH];
    char frame[16]; /* "J2000", "ICRS", "B1950", or another of casacore's names, such as "AZEL" */
    double ra, dec; /* the phase centre, radians; 0 in a binMS */
    int64_t rows;   /* in the file, selected or not */
    int64_t first_step, end_step; /* the range of the file's time steps that its rows lie in */
    bool is_selected;
    bool moves; /* along a polynomial or an ephemeris; the centre is then that of its first moment */
} skf_field;

/* A spectral window with one set of correlations. */
typedef struct skf_band {
    int spw;
    int setup; /* which rows hold it: DATA_DESC_ID, or a row of AIPS FQ */
    int part;  /* where in those rows: the IF of a UVFITS file, else 0 */
    int correlation_count;
    skf_pol correlations[SKF_MAX_CORRELATIONS];
    char frame[16];                  /* as FITS SPECSYS, such as "TOPOCENT"; empty if unknown */
    int64_t stored_channels;         /* in the file */
    int64_t first_channel, channels; /* selected */
    double *frequencies, *widths;    /* [channels], Hz; widths are not negative */
    int64_t rows;                    /* selected */
    double flux_scale;               /* Jy in a stored 1, where I is the mean of the parallel hands */
    double rest_frequency;           /* of a line in it, Hz; 0 if unknown */

    /* Where it has been moved to another frame (regrid.h), and else 0. */
    double *dopplers;                 /* [the input's steps] */
    double stored_first, stored_step; /* the selected channels in the file, Hz */
    int64_t drift;                    /* the most channels by which any is moved */
} skf_band;

/* The selected rows of one band and field within a range of the file's rows. */
typedef struct skf_extent {
    int input, band, field;
    int64_t rows;
    int64_t first_row, end_row;
    int32_t first_step, end_step; /* its rows' steps lie in this range */
} skf_extent;

typedef struct skf_input {
    const char *path;
    double lowest, highest; /* Hz; unless both are 0, they stand for the selection's channels */
    int64_t room, held;     /* bytes that it may take while it is open, or 0 for any; and that it does */
    skf_format format;
    char telescope[SKF_NAME_LENGTH], observer[SKF_NAME_LENGTH];
    char data_column[SKF_NAME_LENGTH]; /* empty unless it is a Measurement Set */
    char warning[1024];                /* lines that the user should be told once; mostly empty */
    double dish_diameter;              /* the smallest, metres; 0 if unknown */
    double site[3];                    /* the middle of the array, ITRF metres; 0 if unknown */
    double grid_limit;                 /* a binMS's G, metres; else 0 */
    int64_t stored_rows, stored_steps; /* in the file */

    int antenna_count; /* 0 unless it is a Measurement Set */
    char (*antenna_names)[SKF_NAME_LENGTH];
    int field, field_count; /* fields[field] is the first of those selected */
    skf_field *fields;
    int band_count; /* those with selected rows and channels; at least 1 */
    skf_band *bands;
    int64_t steps;         /* distinct times of the selected rows */
    double *times;         /* [steps], rising, seconds since MJD 0; a binMS counts from 0 */
    int32_t *step_numbers; /* [steps]: their places among the file's distinct times */
    int64_t extent_count;
    skf_extent *extents; /* by first row */
} skf_input;

typedef struct skf_inputs {
    skf_selection selection;
    int count;
    skf_input *inputs;
    int64_t steps_of_first; /* stored in the first file named, even if that is passed over */
    int64_t extent_count;
    skf_extent *extents;   /* those of all inputs, in order */
    int64_t rows, samples; /* selected: sums of rows, and of rows x channels, over the extents */
} skf_inputs;

/* Samples of one polarisation. Each that is left out is counted once, under the first reason that applies. */
typedef struct skf_sample_counts {
    int64_t autocorrelations;
    int64_t flagged;    /* by a flag, or a weight that is not above 0 */
    int64_t non_finite; /* in value, weight or uvw */
} skf_sample_counts;

/* Describes the selected part of each file. Ranks share out the files and tell each other the results; no
 * file stays open. Collective. `paths`, and what `selection` points to,
 * must outlive the result. A selection that leaves an input with nothing is an error, unless it
 * counts as WSClean does: the input is then left out of the result, if any other remains. */
skf_status skf_inputs_create(skf_team *team, const char *const *paths, int count,
                             const skf_selection *selection, int64_t room, skf_inputs **inputs);

/* Not collective. Accepts NULL. */
void skf_inputs_destroy(skf_inputs *inputs);

/* The consecutive extents [first, end) that give `rank` its equal share of the samples. May be empty. */
void skf_inputs_share(const skf_inputs *inputs, int rank, int ranks, int64_t *first, int64_t *end);

/* Fails, naming the file and what it has, unless every band can give each of `pols`. */
skf_status skf_inputs_check_pols(const skf_inputs *inputs, const skf_pol *pols, int pol_count);

/* An image that suits the inputs, given their largest |u| or |v| in wavelengths: about four pixels to the
 * finest fringe, rounded to a scale that is easy to type (radians), and as wide as the primary beam, within
 * 256 to 4096 pixels. If `*scale` is not 0 it is kept, and only the size is chosen. */
void skf_inputs_suggest(const skf_inputs *inputs, double largest_uv, int64_t *size, double *scale);

static inline const skf_band *skf_extent_band(const skf_inputs *inputs, const skf_extent *extent)
{
    return &inputs->inputs[extent->input].bands[extent->band];
}

#endif
