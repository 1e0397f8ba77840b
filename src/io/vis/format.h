/* What each file format must do. Selecting rows and forming polarisations is common to all. */
#ifndef SKF_IO_VIS_FORMAT_H
#define SKF_IO_VIS_FORMAT_H

#include "io/vis/input.h"

/* What decides whether a row is selected. The indices are as the file has them, not yet checked. */
typedef struct skf_row_key {
    int32_t field, setup;
    double time;
} skf_row_key;

typedef enum skf_row_state {
    SKF_ROW_GOOD,
    SKF_ROW_AUTOCORRELATION,
    SKF_ROW_FLAGGED,
    SKF_ROW_NOT_FINITE,
} skf_row_state;

/* A few rows of one band, as [row][selected channel][correlation]. Each array has room for all the stored
 * channels of those rows, in double precision. */
typedef struct skf_cells {
    bool wide;  /* `data` and `weights` are to be double rather than float */
    void *data; /* complex; NULL if not wanted */
    void *weights;
    uint8_t *flags;
    void *spare; /* as large as `data`, for the format's own use */
} skf_cells;

/* `file` is the format's own handle. The read functions may run on several threads at once. */
typedef struct skf_format_table {
    bool wide; /* it can fill wide cells */

    /* Sets `*file`, or leaves it NULL, even if it fails. `data_column` is empty before `settle`. */
    skf_status (*open)(const skf_input *input, const skf_selection *selection, void **file);
    void (*close)(void *file);

    /* Fills in the names, `stored_rows`, all fields, and all bands with all their channels, ordered by setup
     * and then part. A band that the file describes wrongly gets no channels. Arrays come from calloc(). */
    skf_status (*describe)(void *file, const skf_selection *selection, skf_input *input);

    /* Decides what depends on the selected rows, once they are known. May be NULL. */
    skf_status (*settle)(void *file, const skf_selection *selection, skf_input *input);

    skf_status (*read_keys)(void *file, int64_t first_row, int64_t count, skf_row_key *keys);

    /* `rows` are rising. `uvw` is in metres, and `states` are skf_row_state. */
    skf_status (*read_rows)(void *file, const int64_t *rows, int64_t count, double *uvw, uint8_t *states);
    skf_status (*read_cells)(void *file, const skf_band *band, const int64_t *rows, int64_t count,
                             const skf_cells *cells);
    /* As the file has them, not yet checked. NULL in a format that gives no `antenna_names`. */
    skf_status (*read_antennas)(void *file, const int64_t *rows, int64_t count, int32_t *antennas);
} skf_format_table;

extern const skf_format_table skf_ms_format, skf_uvfits_format, skf_binms_format;

/* For `describe`: zeroed room for the fields and bands, and for one band's channels, within the limits. */
skf_status skf_input_allocate(skf_input *input, int64_t fields, int64_t bands);
skf_status skf_band_allocate(const skf_input *input, skf_band *band, int64_t channels);

/* For `describe`: keeps the smallest diameter that makes sense. */
void skf_note_dish(skf_input *input, double diameter);

/* Likewise for the middle of the array, if that is on Earth. */
void skf_note_site(skf_input *input, const double site[3]);

/* Adds a line, which starts with the path, to the input's warning. */
__attribute__((format(printf, 2, 3))) void skf_input_warn(skf_input *input, const char *format, ...);

/* For `settle`: takes the values' unit, and pyuvdata's "avg" or "sum" for how the hands make Stokes I. Either
 * may be empty. */
void skf_note_flux_scale(skf_input *input, const skf_selection *selection, const char *unit,
                         const char *convention);

/* For `read_cells`: gives each selected channel of a row the row's weights, one for each correlation. */
void skf_spread_weights(const float *row_weights, const skf_band *band, float *weights);

void skf_input_release(skf_input *input);

/* select.c */
const skf_format_table *skf_format_table_of(skf_format format);

/* Describes the selected part of the file at input->path. After a failure too, skf_input_release() is due.
 * An input that may be passed over for being empty gets no extents, and the reason as its `warning`. */
skf_status skf_input_describe(skf_input *input, const skf_selection *selection, int64_t least_extents);

/* The index of the first of the rising `times` that is not below `time`. */
int64_t skf_find_time(const double *times, int64_t count, double time);

#endif
