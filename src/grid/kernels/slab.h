/* Gridding and degridding on a slab. A cell's planes fill a cache line, so every access is a whole, aligned
 * one. Samples are taken block by block, which keeps their cells in the nearest cache. */
#ifndef SKF_GRID_KERNELS_SLAB_H
#define SKF_GRID_KERNELS_SLAB_H

#include "grid/kernels/degrid.h"
#include "grid/kernels/grid.h"
#include "grid/kernels/subgrid.h"

/* Marks the rows that the batch's samples may reach. */
static void mark_rows(bool *has_row, const batch *b, const skf_geometry *g)
{
    const int margin = g->method.margin, reach = SLAB_BLOCK + g->uv.design.support - 1;
    for (int i = 0, last = -1; i < b->group_count; i++) {
        const int first = margin + b->groups[i].cell / SKF_TILE * SLAB_BLOCK;
        for (int row = first; first != last && row < skf_min(first + reach, SKF_SUBGRID - margin); row++)
            has_row[row] = true;
        last = first;
    }
}

/* The taps in u stand once each, as those in v do, and those of the slab in `row`. */
static void find_slab_taps(batch *b, const skf_geometry *g, const uint16_t *order, int count)
{
    find_axis_taps(b->taps, offsetof(sample_taps, u), &g->taps[SKF_V], b->z[SKF_U], order, count);
    find_axis_taps(b->taps, offsetof(sample_taps, v), &g->taps[SKF_V], b->z[SKF_V], order, count);
    find_axis_taps(b->taps, offsetof(sample_taps, row), &g->taps[SKF_W], b->z[SKF_W], order, count);
}

INLINE void add_to_layer(real *restrict corner, const sample_taps *restrict taps, const real *planes,
                         vec value, const int support)
{
    vec u[SKF_MAX_SUPPORT], in_cell[CELL / LANES];
    UNROLL
    for (int column = 0; column < support; column++)
        u[column] = vec_splat(taps->u[column]);
    UNROLL
    for (int part = 0; part < CELL / LANES; part++)
        in_cell[part] = vec_mul(value, vec_load(planes + part * LANES));
    for (int row = 0; row < support; row++, corner += ROW) {
        vec in_row[CELL / LANES];
        UNROLL
        for (int part = 0; part < CELL / LANES; part++)
            in_row[part] = vec_mul(in_cell[part], vec_splat(taps->v[row]));
        UNROLL
        for (int column = 0; column < support; column++) {
            UNROLL
            for (int part = 0; part < CELL / LANES; part++) {
                real *cell = corner + column * CELL + part * LANES;
                vec_store(cell, vec_fma(in_row[part], u[column], vec_load(cell)));
            }
        }
    }
}

INLINE void add_to_slab(real *layer, const batch *b, const pair *values, int lane, const uint16_t *order,
                        int count, const int support)
{
    for (int i = 0; i < count; i++)
        add_to_layer(layer + b->corner[order[i]] * CELL, &b->taps[i], b->taps[i].row + lane,
                     vec_splat_pair(&values[order[i]]), support);
}

INLINE vec read_layer(const real *corner, const sample_taps *taps, const real *planes, const int support)
{
    vec total = vec_splat(0);
    UNROLL
    for (int lane = 0; lane < CELL; lane += LANES) {
        vec sum[SKF_MAX_SUPPORT];
        UNROLL
        for (int column = 0; column < support; column++)
            sum[column] = vec_mul(vec_load(corner + column * CELL + lane), vec_splat(taps->v[0]));
        for (int row = 1; row < support; row++) {
            UNROLL
            for (int column = 0; column < support; column++)
                sum[column] = vec_fma(vec_load(corner + row * ROW + column * CELL + lane),
                                      vec_splat(taps->v[row]), sum[column]);
        }
        vec in_planes = vec_mul(sum[0], vec_splat(taps->u[0]));
        UNROLL
        for (int column = 1; column < support; column++)
            in_planes = vec_fma(sum[column], vec_splat(taps->u[column]), in_planes);
        total = vec_fma(in_planes, vec_load(planes + lane), total);
    }
    return total;
}

INLINE pair read_sample(const batch *b, const real *cells, int layers, const uint16_t *order, int i,
                        const int support)
{
    vec sum = vec_splat(0);
    for (int layer = 0; layer < layers; layer++)
        sum = vec_add(sum, read_layer(cells + layer * LAYER + b->corner[order[i]] * CELL, &b->taps[i],
                                      b->taps[i].row + layer * CELL, support));
    return vec_sum_pairs(sum);
}

INLINE void read_slab(batch *b, const real *cells, int layers, const uint16_t *order, int count,
                      const int support)
{
    for (int i = 0; i < count; i++)
        b->value[0][order[i]] = read_sample(b, cells, layers, order, i, support);
}

/* Makes the rows of a slab that a batch reaches from a coarse image. That is transformed along columns for
 * the first batch, and if no other follows, only those rows are written. */
static void fill_rows(slab *s, real *cells, const pair *image, const batch *b, const skf_geometry *g,
                      bool is_first, bool is_last)
{
    bool wanted[SKF_SUBGRID] = {0};
    mark_rows(wanted, b, g);
    if (is_first) {
        bool written[SKF_SUBGRID];
        for (int row = 0; row < SKF_SUBGRID; row++)
            written[row] =
                wanted[row] || (!is_last && row >= g->method.margin && row < SKF_SUBGRID - g->method.margin);
        image_to_slab(s, cells, image, written);
    }
    for (int row = 0; row < SKF_SUBGRID; row++) {
        if (wanted[row] && !s->has_row[row])
            transform_row(s, cells, row, s->backwards);
        s->has_row[row] |= wanted[row];
    }
}

static void degrid_slab(const skf_job *job)
{
    const skf_geometry *g = job->geometry;
    batch *b = job->scratch;
    slab s;
    open_slab(&s, job);
    for (int64_t next = 0; next < job->run_count;) {
        const bool is_first = next == 0;
        next = gather(b, job, next, false);
        locate(b, g, true);
        order_by_cell(b);
        fill_rows(&s, job->patch, job->image, b, g, is_first, next == job->run_count);
        for (int first = 0; first < b->live; first += SHEAF) {
            const int count = (int)skf_min(SHEAF, b->live - first);
            find_slab_taps(b, g, b->order + first, count);
#define READ_SLAB(support) read_slab(b, job->patch, s.layers, b->order + first, count, support)
            WITH_SUPPORT(g->uv.design.support, READ_SLAB)
        }
        turn_back_and_deliver(b, job);
    }
}

/* Degrids and grids with the same taps. A sample is added while the next is read, so that the stores of the
 * one overlap the arithmetic of the other. The prediction already has the phase that gridding wants. */
INLINE void read_and_add(real *cells, const batch *b, const skf_job *job, int layers, const uint16_t *order,
                         int count, const int support)
{
    pair next = read_sample(b, job->model_slab, layers, order, 0, support);
    for (int i = 0; i < count; i++) {
        const real factor = (real)job->factor * b->weight[order[i]];
        const vec value =
            vec_fma(vec_splat_pair(&next), vec_splat(factor), vec_splat_pair(&b->value[0][order[i]]));
        if (i + 1 < count)
            next = read_sample(b, job->model_slab, layers, order, i + 1, support);
        for (int layer = 0; layer < layers; layer++)
            add_to_layer(cells + layer * LAYER + b->corner[order[i]] * CELL, &b->taps[i],
                         b->taps[i].row + layer * CELL, value, support);
    }
}

/* Adds what a block's samples reach of each product from one set of slabs to another, and zeroes it. */
static void move_block(real *to, real *from, const skf_job *job, int block)
{
    const int margin = job->geometry->method.margin,
              reach = SLAB_BLOCK + job->geometry->uv.design.support - 1;
    const int top = margin + block / SKF_TILE * SLAB_BLOCK, left = margin + block % SKF_TILE * SLAB_BLOCK;
    const int bottom = (int)skf_min(top + reach, SKF_SUBGRID),
              right = (int)skf_min(left + reach, SKF_SUBGRID);
    for (int layer = 0; layer < job->products * skf_slab_layers(job->geometry); layer++)
        for (int row = layer * LAYER + top * ROW; row < layer * LAYER + bottom * ROW; row += ROW)
            for (int at = row + left * CELL; at < row + right * CELL; at += LANES) {
                vec_store(to + at, vec_add(vec_load(to + at), vec_load(from + at)));
                vec_store(from + at, vec_splat(0));
            }
}

/* Equal terms, added one by one to a large sum, would all be rounded the same way. So in single precision a
 * block's sums are put aside after this many samples, and start again from 0. */
enum {
    LONGEST_SUM = 256
};

static void grid_slab(const skf_job *job)
{
    const skf_geometry *g = job->geometry;
    batch *b = job->scratch;
    slab s;
    open_slab(&s, job);
    slab of_model = s;
    real *cells = job->patch, *aside = cells + job->products * s.layers * LAYER;
    uint32_t added[SKF_TILE_CELLS] = {0};
    for (int64_t next = 0; next < job->run_count;) {
        const bool is_first = next == 0, is_modelled = next < job->modelled_runs;
        next = gather(b, job, next, true);
        locate(b, g, true);
        weigh_and_turn(b, g, job->products);
        order_by_cell(b);
        mark_rows(s.has_row, b, g);
        if (is_modelled)
            fill_rows(&of_model, job->model_slab, job->model, b, g, is_first, next == job->modelled_runs);
        for (int first = 0; first < b->live; first += SHEAF) {
            const uint16_t *order = b->order + first;
            const int count = (int)skf_min(SHEAF, b->live - first);
            find_slab_taps(b, g, order, count);
            if (is_modelled) {
#define READ_AND_ADD(support) read_and_add(cells, b, job, s.layers, order, count, support)
                WITH_SUPPORT(g->uv.design.support, READ_AND_ADD)
            }
            for (int layer = 0; layer < job->products * s.layers && !is_modelled; layer++) {
#define ADD_TO_SLAB(support)                                                                                 \
    add_to_slab(cells + layer * LAYER, b, b->value[layer / s.layers], layer % s.layers * CELL, order, count, \
                support)
                WITH_SUPPORT(g->uv.design.support, ADD_TO_SLAB)
            }
            for (int i = 0; i < count && !SKF_DOUBLE; i++)
                if (++added[b->cell[order[i]]] % LONGEST_SUM == 0)
                    move_block(aside, cells, job, b->cell[order[i]]);
        }
    }
    for (int block = 0; block < SKF_TILE_CELLS; block++)
        if (added[block] >= LONGEST_SUM)
            move_block(cells, aside, job, block);
    for (int product = 0; product < job->products; product++)
        slab_to_image(&s, cells + product * s.layers * LAYER,
                      (pair *)job->image + product * SKF_SUBGRID_CELLS);
}

#endif
