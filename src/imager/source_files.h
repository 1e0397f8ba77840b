/* The components of a cleaned set as source lists. For rank 0. */
#ifndef SKF_IMAGER_SOURCE_FILES_H
#define SKF_IMAGER_SOURCE_FILES_H

#include "imager/channel_set.h"

/* Writes those of the first polarisation, and under solutions again in true flux. */
skf_status skf_write_sources(const skf_channel_set *set);

#endif
