/* Who adds what, and when: pure functions of the topology, with no memory, flags or MPI.
 *
 * A node's ranks sit on a ring of seats, domain by domain. An array is cut into pieces, which are dealt to
 * lanes, a round at a time. Each piece has an owner: its sum starts at the next seat and goes once round the
 * ring. That fixes the order of additions, whoever performs them. The way there is a route of hops, each made
 * by one seat, with the running sum kept in the piece's slot in between. */
#ifndef NUMA_SCHEDULE_H
#define NUMA_SCHEDULE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* In place of a seat. */
enum {
    SKF_NOBODY = -1,
    SKF_EVERYONE = -2,
};

typedef struct skf_seat {
    int rank;              /* in the node */
    int first, neighbours; /* the seats on its NUMA domain, itself among them */
} skf_seat;

typedef struct skf_shape {
    const skf_seat *seat; /* [seats] */
    int seats;
    int nodes;
    int lanes; /* the seats of the smallest node */
    int depth; /* rounds in flight; there are depth * lanes slots */
    size_t slot_bytes;
} skf_shape;

/* A range of the array, in bytes, and who is to get it. */
typedef struct skf_piece {
    size_t offset, bytes;
    size_t place;  /* its offset in the recipient's result */
    int node;      /* the recipient's */
    int recipient; /* a seat, SKF_NOBODY if it is on another node, or SKF_EVERYONE on every node */
} skf_piece;

/* Takes pieces from each range in turn, so that all recipients and all links have work at once. */
typedef struct skf_cutter {
    skf_piece *ranges; /* used up as it goes */
    int count, at, kept;
    size_t piece_bytes;
} skf_cutter;

/* Which of the callers' buffers lie in the shared window. */
typedef struct skf_reach {
    bool inputs;         /* all of them */
    const bool *results; /* [seats] */
} skf_reach;

typedef enum skf_action {
    SKF_ADD,     /* combine the slot, if `carried`, and then `inputs` seats' data; one operand is a copy */
    SKF_SEND,    /* start the reduction among siblings */
    SKF_RECEIVE, /* wait for its end */
} skf_action;

typedef struct skf_hop {
    skf_action action;
    int seat;
    bool carried;
    int first, inputs; /* consecutive on the ring */
    int target;        /* the seat whose result it writes, or SKF_NOBODY for the slot */
} skf_hop;

/* Fills seat[ranks] from each rank's domain. hwloc numbers near domains consecutively. */
void skf_seat_ranks(const int64_t *domain_of, int ranks, skf_seat *seat);

/* The seat that takes a lane between nodes. They are spread over the domains, and so over the adapters. */
int skf_lane_seat(const skf_shape *shape, int lane);

size_t skf_piece_bytes(const skf_shape *shape, size_t bytes);

/* No range may be empty. Returns false after the last piece. */
bool skf_cut(skf_cutter *cutter, skf_piece *piece);

int skf_owner(const skf_shape *shape, const skf_piece *piece, int lane);

/* A route has at most this many hops, and a seat makes at most SKF_MOST_OWN_HOPS of them. */
#define SKF_MOST_HOPS(seats) (2 * (seats) + 2)
#define SKF_MOST_OWN_HOPS 5

/* Returns the number of hops. */
int skf_route(const skf_shape *shape, const skf_reach *reach, const skf_piece *piece, int lane,
              skf_hop *hops);

/* Whether a pipelined ring between nodes is expected to beat MPI's trees on an array of `bytes`. */
bool skf_ring_beats_tree(const skf_shape *shape, size_t bytes, bool everywhere);

#endif
