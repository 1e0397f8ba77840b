#include "solar/maths/median.h"

#include <math.h>
#include <stdlib.h>

static int ascending(const void *a, const void *b)
{
    const double first = *(const double *)a, second = *(const double *)b;
    return (first > second) - (first < second);
}

double skf_quantile(double *values, int64_t count, double share)
{
    int64_t known = 0;
    for (int64_t i = 0; i < count; i++)
        if (!isnan(values[i]))
            values[known++] = values[i];
    if (known == 0)
        return NAN;
    qsort(values, (size_t)known, sizeof *values, ascending);
    const double place = share * (double)(known - 1);
    return (values[(int64_t)floor(place)] + values[(int64_t)ceil(place)]) / 2;
}
