/* The tiles that wait for a group's threads, in memory that all of them share, across ranks if need be.
 *
 * Rank 0's group takes blocks from the strip itself. Any other has slots, which its sub-root fills. */
#ifndef SKF_SOLAR_BOARD_H
#define SKF_SOLAR_BOARD_H

#include <stdbool.h>

#include "solar/scatter/tiling.h"

typedef struct skf_board skf_board;

/* Tiles that a thread has taken: `count` of them from number `first` in the block. */
typedef struct skf_claim {
    int64_t block, first, count;
    int slot;
} skf_claim;

int64_t skf_board_bytes(int slots);

/* One rank of the group makes the board, in zeroed memory, and later destroys it. */
void skf_board_init(skf_board *board, int slots);
void skf_board_destroy(skf_board *board);

/* Begins a strip, whose blocks are either those from `first` up to `end`, or will be posted. */
void skf_board_offer(skf_board *board, int64_t first, int64_t end);
void skf_board_expect(skf_board *board);

/* Takes an offered block for another group, unless only `reserve` are left: then -1. */
int64_t skf_board_give_away(skf_board *board, int64_t reserve);

/* The first offered block that nobody has begun. */
int64_t skf_board_next(skf_board *board);

/* A block has arrived in a slot; or none will any more. */
void skf_board_post(skf_board *board, const skf_tile_layout *layout, int slot, int64_t block);
void skf_board_close(skf_board *board);

/* Waits for up to `most` tiles of the earliest block. False once the strip has no more. */
bool skf_board_take(skf_board *board, const skf_tile_layout *layout, int64_t most, skf_claim *claim);

/* For posted blocks. Whoever finishes the last tile gets true, stitches the block, and declares it ready. */
bool skf_board_finish(skf_board *board, const skf_claim *claim);
void skf_board_set_ready(skf_board *board, int slot);
bool skf_board_is_ready(skf_board *board, int slot);

#endif
