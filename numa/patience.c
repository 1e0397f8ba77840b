#include "patience.h"

#include <time.h>

enum {
    SHORTEST_SLEEP_NS = 10000,
    LONGEST_SLEEP_NS = 1000000,
    SLEEP_DIVISOR = 8,    /* oversleeping adds at most this fraction to a wait */
    BUSY_POLL_NS = 20000, /* an idle poll takes a few microseconds, even with cold caches */
};

int64_t skf_now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

int64_t skf_patience_next_sleep(skf_patience *patience)
{
    const int64_t now = skf_now_ns();
    if (patience->since_ns == 0)
        patience->since_ns = now;
    const int64_t waited = now - patience->since_ns;
    if (waited < patience->spin_ns)
        return 0;
    const int64_t sleep = SHORTEST_SLEEP_NS + waited / SLEEP_DIVISOR;
    return sleep < LONGEST_SLEEP_NS ? sleep : LONGEST_SLEEP_NS;
}

void skf_patience_poll(skf_patience *patience, void (*poll)(void *context), void *context)
{
    const int64_t before = skf_now_ns();
    poll(context);
    if (skf_now_ns() - before > BUSY_POLL_NS)
        patience->since_ns = 0;
}

void skf_sleep_ns(int64_t ns)
{
    const struct timespec span = {.tv_nsec = ns};
    nanosleep(&span, NULL);
}
