/* One seat's part of the schedule, in the order in which it does it. Pure, like the schedule.
 *
 * Each slot has a turn counter, which every hop waits for and then raises. All seats sort their hops by the
 * same key, and each hop waits only for one with a smaller key, so they cannot deadlock. */
#ifndef NUMA_AGENDA_H
#define NUMA_AGENDA_H

#include "schedule.h"

typedef struct skf_duty {
    skf_hop hop;
    skf_piece piece;
    int slot, ticket;
    uint32_t turn;
    int order; /* within its round */
} skf_duty;

typedef struct skf_agenda skf_agenda;

/* Returns NULL without memory. `shape` must outlive it. */
skf_agenda *skf_agenda_create(const skf_shape *shape, int seat);
void skf_agenda_destroy(skf_agenda *agenda);

/* Every seat must take its agenda to the end before the next, since that keeps their turns in step. */
void skf_agenda_begin(skf_agenda *agenda, skf_cutter cutter, skf_reach reach);

/* The duty is valid until the next call. Returns NULL at the end. */
const skf_duty *skf_agenda_next(skf_agenda *agenda);

#endif
