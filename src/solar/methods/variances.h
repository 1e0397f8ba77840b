/* The conditions under which a point's spectrum varies as a tile's does.
 *
 * The object cancels in each variance over the mean power. Their sum is what the spectral ratio leaves (von
 * der Luehe 1984), and hardly tells worse seeing from weaker correction. But the largest modes move mostly
 * the phase, and the finer turbulence the amplitude, so the two apart do. */
#ifndef SKF_SOLAR_VARIANCES_H
#define SKF_SOLAR_VARIANCES_H

#include "solar/methods/point_bursts.h"

/* Where a fit starts: D / r0 = 8, 70% removed, and a warp of a tenth of a pixel. */
static inline skf_conditions skf_first_guess(const skf_method_setup *setup)
{
    return (skf_conditions){7.5, setup->ao_modes ? 2.5 : 0, exp(-2)};
}

/* NaN for a tile with no structure. */
skf_conditions skf_fit_variances(const skf_workspace *workspace, skf_point_bursts *bursts,
                                 const skf_moments *moments);

/* As SKF_SPECKLE_MISFIT; NaN where noise hides it. */
double skf_variance_misfit(const skf_workspace *workspace, skf_point_bursts *bursts,
                           const skf_moments *moments, skf_conditions conditions);

#endif
