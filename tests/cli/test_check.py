"""skyfold check. tests/gpu has it on the other back ends."""

from imagetools import checked_modes


def test_one_rank_claims_no_reduce_mode(skyfold):
    printed = skyfold("check", "--backend", "cpu").stdout
    assert checked_modes(printed, "cpu") == ["auto"]
    assert "cpu     ring   not run: it needs several ranks" in printed


def test_one_node_runs_no_mode_that_only_nodes_need(skyfold):
    printed = skyfold("check", "--backend", "cpu", ranks=3).stdout
    assert "3 ranks" in printed
    assert checked_modes(printed, "cpu") == ["auto", "mpi", "ring"]
    assert "cpu     route  not run: it needs several nodes" in printed


def test_two_nodes_run_every_mode(skyfold):
    printed = skyfold("check", "--backend", "cpu", hosts=["--slots", "2,1"]).stdout
    assert checked_modes(printed, "cpu") == ["auto", "mpi", "ring", "fused", "route", "local", "strips"]


def test_a_wrong_instruction_set_is_named(skyfold):
    result = skyfold("check", "--backend", "cpu", env={"SKYFOLD_SIMD": "mmx"}, status=1)
    assert "SKYFOLD_SIMD is 'mmx'" in result.stdout
    assert "failed" in result.stderr
