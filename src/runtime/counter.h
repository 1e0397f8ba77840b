/* libskyfold's only atomics, for threads or, in shared memory, for ranks: a counter that hands out indices,
 * a sum, and a set of bits. */
#ifndef SKF_RUNTIME_COUNTER_H
#define SKF_RUNTIME_COUNTER_H

#include <stdalign.h>
#include <stdatomic.h>
#include <stdbool.h>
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

/* As a flag, on which no other data depend. */
static inline int64_t skf_counter_read(skf_counter *counter)
{
    return atomic_load_explicit(&counter->next, memory_order_relaxed);
}

static inline int64_t skf_counter_take_many(skf_counter *counter, int64_t count)
{
    return atomic_fetch_add_explicit(&counter->next, count, memory_order_relaxed);
}

static inline int64_t skf_counter_take(skf_counter *counter)
{
    return skf_counter_take_many(counter, 1);
}

/* Relaxed too: nobody reads a sum before the lock or barrier that ends the loop. The compiler's built-ins
 * work on a plain double, which the loops that read it can then vectorise. */
static inline void skf_add_atomically(double *sum, double term)
{
    double seen, next;
    __atomic_load(sum, &seen, __ATOMIC_RELAXED);
    do
        next = seen + term;
    while (!__atomic_compare_exchange(sum, &seen, &next, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED));
}

static inline void skf_set_atomically(uint64_t *bits, uint64_t more)
{
    if (more & ~__atomic_load_n(bits, __ATOMIC_RELAXED))
        __atomic_fetch_or(bits, more, __ATOMIC_RELAXED);
}

#endif
