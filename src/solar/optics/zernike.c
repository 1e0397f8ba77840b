#include "solar/optics/zernike.h"

#include <math.h>

int skf_zernike_order(int noll)
{
    int order = 0;
    while ((order + 1) * (order + 2) / 2 < noll)
        order++;
    return order;
}

/* R(n, m) is r^m times a Jacobi polynomial of 2 r^2 - 1, whose recurrence is stable at any order. */
static double radial(int n, int m, double radius)
{
    const double x = 2 * radius * radius - 1;
    double before = 1, value = n > m ? 1 + (m + 2) * (x - 1) / 2 : 1;
    for (int k = 2; k <= (n - m) / 2; k++) {
        const double s = 2.0 * k + m;
        const double next =
            ((s - 1) * (s * (s - 2) * x - m * m) * value - 2.0 * (k - 1) * (k + m - 1) * s * before) /
            (2.0 * k * (k + m) * (s - 2));
        before = value;
        value = next;
    }
    return value * pow(radius, m);
}

double skf_zernike(int noll, double x, double y)
{
    const int n = skf_zernike_order(noll), place = noll - n * (n + 1) / 2; /* from 1, within the order */
    const int m = (place + n) % 2 == 0 ? place : place - 1;
    const double value = sqrt(n + 1.0) * radial(n, m, sqrt(x * x + y * y));
    if (m == 0)
        return value;
    const double angle = m * atan2(y, x);
    return M_SQRT2 * value * (noll % 2 == 0 ? cos(angle) : sin(angle));
}
