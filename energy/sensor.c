#include "sensor.h"

#include <inttypes.h>
#include <math.h>

/* A live counter of a processor or a node moves many times a second, even when idle. */
#define STANDSTILL_SECONDS 2.0
/* How old a value may be when it is read. */
#define STALE_SECONDS 0.5
/* One reading of power says nothing of a longer time than this. */
#define POWER_GAP_SECONDS 10.0

/* The domains of one tier do not overlap; those of different tiers do. */
enum tier {
    TIER_NODE,
    TIER_PLATFORM,
    TIER_MODULES,
    TIER_PARTS,
    TIER_INNER,
};

static const struct {
    const char *name;
    double most_watts; /* several times what any hardware draws */
    enum tier tier;
    bool never_rests;
} kinds[SKF_DOMAIN_KINDS] = {
    [SKF_DOMAIN_NODE] = {"node", 50e3, TIER_NODE, true},
    [SKF_DOMAIN_PLATFORM] = {"platform", 50e3, TIER_PLATFORM, true},
    [SKF_DOMAIN_MODULE] = {"module", 10e3, TIER_MODULES, true},
    [SKF_DOMAIN_PACKAGE] = {"package", 5e3, TIER_PARTS, true},
    [SKF_DOMAIN_DRAM] = {"dram", 5e3, TIER_PARTS, true},
    [SKF_DOMAIN_GPU] = {"gpu", 10e3, TIER_PARTS, false},
    [SKF_DOMAIN_CORE] = {"core", 5e3, TIER_INNER, false},
    [SKF_DOMAIN_UNCORE] = {"uncore", 5e3, TIER_INNER, false},
};

const char *skf_domain_kind_name(skf_domain_kind kind)
{
    return kinds[kind].name;
}

double skf_sensor_safe_period(const skf_sensor *sensor)
{
    return sensor->range ? (double)sensor->range * sensor->unit / kinds[sensor->kind].most_watts : INFINITY;
}

/* These sensors give a mean over the time before the reading, hence no trapezium. */
static skf_status integrate_power(skf_sensor *sensor, uint64_t raw, double now)
{
    const double watts = (double)raw * sensor->unit, gap = now - sensor->read_at;
    if (watts > kinds[sensor->kind].most_watts)
        return skf_fail(SKF_ERROR_SYSTEM, "it read an impossible %.3g W", watts);
    if (gap > POWER_GAP_SECONDS + sensor->update_seconds)
        return skf_fail(SKF_ERROR_SYSTEM, "its power went unread for %.1f s", gap);
    sensor->joules += watts * gap;
    sensor->joules_at = now;
    return skf_ok();
}

static skf_status add_count(skf_sensor *sensor, uint64_t raw, double now)
{
    const double gap = now - sensor->read_at, still = now - sensor->moved_at;
    const double mean_watts = sensor->joules / (sensor->joules_at + STALE_SECONDS);
    if (sensor->range && raw >= sensor->range)
        return skf_fail(SKF_ERROR_SYSTEM, "it read %" PRIu64 ", beyond its range", raw);
    if (sensor->range && mean_watts * gap > (double)sensor->range * sensor->unit)
        return skf_fail(SKF_ERROR_SYSTEM, "it went unread for %.1f s, long enough to wrap unseen", gap);
    if (raw == sensor->raw) {
        if (kinds[sensor->kind].never_rests && sensor->joules > 0 && still > STANDSTILL_SECONDS)
            return skf_fail(SKF_ERROR_SYSTEM, "it stood still for %.1f s", still);
        /* Until an update is overdue, the time since the last belongs to the joules that it will bring. */
        if (still > 2 * sensor->update_seconds)
            sensor->joules_at = now;
        return skf_ok();
    }

    /* A step back where there is no range comes out as nearly 2^64 counts. */
    const uint64_t counts = raw - sensor->raw + (raw < sensor->raw ? sensor->range : 0);
    const double joules = (double)counts * sensor->unit;
    if (joules > kinds[sensor->kind].most_watts * (gap + STALE_SECONDS))
        return skf_fail(SKF_ERROR_SYSTEM, "it jumped from %" PRIu64 " to %" PRIu64, sensor->raw, raw);
    sensor->joules += joules;
    sensor->joules_at = sensor->moved_at = now;
    return skf_ok();
}

skf_status skf_sensor_advance(skf_sensor *sensor, uint64_t raw, double now)
{
    SKF_TRY(sensor->gives_power ? integrate_power(sensor, raw, now) : add_count(sensor, raw, now));
    sensor->raw = raw;
    sensor->read_at = now;
    return skf_ok();
}

/* A live meter of the whole node wins: parts that add up to more must overlap. Else the tier that saw most
 * energy covers most of the node. Rank alone would not do there: psys, for one, reads less than the package
 * on some boards and leaves out the GPUs on others. */
bool skf_sensors_choose(const skf_sensor *sensors, int count, bool *counted)
{
    double joules[TIER_INNER + 1] = {0};
    for (int i = 0; i < count; i++)
        joules[kinds[sensors[i].kind].tier] += sensors[i].joules;

    enum tier best = TIER_NODE;
    for (enum tier tier = TIER_NODE; tier < TIER_INNER; tier++)
        if (joules[TIER_NODE] == 0 && joules[tier] > joules[best])
            best = tier;
    for (int i = 0; i < count; i++)
        counted[i] = kinds[sensors[i].kind].tier == best;
    return joules[best] > 0;
}
