/* Images as FITS and PNG files. */
#ifndef SKF_IO_FITS_WRITE_H
#define SKF_IO_FITS_WRITE_H

#include <math.h>

#include "io/fits/output.h"

typedef struct skf_raster {
    const void *pixels; /* the first axis runs fastest, and row 0 is the bottom */
    bool is_double;     /* else float; the file gets the same type */
    int axes;           /* 2 to 4 */
    int64_t shape[4];
} skf_raster;

static inline double skf_pixel(const skf_raster *raster, int64_t index)
{
    return raster->is_double ? ((const double *)raster->pixels)[index]
                             : ((const float *)raster->pixels)[index];
}

/* A header card. One without a key, with empty text, or with a number that is not finite is left out. */
typedef struct skf_card {
    const char *key;
    const char *text; /* NULL for a number; cut to fit, and bytes that FITS forbids become '?' */
    double number;
    bool is_integer;
    const char *comment; /* may be NULL */
} skf_card;

#define SKF_TEXT_CARD(key, text, comment) ((skf_card){key, text, NAN, false, comment})
#define SKF_REAL_CARD(key, number, comment) ((skf_card){key, NULL, number, false, comment})
#define SKF_INTEGER_CARD(key, number, comment) ((skf_card){key, NULL, (double)(number), true, comment})

typedef struct skf_header {
    const skf_card *cards;
    int count;
    const char *history;   /* any length; may be NULL */
    const char *inherited; /* whole cards of an input, end to end, to go first; may be NULL */
} skf_header;

/* Writes a FITS file, whole or not at all. ORIGIN is added to the header, unless it is inherited. */
skf_status skf_fits_write(const char *path, const skf_raster *raster, const skf_header *header);

/* Its two halves. The caller frees *text, which fills whole records. Threads may write the pixels of
 * different files at once. */
skf_status skf_fits_format_header(const skf_raster *raster, const skf_header *header, char **text);
skf_status skf_fits_write_pixels(skf_output *output, const skf_raster *raster);

/* The pixels in pieces, and the padding after the whole. */
skf_status skf_fits_append_pixels(skf_output *output, const skf_raster *raster);
skf_status skf_fits_end_pixels(skf_output *output, const skf_raster *raster);

enum {
    SKF_MOST_COLUMNS = 16
};

typedef struct skf_fits_table {
    const char *name;
    const skf_card *cards; /* of integers, up to one without a key */
    int columns;
    char **names, **forms, **units;
    int64_t rows;
    void (*fill)(const void *context, int64_t row, double *cells);
    const void *context;
} skf_fits_table;

/* tables.c. Appends it, after an image's padding. */
skf_status skf_fits_write_table(skf_output *output, const skf_fits_table *table);

typedef struct skf_plane_facts {
    double major, minor, angle; /* of the beam; radians */
    double weight;
} skf_plane_facts;

/* Appends a cube's table. */
skf_status skf_fits_write_beams(skf_output *output, const skf_plane_facts *planes, int count);

/* Where an image lies on the sky, in the SIN projection with east to the left. */
typedef struct skf_sky_view {
    double tangent[2];   /* radians */
    double reference[2]; /* its pixel, from 0 */
    double scale;        /* radians */
    bool is_equatorial;
    double major, minor, angle; /* of the beam: pixels, and radians from north through east; NaN for none */
} skf_sky_view;

/* Writes the raster's first plane as a PNG, whole or not at all, shrunk to at most 2048 pixels a side. With
 * `sky` it has a legend, and shows faint things beside bright ones: warm colours above the median and cold
 * ones below, on an asinh stretch. Without, it is grey, and linear between the darkest and the brightest
 * 0.1%. */
skf_status skf_preview_write(const char *path, const skf_raster *raster, const skf_sky_view *sky);

#endif
