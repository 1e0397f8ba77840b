/* libskyfold-reduce: teams of MPI ranks, memory shared inside a node, and reductions through it.
 * One thread at a time may use a team; different teams are independent. */
#ifndef SKYFOLD_REDUCE_H
#define SKYFOLD_REDUCE_H

#include <mpi.h>
#include <stddef.h>
#include <stdint.h>

#include <skyfold/reduce_types.h>
#include <skyfold/sized.h>

#define SKF_MAX_TAG 32000
#define SKF_MAX_MESSAGE (4 * (int64_t)INT32_MAX) /* bytes */

typedef struct skf_team skf_team;

/* What follows the ring inside each node. */
typedef enum skf_inter_node {
    SKF_INTER_NODE_AUTO,
    SKF_INTER_NODE_MPI,
    SKF_INTER_NODE_RING,
    SKF_INTER_NODE_NCCL,
} skf_inter_node;

/* What a rank does while it waits for another. */
typedef enum skf_waiting {
    SKF_WAITING_SLEEP, /* spin briefly, then sleep */
    SKF_WAITING_SPIN,  /* never sleep, as MPI libraries do */
} skf_waiting;

/* Who takes part in an all-to-all. */
typedef enum skf_peers {
    SKF_BETWEEN_NODES,
    SKF_BETWEEN_RANKS,
} skf_peers;

typedef struct skf_span {
    void *data;
    int64_t bytes;
} skf_span;

typedef struct skf_team_options {
    size_t size; /* set by skf_team_options_init() */
    skf_inter_node inter_node;
    skf_waiting waiting;
    size_t pipeline_bytes; /* a cap on shared memory per rank for pieces in flight: 0 for none, or >= 4096 */
} skf_team_options;

/* Where the calling rank stands. Nodes are numbered by their lowest rank, and a node's ranks in order. */
typedef struct skf_team_layout {
    int rank, ranks;
    int node, nodes;
    int node_rank, node_ranks;
    const int *node_of; /* [ranks] */
    int cores;          /* this rank's share of the hardware threads that it inherited; at least 1 */
} skf_team_layout;

SKF_DECLARE_INIT(skf_team_options)
#define skf_team_options_init(options) skf_team_options_init_sized(options)

/* Collective. Duplicates `comm`. `options` may be NULL.
 * MPI_COMM_NULL gives a team of one that never calls MPI, so MPI need not be running. */
SKF_API skf_status skf_team_create(MPI_Comm comm, const skf_team_options *options, skf_team **team);

/* Collective. Makes a team of the ranks that give the same `colour`, in their order, and gives NULL where it
 * is negative. It has the options of `team`, but no NCCL, and counts its own bytes. */
SKF_API skf_status skf_team_split(skf_team *team, int colour, skf_team **part);

/* Collective. Accepts NULL. */
SKF_API void skf_team_destroy(skf_team *team);

/* These belong to the team. The communicators are MPI_COMM_NULL in a team made from MPI_COMM_NULL. */
SKF_API const skf_team_layout *skf_team_get_layout(const skf_team *team);
SKF_API MPI_Comm skf_team_comm(const skf_team *team);
SKF_API MPI_Comm skf_team_node_comm(const skf_team *team);

/* Writes one line on the ranks, the nodes and this node's hardware, cut to `size` bytes with its NUL. */
SKF_API void skf_team_describe(const skf_team *team, char *text, size_t size);

/* The method in use between nodes; never SKF_INTER_NODE_AUTO, which takes the ring for large arrays. */
SKF_API skf_inter_node skf_team_inter_node(const skf_team *team);

/* Bytes that this rank's reductions and messages have handed to the network so far. */
SKF_API int64_t skf_team_bytes_between_nodes(const skf_team *team);

/* Binds the calling thread, number `thread` of this rank's `threads`, within the rank's share of cores.
 * More threads than cores each get the whole share, and ranks that outnumber the cores stay unbound.
 * Thread-safe. skf_team_destroy() gives the thread that made the team its cpuset back. */
SKF_API void skf_team_bind_thread(const skf_team *team, int thread, int threads);

/* Collective. Every rank gets the failure of the lowest rank that has one, or success. */
SKF_API skf_status skf_team_agree(skf_team *team, skf_status status);

/* Collective. Copies `bytes` from `root` to every rank. */
SKF_API skf_status skf_team_broadcast(skf_team *team, void *data, size_t bytes, int root);

/* Collective. Gives every rank the `bytes` of each, in order, in `all`. */
SKF_API skf_status skf_team_gather(skf_team *team, const void *mine, int bytes, void *all);

/* Collective. Sets every bit that is set on any rank. */
SKF_API skf_status skf_team_unite(skf_team *team, uint64_t *bits, int64_t words);

/* Collective in the node. Replaces *value with its sum over the node's ranks. */
SKF_API skf_status skf_team_sum_in_node(skf_team *team, int64_t *value);

/* Sends to one rank while receiving from another. Either size may be 0, and is the size that the peer gives.
 */
SKF_API skf_status skf_team_exchange(skf_team *team, const void *out, int64_t out_bytes, int to, void *in,
                                     int64_t in_bytes, int from);

/* Start a message, which skf_team_wait() ends. Those with equal ranks and tag keep their order. The receiver
 * may give more bytes than the sender if both give a multiple of 4. */
SKF_API skf_status skf_team_send_start(skf_team *team, const void *data, int64_t bytes, int to, int tag,
                                       MPI_Request *request);
SKF_API skf_status skf_team_receive_start(skf_team *team, void *data, int64_t bytes, int from, int tag,
                                          MPI_Request *request);

/* Collective in the node. What any rank wrote to shared memory before it, all see after it. */
SKF_API void skf_team_node_barrier(skf_team *team);

/* MPI_Waitall that spins briefly and then sleeps between polls. */
SKF_API skf_status skf_team_wait(skf_team *team, int count, MPI_Request *requests);

/* Does not wait. Sets `*done` to whether all the requests are over; if not, test them again. */
SKF_API skf_status skf_team_test(skf_team *team, int count, MPI_Request *requests, bool *done);

/* Collective. Gives each rank `bytes` of its own in the node's shared window: zeroed, page-aligned, and
 * committed on the NUMA domains of its share of cores, where skf_team_bind_thread(team, 0, 1) keeps a rank
 * that is not bound. Too little shared memory on any node is SKF_ERROR_MEMORY on all ranks. */
SKF_API skf_status skf_team_alloc(skf_team *team, size_t bytes, void **memory);

/* As skf_team_alloc(), but the ranks of a node all get the same array, an equal part of which lies on the
 * NUMA domain of each. `bytes` must be equal within a node. */
SKF_API skf_status skf_team_alloc_common(skf_team *team, size_t bytes, void **memory);

/* Collective. Frees memory from either function above. Accepts NULL, if all ranks pass it. */
SKF_API void skf_team_free(skf_team *team, void *memory);

/* Combines `count` elements from every rank of the team into `result` on `root`.
 * Collective. `data` and `result` may lie in memory from skf_team_alloc(), which saves a copy. `result` may
 * be `data`, but must not otherwise overlap it. Neither need be aligned. Integer sums wrap, and a NaN is the
 * minimum and the maximum. The order of additions is fixed, so equal inputs give equal bits.
 * If any rank's arguments are wrong or differ from the others', all ranks fail and no buffer is touched. */
SKF_API skf_status skf_reduce(skf_team *team, const void *data, void *result, int64_t count, skf_type type,
                              skf_op op, int root);

/* As skf_reduce(), with the result on every rank. */
SKF_API skf_status skf_allreduce(skf_team *team, const void *data, void *result, int64_t count, skf_type type,
                                 skf_op op);

/* As skf_reduce(), but rank r gets the next counts[r] elements of the result. Counts may be 0.
 * Where `result` is `data`, what follows the result there is left undefined. */
SKF_API skf_status skf_reduce_scatter(skf_team *team, const void *data, void *result, const int64_t *counts,
                                      skf_type type, skf_op op);

/* The baseline: a sum of floats or doubles by MPI_Reduce(), which spins while it waits. Collective.
 * `result` must not overlap `data`. On several ranks both may be device pointers, if MPI takes those. */
SKF_API skf_status skf_sum_by_mpi(skf_team *team, const void *data, void *result, int64_t count,
                                  skf_type type, int root);

/* The reductions in two phases. These return without waiting for other ranks, and the buffers are the
 * library's until skf_reduce_wait(); `counts` is not. A team has one reduction in flight, which any other
 * collective call first finishes. They fail only to report an earlier reduction that nobody waited for. */
SKF_API skf_status skf_reduce_start(skf_team *team, const void *data, void *result, int64_t count,
                                    skf_type type, skf_op op, int root);
SKF_API skf_status skf_allreduce_start(skf_team *team, const void *data, void *result, int64_t count,
                                       skf_type type, skf_op op);
SKF_API skf_status skf_reduce_scatter_start(skf_team *team, const void *data, void *result,
                                            const int64_t *counts, skf_type type, skf_op op);

/* Does what of this rank's share can be done without waiting, and returns whether that was all of it.
 * Ranks work only inside this call and the next, so none may block elsewhere on a rank that waits here. */
SKF_API bool skf_reduce_test(skf_team *team);

/* Finishes the started reduction, if there is one, and returns its status. */
SKF_API skf_status skf_reduce_wait(skf_team *team);

/* Collective. Starts to send out[peer] to every other peer, and to fill in[peer] from it; the two sides must
 * give the same size. Between nodes, all ranks of a node give the same spans of its memory from
 * skf_team_alloc_common(), and each lane carries a part, by NCCL if that is the team's method and else by
 * MPI. The spans' memory is the library's until skf_alltoall_wait(); the lists are not. A team has one
 * all-to-all in flight, beside any other calls. */
SKF_API void skf_alltoall_start(skf_team *team, skf_peers peers, const skf_span *out, const skf_span *in);

/* Moves this rank's messages on without waiting, and returns whether they are over. */
SKF_API bool skf_alltoall_test(skf_team *team);

/* Collective. After it, all ranks of a node see what has come. A failure is this rank's alone. */
SKF_API skf_status skf_alltoall_wait(skf_team *team);

#endif
