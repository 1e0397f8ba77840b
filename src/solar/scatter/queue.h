/* The tiles that wait for a group's threads, in memory that all of them share, across ranks if need be.
 *
 * Rank 0's group takes blocks from the strip itself. Any other has slots, which its sub-root fills. */
#ifndef SKF_SOLAR_QUEUE_H
#define SKF_SOLAR_QUEUE_H

#include <stdbool.h>

#include "solar/scatter/tiling.h"

typedef struct skf_tile_queue skf_tile_queue;

/* Tiles that a thread has taken: `count` of them from number `first` in the block. */
typedef struct skf_tile_claim {
    int64_t block, first, count;
    int slot;
} skf_tile_claim;

int64_t skf_tile_queue_bytes(int slots, int64_t rows);

/* One rank of the group makes the queue, in zeroed memory, and later destroys it. */
void skf_tile_queue_init(skf_tile_queue *queue, int slots, int64_t rows);
void skf_tile_queue_destroy(skf_tile_queue *queue);

/* Forgets what has been released, and read ahead. */
void skf_tile_queue_restart(skf_tile_queue *queue);

/* So many tiles of a row no longer need the strip. The second counts the rows, from 0, that have none left.
 */
void skf_tile_queue_release(skf_tile_queue *queue, int64_t row, int64_t tiles);
int64_t skf_tile_queue_free_rows(skf_tile_queue *queue, int64_t tiles_in_row);

/* Adds to the frames of the sequel that have their first row of tiles, and returns their number. */
int64_t skf_tile_queue_add_ahead(skf_tile_queue *queue, int64_t frames);

/* Offers the blocks from `first` up to `end`. While `expecting`, threads wait for others to be posted. */
void skf_tile_queue_set(skf_tile_queue *queue, int64_t first, int64_t end, bool expecting);

/* Takes an offered block for another group, unless only `reserve` are left: then -1. */
int64_t skf_tile_queue_give_away(skf_tile_queue *queue, int64_t reserve);

/* The first offered block that nobody has begun. */
int64_t skf_tile_queue_next(skf_tile_queue *queue);

/* A block has arrived in a slot. */
void skf_tile_queue_post(skf_tile_queue *queue, const skf_tile_layout *layout, int slot, int64_t block);

/* Waits for up to `most` tiles of the earliest block. False once the strip has no more. */
bool skf_tile_queue_take(skf_tile_queue *queue, const skf_tile_layout *layout, int64_t most,
                         skf_tile_claim *claim);

/* For posted blocks. Whoever finishes the last tile gets true, stitches the block, and declares it ready. */
bool skf_tile_queue_finish(skf_tile_queue *queue, const skf_tile_claim *claim);
void skf_tile_queue_set_ready(skf_tile_queue *queue, int slot);
bool skf_tile_queue_is_ready(skf_tile_queue *queue, int slot);

#endif
