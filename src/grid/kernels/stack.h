/* Stacking. Samples are ordered by cell, and those of one cell are summed in registers before the patch is
 * touched: a vector holds part of a stencil's row, and there is one for each row. */
#ifndef SKF_GRID_KERNELS_STACK_H
#define SKF_GRID_KERNELS_STACK_H

#include "grid/kernels/batch.h"

static void weigh_and_turn(batch *restrict b, const skf_geometry *restrict g, int layers)
{
    const int count = padded_count(b);
    for (int i = 0; i < count; i++) {
        const pair t = turn_to_middle(b, g, i);
        const real re = b->value[0][i].re * b->weight[i], im = b->value[0][i].im * b->weight[i] * b->fold[i];
        b->value[0][i] = (pair){real_fma(re, t.re, -im * t.im), real_fma(re, t.im, im * t.re)};
    }
    if (layers > 1)
        for (int i = 0; i < count; i++) {
            const pair t = turn(b->w[i] * (g->middle_depth - g->centre_depth));
            b->value[1][i] = (pair){t.re * b->weight[i], t.im * b->weight[i]};
        }
}

static void order_by_cell(batch *restrict b)
{
    uint16_t next[LEFT_OUT + 1] = {0};
    for (int i = 0; i < b->count; i++)
        next[b->cell[i]]++;
    for (int cell = 0, start = 0; cell <= LEFT_OUT; cell++) {
        const int count = next[cell];
        next[cell] = (uint16_t)start;
        start += count;
    }
    b->live = next[LEFT_OUT];
    for (int i = 0; i < b->count; i++)
        b->order[next[b->cell[i]]++] = (uint16_t)i;
}

/* Adds `count` samples of one cell to one layer, whose stencil starts at `corner`. */
INLINE void add_cell(real *corner, const skf_job *job, const sample_taps *taps, const pair *values,
                     const uint16_t *order, int count, const int support)
{
    const int pitch = 2 * skf_patch_pitch(support);
    for (int plane = 0; plane < job->planes; plane++, corner += pitch * skf_patch_rows(support))
        for (int lane = 0; lane < 2 * support; lane += LANES) {
            vec sum[SKF_MAX_SUPPORT];
            UNROLL
            for (int row = 0; row < support; row++)
                sum[row] = vec_load(corner + row * pitch + lane);
            int i = 0;
            do {
                const vec along_u = vec_mul(vec_load(taps[i].u + lane), vec_splat_pair(&values[order[i]]));
                const vec in_plane = vec_mul(along_u, vec_splat(taps[i].w[job->first_tap + plane]));
                UNROLL
                for (int row = 0; row < support; row++)
                    sum[row] = vec_fma(in_plane, vec_splat(taps[i].v[row]), sum[row]);
            } while (++i < count);
            UNROLL
            for (int row = 0; row < support; row++)
                vec_store(corner + row * pitch + lane, sum[row]);
        }
}

INLINE void add_sheaf(const batch *b, const skf_job *shared_job, const uint16_t *order, int count,
                      skf_reach *reach, const int support)
{
    const skf_job job = *shared_job; /* a copy that stores to the patch cannot change */
    const int pitch = skf_patch_pitch(support), layer_cells = job.planes * skf_patch_rows(support) * pitch;
    for (int first = 0, end = 0; first < count; first = end) {
        const int cell = b->cell[order[first]], row = cell / SKF_TILE, column = cell % SKF_TILE;
        while (++end < count && b->cell[order[end]] == cell)
            ;
        pair *corner = (pair *)job.patch + row * pitch + column;
        for (int layer = 0; layer < job.layers; layer++, corner += layer_cells)
            add_cell(&corner->re, &job, b->taps + first, b->value[layer], order + first, end - first,
                     support);
        skf_widen_reach(reach, column, row, support);
    }
}

static skf_reach stack(const skf_job *job)
{
    const skf_geometry *g = job->geometry;
    batch *b = job->scratch;
    skf_reach reach = {.first_row = SKF_TILE};
    for (int64_t next = 0; next < job->run_count;) {
        next = gather(b, job, next, true);
        locate(b, g);
        weigh_and_turn(b, g, job->layers);
        order_by_cell(b);
        for (int first = 0; first < b->live; first += SHEAF) {
            const int count = (int)skf_min(SHEAF, b->live - first);
            find_taps(b, g, b->order + first, count);
#define ADD_SHEAF(support) add_sheaf(b, job, b->order + first, count, &reach, support)
            WITH_SUPPORT(g->uv.design.support, ADD_SHEAF)
        }
    }
    return reach;
}

#endif
