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

/* The tightest limit in the file `name` of our cgroup and those above it. */
static double cgroup_limit(const char *name)
{
    char group[PATH_MAX], path[PATH_MAX + 64], text[PATH_MAX];
    double least = INFINITY;
    if (!read_after("/proc/self/cgroup", "0::", group))
        return least;
    for (char *end = group + strlen(group); end; end = strrchr(group, '/')) {
        *end = '\0';
        snprintf(path, sizeof path, "/sys/fs/cgroup%s/%s", group, name);
        if (read_after(path, "", text) && parse_limit(text) < least)
            least = parse_limit(text);
    }
    return least;
}

double skf_quota_cpus(void)
{
    return cgroup_limit("cpu.max");
}

double skf_quota_memory(void)
{
    char text[PATH_MAX];
    const double limit = cgroup_limit("memory.max");
    const double available =
        read_after("/proc/meminfo", "MemAvailable:", text) ? 1024 * parse_limit(text) : limit;
    return available < limit ? available : limit;
}
