/* Runs every kernel of every table beside plain C. */
#include <skyfold/check.h>

#include <float.h>
#include <stdlib.h>
#include <time.h>

#include "grid/dispatch.h"
#include "grid/trials.h"
#include "runtime/arrays.h"

enum {
    GUARD = 64, /* numbers before and after the output */
    OUTPUT = SKF_TRIAL_NUMBERS + 2 * GUARD,
};

typedef struct bench {
    skf_trial_problem *problem;
    skf_precision precision;
    int variant;
    alignas(64) double expected[OUTPUT], found[OUTPUT]; /* of that precision */
} bench;

/* Runs a trial with NaN from `count` numbers on, and before the output, and returns its seconds. */
static double run_guarded(bench *b, const skf_trial *trial, const skf_kernels *kernels, void *output,
                          int *count)
{
    skf_pose_trial(b->problem, b->precision, b->variant);
    for (int i = -GUARD; i < OUTPUT - GUARD; i++)
        skf_set_real(output, GUARD + i,
                     i >= 0 && i < *count ? skf_real_at(skf_trial_input(b->problem), i, b->precision) : NAN,
                     b->precision);
    const clock_t start = clock();
    *count = trial->run(b->problem, kernels, (char *)output + GUARD * skf_real_bytes(b->precision));
    return (double)(clock() - start) / CLOCKS_PER_SEC;
}

/* The largest difference relative to the largest number; infinite if NaNs differ in place. */
static double difference(const bench *b)
{
    double largest = 0, worst = 0;
    for (int i = 0; i < OUTPUT; i++) {
        const double expected = skf_real_at(b->expected, i, b->precision),
                     found = skf_real_at(b->found, i, b->precision);
        if (!isnan(expected) != !isnan(found))
            return INFINITY;
        largest = fmax(largest, fabs(expected));
        worst = fmax(worst, fabs(expected - found));
    }
    return worst / largest;
}

static skf_kernel_check check_kernel(bench *b, const skf_trial *trial, int table)
{
    const skf_kernels *plain = skf_kernels_at(0, b->precision),
                      *kernels = skf_kernels_at(table, b->precision);
    const bool single = b->precision == SKF_PRECISION_SINGLE;
    skf_kernel_check check = {kernels->simd, trial->name, single ? "single" : "double",
                              .tolerance = 200 * (single ? FLT_EPSILON : DBL_EPSILON)};
    double plain_seconds = 0, seconds = 0;
    for (b->variant = 2; b->variant <= SKF_MAX_SUPPORT; b->variant += trial->stride) {
        int count = SKF_TRIAL_NUMBERS;
        run_guarded(b, trial, kernels, b->found, &count); /* to learn the count, and warm the cache */
        plain_seconds += run_guarded(b, trial, plain, b->expected, &count);
        seconds += run_guarded(b, trial, kernels, b->found, &count);
        const double error = difference(b);
        check.error = error <= check.error ? check.error : error;
    }
    check.speedup = plain_seconds > 2e-3 && seconds > 0 ? plain_seconds / seconds : NAN;
    return check;
}

skf_status skf_check_kernels(void (*report)(void *context, const skf_kernel_check *check), void *context)
{
    bench *b = aligned_alloc(alignof(bench), sizeof *b);
    skf_trial_problem *problem = skf_trial_problem_create();
    skf_status status = b && problem ? skf_ok() : skf_fail(SKF_ERROR_MEMORY, "out of memory for the check");
    for (int table = 1; b && problem && skf_kernels_at(table, SKF_PRECISION_SINGLE); table++)
        for (int i = 0; i < 2 * skf_trial_count; i++) {
            b->problem = problem;
            b->precision = i % 2 ? SKF_PRECISION_DOUBLE : SKF_PRECISION_SINGLE;
            const skf_kernel_check check = check_kernel(b, &skf_trials[i / 2], table);
            report(context, &check);
            if (!(check.error <= check.tolerance))
                status = skf_fail(SKF_ERROR_SYSTEM, "the %s kernel for %s in %s precision is off by %.1e",
                                  check.kernel, check.simd, check.precision, check.error);
        }
    free(problem);
    free(b);
    return status;
}
