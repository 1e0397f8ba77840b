/* Seeded reductions of every kind against a serial sum and against MPI, on any ranks and hosts. */
#include "reduce_harness.h"

#include "reduce_samples.h"

enum {
    MOST_RANKS = 64,
    MOST_BYTES = 600 << 10,
    MARGIN = 128, /* room to misalign a buffer, and for the bytes around a result that must survive */
    GUARD = 0x5a,
};

typedef enum pattern {
    TO_ROOT,
    TO_ALL,
    SCATTERED,
} pattern;

typedef struct trial {
    sample kind;
    pattern pattern;
    int root;
    int64_t count, counts[MOST_RANKS];
    int64_t first, own; /* this rank's part of the result */
} trial;

typedef struct bench {
    skf_team *team;
    int rank, ranks;
    uint64_t common, own;      /* random streams: the same on all ranks, and not */
    char *data[2], *result[2]; /* private, and in the window */
    char *earlier;
} bench;

static trial draw_trial(bench *on, int number, size_t most_bytes)
{
    trial test = {.kind = draw_sample(&on->common), .pattern = number % 3, .root = number / 3 % on->ranks};
    const int64_t most = (int64_t)(most_bytes / sample_size(&test.kind));
    const int64_t bounds[] = {2, on->ranks, 600, most / 8, most, most};
    test.count = (int64_t)draw(&on->common, bounds[draw(&on->common, 6)]);
    test.own = test.pattern == TO_ALL || test.root == on->rank ? test.count : 0;
    if (test.pattern != SCATTERED)
        return test;

    int64_t done = 0;
    for (int rank = 0; rank < on->ranks; rank++) {
        const int64_t left = test.count - done;
        const int64_t part = draw(&on->common, 3) ? (int64_t)draw(&on->common, left / 2 + 2) : 0;
        test.counts[rank] = rank == on->ranks - 1 || part > left ? left : part;
        test.first += rank < on->rank ? test.counts[rank] : 0;
        done += test.counts[rank];
    }
    test.own = test.counts[on->rank];
    return test;
}

static void reduce(bench *on, const trial *test, const void *data, void *result)
{
    const skf_type type = test->kind.type;
    const skf_op op = test->kind.op;
    if (draw(&on->own, 2)) {
        assert_ok(
            test->pattern == TO_ROOT  ? skf_reduce(on->team, data, result, test->count, type, op, test->root)
            : test->pattern == TO_ALL ? skf_allreduce(on->team, data, result, test->count, type, op)
                                      : skf_reduce_scatter(on->team, data, result, test->counts, type, op));
        return;
    }
    assert_ok(
        test->pattern == TO_ROOT ? skf_reduce_start(on->team, data, result, test->count, type, op, test->root)
        : test->pattern == TO_ALL ? skf_allreduce_start(on->team, data, result, test->count, type, op)
                                  : skf_reduce_scatter_start(on->team, data, result, test->counts, type, op));
    for (uint64_t looks = draw(&on->own, 4); looks > 0 && !skf_reduce_test(on->team);)
        looks--;
    assert_ok(skf_reduce_wait(on->team));
}

/* Each rank picks its own buffers, but that half of the time all inputs are in the window. */
static const char *reduce_somewhere(bench *on, const trial *test)
{
    const bool all_shared = draw(&on->common, 2);
    const size_t bytes = test->own * sample_size(&test->kind);
    char *data = on->data[all_shared || draw(&on->own, 2)] + draw(&on->own, MARGIN / 2);
    char *result = on->result[draw(&on->own, 2)] + 1 + draw(&on->own, MARGIN / 2);
    if (draw(&on->own, 4) == 0)
        result = data;
    else
        memset(result - 1, GUARD, bytes + 2);
    fill_sample(&test->kind, on->rank, test->count, data);
    reduce(on, test, data, test->own > 0 ? result : NULL);
    if (result != data)
        assert_true(result[-1] == GUARD && result[bytes] == GUARD);
    return result;
}

/* Open MPI 4.1 compares large unsigned numbers wrongly. */
static void compare_with_mpi(bench *on, const trial *test)
{
    const sample *kind = &test->kind;
    const bool is_unsigned = kind->type == SKF_UINT32 || kind->type == SKF_UINT64;
    if (kind->flavour == SPECIAL || kind->flavour == ROUNDED || (is_unsigned && kind->op != SKF_SUM))
        return;
    if (on->ranks == 1)
        return;
    const MPI_Datatype types[] = {MPI_FLOAT,   MPI_DOUBLE,   MPI_INT32_T,         MPI_UINT32_T,
                                  MPI_INT64_T, MPI_UINT64_T, MPI_C_FLOAT_COMPLEX, MPI_C_DOUBLE_COMPLEX};
    const MPI_Op ops[] = {MPI_SUM, MPI_MIN, MPI_MAX};
    MPI_Request request;
    fill_sample(kind, on->rank, test->count, on->data[0]);
    MPI_Iallreduce(on->data[0], on->result[0], (int)test->count, types[kind->type], ops[kind->op],
                   skf_team_comm(on->team), &request);
    assert_ok(skf_team_wait(on->team, 1, &request));
    assert_int_equal(
        memcmp(on->result[0] + test->first * sample_size(kind), on->earlier, test->own * sample_size(kind)),
        0);
}

static void run_trial(bench *on, const trial *test)
{
    const size_t bytes = test->own * sample_size(&test->kind);
    memcpy(on->earlier, reduce_somewhere(on, test), bytes);
    assert_true(matches_serial(&test->kind, on->ranks, test->first, test->own, on->earlier));

    /* Which NaN a sum of two gives is not defined. */
    const char *again = reduce_somewhere(on, test);
    if (test->kind.flavour == SPECIAL)
        assert_true(matches_serial(&test->kind, on->ranks, test->first, test->own, again));
    else
        assert_int_equal(memcmp(again, on->earlier, bytes), 0);
    compare_with_mpi(on, test);
}

static void run_trials(MPI_Comm comm, skf_inter_node inter_node, size_t pipeline_bytes, int trials)
{
    skf_team_options options;
    skf_team_options_init(&options);
    options.inter_node = inter_node;
    options.pipeline_bytes = pipeline_bytes;
    bench on = {0};
    assert_ok(skf_team_create(comm, &options, &on.team));
    on.rank = skf_team_get_layout(on.team)->rank;
    on.ranks = skf_team_get_layout(on.team)->ranks;
    assert_in_range(on.ranks, 1, MOST_RANKS);
    on.common = ((uint64_t)on.ranks << 32) + ((uint64_t)inter_node << 24);
    on.own = on.common + ((uint64_t)(on.rank + 1) << 48);

    const size_t most_bytes = pipeline_bytes ? 12 * pipeline_bytes : MOST_BYTES, room = most_bytes + MARGIN;
    char *private = malloc(3 * room);
    void *shared = NULL;
    assert_non_null(private);
    assert_ok(skf_team_alloc(on.team, 2 * room, &shared));
    on.data[0] = private;
    on.result[0] = private + room;
    on.earlier = private + 2 * room;
    on.data[1] = shared;
    on.result[1] = (char *)shared + room;
    for (int number = 0; number < trials; number++) {
        const trial test = draw_trial(&on, number, most_bytes);
        run_trial(&on, &test);
    }
    free(private);
    skf_team_destroy(on.team);
}

/* Ranks are taken from the end, so that a team's numbering is not the world's. A small pipeline makes small
 * arrays wrap around it many times. */
static void every_team_size(void **state)
{
    (void)state;
    skf_team *world = NULL;
    assert_ok(skf_team_create(MPI_COMM_WORLD, NULL, &world));
    const int rank = skf_team_get_layout(world)->rank, ranks = skf_team_get_layout(world)->ranks;
    for (int size = 1; size <= ranks; size++) {
        MPI_Comm comm = MPI_COMM_NULL;
        MPI_Comm_split(MPI_COMM_WORLD, rank >= ranks - size ? 0 : MPI_UNDEFINED, -rank, &comm);
        if (comm != MPI_COMM_NULL) {
            run_trials(comm, SKF_INTER_NODE_AUTO, 4096, 72);
            MPI_Comm_free(&comm);
        }
        assert_ok(skf_team_agree(world, skf_ok()));
    }
    skf_team_destroy(world);
}

static void whole_world_by_default(void **state)
{
    (void)state;
    run_trials(MPI_COMM_WORLD, SKF_INTER_NODE_AUTO, 0, 27);
}

static void whole_world_by_each_method(void **state)
{
    (void)state;
    run_trials(MPI_COMM_WORLD, SKF_INTER_NODE_RING, 8192, 72);
    run_trials(MPI_COMM_WORLD, SKF_INTER_NODE_MPI, 8192, 72);
}

static void team_without_mpi(void **state)
{
    (void)state;
    run_trials(MPI_COMM_NULL, SKF_INTER_NODE_AUTO, 4096, 18);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_team_size),
        cmocka_unit_test(whole_world_by_default),
        cmocka_unit_test(whole_world_by_each_method),
        cmocka_unit_test(team_without_mpi),
    };
    start_mpi_tests(argc, argv, MPI_THREAD_SINGLE);
    return finish_mpi_tests(cmocka_run_group_tests(tests, NULL, NULL));
}
