/* A run's image files, and the MFS images that the channels of an interval add up to. Only rank 0 holds
 * pixels, or each node's first rank if the images are distributed. */
#ifndef SKF_IMAGER_PRODUCTS_H
#define SKF_IMAGER_PRODUCTS_H

#include "imager/cube.h"
#include "imager/facets/map.h"

#define SKF_PRODUCT_COUNT (SKF_PRODUCT_RESTORED + 1)

/* What the files of one part say of themselves. */
typedef struct skf_part_facts {
    skf_part part;
    double weight_sums[SKF_MAX_POLS], visibility_weight_sums[SKF_MAX_POLS];
    skf_beam beam;       /* NaN if there is none */
    const double *gains; /* [pol][facet] as in skf_facets, where there is a map */
} skf_part_facts;

/* One family of files. It starts as zeros but for the first group. */
typedef struct skf_products {
    const skf_observation *observation;
    const skf_plan_options *geometry;
    const char *prefix;
    unsigned left_out;                /* a bit for each product that the options ask for, but this has not */
    const struct skf_products *plain; /* whose -pb edition it is, and whose beams it takes; or NULL */
    skf_image_result *result;         /* gets the figures of the model and the residual */
    const skf_facet_map *map;         /* or NULL */

    char *mfs[SKF_PRODUCT_COUNT]; /* sums, yet to be divided by their weights */
    skf_part_facts mfs_facts;
    double *mfs_weights; /* [pol][facet]: of the channels in which it is not blank */
    skf_cubes cubes;
} skf_products;

static inline bool skf_writes_fpb(const skf_observation *observation)
{
    const skf_image_options *options = &observation->options;
    return observation->inputs->selection.counts_as_wsclean && !options->cube && !options->receive;
}

/* The bytes of one image. */
int64_t skf_raster_bytes(const skf_plan_options *geometry);

skf_raster skf_raster_of(const skf_plan_options *geometry, const void *pixels);

/* The options' beam, or the one that fits a part's `psf`, which is NULL if it is blank or was not made. */
skf_beam skf_beam_of(const skf_observation *observation, const skf_plan_options *geometry, skf_part part,
                     const skf_raster *psf);

/* The memory that they take on this rank, beside the images that they are given. */
int64_t skf_products_bytes(const skf_products *products);

/* Checks that the files can be written. Collective. Close them also on failure. */
skf_status skf_products_open(skf_products *products);
void skf_products_close(skf_products *products);

/* The rest is for the ranks that hold pixels, and collective among them. */

/* The file of a product under a prefix. `pol` is an index into the options' polarisations. */
void skf_name_product(const skf_observation *observation, const char *prefix, skf_part part,
                      skf_product product, int pol, skf_edition edition, char name[PATH_MAX]);

/* Each of these two writes a part's images, and after an interval's last channel its MFS images. Images are
 * [pol][y][x]. The first sets the beam, and `psf` is NULL unless the options ask for one. */
skf_status skf_write_dirty(skf_products *products, skf_part_facts *facts, const char *dirty, const char *psf);

/* Turns `residual` into the restored image. */
skf_status skf_write_cleaned(skf_products *products, const skf_part_facts *facts, const char *model,
                             char *residual);

#endif
