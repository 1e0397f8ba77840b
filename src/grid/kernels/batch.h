/* The first half of gridding and degridding: turns runs into arrays by sample, and finds their taps. */
#ifndef SKF_GRID_KERNELS_BATCH_H
#define SKF_GRID_KERNELS_BATCH_H

#include <stddef.h>
#include <string.h>

#include "grid/kernels/lanes.h"

enum {
    BATCH = 2048,
    /* Whole vectors and groups may run past the last sample. Keeps the arrays off each other's cache sets. */
    ROOM = BATCH + 16,
    LEFT_OUT = SKF_TILE_CELLS, /* the cell of a sample of weight 0 */
    PREFETCH_RUNS = 12,
    SLAB_BLOCK = SKF_SUBGRID / SKF_TILE, /* cells a side that count as one in ordering a slab's samples */
    SHEAF = 32,                          /* samples whose taps are held at once */
    IN_FLIGHT = 8, /* polynomials evaluated side by side, to hide the latency of Horner's rule */
};

typedef struct sample_taps {
    alignas(64) real u[2 * SKF_MAX_SUPPORT];
    real v[SKF_MAX_SUPPORT], w[SKF_MAX_SUPPORT];
    real row[2 * SKF_MAX_SUPPORT]; /* gridding: the value times u */
} sample_taps;

/* The samples of one cell, which end at `end` in the order by cell. */
typedef struct cell_group {
    uint16_t cell, end;
} cell_group;

typedef struct batch {
    sample_taps taps[SHEAF];
    double u[ROOM], v[ROOM], w[ROOM];
    pair *target[ROOM];
    pair value[SKF_MAX_PRODUCTS][ROOM];
    real weight[ROOM], fold[ROOM], z[3][ROOM];
    int cell[ROOM];       /* row * SKF_TILE + column of the kernel's first cell */
    int corner[ROOM];     /* the same in a slab, whose `cell` is a block */
    uint16_t order[ROOM]; /* the samples that are not left out */
    cell_group groups[SKF_TILE_CELLS];
    int count, live, group_count;
} batch;
_Static_assert(sizeof(batch) <= SKF_KERNEL_SCRATCH, "a batch must fit the scratch space");

INLINE void prefetch_run(const skf_job *job, const skf_run *run)
{
    const skf_block *block = &job->blocks[run->block];
    const int64_t first = run->row * block->channels + run->channel, step = 64 / sizeof(pair);
    __builtin_prefetch(block->uvw + 3 * (int64_t)run->row);
    __builtin_prefetch(block->uvw + 3 * (int64_t)run->row + 2);
    const int64_t end =
        skf_min(first + skf_round_up(run->count, SKF_RUN_GROUP) + step - 1, block->rows * block->channels);
    for (int64_t sample = first; sample < end; sample += step) {
        if (job->values[run->block])
            __builtin_prefetch((const pair *)job->values[run->block] + sample, 0, 2);
        if (block->weights)
            __builtin_prefetch((const real *)block->weights + sample, 0, 2);
    }
    if (block->mask)
        __builtin_prefetch(block->mask + first, 0, 2);
}

/* Copies `width` samples, a constant, so that each loop here is a few vector moves. */
INLINE void copy_group(batch *restrict b, int at, const skf_block *block, const skf_baseline *baseline,
                       const double *restrict hz, pair *values, int64_t first, int width, bool gridding)
{
    for (int i = 0; i < width; i++) {
        b->u[at + i] = baseline->u * hz[i];
        b->v[at + i] = baseline->v * hz[i];
        b->w[at + i] = baseline->w * hz[i];
        b->fold[at + i] = (real)baseline->fold;
        b->weight[at + i] = 1;
    }
    if (gridding && !values)
        memset(&b->value[0][at], 0, width * sizeof(pair));
    else if (gridding)
        memcpy(&b->value[0][at], values + first, width * sizeof(pair));
    else
        for (int i = 0; i < width; i++)
            b->target[at + i] = values + first + i;
    if (block->weights)
        memcpy(&b->weight[at], (const real *)block->weights + first, width * sizeof(real));
    if (block->mask)
        for (int i = 0; i < width; i++)
            b->weight[at + i] = block->mask[first + i] ? b->weight[at + i] : 0;
}

/* Fills the batch from the job's runs, starting at `next`, and returns the first run left over. Modelled
 * runs are not mixed with others. */
INLINE int64_t gather(batch *restrict b, const skf_job *job, int64_t next, bool gridding)
{
    const skf_fov fov = job->geometry->fov;
    const int64_t end = next < job->modelled_runs ? job->modelled_runs : job->run_count;
    int count = 0;
    for (; next < end && count + job->runs[next].count <= BATCH; next++) {
        if (next + PREFETCH_RUNS < job->runs_readable)
            prefetch_run(job, &job->runs[next + PREFETCH_RUNS]);
        const skf_run run = job->runs[next];
        const skf_block *block = &job->blocks[run.block];
        const skf_baseline baseline = skf_baseline_of(&fov, block, run.row);
        const double *hz = block->frequencies + run.channel;
        const int64_t first = run.row * block->channels + run.channel;
        pair *values = job->values[run.block];
        /* What a group copies beyond the run, the next run overwrites. */
        if (first + run.count + SKF_RUN_GROUP <= block->rows * block->channels)
            for (int i = 0; i < run.count; i += SKF_RUN_GROUP)
                copy_group(b, count + i, block, &baseline, hz + i, values, first + i, SKF_RUN_GROUP,
                           gridding);
        else
            for (int i = 0; i < run.count; i++)
                copy_group(b, count + i, block, &baseline, hz + i, values, first + i, 1, gridding);
        count += run.count;
    }
    b->count = count;
    return next;
}

/* Loops over this many samples need no scalar tail. The extra ones are stale, and harmless. */
INLINE int padded_count(const batch *b)
{
    return (b->count + 15) & ~15;
}

INLINE void locate(batch *restrict b, const skf_geometry *restrict g, const bool in_slab)
{
    const int count = padded_count(b);
    for (int i = 0; i < count; i++) {
        const skf_place u = skf_place_on_axis(g, SKF_U, b->u[i]), v = skf_place_on_axis(g, SKF_V, b->v[i]);
        b->z[SKF_U][i] = (real)u.z;
        b->z[SKF_V][i] = (real)v.z;
        b->z[SKF_W][i] = (real)skf_place_in_levels(g, b->w[i]).z;
        int cell = (v.first & (SKF_TILE - 1)) * SKF_TILE + (u.first & (SKF_TILE - 1));
        if (in_slab) {
            const unsigned row = v.first - skf_bin_of(g, v.first) * g->bin,
                           column = u.first - skf_bin_of(g, u.first) * g->bin;
            b->corner[i] = (row + g->method.margin) * SKF_SLAB_PITCH + column + g->method.margin;
            cell = row / SLAB_BLOCK * SKF_TILE + column / SLAB_BLOCK;
        }
        b->cell[i] = b->weight[i] != 0 ? cell : LEFT_OUT;
    }
}

INLINE pair turn_to_middle(const batch *b, const skf_geometry *g, int i)
{
    return turn(
        fma(b->u[i], g->fov.centre[SKF_U], fma(b->v[i], g->fov.centre[SKF_V], b->w[i] * g->middle_depth)));
}

/* Sets taps[i] of one axis for the samples order[i]. `offset` is that axis's place in sample_taps. */
INLINE void find_axis_taps(sample_taps *taps, size_t offset, const skf_tap_table *table, const real *z,
                           const uint16_t *order, int count)
{
    const real(*terms)[2 * SKF_MAX_SUPPORT] = table->BY_PRECISION(in_float, in_double);
    for (int first = 0; first < count; first += IN_FLIGHT)
        for (int lane = 0; lane < table->width; lane += LANES) {
            vec at[IN_FLIGHT], sum[IN_FLIGHT];
            UNROLL
            for (int i = 0; i < IN_FLIGHT; i++) {
                at[i] = vec_splat(z[order[first + i]]);
                sum[i] = vec_load(&terms[0][lane]);
            }
            for (int k = 1; k < table->terms; k++) {
                const vec term = vec_load(&terms[k][lane]);
                UNROLL
                for (int i = 0; i < IN_FLIGHT; i++)
                    sum[i] = vec_fma(sum[i], at[i], term);
            }
            UNROLL
            for (int i = 0; i < IN_FLIGHT; i++)
                vec_store((real *)((char *)&taps[first + i] + offset) + lane, sum[i]);
        }
}

static void find_taps(batch *b, const skf_geometry *g, const uint16_t *order, int count)
{
    find_axis_taps(b->taps, offsetof(sample_taps, u), &g->taps[SKF_U], b->z[SKF_U], order, count);
    find_axis_taps(b->taps, offsetof(sample_taps, v), &g->taps[SKF_V], b->z[SKF_V], order, count);
    find_axis_taps(b->taps, offsetof(sample_taps, w), &g->taps[SKF_W], b->z[SKF_W], order, count);
}

/* Runs `call(N)` with the support as the constant N, so that a kernel's rows can stay in registers. */
#define SUPPORT_CASE(call, n)                                                                                \
    case n:                                                                                                  \
        call(n);                                                                                             \
        break
#define WITH_SUPPORT(support, call)                                                                          \
    switch (support) {                                                                                       \
        SUPPORT_CASE(call, 2);                                                                               \
        SUPPORT_CASE(call, 3);                                                                               \
        SUPPORT_CASE(call, 4);                                                                               \
        SUPPORT_CASE(call, 5);                                                                               \
        SUPPORT_CASE(call, 6);                                                                               \
        SUPPORT_CASE(call, 7);                                                                               \
        SUPPORT_CASE(call, 8);                                                                               \
        SUPPORT_CASE(call, 9);                                                                               \
        SUPPORT_CASE(call, 10);                                                                              \
        SUPPORT_CASE(call, 11);                                                                              \
        SUPPORT_CASE(call, 12);                                                                              \
        SUPPORT_CASE(call, 13);                                                                              \
        SUPPORT_CASE(call, 14);                                                                              \
        SUPPORT_CASE(call, 15);                                                                              \
        SUPPORT_CASE(call, 16);                                                                              \
    }

#endif
