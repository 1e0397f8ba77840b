/* RAPL on Intel and AMD through Linux's power capping framework (Documentation/power/powercap/powercap.rst).
 * energy_uj counts microjoules up to max_energy_range_uj; since Linux 5.10 only root may read it.
 * The intel-rapl-mmio zones are a second window on the same counters, and are left alone. */
#include <stdlib.h>
#include <string.h>

#include "meter.h"
#include "sysfs.h"

struct search {
    skf_meter *meter;
    int zones, packages; /* found so far */
    uint64_t sockets;    /* a bit for each */
};

/* The kernel's numbers for the vendors AMD and Hygon. */
static bool is_amd(void)
{
    char text[32];
    return skf_sysfs_text(skf_sysfs_path("devices/system/cpu").text, "modalias", text, sizeof text).code ==
               SKF_OK &&
           (strstr(text, "ven0002") || strstr(text, "ven0009"));
}

static skf_status add_zone(skf_meter *meter, const char *zone, const char *stem, int number,
                           skf_domain_kind kind)
{
    uint64_t highest;
    SKF_TRY(skf_sysfs_number(zone, "max_energy_range_uj", &highest));
    skf_path counter = skf_path_printf("%s/energy_uj", zone);
    return skf_meter_add(meter, stem, number,
                         (skf_sensor){.kind = kind,
                                      .unit = 1e-6,
                                      .range = highest + 1,
                                      .update_seconds = SKF_RAPL_UPDATE_SECONDS,
                                      .path = counter.text});
}

/* The folder of a package's subzone of this name, or an empty path. Subzones are numbered from 0, lie inside
 * their zone, and are linked beside it. */
static skf_path find_subzone(const char *folder, const char *zone, const char *wanted)
{
    for (int i = 0;; i++) {
        skf_path subzone = skf_path_printf("%s/%s/%s:%d", folder, zone, zone, i);
        if (!skf_sysfs_exists(subzone.text, "name"))
            subzone = skf_path_printf("%s/%s:%d", folder, zone, i);
        char name[32];
        if (skf_sysfs_text(subzone.text, "name", name, sizeof name).code != SKF_OK)
            return (skf_path){""};
        if (strcmp(name, wanted) == 0)
            return subzone;
    }
}

static skf_status visit_zone(void *context, const char *folder, const char *entry)
{
    static const skf_domain_kind inner_kinds[] = {SKF_DOMAIN_DRAM, SKF_DOMAIN_CORE, SKF_DOMAIN_UNCORE};
    struct search *search = context;
    if (strchr(entry, ':') != strrchr(entry, ':'))
        return skf_ok();

    const skf_path zone = skf_path_printf("%s/%s", folder, entry);
    char name[32];
    search->zones++;
    SKF_TRY(skf_sysfs_text(zone.text, "name", name, sizeof name));
    if (strncmp(name, "psys", 4) == 0)
        return add_zone(search->meter, zone.text, "psys", -1, SKF_DOMAIN_PLATFORM);
    if (strncmp(name, "package-", 8) != 0)
        return skf_ok();

    /* Some kernels show an AMD package's one counter once for each die, and number the dies in any way. The
     * Intel dies that do have counters of their own have DRAM zones too, which AMD has not. */
    const uint64_t socket = (uint64_t)1 << strtoul(name + 8, NULL, 10) % 64;
    if (search->sockets & socket && !find_subzone(folder, entry, "dram").text[0])
        return skf_ok();
    search->sockets |= socket;

    const int number = search->packages++;
    SKF_TRY(add_zone(search->meter, zone.text, "package", number, SKF_DOMAIN_PACKAGE));
    for (size_t i = 0; i < sizeof inner_kinds / sizeof *inner_kinds; i++) {
        const char *stem = skf_domain_kind_name(inner_kinds[i]);
        const skf_path subzone = find_subzone(folder, entry, stem);
        /* AMD's "core" is that of whichever one core reads it. */
        if (subzone.text[0] && !(inner_kinds[i] == SKF_DOMAIN_CORE && is_amd()))
            SKF_TRY(add_zone(search->meter, subzone.text, stem, number, inner_kinds[i]));
    }
    return skf_ok();
}

static skf_status open_powercap(skf_meter *meter)
{
    static const char *const places[] = {"class/powercap", "class/powercap/intel-rapl",
                                         "devices/virtual/powercap/intel-rapl"};
    struct search search = {.meter = meter};
    for (size_t i = 0; i < sizeof places / sizeof *places && search.zones == 0; i++)
        SKF_TRY(skf_sysfs_each(skf_sysfs_path(places[i]).text, "intel-rapl:*", visit_zone, &search));
    if (search.zones == 0)
        return skf_fail(SKF_ERROR_UNAVAILABLE, "%s has no RAPL zone", skf_sysfs_path(places[0]).text);
    return skf_ok();
}

const skf_meter_type skf_meter_powercap = {
    .name = "powercap",
    .open = open_powercap,
    .read = skf_sysfs_read_sensor,
    .if_absent = "on an Intel or AMD machine that is not virtual, modprobe intel_rapl_msr",
    .if_unusable =
        "chmod a+r /sys/class/powercap/intel-rapl:*/energy_uj, or grant a group that in a udev rule",
    .rapl_only = true,
};
