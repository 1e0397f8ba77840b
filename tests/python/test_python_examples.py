"""The Python programs of docs/examples, on the observation that they suggest."""

import sys

import numpy as np
import package
import pytest
from imagetools import pixels, report
from visfiles import edit

package.load()


@pytest.fixture
def sources(skyfold, tmp_path):
    if skyfold("simulate", "radio", "test.ms", cwd=tmp_path, status=None).returncode:
        pytest.skip("built without casacore")
    return report(tmp_path / "test-truth.json")["sources"]


@pytest.fixture
def example(launch, tmp_path):
    """Runs one, and returns the RMS of each residual that it tells of."""

    def run(name):
        program, env = package.ROOT / "docs" / "examples" / name, {"PYTHONPATH": str(package.FOLDER)}
        printed = launch(sys.executable, program, "test.ms", 512, "2asec", env=env, cwd=tmp_path).stdout
        return [float(line.split()[-2]) for line in printed.splitlines() if "residual RMS" in line]

    return run


def test_major_cycles_around_radler_recover_the_fluxes(sources, example, tmp_path):
    pytest.importorskip("radler")
    noise = example("major_cycle.py")[-1]
    found = pixels(tmp_path / "radler-model.fits") + pixels(tmp_path / "radler-residual.fits")
    assert noise < 0.005
    assert [found[s["y"], s["x"]] for s in sources] == pytest.approx([s["flux"] for s in sources], abs=0.02)


def test_self_calibration_undoes_the_phases(sources, example, tmp_path):
    with edit(tmp_path / "test.ms") as table:
        steps = np.unique(table.getcol("TIME"), return_inverse=True)[1]
        gains = np.exp(1j * np.random.default_rng(0).normal(0, 0.6, (steps.max() + 1, 64)))
        turns = gains[steps, table.getcol("ANTENNA1")] * gains[steps, table.getcol("ANTENNA2")].conj()
        table.putcol("DATA", table.getcol("DATA") * turns[:, None, None])
    noises = example("self_calibration.py")
    found = pixels(tmp_path / "selfcal.fits")
    assert noises[-1] < 0.005 < noises[0] / 2
    assert [found[s["y"], s["x"]] for s in sources] == pytest.approx([s["flux"] for s in sources], abs=0.03)
