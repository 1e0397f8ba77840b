/* The FITS header of an image. */
#ifndef SKF_IMAGER_HEADER_H
#define SKF_IMAGER_HEADER_H

#include "imager/beam.h"
#include "imager/observation.h"

/* What tells one of a run's images from another. */
typedef struct skf_image_label {
    skf_part part;
    skf_pol pol;
    double weight_sum, visibility_weight_sum;
    skf_beam beam; /* NaN if there is none */
    bool is_model;
    bool is_cube; /* of all channels, from this part on */
} skf_image_label;

/* The caller frees *text. */
skf_status skf_format_image_header(const skf_raster *raster, const skf_observation *observation,
                                   const skf_plan_options *geometry, const skf_image_label *label,
                                   char **text);

skf_status skf_write_image_header(skf_output *output, const skf_raster *raster,
                                  const skf_observation *observation, const skf_plan_options *geometry,
                                  const skf_image_label *label);

/* Whether FITS has a name for the frame of an input's directions. */
bool skf_is_fits_frame(const char *frame);

/* CRPIX of axis 0 or 1. The tangent point stays at the phase centre, so a shift only moves this. */
double skf_reference_pixel(const skf_plan_options *geometry, int axis);

#endif
