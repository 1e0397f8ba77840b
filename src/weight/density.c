#include "weight/density.h"

#include <stdlib.h>

#include "base/counter.h"
#include "base/memory.h"
#include "weight/exchange.h"

/* Most samples lie near the origin, so each thread counts a patch there by itself. Elsewhere threads seldom
 * meet, and add to the grid atomically. */
enum {
    PATCH_WIDTH = 256,
    PATCH_HEIGHT = 128,
    PATCH_CELLS = PATCH_WIDTH * PATCH_HEIGHT
};

typedef struct cell {
    int32_t column, row;
} cell;

struct skf_density {
    skf_team *team;
    skf_pool *pool;
    int64_t width, height; /* cells; only v >= 0 is held */
    double per_u, per_v;   /* cells per wavelength */
    double *cells;         /* [height][width] */
    bool is_shared, is_blank;
    MPI_Comm holders;     /* one rank of each grid; MPI_COMM_NULL on others, or if there is one */
    double *patches;      /* [threads][PATCH_HEIGHT][PATCH_WIDTH] */
    double (*moments)[2]; /* [height]: sum W and sum W^2 */
};

/* 1.2 times the pixels, rounded up to a multiple of 4, as in WSClean. */
static int64_t cells_for(int64_t pixels)
{
    return skf_round_up(skf_divide_up(6 * pixels, 5), 4);
}

static int64_t node_bytes(const skf_team *team, const skf_pool *pool, int64_t cells, bool is_shared)
{
    const skf_team_layout *layout = skf_team_get_layout(team);
    const int64_t grids = is_shared ? 1 : layout->node_ranks;
    const int64_t patches = (int64_t)layout->node_ranks * skf_pool_threads(pool);
    const int64_t exchange = layout->nodes > 1 || grids > 1 ? grids * SKF_EXCHANGE_BYTES : 0;
    return (grids * cells + patches * PATCH_CELLS) * (int64_t)sizeof(double) + exchange;
}

int64_t skf_density_least_bytes(const skf_team *team, const skf_pool *pool, int64_t pixels_x,
                                int64_t pixels_y)
{
    return node_bytes(team, pool, cells_for(pixels_x) * cells_for(pixels_y) / 2, true);
}

int64_t skf_density_bytes(const skf_density *density)
{
    return node_bytes(density->team, density->pool, density->width * density->height, density->is_shared);
}

static skf_status check_room(const skf_density *density, int64_t room)
{
    if (skf_density_bytes(density) <= room)
        return skf_ok();
    return skf_fail(
        SKF_ERROR_MEMORY,
        "/dev/shm is too small for the ranks of a node to count weights together, and they lack the "
        "%.0f MiB of memory to count apart; use fewer ranks with more threads, or natural weights",
        (double)skf_density_bytes(density) / (1 << 20));
}

static skf_status allocate(skf_density *self, int64_t room)
{
    const skf_team_layout *layout = skf_team_get_layout(self->team);
    const int64_t bytes = self->width * self->height * (int64_t)sizeof(double);
    void *shared = NULL;
    if (layout->ranks > layout->nodes) {
        self->is_shared = skf_team_alloc_common(self->team, (size_t)bytes, &shared).code == SKF_OK;
        SKF_TRY(skf_team_agree(self->team, check_room(self, room)));
    }
    self->cells = self->is_shared ? shared : skf_alloc(bytes, 1);
    self->patches = skf_alloc(skf_pool_threads(self->pool), PATCH_CELLS * sizeof *self->patches);
    self->moments = skf_alloc(self->height, sizeof *self->moments);
    const bool has_all = self->cells && self->patches && self->moments;
    SKF_TRY(skf_team_agree(self->team, has_all ? skf_ok() : skf_no_memory("counting weights")));

    if ((self->is_shared ? layout->nodes : layout->ranks) > 1)
        MPI_Comm_split(skf_team_comm(self->team),
                       self->is_shared && layout->node_rank > 0 ? MPI_UNDEFINED : 0, layout->rank,
                       &self->holders);
    return skf_ok();
}

skf_status skf_density_create(skf_team *team, skf_pool *pool, int64_t pixels_x, int64_t pixels_y,
                              double scale, int64_t room, skf_density **density)
{
    skf_density *self = malloc(sizeof *self);
    skf_status status = skf_team_agree(team, self ? skf_ok() : skf_no_memory("counting weights"));
    if (!self || status.code != SKF_OK) {
        free(self);
        return status;
    }
    *self = (skf_density){
        .team = team,
        .pool = pool,
        .width = cells_for(pixels_x),
        .height = cells_for(pixels_y) / 2,
        .per_u = (double)cells_for(pixels_x) * scale,
        .per_v = (double)cells_for(pixels_y) * scale,
        .is_blank = true,
        .holders = MPI_COMM_NULL,
    };
    status = allocate(self, room);
    if (status.code == SKF_OK)
        *density = self;
    else
        skf_density_destroy(self);
    return status;
}

void skf_density_destroy(skf_density *density)
{
    if (!density)
        return;
    if (density->holders != MPI_COMM_NULL)
        MPI_Comm_free(&density->holders);
    if (density->is_shared)
        skf_team_free(density->team, density->cells);
    else
        skf_free(density->cells);
    skf_free(density->patches);
    skf_free(density->moments);
    free(density);
}

static void wait_for_sharers(skf_density *density)
{
    if (density->is_shared)
        skf_team_node_barrier(density->team);
}

static void clear_row(void *context, int64_t row, int thread)
{
    (void)thread;
    const skf_density *density = context;
    const skf_team_layout *layout = skf_team_get_layout(density->team);
    if (!density->is_shared || row * layout->node_ranks / density->height == layout->node_rank)
        memset(density->cells + row * density->width, 0, (size_t)density->width * sizeof(double));
}

void skf_density_clear(skf_density *density)
{
    if (!density->is_blank) {
        wait_for_sharers(density);
        skf_pool_for(density->pool, density->height, clear_row, density);
        wait_for_sharers(density);
    }
    density->is_blank = false;
}

/* Samples without weight may lie anywhere, so cells are clamped. Truncation then rounds down. */
static void find_cells(const skf_density *density, const skf_strip *strip, cell *restrict cells)
{
    const double per_u = density->per_u, per_v = density->per_v, middle = (double)density->width / 2;
    const double last_column = (double)density->width - 1, last_row = (double)density->height - 1;
    for (int i = 0; i < strip->count; i++) {
        double x = strip->u[i] * per_u + middle, y = strip->v[i] * per_v;
        x = x > 0 ? x : 0;
        x = x < last_column ? x : last_column;
        y = y < last_row ? y : last_row;
        cells[i] = (cell){(int32_t)x, (int32_t)y};
    }
}

/* Neighbouring channels mostly share a cell. Sums each such run in place, and returns how many there are.
 * Runs end at random, so this selects rather than branches. */
static int merge_runs(cell *cells, double *weights, int count)
{
    uint64_t previous, sum_bits = 0;
    memcpy(&previous, &cells[0], sizeof previous);
    int64_t run = 0;
    for (int i = 0; i < count; i++) {
        uint64_t current;
        memcpy(&current, &cells[i], sizeof current);
        const uint64_t continues = current == previous;
        double sum;
        sum_bits &= -continues;
        memcpy(&sum, &sum_bits, sizeof sum);
        sum += weights[i];
        memcpy(&sum_bits, &sum, sizeof sum);
        run += (int64_t)(1 - continues);
        weights[run] = sum;
        memcpy(&cells[run], &current, sizeof current);
        previous = current;
    }
    return (int)run + 1;
}

static void add_strip(const skf_density *density, skf_strip *strip, double *patch)
{
    cell cells[SKF_STRIP];
    find_cells(density, strip, cells);
    const int runs = merge_runs(cells, strip->weights, strip->count);

    /* An atomic add waits for its line alone, so fetch all of them first. */
    double *targets[SKF_STRIP];
    int far = 0;
    for (int i = 0; i < runs; i++) {
        const int64_t column = cells[i].column - density->width / 2 + PATCH_WIDTH / 2;
        if (column >= 0 && column < PATCH_WIDTH && cells[i].row < PATCH_HEIGHT)
            patch[cells[i].row * PATCH_WIDTH + column] += strip->weights[i];
        else if (strip->weights[i] > 0) {
            targets[far] = density->cells + cells[i].row * density->width + cells[i].column;
            __builtin_prefetch(targets[far], 1);
            strip->weights[far++] = strip->weights[i];
        }
    }
    for (int i = 0; i < far; i++)
        skf_add_atomically(targets[i], strip->weights[i]);
}

typedef struct counting {
    const skf_density *density;
    const skf_block *blocks;
    skf_precision precision;
} counting;

static void add_block(void *context, int64_t index, int thread)
{
    const counting *work = context;
    const skf_block *block = &work->blocks[index];
    skf_strip strip;
    for (int64_t first = 0; first < block->rows * block->channels; first += SKF_STRIP) {
        skf_strip_load(&strip, block, work->precision, first);
        skf_strip_locate(&strip, block);
        add_strip(work->density, &strip, work->density->patches + (int64_t)thread * PATCH_CELLS);
    }
}

void skf_density_add(skf_density *density, const skf_block *blocks, int64_t count, skf_precision precision)
{
    skf_pool_for(density->pool, count, add_block, &(counting){density, blocks, precision});
}

/* Moves one row of every thread's patch into the grid. Cells of a patch beyond a small grid are all 0. */
static void empty_patch_row(void *context, int64_t row, int thread)
{
    (void)thread;
    const skf_density *density = context;
    double sums[PATCH_WIDTH] = {0};
    for (int64_t patch = 0; patch < skf_pool_threads(density->pool); patch++) {
        double *cells = density->patches + patch * PATCH_CELLS + row * PATCH_WIDTH;
        for (int column = 0; column < PATCH_WIDTH; column++) {
            sums[column] += cells[column];
            cells[column] = 0;
        }
    }
    const int64_t first = row * density->width + density->width / 2 - PATCH_WIDTH / 2;
    for (int column = 0; column < PATCH_WIDTH; column++)
        if (sums[column] > 0)
            skf_add_atomically(&density->cells[first + column], sums[column]);
}

skf_status skf_density_finish(skf_density *density, int64_t *bytes_between_nodes)
{
    skf_pool_for(density->pool, PATCH_HEIGHT, empty_patch_row, density);
    wait_for_sharers(density);
    const skf_status status = skf_sum_sparse(density->team, density->holders, density->cells,
                                             density->width * density->height, bytes_between_nodes);
    wait_for_sharers(density);
    return status;
}

/* Every rank has the whole grid, so each takes a share of the rows. */
static void measure_row(void *context, int64_t row, int thread)
{
    (void)thread;
    const skf_density *density = context;
    const skf_team_layout *layout = skf_team_get_layout(density->team);
    const int64_t width = row * layout->ranks / density->height == layout->rank ? density->width : 0;
    const double *cells = density->cells + row * density->width;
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
    skf_pool_for(density->pool, density->height, measure_row, density);
    double totals[2] = {0};
    for (int64_t row = 0; row < density->height; row++)
        for (int i = 0; i < 2; i++)
            totals[i] += density->moments[row][i];
    SKF_TRY(skf_allreduce(density->team, totals, totals, 2, SKF_DOUBLE, SKF_SUM));
    *mean = totals[0] > 0 ? totals[1] / totals[0] : 0;
    return skf_ok();
}

void skf_density_look_up(const skf_density *density, const skf_strip *strip, double *restrict densities)
{
    cell cells[SKF_STRIP];
    find_cells(density, strip, cells);
    for (int i = 0; i < strip->count; i++)
        densities[i] = density->cells[cells[i].row * density->width + cells[i].column];
}
