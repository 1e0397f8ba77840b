/* Times the ring against MPI on a program's own calls, and takes the faster. A hypervisor moves cores between
 * caches that the guest does not see, so the race is run again every so often. */
#ifndef NUMA_PMPI_RACE_H
#define NUMA_PMPI_RACE_H

#include "state.h"

/* For the calls of one communicator, pattern and order of size. Starts as zeros, and is alike on all ranks.
 */
typedef struct skf_race {
    uint16_t calls; /* in this period */
    bool mpi_leads;
    float least[2]; /* seconds of the ring and of MPI */
} skf_race;

/* One call. */
typedef struct skf_heat {
    skf_race *race; /* NULL unless it is timed */
    MPI_Comm comm;
    bool by_mpi;
    double start;
} skf_heat;

/* By SKYFOLD_PMPI_TIMING, or else whether this is a virtual machine. */
bool skf_wants_races(void);

/* Says who makes the next call. Collective, as is ending a heat that has a race. */
skf_heat skf_start_heat(skf_race *race, MPI_Comm comm);
void skf_end_heat(const skf_heat *heat);

#endif
