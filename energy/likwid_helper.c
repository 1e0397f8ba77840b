/* Reads RAPL through liblikwid for the meter in likwid.c. It is a process of its own because liblikwid may
 * exit, fork, set signal handlers and change its caller's affinity. */
#include <fcntl.h>
#include <likwid.h>
#include <string.h>
#include <sys/socket.h>

#include "likwid_protocol.h"

struct counter {
    int cpu;
    PowerType type;
};

/* By name, since on AMD likwid renames its domains and puts the package where Intel has the cores.
 * AMD's "CORE" is one core only, and is left out. */
static int kind_of(const char *name)
{
    static const char *const names[SKF_DOMAIN_KINDS] = {
        [SKF_DOMAIN_PACKAGE] = "PKG", [SKF_DOMAIN_CORE] = "PP0",          [SKF_DOMAIN_UNCORE] = "PP1",
        [SKF_DOMAIN_DRAM] = "DRAM",   [SKF_DOMAIN_PLATFORM] = "PLATFORM",
    };
    for (int kind = 0; kind < SKF_DOMAIN_KINDS; kind++)
        if (names[kind] && strcmp(name, names[kind]) == 0)
            return kind;
    return -1;
}

static int first_cpu_of(const CpuTopology *topology, uint32_t socket)
{
    for (uint32_t i = 0; i < topology->numHWThreads; i++)
        if (topology->threadPool[i].packageId == socket)
            return (int)topology->threadPool[i].apicId;
    return -1;
}

static skf_status find_counters(skf_likwid_greeting *greeting, struct counter *counters)
{
    if (topology_init() != 0)
        return skf_fail(SKF_ERROR_UNAVAILABLE, "liblikwid does not know this processor");
    const CpuTopology *topology = get_cpuTopology();
    if (power_init(first_cpu_of(topology, 0)) <= 0)
        return skf_fail(SKF_ERROR_UNAVAILABLE, "liblikwid reaches no RAPL register");

    for (uint32_t socket = 0; socket < topology->numSockets; socket++) {
        const int cpu = first_cpu_of(topology, socket);
        if (cpu < 0 || HPMaddThread(cpu) != 0)
            return skf_fail(SKF_ERROR_SYSTEM, "liblikwid cannot reach socket %u", socket);
        for (int type = 0; type < NUM_POWER_DOMAINS && greeting->count < SKF_ENERGY_MAX_DOMAINS; type++) {
            const int kind = kind_of(power_names[type]);
            if (kind < 0 || !(get_powerInfo()->domains[type].supportFlags & POWER_DOMAIN_SUPPORT_STATUS))
                continue;
            counters[greeting->count] = (struct counter){cpu, (PowerType)type};
            greeting->domains[greeting->count++] =
                (struct skf_likwid_domain){kind, (int32_t)socket, power_getEnergyUnit(type)};
        }
    }
    return greeting->count ? skf_ok() : skf_fail(SKF_ERROR_UNAVAILABLE, "liblikwid finds no RAPL domain");
}

/* Where a register has 64 bits, the low 32 serve as well. */
static int64_t read_counter(const struct counter *counter)
{
    PowerData data = {0};
    return power_start(&data, counter->cpu, counter->type) == 0 ? (int64_t)(uint32_t)data.before : -1;
}

int main(void)
{
    skf_likwid_greeting greeting = {0};
    struct counter counters[SKF_ENERGY_MAX_DOMAINS] = {0};
    /* The access daemon, which liblikwid starts, must not hold the socket open. */
    if (fcntl(SKF_LIKWID_SOCKET, F_SETFD, FD_CLOEXEC) != 0) {
        fputs("skyfold-likwid is started by libskyfold-energy; try skyfold energy --list\n", stderr);
        return 2;
    }
    send(SKF_LIKWID_SOCKET, "", 1, MSG_NOSIGNAL); /* it has loaded */
    greeting.status = find_counters(&greeting, counters);
    send(SKF_LIKWID_SOCKET, &greeting, sizeof greeting, MSG_NOSIGNAL);

    int32_t index;
    while (recv(SKF_LIKWID_SOCKET, &index, sizeof index, 0) == sizeof index) {
        const int64_t count = index >= 0 && index < greeting.count ? read_counter(&counters[index]) : -1;
        send(SKF_LIKWID_SOCKET, &count, sizeof count, MSG_NOSIGNAL);
    }
    HPMfinalize();
    return 0;
}
