#include "weight/limits.h"

#include <math.h>

#include "runtime/arrays.h"
#include "runtime/numbers.h"

/* Zeroes a weight, and says whether it was not 0 before. */
static bool drop(void *weights, skf_precision precision, int64_t index)
{
    bool was_used;
    if (precision == SKF_PRECISION_DOUBLE) {
        was_used = ((double *)weights)[index] != 0;
        ((double *)weights)[index] = 0;
    } else {
        was_used = ((float *)weights)[index] != 0;
        ((float *)weights)[index] = 0;
    }
    return was_used;
}

static bool holds_root(skf_lengths lengths, double square)
{
    return square >= lengths.shortest * lengths.shortest && square <= lengths.longest * lengths.longest;
}

bool skf_is_within_metres(const skf_uv_limits *limits, const double uvw[3])
{
    const double square = uvw[0] * uvw[0] + uvw[1] * uvw[1];
    return holds_root(limits->uv_metres, square) && holds_root(limits->uvw_metres, square + uvw[2] * uvw[2]);
}

skf_outside skf_apply_limits(const skf_uv_limits *limits, const skf_block *block, skf_precision precision,
                             void *weights)
{
    double lowest = INFINITY, highest = 0; /* wavelengths per metre */
    for (int64_t channel = 0; channel < block->channels; channel++) {
        lowest = fmin(lowest, block->frequencies[channel] / SKF_LIGHT_SPEED);
        highest = fmax(highest, block->frequencies[channel] / SKF_LIGHT_SPEED);
    }
    skf_outside found = {0};
    for (int64_t row = 0; row < block->rows; row++) {
        const double u = fabs(block->uvw[3 * row]), v = fabs(block->uvw[3 * row + 1]);
        const double side = u > limits->aspect * v ? u : limits->aspect * v, length = sqrt(u * u + v * v);
        const bool is_within = skf_is_within_metres(limits, block->uvw + 3 * row);
        if (is_within && side * highest < limits->grid && length * lowest >= limits->uv.shortest &&
            length * highest <= limits->uv.longest)
            continue;
        for (int64_t channel = 0; channel < block->channels; channel++) {
            const double waves = block->frequencies[channel] / SKF_LIGHT_SPEED;
            const int64_t sample = row * block->channels + channel;
            if (!is_within || length * waves < limits->uv.shortest || length * waves > limits->uv.longest)
                found.outside_limits += drop(weights, precision, sample);
            else if (side * waves >= limits->grid && drop(weights, precision, sample)) {
                found.outside_grid++;
                found.farthest = fmax(found.farthest, side * waves);
            }
        }
    }
    return found;
}

double skf_longest_baseline(const skf_block *block, skf_precision precision, double known)
{
    double highest = 0;
    for (int64_t channel = 0; channel < block->channels; channel++)
        highest = fmax(highest, block->frequencies[channel]);
    for (int64_t row = 0; row < block->rows; row++) {
        const double *uv = block->uvw + 3 * row,
                     seconds = sqrt(uv[0] * uv[0] + uv[1] * uv[1]) / SKF_LIGHT_SPEED;
        for (int64_t channel = 0; channel < block->channels && seconds * highest > known; channel++)
            if (skf_real_at(block->weights, row * block->channels + channel, precision) > 0)
                known = fmax(known, seconds * block->frequencies[channel]);
    }
    return known;
}
