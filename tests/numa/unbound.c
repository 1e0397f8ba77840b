/* For unbound ranks, with the preload library: the libraries work in the rank's share, and take no cores
 * away. */
#include <sched.h>

#include <skyfold/reduce.h>

#include "runtime/pool.h"

static int count_cpus(void)
{
    cpu_set_t cpus;
    return sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? CPU_COUNT(&cpus) : 0;
}

static void look(void *cpus, int64_t index, int thread)
{
    (void)index, (void)thread;
    *(int *)cpus = count_cpus();
}

int main(int argc, char **argv)
{
    static float data[1 << 20], sum[1 << 20];
    MPI_Init(&argc, &argv);
    const int given = count_cpus();
    for (int call = 0; call < 20; call++)
        MPI_Reduce(data, sum, 1 << 20, MPI_FLOAT, MPI_SUM, 0, MPI_COMM_WORLD);
    const int after_reduce = count_cpus();

    skf_team *team = NULL;
    skf_pool *pool = NULL;
    if (skf_team_create(MPI_COMM_WORLD, NULL, &team).code != SKF_OK ||
        skf_pool_create(team, 1, &pool).code != SKF_OK)
        MPI_Abort(MPI_COMM_WORLD, 1);
    int in_loop = 0;
    skf_pool_for(pool, 2, look, &in_loop);
    printf("\nplaced given=%d,reduced=%d,loop=%d,after=%d\n", given, after_reduce, in_loop, count_cpus());
    skf_pool_destroy(pool);
    skf_team_destroy(team);
    return MPI_Finalize();
}
