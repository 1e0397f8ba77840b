"""Whole commands: beside WSClean, on ranks and hosts under each reduce, and under a memory bound."""

import json
import os
import re
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from astropy.io import fits
from cases import ROOT, SKYFOLD, Case, Row, match_error

MODES = ["mpi", "ring", "fused", "strips", "route", "auto"]
TWO_RANKS = ["mpirun", "-n", "2"]
MPI_SETTINGS = {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
EPSILON = 1e-4
LINK = "1gbit"


def run(
    case: Case,
    words: Sequence[object],
    check: bool = True,
    inspect: Callable[[Path], Row] | None = None,
    weighting: str = "uniform",
) -> Row:
    """Runs an imager that writes out-dirty.fits: its wall time, peak memory, error, report and traffic."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        command = ["/usr/bin/time", "-f", "%M", "-o", "peak", *map(str, words)]
        start = time.perf_counter()
        done = subprocess.run(
            command, cwd=folder, env=MPI_SETTINGS | dict(os.environ), capture_output=True, text=True
        )
        result: Row = {"wall": time.perf_counter() - start}
        if done.returncode:
            raise RuntimeError(f"{command} failed:\n{done.stdout}{done.stderr}")
        result["peak_bytes"] = 1024 * int((folder / "peak").read_text())
        if check:
            result["error"] = case.image_error(fits.getdata(folder / "out-dirty.fits").squeeze(), weighting)
            if result["error"] > EPSILON:
                raise RuntimeError(f"{command} made an image that is off by {result['error']:.1e}")
        if (folder / "report.json").exists():
            report = json.loads((folder / "report.json").read_text())
            result |= {key: report[key] for key in ("seconds", "reduce", "grid", "simd")}
            result["samples"] = report["visibilities"]["gridded"]
        if inspect:
            result |= inspect(folder)
        if sent := re.findall(r"node\d+ sent (\d+)", done.stderr):
            result["sent_bytes"] = sum(map(int, sent))
    return result


def skyfold(case: Case, *options: object) -> list[object]:
    geometry = ["--size", case.pixels, "--scale", case.angle]
    return [
        SKYFOLD,
        "image",
        case.path,
        *geometry,
        "--backend",
        "cpu",
        "--name",
        "out",
        "--report",
        "report.json",
        *options,
    ]


def in_turn(case: Case, commands: dict[str, list[object]], repeats: int) -> Row:
    rounds = [{name: run(case, words) for name, words in commands.items()} for _ in range(repeats)]
    return {name: [results[name] for results in rounds] for name in commands}


def wsclean(case: Case, repeats: int) -> Iterator[Row]:
    peer: list[object] = [
        "wsclean",
        "-use-wgridder",
        "-no-small-inversion",
        "-weighting-rank-filter",
        0,
        "-j",
        2,
    ]
    peer += ["-size", case.pixels, case.pixels, "-scale", case.angle, "-make-psf", "-name", "out", case.path]

    def ours(epsilon: float) -> list[object]:
        return skyfold(case, "--psf", "--threads", 2, "--precision", "single", "--epsilon", epsilon)

    epsilon = match_error(
        lambda epsilon: run(case, ours(epsilon))["error"], EPSILON, run(case, peer)["error"]
    )
    yield {"epsilon": epsilon} | in_turn(case, {"WSClean": peer, "Skyfold": ours(epsilon)}, repeats)


def profile(case: Case, repeats: int) -> Iterator[Row]:
    words = skyfold(case, "--threads", 1, "--memory", "16G")
    yield {"runs": [run(case, words, check=False) for _ in range(repeats)]}


def ranks(case: Case, repeats: int) -> Iterator[Row]:
    commands = {"1 thread": skyfold(case, "--threads", 1), "2 threads": skyfold(case, "--threads", 2)}
    commands |= {mode: [*TWO_RANKS, *skyfold(case, "--reduce", mode)] for mode in ("auto", "ring", "mpi")}
    yield in_turn(case, commands, repeats)


def hosts(case: Case, repeats: int) -> Iterator[Row]:
    launcher = [ROOT / "tests" / "test-hosts", "--hosts", 4, "--rate", LINK, "--stats", "--"]
    yield in_turn(
        case, {mode: [*launcher, *skyfold(case, "--threads", 1, "--reduce", mode)] for mode in MODES}, repeats
    )


def memory(case: Case, repeats: int) -> Iterator[Row]:
    bounds = {"unbounded": skyfold(case), "750M": skyfold(case, "--memory", "750M")}
    huge = run(case, skyfold(case, "--size", 16384, "--scale", "0.625asec"), check=False)
    yield in_turn(case, bounds, repeats) | {"16384": [huge]}
