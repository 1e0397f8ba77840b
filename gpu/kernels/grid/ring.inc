/* Finding a tile in the ring of planes. */

#define TILE SKF_GPU_TILE

/* The index of a tile's first cell, or -1 if it is not occupied. The tile may be one past the last. */
FUNCTION int64_t find_tile(const skf_gpu_grid grid, GLOBAL const skf_gpu_map_word *map, int plane, int tile_u,
                           int tile_v)
{
    tile_u = tile_u < grid.tiles[0] ? tile_u : 0;
    tile_v = tile_v < grid.tiles[1] ? tile_v : 0;
    const skf_gpu_map_word word =
        map[((int64_t)plane * grid.tiles[1] + tile_v) * grid.map_words + tile_u / 32];
    const uint32_t bit = 1U << tile_u % 32;
    if (!(word.occupied & bit))
        return -1;
    const int64_t slot = word.before + count_bits(word.occupied & (bit - 1));
    return plane % grid.ring_planes * grid.plane_cells + slot * TILE * TILE;
}
