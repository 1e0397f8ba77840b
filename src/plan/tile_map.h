/* Which tiles of which planes are occupied. Only those are stored, in the order plane, strip, tile_u; a
 * tile's place in that order is its index. A map lies in its group's memory. */
#ifndef SKF_PLAN_TILE_MAP_H
#define SKF_PLAN_TILE_MAP_H

#include "grid/sort.h"
#include "plan/schedule.h"
#include "runtime/group.h"

typedef struct skf_tile_map {
    int planes, strips, words; /* words of 64 tiles in a strip */
    int64_t tile_bytes;        /* of one product */
    uint64_t *bits;            /* [planes][strips][words] */
    int64_t *first_tile;       /* [planes][strips], and the total */
} skf_tile_map;

int64_t skf_tile_map_bytes(const skf_geometry *geometry);

/* The tiles that the group's buckets can reach. Collective in the team, as are the three below. */
skf_status skf_tile_map_of_group(skf_tile_map *map, skf_group *group, const skf_geometry *geometry,
                                 const skf_sorted *sorted);

/* The union of all groups' maps. */
skf_status skf_tile_map_of_team(skf_tile_map *map, skf_group *group, const skf_geometry *geometry,
                                const skf_tile_map *own);

/* An empty map of a few planes, for the caller to fill and count. */
skf_status skf_tile_map_blank(skf_tile_map *map, skf_group *group, const skf_geometry *geometry, int planes);

void skf_tile_map_free(skf_tile_map *map, skf_group *group);

/* Sets the indices of the first `planes` planes from their bits. */
void skf_tile_map_count(skf_tile_map *map, int planes);

static inline const uint64_t *skf_strip_bits(const skf_tile_map *map, int plane, int strip)
{
    return map->bits + ((int64_t)plane * map->strips + strip) * map->words;
}

/* `plane` may be one past the last. */
static inline int64_t skf_first_tile(const skf_tile_map *map, int plane, int strip)
{
    return map->first_tile[(int64_t)plane * map->strips + strip];
}

static inline int64_t skf_tiles_between(const skf_tile_map *map, int first_plane, int end_plane)
{
    return skf_first_tile(map, end_plane, 0) - skf_first_tile(map, first_plane, 0);
}

static inline bool skf_strip_is_occupied(const skf_tile_map *map, int plane, int strip)
{
    return skf_first_tile(map, plane, strip + 1) > skf_first_tile(map, plane, strip);
}

int64_t skf_tile_index(const skf_tile_map *map, int plane, int strip, int tile_u);
int skf_occupied_strips(const skf_tile_map *map, int plane);

/* The most tiles in any sector of one group. */
int64_t skf_largest_sector(const skf_tile_map *map, const skf_schedule *schedule, int group);

/* The occupied tiles of some planes: complex [index][product][SKF_TILE_CELLS], from the first plane's first.
 */
typedef struct skf_tiles {
    const skf_tile_map *map;
    skf_sector planes;
    int products;
    char *memory; /* NULL if they stay on a GPU */
    bool private; /* to this rank */
} skf_tiles;

/* Bytes from the first of the tiles to the one with `index` in their map. */
static inline int64_t skf_tile_offset(const skf_tiles *tiles, int64_t index)
{
    return (index - skf_first_tile(tiles->map, tiles->planes.first, 0)) * tiles->products *
           tiles->map->tile_bytes;
}

/* The group's lock for adding to a tile, in any plane. */
static inline int64_t skf_lock_of_tile(const skf_tiles *tiles, const skf_group *group, int strip, int tile_u)
{
    return strip * 131 + tile_u + (tiles->private ? 509 * group->member : 0);
}

static inline char *skf_strip_of(const skf_tiles *tiles, int plane, int strip)
{
    return tiles->memory + skf_tile_offset(tiles, skf_first_tile(tiles->map, plane, strip));
}

static inline int64_t skf_tiles_bytes(const skf_tiles *tiles)
{
    return skf_tile_offset(tiles, skf_first_tile(tiles->map, tiles->planes.end, 0));
}

#endif
