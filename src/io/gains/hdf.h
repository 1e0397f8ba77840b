/* Small arrays and texts of an HDF5 file. The library takes a handle below 0 for a failure and fails in turn,
 * so a chain of calls needs one check, at its end. Callers silence it with H5E_BEGIN_TRY. */
#ifndef SKF_IO_GAINS_HDF_H
#define SKF_IO_GAINS_HDF_H

#include <hdf5.h>

#include "runtime/arena.h"
#include "runtime/numbers.h"

typedef struct skf_label {
    char text[136];
} skf_label;

void skf_hdf_close(const hid_t *handles, int count);
#define SKF_HDF_CLOSE(...) skf_hdf_close((hid_t[]){__VA_ARGS__}, SKF_COUNT_OF(((hid_t[]){__VA_ARGS__})))

/* Empty if there is no such text. */
skf_label skf_hdf_attribute(hid_t object, const char *name);

/* How many elements a dataset has; below 0 if there is none. */
int64_t skf_hdf_count(hid_t group, const char *name);

/* All of a dataset, or of one `member` of its records, in the arena; NULL if it is not that kind of thing.
 * A member of numbers is an array of two. */
skf_label *skf_hdf_labels(skf_arena *arena, hid_t group, const char *name, const char *member);
double *skf_hdf_numbers(skf_arena *arena, hid_t group, const char *name, const char *member);

/* The name of a group's member at `index`, or false beyond the last. */
bool skf_hdf_member(hid_t group, int index, skf_label *name);

#endif
