/* Finding a tile in the ring of planes. */

#define TILE SKF_GPU_TILE
#define SUBGRID SKF_GPU_SUBGRID

/* How many occupied things come before the one with this bit. */
FUNCTION int rank_in(const skf_gpu_map_word word, int bit)
{
    return word.before + count_bits(word.occupied & ((1U << bit) - 1));
}

/* Follows one cell through the planes of the ring. */
typedef struct ring_cursor {
    GLOBAL const skf_gpu_map_word *word;
    int bit, in_tile;
    int place; /* of its plane in the ring */
} ring_cursor;

FUNCTION ring_cursor start_in_ring(const skf_gpu_grid grid, GLOBAL const skf_gpu_map_word *map,
                                   uint32_t plane, uint32_t u, uint32_t v)
{
    const ring_cursor at = {
        map + ((int64_t)plane * grid.tiles[1] + v / TILE) * grid.map_words + u / TILE / 32,
        (int)(u / TILE % 32), (int)(u % TILE * TILE + v % TILE), (int)(plane % grid.ring_planes)};
    return at;
}

/* Its index, or -1 if its tile is not occupied. */
FUNCTION int64_t find_in_ring(const skf_gpu_grid grid, const ring_cursor at)
{
    const skf_gpu_map_word word = *at.word;
    const int64_t index =
        at.place * grid.plane_cells + (int64_t)rank_in(word, at.bit) * (TILE * TILE) + at.in_tile;
    return word.occupied >> at.bit & 1 ? index : -1;
}

FUNCTION int wrap(int cell, int cells)
{
    return cell < cells ? cell : cell - cells;
}

FUNCTION ring_cursor next_in_ring(const skf_gpu_grid grid, ring_cursor at)
{
    at.word += grid.tiles[1] * grid.map_words;
    at.place = wrap(at.place + 1, grid.ring_planes);
    return at;
}
