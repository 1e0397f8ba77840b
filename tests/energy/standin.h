/* A counter that advances at a known power, for the stand-ins. It is worked out from the clock when it is
 * read, so that it is right however busy the machine is. */
#ifndef SKF_TESTS_ENERGY_STANDIN_H
#define SKF_TESTS_ENERGY_STANDIN_H

#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

/* `range` is the count at which it wraps, or 0. */
static inline uint64_t standin_count(double watts, double unit, double range)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    const double count = watts * ((double)now.tv_sec + 1e-9 * (double)now.tv_nsec) / unit;
    return (uint64_t)(range > 0 ? fmod(count, range) : count);
}

static inline bool standin_is(const char *variable, const char *value)
{
    const char *text = getenv(variable);
    return text && strcmp(text, value) == 0;
}

/* The hardware fails once the file that STANDIN_BROKEN names exists. */
static inline bool standin_is_broken(void)
{
    const char *path = getenv("STANDIN_BROKEN");
    return path && access(path, F_OK) == 0;
}

#endif
