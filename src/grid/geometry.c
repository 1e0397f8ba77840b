#include "grid/geometry.h"

void skf_field_depths(const skf_field *field, double *least, double *most)
{
    double nearest = 0, farthest = 0;
    for (int axis = SKF_U; axis <= SKF_V && !field->flat; axis++) {
        const double low = skf_direction(field, axis, 0);
        const double high = skf_direction(field, axis, field->pixels[axis] - 1);
        nearest += low * high <= 0 ? 0 : fmin(low * low, high * high);
        farthest += fmax(low * low, high * high);
    }
    *least = skf_depth(fmin(nearest, 1));
    *most = skf_depth(fmin(farthest, 1));
}

/* From the middle depth, the field's ends lie 1 / (2 oversampling) turns per plane away. */
static double planes_per_w(const skf_field *field, const skf_design *w)
{
    double least, most;
    skf_field_depths(field, &least, &most);
    return w->support == 1 ? 0 : (most - least) * w->oversampling;
}

double skf_count_planes(const skf_field *field, const skf_coverage *coverage, const skf_design *w)
{
    return floor((coverage->most_w - coverage->least_w) * planes_per_w(field, w)) + w->support;
}

static void fill_table(skf_tap_table *table, const skf_stencil *stencil, int copies, skf_precision precision)
{
    table->terms = stencil->tap_terms;
    table->width = copies * stencil->design.support;
    for (int k = 0; k < table->terms; k++)
        for (int i = 0; i < 2 * SKF_MAX_SUPPORT; i++) {
            const double term = i < table->width ? stencil->taps[k][i / copies] : 0;
            if (precision == SKF_PRECISION_SINGLE)
                table->in_float[k][i] = (float)term;
            else
                table->in_double[k][i] = term;
        }
}

static void place_planes(skf_geometry *geometry, const skf_coverage *coverage)
{
    const skf_field *field = &geometry->field;
    const skf_design *w = &geometry->w.design;
    geometry->planes = (int)skf_count_planes(field, coverage, w);
    geometry->least_w = coverage->least_w;
    geometry->planes_per_w = planes_per_w(field, w);
    geometry->w_step = w->support == 1 ? 0 : 1 / geometry->planes_per_w;
    geometry->first_w = w->support == 1 ? (coverage->least_w + coverage->most_w) / 2
                                        : coverage->least_w + (1 - 0.5 * w->support) * geometry->w_step;

    double least, most;
    skf_field_depths(field, &least, &most);
    const double r2 =
        field->centre[SKF_U] * field->centre[SKF_U] + field->centre[SKF_V] * field->centre[SKF_V];
    geometry->middle_depth = (least + most) / 2;
    geometry->centre_depth = field->flat ? 0 : skf_depth(fmin(r2, 1));
}

void skf_geometry_init(skf_geometry *geometry, const skf_field *field, const skf_coverage *coverage,
                       const skf_design *uv, const skf_design *w, const int cells[2])
{
    geometry->field = *field;
    geometry->cell_bytes = 2 * (field->precision == SKF_PRECISION_SINGLE ? sizeof(float) : sizeof(double));
    for (int axis = SKF_U; axis <= SKF_V; axis++) {
        geometry->cells[axis] = cells[axis];
        geometry->tiles[axis] = cells[axis] / SKF_TILE;
    }
    skf_stencil_fit(&geometry->uv, uv);
    skf_stencil_fit(&geometry->w, w);
    fill_table(&geometry->taps[SKF_U], &geometry->uv, 2, field->precision);
    fill_table(&geometry->taps[SKF_V], &geometry->uv, 1, field->precision);
    fill_table(&geometry->taps[SKF_W], &geometry->w, 1, field->precision);
    place_planes(geometry, coverage);
}

double skf_pixel_correction(const skf_geometry *geometry, int axis, int64_t pixel)
{
    const int64_t from_centre = pixel - geometry->field.pixels[axis] / 2;
    return skf_stencil_correction(&geometry->uv, (double)from_centre / geometry->cells[axis]);
}
