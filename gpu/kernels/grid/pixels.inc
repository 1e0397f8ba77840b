/* The kernels between the planes and the image. Each has a thread for every cell or pixel. */

/* Where the calling thread's cell of a whole plane lies in the ring, or -1. A group takes one tile. */
FUNCTION int64_t find_cell(const skf_gpu_plane_scalars g, GLOBAL const skf_gpu_map_word *map,
                           int64_t *in_plane)
{
    const int tile_u = group_index() / g.grid.tiles[1], tile_v = group_index() % g.grid.tiles[1];
    const int u = tile_u * TILE + thread_index() / TILE, v = tile_v * TILE + thread_index() % TILE;
    *in_plane = (int64_t)u * g.grid.cells[1] + v;
    return find_in_ring(g.grid, start_in_ring(g.grid, map, g.plane, u, v));
}

KERNEL(expand_tiles, TILE *TILE, skf_gpu_plane_scalars)
(const skf_gpu_plane_scalars g, GLOBAL const skf_gpu_map_word *map, GLOBAL const real2 *ring,
 GLOBAL real2 *plane)
{
    int64_t in_plane;
    const int64_t in_ring = find_cell(g, map, &in_plane);
    plane[in_plane] = in_ring < 0 ? make_real2(0, 0) : ring[in_ring];
}

KERNEL(extract_tiles, TILE *TILE, skf_gpu_plane_scalars)
(const skf_gpu_plane_scalars g, GLOBAL const skf_gpu_map_word *map, GLOBAL real2 *ring,
 GLOBAL const real2 *plane)
{
    int64_t in_plane;
    const int64_t in_ring = find_cell(g, map, &in_plane);
    if (in_ring >= 0)
        ring[in_ring] = plane[in_plane];
}

typedef struct pixel {
    int line, column;
    int64_t cell; /* in the transformed plane */
    double n;     /* 0 beyond the horizon */
    double depth; /* 1 - n less its slopes, from the middle */
} pixel;

FUNCTION pixel find_pixel(const skf_gpu_plane_scalars g, int64_t index)
{
    pixel found;
    found.line = (int)(index / g.pixels[1]);
    found.column = (int)(index - (int64_t)found.line * g.pixels[1]);
    const int i = found.line - g.pixels[0] / 2, j = found.column - g.pixels[1] / 2;
    found.cell =
        (int64_t)(i < 0 ? i + g.grid.cells[0] : i) * g.grid.cells[1] + (j < 0 ? j + g.grid.cells[1] : j);

    const double x = g.centre[0] + i * g.scale[0], y = g.centre[1] + j * g.scale[1];
    const double r2 = g.flat ? 0 : x * x + y * y;
    found.n = r2 < 1 ? sqrt(1 - r2) : 0;
    found.depth = r2 < 1 ? r2 / (1 + found.n) - g.slope[0] * x - g.slope[1] * y - g.middle_depth : 0;
    return found;
}

FUNCTION bool is_in_image(const skf_gpu_plane_scalars g, int64_t index)
{
    return index < (int64_t)g.pixels[0] * g.pixels[1];
}

FUNCTION real2 screen_at(const skf_gpu_plane_scalars g, double depth)
{
    return phasor_of(g.w * depth);
}

/* image += Re{plane screen} */
KERNEL(project_plane, 256, skf_gpu_plane_scalars)
(const skf_gpu_plane_scalars g, GLOBAL const real2 *plane, GLOBAL real *image)
{
    if (!is_in_image(g, global_index()))
        return;
    const pixel at = find_pixel(g, global_index());
    image[global_index()] += complex_product(plane[at.cell], screen_at(g, at.depth)).x;
}

/* plane = image conj(screen), in the cells that the image covers. */
KERNEL(lift_image, 256, skf_gpu_plane_scalars)
(const skf_gpu_plane_scalars g, GLOBAL real2 *plane, GLOBAL const real *image)
{
    if (!is_in_image(g, global_index()))
        return;
    const pixel at = find_pixel(g, global_index());
    plane[at.cell] = scaled(image[global_index()], conjugate(screen_at(g, at.depth)));
}

/* The grid correction. `factors` holds h_u by line, h_v by column, and the polynomial of h_w. */
KERNEL(correct_image, 256, skf_gpu_plane_scalars)
(const skf_gpu_plane_scalars g, GLOBAL const double *factors, GLOBAL const real *from, GLOBAL real *to)
{
    if (!is_in_image(g, global_index()))
        return;
    const pixel at = find_pixel(g, global_index());
    const double unit = at.depth * g.depth_to_unit, z = 2 * unit * unit - 1;
    double factor = 0;
    for (int term = 0; term < g.correction_terms; term++)
        factor = factor * z + factors[g.pixels[0] + g.pixels[1] + term];
    factor *= factors[at.line] * factors[g.pixels[0] + at.column] / (g.divide_by_n ? at.n : 1);
    const real corrected = at.n == 0 ? 0 : (real)(factor * from[g.first_from + global_index()]);
    to += g.first_to + global_index();
    *to = g.adds ? *to + corrected : corrected;
}
