/* Passes over a view's samples. Each takes them to the kept samples of a batch of fields, or back, and those
 * are blocks like any other, without weights. Nothing here is collective. */
#ifndef SKF_IMAGER_FACETS_SWEEP_H
#define SKF_IMAGER_FACETS_SWEEP_H

#include "imager/facets/pieces.h"
#include "imager/facets/solutions.h"
#include "imager/facets/tracks.h"

/* A facet's box, or the field of a PSF. */
typedef struct skf_subimage {
    skf_plan_options geometry;
    int facet;
    void *pixels; /* of a PSF */

    /* The sweep sets the rest. */
    skf_gain_sums sums;
    skf_delays delays;
    int64_t *first_kept; /* the row at which each task starts, and the last ends */
    bool *has_failed;    /* by task: a trial of its pieces */
    skf_block *blocks;   /* by band, while it is in the batch */
    void **values;
} skf_subimage;

typedef struct skf_sweep {
    /* Set by the caller. */
    const skf_observation *observation;
    skf_track_cutter *cutters; /* by thread */
    skf_solutions *solutions;  /* NULL for no gains */
    const skf_view *view;
    skf_pol pol;
    void *const *values[2]; /* by block, and those of any twin; NULL for a PSF */
    skf_subimage *subimages;
    int count;

    skf_arena arena;
    skf_tracks tracks;
    struct skf_sweeper *sweepers; /* by thread */
    char *kept;
    int64_t room;   /* its bytes */
    int first, end; /* the batch */
} skf_sweep;

/* Sorts the rows, and counts what each subimage keeps. Close it also on failure. */
skf_status skf_sweep_open(skf_sweep *sweep);

static inline void skf_sweep_close(skf_sweep *sweep)
{
    skf_arena_free(&sweep->arena);
}

/* Each of these two goes on to the next batch. The first gives it its samples, corrected by their gains, and
 * the second only their positions. */
skf_status skf_sweep_correct(skf_sweep *sweep);
skf_status skf_sweep_place(skf_sweep *sweep);

/* Adds to the values `factor` times the batch's, corrupted by their gains. */
skf_status skf_sweep_corrupt(skf_sweep *sweep, double factor);

#endif
