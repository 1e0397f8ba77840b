"""Imports the Python package from the build folder, and makes small problems for it."""

import importlib
import os
import signal
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
FOLDER = Path(os.environ.get("SKYFOLD_BUILD", ROOT / "build")).resolve() / "src" / "python"
REAL = {np.complex64: np.float32, np.complex128: np.float64}
GRID = {"pixsize_x": 0.004, "pixsize_y": 0.003}
SIZE = {"npix_x": 48, "npix_y": 64}


def load():
    if not any(FOLDER.glob("skyfold/_core*.so")):
        pytest.skip("built without -Dpython=enabled", allow_module_level=True)
    sys.path.insert(0, str(FOLDER))
    return importlib.import_module("skyfold")


def problem(dtype=np.complex128, rows=300, channels=3, seed=0):
    """Returns the arguments that both directions share, visibilities and an image."""
    random = np.random.default_rng(seed)
    shared = GRID | {
        "uvw": random.uniform(-100, 100, (rows, 3)),
        "freq": np.linspace(2.8e8, 3e8, channels),
        "epsilon": 1e-4 if dtype == np.complex64 else 1e-9,
    }
    vis = (random.normal(size=(rows, channels, 2)) @ [1, 1j]).astype(dtype)
    return shared, vis, random.normal(size=tuple(SIZE.values())).astype(REAL[dtype])


def error(result, truth):
    assert result.shape == truth.shape
    return np.linalg.norm(result - truth) / np.linalg.norm(truth)


@contextmanager
def interrupted_after(seconds, handler=signal.default_int_handler):
    """The block must end as if by Ctrl-C. That comes after so much time on the CPU, or for 0 not at all."""
    before = signal.signal(signal.SIGVTALRM, handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
            yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)
