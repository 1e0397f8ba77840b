/* Imaging and predicting through direction-dependent gains. docs/facets.md gives the conventions.
 *
 * Each facet has a plan of its own, about its own centre, which all ranks and threads share. A plan lasts for
 * one call, so only one facet's planes are ever in memory. Functions are collective, and images are rank 0's.
 */
#ifndef SKF_IMAGER_FACETS_FACETS_H
#define SKF_IMAGER_FACETS_FACETS_H

#include "imager/facets/map.h"
#include "imager/facets/sweep.h"

/* Starts as zeros. */
typedef struct skf_facets {
    skf_observation *observation;
    skf_arena arena;
    skf_outlines outlines;
    skf_solutions solutions;
    skf_facet_map map; /* of the imager's geometry */
    bool are_used;     /* There are some, and they are not the same as none. */
    skf_track_cutter *cutters;
    int64_t reserved;

    /* [pol][facet], with one more facet for the holes. */
    skf_gain_sums *sums; /* of this rank, for the image in the making */
    double *gains;       /* the RMS, by weight, over the samples of the latest image; 0 where that is blank */

    skf_plan_info latest; /* of the last plan, but with the samples of all facets */
} skf_facets;

/* Reads the options' facets and solutions, if any, and checks them against the observation, which has been
 * cut. It comes before any cache. Close them also on failure. */
skf_status skf_facets_open(skf_facets *facets, skf_observation *observation);
void skf_facets_close(skf_facets *facets);

/* Once the geometry is known: that of the images, which must have no holes, or of a model. */
skf_status skf_facets_place(skf_facets *facets, const skf_plan_options *geometry, bool is_of_images);

/* Makes the weighted image of a view's values, or of its residuals, with a plan's `flags`. `pol` counts the
 * options'. */
skf_status skf_image_facets(skf_facets *facets, const skf_view *view, int pol, bool of_residuals, void *image,
                            unsigned flags);

/* Turns that into the image, given the sum of all weights, which is 0 if none was made. */
skf_status skf_normalise_facets(skf_facets *facets, int pol, double weight_sum, void *image);

/* Adds `factor` times the visibilities of a model in true flux to a view's values; or sets its residuals to
 * that sum. */
skf_status skf_predict_facets(skf_facets *facets, const skf_view *view, int pol,
                              const skf_plan_options *geometry, const void *model, double factor,
                              bool to_residuals);

/* The field of one of the `cells` PSFs along x and y, which count along x first. Not collective. */
skf_plan_options skf_geometry_of_cell(const skf_plan_options *whole, const int cells[2], int index);

/* Makes the weighted PSFs of a view in those fields, one after another in `psfs`, with a plan's `flags`. */
skf_status skf_image_cells(skf_facets *facets, const skf_view *view, const skf_plan_options *whole,
                           const int cells[2], void *psfs, unsigned flags);

#endif
