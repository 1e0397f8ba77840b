/* Where a thumbnail lies against another, and how alike they are there. */
#include <stdlib.h>

#include "runtime/numbers.h"
#include "solar/frames/thumbnail.h"
#include "solar/maths/correlate.h"

enum {
    CELLS = 2 * SKF_BANDS_ACROSS /* along each side of the overlap */
};

/* Sums over a part of the overlap: of a pixel in each frame, and of its step to one further along the row. */
typedef struct sums {
    double count, own, theirs, own_square, their_square, product;
    double own_steps, their_steps, both_steps;
} sums;

void skf_thumbnail_locate(skf_thumbnail *thumbnail, const skf_thumbnail *reference, skf_frame_report *report)
{
    const skf_thumbnail_shape *shape = thumbnail->shape;
    const skf_fourier *fourier = &shape->fourier;
    for (int64_t bin = 0; bin < fourier->bins; bin++)
        thumbnail->product[bin] =
            skf_cscale(skf_cmulc(thumbnail->spectrum[bin], reference->spectrum[bin]), shape->band[bin]);
    skf_fourier_inverse(fourier, thumbnail->product, thumbnail->image);
    const skf_peak peak = skf_correlation_peak(thumbnail->image, 1, fourier->n, fourier->n / 3);

    skf_match match = {peak.x, peak.y, peak.height};
    if (peak.height < skf_chance_match(shape->width, shape->height))
        match = (skf_match){0};
    else if (16 * fabs(match.x) > shape->width || 16 * fabs(match.y) > shape->height)
        match = skf_match_near(&thumbnail->matcher, thumbnail->pixels, reference->pixels, 1, fourier->n / 4,
                               match);
    report->x = match.x * shape->bin;
    report->y = match.y * shape->bin;
    report->match = match.coefficient;
}

static void add_run(sums *cell, const float *own, const float *theirs, int64_t count, int64_t lag)
{
    sums s = *cell;
    for (int64_t x = 0; x < count; x++) {
        const double a = own[x], b = theirs[x], step_a = own[x + lag] - a, step_b = theirs[x + lag] - b;
        if (!isnan(step_a + step_b))
            s = (sums){s.count + 1,
                       s.own + a,
                       s.theirs + b,
                       s.own_square + a * a,
                       s.their_square + b * b,
                       s.product + a * b,
                       s.own_steps + step_a * step_a,
                       s.their_steps + step_b * step_b,
                       s.both_steps + step_a * step_b};
    }
    *cell = s;
}

/* Every other row is enough. Steps look left in the right half, so that they stay within the overlap. */
static void sum_cells(const skf_thumbnail *thumbnail, const skf_thumbnail *reference,
                      const skf_frame_report *report, sums cells[CELLS][CELLS])
{
    const skf_thumbnail_shape *shape = thumbnail->shape;
    const int64_t shift_x = llround(report->x / shape->bin), shift_y = llround(report->y / shape->bin);
    const int64_t width = shape->width - llabs(shift_x), height = shape->height - llabs(shift_y),
                  lag = width / 32;
    for (int64_t y = 0; width > 3 && y < height; y += 1 + (height > 4 * (int64_t)CELLS)) {
        const float *own = thumbnail->pixels + (y + skf_max(shift_y, 0)) * shape->width + skf_max(shift_x, 0);
        const float *theirs =
            reference->pixels + (y + skf_max(-shift_y, 0)) * shape->width + skf_max(-shift_x, 0);
        for (int cell = 0; cell < CELLS; cell++) {
            const int64_t first = width * cell / CELLS, end = width * (cell + 1) / CELLS;
            add_run(&cells[y * CELLS / height][cell], own + first, theirs + first, end - first,
                    (cell < CELLS / 2 ? 1 : -1) * (lag + 1));
        }
    }
}

static sums sum_block(sums cells[CELLS][CELLS], int x, int y, int width, int height)
{
    sums s = {0};
    for (int row = y; row < y + height; row++)
        for (const sums *c = &cells[row][x]; c < &cells[row][x] + width; c++)
            s = (sums){s.count + c->count,
                       s.own + c->own,
                       s.theirs + c->theirs,
                       s.own_square + c->own_square,
                       s.their_square + c->their_square,
                       s.product + c->product,
                       s.own_steps + c->own_steps,
                       s.their_steps + c->their_steps,
                       s.both_steps + c->both_steps};
    return s;
}

void skf_thumbnail_compare(const skf_thumbnail *thumbnail, const skf_thumbnail *reference,
                           skf_frame_report *report)
{
    sums cells[CELLS][CELLS] = {0};
    sum_cells(thumbnail, reference, report, cells);
    const sums all = sum_block(cells, 0, 0, CELLS, CELLS);
    const double brightness = report->brightness = all.own > 0 && all.theirs > 0 ? all.own / all.theirs : 1;
    const double squares =
        all.own_square - 2 * brightness * all.product + brightness * brightness * all.their_square;
    report->mismatch = all.own_square > 0 ? sqrt(fmax(squares, 0) / all.own_square) : 1;

    for (int scale = 0; scale < 2; scale++) {
        const int side = scale == 0 ? CELLS / 4 : 1;
        report->shades[scale] = 0;
        for (int y = 0; y < CELLS && all.own > 0; y += side)
            for (int x = 0; x < CELLS; x += side) {
                const sums block = sum_block(cells, x, y, side, side);
                const double shade = fabs(block.own - brightness * block.theirs) / fmax(block.count, 1);
                report->shades[scale] = fmax(report->shades[scale], shade * all.count / all.own);
            }
    }
    for (int region = 0; region < SKF_REGIONS; region++) {
        const sums part = region < SKF_BANDS_ACROSS
                              ? sum_block(cells, 0, 2 * region, CELLS, 2)
                              : sum_block(cells, 4 * (region - SKF_BANDS_ACROSS), 0, 4, CELLS);
        const double size = sqrt(part.own_steps * part.their_steps);
        report->likeness[region] = size > 0 ? part.both_steps / size : NAN;
    }
}
