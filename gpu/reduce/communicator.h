/* One NCCL communicator, whose ranks fail together.
 *
 * NCCL leaves the peers of a failed rank waiting on their GPUs. So the communicator never blocks, and while
 * an operation runs its ranks vote through MPI on how they fare. When one has failed, all abort. */
#ifndef SKF_GPU_REDUCE_COMMUNICATOR_H
#define SKF_GPU_REDUCE_COMMUNICATOR_H

#include "gpu/device.h"
#include "numa/inter_node.h"

#define SKF_NCCL_EVERYWHERE (-1)

typedef struct skf_nccl skf_nccl;

/* Loads the library and checks that `gpu` can use it. Not collective. Destroy follows, also on failure. */
skf_status skf_nccl_create(skf_gpu *gpu, skf_nccl **result);

/* Collective in `comm`, whose ranks each have a GPU of their own, and which must outlive `nccl`.
 * MPI_COMM_NULL stands for this rank alone. This and the next two return the same on all ranks. */
skf_status skf_nccl_connect(skf_nccl *nccl, MPI_Comm comm);

/* Sets `done` once the last operation is complete on all ranks. Until then all must keep calling it. */
skf_status skf_nccl_test(skf_nccl *nccl, bool *done);
skf_status skf_nccl_wait(skf_nccl *nccl);

/* Queues a reduction in place, of real numbers or integers, on SKF_GPU_REDUCE. Collective, and one at a time.
 * `root` may be SKF_NCCL_EVERYWHERE. */
void skf_nccl_start(skf_nccl *nccl, skf_gpu_array *array, int64_t offset, int64_t count, skf_type type,
                    skf_op op, int root);

/* Likewise queues a swap's sizes and peers: what goes out lies at `offset`, and what comes in at 0. An empty
 * piece travels as one byte. */
void skf_nccl_swap(skf_nccl *nccl, skf_gpu_array *array, int64_t offset, const skf_swap *swap);

/* Collective once connected. Accepts NULL. */
void skf_nccl_destroy(skf_nccl *nccl);

#endif
