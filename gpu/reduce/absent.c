/* Takes the place of communicator.c in a build without NCCL. Only the first and last can be reached. */
#include "gpu/reduce/communicator.h"

static skf_status missing(void)
{
    return skf_fail(SKF_ERROR_UNAVAILABLE, "this build has no NCCL: it needs nccl.h and the CUDA back end");
}

skf_status skf_nccl_create(skf_gpu *gpu, skf_nccl **result)
{
    (void)gpu, (void)result;
    return missing();
}

skf_status skf_nccl_connect(skf_nccl *nccl, MPI_Comm comm)
{
    (void)nccl, (void)comm;
    return missing();
}

skf_status skf_nccl_test(skf_nccl *nccl, bool *done)
{
    (void)nccl, (void)done;
    return missing();
}

skf_status skf_nccl_wait(skf_nccl *nccl)
{
    (void)nccl;
    return missing();
}

void skf_nccl_start(skf_nccl *nccl, skf_gpu_array *array, int64_t offset, int64_t count, skf_type type,
                    skf_op op, int root)
{
    (void)nccl, (void)array, (void)offset, (void)count, (void)type, (void)op, (void)root;
}

void skf_nccl_destroy(skf_nccl *nccl)
{
    (void)nccl;
}
