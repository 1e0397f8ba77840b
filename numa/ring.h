/* The ring inside a node: runs one seat's agenda on shared memory. It makes no MPI call of its own, so
 * threads can run it too. tests/model/ring.pml is a model of its protocol. */
#ifndef NUMA_RING_H
#define NUMA_RING_H

#include "network.h"
#include "region.h"
#include "schedule.h"

typedef struct skf_job {
    const char *data;
    char *result;
    size_t bytes, result_bytes;
    skf_type type; /* not complex */
    skf_op op;
    skf_piece *ranges; /* the array by recipient, none empty; used up by the job */
    int range_count;
    uint64_t signature; /* unless all seats give the same, other than 0, nothing is done */
    const skf_region *regions;
    skf_network *network; /* NULL on one node */
} skf_job;

typedef struct skf_ring skf_ring;

size_t skf_ring_shared_bytes(const skf_shape *shape);

/* `shared` is zeroed, page-aligned and common to the seats. It and `shape` must outlive the ring.
 * Returns NULL without memory. */
skf_ring *skf_ring_create(const skf_shape *shape, int seat, void *shared);
void skf_ring_destroy(skf_ring *ring);

/* Collective among the seats, one job at a time. Does not wait. */
void skf_ring_begin(skf_ring *ring, const skf_job *job);

/* An skf_look for the end of the job. */
bool skf_ring_look(void *context, skf_obstacle *obstacle);

/* After the end: whether the seats all did the job, and the network too. They all get the same answer. */
bool skf_ring_succeeded(const skf_ring *ring);

/* Collective among the seats, between jobs. */
void skf_ring_barrier(skf_ring *ring, const skf_waiter *waiter);

#endif
