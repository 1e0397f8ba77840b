/* What a w-tower adds to a sample's error, at its worst: the sample is at the rim of its subgrid and at the
 * end of its tower, and the pixels are on the field's edges. The margins' formula rests on this. */
#include <complex.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "grid/dispatch.h"
#include "grid/towers.h"
#include "runtime/memory.h"
#include "runtime/random.h"

enum {
    PIXELS = 1000,
    PROBES = 9, /* a side */
};

static double uniform(skf_random *random, double low, double high)
{
    return low + (high - low) * skf_random_uniform(random);
}

static const skf_design *design_for(double oversampling, double error)
{
    const skf_design *design = skf_designs;
    while (design->oversampling < oversampling || design->error > error)
        design++;
    return design;
}

static bool pose(skf_geometry *g, skf_random *random)
{
    const double field = pow(10, uniform(random, -2, 0)), error = pow(10, uniform(random, -9, -2));
    skf_fov fov = {{PIXELS, PIXELS},
                   {field / PIXELS, field / PIXELS * uniform(random, 0.5, 1)},
                   .column = {0, 1, 2},
                   .sign = {1, 1, 1},
                   .precision = SKF_PRECISION_DOUBLE};
    for (int axis = SKF_U; axis <= SKF_V; axis++)
        fov.centre[axis] = uniform(random, 0, 1) < 0.5 ? 0 : uniform(random, -0.5, 0.5);
    skf_recentre(&fov);
    const double steepest[] = {skf_steepest_depth(&fov, SKF_U), skf_steepest_depth(&fov, SKF_V)};
    skf_gridding_method m = {
        *design_for(1.15 * pow(2.5, uniform(random, 0, 1)), error * uniform(random, 0.2, 3)),
        skf_slab_design(4 * (int)uniform(random, 1.7, 4), error / 4), .height = (int)uniform(random, 1, 17),
        .tower_error = error};
    m.cells[SKF_U] = m.cells[SKF_V] = (int)skf_round_up((int64_t)(m.uv.oversampling * PIXELS), SKF_TILE);
    m.margin = skf_tower_margin(&fov, &m, steepest);
    if (m.uv.oversampling > 3 || skf_bin_of_method(&m) < SKF_LEAST_BIN)
        return false;
    skf_geometry_init(g, &fov, &(skf_coverage){0}, &m);
    return true;
}

/* What the subgrid of one sample gives at the probes, over what its kernel in u and v alone would. */
static double worst_error(const skf_geometry *g, const double complex *subgrid, const double *uvw)
{
    double worst = 0;
    for (int probe = 0; probe < PROBES * PROBES; probe++) {
        double complex waves[2][SKF_SUBGRID], kernel[2] = {0}, found = 0;
        double direction[2];
        for (int axis = SKF_U; axis <= SKF_V; axis++) {
            const int pixel = (PIXELS - 1) * (axis ? probe / PROBES : probe % PROBES) / (PROBES - 1);
            const skf_place place = skf_place_on_axis(g, axis, uvw[axis]);
            direction[axis] = skf_direction(&g->fov, axis, pixel);
            for (int cell = 0; cell < SKF_SUBGRID; cell++)
                waves[axis][cell] = cexp(2 * M_PI * I * cell * (pixel - PIXELS / 2.0) / g->cells[axis]);
            for (int tap = 0; tap < g->uv.design.support; tap++)
                kernel[axis] +=
                    skf_kernel_tap(&g->uv, tap, place.z) * waves[axis][g->method.margin + place.first + tap];
        }
        for (int v = 0; v < SKF_SUBGRID; v++)
            for (int u = 0; u < SKF_SUBGRID; u++)
                found += subgrid[v * SKF_SUBGRID_PITCH + u] * waves[SKF_U][u] * waves[SKF_V][v];
        const double depth = skf_depth_at(&g->fov, direction[SKF_U], direction[SKF_V]) - g->middle_depth;
        const double turns = uvw[SKF_U] * g->fov.centre[SKF_U] + uvw[SKF_V] * g->fov.centre[SKF_V] +
                             uvw[SKF_W] * g->middle_depth + (uvw[SKF_W] - g->first_w) * depth;
        worst = fmax(worst, cabs(found / kernel[SKF_U] / kernel[SKF_V] - cexp(2 * M_PI * I * turns)));
    }
    return worst;
}

static double try_tower(const skf_geometry *g, skf_pool *pool, skf_random *random)
{
    const skf_kernels *kernels = NULL;
    skf_tower_screens screens = {0};
    assert_int_equal(skf_pick_kernels(SKF_PRECISION_DOUBLE, &kernels).code, SKF_OK);
    assert_int_equal(skf_tower_screens_make(&screens, g, pool).code, SKF_OK);

    double uvw[3] = {[SKF_W] = 1e-3 / g->levels_per_w}, metres[3] = {[SKF_W] = uvw[SKF_W]};
    for (int axis = SKF_U; axis <= SKF_V; axis++) {
        const double first = uniform(random, 0, 1) < 0.5 ? 0.01 : g->bin - 0.01;
        uvw[axis] = (first - 1 + 0.5 * g->uv.design.support) / (g->cells[axis] * g->fov.scale[axis]);
        metres[axis] = uvw[axis] - g->fov.slope[axis] * uvw[SKF_W];
    }
    double complex value = 1, *image = skf_alloc(2 * SKF_SUBGRID_CELLS, sizeof *image);
    const skf_job job = {g,
                         &(skf_block){1, 1, metres, .frequencies = (double[SKF_RUN_GROUP]){SKF_LIGHT_SPEED}},
                         (void *[]){&value},
                         &(skf_run){.count = 1},
                         1,
                         1,
                         .products = 1,
                         .patch = skf_alloc(skf_slab_bytes(g, 1), 1),
                         .scratch = skf_alloc(SKF_KERNEL_SCRATCH, 1),
                         .screens = &screens,
                         .image = image};
    kernels->grid_slab(&job);
    kernels->transform_subgrid(image + SKF_SUBGRID_CELLS, image, -1);
    const double error = worst_error(g, image + SKF_SUBGRID_CELLS, uvw);
    skf_free(image);
    skf_free(job.patch);
    skf_free(job.scratch);
    skf_tower_screens_free(&screens);
    return error;
}

static void a_tower_adds_no_more_than_its_method_allows(void **state)
{
    (void)state;
    static skf_geometry g;
    skf_pool *pool = NULL;
    skf_random random = {1};
    assert_int_equal(skf_pool_create(NULL, 1, &pool).code, SKF_OK);
    for (int trial = 0; trial < 100; trial++) {
        while (!pose(&g, &random))
            ;
        const double error = try_tower(&g, pool, &random), allowed = g.method.tower_error + g.method.w.error;
        if (!(error <= allowed))
            fail_msg("trial %d: %g times what is allowed", trial, error / allowed);
    }
    skf_pool_destroy(pool);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_tower_adds_no_more_than_its_method_allows)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
