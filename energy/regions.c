#include "regions.h"

#include <stdlib.h>
#include <string.h>

static skf_status add_region(skf_regions *regions, const char *name)
{
    if (regions->count > SKF_ENERGY_MAX_REGIONS)
        return skf_fail(SKF_ERROR_ARGUMENT, "region \"%s\" is one more than the %d that can be measured",
                        name, SKF_ENERGY_MAX_REGIONS);
    if (regions->count == regions->capacity) {
        const int capacity = 2 * regions->capacity + 16;
        skf_region *all = realloc(regions->all, capacity * sizeof *all);
        if (!all)
            return skf_fail(SKF_ERROR_MEMORY, "out of memory for region \"%s\"", name);
        regions->all = all;
        regions->capacity = capacity;
    }

    const char *around = regions->count ? regions->all[regions->innermost].path : "";
    char *path;
    double *numbers = calloc(2 * (size_t)regions->sensors, sizeof *numbers);
    const int length = numbers ? asprintf(&path, "%s%s%s", around, *around ? "/" : "", name) : -1;
    if (length < 0) {
        free(numbers);
        return skf_fail(SKF_ERROR_MEMORY, "out of memory for region \"%s\"", name);
    }
    regions->all[regions->count++] = (skf_region){.path = path,
                                                  .name = path + length - strlen(name),
                                                  .parent = regions->innermost,
                                                  .joules = numbers,
                                                  .paid_seconds = numbers + regions->sensors};
    return skf_ok();
}

static void open_region(skf_regions *regions, int index, double now, double blur)
{
    skf_region *region = &regions->all[index];
    region->open = true;
    region->calls++;
    region->entered_at = now;
    region->blur += blur;
    regions->innermost = index;
}

static void close_innermost(skf_regions *regions, double now, double blur)
{
    skf_region *region = &regions->all[regions->innermost];
    region->open = false;
    region->seconds += now - region->entered_at;
    region->blur += blur;
    regions->innermost = region->parent;
}

skf_status skf_regions_init(skf_regions *regions, int sensors)
{
    regions->sensors = sensors;
    SKF_TRY(add_region(regions, ""));
    open_region(regions, 0, 0, 0);
    return skf_ok();
}

void skf_regions_free(skf_regions *regions)
{
    for (int i = 0; i < regions->count; i++) {
        free(regions->all[i].path);
        free(regions->all[i].joules);
    }
    free(regions->all);
}

skf_status skf_regions_enter(skf_regions *regions, const char *name, double now, double blur)
{
    if (!*name || strchr(name, '/'))
        return skf_fail(SKF_ERROR_ARGUMENT, "a region's name must not be empty or hold a '/', unlike \"%s\"",
                        name);
    int index = regions->innermost + 1; /* a region is younger than its parent */
    while (index < regions->count &&
           (regions->all[index].parent != regions->innermost || strcmp(regions->all[index].name, name) != 0))
        index++;
    if (index == regions->count)
        SKF_TRY(add_region(regions, name));
    open_region(regions, index, now, blur);
    return skf_ok();
}

skf_status skf_regions_leave(skf_regions *regions, const char *name, double now, double blur)
{
    const skf_region *innermost = &regions->all[regions->innermost];
    if (regions->innermost == 0)
        return skf_fail(SKF_ERROR_ARGUMENT, "cannot leave region \"%s\": none is open", name);
    if (strcmp(innermost->name, name) != 0)
        return skf_fail(SKF_ERROR_ARGUMENT, "cannot leave region \"%s\": the innermost is \"%s\"", name,
                        innermost->path);
    close_innermost(regions, now, blur);
    return skf_ok();
}

void skf_regions_leave_all(skf_regions *regions, double now, double blur)
{
    while (regions->all[0].open)
        close_innermost(regions, now, blur);
}

void skf_regions_share(skf_regions *regions, int sensor, double joules, double since, double now)
{
    for (int i = 0; i < regions->count; i++) {
        skf_region *region = &regions->all[i];
        const double seconds = region->seconds + (region->open ? now - region->entered_at : 0);
        const double share =
            now > since ? (seconds - region->paid_seconds[sensor]) / (now - since) : region->open;
        region->joules[sensor] += share * joules;
        region->paid_seconds[sensor] = seconds;
    }
}
