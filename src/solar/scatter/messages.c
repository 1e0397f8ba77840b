/* Blocks between the root and the sub-roots. Each slot of each sub-root is a channel with a tag of its own,
 * on which a block's number and frames go out and its stitched result comes back, until the number is
 * negative. Below -1 it brings a block of the next run, which waits in the slot until that begins. */
#include <time.h>

#include "runtime/numbers.h"
#include "solar/scatter/state.h"

enum {
    SHORTEST_NAP = 10000, /* nanoseconds */
    LONGEST_NAP = 1000000,
    FLOAT = sizeof(float)
};

/* A channel's messages. The result's is over last, so testing that first spares testing the others. */
enum {
    RESULT,
    NUMBER,
    FRAMES,
    MESSAGES
};

typedef enum phase {
    IDLE,    /* the root has chosen a block; or a sub-root is free once its last result has left */
    MOVING,  /* the root waits for the result, or a sub-root for the frames */
    WORKING, /* a sub-root's threads have the block */
    AHEAD,   /* the block went in the run before */
    CLOSED,
} phase;

typedef struct skf_channel {
    int group, slot;
    phase phase;
    int64_t block; /* as it travels */
    float *frames; /* the root's copy of the block */
    MPI_Request requests[MESSAGES];
} skf_channel;

/* The root lists every group's first slot, then every group's second, and so on. */
skf_status skf_channels_create(skf_scatter *scatter)
{
    const bool is_root = scatter->group == 0;
    const int first = is_root ? 1 : scatter->group, end = is_root ? scatter->groups : first + 1;
    for (int group = first; group < end; group++)
        scatter->channel_count += scatter->slots[group];
    skf_channel *next = scatter->channels = SKF_TAKE(&scatter->arena, scatter->channel_count, skf_channel);
    scatter->tiles_out = SKF_TAKE(&scatter->arena, scatter->groups, int64_t);
    SKF_TRY(skf_arena_status(&scatter->arena, "the scatter"));
    const int64_t floats = is_root ? skf_layout_block_floats(&scatter->layout) : 0;
    for (int slot = 0; next < scatter->channels + scatter->channel_count; slot++)
        for (int group = first; group < end; group++)
            if (slot < scatter->slots[group])
                *next++ = (skf_channel){.group = group,
                                        .slot = slot,
                                        .block = -1,
                                        .frames = SKF_TAKE(&scatter->arena, floats, float),
                                        .requests = {MPI_REQUEST_NULL, MPI_REQUEST_NULL, MPI_REQUEST_NULL}};
    return skf_arena_status(&scatter->arena, "the blocks on their way to other ranks");
}

/* Turns the number of a block into that which it travels under a run early, and back. */
static int64_t early(int64_t block)
{
    return -2 - block;
}

/* A group that has work for all its threads leaves the last blocks to those that run out first. */
static void choose_block(skf_scatter *scatter, skf_channel *channel, int64_t reserve)
{
    int64_t *tiles_out = &scatter->tiles_out[channel->group];
    const bool busy = *tiles_out >= scatter->workers[channel->group];
    channel->block = skf_tile_queue_give_away(scatter->queue, busy ? scatter->groups : reserve);
    if (channel->block >= 0)
        *tiles_out += skf_layout_block(&scatter->layout, channel->block).tiles;
    else if (scatter->blocks_ahead < scatter->layout.blocks_in_row && scatter->layout.y.count > 1 &&
             skf_tile_queue_add_ahead(scatter->queue, 0) == scatter->layout.frames)
        channel->block = early(scatter->blocks_ahead++);
}

static skf_status await_result(skf_scatter *scatter, skf_channel *channel)
{
    const int64_t floats = skf_layout_block(&scatter->layout, channel->block).result_width *
                           skf_layout_result_rows(&scatter->layout);
    return skf_team_receive_start(scatter->roots, skf_await_block(scatter, channel->block), floats * FLOAT,
                                  channel->group, channel->slot, &channel->requests[RESULT]);
}

void skf_channels_begin(skf_scatter *scatter)
{
    const int64_t blocks = scatter->holds_strip ? scatter->layout.blocks_in_row : 0;
    for (int64_t i = 0; i < (scatter->strip.end - scatter->strip.first) * blocks; i++)
        scatter->is_stitched[i] = false;
    skf_tile_queue_restart(scatter->queue);
    skf_tile_queue_set(scatter->queue, scatter->strip.first * blocks + scatter->blocks_ahead,
                       scatter->strip.end * blocks, !scatter->holds_strip);
    scatter->blocks_ahead = 0;
    for (skf_channel *channel = scatter->channels; channel < scatter->channels + scatter->channel_count;
         channel++) {
        channel->phase = channel->block < -1 ? AHEAD : IDLE;
        if (channel->phase == AHEAD)
            channel->block = early(channel->block);
        if (scatter->holds_strip && channel->phase == AHEAD)
            scatter->tiles_out[channel->group] += skf_layout_block(&scatter->layout, channel->block).tiles;
        else if (scatter->holds_strip)
            choose_block(scatter, channel, 1);
    }
}

static skf_status advance_root(skf_scatter *scatter, skf_channel *channel)
{
    const skf_tile_layout *layout = &scatter->layout;
    const int to = channel->group, tag = channel->slot;
    if (channel->phase == AHEAD) {
        channel->phase = MOVING;
        return await_result(scatter, channel);
    }
    if (channel->phase == MOVING && channel->block < 0) {
        channel->phase = CLOSED;
        return skf_ok();
    }
    if (channel->phase == MOVING) {
        scatter->tiles_out[to] -= skf_layout_block(layout, channel->block).tiles;
        choose_block(scatter, channel, 0);
    }
    channel->phase = MOVING;
    int64_t bytes = 0;
    if (channel->block != -1) {
        const int64_t block = channel->block >= 0 ? channel->block : early(channel->block);
        skf_cut_block(scatter, block, channel->frames);
        bytes = layout->frames * layout->y.tile * skf_layout_block(layout, block).width * FLOAT;
    }
    if (channel->block >= 0)
        SKF_TRY(await_result(scatter, channel));
    SKF_TRY(skf_team_send_start(scatter->roots, &channel->block, sizeof channel->block, to, tag,
                                &channel->requests[NUMBER]));
    return skf_team_send_start(scatter->roots, channel->frames, bytes, to, tag, &channel->requests[FRAMES]);
}

static skf_status advance_sub_root(skf_scatter *scatter, skf_channel *channel)
{
    const skf_tile_layout *layout = &scatter->layout;
    const int tag = channel->slot;
    const skf_block_buffers *buffers = &scatter->buffers[channel->slot];
    if (channel->phase == IDLE) {
        channel->phase = MOVING;
        SKF_TRY(skf_team_receive_start(scatter->roots, &channel->block, sizeof channel->block, 0, tag,
                                       &channel->requests[NUMBER]));
        return skf_team_receive_start(scatter->roots, buffers->frames,
                                      skf_layout_block_floats(layout) * FLOAT, 0, tag,
                                      &channel->requests[FRAMES]);
    }
    if (channel->phase != WORKING) {
        channel->phase = channel->block >= 0 ? WORKING : CLOSED;
        if (channel->phase == WORKING)
            skf_tile_queue_post(scatter->queue, layout, channel->slot, channel->block);
        return skf_ok();
    }
    channel->phase = IDLE;
    const int64_t bytes =
        skf_layout_block(layout, channel->block).result_width * skf_layout_result_rows(layout) * FLOAT;
    return skf_team_send_start(scatter->roots, buffers->stitched, bytes, 0, tag, &channel->requests[RESULT]);
}

/* Naps lengthen while nothing moves, so that the threads at work keep their cores. */
skf_status skf_channels_serve(skf_scatter *scatter)
{
    long nap = SHORTEST_NAP;
    for (int open = scatter->channel_count; open > 0;) {
        bool moved = false;
        for (skf_channel *next = scatter->channels; next < scatter->channels + scatter->channel_count;
             next++) {
            bool is_due = next->phase == WORKING && skf_tile_queue_is_ready(scatter->queue, next->slot);
            if (next->phase != WORKING && next->phase != CLOSED)
                SKF_TRY(skf_team_test(scatter->roots, MESSAGES, next->requests, &is_due));
            if (!is_due)
                continue;
            SKF_TRY(scatter->holds_strip ? advance_root(scatter, next) : advance_sub_root(scatter, next));
            open -= next->phase == CLOSED;
            moved = true;
        }
        if (moved)
            skf_scatter_show_progress(scatter);
        else
            nanosleep(&(struct timespec){.tv_nsec = nap}, NULL);
        nap = moved ? SHORTEST_NAP : skf_min(nap + nap / 4, LONGEST_NAP);
    }
    return skf_ok();
}
