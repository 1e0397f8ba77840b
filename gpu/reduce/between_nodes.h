/* NCCL as a team's way between nodes, after the ring inside each. */
#ifndef SKF_GPU_REDUCE_BETWEEN_NODES_H
#define SKF_GPU_REDUCE_BETWEEN_NODES_H

#include <skyfold/reduce.h>

/* Collective. The team keeps a GPU open on each rank that serves a lane, until it is destroyed. */
skf_status skf_gpu_join_nodes(skf_team *team);

#endif
