#include "plan/exchange.h"

#include "runtime/arrays.h"

skf_status skf_exchange_open(skf_exchange *exchange, skf_problem *problem, const skf_schedule *schedule,
                             int at_once, int64_t guest_bytes)
{
    *exchange = (skf_exchange){problem, schedule, .at_once = at_once};
    int64_t strips = 0;
    for (int round = 0; round < schedule->rounds; round++)
        strips = skf_max(strips, skf_count_strips(problem->all_map, skf_own_sector(schedule, round)));
    SKF_TRY(skf_tile_map_blank(&exchange->guest_map, &problem->group, &problem->geometry,
                               (int)skf_divide_up(at_once * strips, problem->all_map->strips)));
    return skf_group_alloc(&problem->group, guest_bytes, &exchange->guest_tiles);
}

void skf_exchange_close(skf_exchange *exchange)
{
    if (!exchange->problem)
        return;
    skf_group_free(&exchange->problem->group, exchange->guest_tiles);
    skf_tile_map_free(&exchange->guest_map, &exchange->problem->group);
}

static skf_tiles tiles_of_guests(const skf_exchange *x)
{
    return (skf_tiles){
        &x->guest_map, {.end = x->guest_map.planes}, x->own.products, .memory = x->guest_tiles};
}

/* The bits, or else the tiles, of `count` strips. Strips are counted on through the planes. */
static skf_span span_of(const skf_tiles *tiles, bool of_bits, int64_t strip, int64_t count)
{
    const skf_tile_map *map = tiles->map;
    if (of_bits)
        return (skf_span){map->bits + strip * map->words, count * map->words * (int64_t)sizeof *map->bits};
    const int64_t first = skf_tile_offset(tiles, map->first_tile[strip]);
    return (skf_span){tiles->memory + first, skf_tile_offset(tiles, map->first_tile[strip + count]) - first};
}

/* Adds a strip of `tiles` to the sector's strip number `index`, which has all its tiles, or copies back. */
static void merge_strip(const skf_exchange *x, int64_t index, const skf_tiles *tiles, int64_t strip)
{
    const skf_geometry *g = &x->problem->geometry;
    const int64_t owned = skf_first_strip(x->owned.map, x->owned.planes) + index;
    const uint64_t *in_some = span_of(tiles, true, strip, 1).data,
                   *in_all = span_of(&x->owned, true, owned, 1).data;
    char *some = span_of(tiles, false, strip, 1).data, *all = span_of(&x->owned, false, owned, 1).data;
    const int64_t bytes = tiles->products * tiles->map->tile_bytes;
    for (int tile = 0; tile < g->tiles[SKF_U]; tile++) {
        if (skf_has_bit(in_some, tile) && x->way == SKF_TO_IMAGE)
            skf_add_reals(all, some, 2 * bytes / g->cell_bytes, g->fov.precision);
        else if (skf_has_bit(in_some, tile))
            memcpy(some, all, bytes);
        some += skf_has_bit(in_some, tile) * bytes;
        all += skf_has_bit(in_all, tile) * bytes;
    }
}

static void merge_own(void *context, int64_t index, int thread)
{
    const skf_exchange *x = context;
    skf_group_keep_sending(&x->problem->group, thread);
    merge_strip(x, index, &x->own, skf_first_strip(x->own.map, x->owned.planes) + index);
}

static void merge_guests(void *context, int64_t index, int thread)
{
    (void)thread;
    const skf_exchange *x = context;
    const skf_tiles theirs = tiles_of_guests(x);
    for (int guest = 0; guest < x->guests; guest++)
        merge_strip(x, index, &theirs, guest * skf_count_strips(x->owned.map, x->owned.planes) + index);
}

static void merge(skf_exchange *x, skf_task *task)
{
    skf_group_for(&x->problem->group, skf_count_strips(x->owned.map, x->owned.planes), task, x);
}

/* A group's guests lie as many places before it as the owners that it deals with lie after it. */
static void send(skf_exchange *x, int round, int first_place, bool of_bits)
{
    skf_group *group = &x->problem->group;
    const skf_tiles theirs = tiles_of_guests(x);
    const int64_t strips = skf_count_strips(x->owned.map, x->owned.planes);
    const bool to_owners = of_bits || x->way == SKF_TO_IMAGE;
    for (int i = 0; i < x->guests; i++) {
        const int owner = (group->index + first_place + i) % group->count;
        const int guest = (group->index + group->count - first_place - i) % group->count;
        const skf_sector sector = skf_sector_at(x->schedule, round, owner);
        (to_owners ? group->out : group->in)[owner] = span_of(
            &x->own, of_bits, skf_first_strip(x->own.map, sector), skf_count_strips(x->own.map, sector));
        (to_owners ? group->in : group->out)[guest] = span_of(&theirs, of_bits, i * strips, strips);
    }
    skf_group_send(group);
}

/* A failure is kept for the end, so that no group is left waiting. */
static void wait_for_step(skf_exchange *x)
{
    const skf_status status = skf_alltoall_wait(x->problem->context->team);
    x->status = x->status.code == SKF_OK ? status : x->status;
}

static void end_step(skf_exchange *x)
{
    wait_for_step(x);
    if (x->way == SKF_TO_IMAGE)
        merge(x, merge_guests);
}

/* for each step:   which tiles the guests have -> [copy theirs out] -> send -> [add theirs] */
void skf_exchange_start(skf_exchange *x, skf_way way, int round, const skf_tiles *own, const skf_tiles *owned)
{
    skf_group *group = &x->problem->group;
    x->way = way;
    x->own = *own;
    x->owned = *owned;
    x->status = skf_ok();
    for (int place = 1; place < group->count; place += x->guests) {
        if (place > 1)
            end_step(x);
        x->guests = (int)skf_min(x->at_once, group->count - place);
        send(x, round, place, true);
        wait_for_step(x);
        if (group->member == 0)
            skf_tile_map_count(&x->guest_map, x->guest_map.planes);
        skf_group_barrier(group);
        if (way == SKF_FROM_IMAGE)
            merge(x, merge_guests);
        send(x, round, place, false);
    }
    merge(x, merge_own);
}

skf_status skf_exchange_finish(skf_exchange *x)
{
    end_step(x);
    return skf_agree(x->problem->context, x->status);
}
