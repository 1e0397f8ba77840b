/* Making a team: its communicators, the ring of each node, and the siblings between nodes. */
#include <limits.h>
#include <stdlib.h>

#include "state.h"

enum {
    SPIN_NS = 100000, /* about twice what it costs to fall asleep and be woken */
    LEAST_PIPELINE_BYTES = 4096,
    LEAST_DEPTH = 4,
    LEAST_SLOT_BYTES = 1024,
};

typedef struct pipeline {
    int depth;
    size_t slot_bytes;
} pipeline;

/* A rank's slots fit its level 2 cache. */
static const pipeline in_node = {4, 64 << 10};

/* Over TCP, a larger message waits for the receiver's consent, which queues behind the receiver's data. */
static const pipeline for_ring = {SKF_MOST_IN_FLIGHT, 48 << 10};

/* Each call of MPI's or NCCL's reduce has a cost of its own to spread. */
static const pipeline for_library = {8, 256 << 10};

void(skf_team_options_init)(skf_team_options *options)
{
    SKF_SIZED_START(options, pipeline_bytes);
}

static skf_status take_options(skf_team_options *taken, const skf_team_options *given)
{
    skf_team_options_init(taken);
    if (!given)
        return skf_ok();
    SKF_TRY(SKF_SIZED_TAKE(skf_team_options, taken, given));
    if ((unsigned)taken->inter_node > SKF_INTER_NODE_NCCL)
        return skf_fail(SKF_ERROR_ARGUMENT, "%d is not an skf_inter_node", (int)taken->inter_node);
    if ((unsigned)taken->waiting > SKF_WAITING_SPIN)
        return skf_fail(SKF_ERROR_ARGUMENT, "%d is not an skf_waiting", (int)taken->waiting);
    if (taken->pipeline_bytes != 0 && taken->pipeline_bytes < LEAST_PIPELINE_BYTES)
        return skf_fail(SKF_ERROR_ARGUMENT, "a pipeline of %zu bytes is too small; the least is %d",
                        taken->pipeline_bytes, LEAST_PIPELINE_BYTES);
    return skf_ok();
}

static skf_status open_communicators(skf_team *team, MPI_Comm comm)
{
    int running = 0, ended = 0, is_inter = 0;
    MPI_Initialized(&running);
    MPI_Finalized(&ended);
    if (!running || ended)
        return skf_fail(SKF_ERROR_ARGUMENT,
                        "MPI is not running; only a team of MPI_COMM_NULL can do without it");
    MPI_Comm_test_inter(comm, &is_inter);
    if (is_inter)
        return skf_fail(SKF_ERROR_ARGUMENT, "a team cannot be made of an intercommunicator");

    /* Unlike MPI_Comm_dup(), this does not run the callbacks of the caller's attributes. */
    skf_team_layout *layout = &team->layout;
    SKF_TRY(skf_from_mpi(MPI_Comm_split(comm, 0, 0, &team->comm), "MPI_Comm_split"));
    SKF_TRY(skf_from_mpi(
        MPI_Comm_split_type(team->comm, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &team->node_comm),
        "MPI_Comm_split_type"));
    MPI_Comm_rank(team->comm, &layout->rank);
    MPI_Comm_size(team->comm, &layout->ranks);
    MPI_Comm_rank(team->node_comm, &layout->node_rank);
    MPI_Comm_size(team->node_comm, &layout->node_ranks);
    return skf_ok();
}

static skf_status number_nodes(skf_team *team)
{
    skf_team_layout *layout = &team->layout;
    int leader = layout->rank;
    SKF_TRY(skf_broadcast_in(team, team->node_comm, &leader, sizeof leader, 0));
    SKF_TRY(skf_gather_in(team, team->comm, &leader, sizeof leader, team->node_of));
    layout->nodes = 0;
    for (int rank = 0; rank < layout->ranks; rank++) {
        leader = team->node_of[rank];
        team->node_of[rank] = leader == rank ? layout->nodes++ : team->node_of[leader];
    }
    layout->node = team->node_of[layout->rank];
    return skf_ok();
}

static skf_status order_ranks(skf_team *team)
{
    const skf_team_layout *layout = &team->layout;
    SKF_TRY(skf_gather_in_node(team, skf_placement_share(team->placement)->domain));
    skf_order_ranks(team->gathered, layout->node_ranks, team->positions);
    int64_t *position_of_node_rank = team->gathered;
    for (int position = 0; position < layout->node_ranks; position++)
        position_of_node_rank[team->positions[position].rank] = position;
    for (int rank = 0, node_rank = 0; rank < layout->ranks; rank++)
        team->position_of[rank] =
            team->node_of[rank] == layout->node ? (int)position_of_node_rank[node_rank++] : SKF_NOBODY;
    return skf_ok();
}

/* Halves the shared memory that the slots take. Returns false at the least. */
static bool shrink(skf_ring_shape *shape)
{
    if (shape->slot_bytes > LEAST_SLOT_BYTES)
        shape->slot_bytes =
            shape->slot_bytes < 2 * LEAST_SLOT_BYTES ? LEAST_SLOT_BYTES : shape->slot_bytes / 2;
    else if (shape->depth > LEAST_DEPTH)
        shape->depth /= 2;
    else
        return false;
    return true;
}

static skf_status agree_on_shape(skf_team *team)
{
    const size_t cap = team->options.pipeline_bytes;
    const int64_t method = team->options.inter_node;
    int64_t largest[] = {-team->layout.node_ranks, cap > 0 && cap < INT_MAX ? -(int64_t)cap : -INT_MAX,
                         method, -method};
    SKF_TRY(skf_largest_in(team, team->comm, largest, 4));
    if (largest[2] != -largest[3])
        return skf_fail(SKF_ERROR_ARGUMENT, "the ranks of a team ask for different methods between nodes");

    pipeline best = skf_team_inter_node(team) == SKF_INTER_NODE_RING ? for_ring : for_library;
    if (team->layout.nodes == 1)
        best = in_node;
    skf_ring_shape *shape = &team->shape;
    *shape = (skf_ring_shape){.at = team->positions,
                              .size = team->layout.node_ranks,
                              .nodes = team->layout.nodes,
                              .lanes = (int)-largest[0],
                              .depth = best.depth,
                              .slot_bytes = best.slot_bytes};
    while (shape->depth * shape->slot_bytes > (size_t)-largest[1] && shrink(shape))
        continue;
    return skf_ok();
}

static skf_status open_network(skf_team *team)
{
    int lane = MPI_UNDEFINED;
    for (int at = 0; at < team->shape.lanes; at++)
        if (skf_lane_position(&team->shape, at) == team->position_of[team->layout.rank])
            lane = at;
    skf_network *network = &team->own_network;
    SKF_TRY(skf_from_mpi(MPI_Comm_split(team->comm, lane, team->layout.node, &network->siblings),
                         "MPI_Comm_split"));
    network->shape = &team->shape;
    network->lane = lane;
    team->network = network;
    SKF_TRY(skf_network_open(team->network, SKF_INTER_NODE_MPI, &skf_method_mpi, NULL));
    return skf_network_open(team->network, SKF_INTER_NODE_RING, &skf_method_ring, NULL);
}

static void progress_mpi(void *context)
{
    const skf_team *team = context;
    int found = 0;
    /* A tag that callers are unlikely to have waiting, since MPI does not progress when a probe matches. */
    MPI_Iprobe(MPI_ANY_SOURCE, 32767, team->comm, &found, MPI_STATUS_IGNORE);
}

static skf_status join_ranks(skf_team *team)
{
    SKF_TRY(number_nodes(team));
    const bool shares_node = team->layout.node_ranks > 1;
    SKF_TRY(skf_team_agree(team,
                           shares_node ? skf_placement_divide(team->placement, team->node_comm) : skf_ok()));

    int64_t oversubscribed = skf_placement_share(team->placement)->oversubscribed;
    SKF_TRY(skf_largest_in(team, team->node_comm, &oversubscribed, 1));
    team->oversubscribed = oversubscribed;

    /* Where ranks outnumber cores, the one that we would spin for needs ours. */
    team->waiter = (skf_waiter){.spin_ns = SPIN_NS, .progress = progress_mpi, .context = team};
    if (team->options.waiting == SKF_WAITING_SPIN)
        team->waiter.spin_ns = INT64_MAX;
    else if (team->oversubscribed)
        team->waiter.spin_ns = 0;

    SKF_TRY(order_ranks(team));
    SKF_TRY(agree_on_shape(team));
    void *shared = NULL;
    skf_status status;
    do
        status = skf_team_alloc_common(team, skf_ring_shared_bytes(&team->shape), &shared);
    while (status.code == SKF_ERROR_MEMORY && shrink(&team->shape));
    SKF_TRY(status);
    team->ring_memory = skf_window_kind(team->windows);
    team->ring = skf_ring_create(&team->shape, team->position_of[team->layout.rank], shared);
    SKF_TRY(
        skf_team_agree(team, team->ring ? skf_ok() : skf_fail(SKF_ERROR_MEMORY, "no memory for the ring")));
    return team->layout.nodes > 1 ? skf_team_agree(team, open_network(team)) : skf_ok();
}

static void dismantle(skf_team *team)
{
    for (int name = 0; name <= SKF_INTER_NODE_NCCL; name++)
        skf_network_close(&team->own_network, name);
    skf_ring_destroy(team->ring);
    skf_window_free_all(team);
    if (team->own_network.siblings != MPI_COMM_NULL)
        MPI_Comm_free(&team->own_network.siblings);
    if (team->node_comm != MPI_COMM_NULL)
        MPI_Comm_free(&team->node_comm);
    if (team->comm != MPI_COMM_NULL)
        MPI_Comm_free(&team->comm);
    skf_placement_destroy(team->placement);
    free(team->positions);
    free(team->gathered);
    free(team->ranges);
    free(team->alltoall.streams);
    free(team->position_of);
    free(team->node_of);
}

static skf_status assemble(skf_team *team, MPI_Comm comm, const skf_team_options *options, bool has_memory)
{
    if (comm != MPI_COMM_NULL)
        SKF_TRY(open_communicators(team, comm));
    skf_status status = take_options(&team->options, options);
    team->layout.node_of = team->node_of = calloc(team->layout.ranks, sizeof *team->node_of);
    team->position_of = calloc(team->layout.ranks, sizeof *team->position_of);
    team->ranges = calloc(team->layout.ranks, sizeof *team->ranges);
    team->alltoall.streams = calloc(2 * (size_t)team->layout.ranks, sizeof(skf_stream));
    team->gathered = calloc(team->layout.node_ranks, sizeof *team->gathered);
    team->positions = calloc(team->layout.node_ranks, sizeof *team->positions);
    team->placement = skf_placement_create();
    if (!has_memory || !team->node_of || !team->position_of || !team->ranges || !team->gathered ||
        !team->positions || !team->alltoall.streams || !team->placement)
        status = skf_fail(SKF_ERROR_MEMORY, "no memory for a team of %d ranks", team->layout.ranks);
    SKF_TRY(skf_team_agree(team, status));
    if (team->layout.ranks > 1)
        SKF_TRY(join_ranks(team));
    team->layout.cores = skf_placement_share(team->placement)->cores;
    return status;
}

static skf_status create(MPI_Comm comm, const skf_team_options *options, bool leaves_alone,
                         skf_team **created)
{
    /* A rank without memory for its team still needs one, to tell the others. */
    skf_team stand_in;
    skf_team *kept = malloc(sizeof *kept), *team = kept ? kept : &stand_in;
    *team = (skf_team){.layout = {.ranks = 1, .nodes = 1, .node_ranks = 1},
                       .comm = MPI_COMM_NULL,
                       .node_comm = MPI_COMM_NULL,
                       .own_network.siblings = MPI_COMM_NULL,
                       .waiter.spin_ns = SPIN_NS,
                       .leaves_alone = leaves_alone};
    const skf_status status = assemble(team, comm, options, kept != NULL);
    if (status.code != SKF_OK) {
        dismantle(team);
        free(kept);
        kept = NULL;
    }
    *created = kept;
    return status;
}

skf_status skf_team_create(MPI_Comm comm, const skf_team_options *options, skf_team **team)
{
    return create(comm, options, false, team);
}

skf_status skf_team_split(skf_team *team, int colour, skf_team **part)
{
    *part = NULL;
    skf_finish_reduction(team);
    MPI_Comm comm = MPI_COMM_NULL;
    if (team->comm != MPI_COMM_NULL)
        SKF_TRY(skf_from_mpi(MPI_Comm_split(team->comm, colour < 0 ? MPI_UNDEFINED : colour, 0, &comm),
                             "MPI_Comm_split"));
    skf_team_options options = team->options;
    if (options.inter_node == SKF_INTER_NODE_NCCL)
        options.inter_node = SKF_INTER_NODE_AUTO;
    const skf_status status =
        skf_team_agree(team, colour < 0 ? skf_ok() : create(comm, &options, false, part));
    if (comm != MPI_COMM_NULL)
        MPI_Comm_free(&comm);
    if (status.code != SKF_OK) {
        skf_team_destroy(*part);
        *part = NULL;
    }
    return status;
}

skf_status skf_team_create_leaving_alone(MPI_Comm comm, skf_team **team)
{
    return create(comm, NULL, true, team);
}

void skf_team_destroy(skf_team *team)
{
    if (!team)
        return;
    if (!team->leaves_alone)
        skf_team_node_barrier(team);
    dismantle(team);
    free(team);
}

skf_status skf_team_use_nccl(skf_team *team, const skf_inter_node_method *method, void *context)
{
    skf_finish_reduction(team);
    if (team->network && !team->network->methods[SKF_INTER_NODE_NCCL]) {
        const skf_status status =
            skf_team_agree(team, skf_network_open(team->network, SKF_INTER_NODE_NCCL, method, context));
        if (status.code != SKF_OK) {
            skf_network_close(team->network, SKF_INTER_NODE_NCCL);
            return status;
        }
    }
    team->options.inter_node = SKF_INTER_NODE_NCCL;
    return skf_ok();
}

const skf_team_layout *skf_team_get_layout(const skf_team *team)
{
    return &team->layout;
}

MPI_Comm skf_team_comm(const skf_team *team)
{
    return team->comm;
}

MPI_Comm skf_team_node_comm(const skf_team *team)
{
    return team->node_comm;
}

skf_inter_node skf_team_inter_node(const skf_team *team)
{
    return team->options.inter_node == SKF_INTER_NODE_AUTO ? SKF_INTER_NODE_RING : team->options.inter_node;
}

int64_t skf_team_bytes_between_nodes(const skf_team *team)
{
    return team->bytes_sent + (team->network ? skf_network_bytes_sent(team->network) : 0);
}

void skf_team_bind_thread(const skf_team *team, int thread, int threads)
{
    skf_placement_bind_thread(team->placement, thread, threads);
}

void skf_team_describe(const skf_team *team, char *text, size_t size)
{
    const skf_team_layout *layout = &team->layout;
    char machine[128];
    skf_placement_describe(team->placement, machine, sizeof machine);
    snprintf(text, size, "%d rank%s on %d node%s; this node has %s; this rank may use %d%s%s", layout->ranks,
             layout->ranks == 1 ? "" : "s", layout->nodes, layout->nodes == 1 ? "" : "s", machine,
             layout->cores, team->ring ? "; the ring is in " : "", team->ring ? team->ring_memory : "");
}
