#include "solar/scatter/queue.h"

#include <pthread.h>
#include <string.h>

#include "runtime/numbers.h"

typedef struct queue_slot {
    int64_t block, tiles, taken, finished;
    bool ready;
} queue_slot;

struct skf_tile_queue {
    pthread_mutex_t lock; /* guards all below, and orders the pixels that they stand for */
    pthread_cond_t changed;
    int64_t next_block, end_block;
    bool expecting;
    int64_t rows, frames_ahead;
    int slot_count;
    queue_slot slots[]; /* and then the tiles released in each row */
};

int64_t skf_tile_queue_bytes(int slots, int64_t rows)
{
    return (int64_t)(sizeof(skf_tile_queue) + slots * sizeof(queue_slot) + rows * sizeof(int64_t));
}

void skf_tile_queue_init(skf_tile_queue *queue, int slots, int64_t rows)
{
    pthread_mutexattr_t lock_attributes;
    pthread_mutexattr_init(&lock_attributes);
    pthread_mutexattr_setpshared(&lock_attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutex_init(&queue->lock, &lock_attributes);
    pthread_mutexattr_destroy(&lock_attributes);

    pthread_condattr_t condition_attributes;
    pthread_condattr_init(&condition_attributes);
    pthread_condattr_setpshared(&condition_attributes, PTHREAD_PROCESS_SHARED);
    pthread_cond_init(&queue->changed, &condition_attributes);
    pthread_condattr_destroy(&condition_attributes);
    queue->slot_count = slots;
    queue->rows = rows;
}

void skf_tile_queue_destroy(skf_tile_queue *queue)
{
    pthread_cond_destroy(&queue->changed);
    pthread_mutex_destroy(&queue->lock);
}

static int64_t *released(skf_tile_queue *queue)
{
    return (int64_t *)(queue->slots + queue->slot_count);
}

void skf_tile_queue_restart(skf_tile_queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    memset(released(queue), 0, queue->rows * sizeof(int64_t));
    queue->frames_ahead = 0;
    pthread_mutex_unlock(&queue->lock);
}

void skf_tile_queue_release(skf_tile_queue *queue, int64_t row, int64_t tiles)
{
    pthread_mutex_lock(&queue->lock);
    released(queue)[row] += tiles;
    pthread_mutex_unlock(&queue->lock);
}

int64_t skf_tile_queue_free_rows(skf_tile_queue *queue, int64_t tiles_in_row)
{
    int64_t rows = 0;
    pthread_mutex_lock(&queue->lock);
    while (rows < queue->rows && released(queue)[rows] == tiles_in_row)
        rows++;
    pthread_mutex_unlock(&queue->lock);
    return rows;
}

int64_t skf_tile_queue_add_ahead(skf_tile_queue *queue, int64_t frames)
{
    pthread_mutex_lock(&queue->lock);
    frames = queue->frames_ahead += frames;
    pthread_mutex_unlock(&queue->lock);
    return frames;
}

void skf_tile_queue_set(skf_tile_queue *queue, int64_t first, int64_t end, bool expecting)
{
    pthread_mutex_lock(&queue->lock);
    queue->next_block = first;
    queue->end_block = end;
    queue->expecting = expecting;
    pthread_cond_broadcast(&queue->changed);
    pthread_mutex_unlock(&queue->lock);
}

int64_t skf_tile_queue_give_away(skf_tile_queue *queue, int64_t reserve)
{
    pthread_mutex_lock(&queue->lock);
    const int64_t block = queue->end_block - queue->next_block > reserve ? queue->next_block++ : -1;
    pthread_mutex_unlock(&queue->lock);
    return block;
}

int64_t skf_tile_queue_next(skf_tile_queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    const int64_t block = queue->next_block;
    pthread_mutex_unlock(&queue->lock);
    return block;
}

static queue_slot fresh_slot(const skf_tile_layout *layout, int64_t block)
{
    return (queue_slot){.block = block, .tiles = skf_layout_block(layout, block).tiles};
}

void skf_tile_queue_post(skf_tile_queue *queue, const skf_tile_layout *layout, int slot, int64_t block)
{
    pthread_mutex_lock(&queue->lock);
    queue->slots[slot] = fresh_slot(layout, block);
    pthread_cond_broadcast(&queue->changed);
    pthread_mutex_unlock(&queue->lock);
}

bool skf_tile_queue_take(skf_tile_queue *queue, const skf_tile_layout *layout, int64_t most,
                         skf_tile_claim *claim)
{
    queue_slot *earliest = NULL;
    pthread_mutex_lock(&queue->lock);
    for (;; pthread_cond_wait(&queue->changed, &queue->lock)) {
        for (queue_slot *slot = queue->slots; slot < queue->slots + queue->slot_count; slot++)
            if (slot->taken < slot->tiles && (!earliest || slot->block < earliest->block))
                earliest = slot;
        if (!earliest && queue->next_block < queue->end_block) {
            earliest = queue->slots;
            *earliest = fresh_slot(layout, queue->next_block++);
        }
        if (earliest || !queue->expecting)
            break;
    }
    if (earliest) {
        *claim = (skf_tile_claim){earliest->block, earliest->taken,
                                  skf_min(most, earliest->tiles - earliest->taken),
                                  (int)(earliest - queue->slots)};
        earliest->taken += claim->count;
    }
    pthread_mutex_unlock(&queue->lock);
    return earliest != NULL;
}

bool skf_tile_queue_finish(skf_tile_queue *queue, const skf_tile_claim *claim)
{
    queue_slot *slot = &queue->slots[claim->slot];
    pthread_mutex_lock(&queue->lock);
    slot->finished += claim->count;
    const bool last = slot->finished == slot->tiles;
    pthread_mutex_unlock(&queue->lock);
    return last;
}

void skf_tile_queue_set_ready(skf_tile_queue *queue, int slot)
{
    pthread_mutex_lock(&queue->lock);
    queue->slots[slot].ready = true;
    pthread_mutex_unlock(&queue->lock);
}

bool skf_tile_queue_is_ready(skf_tile_queue *queue, int slot)
{
    pthread_mutex_lock(&queue->lock);
    const bool ready = queue->slots[slot].ready;
    pthread_mutex_unlock(&queue->lock);
    return ready;
}
