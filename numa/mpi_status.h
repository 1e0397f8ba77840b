#ifndef NUMA_MPI_STATUS_H
#define NUMA_MPI_STATUS_H

#include <mpi.h>
#include <string.h>

#include <skyfold/status.h>

/* A status from the return value of the MPI function `call`. */
static inline skf_status skf_from_mpi(int error, const char *call)
{
    if (error == MPI_SUCCESS)
        return skf_ok();
    char text[MPI_MAX_ERROR_STRING] = "";
    int length = 0;
    MPI_Error_string(error, text, &length);
    return skf_fail(SKF_ERROR_SYSTEM, "%s failed: %.*s", call, (int)strcspn(text, "\n"), text);
}

#endif
