/* The mean transfer functions of a telescope under Kolmogorov seeing, as integrals over its pupil. */
#ifndef SKF_SOLAR_SEEING_H
#define SKF_SOLAR_SEEING_H

#include <skyfold/status.h>

enum {
    SKF_SEEING_STEPS = 64,     /* from frequency 0 to the cut-off */
    SKF_SEEING_STRENGTHS = 25, /* D / r0 from 0.6 to 38, evenly in its logarithm */
};

typedef float skf_seeing_table[SKF_SEEING_STRENGTHS][SKF_SEEING_STEPS + 1];

typedef struct skf_seeing {
    float telescope[SKF_SEEING_STEPS + 1]; /* with no seeing */
    skf_seeing_table centred;              /* <S> with each frame's tilt removed (Fried 1966) */
    skf_seeing_table speckle;              /* <|S|^2> (Korff 1973) */
} skf_seeing;

skf_status skf_seeing_init(skf_seeing *seeing, double obscuration);

/* D / r0 at a place, whole or not, along the tables' first axis. */
double skf_seeing_strength(double place);

/* A row at `frequency`, a fraction of the cut-off; 0 beyond it. */
float skf_seeing_row_at(const float *row, double frequency);

/* A table at `place` and `frequency`. */
float skf_seeing_at(const float (*table)[SKF_SEEING_STEPS + 1], double place, double frequency);

#endif
