/* The tree of regions, and the sharing out of each sensor's joules among them. Knows no clock and no meter:
 * times are arguments, in seconds since the start, and never go back. */
#ifndef SKF_ENERGY_REGIONS_H
#define SKF_ENERGY_REGIONS_H

#include <skyfold/energy.h>

typedef struct skf_region {
    char *path;
    const char *name; /* the end of `path` */
    int parent;
    bool open;
    int64_t calls;
    double entered_at;
    double seconds; /* in the calls that have ended */
    double blur;    /* the sum over its edges of the seconds by which the readings may have missed them */
    double *joules; /* [sensors] */
    double *paid_seconds; /* [sensors]: the part of its time that `joules` covers */
    skf_energy_region result;
} skf_region;

typedef struct skf_regions {
    skf_region *all; /* the first is the whole measurement */
    int count, capacity;
    int innermost; /* of the open ones */
    int sensors;
} skf_regions;

/* Opens the first region at time 0. `regions` must be zeroed, and freed even on failure. */
skf_status skf_regions_init(skf_regions *regions, int sensors);
void skf_regions_free(skf_regions *regions);

skf_status skf_regions_enter(skf_regions *regions, const char *name, double now, double blur);
skf_status skf_regions_leave(skf_regions *regions, const char *name, double now, double blur);
void skf_regions_leave_all(skf_regions *regions, double now, double blur);

/* A sensor used `joules` between `since`, the `now` of its last such call, and `now`. Each region gets the
 * share of them that it had of that time. */
void skf_regions_share(skf_regions *regions, int sensor, double joules, double since, double now);

#endif
