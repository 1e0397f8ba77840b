"""Times the readers on the `dense` preset in each format, on a tenth of its rows, and beside casacore alone.

Needs NumPy, python-casacore, 5 GB in FOLDER, and `meson compile -C build skyfold read`.
"""

import argparse
import shutil
import subprocess
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from casacore import tables

STEPS = (20, 200)
ROUNDS = 5


def write_binms(ms_path: Path, folder: Path, steps: int) -> None:
    folder.mkdir(exist_ok=True)
    with tables.table(str(ms_path), ack=False) as ms:
        uvw, data = ms.getcol("UVW"), ms.getcol("DATA")
        np.where(ms.getcol("FLAG"), 0, ms.getcol("WEIGHT_SPECTRUM")).tofile(folder / "weights.bin")
    limit, low, high = np.abs(uvw[:, :2]).max(), uvw[:, 2].min(), uvw[:, 2].max()
    arrays = {
        "ucoord": (uvw[:, 0] + limit) / (2 * limit),
        "vcoord": (uvw[:, 1] + limit) / (2 * limit),
        "wcoord": (uvw[:, 2] - low) / (high - low),
        "visibilities_real": data.real,
        "visibilities_img": data.imag,
        "freq_file": np.linspace(1.2e9, 1.4e9, data.shape[1], endpoint=False),
    }
    for name, values in arrays.items():
        np.ascontiguousarray(values).tofile(folder / f"{name}.bin")
    meta = [len(uvw), data.size, *data.shape[1:], steps, 1, 1, len(uvw) // steps, -limit, limit, low, high]
    (folder / "meta.txt").write_text("\n".join(map(str, meta)))


def write_dysco(ms_path: Path, path: Path) -> None:
    """With the settings that LOFAR uses."""
    settings = {"dataBitCount": 10, "weightBitCount": 12, "distributionTruncation": 2.5}
    words = {"distribution": "TruncatedGaussian", "normalization": "AF"}
    names = ["DATA", "WEIGHT_SPECTRUM"]
    shutil.copytree(ms_path, path)
    with (
        tables.table(str(ms_path), ack=False) as old,
        tables.table(str(path), readonly=False, ack=False) as ms,
    ):
        ms.removecols(names)
        columns = [
            tables.makearrcoldesc(name, 0, shape=old.getcell(name, 0).shape, valuetype=kind, options=5)
            for name, kind in zip(names, ["complex", "float"], strict=True)
        ]
        ms.addcols(
            tables.maketabdesc(columns), {"TYPE": "DyscoStMan", "NAME": "dysco", "SPEC": settings | words}
        )
        for name in names:
            ms.putcol(name, old.getcol(name))


def skyfold_seconds(build: Path, path: Path, threads: int) -> float:
    return float(subprocess.check_output([build / "benchmarks/read", str(threads), path]).split()[0])


def casacore_seconds(path: Path) -> float:
    """Four columns, a tile at a time into reused buffers, with nothing formed from them."""
    start = time.perf_counter()
    with tables.table(str(path), ack=False) as ms:
        buffers = {name: ms.getcol(name, 0, 512) for name in ["DATA", "FLAG", "WEIGHT_SPECTRUM", "UVW"]}
        for row in range(0, ms.nrows() - 511, 512):
            for name, buffer in buffers.items():
                ms.getcolnp(name, buffer, row, 512)
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--build", type=Path, default=Path("build"))
    arguments = parser.parse_args()
    arguments.folder.mkdir(exist_ok=True)
    runs: dict[str, Callable[[], float]] = {}
    for steps in STEPS:
        ms, uvfits, binms = (arguments.folder / f"dense{steps}.{kind}" for kind in ["ms", "uvfits", "binms"])
        dysco = ms.with_stem(f"{ms.stem}-dysco")
        if not (binms / "meta.txt").exists():
            for path in ms, uvfits:
                options = ["--preset", "dense", "--steps", str(steps), "--quiet"]
                subprocess.run([arguments.build / "skyfold", "simulate", "radio", path, *options], check=True)
            write_dysco(ms, dysco)
            write_binms(ms, binms, steps)
        for path in ms, dysco, uvfits, binms:
            for threads in 1, 2:
                runs[f"{path.name}, {threads} thread(s)"] = partial(
                    skyfold_seconds, arguments.build, path, threads
                )
        for path in ms, dysco:
            runs[f"{path.name}, casacore alone"] = partial(casacore_seconds, path)
    rounds = [[run() for run in runs.values()] for _ in range(ROUNDS)]
    for name, seconds in zip(runs, np.median(rounds, axis=0), strict=True):
        print(f"{name:40} {seconds:.3f} s")


if __name__ == "__main__":
    main()
