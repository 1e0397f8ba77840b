#include "plan/reducers.h"

#include "plan/transposition.h"
#include "runtime/arrays.h"

static void grid_or_degrid(const skf_driver *d, const skf_pass *pass, const skf_tiles *tiles)
{
    skf_grid_stage(d->problem->context);
    (pass->way == SKF_TO_IMAGE ? d->back_end->grid : d->back_end->degrid)(d->back_state, pass, tiles);
    skf_stage(d->problem->context, "reduce");
}

static skf_status find_busiest(const skf_driver *d, skf_reducer_needs *needs)
{
    const int links = 2 * d->problem->group.count;
    SKF_TRY(skf_combine_counts(d->problem->context, needs->load, links, SKF_SUM));
    for (int i = 0; i < links; i++)
        needs->traffic = skf_max(needs->traffic, needs->load[i]);
    return skf_ok();
}

/* local: a group's ranks grid straight into its tiles, and it transforms them itself. The whole reduce is
 * waiting for the slowest member. */

static skf_status run_local(skf_driver *d, const skf_pass *pass, int round, const skf_tiles *owned)
{
    (void)round;
    grid_or_degrid(d, pass, owned);
    skf_group_barrier(&d->problem->group);
    return skf_ok();
}

/* route: rows travel instead, and each group then works alone, on its own samples and its guests. */

static const skf_thin *thin_of(const skf_driver *d)
{
    return d->routes_thin ? &d->thin : NULL;
}

static skf_status count_route(skf_driver *d, const skf_schedule *schedule, skf_reducer_needs *needs)
{
    const skf_problem *p = d->problem;
    const skf_group *group = &p->group;
    int64_t *load = needs->load;
    skf_parcel *parcels = skf_alloc(group->count, sizeof *parcels);
    const skf_status status =
        parcels ? skf_route_count(&p->geometry, &p->sorted, thin_of(d), schedule, group->index, parcels)
                : skf_no_memory("routing the samples");
    for (int owner = 0; owner < group->count && status.code == SKF_OK; owner++) {
        load[owner] = skf_parcel_bytes(&p->geometry, &parcels[owner]);
        load[group->count + group->index] += load[owner];
    }
    skf_free(parcels);
    SKF_TRY(skf_agree(p->context, status));
    SKF_TRY(find_busiest(d, needs));
    /* A guest sample has at least 12 bytes, and sorting it at most 32 more. What is sent is staged. */
    needs->memory =
        load[group->index] / 12 * (12 + 2 * (int64_t)sizeof(skf_run)) + load[group->count + group->index];
    return skf_ok();
}

static skf_status open_route(skf_driver *d)
{
    skf_stage(d->problem->context, "reduce");
    return skf_route_open(&d->route, d->problem, thin_of(d), &d->schedules[SKF_TO_IMAGE]);
}

static skf_status begin_route(skf_driver *d, const skf_pass *pass)
{
    const skf_problem *p = d->problem;
    if (!d->route.problem)
        return skf_ok();
    if (pass->way == SKF_TO_IMAGE)
        return skf_agree(p->context, skf_route_values(&d->route, pass->way, pass->values));
    skf_copy_array(p->context->pool, d->route.all_values, NULL,
                   d->route.received.samples * p->geometry.cell_bytes);
    return skf_ok();
}

static skf_status end_route(skf_driver *d, const skf_pass *pass)
{
    if (pass->way == SKF_TO_IMAGE || !d->route.problem)
        return skf_ok();
    return skf_agree(d->problem->context, skf_route_values(&d->route, pass->way, pass->values));
}

static void serve_guests(skf_driver *d, const skf_pass *pass, const skf_tiles *owned)
{
    skf_pass guests = *pass;
    guests.samples = &d->route.guests;
    guests.values = d->route.values;
    if (d->route.problem)
        grid_or_degrid(d, &guests, owned);
}

static skf_status run_route(skf_driver *d, const skf_pass *pass, int round, const skf_tiles *owned)
{
    serve_guests(d, pass, owned);
    return run_local(d, pass, round, owned);
}

/* fused and strips: a group's ranks grid straight into its tiles, which then travel to the sectors' owners.
 * Thin towers take the route. */

static int count_rounds_held(const skf_driver *d, const skf_schedule *schedule)
{
    return d->is_roomy && schedule->rounds > 1 ? 2 : 1;
}

/* Sets the sizes of the exchange's buffers, and returns their sum. The guests have `received` bytes in all.
 */
static int64_t size_exchange(skf_driver *d, const skf_schedule *schedule, int64_t received)
{
    int64_t tiles = 0;
    for (int round = 0; round < schedule->rounds; round++)
        tiles = skf_max(tiles, skf_tiles_in(&d->own_map, skf_planes_of_round(schedule, round)));
    const int64_t sector =
        skf_bytes_of_tiles(d, skf_largest_sector(d->problem->all_map, schedule, schedule->home));
    d->round_bytes = skf_bytes_of_tiles(d, tiles);
    d->guest_bytes = skf_min((d->is_roomy ? schedule->groups - 1 : 1) * sector, received);
    return schedule->groups > 1 ? count_rounds_held(d, schedule) * d->round_bytes + d->guest_bytes : 0;
}

static skf_status count_fused(skf_driver *d, const skf_schedule *schedule, skf_reducer_needs *needs)
{
    const skf_problem *p = d->problem;
    const skf_group *group = &p->group;
    const bool is_leader = group->member == 0;
    int64_t *load = needs->load;
    if (d->routes_thin)
        SKF_TRY(count_route(d, schedule, needs));
    const int64_t rows_received = load[group->index];
    if (p->context->layout->rank > 0) /* which carries the sum so far */
        memset(load, 0, 2 * sizeof *load * group->count);

    for (int owner = 0; owner < group->count && is_leader; owner++)
        for (int round = 0; round < schedule->rounds && owner != group->index; round++) {
            const int64_t bytes =
                skf_bytes_of_tiles(d, skf_tiles_in(&d->own_map, skf_sector_at(schedule, round, owner)));
            load[owner] += bytes;
            load[group->count + group->index] += bytes;
        }
    SKF_TRY(find_busiest(d, needs));
    needs->memory += size_exchange(d, schedule, load[group->index] - rows_received);
    if (!skf_shares_planes(d))
        return skf_ok();

    if (p->context->layout->rank > 0)
        memset(load, 0, 2 * sizeof *load * group->count);
    else if (!p->distributed)
        load[0] += p->products * skf_image_bytes(&p->geometry.fov) / group->count * (group->count - 1);
    needs->space = skf_count_transposition(p, schedule, is_leader ? load : NULL);
    return find_busiest(d, needs);
}

static skf_status open_fused(skf_driver *d)
{
    const skf_schedule *schedule = &d->schedules[SKF_FROM_IMAGE];
    if (d->routes_thin)
        SKF_TRY(open_route(d));
    SKF_TRY(skf_group_alloc(&d->problem->group, count_rounds_held(d, schedule) * d->round_bytes,
                            &d->round_tiles));
    return skf_exchange_open(&d->exchange, d->problem, schedule, d->is_roomy ? schedule->groups - 1 : 1,
                             d->guest_bytes);
}

static skf_tiles tiles_of_round(const skf_driver *d, const skf_pass *pass, int round)
{
    const skf_schedule *schedule = &d->schedules[pass->way];
    return (skf_tiles){&d->own_map, skf_planes_of_round(schedule, round), pass->products,
                       .memory = d->round_tiles + round % count_rounds_held(d, schedule) * d->round_bytes};
}

/* Grids or degrids the samples that stay with the group, if there is such a round. */
static void work_on_round(skf_driver *d, const skf_pass *pass, int round)
{
    if (round < 0 || round == d->schedules[pass->way].rounds)
        return;
    const skf_tiles own = tiles_of_round(d, pass, round);
    skf_pass staying = *pass;
    staying.samples = d->routes_thin ? &d->thin.staying : pass->samples;
    skf_grid_stage(d->problem->context);
    if (pass->way == SKF_TO_IMAGE)
        skf_group_zero(&d->problem->group, own.memory, skf_tiles_bytes(&own));
    grid_or_degrid(d, &staying, &own);
    skf_group_barrier(&d->problem->group);
}

/* While a round's tiles travel, the group serves its guests and, with room for two, the round beside it. */
static skf_status exchange_round(skf_driver *d, const skf_pass *pass, int round, const skf_tiles *owned)
{
    const skf_tiles own = tiles_of_round(d, pass, round);
    skf_stage(d->problem->context, "reduce");
    skf_exchange_start(&d->exchange, pass->way, round, &own, owned);
    serve_guests(d, pass, owned);
    if (d->is_roomy)
        work_on_round(d, pass, pass->way == SKF_TO_IMAGE ? round + 1 : round - 1);
    return skf_exchange_finish(&d->exchange);
}

static skf_status grid_and_send(skf_driver *d, const skf_pass *pass, int round, const skf_tiles *owned)
{
    if (round == 0 || !d->is_roomy)
        work_on_round(d, pass, round);
    return exchange_round(d, pass, round, owned);
}

static skf_status send_and_degrid(skf_driver *d, const skf_pass *pass, int round, const skf_tiles *owned)
{
    SKF_TRY(exchange_round(d, pass, round, owned));
    if (round == d->schedules[pass->way].rounds - 1 || !d->is_roomy)
        work_on_round(d, pass, round);
    return skf_ok();
}

/* mpi and ring: each rank grids a sector by itself, and a reduction gives each of the owner's ranks a slice.
 */

static int64_t summand_bytes(const skf_driver *d, const skf_schedule *schedule)
{
    int64_t tiles = 0;
    for (int owner = 0; owner < schedule->groups; owner++)
        tiles = skf_max(tiles, skf_largest_sector(d->problem->all_map, schedule, owner));
    return skf_bytes_of_tiles(d, tiles);
}

static skf_status count_summed(skf_driver *d, const skf_schedule *schedule, skf_reducer_needs *needs)
{
    const skf_tile_map *map = d->problem->all_map;
    needs->memory =
        size_exchange(d, schedule, INT64_MAX) + d->problem->group.members * summand_bytes(d, schedule);
    /* A pipelined reduction passes all it sums through each link once. */
    needs->traffic = schedule->groups > 1 ? skf_bytes_of_tiles(d, skf_tiles_between(map, 0, map->planes)) : 0;
    return skf_ok();
}

static skf_status open_summed(skf_driver *d)
{
    const skf_context *context = d->problem->context;
    const int64_t bytes = skf_max(1, summand_bytes(d, &d->schedules[SKF_TO_IMAGE]));
    void *window = NULL;
    if (d->reducers[SKF_TO_IMAGE]->mode == SKF_REDUCE_RING && d->problem->group.by_node)
        SKF_TRY(skf_team_alloc(context->team, bytes, &window));
    d->summand_in_window = window != NULL;
    d->summand = window ? window : skf_alloc(bytes, 1);
    d->counts = skf_alloc(context->layout->ranks, sizeof(int64_t));
    return skf_agree_on_memory(context, d->summand && d->counts, "a sector");
}

static skf_status run_summed(skf_driver *d, const skf_pass *pass, int round, const skf_tiles *owned)
{
    const skf_problem *p = d->problem;
    skf_context *context = p->context;
    const skf_type type = p->geometry.fov.precision == SKF_PRECISION_SINGLE ? SKF_FLOAT : SKF_DOUBLE;
    const int64_t size = p->geometry.cell_bytes / 2;
    for (int owner = 0; owner < p->group.count; owner++) {
        const skf_tiles summand = {p->all_map, skf_sector_at(&d->schedules[pass->way], round, owner),
                                   pass->products, d->summand, .private = true};
        const int64_t bytes = skf_tiles_bytes(&summand), units = bytes / (SKF_TILE_CELLS * size);
        if (bytes == 0)
            continue;
        skf_stage(context, "grid");
        skf_copy_array(context->pool, summand.memory, NULL, bytes);
        grid_or_degrid(d, pass, &summand);

        char *result = owned->memory; /* where this rank's slice goes */
        const int members = skf_group_size(&p->group, owner);
        for (int rank = 0, member = 0; rank < context->layout->ranks; rank++) {
            const int64_t first = skf_part_start(units, members, member) * SKF_TILE_CELLS;
            member += skf_group_of(&p->group, rank) == owner;
            d->counts[rank] = skf_part_start(units, members, member) * SKF_TILE_CELLS - first;
            result += rank == context->layout->rank && owner == p->group.index ? first * size : 0;
        }
        if (d->reducers[pass->way]->mode == SKF_REDUCE_RING) {
            SKF_TRY(skf_reduce_scatter(context->team, d->summand, result, d->counts, type, SKF_SUM));
            continue;
        }
        const char *slice = d->summand;
        for (int root = 0; root < context->layout->ranks; slice += d->counts[root++] * size)
            if (d->counts[root] > 0)
                SKF_TRY(skf_sum_by_mpi(context->team, slice, result, d->counts[root], type, root));
    }
    return skf_ok();
}

/* mpi, ring and nccl on GPUs: the same in device memory. A sector is one plane, and all but the last of a
 * round are summed while the next is gridded. */

static skf_status run_on_device(skf_driver *d, const skf_pass *pass, int round, const skf_tiles *owned)
{
    const int64_t sent_before = skf_gpu_reducer_bytes_sent(d->on_device);
    bool is_summing = false;
    for (int owner = 0; owner < d->owners; owner++) {
        const skf_tiles summand = {owned->map, skf_sector_at(&d->schedules[pass->way], round, owner),
                                   .products = 1};
        grid_or_degrid(d, pass, &summand);
        if (is_summing)
            SKF_TRY(skf_gpu_reduce_finish(d->on_device));
        is_summing = skf_tiles_bytes(&summand) > 0;
        if (is_summing) {
            skf_gpu_sum sum = d->back_end->summand(d->back_state, summand.planes.first, owner == d->home);
            sum.root = skf_gpu_reducer_root(d->on_device, owner);
            skf_gpu_reduce_start(d->on_device, &sum);
        }
    }
    if (is_summing)
        SKF_TRY(skf_gpu_reduce_finish(d->on_device));
    d->problem->context->sent_by_gpus += skf_gpu_reducer_bytes_sent(d->on_device) - sent_before;
    return skf_ok();
}

/* Under NCCL, only one of the ranks that share a GPU can own planes. The others sum to it by the ring. */
static skf_status connect_devices(skf_driver *d, skf_reduce_mode mode)
{
    const skf_problem *p = d->problem;
    skf_team *team = p->context->team;
    skf_gpu_transport transport = mode == SKF_REDUCE_NCCL ? SKF_GPU_NCCL : SKF_GPU_STAGED_RING;
    if (mode == SKF_REDUCE_MPI)
        transport = skf_gpu_mpi_is_aware(p->gpu, team) ? SKF_GPU_AWARE_MPI : SKF_GPU_STAGED_MPI;
    const int64_t plane_bytes =
        (int64_t)p->geometry.cells[SKF_U] * p->geometry.cells[SKF_V] * p->geometry.cell_bytes;
    SKF_TRY(skf_gpu_reducer_create(p->gpu, team, transport, plane_bytes, &d->on_device));
    d->owners = 0;
    d->home = -1;
    do
        if (skf_gpu_reducer_root(d->on_device, d->owners) == p->context->layout->rank)
            d->home = d->owners;
    while (skf_gpu_reducer_root(d->on_device, ++d->owners) != 0);
    if (d->owners == 1)
        d->modes[SKF_TO_IMAGE] = SKF_REDUCE_RING;
    return skf_ok();
}

static const skf_reducer local = {SKF_REDUCE_LOCAL, .is_local = true, .grid_and_reduce = run_local,
                                  .send_and_degrid = run_local};
static const skf_reducer on_device = {SKF_REDUCE_NCCL, .grid_and_reduce = run_on_device};
static const skf_reducer on_host[] = {
    [SKF_REDUCE_MPI] = {SKF_REDUCE_MPI, .count = count_summed, .open = open_summed,
                        .grid_and_reduce = run_summed},
    [SKF_REDUCE_RING] = {SKF_REDUCE_RING, .count = count_summed, .open = open_summed,
                         .grid_and_reduce = run_summed},
    [SKF_REDUCE_FUSED] = {SKF_REDUCE_FUSED, .through_host = true, .count = count_fused, .open = open_fused,
                          .begin = begin_route, .end = end_route, .grid_and_reduce = grid_and_send,
                          .send_and_degrid = send_and_degrid},
    [SKF_REDUCE_STRIPS] = {SKF_REDUCE_STRIPS, SKF_DEAL_BY_STRIP, .through_host = true, .count = count_fused,
                           .open = open_fused, .begin = begin_route, .end = end_route,
                           .grid_and_reduce = grid_and_send, .send_and_degrid = send_and_degrid},
    [SKF_REDUCE_ROUTE] = {SKF_REDUCE_ROUTE, SKF_DEAL_BY_GROUP, .count = count_route, .open = open_route,
                          .begin = begin_route, .end = end_route, .grid_and_reduce = run_route,
                          .send_and_degrid = run_route},
};

skf_status skf_pick_reducers(skf_driver *d, skf_reduce_mode mode)
{
    const skf_group *group = &d->problem->group;
    const bool sums = mode == SKF_REDUCE_MPI || mode == SKF_REDUCE_RING || mode == SKF_REDUCE_NCCL;
    const skf_reducer **to = &d->reducers[SKF_TO_IMAGE], **back = &d->reducers[SKF_FROM_IMAGE];
    d->owners = group->count;
    d->home = group->index;
    d->modes[SKF_TO_IMAGE] = d->modes[SKF_FROM_IMAGE] = mode;
    *to = *back = mode == SKF_REDUCE_LOCAL || group->count == 1 ? &local : &on_host[mode];
    if (!sums)
        return skf_ok();

    /* There is nothing to sum on the way back. A GPU makes a plane sooner than a network could deliver it. */
    d->modes[SKF_FROM_IMAGE] = SKF_REDUCE_FUSED;
    if (!d->back_end->summand) {
        *to = &on_host[mode];
        *back = group->count == 1 ? &local : &on_host[SKF_REDUCE_FUSED];
        return skf_ok();
    }
    if (group->count == 1) {
        d->modes[SKF_TO_IMAGE] = SKF_REDUCE_FUSED;
        return skf_ok();
    }
    *to = &on_device;
    *back = &local;
    d->modes[SKF_FROM_IMAGE] = SKF_REDUCE_LOCAL;
    return connect_devices(d, mode);
}

void skf_close_reducers(skf_driver *d)
{
    skf_gpu_reducer_destroy(d->on_device);
    skf_route_close(&d->route);
    skf_thin_close(&d->thin);
    skf_exchange_close(&d->exchange);
    skf_group_free(&d->problem->group, d->round_tiles);
    if (d->summand_in_window)
        skf_team_free(d->problem->context->team, d->summand);
    else
        skf_free(d->summand);
    skf_free(d->counts);
}
