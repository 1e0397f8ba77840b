/* Brings a tree of plain files to life: one that holds "@count WATTS UNIT RANGE[ TEXT]" reads as that
 * counter's present value, followed by the text. */
#include <dlfcn.h>
#include <inttypes.h>
#include <stdio.h>

#include "standin.h"

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): the C library's names are reserved */
ssize_t read(int file, void *buffer, size_t size)
{
    static const char mark[] = "@count ";
    static ssize_t (*real_read)(int, void *, size_t);
    if (!real_read)
        real_read = dlsym(RTLD_NEXT, "read");
    const ssize_t length = real_read(file, buffer, size);

    char model[128] = "", *rest = model + strlen(mark);
    if (length < (ssize_t)sizeof mark || length >= (ssize_t)sizeof model ||
        memcmp(buffer, mark, strlen(mark)) != 0)
        return length;
    memcpy(model, buffer, length);
    const double watts = strtod(rest, &rest), unit = strtod(rest, &rest), range = strtod(rest, &rest);
    return snprintf(buffer, size, "%" PRIu64 "%s", standin_count(watts, unit, range), rest);
}
