#include "agenda.h"

#include <stdlib.h>

/* A round's duties. Those from SKF_RECEIVE on are late: they are put off while later rounds start, which is
 * what overlaps the network with the work in the node. */
typedef struct round {
    skf_duty *duties;
    int early, count;
} round;

struct skf_agenda {
    const skf_shape *shape;
    int seat;
    uint32_t *turns; /* [slots] the turn at which each slot's next piece starts */
    skf_hop *route;
    round *rounds; /* [depth] */
    skf_cutter cutter;
    skf_reach reach;
    int64_t started, finished; /* rounds */
    const skf_duty *next, *end;
};

enum {
    LATE = 1 << 30
};

skf_agenda *skf_agenda_create(const skf_shape *shape, int seat)
{
    skf_agenda *agenda = calloc(1, sizeof *agenda);
    if (!agenda)
        return NULL;
    agenda->shape = shape;
    agenda->seat = seat;
    agenda->turns = calloc(shape->depth * shape->lanes, sizeof *agenda->turns);
    agenda->route = calloc(SKF_MOST_HOPS(shape->seats), sizeof *agenda->route);
    agenda->rounds = calloc(shape->depth, sizeof *agenda->rounds);
    bool whole = agenda->turns && agenda->route && agenda->rounds;
    for (int at = 0; whole && at < shape->depth; at++) {
        agenda->rounds[at].duties = calloc(shape->lanes * SKF_MOST_OWN_HOPS, sizeof(skf_duty));
        whole = agenda->rounds[at].duties != NULL;
    }
    if (!whole) {
        skf_agenda_destroy(agenda);
        return NULL;
    }
    return agenda;
}

void skf_agenda_destroy(skf_agenda *agenda)
{
    if (!agenda)
        return;
    for (int at = 0; agenda->rounds && at < agenda->shape->depth; at++)
        free(agenda->rounds[at].duties);
    free(agenda->rounds);
    free(agenda->route);
    free(agenda->turns);
    free(agenda);
}

void skf_agenda_begin(skf_agenda *agenda, skf_cutter cutter, skf_reach reach)
{
    agenda->cutter = cutter;
    agenda->reach = reach;
    agenda->started = agenda->finished = 0;
    agenda->next = agenda->end = NULL;
}

static void plan_piece(skf_agenda *agenda, const skf_piece *piece, int ticket, int lane)
{
    const skf_shape *shape = agenda->shape;
    const int slot = ticket * shape->lanes + lane;
    const int hops = skf_route(shape, &agenda->reach, piece, lane, agenda->route);
    round *plan = &agenda->rounds[ticket];
    bool late = false;
    for (int at = 0; at < hops; at++) {
        const skf_hop *hop = &agenda->route[at];
        late = late || hop->action == SKF_RECEIVE;
        if (hop->seat != agenda->seat)
            continue;
        const int order = (late ? LATE : 0) + at * shape->lanes + lane;
        plan->duties[plan->count++] = (skf_duty){*hop, *piece, slot, ticket, agenda->turns[slot] + at, order};
        plan->early += !late;
    }
    agenda->turns[slot] += hops;
}

static int by_order(const void *a, const void *b)
{
    return ((const skf_duty *)a)->order - ((const skf_duty *)b)->order;
}

static bool start_round(skf_agenda *agenda)
{
    const int ticket = (int)(agenda->started % agenda->shape->depth);
    round *plan = &agenda->rounds[ticket];
    plan->early = plan->count = 0;
    int lane = 0;
    for (skf_piece piece; lane < agenda->shape->lanes && skf_cut(&agenda->cutter, &piece); lane++) {
        if (piece.recipient == SKF_EVERYONE)
            piece.node = (int)((agenda->started + lane) % agenda->shape->nodes);
        plan_piece(agenda, &piece, ticket, lane);
    }
    if (lane == 0)
        return false;
    qsort(plan->duties, plan->count, sizeof *plan->duties, by_order);
    agenda->next = plan->duties;
    agenda->end = plan->duties + plan->early;
    agenda->started++;
    return true;
}

static bool finish_round(skf_agenda *agenda)
{
    if (agenda->finished == agenda->started)
        return false;
    const round *plan = &agenda->rounds[agenda->finished++ % agenda->shape->depth];
    agenda->next = plan->duties + plan->early;
    agenda->end = plan->duties + plan->count;
    return true;
}

const skf_duty *skf_agenda_next(skf_agenda *agenda)
{
    while (agenda->next == agenda->end) {
        const bool has_room = agenda->started - agenda->finished < agenda->shape->depth;
        if (!(has_room && start_round(agenda)) && !finish_round(agenda))
            return NULL;
    }
    return agenda->next++;
}
