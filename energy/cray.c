/* HPE Cray's blade counters, open to all users ("User Access to Compute Node Power Data" in the Cray System
 * Management guide). A file holds whole joules, as in "81734 J 1700000000123456 us", in 64 bits, renewed
 * raw_scan_hz times a second. `energy` is the whole node, accelerators included. */
#include <stdlib.h>
#include <string.h>

#include "meter.h"
#include "sysfs.h"

#define USUAL_SCAN_HZ 10

struct blade {
    skf_meter *meter;
    double update_seconds;
};

static skf_status add(const struct blade *blade, const char *folder, const char *file, const char *stem,
                      int number, skf_domain_kind kind)
{
    if (!skf_sysfs_exists(folder, file))
        return skf_ok();
    skf_path path = skf_path_printf("%s/%s", folder, file);
    return skf_meter_add(
        blade->meter, stem, number,
        (skf_sensor){.kind = kind, .unit = 1, .update_seconds = blade->update_seconds, .path = path.text});
}

/* A blade has either accel_energy or accel0_energy, accel1_energy and so on. */
static skf_status visit_accelerator(void *context, const char *folder, const char *file)
{
    return add(context, folder, file, "accel", (int)strtol(file + strlen("accel"), NULL, 10), SKF_DOMAIN_GPU);
}

static skf_status open_cray(skf_meter *meter)
{
    const skf_path folder = skf_sysfs_path("cray/pm_counters");
    if (!skf_sysfs_exists(folder.text, "energy"))
        return skf_fail(SKF_ERROR_UNAVAILABLE, "there is no %s/energy", folder.text);
    uint64_t hertz;
    if (skf_sysfs_number(folder.text, "raw_scan_hz", &hertz).code != SKF_OK || hertz == 0)
        hertz = USUAL_SCAN_HZ;

    struct blade blade = {meter, 1.0 / (double)hertz};
    SKF_TRY(add(&blade, folder.text, "energy", "node", -1, SKF_DOMAIN_NODE));
    SKF_TRY(add(&blade, folder.text, "cpu_energy", "cpu", -1, SKF_DOMAIN_PACKAGE));
    SKF_TRY(add(&blade, folder.text, "memory_energy", "memory", -1, SKF_DOMAIN_DRAM));
    return skf_sysfs_each(folder.text, "accel*_energy", visit_accelerator, &blade);
}

const skf_meter_type skf_meter_cray = {
    .name = "cray",
    .open = open_cray,
    .read = skf_sysfs_read_sensor,
    .if_absent = "only HPE Cray compute nodes have it; in a container there, bind-mount /sys/cray",
    .if_unusable = "check the blade controller and the permissions of /sys/cray/pm_counters",
};
