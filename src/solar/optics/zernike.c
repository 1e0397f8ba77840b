#include "solar/optics/zernike.h"

#include <math.h>

int skf_zernike_order(int noll)
{
    int order = 0;
    while ((order + 1) * (order + 2) / 2 < noll)
        order++;
    return order;
}

/* R(n, m) as a polynomial in the squared radius, each coefficient from the one before. */
static double radial(int n, int m, double radius)
{
    const int terms = (n - m) / 2;
    double coefficient = 1;
    for (int i = 1; i <= terms; i++)
        coefficient *= (double)(n - terms + i) / i;
    double sum = coefficient;
    for (int s = 0; s < terms; s++) {
        coefficient *= -(double)(terms + m - s) * (terms - s) / ((s + 1.0) * (n - s));
        sum = sum * radius * radius + coefficient;
    }
    for (int i = 0; i < m; i++)
        sum *= radius;
    return sum;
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
