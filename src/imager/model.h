/* A model of the sky in Jy per pixel: one FITS file, or WSClean's files by interval, channel and
 * polarisation. Only rank 0 reads them. */
#ifndef SKF_IMAGER_MODEL_H
#define SKF_IMAGER_MODEL_H

#include "imager/imager.h"
#include "imager/model_file.h"
#include "imager/names.h"

/* What was found on disk. */
typedef struct skf_model_files {
    bool is_prefix;
    skf_naming naming;
    int intervals, channels; /* 1 if the same file serves all */
    skf_model_header header; /* the first file's, but with the polarisations of all */
} skf_model_files;

typedef struct skf_model {
    const skf_imager *imager;
    skf_model_files files;
    skf_plan_options plan; /* for predicting from it */
    void *pixels;          /* on rank 0 */
    skf_part held_part;    /* what they hold */
    skf_pol held_pol;
} skf_model;

/* Finds the files of the imager's model. Collective. */
skf_status skf_model_open(skf_imager *imager, skf_model *model);
void skf_model_close(skf_model *model);

/* The memory that it takes on this rank. */
int64_t skf_model_bytes(const skf_model *model);

/* Whether its tangent point is `centre`, but for the rounding of a header. */
bool skf_model_is_centred_on(const skf_model *model, skf_sky_point centre);

/* Fails unless it has what all the imager's parts and polarisations need, and can be read. Collective. */
skf_status skf_model_check(skf_model *model);

/* Whether the model adds anything to `pol`: one of Stokes I alone has no Q, U or V. */
bool skf_model_has(const skf_model *model, skf_pol pol);

/* Fills model->pixels. Collective. */
skf_status skf_model_read(skf_model *model, skf_part part, skf_pol pol);

#endif
