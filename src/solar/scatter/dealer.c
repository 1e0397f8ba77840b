/* Rank 0's courier. Each slot of each other group is a channel with a tag of its own, on which a block's
 * number and frames go out and its stitched result comes back, until the number is -1. */
#include "solar/scatter/state.h"

typedef struct channel {
    int rank, slot;
    int64_t block;
    float *parcel;
} channel;

typedef struct skf_dealer {
    int count, open;
    channel *channels;    /* every group's first slot, then every group's second... */
    MPI_Request *sends;   /* [count][2] */
    MPI_Request *returns; /* [count] */
    int *returned;
    MPI_Status *statuses;
    int64_t *tiles_out; /* [ranks] */
    bool dealt;
} skf_dealer;

/* Fills `channels` unless it is NULL, and returns their number. */
static int list_channels(const skf_scatter *scatter, channel *channels)
{
    const int ranks = skf_team_get_layout(scatter->team)->ranks;
    int count = 0;
    for (int slot = 0, before = -1; count > before; slot++) {
        before = count;
        for (int rank = 1; rank < ranks; rank++)
            if (scatter->workers[rank] > 0 && slot < skf_scatter_slots(scatter, scatter->workers[rank])) {
                if (channels)
                    channels[count] = (channel){.rank = rank, .slot = slot};
                count++;
            }
    }
    return count;
}

skf_status skf_dealer_create(skf_scatter *scatter)
{
    skf_arena *arena = &scatter->arena;
    skf_dealer *self = scatter->dealer = SKF_TAKE(arena, 1, skf_dealer);
    SKF_TRY(skf_arena_status(arena, "the scatter"));
    self->count = list_channels(scatter, NULL);
    self->channels = SKF_TAKE(arena, self->count, channel);
    self->sends = SKF_TAKE(arena, 2 * self->count, MPI_Request);
    self->returns = SKF_TAKE(arena, self->count, MPI_Request);
    self->returned = SKF_TAKE(arena, self->count, int);
    self->statuses = SKF_TAKE(arena, self->count, MPI_Status);
    self->tiles_out = SKF_TAKE(arena, skf_team_get_layout(scatter->team)->ranks, int64_t);
    SKF_TRY(skf_arena_status(arena, "the scatter"));
    list_channels(scatter, self->channels);
    for (int i = 0; i < self->count; i++)
        self->channels[i].parcel = SKF_TAKE(arena, skf_layout_block_floats(&scatter->layout), float);
    return skf_arena_status(arena, "the blocks on their way to other ranks");
}

/* A group that has work for all its threads leaves the last blocks to those that run out first. */
static void choose_block(skf_scatter *scatter, channel *line, int64_t reserve)
{
    int64_t *tiles_out = &scatter->dealer->tiles_out[line->rank];
    const bool busy = *tiles_out >= scatter->workers[line->rank];
    line->block = skf_board_give_away(scatter->board, busy ? scatter->groups : reserve);
    if (line->block >= 0)
        *tiles_out += skf_layout_block(&scatter->layout, line->block).tiles;
}

static void send_block(skf_scatter *scatter, int index)
{
    skf_dealer *self = scatter->dealer;
    channel *line = &self->channels[index];
    int64_t floats = 0;
    if (line->block >= 0) {
        const skf_tile_block block = skf_layout_block(&scatter->layout, line->block);
        floats = skf_cut_block(scatter, &block, line->parcel);
        skf_mark_stitched(scatter, line->block);
        MPI_Irecv(skf_strip_results(scatter, &block), (int)(block.result_width * scatter->layout.y.tile),
                  MPI_FLOAT, line->rank, line->slot, scatter->comm, &self->returns[index]);
    } else {
        self->returns[index] = MPI_REQUEST_NULL;
        self->open--;
    }
    MPI_Isend(&line->block, 1, MPI_INT64_T, line->rank, line->slot, scatter->comm, &self->sends[2 * index]);
    MPI_Isend(line->parcel, (int)floats, MPI_FLOAT, line->rank, line->slot, scatter->comm,
              &self->sends[2 * index + 1]);
    if (skf_team_get_layout(scatter->team)->node_of[line->rank] != 0)
        scatter->info.bytes_between_nodes += floats * (int64_t)sizeof(float);
}

static void begin(skf_scatter *scatter)
{
    skf_dealer *self = scatter->dealer;
    const int64_t blocks = scatter->layout.blocks_in_row;
    for (int64_t i = 0; i < (scatter->strip.end - scatter->strip.first) * blocks; i++)
        scatter->is_stitched[i] = false;
    skf_board_offer(scatter->board, scatter->strip.first * blocks, scatter->strip.end * blocks);
    for (int i = 0; i < self->count; i++)
        choose_block(scatter, &self->channels[i], 1);
    self->open = self->count;
    self->dealt = false;
}

static bool pump(skf_scatter *scatter, bool *moved)
{
    skf_dealer *self = scatter->dealer;
    for (int i = 0; !self->dealt && i < self->count; i++)
        send_block(scatter, i);
    self->dealt = true;

    int count = 0;
    if (self->open > 0)
        MPI_Testsome(self->count, self->returns, &count, self->returned, self->statuses);
    for (int i = 0; i < count; i++) {
        channel *line = &self->channels[self->returned[i]];
        skf_team_wait(scatter->team, 2,
                      &self->sends[2 * self->returned[i]]); /* they arrived, so they are over */
        self->tiles_out[line->rank] -= skf_layout_block(&scatter->layout, line->block).tiles;
        choose_block(scatter, line, 0);
        send_block(scatter, self->returned[i]);
    }
    *moved = count > 0;
    if (self->open == 0 && self->count > 0)
        skf_team_wait(scatter->team, 2 * self->count, self->sends);
    return self->open > 0;
}

const skf_courier skf_dealer_courier = {begin, pump};
