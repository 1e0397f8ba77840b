/* The images of one part and their files, and the MFS images that the parts of an interval add up to.
 * Only rank 0 holds pixels, and nothing here is collective. */
#ifndef SKF_IMAGER_PRODUCTS_H
#define SKF_IMAGER_PRODUCTS_H

#include "imager/imager.h"

/* A dirty image for each polarisation, then the PSF of the first. */
typedef struct skf_image_set {
    void *pixels[SKF_MAX_POLS + 1];
    double weight_sums[SKF_MAX_POLS + 1]; /* which the pixels are yet to be divided by */
} skf_image_set;

typedef struct skf_products {
    const skf_imager *imager;
    const skf_plan_options *geometry;
    skf_image_set part, mfs;
} skf_products;

/* The memory that they take on this rank. */
int64_t skf_products_bytes(const skf_imager *imager, const skf_plan_options *geometry);

/* Checks that the files can be written, and allocates the images. Close them even if this fails. */
skf_status skf_products_open(const skf_imager *imager, const skf_plan_options *geometry,
                             skf_products *products);
void skf_products_close(skf_products *products);

/* Readies products->part: an image whose weights sum to 0 holds nothing yet, whatever its pixels. */
void skf_products_start(skf_products *products);

/* Normalises and writes products->part, and after an interval's last channel its MFS images. */
skf_status skf_products_write(skf_products *products, skf_part part);

#endif
