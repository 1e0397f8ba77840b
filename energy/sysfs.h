/* The kernel's one-value files, under /sys or under the folder that SKYFOLD_SYSFS names. */
#ifndef SKF_ENERGY_SYSFS_H
#define SKF_ENERGY_SYSFS_H

#include <limits.h>

#include "sensor.h"

typedef struct skf_path {
    char text[PATH_MAX];
} skf_path;

/* A path that does not fit comes out empty, and so names no file. */
__attribute__((format(printf, 1, 2))) skf_path skf_path_printf(const char *format, ...);

skf_path skf_sysfs_path(const char *below_root);
bool skf_sysfs_exists(const char *folder, const char *name);

/* The first line of a file. SKF_ERROR_UNAVAILABLE if its driver has no value just now. */
skf_status skf_sysfs_text(const char *folder, const char *name, char *text, size_t size);

/* A whole number that stands first in a file, alone or before a space. */
skf_status skf_sysfs_number(const char *folder, const char *name, uint64_t *number);

/* The read() of a meter whose sensors are such files. */
skf_status skf_sysfs_read_sensor(const skf_sensor *sensor, uint64_t *raw);

/* Calls `visit` for the entries of `folder` that match a shell pattern, in numeric order, until one fails.
 * A folder that cannot be listed has no entries. */
typedef skf_status skf_visit(void *context, const char *folder, const char *name);
skf_status skf_sysfs_each(const char *folder, const char *pattern, skf_visit *visit, void *context);

#endif
