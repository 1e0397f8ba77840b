/* A file of frames, in any format. */
#ifndef SKF_SOLAR_FILE_H
#define SKF_SOLAR_FILE_H

#include <stdint.h>

#include <skyfold/solar.h>

#include "io/fits/cards.h"

/* What the card ROWORDER says. */
typedef enum skf_row_order {
    SKF_ROWS_UNSTATED,
    SKF_ROWS_BOTTOM_UP,
    SKF_ROWS_TOP_DOWN,
} skf_row_order;

typedef enum skf_colour {
    SKF_GREY,
    SKF_MOSAIC,      /* Bayer's, or any other of 2 x 2 filters */
    SKF_PLANES,      /* three to a frame */
    SKF_INTERLEAVED, /* three values to a pixel */
} skf_colour;

/* Plain data, which one rank finds and sends to the others. */
typedef struct skf_frame_file {
    int format;                    /* its place in the table of formats */
    int64_t width, height, frames; /* the last are those that are whole */
    int64_t promised;              /* frames by the header, if the recording was interrupted; else -1 */
    skf_colour colour;
    int64_t colour_step; /* planes from one colour of a frame to the next; 0 without such planes */
    int doubted_axis;    /* it has three planes along that, and no card says what they are; else 0 */
    skf_row_order row_order;
    bool is_flipped;  /* its rows are read in reverse */
    int64_t unpacked; /* bytes that each open handle holds of a gzipped file; else 0 */

    int unit, second_unit, unit_step; /* FITS: the header and data units that hold frames, from 1 */
    int64_t planes_in_unit;           /* FITS */
    int64_t counted_planes;           /* FITS: by the length of the file, if NAXIS3 is too low; else 0 */
    bool has_more;                    /* FITS: another extension holds an image too */
    int sample_bytes;                 /* SER */
    bool is_big_endian, has_times;    /* SER */
    const float *pixels;              /* an array, at this rank's address */
} skf_frame_file;

static inline int64_t skf_planes_in_frame(const skf_frame_file *file)
{
    return file->colour == SKF_PLANES ? 3 : 1;
}

static inline int64_t skf_plane_of(const skf_frame_file *file, int64_t frame, int64_t colour)
{
    const int64_t step = file->colour_step;
    return step ? (frame / step * 3 + colour) * step + frame % step : frame;
}

static inline int64_t skf_values_in_row(const skf_frame_file *file)
{
    return file->colour == SKF_INTERLEAVED ? 3 * file->width : file->width;
}

/* A handle serves one thread. */
typedef struct skf_frame_format {
    /* From a file's name and first bytes, padded with zeros to SKF_MAGIC_BYTES. */
    bool (*claims)(const char *path, const char *magic);
    /* Counts the frames that are there, and adds the file's header to `cards`. */
    skf_status (*describe)(const char *path, skf_frame_file *file, skf_cards *cards);
    skf_status (*open)(const char *path, const skf_frame_file *file, void **handle);
    /* Sets `values` [rows][skf_values_in_row()], with NaN where the file has none. */
    skf_status (*read)(void *handle, const char *path, const skf_frame_file *file, int64_t plane,
                       int64_t first_row, int64_t rows, float *values);
    /* Seconds since MJD 0, or since the first frame where the file has no date; NaN if it does not say. */
    double (*time)(void *handle, const skf_frame_file *file, int64_t frame);
    void (*close)(void *handle);
} skf_frame_format;

enum {
    SKF_MAGIC_BYTES = 16
};

extern const skf_frame_format skf_fits_frames, skf_ser_frames;

/* formats.c. Tells the format by content, and refuses frames beyond the limits. `array` may be NULL, and else
 * stands in for the file. */
skf_status skf_frame_file_describe(const char *path, const skf_solar_array *array, skf_frame_file *file,
                                   skf_cards *cards);

/* By the pixels of a file that claims to be grey. */
bool skf_frame_file_shows_mosaic(const char *path, const skf_frame_file *file);

/* Asks the system to fetch a frame into its cache, and does not wait. */
void skf_frame_file_foresee(const char *path, const skf_frame_file *file, int64_t frame);

/* A thread's open file. Starts zeroed. */
typedef struct skf_frame_cursor {
    const skf_frame_file *file;
    void *handle;
    float *colours; /* scratch */
    int64_t room;
} skf_frame_cursor;

/* Both first open the file, unless the cursor is on it. Rows come in grey. */
skf_status skf_frame_file_read(skf_frame_cursor *cursor, const char *path, const skf_frame_file *file,
                               int64_t frame, int64_t first_row, int64_t rows, float *pixels);
double skf_frame_file_time(skf_frame_cursor *cursor, const char *path, const skf_frame_file *file,
                           int64_t frame);
void skf_frame_cursor_close(skf_frame_cursor *cursor);

/* Turns `pixels` [rows][width] upside down. */
void skf_flip_rows(float *pixels, int64_t rows, int64_t width);

#endif
