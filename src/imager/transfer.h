/* Moves a load's samples from the inputs, and back. None of these is collective. */
#ifndef SKF_IMAGER_TRANSFER_H
#define SKF_IMAGER_TRANSFER_H

#include "imager/load.h"

/* Drops what is held, and reads `scope` instead, brought to the imager's phase centre and within `limits`. */
skf_status skf_load_read(skf_load *load, const skf_scope *scope, const skf_uv_limits *limits);

/* Finds the largest |u| or |v| within `limits` among all this rank's samples. Keeps nothing. */
skf_status skf_load_survey(skf_load *load, const skf_uv_limits *limits, double *largest_uv);

/* Writes the values, at each input's own phase centre. The scope must have all output channels. */
skf_status skf_load_write(skf_load *load, const char *column);

#endif
