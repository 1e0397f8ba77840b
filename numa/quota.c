#include "quota.h"

#include <limits.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Copies what follows `key` on the first line of a file that begins with it. */
static bool read_after(const char *path, const char *key, char value[PATH_MAX])
{
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    char line[PATH_MAX];
    bool found = false;
    while (!found && fgets(line, sizeof line, file))
        found = strncmp(line, key, strlen(key)) == 0;
    fclose(file);
    if (found)
        snprintf(value, PATH_MAX, "%.*s", (int)strcspn(line + strlen(key), "\n"), line + strlen(key));
    return found;
}

/* A limit is "max", a number, or a quota and its period. */
static double parse_limit(const char *text)
{
    char *rest = NULL;
    const double limit = strtod(text, &rest), period = strtod(rest, NULL);
    if (rest == text)
        return INFINITY;
    return period > 0 ? limit / period : limit;
}

static double read_number(const char *group, const char *name, const char *key, double otherwise)
{
    char path[PATH_MAX + 64], text[PATH_MAX];
    snprintf(path, sizeof path, "/sys/fs/cgroup%s/%s", group, name);
    return read_after(path, key, text) ? parse_limit(text) : otherwise;
}

static double cpus_of(const char *group)
{
    return read_number(group, "cpu.max", "", INFINITY);
}

/* Cached files do not count as used, since the kernel drops them to make room. */
static double memory_left_in(const char *group)
{
    const double limit = read_number(group, "memory.max", "", INFINITY);
    if (isinf(limit))
        return limit;
    const double used =
        read_number(group, "memory.stat", "anon ", 0) + read_number(group, "memory.stat", "shmem ", 0);
    return used < limit ? limit - used : 0;
}

/* The least allowance of our cgroup (version 2) and those above it. */
static double cgroup_limit(double (*allowance)(const char *group))
{
    char group[PATH_MAX];
    double least = INFINITY;
    if (!read_after("/proc/self/cgroup", "0::", group))
        return least;
    for (char *end = group + strlen(group); end; end = strrchr(group, '/')) {
        *end = '\0';
        const double allowed = allowance(group);
        least = allowed < least ? allowed : least;
    }
    return least;
}

double skf_quota_cpus(void)
{
    return cgroup_limit(cpus_of);
}

double skf_quota_memory(void)
{
    char text[PATH_MAX];
    const double limit = cgroup_limit(memory_left_in);
    const double available =
        read_after("/proc/meminfo", "MemAvailable:", text) ? 1024 * parse_limit(text) : limit;
    return available < limit ? available : limit;
}
