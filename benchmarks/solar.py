#!/usr/bin/env python3
"""The figures and pictures of docs/solar.md. SKYFOLD is the program, such as build/skyfold.

benchmarks/solar.py tiles SKYFOLD              error against tile size
benchmarks/solar.py optics SKYFOLD             speckle behind adaptive optics, and a narrow band
benchmarks/solar.py stack SKYFOLD              stack beside the same steps in NumPy, SciPy and scikit-image
benchmarks/solar.py ranks SKYFOLD [SIZE [OPTION...]]   speckle on one rank and on two
benchmarks/solar.py plot OUT.png RESULTS.json  what `skyfold bench scatter --json` wrote
benchmarks/solar.py pictures SKYFOLD DATA OUT.png   before and after, from the real files in the folder DATA
"""

import itertools
import os
import runpy
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from json import loads
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from astropy.io import fits
from scipy import fft, signal

Array = Any
BURSTS = runpy.run_path(str(Path(__file__).resolve().parent.parent / "tests" / "bursts.py"))
SCRATCH = tempfile.TemporaryDirectory()
BURST, TRUTH, OUT = (Path(SCRATCH.name) / name for name in ["a.fits", "a-truth.fits", "out.fits"])


def run(*command: object) -> None:
    subprocess.run([*map(str, command), "--quiet"], check=True)


def error_of(image: Array) -> float:
    return float(100 * BURSTS["rms_error"](image, fits.getdata(TRUTH)))


def race(contenders: dict[str, Callable[[], object]], rounds: int = 5) -> None:
    """Runs them in turn, and prints each one's median time and its ratio to the first one's."""
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, contender in contenders.items():
            start = time.perf_counter()
            contender()
            times[name].append(time.perf_counter() - start)
    first = statistics.median(next(iter(times.values())))
    for name, seconds in times.items():
        median = statistics.median(seconds)
        print(
            f"{name}: {median:.3f} s ({min(seconds):.3f} to {max(seconds):.3f}), {median / first:.2f} times"
        )


def tiles(skyfold: str) -> None:
    sides = [32, 48, 64, 96, 128, 192]
    print("rms error in % of the mean intensity, for tiles of", sides)
    for angle in ["4asec", "1asec"]:
        run(skyfold, "simulate", "solar", BURST, "--isoplanatic", angle)
        print(f"{angle}: the mean frame has {error_of(fits.getdata(BURST).mean(0)):.2f}")
        for method in ["stack", "speckle"]:
            errors = []
            for side in sides:
                run(skyfold, "solar", BURST, "--output", OUT, "--method", method, "--tile", side)
                errors.append(f"{error_of(fits.getdata(OUT)):.2f}")
            print(f"| {method} | {angle} |", " | ".join(errors), "|", flush=True)


class Stacker:
    """`stack` for one tile, with all its frames in each call and in single precision."""

    def __init__(self, side: int) -> None:
        taper = signal.windows.tukey(side + 2, 0.5)[1:-1]
        self.window = np.outer(taper, taper).astype("f4")
        self.window_spectrum = fft.rfft2(self.window)
        self.down, self.across = fft.fftfreq(side).astype("f4"), fft.rfftfreq(side).astype("f4")
        square = self.down[:, None] ** 2 + self.across**2
        self.band = square / (square + (3 / side) ** 2) * np.exp(-square / 0.08)
        self.sharpness_band = square * np.exp(-square / 0.02)

    def ramps(self, shifts: Array) -> Array:
        down, across = (
            np.exp(2j * np.pi * shifts[:, axis, None] * steps).astype("c8")
            for axis, steps in enumerate([self.down, self.across])
        )
        return down[:, :, None] * across[:, None, :]

    def align(self, spectra: Array) -> Array:
        count, side = spectra.shape[:2]
        c = fft.irfft2(spectra * (spectra.sum(0) - spectra).conj() * self.band, overwrite_x=True)
        y, x = np.unravel_index(c.reshape(count, -1).argmax(1), (side, side))
        k = np.arange(count)
        sides = [(y, c[k, y - 1, x], c[k, (y + 1) % side, x]), (x, c[k, y, x - 1], c[k, y, (x + 1) % side])]
        peaks = [at + (low - high) / (2 * (low + high - 2 * c[k, y, x])) for at, low, high in sides]
        shifts = (np.transpose(peaks) + side / 2) % side - side / 2
        shifts = (shifts - shifts.mean(0)) * (count - 1) / count
        spectra *= self.ramps(shifts)
        return shifts

    def stack(self, frames: Array, kept: int) -> Array:
        levels = np.einsum("kij,ij->k", frames, self.window) / self.window.sum()
        spectra = fft.rfft2((frames - levels[:, None, None]) * self.window)
        shifts = self.align(spectra)
        sharpness = np.einsum("kij,ij->k", spectra.real**2 + spectra.imag**2, self.sharpness_band)
        best = np.argsort(-sharpness)[:kept]
        spectra = spectra[best]
        windows = fft.irfft2(self.window_spectrum * self.ramps(shifts[best] + self.align(spectra)).mean(0))
        return levels[best].mean() + fft.irfft2(spectra.mean(0)) / np.maximum(windows, 0.05)


def stack_in_python(side: int = 64) -> Array:
    from skimage.registration import phase_cross_correlation

    frames, margin = fits.getdata(BURST).astype("f4"), side // 8
    count, size = frames.shape[:2]
    small = (frames[:, ::2, ::2] + frames[:, 1::2, ::2] + frames[:, ::2, 1::2] + frames[:, 1::2, 1::2]) / 4
    spectra = fft.fft2((small - small.mean()) * np.outer(*[np.hanning(size // 2).astype("f4")] * 2))
    moves = [
        phase_cross_correlation(spectra[count // 2], each, space="fourier", normalization=None)[0]
        for each in spectra
    ]
    moves = np.round(2 * (moves - np.mean(moves, axis=0))).astype(int)
    frames = np.array([np.roll(frame, move, (0, 1)) for frame, move in zip(frames, moves, strict=True)])
    frames = np.pad(frames, [(0, 0), (margin, margin), (margin, margin)], "symmetric")

    stacker, travel = Stacker(side), frames.shape[1] - side
    starts = np.linspace(0, travel, -(-2 * travel // side) + 1).astype(int)
    weight = np.outer(*[np.pad(np.hanning(side - 2 * margin + 2)[1:-1], margin)] * 2)
    sums = np.zeros((2, *frames.shape[1:]))
    for y in starts:
        for x in starts:
            image = stacker.stack(frames[:, y : y + side, x : x + side], count // 10)
            sums[:, y : y + side, x : x + side] += [weight * image, weight]
    image = np.divide(*sums[:, margin:-margin, margin:-margin])
    fits.writeto(OUT.with_name("python.fits"), image.astype("f4"), overwrite=True)
    return image


def stack(skyfold: str) -> None:
    run(skyfold, "simulate", "solar", BURST, "--size", 512, "--uniform")
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    print(f"error in Python: {error_of(stack_in_python()):.2f}%")
    race(
        {
            "skyfold": lambda: run(skyfold, "solar", BURST, "--output", OUT, "--backend", "cpu"),
            "Python": stack_in_python,
        }
    )
    run(skyfold, "solar", BURST, "--output", OUT)
    print(f"error in skyfold: {error_of(fits.getdata(OUT)):.2f}%")


def ranks(skyfold: str, size: str = "512", *options: str) -> None:
    run(skyfold, "simulate", "solar", BURST, "--size", size, "--uniform")
    job = [skyfold, "solar", BURST, "--output", OUT, "--method", "speckle", "--threads", 1, *options]
    race({"2 ranks": lambda: run("mpirun", "-n", 2, *job), "1 rank": lambda: run("mpirun", "-n", 1, *job)}, 7)


def optics(skyfold: str) -> None:
    """Each entry is the median of three bursts."""
    narrow = BURST.with_name("narrow.fits")
    print("| D/r0 | Modes | Error | Contrast | r0 | Narrow band's error |")
    for seeing, modes in itertools.product([5, 10, 15], [0, 15, 35, 100]):
        figures = []
        for seed in range(3):
            suns = np.array([BURSTS["granulation"](320, 2 * seed + band) for band in range(2)])
            frames, truths = BURSTS["observed"](suns, 100, seeing, modes, [20000, 2000], seed)
            for path, each in zip([BURST, narrow], frames, strict=True):
                fits.writeto(path, each, overwrite=True)
            options = ["--method", "speckle", *BURSTS["NYQUIST"], *(["--ao-modes", modes] if modes else [])]
            run(skyfold, "solar", BURST, "--output", OUT, "--narrow-band", narrow, *options)
            images = [
                fits.getdata(OUT.with_name(name), memmap=False) for name in ["out.fits", "out-narrow.fits"]
            ]
            errors = list(map(BURSTS["error_share"], images, frames, truths))
            contrast = BURSTS["contrast_ratio"](images[0], truths[0])
            figures.append([errors[0], contrast, fits.getval(OUT, "FRIED_R0") * seeing, errors[1]])
        print(f"| {seeing} | {modes} |", *(f"{each:.2f} |" for each in np.median(figures, 0)), flush=True)


def plot(picture: str, report: str) -> None:
    facts = loads(Path(report).read_text())
    results, (figure, axes) = facts["results"], plt.subplots(figsize=(6.4, 3), layout="constrained")
    for offset, mode in [(-0.2, "flat"), (0.2, "tree")]:
        seconds = [result[mode]["seconds"] for result in results]
        axes.bar_label(axes.bar(np.arange(len(results)) + offset, seconds, 0.4, label=mode), fmt="%.2f")
    axes.set_xticks(
        range(len(results)), [f"{each['side']}², tiles of {each['tile']}" for each in results], size=8
    )
    axes.set(ylabel="seconds", title=f"{facts['ranks']} ranks on {facts['nodes']} node(s)")
    axes.margins(y=0.12)
    axes.legend()
    figure.savefig(picture)


def pictures(skyfold: str, data: str, picture: str) -> None:
    burst, focused, defocused = (
        Path(data) / f"{name}.fits" for name in ["granulation_burst", "imax_focus", "imax_defocus"]
    )
    run(skyfold, "solar", burst, "--output", OUT, "--keep", 1)
    pairs = [{"one frame of 11": fits.getdata(burst)[0], "stack": fits.getdata(OUT, memmap=False)}]
    run(
        skyfold,
        "solar",
        focused,
        "--output",
        OUT,
        "--method",
        "diversity",
        "--defocused",
        defocused,
        "--defocus",
        1,
        *BURSTS["IMAX"],
    )
    pairs.append(
        {
            "IMaX, focused": fits.getdata(focused)[100:-100, 100:-100],
            "diversity": fits.getdata(OUT)[100:-100, 100:-100],
        }
    )
    figure, rows = plt.subplots(2, 2, figsize=(7, 7.4), layout="constrained")
    for row, pair, side in zip(rows, pairs, [256, 400], strict=True):
        low, high = np.percentile(list(pair.values())[1], [0.05, 99.95])
        for axes, (name, image) in zip(row, pair.items(), strict=True):
            axes.imshow(image[-side:, :side], cmap="gray", vmin=low, vmax=high, origin="lower")
            axes.set_title(f"{name}: contrast {100 * image.std() / image.mean():.2f}%", size=10)
            axes.axis("off")
            print(axes.get_title(), f"and mean {image.mean():.6g}")
    figure.savefig(picture)


if __name__ == "__main__":
    jobs: dict[str, Any] = {job.__name__: job for job in (tiles, optics, stack, ranks, plot, pictures)}
    if len(sys.argv) < 3 or sys.argv[1] not in jobs:
        sys.exit(__doc__)
    jobs[sys.argv[1]](*sys.argv[2:])
