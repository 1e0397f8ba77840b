#include "plan/route.h"

#include <string.h>

#include "grid/coverage.h"
#include "runtime/arrays.h"

typedef struct skf_row_name {
    uint32_t block, row;
} row_name;

/* A parcel's labels are, for each block: this, the frequencies, the uvw, and the weights padded to 8 bytes.
 */
typedef struct label {
    int64_t rows, channels;
} label;

static int64_t label_bytes(const skf_geometry *g, label l)
{
    return (int64_t)sizeof l + 8 * (l.channels + 3 * l.rows) +
           skf_round_up(l.rows * l.channels * g->cell_bytes / 2, 8);
}

/* Finds where each row goes. */
typedef struct walk {
    const skf_geometry *geometry;
    const skf_thin *thin;
    const skf_schedule *schedule;
    int home;
    int *owner_of;       /* by plane */
    int64_t *rows;       /* by group, of the block at hand */
    row_name **next_row; /* by group; NULL if rows are only counted */
} walk;

static void send_row(const walk *w, int group, uint32_t block, int64_t row)
{
    w->rows[group]++;
    if (w->next_row)
        *w->next_row[group]++ = (row_name){block, (uint32_t)row};
}

static void walk_thin_block(const walk *w, const skf_sorted *sorted, uint32_t index)
{
    const skf_leaving_run *runs = w->thin->runs;
    for (int64_t row = 0; row < sorted->blocks[index].rows; row++)
        for (uint32_t i = skf_first_leaving(w->thin, index, row); i; i = runs[i].next) {
            uint32_t later = runs[i].next;
            while (later && runs[later].owner != runs[i].owner)
                later = runs[later].next;
            if (!later)
                send_row(w, runs[i].owner, index, row);
        }
}

static void walk_block(const walk *w, const skf_sorted *sorted, uint32_t index)
{
    const skf_block *block = &sorted->blocks[index];
    const skf_geometry *g = w->geometry;
    double least_hz, most_hz;
    skf_frequency_range(block, &least_hz, &most_hz);
    for (int64_t row = 0; row < block->rows; row++) {
        if (!skf_row_is_gridded(sorted, g->fov.precision, index, row))
            continue;
        const double per_hz = skf_baseline_of(&g->fov, block, row).w;
        const int end = skf_first_plane(g, per_hz * most_hz) + g->w.design.support;
        for (int plane = skf_first_plane(g, per_hz * least_hz); plane < end;) {
            const int group = w->owner_of[plane];
            plane = skf_planes_of_group(w->schedule, group).end;
            if (group != w->home)
                send_row(w, group, index, row);
        }
    }
}

static skf_status walk_rows(walk w, const skf_sorted *sorted, skf_parcel *parcels)
{
    const int groups = w.schedule->groups;
    w.owner_of = skf_alloc(w.geometry->planes, sizeof(int));
    w.rows = skf_alloc(groups, sizeof(int64_t));
    const bool ready = w.owner_of && w.rows;
    for (int group = 0; ready && group < groups; group++) {
        const skf_sector planes = skf_planes_of_group(w.schedule, group);
        for (int plane = planes.first; plane < planes.end && !w.thin; plane++)
            w.owner_of[plane] = group;
        parcels[group] = (skf_parcel){0};
    }
    for (int64_t b = 0; ready && b < sorted->block_count; b++) {
        (w.thin ? walk_thin_block : walk_block)(&w, sorted, (uint32_t)b);
        for (int group = 0; group < groups; group++) {
            const label l = {w.rows[group], sorted->blocks[b].channels};
            parcels[group].blocks += l.rows > 0;
            parcels[group].rows += l.rows;
            parcels[group].samples += l.rows * l.channels;
            parcels[group].label_bytes += l.rows > 0 ? label_bytes(w.geometry, l) : 0;
            w.rows[group] = 0;
        }
    }
    skf_free(w.owner_of);
    skf_free(w.rows);
    return ready ? skf_ok() : skf_no_memory("routing the samples");
}

skf_status skf_route_count(const skf_geometry *geometry, const skf_sorted *sorted, const skf_thin *thin,
                           const skf_schedule *schedule, int home, skf_parcel *parcels)
{
    return walk_rows((walk){geometry, thin, schedule, .home = home}, sorted, parcels);
}

static skf_status list_rows(skf_route *route, const skf_schedule *schedule, skf_parcel *parcels,
                            row_name **next_row)
{
    const skf_problem *p = route->problem;
    const skf_group *group = &p->group;
    SKF_TRY(skf_route_count(&p->geometry, &p->sorted, route->thin, schedule, group->index, parcels));
    int64_t rows = 0, largest = 0;
    for (int index = 0; index < group->count; index++) {
        rows += parcels[index].rows;
        largest = skf_max(
            largest, skf_max(parcels[index].label_bytes, parcels[index].samples * p->geometry.cell_bytes));
    }
    route->rows = skf_alloc(rows, sizeof(row_name));
    route->staging = skf_alloc(largest, 1);
    if (!route->rows || !route->staging)
        return skf_no_memory("routing the samples");
    rows = 0;
    for (int index = 0; index < group->count; rows += parcels[index++].rows) {
        /* Consecutive senders pick consecutive members of a group, which spreads its guests over them. */
        const int rank =
            skf_group_rank(group, index, p->context->layout->rank % skf_group_size(group, index));
        route->out[rank] = parcels[index];
        route->first_row[rank] = rows;
        next_row[index] = route->rows + rows;
    }
    return walk_rows((walk){&p->geometry, route->thin, schedule, group->index, .next_row = next_row},
                     &p->sorted, parcels);
}

static skf_status prepare_to_send(skf_route *route, const skf_schedule *schedule)
{
    const int ranks = route->problem->context->layout->ranks;
    route->out = skf_alloc(ranks, sizeof(skf_parcel));
    route->in = skf_alloc(ranks, sizeof(skf_parcel));
    route->first_row = skf_alloc(ranks, sizeof(int64_t));
    skf_parcel *parcels = skf_alloc(route->problem->group.count, sizeof *parcels);
    row_name **next_row = skf_alloc(route->problem->group.count, sizeof(void *));
    const skf_status status = route->out && route->in && route->first_row && parcels && next_row
                                  ? list_rows(route, schedule, parcels, next_row)
                                  : skf_no_memory("routing the samples");
    skf_free(parcels);
    skf_free(next_row);
    return status;
}

/* At step s a rank sends to the one s places after it, and hears from the one s places before. */
static int peer_at(const skf_route *route, int step)
{
    const skf_team_layout *layout = route->problem->context->layout;
    return (layout->rank + layout->ranks + step) % layout->ranks;
}

static skf_status prepare_to_receive(skf_route *route)
{
    const skf_context *context = route->problem->context;
    skf_parcel all = {0};
    for (int step = 1; step < context->layout->ranks; step++) {
        const int to = peer_at(route, step), from = peer_at(route, -step);
        SKF_TRY(skf_team_exchange(context->team, &route->out[to], sizeof all, to, &route->in[from],
                                  sizeof all, from));
        all.blocks += route->in[from].blocks;
        all.samples += route->in[from].samples;
        all.label_bytes += route->in[from].label_bytes;
    }
    route->received = all;
    route->labels = skf_alloc(all.label_bytes, 1);
    route->all_values = skf_alloc(all.samples, route->problem->geometry.cell_bytes);
    route->values = skf_alloc(all.blocks, sizeof(void *));
    return route->labels && route->all_values && route->values ? skf_ok()
                                                               : skf_no_memory("the routed samples");
}

/* The block that a label describes, with its arrays where they follow the label. */
static skf_block open_label(const char *at)
{
    const label *l = (const label *)at;
    const double *frequencies = (const double *)(l + 1), *uvw = frequencies + l->channels;
    return (skf_block){l->rows, l->channels, uvw, frequencies, .weights = uvw + 3 * l->rows};
}

static void copy_weights(const skf_block *copy, int64_t place, const skf_block *block, int64_t row,
                         skf_precision precision, int64_t first, int64_t count)
{
    for (int64_t channel = first; channel < first + count; channel++) {
        const double weight = skf_weight_of(block, precision, row * block->channels + channel);
        if (precision == SKF_PRECISION_SINGLE)
            ((float *)copy->weights)[place * block->channels + channel] = (float)weight;
        else
            ((double *)copy->weights)[place * block->channels + channel] = weight;
    }
}

/* Of rows of one block, for the group `owner`. Returns its bytes. */
static int64_t write_label(const skf_route *route, char *at, int owner, const row_name *rows, int64_t count)
{
    const skf_geometry *g = &route->problem->geometry;
    const skf_block *block = &route->problem->sorted.blocks[rows->block];
    const skf_thin *thin = route->thin;
    const label l = {count, block->channels};
    *(label *)memset(at, 0, label_bytes(g, l)) = l;
    const skf_block copy = open_label(at);
    memcpy((void *)copy.frequencies, block->frequencies, block->channels * sizeof(double));
    for (int64_t i = 0; i < count; i++) {
        const int64_t row = rows[i].row;
        memcpy((double *)copy.uvw + 3 * i, block->uvw + 3 * row, 3 * sizeof(double));
        if (!thin)
            copy_weights(&copy, i, block, row, g->fov.precision, 0, block->channels);
        for (uint32_t run = thin ? skf_first_leaving(thin, rows->block, row) : 0; run;
             run = thin->runs[run].next)
            if (thin->runs[run].owner == owner)
                copy_weights(&copy, i, block, row, g->fov.precision, thin->runs[run].channel,
                             thin->runs[run].count);
    }
    return label_bytes(g, l);
}

static void stage_labels(const skf_route *route, int to)
{
    const row_name *rows = route->rows + route->first_row[to];
    char *at = route->staging;
    for (int64_t first = 0, end = 0; first < route->out[to].rows; first = end) {
        while (end < route->out[to].rows && rows[end].block == rows[first].block)
            end++;
        at += write_label(route, at, skf_group_of(&route->problem->group, to), rows + first, end - first);
    }
}

static skf_status send_labels(skf_route *route)
{
    const skf_context *context = route->problem->context;
    char *next = route->labels;
    for (int step = 1; step < context->layout->ranks; step++) {
        const int to = peer_at(route, step), from = peer_at(route, -step);
        stage_labels(route, to);
        SKF_TRY(skf_team_exchange(context->team, route->staging, route->out[to].label_bytes, to, next,
                                  route->in[from].label_bytes, from));
        next += route->in[from].label_bytes;
    }
    return skf_ok();
}

static skf_status sort_guests(skf_route *route)
{
    const skf_problem *p = route->problem;
    const int64_t count = route->received.blocks;
    skf_block *blocks = skf_alloc(count, sizeof *blocks);
    if (!blocks)
        return skf_no_memory("the routed samples");
    char *at = route->labels, *values = route->all_values;
    for (int64_t b = 0; b < count; b++) {
        blocks[b] = open_label(at);
        route->values[b] = values;
        at += label_bytes(&p->geometry, (label){blocks[b].rows, blocks[b].channels});
        values += blocks[b].rows * blocks[b].channels * p->geometry.cell_bytes;
    }
    const skf_status status =
        skf_sort(&route->guests, p->context->pool, &p->geometry, p->kernels, blocks, NULL, count);
    skf_free(blocks);
    return status;
}

skf_status skf_route_open(skf_route *route, skf_problem *problem, const skf_thin *thin,
                          const skf_schedule *schedule)
{
    *route = (skf_route){problem, .thin = thin};
    SKF_TRY(skf_agree(problem->context, prepare_to_send(route, schedule)));
    SKF_TRY(skf_agree(problem->context, prepare_to_receive(route)));
    SKF_TRY(skf_agree(problem->context, send_labels(route)));
    return skf_agree(problem->context, sort_guests(route));
}

void skf_route_close(skf_route *route)
{
    void *const arrays[] = {route->out,     route->in,     route->first_row,  route->rows,
                            route->staging, route->labels, route->all_values, route->values};
    for (int i = 0; i < SKF_COUNT_OF(arrays); i++)
        skf_free(arrays[i]);
    skf_sorted_free(&route->guests);
    *route = (skf_route){0};
}

/* Copies the values of the rows for rank `to` into the staging space, or adds them from there. */
static void stage_values(const skf_route *route, skf_way way, int to, void *const *values)
{
    const skf_geometry *g = &route->problem->geometry;
    const row_name *rows = route->rows + route->first_row[to];
    char *staged = route->staging;
    for (int64_t i = 0; i < route->out[to].rows; i++) {
        const int64_t channels = route->problem->sorted.blocks[rows[i].block].channels,
                      bytes = channels * g->cell_bytes;
        char *row = (char *)values[rows[i].block] + rows[i].row * bytes;
        if (way == SKF_TO_IMAGE)
            memcpy(staged, row, bytes);
        else
            skf_add_reals(row, staged, 2 * channels, g->fov.precision);
        staged += bytes;
    }
}

skf_status skf_route_values(skf_route *route, skf_way way, void *const *values)
{
    const skf_context *context = route->problem->context;
    const int cell_bytes = route->problem->geometry.cell_bytes;
    char *next = route->all_values;
    for (int step = 1; step < context->layout->ranks; step++) {
        const int to = peer_at(route, step), from = peer_at(route, -step);
        const int64_t ours = route->out[to].samples * cell_bytes,
                      theirs = route->in[from].samples * cell_bytes;
        if (way == SKF_TO_IMAGE) {
            stage_values(route, way, to, values);
            SKF_TRY(skf_team_exchange(context->team, route->staging, ours, to, next, theirs, from));
        } else {
            SKF_TRY(skf_team_exchange(context->team, next, theirs, from, route->staging, ours, to));
            stage_values(route, way, to, values);
        }
        next += theirs;
    }
    return skf_ok();
}
