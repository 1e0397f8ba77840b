/* What measuring costs a program that computes for SECONDS, in regions of REGION_SECONDS each.
 *
 *     build/benchmarks/energy_cost SECONDS REGION_SECONDS
 *
 * It adds up the costs themselves, since they are smaller than the noise between two timed runs. */
#include <stdlib.h>
#include <time.h>

#include <skyfold/energy.h>

static double seconds_on(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static double now(void)
{
    return seconds_on(CLOCK_MONOTONIC);
}

static skf_status compute(skf_energy *energy, double seconds, double region_seconds, double *in_calls)
{
    for (double time = now(), end = time + seconds; time < end;) {
        SKF_TRY(skf_energy_enter(energy, "work"));
        const double entered = now();
        *in_calls += entered - time;
        while ((time = now()) < entered + region_seconds)
            continue;
        SKF_TRY(skf_energy_leave(energy, "work"));
        const double left = now();
        *in_calls += left - time;
        time = left;
    }
    return skf_ok();
}

static skf_status measure(skf_energy **energy, double seconds, double region_seconds)
{
    const double before = now();
    SKF_TRY(skf_energy_start(NULL, energy));
    const double started = now();
    double in_calls = 0;
    SKF_TRY(compute(*energy, seconds, region_seconds, &in_calls));
    const double computed = now();
    SKF_TRY(skf_energy_stop(*energy));
    const double fixed = started - before + now() - computed;
    const double sampler = seconds_on(CLOCK_PROCESS_CPUTIME_ID) - seconds_on(CLOCK_THREAD_CPUTIME_ID);
    printf("regions of %g s: start and stop %.1f ms; sampler %.2f%%, enter and leave %.2f%% of one core\n",
           region_seconds, 1e3 * fixed, 100 * sampler / seconds, 100 * in_calls / seconds);
    return skf_ok();
}

int main(int argc, char **argv)
{
    if (argc != 3) {
        fputs("usage: energy_cost SECONDS REGION_SECONDS\n", stderr);
        return 2;
    }
    skf_energy *energy;
    const skf_status status = measure(&energy, strtod(argv[1], NULL), strtod(argv[2], NULL));
    skf_energy_destroy(energy);
    if (status.code != SKF_OK)
        fprintf(stderr, "energy_cost: %s\n", status.message);
    return status.code != SKF_OK;
}
