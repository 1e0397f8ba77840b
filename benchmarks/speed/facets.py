"""Measures a dirty image in 25 facets beside one without, and beside WSClean's, for docs/facets.md."""

import argparse
import os
from pathlib import Path
from statistics import median
from types import SimpleNamespace

import direct
import facetfiles
import numpy as np
from astropy.io import fits
from casacore import tables
from cases import BUILD, ROOT, Array, Case, Row, describe_machine, direct_sum, match_error
from commands import EPSILON, run, skyfold
from tables import Table, each, fill, markdown, mib, ratio

COUNT = 5  # facets a side
PROBED_FACETS, PROBED_PIXELS = [0, 7, 12], 40
# Of each table: time steps and channels a solution, and its mean and spread.
TABLES = {"amplitude": (112, 20, 1, 0.1), "phase": (4, 4, 0, 0.5)}


class Job:
    """A set with its facets and diagonal gains."""

    def __init__(self, case: Case) -> None:
        self.case, self.regions, self.solutions = case, BUILD / "facets.reg", BUILD / "solutions.h5"
        ms = tables.table(str(case.path), ack=False, lockoptions="usernoread")
        antennas = np.column_stack([ms.getcol("ANTENNA1"), ms.getcol("ANTENNA2")])
        self.seen = SimpleNamespace(
            times=ms.getcol("TIME"), frequencies=case.rows.frequencies, antennas=antennas
        )
        field = (case.pixels,) * 2, case.scale, ms.FIELD[0]["PHASE_DIR"][0]
        edges = np.linspace(0, case.pixels, COUNT + 1)
        edges[[0, -1]] += -20, 20
        self.outlines = [
            np.column_stack([edges[[i, i + 1, i + 1, i]], edges[[j, j, j + 1, j + 1]]])
            for j, i in np.ndindex(COUNT, COUNT)
        ]
        self.regions.write_text(facetfiles.region_text(self.outlines, *field))
        self.tables = {f"{title}000": self.solve(title, ms.ANTENNA.getcol("NAME")) for title in TABLES}
        directions = facetfiles.on_sky(np.mean(self.outlines, axis=1), *field)
        facetfiles.write_h5parm(self.solutions, self.tables, weight="f4", directions=directions)
        self.probes, self.truth = map(np.concatenate, zip(*map(self.probe, PROBED_FACETS), strict=True))

    def solve(self, title: str, antennas: list[str]) -> facetfiles.Table:
        steps, channels, mean, spread = TABLES[title]
        times, frequencies = np.unique(self.seen.times), self.seen.frequencies
        axes = {
            "time": [
                part.mean() for part in np.split(times[: len(times) // steps * steps], len(times) // steps)
            ],
            "freq": frequencies.reshape(-1, channels).mean(axis=1),
            "ant": antennas,
            "dir": [f"[P{k}]" for k in range(COUNT**2)],
            "pol": ["XX", "YY"],
        }
        shape = [len(values) for values in axes.values()]
        return facetfiles.Table(
            title, axes, np.random.default_rng(steps).normal(mean, spread, shape), np.ones(shape)
        )

    def probe(self, facet: int) -> tuple[Array, Array]:
        """Pixels well inside a facet, as (row, column), and the direct sum there."""
        rows, (low, _, high, _) = self.case.rows, self.outlines[facet][:, ::-1]
        pixels = np.random.default_rng(facet).integers(low + 40, high - 40, (PROBED_PIXELS, 2))
        gains = facetfiles.gains(self.seen, self.tables, facet).mean(axis=-1)
        power = np.average(np.square(np.abs(gains)), weights=rows.weights)
        samples = direct.Samples.of_rows(rows.uvw, rows.frequencies, gains.conj() * rows.values, rows.weights)
        return pixels, direct_sum(samples, self.case.directions(tuple(pixels.T))) / np.sqrt(power)

    def run(self, words: list[object]) -> Row:
        def inspect(folder: Path) -> Row:
            found = fits.getdata(folder / "out-dirty.fits").squeeze()[tuple(self.probes.T)]
            return {"error": direct.relative_error(found, self.truth)}

        return run(self.case, words, check=False, inspect=inspect)


def table(rounds: list[Row]) -> Table:
    yield ["Run", "Time", "Over Skyfold's in facets", "Peak memory", "Error"]
    ours = each([runs["Skyfold in facets"] for runs in rounds], "wall")
    for name in rounds[0]:
        runs = [runs[name] for runs in rounds]
        times, peak = each(runs, "wall"), mib(max(each(runs, "peak_bytes")))
        yield [name, f"{median(times):.2f} s", f"{ratio(times, ours):.2f}", peak, f"{runs[0]['error']:.1e}"]


def main() -> None:
    parser = argparse.ArgumentParser(prog="benchmarks/speed/run facets", description=__doc__)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--data", type=Path, default=BUILD, help="holds lofar.ms, which is else simulated")
    arguments = parser.parse_args()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    case = Case("lofar", arguments.data.resolve())
    job = Job(case)
    peer: list[object] = ["wsclean", "-use-wgridder", "-no-small-inversion", "-j", 2, "-parallel-gridding", 2]
    peer += ["-size", case.pixels, case.pixels, "-scale", case.angle, "-weight", "natural", "-name", "out"]
    peer += ["-facet-regions", job.regions, "-apply-facet-solutions", job.solutions, ",".join(job.tables)]
    peer += ["-reorder", "-temp-dir", ".", case.path]
    plain = skyfold(case, "--threads", 2, "--weight", "natural")
    ours = [*plain, "--facets", job.regions, "--solutions", job.solutions]

    rounds: list[Row] = []
    for _ in range(arguments.repeats):
        theirs = job.run(peer)
        # This also fills the page cache again.
        epsilon = match_error(lambda e: job.run([*ours, "--epsilon", e])["error"], EPSILON, theirs["error"])
        without = run(case, [*plain, "--epsilon", epsilon], weighting="natural")
        within = job.run([*ours, "--epsilon", epsilon])
        rounds.append(
            {"Skyfold without facets": without, "Skyfold in facets": within, "WSClean in facets": theirs}
        )
        print(epsilon, [run["wall"] for run in rounds[-1].values()], flush=True)
    fill(ROOT / "docs" / "facets.md", {"facets": markdown(table(rounds))}, describe_machine())


if __name__ == "__main__":
    main()
