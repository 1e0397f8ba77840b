/* Which rank takes which GPU, on machines that are made up. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include <cmocka.h>

#include "gpu/choice.h"

/* Rank r lies in domain domains[r]; of the four GPUs, two lie in domain 0 and two in domain 1. */
static void choose_on_two_sockets(skf_gpu_candidates *ranks, const int *domains, int count)
{
    for (int r = 0; r < count; r++) {
        ranks[r] = (skf_gpu_candidates){.count = 4};
        for (int d = 0; d < 4; d++)
            ranks[r].devices[d] =
                (struct skf_gpu_candidate){100 + d, d / 2 == domains[r] ? 10 : 21, .load = 0};
    }
    skf_gpu_choose(ranks, count);
}

static void ranks_take_near_gpus_and_share_them_evenly(void **state)
{
    (void)state;
    static const int domains[] = {1, 0, 1, 0, 0, 0, 1, 1};
    skf_gpu_candidates ranks[8];
    for (int count = 4; count <= 8; count += 4) {
        choose_on_two_sockets(ranks, domains, count);
        for (int r = 0; r < count; r++) {
            assert_int_equal(ranks[r].chosen / 2, domains[r]);
            assert_int_equal(ranks[r].devices[ranks[r].chosen].load, count / 4);
        }
    }
}

static void a_far_gpu_is_better_than_a_shared_one(void **state)
{
    (void)state;
    skf_gpu_candidates ranks[3];
    choose_on_two_sockets(ranks, (const int[]){1, 1, 1}, 3);
    assert_int_equal(ranks[0].chosen, 2);
    assert_int_equal(ranks[1].chosen, 3);
    assert_int_equal(ranks[2].chosen, 0);
}

static void ranks_that_each_see_one_gpu_learn_who_shares_it(void **state)
{
    (void)state;
    skf_gpu_candidates ranks[3] = {0};
    for (int r = 0; r < 3; r++)
        skf_gpu_add_candidate(&ranks[r], r == 1 ? "b" : "a", 1, "");
    skf_gpu_choose(ranks, 3);
    for (int r = 0; r < 3; r++)
        assert_int_equal(ranks[r].devices[ranks[r].chosen].load, r == 1 ? 1 : 2);
}

/* The folder describes domains 0 and 8, with a GPU in domain 8 and another that names no domain. */
static void distances_come_from_the_firmware(void **state)
{
    const char *sysfs = *state;
    assert_int_equal(skf_gpu_distance(sysfs, "3B", 0), 40);
    assert_int_equal(skf_gpu_distance(sysfs, "3b", 8), 10);
    assert_int_equal(skf_gpu_distance(sysfs, "3b", 5), 0);
    assert_int_equal(skf_gpu_distance(sysfs, "5e", 0), 0);
    assert_int_equal(skf_gpu_distance(sysfs, "", 0), 0);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ranks_take_near_gpus_and_share_them_evenly),
        cmocka_unit_test(a_far_gpu_is_better_than_a_shared_one),
        cmocka_unit_test(ranks_that_each_see_one_gpu_learn_who_shares_it),
        cmocka_unit_test_prestate(distances_come_from_the_firmware, argv[argc - 1]),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
