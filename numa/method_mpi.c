/* Between nodes by the MPI library's own reduce. */
#include <stdlib.h>

#include "combine.h"
#include "network.h"

typedef struct mpi_state {
    MPI_Comm siblings;
    int node, tags;
    MPI_Op ops[SKF_MAX + 1];
    MPI_Request requests[SKF_MOST_IN_FLIGHT];
    int64_t bytes_sent;
} mpi_state;

static MPI_Datatype mpi_type(skf_type type)
{
    const MPI_Datatype types[] = {
        [SKF_FLOAT] = MPI_FLOAT,     [SKF_DOUBLE] = MPI_DOUBLE, [SKF_INT32] = MPI_INT32_T,
        [SKF_UINT32] = MPI_UINT32_T, [SKF_INT64] = MPI_INT64_T, [SKF_UINT64] = MPI_UINT64_T,
    };
    return types[type];
}

/* MPI_MIN and MPI_MAX may drop a NaN, and some libraries compare large unsigned numbers wrongly. */
static void compare(const void *in, void *in_out, int count, MPI_Datatype datatype, skf_op op)
{
    skf_type type = SKF_FLOAT;
    while (type < SKF_UINT64 && mpi_type(type) != datatype)
        type++;
    skf_combine(SKF_SIMD_BASELINE, &(skf_combination){.out = in_out,
                                                      .in = {in, in_out},
                                                      .operands = 2,
                                                      .bytes = count * skf_type_size(type),
                                                      .type = type,
                                                      .op = op});
}

static void minimum(void *in, void *in_out, int *count, MPI_Datatype *datatype)
{
    compare(in, in_out, *count, *datatype, SKF_MIN);
}

static void maximum(void *in, void *in_out, int *count, MPI_Datatype *datatype)
{
    compare(in, in_out, *count, *datatype, SKF_MAX);
}

static skf_status open_mpi(MPI_Comm siblings, size_t piece_bytes, int tags, void **opened)
{
    (void)piece_bytes;
    mpi_state *state = malloc(sizeof *state);
    if (!state)
        return skf_fail(SKF_ERROR_MEMORY, "no memory for the reduce between nodes");
    *state = (mpi_state){.siblings = siblings, .tags = tags, .ops[SKF_SUM] = MPI_SUM};
    MPI_Comm_rank(siblings, &state->node);
    MPI_Op_create(minimum, true, &state->ops[SKF_MIN]);
    MPI_Op_create(maximum, true, &state->ops[SKF_MAX]);
    for (int tag = 0; tag < tags; tag++)
        state->requests[tag] = MPI_REQUEST_NULL;
    *opened = state;
    return skf_ok();
}

static void close_mpi(void *opened)
{
    mpi_state *state = opened;
    MPI_Op_free(&state->ops[SKF_MIN]);
    MPI_Op_free(&state->ops[SKF_MAX]);
    free(state);
}

static skf_status start_mpi(void *opened, int tag, const skf_transfer *transfer)
{
    mpi_state *state = opened;
    const void *data = transfer->data == transfer->result ? MPI_IN_PLACE : transfer->data;
    const int count = (int)transfer->count;
    MPI_Datatype type = mpi_type(transfer->type);
    MPI_Op op = state->ops[transfer->op];
    MPI_Request *request = &state->requests[tag];
    if (transfer->everywhere || transfer->root != state->node)
        state->bytes_sent += count * (int64_t)skf_type_size(transfer->type);
    if (transfer->everywhere)
        return skf_from_mpi(MPI_Iallreduce(data, transfer->result, count, type, op, state->siblings, request),
                            "MPI_Iallreduce");
    return skf_from_mpi(
        MPI_Ireduce(data, transfer->result, count, type, op, transfer->root, state->siblings, request),
        "MPI_Ireduce");
}

static skf_status poll_mpi(void *opened, uint32_t *busy)
{
    mpi_state *state = opened;
    int count = 0, finished[SKF_MOST_IN_FLIGHT];
    MPI_Status statuses[SKF_MOST_IN_FLIGHT];
    const int error = MPI_Testsome(state->tags, state->requests, &count, finished, statuses);
    for (int tag = 0; tag < state->tags; tag++)
        *busy |= (uint32_t)(state->requests[tag] != MPI_REQUEST_NULL) << tag;
    return skf_from_mpi(error, "MPI_Testsome");
}

static int64_t bytes_sent_mpi(const void *opened)
{
    return ((const mpi_state *)opened)->bytes_sent;
}

const skf_inter_node_method skf_method_mpi = {open_mpi, close_mpi, start_mpi, poll_mpi,
                                              .bytes_sent = bytes_sent_mpi};
