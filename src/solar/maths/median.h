#ifndef SKF_SOLAR_MEDIAN_H
#define SKF_SOLAR_MEDIAN_H

#include <stdint.h>

/* The median of those values that are not NaN, or NaN if there is none. Overwrites `values`. */
double skf_median(double *values, int64_t count);

#endif
