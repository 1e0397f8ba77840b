/* The polygons and points of a DS9 region file. */
#ifndef SKF_IO_SKY_REGIONS_H
#define SKF_IO_SKY_REGIONS_H

#include "runtime/arena.h"

enum {
    SKF_MOST_REGIONS = 8192
};

typedef struct skf_ds9_region {
    struct skf_ds9_region *next;
    char name[64];       /* its text; may be empty */
    long long line;      /* of the file */
    int corner_count;    /* 1 for a point, and else at least 3 */
    double corners[][2]; /* RA and Dec in J2000, radians */
} skf_ds9_region;

/* Gives them in the file's order, in the arena. Any other shape or frame is an error. */
skf_status skf_regions_read(const char *path, skf_arena *arena, skf_ds9_region **first);

#endif
