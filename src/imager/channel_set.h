/* The output channels that are cleaned together, or the one that is imaged by itself: their images and
 * models. For rank 0; nothing here is collective. */
#ifndef SKF_IMAGER_CHANNEL_SET_H
#define SKF_IMAGER_CHANNEL_SET_H

#include "clean/minor.h"
#include "imager/facets/gains.h"
#include "imager/products.h"

/* It starts as zeros. Channels count from the first of the set. */
typedef struct skf_channel_set {
    const skf_observation *observation;
    const skf_plan_options *geometry;
    skf_edition earlier_edition; /* of the model files that the run continues from */
    int channels;
    skf_mean_gains gains;  /* All the images are in apparent flux. */
    skf_part_facts *facts; /* [channels] */
    char *residuals;       /* [channel][pol][y][x]; at first the dirty images */
    char *psfs;            /* [channel][y][x], until the cleaner has them */
    char *model;           /* [pol][y][x], of one channel */
    uint8_t *mask;

    skf_arena arena;
    skf_cleaner cleaner;
    int model_count; /* one for each polarisation, unless they are joined; 0 if all channels are blank */
    skf_clean_model models[SKF_MAX_POLS];
    skf_components earlier; /* the pixels of the model that the run continues from, for its source list */
} skf_channel_set;

/* How many channels each set of a run has, and the memory that it takes. */
int skf_channels_in_set(const skf_observation *observation);
int64_t skf_channel_set_bytes(const skf_observation *observation, const skf_plan_options *geometry);

/* Close it also on failure. */
skf_status skf_channel_set_open(skf_channel_set *set, const skf_facets *facets,
                                const skf_plan_options *geometry, skf_edition earlier_edition,
                                skf_part first);
void skf_channel_set_close(skf_channel_set *set);

/* A channel's images; NULL in a set of zeros, and for a PSF that the options do not ask for. */
char *skf_residuals_of(const skf_channel_set *set, int channel);
char *skf_psf_of(const skf_channel_set *set, int channel);

/* Once the dirty images, the PSFs and the facts are there. `beam` is that of all channels together, and the
 * longest baseline is in wavelengths, or 0 if it is not known. */
skf_status skf_start_cleaning(skf_channel_set *set, skf_beam beam, double longest_baseline);

/* skf_run_minor_cycles() for each model. */
skf_status skf_clean_residuals(skf_channel_set *set, bool *needs_major_cycle);

/* Sets `model` to a channel's components, or adds the model that the run continues from. */
skf_status skf_draw_model(skf_channel_set *set, int channel);
skf_status skf_add_earlier_model(skf_channel_set *set, int channel);

#endif
