/* What the preload library's calls rest on. */
#ifndef NUMA_PMPI_PRELOAD_H
#define NUMA_PMPI_PRELOAD_H

#include "race.h"

typedef struct skf_served {
    skf_team *team;
    int64_t *counts; /* [ranks], for the caller to fill */
    bool has_races;
    skf_race races[SKF_SCATTERED + 1][64]; /* by pattern, and the leading zeros of the bytes */
} skf_served;

/* Collective, and thread-safe across communicators. The ranks pass the same `bytes`, and either all get a
 * team or, where MPI should make this call, none. */
skf_served *skf_team_for(MPI_Comm comm, int64_t bytes);

/* Before MPI_Finalize(). */
void skf_forget_teams(void);

/* Tells the CPU's memory from a GPU's, which only MPI knows how to reduce. True also for NULL. */
bool skf_is_host_memory(const void *pointer);

#endif
