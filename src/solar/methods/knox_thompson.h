/* An object's Fourier phases by the method of Knox and Thompson (1974), extended to several steps.
 *
 * Seeing changes the phases of neighbouring frequencies alike, so the mean over frames of F(f) F*(f + d)
 * keeps the object's own difference of phase, for steps d below r0 / lambda. */
#ifndef SKF_SOLAR_KNOX_THOMPSON_H
#define SKF_SOLAR_KNOX_THOMPSON_H

#include "solar/methods/moments.h"

typedef struct skf_knox_thompson skf_knox_thompson;

/* The solver lives in the workspace's arena. */
skf_status skf_knox_thompson_create(skf_workspace *workspace, const skf_spectra *spectra,
                                    skf_knox_thompson **solver);

/* Sets `phasors` [bins] to exp(i phase) below the cut-off, and to 0 beyond. */
void skf_knox_thompson_solve(skf_knox_thompson *solver, const skf_moments *moments, skf_cfloat *phasors);

#endif
