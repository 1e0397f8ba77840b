/* libskyfold's only atomic: a counter that hands out indices, to threads or, in shared memory, to ranks. */
#ifndef SKF_BASE_COUNTER_H
#define SKF_BASE_COUNTER_H

#include <stdalign.h>
#include <stdatomic.h>
#include <stdint.h>

_Static_assert(ATOMIC_LLONG_LOCK_FREE == 2, "a counter shared between processes must be lock-free");

typedef struct skf_counter {
    alignas(64) atomic_llong next; /* a cache line to itself */
} skf_counter;

/* All are relaxed: a counter only makes indices unique. The lock or barrier that starts and ends a loop
 * orders the data, and the reset. */
static inline void skf_counter_reset(skf_counter *counter)
{
    atomic_store_explicit(&counter->next, 0, memory_order_relaxed);
}

static inline int64_t skf_counter_take_many(skf_counter *counter, int64_t count)
{
    return atomic_fetch_add_explicit(&counter->next, count, memory_order_relaxed);
}

static inline int64_t skf_counter_take(skf_counter *counter)
{
    return skf_counter_take_many(counter, 1);
}

#endif
