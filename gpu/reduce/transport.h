/* What the ways of summing device memory share. */
#ifndef SKF_GPU_REDUCE_TRANSPORT_H
#define SKF_GPU_REDUCE_TRANSPORT_H

#include "gpu/driver.h"
#include "gpu/reduce/communicator.h"
#include "gpu/reduce/reducer.h"

struct skf_gpu_reducer {
    skf_gpu *gpu;
    skf_team *team;
    const struct skf_transport *transport;
    skf_gpu_sum sum;
    skf_gpu_event *ready;
    int64_t bytes_sent;

    int *roots, root_count;

    int64_t piece_bytes;
    void *pieces[2], *results[2]; /* pinned */
    skf_gpu_event *arrived[2];
    skf_gpu_array *device_result;

    /* Under NCCL the lowest rank on each GPU leads it, and the leaders are the roots. */
    skf_nccl *nccl;
    MPI_Comm leaders;
    skf_team *sharers; /* NULL unless some GPU is shared */
};

typedef struct skf_transport {
    skf_status (*open)(skf_gpu_reducer *reducer);
    void (*start)(skf_gpu_reducer *reducer); /* may be NULL */
    skf_status (*finish)(skf_gpu_reducer *reducer);
} skf_transport;

extern const skf_transport skf_staged_ring, skf_staged_mpi, skf_aware_mpi, skf_nccl_transport;

/* Sums `count` numbers of host memory. */
typedef skf_status skf_host_sum(skf_gpu_reducer *reducer, const void *data, void *result, int64_t count);

static inline const skf_team_layout *layout_of(const skf_gpu_reducer *reducer)
{
    return skf_team_get_layout(reducer->team);
}

static inline bool is_double(const skf_gpu_reducer *reducer)
{
    return reducer->sum.precision == SKF_PRECISION_DOUBLE;
}

static inline int64_t bytes_of(const skf_gpu_reducer *reducer, int64_t count)
{
    return count * (is_double(reducer) ? sizeof(double) : sizeof(float));
}

static inline skf_type type_of(const skf_gpu_reducer *reducer)
{
    return is_double(reducer) ? SKF_DOUBLE : SKF_FLOAT;
}

static inline int64_t least(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline void count_sent(skf_gpu_reducer *reducer, int64_t count)
{
    const skf_team_layout *layout = layout_of(reducer);
    reducer->bytes_sent += layout->node_of[reducer->sum.root] != layout->node ? bytes_of(reducer, count) : 0;
}

/* A sum through pinned memory, a piece at a time. Only a rank that `receives` copies the pieces back. */
skf_status skf_staging_open(skf_gpu_reducer *reducer);
void skf_staging_start(skf_gpu_reducer *reducer);
skf_status skf_staging_finish(skf_gpu_reducer *reducer, skf_host_sum *add, bool receives);

#endif
