#include "solar/series.h"

#include <stdlib.h>
#include <string.h>

#include "runtime/numbers.h"
#include "solar/maths/correlate.h"
#include "solar/methods/gaps.h"

enum {
    LONGEST_SIDE = 512, /* of a patch */
    LOBES = 4,          /* of Lanczos's kernel */
};

skf_status skf_series_init(skf_series *series, int64_t width, int64_t height)
{
    skf_arena *arena = &series->arena;
    skf_fourier *fourier = &series->fourier;
    int side = (int)skf_min(skf_min(width, height), LONGEST_SIDE);
    while (skf_fourier_fast_length(side) != side)
        side--;
    SKF_TRY(skf_fourier_init(fourier, arena, side));
    series->width = width;
    series->height = height;
    series->previous = SKF_TAKE(arena, width * height, float);
    series->rows = SKF_TAKE(arena, width * height, float);
    series->band = SKF_TAKE(arena, fourier->bins, float);
    skf_matcher_init(&series->matcher, arena, fourier, series->band, width, height);
    SKF_TRY(skf_arena_status(arena, "aligning the series"));
    skf_correlation_band(fourier, series->band);
    return skf_ok();
}

/* First the whole field, binned, and then its middle in full. */
static skf_match match_from(skf_series *series, const float *image, skf_match guess)
{
    const int n = series->fourier.n;
    const int64_t bin = skf_min(series->width, series->height) / n;
    const skf_match rough = skf_match_near(&series->matcher, image, series->previous, bin, n / 3, guess);
    if (bin == 1)
        return rough;
    const skf_match fine =
        skf_match_near(&series->matcher, image, series->previous, 1, (int)skf_min(2 * bin, n / 8), rough);
    return fine.coefficient > 0 ? fine : rough;
}

/* Unrelated parts of the Sun agree by chance too, and the better the less they overlap. */
static double merit_of(const skf_series *series, skf_match match)
{
    const double across = 1 - fabs(match.x) / (double)series->width,
                 down = 1 - fabs(match.y) / (double)series->height;
    return atanh(fmin(match.coefficient, 0.99)) * sqrt(fmax(across, 0) * fmax(down, 0));
}

/* Unless the images match firmly near their places, the search starts again from all round. The best of those
 * places must then stand well above the next, which shows what chance can do. */
static bool find_step(skf_series *series, const float *image, skf_match *best)
{
    const double firm = 0.7, far = 0.4; /* of the field */
    double rival = 0;
    *best = match_from(series, image, (skf_match){0});
    for (int i = 0; i < 9 && merit_of(series, *best) < firm; i++) {
        const int across = i % 3 - 1, down = i / 3 - 1;
        const skf_match match = match_from(
            series, image,
            (skf_match){across * far * (double)series->width, down * far * (double)series->height, 0});
        if (hypot(match.x - best->x, match.y - best->y) > 4)
            rival = fmax(rival, fmin(merit_of(series, match), merit_of(series, *best)));
        if (merit_of(series, match) > merit_of(series, *best))
            *best = match;
    }
    return merit_of(series, *best) > fmin(firm, fmax(2 * rival, 50.0 / series->fourier.n));
}

bool skf_series_follow(skf_series *series, const float *image)
{
    skf_match step = {0};
    const bool is_found = !series->has_previous || find_step(series, image, &step);
    if (is_found) {
        series->x += step.x;
        series->y += step.y;
    }
    memcpy(series->previous, image, series->width * series->height * sizeof(float));
    series->has_previous = true;
    return is_found;
}

static void weigh_taps(double fraction, float taps[2 * LOBES])
{
    double values[2 * LOBES], sum = 0;
    for (int tap = 0; tap < 2 * LOBES; tap++) {
        const double angle = M_PI * (tap - LOBES + 1 - fraction);
        sum += values[tap] = angle == 0 ? 1 : LOBES * sin(angle) * sin(angle / LOBES) / (angle * angle);
    }
    for (int tap = 0; tap < 2 * LOBES; tap++)
        taps[tap] = (float)(values[tap] / sum);
}

/* Resamples `lines` rows of `length`, and writes them as columns. */
static void move_rows(const float *from, int64_t lines, int64_t length, double shift, float *to)
{
    const int64_t whole = (int64_t)floor(shift);
    float taps[2 * LOBES];
    weigh_taps(shift - (double)whole, taps);
    for (int64_t line = 0; line < lines; line++, from += length)
        for (int64_t i = 0; i < length; i++) {
            float sum = i + whole < -SKF_DEEPEST_FILL || i + whole >= length + SKF_DEEPEST_FILL ? NAN : 0;
            for (int tap = 0; tap < 2 * LOBES; tap++)
                sum += taps[tap] * from[skf_min(skf_max(i + whole + tap - LOBES + 1, 0), length - 1)];
            to[i * lines + line] = sum;
        }
}

void skf_series_move(skf_series *series, float *image)
{
    if (series->x == 0 && series->y == 0)
        return;
    move_rows(image, series->height, series->width, series->x, series->rows);
    move_rows(series->rows, series->width, series->height, series->y, image);
}
