#include "solar/frames/thumbnail.h"

#include <float.h>
#include <string.h>

#include "runtime/numbers.h"
#include "solar/frames/calibration.h"
#include "solar/maths/correlate.h"

enum {
    LONGEST_SIDE = 256,
    LANES = 16
};

skf_status skf_thumbnail_shape_init(skf_thumbnail_shape *shape, skf_arena *arena, skf_recording *recording)
{
    shape->recording = recording;
    SKF_TRY(skf_cosine_init(&shape->of_rows, arena, (int)recording->height, 1));
    SKF_TRY(skf_cosine_init(&shape->of_columns, arena, (int)recording->width, 1));
    shape->bin = (int)skf_divide_up(skf_max(recording->width, recording->height), LONGEST_SIDE);
    shape->width = (int)skf_divide_up(recording->width, shape->bin);
    shape->height = (int)skf_divide_up(recording->height, shape->bin);
    SKF_TRY(skf_fourier_init(&shape->fourier, arena,
                             skf_fourier_fast_length((int)skf_max(shape->width, shape->height))));
    shape->band = SKF_TAKE(arena, shape->fourier.bins, float);
    shape->across = SKF_TAKE(arena, shape->width, float);
    shape->down = SKF_TAKE(arena, shape->height, float);
    SKF_TRY(skf_arena_status(arena, "aligning frames"));
    skf_correlation_band(&shape->fourier, shape->band);
    for (int x = 0; x < shape->width; x++)
        shape->across[x] = skf_taper(x, shape->width, 0, shape->width / 4.0);
    for (int y = 0; y < shape->height; y++)
        shape->down[y] = skf_taper(y, shape->height, 0, shape->height / 4.0);
    return skf_ok();
}

void skf_thumbnail_init(skf_thumbnail *thumbnail, skf_arena *arena, const skf_thumbnail_shape *shape)
{
    const int64_t width = shape->recording->width;
    *thumbnail = (skf_thumbnail){
        .shape = shape,
        .frame = -1,
        .pixels = SKF_TAKE(arena, shape->fourier.pixels, float),
        .spectrum = SKF_TAKE(arena, shape->fourier.bins, skf_cfloat),
        .product = SKF_TAKE(arena, shape->fourier.bins, skf_cfloat),
        .image = SKF_TAKE(arena, shape->fourier.pixels, float),
        .column_sums = SKF_TAKE(arena, width, float),
        .column_counts = SKF_TAKE(arena, width, int),
    };
    for (int quarter = 0; quarter < SKF_QUARTERS; quarter++)
        thumbnail->quarter_counts[quarter] = SKF_TAKE(arena, width, int);
    skf_matcher_init(&thumbnail->matcher, arena, &shape->fourier, shape->band, shape->width, shape->height);
    skf_profile_init(&thumbnail->rows, arena, (int)shape->recording->height, (int)width);
    skf_profile_init(&thumbnail->columns, arena, (int)width, (int)shape->recording->height);
}

/* The greatest value so far, and how many pixels have it, of how many that have any. */
typedef struct ceiling {
    float value;
    int64_t count, known;
} ceiling;

/* Most rows hold no new greatest value, and for those the one loop vectorises. */
static void raise_ceiling(const float *row, int width, ceiling *top)
{
    const float value = top->value;
    int above = 0, equal = 0, known = 0;
    for (int x = 0; x < width; x++) {
        above += row[x] > value;
        equal += row[x] == value;
        known += !isnan(row[x]);
    }
    top->known += known;
    if (above == 0)
        top->count += equal;
    for (int x = 0; above > 0 && x < width; x++) {
        if (row[x] > top->value)
            *top = (ceiling){row[x], 0, top->known};
        top->count += row[x] == top->value;
    }
}

/* Adds the pixels that have a value to their columns, and returns their mean. By a mask of bits and in lanes,
 * since compilers will vectorise neither a sum that a comparison of floats decides, nor one long sum. */
static float add_row(float *restrict row, int64_t width, float *restrict sums, int *restrict counts)
{
    int total = 0;
    for (int64_t x = 0; x < width; x++) {
        const int known = fabsf(row[x]) <= FLT_MAX;
        union {
            float value;
            int32_t bits;
        } pixel = {row[x]};
        pixel.bits &= -known;
        sums[x] += row[x] = pixel.value;
        counts[x] += known;
        total += known;
    }
    float lanes[LANES] = {0}, sum = 0;
    for (int64_t x = 0; x + LANES <= width; x += LANES)
        for (int lane = 0; lane < LANES; lane++)
            lanes[lane] += row[x + lane];
    for (int lane = 0; lane < LANES; lane++)
        sum += lanes[lane] + (lane < width % LANES ? row[width - 1 - lane] : 0);
    return total > 0 ? sum / (float)total : NAN;
}

/* Ends a row of the thumbnail. Returns how many pixels it was made of. */
static double close_row(skf_thumbnail *thumbnail, int64_t y)
{
    const skf_thumbnail_shape *shape = thumbnail->shape;
    const int64_t width = shape->recording->width, quarter = SKF_QUARTERS * y / shape->height;
    for (int64_t x = 0; x < width; x++) {
        thumbnail->columns.quarters[quarter][x] += thumbnail->column_sums[x];
        thumbnail->quarter_counts[quarter][x] += thumbnail->column_counts[x];
    }
    int64_t total = 0;
    for (int64_t x = 0; x < shape->width; x++) {
        float sum = 0;
        int count = 0;
        for (int64_t column = x * shape->bin; column < skf_min((x + 1) * shape->bin, width); column++) {
            sum += thumbnail->column_sums[column];
            count += thumbnail->column_counts[column];
        }
        thumbnail->pixels[y * shape->width + x] = count > 0 && isfinite(sum) ? sum / (float)count : NAN;
        total += count;
    }
    memset(thumbnail->column_sums, 0, width * sizeof(float));
    memset(thumbnail->column_counts, 0, width * sizeof(int));
    return (double)total;
}

static skf_status read_binned(skf_thumbnail *thumbnail, int channel, int64_t frame, int reader,
                              skf_frame_report *report)
{
    const skf_thumbnail_shape *shape = thumbnail->shape;
    skf_recording *recording = shape->recording;
    const int64_t width = recording->width, height = recording->height,
                  ends[] = {0, width / 4, width / 2, 3 * width / 4, width};
    ceiling top = {-INFINITY, 0, 0};
    report->missing = (double)width * (double)height;
    for (int quarter = 0; quarter < SKF_QUARTERS; quarter++) {
        memset(thumbnail->columns.quarters[quarter], 0, width * sizeof(float));
        memset(thumbnail->quarter_counts[quarter], 0, width * sizeof(int));
    }
    for (int64_t y = 0; y < height; y++) {
        if (y % SKF_ROWS_AT_ONCE == 0)
            SKF_TRY(skf_recording_read(recording, channel, frame, y, skf_min(SKF_ROWS_AT_ONCE, height - y),
                                       reader));
        float *row = recording->readers[reader].rows + y % SKF_ROWS_AT_ONCE * width;
        raise_ceiling(row, (int)width, &top);
        skf_calibrate(recording, channel, y, 1, row);
        for (int quarter = 0; quarter < SKF_QUARTERS; quarter++)
            thumbnail->rows.quarters[quarter][y] =
                add_row(row + ends[quarter], ends[quarter + 1] - ends[quarter],
                        thumbnail->column_sums + ends[quarter], thumbnail->column_counts + ends[quarter]);
        if ((y + 1) % shape->bin == 0 || y + 1 == height)
            report->missing -= close_row(thumbnail, y / shape->bin);
    }
    for (int quarter = 0; quarter < SKF_QUARTERS; quarter++)
        for (int64_t x = 0; x < width; x++) {
            const int count = thumbnail->quarter_counts[quarter][x];
            thumbnail->columns.quarters[quarter][x] *= count > 0 ? 1 / (float)count : NAN;
        }
    report->clipped = top.known > 0 ? (double)top.count / (double)top.known : 1;
    return skf_ok();
}

/* Neither a pixel's noise nor a line's offset reaches a diagonal neighbour. Some rows are enough. */
static double measure_structure(const skf_thumbnail *thumbnail, double level)
{
    const int64_t width = thumbnail->shape->width, height = thumbnail->shape->height;
    double common = 0, whole = 0;
    for (int64_t y = 1; y < height; y += skf_divide_up(height, 32))
        for (int64_t i = y * width + 1; i < (y + 1) * width; i++) {
            const double own = thumbnail->pixels[i] - level, next = thumbnail->pixels[i - width - 1] - level;
            if (!isnan(own + next)) {
                common += own * next;
                whole += (own * own + next * next) / 2;
            }
        }
    return whole > 0 ? common / whole : 0;
}

skf_status skf_thumbnail_make(skf_thumbnail *thumbnail, int channel, int64_t frame, int reader,
                              skf_frame_report *report)
{
    const skf_thumbnail_shape *shape = thumbnail->shape;
    SKF_TRY(read_binned(thumbnail, channel, frame, reader, report));
    thumbnail->frame = frame;
    const float *pixels = thumbnail->pixels;
    double sum = 0, squares = 0, known = 0;
    for (int i = 0; i < shape->width * shape->height; i++)
        if (!isnan(pixels[i])) {
            sum += pixels[i];
            squares += (double)pixels[i] * pixels[i];
            known++;
        }
    report->level = known > 0 ? sum / known : 0;
    report->spread = known > 0 ? sqrt(fmax(squares / known - report->level * report->level, 0)) : 0;
    report->structure = measure_structure(thumbnail, report->level);
    const double jump = fmax(skf_profile_jump(&thumbnail->rows), skf_profile_jump(&thumbnail->columns));
    report->jump = report->level > 0 ? jump / report->level : 0;

    const skf_fourier *fourier = &shape->fourier;
    const float level = (float)report->level, unit = report->spread > 0 ? (float)(1 / report->spread) : 0;
    memset(thumbnail->image, 0, fourier->pixels * sizeof(float));
    for (int y = 0; y < shape->height; y++)
        for (int x = 0; x < shape->width; x++) {
            const float value = (pixels[y * shape->width + x] - level) * unit;
            thumbnail->image[y * fourier->n + x] =
                isnan(value) ? 0 : value * shape->across[x] * shape->down[y];
        }
    skf_fourier_forward(fourier, thumbnail->image, thumbnail->spectrum);

    double energy = 0;
    for (int64_t bin = 0; bin < fourier->bins; bin++)
        energy += 2 * shape->band[bin] * skf_cpower(thumbnail->spectrum[bin]);
    const float scale = energy > 0 ? (float)(1 / sqrt(energy)) : 0;
    for (int64_t bin = 0; bin < fourier->bins; bin++)
        thumbnail->spectrum[bin] = skf_cscale(thumbnail->spectrum[bin], scale);
    return skf_ok();
}
