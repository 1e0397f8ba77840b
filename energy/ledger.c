#include "ledger.h"

#include <math.h>

/* A driver may have no value for a moment. A count loses nothing by that. */
#define SILENCE_SECONDS 5.0

skf_status skf_ledger_open(skf_ledger *ledger)
{
    SKF_TRY(skf_meters_open(&ledger->meters));
    return skf_regions_init(&ledger->regions, ledger->meters.count);
}

void skf_ledger_close(skf_ledger *ledger)
{
    skf_regions_free(&ledger->regions);
    skf_meters_close(&ledger->meters);
}

void skf_ledger_book(skf_ledger *ledger, int index, const skf_status *outcome, uint64_t raw, double now)
{
    skf_sensor *sensor = &ledger->meters.sensors[index];
    const double joules = sensor->joules, since = sensor->joules_at;
    if (ledger->failure.code != SKF_OK ||
        (outcome->code == SKF_ERROR_UNAVAILABLE && now - sensor->read_at < SILENCE_SECONDS))
        return;

    const skf_status status = outcome->code == SKF_OK ? skf_sensor_advance(sensor, raw, now) : *outcome;
    if (status.code != SKF_OK) {
        ledger->failure = skf_fail(SKF_ERROR_SYSTEM, "%s's sensor %s failed after %.1f s: %s",
                                   sensor->meter->type->name, sensor->name, now, status.message);
    } else if (sensor->joules_at > since || sensor->joules > joules) {
        skf_regions_share(&ledger->regions, index, sensor->joules - joules, since, now);
        if (ledger->options.trace)
            ledger->options.trace(ledger->options.context, sensor->name, now, sensor->joules);
    }
}

double skf_ledger_blur(const skf_ledger *ledger, double now)
{
    double blur = 0;
    for (int i = 0; i < ledger->meters.count; i++) {
        const skf_sensor *sensor = &ledger->meters.sensors[i];
        blur = fmax(blur, sensor->update_seconds + now - sensor->read_at);
    }
    return blur;
}

/* A sensor that never moved is absent, as in many virtual machines, and its 0 is no measurement. */
static void keep_live_domains(skf_ledger *ledger, const bool *counted)
{
    for (int i = 0; i < ledger->meters.count; i++) {
        const skf_sensor *sensor = &ledger->meters.sensors[i];
        if (sensor->joules == 0)
            continue;
        for (int r = 0; r < ledger->regions.count; r++)
            ledger->regions.all[r].joules[ledger->domain_count] = ledger->regions.all[r].joules[i];
        ledger->domains[ledger->domain_count++] = (skf_energy_domain){
            sensor->name, skf_domain_kind_name(sensor->kind), sensor->meter->type->name, counted[i]};
    }
}

/* One socket of two would pass for both. */
static skf_status check_packages(const skf_meters *meters)
{
    const skf_sensor *live = NULL, *dead = NULL;
    for (const skf_sensor *sensor = meters->sensors; sensor < meters->sensors + meters->count; sensor++)
        if (sensor->kind == SKF_DOMAIN_PACKAGE)
            *(sensor->joules > 0 ? &live : &dead) = sensor;
    if (live && dead)
        return skf_fail(SKF_ERROR_SYSTEM, "%s's sensor %s did not move, though %s did",
                        dead->meter->type->name, dead->name, live->name);
    return skf_ok();
}

skf_status skf_ledger_finish(skf_ledger *ledger, double now)
{
    SKF_TRY(ledger->failure);
    SKF_TRY(check_packages(&ledger->meters));
    bool counted[SKF_ENERGY_MAX_DOMAINS];
    if (!skf_sensors_choose(ledger->meters.sensors, ledger->meters.count, counted))
        return skf_fail(SKF_ERROR_UNAVAILABLE, "%s's sensors did not move in %.3f s",
                        ledger->meters.sensors[0].meter->type->name, now);
    skf_regions_leave_all(&ledger->regions, now, skf_ledger_blur(ledger, now));
    keep_live_domains(ledger, counted);

    for (int r = 0; r < ledger->regions.count; r++) {
        skf_region *region = &ledger->regions.all[r];
        region->result = (skf_energy_region){.name = region->path,
                                             .calls = region->calls,
                                             .seconds = region->seconds,
                                             .domain_joules = region->joules,
                                             .resolved = region->seconds >= region->blur};
        for (int d = 0; d < ledger->domain_count; d++)
            if (ledger->domains[d].counted)
                region->result.joules += region->joules[d];
    }
    return skf_ok();
}
