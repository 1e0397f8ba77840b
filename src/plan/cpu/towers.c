#include "plan/cpu/towers.h"

#include "grid/towers.h"
#include "runtime/arrays.h"

/* A thread has a coarse image for each product, a patch of whole tiles round a subgrid, and a slab. */
enum {
    PATCH_CELLS = (SKF_SUBGRID + SKF_TILE) * SKF_SUBGRID_PITCH
};

skf_status skf_towers_open(skf_towers *t, skf_problem *problem)
{
    const skf_geometry *g = &problem->geometry;
    skf_pool *pool = problem->context->pool;
    t->problem = problem;
    t->thread_bytes = (int64_t)(PATCH_CELLS + problem->products * SKF_SUBGRID_CELLS) * g->cell_bytes +
                      skf_slab_bytes(g, problem->products);
    if (!(t->scratch = skf_alloc(skf_pool_threads(pool), t->thread_bytes)))
        return skf_no_memory("the w-towers");
    return skf_tower_screens_make(&t->screens, g, pool);
}

void skf_towers_close(skf_towers *t)
{
    skf_tower_screens_free(&t->screens);
    skf_free(t->scratch);
}

void skf_towers_begin(skf_towers *t, skf_way way)
{
    skf_pool *pool = t->problem->context->pool;
    if (way == SKF_TO_IMAGE && t->is_spoilt)
        skf_copy_array(pool, t->scratch, NULL, skf_pool_threads(pool) * t->thread_bytes);
    t->is_spoilt = way == SKF_FROM_IMAGE;
}

/* Adds one product's coarse image to the tiles of a bucket's tower, and zeroes it; or makes it from them. */
static void move_tower(skf_problem *p, skf_way way, const skf_tiles *tiles, const skf_bucket *bucket,
                       int product, char *image, char *patch)
{
    const skf_geometry *g = &p->geometry;
    const skf_tile_span u = skf_tiles_of_bin(g, SKF_U, bucket->bin_u),
                        v = skf_tiles_of_bin(g, SKF_V, bucket->strip);
    char *subgrid = patch + (v.offset * SKF_SUBGRID_PITCH + u.offset) * g->cell_bytes;
    if (way == SKF_TO_IMAGE) {
        p->kernels->transform_subgrid(subgrid, image, -1);
        memset(image, 0, (size_t)SKF_SUBGRID_CELLS * g->cell_bytes);
    }
    for (int down = 0; down < v.count; down++) {
        const int strip = (v.first + down) % g->tiles[SKF_V];
        const int64_t lock = skf_lock_of_tile(tiles, &p->group, strip, 0);
        if (way == SKF_TO_IMAGE)
            skf_group_lock(&p->group, lock);
        for (int right = 0; right < u.count; right++) {
            const int64_t index =
                skf_tile_index(tiles->map, bucket->plane, strip, (u.first + right) % g->tiles[SKF_U]);
            char *tile = tiles->memory + skf_tile_offset(tiles, index) + product * tiles->map->tile_bytes;
            char *corner = patch + (down * SKF_SUBGRID_PITCH + right) * SKF_TILE * g->cell_bytes;
            (way == SKF_TO_IMAGE ? p->kernels->flush : p->kernels->fetch)(tile, corner, SKF_SUBGRID_PITCH,
                                                                          SKF_TILE, SKF_TILE);
        }
        if (way == SKF_TO_IMAGE)
            skf_group_unlock(&p->group, lock);
    }
    if (way == SKF_FROM_IMAGE)
        p->kernels->transform_subgrid(image, subgrid, 1);
}

void skf_towers_take(const skf_towers *t, int thread, const skf_pass *pass, const skf_tiles *tiles,
                     skf_job job, const skf_bucket *first, const skf_bucket *end)
{
    skf_problem *p = t->problem;
    const int64_t image_bytes = (int64_t)SKF_SUBGRID_CELLS * p->geometry.cell_bytes;
    char *patch = t->scratch + thread * t->thread_bytes,
         *images = patch + PATCH_CELLS * p->geometry.cell_bytes;
    job.screens = &t->screens;
    job.image = images;
    job.patch = images + p->products * image_bytes;
    while (first < end) {
        const skf_bucket *tower = first;
        const bool is_wanted = tower->plane >= tiles->planes.first && tower->plane < tiles->planes.end;
        if (is_wanted && pass->way == SKF_FROM_IMAGE)
            move_tower(p, pass->way, tiles, tower, 0, images, patch);
        for (; first < end && skf_share_tiles(first, tower); first++) {
            skf_give_bucket(&job, pass->samples, first);
            if (is_wanted)
                (pass->way == SKF_TO_IMAGE ? p->kernels->grid_slab : p->kernels->degrid_slab)(&job);
        }
        for (int product = 0; product < pass->products && is_wanted && pass->way == SKF_TO_IMAGE; product++)
            move_tower(p, pass->way, tiles, tower, product, images + product * image_bytes, patch);
    }
}
