/* How the CPU's back end grids and degrids where there are w-towers: a thread takes a tower's slabs in turn,
 * and meets the tiles once for all of them. */
#ifndef SKF_PLAN_CPU_TOWERS_H
#define SKF_PLAN_CPU_TOWERS_H

#include "plan/back_end.h"

typedef struct skf_towers {
    skf_problem *problem;
    skf_tower_screens screens;
    char *scratch;
    int64_t thread_bytes;
} skf_towers;

/* `towers` must be zeroed before, and closed after, also on failure. */
skf_status skf_towers_open(skf_towers *towers, skf_problem *problem);
void skf_towers_close(skf_towers *towers);

/* Grids or degrids those of the buckets from `first` to `end` that lie in the tiles' planes. */
void skf_towers_take(const skf_towers *towers, int thread, const skf_pass *pass, const skf_tiles *tiles,
                     skf_job job, const skf_bucket *first, const skf_bucket *end);

#endif
