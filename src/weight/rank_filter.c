/* Along each axis a window is the end of one block of its own length and the start of the next, so its sum
 * takes three additions whatever its size. A sliding sum would be as quick, but would lose all its digits to
 * the very outliers that are sought. */
#include "weight/rank_filter.h"

#include <stdlib.h>

#include "runtime/numbers.h"

enum {
    USUAL_SIZE = 16,
    TILE_WIDTH = 128 /* at least; a tile is one window high */
};

/* Of the weights that are not 0. */
typedef struct total {
    double sum, count;
} total;

typedef struct change {
    double *cell, density;
} change;

/* One thread's. Changes wait until all threads of the group have read the grid. */
typedef struct workspace {
    total *lines;  /* [side + 2][width + side] */
    double *cells; /* [width + side], unpacked */
    change *changes;
    int64_t count, room;
    bool has_failed;
} workspace;

typedef struct filter {
    const skf_weight_rule *rule;
    double level;
    int64_t side, width; /* of a window; and of a tile, which is a multiple of that */
    workspace *workspaces;
} filter;

static total plus(total a, total b)
{
    return (total){a.sum + b.sum, a.count + b.count};
}

static const double *read_cells(const skf_uv_cells *grid, int64_t y, int64_t left, int64_t right,
                                workspace *own)
{
    if (!grid->words)
        return grid->densities + y * grid->width + left;
    for (int64_t x = left; x < right; x++)
        own->cells[x - left] = grid->densities[skf_place_of_cell(grid, y, x)];
    return own->cells;
}

static bool is_empty(const skf_uv_cells *grid, int64_t left, int64_t right, int64_t top, int64_t bottom,
                     workspace *own)
{
    for (int64_t y = top; y < bottom; y++) {
        const double *cells = read_cells(grid, y, left, right, own);
        /* All are 0 if the first is, and each equals the next. */
        if (cells[0] != 0 ||
            memcmp((const char *)cells, cells + 1, (size_t)(right - left - 1) * sizeof *cells) != 0)
            return false;
    }
    return true;
}

/* Adds the weights of `length` cells of row `y`, as far as they lie on the grid. */
static void add_row(const skf_weight_rule *rule, int64_t y, int64_t left, int64_t length,
                    total *restrict line, workspace *own)
{
    const skf_uv_cells *grid = rule->cells;
    if (y < 0 || y >= grid->height)
        return;
    const int64_t first = skf_max(left, 0), end = skf_min(left + length, grid->width);
    const double *cells = read_cells(grid, y, first, end, own), offset = rule->offset, slope = rule->slope;
    for (int64_t x = first; x < end; x++) {
        const double divisor = offset + slope * cells[x - first], counts = divisor > 0 ? 1 : 0;
        line[x - left].sum += counts / (divisor + (1 - counts));
        line[x - left].count += counts;
    }
}

static void note_change(const skf_uv_cells *grid, workspace *own, int64_t place, double density)
{
    if (grid->words && place == 0) /* no sample lies there */
        return;
    if (own->count == own->room) {
        change *more =
            own->has_failed ? NULL : realloc(own->changes, (size_t)(2 * own->room + 256) * sizeof *more);
        own->has_failed = !more;
        if (!more)
            return;
        own->changes = more;
        own->room = 2 * own->room + 256;
    }
    own->changes[own->count++] = (change){grid->densities + place, density};
}

/* The column of the windows that starts half a window left of cells[x] sums to upper[x] + lower[x]. */
static void filter_row(const filter *job, int64_t y, int64_t left, int64_t count, const total *upper,
                       const total *lower, workspace *own)
{
    const skf_uv_cells *grid = job->rule->cells;
    const double *cells = read_cells(grid, y, left, left + count, own);
    const double offset = job->rule->offset, slope = job->rule->slope;
    const int64_t side = job->side;
    total *ends = own->lines + (side + 1) * (job->width + side);
    for (int64_t first = 0; first < count; first += side) {
        total sum = {0};
        for (int64_t x = first + side - 1; x >= first; x--)
            ends[x] = sum = plus(sum, plus(upper[x], lower[x]));
        sum = (total){0};
        for (int64_t x = first; x < skf_min(first + side, count); x++) {
            const total window = plus(ends[x], sum);
            const double divisor = offset + slope * cells[x], limit = job->level * window.sum;
            if ((divisor * limit < window.count) & (divisor > 0))
                note_change(grid, own, skf_place_of_cell(grid, y, left + x),
                            (window.count / limit - offset) / slope);
            sum = plus(sum, plus(upper[x + side], lower[x + side]));
        }
    }
}

static void filter_tile(void *context, int64_t index, int thread)
{
    const filter *job = context;
    const skf_uv_cells *grid = job->rule->cells;
    const int64_t side = job->side, half = side / 2, length = job->width + side;
    const int64_t across = skf_divide_up(grid->width, job->width);
    const int64_t left = index % across * job->width, right = skf_min(left + job->width, grid->width);
    const int64_t top = index / across * side, bottom = skf_min(top + side, grid->height);
    workspace *own = &job->workspaces[thread];
    if (is_empty(grid, left, right, top, bottom, own))
        return;

    /* Line i sums the rows from top + i - half up to top + half, and the last line those from there on. */
    total *lines = own->lines, *lower = memset(lines + side * length, 0, (size_t)length * sizeof *lines);
    for (int64_t i = side - 1; i >= 0; i--) {
        memcpy(lines + i * length, lines + (i + 1) * length, (size_t)length * sizeof *lines);
        add_row(job->rule, top + i - half, left - half, length, lines + i * length, own);
    }
    for (int64_t y = top; y < bottom; y++) {
        filter_row(job, y, left, right - left, lines + (y - top) * length, lower, own);
        add_row(job->rule, y + half, left - half, length, lower, own);
    }
}

skf_status skf_rank_filter(skf_group *group, const skf_weight_rule *rule, double level, int size)
{
    const int threads = skf_pool_threads(group->context->pool);
    const int64_t side = size ? size - size % 2 : USUAL_SIZE, width = skf_round_up(TILE_WIDTH, side);
    const int64_t totals = (side + 3) * (width + side);
    filter job = {rule, level, side, width, skf_alloc(threads, sizeof *job.workspaces)};
    total *lines = skf_alloc(threads * totals, sizeof *lines);
    skf_status status = skf_agree_on_memory(group->context, job.workspaces && lines, "the rank filter");
    if (status.code == SKF_OK && rule->slope > 0) {
        for (int i = 0; i < threads; i++)
            job.workspaces[i] =
                (workspace){lines + i * totals, .cells = (double *)(lines + (i + 1) * totals - width - side)};
        skf_group_for(group,
                      skf_divide_up(rule->cells->width, width) * skf_divide_up(rule->cells->height, side),
                      filter_tile, &job);
        bool is_whole = true;
        for (const workspace *own = job.workspaces; own < job.workspaces + threads; own++) {
            for (int64_t i = 0; i < own->count; i++)
                *own->changes[i].cell = own->changes[i].density;
            is_whole &= !own->has_failed;
            free(own->changes);
        }
        skf_group_barrier(group);
        status = skf_agree_on_memory(group->context, is_whole, "the rank filter");
    }
    skf_free(lines);
    skf_free(job.workspaces);
    return status;
}
