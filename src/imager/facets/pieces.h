/* Resampling in time. Seen from a facet's centre, the fringes of its pixels change slowly along a track, so a
 * few rows can stand for all, as a few channels do in grid/resample.h. Gains are applied first, and do not
 * matter.
 *
 * That holds only where the steps are even and the uvw smooth. So each choice is tried on the facet's
 * corners, and a track that fails is cut into pieces. */
#ifndef SKF_IMAGER_FACETS_PIECES_H
#define SKF_IMAGER_FACETS_PIECES_H

#include <skyfold/plan.h>

#include "grid/skeleton.h"

/* Of epsilon. */
#define SKF_TIME_RESAMPLING_SHARE 0.2

enum {
    SKF_MOST_PIECES = 8,
    SKF_RATE_CLASSES = 44,
};

/* Delays, in turns per Hz and metre of u, v and w: at a field's centre, and how far from that at its corners.
 */
typedef struct skf_delays {
    double centre[3], corners[SKF_CORNERS][3];
    double reach[3]; /* the most of those */
} skf_delays;

skf_delays skf_delays_of(const skf_plan_options *field);

typedef struct skf_track_path {
    int rows;
    uint64_t live;  /* a bit for each row that has weight */
    double highest; /* Hz */
    double uvw[3][SKF_MOST_RESAMPLED];
    double strides[3]; /* set by skf_measure_path() */
} skf_track_path;

void skf_measure_path(skf_track_path *path);

/* Sets the delay of each row. */
void skf_follow_path(const skf_track_path *path, const double per_metre[3],
                     double delays[SKF_MOST_RESAMPLED]);

typedef struct skf_track_piece {
    int first, rows, kept;
    uint8_t places[SKF_MOST_RESAMPLED]; /* of those, from the first */
    const void *matrices[2];            /* as in skf_track_job */
} skf_track_piece;

/* One thread's. It starts as zeros but for the first three. */
typedef struct skf_track_cutter {
    const skf_kernels *kernels;
    skf_precision precision;
    double error; /* 0 for no resampling */
    bool has_no_memory;
    skf_track_piece *known[SKF_MOST_RESAMPLED][SKF_RATE_CLASSES];
} skf_track_cutter;

void skf_cutter_close(skf_track_cutter *cutter);

/* Gives the number of pieces, which leave out what has no weight. It tries them unless `has_failed` is NULL,
 * and sets that if any trial fails. Where none does, the same path gives the same pieces without trials. */
int skf_cut_path(skf_track_cutter *cutter, const skf_track_path *path, const skf_delays *delays,
                 bool *has_failed, skf_track_piece pieces[SKF_MOST_PIECES]);

#endif
