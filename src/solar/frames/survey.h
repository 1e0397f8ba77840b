/* The first pass over a burst's whole frames, shared by all ranks: which are sound, where each lies, how
 * bright it is, and what the camera added to its rows. */
#ifndef SKF_SOLAR_SURVEY_H
#define SKF_SOLAR_SURVEY_H

#include "solar/frames/burst.h"
#include "solar/frames/faults.h"

/* Collective. Makes the burst that of the frames from `first`, and adds to the tally. It may be left with
 * none. */
skf_status skf_burst_survey(skf_burst *burst, int64_t first, skf_frame_tally *tally);

#endif
