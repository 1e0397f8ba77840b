/* What the MPI tests of the reduce library share. */
#ifndef TESTS_REDUCE_HARNESS_H
#define TESTS_REDUCE_HARNESS_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include <skyfold/reduce.h>

#define assert_ok(call) assert_string_equal((call).message, "")

/* Starts MPI. A failed assertion then ends the job, as the other ranks would wait for ever.
 * An argument is a pattern that picks the tests to run. */
static inline void start_mpi_tests(int argc, char **argv, int thread_level)
{
    int provided = 0;
    setenv("CMOCKA_TEST_ABORT", "1", 1);
    MPI_Init_thread(&argc, &argv, thread_level, &provided);
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
}

#endif
