/* A sub-root's courier: the other end of rank 0's channels. */
#include "solar/scatter/state.h"

typedef enum phase {
    RECEIVING,
    WORKING,
    RETURNING,
    CLOSED,
} phase;

typedef struct channel {
    phase phase;
    int64_t block;
    MPI_Request requests[2];
} channel;

typedef struct skf_relay {
    int open;
    channel *channels; /* [slots] */
} skf_relay;

skf_status skf_relay_create(skf_scatter *scatter)
{
    scatter->relay = SKF_TAKE(&scatter->arena, 1, skf_relay);
    if (scatter->relay)
        scatter->relay->channels = SKF_TAKE(&scatter->arena, scatter->slots, channel);
    return skf_arena_status(&scatter->arena, "the scatter");
}

static void await_block(skf_scatter *scatter, int slot)
{
    channel *line = &scatter->relay->channels[slot];
    MPI_Irecv(&line->block, 1, MPI_INT64_T, 0, slot, scatter->comm, &line->requests[0]);
    MPI_Irecv(scatter->berths[slot].frames, (int)skf_layout_block_floats(&scatter->layout), MPI_FLOAT, 0,
              slot, scatter->comm, &line->requests[1]);
    line->phase = RECEIVING;
}

static void accept_block(skf_scatter *scatter, int slot)
{
    channel *line = &scatter->relay->channels[slot];
    line->phase = line->block >= 0 ? WORKING : CLOSED;
    if (line->phase == WORKING)
        skf_board_post(scatter->board, &scatter->layout, slot, line->block);
    else if (--scatter->relay->open == 0)
        skf_board_close(scatter->board);
}

static void return_block(skf_scatter *scatter, int slot)
{
    channel *line = &scatter->relay->channels[slot];
    const int64_t floats =
        skf_layout_block(&scatter->layout, line->block).result_width * scatter->layout.y.tile;
    MPI_Isend(scatter->berths[slot].stitched, (int)floats, MPI_FLOAT, 0, slot, scatter->comm,
              &line->requests[0]);
    if (skf_team_get_layout(scatter->team)->node != 0)
        scatter->info.bytes_between_nodes += floats * (int64_t)sizeof(float);
    line->phase = RETURNING;
}

static bool phase_is_over(skf_scatter *scatter, int slot)
{
    channel *line = &scatter->relay->channels[slot];
    if (line->phase == WORKING)
        return skf_board_is_ready(scatter->board, slot);
    int complete = 0;
    MPI_Status statuses[2];
    if (line->phase != CLOSED)
        MPI_Testall(2, line->requests, &complete, statuses);
    return complete;
}

static void begin(skf_scatter *scatter)
{
    skf_board_expect(scatter->board);
    scatter->relay->open = scatter->slots;
    for (int slot = 0; slot < scatter->slots; slot++)
        await_block(scatter, slot);
}

static bool pump(skf_scatter *scatter, bool *moved)
{
    static void (*const after[])(skf_scatter *, int) = {
        [RECEIVING] = accept_block, [WORKING] = return_block, [RETURNING] = await_block};
    for (int slot = 0; slot < scatter->slots; slot++)
        if (phase_is_over(scatter, slot)) {
            after[scatter->relay->channels[slot].phase](scatter, slot);
            *moved = true;
        }
    return scatter->relay->open > 0;
}

const skf_courier skf_relay_courier = {begin, pump};
