"""A solar image does not depend on how its tiles travel."""

import numpy as np
import pytest
from bursts import NYQUIST, jittered, reconstructor, scene

FRAMES = jittered(scene((110, 170)), 8, jitter=2)
UNEVEN = ["--hosts", 3, "--slots", "2,1,3"]


@pytest.fixture
def solar(skyfold, tmp_path):
    return reconstructor(skyfold, tmp_path)


@pytest.mark.parametrize("scatter", ["tree", "flat"])
def test_any_number_of_ranks_gives_the_same_bits(solar, scatter):
    expected = solar(FRAMES, "--tile", 32).image
    for ranks in [1, 2, 3, 7]:
        assert np.array_equal(solar(FRAMES, "--tile", 32, "--scatter", scatter, ranks=ranks).image, expected)


def test_uneven_hosts_give_the_same_bits_and_findings(solar):
    options = ["--method", "speckle", "--tile", 32, *NYQUIST]
    expected = solar(FRAMES, *options)
    for scatter in ["tree", "flat"]:
        result = solar(FRAMES, *options, "--scatter", scatter, "--threads", 1, hosts=UNEVEN)
        assert np.array_equal(result.image, expected.image)
        assert result.report["tiles"] == expected.report["tiles"]
        assert result.report["nodes"] == 3 and result.report["bytes"]["between_nodes"] > 0


def test_scatter_properties_on_uneven_hosts(launch, build):
    launch(build / "tests/mpi/scatter", 12, hosts=[*UNEVEN, "--shm-size", "64m"])


def test_an_error_is_told_once(solar):
    assert solar(np.zeros((3, 32, 32)), ranks=3, status=1).stderr.count("blank or saturated") == 1


@pytest.mark.parametrize("scatter", ["tree", "flat"])
def test_a_series_that_is_sent_ahead_gives_the_same_bits(solar, scatter):
    frames = np.concatenate([np.roll(FRAMES[:4], 2 * burst, 2) + burst for burst in range(5)])
    frames[8:13] = 0
    options = ["--tile", 32, "--burst", 4]
    expected = solar(frames, *options)
    for how in [{"ranks": 3}, {"hosts": UNEVEN}]:
        result = solar(frames, *options, "--scatter", scatter, **how)
        np.testing.assert_array_equal(result.image, expected.image)
        assert result.report["bursts"] == expected.report["bursts"]
