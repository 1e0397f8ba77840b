"""The Python package on arrays in device memory. The stand-ins need a process of their own."""

import sys
from pathlib import Path

import pytest
from visfiles import observe, write_uvfits


@pytest.fixture
def check(launch, build, tmp_path):
    if not any(build.glob("src/python/skyfold/_core*.so")):
        pytest.skip("built without -Dpython=enabled")
    script = Path(__file__).parents[1] / "gpu" / "on_device.py"
    return lambda *words, **how: launch(sys.executable, script, *words, cwd=tmp_path, **how)


def test_arrays_by_dlpack(check, backend):
    check(backend[0], "calls", "single_calls", "refusals", env=backend[1] | {"STANDIN_GPUS": "2"})


def test_only_what_must_crosses_the_bus(check, standins, tmp_path):
    write_uvfits(tmp_path / "a.uvfits", observe(antennas=24, steps=10, correlations="XX YY"))
    check("cuda", "nothing_crosses", "several_loads", "major_cycles", env=standins)
