#include "grid/geometry.h"

double skf_fov_reach(const skf_fov *fov)
{
    const double x = fabs(fov->centre[SKF_U]) + skf_half_width(fov, SKF_U),
                 y = fabs(fov->centre[SKF_V]) + skf_half_width(fov, SKF_V);
    return x * x + y * y;
}

void skf_recentre(skf_fov *fov)
{
    const double r2 = fov->centre[SKF_U] * fov->centre[SKF_U] + fov->centre[SKF_V] * fov->centre[SKF_V];
    for (int axis = SKF_U; axis <= SKF_V; axis++)
        fov->slope[axis] = fov->flat || skf_fov_reach(fov) >= 1 ? 0 : fov->centre[axis] / sqrt(1 - r2);
}

/* Depth is convex. It is most in a corner, and least where it is level, or nearest to that. */
void skf_fov_depths(const skf_fov *fov, double *least, double *most)
{
    *least = *most = 0;
    if (fov->flat)
        return;
    const bool is_recentred = fov->slope[SKF_U] != 0 || fov->slope[SKF_V] != 0;
    double ends[2][2], lowest[2];
    for (int axis = SKF_U; axis <= SKF_V; axis++) {
        ends[axis][0] = skf_direction(fov, axis, 0);
        ends[axis][1] = skf_direction(fov, axis, fov->pixels[axis] - 1);
        lowest[axis] = is_recentred ? fov->centre[axis] : fmin(fmax(0, ends[axis][0]), ends[axis][1]);
    }
    *least = *most = skf_depth_at(fov, lowest[SKF_U], lowest[SKF_V]);
    for (int corner = 0; corner < 4; corner++)
        *most = fmax(*most, skf_depth_at(fov, ends[SKF_U][corner / 2], ends[SKF_V][corner % 2]));
}

/* From the middle depth, the field's ends lie 1 / (2 oversampling) turns per level away. */
static double levels_per_w(double depths, const skf_design *w)
{
    return w->support == 1 ? 0 : depths * w->oversampling;
}

double skf_count_planes(double depths, const skf_coverage *coverage, const skf_gridding_method *method)
{
    const double last_level =
        floor((coverage->most_w - coverage->least_w) * levels_per_w(depths, &method->w));
    return method->height ? floor(last_level / method->height) + 1 : last_level + method->w.support;
}

static void fill_table(skf_tap_table *table, const skf_gridding_kernel *kernel, int copies,
                       skf_precision precision)
{
    table->terms = kernel->tap_terms;
    table->width = copies * kernel->design.support;
    for (int k = 0; k < table->terms; k++)
        for (int i = 0; i < 2 * SKF_MAX_SUPPORT; i++) {
            const double term = i < table->width ? kernel->taps[k][i / copies] : 0;
            if (precision == SKF_PRECISION_SINGLE)
                table->in_float[k][i] = (float)term;
            else
                table->in_double[k][i] = term;
        }
}

static void place_planes(skf_geometry *geometry, const skf_coverage *coverage)
{
    const skf_fov *fov = &geometry->fov;
    const skf_gridding_method *method = &geometry->method;
    double least, most;
    skf_fov_depths(fov, &least, &most);
    geometry->middle_depth = (least + most) / 2;
    geometry->centre_depth = fov->flat ? 0 : skf_depth_at(fov, fov->centre[SKF_U], fov->centre[SKF_V]);

    geometry->planes = (int)skf_count_planes(most - least, coverage, method);
    geometry->least_w = coverage->least_w;
    geometry->levels_per_w = levels_per_w(most - least, &method->w);
    geometry->levels_per_plane = (int)skf_max(1, method->height);
    if (method->w.support == 1) {
        geometry->w_step = 0;
        geometry->first_w = (coverage->least_w + coverage->most_w) / 2;
    } else {
        geometry->w_step = geometry->levels_per_plane / geometry->levels_per_w;
        geometry->first_w = coverage->least_w + (1 - 0.5 * geometry->w.design.support) * geometry->w_step;
    }
}

void skf_geometry_init(skf_geometry *geometry, const skf_fov *fov, const skf_coverage *coverage,
                       const skf_gridding_method *method)
{
    geometry->fov = *fov;
    geometry->method = *method;
    geometry->cell_bytes = 2 * (int)skf_real_bytes(fov->precision);
    geometry->bin = skf_bin_of_method(method);
    for (int axis = SKF_U; axis <= SKF_V; axis++) {
        geometry->cells[axis] = method->cells[axis];
        geometry->tiles[axis] = method->cells[axis] / SKF_TILE;
        geometry->bins[axis] = (int)skf_divide_up(method->cells[axis], geometry->bin);
    }
    skf_fit_kernel(&geometry->uv, &method->uv);
    skf_fit_kernel(&geometry->of_level, &method->w);
    geometry->w = geometry->of_level;
    fill_table(&geometry->taps[SKF_U], &geometry->uv, 2, fov->precision);
    fill_table(&geometry->taps[SKF_V], &geometry->uv, 1, fov->precision);
    fill_table(&geometry->taps[SKF_W], &geometry->of_level, method->height ? 2 : 1, fov->precision);
    if (method->height)
        skf_fit_kernel(&geometry->w, &skf_single_plane);
    place_planes(geometry, coverage);
}

double skf_pixel_correction(const skf_geometry *geometry, int axis, int64_t pixel)
{
    const int64_t from_centre = pixel - geometry->fov.pixels[axis] / 2;
    return skf_kernel_correction(&geometry->uv, (double)from_centre / geometry->cells[axis]);
}
