#include "team.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "patience.h"
#include "window.h"

skf_status skf_from_mpi(int error, const char *call)
{
    if (error == MPI_SUCCESS)
        return skf_ok();
    char text[MPI_MAX_ERROR_STRING] = "";
    int length = 0;
    MPI_Error_string(error, text, &length);
    return skf_fail(SKF_ERROR_SYSTEM, "%s failed: %.*s", call, (int)strcspn(text, "\n"), text);
}

void skf_team_options_init(skf_team_options *options)
{
    *options = (skf_team_options){.size = sizeof *options};
}

static skf_status join(skf_team *team, MPI_Comm comm)
{
    skf_team_layout *layout = &team->layout;
    SKF_TRY(skf_from_mpi(MPI_Comm_dup(comm, &team->comm), "MPI_Comm_dup"));
    MPI_Comm_rank(team->comm, &layout->rank);
    MPI_Comm_split_type(team->comm, MPI_COMM_TYPE_SHARED, layout->rank, MPI_INFO_NULL, &team->node_comm);
    MPI_Comm_rank(team->node_comm, &layout->node_rank);
    MPI_Comm_size(team->node_comm, &layout->node_ranks);
    int leader = layout->rank;
    MPI_Bcast(&leader, 1, MPI_INT, 0, team->node_comm);
    MPI_Allgather(&leader, 1, MPI_INT, team->node_of, 1, MPI_INT, team->comm);
    layout->nodes = 0;
    for (int rank = 0; rank < layout->ranks; rank++)
        team->node_of[rank] =
            team->node_of[rank] == rank ? layout->nodes++ : team->node_of[team->node_of[rank]];
    layout->node = team->node_of[layout->rank];
    skf_status status =
        layout->node_ranks > 1 ? skf_placement_divide(team->placement, team->node_comm) : skf_ok();
    team->spin_ns = skf_placement_share(team->placement)->crowded ? 0 : 100000;
    SKF_TRY(skf_team_agree(team, status));
    return skf_team_alloc_common(team, layout->node_ranks * sizeof(skf_flag), (void **)&team->barrier_flags);
}

skf_status skf_team_create(MPI_Comm comm, const skf_team_options *options, skf_team **created)
{
    *created = NULL;
    int ranks = 1;
    if (comm != MPI_COMM_NULL)
        MPI_Comm_size(comm, &ranks);
    skf_team *team = calloc(1, sizeof *team);
    if (!team)
        return skf_fail(SKF_ERROR_MEMORY, "no memory for a team");
    skf_team_options_init(&team->options);
    if (options)
        memcpy(&team->options, options, options->size < sizeof *options ? options->size : sizeof *options);
    team->comm = team->node_comm = MPI_COMM_NULL;
    team->node_of = calloc(ranks, sizeof(int));
    team->placement = skf_placement_create();
    team->layout = (skf_team_layout){.ranks = ranks, .nodes = 1, .node_ranks = 1, .node_of = team->node_of};
    skf_status status =
        team->node_of && team->placement ? skf_ok() : skf_fail(SKF_ERROR_MEMORY, "no memory for a team");
    if (status.code == SKF_OK && comm != MPI_COMM_NULL)
        status = join(team, comm);
    if (status.code != SKF_OK) {
        skf_team_destroy(team);
        return status;
    }
    team->layout.cores = skf_placement_share(team->placement)->cores;
    *created = team;
    return status;
}

void skf_team_destroy(skf_team *team)
{
    if (!team)
        return;
    skf_window_free_all(team);
    if (team->node_comm != MPI_COMM_NULL)
        MPI_Comm_free(&team->node_comm);
    if (team->comm != MPI_COMM_NULL)
        MPI_Comm_free(&team->comm);
    skf_placement_destroy(team->placement);
    free(team->node_of);
    free(team);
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
    return team->options.inter_node == SKF_INTER_NODE_AUTO ? SKF_INTER_NODE_MPI : team->options.inter_node;
}

int64_t skf_team_bytes_between_nodes(const skf_team *team)
{
    return team->bytes_between_nodes;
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
    snprintf(text, size, "%d rank%s on %d node%s; this node has %s; this rank may use %d", layout->ranks,
             layout->ranks == 1 ? "" : "s", layout->nodes, layout->nodes == 1 ? "" : "s", machine,
             layout->cores);
}

skf_status skf_team_wait(skf_team *team, int count, MPI_Request *requests)
{
    skf_patience patience = {.spin_ns = team->spin_ns};
    for (int at = 0; at < count;) {
        int done = 0;
        const int64_t before = skf_now_ns();
        SKF_TRY(skf_from_mpi(MPI_Test(&requests[at], &done, MPI_STATUS_IGNORE), "MPI_Test"));
        if (done || skf_now_ns() - before > 20000)
            patience.since_ns = 0;
        at += done;
        const int64_t sleep = done ? 0 : skf_patience_next_sleep(&patience);
        if (sleep > 0)
            skf_sleep_ns(sleep);
    }
    return skf_ok();
}

skf_status skf_team_agree(skf_team *team, skf_status status)
{
    if (team->layout.ranks == 1)
        return status;
    int first = status.code == SKF_OK ? INT_MAX : team->layout.rank;
    MPI_Request request;
    MPI_Iallreduce(MPI_IN_PLACE, &first, 1, MPI_INT, MPI_MIN, team->comm, &request);
    SKF_TRY(skf_team_wait(team, 1, &request));
    if (first != INT_MAX)
        SKF_TRY(skf_team_broadcast(team, &status, sizeof status, first));
    return status;
}

skf_status skf_team_broadcast(skf_team *team, void *data, size_t bytes, int root)
{
    const size_t most = (size_t)1 << 30;
    for (size_t done = 0; team->layout.ranks > 1 && done < bytes; done += most) {
        MPI_Request request;
        MPI_Ibcast((char *)data + done, (int)(bytes - done < most ? bytes - done : most), MPI_BYTE, root,
                   team->comm, &request);
        SKF_TRY(skf_team_wait(team, 1, &request));
    }
    return skf_ok();
}

void skf_team_node_barrier(skf_team *team)
{
    if (team->layout.node_ranks == 1)
        return;
    skf_flag_post(&team->barrier_flags[team->layout.node_rank], ++team->barriers);
    skf_patience patience = {.spin_ns = team->spin_ns};
    for (int rank = 0; rank < team->layout.node_ranks; rank++)
        while (!skf_flag_spin(&team->barrier_flags[rank], team->barriers)) {
            const int64_t sleep = skf_patience_next_sleep(&patience);
            int found = 0;
            if (sleep == 0)
                continue;
            skf_flag_sleep(&team->barrier_flags[rank], team->barriers, sleep);
            MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, team->node_comm, &found, MPI_STATUS_IGNORE);
        }
}
