/* What CUDA and OpenCL each provide to the functions of device.h. */
#ifndef SKF_GPU_DRIVER_H
#define SKF_GPU_DRIVER_H

#include "gpu/choice.h"
#include "gpu/device.h"

typedef enum skf_gpu_kind {
    SKF_GPU_ARRAY,
    SKF_GPU_BORROWED,
    SKF_GPU_PINNED,
    SKF_GPU_EVENT,
    SKF_GPU_MODULE,
    SKF_GPU_KERNEL,
    SKF_GPU_FFT,
} skf_gpu_kind;

/* Anything made on a device. */
typedef struct skf_gpu_object {
    struct skf_gpu_object *older;
    skf_gpu_kind kind;
    union { /* the vendor's handle */
        void *pointer;
        uint64_t number;
    };
    int64_t bytes;                  /* arrays and pinned memory; an FFT's work space */
    void *host;                     /* pinned memory */
    const skf_gpu_program *program; /* modules */
    skf_precision precision;        /* modules and FFTs */
    int threads;                    /* kernels */
    skf_gpu_array *work;            /* FFTs; may be NULL */
} skf_gpu_object;

struct skf_gpu_array {
    skf_gpu_object object;
};
struct skf_gpu_event {
    skf_gpu_object object;
};
struct skf_gpu_kernel {
    skf_gpu_object object;
};
struct skf_gpu_fft {
    skf_gpu_object object;
};

/* `self` is the driver's own state. Arguments have been checked, and no size is 0. */
typedef struct skf_gpu_driver {
    skf_backend backend;

    /* Loads the libraries and lists the devices. `wanted` says that the user named this driver. Unless
     * `memory` is NULL, it lists only the device that holds that. */
    skf_status (*survey)(bool wanted, const void *memory, void **self, skf_gpu_candidates *candidates);
    /* Sets the name and the speeds, and `largest_array` if there is a limit. */
    skf_status (*open)(void *self, int candidate, skf_gpu_info *info);
    /* Follows any survey that set `self`, whatever failed. */
    void (*close)(void *self);

    /* These enclose each of the calls below, so that the thread's own choice of device is left as it was. */
    skf_status (*enter)(void *self);
    void (*leave)(void *self);

    skf_status (*free_memory)(void *self, int64_t *bytes);
    skf_status (*alloc)(void *self, skf_gpu_object *array);
    skf_status (*borrow)(void *self, const skf_gpu_object *array);
    skf_status (*alloc_pinned)(void *self, skf_gpu_object *pinned);
    skf_status (*create_event)(void *self, skf_gpu_object *event);
    skf_status (*load_module)(void *self, skf_gpu_object *module);
    skf_status (*find_kernel)(void *self, const skf_gpu_object *module, const char *name,
                              skf_gpu_object *kernel);
    skf_status (*create_fft)(void *self, int64_t width, int64_t height, int64_t batch, skf_gpu_object *fft);
    void (*release)(void *self, skf_gpu_object *object);

    skf_status (*upload)(void *self, skf_gpu_stream stream, const skf_gpu_object *to, int64_t offset,
                         const void *from, int64_t bytes);
    skf_status (*download)(void *self, skf_gpu_stream stream, void *to, const skf_gpu_object *from,
                           int64_t offset, int64_t bytes);
    skf_status (*copy)(void *self, skf_gpu_stream stream, const skf_gpu_object *to, int64_t to_offset,
                       const skf_gpu_object *from, int64_t from_offset, int64_t bytes);
    skf_status (*zero)(void *self, skf_gpu_stream stream, const skf_gpu_object *array, int64_t offset,
                       int64_t bytes);
    skf_status (*launch)(void *self, skf_gpu_stream stream, const skf_gpu_object *kernel, int64_t groups,
                         const skf_gpu_arguments *arguments);
    skf_status (*run_fft)(void *self, skf_gpu_stream stream, const skf_gpu_object *fft,
                          const skf_gpu_object *data, int sign);

    skf_status (*record)(void *self, skf_gpu_stream stream, skf_gpu_object *event);
    skf_status (*after)(void *self, skf_gpu_stream stream, const skf_gpu_object *event);
    skf_status (*wait_event)(void *self, const skf_gpu_object *event);
    skf_status (*wait)(void *self, skf_gpu_stream stream);
} skf_gpu_driver;

/* A driver that the build left out has only a `survey`, which says so. */
extern const skf_gpu_driver skf_gpu_cuda, skf_gpu_opencl;

struct skf_gpu {
    const skf_gpu_driver *driver;
    void *self;
    skf_gpu_info info;
    skf_status status;
    skf_gpu *root;     /* itself, unless it is a branch */
    int64_t allocated; /* of a root, with its branches */
    skf_gpu_object *newest;
};

/* Keeps `status` if it is the device's first failure. Returns whether it is a success. */
bool skf_gpu_note(skf_gpu *gpu, skf_status status);

/* Evaluates `call`, which gives a status, with the device current, unless the device has failed. */
#define SKF_GPU_CALL(gpu, call)                                                                              \
    do {                                                                                                     \
        if ((gpu)->status.code == SKF_OK && skf_gpu_enter(gpu)) {                                            \
            skf_gpu_note(gpu, call);                                                                         \
            skf_gpu_leave(gpu);                                                                              \
        }                                                                                                    \
    } while (0)

/* Sets the speeds from the multiply-adds a second in single precision, their share in double precision, and
 * the memory's bytes a second. */
void skf_gpu_rate(skf_gpu_info *info, double multiply_adds, double in_double, double bandwidth);

/* Whether this rank's MPI library takes the device's pointers. */
bool skf_gpu_mpi_takes_pointers(const skf_gpu *gpu);

/* Waits for all streams, then frees everything made on the device. */
void skf_gpu_free_all(skf_gpu *gpu);

#endif
