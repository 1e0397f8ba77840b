/* A model of the sky in Jy per pixel: one FITS file, or WSClean's files by interval, channel and
 * polarisation, or an array. The ranks that hold its pixels read them. A source list may take its place. */
#ifndef SKF_IMAGER_MODEL_H
#define SKF_IMAGER_MODEL_H

#include "imager/model_search.h"
#include "imager/sources/list_model.h"

typedef struct skf_model {
    const skf_observation *observation;
    skf_model_files files;
    skf_plan_options plan; /* for predicting from it */
    const char *array;     /* the caller's [part][pol][y][x], in place of files; on rank 0 */
    bool is_array;
    const void *pixels; /* this rank's rows */
    void *buffer;       /* that files are read into */
    skf_part held_part; /* what that holds */
    skf_pol held_pol;
    skf_source_list list; /* in place of pixels and a plan, unless its sources are NULL */
} skf_model;

/* Finds the files of the observation's model. Collective. */
skf_status skf_model_open(const skf_observation *observation, skf_model *model);
void skf_model_close(skf_model *model);

/* A model in memory, of all the observation's parts and polarisations. It needs no closing. */
skf_model skf_model_of_array(const skf_observation *observation, const skf_plan_options *plan,
                             const void *array);

/* The memory that it takes on this rank. */
int64_t skf_model_bytes(const skf_model *model);

/* Whether its tangent point is `centre`, but for the rounding of a header. */
bool skf_model_is_centred_on(const skf_model *model, skf_sky_point centre);

/* Fails unless it has what all the observation's parts and polarisations need, and can be read. Collective.
 */
skf_status skf_model_check(skf_model *model);

/* Whether the model adds anything to `pol`: one of Stokes I alone has no Q, U or V. */
bool skf_model_has(const skf_model *model, skf_pol pol);

/* Whether a cube has a plane for `part`. Any other model has. */
bool skf_model_covers(const skf_model *model, skf_part part);

/* Makes a cube's spectral frame that of the options, if any input has another. */
skf_status skf_model_impose_frame(const skf_model *model, skf_image_options *options);

/* Sets model->pixels. Collective. */
skf_status skf_model_read(skf_model *model, skf_part part, skf_pol pol);

#endif
