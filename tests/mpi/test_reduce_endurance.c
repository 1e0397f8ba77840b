/* Very many calls, a very large one, and a rank that dies. */
#include "reduce_harness.h"

#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include "reduce_samples.h"

enum {
    CALLS = 100000,
    MOST_COUNT = 1500,
    PERIOD = 8 << 20, /* bytes */
};

static void delay_at_random(uint64_t *dice)
{
    if (draw(dice, 1000) == 0)
        usleep(draw(dice, 400)); /* often long enough for the others to fall asleep */
    for (volatile uint64_t spin = draw(dice, 4) ? 0 : draw(dice, 2000); spin > 0; spin--)
        continue;
}

/* A rank rewrites its input as soon as its call returns, whatever the others are doing. */
static void back_to_back_calls_lose_nothing(void **state)
{
    const int rank = skf_team_get_layout(*state)->rank, ranks = skf_team_get_layout(*state)->ranks;
    static int32_t private[2 * MOST_COUNT];
    void *shared = NULL;
    assert_ok(skf_team_alloc(*state, sizeof private, &shared));
    uint64_t common = 0, own = (uint64_t)(rank + 1) << 32;
    for (int call = 0; call < CALLS; call++) {
        int32_t *data = draw(&common, 2) ? shared : private;
        int32_t *result = (draw(&own, 2) ? (int32_t *)shared : private) + MOST_COUNT;
        const int count = (int)draw(&common, MOST_COUNT), root = (int)draw(&common, ranks + 1);
        for (int at = 0; at < count; at++)
            data[at] = call + at * (rank + 1);
        delay_at_random(&own);
        assert_ok(root == ranks ? skf_allreduce(*state, data, result, count, SKF_INT32, SKF_SUM)
                                : skf_reduce(*state, data, result, count, SKF_INT32, SKF_SUM, root));
        int wrong = 0;
        for (int at = 0; at < count && (root == rank || root == ranks); at++)
            wrong |= result[at] != call * ranks + at * ranks * (ranks + 1) / 2;
        assert_false(wrong);
    }
    skf_team_free(*state, shared);
}

static int32_t *reserve(size_t bytes)
{
    int32_t *memory =
        mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    assert_ptr_not_equal(memory, MAP_FAILED);
    madvise(memory, bytes, MADV_HUGEPAGE);
    return memory;
}

/* The arrays take little memory: untouched input is the kernel's page of zeros, and all of the result but its
 * two ends is one small file, mapped over and over. */
static void counts_go_past_2_to_the_31(void **state)
{
    const int rank = skf_team_get_layout(*state)->rank, ranks = skf_team_get_layout(*state)->ranks;
    const int64_t count = (INT64_C(1) << 31) + 1001;
    const size_t bytes = count * sizeof(int32_t);
    int32_t *data = reserve(bytes), *result = reserve(bytes);
    const int file = memfd_create("result", 0);
    assert_int_equal(ftruncate(file, PERIOD), 0);
    for (size_t at = PERIOD; rank == 0 && at + PERIOD < bytes; at += PERIOD)
        assert_ptr_not_equal(mmap((char *)result + at, PERIOD, PROT_READ | PROT_WRITE,
                                  MAP_SHARED | MAP_FIXED | MAP_POPULATE, file, 0),
                             MAP_FAILED);
    data[1000] = 1;
    data[count - 1] = 2;
    result[count - 2] = -1;
    assert_ok(skf_reduce(*state, data, result, count, SKF_INT32, SKF_SUM, 0));
    if (rank == 0)
        assert_true(result[1000] == ranks && result[count - 2] == 0 && result[count - 1] == 2 * ranks);
    munmap(data, bytes);
    munmap(result, bytes);
    close(file);
}

/* For test_reduce.py. The others are left asleep in a reduce, with windows of both kinds open. */
static void a_rank_is_killed(void **state)
{
    if (!getenv("TEST_KILL"))
        skip();
    void *small = NULL, *large = NULL;
    assert_ok(skf_team_alloc(*state, 1 << 20, &small));
    assert_ok(skf_team_alloc(*state, 8 << 20, &large));
    if (skf_team_get_layout(*state)->rank == 1)
        raise(SIGKILL);
    skf_allreduce(*state, small, large, 1000, SKF_FLOAT, SKF_SUM);
    fail_msg("the reduce returned without rank 1");
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(back_to_back_calls_lose_nothing),
        cmocka_unit_test(counts_go_past_2_to_the_31),
        cmocka_unit_test(a_rank_is_killed),
    };
    start_mpi_tests(argc, argv, MPI_THREAD_SINGLE);
    return finish_mpi_tests(cmocka_run_group_tests(tests, make_world_team, destroy_world_team));
}
