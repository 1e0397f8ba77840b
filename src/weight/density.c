#include "weight/density.h"

#include "runtime/counter.h"
#include "runtime/numbers.h"

/* Most samples lie near the origin, so each thread counts a patch there by itself. Elsewhere threads seldom
 * meet, and add to the grid atomically. */
enum {
    PATCH_WIDTH = 256,
    PATCH_HEIGHT = 128,
    PATCH_CELLS = PATCH_WIDTH * PATCH_HEIGHT
};

enum {
    SLAB = 1 << 19,         /* cells that are summed over groups at a time */
    SUMMING_BYTES = 9 << 20 /* the most that this and MPI hold meanwhile on a rank */
};

struct skf_density {
    skf_context *context;
    skf_group group;
    int64_t reserved;
    skf_uv_cells grid;          /* the group's; a packed one has no densities while it finds its cells */
    int64_t count, most_packed; /* of its densities */
    bool is_blank, is_packed;
    double *patches;      /* [threads][PATCH_HEIGHT][PATCH_WIDTH] */
    double (*moments)[2]; /* [height]: sum W and sum W^2 */
};

/* 1.2 times the pixels, rounded up to a multiple of 4, as in WSClean. */
static int64_t cells_for(int64_t pixels)
{
    return skf_round_up(skf_divide_up(6 * pixels, 5), 4);
}

static int64_t node_bytes(const skf_context *context, int64_t cells, int64_t grids)
{
    const int64_t patches = (int64_t)context->layout->node_ranks * skf_pool_threads(context->pool);
    const int64_t summing = context->layout->nodes > 1 || grids > 1 ? grids * SUMMING_BYTES : 0;
    return (grids * cells + patches * PATCH_CELLS) * (int64_t)sizeof(double) + summing;
}

static int64_t count_words(int64_t cells)
{
    return skf_divide_up(cells, 64);
}

int64_t skf_density_least_bytes(const skf_context *context, int64_t pixels_x, int64_t pixels_y,
                                bool is_packed)
{
    const int64_t cells = cells_for(pixels_x) * cells_for(pixels_y) / 2;
    return node_bytes(context, is_packed ? 2 * count_words(cells) : cells, 1);
}

/* Its cells may take half of the room, or what the whole grid would. */
static skf_status allocate_words(skf_density *self, int64_t room)
{
    skf_context *context = self->context;
    const int64_t cells = self->grid.width * self->grid.height,
                  bytes = node_bytes(context, 2 * count_words(cells), 1);
    self->most_packed = skf_min(1 + cells, skf_max(room - bytes, 0) / 2 / (int64_t)sizeof(double));
    SKF_TRY(skf_group_open(&self->group, context, true));
    SKF_TRY(skf_group_alloc(&self->group, count_words(cells) * (int64_t)sizeof *self->grid.words,
                            &self->grid.words));
    return skf_reserve(
        context, context->layout->node_rank == 0 ? bytes + self->most_packed * (int64_t)sizeof(double) : 0,
        &self->reserved);
}

static skf_status allocate_grid(skf_density *self, bool by_node, int64_t room)
{
    skf_context *context = self->context;
    const int64_t cells = self->count = self->grid.width * self->grid.height;
    const int64_t bytes = node_bytes(context, cells, by_node ? 1 : context->layout->node_ranks);
    skf_status status = skf_ok();
    if (bytes > room)
        status = skf_fail(
            SKF_ERROR_MEMORY,
            "shared memory is too small for the ranks of a node to count weights together, and they lack "
            "the %.0f MiB of memory to count apart; use fewer ranks with more threads, or natural weights",
            skf_mib(bytes));
    SKF_TRY(skf_agree(context, status));
    skf_group_close(&self->group);
    SKF_TRY(skf_group_open(&self->group, context, by_node));
    SKF_TRY(skf_group_alloc(&self->group, cells * (int64_t)sizeof(double), &self->grid.densities));
    return skf_reserve(context, context->layout->node_rank == 0 ? bytes : 0, &self->reserved);
}

skf_status skf_density_create(skf_context *context, int64_t pixels_x, int64_t pixels_y, double scale_x,
                              double scale_y, bool is_packed, int64_t room, skf_density **density)
{
    const int64_t width = cells_for(pixels_x), height = cells_for(pixels_y) / 2;
    skf_density *self = skf_alloc(1, sizeof *self);
    if (self)
        *self = (skf_density){
            .context = context,
            .grid = {width, height, (double)width * scale_x, 2 * (double)height * scale_y, .densities = NULL},
            .is_blank = true,
            .is_packed = is_packed,
            .patches = skf_alloc(skf_pool_threads(context->pool), PATCH_CELLS * sizeof *self->patches),
            .moments = skf_alloc(height, sizeof *self->moments),
        };
    skf_status status =
        skf_agree_on_memory(context, self && self->patches && self->moments, "counting weights");
    /* A private grid is mostly never touched, so a rank that has its node to itself takes one. */
    const bool shares = context->layout->ranks > context->layout->nodes;
    if (status.code == SKF_OK && is_packed)
        status = allocate_words(self, room);
    else if (status.code == SKF_OK && !(shares && allocate_grid(self, true, room).code == SKF_OK))
        status = allocate_grid(self, false, room);
    if (status.code != SKF_OK)
        skf_density_destroy(self);
    *density = status.code == SKF_OK ? self : NULL;
    return status;
}

void skf_density_destroy(skf_density *density)
{
    if (!density)
        return;
    skf_group_free(&density->group, density->grid.densities);
    skf_group_free(&density->group, density->grid.words);
    skf_group_close(&density->group);
    skf_release(density->context, &density->reserved);
    skf_free(density->patches);
    skf_free(density->moments);
    skf_free(density);
}

void skf_density_clear(skf_density *density)
{
    skf_uv_cells *grid = &density->grid;
    if (density->is_packed) {
        skf_group_zero(&density->group, grid->words,
                       count_words(grid->width * grid->height) * (int64_t)sizeof *grid->words);
        skf_group_free(&density->group, grid->densities);
        grid->densities = NULL;
    } else if (!density->is_blank) {
        skf_group_zero(&density->group, grid->densities, density->count * (int64_t)sizeof(double));
    }
    density->is_blank = false;
}

static void mark_runs(const skf_uv_cells *grid, const skf_cell_runs *runs, int count)
{
    for (int i = 0; i < count; i++) {
        const uint64_t cell = (runs->cells[i] >> 32) * grid->width + (runs->cells[i] & UINT32_MAX);
        skf_set_atomically(&grid->words[cell / 64].filled, UINT64_C(1) << cell % 64);
    }
}

static skf_status place_cells(skf_density *density)
{
    struct skf_cell_word *words = density->grid.words;
    const int64_t count = count_words(density->grid.width * density->grid.height);
    for (int64_t first = 0; first < count && density->group.leaders; first += SLAB / 2) /* places are all 0 */
        SKF_TRY(skf_team_unite(density->group.leaders, &words[first].filled,
                               2 * skf_min(SLAB / 2, count - first)));
    density->count = 1;
    for (int64_t i = 0; i < count; density->count += __builtin_popcountll(words[i++].filled))
        words[i].first = density->count;
    if (density->count <= density->most_packed)
        return skf_ok();
    return skf_fail(
        SKF_ERROR_MEMORY,
        "counting the weights needs about %.0f MiB more memory on a node; allow that, or use natural weights",
        skf_mib(2 * (density->count - density->most_packed) * (int64_t)sizeof(double)) + 1);
}

skf_status skf_density_pack(skf_density *density)
{
    skf_group *group = &density->group;
    skf_group_barrier(group);
    SKF_TRY(skf_agree(density->context, group->member == 0 ? place_cells(density) : skf_ok()));
    SKF_TRY(skf_team_broadcast(density->context->team, &density->count, sizeof density->count, 0));
    skf_group_barrier(group);
    return skf_group_alloc(group, density->count * (int64_t)sizeof(double), &density->grid.densities);
}

static void add_runs(const skf_uv_cells *grid, skf_cell_runs *runs, int count, double *patch)
{
    /* An atomic add waits for its line alone, so fetch all of them first. */
    double *targets[SKF_STRIP];
    int far = 0;
    for (int i = 0; i < count; i++) {
        const int64_t row = (int64_t)(runs->cells[i] >> 32), column = (int64_t)(runs->cells[i] & UINT32_MAX);
        const int64_t patch_column = column - grid->width / 2 + PATCH_WIDTH / 2;
        if (patch_column >= 0 && patch_column < PATCH_WIDTH && row < PATCH_HEIGHT)
            patch[row * PATCH_WIDTH + patch_column] += runs->sums[i];
        else if (runs->sums[i] > 0) {
            targets[far] = grid->densities + skf_place_of_cell(grid, row, column);
            __builtin_prefetch(targets[far], 1);
            runs->sums[far++] = runs->sums[i];
        }
    }
    for (int i = 0; i < far; i++)
        skf_add_atomically(targets[i], runs->sums[i]);
}

typedef struct counting {
    const skf_density *density;
    const skf_weight_kernels *kernels;
    const skf_block *blocks;
} counting;

static void add_block(void *context, int64_t index, int thread)
{
    const counting *work = context;
    const skf_uv_cells *grid = &work->density->grid;
    const skf_block *block = &work->blocks[index];
    skf_cell_runs runs;
    for (int64_t first = 0; first < block->rows * block->channels; first += SKF_STRIP) {
        const int count = work->kernels->find_runs(grid, block, first, &runs);
        if (grid->densities)
            add_runs(grid, &runs, count, work->density->patches + (int64_t)thread * PATCH_CELLS);
        else
            mark_runs(grid, &runs, count);
    }
}

void skf_density_add(skf_density *density, const skf_weight_kernels *kernels, const skf_block *blocks,
                     int64_t count)
{
    skf_pool_for(density->context->pool, count, add_block, &(counting){density, kernels, blocks});
}

/* Moves one row of every thread's patch into the grid. Cells of a patch beyond a small grid are all 0. */
static void empty_patch_row(void *context, int64_t row, int thread)
{
    (void)thread;
    const skf_density *density = context;
    double sums[PATCH_WIDTH] = {0};
    for (int64_t patch = 0; patch < skf_pool_threads(density->context->pool); patch++) {
        double *cells = density->patches + patch * PATCH_CELLS + row * PATCH_WIDTH;
        for (int column = 0; column < PATCH_WIDTH; column++) {
            sums[column] += cells[column];
            cells[column] = 0;
        }
    }
    const skf_uv_cells *grid = &density->grid;
    const int64_t first = grid->width / 2 - PATCH_WIDTH / 2;
    for (int column = 0; column < PATCH_WIDTH; column++)
        if (sums[column] > 0)
            skf_add_atomically(&grid->densities[skf_place_of_cell(grid, row, first + column)], sums[column]);
}

typedef struct slab {
    uint64_t filled[SLAB / 64]; /* a bit for each cell */
    double packed[SLAB];
} slab;

/* The grid is mostly zeros, so only the cells that some group has filled are sent. */
static skf_status sum_slab(skf_team *leaders, double *cells, int count, slab *buffer)
{
    const int words = (count + 63) / 64;
    for (int word = 0; word < words; word++) {
        uint64_t bits = 0;
        for (int bit = 0; bit < skf_min(64, count - 64 * word); bit++)
            bits |= (uint64_t)(cells[64 * word + bit] != 0) << bit;
        buffer->filled[word] = bits;
    }
    SKF_TRY(skf_team_unite(leaders, buffer->filled, words));

    int packed = 0;
    for (int word = 0; word < words; word++)
        for (uint64_t bits = buffer->filled[word]; bits; bits &= bits - 1)
            buffer->packed[packed++] = cells[64 * word + __builtin_ctzll(bits)];
    SKF_TRY(skf_allreduce(leaders, buffer->packed, buffer->packed, packed, SKF_DOUBLE, SKF_SUM));
    packed = 0;
    for (int word = 0; word < words; word++)
        for (uint64_t bits = buffer->filled[word]; bits; bits &= bits - 1)
            cells[64 * word + __builtin_ctzll(bits)] = buffer->packed[packed++];
    return skf_ok();
}

skf_status skf_density_finish(skf_density *density)
{
    skf_group *group = &density->group;
    const int64_t cells = density->count;
    skf_pool_for(density->context->pool, PATCH_HEIGHT, empty_patch_row, density);
    skf_group_barrier(group);
    slab *buffer = group->leaders ? skf_alloc(1, sizeof *buffer) : NULL;
    skf_status status = skf_agree_on_memory(density->context, buffer || !group->leaders, "summing weights");
    for (int64_t first = 0; buffer && first < cells && status.code == SKF_OK; first += SLAB)
        status = sum_slab(group->leaders, density->grid.densities + first, (int)skf_min(SLAB, cells - first),
                          buffer);
    skf_free(buffer);
    status = skf_agree(density->context, status);
    skf_group_barrier(group);
    return status;
}

/* Every rank has all densities. They are cut into as many parts as the grid has rows, and each takes a share.
 */
static void measure_part(void *context, int64_t part, int thread)
{
    (void)thread;
    const skf_density *density = context;
    const skf_team_layout *layout = density->context->layout;
    const int64_t parts = density->grid.height, first = skf_part_start(density->count, parts, part);
    const int64_t count = part * layout->ranks / parts == layout->rank
                              ? skf_part_start(density->count, parts, part + 1) - first
                              : 0;
    const double *cells = density->grid.densities + first;
    double sums[4] = {0}, squares[4] = {0};
    for (int64_t i = 0; i < count; i += 4)
        for (int lane = 0; lane < 4; lane++) {
            const double cell = i + lane < count ? cells[i + lane] : 0;
            sums[lane] += cell;
            squares[lane] += cell * cell;
        }
    density->moments[part][0] = sums[0] + sums[1] + sums[2] + sums[3];
    density->moments[part][1] = squares[0] + squares[1] + squares[2] + squares[3];
}

skf_status skf_density_mean(skf_density *density, double *mean)
{
    skf_pool_for(density->context->pool, density->grid.height, measure_part, density);
    double totals[2] = {0};
    for (int64_t row = 0; row < density->grid.height; row++)
        for (int i = 0; i < 2; i++)
            totals[i] += density->moments[row][i];
    SKF_TRY(skf_allreduce(density->context->team, totals, totals, 2, SKF_DOUBLE, SKF_SUM));
    *mean = totals[0] > 0 ? totals[1] / totals[0] : 0;
    return skf_ok();
}

const skf_uv_cells *skf_density_cells(const skf_density *density)
{
    return &density->grid;
}

skf_group *skf_density_group(skf_density *density)
{
    return &density->group;
}
