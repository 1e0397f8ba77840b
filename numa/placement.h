/* Where this rank's threads and pages go. */
#ifndef NUMA_PLACEMENT_H
#define NUMA_PLACEMENT_H

#include <mpi.h>

#include <skyfold/status.h>

#include "topology.h"

typedef struct skf_placement skf_placement;

/* Local and quick: takes the calling thread's cpuset as the rank's share. Returns NULL without memory. */
skf_placement *skf_placement_create(void);

/* Gives the calling thread its cpuset back, if it made `placement` and was bound through it. */
void skf_placement_destroy(skf_placement *placement);

/* Collective in `node_comm`. Splits the cpusets that its ranks have in common. */
skf_status skf_placement_divide(skf_placement *placement, MPI_Comm node_comm);

const skf_share *skf_placement_share(const skf_placement *placement);

/* Thread-safe. */
void skf_placement_bind_thread(skf_placement *placement, int thread, int threads);

/* Asks that untouched pages be taken from the rank's NUMA domain. */
void skf_placement_bind_pages(const skf_placement *placement, void *pages, size_t bytes);

/* Such as "2 packages, 8 NUMA domains, 128 cores, 256 hardware threads". */
void skf_placement_describe(skf_placement *placement, char *text, size_t size);

#endif
