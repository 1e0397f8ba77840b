#include "plan/tile_map.h"

#include <string.h>

enum {
    BUCKETS_PER_TASK = 4096,
};

static skf_tile_map empty_map(const skf_geometry *geometry, int planes)
{
    return (skf_tile_map){planes, geometry->tiles[SKF_V],
                          .words = (int)skf_divide_up(geometry->tiles[SKF_U], 64),
                          .tile_bytes = SKF_TILE_CELLS * geometry->cell_bytes};
}

static int64_t count_words(const skf_tile_map *map)
{
    return (int64_t)map->planes * map->strips * map->words;
}

static int64_t map_bytes(const skf_tile_map *map)
{
    return 8 * (count_words(map) + (int64_t)map->planes * map->strips + 1);
}

int64_t skf_tile_map_bytes(const skf_geometry *geometry)
{
    const skf_tile_map map = empty_map(geometry, geometry->planes);
    return map_bytes(&map);
}

skf_status skf_tile_map_blank(skf_tile_map *map, skf_group *group, const skf_geometry *geometry, int planes)
{
    *map = empty_map(geometry, planes);
    SKF_TRY(skf_group_alloc(group, map_bytes(map), &map->bits));
    map->first_tile = (int64_t *)map->bits + count_words(map);
    return skf_ok();
}

void skf_tile_map_count(skf_tile_map *map, int planes)
{
    const uint64_t *word = map->bits;
    for (int64_t strip = 0, index = 0; strip < (int64_t)planes * map->strips; strip++) {
        for (int i = 0; i < map->words; i++, word++)
            index += *word ? __builtin_popcountll(*word) : 0;
        map->first_tile[strip + 1] = index;
    }
}

static void count_together(skf_tile_map *map, skf_group *group)
{
    skf_group_barrier(group);
    if (group->member == 0)
        skf_tile_map_count(map, map->planes);
    skf_group_barrier(group);
}

typedef struct marking {
    skf_tile_map *map;
    skf_group *group;
    const skf_geometry *geometry;
    const skf_sorted *sorted;
} marking;

static void mark_strip(const marking *m, const skf_bucket *first, const skf_bucket *end, int strip)
{
    const skf_tile_map *map = m->map;
    skf_group_lock(m->group, strip);
    for (const skf_bucket *bucket = first; bucket < end; bucket++) {
        const skf_tile_span span = skf_tiles_of_bin(m->geometry, SKF_U, bucket->bin_u);
        for (int plane = bucket->plane; plane < bucket->plane + m->geometry->w.design.support; plane++) {
            uint64_t *bits = map->bits + ((int64_t)plane * map->strips + strip) * map->words;
            for (int i = 0, tile = span.first % m->geometry->tiles[SKF_U]; i < span.count; i++) {
                bits[tile / 64] |= UINT64_C(1) << tile % 64;
                tile = tile + 1 < m->geometry->tiles[SKF_U] ? tile + 1 : 0;
            }
        }
    }
    skf_group_unlock(m->group, strip);
}

static void mark_buckets(void *context, int64_t task, int thread)
{
    (void)thread;
    const marking *m = context;
    const skf_bucket *last =
        m->sorted->buckets + skf_min(m->sorted->bucket_count, (task + 1) * BUCKETS_PER_TASK);
    for (const skf_bucket *first = m->sorted->buckets + task * BUCKETS_PER_TASK, *end = first; first < last;
         first = end) {
        while (end < last && end->strip == first->strip)
            end++;
        const skf_tile_span span = skf_tiles_of_bin(m->geometry, SKF_V, first->strip);
        for (int i = 0; i < span.count; i++)
            mark_strip(m, first, end, (span.first + i) % m->map->strips);
    }
}

static void mark_blank(skf_tile_map *map, skf_group *group, const skf_geometry *geometry,
                       const skf_sorted *sorted)
{
    skf_pool_for(group->context->pool, skf_divide_up(sorted->bucket_count, BUCKETS_PER_TASK), mark_buckets,
                 &(marking){map, group, geometry, sorted});
    count_together(map, group);
}

void skf_tile_map_mark(skf_tile_map *map, skf_group *group, const skf_geometry *geometry,
                       const skf_sorted *sorted)
{
    skf_group_zero(group, map->bits, 8 * count_words(map));
    mark_blank(map, group, geometry, sorted);
}

skf_status skf_tile_map_of_group(skf_tile_map *map, skf_group *group, const skf_geometry *geometry,
                                 const skf_sorted *sorted)
{
    SKF_TRY(skf_tile_map_blank(map, group, geometry, geometry->planes));
    mark_blank(map, group, geometry, sorted);
    return skf_ok();
}

skf_status skf_tile_map_of_team(skf_tile_map *map, skf_group *group, const skf_geometry *geometry,
                                const skf_tile_map *own)
{
    SKF_TRY(skf_tile_map_blank(map, group, geometry, geometry->planes));
    if (group->member == 0)
        memcpy(map->bits, own->bits, 8 * count_words(map));
    SKF_TRY(skf_agree(group->context, group->leaders
                                          ? skf_team_unite(group->leaders, map->bits, count_words(map))
                                          : skf_ok()));
    count_together(map, group);
    return skf_ok();
}

void skf_tile_map_free(skf_tile_map *map, skf_group *group)
{
    skf_group_free(group, map->bits);
    *map = (skf_tile_map){0};
}

int64_t skf_tile_index(const skf_tile_map *map, int plane, int strip, int tile_u)
{
    const uint64_t *bits = skf_strip_bits(map, plane, strip);
    int64_t index = skf_first_tile(map, plane, strip);
    for (int word = 0; word < tile_u / 64; word++)
        index += __builtin_popcountll(bits[word]);
    return index + __builtin_popcountll(bits[tile_u / 64] & ((UINT64_C(1) << tile_u % 64) - 1));
}

bool skf_sector_meets(const skf_tile_map *map, skf_sector sector, int plane, int end_plane,
                      skf_tile_span strips)
{
    for (plane = (int)skf_max(plane, sector.first); plane < skf_min(end_plane, sector.end); plane++)
        for (int i = 0; i < strips.count; i++)
            if (skf_sector_has(map, sector, plane, (strips.first + i) % map->strips))
                return true;
    return false;
}

int skf_occupied_strips_in(const skf_tile_map *map, skf_sector sector)
{
    int count = 0;
    for (int strip = 0; strip < skf_count_strips(map, sector); strip++)
        count += skf_strip_is_occupied(map, sector.first, sector.skipped[0] + strip);
    return count;
}

int skf_list_strips(const skf_tile_map *map, skf_sector sector, int plane, int *strips)
{
    int count = 0;
    for (int strip = 0; strip < map->strips; strip++)
        if (skf_sector_has(map, sector, plane, strip) && skf_strip_is_occupied(map, plane, strip))
            strips[count++] = strip;
    return count;
}

int64_t skf_largest_sector(const skf_tile_map *map, const skf_schedule *schedule, int group)
{
    int64_t tiles = 0;
    for (int round = 0; round < schedule->rounds; round++)
        tiles = skf_max(tiles, skf_tiles_in(map, skf_sector_at(schedule, round, group)));
    return tiles;
}
