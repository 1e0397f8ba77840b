/* The steps of src/grid/towers.h between their FFTs. Each slab of a batch is a tower by itself here, which
 * costs one more small FFT, and lets all go side by side. */

#define SLAB_THREADS 256
#define SUBGRID_CELLS (SUBGRID * SUBGRID)

FUNCTION int64_t slab_of_group(void)
{
    return group_index() / SKF_GPU_SLAB_GROUPS;
}

/* A thread takes every so many cells of its slab, from this one. */
#define SLAB_STRIDE (SKF_GPU_SLAB_GROUPS * SLAB_THREADS)

FUNCTION int first_in_slab(void)
{
    return group_index() % SKF_GPU_SLAB_GROUPS * SLAB_THREADS + thread_index();
}

FUNCTION int held_pixel(int cell, int side)
{
    return cell < side ? cell : SUBGRID - cell;
}

FUNCTION real2 plane_screen(const skf_gpu_slab_scalars g, GLOBAL const real2 *screens, int plane, int cell)
{
    const int layer = (held_pixel(cell / SUBGRID, g.sides[0]) * g.planes + plane) / g.planes_in_cell;
    return screens[(layer * g.sides[1] + held_pixel(cell % SUBGRID, g.sides[1])) * g.planes_in_cell +
                   plane % g.planes_in_cell];
}

FUNCTION real2 slab_screen(const skf_gpu_slab_scalars g, GLOBAL const real2 *screens, int slab, int cell)
{
    const int line = slab * g.sides[0] + held_pixel(cell / SUBGRID, g.sides[0]);
    return screens[g.slab_screens + line * SUBGRID + cell % SUBGRID];
}

KERNEL(sum_planes, SLAB_THREADS, skf_gpu_slab_scalars)
(const skf_gpu_slab_scalars g, GLOBAL const skf_gpu_bucket *buckets, GLOBAL const real2 *screens,
 GLOBAL const real2 *slabs, GLOBAL real2 *subgrids)
{
    const int64_t slab = slab_of_group();
    for (int cell = first_in_slab(); cell < SUBGRID_CELLS; cell += SLAB_STRIDE) {
        real2 sum = make_real2(0, 0);
        for (int plane = 0; plane < g.planes; plane++)
            sum = plus_scaled(sum, 1,
                              complex_product(slabs[(slab * g.planes + plane) * SUBGRID_CELLS + cell],
                                              plane_screen(g, screens, plane, cell)));
        subgrids[slab * SUBGRID_CELLS + cell] =
            complex_product(sum, slab_screen(g, screens, buckets[g.first_bucket + slab].slab, cell));
    }
}

KERNEL(spread_planes, SLAB_THREADS, skf_gpu_slab_scalars)
(const skf_gpu_slab_scalars g, GLOBAL const skf_gpu_bucket *buckets, GLOBAL const real2 *screens,
 GLOBAL real2 *slabs, GLOBAL const real2 *subgrids)
{
    const int64_t slab = slab_of_group();
    for (int cell = first_in_slab(); cell < SUBGRID_CELLS; cell += SLAB_STRIDE) {
        const real2 screen = slab_screen(g, screens, buckets[g.first_bucket + slab].slab, cell);
        const real2 value = complex_product(subgrids[slab * SUBGRID_CELLS + cell], conjugate(screen));
        for (int plane = 0; plane < g.planes; plane++)
            slabs[(slab * g.planes + plane) * SUBGRID_CELLS + cell] =
                complex_product(value, conjugate(plane_screen(g, screens, plane, cell)));
    }
}

/* The tiles under a subgrid are all occupied. */
FUNCTION int64_t under_subgrid(const skf_gpu_slab_scalars g, GLOBAL const skf_gpu_map_word *map,
                               const skf_gpu_bucket bucket, int cell)
{
    const int u = bucket.bin[0] * g.bin - g.margin + cell / SUBGRID + g.grid.cells[0],
              v = bucket.bin[1] * g.bin - g.margin + cell % SUBGRID + g.grid.cells[1];
    return find_in_ring(g.grid,
                        start_in_ring(g.grid, map, bucket.plane, u % g.grid.cells[0], v % g.grid.cells[1]));
}

KERNEL(add_subgrids, SLAB_THREADS, skf_gpu_slab_scalars)
(const skf_gpu_slab_scalars g, GLOBAL const skf_gpu_bucket *buckets, GLOBAL const skf_gpu_map_word *map,
 GLOBAL real2 *ring, GLOBAL const real2 *subgrids)
{
    const skf_gpu_bucket bucket = buckets[g.first_bucket + slab_of_group()];
    for (int cell = first_in_slab(); cell < SUBGRID_CELLS; cell += SLAB_STRIDE) {
        GLOBAL real *target = (GLOBAL real *)(ring + under_subgrid(g, map, bucket, cell));
        const real2 value = subgrids[slab_of_group() * SUBGRID_CELLS + cell];
        atomic_add_real(target, value.x);
        atomic_add_real(target + 1, value.y);
    }
}

KERNEL(fetch_subgrids, SLAB_THREADS, skf_gpu_slab_scalars)
(const skf_gpu_slab_scalars g, GLOBAL const skf_gpu_bucket *buckets, GLOBAL const skf_gpu_map_word *map,
 GLOBAL const real2 *ring, GLOBAL real2 *subgrids)
{
    const skf_gpu_bucket bucket = buckets[g.first_bucket + slab_of_group()];
    for (int cell = first_in_slab(); cell < SUBGRID_CELLS; cell += SLAB_STRIDE)
        subgrids[slab_of_group() * SUBGRID_CELLS + cell] = ring[under_subgrid(g, map, bucket, cell)];
}
