#include "plan/transposition.h"

#include "runtime/arena.h"

static skf_swath swath_of(const skf_problem *p, int group)
{
    return skf_swath_of(p->geometry.fov.pixels[SKF_U], p->group.count, group);
}

/* What a group's swath has of each strip. */
static int64_t swath_bytes(const skf_problem *p, int group)
{
    return (swath_of(p, group).end_panel - swath_of(p, group).first_panel) * skf_panel_bytes(&p->geometry);
}

void skf_weigh_strips(const skf_problem *p, double *work)
{
    const skf_tile_map *map = p->all_map;
    for (int64_t strip = 0; strip < (int64_t)map->planes * map->strips; strip++) {
        const int64_t tiles = map->first_tile[strip + 1] - map->first_tile[strip];
        work[strip] =
            (double)(tiles ? skf_halfway_bytes(&p->geometry) + 2 * tiles * p->products * map->tile_bytes : 0);
    }
}

int64_t skf_count_transposition(const skf_problem *p, const skf_schedule *schedule, int64_t *load)
{
    const int home = p->group.index, groups = p->group.count;
    int64_t space = 0;
    for (int round = 0; round < schedule->rounds; round++) {
        const int64_t own = skf_occupied_strips_in(p->all_map, skf_own_sector(schedule, round));
        const int64_t all = skf_occupied_strips_in(p->all_map, skf_planes_of_round(schedule, round));
        space = skf_max(space, own * skf_halfway_bytes(&p->geometry) + (all - own) * swath_bytes(p, home));
        for (int group = 0; group < groups && load; group++) {
            const int64_t bytes = group == home ? 0 : own * p->products * swath_bytes(p, group);
            load[group] += bytes;
            load[groups + home] += bytes;
        }
    }
    return space;
}

/* A round between the FFT's passes. The space holds the group's strips, whole, and then its swath of each
 * other group's. */
typedef struct halfway_round {
    int *strips;
    skf_halfway *own;   /* [planes] */
    skf_halfway *parts; /* [planes][groups] */
    int64_t own_strips;
    skf_span *guests; /* [groups] */
} halfway_round;

static void lay_out(const skf_problem *p, const skf_schedule *schedule, int round, halfway_round *h)
{
    const skf_sector planes = skf_planes_of_round(schedule, round);
    const int home = p->group.index, groups = p->group.count;
    const int64_t panel = skf_panel_bytes(&p->geometry);
    char *vacant = p->space + h->own_strips * skf_halfway_bytes(&p->geometry);
    int *strips = h->strips;
    for (int group = 0; group < groups; group++) {
        const skf_sector sector = skf_sector_at(schedule, round, group);
        const int pitch = skf_occupied_strips_in(p->all_map, sector);
        char *cells = group == home ? p->space : vacant;
        h->guests[group] = (skf_span){vacant, group == home ? 0 : pitch * swath_bytes(p, home)};
        vacant += h->guests[group].bytes;
        for (int i = 0; i < planes.end - planes.first; i++) {
            skf_halfway *part = &h->parts[i * groups + group];
            *part = (skf_halfway){cells, strips,
                                  skf_list_strips(p->all_map, sector, planes.first + i, strips), pitch};
            strips += part->strip_count;
            cells += part->strip_count * panel;
            if (group == home) {
                h->own[i] = *part;
                part->cells += swath_of(p, home).first_panel * pitch * panel;
            }
        }
    }
}

static skf_status transpose(skf_problem *p, skf_way way, const halfway_round *h)
{
    skf_group *group = &p->group;
    const int64_t panel = h->own_strips * skf_panel_bytes(&p->geometry);
    for (int peer = 0; peer < group->count; peer++) {
        (way == SKF_TO_IMAGE ? group->out : group->in)[peer] = (skf_span){
            p->space + swath_of(p, peer).first_panel * panel, h->own_strips * swath_bytes(p, peer)};
        (way == SKF_TO_IMAGE ? group->in : group->out)[peer] = h->guests[peer];
    }
    skf_stage(p->context, "reduce");
    skf_group_send(group);
    const skf_status status = skf_agree(p->context, skf_alltoall_wait(p->context->team));
    skf_stage(p->context, "fft");
    return status;
}

/* for each product:   own strips -> transpose -> own lines,   or the other way */
static skf_status transform(skf_driver *d, const skf_pass *pass, skf_sector planes, const skf_tiles *owned,
                            const halfway_round *h)
{
    skf_problem *p = d->problem;
    const int count = planes.end - planes.first;
    const skf_plane_group own = {h->own, planes.first, count, .parts = 1};
    for (int product = 0; product < owned->products; product++) {
        const skf_plane_group all = {h->parts,       planes.first,          count,
                                     p->group.count, pass->images[product], swath_of(p, p->group.index)};
        if (pass->way == SKF_TO_IMAGE)
            d->back_end->transform_strips(d->back_state, pass, &own, owned, product);
        else
            d->back_end->transform_lines(d->back_state, pass, &all);
        SKF_TRY(transpose(p, pass->way, h));
        if (pass->way == SKF_TO_IMAGE)
            d->back_end->transform_lines(d->back_state, pass, &all);
        else
            d->back_end->transform_strips(d->back_state, pass, &own, owned, product);
    }
    return skf_ok();
}

skf_status skf_transform_across(skf_driver *d, const skf_pass *pass, int round, const skf_tiles *owned)
{
    const skf_problem *p = d->problem;
    const skf_schedule *schedule = &d->schedules[pass->way];
    const skf_sector planes = skf_planes_of_round(schedule, round);
    const int64_t count = planes.end - planes.first, strips = skf_occupied_strips_in(p->all_map, planes);
    if (strips == 0)
        return skf_ok();
    skf_arena arena = {0};
    halfway_round h = {SKF_TAKE(&arena, strips, int), SKF_TAKE(&arena, count, skf_halfway),
                       SKF_TAKE(&arena, count * p->group.count, skf_halfway),
                       skf_occupied_strips_in(p->all_map, owned->planes),
                       SKF_TAKE(&arena, p->group.count, skf_span)};
    skf_status status = skf_agree_on_memory(p->context, !arena.failed, "the transposition");
    if (status.code == SKF_OK) {
        lay_out(p, schedule, round, &h);
        status = transform(d, pass, planes, owned, &h);
    }
    skf_arena_free(&arena);
    return status;
}
