/* Stands behind gains.h in a build without HDF5. */
#include "io/gains/gains.h"

skf_status skf_h5parm_open(const char *path, const char *tables, const double (*directions)[2], int count,
                           int64_t room, skf_gains **gains)
{
    (void)tables, (void)directions, (void)count, (void)room;
    *gains = NULL;
    return skf_fail(
        SKF_ERROR_UNAVAILABLE,
        "reading the solutions %s needs HDF5, but this Skyfold was built without it; rebuild with "
        "-Dhdf5=enabled",
        path);
}
