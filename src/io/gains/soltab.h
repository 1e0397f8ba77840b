/* One table of an H5parm: values and their weights, over up to five axes in any order. */
#ifndef SKF_IO_GAINS_SOLTAB_H
#define SKF_IO_GAINS_SOLTAB_H

#include "io/gains/hdf.h"

typedef enum skf_soltab_axis {
    SKF_BY_TIME,
    SKF_BY_FREQUENCY,
    SKF_BY_ANTENNA,
    SKF_BY_DIRECTION,
    SKF_BY_HAND,
    SKF_SOLTAB_AXES,
} skf_soltab_axis;

/* Times and frequencies have nodes, and the other axes labels. A table that lacks an axis is the same all
 * along it: it has neither, and a length of 1. */
typedef struct skf_soltab {
    skf_label name;
    int64_t lengths[SKF_SOLTAB_AXES];
    const skf_label *labels[SKF_SOLTAB_AXES];
    struct skf_soltab_node {
        double value;
        int64_t index;
    } * nodes[2];       /* rising */
    double spacings[2]; /* their median */

    int64_t first[SKF_SOLTAB_AXES], end[SKF_SOLTAB_AXES]; /* of the box that is in memory */
    struct skf_soltab_array {
        hid_t dataset;
        int rank;
        skf_soltab_axis axes[SKF_SOLTAB_AXES]; /* of its dimensions */
        int64_t strides[SKF_SOLTAB_AXES];
        double *box;
    } values, weights; /* the second may be missing */
} skf_soltab;

/* Reads the axes of the `group` that has the table's name. Messages speak of "it". Close it also on failure.
 */
skf_status skf_soltab_open(skf_soltab *table, skf_arena *arena, hid_t group);
void skf_soltab_close(skf_soltab *table);

/* The index of the time or frequency nearest to `value`. */
int64_t skf_soltab_nearest(const skf_soltab *table, skf_soltab_axis axis, double value);

/* Whether that is no farther away than nodes are from each other. */
bool skf_soltab_covers(const skf_soltab *table, skf_soltab_axis axis, double value);

/* The memory of a box with so many times and frequencies. */
int64_t skf_soltab_bytes(const skf_soltab *table, int64_t times, int64_t frequencies);

/* Reads the times and frequencies from `first` up to `end`, unless they are in memory. */
skf_status skf_soltab_hold(skf_soltab *table, const int64_t first[2], const int64_t end[2]);

/* A value that is in memory, or NaN if it is flagged. */
double skf_soltab_value(const skf_soltab *table, const int64_t indices[SKF_SOLTAB_AXES]);

#endif
