#include "launcher.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The variables in which launchers give each task its rank and, if they do, the number of tasks. Those of
 * MPI libraries come first, since a batch system's may describe the allocation around them. */
typedef struct launcher {
    const char *rank, *tasks;
} launcher;

static const launcher launchers[] = {
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
    {"PMI_RANK", "PMI_SIZE"},
    {"MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE"},
    {"PMI_ID", NULL},
    {"PALS_RANKID", NULL},
    {"ALPS_APP_PE", NULL},
    {"FLUX_TASK_RANK", "FLUX_JOB_SIZE"},
    {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"}, /* a batch script has the first but not the second */
    {"PMIX_RANK", NULL},
};

/* A shell from `srun --pty` has a whole step's variables, and passes them on to commands, batch jobs and new
 * steps. Only in the last do other tasks run the same command. There the process is Slurm's task or descends
 * from it, through no batch script and no shell with job control, which is known by ignoring SIGTSTP. */
static bool inherited_slurm_step(void)
{
    if (!getenv("SLURM_PTY_PORT") || number_in("SLURM_PROCID", 0) != 0)
        return false;
    for (long pid = getpid(), parent = 0;; pid = parent, parent = 0) {
        char line[256];
        snprintf(line, sizeof line, "/proc/%ld/status", pid);
        FILE *file = fopen(line, "re");
        if (!file)
            return true;
        bool is_shell = false;
        while (fgets(line, sizeof line, file)) {
            if (strncmp(line, "PPid:", 5) == 0)
                parent = strtol(line + 5, NULL, 10);
            is_shell |=
                strcmp(line, "Name:\tslurm_script\n") == 0 ||
                (strncmp(line, "SigIgn:", 7) == 0 && strtoull(line + 7, NULL, 16) >> (SIGTSTP - 1) & 1);
        }
        fclose(file);
        if (is_shell || pid == number_in("SLURM_TASK_PID", 0))
            return is_shell;
    }
}

/* Whether srun sets a variable for its tasks. Hydra, MPICH's launcher, uses the names of srun --mpi=pmi2. */
static bool is_from_srun(const char *name)
{
    return strncmp(name, "SLURM_STEP", 10) == 0 || strcmp(name, "SLURM_PROCID") == 0 ||
           (strncmp(name, "PMI_", 4) == 0 && !getenv("MPI_LOCALNRANKS")) ||
           (strncmp(name, "PMIX_", 5) == 0 && strncmp(name, "PMIX_MCA_", 9) != 0);
}

static const launcher *find_launcher(void)
{
    for (const launcher *at = launchers; at < launchers + sizeof launchers / sizeof *launchers; at++)
        if (getenv(at->rank) && (!at->tasks || getenv(at->tasks)) &&
            !(is_from_srun(at->rank) && inherited_slurm_step()))
            return at;
    return NULL;
}

int number_in(const char *variable, int otherwise)
{
    const char *text = variable ? getenv(variable) : NULL;
    return text ? (int)strtol(text, NULL, 10) : otherwise;
}

uint64_t hash_text(uint64_t hash, const char *text)
{
    static const uint64_t prime = 0x100000001b3;
    for (; text && *text; text++)
        hash = (hash ^ (unsigned char)*text) * prime;
    return hash * prime;
}

int launcher_rank(void)
{
    const launcher *found = find_launcher();
    return found ? number_in(found->rank, 0) : 0;
}

int launcher_tasks(void)
{
    const launcher *found = find_launcher();
    return found ? number_in(found->tasks, 0) : 1;
}

cpu_set_t own_cpus(void)
{
    cpu_set_t cpus;
    if (sched_getaffinity(0, sizeof cpus, &cpus) != 0)
        memset(&cpus, 0xff, sizeof cpus);
    return cpus;
}

static skf_status foreign_launcher(const launcher *found)
{
    char library[MPI_MAX_LIBRARY_VERSION_STRING];
    int length;
    MPI_Get_library_version(library, &length);
    library[strcspn(library, ",\n")] = '\0';
    /* A launcher ends all tasks once one fails, so give the first time to print the reason. */
    if (number_in(found->rank, 0) != 0)
        sleep(2);
    return skf_fail(SKF_ERROR_SYSTEM,
                    "a launcher started several tasks (it set %s), but MPI sees each one alone; the launcher "
                    "is from another MPI. Use the mpirun of %.80s, or srun --mpi=pmix",
                    found->rank, library);
}

/* Open MPI spends a fifth of a second looking for fast networks, which a job on one node has no use for. */
static void skip_networks_on_one_node(int tasks)
{
    if (number_in("OMPI_COMM_WORLD_LOCAL_SIZE", 0) != tasks || getenv("OMPI_MCA_pml") ||
        getenv("OMPI_MCA_mtl") || getenv("OMPI_MCA_btl"))
        return;
    setenv("OMPI_MCA_pml", "ob1", 0);
    setenv("OMPI_MCA_btl", "^ofi,openib,uct,usnic", 0);
}

/* MPI would take the process for a task, and wait for the others or abort. */
static void forget_slurm_step(void)
{
    size_t count = 0;
    while (environ[count])
        count++;
    while (count-- > 0) { /* backwards, since unsetenv() moves the later ones */
        char name[64];
        snprintf(name, sizeof name, "%.*s", (int)strcspn(environ[count], "="), environ[count]);
        if (is_from_srun(name))
            unsetenv(name);
    }
}

skf_status start_mpi(mpi_use use, MPI_Comm *world)
{
    *world = MPI_COMM_NULL;
    const launcher *found = find_launcher();
    const int tasks = launcher_tasks();
    if (use == MPI_NEVER || (use == MPI_UNDER_LAUNCHER && tasks == 1))
        return skf_ok();

    if (use == MPI_UNDER_LAUNCHER && tasks > 1)
        skip_networks_on_one_node(tasks);
    if (!found && inherited_slurm_step())
        forget_slurm_step();
    int provided, ranks;
    if (MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided) != MPI_SUCCESS)
        return skf_fail(SKF_ERROR_SYSTEM, "MPI does not start");
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    if (found && ranks == 1 && (tasks > 1 || number_in(found->rank, 0) > 0))
        return foreign_launcher(found);
    *world = MPI_COMM_WORLD;
    return skf_ok();
}

void stop_mpi(void)
{
    int started;
    MPI_Initialized(&started);
    if (!started)
        return;
#if defined(MPICH_NUMVERSION) && MPICH_NUMVERSION / 100000 == 400
    /* On UCX's TCP transport, MPICH 4.0 hangs below if a rank closes its links and stops answering before
     * another has asked it to flush theirs. A message on every link makes each rank wait for all the others,
     * and the pause keeps them from answering before they have asked. */
    int rank, ranks;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    for (int step = 1; step < ranks; step++)
        MPI_Sendrecv_replace(&started, 1, MPI_INT, (rank + step) % ranks, 0, (rank + ranks - step) % ranks, 0,
                             MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Barrier(MPI_COMM_WORLD);
    usleep(100000);
#endif
    MPI_Finalize();
}
