"""The plan's seeded problems where sectors must cross a network, or cannot lie in shared memory."""

import pytest


@pytest.mark.parametrize(
    "hosts",
    [["--slots", "3,1,2"], ["--hosts", "2", "--slots", "2", "--cyclic"], ["--hosts", "5", "--slots", "1"]],
    ids=["unequal", "cyclic", "more hosts than some images have planes"],
)
def test_same_as_one_rank(build, launch, hosts):
    launch(build / "tests" / "mpi" / "plan", 10, 900, hosts=hosts)


def test_resampling_and_towers_across_hosts(build, launch):
    launch(build / "tests" / "mpi" / "plan_methods", 5, 1, hosts=["--slots", "2,1"])


@pytest.mark.parametrize("simd", ["none", "avx2"])
def test_narrower_instruction_sets(build, launch, simd):
    launch(build / "tests" / "mpi" / "plan", 15, 1000, ranks=1, env={"SKYFOLD_SIMD": simd})
    launch(build / "tests" / "mpi" / "plan_methods", 1, 7, ranks=1, env={"SKYFOLD_SIMD": simd})
