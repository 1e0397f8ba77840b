#include "solar/maths/fourier.h"

#include <fftw3.h>
#include <pthread.h>

#include "runtime/numbers.h"

typedef struct skf_fourier_plans {
    fftwf_plan forward, inverse, to_focus, to_pupil;
} skf_fourier_plans;

static void destroy_plans(void *array)
{
    const skf_fourier_plans *plans = array;
    const fftwf_plan all[] = {plans->forward, plans->inverse, plans->to_focus, plans->to_pupil};
    for (int i = 0; i < 4; i++)
        if (all[i])
            fftwf_destroy_plan(all[i]);
}

void skf_fourier_guard_planner(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fftwf_make_planner_thread_safe);
}

skf_status skf_fourier_init(skf_fourier *fourier, skf_arena *arena, int n)
{
    skf_fourier_guard_planner();
    *fourier = (skf_fourier){.n = n, .columns = n / 2 + 1, .pixels = (int64_t)n * n};
    fourier->bins = (int64_t)n * fourier->columns;
    fourier->bin_stride = skf_round_up(fourier->bins, 8);
    fourier->radius = SKF_TAKE(arena, fourier->bins, float);
    fourier->ring = SKF_TAKE(arena, fourier->bins, int);
    skf_fourier_plans *plans = fourier->plans = skf_arena_take(arena, 1, sizeof *plans, destroy_plans);
    SKF_TRY(skf_arena_status(arena, "Fourier transforms"));
    for (int row = 0; row < n; row++)
        for (int column = 0; column < fourier->columns; column++) {
            const int64_t bin = (int64_t)row * fourier->columns + column;
            const double steps = hypot(column, skf_fourier_signed(row, n));
            fourier->radius[bin] = (float)(steps / n);
            fourier->ring[bin] = (int)lround(steps);
            fourier->rings = (int)skf_max(fourier->rings, fourier->ring[bin] + 1);
        }

    /* Measured plans would differ from rank to rank, and the image's last bits with them. */
    fftwf_complex *in = fftwf_alloc_complex(fourier->pixels), *out = fftwf_alloc_complex(fourier->pixels);
    if (in && out) {
        plans->forward = fftwf_plan_dft_r2c_2d(n, n, (float *)in, out, FFTW_ESTIMATE);
        plans->inverse = fftwf_plan_dft_c2r_2d(n, n, in, (float *)out, FFTW_ESTIMATE);
        plans->to_focus = fftwf_plan_dft_2d(n, n, in, out, FFTW_FORWARD, FFTW_ESTIMATE);
        plans->to_pupil = fftwf_plan_dft_2d(n, n, in, out, FFTW_BACKWARD, FFTW_ESTIMATE);
    }
    fftwf_free(in);
    fftwf_free(out);
    if (!plans->forward || !plans->inverse || !plans->to_focus || !plans->to_pupil)
        return skf_fail(SKF_ERROR_MEMORY, "cannot plan a Fourier transform of %d x %d pixels", n, n);
    return skf_ok();
}

void skf_fourier_forward(const skf_fourier *fourier, float *image, skf_cfloat *spectrum)
{
    fftwf_execute_dft_r2c(fourier->plans->forward, image, (fftwf_complex *)spectrum);
}

void skf_fourier_inverse(const skf_fourier *fourier, skf_cfloat *spectrum, float *image)
{
    fftwf_execute_dft_c2r(fourier->plans->inverse, (fftwf_complex *)spectrum, image);
}

void skf_fourier_to_focus(const skf_fourier *fourier, skf_cfloat *pupil, skf_cfloat *focus)
{
    fftwf_execute_dft(fourier->plans->to_focus, (fftwf_complex *)pupil, (fftwf_complex *)focus);
}

void skf_fourier_to_pupil(const skf_fourier *fourier, skf_cfloat *focus, skf_cfloat *pupil)
{
    fftwf_execute_dft(fourier->plans->to_pupil, (fftwf_complex *)focus, (fftwf_complex *)pupil);
}

void skf_fourier_split(const skf_fourier *fourier, const skf_cfloat *restrict both,
                       skf_cfloat *restrict first, skf_cfloat *restrict second)
{
    const int64_t n = fourier->n, columns = fourier->columns;
    for (int64_t row = 0; row < n; row++, first += columns, second += columns) {
        const skf_cfloat *line = both + row * n, *opposite = both + (n - row) % n * n;
        first[0] = (skf_cfloat){0.5F * (line[0].re + opposite[0].re), 0.5F * (line[0].im - opposite[0].im)};
        second[0] = (skf_cfloat){0.5F * (opposite[0].im + line[0].im), 0.5F * (opposite[0].re - line[0].re)};
        for (int64_t x = 1; x < columns; x++) {
            first[x] = skf_cscale(skf_cadd(line[x], skf_conj(opposite[n - x])), 0.5F);
            second[x] = (skf_cfloat){line[x].im - first[x].im, first[x].re - line[x].re};
        }
    }
}

void skf_fourier_merge(const skf_fourier *fourier, const skf_cfloat *restrict first,
                       const skf_cfloat *restrict second, skf_cfloat *restrict both)
{
    const int64_t n = fourier->n, columns = fourier->columns;
    for (int64_t row = 0; row < n; row++, first += columns, second += columns) {
        skf_cfloat *line = both + row * n, *opposite = both + (n - row) % n * n;
        for (int64_t x = 0; x < columns; x++)
            line[x] = (skf_cfloat){first[x].re - second[x].im, first[x].im + second[x].re};
        for (int64_t x = 1; x <= n - columns; x++)
            opposite[n - x] = (skf_cfloat){first[x].re + second[x].im, second[x].re - first[x].im};
    }
}

/* The Nyquist term stands for both signs of its frequency, so its factor is real. */
static skf_cfloat shift_factor(int frequency, int n, float shift)
{
    const skf_cfloat factor = skf_cpolar(1, (float)(-2 * M_PI) * shift * (float)frequency / (float)n);
    return 2 * frequency == n ? (skf_cfloat){factor.re, 0} : factor;
}

/* A factor, laid out so that both parts of a product take the same steps. That saves vectors most shuffles.
 */
static void spread_factor(skf_cfloat factor, skf_cfloat spread[2])
{
    spread[0] = (skf_cfloat){factor.re, factor.re};
    spread[1] = (skf_cfloat){-factor.im, factor.im};
}

static skf_cfloat multiply(skf_cfloat value, skf_cfloat same, skf_cfloat other)
{
    return (skf_cfloat){value.re * same.re + value.im * other.re, value.im * same.im + value.re * other.im};
}

void skf_fourier_shift(const skf_fourier *fourier, skf_cfloat *restrict spectrum, float x, float y,
                       skf_cfloat *restrict ramp)
{
    const int n = fourier->n, columns = fourier->columns;
    skf_cfloat factor[2];
    for (int column = 0; column < columns; column++) {
        spread_factor(shift_factor(column, n, x), factor);
        ramp[column] = factor[0];
        ramp[columns + column] = factor[1];
    }
    for (int row = 0; row < n; row++) {
        skf_cfloat *line = spectrum + (int64_t)row * columns;
        spread_factor(shift_factor(skf_fourier_signed(row, n), n, y), factor);
        for (int column = 0; column < columns; column++)
            line[column] =
                multiply(multiply(line[column], ramp[column], ramp[columns + column]), factor[0], factor[1]);
    }
}

void skf_fourier_ring_means(const skf_fourier *fourier, const float *values, float *means)
{
    /* Rings grow along a row, so each row holds one run of each. */
    for (int ring = 0; ring < fourier->rings; ring++) {
        double sum = 0, count = 0;
        for (int row = 0; row < fourier->n; row++) {
            const double down = skf_fourier_signed(row, fourier->n), inner = fmax(ring - 0.5, 0);
            const int64_t start = (int64_t)row * fourier->columns;
            int column = (int)ceil(sqrt(fmax(inner * inner - down * down, 0)));
            for (; column < fourier->columns && fourier->ring[start + column] == ring; column++) {
                const double share = column == 0 ? 0.5 : 1; /* that column holds its own mirror image */
                sum += share * values[start + column];
                count += share;
            }
        }
        means[ring] = count > 0 ? (float)(sum / count) : 0;
    }
}

float skf_fourier_ring_value(const skf_fourier *fourier, const float *by_ring, int64_t bin)
{
    const float place = fourier->radius[bin] * (float)fourier->n;
    const int inner = (int)place;
    if (inner >= fourier->rings - 1)
        return by_ring[fourier->rings - 1];
    return by_ring[inner] + (place - (float)inner) * (by_ring[inner + 1] - by_ring[inner]);
}

float skf_fourier_noise(const skf_fourier *fourier, const float *power, double cutoff)
{
    const double corners = 0.6; /* the best that undersampled frames offer */
    const double from = fmin(cutoff, corners);
    double sum = 0, count = 0;
    for (int64_t bin = 0; bin < fourier->bins; bin++)
        if (fourier->radius[bin] > from) {
            sum += power[bin];
            count++;
        }
    return count > 0 ? (float)(sum / count) : 0;
}

int skf_fourier_fast_length(int n)
{
    for (int length = (int)skf_round_up(skf_max(n, 2), 2);; length += 2) {
        int rest = length;
        for (int factor = 2; factor <= 5; factor++)
            while (rest % factor == 0)
                rest /= factor;
        if (rest == 1)
            return length;
    }
}

float skf_taper(int index, int n, double margin, double taper)
{
    const double inside = fmin(index + 0.5, n - 0.5 - index) - margin;
    if (inside >= taper)
        return 1;
    return inside > 0 ? (float)(0.5 - 0.5 * cos(M_PI * inside / taper)) : 0;
}

void skf_taper_image(int n, double margin, double taper, float *window)
{
    for (int x = 0; x < n; x++)
        window[x] = skf_taper(x, n, margin, taper);
    for (int y = n - 1; y >= 0; y--) {
        const float down = skf_taper(y, n, margin, taper);
        for (int x = 0; x < n; x++)
            window[(int64_t)y * n + x] = window[x] * down;
    }
}
