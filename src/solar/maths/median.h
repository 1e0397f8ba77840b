#ifndef SKF_SOLAR_MEDIAN_H
#define SKF_SOLAR_MEDIAN_H

#include <stdint.h>

/* What a `share` of those values that are not NaN lie below, or NaN if there is none. Overwrites `values`. */
double skf_quantile(double *values, int64_t count, double share);

static inline double skf_median(double *values, int64_t count)
{
    return skf_quantile(values, count, 0.5);
}

#endif
