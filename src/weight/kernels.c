/* Built with SKF_DOUBLE as 0 or 1, and SKF_TABLE as the name of the table. */
#include "weight/kernels.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "runtime/numbers.h"

#if SKF_DOUBLE
typedef double real;
static const real least_normal = DBL_MIN;
#else
typedef float real;
static const real least_normal = FLT_MIN;
#endif

static int strip_length(const skf_block *block, int64_t first)
{
    return (int)skf_min(SKF_STRIP, block->rows * block->channels - first);
}

/* Samples without weight may lie anywhere, so cells are clamped. Truncation then rounds down. */
static void find_cells(const skf_uv_cells *grid, const skf_block *block, int64_t first,
                       uint64_t *restrict cells)
{
    const double middle = (double)grid->width / 2;
    const double last_column = (double)grid->width - 1, last_row = (double)grid->height - 1;
    const double per_u = grid->per_u / SKF_LIGHT_SPEED, per_v = grid->per_v / SKF_LIGHT_SPEED;
    const double *uvw = block->uvw + 3 * (first / block->channels);
    int64_t channel = first % block->channels;
    for (int64_t left = strip_length(block, first); left > 0; uvw += 3, channel = 0) {
        const double u = (uvw[1] < 0 ? -uvw[0] : uvw[0]) * per_u, v = fabs(uvw[1]) * per_v;
        const double *frequencies = block->frequencies + channel;
        const int64_t length = skf_min(block->channels - channel, left);
        for (int64_t i = 0; i < length; i++) {
            double x = u * frequencies[i] + middle, y = v * frequencies[i];
            x = x > 0 ? x : 0;
            x = x < last_column ? x : last_column;
            y = y < last_row ? y : last_row;
            cells[i] = (uint64_t)(uint32_t)(int32_t)y << 32 | (uint32_t)(int32_t)x;
        }
        cells += length;
        left -= length;
    }
}

/* Exact either way, as `factor` is 0 or 1. */
static double multiply_add(double sum, double factor, double term)
{
#ifdef FP_FAST_FMA
    return fma(sum, factor, term);
#else
    return sum * factor + term;
#endif
}

/* Runs end at random, so the loop that sums them has no branch: it overwrites the last until that ends. */
static int find_runs(const skf_uv_cells *grid, const skf_block *block, int64_t first,
                     skf_cell_runs *restrict runs)
{
    const int count = strip_length(block, first);
    const real *weights = (const real *)block->weights + first;
    uint64_t cells[SKF_STRIP + 1];
    double terms[SKF_STRIP], goes_on[SKF_STRIP + 1] = {0};
    find_cells(grid, block, first, cells);
    cells[count] = UINT64_MAX;
    for (int i = 0; i < count; i++) {
        terms[i] = weights[i];
        goes_on[i + 1] = cells[i] == cells[i + 1] ? 1 : 0;
    }

    int64_t run = 0;
    double sum = 0;
    for (int i = 0; i < count; i++) {
        sum = multiply_add(sum, goes_on[i], terms[i]);
        runs->sums[run] = sum;
        runs->cells[run] = cells[i];
        run += cells[i] != cells[i + 1];
    }
    return (int)run;
}

/* A sample in a cell where nothing was counted has no uniform weight. */
static void divide_by_density(const skf_weight_rule *rule, const skf_block *block, int64_t first,
                              real *restrict weights)
{
    const int count = strip_length(block, first);
    const double *densities = rule->cells->densities, offset = rule->offset, slope = rule->slope;
    const skf_uv_cells *grid = rule->cells;
    uint64_t cells[SKF_STRIP] = {0};
    find_cells(grid, block, first, cells);
    const uint64_t width = (uint32_t)grid->width;
    if (grid->words)
        for (int i = 0; i < count; i++)
            cells[i] = skf_place_of_cell(grid, (int64_t)(cells[i] >> 32), (int64_t)(cells[i] & UINT32_MAX));
    else
        for (int i = 0; i < count; i++)
            cells[i] = (cells[i] >> 32) * width + (cells[i] & UINT32_MAX);
    for (int i = 0; i < count; i++) {
        const real divisor = (real)(offset + slope * densities[cells[i]]);
        weights[i] /= divisor > 0 ? divisor : INFINITY;
    }
}

static void apply_taper(double fwhm, const skf_block *block, int64_t first, real *weights)
{
    const double rate = -pow(M_PI * fwhm / SKF_LIGHT_SPEED, 2) / (4 * M_LN2);
    const double *uvw = block->uvw + 3 * (first / block->channels);
    int64_t channel = first % block->channels;
    for (int i = 0, count = strip_length(block, first); i < count; i++) {
        const double frequency = block->frequencies[channel];
        weights[i] *= (real)exp(rate * (uvw[0] * uvw[0] + uvw[1] * uvw[1]) * frequency * frequency);
        if (++channel == block->channels) {
            channel = 0;
            uvw += 3;
        }
    }
}

/* Half a period of a raised cosine, from 0 at a limit to 1 at `width` within it. */
static double tukey(double depth, double width)
{
    if (width == 0 || depth >= width)
        return 1;
    const double sine = depth > 0 ? sin(M_PI_2 * depth / width) : 0;
    return sine * sine;
}

static void apply_tukey_tapers(const skf_weight_rule *rule, const skf_block *block, int64_t first,
                               real *weights)
{
    const skf_lengths uv = rule->limits->uv, metres = rule->limits->uv_metres;
    const double *uvw = block->uvw + 3 * (first / block->channels);
    int64_t channel = first % block->channels;
    for (int64_t left = strip_length(block, first); left > 0; uvw += 3, channel = 0) {
        const double length = sqrt(uvw[0] * uvw[0] + uvw[1] * uvw[1]);
        for (; channel < block->channels && left > 0; channel++, left--) {
            const double waves = block->frequencies[channel] * (1 / SKF_LIGHT_SPEED);
            const double low = metres.shortest * waves, high = metres.longest * waves;
            const double above = length * waves - (low > uv.shortest ? low : uv.shortest);
            const double below = (high < uv.longest ? high : uv.longest) - length * waves;
            *weights++ *= (real)(tukey(above, rule->inner_taper) * tukey(below, rule->outer_taper));
        }
    }
}

/* Adds in several lanes, as the compiler may not reorder a sum by itself. */
static double add_up(const real *weights, int count)
{
    enum {
        LANES = 16
    };
    double lanes[LANES] = {0}, sum = 0;
    for (; count >= LANES; count -= LANES, weights += LANES)
        for (int lane = 0; lane < LANES; lane++)
            lanes[lane] += weights[lane];
    for (int lane = 0; lane < LANES; lane++)
        sum += lanes[lane] + (lane < count ? weights[lane] : 0);
    return sum;
}

static void weigh(const skf_weight_rule *rule, const skf_block *block, int64_t first, void *all_weights,
                  skf_weight_sums *sums)
{
    const int count = strip_length(block, first);
    real *weights = (real *)all_weights + first, before[SKF_STRIP];
    memcpy(before, weights, (size_t)count * sizeof *weights);
    if (rule->cells)
        divide_by_density(rule, block, first, weights);
    if (rule->inner_taper > 0 || rule->outer_taper > 0)
        apply_tukey_tapers(rule, block, first, weights);
    if (rule->taper > 0) {
        apply_taper(rule->taper, block, first, weights);
        for (int i = 0; i < count; i++) /* arithmetic on subnormal numbers is slow */
            weights[i] = weights[i] < least_normal ? 0 : weights[i];
    }
    for (int i = 0; i < count; i++)
        before[i] = weights[i] > 0 ? before[i] : 0;
    sums->imaging += add_up(weights, count);
    sums->data += add_up(before, count);
}

extern const skf_weight_kernels SKF_TABLE;
const skf_weight_kernels SKF_TABLE = {find_runs, weigh};
