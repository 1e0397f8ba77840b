#include "await.h"

#include <time.h>

enum {
    SHORTEST_SLEEP_NS = 10000,
    LONGEST_SLEEP_NS = 1000000,
    SLEEP_DIVISOR = 8,     /* oversleeping adds at most this fraction to a wait */
    POKE_AFTER_NS = 50000, /* shorter waits hold no message up for long */
    BUSY_POLL_NS = 30000,  /* an idle poll of MPI takes less, even with cold caches */
};

static int64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

/* A post ends a sleep on a flag at once. Nothing tells of a message, so those sleeps start short. */
static void doze(const skf_obstacle *obstacle, int64_t waited_ns)
{
    int64_t ns = SHORTEST_SLEEP_NS + waited_ns / SLEEP_DIVISOR;
    if (!obstacle->polling || ns > LONGEST_SLEEP_NS)
        ns = LONGEST_SLEEP_NS;
    if (obstacle->flag)
        skf_flag_sleep(obstacle->flag, obstacle->value, ns);
    else
        nanosleep(&(struct timespec){.tv_nsec = ns}, NULL);
}

void skf_await(const skf_waiter *waiter, skf_look *look, void *context)
{
    int64_t began = 0, now = 0;
    for (;;) {
        skf_obstacle obstacle = {0};
        if (look(context, &obstacle))
            return;
        if (!obstacle.polling) {
            if (skf_flag_spin(obstacle.flag, obstacle.value)) {
                began = 0;
                continue;
            }
            if (waiter->poke && !obstacle.moved && now - began > POKE_AFTER_NS && began != 0)
                waiter->poke(waiter->context);
        }

        /* A slow poll has moved data, and more will follow. */
        const int64_t before = now;
        now = now_ns();
        if (began == 0 || obstacle.moved || now - before > BUSY_POLL_NS) {
            began = now;
        } else if (now - began >= waiter->spin_ns) {
            doze(&obstacle, now - began);
            now = now_ns();
        }
    }
}
