/* One rank's GPU, through CUDA or OpenCL: memory, streams, kernels and FFTs.
 *
 * Work is queued, and most failures come to light later, so a device keeps its first failure. From then on
 * it queues nothing and makes nothing (giving NULL), and every wait returns that failure. Code can thus run a
 * whole sequence and check once. Closing a device frees all that was made on it.
 * A device serves one thread at a time. Sizes and offsets are in bytes. */
#ifndef SKF_GPU_DEVICE_H
#define SKF_GPU_DEVICE_H

#include <skyfold/block.h>
#include <skyfold/reduce.h>
#include <skyfold/run.h>

#define SKF_GPU_MAX_ARRAYS 12    /* of one kernel */
#define SKF_GPU_MAX_SCALARS 1024 /* bytes in a kernel's struct */

typedef struct skf_gpu skf_gpu;
typedef struct skf_gpu_array skf_gpu_array;
typedef struct skf_gpu_event skf_gpu_event;
typedef struct skf_gpu_kernel skf_gpu_kernel;
typedef struct skf_gpu_fft skf_gpu_fft;

/* The build makes skf_gpu_program_NAME from kernels/NAME.cl. */
typedef struct skf_gpu_program {
    const char *source;         /* for OpenCL */
    const void *cuda_images[2]; /* by skf_precision */
} skf_gpu_program;

/* Each stream runs its work in order. Only events order one stream against another. */
typedef enum skf_gpu_stream {
    SKF_GPU_COMPUTE,
    SKF_GPU_COPY,
    SKF_GPU_REDUCE,
    SKF_GPU_STREAMS,
} skf_gpu_stream;

typedef struct skf_gpu_info {
    skf_backend backend;
    char name[128];
    uint64_t board;        /* equal for the ranks of a node on one GPU, even on different MIG slices of it */
    int sharers;           /* ranks that share the device's memory, with this one */
    int64_t memory;        /* what this rank may allocate: its share of what is free, or SKYFOLD_GPU_MEMORY */
    int64_t largest_array; /* at most `memory` */
    double speed[2];       /* by skf_precision: a guess from its specifications, with 1 for an H100 */
} skf_gpu_info;

/* What the environment says. */
typedef struct skf_gpu_settings {
    int64_t memory;       /* SKYFOLD_GPU_MEMORY */
    double start_seconds; /* SKYFOLD_GPU_START: what a process's first use of a GPU is taken to cost */
} skf_gpu_settings;

skf_status skf_gpu_read_settings(skf_gpu_settings *settings);

/* Gives each rank the device nearest its NUMA domain, spreading ranks evenly over devices. Collective; `team`
 * may be NULL. Gives NULL on all ranks for SKF_BACKEND_CPU, and for SKF_BACKEND_AUTO unless all have a GPU.
 */
skf_status skf_gpu_open(skf_team *team, skf_backend backend, skf_gpu **gpu);

/* The same, but a rank that has `memory` of the named back end takes the device that holds it. */
skf_status skf_gpu_open_beside(skf_team *team, skf_backend backend, const void *memory, skf_gpu **gpu);

/* Does the slow part of a process's first skf_gpu_open(), as far as that needs no other rank. Any thread may
 * call it. */
void skf_gpu_warm(skf_backend backend, bool is_alone_on_node);
bool skf_gpu_is_warm(void);

/* Another handle on the same streams and memory, with a failure of its own, for skf_gpu_close() to end before
 * the root. Programs are loaded once for all. NULL if host memory is short. */
skf_gpu *skf_gpu_branch(skf_gpu *root);

/* Waits for queued work first. Accepts NULL. */
void skf_gpu_close(skf_gpu *gpu);

const skf_gpu_info *skf_gpu_get_info(const skf_gpu *gpu);

/* What is left of `memory`. */
int64_t skf_gpu_room(const skf_gpu *gpu);

/* The first failure so far, without waiting. */
skf_status skf_gpu_status(const skf_gpu *gpu);

/* Forgets a failure to allocate, so that the caller can try for less. Other failures stay. */
void skf_gpu_forgive_memory(skf_gpu *gpu);

/* Device memory, and page-locked host memory. Neither is zeroed. `purpose` is for the message. */
skf_gpu_array *skf_gpu_alloc(skf_gpu *gpu, int64_t bytes, const char *purpose);
void *skf_gpu_alloc_pinned(skf_gpu *gpu, int64_t bytes, const char *purpose);

/* An array that belongs to the root of `branch`, and so outlasts that. */
skf_gpu_array *skf_gpu_alloc_lasting(skf_gpu *branch, int64_t bytes, const char *purpose);

/* A handle on the first `bytes` of another library's memory, once CUDA's default stream has done with that.
 * Memory that this device cannot use gives a status, and does not fail the device. */
skf_status skf_gpu_borrow(skf_gpu *gpu, const void *memory, int64_t bytes, skf_gpu_array **array);

skf_gpu_event *skf_gpu_event_create(skf_gpu *gpu);

/* The kernel `name`, with `real` as `precision`. Loads the program if this is its first use. */
skf_gpu_kernel *skf_gpu_kernel_find(skf_gpu *gpu, const skf_gpu_program *program, skf_precision precision,
                                    const char *name);

/* In-place transforms of complex [batch][height][width], not normalised. A height of 1 is one-dimensional.
 * Under OpenCL, lengths must have no prime factor above 13. Work space comes out of the device's room. */
skf_gpu_fft *skf_gpu_fft_create(skf_gpu *gpu, skf_precision precision, int64_t width, int64_t height,
                                int64_t batch);

/* Waits for queued work, then frees an array, pinned memory, an event or an FFT, of this handle or of its
 * root. Accepts NULL. */
void skf_gpu_free(skf_gpu *gpu, void *thing);

/* Host memory must be left alone until the copy has been waited for. It need not be pinned, but only then
 * does the copy overlap other work. */
void skf_gpu_upload(skf_gpu *gpu, skf_gpu_stream stream, skf_gpu_array *to, int64_t offset, const void *from,
                    int64_t bytes);
void skf_gpu_download(skf_gpu *gpu, skf_gpu_stream stream, void *to, const skf_gpu_array *from,
                      int64_t offset, int64_t bytes);
void skf_gpu_copy(skf_gpu *gpu, skf_gpu_stream stream, skf_gpu_array *to, int64_t to_offset,
                  const skf_gpu_array *from, int64_t from_offset, int64_t bytes);

/* `offset` and `bytes` are multiples of 4. */
void skf_gpu_zero(skf_gpu *gpu, skf_gpu_stream stream, skf_gpu_array *array, int64_t offset, int64_t bytes);

/* A kernel's struct, which is copied at once, and its arrays. */
typedef struct skf_gpu_arguments {
    const void *scalars;
    size_t scalar_bytes;
    const skf_gpu_array *arrays[SKF_GPU_MAX_ARRAYS]; /* up to the first NULL */
} skf_gpu_arguments;

#define SKF_GPU_ARGUMENTS(scalars, ...) (&(skf_gpu_arguments){&(scalars), sizeof(scalars), {__VA_ARGS__}})

/* Runs `groups` work groups, of the size that the kernel declares. */
void skf_gpu_launch(skf_gpu *gpu, skf_gpu_stream stream, const skf_gpu_kernel *kernel, int64_t groups,
                    const skf_gpu_arguments *arguments);

/* Runs enough groups for global_index() to reach `count`. The kernel must ignore indices beyond that. */
void skf_gpu_launch_each(skf_gpu *gpu, skf_gpu_stream stream, const skf_gpu_kernel *kernel, int64_t count,
                         const skf_gpu_arguments *arguments);

/* `sign` is that of the exponent, -1 or +1. */
void skf_gpu_fft_run(skf_gpu *gpu, skf_gpu_stream stream, const skf_gpu_fft *fft, skf_gpu_array *data,
                     int sign);

/* Makes `event` stand for all the work queued on `stream` so far. An event never recorded is complete. */
void skf_gpu_record(skf_gpu *gpu, skf_gpu_stream stream, skf_gpu_event *event);

/* Holds later work on `stream` back until what `event` stands for now is complete. */
void skf_gpu_after(skf_gpu *gpu, skf_gpu_stream stream, const skf_gpu_event *event);

/* These block the caller. skf_gpu_wait() does so even after a failure, so that host memory can be freed. */
skf_status skf_gpu_wait_event(skf_gpu *gpu, const skf_gpu_event *event);
skf_status skf_gpu_wait(skf_gpu *gpu, skf_gpu_stream stream);

/* What to hand MPI for `array`, if this rank's MPI library takes the device's pointers; else NULL. */
void *skf_gpu_mpi_address(const skf_gpu *gpu, const skf_gpu_array *array);

/* MPI needs the device to be the calling thread's own while it holds such a pointer. These two enclose that
 * time; leave only if entering gave true. The other functions here need neither. */
bool skf_gpu_enter(skf_gpu *gpu);
void skf_gpu_leave(skf_gpu *gpu);

#endif
