/* How the stand-in calls kernels that were compiled for the host. */
#ifndef TESTS_STANDIN_LAUNCH_H
#define TESTS_STANDIN_LAUNCH_H

#include <stddef.h>

#define STANDIN_MOST_ARRAYS 12

/* Each kernel NAME comes with one of these, called NAME_description. */
typedef struct standin_kernel {
    int threads;
    size_t scalar_bytes;
    void (*call)(void (*kernel)(void), const void *scalars, void *const *arrays);
} standin_kernel;

/* The thread that is running. */
extern struct standin_place {
    int group, thread, threads;
} standin_place;

void standin_barrier(void);

#endif
