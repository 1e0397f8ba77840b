"""The benchmark observations, and their direct sums."""

import ctypes
import os
import re
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import direct
import numpy as np
from casacore import tables
from numpy.typing import NDArray

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build-speed"
SKYFOLD = BUILD / "skyfold"
GEOMETRY = {  # pixels, arcseconds
    "dense": (2048, 2.0),
    "wide": (2048, 45.0),
    "large": (4096, 2.5),
    "survey": (4096, 1.5),
    "lofar": (8192, 1.5),
    "snapshot": (4096, 25.0),
}
SMALL = {"small": (512, 2.0)}  # too quick for the tables of the CPU
COMMAND_SETS = ["dense", "wide", "large"]  # on which whole commands are compared
RANK_SETS = [*COMMAND_SETS, "survey"]  # and the reduce modes
PROBED_PIXELS, PROBED_ROWS = 400, 200

Array = NDArray[Any]
Row = dict[str, Any]


def direct_sum(samples: direct.Samples, directions: Array) -> Array:
    """As direct.image(), but in C."""
    values, image = samples.values * samples.weights / samples.weights.sum(), np.zeros(len(directions))
    arrays = (np.ascontiguousarray(samples.uvw.T), values, directions, image)
    ctypes.CDLL(str(BUILD / "benchmarks" / "libdirect_sum.so")).direct_sum(
        *(ctypes.c_void_p(array.ctypes.data) for array in arrays),
        ctypes.c_int64(len(values)),
        ctypes.c_int64(len(image)),
    )
    return image


@dataclass
class Rows:
    """Stokes I of a Measurement Set with one spectral window, as a gridder's arguments."""

    uvw: Array
    frequencies: Array
    values: Array
    weights: Array


@dataclass
class Case:
    name: str
    folder: Path
    is_facet: bool = False  # the corner one of five by five
    is_flat: bool = False  # with w set to 0

    @property
    def pixels(self) -> int:
        return (
            2 * round((GEOMETRY | SMALL)[self.name][0] / 10)
            if self.is_facet
            else (GEOMETRY | SMALL)[self.name][0]
        )

    @property
    def centre(self) -> float:
        """In both l and m."""
        return 2 * self.pixels * self.scale * self.is_facet

    @property
    def scale(self) -> float:
        return float(np.radians((GEOMETRY | SMALL)[self.name][1] / 3600))

    @property
    def angle(self) -> str:
        return f"{(GEOMETRY | SMALL)[self.name][1]:g}asec"

    @cached_property
    def path(self) -> Path:
        path = self.folder / f"{self.name}.ms"
        if not path.exists():
            subprocess.run([SKYFOLD, "simulate", "radio", path, "--preset", self.name], check=True)
        return path

    @cached_property
    def rows(self) -> Rows:
        ms = tables.table(str(self.path), ack=False, lockoptions="usernoread")
        hands = np.s_[..., ::3]
        weights = (
            4 * ms.getcol("WEIGHT_SPECTRUM")[hands].min(axis=-1) * ~ms.getcol("FLAG")[hands].any(axis=-1)
        )
        frequencies = tables.table(ms.getkeyword("SPECTRAL_WINDOW"), ack=False).getcell("CHAN_FREQ", 0)
        uvw = ms.getcol("UVW") * [1, 1, not self.is_flat]
        return Rows(uvw, frequencies, ms.getcol("DATA")[hands].mean(axis=-1), weights)

    @cached_property
    def probes(self) -> tuple[Array, Array]:
        """The rows and columns of the FITS pixels that stand for the image."""
        flat = np.random.default_rng(0).choice(self.pixels**2, PROBED_PIXELS, replace=False)
        return flat // self.pixels, flat % self.pixels

    def directions(self, pixels: tuple[Array, Array]) -> Array:
        return np.asarray(direct.directions_at(*pixels, (self.pixels,) * 2, self.scale, (self.centre,) * 2))

    def true_image(self, weighting: str) -> Array:
        """At the probed pixels, divided by the sum of weights. Kept beside the build, as it takes a while."""
        made = int((self.path / "table.dat").stat().st_mtime)
        saved = BUILD / f"{self.name}{'-flat' * self.is_flat}-{self.pixels}-{weighting}-{made}.npy"
        if not saved.exists():
            samples = direct.Samples.of_rows(*vars(self.rows).values())
            samples = samples.weighted(weighting, (self.pixels,) * 2, self.scale)
            np.save(saved, direct_sum(samples, self.directions(self.probes)))
        return np.asarray(np.load(saved))

    def image_error(self, image: Array, weighting: str) -> float:
        return float(direct.relative_error(image[self.probes], self.true_image(weighting)))

    @cached_property
    def model(self) -> Array:
        """A source in each row and each column, since Skyfold would skip the empty ones."""
        random, model = np.random.default_rng(1), np.zeros((self.pixels,) * 2, np.float32)
        model[np.arange(self.pixels), random.permutation(self.pixels)] = random.normal(size=self.pixels)
        return model

    @cached_property
    def true_prediction(self) -> tuple[Array, Array]:
        picked = np.random.default_rng(2).choice(len(self.rows.uvw), PROBED_ROWS, replace=False)
        waves = self.rows.uvw[picked, None, :] * self.rows.frequencies[:, None] / direct.LIGHT_SPEED
        rows, columns = np.nonzero(self.model)
        fluxes, directions = self.model[rows, columns], self.directions((rows, columns))
        values = [direct.predict(row, fluxes, directions) for row in waves]
        return picked, np.array(values) * self.rows.weights[picked]

    def prediction_error(self, values: Array) -> float:
        picked, expected = self.true_prediction
        return float(direct.relative_error(values[picked], expected))


def match_error(error_at: Callable[[float], float], epsilon: float, peer_error: float) -> float:
    """The first epsilon, going down from the peer's, that gives no more error than the peer has."""
    while error_at(epsilon) > peer_error:
        epsilon = float(f"{epsilon * 0.7:.1e}")
    return epsilon


def describe_machine() -> str:
    cpu = re.search(
        r"family\s*: (.*)\nmodel\s*: (.*)\nmodel name\s*: (.*)", Path("/proc/cpuinfo").read_text()
    )
    name = f"{cpu[3]} (family {cpu[1]}, model {cpu[2]})" if cpu else "unknown CPU"
    wsclean, mpi = (
        [*re.findall(r"\d+\.\d[.\d]*", subprocess.getoutput(f"{program} --version")), "absent"][0]
        for program in ("wsclean", "mpirun")
    )
    cores = len(os.sched_getaffinity(0))
    return f"{name}, {cores} cores; WSClean {wsclean}, MPI library {mpi}"
