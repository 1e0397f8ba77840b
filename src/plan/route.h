/* Sends rows to other groups, which sort such guests beside their own samples. Given thin towers, a row goes
 * to the owners of those that it touches, with weight only in their channels. Else it goes to the owners of
 * its planes, in a schedule dealt by group. */
#ifndef SKF_PLAN_ROUTE_H
#define SKF_PLAN_ROUTE_H

#include "plan/thin.h"

/* What one rank sends another. */
typedef struct skf_parcel {
    int64_t blocks, rows, samples;
    int64_t label_bytes; /* all but the values: sizes, frequencies, uvw and weights */
} skf_parcel;

typedef struct skf_route {
    skf_problem *problem;
    const skf_thin *thin;      /* or NULL */
    skf_parcel *out, *in;      /* by rank */
    int64_t *first_row;        /* by rank, in `rows` */
    struct skf_row_name *rows; /* to send */
    char *staging;             /* for one parcel */
    char *labels, *all_values; /* received */
    void **values;             /* of the guests, by block */
    skf_sorted guests;
    skf_parcel received; /* from all ranks */
} skf_route;

/* Sets parcels[group] to what these samples would send each group but `home`. Not collective. */
skf_status skf_route_count(const skf_geometry *geometry, const skf_sorted *sorted, const skf_thin *thin,
                           const skf_schedule *schedule, int home, skf_parcel *parcels);

static inline int64_t skf_parcel_bytes(const skf_geometry *geometry, const skf_parcel *parcel)
{
    return parcel->label_bytes + parcel->samples * geometry->cell_bytes;
}

/* Sends all but the values, and sorts what comes. `route` must be zeroed before, and closed after, also on
 * failure. Collective in the team. */
skf_status skf_route_open(skf_route *route, skf_problem *problem, const skf_thin *thin,
                          const skf_schedule *schedule);
void skf_route_close(skf_route *route);

/* To the image: gives the guests their values. From it: adds the guests' values to those that they stand for.
 * Collective in the team, which must then agree on the status. */
skf_status skf_route_values(skf_route *route, skf_way way, void *const *values);

#endif
