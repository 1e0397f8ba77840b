/* Crews: the sets of ranks that share their planes and their part of the image.
 *
 * A crew is a node. Where shared memory is short, or planes live on a GPU, each rank is a crew of its own.
 * A crew's first rank, its leader, speaks for it to other crews. */
#ifndef SKF_SECTOR_CREW_H
#define SKF_SECTOR_CREW_H

#include "base/pool.h"

typedef struct skf_crew {
    skf_team *team;
    skf_pool *pool;
    int index, count;    /* among crews; rank 0 leads crew 0 */
    int member, members; /* within this crew */
    int *crew_of;        /* [ranks] */
    int *leader_of;      /* [count], ranks of `team` */
    skf_team *leaders;   /* by crew; NULL on other ranks, and where there is one crew */
    bool by_node;
    int64_t bytes_sent; /* to other nodes, outside the two teams' reductions */

    struct skf_crew_state *shared;
} skf_crew;

/* Collective in the team. `crew` must be zeroed before, and closed after, also on failure. */
skf_status skf_crew_open(skf_crew *crew, skf_team *team, skf_pool *pool, bool by_node);
void skf_crew_close(skf_crew *crew);

/* One zeroed array for each crew, of `bytes` that its members agree on. Collective in the team. */
skf_status skf_crew_alloc(skf_crew *crew, int64_t bytes, void *pointer_to_set);
void skf_crew_free(skf_crew *crew, void *memory);

/* Collective in the crew, as are the two below. */
void skf_crew_barrier(skf_crew *crew);

/* skf_pool_for() over the threads of all members. A member starts on its own part of the indices, whose
 * memory is nearest, and then helps the next round the ring. Returns when the whole crew is done. */
void skf_crew_for(skf_crew *crew, int64_t count, skf_task *task, void *context);

void skf_crew_zero(skf_crew *crew, void *memory, int64_t bytes);

/* The same on one rank; not collective. */
void skf_zero(skf_pool *pool, void *memory, int64_t bytes);

/* Locks for the crew's memory, picked by any number. Hold one at a time. */
void skf_crew_lock(skf_crew *crew, int64_t number);
void skf_crew_unlock(skf_crew *crew, int64_t number);

/* Sends to one rank of the team while receiving from another. Either size may be 0, if the peer knows. */
skf_status skf_crew_exchange(skf_crew *crew, const void *out, int64_t out_bytes, int to, void *in,
                             int64_t in_bytes, int from);

/* All that this rank has sent to other nodes through the crew or its teams. */
int64_t skf_crew_bytes_sent(const skf_crew *crew);

#endif
