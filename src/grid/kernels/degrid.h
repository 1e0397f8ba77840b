/* Degridding: each sample reads its kernel from the patch. Nothing is stored there, so order is no matter.
 */
#ifndef SKF_GRID_KERNELS_DEGRID_H
#define SKF_GRID_KERNELS_DEGRID_H

#include "grid/kernels/batch.h"

static void list_live(batch *restrict b)
{
    int live = 0;
    for (int i = 0; i < b->count; i++) {
        b->order[live] = (uint16_t)i;
        live += b->cell[i] != LEFT_OUT;
    }
    b->live = live;
}

INLINE pair read_kernel(const real *corner, const skf_job *job, const sample_taps *taps, const int support)
{
    const int pitch = 2 * skf_patch_pitch(support);
    vec total = vec_splat(0);
    for (int lane = 0; lane < 2 * support; lane += LANES) {
        vec sum[SKF_MAX_SUPPORT];
        const real *cells = corner + lane;
        vec tap = vec_splat(taps->w[job->first_tap]);
        UNROLL
        for (int row = 0; row < support; row++)
            sum[row] = vec_mul(vec_load(cells + row * pitch), tap);
        for (int plane = 1; plane < job->planes; plane++) {
            cells += pitch * skf_patch_rows(support);
            tap = vec_splat(taps->w[job->first_tap + plane]);
            UNROLL
            for (int row = 0; row < support; row++)
                sum[row] = vec_fma(vec_load(cells + row * pitch), tap, sum[row]);
        }
        vec column = vec_mul(sum[0], vec_splat(taps->v[0]));
        UNROLL
        for (int row = 1; row < support; row++)
            column = vec_fma(sum[row], vec_splat(taps->v[row]), column);
        total = vec_fma(column, vec_load(taps->u + lane), total);
    }
    return vec_sum_pairs(total);
}

INLINE void read_sheaf(batch *b, const skf_job *job, const uint16_t *order, int count, const int support)
{
    for (int i = 0; i < count; i++) {
        const int cell = b->cell[order[i]];
        const pair *corner =
            (const pair *)job->patch + cell / SKF_TILE * skf_patch_pitch(support) + cell % SKF_TILE;
        b->value[0][order[i]] = read_kernel(&corner->re, job, &b->taps[i], support);
    }
}

static void turn_back_and_deliver(batch *restrict b, const skf_job *job)
{
    const skf_geometry *restrict g = job->geometry;
    const int count = padded_count(b);
    const real by_weight = job->weighted ? (real)job->factor : 0, fixed = (real)job->factor - by_weight;
    for (int i = 0; i < count; i++) {
        const pair t = turn_to_middle(b, g, i);
        const real factor = real_fma(by_weight, b->weight[i], fixed);
        const real re = b->value[0][i].re * factor, im = b->value[0][i].im * factor;
        b->value[1][i] = (pair){real_fma(re, t.re, im * t.im), real_fma(im, t.re, -re * t.im) * b->fold[i]};
    }
    for (int k = 0; k < b->live; k++) {
        const pair value = b->value[1][b->order[k]];
        pair *target = b->target[b->order[k]];
        *target = (pair){target->re + value.re, target->im + value.im};
    }
}

static void degrid(const skf_job *job)
{
    const skf_geometry *g = job->geometry;
    batch *b = job->scratch;
    for (int64_t next = 0; next < job->run_count;) {
        next = gather(b, job, next, false);
        locate(b, g, false);
        list_live(b);
        for (int first = 0; first < b->live; first += SHEAF) {
            const int count = (int)skf_min(SHEAF, b->live - first);
            find_taps(b, g, b->order + first, count);
#define READ_SHEAF(support) read_sheaf(b, job, b->order + first, count, support)
            WITH_SUPPORT(g->uv.design.support, READ_SHEAF)
        }
        turn_back_and_deliver(b, job);
    }
}

#endif
