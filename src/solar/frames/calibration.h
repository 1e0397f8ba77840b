/* The master darks and flats of a recording. */
#ifndef SKF_SOLAR_CALIBRATION_H
#define SKF_SOLAR_CALIBRATION_H

#include "solar/frames/recording.h"

/* Collective. Sets each channel's dark and flat gain. */
skf_status skf_load_calibration(skf_recording *recording);

/* Makes rows of a frame (raw - dark) x mean(flat - dark) / (flat - dark). */
void skf_calibrate(const skf_recording *recording, int channel, int64_t first_row, int64_t rows,
                   float *pixels);

#endif
