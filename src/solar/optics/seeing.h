/* The transfer functions of a telescope under Kolmogorov seeing, as integrals over its pupil. */
#ifndef SKF_SOLAR_SEEING_H
#define SKF_SOLAR_SEEING_H

#include <skyfold/status.h>

enum {
    SKF_SEEING_STEPS = 64,     /* from frequency 0 to the cut-off */
    SKF_SEEING_STRENGTHS = 25, /* D / r0 from 0.6 to 38, evenly in its logarithm */
};

typedef struct skf_seeing {
    float telescope[SKF_SEEING_STEPS + 1];
    float speckle[SKF_SEEING_STRENGTHS][SKF_SEEING_STEPS + 1];
} skf_seeing;

skf_status skf_seeing_init(skf_seeing *seeing, double obscuration);

/* D / r0 at a place, whole or not, among the strengths. */
double skf_seeing_strength(double place);

/* The transfer function S with no seeing. `frequency` is a fraction of the cut-off. */
float skf_seeing_telescope(const skf_seeing *seeing, double frequency);

/* The speckle transfer function <|S|^2> (Korff 1973). */
float skf_seeing_speckle(const skf_seeing *seeing, double place, double frequency);

#endif
