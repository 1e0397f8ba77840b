"""The Python package on arrays in device memory. The stand-ins need a process of their own."""

import sys
from pathlib import Path

import package
import pytest
from visfiles import observe, write_uvfits

package.load()


@pytest.fixture
def check(launch, tmp_path):
    script = Path(__file__).with_name("on_device.py")
    return lambda *words, **how: launch(sys.executable, script, *words, cwd=tmp_path, **how)


def test_arrays_by_dlpack(check, backend):
    check(backend[0], "calls", "single_calls", "refusals", env=backend[1] | {"STANDIN_GPUS": "2"})


def test_only_what_must_crosses_the_bus(check, standins, tmp_path):
    write_uvfits(tmp_path / "a.uvfits", observe(antennas=24, steps=10, correlations="XX YY"))
    check("cuda", "nothing_crosses", "several_loads", "major_cycles", env=standins)
