/* One domain's sensor, and the arithmetic that turns its raw readings into joules. No input or output. */
#ifndef SKF_ENERGY_SENSOR_H
#define SKF_ENERGY_SENSOR_H

#include <skyfold/energy.h>

#define SKF_RAPL_UPDATE_SECONDS 1e-3

typedef enum skf_domain_kind {
    SKF_DOMAIN_NODE,     /* all that the node draws */
    SKF_DOMAIN_PLATFORM, /* RAPL's psys: as much of the board as its maker wired up */
    SKF_DOMAIN_MODULE,   /* a processor together with a GPU */
    SKF_DOMAIN_PACKAGE,
    SKF_DOMAIN_DRAM,
    SKF_DOMAIN_GPU,
    SKF_DOMAIN_CORE,   /* inside a package */
    SKF_DOMAIN_UNCORE, /* inside a package */
    SKF_DOMAIN_KINDS,
} skf_domain_kind;

typedef struct skf_sensor {
    /* Set by its meter. */
    char name[32];
    skf_domain_kind kind;
    bool gives_power;      /* rather than a count of energy */
    double unit;           /* watts or joules */
    uint64_t range;        /* the count at which it returns to 0; 0 if it never does */
    double update_seconds; /* between new values */
    char *path;            /* of a sensor in sysfs */
    int handle;            /* of any other */
    struct skf_meter *meter;

    /* Kept by the functions below. Times are seconds since the start. */
    uint64_t raw;
    double read_at, moved_at;
    double joules, joules_at; /* `joules` were used up to `joules_at`; later ones may not show yet */
} skf_sensor;

const char *skf_domain_kind_name(skf_domain_kind kind);

/* The longest time between readings that cannot hide a wrap. */
double skf_sensor_safe_period(const skf_sensor *sensor);

/* Takes a reading made at `now`, and moves `joules` and `joules_at` on if it holds news.
 * Fails if the reading cannot be true, or comes too late to account for the time since the last. */
skf_status skf_sensor_advance(skf_sensor *sensor, uint64_t raw, double now);

/* Marks the sensors whose joules add up to the best total in which nothing counts twice.
 * Returns false if there are none. */
bool skf_sensors_choose(const skf_sensor *sensors, int count, bool *counted);

#endif
