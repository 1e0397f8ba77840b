/* Which rank of a node takes which device. */
#ifndef SKF_GPU_CHOICE_H
#define SKF_GPU_CHOICE_H

#include <stddef.h>
#include <stdint.h>

#define SKF_GPU_MAX_CANDIDATES 64

/* The devices that one rank can see. Ranks may see different ones, in different orders. */
typedef struct skf_gpu_candidates {
    int count;
    int chosen; /* set by skf_gpu_choose() */
    struct skf_gpu_candidate {
        uint64_t identity;
        int distance;   /* from the rank, in the units of the firmware's NUMA table */
        int load;       /* ranks that took it; set by skf_gpu_choose() */
        uint64_t board; /* which the MIG slices of one GPU share */
    } devices[SKF_GPU_MAX_CANDIDATES];
} skf_gpu_candidates;

/* Appends a device, told from others by the bytes of `key`. `pci_address`, as in 0000:3b:00.0, may be "". */
void skf_gpu_add_candidate(skf_gpu_candidates *candidates, const void *key, size_t key_bytes,
                           const char *pci_address);

/* The distance from NUMA domain `domain` to a PCI device, read under `sysfs`; 0 if that does not say. */
int skf_gpu_distance(const char *sysfs, const char *pci_address, int domain);

/* Gives every rank a device: no device takes another rank while one with fewer could, and nearer pairs come
 * first. Each rank must see at least one. */
void skf_gpu_choose(skf_gpu_candidates *ranks, int rank_count);

#endif
