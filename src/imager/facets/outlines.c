#include "imager/facets/outlines.h"

#include <math.h>
#include <string.h>

#include "imager/sources/placement.h"

static const double *next_corner(const skf_outline *outline, int corner)
{
    return outline->corners[(corner + 1) % outline->corner_count];
}

double skf_crossing(const skf_outline *outline, int edge, double m)
{
    const double *from = outline->corners[edge], *to = next_corner(outline, edge);
    const double *low = from[1] < to[1] ? from : to, *high = low == from ? to : from;
    if (m < low[1] || m >= high[1])
        return NAN;
    return low[0] + (m - low[1]) * (high[0] - low[0]) / (high[1] - low[1]);
}

double skf_distance_to_outline(const skf_outline *outline, double l, double m)
{
    double least = INFINITY;
    for (int i = 0; i < outline->corner_count; i++) {
        const double *from = outline->corners[i], *to = next_corner(outline, i);
        const double along[] = {to[0] - from[0], to[1] - from[1]}, off[] = {l - from[0], m - from[1]};
        const double share =
            (off[0] * along[0] + off[1] * along[1]) / (along[0] * along[0] + along[1] * along[1]);
        const double foot = fmin(fmax(share, 0), 1); /* 0 where a corner is repeated */
        least = fmin(least, pow(off[0] - foot * along[0], 2) + pow(off[1] - foot * along[1], 2));
    }
    return sqrt(least);
}

static bool contains(const skf_outline *outline, const double lm[2])
{
    bool is_inside = false;
    for (int edge = 0; edge < outline->corner_count; edge++)
        is_inside ^= skf_crossing(outline, edge, lm[1]) > lm[0];
    return is_inside;
}

static skf_sky_point centroid_of(const skf_outline *outline, skf_sky_point centre)
{
    const double *origin = outline->corners[0];
    double area = 0, moments[2] = {0};
    for (int i = 1; i + 1 < outline->corner_count; i++) {
        const double a[] = {outline->corners[i][0] - origin[0], outline->corners[i][1] - origin[1]};
        const double b[] = {outline->corners[i + 1][0] - origin[0], outline->corners[i + 1][1] - origin[1]};
        const double triangle = a[0] * b[1] - a[1] * b[0];
        area += triangle;
        for (int axis = 0; axis < 2; axis++)
            moments[axis] += triangle * (a[axis] + b[axis]) / 3;
    }
    area = area != 0 ? area : INFINITY;
    return skf_point_at(centre, origin[0] + moments[0] / area, origin[1] + moments[1] / area);
}

static bool project(const double corner[2], skf_sky_point centre, double lm[2])
{
    double lmn[3];
    skf_direction_cosines(centre, (skf_sky_point){corner[0], corner[1]}, lmn);
    memcpy(lm, lmn, 2 * sizeof *lm);
    return lmn[2] > 0;
}

static skf_status add_polygon(skf_outlines *self, skf_arena *arena, const skf_ds9_region *polygon,
                              skf_sky_point centre)
{
    skf_outline *outline = &self->list[self->count];
    *outline = (skf_outline){.line = polygon->line,
                             polygon->corner_count,
                             skf_arena_take(arena, polygon->corner_count, sizeof *outline->corners, NULL)};
    SKF_TRY(skf_arena_status(arena, "the facets"));
    memcpy(outline->name, polygon->name, sizeof outline->name);
    for (int i = 0; i < polygon->corner_count; i++)
        if (!project(polygon->corners[i], centre, outline->corners[i]))
            return skf_fail(
                SKF_ERROR_INPUT,
                "the facet on line %lld of %s reaches beyond the horizon of the phase centre, which "
                "is at RA %.4f deg, Dec %.4f deg",
                polygon->line, self->path, centre.ra * 180 / M_PI, centre.dec * 180 / M_PI);
    const skf_sky_point centroid = centroid_of(outline, centre);
    self->directions[self->count][0] = centroid.ra;
    self->directions[self->count++][1] = centroid.dec;
    return skf_ok();
}

/* Where each polygon is followed by a point, that is its own. Else a point belongs to the one that it lies
 * in. */
static skf_status add_points(skf_outlines *self, const skf_ds9_region *regions, skf_sky_point centre,
                             bool *has_point)
{
    bool alternate = regions->corner_count > 1;
    for (const skf_ds9_region *region = regions; region; region = region->next)
        alternate &= (region->corner_count > 1) == (region->next && region->next->corner_count == 1);
    int polygons = 0;
    for (const skf_ds9_region *point = regions; point; point = point->next) {
        double lm[2];
        polygons += point->corner_count > 1;
        if (point->corner_count > 1 || !(project(point->corners[0], centre, lm) || alternate))
            continue;
        int facet = alternate ? polygons - 1 : 0;
        while (!alternate && facet < self->count && !contains(&self->list[facet], lm))
            facet++;
        if (facet == self->count)
            continue;
        skf_outline *outline = &self->list[facet];
        if (has_point[facet])
            return skf_fail(SKF_ERROR_INPUT,
                            "the facet on line %lld of %s has a second point, on line %lld; give it one",
                            outline->line, self->path, point->line);
        has_point[facet] = true;
        memcpy(self->directions[facet], point->corners[0], sizeof *self->directions);
        if (!outline->name[0])
            memcpy(outline->name, point->name, sizeof outline->name);
    }
    return skf_ok();
}

static skf_status select_by_name(skf_outlines *self, const char *rest)
{
    const char *const marks = ",{} ";
    bool is_any = false;
    for (size_t length; *(rest += strspn(rest, marks)); rest += length) {
        for (length = strcspn(rest, ",}"); rest[length - 1] == ' ';)
            length--;
        bool is_found = false;
        for (skf_outline *outline = self->list; outline < self->list + self->count; outline++)
            if (strlen(outline->name) == length && strncmp(outline->name, rest, length) == 0)
                is_any = is_found = outline->is_selected = true;
        if (!is_found)
            return skf_fail(SKF_ERROR_INPUT, "%s has no facet with the text '%.*s'; its first is '%s'",
                            self->path, (int)length, rest, self->list->name);
    }
    return is_any ? skf_ok() : skf_fail(SKF_ERROR_ARGUMENT, "the list of selected facets is empty");
}

skf_status skf_outlines_read(skf_outlines *outlines, skf_arena *arena, const char *path,
                             const char *selection, skf_sky_point centre)
{
    skf_ds9_region *regions;
    SKF_TRY(skf_regions_read(path, arena, &regions));
    int polygons = 0;
    for (const skf_ds9_region *region = regions; region; region = region->next)
        polygons += region->corner_count > 1;
    if (polygons == 0)
        return skf_fail(SKF_ERROR_INPUT, "the region file %s has no polygon", path);
    *outlines = (skf_outlines){path, 0, SKF_TAKE(arena, polygons, skf_outline),
                               skf_arena_take(arena, polygons, sizeof *outlines->directions, NULL)};
    bool *has_point = SKF_TAKE(arena, polygons, bool);
    SKF_TRY(skf_arena_status(arena, "the facets"));
    for (const skf_ds9_region *region = regions; region; region = region->next)
        if (region->corner_count > 1)
            SKF_TRY(add_polygon(outlines, arena, region, centre));
    SKF_TRY(add_points(outlines, regions, centre, has_point));
    for (skf_outline *outline = outlines->list; outline < outlines->list + outlines->count; outline++) {
        outline->is_selected = !selection;
        if (!outline->name[0])
            snprintf(outline->name, sizeof outline->name, "on line %lld", outline->line);
    }
    return selection ? select_by_name(outlines, selection) : skf_ok();
}
