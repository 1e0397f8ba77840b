/* A team's messages, small collectives and parts, on 3 or more ranks and any hosts. */
#include "reduce_harness.h"

enum {
    COUNT = 600000, /* doubles that take skf_sum_by_mpi() two pieces */
    MOST_RANKS = 16,
};

static int64_t sent_since(const skf_team *team, int64_t *before)
{
    const int64_t sent = skf_team_bytes_between_nodes(team) - *before;
    *before += sent;
    return sent;
}

/* Rank r sends 1001 r bytes, so that one message is empty and only some are whole words. */
static void exchanges_go_round_and_count_between_nodes(void **state)
{
    skf_team *team = *state;
    const skf_team_layout *layout = skf_team_get_layout(team);
    const int me = layout->rank, to = (me + 1) % layout->ranks,
              from = (me + layout->ranks - 1) % layout->ranks;
    static char out[1001 * MOST_RANKS], in[1001 * MOST_RANKS];
    int64_t before = skf_team_bytes_between_nodes(team);
    memset(out, 1 + me, sizeof out);
    assert_ok(skf_team_exchange(team, out, 1001 * me, to, in, 1001 * from, from));
    for (int i = 0; i < (int)sizeof in; i++)
        assert_int_equal(in[i], i < 1001 * from ? 1 + from : 0);
    assert_int_equal(sent_since(team, &before), layout->node_of[to] != layout->node ? 1001 * me : 0);
}

static void started_messages_match_by_tag_and_keep_their_order(void **state)
{
    skf_team *team = *state;
    const skf_team_layout *layout = skf_team_get_layout(team);
    const int last = layout->ranks - 1, tags[] = {0, SKF_MAX_TAG, 0}, posted[] = {SKF_MAX_TAG, 0, 0};
    const int32_t out[] = {10, 20, 30};
    int32_t in[3][2] = {{0}};
    int64_t before = skf_team_bytes_between_nodes(team);
    MPI_Request requests[] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL, MPI_REQUEST_NULL};
    bool done = true;
    for (int i = 0; i < 3 && layout->rank == last; i++)
        assert_ok(skf_team_receive_start(team, in[i], sizeof in[i], 0, posted[i], &requests[i]));
    assert_ok(skf_team_test(team, 3, requests, &done));
    assert_int_equal(done, layout->rank != last);
    assert_ok(skf_team_agree(team, skf_ok()));
    for (int i = 0; i < 3 && layout->rank == 0; i++)
        assert_ok(skf_team_send_start(team, &out[i], sizeof out[i], last, tags[i], &requests[i]));
    assert_ok(skf_team_wait(team, 3, requests));
    assert_ok(skf_team_test(team, 3, requests, &done));
    assert_true(done);
    const int32_t expected[3][2] = {{20}, {10}, {30}};
    if (layout->rank == last)
        assert_memory_equal(in, expected, sizeof in);
    assert_int_equal(sent_since(team, &before), layout->rank == 0 && layout->node_of[last] != 0 ? 12 : 0);
}

/* From nothing to enough for three lanes, and seldom a whole word. */
static int64_t span_bytes(int from, int to)
{
    return from == to ? 0 : (int64_t)((from + 2 * to) % 5) * 50001;
}

static char byte_at(int from, int to, int64_t place)
{
    return (char)(1 + (7 * from + 3 * to + place) % 101);
}

static void check_alltoall(skf_team *team, skf_peers peers)
{
    const skf_team_layout *layout = skf_team_get_layout(team);
    const bool by_node = peers == SKF_BETWEEN_NODES;
    const int count = by_node ? layout->nodes : layout->ranks, me = by_node ? layout->node : layout->rank;
    const int64_t room = 5 * 50001;
    void *memory;
    assert_ok((by_node ? skf_team_alloc_common : skf_team_alloc)(team, 2 * room * count, &memory));
    skf_span out[MOST_RANKS], in[MOST_RANKS];
    int64_t before = skf_team_bytes_between_nodes(team), counts[2] = {0};
    for (int peer = 0; peer < count; peer++) {
        out[peer] = (skf_span){(char *)memory + 2 * room * peer, span_bytes(me, peer)};
        in[peer] = (skf_span){(char *)out[peer].data + room, span_bytes(peer, me)};
        if (by_node && layout->node_rank < layout->node_ranks - 1)
            continue;
        for (int64_t i = 0; i < out[peer].bytes; i++)
            ((char *)out[peer].data)[i] = byte_at(me, peer, i);
        counts[0] += by_node || layout->node_of[peer] != layout->node ? out[peer].bytes : 0;
    }
    skf_alltoall_start(team, peers, out, in);
    counts[1] = sent_since(team, &before);
    assert_ok(skf_allreduce(team, counts, counts, 2, SKF_INT64, SKF_SUM));
    assert_int_equal(counts[1], counts[0]);
    assert_ok(skf_alltoall_wait(team));
    assert_true(skf_alltoall_test(team));
    int64_t wrong = 0;
    for (int peer = 0; peer < count; peer++)
        for (int64_t i = 0; i < room; i++)
            wrong += ((char *)in[peer].data)[i] != (i < in[peer].bytes ? byte_at(peer, me, i) : 0);
    assert_int_equal(wrong, 0);
    skf_team_free(team, memory);
}

static void all_to_all_goes_on_beside_a_reduction(void **state)
{
    check_alltoall(*state, SKF_BETWEEN_NODES);
    check_alltoall(*state, SKF_BETWEEN_RANKS);
}

static void check_collectives(skf_team *team)
{
    const skf_team_layout *layout = skf_team_get_layout(team);
    const int ranks = layout->ranks, nodes = layout->nodes, root = ranks - 1;
    const bool counts = layout->node_rank == 0;
    int64_t before = skf_team_bytes_between_nodes(team);

    const char mine[3] = {1, 2, (char)layout->rank};
    char all[MOST_RANKS][3];
    assert_ok(skf_team_gather(team, mine, 3, all));
    for (int rank = 0; rank < ranks; rank++)
        assert_memory_equal(all[rank], ((char[]){1, 2, (char)rank}), 3);

    int64_t value = (INT64_C(1) << 40) + layout->node_rank;
    assert_ok(skf_team_sum_in_node(team, &value));
    const int64_t here = layout->node_ranks;
    assert_int_equal(value, (here << 40) + here * (here - 1) / 2);
    assert_int_equal(sent_since(team, &before), 0);

    uint64_t bits[3] = {UINT64_C(1) << layout->rank, 0, UINT64_C(1) << 63};
    assert_ok(skf_team_unite(team, bits, 3));
    assert_memory_equal(bits, ((uint64_t[]){(UINT64_C(1) << ranks) - 1, 0, UINT64_C(1) << 63}), sizeof bits);
    assert_int_equal(sent_since(team, &before), counts ? 2 * sizeof bits * (nodes - 1) / nodes : 0);

    static double data[COUNT], result[COUNT];
    for (int i = 0; i < COUNT; i++) {
        data[i] = i + layout->rank;
        result[i] = -1;
    }
    assert_ok(skf_sum_by_mpi(team, data, layout->rank == root ? result : NULL, COUNT, SKF_DOUBLE, root));
    for (int i = 0; i < COUNT && layout->rank == root; i++)
        assert_true(result[i] == (double)ranks * (i + (ranks - 1) / 2.0));
    assert_int_equal(sent_since(team, &before),
                     counts && layout->node_of[root] != layout->node ? sizeof data : 0);

    float one = 1, sum = 0;
    assert_ok(skf_sum_by_mpi(team, &one, &sum, 1, SKF_FLOAT, 0));
    assert_true(sum == (float)(layout->rank == 0 ? ranks : 0));
}

static void collectives_are_right_and_counted(void **state)
{
    check_collectives(*state);
}

static void wrong_arguments_start_nothing(void **state)
{
    skf_team *team = *state;
    const int ranks = skf_team_get_layout(team)->ranks, me = skf_team_get_layout(team)->rank;
    const skf_code code = SKF_ERROR_ARGUMENT;
    int64_t before = skf_team_bytes_between_nodes(team);
    uint64_t word = 7, stray = 0, copy = 0;
    MPI_Request request = MPI_REQUEST_NULL;
    assert_fails(skf_team_send_start(team, &word, -1, 0, 0, &request), code, "of -1 bytes");
    assert_fails(skf_team_send_start(team, &word, SKF_MAX_MESSAGE + 4, 0, 0, &request), code, "no message");
    assert_fails(skf_team_send_start(team, &word, INT32_MAX + INT64_C(2), 0, 0, &request), code,
                 "multiple of 4");
    assert_fails(skf_team_send_start(team, &word, 8, ranks, 0, &request), code, "no message");
    assert_fails(skf_team_send_start(team, &word, 8, 0, SKF_MAX_TAG + 1, &request), code, "tag 32001");
    assert_fails(skf_team_receive_start(team, &word, 8, -1, 0, &request), code, "rank -1");
    assert_fails(skf_team_receive_start(team, &word, 8, 0, -1, &request), code, "tag -1");
    assert_true(request == MPI_REQUEST_NULL);
    assert_fails(skf_team_gather(team, &word, -1, &copy), code, "-1 is not a count");
    assert_fails(skf_team_unite(team, &word, -1), code, "-1 is not a count");
    assert_fails(skf_sum_by_mpi(team, &word, &copy, -1, SKF_DOUBLE, 0), code, "-1 is not a count");
    assert_fails(skf_sum_by_mpi(team, &word, &copy, 1, SKF_INT64, 0), code, "floats and doubles");
    assert_fails(skf_sum_by_mpi(team, &word, &copy, 1, SKF_DOUBLE, ranks), code, "the root is");

    /* A receive that a failed exchange had left behind would take the message of the next. */
    assert_fails(skf_team_exchange(team, &word, -8, me, &stray, 8, me), code, "of -8 bytes");
    assert_fails(skf_team_exchange(team, &word, 8, ranks, &stray, 8, me), code, "no message");
    assert_ok(skf_team_exchange(team, &word, 8, me, &copy, 8, me));
    assert_true(copy == 7 && stray == 0);
    assert_int_equal(sent_since(team, &before), 0);
}

static void parts_keep_their_order_and_their_own_counts(void **state)
{
    skf_team *team = *state, *part = team;
    const skf_team_layout *whole = skf_team_get_layout(team);
    int64_t before = skf_team_bytes_between_nodes(team);
    assert_ok(skf_team_split(team, whole->rank == 1 ? -1 : whole->rank % 2, &part));
    assert_int_equal(part == NULL, whole->rank == 1);
    if (part) {
        const int first = whole->rank % 2 ? 3 : 0, ranks = skf_team_get_layout(part)->ranks;
        int members[MOST_RANKS];
        assert_int_equal(ranks, (whole->ranks - first + 1) / 2);
        assert_ok(skf_team_gather(part, &whole->rank, sizeof(int), members));
        for (int rank = 0; rank < ranks; rank++)
            assert_int_equal(members[rank], first + 2 * rank);
        check_collectives(part);
    }
    skf_team_destroy(part);
    assert_int_equal(sent_since(team, &before), 0);
}

static void parts_take_the_method_but_not_nccl(void **state)
{
    (void)state;
    const skf_inter_node asked[] = {SKF_INTER_NODE_MPI, SKF_INTER_NODE_NCCL};
    for (int i = 0; i < 2; i++) {
        skf_team_options options;
        skf_team_options_init(&options);
        options.inter_node = asked[i];
        skf_team *team = NULL, *part = NULL;
        assert_ok(skf_team_create(MPI_COMM_WORLD, &options, &team));
        assert_ok(skf_team_split(team, 5, &part));
        skf_team_destroy(team);
        assert_int_equal(skf_team_inter_node(part), i == 0 ? SKF_INTER_NODE_MPI : SKF_INTER_NODE_RING);
        int32_t sum = 1;
        assert_ok(skf_allreduce(part, &sum, &sum, 1, SKF_INT32, SKF_SUM));
        assert_int_equal(sum, skf_team_get_layout(part)->ranks);
        skf_team_destroy(part);
    }
}

static void teams_of_one_work_with_or_without_mpi(void **state)
{
    (void)state;
    const MPI_Comm comms[] = {MPI_COMM_NULL, MPI_COMM_SELF};
    for (int i = 0; i < 2; i++) {
        skf_team *team = NULL, *part = NULL;
        assert_ok(skf_team_create(comms[i], NULL, &team));
        check_collectives(team);
        char out = 1, in = 0;
        assert_ok(skf_team_exchange(team, NULL, 0, 0, NULL, 0, 0));
        assert_int_equal(skf_team_exchange(team, &out, 1, 0, &in, 1, 0).code,
                         i ? SKF_OK : SKF_ERROR_ARGUMENT);
        assert_int_equal(in, i);
        assert_ok(skf_team_split(team, 0, &part));
        assert_int_equal(skf_team_comm(part) == MPI_COMM_NULL, i == 0);
        check_collectives(part);
        skf_team_destroy(part);
        assert_ok(skf_team_split(team, -1, &part));
        assert_null(part);
        skf_team_destroy(team);
    }
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(exchanges_go_round_and_count_between_nodes),
        cmocka_unit_test(started_messages_match_by_tag_and_keep_their_order),
        cmocka_unit_test(all_to_all_goes_on_beside_a_reduction),
        cmocka_unit_test(collectives_are_right_and_counted),
        cmocka_unit_test(wrong_arguments_start_nothing),
        cmocka_unit_test(parts_keep_their_order_and_their_own_counts),
        cmocka_unit_test(parts_take_the_method_but_not_nccl),
        cmocka_unit_test(teams_of_one_work_with_or_without_mpi),
    };
    start_mpi_tests(argc, argv, MPI_THREAD_SINGLE);
    return finish_mpi_tests(cmocka_run_group_tests(tests, make_world_team, destroy_world_team));
}
