/* Seeded problems of awkward sizes for every kernel, which check.c runs on every table. */
#ifndef SKF_GRID_TRIALS_H
#define SKF_GRID_TRIALS_H

#include "grid/kernels.h"

enum {
    SKF_TRIAL_NUMBERS = 2 * SKF_MAX_PRODUCTS * 4 * (SKF_TILE + SKF_MAX_SUPPORT) * 2 * SKF_TILE
};

typedef struct skf_trial_problem skf_trial_problem;

typedef struct skf_trial {
    const char *name;
    /* Writes to `out`, which starts as skf_trial_input(), and returns how many numbers it may change. */
    int (*run)(skf_trial_problem *problem, const skf_kernels *kernels, void *out);
    int stride; /* through the variants, of which slow trials take a few */
} skf_trial;

extern const skf_trial skf_trials[];
extern const int skf_trial_count;

/* For free(); NULL if memory is short. */
skf_trial_problem *skf_trial_problem_create(void);

/* A variant, from 2 to SKF_MAX_SUPPORT, sets the support, and by its bits the options. */
void skf_pose_trial(skf_trial_problem *problem, skf_precision precision, int variant);

/* SKF_TRIAL_NUMBERS random numbers of the problem's precision. */
const void *skf_trial_input(const skf_trial_problem *problem);

#endif
