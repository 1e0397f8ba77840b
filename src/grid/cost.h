/* What the steps of a pass are modelled to take, in nanoseconds. */
#ifndef SKF_GRID_COST_H
#define SKF_GRID_COST_H

#include "grid/geometry.h"

typedef struct skf_costs {
    /* To transform a plane of which `rows` rows are occupied. */
    double (*transform)(const skf_fov *fov, const int cells[2], double rows);
    /* To grid a bucket's samples into one of their planes. */
    double (*bucket)(const skf_fov *fov, const skf_gridding_method *method, double samples);

    double touching;   /* a word of memory for the first time */
    double tower;      /* to add one to its plane, for each word of a number */
    double screens;    /* of the towers */
    double patch;      /* to move one of w-stacking, likewise */
    double short_runs; /* what those add to w-stacking's buckets, as a share */
    double trivial;    /* that nobody notices */
} skf_costs;

/* Of one core, fitted to timings; and of an H100, from counts of instructions and bytes. */
extern const skf_costs skf_cpu_costs, skf_gpu_costs;

/* In a real number. */
static inline double skf_words(const skf_fov *fov)
{
    return fov->precision == SKF_PRECISION_SINGLE ? 1 : 2;
}

/* The multiple of SKF_TILE from `least` on whose FFT takes least. */
int skf_cheapest_length(double least);

#endif
