#include "plan/driver.h"

#include <limits.h>

#include "plan/layout.h"
#include "plan/reducers.h"
#include "plan/transposition.h"
#include "runtime/arrays.h"

/* groups -> reducers -> maps of occupied tiles -> back end -> sectors and rounds -> their memory */
static skf_status set_up(skf_driver *d, skf_problem *p, skf_reduce_mode mode, int products, bool by_node)
{
    skf_context *context = p->context;
    skf_group *group = &p->group;
    *d = (skf_driver){p, p->gpu ? &skf_gpu_back_end : &skf_cpu_back_end, .sector_is_zero = true,
                      .images_are_zero = true};
    p->products = (int)skf_min(products, d->back_end->products);
    SKF_TRY(skf_group_open(group, context, by_node && d->back_end->shares_host));

    if (p->distributed && group->count > 1)
        mode = SKF_REDUCE_STRIPS;
    /* A GPU transforms a plane sooner than a network could deliver it. */
    const bool may_choose = mode == SKF_REDUCE_AUTO && group->count > 1 && d->back_end->shares_host;
    if (mode == SKF_REDUCE_AUTO)
        mode = group->count == 1 || may_choose ? SKF_REDUCE_FUSED : SKF_REDUCE_LOCAL;
    SKF_TRY(skf_pick_reducers(d, mode));

    SKF_TRY(skf_tile_map_of_group(&d->own_map, group, &p->geometry, &p->sorted));
    p->planes_travel = group->count > 1 && !d->reducers[SKF_TO_IMAGE]->is_local;
    if (p->planes_travel)
        SKF_TRY(skf_tile_map_of_team(&d->union_map, group, &p->geometry, &d->own_map));
    p->all_map = p->planes_travel ? &d->union_map : &d->own_map;
    p->grid_map = d->on_device ? p->all_map : &d->own_map;

    int most_planes = d->on_device ? 1 : INT_MAX;
    SKF_TRY(skf_agree(context, d->back_end->open(p, &most_planes, &d->back_state)));
    SKF_TRY(skf_allreduce(context->team, &most_planes, &most_planes, 1, SKF_INT32, SKF_MIN));
    SKF_TRY(skf_lay_out(d, most_planes, may_choose));

    const skf_reducer *to = d->reducers[SKF_TO_IMAGE], *back = d->reducers[SKF_FROM_IMAGE];
    if (context->layout->ranks > 1)
        SKF_TRY(skf_group_alloc(group, p->products * d->image_bytes, &d->images));
    SKF_TRY(skf_group_alloc(group, p->space_bytes, &p->space));
    if (d->back_end->shares_host || to->through_host)
        SKF_TRY(skf_group_alloc(group, d->sector_bytes, &d->sector));
    if (to->open)
        SKF_TRY(to->open(d));
    return back != to && back->open ? back->open(d) : skf_ok();
}

skf_status skf_driver_open(skf_driver *driver, skf_problem *problem, skf_reduce_mode mode, int products)
{
    const skf_status status = set_up(driver, problem, mode, products, true);
    const skf_team_layout *layout = problem->context->layout;
    if (status.code != SKF_ERROR_MEMORY || problem->gpu || problem->distributed ||
        layout->ranks == layout->nodes)
        return status;

    /* Ranks can do without shared memory, at the cost of an image each. */
    skf_driver_close(driver);
    if (set_up(driver, problem, mode, products, false).code != SKF_OK)
        return status;
    skf_warn_of(problem->context,
                "shared memory is too small for the planes, so each rank keeps its own, which is slower");
    return skf_ok();
}

void skf_driver_close(skf_driver *d)
{
    skf_problem *p = d->problem;
    if (!p)
        return;
    skf_close_reducers(d);
    if (d->back_state)
        d->back_end->close(d->back_state);
    skf_group_free(&p->group, d->model.memory);
    skf_group_free(&p->group, d->sector);
    skf_group_free(&p->group, p->space);
    skf_group_free(&p->group, d->images);
    p->space = NULL;
    skf_schedule_free(&d->schedules[SKF_TO_IMAGE]);
    skf_schedule_free(&d->schedules[SKF_FROM_IMAGE]);
    skf_tile_map_free(&d->union_map, &p->group);
    skf_tile_map_free(&d->own_map, &p->group);
    skf_group_close(&p->group);
    skf_release(p->context, &d->reserved);
    *d = (skf_driver){0};
}

skf_status skf_driver_hold_model(skf_driver *d, int64_t samples, const skf_tiles **model)
{
    skf_problem *p = d->problem;
    *model = d->model.memory ? &d->model : NULL;
    if (*model || !skf_has_towers(&p->geometry) || !d->reducers[SKF_TO_IMAGE]->is_local)
        return skf_ok();
    d->model = (skf_tiles){p->all_map, {.end = p->geometry.planes}, .products = 1};
    const int64_t bytes = skf_tiles_bytes(&d->model), share = p->group.member == 0 ? bytes : 0;
    int64_t sums[] = {samples * p->geometry.cell_bytes - share,
                      bytes > skf_room(p->context) / p->context->layout->node_ranks * p->group.members};
    SKF_TRY(skf_combine_counts(p->context, sums, SKF_COUNT_OF(sums), SKF_SUM));
    if (sums[0] < 0 || sums[1] > 0)
        return skf_ok();
    const skf_status status = skf_group_alloc(&p->group, bytes, &d->model.memory);
    if (status.code != SKF_OK)
        return status.code == SKF_ERROR_MEMORY ? skf_ok() : status;
    *model = &d->model;
    return skf_reserve(p->context, share, &d->reserved);
}

/* For each round of sectors:   grid -> reduce to the owner -> FFT, w screens
 * and to predict:              w screens, FFT -> send from the owner -> degrid */
static skf_status pass_over_planes(skf_driver *d, const skf_pass *pass)
{
    skf_context *context = d->problem->context;
    const skf_back_end *back_end = d->back_end;
    const skf_reducer *reducer = d->reducers[pass->way];
    const skf_schedule *schedule = &d->schedules[pass->way];
    const bool to_image = pass->way == SKF_TO_IMAGE;

    if (back_end->begin)
        back_end->begin(d->back_state, pass);
    if (reducer->begin)
        SKF_TRY(reducer->begin(d, pass));

    for (int round = 0; round < schedule->rounds; round++) {
        skf_tiles owned = {d->problem->all_map, skf_own_sector(schedule, round), pass->products,
                           .memory = d->sector};
        if (pass->model && !to_image)
            owned.memory = skf_strip_of(pass->model, owned.planes.first, 0);
        if (to_image)
            SKF_TRY(reducer->grid_and_reduce(d, pass, round, &owned));
        skf_stage(context, "fft");
        if (skf_shares_planes(d))
            SKF_TRY(skf_transform_across(d, pass, round, &owned));
        else
            back_end->transform(d->back_state, pass, &owned);
        if (!to_image)
            SKF_TRY(reducer->send_and_degrid(d, pass, round, &owned));
        skf_show_progress(context, to_image ? "imaging" : "predicting",
                          pass->done + (pass->share > 0 ? pass->share : 1) * (round + 1) / schedule->rounds);
    }

    skf_stage(context, "reduce");
    if (reducer->end)
        SKF_TRY(reducer->end(d, pass));
    return skf_agree(context, back_end->end ? back_end->end(d->back_state, pass) : skf_ok());
}

/* The part of the caller's image that a group's own stands for: its first byte, and how many. */
static int64_t find_part(const skf_driver *d, int group, int64_t *bytes)
{
    const skf_problem *p = d->problem;
    const int64_t lines = p->geometry.fov.pixels[SKF_U],
                  line_bytes = skf_image_bytes(&p->geometry.fov) / lines;
    const skf_swath swath =
        skf_shares_planes(d) ? skf_swath_of(lines, p->group.count, group) : skf_swath_of(lines, 1, 0);
    *bytes = (swath.end_line - swath.first_line) * line_bytes;
    return p->distributed ? 0 : swath.first_line * line_bytes;
}

/* Adds the groups' images of one product to the caller's: swaths as they lie, or else gathered, and whole
 * images summed. For leaders. */
static skf_status collect(skf_driver *d, char *own, char *image)
{
    const skf_problem *p = d->problem;
    const skf_group *group = &p->group;
    const skf_precision precision = p->geometry.fov.precision;
    const int64_t size = skf_real_bytes(precision);
    int64_t bytes;
    find_part(d, group->index, &bytes);
    if (group->leaders && !skf_shares_planes(d))
        SKF_TRY(skf_reduce(group->leaders, own, own, bytes / size,
                           precision == SKF_PRECISION_SINGLE ? SKF_FLOAT : SKF_DOUBLE, SKF_SUM, 0));
    const bool gathers = skf_shares_planes(d) && !p->distributed;
    if (group->index > 0 && !p->distributed)
        return gathers ? skf_team_exchange(group->leaders, own, bytes, 0, NULL, 0, 0) : skf_ok();
    skf_add_array(p->context->pool, image, 1, own, bytes / size, precision);
    for (int from = 1; gathers && from < group->count; from++) {
        const int64_t first = find_part(d, from, &bytes);
        SKF_TRY(skf_team_exchange(group->leaders, NULL, 0, 0, own, bytes, from));
        skf_add_array(p->context->pool, image + first, 1, own, bytes / size, precision);
    }
    return skf_ok();
}

/* The adjoint. */
static skf_status distribute(skf_driver *d, const char *model)
{
    const skf_problem *p = d->problem;
    const skf_group *group = &p->group;
    int64_t bytes;
    find_part(d, group->index, &bytes);
    if (group->index == 0 || p->distributed)
        skf_copy_array(p->context->pool, d->images, model, bytes);
    if (!group->leaders || p->distributed)
        return skf_ok();
    if (!skf_shares_planes(d))
        return skf_team_broadcast(group->leaders, d->images, bytes, 0);
    if (group->index > 0)
        return skf_team_exchange(group->leaders, NULL, 0, 0, d->images, bytes, 0);
    for (int to = 1; to < group->count; to++) {
        const int64_t first = find_part(d, to, &bytes);
        SKF_TRY(skf_team_exchange(group->leaders, model + first, bytes, to, NULL, 0, 0));
    }
    return skf_ok();
}

/* Each group adds its planes to images of its own, and those are collected once at the end of a pass. */
skf_status skf_driver_image(skf_driver *d, skf_pass pass, void *const *images, int products)
{
    skf_problem *p = d->problem;
    skf_context *context = p->context;
    const int64_t bytes = d->image_bytes;
    pass.way = SKF_TO_IMAGE;
    pass.samples = &p->sorted;
    pass.products = products;
    for (int i = 0; i < products; i++)
        pass.images[i] = bytes ? d->images + i * bytes : images[i];
    skf_stage(context, "fft");
    if (bytes && !d->images_are_zero)
        skf_group_zero(&p->group, d->images, products * bytes);
    if (d->sector && !d->sector_is_zero)
        skf_group_zero(&p->group, d->sector, d->sector_bytes);
    d->images_are_zero = d->sector_is_zero = false;

    skf_stage(context, "reduce");
    SKF_TRY(pass_over_planes(d, &pass));
    d->sector_is_zero = true;

    skf_status status = skf_ok();
    for (int i = 0; i < products && bytes && p->group.member == 0 && status.code == SKF_OK; i++)
        status = collect(d, pass.images[i], images[i]);
    return skf_agree(context, status);
}

skf_status skf_driver_predict(skf_driver *d, skf_pass pass, const void *model)
{
    skf_problem *p = d->problem;
    skf_context *context = p->context;
    d->images_are_zero = false;
    d->sector_is_zero &= pass.model != NULL;

    skf_stage(context, "reduce");
    SKF_TRY(skf_agree(context, d->image_bytes && p->group.member == 0 ? distribute(d, model) : skf_ok()));
    skf_group_barrier(&p->group);
    model = d->image_bytes ? d->images : model;
    pass.way = SKF_FROM_IMAGE;
    pass.samples = &p->sorted;
    pass.products = 1;
    pass.images[0] = (void *)model;
    return pass_over_planes(d, &pass);
}
