/* One rank's way between nodes: its sibling communicator, and the methods that run on it. */
#ifndef NUMA_NETWORK_H
#define NUMA_NETWORK_H

#include "inter_node.h"
#include "schedule.h"

typedef struct skf_network skf_network;

extern const skf_inter_node_method skf_method_mpi, skf_method_ring;

#define SKF_MOST_TICKETS 32

/* Both arguments must outlive it. `siblings` is MPI_COMM_NULL on a seat that has no lane.
 * Returns NULL without memory. */
skf_network *skf_network_create(const skf_shape *shape, MPI_Comm siblings);
void skf_network_destroy(skf_network *network);

/* Collective among siblings. Closing a method that is not open does nothing. */
skf_status skf_network_open(skf_network *network, skf_inter_node name, const skf_inter_node_method *method,
                            void *context);
void skf_network_close(skf_network *network, skf_inter_node name);
bool skf_network_is_open(const skf_network *network, skf_inter_node name);

/* Picks an open method for the transfers that follow, and forgets any earlier failure. */
void skf_network_use(skf_network *network, skf_inter_node name);

/* After a failure these do nothing, so that the node's ring runs to its end and can report it. */
void skf_network_start(skf_network *network, int ticket, const skf_transfer *transfer);
uint32_t skf_network_poll(skf_network *network); /* the tickets in flight */
skf_status skf_network_status(const skf_network *network);

int64_t skf_network_bytes_sent(const skf_network *network);

#endif
