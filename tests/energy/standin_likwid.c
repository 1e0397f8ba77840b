/* liblikwid as likwid.h describes it, on two sockets of two CPUs. STANDIN_LIKWID is "intel", "amd", or "exit"
 * for one that exits while starting; else it finds no RAPL. Marker calls are logged to LIKWID_FILEPATH. */
#include <likwid.h>
#include <sched.h>
#include <stdio.h>

#include "standin.h"

const char *power_names[NUM_POWER_DOMAINS] = {"PKG", "PP0", "PP1", "DRAM", "PLATFORM"};
static PowerInfo info;
static double watts[NUM_POWER_DOMAINS]; /* of socket 0; socket 1 draws half */
static bool reachable[4];

int topology_init(void)
{
    return 0;
}

CpuTopology_t get_cpuTopology(void)
{
    static HWThread threads[] = {
        {.apicId = 0}, {.apicId = 1}, {.apicId = 2, .packageId = 1}, {.apicId = 3, .packageId = 1}};
    static CpuTopology topology = {.numHWThreads = 4, .numSockets = 2, .threadPool = threads};
    return &topology;
}

int power_init(int cpuId)
{
    if (standin_is("STANDIN_LIKWID", "exit"))
        exit(EXIT_FAILURE);
    if (standin_is("STANDIN_LIKWID", "intel")) {
        watts[PKG] = 100;
        watts[PP0] = 70;
        watts[DRAM] = 20;
    } else if (standin_is("STANDIN_LIKWID", "amd")) {
        power_names[0] = "CORE";
        power_names[1] = "PKG";
        watts[0] = 3;
        watts[1] = 90;
    } else {
        return 0;
    }
    for (int i = 0; i < NUM_POWER_DOMAINS; i++)
        info.domains[i].supportFlags = watts[i] > 0 ? POWER_DOMAIN_SUPPORT_STATUS : 0;
    HPMaddThread(cpuId);
    return 1;
}

PowerInfo_t get_powerInfo(void)
{
    return &info;
}

double power_getEnergyUnit(int domain)
{
    const char *seconds = getenv("STANDIN_WRAP_SECONDS"); /* at 100 W */
    const double unit = 100 * strtod(seconds ? seconds : "1", NULL) / 0x1p32;
    return domain == DRAM ? unit / 4 : unit;
}

int HPMaddThread(int cpu_id)
{
    reachable[cpu_id] = true;
    return 0;
}

void HPMfinalize(void); /* NOLINT(readability-redundant-declaration): likwid.h gives no prototype */
void HPMfinalize(void)
{
}

int power_start(PowerData_t data, int cpuId, PowerType type)
{
    if (standin_is_broken())
        exit(EXIT_FAILURE);
    data->before =
        standin_count(cpuId < 2 ? watts[type] : watts[type] / 2, power_getEnergyUnit(type), 0x1p32);
    return reachable[cpuId] ? 0 : -1;
}

static int log_call(const char *call, const char *region)
{
    const char *path = getenv("LIKWID_FILEPATH");
    FILE *log = path ? fopen(path, "a") : NULL;
    if (!log)
        return -1;
    fprintf(log, "%s %s %d\n", call, region, sched_getcpu());
    return fclose(log);
}

void likwid_markerInit(void)
{
    log_call("init", "-");
}

void likwid_markerThreadInit(void)
{
    log_call("thread", "-");
}

int likwid_markerStartRegion(const char *regionTag)
{
    return log_call("start", regionTag);
}

int likwid_markerStopRegion(const char *regionTag)
{
    return log_call("stop", regionTag);
}

void likwid_markerClose(void)
{
    log_call("close", "-");
}
