#include "imager/facets/map.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/arrays.h"
#include "runtime/memory.h"
#include "runtime/numbers.h"

typedef struct skf_facet_span span;

/* The widest sliver, in pixels and as a share of the image's side. Outlines are rounded, and are often drawn
 * in another projection. */
static const double sliver_pixels = 2, sliver_share = 0.002;

/* The direction cosine l or m at a pixel is origin + pixel step. */
typedef struct drawing {
    skf_facet_map *map;
    double origin[2], step[2], sliver;
    int64_t y, room;
    span *inside; /* of the row's polygons */
    double *crossings;
} drawing;

static int compare_numbers(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static int compare_spans(const void *a, const void *b)
{
    const span *one = a, *other = b;
    return one->first != other->first ? one->first - other->first : one->facet - other->facet;
}

static void widen(skf_box *box, int64_t first, int64_t end, int64_t y)
{
    if (box->end[0] == 0)
        *box = (skf_box){{first, y}, {end, y + 1}};
    box->first[0] = skf_min(box->first[0], first);
    box->end[0] = skf_max(box->end[0], end);
    box->end[1] = y + 1;
}

static skf_status append(drawing *d, span next)
{
    skf_facet_map *map = d->map;
    widen(&map->boxes[next.facet], next.first, next.end, d->y);
    if (next.first > 0 && map->spans[map->span_count - 1].facet == next.facet) {
        map->spans[map->span_count - 1].end = next.end;
        return skf_ok();
    }
    if (map->span_count == d->room) {
        span *more = realloc(map->spans, (size_t)(d->room = 2 * d->room + 1024) * sizeof *more);
        if (!more)
            return skf_no_memory("the facets");
        map->spans = more;
    }
    map->spans[map->span_count++] = next;
    return skf_ok();
}

/* In pixels. */
static double distance_to(const drawing *d, int facet, int x)
{
    return skf_distance_to_outline(&d->map->outlines->list[facet], d->origin[0] + x * d->step[0],
                                   d->origin[1] + (double)d->y * d->step[1]) /
           fmax(fabs(d->step[0]), fabs(d->step[1]));
}

static skf_status fill_gap(drawing *d, int x, int end)
{
    const int count = d->map->outlines->count;
    for (span next = {.end = x}; next.end < end;) {
        double least = INFINITY;
        next.first = next.end++;
        for (int facet = 0; facet < count; facet++) {
            const double distance = distance_to(d, facet, next.first);
            next.facet = distance < least ? facet : next.facet;
            least = fmin(least, distance);
        }
        if (least > d->sliver)
            next = (span){next.first, (int)fmin(next.end + least - d->sliver, end), count};
        SKF_TRY(append(d, next));
    }
    return skf_ok();
}

static int find_insides(drawing *d)
{
    const skf_outlines *outlines = d->map->outlines;
    const double m = d->origin[1] + (double)d->y * d->step[1], width = (double)d->map->geometry.pixels_x;
    int count = 0;
    for (int facet = 0; facet < outlines->count; facet++) {
        size_t found = 0;
        for (int edge = 0; edge < outlines->list[facet].corner_count; edge++) {
            const double l = skf_crossing(&outlines->list[facet], edge, m);
            if (!isnan(l))
                d->crossings[found++] = fmin(fmax(ceil((l - d->origin[0]) / d->step[0]), 0), width);
        }
        qsort(d->crossings, found, sizeof(double), compare_numbers);
        for (size_t i = 0; i < found; i += 2)
            if (d->crossings[i] < d->crossings[i + 1])
                d->inside[count++] = (span){(int)d->crossings[i], (int)d->crossings[i + 1], facet};
    }
    qsort(d->inside, (size_t)count, sizeof *d->inside, compare_spans);
    return count;
}

static skf_status draw_row(drawing *d)
{
    const skf_outlines *outlines = d->map->outlines;
    span last = {0};
    for (const span *next = d->inside, *end = next + find_insides(d); next < end; next++) {
        const int middle = (next->first + (int)skf_min(last.end, next->end)) / 2;
        if (next->first < last.end &&
            2 * fmin(distance_to(d, last.facet, middle), distance_to(d, next->facet, middle)) > d->sliver)
            return skf_fail(SKF_ERROR_INPUT,
                            "the facets %s and %s of %s overlap, as in column %d of row %" PRId64,
                            outlines->list[last.facet].name, outlines->list[next->facet].name, outlines->path,
                            middle, d->y);
        SKF_TRY(fill_gap(d, last.end, next->first));
        if (next->end > last.end)
            SKF_TRY(append(d, last = (span){(int)skf_max(next->first, last.end), next->end, next->facet}));
    }
    return fill_gap(d, last.end, (int)d->map->geometry.pixels_x);
}

skf_status skf_facet_map_open(skf_facet_map *map, const skf_outlines *outlines,
                              const skf_plan_options *geometry, skf_pool *pool)
{
    *map = (skf_facet_map){outlines, *geometry, pool,
                           .row_starts = skf_alloc(geometry->pixels_y + 1, sizeof(int64_t)),
                           skf_alloc(outlines->count + 1, sizeof(skf_box))};
    int64_t corners = 0;
    for (int i = 0; i < outlines->count; i++)
        corners += outlines->list[i].corner_count;
    const skf_plan_options first = skf_geometry_of_box(geometry, (skf_box){.end = {1, 1}});
    const double signs[] = {geometry->flip_u ? 1 : -1, geometry->flip_v ? 1 : -1};
    drawing d = {map,
                 {signs[0] * first.centre_x, signs[1] * first.centre_y},
                 {signs[0] * first.scale_x, signs[1] * first.scale_y},
                 fmax(sliver_pixels, sliver_share * (double)skf_max(geometry->pixels_x, geometry->pixels_y)),
                 .inside = skf_alloc(corners, sizeof(span)),
                 skf_alloc(corners, sizeof(double))};
    skf_status status =
        map->row_starts && map->boxes && d.inside && d.crossings ? skf_ok() : skf_no_memory("the facets");
    for (; d.y < geometry->pixels_y && status.code == SKF_OK; d.y++) {
        status = draw_row(&d);
        map->row_starts[d.y + 1] = map->span_count;
    }
    skf_free(d.inside);
    skf_free(d.crossings);
    return status;
}

void skf_facet_map_close(skf_facet_map *map)
{
    free(map->spans);
    skf_free(map->row_starts);
    skf_free(map->boxes);
}

void skf_fit_boxes(skf_facet_map *map, const void *image)
{
    const skf_plan_options *geometry = &map->geometry;
    memset(map->boxes, 0, (size_t)(map->outlines->count + 1) * sizeof *map->boxes);
    for (int64_t y = 0; y < geometry->pixels_y; y++)
        for (const span *s = map->spans + map->row_starts[y]; s < map->spans + map->row_starts[y + 1]; s++) {
            int64_t first = s->first, end = s->end;
            while (first < end &&
                   skf_real_at(image, y * geometry->pixels_x + first, geometry->precision) == 0)
                first++;
            while (first < end &&
                   skf_real_at(image, y * geometry->pixels_x + end - 1, geometry->precision) == 0)
                end--;
            if (first < end)
                widen(&map->boxes[s->facet], first, end, y);
        }
}

skf_status skf_refuse_holes(const skf_facet_map *map, const char *what)
{
    const skf_box *holes = &map->boxes[map->outlines->count];
    if (holes->end[0] == 0)
        return skf_ok();
    return skf_fail(SKF_ERROR_INPUT,
                    "the facets of %s leave holes: %s outside them all, within columns %" PRId64 ":%" PRId64
                    " and rows %" PRId64 ":%" PRId64,
                    map->outlines->path, what, holes->first[0], holes->end[0], holes->first[1],
                    holes->end[1]);
}

int skf_facet_at(const skf_facet_map *map, int64_t x, int64_t y)
{
    const span *s = map->spans + map->row_starts[y];
    while (s->end <= x)
        s++;
    return s->facet;
}

skf_plan_options skf_geometry_of_box(const skf_plan_options *whole, skf_box box)
{
    skf_plan_options piece = *whole;
    piece.pixels_x = box.end[0] - box.first[0];
    piece.pixels_y = box.end[1] - box.first[1];
    const int64_t shift[] = {box.first[0] + piece.pixels_x / 2 - whole->pixels_x / 2,
                             box.first[1] + piece.pixels_y / 2 - whole->pixels_y / 2};
    piece.centre_x += (double)shift[0] * whole->scale_x;
    piece.centre_y += (double)shift[1] * whole->scale_y;
    return piece;
}

enum {
    ROWS_A_TASK = 32
};

typedef struct painting {
    const skf_facet_map *map;
    skf_box box;
    void (*act)(const struct painting *p, span s, char *in_whole, char *in_box);
    char *whole, *piece;
    int facet, power;
    const double *factors;
} painting;

static void paint_rows(void *context, int64_t index, int thread)
{
    (void)thread;
    const painting *p = context;
    const skf_facet_map *map = p->map;
    const int64_t bytes = skf_real_bytes(map->geometry.precision), *first = p->box.first, *end = p->box.end;
    const int64_t start = first[1] + index * ROWS_A_TASK;
    for (int64_t y = start; y < skf_min(start + ROWS_A_TASK, end[1]); y++)
        for (const span *s = map->spans + map->row_starts[y]; s < map->spans + map->row_starts[y + 1]; s++) {
            const span cut = {(int)skf_max(s->first, first[0]), (int)skf_min(s->end, end[0]), s->facet};
            const int64_t in_box = (y - first[1]) * (end[0] - first[0]) + cut.first - first[0];
            if (cut.first < cut.end)
                p->act(p, cut, p->whole + (y * map->geometry.pixels_x + cut.first) * bytes,
                       p->piece + in_box * bytes);
        }
}

static void paint(painting p)
{
    skf_pool_for(p.map->pool, skf_divide_up(p.box.end[1] - p.box.first[1], ROWS_A_TASK), paint_rows, &p);
}

static void add_span(const painting *p, span s, char *in_whole, char *in_box)
{
    if (s.facet == p->facet)
        skf_add_reals(in_whole, in_box, s.end - s.first, p->map->geometry.precision);
}

static void cut_out_span(const painting *p, span s, char *in_whole, char *in_box)
{
    const size_t bytes = (size_t)((s.end - s.first) * skf_real_bytes(p->map->geometry.precision));
    if (s.facet == p->facet)
        memcpy(in_box, in_whole, bytes);
    else
        memset(in_box, 0, bytes);
}

static void copy_span(const painting *p, span s, char *in_whole, char *in_box)
{
    if (s.facet == p->facet)
        cut_out_span(p, s, in_whole, in_box);
}

static void scale_span(const painting *p, span s, char *in_whole, char *in_box)
{
    const skf_precision precision = p->map->geometry.precision;
    const double factor = p->factors[s.facet] != 0 ? pow(p->factors[s.facet], p->power) : 0;
    for (int i = 0; i < s.end - s.first && factor != 1; i++)
        skf_set_real(in_box, i, factor * skf_real_at(in_whole, i, precision), precision);
}

void skf_add_facet(const skf_facet_map *map, int facet, void *whole, const void *box)
{
    paint((painting){map, map->boxes[facet], add_span, whole, (char *)box, .facet = facet});
}

void skf_cut_out_facet(const skf_facet_map *map, int facet, const void *whole, void *box)
{
    paint((painting){map, map->boxes[facet], cut_out_span, (char *)whole, box, .facet = facet});
}

static skf_box all_of(const skf_facet_map *map)
{
    return (skf_box){.end = {map->geometry.pixels_x, map->geometry.pixels_y}};
}

void skf_copy_facet(const skf_facet_map *map, int facet, void *to, const void *from)
{
    paint((painting){map, all_of(map), copy_span, (char *)from, to, .facet = facet});
}

void skf_scale_facets(const skf_facet_map *map, void *image, const double *factors, int power)
{
    paint((painting){map, all_of(map), scale_span, image, image, .power = power, factors});
}
