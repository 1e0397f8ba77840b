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
    skf_uv_cells grid; /* the group's */
    bool is_blank;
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

int64_t skf_density_least_bytes(const skf_context *context, int64_t pixels_x, int64_t pixels_y)
{
    return node_bytes(context, cells_for(pixels_x) * cells_for(pixels_y) / 2, 1);
}

static skf_status allocate_grid(skf_density *self, bool by_node, int64_t room)
{
    skf_context *context = self->context;
    const int64_t cells = self->grid.width * self->grid.height;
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
                              double scale_y, int64_t room, skf_density **density)
{
    const int64_t width = cells_for(pixels_x), height = cells_for(pixels_y) / 2;
    skf_density *self = skf_alloc(1, sizeof *self);
    if (self)
        *self = (skf_density){
            .context = context,
            .grid = {width, height, (double)width * scale_x, 2 * (double)height * scale_y, NULL},
            .is_blank = true,
            .patches = skf_alloc(skf_pool_threads(context->pool), PATCH_CELLS * sizeof *self->patches),
            .moments = skf_alloc(height, sizeof *self->moments),
        };
    skf_status status =
        skf_agree_on_memory(context, self && self->patches && self->moments, "counting weights");
    /* A private grid is mostly never touched, so a rank that has its node to itself takes one. */
    const bool shares = context->layout->ranks > context->layout->nodes;
    if (status.code == SKF_OK && !(shares && allocate_grid(self, true, room).code == SKF_OK))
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
    skf_group_close(&density->group);
    skf_release(density->context, &density->reserved);
    skf_free(density->patches);
    skf_free(density->moments);
    skf_free(density);
}

void skf_density_clear(skf_density *density)
{
    const skf_uv_cells *grid = &density->grid;
    if (!density->is_blank)
        skf_group_zero(&density->group, grid->densities,
                       grid->width * grid->height * (int64_t)sizeof(double));
    density->is_blank = false;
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
            targets[far] = grid->densities + row * grid->width + column;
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
    for (int64_t first = 0; first < block->rows * block->channels; first += SKF_STRIP)
        add_runs(grid, &runs, work->kernels->find_runs(grid, block, first, &runs),
                 work->density->patches + (int64_t)thread * PATCH_CELLS);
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
    const int64_t first = row * density->grid.width + density->grid.width / 2 - PATCH_WIDTH / 2;
    for (int column = 0; column < PATCH_WIDTH; column++)
        if (sums[column] > 0)
            skf_add_atomically(&density->grid.densities[first + column], sums[column]);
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
    const int64_t cells = density->grid.width * density->grid.height;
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

/* Every rank has the whole grid, so each takes a share of the rows. */
static void measure_row(void *context, int64_t row, int thread)
{
    (void)thread;
    const skf_density *density = context;
    const skf_team_layout *layout = density->context->layout;
    const int64_t width =
        row * layout->ranks / density->grid.height == layout->rank ? density->grid.width : 0;
    const double *cells = density->grid.densities + row * density->grid.width;
    double sums[4] = {0}, squares[4] = {0}; /* the width is a multiple of 4 */
    for (int64_t column = 0; column < width; column += 4)
        for (int lane = 0; lane < 4; lane++) {
            sums[lane] += cells[column + lane];
            squares[lane] += cells[column + lane] * cells[column + lane];
        }
    density->moments[row][0] = sums[0] + sums[1] + sums[2] + sums[3];
    density->moments[row][1] = squares[0] + squares[1] + squares[2] + squares[3];
}

skf_status skf_density_mean(skf_density *density, double *mean)
{
    skf_pool_for(density->context->pool, density->grid.height, measure_row, density);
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
