/* Between a baseline's rows and the fewer that stand for them in a facet. A vector holds one part of
 * neighbouring channels, so that gains, phases and the matrix product need no shuffles. */
#ifndef SKF_GRID_KERNELS_TRACK_H
#define SKF_GRID_KERNELS_TRACK_H

#include "grid/kernels/resample.h"

typedef struct channels {
    vec re, im;
} channels;

INLINE channels load_channels(const real *row)
{
    return (channels){vec_load(row), vec_load(row + SKF_MOST_RESAMPLED)};
}

INLINE channels product(channels a, channels b)
{
    return (channels){vec_sub(vec_mul(a.re, b.re), vec_mul(a.im, b.im)),
                      vec_fma(a.re, b.im, vec_mul(a.im, b.re))};
}

/* a conj(b) */
INLINE channels correlation(channels a, channels b)
{
    return (channels){vec_fma(a.re, b.re, vec_mul(a.im, b.im)),
                      vec_sub(vec_mul(a.im, b.re), vec_mul(a.re, b.im))};
}

INLINE channels fringe_of(double delay, const double *restrict hz)
{
    real re[LANES], im[LANES];
#pragma GCC unroll 1
    for (int i = 0; i < LANES; i++) {
        const pair t = turn(delay * hz[i]);
        re[i] = t.re;
        im[i] = t.im;
    }
    return (channels){vec_load(re), vec_load(im)};
}

INLINE channels gain_of(const skf_track_job *job, int row, int lane)
{
    channels sum = {vec_splat(job->hands ? 0 : (real)job->shares[0]), vec_splat(0)};
    for (int hand = 0; hand < job->hands; hand++) {
        const int64_t at = job->epochs[row] * job->epoch_pitch + hand * SKF_GAIN_ROW + lane;
        const channels gain = correlation(load_channels((const real *)job->gains[0] + at),
                                          load_channels((const real *)job->gains[1] + at));
        const vec share = vec_splat((real)job->shares[hand]);
        sum = (channels){vec_fma(share, gain.re, sum.re), vec_fma(share, gain.im, sum.im)};
    }
    return sum;
}

static void multiply_channels(channels *out, int out_count, const channels *in, int in_count,
                              const real *matrix)
{
    const int pitch = skf_matrix_pitch(out_count);
    for (int first = 0; first < out_count; first += ROWS_AT_ONCE) {
        channels sum[ROWS_AT_ONCE];
        UNROLL
        for (int k = 0; k < ROWS_AT_ONCE; k++)
            sum[k] = (channels){vec_splat(0), vec_splat(0)};
        for (int j = 0; j < in_count; j++) {
            UNROLL
            for (int k = 0; k < ROWS_AT_ONCE; k++) {
                const vec element = vec_splat(matrix[j * pitch + 2 * (first + k)]);
                sum[k] =
                    (channels){vec_fma(element, in[j].re, sum[k].re), vec_fma(element, in[j].im, sum[k].im)};
            }
        }
        UNROLL
        for (int k = 0; k < ROWS_AT_ONCE; k++)
            out[first + k] = sum[k];
    }
}

/* Turns one vector of each row to the facet's centre and corrects it. sums[0] gains the weights times the
 * power of their gains, and sums[1] those whose gain is not 0. */
INLINE void correct_rows(channels *out, vec sums[2], const skf_track_job *job, int lane)
{
    const real *in = (const real *)job->samples + lane;
    for (int row = 0; row < job->rows;) {
        const channels gain = gain_of(job, row, lane);
        vec weight = vec_splat(0);
        for (const int epoch = job->epochs[row]; row < job->rows && job->epochs[row] == epoch; row++) {
            out[row] = product(correlation(load_channels(in + row * SKF_TRACK_ROW), gain),
                               fringe_of(job->delays[row], job->frequencies + lane));
            weight = vec_add(weight, vec_load(in + row * SKF_TRACK_ROW + 2 * SKF_MOST_RESAMPLED));
        }
        const vec power = correlation(gain, gain).re;
        real is_live[LANES];
        vec_store(is_live, power);
#pragma GCC unroll 1
        for (int i = 0; i < LANES; i++)
            is_live[i] = is_live[i] > 0 ? 1 : 0;
        sums[0] = vec_fma(weight, power, sums[0]);
        sums[1] = vec_fma(weight, vec_load(is_live), sums[1]);
    }
}

INLINE double sum_lanes(vec v)
{
    const pair halves = vec_sum_pairs(v);
    return halves.re + halves.im;
}

static skf_gain_sums correct(const skf_track_job *job)
{
    channels rows[SKF_MOST_RESAMPLED], kept[SKF_MOST_RESAMPLED];
    real out[SKF_MOST_RESAMPLED][SKF_GAIN_ROW];
    vec sums[2] = {vec_splat(0), vec_splat(0)};
    for (int lane = 0; lane < job->channels; lane += LANES) {
        correct_rows(rows, sums, job, lane);
        if (job->matrices[SKF_TO_IMAGE])
            multiply_channels(kept, job->kept, rows, job->rows, job->matrices[SKF_TO_IMAGE]);
        for (int k = 0; k < job->kept; k++) {
            const channels value = correlation(job->matrices[SKF_TO_IMAGE] ? kept[k] : rows[job->places[k]],
                                               fringe_of(job->kept_delays[k], job->frequencies + lane));
            vec_store(out[k] + lane, value.re);
            vec_store(out[k] + SKF_MOST_RESAMPLED + lane, value.im);
        }
    }
    for (int k = 0, count = job->channels; k < job->kept; k++) {
        pair *restrict values = (pair *)job->kept_values + k * job->pitch;
        for (int i = 0; i < count && job->adds; i++)
            values[i] = (pair){values[i].re + out[k][i], values[i].im + out[k][SKF_MOST_RESAMPLED + i]};
        for (int i = 0; i < count && !job->adds; i++)
            values[i] = (pair){out[k][i], out[k][SKF_MOST_RESAMPLED + i]};
    }
    return (skf_gain_sums){sum_lanes(sums[0]), sum_lanes(sums[1])};
}

/* The adjoint of correct_rows(), which adds to the samples. */
INLINE void corrupt_rows(const channels *in, const skf_track_job *job, int lane)
{
    for (int row = 0; row < job->rows;) {
        const channels gain = gain_of(job, row, lane);
        for (const int epoch = job->epochs[row]; row < job->rows && job->epochs[row] == epoch; row++) {
            real *re = (real *)job->samples + row * SKF_TRACK_ROW + lane, *im = re + SKF_MOST_RESAMPLED;
            const channels value =
                product(correlation(in[row], fringe_of(job->delays[row], job->frequencies + lane)), gain);
            vec_store(re, vec_add(vec_load(re), value.re));
            vec_store(im, vec_add(vec_load(im), value.im));
        }
    }
}

static void corrupt(const skf_track_job *job)
{
    channels rows[SKF_MOST_RESAMPLED], kept[SKF_MOST_RESAMPLED];
    real in[SKF_MOST_RESAMPLED][SKF_GAIN_ROW];
    memset(in, 0, job->kept * sizeof *in);
    for (int k = 0, count = job->channels; k < job->kept; k++) {
        const pair *restrict values = (pair *)job->kept_values + k * job->pitch;
        for (int i = 0; i < count; i++) {
            in[k][i] = values[i].re;
            in[k][SKF_MOST_RESAMPLED + i] = values[i].im;
        }
    }
    const real *matrix = job->matrices[SKF_FROM_IMAGE];
    if (!matrix)
        memset(rows, 0, sizeof rows);
    for (int lane = 0; lane < job->channels; lane += LANES) {
        for (int k = 0; k < job->kept; k++)
            *(matrix ? &kept[k] : &rows[job->places[k]]) =
                product(load_channels(in[k] + lane), fringe_of(job->kept_delays[k], job->frequencies + lane));
        if (matrix)
            multiply_channels(rows, job->rows, kept, job->kept, matrix);
        corrupt_rows(rows, job, lane);
    }
}

static int count_misfits(const skf_track_job *job, const double (*turns)[SKF_MOST_RESAMPLED], double error)
{
    _Static_assert((int)SKF_CORNERS == (int)ROWS_AT_ONCE, "the corners are multiplied together");
    few_rows fringes, kept, found;
    const int rows = job->rows;
    for (int corner = 0; corner < SKF_CORNERS; corner++) {
        for (int row = 0; row < rows; row++)
            fringes.of[corner][row] = turn(turns[corner][row]);
        for (int k = 0; k < job->kept; k++)
            kept.of[corner][k] = fringes.of[corner][job->places[k]];
    }
    multiply_rows(&found, rows, &kept, job->kept, job->matrices[SKF_FROM_IMAGE]);
    const real limit = (real)(error * error);
    int count = 0;
    for (int corner = 0; corner < SKF_CORNERS; corner++)
        for (int row = 0; row < rows; row++) {
            const real re = found.of[corner][row].re - fringes.of[corner][row].re,
                       im = found.of[corner][row].im - fringes.of[corner][row].im;
            count += !(re * re + im * im <= limit);
        }
    return count;
}

#endif
