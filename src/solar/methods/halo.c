#include "solar/methods/halo.h"

#include "runtime/numbers.h"
#include "solar/maths/cosine.h"

typedef struct coarse {
    int64_t bin, width, height;
} coarse;

/* Blocks without a value take their neighbours'. */
static void bin_image(const coarse *grid, const float *image, int64_t width, int64_t height, float *binned)
{
    for (int64_t row = 0; row < grid->height; row++) {
        for (int64_t column = 0; column < grid->width; column++) {
            float sum = 0, count = 0;
            for (int64_t y = row * grid->bin; y < skf_min((row + 1) * grid->bin, height); y++)
                for (int64_t x = column * grid->bin; x < skf_min((column + 1) * grid->bin, width); x++) {
                    sum += image[y * width + x];
                    count++;
                }
            binned[row * grid->width + column] = sum / count;
        }
        skf_fill_from_neighbours(binned + row * grid->width, grid->width, 1);
    }
    for (int64_t column = 0; column < grid->width; column++)
        skf_fill_from_neighbours(binned + column, grid->height, grid->width);
}

/* What the mean frame keeps, by a power law between the steps and beyond them. */
static double transfer_at(const skf_halo *halo, double frequency)
{
    const double octave = log2(frequency / halo->cutoff * SKF_POINT_STEPS);
    const int below = (int)fmax(0, fmin(octave, SKF_HALO_STEPS - 2));
    const double first = fmax(halo->depths[below], 1e-9), second = fmax(halo->depths[below + 1], first);
    return frequency > 0 ? exp(-first * pow(second / first, octave - below)) : 1;
}

/* Makes `mean` the correction. Tiles take over at scales below the width of their fades, and wherever the
 * mean keeps less than a tenth. */
static void weigh_terms(const skf_halo *halo, const coarse *grid, const float *image, float *mean)
{
    const double turn = fmin(9.0 / halo->tile, halo->cutoff / 4);
    for (int64_t i = 0; i < grid->width * grid->height; i++) {
        const int64_t row = i / grid->width, column = i % grid->width;
        const double frequency =
            hypot((double)column / (double)grid->width, (double)row / (double)grid->height) /
            (2.0 * (double)grid->bin);
        if (frequency > 1.6 * turn) {
            mean[i] = 0;
            continue;
        }
        const double transfer = transfer_at(halo, frequency),
                     trust = exp(-pow(frequency / turn, 4)) / (transfer * transfer + 1e-2);
        mean[i] = (float)(trust * transfer * (mean[i] - transfer * image[i]));
    }
}

static void add_enlarged(const coarse *grid, const float *correction, int64_t width, int64_t height,
                         float *image)
{
    const float step = 1 / (float)grid->bin;
    for (int64_t y = 0; y < height; y++) {
        const float down = fmaxf(((float)y + 0.5F) * step - 0.5F, 0);
        const int64_t row = (int64_t)down;
        const float *above = correction + row * grid->width,
                    *below = above + (row + 1 < grid->height ? grid->width : 0);
        for (int64_t x = 0; x < width; x++) {
            const float across = x < grid->bin / 2 ? 0 : ((float)x + 0.5F) * step - 0.5F;
            const int64_t left = (int64_t)across, right = skf_min(left + 1, grid->width - 1);
            const float first = above[left] + (down - (float)row) * (below[left] - above[left]);
            const float second = above[right] + (down - (float)row) * (below[right] - above[right]);
            image[y * width + x] += first + (across - (float)left) * (second - first);
        }
    }
}

skf_status skf_halo_remove(const skf_halo *halo, const float *mean, int64_t width, int64_t height,
                           float *image)
{
    if (isnan(halo->depths[0]))
        return skf_ok();
    const int64_t bin = skf_max(halo->tile / 64, 1);
    const coarse grid = {bin, skf_divide_up(width, bin), skf_divide_up(height, bin)};
    skf_arena arena = {0};
    skf_cosine cosine;
    float *of_mean = SKF_TAKE(&arena, grid.width * grid.height, float),
          *of_image = SKF_TAKE(&arena, grid.width * grid.height, float);
    skf_status status = skf_arena_status(&arena, "the broad scales");
    if (status.code == SKF_OK)
        status = skf_cosine_init(&cosine, &arena, (int)grid.width, (int)grid.height);
    if (status.code == SKF_OK) {
        bin_image(&grid, mean, width, height, of_mean);
        bin_image(&grid, image, width, height, of_image);
        skf_cosine_forward(&cosine, of_mean);
        skf_cosine_forward(&cosine, of_image);
        weigh_terms(halo, &grid, of_image, of_mean);
        skf_cosine_inverse(&cosine, of_mean);
        if (!isnan(of_mean[0]))
            add_enlarged(&grid, of_mean, width, height, image);
    }
    skf_arena_free(&arena);
    return status;
}
