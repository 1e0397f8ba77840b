/* Between a row's channels and the fewer that stand for them: a matrix product, for a few rows at a time. */
#ifndef SKF_GRID_KERNELS_RESAMPLE_H
#define SKF_GRID_KERNELS_RESAMPLE_H

#include <string.h>

#include "grid/kernels/lanes.h"

enum {
    ROWS_AT_ONCE = 4,
    VECTORS_AT_ONCE = 2,
};

/* The padding lets whole vectors run past the last channel. */
typedef struct few_rows {
    alignas(64) pair of[ROWS_AT_ONCE][SKF_MOST_RESAMPLED + 8];
} few_rows;

INLINE void multiply_some(few_rows *out, const few_rows *in, int count, const real *matrix, int pitch,
                          int lane, const int vectors)
{
    vec sum[ROWS_AT_ONCE][VECTORS_AT_ONCE];
    UNROLL
    for (int i = 0; i < ROWS_AT_ONCE * vectors; i++)
        sum[i / vectors][i % vectors] = vec_splat(0);
    for (int j = 0; j < count; j++) {
        UNROLL
        for (int i = 0; i < ROWS_AT_ONCE * vectors; i++) {
            const int row = i / vectors, k = i % vectors;
            sum[row][k] = vec_fma(vec_load(matrix + j * pitch + lane + k * LANES),
                                  vec_splat_pair(&in->of[row][j]), sum[row][k]);
        }
    }
    UNROLL
    for (int i = 0; i < ROWS_AT_ONCE * vectors; i++)
        vec_store(&out->of[i / vectors]->re + lane + i % vectors * LANES, sum[i / vectors][i % vectors]);
}

static void multiply_rows(few_rows *out, int out_count, const few_rows *in, int in_count, const real *matrix)
{
    const int pitch = skf_matrix_pitch(out_count);
    int lane = 0;
    for (; lane + LANES < 2 * out_count; lane += VECTORS_AT_ONCE * LANES)
        multiply_some(out, in, in_count, matrix, pitch, lane, VECTORS_AT_ONCE);
    if (lane < 2 * out_count)
        multiply_some(out, in, in_count, matrix, pitch, lane, 1);
}

/* Turns a row's values by `sign` times the phase that they have at the centre pixel. */
static void turn_row(pair *restrict values, int count, const double *restrict hz,
                     const skf_resampling_job *job, int64_t row, double sign)
{
    const double per_hz = sign * skf_centre_delay(job->fov, job->block, row);
    for (int i = 0; i < count && per_hz != 0; i++) {
        const pair t = turn(per_hz * hz[i]), value = values[i];
        values[i] =
            (pair){real_fma(value.re, t.re, -value.im * t.im), real_fma(value.re, t.im, value.im * t.re)};
    }
}

INLINE int64_t first_sample(const skf_resampling_job *job, int64_t i)
{
    return job->rows[i] * job->block->channels + job->first_channel;
}

INLINE void prefetch_row(const skf_resampling_job *job, int64_t i)
{
    if (i >= job->row_count)
        return;
    const int64_t first = first_sample(job, i);
    for (int channel = 0; channel < job->channels && job->values; channel += 64 / sizeof(pair))
        __builtin_prefetch((const pair *)job->values + first + channel);
    for (int channel = 0; channel < job->channels && job->block->weights; channel += 64 / sizeof(real))
        __builtin_prefetch((const real *)job->block->weights + first + channel);
    if (job->block->mask)
        __builtin_prefetch(job->block->mask + first);
}

INLINE const real *weights_of_row(real *restrict room, const skf_resampling_job *job, int64_t first)
{
    const real *restrict weights = job->block->weights ? (const real *)job->block->weights + first : NULL;
    const uint8_t *restrict mask = job->block->mask;
    if (weights && !mask)
        return weights;
    for (int i = 0; i < job->channels; i++)
        room[i] = weights ? weights[i] : 1;
    for (int i = 0; i < job->channels && mask; i++)
        room[i] = mask[first + i] ? room[i] : 0;
    return room;
}

/* `predicted` may be NULL, and has the phase that the values are turned to. */
static void weigh_row(pair *restrict out, const pair *restrict predicted, const skf_resampling_job *job,
                      int64_t i)
{
    real room[SKF_MOST_RESAMPLED];
    const int64_t first = first_sample(job, i);
    const real *restrict weights = weights_of_row(room, job, first);
    const int count = job->channels;
    if (!job->kept_values) {
        for (int j = 0; j < count; j++)
            out[j] = (pair){weights[j], weights[j] < 0 ? -weights[j] : weights[j]};
    } else if (!job->values) {
        memset(out, 0, count * sizeof *out);
    } else {
        const pair *restrict values = (const pair *)job->values + first;
        for (int j = 0; j < count; j++) {
            const real weight = weights[j], re = values[j].re * weight, im = values[j].im * weight;
            out[j] = (pair){weight != 0 ? re : 0, weight != 0 ? im : 0};
        }
        turn_row(out, count, job->block->frequencies + job->first_channel, job, job->rows[i], 1);
    }
    for (int j = 0; j < count && predicted; j++)
        out[j] = (pair){real_fma(predicted[j].re, weights[j], out[j].re),
                        real_fma(predicted[j].im, weights[j], out[j].im)};
}

INLINE void divide_row(pair *restrict values, const real *restrict weights, int count)
{
    for (int k = 0; k < count; k++) {
        const real weight = weights[k] != 0 ? weights[k] : INFINITY; /* a tapered one may have no inverse */
        values[k] = (pair){values[k].re / weight, values[k].im / weight};
    }
}

/* From the kept values of `count` rows to their channels, which are left turned. */
static void spread_rows(few_rows *out, few_rows *kept, const skf_resampling_job *job, int64_t first,
                        int count)
{
    for (int i = 0; i < count; i++) {
        memcpy(kept->of[i], (pair *)job->kept_values + (first + i) * job->pitch, job->kept * sizeof(pair));
        if (job->kept_weights && job->weighted)
            divide_row(kept->of[i], (real *)job->kept_weights + (first + i) * job->pitch, job->kept);
        turn_row(kept->of[i], job->kept, job->kept_frequencies, job, job->rows[first + i], 1);
    }
    multiply_rows(out, job->channels, kept, job->kept, job->matrices[SKF_FROM_IMAGE]);
}

static void resample(const skf_resampling_job *job)
{
    few_rows in = {0}, out;
    for (int64_t first = 0; first < job->row_count; first += ROWS_AT_ONCE) {
        const int count = (int)skf_min(ROWS_AT_ONCE, job->row_count - first);
        if (job->adds_kept)
            spread_rows(&out, &in, job, first, count);
        for (int i = 0; i < count; i++) {
            prefetch_row(job, first + i + ROWS_AT_ONCE);
            weigh_row(in.of[i], job->adds_kept ? out.of[i] : NULL, job, first + i);
        }
        multiply_rows(&out, job->kept, &in, job->channels, job->matrices[SKF_TO_IMAGE]);
        for (int i = 0; i < count; i++) {
            real *weights = job->kept_weights ? (real *)job->kept_weights + (first + i) * job->pitch : NULL;
            if (!job->kept_values) {
                set_kept_weights(weights, out.of[i], job->kept);
                continue;
            }
            turn_row(out.of[i], job->kept, job->kept_frequencies, job, job->rows[first + i], -1);
            if (weights)
                divide_row(out.of[i], weights, job->kept);
            memcpy((pair *)job->kept_values + (first + i) * job->pitch, out.of[i], job->kept * sizeof(pair));
        }
    }
}

static void add_row(const pair *restrict predicted, const skf_resampling_job *job, int64_t i)
{
    real room[SKF_MOST_RESAMPLED];
    const int64_t first = first_sample(job, i);
    const real *restrict weights = weights_of_row(room, job, first);
    const real by_weight = job->weighted ? 1 : 0;
    pair *restrict values = (pair *)job->values + first;
    for (int j = 0, count = job->channels; j < count; j++) {
        const real factor = real_fma(by_weight, weights[j], 1 - by_weight);
        const pair old = values[j];
        const real re = real_fma(predicted[j].re, factor, old.re),
                   im = real_fma(predicted[j].im, factor, old.im);
        values[j] = (pair){weights[j] != 0 ? re : old.re, weights[j] != 0 ? im : old.im};
    }
}

static void interpolate(const skf_resampling_job *job)
{
    few_rows in = {0}, out;
    for (int64_t first = 0; first < job->row_count; first += ROWS_AT_ONCE) {
        const int count = (int)skf_min(ROWS_AT_ONCE, job->row_count - first);
        spread_rows(&out, &in, job, first, count);
        for (int i = 0; i < count; i++) {
            prefetch_row(job, first + i + ROWS_AT_ONCE);
            turn_row(out.of[i], job->channels, job->block->frequencies + job->first_channel, job,
                     job->rows[first + i], -1);
            add_row(out.of[i], job, first + i);
        }
    }
}

#endif
