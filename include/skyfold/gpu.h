/* Reducing through GPUs, outside a plan. Plans choose their GPU with `backend`, and need none of this. */
#ifndef SKYFOLD_GPU_H
#define SKYFOLD_GPU_H

#include <skyfold/reduce.h>
#include <skyfold/run.h>

/* How arrays in device memory are summed across ranks. */
typedef enum skf_gpu_transport {
    SKF_GPU_STAGED_RING, /* through pinned buffers and skf_reduce() */
    SKF_GPU_STAGED_MPI,  /* through pinned buffers and MPI_Reduce() */
    SKF_GPU_AWARE_MPI,   /* MPI_Reduce() on device pointers */
    SKF_GPU_NCCL,
} skf_gpu_transport;

#endif
