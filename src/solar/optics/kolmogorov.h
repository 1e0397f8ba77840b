#ifndef SKF_SOLAR_KOLMOGOROV_H
#define SKF_SOLAR_KOLMOGOROV_H

#include <math.h>

#define SKF_KOLMOGOROV_POWER (5.0 / 3)

/* The mean squared difference of phase, in rad^2, between points `distance` Fried parameters apart. */
static inline double skf_structure_function(double distance)
{
    return 6.8839 * pow(distance, SKF_KOLMOGOROV_POWER);
}

#endif
