/* A frame binned down to a size at which whole frames are cheap to judge and to align. */
#ifndef SKF_SOLAR_THUMBNAIL_H
#define SKF_SOLAR_THUMBNAIL_H

#include "solar/frames/banding.h"
#include "solar/frames/recording.h"
#include "solar/maths/match.h"

enum {
    SKF_BANDS_ACROSS = 8, /* and half as many down */
    SKF_REGIONS = SKF_BANDS_ACROSS * 3 / 2,
};

/* All doubles, so that ranks can merge lists of them by a sum. */
typedef struct skf_frame_report {
    double level, spread; /* mean and standard deviation of the thumbnail */
    double structure;     /* the share of its variance that diagonal neighbours have in common */
    double clipped;       /* the share of raw pixels at their greatest value; 1 for a frame with none */
    double missing;       /* pixels without a value */
    double jump;          /* the most that neighbouring rows or columns differ, over the level */
    double is_banded;

    /* Against a reference, where they overlap. */
    double x, y;         /* how far the scene has moved, pixels */
    double match;        /* the coefficient of correlation there */
    double own_x, own_y; /* a narrow band's, by its own scene; NaN if that does not tell */
    double brightness;   /* over the reference's */
    double mismatch;     /* rms difference at equal brightness, over the level */
    double shades[2];    /* the largest such difference in the mean of a large block, and of a small one */
    double likeness[SKF_REGIONS]; /* the correlation of the structure in each */
} skf_frame_report;

typedef struct skf_thumbnail_shape {
    skf_recording *recording;
    int bin, width, height;
    skf_fourier fourier;            /* of the square that holds it */
    skf_cosine of_rows, of_columns; /* of a whole frame */
    float *band, *across, *down;
} skf_thumbnail_shape;

typedef struct skf_thumbnail {
    const skf_thumbnail_shape *shape;
    int64_t frame;        /* that it holds; -1 for none */
    float *pixels;        /* [height][width]; NaN where there is no value */
    skf_cfloat *spectrum; /* scaled to an energy of 1 under the band */
    skf_profile rows, columns;

    skf_cfloat *product; /* the rest is scratch */
    skf_matcher matcher;
    float *image, *column_sums;
    int *column_counts, *quarter_counts[SKF_QUARTERS];
} skf_thumbnail;

skf_status skf_thumbnail_shape_init(skf_thumbnail_shape *shape, skf_arena *arena, skf_recording *recording);

/* The caller checks the arena. */
void skf_thumbnail_init(skf_thumbnail *thumbnail, skf_arena *arena, const skf_thumbnail_shape *shape);

/* Reads a frame, and sets the report up to `jump`. */
skf_status skf_thumbnail_make(skf_thumbnail *thumbnail, int channel, int64_t frame, int reader,
                              skf_frame_report *report);

/* compare.c. Sets `x`, `y` and `match`. A frame that matches no better than noise would has not moved. */
void skf_thumbnail_locate(skf_thumbnail *thumbnail, const skf_thumbnail *reference, skf_frame_report *report);

/* Sets the rest, at that place. */
void skf_thumbnail_compare(const skf_thumbnail *thumbnail, const skf_thumbnail *reference,
                           skf_frame_report *report);

#endif
