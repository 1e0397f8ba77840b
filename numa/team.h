/* The inside of a team. */
#ifndef NUMA_TEAM_H
#define NUMA_TEAM_H

#include <skyfold/reduce.h>

#include "flag.h"
#include "placement.h"

typedef struct skf_window skf_window;

struct skf_team {
    skf_team_options options;
    skf_team_layout layout;
    MPI_Comm comm, node_comm;
    int *node_of;
    skf_placement *placement;
    int64_t spin_ns;
    skf_window *windows;
    skf_flag *barrier_flags; /* [node_ranks], shared */
    uint32_t barriers;
    int64_t bytes_between_nodes;
};

/* A status from the return value of the MPI function `call`. */
skf_status skf_from_mpi(int error, const char *call);

#endif
