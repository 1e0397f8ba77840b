#include "plan/layout.h"

#include "grid/choose.h"
#include "plan/reducers.h"

/* Planes in a sector. Larger sectors prepare each sample fewer times; beyond the first size, little is won.
 */
static const int sector_sizes[] = {12, 8, 6, 4, 3, 2, 1};

typedef struct survey {
    skf_driver *driver;
    int most_planes;
    double *work[2]; /* by dealing and plane */
    int64_t *tally;  /* for the planes, or for twice the groups */
    int64_t allowed; /* bytes for this group */
} survey;

/* Where tiles travel, only the FFT goes with a plane; where rows do, gridding too. */
static skf_status weigh_planes(const survey *s)
{
    const skf_problem *p = s->driver->problem;
    const skf_geometry *g = &p->geometry;
    int64_t *nanoseconds = s->tally;
    for (int64_t i = 0; i < p->sorted.bucket_count; i++)
        for (int tap = 0; tap < g->w.design.support; tap++)
            nanoseconds[p->sorted.buckets[i].plane + tap] +=
                (int64_t)skf_bucket_cost(&g->fov, &g->method, p->sorted.buckets[i].samples);
    SKF_TRY(skf_combine_counts(p->context, nanoseconds, g->planes, SKF_SUM));
    for (int plane = 0; plane < g->planes; plane++) {
        const double rows = skf_occupied_strips(p->all_map, plane) * SKF_TILE;
        const double fft = rows > 0 ? skf_transform_cost(&g->fov, g->cells, rows) : 1;
        s->work[SKF_DEAL_BY_ROUND][plane] = fft;
        s->work[SKF_DEAL_BY_GROUP][plane] = fft + (double)nanoseconds[plane];
    }
    return skf_ok();
}

static skf_status make_schedules(const survey *s, int size)
{
    skf_driver *d = s->driver;
    for (skf_way way = SKF_TO_IMAGE; way <= SKF_FROM_IMAGE; way++) {
        const skf_reducer *reducer = d->reducers[way];
        SKF_TRY(skf_schedule_make(&d->schedules[way], reducer->dealing, s->work[reducer->dealing],
                                  d->problem->geometry.planes, reducer->is_local ? 1 : d->owners, size));
        d->schedules[way].home = reducer->is_local ? 0 : d->home;
    }
    return skf_ok();
}

typedef struct layout {
    bool fits;      /* on every group */
    int64_t memory; /* the least, of this group */
    int64_t traffic;
} layout;

/* Lays the driver's reducer out with the largest sectors that fit, or else the smallest. */
static skf_status fit(const survey *s, layout *l)
{
    skf_driver *d = s->driver;
    skf_problem *p = d->problem;
    const skf_geometry *g = &p->geometry;
    const skf_reducer *reducer = d->reducers[SKF_TO_IMAGE];
    const skf_schedule *schedule = &d->schedules[SKF_TO_IMAGE];
    const int64_t images = p->context->layout->ranks > 1 ? p->products * skf_image_bytes(&g->fov) : 0;
    const int64_t maps = (p->planes_travel ? 2 : 1) * skf_tile_map_bytes(g);
    l->fits = false;
    for (int i = 0; i < SKF_COUNT_OF(sector_sizes) && !l->fits; i++) {
        if (sector_sizes[i] > s->most_planes)
            continue;
        SKF_TRY(skf_agree(p->context, make_schedules(s, sector_sizes[i])));
        skf_reducer_needs needs = {.load = memset(s->tally, 0, 2 * sizeof(int64_t) * p->group.count)};
        if (reducer->count)
            SKF_TRY(reducer->count(d, schedule, &needs));
        skf_host_needs own = d->back_end->needs(d->back_state, schedule);
        if (p->group.by_node)
            SKF_TRY(skf_team_sum_in_node(p->context->team, &own.of_rank));
        if (d->back_end->shares_host || reducer->through_host)
            d->sector_bytes = skf_bytes_of_tiles(d, skf_largest_sector(p->all_map, schedule, schedule->home));

        const int64_t others = images + maps + own.of_rank + d->sector_bytes + needs.memory;
        p->space_bytes = skf_min(own.best_space, s->allowed - others);
        int64_t too_large = others + own.least_space > s->allowed;
        SKF_TRY(skf_combine_counts(p->context, &too_large, 1, SKF_SUM));
        *l = (layout){too_large == 0, others + (too_large ? own.least_space : p->space_bytes), needs.traffic};
    }
    return skf_ok();
}

static skf_status choose(const survey *s, bool may_choose)
{
    skf_driver *d = s->driver;
    skf_context *context = d->problem->context;
    layout best = {0}, rival = {0};
    SKF_TRY(weigh_planes(s));
    SKF_TRY(fit(s, &best));
    if (may_choose) {
        /* Beside their traffic, `route` prepares a sample again on each group that it reaches, and `ring`
         * makes a second pass over every rank's tiles. They pay only where they send well under what `fused`
         * does. */
        const skf_reduce_mode rivals[] = {SKF_REDUCE_ROUTE, SKF_REDUCE_RING};
        skf_reduce_mode mode = d->modes[SKF_TO_IMAGE];
        for (int i = 0; i < SKF_COUNT_OF(rivals); i++) {
            SKF_TRY(skf_pick_reducers(d, rivals[i]));
            SKF_TRY(fit(s, &rival));
            rival.traffic *= 2;
            if (rival.fits && (!best.fits || rival.traffic < best.traffic)) {
                best = rival;
                mode = rivals[i];
            }
        }
        SKF_TRY(skf_pick_reducers(d, mode));
        SKF_TRY(fit(s, &best));
    }
    if (best.memory > s->allowed)
        return skf_fail(SKF_ERROR_MEMORY,
                        "the grid needs %.0f MiB on a node even at one plane a pass, and has %.0f MiB; "
                        "make the image smaller, or allow more memory",
                        (double)best.memory / 0x1p20, (double)skf_max(s->allowed, 0) / 0x1p20);
    if (!best.fits)
        return skf_ok(); /* another group's failure, on which all then agree */
    return skf_reserve(context, d->problem->group.member == 0 ? best.memory : 0, &d->reserved);
}

skf_status skf_lay_out(skf_driver *driver, int most_planes, bool may_choose)
{
    const skf_problem *p = driver->problem;
    const int planes = p->geometry.planes;
    const survey s = {
        .driver = driver,
        .most_planes = most_planes,
        .work = {skf_alloc(planes, sizeof(double)), skf_alloc(planes, sizeof(double))},
        .tally = skf_alloc(skf_max(planes, 2 * p->group.count), sizeof(int64_t)),
        .allowed = skf_room(p->context) / p->context->layout->node_ranks * p->group.members,
    };
    skf_status status = skf_agree_on_memory(p->context, s.work[0] && s.work[1] && s.tally, "the schedule");
    if (status.code == SKF_OK)
        status = skf_agree(p->context, choose(&s, may_choose));
    skf_free(s.work[0]);
    skf_free(s.work[1]);
    skf_free(s.tally);
    return status;
}
