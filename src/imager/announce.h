/* What a person sees of a run's main images. For the ranks that hold them; only rank 0 speaks. */
#ifndef SKF_IMAGER_ANNOUNCE_H
#define SKF_IMAGER_ANNOUNCE_H

#include "imager/swaths.h"

/* Tells of the field and the column. */
void skf_announce_inputs(const skf_observation *observation);

/* Tells an image's peak, RMS and beam, unless it is one channel of several, and writes any preview. */
skf_status skf_announce_image(const skf_observation *observation, const skf_plan_options *geometry,
                              const char *name, const skf_rows *rows, const skf_image_label *label);

#endif
