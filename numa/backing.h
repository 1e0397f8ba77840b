/* The ways to get memory that the ranks of a node all map. */
#ifndef NUMA_BACKING_H
#define NUMA_BACKING_H

#include "team.h"

#define SKF_HUGE_PAGE ((size_t)2 << 20)

typedef struct skf_mapping {
    char *base; /* page-aligned */
    size_t bytes;
    MPI_Win handle;
} skf_mapping;

typedef struct skf_backing {
    /* Collective in the node, whose ranks all get the same status. Maps `mapping->bytes`. */
    skf_status (*map)(skf_team *team, skf_mapping *mapping);

    /* Makes zeroed pages exist, or returns false where touching them would raise SIGBUS. */
    bool (*commit)(char *pages, size_t bytes);

    /* Collective in the node. */
    void (*unmap)(skf_mapping *mapping);
} skf_backing;

/* For a node of one rank. Its pages come when they are first touched. */
extern const skf_backing skf_backing_private;

/* MPI_Win_allocate_shared(), which is a file in /dev/shm. */
extern const skf_backing skf_backing_mpi;

/* A file with no name, which the size of /dev/shm does not limit, which can have huge pages, and which a rank
 * unmaps without waiting for the others. Ranks in separate containers cannot share one. */
extern const skf_backing skf_backing_file;

#endif
