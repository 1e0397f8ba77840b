/* The facets that a region file draws on the sky. Nothing here is collective. */
#ifndef SKF_IMAGER_FACETS_OUTLINES_H
#define SKF_IMAGER_FACETS_OUTLINES_H

#include "imager/sky.h"
#include "io/sky/regions.h"

typedef struct skf_outline {
    char name[64]; /* its text, or else its line in the file */
    long long line;
    int corner_count;
    double (*corners)[2]; /* direction cosines l and m about the phase centre; edges are straight in those */
    bool is_selected;
} skf_outline;

typedef struct skf_outlines {
    const char *path;
    int count;
    skf_outline *list;
    double (*directions)[2]; /* RA and Dec of each one's point, or else of its centroid */
} skf_outlines;

/* `selection` has names with commas between them, or is NULL for all. The arrays are the arena's. */
skf_status skf_outlines_read(skf_outlines *outlines, skf_arena *arena, const char *path,
                             const char *selection, skf_sky_point centre);

/* Where the edge that starts at corner `edge` crosses the line of `m`; NaN if it does not. Neighbours get the
 * same bits for an edge that they share. */
double skf_crossing(const skf_outline *outline, int edge, double m);

/* To the nearest edge. */
double skf_distance_to_outline(const skf_outline *outline, double l, double m);

#endif
