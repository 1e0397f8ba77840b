#include "ring.h"

#include <stdlib.h>
#include <string.h>

#include "combine.h"

enum {
    PAGE = 4096,
    STREAM_FROM_BYTES = 4 << 20, /* a result this large would leave the cache before it is read */
};

/* A place in a shared window, which each rank maps at an address of its own. */
typedef struct address {
    uint64_t window; /* its serial number, or 0 for private memory */
    uint64_t offset;
} address;

/* What a rank tells the others at a barrier. */
typedef struct header {
    alignas(SKF_LINE) uint64_t signature;
    address data, result;
    char payload[SKF_INLINE_BYTES];
} header;

/* Two headers suffice: nobody gets to barrier n + 2 before all have come to n + 1, and so are past n. */
typedef struct control_block {
    skf_flag arrived;
    header headers[2];
} control_block;

typedef enum phase {
    IDLE,
    ARRIVING,
    WORKING,
    LEAVING,
} phase;

struct skf_ring {
    const skf_ring_shape *shape;
    skf_simd simd;
    skf_ring_queue *queue;
    int position;
    uint32_t barriers;       /* that this rank has come to */
    int arrivals;            /* seen so far at the last */
    control_block *controls; /* [size], shared */
    skf_flag *turns;         /* [slots], shared */
    char *slots;             /* shared */

    skf_ring_job job;
    phase phase;
    bool succeeded;
    bool lent;           /* some rank's buffer is used by another, so none may leave before all are done */
    const char **inputs; /* [size]; NULL where out of reach, as below */
    char **results;
    bool *result_shared;
    const skf_ring_task *task;
};

static size_t slots_offset(const skf_ring_shape *shape)
{
    const size_t flags = shape->size * sizeof(control_block) + shape->depth * shape->lanes * sizeof(skf_flag);
    return (flags + PAGE - 1) / PAGE * PAGE;
}

size_t skf_ring_shared_bytes(const skf_ring_shape *shape)
{
    return slots_offset(shape) + shape->depth * shape->lanes * shape->slot_bytes;
}

skf_ring *skf_ring_create(const skf_ring_shape *shape, int position, void *shared)
{
    skf_ring *ring = malloc(sizeof *ring);
    if (!ring)
        return NULL;
    control_block *controls = shared;
    *ring = (skf_ring){
        .shape = shape,
        .queue = skf_ring_queue_create(shape, position),
        .position = position,
        .controls = controls,
        .turns = (skf_flag *)(controls + shape->size),
        .slots = (char *)shared + slots_offset(shape),
        .inputs = calloc(shape->size, sizeof *ring->inputs),
        .results = calloc(shape->size, sizeof *ring->results),
        .result_shared = calloc(shape->size, sizeof *ring->result_shared),
    };
    skf_simd_allowed(&ring->simd);
    if (!ring->queue || !ring->inputs || !ring->results || !ring->result_shared) {
        skf_ring_destroy(ring);
        return NULL;
    }
    return ring;
}

void skf_ring_destroy(skf_ring *ring)
{
    if (!ring)
        return;
    skf_ring_queue_destroy(ring->queue);
    free(ring->inputs);
    free(ring->results);
    free(ring->result_shared);
    free(ring);
}

static address locate(const skf_window *window, const void *pointer, size_t bytes)
{
    for (; window; window = window->next) {
        const uintptr_t offset = (uintptr_t)pointer - (uintptr_t)window->base;
        if (offset < window->bytes && bytes <= window->bytes - offset)
            return (address){window->serial, offset};
    }
    return (address){0, 0};
}

/* Returns NULL for private memory. */
static char *resolve(const skf_window *window, address place)
{
    while (window && window->serial != place.window)
        window = window->next;
    return window ? window->base + place.offset : NULL;
}

/* The header that this rank's next arrival will publish. */
static header *next_header(skf_ring *ring)
{
    return &ring->controls[ring->position].headers[(ring->barriers + 1) % 2];
}

/* Valid from when all have arrived until this rank arrives again. */
static const header *header_of(const skf_ring *ring, int position)
{
    return &ring->controls[position].headers[ring->barriers % 2];
}

static void arrive(skf_ring *ring, uint64_t signature)
{
    next_header(ring)->signature = signature;
    ring->arrivals = 0;
    skf_flag_post(&ring->controls[ring->position].arrived, ++ring->barriers);
}

static bool poll_barrier(void *context, skf_pending *pending)
{
    skf_ring *ring = context;
    for (; ring->arrivals < ring->shape->size; ring->arrivals++) {
        skf_flag *arrived = &ring->controls[ring->arrivals].arrived;
        if (!skf_flag_reached(arrived, ring->barriers)) {
            pending->flag = arrived;
            pending->value = ring->barriers;
            return false;
        }
    }
    return true;
}

/* Whether all headers bear the same signature, other than 0. */
static bool all_agree(const skf_ring *ring)
{
    const uint64_t signature = header_of(ring, ring->position)->signature;
    for (int position = 0; position < ring->shape->size; position++)
        if (header_of(ring, position)->signature != signature)
            return false;
    return signature != 0;
}

static bool is_inline(const skf_ring_job *job)
{
    return job->bytes <= SKF_INLINE_BYTES && !job->network;
}

void skf_ring_begin(skf_ring *ring, const skf_ring_job *job)
{
    header *mine = next_header(ring);
    mine->data = locate(job->windows, job->data, job->bytes);
    mine->result = locate(job->windows, job->result, job->result_bytes);
    if (job->signature != 0 && job->bytes > 0 && is_inline(job))
        memcpy(mine->payload, job->data, job->bytes);
    arrive(ring, job->signature);
    ring->job = *job;
    ring->phase = ARRIVING;
}

/* Makes an SKF_ADD hop, with `slot` holding the running sum. */
static void add(const skf_ring *ring, const skf_hop *hop, const skf_piece *piece, char *slot)
{
    skf_combination work = {.out = slot, .bytes = piece->bytes, .type = ring->job.type, .op = ring->job.op};
    char *out = hop->target == SKF_NOBODY ? slot : ring->results[hop->target] + piece->place;
    bool out_is_read = out == slot;
    if (hop->carried)
        work.in[work.operands++] = slot;
    for (int input = 0; input < hop->inputs; input++) {
        if (work.operands == SKF_MOST_OPERANDS) {
            skf_combine(ring->simd, &work);
            work.in[0] = slot;
            work.operands = 1;
        }
        const char *from = ring->inputs[(hop->first + input) % ring->shape->size] + piece->offset;
        work.in[work.operands++] = from;
        out_is_read = out_is_read || from == out;
    }
    work.out = out;
    work.is_handed_on = hop->target == SKF_NOBODY;
    work.stream = !out_is_read && ring->job.bytes >= STREAM_FROM_BYTES;
    skf_combine(ring->simd, &work);
}

static void start_transfer(const skf_ring *ring, const skf_ring_task *task, char *slot)
{
    const skf_hop *hop = &task->hop;
    const skf_piece *piece = &task->piece;
    char *result = hop->target == SKF_NOBODY ? slot : ring->results[hop->target] + piece->place;
    const skf_transfer transfer = {
        .data = hop->carried ? slot : ring->job.data + piece->offset,
        .result = piece->recipient == SKF_NOBODY ? NULL : result,
        .count = (int64_t)(piece->bytes / skf_type_size(ring->job.type)),
        .type = ring->job.type,
        .op = ring->job.op,
        .root = piece->node,
        .everywhere = piece->recipient == SKF_EVERYONE,
    };
    skf_network_start(ring->job.network, task->tag, &transfer);
}

static skf_cutter cutter_of(const skf_ring *ring)
{
    return (skf_cutter){.ranges = ring->job.ranges,
                        .count = ring->job.range_count,
                        .piece_bytes = skf_piece_bytes(ring->shape, ring->job.bytes)};
}

/* Each recipient sums the headers' arrays for itself, in the order that the ring would. */
static void add_inline(skf_ring *ring)
{
    const int positions = ring->shape->size, me = ring->position;
    for (int position = 0; position < positions; position++)
        ring->inputs[position] = header_of(ring, position)->payload;
    ring->results[me] = ring->job.result;
    skf_cutter cutter = cutter_of(ring);
    skf_piece piece;
    for (int lane = 0; skf_cut(&cutter, &piece); lane = (lane + 1) % positions) {
        const skf_hop hop = {
            .first = skf_owner(ring->shape, &piece, lane) + 1, .inputs = positions, .target = me};
        if (piece.recipient == me || piece.recipient == SKF_EVERYONE)
            add(ring, &hop, &piece, ring->job.result + piece.place);
    }
}

static void begin_tasks(skf_ring *ring)
{
    skf_shared_buffers shared = {.inputs = true, .results = ring->result_shared};
    for (int position = 0; position < ring->shape->size; position++) {
        const header *theirs = header_of(ring, position);
        ring->inputs[position] = resolve(ring->job.windows, theirs->data);
        ring->results[position] = resolve(ring->job.windows, theirs->result);
        ring->result_shared[position] = ring->results[position] != NULL;
        shared.inputs = shared.inputs && ring->inputs[position];
    }
    ring->lent = shared.inputs;
    ring->inputs[ring->position] = ring->job.data;
    ring->results[ring->position] = ring->job.result;
    skf_ring_queue_begin(ring->queue, cutter_of(ring), shared);
    ring->task = skf_ring_queue_next(ring->queue);
}

static bool work(skf_ring *ring, skf_pending *pending)
{
    for (; ring->task; ring->task = skf_ring_queue_next(ring->queue)) {
        const skf_ring_task *task = ring->task;
        const uint32_t busy = ring->job.network ? skf_network_poll(ring->job.network) : 0;
        skf_flag *turn = &ring->turns[task->slot];
        pending->polling = busy != 0;
        if (!skf_flag_reached(turn, task->turn)) {
            pending->flag = turn;
            pending->value = task->turn;
            return false;
        }
        if (task->hop.action == SKF_RECEIVE && busy >> task->tag & 1)
            return false;

        char *slot = ring->slots + task->slot * ring->shape->slot_bytes;
        if (task->hop.action == SKF_ADD)
            add(ring, &task->hop, &task->piece, slot);
        else if (task->hop.action == SKF_SEND)
            start_transfer(ring, task, slot);
        skf_flag_post(turn, task->turn + 1);
        pending->moved = true;
    }
    pending->polling = false;
    return true;
}

bool skf_ring_poll(void *context, skf_pending *pending)
{
    skf_ring *ring = context;
    const skf_network *network = ring->job.network;
    if (ring->phase == ARRIVING && poll_barrier(ring, pending)) {
        ring->succeeded = all_agree(ring);
        ring->phase = ring->succeeded && !is_inline(&ring->job) ? WORKING : IDLE;
        if (ring->phase == WORKING)
            begin_tasks(ring);
        else if (ring->succeeded)
            add_inline(ring);
    }
    if (ring->phase == WORKING && work(ring, pending)) {
        /* A last barrier returns lent buffers, and tells every rank if the network has failed one. */
        ring->phase = ring->lent || network ? LEAVING : IDLE;
        if (ring->phase == LEAVING)
            arrive(ring, !network || network->status.code == SKF_OK);
    }
    if (ring->phase == LEAVING && poll_barrier(ring, pending)) {
        ring->succeeded = !network || all_agree(ring);
        ring->phase = IDLE;
    }
    return ring->phase == IDLE;
}

bool skf_ring_succeeded(const skf_ring *ring)
{
    return ring->succeeded;
}

void skf_ring_barrier(skf_ring *ring, const skf_waiter *waiter)
{
    arrive(ring, 0);
    skf_await(waiter, poll_barrier, ring);
}
