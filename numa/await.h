/* The one waiting loop: spin briefly, then sleep, and keep MPI progressing. */
#ifndef NUMA_AWAIT_H
#define NUMA_AWAIT_H

#include "flag.h"

typedef struct skf_waiter {
    int64_t spin_ns;
    void (*poke)(void *context); /* lets MPI move the caller's own messages; may be NULL */
    void *context;
} skf_waiter;

/* What a look found in its way. */
typedef struct skf_obstacle {
    skf_flag *flag; /* or NULL */
    uint32_t value;
    bool polling; /* messages are in flight, which only looking again moves on */
    bool moved;   /* the look got something done first */
} skf_obstacle;

/* Does what can be done without waiting. Returns true at the end, and else fills in the zeroed `obstacle`. */
typedef bool skf_look(void *context, skf_obstacle *obstacle);

void skf_await(const skf_waiter *waiter, skf_look *look, void *context);

#endif
