/* The table behind `--inter-node`: how sibling ranks, one on each node, reduce the pieces of their lane.
 * It is not installed: it lets the GPU layer add NCCL without this library knowing of CUDA. */
#ifndef NUMA_INTER_NODE_H
#define NUMA_INTER_NODE_H

#include <skyfold/reduce.h>

#define SKF_MOST_IN_FLIGHT 32 /* transfers of one rank, and so `tags` */

/* One piece, in host memory. Complex numbers come as pairs of reals. */
typedef struct skf_transfer {
    const void *data;
    void *result; /* may be `data`; NULL on a node that does not get the result */
    int64_t count;
    skf_type type;
    skf_op op;
    int root;        /* a node, which is a rank of `siblings` */
    bool everywhere; /* every node gets the result; `root` is then only a hint that spreads the load */
} skf_transfer;

/* Pieces of an all-to-all, in host memory. Either may be empty. */
typedef struct skf_swap {
    skf_span out, in;
    int to, from; /* nodes */
} skf_swap;

typedef struct skf_inter_node_method {
    /* Collective in `siblings`, which outlives `state`. No transfer exceeds `piece_bytes`. */
    skf_status (*open)(MPI_Comm siblings, size_t piece_bytes, int tags, void **state);
    void (*close)(void *state);

    /* All siblings start the same transfers in the same order, each under an idle tag below `tags`. */
    skf_status (*start)(void *state, int tag, const skf_transfer *transfer);

    /* Moves every transfer on without blocking. Sets bit t of `busy` while tag t is in flight. */
    skf_status (*poll)(void *state, uint32_t *busy);

    /* Bytes handed to the network so far. NULL means that every piece counts in full. */
    int64_t (*bytes_sent)(const void *state);

    /* NCCL's alone. All siblings start a swap together, under tag 0, with nothing else in flight. */
    void (*swap)(void *state, const skf_swap *swap);
} skf_inter_node_method;

/* Collective. Makes `method`, which must outlive the team, its way between nodes, under the name
 * SKF_INTER_NODE_NCCL. If open() fails on any rank, all get that failure and the team stays as it was.
 * open() finds `context` in its `state`. This is exported for libskyfold alone, which is a separate shared
 * library; programs call skf_team_connect_nccl().
 * A team made with SKF_INTER_NODE_NCCL on several nodes refuses to reduce until this has succeeded. */
SKF_API skf_status skf_team_use_nccl(skf_team *team, const skf_inter_node_method *method, void *context);

#endif
