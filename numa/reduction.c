/* One reduction of a team, from its arguments to its outcome. */
#include "combine.h"
#include "state.h"

#define MOST_ELEMENTS (INT64_C(1) << 48)

static uint64_t mix(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 29;
}

/* Appends the next `count` elements, which go to `rank` or to SKF_EVERYONE. */
static skf_status add_range(skf_team *team, const skf_reduce_args *call, int64_t count, int rank,
                            skf_ring_job *job)
{
    const size_t size = skf_type_size(call->type);
    if (count < 0 || count > MOST_ELEMENTS - (int64_t)(job->bytes / size))
        return skf_fail(SKF_ERROR_ARGUMENT, "cannot reduce %lld elements; a call takes 0 to 2^48",
                        (long long)count);
    const bool to_all = rank == SKF_EVERYONE;
    if (to_all || rank == team->layout.rank) {
        job->result_bytes = count * size;
        job->result = call->result;
        /* In place, a rank's part first replaces its own input: what lies before may not have been read. */
        if (call->result && call->result == call->data)
            job->result += job->bytes;
    }
    if (count > 0)
        job->ranges[job->range_count++] = (skf_piece){.offset = job->bytes,
                                                      .bytes = count * size,
                                                      .node = to_all ? 0 : team->node_of[rank],
                                                      .recipient = to_all ? rank : team->position_of[rank]};
    job->bytes += count * size;
    job->signature = mix(mix(job->signature, count), rank);
    return skf_ok();
}

static skf_status make_job(skf_team *team, const skf_reduce_args *call, skf_ring_job *job)
{
    const int me = team->layout.rank;
    if ((unsigned)call->type > SKF_COMPLEX_DOUBLE)
        return skf_fail(SKF_ERROR_ARGUMENT, "%d is not an skf_type", (int)call->type);
    if ((unsigned)call->op > SKF_MAX)
        return skf_fail(SKF_ERROR_ARGUMENT, "%d is not an skf_op", (int)call->op);
    if (call->type >= SKF_COMPLEX_FLOAT && call->op != SKF_SUM)
        return skf_fail(SKF_ERROR_ARGUMENT,
                        "complex numbers have no minimum or maximum; only SKF_SUM takes them");
    job->data = call->data;
    job->type = call->type;
    if (call->type >= SKF_COMPLEX_FLOAT)
        job->type = call->type == SKF_COMPLEX_FLOAT ? SKF_FLOAT : SKF_DOUBLE;
    job->op = call->op;

    job->signature = mix(mix(1, call->type), call->op);
    if (call->pattern == SKF_TO_ALL) {
        SKF_TRY(add_range(team, call, call->count, SKF_EVERYONE, job));
    } else if (call->pattern == SKF_TO_ROOT) {
        SKF_TRY(skf_check_root(team, call->root));
        SKF_TRY(add_range(team, call, call->count, call->root, job));
    } else {
        if (!call->counts)
            return skf_fail(SKF_ERROR_ARGUMENT, "rank %d passed NULL for the counts", me);
        for (int rank = 0; rank < team->layout.ranks; rank++)
            SKF_TRY(add_range(team, call, call->counts[rank], rank, job));
    }
    job->signature = job->signature >> 1 | 1; /* positive as an int64_t */
    if ((job->bytes > 0 && !job->data) || (job->result_bytes > 0 && !job->result))
        return skf_fail(SKF_ERROR_ARGUMENT, "rank %d passed NULL for its %s", me,
                        job->data ? "result" : "data");

    if (!team->network)
        return skf_ok();
    if (team->options.inter_node != SKF_INTER_NODE_AUTO)
        return skf_network_use(team->network, team->options.inter_node);
    const bool by_ring = skf_ring_beats_tree(&team->shape, job->bytes, call->pattern == SKF_TO_ALL);
    return skf_network_use(team->network, by_ring ? SKF_INTER_NODE_RING : SKF_INTER_NODE_MPI);
}

/* A rank with wrong arguments takes part too, without a signature, so that all fail together. */
static void begin(skf_team *team, const skf_reduce_args *call, bool willing)
{
    skf_reduction *reduction = &team->reduction;
    skf_ring_job *job = &reduction->job;
    skf_await(&team->waiter, skf_poll_swaps, team); /* they have the same lanes */
    *job = (skf_ring_job){.ranges = team->ranges, .windows = team->windows, .network = team->network};
    reduction->outcome = make_job(team, call, job);
    reduction->final_place = job->result == call->result ? NULL : call->result;
    if (reduction->outcome.code != SKF_OK || !willing)
        job->signature = 0;

    if (team->network) {
        reduction->stage = SKF_COMPARING;
        reduction->extremes[0] = (int64_t)job->signature;
        reduction->extremes[1] = -(int64_t)job->signature;
        MPI_Iallreduce(MPI_IN_PLACE, reduction->extremes, 2, MPI_INT64_T, MPI_MAX, team->comm,
                       &reduction->comparison);
    } else if (team->ring) {
        reduction->stage = SKF_REDUCING;
        skf_ring_begin(team->ring, job);
    } else if (job->signature != 0 && job->data && job->result && job->result != job->data) {
        memmove(job->result, job->data, job->bytes);
    }
}

static bool poll_reduction(void *context, skf_pending *pending)
{
    skf_team *team = context;
    skf_reduction *reduction = &team->reduction;
    if (reduction->stage == SKF_COMPARING) {
        int done = 0;
        MPI_Test(&reduction->comparison, &done, MPI_STATUS_IGNORE);
        pending->polling = !done;
        if (!done)
            return false;
        if (reduction->extremes[0] != -reduction->extremes[1])
            reduction->job.signature = 0;
        reduction->stage = SKF_REDUCING;
        skf_ring_begin(team->ring, &reduction->job);
        pending->moved = true;
    }
    return skf_ring_poll(team->ring, pending);
}

/* Returns whether the result is there. */
static bool finish(skf_team *team)
{
    skf_reduction *reduction = &team->reduction;
    skf_await(&team->waiter, poll_reduction, team);
    reduction->stage = SKF_FINISHED;
    if (!skf_ring_succeeded(team->ring))
        return false;
    if (reduction->final_place && reduction->job.result_bytes > 0)
        memmove(reduction->final_place, reduction->job.result, reduction->job.result_bytes);
    return true;
}

static bool network_failed(const skf_team *team)
{
    return team->network && team->reduction.job.signature != 0;
}

void skf_finish_reduction(skf_team *team)
{
    skf_status *outcome = &team->reduction.outcome;
    if (team->reduction.stage == SKF_FINISHED || finish(team))
        return;
    if (network_failed(team))
        *outcome = skf_agree_in(team, team->node_comm, team->network->status);
    else
        *outcome = skf_agree_in(team, team->comm, *outcome);
    if (outcome->code == SKF_OK)
        *outcome =
            skf_fail(SKF_ERROR_ARGUMENT,
                     "the ranks are not in the same reduction: its count, type, operation or root differs");
}

skf_code skf_reduce_if_willing(skf_team *team, const skf_reduce_args *call, bool willing)
{
    begin(team, call, willing);
    if (finish(team))
        return SKF_OK;
    return network_failed(team) ? SKF_ERROR_SYSTEM : SKF_ERROR_ARGUMENT;
}

skf_status skf_reduce_wait(skf_team *team)
{
    skf_finish_reduction(team);
    if (team->reduction.outcome.code == SKF_OK)
        return skf_ok();
    const skf_status outcome = team->reduction.outcome;
    team->reduction.outcome = skf_ok();
    return outcome;
}

bool skf_reduce_test(skf_team *team)
{
    skf_pending pending = {0};
    return team->reduction.stage == SKF_FINISHED || poll_reduction(team, &pending);
}

static skf_status start(skf_team *team, const skf_reduce_args *call)
{
    SKF_TRY(skf_reduce_wait(team));
    begin(team, call, true);
    return skf_ok();
}

skf_status skf_reduce_start(skf_team *team, const void *data, void *result, int64_t count, skf_type type,
                            skf_op op, int root)
{
    return start(team, &(skf_reduce_args){SKF_TO_ROOT, data, result, count, NULL, type, op, root});
}

skf_status skf_allreduce_start(skf_team *team, const void *data, void *result, int64_t count, skf_type type,
                               skf_op op)
{
    return start(team, &(skf_reduce_args){SKF_TO_ALL, data, result, count, NULL, type, op, 0});
}

skf_status skf_reduce_scatter_start(skf_team *team, const void *data, void *result, const int64_t *counts,
                                    skf_type type, skf_op op)
{
    return start(team, &(skf_reduce_args){SKF_SCATTERED, data, result, 0, counts, type, op, 0});
}

skf_status skf_reduce(skf_team *team, const void *data, void *result, int64_t count, skf_type type, skf_op op,
                      int root)
{
    SKF_TRY(skf_reduce_start(team, data, result, count, type, op, root));
    return skf_reduce_wait(team);
}

skf_status skf_allreduce(skf_team *team, const void *data, void *result, int64_t count, skf_type type,
                         skf_op op)
{
    SKF_TRY(skf_allreduce_start(team, data, result, count, type, op));
    return skf_reduce_wait(team);
}

skf_status skf_reduce_scatter(skf_team *team, const void *data, void *result, const int64_t *counts,
                              skf_type type, skf_op op)
{
    SKF_TRY(skf_reduce_scatter_start(team, data, result, counts, type, op));
    return skf_reduce_wait(team);
}
