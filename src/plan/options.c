#include "plan/options.h"

#include <inttypes.h>

#include "grid/choose.h"
#include "plan/transposition.h"
#include "runtime/context.h"

void(skf_plan_options_init)(skf_plan_options *options)
{
    SKF_SIZED_START(options, observer);
    options->epsilon = 1e-4;
}

static skf_status check_axis(char name, int64_t pixels, double scale, double centre, bool is_flat)
{
    if (pixels < 1 || pixels > SKF_MAX_PIXELS)
        return skf_fail(SKF_ERROR_ARGUMENT, "the image has %" PRId64 " pixels in %c; it may have 1 to %d",
                        pixels, name, SKF_MAX_PIXELS);
    if (is_flat && scale > 0 && isfinite(scale) && isfinite(centre)) /* it has no horizon */
        return skf_ok();
    if (!(scale > 0 && scale <= 2))
        return skf_fail(SKF_ERROR_ARGUMENT, "a pixel is %g wide in %c; it must be above 0 and at most 2",
                        scale, name);
    if (!(fabs(centre) < 1))
        return skf_fail(SKF_ERROR_ARGUMENT, "the image's centre is at %c = %g; it must lie between -1 and 1",
                        name, centre);
    return skf_ok();
}

skf_status skf_plan_check_options(const skf_plan_options *o)
{
    SKF_TRY(check_axis('x', o->pixels_x, o->scale_x, o->centre_x, o->ignore_w));
    SKF_TRY(check_axis('y', o->pixels_y, o->scale_y, o->centre_y, o->ignore_w));
    if ((unsigned)o->precision > SKF_PRECISION_DOUBLE || (unsigned)o->order > SKF_Y_FASTEST ||
        (unsigned)o->reduce > SKF_REDUCE_STRIPS || (unsigned)o->backend > SKF_BACKEND_OPENCL)
        return skf_fail(SKF_ERROR_ARGUMENT, "the precision, pixel order, reduce mode or back end is unknown");
    if (o->calls < 0 || (o->beside && o->backend <= SKF_BACKEND_CPU))
        return skf_fail(SKF_ERROR_ARGUMENT,
                        "`calls` must not be negative, and `beside` needs its GPU back end named");
    const bool single = o->precision == SKF_PRECISION_SINGLE;
    const double least = single ? SKF_LEAST_EPSILON_SINGLE : SKF_LEAST_EPSILON_DOUBLE;
    if (!(o->epsilon >= least && o->epsilon < 1))
        return skf_fail(SKF_ERROR_ARGUMENT,
                        "epsilon is %g; in %s precision it must be at least %g, and below 1", o->epsilon,
                        single ? "single" : "double", least);
    if (o->reduce == SKF_REDUCE_NCCL && o->backend != SKF_BACKEND_AUTO && o->backend != SKF_BACKEND_CUDA)
        return skf_fail(SKF_ERROR_ARGUMENT, "the reduce mode nccl needs the CUDA back end");
    if (o->distributed && o->reduce != SKF_REDUCE_AUTO && o->reduce != SKF_REDUCE_STRIPS)
        return skf_fail(SKF_ERROR_ARGUMENT, "a distributed image needs the reduce mode strips, or auto");
    if (skf_needs_cpu(o) && o->backend != SKF_BACKEND_AUTO && o->backend != SKF_BACKEND_CPU)
        return skf_fail(SKF_ERROR_ARGUMENT, "the reduce mode %s needs the CPU back end",
                        o->reduce == SKF_REDUCE_ROUTE ? "route" : "strips");
    return skf_ok();
}

skf_fov skf_fov_of(const skf_plan_options *o)
{
    skf_fov fov = {.sign[SKF_W] = o->flip_w ? -1 : 1,
                   .column[SKF_W] = 2,
                   .flat = o->ignore_w,
                   .divide_by_n = o->divide_by_n,
                   .precision = o->precision};
    for (int axis = SKF_U; axis <= SKF_V; axis++) {
        const bool is_x = (axis == SKF_V) == (o->order == SKF_X_FASTEST);
        fov.pixels[axis] = is_x ? o->pixels_x : o->pixels_y;
        fov.scale[axis] = is_x ? o->scale_x : o->scale_y;
        fov.centre[axis] = is_x ? o->centre_x : o->centre_y;
        fov.sign[axis] = (is_x ? o->flip_u : o->flip_v) ? -1 : 1;
        fov.column[axis] = is_x ? 0 : 1;
    }
    skf_recentre(&fov);
    return fov;
}

int64_t skf_plan_ample_memory(const skf_plan_options *options)
{
    const skf_fov fov = skf_fov_of(options);
    return 40 * skf_image_bytes(&fov);
}

static const skf_team_layout *layout_of(const skf_team *team)
{
    static const skf_team_layout alone = {.ranks = 1, .nodes = 1, .node_ranks = 1, .cores = 1};
    return team ? skf_team_get_layout(team) : &alone;
}

bool skf_plan_swath(const skf_team *team, const skf_plan_options *options, int64_t *first, int64_t *end)
{
    const skf_team_layout *layout = layout_of(team);
    skf_plan_options o;
    const bool holds = SKF_SIZED_TAKE(skf_plan_options, &o, options).code == SKF_OK &&
                       (o.distributed ? layout->node_rank : layout->rank) == 0;
    const int64_t lines = o.order == SKF_X_FASTEST ? o.pixels_y : o.pixels_x;
    const skf_swath swath =
        skf_swath_of(holds ? lines : 0, o.distributed ? layout->nodes : 1, o.distributed ? layout->node : 0);
    *first = swath.first_line;
    *end = swath.end_line;
    return holds;
}

bool skf_holds_pixels(const skf_context *context, const skf_plan_options *options)
{
    int64_t first, end;
    return skf_plan_swath(context->team, options, &first, &end);
}

int64_t skf_held_pixels(const skf_context *context, const skf_plan_options *options)
{
    int64_t first, end;
    skf_plan_swath(context->team, options, &first, &end);
    return (end - first) * (options->order == SKF_X_FASTEST ? options->pixels_x : options->pixels_y);
}

int64_t skf_held_bytes(const skf_context *context, const skf_plan_options *options)
{
    return skf_held_pixels(context, options) * skf_real_bytes(options->precision);
}

int64_t skf_plan_least_memory(const skf_team *team, const skf_plan_options *options, int64_t rows,
                              int64_t samples)
{
    (void)rows;
    const skf_team_layout *layout = layout_of(team);
    skf_plan_options o;
    if (SKF_SIZED_TAKE(skf_plan_options, &o, options).code != SKF_OK)
        return INT64_MAX;
    options = &o;
    const skf_fov fov = skf_fov_of(options);
    const double image = (double)skf_image_bytes(&fov) * (options->psf ? 2 : 1);
    double oversampling[2];
    skf_lean_oversampling(&fov, options->epsilon, oversampling);
    const bool summed = options->reduce == SKF_REDUCE_MPI || options->reduce == SKF_REDUCE_RING;
    const bool has_gpus = options->backend > SKF_BACKEND_CPU || options->reduce == SKF_REDUCE_NCCL;
    /* The ranks of a node share their planes and their image, but each that drives a GPU has its own. */
    const int groups = has_gpus ? layout->node_ranks : 1;
    const bool tiles_travel =
        has_gpus ? options->reduce == SKF_REDUCE_FUSED && layout->ranks > 1 : layout->nodes > 1;
    const int planes = tiles_travel ? 3 * groups : 1;
    /* Complex planes, one between the passes, and the images. */
    double grid = image * (2 * oversampling[SKF_V] *
                               (oversampling[SKF_U] * (planes + (summed ? layout->node_ranks : 0)) + 1) +
                           (layout->ranks > 1 ? groups : 0));
    /* For a distributed image, the smallest round takes under a 32nd of a complex plane and eight strips. */
    const double lines = (double)fov.pixels[SKF_U], cells = oversampling[SKF_V] * (double)fov.pixels[SKF_V];
    if (o.distributed && layout->nodes > 1)
        grid = image * (2 * oversampling[SKF_U] * oversampling[SKF_V] * (1.0 / 32 + 8 * SKF_TILE / cells) +
                        (layout->node_ranks > 1 ? 1.0 / layout->nodes + 2 * SKF_PANEL / lines : 0));
    const double runs = (double)samples * sizeof(skf_run),
                 threads = options->threads ? options->threads : layout->cores;
    const double scratch = layout->node_ranks * threads *
                           (0x1p22 + 600.0 * (double)skf_max(options->pixels_x, options->pixels_y));
    return (int64_t)fmin(runs + fmax(runs, grid) + scratch, 0x1p62);
}
