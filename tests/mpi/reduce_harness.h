/* What the MPI tests of the reduce library share. */
#ifndef TESTS_REDUCE_HARNESS_H
#define TESTS_REDUCE_HARNESS_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include <skyfold/reduce.h>

#include "finalize.h"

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

static inline int finish_mpi_tests(int failures)
{
    finalize_quietly();
    return failures;
}

/* A group's set-up and tear-down, which give each test a team of all ranks as its state. */
static inline int make_world_team(void **state)
{
    skf_team *team = NULL;
    assert_ok(skf_team_create(MPI_COMM_WORLD, NULL, &team));
    *state = team;
    return 0;
}

static inline int destroy_world_team(void **state)
{
    skf_team_destroy(*state);
    return 0;
}

static inline void assert_fails(skf_status status, skf_code code, const char *words)
{
    if (status.code != code || !strstr(status.message, words))
        fail_msg("expected '%s' with code %d, found '%s' with %d", words, code, status.message, status.code);
}

#endif
