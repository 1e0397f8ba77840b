"""skyfold check."""

import re


def test_every_reduce_is_checked_on_three_ranks(skyfold):
    printed = skyfold("check", "--backend", "cpu", ranks=3).stdout
    assert "3 ranks" in printed
    assert re.findall(r"cpu +(\w+) +image .* ok", printed) == ["auto", "mpi", "ring", "fused", "route"]


def test_a_wrong_instruction_set_is_named(skyfold):
    result = skyfold("check", "--backend", "cpu", env={"SKYFOLD_SIMD": "mmx"}, status=1)
    assert "SKYFOLD_SIMD is 'mmx'" in result.stdout
    assert "failed" in result.stderr
