#include <string.h>

#include "team.h"

enum {
    EVERY_RANK = -1,
    MOST_ELEMENTS = 1 << 24
};

static const size_t sizes[] = {4, 8, 4, 4, 8, 8, 8, 16};

static skf_status reduce(skf_team *team, const char *data, char *result, int64_t count, skf_type type,
                         skf_op op, int root)
{
    const MPI_Datatype types[] = {MPI_FLOAT,   MPI_DOUBLE,   MPI_INT32_T,         MPI_UINT32_T,
                                  MPI_INT64_T, MPI_UINT64_T, MPI_C_FLOAT_COMPLEX, MPI_C_DOUBLE_COMPLEX};
    const MPI_Op ops[] = {MPI_SUM, MPI_MIN, MPI_MAX};
    const bool receives = root == EVERY_RANK || root == team->layout.rank;
    if (receives && count > 0 && data != result)
        memmove(result, data, count * sizes[type]);
    for (int64_t done = 0; team->layout.ranks > 1 && done < count; done += MOST_ELEMENTS) {
        const int part = count - done < MOST_ELEMENTS ? count - done : MOST_ELEMENTS;
        const void *from = receives ? MPI_IN_PLACE : data + done * sizes[type];
        void *to = receives ? result + done * sizes[type] : NULL;
        MPI_Request request;
        if (root == EVERY_RANK)
            MPI_Iallreduce(from, to, part, types[type], ops[op], team->comm, &request);
        else
            MPI_Ireduce(from, to, part, types[type], ops[op], root, team->comm, &request);
        SKF_TRY(skf_team_wait(team, 1, &request));
        if (team->layout.nodes > 1)
            team->bytes_between_nodes += part * sizes[type];
    }
    return skf_ok();
}

skf_status skf_reduce(skf_team *team, const void *data, void *result, int64_t count, skf_type type, skf_op op,
                      int root)
{
    return reduce(team, data, result, count, type, op, root);
}

skf_status skf_allreduce(skf_team *team, const void *data, void *result, int64_t count, skf_type type,
                         skf_op op)
{
    return reduce(team, data, result, count, type, op, EVERY_RANK);
}

skf_status skf_reduce_scatter(skf_team *team, const void *data, void *result, const int64_t *counts,
                              skf_type type, skf_op op)
{
    const char *next = data;
    for (int rank = 0; rank < team->layout.ranks; rank++) {
        SKF_TRY(reduce(team, next, result, counts[rank], type, op, rank));
        next += counts[rank] * sizes[type];
    }
    return skf_ok();
}
