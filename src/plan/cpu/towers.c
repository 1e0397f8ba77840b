#include "plan/cpu/towers.h"

#include "grid/towers.h"
#include "runtime/arrays.h"

enum {
    PATCH_CELLS = (SKF_SUBGRID + SKF_TILE) * SKF_SUBGRID_PITCH
};

/* A thread has one of these for each way. Gridding finds and leaves its own zeroed. */
typedef struct space {
    char *patch;  /* whole tiles round a subgrid */
    char *images; /* a coarse one for each product */
    char *slab;
} space;

static int64_t space_bytes(const skf_geometry *g, int products)
{
    return (int64_t)(PATCH_CELLS + products * SKF_SUBGRID_CELLS) * g->cell_bytes +
           skf_slab_bytes(g, products);
}

static space space_of(const skf_towers *t, int thread, skf_way way)
{
    const skf_geometry *g = &t->problem->geometry;
    const int products = way == SKF_TO_IMAGE ? t->problem->products : 1;
    char *patch = t->scratch + thread * t->thread_bytes + (way == SKF_TO_IMAGE ? space_bytes(g, 1) : 0);
    char *images = patch + PATCH_CELLS * g->cell_bytes;
    return (space){patch, images, images + products * SKF_SUBGRID_CELLS * g->cell_bytes};
}

skf_status skf_towers_open(skf_towers *t, skf_problem *problem)
{
    const skf_geometry *g = &problem->geometry;
    skf_pool *pool = problem->context->pool;
    t->problem = problem;
    t->thread_bytes = space_bytes(g, 1) + space_bytes(g, problem->products);
    if (!(t->scratch = skf_alloc(skf_pool_threads(pool), t->thread_bytes)))
        return skf_no_memory("the w-towers");
    return skf_tower_screens_make(&t->screens, g, pool);
}

void skf_towers_close(skf_towers *t)
{
    skf_tower_screens_free(&t->screens);
    skf_free(t->scratch);
}

/* Adds one product's coarse image to the tiles of a bucket's tower, and zeroes it; or makes it from them. */
static void move_tower(skf_problem *p, skf_way way, const skf_tiles *tiles, const skf_bucket *bucket,
                       int product, space in)
{
    const skf_geometry *g = &p->geometry;
    char *patch = in.patch, *image = in.images + product * SKF_SUBGRID_CELLS * g->cell_bytes;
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
            char *tile = skf_find_tile(tiles, bucket->plane, strip, (u.first + right) % g->tiles[SKF_U]);
            char *corner = patch + (down * SKF_SUBGRID_PITCH + right) * SKF_TILE * g->cell_bytes;
            if (tile)
                (way == SKF_TO_IMAGE ? p->kernels->flush : p->kernels->fetch)(
                    tile + product * tiles->map->tile_bytes, corner, SKF_SUBGRID_PITCH, SKF_TILE, SKF_TILE);
            else if (right == 0)
                memset(corner, 0, (size_t)SKF_TILE * SKF_SUBGRID_PITCH * g->cell_bytes);
        }
        if (way == SKF_TO_IMAGE)
            skf_group_unlock(&p->group, lock);
    }
    if (way == SKF_FROM_IMAGE)
        p->kernels->transform_subgrid(image, subgrid, 1);
}

/* Runs are sorted by block. */
static int64_t count_runs_before(const skf_job *job, int64_t block)
{
    int64_t count = job->runs[job->run_count - 1].block < block ? job->run_count : 0;
    while (count < job->run_count && job->runs[count].block < block)
        count++;
    return count;
}

/* for each tower:   [tiles -> coarse image of the model] -> its slabs -> [coarse images -> tiles] */
void skf_towers_take(const skf_towers *t, int thread, const skf_pass *pass, const skf_tiles *tiles,
                     skf_job job, const skf_bucket *first, const skf_bucket *end)
{
    skf_problem *p = t->problem;
    const bool grids = pass->way == SKF_TO_IMAGE;
    const space own = space_of(t, thread, pass->way), of_model = space_of(t, thread, SKF_FROM_IMAGE);
    job.screens = &t->screens;
    job.image = own.images;
    job.patch = own.slab;
    job.model = of_model.images;
    job.model_slab = of_model.slab;
    while (first < end) {
        const skf_bucket *tower = first;
        const bool is_wanted = skf_sector_meets(tiles->map, tiles->planes, tower->plane, tower->plane + 1,
                                                skf_tiles_of_bin(&p->geometry, SKF_V, tower->strip));
        for (bool has_model = false; first < end && skf_share_tiles(first, tower); first++) {
            if (!is_wanted)
                continue;
            skf_give_bucket(&job, pass->samples, first);
            const int64_t modelled = count_runs_before(&job, pass->modelled_blocks);
            if (grids)
                job.modelled_runs = modelled;
            else
                skf_skip_runs(&job, modelled);
            if (!has_model && (grids ? modelled : job.run_count) > 0) {
                move_tower(p, SKF_FROM_IMAGE, grids ? pass->model : tiles, tower, 0, of_model);
                has_model = true;
            }
            if (job.run_count > 0)
                (grids ? p->kernels->grid_slab : p->kernels->degrid_slab)(&job);
        }
        for (int product = 0; product < pass->products && is_wanted && grids; product++)
            move_tower(p, SKF_TO_IMAGE, tiles, tower, product, own);
    }
}
