/* Gridding. Samples are ordered by cell, and those of one cell are summed in registers before the patch is
 * touched: a vector holds part of a kernel's row, and there is one for each row. */
#ifndef SKF_GRID_KERNELS_GRID_H
#define SKF_GRID_KERNELS_GRID_H

#include "grid/kernels/batch.h"

enum {
    MOST_PLANES = 4
};

static void weigh_and_turn(batch *restrict b, const skf_geometry *restrict g, int products)
{
    const int count = padded_count(b);
    for (int i = 0; i < count; i++) {
        const pair t = turn_to_middle(b, g, i);
        const real re = b->value[0][i].re * b->weight[i], im = b->value[0][i].im * b->weight[i] * b->fold[i];
        b->value[0][i] = (pair){real_fma(re, t.re, -im * t.im), real_fma(re, t.im, im * t.re)};
    }
    if (products > 1)
        for (int i = 0; i < count; i++) {
            const pair t = turn(b->w[i] * (g->middle_depth - g->centre_depth));
            b->value[1][i] = (pair){t.re * b->weight[i], t.im * b->weight[i]};
        }
}

/* Also lists the occupied cells. */
static void order_by_cell(batch *restrict b)
{
    uint16_t next[LEFT_OUT + 1] = {0};
    const int count = b->count;
    for (int i = 0; i < count; i++)
        next[b->cell[i]]++;
    int start = 0, groups = 0;
    for (int cell = 0; cell < LEFT_OUT; cell++) {
        const int samples = next[cell];
        next[cell] = (uint16_t)start;
        start += samples;
        b->groups[groups] = (cell_group){(uint16_t)cell, (uint16_t)start};
        groups += samples > 0;
    }
    b->live = next[LEFT_OUT] = (uint16_t)start;
    for (int i = 0; i < count; i++)
        b->order[next[b->cell[i]]++] = (uint16_t)i;
    b->group_count = groups;
}

static void widen_to_batch(skf_reach *reach, const batch *b, int support)
{
    const int groups = b->group_count;
    int last_column = 0;
    for (int i = 0; i < groups; i++)
        last_column = (int)skf_max(last_column, b->groups[i].cell % SKF_TILE);
    if (groups > 0) {
        skf_widen_reach(reach, last_column, b->groups[0].cell / SKF_TILE, support);
        skf_widen_reach(reach, last_column, b->groups[groups - 1].cell / SKF_TILE, support);
    }
}

/* Sets each sample's `row` to its value times its u taps. */
static void spread_values(sample_taps *taps, const pair *values, const uint16_t *order, int count,
                          int support)
{
    for (int lane = 0; lane < 2 * support; lane += LANES)
        for (int i = 0; i < count; i++)
            vec_store(taps[i].row + lane,
                      vec_mul(vec_load(taps[i].u + lane), vec_splat_pair(&values[order[i]])));
}

/* Adds the samples from `first` to `end`, all of one cell, to one vector's width of `planes` planes. The sums
 * start from 0: equal terms, added one by one to a large sum, would all be rounded the same way. */
INLINE void add_cell(real *corner, const sample_taps *first, const sample_taps *end, int lane, int tap,
                     const int support, const int planes)
{
    const int pitch = 2 * skf_patch_pitch(support), plane_pitch = pitch * skf_patch_rows(support);
    vec sum[MOST_PLANES][SKF_MAX_SUPPORT];
    UNROLL
    for (int plane = 0; plane < planes; plane++) {
        UNROLL
        for (int row = 0; row < support; row++)
            sum[plane][row] = vec_splat(0);
    }
    do {
        vec in_plane[MOST_PLANES];
        UNROLL
        for (int plane = 0; plane < planes; plane++)
            in_plane[plane] = vec_mul(vec_load(first->row + lane), vec_splat(first->w[tap + plane]));
        UNROLL
        for (int row = 0; row < support; row++) {
            UNROLL
            for (int plane = 0; plane < planes; plane++)
                sum[plane][row] = vec_fma(in_plane[plane], vec_splat(first->v[row]), sum[plane][row]);
        }
    } while (++first < end);
    UNROLL
    for (int plane = 0; plane < planes; plane++) {
        UNROLL
        for (int row = 0; row < support; row++) {
            real *cells = corner + plane * plane_pitch + row * pitch;
            vec_store(cells, vec_add(vec_load(cells), sum[plane][row]));
        }
    }
}

/* The samples of `order` from `first` to `end`, whose taps are at hand, and the group of the first. */
typedef struct sheaf {
    const sample_taps *taps;
    const cell_group *group;
    int first, end;
} sheaf;

INLINE void add_to_planes(real *patch, sheaf s, int tap, const int support, const int planes)
{
    for (int lane = 0; lane < 2 * support; lane += LANES) {
        const cell_group *group = s.group;
        for (int first = s.first, end; first < s.end; first = end, group++) {
            const int corner = group->cell / SKF_TILE * skf_patch_pitch(support) + group->cell % SKF_TILE;
            end = group->end < s.end ? group->end : s.end;
            add_cell(patch + 2 * corner + lane, s.taps + (first - s.first), s.taps + (end - s.first), lane,
                     tap, support, planes);
        }
    }
}

/* Takes as many planes at once as the registers hold: a sum for each row, a factor for each plane, a tap. */
INLINE void add_sheaf(real *patch, const skf_job *job, sheaf s, const int support)
{
    const int most = (int)skf_max(1, skf_min(MOST_PLANES, (REGISTERS - 1) / (support + 1)));
    const int plane_pitch = 2 * skf_patch_pitch(support) * skf_patch_rows(support);
    int done = 0;
    UNROLL
    for (int planes = MOST_PLANES; planes >= 1; planes--)
        for (; planes <= most && done + planes <= job->planes; done += planes)
            add_to_planes(patch + done * plane_pitch, s, job->first_tap + done, support, planes);
}

static void add_product(const skf_job *job, int product, sheaf s)
{
    const int support = job->geometry->uv.design.support;
    pair *patch =
        (pair *)job->patch + product * job->planes * skf_patch_rows(support) * skf_patch_pitch(support);
#define ADD_SHEAF(n) add_sheaf(&patch->re, job, s, n)
    WITH_SUPPORT(support, ADD_SHEAF)
}

static skf_reach grid(const skf_job *job)
{
    const skf_geometry *g = job->geometry;
    batch *b = job->scratch;
    skf_reach reach = {.first_row = SKF_TILE};
    for (int64_t next = 0; next < job->run_count;) {
        next = gather(b, job, next, true);
        locate(b, g, false);
        weigh_and_turn(b, g, job->products);
        order_by_cell(b);
        widen_to_batch(&reach, b, g->uv.design.support);
        for (sheaf s = {b->taps, b->groups, 0, 0}; s.first < b->live; s.first = s.end) {
            s.end = (int)skf_min(s.first + SHEAF, b->live);
            while (s.group->end <= s.first)
                s.group++;
            find_taps(b, g, b->order + s.first, s.end - s.first);
            for (int product = 0; product < job->products; product++) {
                spread_values(b->taps, b->value[product], b->order + s.first, s.end - s.first,
                              g->uv.design.support);
                add_product(job, product, s);
            }
        }
    }
    return reach;
}

#endif
