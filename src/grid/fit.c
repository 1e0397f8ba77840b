#include "grid/fit.h"

/* Four sums at once, since one would wait for each addition. */
static double dot(const double *a, const double *b, int count)
{
    double sums[4] = {0};
    int i = 0;
    for (; i + 4 <= count; i += 4)
        for (int k = 0; k < 4; k++)
            sums[k] += a[i + k] * b[i + k];
    for (; i < count; i++)
        sums[0] += a[i] * b[i];
    return sums[0] + sums[1] + sums[2] + sums[3];
}

double skf_fit_squares(const skf_fit *fit, const double *vector)
{
    return dot(vector, vector, fit->rows);
}

double skf_fit_project(const skf_fit *fit, int column, double *vector)
{
    const double *unit = fit->q + column * fit->rows, length = dot(vector, unit, fit->rows);
    for (int i = 0; i < fit->rows; i++)
        vector[i] -= length * unit[i];
    return length;
}

void skf_fit_take_column(skf_fit *fit)
{
    double *column = skf_fit_next_column(fit), *r = fit->r + fit->columns * fit->room;
    for (int k = 0; k < fit->columns; k++)
        r[k] = skf_fit_project(fit, k, column);
    const double length = r[fit->columns++] = sqrt(skf_fit_squares(fit, column));
    for (int i = 0; i < fit->rows; i++)
        column[i] /= length;
}

void skf_fit_solve(const skf_fit *fit, double *wanted, double *factors)
{
    for (int k = 0; k < fit->columns; k++)
        factors[k] = skf_fit_project(fit, k, wanted);
    for (int k = fit->columns - 1; k >= 0; k--) {
        const double *r = fit->r + k * fit->room;
        factors[k] /= r[k];
        for (int earlier = 0; earlier < k; earlier++)
            factors[earlier] -= r[earlier] * factors[k];
    }
}
