/* Gridding and degridding through a window of registers, after Romein (2012).
 *
 * A group of 32 threads holds 8 x 8 cells of 8 planes, and follows samples that are sorted by cell. A thread
 * has the two neighbouring cells whose coordinates are its own modulo 8. So when the window moves on, most
 * threads keep theirs, and only the others touch memory. The window starts at even cells, so that a thread's
 * two lie in one tile and one wide access. Kernels that are wider or deeper go through it slice by slice.
 *
 * The threads take turns at two tasks: each prepares one sample, and then all meet each of those samples. */

#define WINDOW SKF_GPU_WINDOW
#define LANES 32

typedef struct ALIGNED(16) eight {
    real of[WINDOW];
} eight;

/* The taps along u and v lie by their cell modulo 8. */
typedef struct ALIGNED(16) prepared {
    twins along_v[WINDOW / 2]; /* times the value, in gridding */
    eight along_w;
    real along_u[WINDOW];
    int64_t corner; /* the window's first cell, as by pack() */
} prepared;

typedef struct slice {
    int u, v, w; /* in windows */
    int planes;
} slice;

/* A sheet is a sample's first plane, or its slab. */
FUNCTION int64_t pack(int sheet, int u, int v)
{
    return (int64_t)sheet << 42 | (int64_t)u << 21 | v;
}

FUNCTION int unpack(int64_t cell, int shift)
{
    return (int)(cell >> shift) & ((1 << 21) - 1);
}

/* Rounding a kernel's start down to an even cell may cost it one. */
FUNCTION int slices_across(const skf_gpu_sample_scalars g)
{
    return g.support_uv / WINDOW + 1;
}

FUNCTION int count_slices(const skf_gpu_sample_scalars g)
{
    return slices_across(g) * slices_across(g) * ((g.support_w + WINDOW - 1) / WINDOW);
}

FUNCTION slice find_slice(const skf_gpu_sample_scalars g, int index)
{
    const int across = slices_across(g), w = index / (across * across), left = g.support_w - w * WINDOW;
    const slice found = {index / across % across, index % across, w, left < WINDOW ? left : WINDOW};
    return found;
}

/* Sums Chebyshev polynomials, whose terms do not cancel as a slab's powers of z would. */
FUNCTION eight evaluate_taps(GLOBAL const eight *polynomials, int terms, real z)
{
    eight taps = polynomials[0];
    real last = 1, current = z;
    for (int term = 1; term < terms; term++) {
        const eight factors = polynomials[term];
        UNROLL
        for (int t = 0; t < WINDOW; t++)
            taps.of[t] += factors.of[t] * current;
        const real next = 2 * z * current - last;
        last = current;
        current = next;
    }
    return taps;
}

/* `polynomials` is [slice][first cell modulo 2][term] for u and v, and then [slice][term] for w. */
FUNCTION eight taps_across(const skf_gpu_sample_scalars g, GLOBAL const eight *polynomials, int part,
                           const place at)
{
    return evaluate_taps(polynomials + (2 * part + at.first % 2) * g.terms_uv, g.terms_uv, at.z);
}

/* With towers, `map` is that of the buckets. */
FUNCTION void prepare(LOCAL prepared *out, const skf_gpu_sample_scalars g, GLOBAL const eight *polynomials,
                      GLOBAL const skf_gpu_map_word *map, const slice part, const sample s, real2 value)
{
    place u = place_in_u(g, s), v = place_in_v(g, s);
    const place w = place_in_w(g, s);
    int sheet = w.first + part.w * WINDOW;
    if (g.has_towers) {
        sheet = find_bucket(map, key_of(g, u.first, v.first, w.first)) - g.first_bucket;
        u.first = u.first % g.bin + g.margin;
        v.first = v.first % g.bin + g.margin;
    }
    const int corner_u = (u.first & ~1) + part.u * WINDOW, corner_v = (v.first & ~1) + part.v * WINDOW;
    out->corner = pack(sheet, corner_u, corner_v);
    out->along_w =
        evaluate_taps(polynomials + 2 * SKF_GPU_UV_SLICES * g.terms_uv + part.w * g.terms_w, g.terms_w, w.z);

    eight taps = taps_across(g, polynomials, part.u, u);
    UNROLL
    for (int t = 0; t < WINDOW; t++)
        out->along_u[(corner_u + t) & (WINDOW - 1)] = taps.of[t];
    taps = taps_across(g, polynomials, part.v, v);
    UNROLL
    for (int t = 0; t < WINDOW; t += 2) {
        const twins both = {{scaled(taps.of[t], value), scaled(taps.of[t + 1], value)}};
        out->along_v[((corner_v + t) & (WINDOW - 1)) / 2] = both;
    }
}

FUNCTION int own_u(void)
{
    return thread_index() / (WINDOW / 2);
}

FUNCTION int own_twins(void)
{
    return thread_index() % (WINDOW / 2);
}

/* The first of the calling thread's two cells, in the window that starts at `corner`. */
FUNCTION int64_t own_cell(int64_t corner)
{
    return corner + pack(0, (own_u() - unpack(corner, 21)) & (WINDOW - 1),
                         (2 * own_twins() - (int)(corner & 7)) & (WINDOW - 1));
}

/* Its index in the slice's first plane of its slab, or -1 if it lies beyond the subgrid. */
FUNCTION int64_t find_in_slabs(const skf_gpu_sample_scalars g, const slice part, int64_t cell)
{
    const int plane = unpack(cell, 42) * g.support_w + part.w * WINDOW, u = unpack(cell, 21),
              v = unpack(cell, 0);
    return u < SUBGRID && v < SUBGRID ? (plane * SUBGRID + u) * SUBGRID + v : -1;
}

FUNCTION ring_cursor start_at(const skf_gpu_sample_scalars g, GLOBAL const skf_gpu_map_word *map,
                              int64_t cell)
{
    return start_in_ring(g.grid, map, unpack(cell, 42), wrap(unpack(cell, 21), g.grid.cells[0]),
                         wrap(unpack(cell, 0), g.grid.cells[1]));
}

FUNCTION twins no_twins(void)
{
    const twins zeros = {{make_real2(0, 0), make_real2(0, 0)}};
    return zeros;
}

FUNCTION void clear(twins *held)
{
    UNROLL
    for (int p = 0; p < WINDOW; p++)
        held[p] = no_twins();
}

/* Adds a thread's sums to memory, and zeroes them. */
FUNCTION void flush(twins *sums, const skf_gpu_sample_scalars g, GLOBAL const skf_gpu_map_word *map,
                    GLOBAL real2 *cells, const slice part, int64_t cell)
{
    if (g.has_towers) {
        const int64_t first = find_in_slabs(g, part, cell);
        UNROLL
        for (int p = 0; p < WINDOW; p++)
            if (first >= 0 && p < part.planes)
                atomic_add_twins(cells + first + p * SUBGRID * SUBGRID, sums[p]);
    } else {
        ring_cursor at = start_at(g, map, cell);
        UNROLL
        for (int p = 0; p < WINDOW; p++, at = next_in_ring(g.grid, at)) {
            if (p >= part.planes)
                break;
            const int64_t index = find_in_ring(g.grid, at);
            if (index >= 0)
                atomic_add_twins(cells + index, sums[p]);
        }
    }
    clear(sums);
}

FUNCTION void fetch(twins *held, const skf_gpu_sample_scalars g, GLOBAL const skf_gpu_map_word *map,
                    GLOBAL const real2 *cells, const slice part, int64_t cell)
{
    clear(held);
    if (g.has_towers) {
        const int64_t first = find_in_slabs(g, part, cell);
        UNROLL
        for (int p = 0; p < WINDOW; p++)
            if (first >= 0 && p < part.planes)
                held[p] = *(GLOBAL const twins *)(cells + first + p * SUBGRID * SUBGRID);
    } else {
        ring_cursor at = start_at(g, map, cell);
        UNROLL
        for (int p = 0; p < WINDOW; p++, at = next_in_ring(g.grid, at)) {
            if (p >= part.planes)
                break;
            const int64_t index = find_in_ring(g.grid, at);
            if (index >= 0)
                held[p] = *(GLOBAL const twins *)(cells + index);
        }
    }
}

/* Constant bounds keep the cells in registers, and few of them keep the branches few. */
FUNCTION bool is_past(int plane, int planes)
{
    return (plane == 1 || plane == WINDOW / 2) && planes <= plane;
}

FUNCTION void spread(twins *sums, LOCAL const prepared *s, int planes)
{
    const twins along_v = s->along_v[own_twins()];
    const eight along_w = s->along_w;
    const real along_u = s->along_u[own_u()];
    const real2 first = scaled(along_u, along_v.of[0]), second = scaled(along_u, along_v.of[1]);
    UNROLL
    for (int p = 0; p < WINDOW; p++) {
        if (is_past(p, planes))
            break;
        sums[p].of[0] = plus_scaled(sums[p].of[0], along_w.of[p], first);
        sums[p].of[1] = plus_scaled(sums[p].of[1], along_w.of[p], second);
    }
}

FUNCTION real2 gather(const twins *held, LOCAL const prepared *s, int planes)
{
    const twins along_v = s->along_v[own_twins()];
    const eight along_w = s->along_w;
    twins sum = no_twins();
    UNROLL
    for (int p = 0; p < WINDOW; p++) {
        if (is_past(p, planes))
            break;
        sum.of[0] = plus_scaled(sum.of[0], along_w.of[p], held[p].of[0]);
        sum.of[1] = plus_scaled(sum.of[1], along_w.of[p], held[p].of[1]);
    }
    return scaled(s->along_u[own_u()],
                  plus_scaled(scaled(along_v.of[0].x, sum.of[0]), along_v.of[1].x, sum.of[1]));
}

FUNCTION real2 phase_at_middle(const skf_gpu_sample_scalars g, const sample s)
{
    return phasor_of(delay_at(g, s.b, g.middle_depth) * s.hz);
}

/* A sample whose weight has become 0 may hold anything. */
FUNCTION real2 value_to_grid(const skf_gpu_sample_scalars g, const sample s, real weight, real2 value)
{
    if (weight == 0)
        return make_real2(0, 0);
    return complex_product(make_real2(weight * value.x, s.b.fold * weight * value.y), phase_at_middle(g, s));
}

KERNEL(grid_samples, LANES, skf_gpu_sample_scalars)
(const skf_gpu_sample_scalars g, LOAD_ARRAYS, GLOBAL const int32_t *order, GLOBAL const eight *polynomials,
 GLOBAL const skf_gpu_map_word *map, GLOBAL real2 *cells, GLOBAL const real2 *values,
 GLOBAL const real2 *kept)
{
    SHARED prepared samples[LANES];
    const int first = g.first + group_index() * SKF_GPU_SHARE;
    const int end = g.end - first < SKF_GPU_SHARE ? g.end : first + SKF_GPU_SHARE;
    twins sums[WINDOW];

    for (int index_of_slice = 0; index_of_slice < count_slices(g); index_of_slice++) {
        const slice part = find_slice(g, index_of_slice);
        int64_t corner = -1, cell = -1;
        clear(sums);
        for (int done = first; done < end; done += LANES) {
            const int count = end - done < LANES ? end - done : LANES;
            if (thread_index() < count) {
                const int index = order[done + thread_index()];
                const sample s = find_sample(g, LOAD, index);
                const real2 value =
                    index < g.given_samples ? values[g.first_value + index] : kept[index - g.given_samples];
                prepare(samples + thread_index(), g, polynomials, map, part, s,
                        value_to_grid(g, s, weight_of(g, weights, index), value));
            }
            group_barrier();
            for (int i = 0; i < count; i++) {
                if (samples[i].corner != corner) {
                    corner = samples[i].corner;
                    if (own_cell(corner) != cell && cell >= 0)
                        flush(sums, g, map, cells, part, cell);
                    cell = own_cell(corner);
                }
                spread(sums, samples + i, part.planes);
            }
            group_barrier();
        }
        flush(sums, g, map, cells, part, cell);
    }
}

/* Adds what the threads gathered for one sample to its value. */
FUNCTION void deliver(GLOBAL real2 *value, LOCAL const real2 *shares, real2 phase, real fold, real factor)
{
    real2 sum = make_real2(0, 0);
    for (int lane = 0; lane < LANES; lane++)
        sum = plus_scaled(sum, 1, shares[lane]);
    sum = complex_product(sum, conjugate(phase));
    *value = plus_scaled(*value, factor, make_real2(sum.x, fold * sum.y));
}

KERNEL(degrid_samples, LANES, skf_gpu_sample_scalars)
(const skf_gpu_sample_scalars g, LOAD_ARRAYS, GLOBAL const int32_t *order, GLOBAL const eight *polynomials,
 GLOBAL const skf_gpu_map_word *map, GLOBAL const real2 *cells, GLOBAL real2 *values, GLOBAL real2 *kept)
{
    SHARED prepared samples[LANES];
    SHARED real2 shares[LANES][LANES + 1]; /* odd, so that rows start in different banks */
    const int first = g.first + group_index() * SKF_GPU_SHARE;
    const int end = g.end - first < SKF_GPU_SHARE ? g.end : first + SKF_GPU_SHARE;
    twins held[WINDOW];

    for (int index_of_slice = 0; index_of_slice < count_slices(g); index_of_slice++) {
        const slice part = find_slice(g, index_of_slice);
        int64_t corner = -1, cell = -1;
        for (int done = first; done < end; done += LANES) {
            const int count = end - done < LANES ? end - done : LANES;
            const int index = order[thread_index() < count ? done + thread_index() : done];
            const sample s = find_sample(g, LOAD, index);
            const real2 phase = phase_at_middle(g, s);
            const real weight = thread_index() < count ? weight_of(g, weights, index) : 0;
            prepare(samples + thread_index(), g, polynomials, map, part, s, make_real2(1, 0));
            group_barrier();
            for (int i = 0; i < count; i++) {
                if (samples[i].corner != corner) {
                    corner = samples[i].corner;
                    if (own_cell(corner) != cell)
                        fetch(held, g, map, cells, part, own_cell(corner));
                    cell = own_cell(corner);
                }
                shares[i][thread_index()] = gather(held, samples + i, part.planes);
            }
            group_barrier();
            if (weight != 0)
                deliver(index < g.given_samples ? values + g.first_value + index
                                                : kept + (index - g.given_samples),
                        shares[thread_index()], phase, s.b.fold, (real)g.factor * (g.weighted ? weight : 1));
        }
    }
}
