/* The kernels in plain C, one sample or pixel at a time: the reference for the vector ones. */
#include <complex.h>
#include <string.h>

#include "grid/kernels/real.h"

static double complex turn(double turns)
{
    return cexp(2 * M_PI * I * (turns - rint(turns)));
}

typedef struct sample {
    pair *value; /* NULL for 0 */
    double weight, fold;
    double complex to_middle, psf; /* what turns its value, and what stands for it in the PSF */
    int column, row;               /* in the patch */
    double taps[3][SKF_MAX_SUPPORT];
} sample;

static bool locate(const skf_job *job, const skf_run *run, int64_t channel, sample *s)
{
    const skf_geometry *g = job->geometry;
    const skf_block *block = &job->blocks[run->block];
    const int64_t index = run->row * block->channels + channel;
    s->weight = skf_weight_of(block, PRECISION, index);
    if (s->weight == 0)
        return false;

    const skf_baseline baseline = skf_baseline_of(&g->fov, block, run->row);
    const double hz = block->frequencies[channel], u = baseline.u * hz, v = baseline.v * hz,
                 w = baseline.w * hz;
    const skf_place places[3] = {skf_place_on_axis(g, SKF_U, u), skf_place_on_axis(g, SKF_V, v),
                                 skf_place_in_levels(g, w)};
    s->value = job->values[run->block] ? (pair *)job->values[run->block] + index : NULL;
    s->fold = baseline.fold;
    s->to_middle = turn(u * g->fov.centre[SKF_U] + v * g->fov.centre[SKF_V] + w * g->middle_depth);
    s->psf = turn(w * (g->middle_depth - g->centre_depth));
    s->column = places[SKF_U].first % g->bin + g->method.margin;
    s->row = places[SKF_V].first % g->bin + g->method.margin;
    for (int axis = SKF_U; axis <= SKF_W; axis++) {
        const skf_gridding_kernel *kernel = axis == SKF_W ? &g->of_level : &g->uv;
        for (int t = 0; t < kernel->design.support; t++)
            s->taps[axis][t] = skf_kernel_tap(kernel, t, places[axis].z);
    }
    return true;
}

static pair *slab_cell(const skf_job *job, int product, int plane, int row, int column)
{
    const int in_cell = skf_planes_in_cell(job->geometry);
    const int layer = product * skf_slab_layers(job->geometry) + plane / in_cell;
    return (pair *)job->patch + ((layer * SKF_SLAB_ROWS + row) * SKF_SLAB_PITCH + column) * in_cell +
           plane % in_cell;
}

static pair *patch_cell(const skf_job *job, int product, int plane, int row, int column)
{
    const int support = job->geometry->uv.design.support;
    return (pair *)job->patch +
           ((product * job->planes + plane) * skf_patch_rows(support) + row) * skf_patch_pitch(support) +
           column;
}

static double complex get(const pair *number)
{
    return __builtin_complex((double)number->re, (double)number->im);
}

static pair to_pair(double complex number)
{
    return (pair){(real)creal(number), (real)cimag(number)};
}

/* Adds `amount` through the sample's kernel to a product of the patch, and returns what the kernel then sees.
 */
static double complex meet(const skf_job *job, const sample *s, int product, double complex amount)
{
    const skf_geometry *g = job->geometry;
    const int support = g->uv.design.support, planes = job->screens ? g->method.w.support : job->planes;
    double complex seen = 0;
    for (int plane = 0; plane < planes; plane++)
        for (int j = 0; j < support; j++)
            for (int i = 0; i < support; i++) {
                pair *cell =
                    (job->screens ? slab_cell : patch_cell)(job, product, plane, s->row + j, s->column + i);
                const double tap =
                    s->taps[SKF_U][i] * s->taps[SKF_V][j] * s->taps[SKF_W][job->first_tap + plane];
                *cell = to_pair(get(cell) + tap * amount);
                seen += tap * get(cell);
            }
    return seen;
}

static skf_reach grid(const skf_job *job)
{
    const int support = job->geometry->uv.design.support;
    skf_reach reach = {.first_row = SKF_TILE};
    skf_job on_model = *job;
    on_model.patch = job->model_slab;
    sample s = {0};
    for (const skf_run *run = job->runs; run < job->runs + job->run_count; run++)
        for (int k = 0; k < run->count; k++) {
            if (!locate(job, run, run->channel + k, &s))
                continue;
            double complex value = s.value ? (s.value->re + I * (s.fold * s.value->im)) * s.to_middle : 0;
            if (run - job->runs < job->modelled_runs)
                value += job->factor * meet(&on_model, &s, 0, 0);
            meet(job, &s, 0, s.weight * value);
            if (job->products > 1)
                meet(job, &s, 1, s.weight * s.psf);
            skf_widen_reach(&reach, s.column, s.row, support);
        }
    return reach;
}

static void degrid(const skf_job *job)
{
    sample s = {0};
    for (const skf_run *run = job->runs; run < job->runs + job->run_count; run++)
        for (int k = 0; k < run->count; k++) {
            if (!locate(job, run, run->channel + k, &s) || !s.value)
                continue;
            const double factor = job->factor * (job->weighted ? s.weight : 1);
            const double complex value = factor * meet(job, &s, 0, 0) * conj(s.to_middle);
            s.value->re += (real)creal(value);
            s.value->im += (real)(s.fold * cimag(value));
        }
}

/* In place, on SKF_SUBGRID numbers that lie `step` apart. turns[k] is exp(+-2 pi i k / SKF_SUBGRID). */
static void fft(pair *numbers, int step, const double complex *turns)
{
    double complex from[SKF_SUBGRID], to[SKF_SUBGRID];
    for (int n = 0; n < SKF_SUBGRID; n++)
        from[n] = get(&numbers[n * step]);
    for (int done = 1, half = SKF_SUBGRID / 2; done < SKF_SUBGRID; done *= 2) {
        for (int n = 0; n < half; n++) {
            const int k = n % done;
            const double complex odd = from[n + half] * turns[k * half / done];
            to[2 * n - k] = from[n] + odd;
            to[2 * n - k + done] = from[n] - odd;
        }
        memcpy(from, to, sizeof from);
    }
    for (int n = 0; n < SKF_SUBGRID; n++)
        numbers[n * step] = to_pair(from[n]);
}

static void fft_2d(pair *numbers, int step, int pitch, int sign)
{
    double complex turns[SKF_SUBGRID / 2];
    for (int k = 0; k < SKF_SUBGRID / 2; k++)
        turns[k] = turn((double)(sign * k) / SKF_SUBGRID);
    for (int row = 0; row < SKF_SUBGRID; row++)
        fft(numbers + row * pitch * step, step, turns);
    for (int column = 0; column < SKF_SUBGRID; column++)
        fft(numbers + column * step, pitch * step, turns);
}

static void transform_subgrid(void *to, void *from, int sign)
{
    fft_2d(from, 1, SKF_SUBGRID_PITCH, sign);
    for (int row = 0; row < SKF_SUBGRID; row++)
        for (int column = 0; column < SKF_SUBGRID; column++)
            ((pair *)to)[column * SKF_SUBGRID_PITCH + row] = ((pair *)from)[row * SKF_SUBGRID_PITCH + column];
}

static double complex tower_screen(const skf_job *job, int plane, int x, int y)
{
    const skf_tower_screens *s = job->screens;
    const int in_cell = skf_planes_in_cell(job->geometry), line = skf_coarse_pixel(s, SKF_U, x);
    const int layer = line * skf_slab_layers(job->geometry) + plane / in_cell;
    const int pixel = layer * s->sides[SKF_V] + skf_coarse_pixel(s, SKF_V, y);
    return get((pair *)s->planes + pixel * in_cell + plane % in_cell) *
           get((pair *)s->slabs + (job->slab * s->sides[SKF_U] + line) * SKF_SUBGRID + y);
}

static void fill_slab(skf_job job, void *slab, const pair *image)
{
    job.patch = slab;
    for (int plane = 0; plane < job.geometry->method.w.support; plane++) {
        for (int x = 0; x < SKF_SUBGRID; x++)
            for (int y = 0; y < SKF_SUBGRID; y++)
                *slab_cell(&job, 0, plane, y, x) =
                    to_pair(get(image + x * SKF_SUBGRID_PITCH + y) * conj(tower_screen(&job, plane, x, y)));
        fft_2d(slab_cell(&job, 0, plane, 0, 0), skf_planes_in_cell(job.geometry), SKF_SLAB_PITCH, -1);
    }
}

static void grid_slab(const skf_job *job)
{
    if (job->modelled_runs)
        fill_slab(*job, job->model_slab, job->model);
    grid(job);
    for (int product = 0; product < job->products; product++)
        for (int plane = 0; plane < job->geometry->method.w.support; plane++) {
            fft_2d(slab_cell(job, product, plane, 0, 0), skf_planes_in_cell(job->geometry), SKF_SLAB_PITCH,
                   1);
            for (int x = 0; x < SKF_SUBGRID; x++)
                for (int y = 0; y < SKF_SUBGRID; y++) {
                    pair *pixel =
                        (pair *)job->image + product * SKF_SUBGRID_CELLS + x * SKF_SUBGRID_PITCH + y;
                    pair *cell = slab_cell(job, product, plane, y, x);
                    *pixel = to_pair(get(pixel) + get(cell) * tower_screen(job, plane, x, y));
                    *cell = (pair){0};
                }
        }
}

static void degrid_slab(const skf_job *job)
{
    fill_slab(*job, job->patch, job->image);
    degrid(job);
}

/* What channel j of the job's row i adds to kept sample k. */
static double complex share(const skf_resampling_job *job, int64_t i, int j, int k)
{
    const double element =
        ((const real *)job->matrices[SKF_TO_IMAGE])[j * skf_matrix_pitch(job->kept) + 2 * k];
    const double hz = job->block->frequencies[job->first_channel + j] - job->kept_frequencies[k];
    const double delay = job->kept_values ? skf_centre_delay(job->fov, job->block, job->rows[i]) : 0;
    return delay != 0 ? element * turn(hz * delay) : element;
}

/* What the kept values of row i give its channel j. */
static double complex between_kept(const skf_resampling_job *job, int64_t i, int j)
{
    double complex sum = 0;
    for (int k = 0; k < job->kept; k++) {
        const double weight =
            job->kept_weights && job->weighted ? ((real *)job->kept_weights)[i * job->pitch + k] : 1;
        if (weight != 0)
            sum += conj(share(job, i, j, k)) * get((pair *)job->kept_values + i * job->pitch + k) / weight;
    }
    return sum;
}

static void resample(const skf_resampling_job *job)
{
    for (int64_t i = 0; i < job->row_count; i++) {
        const int64_t first = job->rows[i] * job->block->channels + job->first_channel;
        double complex sums[SKF_MOST_RESAMPLED] = {0};
        for (int j = 0; j < job->channels; j++) {
            const double weight = skf_weight_of(job->block, PRECISION, first + j);
            const double complex value = (job->values ? get((pair *)job->values + first + j) : 0) +
                                         (job->adds_kept ? between_kept(job, i, j) : 0);
            for (int k = 0; k < job->kept && weight != 0; k++)
                sums[k] +=
                    share(job, i, j, k) * (job->kept_values ? weight * value : weight + I * fabs(weight));
        }
        real *weights = job->kept_weights ? (real *)job->kept_weights + i * job->pitch : NULL;
        pair kept[SKF_MOST_RESAMPLED];
        for (int k = 0; k < job->kept; k++)
            kept[k] =
                to_pair(job->kept_values && weights && weights[k] != 0 ? sums[k] / weights[k] : sums[k]);
        if (job->kept_values)
            memcpy((pair *)job->kept_values + i * job->pitch, kept, job->kept * sizeof *kept);
        else if (weights)
            set_kept_weights(weights, kept, job->kept);
    }
}

static void interpolate(const skf_resampling_job *job)
{
    for (int64_t i = 0; i < job->row_count; i++)
        for (int j = 0; j < job->channels; j++) {
            const int64_t index = job->rows[i] * job->block->channels + job->first_channel + j;
            const double weight = skf_weight_of(job->block, PRECISION, index);
            pair *value = (pair *)job->values + index;
            if (weight != 0)
                *value = to_pair(get(value) + (job->weighted ? weight : 1) * between_kept(job, i, j));
        }
}

static double complex part_of_row(const void *rows, int64_t row_start, int channel)
{
    const real *row = (const real *)rows + row_start;
    return row[channel] + I * row[SKF_MOST_RESAMPLED + channel];
}

static double complex gain_of(const skf_track_job *job, int row, int channel)
{
    double complex sum = job->hands ? 0 : job->shares[0];
    for (int hand = 0; hand < job->hands; hand++) {
        const int64_t start = job->epochs[row] * job->epoch_pitch + hand * SKF_GAIN_ROW;
        sum += job->shares[hand] * part_of_row(job->gains[0], start, channel) *
               conj(part_of_row(job->gains[1], start, channel));
    }
    return sum;
}

static double element_of(const skf_track_job *job, int row, int k)
{
    const real *matrix = job->matrices[SKF_TO_IMAGE];
    return matrix ? matrix[row * skf_matrix_pitch(job->kept) + 2 * k] : job->places[k] == row;
}

static skf_gain_sums correct(const skf_track_job *job)
{
    skf_gain_sums sums = {0};
    for (int channel = 0; channel < job->channels; channel++) {
        const double hz = job->frequencies[channel];
        double complex kept[SKF_MOST_RESAMPLED] = {0};
        for (int row = 0; row < job->rows; row++) {
            const double complex gain = gain_of(job, row, channel);
            const double complex value = part_of_row(job->samples, row * SKF_TRACK_ROW, channel) *
                                         conj(gain) * turn(hz * job->delays[row]);
            for (int k = 0; k < job->kept; k++)
                kept[k] += element_of(job, row, k) * value;
            const double weight =
                ((real *)job->samples)[row * SKF_TRACK_ROW + 2 * SKF_MOST_RESAMPLED + channel];
            sums.power += weight * creal(gain * conj(gain));
            sums.weight += gain != 0 ? weight : 0;
        }
        for (int k = 0; k < job->kept; k++) {
            pair *value = (pair *)job->kept_values + k * job->pitch + channel;
            *value = to_pair((job->adds ? get(value) : 0) + kept[k] * turn(-hz * job->kept_delays[k]));
        }
    }
    return sums;
}

static void corrupt(const skf_track_job *job)
{
    for (int channel = 0; channel < job->channels; channel++) {
        const double hz = job->frequencies[channel];
        double complex kept[SKF_MOST_RESAMPLED];
        for (int k = 0; k < job->kept; k++)
            kept[k] =
                get((pair *)job->kept_values + k * job->pitch + channel) * turn(hz * job->kept_delays[k]);
        for (int row = 0; row < job->rows; row++) {
            double complex value = 0;
            for (int k = 0; k < job->kept; k++)
                value += element_of(job, row, k) * kept[k];
            const pair more = to_pair(value * gain_of(job, row, channel) * turn(-hz * job->delays[row]));
            ((real *)job->samples)[row * SKF_TRACK_ROW + channel] += more.re;
            ((real *)job->samples)[row * SKF_TRACK_ROW + SKF_MOST_RESAMPLED + channel] += more.im;
        }
    }
}

static int count_misfits(const skf_track_job *job, const double (*turns)[SKF_MOST_RESAMPLED], double error)
{
    int count = 0;
    for (int corner = 0; corner < SKF_CORNERS; corner++) {
        double complex kept[SKF_MOST_RESAMPLED];
        for (int k = 0; k < job->kept; k++)
            kept[k] = turn(turns[corner][job->places[k]]);
        for (int row = 0; row < job->rows; row++) {
            double complex misfit = turn(turns[corner][row]);
            for (int k = 0; k < job->kept; k++)
                misfit -= element_of(job, row, k) * kept[k];
            count += !(cabs(misfit) <= error);
        }
    }
    return count;
}

static void flush(void *tile, void *patch, int pitch, int rows, int columns)
{
    for (int row = 0; row < rows; row++)
        for (int column = 0; column < columns; column++) {
            pair *to = (pair *)tile + row * SKF_TILE + column, *from = (pair *)patch + row * pitch + column;
            *to = (pair){to->re + from->re, to->im + from->im};
            *from = (pair){0};
        }
}

static void fetch(void *tile, void *patch, int pitch, int rows, int columns)
{
    for (int row = 0; row < rows; row++)
        memcpy((pair *)patch + row * pitch, (pair *)tile + row * SKF_TILE, columns * sizeof(pair));
}

static void copy_rows(void *to, int64_t to_pitch, const void *from, int64_t from_pitch, int count)
{
    for (int row = 0; row < count; row++)
        memcpy((char *)to + row * to_pitch, (const char *)from + row * from_pitch, SKF_TILE * sizeof(pair));
}

static void stream_rows(void *to, int64_t to_pitch, const void *from, int count)
{
    copy_rows(to, to_pitch, from, SKF_TILE * sizeof(pair), count);
}

static void to_panel(void *panel, const void *rows, int64_t pitch)
{
    for (int column = 0; column < SKF_PANEL; column++)
        for (int row = 0; row < SKF_TILE; row++)
            ((pair *)panel)[column * SKF_TILE + row] = ((const pair *)rows)[row * pitch + column];
}

static void from_panel(void *rows, const void *panel, int64_t pitch)
{
    for (int row = 0; row < SKF_TILE; row++)
        for (int column = 0; column < SKF_PANEL; column++)
            ((pair *)rows)[row * pitch + column] = ((const pair *)panel)[column * SKF_TILE + row];
}

static void fence(void)
{
}

static void make_screen(const skf_geometry *g, const void *corrections, int64_t line, int plane,
                        const skf_screen *screen, int64_t first, int64_t end)
{
    const double x = skf_direction(&g->fov, SKF_U, line), h_u = skf_pixel_correction(g, SKF_U, line);
    for (int64_t i = first; i < end; i++) {
        const double y = skf_direction(&g->fov, SKF_V, i), r2 = g->fov.flat ? 0 : x * x + y * y;
        double complex value = 0, step = 0;
        if (r2 < 1) {
            const double offset = (g->fov.flat ? 0 : skf_depth_at(&g->fov, x, y)) - g->middle_depth;
            const double h =
                h_u * ((const real *)corrections)[i] * skf_kernel_correction(&g->w, offset * g->w_step);
            value =
                h / (g->fov.divide_by_n ? sqrt(1 - r2) : 1) * turn(offset * (g->first_w + plane * g->w_step));
            step = turn(offset * g->w_step);
        }
        ((real *)screen->re)[i] = (real)creal(value);
        ((real *)screen->im)[i] = (real)cimag(value);
        ((real *)screen->step_re)[i] = (real)creal(step);
        ((real *)screen->step_im)[i] = (real)cimag(step);
    }
}

const skf_kernels SKF_TABLE = {
    "none",     find_keys,   grid,        degrid,        grid_slab,    degrid_slab, transform_subgrid,
    resample,   interpolate, flush,       fetch,         copy_rows,    stream_rows, to_panel,
    from_panel, fence,       make_screen, mirror_screen, step_screen,  project,     lift,
    take_track, give_track,  correct,     corrupt,       count_misfits};
