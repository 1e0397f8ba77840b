/* One FITS file of a model. */
#ifndef SKF_IMAGER_MODEL_FILE_H
#define SKF_IMAGER_MODEL_FILE_H

#include <skyfold/vis.h>

#include "imager/sky.h"
#include "io/vis/regrid.h"

/* Pixel i along an axis lies at the direction cosine (i - reference) step from `centre`. */
typedef struct skf_model_layout {
    int64_t pixels[2];
    double reference[2], step[2];
    bool has_centre;
    skf_sky_point centre;
    char frame[16]; /* as casacore names it; empty for RA and Dec of no stated frame */
} skf_model_layout;

typedef struct skf_model_header {
    skf_model_layout layout;
    int pol_count;
    skf_pol pols[SKF_MAX_POLS];
    double janskys; /* in a pixel that holds 1 */
    char doubt[96]; /* its unit and what that is taken as, if that is not certain */
    bool is_cube;
    int64_t planes; /* along its spectral axis */
    skf_comb comb;  /* their frequencies; NaN if it does not say */
    char spectral_frame[16];
    int64_t plane_stride, pol_stride; /* in images */
    double start;                     /* seconds since MJD 0; NaN if it does not say */
} skf_model_header;

skf_status skf_model_file_describe(const char *path, skf_model_header *header);

/* Adds `factor` times one plane and polarisation to `pixels`, from rows[0] up to rows[1]. Fails unless the
 * file has `layout`. */
skf_status skf_model_file_add(const char *path, const skf_model_layout *layout, int64_t plane, int pol,
                              const int64_t rows[2], double factor, skf_precision precision, void *pixels);

#endif
