/* How long a wait spins, and how long it then sleeps between looks. */
#ifndef NUMA_PATIENCE_H
#define NUMA_PATIENCE_H

#include <stdint.h>

#define SKF_SPIN_FOREVER INT64_MAX

typedef struct skf_patience {
    int64_t spin_ns;
    int64_t since_ns; /* when the wait began or last saw progress; 0 until the first look fails */
} skf_patience;

int64_t skf_now_ns(void);

/* Call after a look that found nothing. Returns how long to sleep before the next: 0 while spinning. */
int64_t skf_patience_next_sleep(skf_patience *patience);

/* Runs poll(context). A slow poll of MPI has moved data, and more will follow, so spinning starts afresh. */
void skf_patience_poll(skf_patience *patience, void (*poll)(void *context), void *context);

void skf_sleep_ns(int64_t ns);

#endif
