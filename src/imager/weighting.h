/* Gives the cached samples their imaging weights, once for each reading. All functions are collective. */
#ifndef SKF_IMAGER_WEIGHTING_H
#define SKF_IMAGER_WEIGHTING_H

#include "imager/cache.h"
#include "weight/weight.h"

typedef struct skf_weigher {
    skf_cache *cache;
    const skf_weight_kernels *kernels;
    skf_weight_rule rule;
    skf_density *density; /* NULL for natural weights, and once all parts are weighted and held */
    int64_t density_room; /* bytes on this node */
    bool is_counted;
    skf_part counted; /* the first of the parts that the density is of */
} skf_weigher;

/* Shares the budget's room between the density and the cache, which holds boldly or safely.
 * Zero the weigher before the first call; close it also on failure. */
skf_status skf_weigher_open(skf_weigher *weigher, skf_cache *cache, bool is_bold);
void skf_weigher_close(skf_weigher *weigher);

/* Counts the density that a part's weights need, unless that is at hand or they are done. It may read any
 * load.
 */
skf_status skf_count_weights(skf_weigher *weigher, skf_part part);

/* Weights what is in memory of the part that was last counted, unless that is done. */
skf_status skf_apply_weights(skf_weigher *weigher, skf_part part);

/* Finishes a count, and makes the options' uniform or Briggs rule from it. */
skf_status skf_make_rule(const skf_image_options *options, skf_density *density, skf_weight_rule *rule);

#endif
