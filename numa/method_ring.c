/* Between nodes by a pipelined ring. A piece's sum starts on the node after its root and goes from node to
 * node, so that each link carries it once. If all are to get it, it goes on round from the root.
 * A message shorter than its piece has had its runs of zeros left out. */
#include <stdlib.h>
#include <string.h>

#include "combine.h"
#include "network.h"

#define BLOCK 64 /* bytes that are left out together, if all are zero */
#define LEAST_GAIN_DIVISOR 16

static size_t bitmap_bytes(size_t blocks)
{
    return (blocks + 63) / 64 * sizeof(uint64_t);
}

static bool holds_something(const char *block)
{
    uint64_t words[BLOCK / sizeof(uint64_t)], any = 0;
    memcpy(words, block, BLOCK);
    for (size_t at = 0; at < BLOCK / sizeof(uint64_t); at++)
        any |= words[at];
    return any != 0;
}

static bool is_kept(const uint64_t *bitmap, size_t block)
{
    return bitmap[block / 64] >> block % 64 & 1;
}

/* Leaves zeros out of a message: a bitmap of its blocks, then those that hold something. `packed` has room
 * for `bytes`. Returns the packed size, which is below that, or 0 where packing would gain too little. */
static size_t pack(const void *data, size_t bytes, void *packed)
{
    const char *from = data;
    const size_t blocks = bytes / BLOCK, tail = bytes % BLOCK;
    uint64_t *bitmap = packed;
    size_t size = bitmap_bytes(blocks) + tail;
    for (size_t first = 0; first < blocks; first += 64) {
        uint64_t word = 0;
        for (size_t bit = 0; bit < 64 && first + bit < blocks; bit++)
            word |= (uint64_t)holds_something(from + (first + bit) * BLOCK) << bit;
        bitmap[first / 64] = word;
        size += (size_t)__builtin_popcountll(word) * BLOCK;
    }
    if (size >= bytes - bytes / LEAST_GAIN_DIVISOR)
        return 0;

    char *to = (char *)packed + bitmap_bytes(blocks);
    for (size_t block = 0; block < blocks; block++) {
        if (is_kept(bitmap, block)) {
            memcpy(to, from + block * BLOCK, BLOCK);
            to += BLOCK;
        }
    }
    memcpy(to, from + blocks * BLOCK, tail);
    return size;
}

/* `bytes` is the size before packing. */
static void unpack(const void *packed, size_t bytes, void *data)
{
    const size_t blocks = bytes / BLOCK;
    const char *from = (const char *)packed + bitmap_bytes(blocks);
    char *to = data;
    for (size_t block = 0; block < blocks; block++, to += BLOCK) {
        if (is_kept(packed, block)) {
            memcpy(to, from, BLOCK);
            from += BLOCK;
        } else {
            memset(to, 0, BLOCK);
        }
    }
    memcpy(to, from, bytes % BLOCK);
}

/* What a tag is waiting for. Each has one request at a time. */
typedef enum stage {
    RECEIVING_SUM,
    SENDING_SUM,
    RECEIVING_RESULT,
    SENDING_RESULT,
} stage;

typedef struct in_flight {
    skf_transfer transfer;
    size_t bytes;
    stage stage;
    char *wire, *sum; /* of `piece_bytes` each */
} in_flight;

typedef struct ring_state {
    MPI_Comm siblings;
    int node, previous, next, tags;
    skf_simd simd;
    char *buffers;
    in_flight pieces[SKF_MOST_IN_FLIGHT];
    MPI_Request requests[SKF_MOST_IN_FLIGHT];
    int64_t bytes_sent;
} ring_state;

static skf_status open_ring(MPI_Comm siblings, size_t piece_bytes, int tags, void **opened)
{
    ring_state *state = malloc(sizeof *state);
    char *buffers = aligned_alloc(64, 2 * tags * piece_bytes);
    if (!state || !buffers) {
        free(state);
        free(buffers);
        return skf_fail(SKF_ERROR_MEMORY, "no memory for the ring between nodes");
    }
    *state = (ring_state){.siblings = siblings, .tags = tags, .buffers = buffers};
    skf_simd_allowed(&state->simd);
    int nodes = 0;
    MPI_Comm_size(siblings, &nodes);
    MPI_Comm_rank(siblings, &state->node);
    state->previous = (state->node + nodes - 1) % nodes;
    state->next = (state->node + 1) % nodes;
    for (int tag = 0; tag < tags; tag++) {
        state->pieces[tag].wire = buffers + 2 * tag * piece_bytes;
        state->pieces[tag].sum = state->pieces[tag].wire + piece_bytes;
        state->requests[tag] = MPI_REQUEST_NULL;
    }
    *opened = state;
    return skf_ok();
}

static void close_ring(void *opened)
{
    ring_state *state = opened;
    free(state->buffers);
    free(state);
}

/* MPI keeps one tag's messages in order, and a tag has one at a time. */
static skf_status receive(ring_state *state, int tag, stage next)
{
    in_flight *piece = &state->pieces[tag];
    piece->stage = next;
    return skf_from_mpi(MPI_Irecv(piece->wire, (int)piece->bytes, MPI_BYTE, state->previous, tag,
                                  state->siblings, &state->requests[tag]),
                        "MPI_Irecv");
}

static skf_status pass_on(ring_state *state, int tag, const void *data, stage next)
{
    in_flight *piece = &state->pieces[tag];
    const size_t packed = pack(data, piece->bytes, piece->wire);
    const int bytes = (int)(packed ? packed : piece->bytes);
    piece->stage = next;
    state->bytes_sent += bytes;
    return skf_from_mpi(MPI_Isend(packed ? piece->wire : data, bytes, MPI_BYTE, state->next, tag,
                                  state->siblings, &state->requests[tag]),
                        "MPI_Isend");
}

static skf_status start_ring(void *opened, int tag, const skf_transfer *transfer)
{
    ring_state *state = opened;
    state->pieces[tag].transfer = *transfer;
    state->pieces[tag].bytes = transfer->count * skf_type_size(transfer->type);
    if (state->previous == transfer->root)
        return pass_on(state, tag, transfer->data, SENDING_SUM);
    return receive(state, tag, RECEIVING_SUM);
}

static bool came_packed(const in_flight *piece, const MPI_Status *status)
{
    int bytes = 0;
    MPI_Get_count(status, MPI_BYTE, &bytes);
    return (size_t)bytes < piece->bytes;
}

static skf_status add_own(ring_state *state, int tag, const MPI_Status *status)
{
    in_flight *piece = &state->pieces[tag];
    const skf_transfer *transfer = &piece->transfer;
    const bool is_root = state->node == transfer->root;
    skf_combination work = {.out = is_root ? transfer->result : piece->sum,
                            .in = {piece->wire, transfer->data},
                            .operands = 2,
                            .bytes = piece->bytes,
                            .type = transfer->type,
                            .op = transfer->op};
    if (came_packed(piece, status)) {
        unpack(piece->wire, piece->bytes, piece->sum);
        work.in[0] = piece->sum;
    }
    skf_combine(state->simd, &work);
    if (!is_root)
        return pass_on(state, tag, work.out, SENDING_SUM);
    return transfer->everywhere ? pass_on(state, tag, work.out, SENDING_RESULT) : skf_ok();
}

static skf_status keep_result(ring_state *state, int tag, const MPI_Status *status)
{
    const in_flight *piece = &state->pieces[tag];
    void *result = piece->transfer.result;
    if (came_packed(piece, status))
        unpack(piece->wire, piece->bytes, result);
    else
        memcpy(result, piece->wire, piece->bytes);
    return state->next == piece->transfer.root ? skf_ok() : pass_on(state, tag, result, SENDING_RESULT);
}

static skf_status advance(ring_state *state, int tag, const MPI_Status *status)
{
    const in_flight *piece = &state->pieces[tag];
    if (piece->stage == RECEIVING_SUM)
        return add_own(state, tag, status);
    if (piece->stage == RECEIVING_RESULT)
        return keep_result(state, tag, status);
    if (piece->stage == SENDING_SUM && piece->transfer.everywhere)
        return receive(state, tag, RECEIVING_RESULT);
    return skf_ok();
}

static skf_status poll_ring(void *opened, uint32_t *busy)
{
    ring_state *state = opened;
    int count = 0, finished[SKF_MOST_IN_FLIGHT];
    MPI_Status statuses[SKF_MOST_IN_FLIGHT];
    do {
        SKF_TRY(skf_from_mpi(MPI_Testsome(state->tags, state->requests, &count, finished, statuses),
                             "MPI_Testsome"));
        for (int at = 0; at < count; at++)
            SKF_TRY(advance(state, finished[at], &statuses[at]));
    } while (count > 0);
    for (int tag = 0; tag < state->tags; tag++)
        *busy |= (uint32_t)(state->requests[tag] != MPI_REQUEST_NULL) << tag;
    return skf_ok();
}

static int64_t bytes_sent_ring(const void *opened)
{
    return ((const ring_state *)opened)->bytes_sent;
}

const skf_inter_node_method skf_method_ring = {open_ring, close_ring, start_ring, poll_ring,
                                               .bytes_sent = bytes_sent_ring};
