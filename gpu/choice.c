#include "gpu/choice.h"

#include <ctype.h>
#include <limits.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Number `position` of those on the first line of a file, or -1. */
static int read_number(const char *path, int position)
{
    char line[4096];
    FILE *file = fopen(path, "re");
    if (!file)
        return -1;
    char *cursor = fgets(line, sizeof line, file);
    fclose(file);

    long number = -1;
    for (int i = 0; cursor && i <= position; i++) {
        char *end;
        number = strtol(cursor, &end, 10);
        if (end == cursor)
            return -1;
        cursor = end;
    }
    return (int)number;
}

int skf_gpu_distance(const char *sysfs, const char *pci_address, int domain)
{
    char address[32] = "", path[PATH_MAX];
    for (size_t i = 0; pci_address[i] && i + 1 < sizeof address; i++)
        address[i] = (char)tolower((unsigned char)pci_address[i]);

    snprintf(path, sizeof path, "%s/bus/pci/devices/%s/numa_node", sysfs, address);
    const int home = read_number(path, 0);
    if (home < 0)
        return 0;

    /* A domain's row has a column for each domain that exists, and their numbers may have gaps. */
    int column = 0;
    for (int other = 0; other < home; other++) {
        snprintf(path, sizeof path, "%s/devices/system/node/node%d/distance", sysfs, other);
        column += read_number(path, 0) >= 0;
    }
    snprintf(path, sizeof path, "%s/devices/system/node/node%d/distance", sysfs, domain);
    const int distance = read_number(path, column);
    return distance < 0 ? 0 : distance;
}

/* FNV-1a */
static uint64_t hash_of(const void *key, size_t bytes)
{
    uint64_t hash = 0xcbf29ce484222325;
    for (size_t i = 0; i < bytes; i++)
        hash = (hash ^ ((const unsigned char *)key)[i]) * 0x100000001b3;
    return hash;
}

/* Where the process first looked for devices. An unbound one may move, and must still choose the device that
 * it has started. */
static int home_domain(void)
{
    static atomic_int home = -1;
    unsigned cpu, domain;
    if (home < 0)
        home = getcpu(&cpu, &domain) == 0 ? (int)domain : 0;
    return home;
}

void skf_gpu_add_candidate(skf_gpu_candidates *candidates, const void *key, size_t key_bytes,
                           const char *pci_address)
{
    candidates->devices[candidates->count++] = (struct skf_gpu_candidate){
        .identity = hash_of(key, key_bytes),
        .board = *pci_address ? hash_of(pci_address, strlen(pci_address)) : hash_of(key, key_bytes),
        .distance = skf_gpu_distance("/sys", pci_address, home_domain()),
    };
}

static bool is_better(const struct skf_gpu_candidate *a, const struct skf_gpu_candidate *b)
{
    return a->load != b->load ? a->load < b->load : a->distance < b->distance;
}

void skf_gpu_choose(skf_gpu_candidates *ranks, int rank_count)
{
    for (int r = 0; r < rank_count; r++)
        ranks[r].chosen = -1;
    for (int placed = 0; placed < rank_count; placed++) {
        /* The best pair of a device and a rank that has none. */
        int rank = -1, device = 0;
        for (int r = 0; r < rank_count; r++)
            for (int d = 0; ranks[r].chosen < 0 && d < ranks[r].count; d++)
                if (rank < 0 || is_better(&ranks[r].devices[d], &ranks[rank].devices[device])) {
                    rank = r;
                    device = d;
                }
        ranks[rank].chosen = device;
        for (int r = 0; r < rank_count; r++)
            for (int d = 0; d < ranks[r].count; d++)
                ranks[r].devices[d].load +=
                    ranks[r].devices[d].identity == ranks[rank].devices[device].identity;
    }
}
