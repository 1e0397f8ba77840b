/* Takes a rank's sorted samples to and from stored tiles, a bucket at a time, through each thread's patch. */
#ifndef SKF_SECTOR_STACKER_H
#define SKF_SECTOR_STACKER_H

#include "sector/schedule.h"
#include "sector/tile_map.h"

/* The occupied tiles of some planes: complex [slot][layer][SKF_TILE_CELLS], from the first plane's first
 * slot. */
typedef struct skf_tiles {
    const skf_tile_map *map;
    skf_sector planes;
    int layers;
    char *memory;
    bool private; /* to this rank */
} skf_tiles;

typedef struct skf_stacker {
    const skf_geometry *geometry;
    const skf_kernels *kernels;
    const skf_sorted *sorted;
    skf_crew *crew;
    int64_t *first_bucket, tasks; /* by task, and one more */
    char *space;                  /* each thread's scratch and patch */
} skf_stacker;

int64_t skf_stacker_bytes_per_thread(const skf_geometry *geometry);

/* `stacker` must be zeroed before, and closed after, also on failure. Nothing here is collective. */
skf_status skf_stacker_open(skf_stacker *stacker, skf_crew *crew, const skf_geometry *geometry,
                            const skf_kernels *kernels, const skf_sorted *sorted);
void skf_stacker_close(skf_stacker *stacker);

/* Adds what the samples give to the planes of `tiles`. The crew's ranks may do so to the same tiles at once:
 * each starts on its own share of the strips and goes round the ring, and locks the tiles that it adds to. */
void skf_stack(const skf_stacker *stacker, const void *const *values, const skf_tiles *tiles);

/* Adds to the values `factor` times what the planes of `tiles` predict. */
void skf_unstack(const skf_stacker *stacker, void *const *values, const skf_tiles *tiles, double factor,
                 bool weighted);

#endif
