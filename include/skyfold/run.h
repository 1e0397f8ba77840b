/* What the radio and solar paths have in common: where a job runs, and who watches it. */
#ifndef SKYFOLD_RUN_H
#define SKYFOLD_RUN_H

typedef enum skf_backend {
    SKF_BACKEND_AUTO, /* a GPU if there is one and it should be faster, else the CPU; never a CPU OpenCL
                         device */
    SKF_BACKEND_CPU,
    SKF_BACKEND_CUDA,
    SKF_BACKEND_OPENCL,
} skf_backend;

/* Callbacks for timers, energy meters and progress bars. Any may be NULL. They come from the thread that
 * called the library, on every rank, but not in step across ranks, so they must not be collective. */
typedef struct skf_observer {
    void *context;
    /* A stage, such as "grid", may run many times. Stages do not nest. Names are string literals. */
    void (*enter)(void *context, const char *stage);
    void (*leave)(void *context, const char *stage);
    void (*progress)(void *context, const char *task, double fraction);
    void (*warn)(void *context, const char *message);
} skf_observer;

#endif
