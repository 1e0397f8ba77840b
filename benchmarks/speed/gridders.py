"""vis2dirty and dirty2vis beside ducc0's, planning included."""

import os
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any

import ducc0.wgridder
import numpy as np
import skyfold
from cases import Case, Row, match_error

EPSILONS = {"single": 1e-4, "double": 1e-7}
IN_DOUBLE, WITH_FACETS = ["dense", "wide", "snapshot"], ["lofar", "snapshot"]


@dataclass
class Job:
    case: Case
    function: str
    precision: str
    threads: int = 2
    matched: float = 0  # Skyfold's epsilon, once it is known

    def __post_init__(self) -> None:
        real, pair = (np.float32, np.complex64) if self.precision == "single" else (np.float64, np.complex128)
        rows, case = self.case.rows, self.case
        self.arguments: dict[str, Any] = {
            "uvw": rows.uvw,
            "freq": rows.frequencies,
            "wgt": rows.weights.astype(real),
        }
        self.arguments |= {"pixsize_x": case.scale, "pixsize_y": case.scale}
        self.arguments |= {"center_x": -case.centre, "center_y": -case.centre}
        self.arguments |= {"do_wgridding": True, "flip_v": True, "divide_by_n": False}
        if self.function == "vis2dirty":
            self.arguments |= {"vis": rows.values.astype(pair), "npix_x": case.pixels, "npix_y": case.pixels}
        else:
            self.arguments |= {"dirty": np.ascontiguousarray(case.model.T, real)}

    def run(self, module: Any, epsilon: float, simd: str = "") -> tuple[float, float]:
        """Seconds, and the error against the direct sum."""
        os.environ["SKYFOLD_SIMD"] = simd
        start = time.perf_counter()
        result = getattr(module, self.function)(epsilon=epsilon, nthreads=self.threads, **self.arguments)
        seconds = time.perf_counter() - start
        del os.environ["SKYFOLD_SIMD"]
        if self.function == "dirty2vis":
            return seconds, self.case.prediction_error(result)
        return seconds, self.case.image_error(result.T / self.case.rows.weights.sum(dtype=float), "natural")


def instruction_sets() -> list[str]:
    flags = Path("/proc/cpuinfo").read_text().split()
    return [
        name for name, flag in (("avx512", "avx512vl"), ("avx2", "avx2"), ("neon", "asimd")) if flag in flags
    ]


def race(job: Job, repeats: int) -> Row:
    asked = EPSILONS[job.precision]
    row: Row = {
        "function": job.function,
        "kind": "facet" if job.case.is_facet else job.precision,
        "seconds": {},
        "errors": {},
    }

    def record(name: str, seconds: float, error: float) -> None:
        row["seconds"].setdefault(name, []).append(seconds)
        row["errors"][name] = error

    for _ in range(repeats):
        record("ducc0", *job.run(ducc0.wgridder, asked))
        if not job.matched:
            job.matched = match_error(
                lambda epsilon: job.run(skyfold, epsilon)[1], asked, row["errors"]["ducc0"]
            )
        for simd in instruction_sets():
            record(simd, *job.run(skyfold, job.matched, simd))
    return row | {"epsilon": job.matched}


def gridders(case: Case, repeats: int) -> Iterator[Row]:
    kinds = [(case, "single")]
    kinds += [(case, "double")] * (case.name in IN_DOUBLE)
    kinds += [(replace(case, is_facet=True), "single")] * (case.name in WITH_FACETS)
    for (field, precision), function in product(kinds, ("vis2dirty", "dirty2vis")):
        yield race(Job(field, function, precision), repeats)
