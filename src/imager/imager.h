/* The inside of an imager. */
#ifndef SKF_IMAGER_IMAGER_H
#define SKF_IMAGER_IMAGER_H

#include <skyfold/imager.h>

#include "imager/facets/facets.h"
#include "imager/model.h"
#include "imager/weighting.h"

struct skf_imager {
    skf_use use;
    bool is_distributed; /* its images and its model */
    skf_observation observation;
    skf_plan_options geometry; /* of the images */
    skf_model model;           /* of the options, if they name one */
    skf_cache cache;           /* zeros if the imager only predicts */
    skf_weigher weigher;
    skf_facets facets;
    int64_t reserved; /* for the images and the model */

    skf_imager_info info;
    skf_image_result result;
    int64_t sent_before;     /* by the context, when the current call began */
    double longest_baseline; /* of this rank, in wavelengths, in the dirty images since it was set to 0 */
    bool has_samples;
    bool has_touched_column;
    bool has_warned; /* of samples that are left out */
};

/* skf_imager_open() for any use, with options that have been taken. */
skf_status skf_imager_open_to(skf_use use, bool is_distributed, skf_context *context,
                              const skf_image_options *options, skf_imager **imager);

/* Fails unless the imager has that part. Not collective. */
skf_status skf_check_part(const skf_imager *imager, skf_part part);

/* Fails if the options' column cannot be written. Collective, as is the next. */
skf_status skf_check_prediction(const skf_observation *observation);

/* Writes the visibilities of the model files that this run has written into that column. The result keeps its
 * counts of samples. */
skf_status skf_predict_own_model(skf_imager *imager);

/* skf_imager_dirty(), and in the same pass the PSFs of the options' cells, where rank 0 passes an image's
 * room for them. */
skf_status skf_imager_dirty_and_cells(skf_imager *imager, skf_part part, void *dirty, void *psf, void *cells);

/* Notes in the result what a plan chose and ran. */
void skf_imager_note_plan(skf_imager *imager, const skf_plan_info *info);

/* Every public call is enclosed by these two. The second gives back `status`. */
void skf_imager_begin_call(skf_imager *imager, const char *task);
skf_status skf_imager_end_call(skf_imager *imager, skf_status status);

#endif
