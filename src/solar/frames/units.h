/* Which of a FITS file's header and data units hold frames, and what their axes mean. Errors are CFITSIO's.
 */
#ifndef SKF_SOLAR_UNITS_H
#define SKF_SOLAR_UNITS_H

#include "solar/frames/file.h"

/* Takes the first image, and the like images that follow it at equal steps, as far as they lie within
 * `length` bytes. Leaves file->unit at 0 if there is none. Returns where the last ends. */
int64_t skf_units_describe(fitsfile *fits, int64_t length, skf_frame_file *file, skf_cards *cards,
                           int *error);

/* As those of skf_frame_format. */
void skf_units_read(fitsfile *fits, const skf_frame_file *file, int64_t plane, int64_t first_row,
                    int64_t rows, float *values, int *error);
double skf_units_time(fitsfile *fits, const skf_frame_file *file, int64_t frame);

#endif
