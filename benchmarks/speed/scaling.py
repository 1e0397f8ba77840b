"""A model of time and traffic on many nodes, from the work that the real sort, maps and schedule count."""

import json
import math
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from casacore import tables
from cases import BUILD, SKYFOLD, Array, Case, Row

MODES = ["mpi", "ring", "fused", "strips", "route"]
LOFAR_NODES = [1, 4, 16, 64, 256]


def count_work(uvw: Array, frequencies: Array, pixels: int, scale: float, nodes: int) -> Row:
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder) / name for name in ("uvw", "frequencies")]
        uvw.tofile(paths[0])
        frequencies.tofile(paths[1])
        command = [BUILD / "benchmarks" / "count_schedule", *paths, str(pixels), repr(scale), str(nodes)]
        return dict(
            json.loads(
                subprocess.run([str(word) for word in command], capture_output=True, check=True).stdout
            )
        )


def lofar_tracks() -> Array:
    """8 hours of the Dutch high-band stations in steps of 10 s, at a declination of 58 degrees."""
    options = "--preset lofar --hours 8 --steps 2880 --declination 58deg --channels 1 --sources 0 --quiet"
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([SKYFOLD, "simulate", "radio", "tracks.ms", *options.split()], cwd=folder, check=True)
        with tables.table(f"{folder}/tracks.ms", ack=False) as ms:
            return np.asarray(ms.getcol("UVW"))


def count(case: Case, repeats: int) -> Iterator[Row]:
    """The set on 1 and 4 nodes, to set and check the model; with `large`, the LOFAR job too."""
    for nodes in (1, 4):
        yield {"job": case.name} | count_work(
            case.rows.uvw, case.rows.frequencies, case.pixels, case.scale, nodes
        )
    if case.name == "large":
        uvw, frequencies = lofar_tracks(), np.linspace(140e6, 158e6, 92)
        for nodes in LOFAR_NODES:
            yield {"job": "lofar"} | count_work(uvw, frequencies, 16384, math.radians(1.5 / 3600), nodes)


@dataclass
class Rates:
    """Core-seconds per counted unit."""

    prepare: float  # a sample read, weighted and sorted
    grid: float  # for each of the cost model's nanoseconds, as is the next
    fft: float

    @classmethod
    def measured(cls, seconds: dict[str, float], work: Row) -> "Rates":
        alone = work["modes"]["fused"]
        prepare = seconds["read"] + seconds["weight"] + seconds["sort"]
        return cls(prepare / work["samples"], seconds["grid"] / alone["grid"], seconds["fft"] / alone["fft"])


@dataclass
class Cluster:
    cores: float  # of a node
    link: float  # bytes a second, each way
    shared_cores: bool = False  # pretend hosts share one machine's cores, so only their total work matters


def predict(work: Row, mode: str, rates: Rates, cluster: Cluster) -> tuple[float, float]:
    """Seconds, and bytes between nodes. Stages do not overlap; each ends with its busiest node or link."""
    nodes, counted = work["nodes"], work["modes"]["ring" if mode == "mpi" else mode]
    grid, fft = (
        counted[f"total_{key}"] / nodes if cluster.shared_cores else counted[key] for key in ("grid", "fft")
    )
    compute = rates.prepare * work["samples"] / nodes + rates.grid * grid + rates.fft * fft
    # MPI_Reduce is taken as reduce-scatter and gather, which passes the root's link twice.
    busiest = counted["busiest_bytes"] * (2 * (nodes - 1) / nodes if mode == "mpi" else 1)
    return compute / cluster.cores + busiest / cluster.link, counted["total_bytes"]
