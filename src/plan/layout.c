#include "plan/layout.h"

#include "grid/cost.h"
#include "plan/reducers.h"
#include "plan/transposition.h"

/* Planes in a sector, or in a round that is dealt by strip; only that can have less than one. Larger ones
 * prepare each sample fewer times; beyond the first size, little is won. */
static const double sizes[] = {12,   8,       6,      4,      3,      2,      1,      0.5,   1.0 / 3,
                               0.25, 1.0 / 6, 0x1p-3, 0x1p-4, 0x1p-5, 0x1p-6, 0x1p-7, 0x1p-8};

typedef struct survey {
    skf_driver *driver;
    int most_planes;
    double *work[3]; /* by dealing and plane, or strip */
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
                (int64_t)skf_cpu_costs.bucket(&g->fov, &g->method, p->sorted.buckets[i].samples);
    SKF_TRY(skf_combine_counts(p->context, nanoseconds, g->planes, SKF_SUM));
    for (int plane = 0; plane < g->planes; plane++) {
        const double rows = skf_occupied_strips(p->all_map, plane) * SKF_TILE;
        const double fft = rows > 0 ? skf_cpu_costs.transform(&g->fov, g->cells, rows) : 1;
        s->work[SKF_DEAL_BY_ROUND][plane] = fft;
        s->work[SKF_DEAL_BY_GROUP][plane] = fft + (double)nanoseconds[plane];
    }
    if (p->planes_travel)
        skf_weigh_strips(p, s->work[SKF_DEAL_BY_STRIP]);
    return skf_ok();
}

static skf_status make_schedules(const survey *s, double size)
{
    skf_driver *d = s->driver;
    const skf_geometry *g = &d->problem->geometry;
    for (skf_way way = SKF_TO_IMAGE; way <= SKF_FROM_IMAGE; way++) {
        const skf_reducer *reducer = d->reducers[way];
        const double *work = s->work[reducer->dealing];
        skf_schedule *schedule = &d->schedules[way];
        if (reducer->dealing == SKF_DEAL_BY_STRIP)
            SKF_TRY(skf_schedule_strips(schedule, work, g->planes, g->tiles[SKF_V], d->owners, size));
        else
            SKF_TRY(skf_schedule_make(schedule, reducer->dealing, work, g->planes,
                                      reducer->is_local ? 1 : d->owners, (int)size));
        schedule->home = reducer->is_local ? 0 : d->home;
    }
    return skf_ok();
}

/* Sets which samples stay with the group, and its map to theirs. */
static skf_status deal_thin_towers(skf_driver *d)
{
    skf_problem *p = d->problem;
    const bool routed_before = d->routes_thin;
    d->routes_thin = d->is_roomy && d->back_end->shares_host && d->reducers[SKF_TO_IMAGE]->through_host &&
                     skf_has_towers(&p->geometry);
    if (d->routes_thin && !d->thin.is_thin)
        SKF_TRY(skf_thin_open(&d->thin, p));
    if (d->routes_thin)
        SKF_TRY(skf_agree(p->context, skf_thin_deal(&d->thin, p, &d->schedules[SKF_TO_IMAGE])));
    if (d->routes_thin || routed_before)
        skf_tile_map_mark(&d->own_map, &p->group, &p->geometry,
                          d->routes_thin ? &d->thin.staying : &p->sorted);
    return skf_ok();
}

/* Of each product: the image, or a swath of it, unless a group of one rank can work on the caller's. */
static int64_t image_bytes(const skf_driver *d)
{
    const skf_problem *p = d->problem;
    const int64_t lines = p->geometry.fov.pixels[SKF_U], bytes = skf_image_bytes(&p->geometry.fov);
    if (p->distributed ? p->group.members == 1 : p->context->layout->ranks == 1)
        return 0;
    return skf_shares_planes(d) ? bytes / lines * skf_min(lines, lines / p->group.count + 2 * SKF_PANEL)
                                : bytes;
}

typedef struct layout {
    bool fits;      /* on every group */
    int64_t memory; /* the least, of this group */
    int64_t traffic;
} layout;

static skf_status try_size(const survey *s, double size, layout *l)
{
    skf_driver *d = s->driver;
    skf_problem *p = d->problem;
    const skf_reducer *reducer = d->reducers[SKF_TO_IMAGE];
    const skf_schedule *schedule = &d->schedules[SKF_TO_IMAGE];
    SKF_TRY(skf_agree(p->context, make_schedules(s, size)));
    SKF_TRY(deal_thin_towers(d));
    skf_reducer_needs needs = {.load = memset(s->tally, 0, 2 * sizeof(int64_t) * p->group.count)};
    if (reducer->count)
        SKF_TRY(reducer->count(d, schedule, &needs));
    skf_host_needs own = d->back_end->needs(d->back_state, schedule);
    own.of_rank += d->routes_thin ? d->thin.bytes : 0;
    if (p->group.by_node)
        SKF_TRY(skf_team_sum_in_node(p->context->team, &own.of_rank));
    if (skf_shares_planes(d))
        own.least_space = own.best_space = needs.space;
    if (d->back_end->shares_host || reducer->through_host)
        d->sector_bytes = skf_bytes_of_tiles(d, skf_largest_sector(p->all_map, schedule, schedule->home));
    d->image_bytes = image_bytes(d);

    const int64_t maps = (p->planes_travel ? 2 : 1) * skf_tile_map_bytes(&p->geometry);
    const int64_t others = p->products * d->image_bytes + maps + own.of_rank + d->sector_bytes + needs.memory;
    p->space_bytes = skf_min(own.best_space, s->allowed - others);
    int64_t too_large = others + own.least_space > s->allowed;
    SKF_TRY(skf_combine_counts(p->context, &too_large, 1, SKF_SUM));
    *l = (layout){too_large == 0, others + (too_large ? own.least_space : p->space_bytes), needs.traffic};
    return skf_ok();
}

/* Lays the driver's reducer out with the largest sectors that fit, or else the smallest. */
static skf_status fit(const survey *s, layout *l)
{
    skf_driver *d = s->driver;
    const bool exchanges = d->reducers[SKF_FROM_IMAGE]->through_host;
    l->fits = false;
    for (int i = 0; i < SKF_COUNT_OF(sizes) && (sizes[i] >= 1 || skf_shares_planes(d)); i++)
        for (int roomy = exchanges; roomy >= 0 && sizes[i] <= s->most_planes && !l->fits; roomy--) {
            d->is_roomy = roomy;
            SKF_TRY(try_size(s, sizes[i], l));
        }
    return skf_ok();
}

/* Takes the mode that fits with the fewest bytes on the busiest link. */
static skf_status pick_mode(const survey *s, layout *best)
{
    /* Beside their traffic, `route` prepares a sample again on each group that it reaches, and `ring` makes a
     * second pass over every rank's tiles. They pay only where they send well under what `fused` does. */
    static const struct {
        skf_reduce_mode mode;
        int handicap;
    } rivals[] = {{SKF_REDUCE_FUSED, 1}, {SKF_REDUCE_STRIPS, 1}, {SKF_REDUCE_ROUTE, 2}, {SKF_REDUCE_RING, 2}};
    skf_driver *d = s->driver;
    const skf_geometry *g = &d->problem->geometry;
    /* The sum of the groups' images leaves out zeros, and the first group has the first plane. */
    const int64_t sum = g->planes > 1 ? d->problem->products * skf_image_bytes(&g->fov) : 0;
    skf_reduce_mode mode = SKF_REDUCE_FUSED;
    for (int i = 0; i < SKF_COUNT_OF(rivals); i++) {
        layout rival = {0};
        SKF_TRY(skf_pick_reducers(d, rivals[i].mode));
        SKF_TRY(fit(s, &rival));
        rival.traffic = rival.traffic * rivals[i].handicap + (skf_shares_planes(d) ? 0 : sum);
        if (rival.fits && (!best->fits || rival.traffic < best->traffic)) {
            *best = rival;
            mode = rivals[i].mode;
        }
    }
    return skf_pick_reducers(d, mode);
}

static skf_status choose(const survey *s, bool may_choose)
{
    skf_driver *d = s->driver;
    skf_context *context = d->problem->context;
    layout best = {0};
    SKF_TRY(weigh_planes(s));
    if (may_choose)
        SKF_TRY(pick_mode(s, &best));
    SKF_TRY(fit(s, &best));
    if (!d->routes_thin)
        skf_thin_close(&d->thin);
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
        .work = {skf_alloc(planes, sizeof(double)), skf_alloc(planes, sizeof(double)),
                 skf_alloc(p->planes_travel ? planes : 0,
                           p->geometry.tiles[SKF_V] * (int64_t)sizeof(double))},
        .tally = skf_alloc(skf_max(planes, 2 * p->group.count), sizeof(int64_t)),
        .allowed = skf_room(p->context) / p->context->layout->node_ranks * p->group.members,
    };
    skf_status status =
        skf_agree_on_memory(p->context, s.work[0] && s.work[1] && s.work[2] && s.tally, "the schedule");
    if (status.code == SKF_OK)
        status = skf_agree(p->context, choose(&s, may_choose));
    for (int i = 0; i < SKF_COUNT_OF(s.work); i++)
        skf_free(s.work[i]);
    skf_free(s.tally);
    return status;
}
