/* Which facet each pixel of an image belongs to. Nothing here is collective. */
#ifndef SKF_IMAGER_FACETS_MAP_H
#define SKF_IMAGER_FACETS_MAP_H

#include <skyfold/plan.h>

#include "imager/facets/outlines.h"
#include "runtime/pool.h"

/* Pixels from `first` up to `end`, along x and y. It is empty where the ends are 0. */
typedef struct skf_box {
    int64_t first[2], end[2];
} skf_box;

/* Holes count as a facet beyond the last, so arrays by facet have one more element than there are outlines.
 */
typedef struct skf_facet_map {
    const skf_outlines *outlines;
    skf_plan_options geometry;
    skf_pool *pool;
    struct skf_facet_span {
        int first, end, facet;
    } * spans;
    int64_t span_count, *row_starts;
    skf_box *boxes; /* by facet */
} skf_facet_map;

/* Slivers between the outlines go to the nearest facet, and wider overlaps are an error. Close it also on
 * failure; closing zeros does nothing. */
skf_status skf_facet_map_open(skf_facet_map *map, const skf_outlines *outlines,
                              const skf_plan_options *geometry, skf_pool *pool);
void skf_facet_map_close(skf_facet_map *map);

/* Narrows the boxes to the pixels of `image` that are not 0. */
void skf_fit_boxes(skf_facet_map *map, const void *image);

/* Fails if the box of the holes is not empty, and says that `what` has pixels there. */
skf_status skf_refuse_holes(const skf_facet_map *map, const char *what);

int skf_facet_at(const skf_facet_map *map, int64_t x, int64_t y);

/* The geometry of a piece of an image. */
skf_plan_options skf_geometry_of_box(const skf_plan_options *whole, skf_box box);

/* Adds a facet's pixels from an image of its box to the whole; and copies them the other way, among zeros. */
void skf_add_facet(const skf_facet_map *map, int facet, void *whole, const void *box);
void skf_cut_out_facet(const skf_facet_map *map, int facet, const void *whole, void *box);

/* Between two whole images. */
void skf_copy_facet(const skf_facet_map *map, int facet, void *to, const void *from);

/* Multiplies each facet's pixels by factors[facet] to a `power`. A factor of 0 gives 0. */
void skf_scale_facets(const skf_facet_map *map, void *image, const double *factors, int power);

#endif
