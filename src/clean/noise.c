#include "clean/noise.h"

#include "runtime/memory.h"
#include "runtime/numbers.h"
#include "runtime/random.h"
#include "runtime/select.h"

enum {
    MOST_SAMPLES = 1 << 17, /* which give the deviation to 0.3% */
    CELLS_PER_WINDOW = 6,
};

static const double sigma_per_mad = 1.482602, fwhm_per_sigma = 2.354820;
static const float share_of_minimum = 0.3F;

static bool has_noise(const skf_clean_problem *problem, int x, int y)
{
    return skf_is_sky(problem, x, y) && !(problem->blank && problem->blank[(int64_t)y * problem->width + x]);
}

/* One of the sums that are added in quadrature. */
static float sum_at(const skf_cleaner *cleaner, int first_plane, int x, int y)
{
    const skf_scale *scale = cleaner->scales;
    float sum = 0;
    for (int plane = first_plane; plane < first_plane + cleaner->joining.group; plane++)
        sum += cleaner->joining.weights[plane] *
               scale->residuals[plane * scale->lattice.floats + y * scale->lattice.pitch + x];
    return sum;
}

/* A large image is sampled at random, as a regular pattern could beat with its fringes. */
static double deviation_of_sum(const skf_cleaner *cleaner, int first_plane, float *samples)
{
    const skf_clean_problem *problem = &cleaner->problem;
    const int64_t pixels = (int64_t)problem->width * problem->height,
                  step = skf_divide_up(pixels, MOST_SAMPLES);
    skf_random random = {0};
    int64_t count = 0;
    for (int64_t first = 0; first + step <= pixels; first += step) {
        const int64_t pixel = first + (int64_t)(skf_random_bits(&random) % (uint64_t)step);
        const int x = (int)(pixel % problem->width), y = (int)(pixel / problem->width);
        samples[count] = sum_at(cleaner, first_plane, x, y);
        count += has_noise(problem, x, y) && isfinite(samples[count]);
    }
    if (count == 0)
        return 0;
    const float median = skf_select(samples, count, count / 2);
    for (int64_t i = 0; i < count; i++)
        samples[i] = fabsf(samples[i] - median);
    return sigma_per_mad * skf_select(samples, count, count / 2);
}

static skf_status measure_whole(const skf_cleaner *cleaner, skf_noise *noise)
{
    float *samples = skf_alloc(MOST_SAMPLES, sizeof *samples);
    if (!samples)
        return skf_no_memory("measuring the noise");
    for (int first = 0; first < cleaner->joining.planes; first += cleaner->joining.group)
        noise->sigma = hypot(noise->sigma, deviation_of_sum(cleaner, first, samples));
    skf_free(samples);
    return skf_ok();
}

typedef struct cell_sums {
    float squares, pixels, lowest;
} cell_sums;

typedef struct windowing {
    const skf_cleaner *cleaner;
    const skf_noise *noise;
    cell_sums *from, *to;
    int reach;
    float taps[64];
    int64_t length, lines; /* of `from`; `to` is transposed */
} windowing;

static void sum_row_of_cells(void *context, int64_t row, int thread)
{
    (void)thread;
    const windowing *work = context;
    const skf_cleaner *cleaner = work->cleaner;
    const skf_joining *joining = &cleaner->joining;
    const int side = work->noise->cell, width = cleaner->problem.width;
    for (int y = (int)row * side; y < skf_min((row + 1) * side, cleaner->problem.height); y++)
        for (int left = 0; left < width; left += side) {
            cell_sums *cell = &work->from[row * work->length + left / side], sums = *cell;
            for (int x = left; x < skf_min(left + side, width); x++) {
                if (!has_noise(&cleaner->problem, x, y))
                    continue;
                sums.pixels++;
                for (int first = 0; first < joining->planes; first += joining->group) {
                    const float sum = sum_at(cleaner, first, x, y);
                    sums.squares += sum * sum;
                    if (first == joining->signed_group * joining->group && sum < sums.lowest)
                        sums.lowest = sum;
                }
            }
            *cell = sums;
        }
}

/* Sums go through a Gaussian, and the minimum through a box that is as wide as that is at half power. */
static void slide_along_line(void *context, int64_t line, int thread)
{
    (void)thread;
    const windowing *work = context;
    for (int64_t i = 0; i < work->length; i++) {
        cell_sums sums = {0};
        for (int64_t j = skf_max(0, i - work->reach); j <= skf_min(i + work->reach, work->length - 1); j++) {
            const cell_sums *cell = &work->from[line * work->length + j];
            const float tap = work->taps[j - i + work->reach];
            sums.squares += tap * cell->squares;
            sums.pixels += tap * cell->pixels;
            if (2 * tap >= work->taps[work->reach])
                sums.lowest = fminf(sums.lowest, cell->lowest);
        }
        work->to[i * work->lines + line] = sums;
    }
}

static skf_status measure_locally(const skf_cleaner *cleaner, skf_noise *noise)
{
    const skf_clean_problem *problem = &cleaner->problem;
    const skf_clean_options *options = problem->options;
    const double window = fmin(options->local_rms_window * sqrt(problem->beam.major * problem->beam.minor),
                               10.0 * (problem->width + problem->height));
    noise->cell = (int)fmax(1, window / CELLS_PER_WINDOW);
    noise->width = (int)skf_divide_up(problem->width, noise->cell);
    noise->height = (int)skf_divide_up(problem->height, noise->cell);
    const int64_t count = (int64_t)noise->width * noise->height;
    cell_sums *cells = skf_alloc(2 * count, sizeof *cells);
    noise->factors = skf_alloc(count, sizeof(float));
    if (!cells || !noise->factors) {
        skf_free(cells);
        return skf_no_memory("the local RMS");
    }

    const double sigma = window / noise->cell / fwhm_per_sigma; /* below 5.1 cells */
    windowing work = {cleaner, noise,        cells,        cells + count, skf_gaussian_reach(sigma),
                      {0},     noise->width, noise->height};
    skf_gaussian_taps(sigma, work.taps);
    skf_pool_for(problem->pool, noise->height, sum_row_of_cells, &work);
    skf_pool_for(problem->pool, work.lines, slide_along_line, &work);
    work.from = cells + count;
    work.to = cells;
    work.length = noise->height;
    work.lines = noise->width;
    skf_pool_for(problem->pool, work.lines, slide_along_line, &work);

    const float share = options->local_rms == SKF_LOCAL_RMS_WITH_MIN ? share_of_minimum : 0;
    float *rms = noise->factors, lowest = INFINITY;
    for (int64_t i = 0; i < count; i++) {
        rms[i] = fmaxf(sqrtf(cells[i].squares / cells[i].pixels), -share * cells[i].lowest); /* 0 for 0 / 0 */
        lowest = rms[i] > 0 ? fminf(lowest, rms[i]) : lowest;
    }
    for (int64_t i = 0; i < count; i++)
        noise->factors[i] = rms[i] > 0 ? powf(lowest / rms[i], (float)options->local_rms_strength) : 0;
    noise->sigma = isfinite(lowest) ? lowest : 0;
    skf_free(cells);
    return skf_ok();
}

skf_status skf_measure_noise(const skf_cleaner *cleaner, skf_noise *noise)
{
    skf_noise_free(noise);
    return cleaner->problem.options->local_rms ? measure_locally(cleaner, noise)
                                               : measure_whole(cleaner, noise);
}

void skf_noise_free(skf_noise *noise)
{
    skf_free(noise->factors);
    *noise = (skf_noise){0};
}

/* The two cells whose centres a pixel lies between, and how far it is towards the second. */
static float locate(int pixel, int side, int count, int cells[2])
{
    const float place = ((float)pixel + 0.5F) / (float)side - 0.5F;
    cells[0] = (int)place;
    cells[1] = (int)skf_min(cells[0] + (place > 0), count - 1);
    return place - (float)cells[0];
}

float skf_local_factor(const skf_noise *noise, int x, int y)
{
    int columns[2], rows[2];
    const float across = locate(x, noise->cell, noise->width, columns),
                up = locate(y, noise->cell, noise->height, rows);
    float at_rows[2];
    for (int i = 0; i < 2; i++) {
        const float *row = noise->factors + (int64_t)rows[i] * noise->width;
        at_rows[i] = row[columns[0]] + across * (row[columns[1]] - row[columns[0]]);
    }
    return at_rows[0] + up * (at_rows[1] - at_rows[0]);
}
