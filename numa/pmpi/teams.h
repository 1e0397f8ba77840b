/* The team behind each of a program's communicators: made when first needed, freed with it, and few. */
#ifndef NUMA_PMPI_TEAMS_H
#define NUMA_PMPI_TEAMS_H

#include "team.h"

typedef struct skf_served {
    skf_team *team;
    int64_t *counts; /* [ranks], for the caller to fill */
} skf_served;

/* Collective, and thread-safe across communicators. The ranks pass the same `bytes`, and either all get a
 * team or, where MPI should make this call, none. */
const skf_served *skf_team_for(MPI_Comm comm, int64_t bytes);

/* Before MPI_Finalize(). */
void skf_forget_teams(void);

#endif
