/* A block's samples are weighted a strip at a time, by simple loops over arrays that stay in the first
 * cache. The compiler vectorises them, and only the two at the ends know the precision. */
#ifndef SKF_WEIGHT_STRIP_H
#define SKF_WEIGHT_STRIP_H

#include <float.h>
#include <math.h>
#include <string.h>

#include <skyfold/block.h>

#include "base/numbers.h"

enum {
    SKF_STRIP = 512
};

/* Consecutive samples, which may span rows. */
typedef struct skf_strip {
    int64_t first;
    int count;
    double u[SKF_STRIP], v[SKF_STRIP]; /* wavelengths, folded to v >= 0 */
    double weights[SKF_STRIP];
} skf_strip;

static inline void skf_strip_load(skf_strip *restrict strip, const skf_block *block, skf_precision precision,
                                  int64_t first)
{
    const int count = (int)skf_min(SKF_STRIP, block->rows * block->channels - first);
    strip->first = first;
    strip->count = count;
    if (precision == SKF_PRECISION_DOUBLE)
        memcpy(strip->weights, (const double *)block->weights + first, (size_t)count * sizeof(double));
    else
        for (int i = 0; i < count; i++)
            strip->weights[i] = ((const float *)block->weights)[first + i];
}

/* Fills in u and v. */
static inline void skf_strip_locate(skf_strip *restrict strip, const skf_block *block)
{
    const double *uvw = block->uvw + 3 * (strip->first / block->channels);
    int64_t channel = strip->first % block->channels;
    for (int64_t done = 0; done < strip->count; uvw += 3, channel = 0) {
        const double fold = (uvw[1] < 0 ? -1 : 1) / SKF_LIGHT_SPEED, u = fold * uvw[0], v = fold * uvw[1];
        const int64_t length = skf_min(block->channels - channel, strip->count - done);
        for (int64_t i = 0; i < length; i++) {
            strip->u[done + i] = u * block->frequencies[channel + i];
            strip->v[done + i] = v * block->frequencies[channel + i];
        }
        done += length;
    }
}

/* Weights too small to be normal numbers become 0, as arithmetic on them is slow. */
static inline void skf_strip_store(const skf_strip *restrict strip, skf_precision precision, void *weights)
{
    if (precision == SKF_PRECISION_DOUBLE)
        for (int i = 0; i < strip->count; i++)
            ((double *)weights)[strip->first + i] = strip->weights[i] < DBL_MIN ? 0 : strip->weights[i];
    else
        for (int i = 0; i < strip->count; i++) {
            const float weight = (float)strip->weights[i];
            ((float *)weights)[strip->first + i] = weight < FLT_MIN ? 0 : weight;
        }
}

/* Adds in several lanes, as the compiler may not reorder a sum by itself. */
static inline double skf_strip_sum(const skf_strip *strip)
{
    enum {
        LANES = 8
    };
    double lanes[LANES] = {0}, sum = 0;
    int i = 0;
    for (; i + LANES <= strip->count; i += LANES)
        for (int lane = 0; lane < LANES; lane++)
            lanes[lane] += strip->weights[i + lane];
    for (; i < strip->count; i++)
        sum += strip->weights[i];
    for (int lane = 0; lane < LANES; lane++)
        sum += lanes[lane];
    return sum;
}

#endif
