/* All of a run's families of files: the plain ones, under solutions their -pb edition in true flux, and the
 * PSFs of any cells. */
#ifndef SKF_IMAGER_EDITIONS_H
#define SKF_IMAGER_EDITIONS_H

#include "imager/channel_set.h"

typedef struct skf_editions {
    skf_products plain, corrected; /* the second is zeros without solutions */
    struct skf_cell *cells;
    int cell_count;
    char *psfs;     /* of the cells, for the caller to fill; NULL if this rank has none */
    char *residual; /* in true flux */
} skf_editions;

/* The memory that they take on this rank, beside the images that they are given. */
int64_t skf_editions_bytes(const skf_observation *observation, const skf_plan_options *geometry);

/* As skf_products_open() and skf_products_close(). */
skf_status skf_editions_open(skf_editions *editions, const skf_facets *facets,
                             const skf_plan_options *geometry, skf_image_result *result);
void skf_editions_close(skf_editions *editions);

/* As skf_write_dirty() and skf_write_cleaned(), for a channel of the set. They spoil its images, but for
 * those that are yet to be cleaned. */
skf_status skf_publish_dirty(skf_editions *editions, const skf_channel_set *set, int channel);
skf_status skf_publish_cleaned(skf_editions *editions, const skf_channel_set *set, int channel);

#endif
