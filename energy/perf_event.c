/* RAPL on Intel and AMD through perf_event's "power" unit (arch/x86/events/rapl.c in Linux). The kernel
 * widens the counts to 64 bits. An event covers the package of the CPU on which it is opened, and `cpumask`
 * names a CPU for each package or die, in any order. */
#include <errno.h>
#include <linux/perf_event.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "meter.h"
#include "sysfs.h"

static const struct event {
    const char *file, *stem;
    skf_domain_kind kind;
} events[] = {
    {"energy-pkg", "package", SKF_DOMAIN_PACKAGE}, {"energy-ram", "dram", SKF_DOMAIN_DRAM},
    {"energy-cores", "core", SKF_DOMAIN_CORE},     {"energy-gpu", "uncore", SKF_DOMAIN_UNCORE},
    {"energy-psys", "psys", SKF_DOMAIN_PLATFORM},
};

struct unit {
    skf_meter *meter;
    skf_path events;
    uint64_t type;
    int packages, opened; /* so far */
};

typedef struct listed_cpu {
    int socket, cpu; /* the first is -1 if unknown */
} listed_cpu;

enum {
    MOST_LISTED = 1024
};

/* The kernel writes a point, whatever the caller's locale. */
static double parse_scale(const char *text)
{
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!plain)
        return 0;
    const double scale = strtod_l(text, NULL, plain);
    freelocale(plain);
    return scale;
}

static skf_status add_event(struct unit *unit, const struct event *event, int cpu)
{
    char code[64], scale[64];
    SKF_TRY(skf_sysfs_text(unit->events.text, event->file, code, sizeof code));
    SKF_TRY(skf_sysfs_text(unit->events.text, skf_path_printf("%s.scale", event->file).text, scale,
                           sizeof scale));
    const double joules = parse_scale(scale);
    if (strncmp(code, "event=", 6) != 0 || !(joules > 0))
        return skf_fail(SKF_ERROR_SYSTEM, "%s/%s is not understood", unit->events.text, event->file);

    struct perf_event_attr attributes = {
        .size = sizeof attributes, .type = unit->type, .config = strtoull(code + 6, NULL, 0)};
    const int file = (int)syscall(SYS_perf_event_open, &attributes, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);
    if (file < 0)
        return skf_fail(SKF_ERROR_SYSTEM, "cannot open %s on CPU %d: %s", event->file, cpu, strerror(errno));

    unit->opened++;
    const int before = unit->meter->set->count,
              number = event->kind == SKF_DOMAIN_PLATFORM ? -1 : unit->packages;
    const skf_sensor sensor = {
        .kind = event->kind, .unit = joules, .update_seconds = SKF_RAPL_UPDATE_SECONDS, .handle = file};
    const skf_status status = skf_meter_add(unit->meter, event->stem, number, sensor);
    if (unit->meter->set->count == before)
        close(file);
    return status;
}

static int socket_of(int cpu)
{
    const skf_path topology = skf_sysfs_path(skf_path_printf("devices/system/cpu/cpu%d/topology", cpu).text);
    uint64_t socket;
    return skf_sysfs_number(topology.text, "physical_package_id", &socket).code == SKF_OK ? (int)socket : -1;
}

static int by_socket(const void *first, const void *second)
{
    const listed_cpu *a = first, *b = second;
    return a->socket != b->socket ? a->socket - b->socket : a->cpu - b->cpu;
}

/* From a mask such as "0,24" or "0-1", which it spoils. Returns their number. */
static int list_cpus(char *mask, listed_cpu cpus[MOST_LISTED])
{
    int count = 0;
    for (char *item; (item = strsep(&mask, ","));) {
        const long first = strtol(item, &item, 10), last = *item == '-' ? strtol(item + 1, NULL, 10) : first;
        for (long cpu = first; cpu <= last && count < MOST_LISTED; cpu++)
            cpus[count++] = (listed_cpu){socket_of((int)cpu), (int)cpu};
    }
    qsort(cpus, count, sizeof *cpus, by_socket);
    return count;
}

static skf_status open_perf_event(skf_meter *meter)
{
    const skf_path folder = skf_sysfs_path("bus/event_source/devices/power");
    struct unit unit = {.meter = meter, .events = skf_path_printf("%s/events", folder.text)};
    if (!skf_sysfs_exists(folder.text, "type"))
        return skf_fail(SKF_ERROR_UNAVAILABLE, "there is no %s", folder.text);

    char mask[4096];
    listed_cpu cpus[MOST_LISTED];
    SKF_TRY(skf_sysfs_number(folder.text, "type", &unit.type));
    SKF_TRY(skf_sysfs_text(folder.text, "cpumask", mask, sizeof mask));
    /* An AMD package has one counter, however many of its dies are listed. The Intel dies that do have
     * counters of their own have a DRAM event too, which AMD has not. */
    const bool counts_dies = skf_sysfs_exists(unit.events.text, "energy-ram");
    for (int c = 0, count = list_cpus(mask, cpus); c < count; c++) {
        if (c > 0 && cpus[c].socket >= 0 && cpus[c].socket == cpus[c - 1].socket && !counts_dies)
            continue;
        for (size_t i = 0; i < sizeof events / sizeof *events; i++)
            if (skf_sysfs_exists(unit.events.text, events[i].file))
                SKF_TRY(add_event(&unit, &events[i], cpus[c].cpu));
        unit.packages++;
    }
    if (unit.opened == 0)
        return skf_fail(SKF_ERROR_UNAVAILABLE, "%s has no energy event", unit.events.text);
    return skf_ok();
}

static skf_status read_event(const skf_sensor *sensor, uint64_t *raw)
{
    if (read(sensor->handle, raw, sizeof *raw) != sizeof *raw)
        return skf_fail(SKF_ERROR_SYSTEM, "its event gives no count");
    return skf_ok();
}

static void close_perf_event(skf_meter *meter)
{
    for (int i = 0; i < meter->set->count; i++)
        if (meter->set->sensors[i].meter == meter)
            close(meter->set->sensors[i].handle);
}

const skf_meter_type skf_meter_perf_event = {
    .name = "perf_event",
    .open = open_perf_event,
    .read = read_event,
    .close = close_perf_event,
    .if_absent = "on an Intel or AMD machine that is not virtual, modprobe rapl",
    .if_unusable = "sysctl kernel.perf_event_paranoid=0, or give the program CAP_PERFMON",
    .rapl_only = true,
};
