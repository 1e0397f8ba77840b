/* Chooses, tower by tower, whether a group sends its tiles or its samples.
 *
 * A tower is thin if the group's samples in it are fewer bytes than its tiles. They then go to the owner of
 * the tower's sector, who also transforms its slabs once for all groups. The crowded centre of the uv plane
 * travels as tiles, and so does a tower that lies in several sectors. */
#ifndef SKF_PLAN_THIN_H
#define SKF_PLAN_THIN_H

#include "plan/back_end.h"

/* Channels of a row that go to `owner`. */
typedef struct skf_leaving_run {
    uint32_t next; /* of the same row; 0 for none */
    uint32_t channel : 24, count : 8;
    int owner;
} skf_leaving_run;

typedef struct skf_thin {
    bool *is_thin;         /* by bucket */
    skf_sorted staying;    /* the rank's sorting, less the buckets that leave */
    skf_leaving_run *runs; /* from 1 */
    uint32_t *first_run;   /* by row */
    int64_t *first_row;    /* by block */
    int64_t bytes;         /* of all these */
} skf_thin;

/* Finds the thin towers. `thin` must be zeroed before, and closed after, also on failure. Collective. */
skf_status skf_thin_open(skf_thin *thin, skf_problem *problem);
void skf_thin_close(skf_thin *thin);

/* Sets what stays and what leaves under a schedule. Not collective. */
skf_status skf_thin_deal(skf_thin *thin, const skf_problem *problem, const skf_schedule *schedule);

static inline uint32_t skf_first_leaving(const skf_thin *thin, int64_t block, int64_t row)
{
    return thin->first_run[thin->first_row[block] + row];
}

#endif
