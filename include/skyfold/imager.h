/* A handle on visibility files that lasts between major cycles.
 *
 * It opens, selects and weights once, and keeps the samples and their sorting as far as the context's memory
 * allows. What does not fit is read again when it is needed, with the same result.
 *
 * Images are arrays [pol][y][x] of the options' precision, laid out as in the FITS files of
 * skf_image_files(). Only rank 0's are used, and other ranks may pass NULL. All functions but the two getters
 * and skf_imager_header() are collective, and fail on all ranks together. After SKF_ERROR_ARGUMENT an imager
 * works on; after another, close it. */
#ifndef SKYFOLD_IMAGER_H
#define SKYFOLD_IMAGER_H

#include <skyfold/image.h>

typedef struct skf_imager skf_imager;

typedef struct skf_imager_info {
    int64_t pixels_x, pixels_y;
    double scale; /* radians */
    int intervals, channels;
    int pol_count;
    skf_pol pols[SKF_MAX_POLS];       /* in WSClean's order, whatever that of the options */
    double weight_sums[SKF_MAX_POLS]; /* of the latest images; 0 where one is blank or was not made */
    double visibility_weight_sums[SKF_MAX_POLS]; /* the same samples' weights before imaging weights */
} skf_imager_info;

/* The context, and all that the options point to, must outlive the imager. Their `threads`, `memory` and
 * `observer` must be 0, as those are the context's. Their `model`, if any, is subtracted from the data. An
 * imager writes no image, so `name`, `history` and `preview` mean nothing to it. */
SKF_API skf_status skf_imager_open(skf_context *context, const skf_image_options *options,
                                   skf_imager **imager);

/* Accepts NULL. */
SKF_API void skf_imager_close(skf_imager *imager);

/* These belong to the imager, which keeps them up to date. The result's counts of samples are those of what
 * the latest call had read; its passes and bytes add up over all calls. */
SKF_API const skf_imager_info *skf_imager_get_info(const skf_imager *imager);
SKF_API const skf_image_result *skf_imager_get_result(const skf_imager *imager);

/* The dirty images of one output interval and channel, in Jy per beam. Where rank 0 passes a `psf` [y][x],
 * which needs the option of that name, the same pass gives the PSF that all polarisations share. */
SKF_API skf_status skf_imager_dirty(skf_imager *imager, int interval, int channel, void *dirty, void *psf);

/* The PSF alone. */
SKF_API skf_status skf_imager_psf(skf_imager *imager, int interval, int channel, void *psf);

/* One major cycle: the dirty images of the data less what `model`, in Jy per pixel, predicts. The two arrays
 * must not overlap. The data stay as they are, so each call is independent of those before. */
SKF_API skf_status skf_imager_residual(skf_imager *imager, int interval, int channel, const void *model,
                                       void *residual);

/* Writes the visibilities of `model` [interval][channel][pol][y][x] into the options' column of each input,
 * as skf_predict_files() does; or, if rank 0 passes NULL, those of the options' model in the imager's
 * polarisations. The samples in memory make
 * way, and are read again for the next image. */
SKF_API skf_status skf_imager_predict(skf_imager *imager, const void *model);

/* The same into another column. */
SKF_API skf_status skf_imager_predict_into(skf_imager *imager, const void *model, const char *column);

/* The FITS header of an image, as cards end to end, with two sums as in the info. `pol` counts the info's
 * polarisations, and `channel` may be SKF_MFS. It has the options' beam, or else the one that fits any `psf`.
 * The caller frees *text. */
SKF_API skf_status skf_imager_header(const skf_imager *imager, int interval, int channel, int pol,
                                     double weight_sum, double visibility_weight_sum, const void *psf,
                                     char **text);

#endif
