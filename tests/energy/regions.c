/* A user's program. Its arguments are steps: +NAME enters a region, -NAME leaves it, and a number sleeps for
 * that many seconds. It prints REGION|CALLS|SECONDS|RESOLVED|DOMAIN|JOULES, with DOMAIN empty for the total.
 */
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include <skyfold/energy.h>

static skf_status take_steps(skf_energy *energy, char **steps)
{
    for (; *steps; steps++)
        if (**steps == '+')
            SKF_TRY(skf_energy_enter(energy, *steps + 1));
        else if (**steps == '-')
            SKF_TRY(skf_energy_leave(energy, *steps + 1));
        else
            usleep((useconds_t)(1e6 * strtod(*steps, NULL)));
    return skf_energy_stop(energy);
}

static void print_line(const skf_energy_region *region, const char *domain, double joules)
{
    printf("%s|%" PRId64 "|%.9f|%d|%s|%.9f\n", region->name, region->calls, region->seconds, region->resolved,
           domain, joules);
}

int main(int argc, char **argv)
{
    skf_energy *energy;
    const skf_status started = skf_energy_start(NULL, &energy), ended = take_steps(energy, argv + (argc > 0));
    fprintf(stderr, "%s%s", started.message, ended.message);

    const skf_energy_region *region;
    const skf_energy_domain *domain;
    for (int r = 0; (region = skf_energy_get_region(energy, r)); r++) {
        print_line(region, "", region->joules);
        for (int d = 0; (domain = skf_energy_get_domain(energy, d)); d++)
            print_line(region, domain->name, region->domain_joules[d]);
    }
    skf_energy_destroy(energy);
    return ended.code;
}
