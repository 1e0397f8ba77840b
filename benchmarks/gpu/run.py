#!/usr/bin/env python3
"""Runs every GPU test and benchmark on this machine's GPUs, and writes a report. It needs no network.

The tests run again under compute-sanitizer if that is on PATH. ncu times the kernels alone.
"""

import argparse
import csv
import json
import math
import os
import re
import shutil
import subprocess
import sys
import tempfile
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import Any

PROGRAMS = [
    "skyfold",
    "tests/mpi/plan",
    "tests/mpi/plan_methods",
    "tests/mpi/scatter",
    "tests/gpu/gpu-device",
]
PROGRAMS += ["benchmarks/gpu/gpu-plans", "benchmarks/gpu/gpu-ceilings"]
WORKLOADS = [("dense", "single"), ("wide", "single"), ("large", "single"), ("dense", "double")]
SANITIZERS = ["memcheck", "racecheck", "initcheck", "synccheck"]
PARTS = ["tests", "sanitizer", "plans", "kernels", "command", "reduce"]
MPIRUN = os.environ.get("MPIRUN", "mpirun")
Word = str | int | Path


class Bench:
    def __init__(self, build: Path, output: Path) -> None:
        programs = (build / name for name in PROGRAMS)
        self.skyfold, self.plan, self.methods, self.scatter, self.device, self.plans, self.ceilings = programs
        self.log = output / "gpu-log.txt"
        self.log.write_text("")
        self.failures = 0

    def run(self, *command: Word, may_fail: bool = False) -> str | None:
        """The command's standard output, or None if it failed."""
        words = [str(word) for word in command]
        result = subprocess.run(["timeout", "300", *words], capture_output=True, text=True, check=False)
        with self.log.open("a") as log:
            log.write(
                f"$ {' '.join(words)}\n{result.stdout}{result.stderr}exit status {result.returncode}\n\n"
            )
        self.failures += result.returncode != 0 and not may_fail
        return result.stdout if result.returncode == 0 else None

    def verdict(self, *command: Word) -> str:
        return "FAILED" if self.run(*command) is None else "passed"


def row(*cells: object) -> str:
    return "| " + " | ".join(map(str, cells)) + " |"


def heading(title: str, *columns: str) -> Iterator[str]:
    yield f"\n## {title}\n"
    yield row(*columns)
    yield row(*["---"] * len(columns))


def solar(bench: Bench, backend: str, folder: Path, *checker: Word) -> str:
    """Stacks a small burst on the device and on the CPU. Rounding may pick another frame for a few tiles."""
    burst, images = folder / "burst.fits", {where: folder / f"{where}.fits" for where in ("cpu", backend)}
    if not burst.exists():
        bench.run(bench.skyfold, "simulate", "solar", burst, "--size", 200, "--frames", 20)
    for where, image in images.items():
        words: list[Word] = [
            bench.skyfold,
            "solar",
            burst,
            "--method",
            "stack",
            "--backend",
            where,
            "--output",
            image,
        ]
        if bench.run(*checker * (where == backend), *words) is None:
            return "FAILED"
    errors = sorted(abs(a - b) for a, b in zip(*map(read_pixels, images.values()), strict=True))
    alike = errors[len(errors) * 99 // 100] < 1e-4 and math.isfinite(sum(errors))
    bench.failures += not alike
    return "passed" if alike else "FAILED"


def tests(bench: Bench, backends: list[str], folder: Path) -> Iterator[str]:
    yield from heading("Tests", "Back end", "Test", "Result")
    for backend in backends:
        yield row(backend, "device product", bench.verdict(bench.device, backend))
        yield row(
            backend, "tile scatter on 2 ranks", bench.verdict(MPIRUN, "-n", 2, bench.scatter, 4, backend)
        )
        yield row(backend, "solar stack", solar(bench, backend, folder))
        yield row(
            backend, "resampling and towers", bench.verdict(MPIRUN, "-n", 1, bench.methods, 16, 0, backend)
        )
        for ranks, problems, tight in (1, 20, []), (3, 5, []), (2, 5, ["tight"]):
            verdict = bench.verdict(MPIRUN, "-n", ranks, bench.plan, problems, 100 * ranks, backend, *tight)
            memory = ", least memory" * len(tight)
            yield row(backend, f"{problems} problems on {ranks} rank(s){memory}", verdict)


def sanitizer(bench: Bench, folder: Path) -> Iterator[str]:
    yield from heading(
        "Under compute-sanitizer",
        "Tool",
        "Device product",
        "Random problems",
        "Crowded tiles",
        "Scatter",
        "Solar",
    )
    for tool in SANITIZERS:
        # NCCL makes CUDA calls that it expects to fail. Ours are all checked.
        checked = ["compute-sanitizer", "--tool", tool, "--error-exitcode", "1", "--report-api-errors", "no"]
        yield row(
            tool,
            bench.verdict(*checked, bench.device, "cuda"),
            bench.verdict(MPIRUN, "-n", 1, *checked, bench.plan, 5, 100, "cuda"),
            bench.verdict(*checked, bench.plans, "cuda", "small", "single", 0),
            bench.verdict(MPIRUN, "-n", 1, *checked, bench.scatter, 4, "cuda"),
            solar(bench, "cuda", folder, *checked),
        )


def profile(bench: Bench, preset: str, peak: dict[str, Any]) -> Iterator[str]:
    """A kernel's roofline is the longer of its arithmetic and its traffic with memory, at the ceilings."""
    nanoseconds, traffic = "gpu__time_duration.sum", "dram__bytes.sum"
    options = [
        "--clock-control",
        "none",
        "--csv",
        "--print-units",
        "base",
        "--metrics",
        f"{nanoseconds},{traffic}",
    ]
    text = bench.run("ncu", *options, bench.plans, "cuda", preset, "single", 0)
    if text is None:
        yield row(preset, "FAILED: ncu must be on PATH, and be allowed to read the GPU's counters")
    lines = (text or "").splitlines()
    sums: dict[str, Counter[str]] = defaultdict(Counter)
    for launch in csv.DictReader(line for line in lines if line.startswith('"')):
        value = float(launch["Metric Value"].replace(",", ""))
        sums[launch["Kernel Name"].split("<")[0]][launch["Metric Name"]] += round(value)
    plan = next((json.loads(line) for line in lines if '"gridded"' in line), None)
    for name, total in sums.items():
        least = total[traffic] / peak["memory"]
        if plan and "grid_samples" in name:  # each cell of a sample's kernel takes two multiply-adds
            least = max(
                least, plan["gridded"] * 4 * plan["support_uv"] ** 2 * plan["support_w"] / peak["single"]
            )
        yield row(preset, name, f"{total[nanoseconds] / 1e6:.2f}", f"{1e9 * least / total[nanoseconds]:.0%}")


def kernels(bench: Bench, peak: dict[str, Any]) -> Iterator[str]:
    yield from heading(
        "Kernels, in a plan and a call each way", "Preset", "Kernel", "ms", "Share of its roofline"
    )
    for preset in "dense", "survey":
        yield from profile(bench, preset, peak)


def workload(bench: Bench, backend: str, preset: str, precision: str) -> Iterator[str]:
    text = bench.run(bench.plans, backend, preset, precision, 5)
    if text is None:
        yield row(backend, f"{preset}, {precision}", "FAILED")
        return
    lines = [json.loads(line) for line in text.splitlines()]

    def seconds(side: str, call: str, stage: str) -> float:
        return float(median(line[stage] for line in lines if (line["side"], line["call"]) == (side, call)))

    for call in "image", "predict":
        times = [seconds("gpu", call, stage) for stage in ("grid", "fft", "total")] + [
            seconds("cpu", call, "total")
        ]
        cells = (f"{1e3 * time:.1f}" for time in times)
        yield row(backend, f"{preset}, {precision}", call, *cells, f"{times[3] / times[2]:.1f}")


def plans(bench: Bench, backends: list[str]) -> Iterator[str]:
    yield from heading(
        "Plans, with arrays on the host",
        *("Back end", "Workload", "Call", "Grid ms", "FFT ms", "GPU ms", "CPU ms", "Speed-up"),
    )
    for backend in backends:
        for preset, precision in WORKLOADS if backend == backends[0] else WORKLOADS[:1]:
            yield from workload(bench, backend, preset, precision)


def read_pixels(path: Path) -> "array[float]":
    """Of a FITS file with one image of 32-bit floats, and the zeros that pad it."""
    data = path.read_bytes()
    end = next(card for card in range(0, len(data), 80) if data[card : card + 4] == b"END ")
    pixels = array("f", data[(end // 2880 + 1) * 2880 :])
    if sys.byteorder == "little":
        pixels.byteswap()
    return pixels


def command(bench: Bench, backend: str, gpus: int, folder: Path) -> Iterator[str]:
    columns = (
        "Ranks",
        "Back end",
        "Reduce",
        "Total s",
        "Sort",
        "Grid",
        "Reduce",
        "FFT",
        "From the CPU's image",
    )
    yield from heading("skyfold image on the preset dense", *columns)
    observation, report = folder / "dense.uvfits", folder / "report.json"
    advice = re.search(
        r"--size .*", bench.run(bench.skyfold, "simulate", "radio", observation, "--preset", "dense") or ""
    )
    modes = ["fused", "ring", "mpi", *["nccl"] * (backend == "cuda")]
    runs = [(1, "cpu", "auto"), (1, backend, "auto"), *((max(gpus, 2), backend, mode) for mode in modes)]
    for index, (ranks, where, mode) in enumerate(runs if advice else []):
        options: list[Word] = [*(advice[0].split() if advice else []), "--backend", where, "--reduce", mode]
        options += ["--name", folder / str(index), "--report", report]
        if (
            bench.run(
                *[MPIRUN, "-n", str(ranks)] * (ranks > 1), bench.skyfold, "image", observation, *options
            )
            is None
        ):
            yield row(ranks, where, mode, "FAILED")
            continue
        truth, found = (read_pixels(folder / f"{number}-dirty.fits") for number in (0, index))
        difference = math.dist(truth, found) / math.hypot(*truth)
        bench.failures += not difference < 1e-4
        seconds = json.loads(report.read_text())["seconds"]
        stages = (f"{seconds[stage]:.3f}" for stage in ("total", "sort", "grid", "reduce", "fft"))
        yield row(ranks, where, mode, *stages, f"{difference:.1e}")


def reduce(bench: Bench, backend: str, gpus: int) -> Iterator[str]:
    options = ["--backend", backend, "--sizes", "1M,32M"]
    text = bench.run(MPIRUN, "-n", max(gpus, 2), bench.skyfold, "bench", "reduce", *options)
    yield f"\n## skyfold bench reduce\n\n```\n{text or 'FAILED'}```"


def report(bench: Bench, parts: list[str], gpus: int, scratch: Path) -> Iterator[str]:
    found = {backend: bench.run(bench.ceilings, backend, may_fail=True) for backend in ("cuda", "opencl")}
    backends = [backend for backend, text in found.items() if text]
    if not backends:
        sys.exit(f"found no GPU; see {bench.log}")
    peak = json.loads(found[backends[0]] or "")
    cpu = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()) or ["a CPU"]
    yield f"# {gpus} x {peak['device']}, and {len(os.sched_getaffinity(0))} threads of {cpu[0]}\n"
    yield f"Ceilings: upload {peak['upload'] / 1e9:.1f} GB/s, memory {peak['memory'] / 1e9:.0f} GB/s,"
    yield f"{peak['single'] / 1e12:.1f} TFLOP/s in single and {peak['double'] / 1e12:.1f} in double."
    sanitizes = "cuda" in backends and shutil.which("compute-sanitizer")
    sections = {
        "tests": tests(bench, backends, scratch),
        "sanitizer": sanitizer(bench, scratch) if sanitizes else iter(["\ncompute-sanitizer was not run."]),
        "plans": plans(bench, backends),
        "kernels": kernels(bench, peak) if "cuda" in backends else iter(["\nncu needs CUDA."]),
        "command": command(bench, backends[0], gpus, scratch),
        "reduce": reduce(bench, backends[0], gpus),
    }
    for part in parts:
        yield from sections[part]
    yield f"\n{bench.failures} failed"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a Meson build folder")
    parser.add_argument("--output", type=Path, default=Path(), help="for gpu-report.md and gpu-log.txt")
    parser.add_argument("--gpus", type=int, default=1, help="how many this machine has")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--no-build", action="store_true", help="the programs were built elsewhere")
    arguments = parser.parse_args()
    if not arguments.no_build:
        subprocess.run(["ninja", "-C", arguments.build, *PROGRAMS], check=True)

    arguments.output.mkdir(parents=True, exist_ok=True)
    bench = Bench(arguments.build.resolve(), arguments.output)
    with tempfile.TemporaryDirectory() as scratch, (arguments.output / "gpu-report.md").open("w") as file:
        for line in report(bench, arguments.only, arguments.gpus, Path(scratch)):
            for stream in sys.stdout, file:
                print(line, file=stream, flush=True)
    return int(bench.failures > 0)


if __name__ == "__main__":
    sys.exit(main())
