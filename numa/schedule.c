#include "schedule.h"

enum {
    PIECE_ALIGNMENT = 128,
    LEAST_PIECE = 16 << 10,         /* passing a slot on costs as much as adding a few KiB */
    LEAST_NETWORK_PIECE = 32 << 10, /* and a message as much as sending some tens */
    NODE_ROUNDS = 8,                /* enough that filling the pipeline is a small part of the time */
    NETWORK_ROUNDS = 32,
};

static size_t divide_up(size_t a, size_t b)
{
    return (a + b - 1) / b;
}

void skf_seat_ranks(const int64_t *domain_of, int ranks, skf_seat *seat)
{
    bool any_shared = false;
    for (int rank = 0; rank < ranks; rank++) {
        int first = 0, neighbours = 0, earlier = 0;
        for (int other = 0; other < ranks; other++) {
            first += domain_of[other] < domain_of[rank];
            neighbours += domain_of[other] == domain_of[rank];
            earlier += domain_of[other] == domain_of[rank] && other < rank;
        }
        seat[first + earlier] = (skf_seat){rank, first, neighbours};
        any_shared = any_shared || neighbours > 1;
    }
    /* With one rank to a domain, summing each domain first would spare no link any traffic. */
    for (int at = 0; !any_shared && at < ranks; at++)
        seat[at] = (skf_seat){seat[at].rank, 0, ranks};
}

int skf_lane_seat(const skf_shape *shape, int lane)
{
    return lane * shape->seats / shape->lanes;
}

size_t skf_piece_bytes(const skf_shape *shape, size_t bytes)
{
    const size_t lane_bytes = divide_up(bytes, shape->lanes);
    const size_t wanted = shape->nodes > 1 ? NETWORK_ROUNDS : NODE_ROUNDS;
    const size_t least = shape->nodes > 1 ? LEAST_NETWORK_PIECE : LEAST_PIECE;
    size_t rounds = lane_bytes / least < wanted ? lane_bytes / least : wanted;
    if (rounds < divide_up(lane_bytes, shape->slot_bytes))
        rounds = divide_up(lane_bytes, shape->slot_bytes);
    const size_t piece = rounds > 1 ? divide_up(lane_bytes, rounds) : lane_bytes;
    if (piece < least / 4)
        return least / 4 < shape->slot_bytes ? least / 4 : shape->slot_bytes;
    return divide_up(piece, PIECE_ALIGNMENT) * PIECE_ALIGNMENT;
}

bool skf_cut(skf_cutter *cutter, skf_piece *piece)
{
    if (cutter->at == cutter->count) {
        cutter->count = cutter->kept;
        cutter->at = cutter->kept = 0;
    }
    if (cutter->count == 0)
        return false;
    *piece = cutter->ranges[cutter->at++];
    if (piece->bytes > cutter->piece_bytes) {
        skf_piece *rest = &cutter->ranges[cutter->kept++];
        *rest = *piece;
        rest->offset += cutter->piece_bytes;
        rest->place += cutter->piece_bytes;
        rest->bytes -= cutter->piece_bytes;
        piece->bytes = cutter->piece_bytes;
    }
    return true;
}

static bool lane_owns(const skf_shape *shape, const skf_piece *piece)
{
    return shape->nodes > 1 || piece->recipient == SKF_EVERYONE;
}

int skf_owner(const skf_shape *shape, const skf_piece *piece, int lane)
{
    return lane_owns(shape, piece) ? skf_lane_seat(shape, lane) : piece->recipient;
}

/* Private inputs are added by the seats that hold them. Inputs in the window are added a domain at a time, by
 * the seat that serves the lane there. Either way only the running sum crosses between domains. */
static int route_sum(const skf_shape *shape, const skf_reach *reach, const skf_piece *piece, int lane,
                     skf_hop *hops)
{
    const int owner = skf_owner(shape, piece, lane);
    int count = 0;
    for (int added = 0; added < shape->seats; added += hops[count++].inputs) {
        const int first = (owner + 1 + added) % shape->seats, left = shape->seats - added;
        skf_hop *hop = &hops[count];
        *hop = (skf_hop){SKF_ADD, first, added > 0, first, 1, SKF_NOBODY};
        if (!reach->inputs)
            continue;
        const skf_seat *seat = &shape->seat[first];
        const int rest_of_domain = seat->first + seat->neighbours - first;
        const bool at_home = seat->first == shape->seat[owner].first;
        hop->inputs = seat->neighbours == shape->seats || left < rest_of_domain ? left : rest_of_domain;
        hop->seat = at_home && lane_owns(shape, piece) ? owner : seat->first + lane % seat->neighbours;
    }
    return count;
}

static skf_hop delivery(int seat)
{
    return (skf_hop){.action = SKF_ADD, .seat = seat, .carried = true, .target = seat};
}

int skf_route(const skf_shape *shape, const skf_reach *reach, const skf_piece *piece, int lane, skf_hop *hops)
{
    const int owner = skf_owner(shape, piece, lane);
    const bool alone = shape->seats == 1;
    const int recipient = alone && piece->recipient == SKF_EVERYONE ? 0 : piece->recipient;

    int count = alone && shape->nodes > 1 ? 0 : route_sum(shape, reach, piece, lane, hops);
    skf_hop *last = &hops[shape->nodes > 1 ? count : count - 1];
    if (shape->nodes > 1) {
        hops[count++] = (skf_hop){SKF_SEND, owner, !alone, owner, alone, SKF_NOBODY};
        hops[count++] = (skf_hop){.action = SKF_RECEIVE, .seat = owner, .target = SKF_NOBODY};
    }

    if (recipient == SKF_EVERYONE) {
        for (int step = 0; step < shape->seats; step++)
            hops[count++] = delivery((owner + step) % shape->seats);
    } else if (recipient != SKF_NOBODY) {
        if (recipient == last->seat || reach->results[recipient])
            last->target = recipient;
        else
            hops[count++] = delivery(recipient);
    }
    return count;
}

/* Counts the times that a piece crosses the busiest link. A timing would choose differently from run to run,
 * and with the method the order of additions, and so the bits. */
bool skf_ring_beats_tree(const skf_shape *shape, size_t bytes, bool everywhere)
{
    if (everywhere && shape->nodes > shape->depth)
        return false; /* too few pieces are in flight to fill a ring that each must go round twice */
    const size_t pieces = divide_up(bytes, skf_piece_bytes(shape, bytes) * shape->lanes);
    size_t levels = 0;
    while ((size_t)1 << levels < (size_t)shape->nodes)
        levels++;
    return pieces + shape->nodes - 2 <= pieces * levels;
}
