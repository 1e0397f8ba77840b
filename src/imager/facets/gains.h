/* The mean gain of each facet in the images of some output channels. A facet is blank where that is 0: it is
 * not selected, or all its solutions are flagged. For rank 0; nothing here is collective. */
#ifndef SKF_IMAGER_FACETS_GAINS_H
#define SKF_IMAGER_FACETS_GAINS_H

#include "imager/facets/facets.h"

/* Zeros stand for no facets, for which the functions do nothing. Images are [channel][pol][y][x]. */
typedef struct skf_mean_gains {
    const skf_facets *facets;
    int channels, pols;
    double *values; /* [channel], each as in skf_facets */
} skf_mean_gains;

skf_mean_gains skf_make_mean_gains(skf_arena *arena, const skf_facets *facets, int channels);

/* By facet, from this polarisation on; or NULL. */
const double *skf_gains_of(const skf_mean_gains *gains, int channel, int pol);

/* Takes those of the latest images, which are of that output channel unless it is below 0 for blank ones. */
void skf_note_gains(skf_mean_gains *gains, int channel, int output_channel);

/* Multiplies one channel's images by its gains to a power. -1 makes true flux of apparent flux, and 0 only
 * empties the blank facets. */
void skf_apply_gains(const skf_mean_gains *gains, int channel, char *images, int power);

/* The nearest channel in which a facet is not blank; -1 if there is none. */
int skf_find_lender(const skf_mean_gains *gains, int channel, int pol, int facet);

/* Gives blank facets the pixels of that channel, since cleaning would take zeros for a measurement. */
void skf_lend_facets(const skf_mean_gains *gains, char *images);

/* Only with facets. Where one is blank in all images, sets `blank` [y][x] to 1 and `mask` to 0. */
void skf_mask_blank_facets(const skf_mean_gains *gains, uint8_t *blank, uint8_t *mask);

#endif
