/* What the steps of one reconstruction share. One image is a series of one burst. */
#ifndef SKF_SOLAR_RECONSTRUCTION_H
#define SKF_SOLAR_RECONSTRUCTION_H

#include "io/fits/output.h"
#include "solar/frames/survey.h"
#include "solar/methods/gaps.h"
#include "solar/methods/stack_device.h"
#include "solar/optics/parameters.h"
#include "solar/series.h"

typedef struct skf_reconstruction {
    skf_context *context;
    skf_solar_options options;
    skf_arena arena;
    int64_t reserved; /* of the context's memory */
    skf_recording recording;
    skf_optics optics;
    skf_frame_tally tally;

    int64_t burst_count, at;
    int64_t most_used;       /* frames, in any that has been surveyed */
    skf_burst bursts[2];     /* by the parity of their numbers: the one at hand, and the next */
    int64_t foreseen;        /* frames of the one after that */
    skf_solar_burst *record; /* [burst_count], in the summary */

    const skf_method *method;
    skf_method_setup setup;
    int tile, border; /* pixels; tiles cover the image and a mirrored border */
    int planes;       /* of a tile's result, for each channel that gives an image */
    int images;

    skf_scatter *scatter;
    skf_device_stack device_stack;
    int threads;
    skf_workspace *workspaces; /* [threads] */
    skf_gaps *gaps;            /* [threads] */

    int estimate_count;
    double *estimates;      /* [tiles][estimate_count] of the burst at hand */
    double *sums, *weights; /* likewise, over the bursts so far */
    skf_solar_summary *summary;
    double *medians; /* [estimate_count] over tiles */

    /* Rank 0's. */
    skf_series series;
    int64_t unmatched, first_unmatched; /* bursts that could not be laid on the one before */
    skf_output outputs[2];
    int open_outputs;
} skf_reconstruction;

static inline skf_burst *skf_burst_at(skf_reconstruction *self, int64_t number)
{
    return &self->bursts[number % 2];
}

/* options.c. The second is for rank 0, before the work, and also finds the optics. */
skf_status skf_solar_take_options(skf_solar_options *options, const skf_solar_options *given);
skf_status skf_solar_check_job(skf_reconstruction *self);

/* tiles.c. All but the first are collective. The last runs the method on every tile of the burst at hand, and
 * gives all ranks its estimates. */
skf_status skf_choose_tile(skf_reconstruction *self);
skf_status skf_prepare_tiles(skf_reconstruction *self);
skf_status skf_reconstruct_tiles(skf_reconstruction *self);

/* summary.c. The second adds the burst at hand, and sets the medians to its own. The last sets them to those
 * of all bursts, and warns of what does not fit. */
skf_status skf_summary_start(skf_reconstruction *self);
void skf_summary_add(skf_reconstruction *self);
void skf_summary_finish(skf_reconstruction *self);

/* product.c, for rank 0. The first appends the images of the burst at hand, [height][width] each. The second
 * puts the files in their places if `status` is success, and returns what came of that. */
skf_status skf_product_add(skf_reconstruction *self, float *const *images);
skf_status skf_product_close(skf_reconstruction *self, skf_status status);

#endif
