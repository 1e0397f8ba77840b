/* Memory that the ranks of a node share. */
#ifndef NUMA_WINDOW_H
#define NUMA_WINDOW_H

#include "team.h"

/* Collective in the node. */
void skf_window_free_all(skf_team *team);

#endif
