/* Translation between one rank's pointers and addresses that its whole node understands. */
#ifndef NUMA_REGION_H
#define NUMA_REGION_H

#include <stddef.h>

#include "roll.h"

/* A list of the shared windows as this rank has mapped them. */
typedef struct skf_region {
    struct skf_region *next;
    uint64_t serial; /* the same on every rank, and never 0 */
    char *base;
    size_t bytes;
} skf_region;

static inline skf_address skf_region_locate(const skf_region *region, const void *pointer, size_t bytes)
{
    for (; region; region = region->next) {
        const uintptr_t offset = (uintptr_t)pointer - (uintptr_t)region->base;
        if (offset < region->bytes && bytes <= region->bytes - offset)
            return (skf_address){region->serial, offset};
    }
    return (skf_address){0, 0};
}

/* Returns NULL for private memory. */
static inline char *skf_region_resolve(const skf_region *region, skf_address address)
{
    while (region && region->serial != address.window)
        region = region->next;
    return region ? region->base + address.offset : NULL;
}

#endif
