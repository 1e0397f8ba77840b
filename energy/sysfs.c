#include "sysfs.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

skf_path skf_path_printf(const char *format, ...)
{
    skf_path path;
    va_list arguments;
    va_start(arguments, format);
    if (vsnprintf(path.text, sizeof path.text, format, arguments) >= (int)sizeof path.text)
        path.text[0] = '\0';
    va_end(arguments);
    return path;
}

skf_path skf_sysfs_path(const char *below_root)
{
    const char *root = getenv("SKYFOLD_SYSFS");
    return skf_path_printf("%s/%s", root && *root ? root : "/sys", below_root);
}

bool skf_sysfs_exists(const char *folder, const char *name)
{
    return access(skf_path_printf("%s/%s", folder, name).text, F_OK) == 0;
}

/* Opens the file each time, so that a sensor that has gone is noticed. */
static skf_status read_line(const char *path, char *text, size_t size)
{
    text[0] = '\0';
    const int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return skf_fail(errno == EMFILE || errno == ENFILE ? SKF_ERROR_UNAVAILABLE : SKF_ERROR_SYSTEM,
                        "cannot open %s: %s", path, strerror(errno));
    const ssize_t length = read(file, text, size - 1);
    const int error = errno;
    close(file);
    if (length < 0)
        return skf_fail(SKF_ERROR_UNAVAILABLE, "cannot read %s: %s", path, strerror(error));
    if (length == 0)
        return skf_fail(SKF_ERROR_UNAVAILABLE, "%s is empty", path);
    text[length] = '\0';
    text[strcspn(text, "\n")] = '\0';
    return skf_ok();
}

static skf_status read_number(const char *path, uint64_t *number)
{
    char text[64], *end;
    SKF_TRY(read_line(path, text, sizeof text));
    errno = 0;
    *number = strtoull(text, &end, 10);
    if (!isdigit((unsigned char)text[0]) || errno || (*end && *end != ' '))
        return skf_fail(SKF_ERROR_SYSTEM, "%s does not hold a count", path);
    return skf_ok();
}

skf_status skf_sysfs_text(const char *folder, const char *name, char *text, size_t size)
{
    return read_line(skf_path_printf("%s/%s", folder, name).text, text, size);
}

skf_status skf_sysfs_number(const char *folder, const char *name, uint64_t *number)
{
    return read_number(skf_path_printf("%s/%s", folder, name).text, number);
}

skf_status skf_sysfs_read_sensor(const skf_sensor *sensor, uint64_t *raw)
{
    return read_number(sensor->path, raw);
}

skf_status skf_sysfs_each(const char *folder, const char *pattern, skf_visit *visit, void *context)
{
    struct dirent **entries = NULL;
    const int count = scandir(folder, &entries, NULL, versionsort);
    skf_status status = skf_ok();
    for (int i = 0; i < count; i++) {
        if (status.code == SKF_OK && fnmatch(pattern, entries[i]->d_name, 0) == 0)
            status = visit(context, folder, entries[i]->d_name);
        free(entries[i]);
    }
    free(entries);
    return status;
}
