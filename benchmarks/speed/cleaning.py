"""Whole cleaning runs beside WSClean's, with the same options. Rewrites the tables of docs/cleaning.md."""

import argparse
import json
import os
import subprocess
import tempfile
from functools import partial
from pathlib import Path
from statistics import median

import matplotlib.pyplot as plt
import numpy as np
from astropy.coordinates import SkyCoord
from astropy.io import fits
from astropy.wcs import WCS
from cases import BUILD, COMMAND_SETS, ROOT, SKYFOLD, Array, Case, Row, describe_machine, match_error
from commands import EPSILON, run
from matplotlib.colors import AsinhNorm
from tables import IMAGES, Table, each, fill, markdown, mib, ratio

DEPTH = "-niter 100000 -mgain 0.85 -auto-mask 5 -auto-threshold 1 -no-update-model-required"
COMMON = "-j 2 -weighting-rank-filter 0 -use-wgridder -no-small-inversion -name out"
METHODS = {"points": "", "multi-scale": "-multiscale"}
PROGRAMS: dict[str, list[object]] = {"WSClean": ["wsclean"], "Skyfold": [SKYFOLD, "wsclean"]}
RESULTS = BUILD / "cleaning.json"

# The field of the picture, in pixels: column, row, Jy, major and minor FWHM, angle in degrees.
SIDE, PIXEL = 512, 2.0
SOURCES: dict[str, list[tuple[float, ...]]] = {
    "a double with a jet": [
        (256, 256, 0.3, 0, 0, 0),
        (226, 276, 0.6, 60, 5, 56),
        (180, 308, 4.0, 44, 28, 40),
        (168, 316, 0.4, 7, 5, 0),
        (330, 206, 3.0, 50, 30, 70),
        (346, 196, 0.3, 6, 6, 0),
    ],
    "a halo": [(390, 410, 2.0, 50, 40, 20)],
    "a disc": [(110, 100, 0.8, 24, 9, 130)],
    "a point": [(420.4, 70.3, 0.2, 0, 0, 0)],
    "a faint point": [(70, 440, 0.05, 0, 0, 0)],
}


def image(folder: Path, kind: str) -> Array:
    return np.asarray(fits.getdata(folder / f"out-{kind}.fits").squeeze(), float)


def depth_of(folder: Path) -> Row:
    return {"rms": image(folder, "residual").std(), "flux": image(folder, "model").sum()}


def command(program: str, path: Path, side: int, scale: str, options: str) -> list[object]:
    return [*PROGRAMS[program], *f"{COMMON} -size {side} {side} -scale {scale} {options}".split(), path]


def measure(case: Case, method: str, rounds: list[Row]) -> Row:
    """One more round. The first finds the epsilon at which our dirty image is as accurate as WSClean's."""
    words = partial(command, path=case.path, side=case.pixels, scale=case.angle)
    options = f"{DEPTH} {METHODS[method]}"
    peer = run(case, words("WSClean", options=options), inspect=depth_of)

    def error_at(epsilon: float) -> float:
        return float(run(case, words("Skyfold", options=f"-wgridder-accuracy {epsilon}"))["error"])

    epsilon = rounds[0]["epsilon"] if rounds else match_error(error_at, EPSILON, peer["error"])
    ours = run(case, words("Skyfold", options=f"{options} -wgridder-accuracy {epsilon}"), inspect=depth_of)
    return {"epsilon": epsilon, "WSClean": peer, "Skyfold": ours}


def speed(results: dict[str, list[Row]]) -> Table:
    yield ["Set, method", "WSClean", "Skyfold", "Ratio", "Rounds", "Our residual RMS", "Our model flux"]
    for name, rounds in results.items():
        peer, ours = each(rounds, "WSClean"), each(rounds, "Skyfold")
        yield [
            name,
            *(f"{median(each(r, 'wall')):.1f} s, {mib(max(each(r, 'peak_bytes')))}" for r in (peer, ours)),
            f"**{ratio(each(peer, 'wall'), each(ours, 'wall')):.1f}×**",
            len(rounds),
            *(f"{ratio(each(ours, key), each(peer, key)):.3f} of its" for key in ("rms", "flux")),
        ]


def observe_field(folder: Path) -> Path:
    """The noise of a simulation that has no sources, plus those of the picture."""
    path = folder / "field.ms"

    def skyfold(words: str) -> None:
        subprocess.run([SKYFOLD, *words.split(), "--quiet"], cwd=folder, check=True)

    skyfold("simulate radio field.ms --preset small --steps 120 --sources 0 --noise 0.2")
    skyfold(f"image field.ms --size {SIDE} --scale {PIXEL}asec --name out")
    wcs = WCS(fits.getheader(folder / "out-dirty.fits")).celestial
    lines = ["Format = Name, Type, Ra, Dec, I, MajorAxis, MinorAxis, Orientation"]
    for x, y, flux, major, minor, angle in (part for parts in SOURCES.values() for part in parts):
        place = SkyCoord(wcs.pixel_to_world(x, y))
        shape = f"{major * PIXEL},{minor * PIXEL},{angle}"
        lines.append(f"s{len(lines)},GAUSSIAN,{place.ra.deg}deg,{place.dec.deg}deg,{flux},{shape}")
    (folder / "sky.txt").write_text("\n".join(lines))
    skyfold("predict field.ms --model sky.txt --column DATA --add")
    return path


def flux_errors(folder: Path) -> list[float]:
    """Of the restored image, within 8 pixels and 1.3 FWHM of each source's parts."""
    header, (rows, columns) = fits.getheader(folder / "out-image.fits"), np.indices((SIDE, SIDE))
    beam = np.pi / (4 * np.log(2)) * header["BMAJ"] * header["BMIN"] / header["CDELT2"] ** 2
    errors = []
    for parts in SOURCES.values():
        near = np.any([np.hypot(columns - p[0], rows - p[1]) < 8 + 1.3 * p[3] for p in parts], axis=0)
        errors.append(image(folder, "image")[near].sum() / beam / sum(p[2] for p in parts) - 1)
    return errors


def field() -> Table:
    """Also draws the picture."""
    figure, axes = plt.subplots(2, 3, figsize=(10.5, 6.4), layout="constrained")
    yield ["Method", "Program", *SOURCES, "Residual RMS"]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        path = observe_field(folder)
        for method, options in METHODS.items():
            for row, program in zip(axes, PROGRAMS, strict=True):
                words = command(program, path, SIDE, f"{PIXEL}asec", f"-weight briggs 0 {DEPTH} {options}")
                subprocess.run(list(map(str, words)), cwd=folder, check=True, capture_output=True)
                errors = (f"{error:+.1%}" for error in flux_errors(folder))
                yield [method, program, *errors, f"{1e3 * depth_of(folder)['rms']:.3f} mJy"]
                if options:
                    draw(row, program, folder)
    figure.savefig(IMAGES / "cleaning.png", dpi=90)


def draw(row: Array, program: str, folder: Path) -> None:
    panels = {
        "model": ("mJy/pixel", "inferno", AsinhNorm(0.3, 0, 20)),
        "image": ("mJy/beam", "inferno", AsinhNorm(3, -1, 300)),
        "residual": ("mJy/beam", "RdBu_r", plt.Normalize(-1.5, 1.5)),
    }
    for axis, (kind, (unit, colours, norm)) in zip(row, panels.items(), strict=True):
        shown = axis.imshow(1e3 * image(folder, kind), origin="lower", cmap=colours, norm=norm)
        axis.set(title=f"{program}: {kind.replace('image', 'restored')}", xticks=[], yticks=[])
        plt.colorbar(shown, label=unit, shrink=0.85, format="%g")


def main() -> None:
    parser = argparse.ArgumentParser(prog="benchmarks/speed/run cleaning", description=__doc__)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--sets", default=",".join(COMMAND_SETS))
    parser.add_argument("--data", type=Path, default=BUILD, help="holds SET.ms; what is missing is simulated")
    parser.add_argument("--resume", action="store_true", help="keep the rounds of the last run")
    arguments = parser.parse_args()

    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    results = json.loads(RESULTS.read_text()) if arguments.resume and RESULTS.exists() else {}
    for name in arguments.sets.split(","):
        case = Case(name, arguments.data.resolve())
        for method in METHODS:
            while len(rounds := results.get(key := f"`{name}`, {method}", [])) < arguments.repeats:
                print(f"{key}: round {len(rounds) + 1}", flush=True)
                results[key] = [*rounds, measure(case, method, rounds)]
                RESULTS.write_text(json.dumps(results, indent=1))
    blocks = {"speed": markdown(speed(results)), "field": markdown(field())}
    fill(ROOT / "docs" / "cleaning.md", blocks, describe_machine())


if __name__ == "__main__":
    main()
