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

/* The tiles that the group's buckets can reach. Collective in the team, as are the last three below. */
skf_status skf_tile_map_of_group(skf_tile_map *map, skf_group *group, const skf_geometry *geometry,
                                 const skf_sorted *sorted);

/* Makes such a map anew, for other buckets. Collective in the group. */
void skf_tile_map_mark(skf_tile_map *map, skf_group *group, const skf_geometry *geometry,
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

/* Counted on through the planes. */
static inline int64_t skf_first_strip(const skf_tile_map *map, skf_sector sector)
{
    return (int64_t)sector.first * map->strips + sector.skipped[0];
}

static inline int64_t skf_count_strips(const skf_tile_map *map, skf_sector sector)
{
    return (int64_t)(sector.end - sector.first) * map->strips - sector.skipped[0] - sector.skipped[1];
}

static inline bool skf_sector_has(const skf_tile_map *map, skf_sector sector, int plane, int strip)
{
    const int64_t place = (int64_t)plane * map->strips + strip - skf_first_strip(map, sector);
    return place >= 0 && place < skf_count_strips(map, sector);
}

/* Whether it has any of the strips that a bin's samples reach in those planes. */
bool skf_sector_meets(const skf_tile_map *map, skf_sector sector, int plane, int end_plane,
                      skf_tile_span strips);

static inline int64_t skf_tiles_in(const skf_tile_map *map, skf_sector sector)
{
    return skf_first_tile(map, sector.end, -sector.skipped[1]) -
           skf_first_tile(map, sector.first, sector.skipped[0]);
}

static inline bool skf_strip_is_occupied(const skf_tile_map *map, int plane, int strip)
{
    return skf_first_tile(map, plane, strip + 1) > skf_first_tile(map, plane, strip);
}

int64_t skf_tile_index(const skf_tile_map *map, int plane, int strip, int tile_u);
int skf_occupied_strips_in(const skf_tile_map *map, skf_sector sector);

static inline int skf_occupied_strips(const skf_tile_map *map, int plane)
{
    return skf_occupied_strips_in(map, (skf_sector){plane, .end = plane + 1});
}

/* Lists the occupied strips that a sector has of one plane, and returns how many they are. */
int skf_list_strips(const skf_tile_map *map, skf_sector sector, int plane, int *strips);

/* The most tiles in any sector of one group. */
int64_t skf_largest_sector(const skf_tile_map *map, const skf_schedule *schedule, int group);

/* The occupied tiles of a sector: complex [index][product][SKF_TILE_CELLS], from its first. */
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
    return (index - skf_first_tile(tiles->map, tiles->planes.first, tiles->planes.skipped[0])) *
           tiles->products * tiles->map->tile_bytes;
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

/* NULL if its strip is not among them. */
static inline char *skf_find_tile(const skf_tiles *tiles, int plane, int strip, int tile_u)
{
    if (!skf_sector_has(tiles->map, tiles->planes, plane, strip))
        return NULL;
    return tiles->memory + skf_tile_offset(tiles, skf_tile_index(tiles->map, plane, strip, tile_u));
}

static inline int64_t skf_tiles_bytes(const skf_tiles *tiles)
{
    return skf_tiles_in(tiles->map, tiles->planes) * tiles->products * tiles->map->tile_bytes;
}

#endif
