/* Checks a rank's blocks, and finds what their samples span. */
#ifndef SKF_GRID_COVERAGE_H
#define SKF_GRID_COVERAGE_H

#include "grid/run.h"
#include "runtime/pool.h"

/* Consecutive rows of one block: what a thread takes at a time. */
typedef struct skf_row_range {
    int64_t block, first_row, end_row;
} skf_row_range;

enum {
    SKF_PART_SAMPLES = 1 << 16 /* at most, unless a single row has more */
};

/* Returns an array for skf_free(), or NULL if memory is short. */
skf_row_range *skf_cut_into_parts(const skf_block *blocks, int64_t block_count, int64_t *part_count);

/* The least and most of a block's frequencies. */
void skf_frequency_range(const skf_block *block, double *least, double *most);

/* The slabs that samples occupy, if subgrids and slabs had a typical size. Each sets a bit that a hash picks.
 */
enum {
    SKF_OCCUPANCY_WORDS = 1 << 12
};
typedef struct skf_occupancy {
    uint64_t bits[SKF_OCCUPANCY_WORDS];
} skf_occupancy;

/* That size: of a subgrid's bin, in cells of a grid without oversampling; of a slab, in turns across the
 * field. */
#define SKF_TYPICAL_BIN 56.0
#define SKF_TYPICAL_SLAB 2.0

/* From the bits that are set, allowing for slabs that picked the same. */
double skf_count_occupied(const skf_occupancy *occupancy);

/* What this rank's samples span; least_w is infinite if there are none. Fails on unusable blocks. */
skf_status skf_find_coverage(skf_pool *pool, const skf_fov *fov, const skf_block *blocks, int64_t count,
                             skf_coverage *coverage, skf_occupancy *occupancy);

skf_status skf_check_blocks(const skf_block *blocks, int64_t count);

#endif
