#include "race.h"

#include <stdlib.h>

#ifdef __x86_64__
#include <cpuid.h>
#endif

enum {
    PERIOD = 512,    /* calls; the loser makes under 1% of them */
    FIRST_HEAT = 16, /* a few calls are not worth a race */
    HEATS = 8,
};

/* The ring has the benefit of the doubt, since its sums are the same each time. */
static const float handicap = 1.05F;

bool skf_wants_races(void)
{
    const char *value = getenv("SKYFOLD_PMPI_TIMING");
    if (value && *value)
        return strcmp(value, "0") != 0;
#ifdef __x86_64__
    unsigned eax, ebx, features = 0, edx;
    __get_cpuid(1, &eax, &ebx, &features, &edx);
    return features >> 31; /* the hypervisor's bit */
#else
    return false;
#endif
}

/* The barrier keeps the program's own imbalance out of the time. */
skf_heat skf_start_heat(skf_race *race, MPI_Comm comm)
{
    const int heat = race->calls - FIRST_HEAT;
    race->calls = (race->calls + 1) % PERIOD;
    if (heat < 0 || heat >= HEATS)
        return (skf_heat){.by_mpi = race->mpi_leads};
    if (heat == 0)
        race->least[0] = race->least[1] = 1e30F;
    PMPI_Barrier(comm);
    return (skf_heat){race, comm, heat % 2, PMPI_Wtime()};
}

void skf_end_heat(const skf_heat *heat)
{
    skf_race *race = heat->race;
    float seconds = (float)(PMPI_Wtime() - heat->start);
    PMPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_FLOAT, MPI_MAX, heat->comm);
    if (seconds < race->least[heat->by_mpi])
        race->least[heat->by_mpi] = seconds;
    race->mpi_leads = handicap * race->least[1] < race->least[0];
}
