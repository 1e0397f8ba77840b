#include "solar/maths/correlate.h"

void skf_correlation_band(const skf_fourier *fourier, float *band)
{
    const float low = 3.0F / (float)fourier->n, high = 0.2F; /* cycles per pixel */
    for (int64_t bin = 0; bin < fourier->bins; bin++) {
        const float square = fourier->radius[bin] * fourier->radius[bin];
        band[bin] = square / (square + low * low) * expf(-square / (2 * high * high));
    }
}

static float at_lag(const float *correlation, int stride, int n, int x, int y)
{
    return correlation[((int64_t)(y < 0 ? y + n : y) * n + (x < 0 ? x + n : x)) * stride];
}

/* One Newton step on the paraboloid through the 3 x 3 values about a maximum. */
static skf_peak refine(const float *correlation, int stride, int n, int x, int y)
{
    double c[3][3];
    for (int j = 0; j < 3; j++)
        for (int i = 0; i < 3; i++)
            c[j][i] = at_lag(correlation, stride, n, x + i - 1, y + j - 1);
    const double slope_x = (c[1][2] - c[1][0]) / 2, slope_y = (c[2][1] - c[0][1]) / 2;
    const double xx = c[1][2] + c[1][0] - 2 * c[1][1], yy = c[2][1] + c[0][1] - 2 * c[1][1];
    const double xy = (c[2][2] + c[0][0] - c[0][2] - c[2][0]) / 4;
    const double determinant = xx * yy - xy * xy;

    skf_peak peak = {(float)x, (float)y, (float)c[1][1]};
    if (xx < 0 && determinant > 0) {
        peak.x += (float)fmax(-1, fmin(1, (xy * slope_y - yy * slope_x) / determinant));
        peak.y += (float)fmax(-1, fmin(1, (xy * slope_x - xx * slope_y) / determinant));
    }
    return peak;
}

skf_peak skf_correlation_peak(const float *correlation, int stride, int n, int reach)
{
    int best_x = 0, best_y = 0;
    float best = correlation[0];
    for (int y = -reach; y <= reach; y++)
        for (int x = -reach; x <= reach; x++) {
            const float value = at_lag(correlation, stride, n, x, y);
            if (value > best) {
                best = value;
                best_x = x;
                best_y = y;
            }
        }
    return refine(correlation, stride, n, best_x, best_y);
}
