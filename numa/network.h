/* One rank's way between nodes: its sibling communicator, and the methods that run on it. */
#ifndef NUMA_NETWORK_H
#define NUMA_NETWORK_H

#include "inter_node.h"
#include "schedule.h"

extern const skf_inter_node_method skf_method_mpi, skf_method_ring;

/* Starts as zeros but for its first three fields. */
typedef struct skf_network {
    const skf_ring_shape *shape;
    MPI_Comm siblings; /* MPI_COMM_NULL on a rank that has no lane, */
    int lane;          /* and this MPI_UNDEFINED */
    const skf_inter_node_method *methods[SKF_INTER_NODE_NCCL + 1]; /* NULL while closed */
    void *states[SKF_INTER_NODE_NCCL + 1];
    skf_inter_node used;
    uint32_t busy;
    int64_t bytes_sent; /* but for what open methods count themselves */
    skf_status status;  /* the first failure since skf_network_use() */
} skf_network;

/* Collective among siblings. Closing a method that is not open does nothing. */
skf_status skf_network_open(skf_network *network, skf_inter_node name, const skf_inter_node_method *method,
                            void *context);
void skf_network_close(skf_network *network, skf_inter_node name);

/* Picks the method for the transfers that follow. Fails unless it is open. */
skf_status skf_network_use(skf_network *network, skf_inter_node name);

/* After a failure these do nothing, so that the node's ring runs to its end and can report it. */
void skf_network_start(skf_network *network, int tag, const skf_transfer *transfer);
void skf_network_swap(skf_network *network, const skf_swap *swap);
uint32_t skf_network_poll(skf_network *network); /* the tags in flight */

int64_t skf_network_bytes_sent(const skf_network *network);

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
