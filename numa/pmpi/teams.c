/* The team behind each of a program's communicators: made when first needed, freed with it, and few. */
#include "preload.h"

#include <pthread.h>
#include <stdlib.h>

enum {
    MOST_TEAMS = 16, /* at a time; each has up to 2 MiB of shared memory a rank */
    FREE_TEAMS = 64, /* in all, before a communicator has to earn one */
    LEAST_LANE_BYTES = 128 << 10,
};

/* Making a team takes milliseconds, which a program that keeps making communicators would never get back. */
#define THRESHOLD_BYTES (INT64_C(256) << 20)
#define NEVER INT64_MAX

/* A communicator's attribute. It depends only on the collective calls there, so it is alike on all ranks. */
typedef struct entry {
    struct entry *next;
    MPI_Comm comm;
    skf_served served;
    int64_t threshold; /* bytes still to be passed on before it gets a team */
} entry;

/* MPI's functions have no room for a handle, so this is the process's. */
static struct {
    pthread_once_t once;
    int key;
    pthread_mutex_t lock; /* guards the rest, and is never held across a call of MPI */
    entry *entries;
    int teams, teams_made;
} registry = {.once = PTHREAD_ONCE_INIT, .key = MPI_KEYVAL_INVALID, .lock = PTHREAD_MUTEX_INITIALIZER};

static int count_teams(int change)
{
    pthread_mutex_lock(&registry.lock);
    const int teams = registry.teams += change;
    if (change > 0 && registry.teams_made < FREE_TEAMS)
        registry.teams_made++;
    pthread_mutex_unlock(&registry.lock);
    return teams;
}

static void drop_team(entry *known)
{
    skf_team_destroy(known->served.team);
    free(known->served.counts);
    known->served = (skf_served){0};
    count_teams(-1);
}

static int forget(MPI_Comm comm, int key, void *attribute, void *extra)
{
    (void)comm;
    (void)key;
    (void)extra;
    entry *known = attribute;
    pthread_mutex_lock(&registry.lock);
    entry **link = &registry.entries;
    while (*link != known)
        link = &(*link)->next;
    *link = known->next;
    pthread_mutex_unlock(&registry.lock);
    if (known->served.team)
        drop_team(known);
    free(known);
    return MPI_SUCCESS;
}

/* A duplicate does not inherit the attribute: two threads may use the two communicators at once. */
static void create_key(void)
{
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, forget, &registry.key, NULL);
}

static int64_t largest_in(MPI_Comm comm, int64_t value)
{
    PMPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT64_T, MPI_MAX, comm);
    return value;
}

static entry *register_comm(MPI_Comm comm)
{
    entry *known = malloc(sizeof *known);
    pthread_mutex_lock(&registry.lock);
    const int64_t own_threshold = registry.teams_made < FREE_TEAMS ? 0 : THRESHOLD_BYTES;
    pthread_mutex_unlock(&registry.lock);
    const int64_t threshold = largest_in(comm, known ? own_threshold : NEVER);
    if (threshold == NEVER || !known) {
        free(known);
        return NULL;
    }
    pthread_mutex_lock(&registry.lock);
    *known = (entry){.next = registry.entries, .comm = comm, .threshold = threshold};
    registry.entries = known;
    pthread_mutex_unlock(&registry.lock);
    MPI_Comm_set_attr(comm, registry.key, known);
    return known;
}

static void make_team(entry *known)
{
    int ranks = 0;
    MPI_Comm_size(known->comm, &ranks);
    known->served.counts = calloc(ranks, sizeof *known->served.counts);
    const bool has_room = count_teams(+1) <= MOST_TEAMS && known->served.counts;
    if (largest_in(known->comm, !has_room)) {
        known->threshold = THRESHOLD_BYTES;
        drop_team(known);
        return;
    }
    known->served.has_races = largest_in(known->comm, skf_wants_races());
    /* With one lane there is nothing that MPI does not do as well. */
    const skf_status status = skf_team_create_leaving_alone(known->comm, &known->served.team);
    if (status.code != SKF_OK || known->served.team->shape.lanes == 1) {
        known->threshold = NEVER;
        drop_team(known);
    }
}

skf_served *skf_team_for(MPI_Comm comm, int64_t bytes)
{
    pthread_once(&registry.once, create_key);
    entry *known = NULL;
    int found = 0;
    MPI_Comm_get_attr(comm, registry.key, &known, &found);
    if (!found)
        known = register_comm(comm);
    if (!known || known->threshold == NEVER)
        return NULL;
    if (!known->served.team) {
        known->threshold -= bytes;
        if (known->threshold <= 0)
            make_team(known);
    }
    const skf_team *team = known->served.team;
    if (!team || (team->layout.nodes > 1 && bytes < (int64_t)team->shape.lanes * LEAST_LANE_BYTES))
        return NULL;
    return &known->served;
}

void skf_forget_teams(void)
{
    while (registry.entries && MPI_Comm_delete_attr(registry.entries->comm, registry.key) == MPI_SUCCESS)
        continue;
}
