/* An MPI program in front of which libskyfold-pmpi.so stands. It needs 2 or more ranks on each host. */
#include "reduce_harness.h"

#include <dlfcn.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include "reduce_samples.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#else
#define __lsan_disable() /* NOLINT(bugprone-reserved-identifier) */
#define __lsan_enable()  /* NOLINT(bugprone-reserved-identifier) */
#endif

enum {
    COUNT = 72 << 10,
    MOST_RANKS = 64,
};

static int rank, ranks;
static _Thread_local int reduces_passed_on;
static _Thread_local bool pretending; /* that MPI can read a GPU's memory */
static _Thread_local bool dawdling;
static _Thread_local char data[16 * COUNT], result[16 * COUNT];

/* Takes MPI's place behind the library, to see what reaches it. */
int PMPI_Reduce(const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype, MPI_Op op, int root,
                MPI_Comm comm)
{
    __typeof__(PMPI_Reduce) *real = NULL;
    *(void **)&real = dlsym(RTLD_NEXT, "PMPI_Reduce");
    reduces_passed_on++;
    if (dawdling)
        usleep(100000);
    return pretending ? MPI_SUCCESS : real(sendbuf, recvbuf, count, datatype, op, root, comm);
}

/* Checks a sum of ints to rank 0 of `comm`, and returns whether the library served it. */
static bool is_served(MPI_Comm comm, int count, uint64_t seed)
{
    int own = 0, size = 0;
    MPI_Comm_rank(comm, &own);
    MPI_Comm_size(comm, &size);
    const sample kind = {seed, SKF_UINT32, SKF_SUM, EXACT};
    fill_sample(&kind, own, count, data);
    reduces_passed_on = 0;
    assert_int_equal(MPI_Reduce(data, result, count, MPI_UNSIGNED, MPI_SUM, 0, comm), MPI_SUCCESS);
    assert_true(own != 0 || matches_serial(&kind, size, 0, count, result));
    return reduces_passed_on == 0;
}

static void make_call(const sample *kind, int which, bool in_place, int root)
{
    const MPI_Datatype types[] = {MPI_FLOAT,     MPI_DOUBLE,        MPI_INT,       MPI_UINT32_T,
                                  MPI_LONG_LONG, MPI_UNSIGNED_LONG, MPI_C_COMPLEX, MPI_C_DOUBLE_COMPLEX};
    const MPI_Op ops[] = {MPI_SUM, MPI_MIN, MPI_MAX};
    MPI_Datatype type = types[kind->type];
    MPI_Op op = ops[kind->op];
    in_place = in_place && (which != 0 || rank == root);
    const void *from = in_place ? MPI_IN_PLACE : data;
    fill_sample(kind, rank, COUNT, in_place ? result : data);

    int first = 0, own = COUNT, counts[MOST_RANKS] = {0};
    if (which == 0) {
        MPI_Reduce(from, rank == root ? result : NULL, COUNT, type, op, root, MPI_COMM_WORLD);
        own = rank == root ? COUNT : 0;
    } else if (which == 1) {
        MPI_Allreduce(from, result, COUNT, type, op, MPI_COMM_WORLD);
    } else if (which == 2) {
        own = COUNT / ranks;
        first = rank * own;
        MPI_Reduce_scatter_block(from, result, own, type, op, MPI_COMM_WORLD);
    } else {
        counts[0] = 7;
        counts[ranks - 1] = COUNT - 7;
        own = counts[rank];
        first = rank == 0 ? 0 : 7;
        MPI_Reduce_scatter(from, result, counts, type, op, MPI_COMM_WORLD);
    }
    assert_true(matches_serial(kind, ranks, first, own, result));
}

/* Only the ring keeps every NaN, so the right results also show who made them. */
static void serves_all_four_calls(void **state)
{
    (void)state;
    uint64_t dice = 0;
    reduces_passed_on = 0;
    for (int call = 0; call < 32; call++) {
        const sample kind = call < 8 ? (sample){call, SKF_FLOAT, SKF_MAX, SPECIAL} : draw_sample(&dice);
        make_call(&kind, call % 4, call / 4 % 2, call % ranks);
    }
    assert_int_equal(reduces_passed_on, 0);
}

static void passes_on_what_it_cannot_do_better(void **state)
{
    (void)state;
    assert_true(is_served(MPI_COMM_WORLD, COUNT, 1));
    assert_false(is_served(MPI_COMM_WORLD, 100, 2));
    assert_false(is_served(MPI_COMM_SELF, COUNT, 3));
    reduces_passed_on = 0;
    MPI_Reduce(data, result, COUNT, MPI_UNSIGNED, MPI_BXOR, 0, MPI_COMM_WORLD);
    MPI_Reduce(data, result, 2 * COUNT, MPI_UNSIGNED_SHORT, MPI_MAX, 0, MPI_COMM_WORLD);
    assert_int_equal(reduces_passed_on, 2);

    MPI_Comm half, both;
    MPI_Comm_split(MPI_COMM_WORLD, rank == 0, rank, &half);
    __lsan_disable(); /* Open MPI 4.1 leaks a string here */
    MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, rank == 0, 0, &both);
    __lsan_enable();
    pretending = true;
    MPI_Reduce(data, result, COUNT, MPI_UNSIGNED, MPI_SUM, rank == 0 ? MPI_ROOT : 0, both);
    pretending = false;
    assert_int_equal(reduces_passed_on, 3);
    MPI_Comm_free(&both);
    MPI_Comm_free(&half);
}

/* To the CPU, a GPU's memory is addresses that it may not touch. */
static void one_device_pointer_makes_all_pass_on(void **state)
{
    (void)state;
    void *device = mmap(NULL, sizeof data, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    reduces_passed_on = 0;
    pretending = true;
    MPI_Reduce(rank == 1 ? device : data, result, COUNT, MPI_INT, MPI_SUM, 0, MPI_COMM_WORLD);
    MPI_Reduce(data, device, COUNT, MPI_INT, MPI_SUM, 0, MPI_COMM_WORLD);
    pretending = false;
    assert_int_equal(reduces_passed_on, 2);
    assert_true(is_served(MPI_COMM_WORLD, COUNT, 4));
    munmap(device, sizeof data);
}

/* The world has a team already, and 15 more may exist. Odd and even ranks free them in opposite orders. */
static void communicators_come_and_go(void **state)
{
    (void)state;
    MPI_Comm copies[17];
    assert_true(is_served(MPI_COMM_WORLD, COUNT, 5));
    for (int at = 0; at < 17; at++) {
        MPI_Comm_dup(at ? copies[at - 1] : MPI_COMM_WORLD, &copies[at]);
        assert_int_equal(is_served(copies[at], COUNT, at), at < 15);
    }
    for (int at = 0; at < 17; at++)
        MPI_Comm_free(&copies[rank % 2 ? at : 16 - at]);
    MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &copies[0]); /* left for MPI_Finalize() */
    assert_true(is_served(copies[0], COUNT, 6));
    assert_true(is_served(MPI_COMM_WORLD, COUNT, 7));
}

static int count_passed_on(MPI_Comm comm, int calls)
{
    reduces_passed_on = 0;
    for (int call = 0; call < calls; call++)
        MPI_Reduce(data, result, 4 * COUNT, MPI_INT, MPI_SUM, 0, comm);
    return reduces_passed_on;
}

/* One rank's wish is enough. MPI first takes no time at all, and then a tenth of a second on one rank. */
static void the_faster_way_gets_the_calls(void **state)
{
    (void)state;
    MPI_Comm comm;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    setenv("SKYFOLD_PMPI_TIMING", rank == 1 ? "1" : "0", 1);
    pretending = true;
    assert_int_equal(count_passed_on(comm, 16), 0);
    setenv("SKYFOLD_PMPI_TIMING", "0", 1);
    assert_int_equal(count_passed_on(comm, 8), 4);
    assert_int_equal(count_passed_on(comm, 504), 504);
    dawdling = rank == 1;
    assert_int_equal(count_passed_on(comm, 20), 4);
    pretending = dawdling = false;
    assert_true(is_served(comm, COUNT, 8));
    MPI_Comm_free(&comm);
}

static void *reduce_on_own(void *comm)
{
    for (int call = 0; call < 20; call++)
        assert_true(is_served(*(MPI_Comm *)comm, COUNT, call));
    return NULL;
}

static void threads_reduce_at_once(void **state)
{
    (void)state;
    int level = 0;
    MPI_Query_thread(&level);
    if (level != MPI_THREAD_MULTIPLE)
        skip();
    MPI_Comm copies[3];
    pthread_t threads[3];
    for (int at = 0; at < 3; at++)
        MPI_Comm_dup(MPI_COMM_WORLD, &copies[at]);
    for (int at = 0; at < 3; at++)
        assert_int_equal(pthread_create(&threads[at], NULL, reduce_on_own, &copies[at]), 0);
    for (int at = 0; at < 3; at++) {
        pthread_join(threads[at], NULL);
        MPI_Comm_free(&copies[at]);
    }
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(serves_all_four_calls),
        cmocka_unit_test(passes_on_what_it_cannot_do_better),
        cmocka_unit_test(one_device_pointer_makes_all_pass_on),
        cmocka_unit_test(communicators_come_and_go),
        cmocka_unit_test(the_faster_way_gets_the_calls),
        cmocka_unit_test(threads_reduce_at_once),
    };
    setenv("SKYFOLD_PMPI_TIMING", "0", 1);
    start_mpi_tests(argc, argv, MPI_THREAD_MULTIPLE);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    return finish_mpi_tests(cmocka_run_group_tests(tests, NULL, NULL));
}
