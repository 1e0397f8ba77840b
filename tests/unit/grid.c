/* Kernels, the choice of geometry, and the schedule of sectors. */
#include <complex.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include <skyfold/plan.h>

#include "grid/choose.h"
#include "plan/schedule.h"

/* The largest error of the equation in kernel.h. */
static double worst_error(const skf_gridding_kernel *s)
{
    const int support = s->design.support;
    double worst = 0;
    for (int i = 0; i <= 24; i++)
        for (int j = -5; j <= 5; j++) {
            const double x = 0.5 / s->design.oversampling * i / 24, offset = j / 10.0;
            double complex sum = 0;
            for (int t = 0; t < support; t++)
                sum += skf_kernel_tap(s, t, 2 * offset) * cexp(2 * M_PI * I * x * (t - (support - 1) / 2.0));
            worst = fmax(worst, cabs(skf_kernel_correction(s, x) * sum - cexp(2 * M_PI * I * x * offset)));
        }
    return worst;
}

static void every_kernel_has_the_error_of_its_design(void **state)
{
    (void)state;
    for (int i = 0; i < skf_design_count; i++) {
        skf_gridding_kernel kernel;
        skf_fit_kernel(&kernel, &skf_designs[i]);
        const double ratio = worst_error(&kernel) / skf_designs[i].error;
        if (!(ratio > 0.7 && ratio < 1.25))
            fail_msg("support %d at %g: %g times the design's error", kernel.design.support,
                     kernel.design.oversampling, ratio);
    }
}

static skf_fov square_field(int64_t pixels, double width, skf_precision precision)
{
    const double scale = width / (double)pixels;
    return (skf_fov){{pixels, pixels}, {scale, scale}, .precision = precision};
}

static void every_allowed_epsilon_has_a_geometry_within_it(void **state)
{
    (void)state;
    static skf_geometry g;
    for (int i = 0; i < 2 * 3 * 16; i++) {
        const skf_precision precision = i % 2;
        const double least =
            precision == SKF_PRECISION_SINGLE ? SKF_LEAST_EPSILON_SINGLE : SKF_LEAST_EPSILON_DOUBLE;
        const int step = i / 6;
        const double epsilon = least * pow(0.99 / least, step / 15.0);
        const skf_fov fov = square_field((int64_t[]){1, 1001, SKF_MAX_PIXELS}[i / 2 % 3], 0.1, precision);
        const skf_coverage coverage = {0, 3000, 1e4, 100000000, .slabs = step % 3 ? 1e3 : 0};
        assert_int_equal(skf_choose_geometry(&g, &skf_cpu_costs, &fov, &coverage, epsilon, step % 2).code,
                         SKF_OK);
        assert_true(2 * g.uv.design.error + g.method.w.error + g.method.tower_error <= epsilon);
        assert_true(g.cells[SKF_U] >= g.uv.design.oversampling * (double)fov.pixels[SKF_U]);
        assert_in_range(g.tiles[SKF_U], 2, UINT16_MAX);
    }
}

static void a_flat_array_needs_one_plane_and_a_wild_w_is_refused(void **state)
{
    (void)state;
    static skf_geometry g;
    const skf_fov fov = square_field(512, 0.5, SKF_PRECISION_SINGLE);
    assert_int_equal(skf_choose_geometry(&g, &skf_cpu_costs, &fov,
                                         &(skf_coverage){0, 0, 100, 1000, .slabs = 10}, 1e-4, false)
                         .code,
                     SKF_OK);
    assert_int_equal(g.planes, 1);
    for (int i = 0; i < 2; i++)
        assert_int_equal(skf_choose_geometry(&g, &skf_cpu_costs, &fov,
                                             &(skf_coverage){0, i ? 1e305 : 1e9, 100, 1000, .slabs = 10},
                                             1e-4, false)
                             .code,
                         SKF_ERROR_INPUT);
}

static void check_schedule(skf_dealing dealing, int planes, int groups, int size)
{
    static double work[SKF_MAX_PLANES];
    double total = 0, busiest = 0;
    for (int plane = 0; plane < planes; plane++)
        total += work[plane] = 1 + 3 * exp(-8.0 * plane / planes);
    skf_schedule s = {0};
    assert_int_equal(skf_schedule_make(&s, dealing, work, planes, groups, size).code, SKF_OK);

    int next = 0;
    for (int i = 0; i < s.rounds * groups; i++) {
        const skf_sector sector = dealing == SKF_DEAL_BY_ROUND
                                      ? skf_sector_at(&s, i / groups, i % groups)
                                      : skf_sector_at(&s, i % s.rounds, i / s.rounds);
        assert_int_equal(sector.first, next);
        assert_in_range(sector.end - sector.first, 0, size == 1 ? 1 : 4 * size);
        next = sector.end;
    }
    assert_int_equal(next, planes);

    for (int group = 0; group < groups; group++) {
        double load = 0;
        for (int round = 0; round < s.rounds; round++)
            for (int plane = skf_sector_at(&s, round, group).first;
                 plane < skf_sector_at(&s, round, group).end; plane++)
                load += work[plane];
        busiest = fmax(busiest, load);
    }
    assert_true(busiest <= 1.15 * total / groups + 2 * work[0]);
    skf_schedule_free(&s);
}

static void schedules_give_each_plane_one_owner_and_groups_like_work(void **state)
{
    (void)state;
    const int planes[] = {1, 2, 9, 65, 1000, SKF_MAX_PLANES}, groups[] = {1, 2, 3, 7, 256, 32768},
              sizes[] = {1, 3, 12};
    for (int i = 0; i < 2 * 6 * 6 * 3; i++)
        check_schedule(i % 2, planes[i / 2 % 6], groups[i / 12 % 6], sizes[i / 72]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_kernel_has_the_error_of_its_design),
        cmocka_unit_test(every_allowed_epsilon_has_a_geometry_within_it),
        cmocka_unit_test(a_flat_array_needs_one_plane_and_a_wild_w_is_refused),
        cmocka_unit_test(schedules_give_each_plane_one_owner_and_groups_like_work),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
