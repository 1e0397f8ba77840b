/* The CPU's back end. Samples meet the tiles a bucket at a time, through each thread's patch. A group's ranks
 * share both passes of the FFT, and the transpose between them is a read of the group's memory. */
#include "grid/towers.h"
#include "plan/cpu/towers.h"

enum {
    /* At most this many planes lie between the FFT's passes; rounding in the screens grows with it. */
    MOST_HALFWAY = 12,
    /* There is room for as many strips as this many of the fullest planes have, for each product: enough that
     * screens, which are made once for all that lies there, cost little, and few enough that touching the
     * memory costs little. */
    FULL_HALFWAY = 3,
};

typedef struct cpu {
    skf_problem *problem;
    skf_transform transform;
    skf_towers towers; /* zeros under w-stacking */
    int64_t patch_plane_bytes, patch_bytes, thread_bytes;
    char *scratch; /* for each thread: the kernels', a patch that stays zeroed, and one to degrid from */
    int *strips;   /* [MOST_HALFWAY][strips] */
} cpu;

static skf_status open_cpu(skf_problem *problem, int *most_planes, void **state)
{
    const skf_geometry *g = &problem->geometry;
    const int support = g->uv.design.support, threads = skf_pool_threads(problem->context->pool);
    cpu *self = *state = skf_alloc(1, sizeof *self);
    if (!self)
        return skf_no_memory("the plan");
    self->problem = problem;
    self->patch_plane_bytes = skf_patch_rows(support) * skf_patch_pitch(support) * g->cell_bytes;
    self->patch_bytes =
        skf_has_towers(g) ? 0 : SKF_MAX_PRODUCTS * g->w.design.support * self->patch_plane_bytes;
    self->thread_bytes = SKF_KERNEL_SCRATCH + 2 * self->patch_bytes;
    self->scratch = skf_alloc(threads, self->thread_bytes);
    self->strips = skf_alloc(MOST_HALFWAY * g->tiles[SKF_V], sizeof(int));
    if (!self->scratch || !self->strips)
        return skf_no_memory("the gridder's work space");
    if (skf_has_towers(g)) {
        *most_planes = 1; /* a sample has only one, so more would buy nothing */
        SKF_TRY(skf_towers_open(&self->towers, problem));
    }
    return skf_transform_open(&self->transform, g, problem->kernels, threads);
}

static void close_cpu(void *state)
{
    cpu *self = state;
    skf_transform_close(&self->transform);
    skf_towers_close(&self->towers);
    skf_free(self->scratch);
    skf_free(self->strips);
    skf_free(self);
}

static skf_host_needs count_needs(const void *state, const skf_schedule *schedule)
{
    const cpu *self = state;
    const skf_problem *p = self->problem;
    int64_t in_plane = 0, in_sector = 0; /* the most occupied strips */
    for (int round = 0; round < schedule->rounds; round++) {
        const skf_sector sector = skf_own_sector(schedule, round);
        int64_t sum = 0;
        for (int plane = sector.first; plane < sector.end; plane++) {
            const int strips = skf_occupied_strips(p->all_map, plane);
            in_plane = skf_max(in_plane, strips);
            sum += strips;
        }
        in_sector = skf_max(in_sector, sum);
    }
    const int64_t strip_bytes = skf_halfway_bytes(&p->geometry);
    const int64_t thread_bytes =
        self->thread_bytes + self->towers.thread_bytes + skf_transform_bytes_per_thread(&p->geometry);
    const int64_t screens = skf_has_towers(&p->geometry) ? skf_tower_screens_bytes(&p->geometry) : 0;
    return (skf_host_needs){skf_pool_threads(p->context->pool) * thread_bytes + screens,
                            in_plane * strip_bytes,
                            skf_min(in_sector, p->products * FULL_HALFWAY * in_plane) * strip_bytes};
}

typedef struct work {
    const cpu *cpu;
    const skf_pass *pass;
    const skf_tiles *tiles;
    skf_plane_group group; /* of the FFT */
    int product;
} work;

static bool is_interrupted(const work *w, int thread)
{
    return skf_pool_is_interrupted(w->cpu->problem->context->pool, thread);
}

/* Adds what `reach` covers of a job's patch to the four tiles that it overlaps, or fills it from them. */
static void move_patch(const work *w, const skf_job *job, const skf_bucket *bucket, skf_reach reach)
{
    skf_problem *p = w->cpu->problem;
    const skf_geometry *g = &p->geometry;
    const skf_tiles *tiles = w->tiles;
    const bool adds = w->pass->way == SKF_TO_IMAGE;
    const int pitch = skf_patch_pitch(g->uv.design.support);
    for (int quarter = 0; quarter < 4; quarter++) {
        const int down = quarter / 2, right = quarter % 2;
        const int row = down ? SKF_TILE : reach.first_row, column = right * SKF_TILE;
        const int rows = (int)skf_min(reach.end_row, (down + 1) * SKF_TILE) - row;
        const int columns = (int)skf_min(skf_round_up(reach.end_column, 8), column + SKF_TILE) - column;
        if (rows <= 0 || columns <= 0)
            continue;
        const int strip = (bucket->strip + down) % g->tiles[SKF_V];
        const int tile_u = (bucket->bin_u + right) % g->tiles[SKF_U];
        const int64_t lock = skf_lock_of_tile(tiles, &p->group, strip, tile_u);
        char *corner = (char *)job->patch + (row * pitch + column) * g->cell_bytes;
        if (adds)
            skf_group_lock(&p->group, lock);
        for (int plane = 0; plane < job->planes; plane++) {
            char *tile = skf_find_tile(tiles, bucket->plane + job->first_tap + plane, strip, tile_u);
            for (int product = 0; product < job->products; product++) {
                char *patch = corner + (product * job->planes + plane) * w->cpu->patch_plane_bytes;
                const int64_t within =
                    product * tiles->map->tile_bytes + row % SKF_TILE * SKF_TILE * g->cell_bytes;
                if (tile)
                    (adds ? p->kernels->flush : p->kernels->fetch)(tile + within, patch, pitch, rows,
                                                                   columns);
                for (int i = 0; !tile && i < rows; i++)
                    memset(patch + i * pitch * g->cell_bytes, 0, (size_t)columns * g->cell_bytes);
            }
        }
        if (adds)
            skf_group_unlock(&p->group, lock);
    }
}

/* Each of a group's ranks starts on its own share of the strips and goes round, so that they seldom meet. */
static void take_buckets(void *context, int64_t index, int thread)
{
    const work *w = context;
    if (is_interrupted(w, thread))
        return;
    const skf_problem *p = w->cpu->problem;
    skf_group_keep_sending(&p->group, thread);
    const skf_pass *pass = w->pass;
    const skf_sorted *sorted = pass->samples;
    const skf_sector planes = w->tiles->planes;
    const int64_t start = skf_part_start(sorted->task_count, p->group.members, p->group.member);
    const int64_t task = (start + index) % sorted->task_count;
    const int side = skf_patch_rows(p->geometry.uv.design.support);

    char *scratch = w->cpu->scratch + thread * w->cpu->thread_bytes;
    skf_job job = {&p->geometry,           sorted->blocks,
                   pass->values,           .products = pass->products,
                   .factor = pass->factor, .weighted = pass->weighted,
                   .scratch = scratch};
    const skf_bucket *first = sorted->buckets + sorted->first_of_task[task],
                     *end = sorted->buckets + sorted->first_of_task[task + 1];
    if (skf_has_towers(&p->geometry)) {
        skf_towers_take(&w->cpu->towers, thread, pass, w->tiles, job, first, end);
        return;
    }
    job.patch = scratch + SKF_KERNEL_SCRATCH + (pass->way == SKF_TO_IMAGE ? 0 : w->cpu->patch_bytes);
    for (const skf_bucket *bucket = first; bucket < end; bucket++) {
        job.first_tap = (int)skf_max(0, planes.first - bucket->plane);
        job.planes = (int)skf_min(p->geometry.w.design.support, planes.end - bucket->plane) - job.first_tap;
        if (!skf_sector_meets(w->tiles->map, planes, bucket->plane,
                              bucket->plane + p->geometry.w.design.support,
                              skf_tiles_of_bin(&p->geometry, SKF_V, bucket->strip)))
            continue;
        skf_give_bucket(&job, sorted, bucket);
        if (pass->way == SKF_TO_IMAGE) {
            move_patch(w, &job, bucket, p->kernels->grid(&job));
        } else {
            move_patch(w, &job, bucket, (skf_reach){0, side, side});
            p->kernels->degrid(&job);
        }
    }
}

static void grid_or_degrid(void *state, const skf_pass *pass, const skf_tiles *tiles)
{
    const cpu *self = state;
    skf_pool_for(self->problem->context->pool, pass->samples->task_count, take_buckets,
                 &(work){self, pass, .tiles = tiles});
}

static void take_strip(void *context, int64_t index, int thread)
{
    const work *w = context;
    if (is_interrupted(w, thread))
        return;
    const skf_halfway *halfway = w->group.planes;
    while (index >= halfway->strip_count)
        index -= halfway++->strip_count;
    const int plane = w->group.first_plane + (int)(halfway - w->group.planes), strip = halfway->strips[index];
    const int64_t tile_bytes = w->tiles->map->tile_bytes;
    skf_transform_strip(&w->cpu->transform, thread, w->pass->way, halfway, (int)index,
                        skf_strip_bits(w->tiles->map, plane, strip),
                        skf_strip_of(w->tiles, plane, strip) + w->product * tile_bytes,
                        w->tiles->products * tile_bytes);
}

static void take_lines(void *context, int64_t index, int thread)
{
    const work *w = context;
    if (!is_interrupted(w, thread))
        skf_transform_lines(&w->cpu->transform, thread, w->pass->way, &w->group, index);
}

static void transform_strips(void *state, const skf_pass *pass, const skf_plane_group *planes,
                             const skf_tiles *tiles, int product)
{
    const cpu *self = state;
    int64_t strips = 0;
    for (int i = 0; i < planes->count; i++)
        strips += planes->planes[i].strip_count;
    skf_group_for(&self->problem->group, strips, take_strip, &(work){self, pass, tiles, *planes, product});
}

static void transform_lines(void *state, const skf_pass *pass, const skf_plane_group *planes)
{
    const cpu *self = state;
    skf_group_for(&self->problem->group, skf_count_line_pieces(&self->problem->geometry), take_lines,
                  &(work){self, pass, .group = *planes});
}

/* As many planes at a time as there is room for between the passes, and one product. */
static void transform(void *state, const skf_pass *pass, const skf_tiles *tiles)
{
    const cpu *self = state;
    const skf_problem *p = self->problem;
    const int64_t strip_bytes = skf_halfway_bytes(&p->geometry);
    skf_halfway halfway[MOST_HALFWAY];
    skf_plane_group group = {halfway, .parts = 1, .swath = skf_swath_of(p->geometry.fov.pixels[SKF_U], 1, 0)};
    for (int first = tiles->planes.first; first < tiles->planes.end; first += group.count) {
        group.first_plane = first;
        group.count = 0;
        int64_t total = 0; /* strips */
        for (int plane = first; plane < skf_min(tiles->planes.end, first + MOST_HALFWAY); plane++) {
            int *strips = self->strips + total;
            const int count = skf_list_strips(tiles->map, tiles->planes, plane, strips);
            if ((total + count) * strip_bytes > p->space_bytes)
                break;
            halfway[group.count++] = (skf_halfway){p->space + total * strip_bytes, strips, count, count};
            total += count;
        }
        for (int product = 0; product < tiles->products && total > 0; product++) {
            group.image = pass->images[product];
            if (pass->way == SKF_TO_IMAGE)
                transform_strips(state, pass, &group, tiles, product);
            transform_lines(state, pass, &group);
            if (pass->way == SKF_FROM_IMAGE)
                transform_strips(state, pass, &group, tiles, product);
        }
    }
}

const skf_back_end skf_cpu_back_end = {
    .products = SKF_MAX_PRODUCTS,
    .shares_host = true,
    .open = open_cpu,
    .close = close_cpu,
    .needs = count_needs,
    .grid = grid_or_degrid,
    .degrid = grid_or_degrid,
    .transform = transform,
    .transform_strips = transform_strips,
    .transform_lines = transform_lines,
};
