#include "imager/swaths.h"

#include "runtime/arrays.h"
#include "runtime/numbers.h"

bool skf_may_distribute(const skf_observation *observation)
{
    const skf_image_options *o = &observation->options;
    const bool needs_whole =
        o->clean || o->cube || o->preview || o->receive || o->no_files || o->reuse_psf || o->reuse_dirty;
    return observation->context->layout->nodes > 1 && !needs_whole && o->backend <= SKF_BACKEND_CPU &&
           (o->reduce == SKF_REDUCE_AUTO || o->reduce == SKF_REDUCE_STRIPS);
}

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
    return !rows->holders || skf_team_get_layout(rows->holders)->rank == 0;
}

static int64_t pixel_bytes(const skf_rows *rows)
{
    return rows->raster.is_double ? 8 : 4;
}

/* Opens the first holder's file on each, `offset` bytes after what it has so far, and does `work` on it. */
static skf_status join_output(const skf_rows *rows, skf_output *output, int64_t offset,
                              skf_status (*work)(const skf_rows *, skf_output *))
{
    skf_output_place place = {0};
    SKF_TRY(skf_agree_among(rows, is_first(rows) ? skf_output_share(output, &place) : skf_ok()));
    SKF_TRY(skf_team_broadcast(rows->holders, &place, sizeof place, 0));
    place.offset += offset;
    skf_output own;
    skf_status status = skf_output_join(&place, &own);
    if (status.code == SKF_OK)
        status = skf_output_close(&own, work ? work(rows, &own) : status);
    return skf_agree_among(rows, status);
}

skf_status skf_check_common_folder(const skf_rows *rows, const char *path)
{
    skf_output output;
    SKF_TRY(skf_agree_among(rows, is_first(rows) ? skf_output_open(path, &output) : skf_ok()));
    const skf_status status = join_output(rows, &output, 0, NULL);
    if (is_first(rows))
        skf_output_close(&output, skf_fail(SKF_ERROR_OUTPUT, "it was a trial"));
    return status;
}

static skf_status append_rows(const skf_rows *rows, skf_output *output)
{
    skf_raster whole = rows->raster;
    whole.shape[1] = rows->of;
    SKF_TRY(skf_fits_append_pixels(output, &rows->raster));
    return rows->first + rows->raster.shape[1] == rows->of ? skf_fits_end_pixels(output, &whole) : skf_ok();
}

skf_status skf_write_rows(const skf_rows *rows, skf_output *output)
{
    if (!rows->holders)
        return append_rows(rows, output);
    return join_output(rows, output, rows->first * rows->raster.shape[0] * pixel_bytes(rows), append_rows);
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

skf_status skf_measure_image(const skf_rows *rows, skf_image_figures *figures)
{
    const int64_t width = rows->raster.shape[0];
    skf_image_figures own = {0};
    for (int64_t i = 0; i < width * rows->raster.shape[1]; i++) {
        const double pixel = skf_pixel(&rows->raster, i);
        own.squares += pixel * pixel;
        if (fabs(pixel) > fabs(own.peak)) {
            own.peak = pixel;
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
