/* From files to the arrays that a plan takes, for a program that does its own imaging. */
#ifndef SKYFOLD_ARRAYS_H
#define SKYFOLD_ARRAYS_H

#include <skyfold/image.h>

/* This rank's selected rows of one band of one input. Numbers are of the options' precision. */
typedef struct skf_band_arrays {
    int input, spw;
    int64_t rows, channels;
    const double *frequencies; /* Hz */
    int pol_count;
    const skf_pol *pols; /* in WSClean's order */

    /* For the caller to provide. A sample that is flagged, not finite, an autocorrelation or outside the uv
     * limits gets the weight 0. */
    double *uvw;          /* [rows][3], metres */
    int64_t *row_numbers; /* [rows], in the file */
    void *values;         /* complex [pol][rows][channels] */
    void *weights;        /* [pol][rows][channels] */
} skf_band_arrays;

typedef skf_status skf_array_provider(void *context, skf_band_arrays *band);

/* Asks for arrays for each band, and fills them with the samples that an imager would read, before imaging
 * weights. Of the options it takes the inputs, selection, polarisations, frame, uv limits and precision.
 * Ranks share out the rows, and each is asked for all bands. Collective. */
SKF_API skf_status skf_read_bands(skf_context *context, const skf_image_options *options,
                                  skf_array_provider *provide, void *provider_context);

/* Turns weights[b], which stand for the weights and mask of block b, into imaging weights, as an imager
 * would. Of the options it takes the pixels, scale, weighting, tapers, uv limits, rank filter and precision.
 * Pixels are `scale_y` high. The weights of all blocks and ranks are counted together, and a sample that lies
 * beyond the grid gets 0. All uvw and weights must be finite. Collective. */
SKF_API skf_status skf_weigh_blocks(skf_context *context, const skf_image_options *options, double scale_y,
                                    const skf_block *blocks, void *const *weights, int64_t block_count);

#endif
