#include "imager/swaths.h"

#include "runtime/arrays.h"
#include "runtime/numbers.h"

skf_rows skf_rows_of(const skf_context *context, const skf_plan_options *geometry, const void *pixels)
{
    int64_t first, end;
    skf_plan_swath(context->team, geometry, &first, &end);
    const bool is_double = geometry->precision == SKF_PRECISION_DOUBLE;
    return (skf_rows){geometry->distributed ? skf_leaders(context) : NULL,
                      {pixels, is_double, 4, {geometry->pixels_x, end - first, 1, 1}},
                      first,
                      geometry->pixels_y};
}

static bool is_first(const skf_rows *rows)
{
    return skf_team_get_layout(rows->holders)->rank == 0;
}

static skf_status append_rows(const skf_rows *rows, skf_output *output)
{
    skf_raster whole = rows->raster;
    whole.shape[1] = rows->of;
    SKF_TRY(skf_fits_append_pixels(output, &rows->raster));
    return rows->first + rows->raster.shape[1] == rows->of ? skf_fits_end_pixels(output, &whole) : skf_ok();
}

skf_status skf_write_rows(const skf_rows *rows, const sigset_t *earlier_mask, skf_output *output)
{
    const int64_t row_bytes = rows->raster.shape[0] * (rows->raster.is_double ? 8 : 4);
    skf_output_place place = {0};
    SKF_TRY(skf_agree_among(rows, is_first(rows) ? skf_output_share(output, &place) : skf_ok()));
    SKF_TRY(skf_team_broadcast(rows->holders, &place, sizeof place, 0));
    place.offset += rows->first * row_bytes;
    skf_output own;
    skf_status status = skf_output_join(&place, rows->raster.shape[1] * row_bytes, earlier_mask, &own);
    if (status.code == SKF_OK)
        status = skf_output_close(&own, rows->raster.pixels ? append_rows(rows, &own) : status);
    return skf_agree_among(rows, status);
}

skf_status skf_check_common_folder(const skf_rows *rows, const char *path)
{
    sigset_t mask;
    skf_output output;
    skf_hold_endings(&mask);
    skf_status status = skf_agree_among(rows, is_first(rows) ? skf_output_open(path, &output) : skf_ok());
    if (status.code == SKF_OK) {
        status = skf_write_rows(rows, &mask, &output);
        if (is_first(rows))
            skf_output_close(&output, skf_fail(SKF_ERROR_OUTPUT, "it was a trial"));
    }
    status = skf_agree_among(rows, status);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    return status;
}

skf_status skf_gather_middle(const skf_rows *rows, int64_t side, skf_raster *middle)
{
    const int64_t width = skf_min(side, rows->raster.shape[0]), height = skf_min(side, rows->of);
    const int64_t left = rows->raster.shape[0] / 2 - width / 2,
                  bottom = rows->of / 2 - height / 2 - rows->first;
    double *pixels = skf_alloc(width * height, sizeof *pixels);
    *middle = (skf_raster){pixels, true, 2, {width, height}};
    SKF_TRY(skf_agree_among(rows, pixels ? skf_ok() : skf_no_memory("fitting the beam")));
    for (int64_t y = skf_max(0, -bottom); pixels && y < skf_min(height, rows->raster.shape[1] - bottom); y++)
        for (int64_t x = 0; x < width; x++)
            pixels[y * width + x] = skf_pixel(&rows->raster, (bottom + y) * rows->raster.shape[0] + left + x);
    return skf_allreduce(rows->holders, pixels, pixels, width * height, SKF_DOUBLE, SKF_SUM);
}

/* In several sums, so that it becomes vector code. */
static double sum_squares(const skf_raster *raster, int64_t first, int64_t end)
{
    double sums[8] = {0}, sum = 0;
    for (; first + SKF_COUNT_OF(sums) <= end; first += SKF_COUNT_OF(sums))
        for (int i = 0; i < SKF_COUNT_OF(sums); i++)
            sums[i] += skf_pixel(raster, first + i) * skf_pixel(raster, first + i);
    for (int i = 0; i < SKF_COUNT_OF(sums); i++)
        sum += sums[i] + (first + i < end ? pow(skf_pixel(raster, first + i), 2) : 0);
    return sum;
}

/* Few blocks have the power to hold a new peak. */
skf_status skf_measure_image(const skf_rows *rows, skf_image_figures *figures)
{
    const int64_t width = rows->raster.shape[0], pixels = width * rows->raster.shape[1], block = 512;
    skf_image_figures own = {0};
    for (int64_t first = 0; first < pixels; first += block) {
        const int64_t end = skf_min(first + block, pixels);
        const double squares = sum_squares(&rows->raster, first, end);
        own.squares += squares;
        for (int64_t i = first; i < end && !(squares < own.peak * own.peak); i++)
            if (fabs(skf_pixel(&rows->raster, i)) > fabs(own.peak)) {
                own.peak = skf_pixel(&rows->raster, i);
                own.peak_pixel = rows->first * width + i;
            }
    }
    *figures = own;
    if (!rows->holders)
        return skf_ok();
    double highest = fabs(own.peak);
    SKF_TRY(skf_allreduce(rows->holders, &own.squares, &own.squares, 1, SKF_DOUBLE, SKF_SUM));
    SKF_TRY(skf_allreduce(rows->holders, &highest, &highest, 1, SKF_DOUBLE, SKF_MAX));
    int root = fabs(own.peak) == highest ? skf_team_get_layout(rows->holders)->rank : INT_MAX;
    SKF_TRY(skf_allreduce(rows->holders, &root, &root, 1, SKF_INT32, SKF_MIN));
    *figures = own;
    return skf_team_broadcast(rows->holders, figures, sizeof *figures, root);
}
