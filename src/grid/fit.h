/* Small least-squares problems, by modified Gram-Schmidt, in memory that the caller provides. */
#ifndef SKF_GRID_FIT_H
#define SKF_GRID_FIT_H

#include <math.h>

/* A matrix as Q R. It starts with no columns. */
typedef struct skf_fit {
    int rows, room; /* the length of a column, and how many there may be */
    double *q, *r;  /* [room][rows] and [room][room], by columns */
    int columns;
} skf_fit;

/* Where the caller puts the next column, before skf_fit_take_column(). */
static inline double *skf_fit_next_column(const skf_fit *fit)
{
    return fit->q + fit->columns * fit->rows;
}

void skf_fit_take_column(skf_fit *fit);

/* Takes from `vector` its part along one of Q's columns, and returns that part's length. */
double skf_fit_project(const skf_fit *fit, int column, double *vector);

double skf_fit_squares(const skf_fit *fit, const double *vector);

/* Finds the factors by which the columns sum to `wanted`, which is left as the residual. */
void skf_fit_solve(const skf_fit *fit, double *wanted, double *factors);

/* They fall from nearly 1 to nearly -1. */
static inline double skf_chebyshev_node(int index, int count)
{
    return cos(M_PI * (index + 0.5) / count);
}

#endif
