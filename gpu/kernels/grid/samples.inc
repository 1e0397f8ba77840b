/* Where a load's samples lie. src/grid/geometry.h gives the formulas.
 *
 * Sorting and gridding must find the same cell, so each multiply-add on the way there is written as fma(),
 * which leaves a compiler no choice. */

#define LIGHT_SPEED 299792458.0

/* The arrays that every kernel on samples takes first. */
#define LOAD_ARRAYS                                                                                          \
    GLOBAL const skf_gpu_block *blocks, GLOBAL const double *uvw, GLOBAL const int32_t *sources,             \
        GLOBAL const double *frequencies, GLOBAL const real *weights
#define LOAD blocks, uvw, sources, frequencies, weights

typedef struct baseline {
    double u, v, w; /* wavelengths per Hz, folded to w >= 0 */
    real fold;      /* -1 if the row's values must be conjugated, else 1 */
} baseline;

typedef struct sample {
    baseline b;
    double hz;
    int row;
} sample;

/* The first cell or level of a kernel, and the argument of its polynomials. */
typedef struct place {
    int first;
    real z;
} place;

/* The last of `count` blocks whose field at `start` is at most `index`. */
FUNCTION int find_block(GLOBAL const int32_t *start, int count, int index)
{
    const int stride = sizeof(skf_gpu_block) / sizeof(int32_t);
    int low = 0;
    for (; count > 1; count -= count / 2)
        low += start[(low + count / 2) * stride] <= index ? count / 2 : 0;
    return low;
}

FUNCTION baseline find_baseline(const skf_gpu_sample_scalars g, GLOBAL const double *uvw, int row)
{
    uvw += 3 * (int64_t)row;
    const double w = g.flat ? 0 : g.sign[2] * uvw[2], per_hz = (w < 0 ? -1 : 1) / LIGHT_SPEED;
    const baseline found = {fma(g.slope[0], w, g.sign[0] * uvw[g.column[0]]) * per_hz,
                            fma(g.slope[1], w, g.sign[1] * uvw[g.column[1]]) * per_hz, w * per_hz,
                            (real)(w < 0 ? -1 : 1)};
    return found;
}

FUNCTION sample find_sample(const skf_gpu_sample_scalars g, LOAD_ARRAYS, int index)
{
    (void)weights;
    GLOBAL const skf_gpu_block *block = blocks + find_block(&blocks->first_sample, g.blocks, index);
    const uint32_t within = index - block->first_sample, channels = block->channels;
    sample found;
    found.row = block->first_row + within / channels;
    if (index >= g.given_samples)
        found.row = sources[found.row];
    found.b = find_baseline(g, uvw, found.row);
    found.hz = frequencies[block->first_frequency + within % channels];
    return found;
}

/* Kept samples have none of their own. */
FUNCTION real weight_of(const skf_gpu_sample_scalars g, GLOBAL const real *weights, int index)
{
    return g.has_weights && index < g.given_samples ? weights[g.first_weight + index] : 1;
}

FUNCTION real masked_weight(const skf_gpu_sample_scalars g, GLOBAL const real *weights,
                            GLOBAL const uint8_t *mask, int index)
{
    return g.has_mask && !mask[index] ? 0 : weight_of(g, weights, index);
}

/* The turns per Hz of a folded fringe at the centre pixel, if that had this depth. */
FUNCTION double delay_at(const skf_gpu_sample_scalars g, const baseline b, double depth)
{
    return b.u * g.centre[0] + b.v * g.centre[1] + b.w * depth;
}

FUNCTION place place_on_axis(double wavelengths, double scale, int cells, int support)
{
    const double turns = fma(wavelengths, scale, -rint(wavelengths * scale));
    const double position = fma(turns - rint(turns), (double)cells, cells + 1 - 0.5 * support);
    const int first = (int)position;
    const place found = {wrap(first, cells), (real)(2 * (position - first) - 1)};
    return found;
}

FUNCTION place place_in_u(const skf_gpu_sample_scalars g, const sample s)
{
    return place_on_axis(s.b.u * s.hz, g.scale[0], g.grid.cells[0], g.support_uv);
}

FUNCTION place place_in_v(const skf_gpu_sample_scalars g, const sample s)
{
    return place_on_axis(s.b.v * s.hz, g.scale[1], g.grid.cells[1], g.support_uv);
}

/* The host counted the levels with its own rounding, so w may lie a hair outside them. */
FUNCTION place place_in_w(const skf_gpu_sample_scalars g, const sample s)
{
    const double position = fmax(fma(s.b.w, s.hz, -g.least_w) * g.levels_per_w, 0.0);
    const int first = position < g.levels ? (int)position : g.levels - 1;
    const place found = {first, (real)(2 * (position - first) - 1)};
    return found;
}

/* The bit of a sample's bucket in the map of buckets. */
FUNCTION int64_t key_of(const skf_gpu_sample_scalars g, uint32_t u, uint32_t v, uint32_t level)
{
    const uint32_t bin = g.bin, per_plane = g.levels_per_plane;
    return (((int64_t)(level / per_plane) * g.bins[1] + v / bin) * g.bins[0] + u / bin) * per_plane +
           level % per_plane;
}

FUNCTION int find_bucket(GLOBAL const skf_gpu_map_word *map, int64_t key)
{
    return rank_in(map[key >> 5], (int)(key & 31));
}
