/* Plays the agendas of up to 256 seats on paper. A sum is the run of seats that it holds. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "../mpi/reduce_samples.h"
#include "agenda.h"

enum {
    MOST_SEATS = 256,
    DEPTH = 4,
    PIECE = 128,
};

typedef struct slot {
    uint32_t turn;
    size_t offset; /* of the piece that it holds */
    int first, inputs;
    int domain; /* where it was last written */
    bool sent;
} slot;

typedef struct play {
    skf_shape shape;
    skf_seat seats[MOST_SEATS];
    skf_reach reach;
    bool results[MOST_SEATS];
    slot slots[DEPTH * MOST_SEATS];
    size_t delivered[MOST_SEATS], added[MOST_SEATS]; /* bytes */
    size_t remote_reads, crossings;                  /* inputs and running sums taken from another domain */
} play;

static void set_up(play *game, const int64_t *domain_of, int seats, int nodes, int lanes)
{
    memset(game, 0, sizeof *game);
    skf_seat_ranks(domain_of, seats, game->seats);
    game->shape = (skf_shape){game->seats, seats, nodes, lanes, DEPTH, PIECE};
    game->reach.results = game->results;
}

static void add_inputs(play *game, const skf_duty *duty, slot *sum)
{
    const skf_hop *hop = &duty->hop;
    const int seats = game->shape.seats, domain = game->seats[hop->seat].first;
    if (hop->carried) {
        assert_int_equal(sum->offset, duty->piece.offset);
        game->crossings += hop->inputs > 0 && sum->domain != domain;
    } else {
        *sum = (slot){.turn = sum->turn, .offset = duty->piece.offset, .first = hop->first};
    }
    for (int input = 0; input < hop->inputs; input++) {
        const int seat = (hop->first + input) % seats;
        assert_int_equal(seat, (sum->first + sum->inputs++) % seats);
        assert_true(seat == hop->seat || game->reach.inputs);
        game->remote_reads += game->seats[seat].first != domain;
        game->added[hop->seat] += duty->piece.bytes;
    }
    sum->domain = domain;
}

static void perform(play *game, const skf_duty *duty)
{
    const skf_hop *hop = &duty->hop;
    slot *sum = &game->slots[duty->slot];
    const int owner = skf_owner(&game->shape, &duty->piece, duty->slot % game->shape.lanes);
    if (hop->action == SKF_RECEIVE) {
        assert_true(sum->sent && hop->seat == owner);
    } else {
        add_inputs(game, duty, sum);
        sum->sent = sum->sent || hop->action == SKF_SEND;
    }
    if (hop->action == SKF_SEND || hop->target != SKF_NOBODY) {
        assert_int_equal(sum->inputs, game->shape.seats);
        assert_int_equal((sum->first + sum->inputs - 1) % game->shape.seats, owner);
    }
    if (hop->target != SKF_NOBODY) {
        assert_true(hop->target == hop->seat || game->results[hop->target]);
        assert_true(hop->target == duty->piece.recipient || duty->piece.recipient == SKF_EVERYONE);
        assert_int_equal(sum->sent, game->shape.nodes > 1);
        game->delivered[hop->target] += duty->piece.bytes;
    }
    sum->turn++;
}

/* Fails on a deadlock, and unless every seat gets exactly the bytes that are meant for it. */
static void run(play *game, const skf_piece *ranges, int count)
{
    static skf_piece own_ranges[MOST_SEATS][MOST_SEATS];
    skf_agenda *agendas[MOST_SEATS];
    const skf_duty *duties[MOST_SEATS];
    const int seats = game->shape.seats;
    for (int seat = 0; seat < seats; seat++) {
        agendas[seat] = skf_agenda_create(&game->shape, seat);
        memcpy(own_ranges[seat], ranges, count * sizeof *ranges);
        skf_agenda_begin(agendas[seat], (skf_cutter){own_ranges[seat], count, .piece_bytes = PIECE},
                         game->reach);
        duties[seat] = skf_agenda_next(agendas[seat]);
    }
    for (bool moved = true; moved;) {
        moved = false;
        for (int seat = 0; seat < seats; seat++) {
            for (; duties[seat] && game->slots[duties[seat]->slot].turn == duties[seat]->turn; moved = true) {
                perform(game, duties[seat]);
                duties[seat] = skf_agenda_next(agendas[seat]);
            }
        }
    }
    for (int seat = 0; seat < seats; seat++) {
        size_t due = 0;
        for (int at = 0; at < count; at++)
            due +=
                ranges[at].recipient == seat || ranges[at].recipient == SKF_EVERYONE ? ranges[at].bytes : 0;
        assert_null(duties[seat]);
        assert_int_equal(game->delivered[seat], due);
        skf_agenda_destroy(agendas[seat]);
    }
}

/* Ranks are dealt to the 8 domains in turn, as `--map-by numa` does. */
static void a_node_of_256_shares_the_work_and_keeps_it_local(void **state)
{
    (void)state;
    static play game;
    int64_t domain_of[MOST_SEATS];
    for (int rank = 0; rank < MOST_SEATS; rank++)
        domain_of[rank] = rank % 8;
    const size_t pieces = 2 * MOST_SEATS;
    for (int kind = 0; kind < 4; kind++) {
        set_up(&game, domain_of, MOST_SEATS, 1, MOST_SEATS);
        game.reach.inputs = kind % 2;
        run(&game, &(skf_piece){.bytes = pieces * PIECE, .recipient = kind / 2 ? SKF_EVERYONE : 77}, 1);
        assert_int_equal(game.remote_reads, 0);
        assert_in_range(game.crossings, 7 * pieces, 8 * pieces);
        for (int seat = 0; seat < MOST_SEATS; seat++)
            assert_int_equal(game.added[seat], pieces * PIECE);
    }
}

static void any_shape_delivers_every_sum_once(void **state)
{
    (void)state;
    static play game;
    uint64_t dice = 0;
    for (int trial = 0; trial < 1500; trial++) {
        const int seats = 1 + (int)draw(&dice, 20), nodes = 1 + (int)draw(&dice, 3);
        const uint64_t domains = 1 + draw(&dice, 8);
        int64_t domain_of[MOST_SEATS];
        for (int rank = 0; rank < seats; rank++)
            domain_of[rank] = (int64_t)draw(&dice, domains);
        set_up(&game, domain_of, seats, nodes, nodes > 1 ? 1 + (int)draw(&dice, seats) : seats);
        game.reach.inputs = draw(&dice, 2);
        for (int seat = 0; seat < seats; seat++)
            game.results[seat] = draw(&dice, 2);

        skf_piece ranges[8];
        const int count = 1 + (int)draw(&dice, 8);
        size_t offset = 0;
        for (int at = 0; at < count; offset += ranges[at++].bytes) {
            const int recipient = nodes > 1 && draw(&dice, 2) ? SKF_NOBODY : (int)draw(&dice, seats);
            ranges[at] = (skf_piece){offset, 1 + draw(&dice, 10 * seats * PIECE),
                                     .recipient = count == 1 && draw(&dice, 2) ? SKF_EVERYONE : recipient};
        }
        run(&game, ranges, count);
    }
}

static void pieces_fit_their_slots(void **state)
{
    (void)state;
    uint64_t dice = 0;
    for (int trial = 0; trial < 10000; trial++) {
        const skf_shape shape = {.nodes = 1 + (int)draw(&dice, 2),
                                 .lanes = 1 + (int)draw(&dice, MOST_SEATS),
                                 .slot_bytes = (size_t)1536 << draw(&dice, 8)};
        const size_t piece = skf_piece_bytes(&shape, draw(&dice, (size_t)1 << draw(&dice, 45)));
        assert_in_range(piece, 16, shape.slot_bytes);
        assert_int_equal(piece % 16, 0);
    }
}

static void auto_takes_the_ring_for_large_arrays_and_the_tree_for_small(void **state)
{
    (void)state;
    const skf_shape shape = {.nodes = 64, .lanes = 8, .depth = 32, .slot_bytes = 48 << 10};
    assert_true(skf_ring_beats_tree(&shape, 64 << 20, false));
    assert_false(skf_ring_beats_tree(&shape, 64 << 10, false));
    assert_false(skf_ring_beats_tree(&shape, 64 << 20, true));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_node_of_256_shares_the_work_and_keeps_it_local),
        cmocka_unit_test(any_shape_delivers_every_sum_once),
        cmocka_unit_test(pieces_fit_their_slots),
        cmocka_unit_test(auto_takes_the_ring_for_large_arrays_and_the_tree_for_small),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
