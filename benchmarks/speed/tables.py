"""Turns results into the tables between the markers of docs/performance.md, and its plots."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from statistics import geometric_mean, median
from typing import Any

import matplotlib.pyplot as plt
import scaling
from cases import COMMAND_SETS, RANK_SETS, ROOT, Row
from commands import MODES

PAGE, IMAGES = ROOT / "docs" / "performance.md", ROOT / "docs" / "images"
STAGES = ["read", "weight", "sort", "grid", "fft", "write"]
SIMD_NAMES = {"avx512": "AVX-512", "avx2": "AVX2", "neon": "NEON"}
KINDS = {"single": "Single precision", "double": "Double precision", "facet": "A corner facet"}
TEST_HOSTS = scaling.Cluster(cores=0.5, link=125e6, shared_cores=True)
LOFAR_CLUSTER = scaling.Cluster(cores=32, link=12.5e9)

Results = dict[str, dict[str, list[Row]]]
Table = Iterator[Sequence[object]]


def ratio(slow: Iterable[float], fast: Iterable[float]) -> float:
    """The median over rounds, so that a drift of the machine's speed cancels."""
    return median(a / b for a, b in zip(slow, fast, strict=True))


def each(runs: list[Row], key: str) -> list[Any]:
    return [run[key] if key in run else run["seconds"][key] for run in runs]


def stage(runs: list[Row], name: str) -> list[float]:
    return [run["seconds"][name] for run in runs]


def mib(count: float) -> str:
    return f"{count / 2**20:.0f} MiB"


def sets_in(row: Row) -> list[str]:
    return [name for name in SIMD_NAMES if name in row["seconds"]]


def races(results: Results, kind: str) -> list[tuple[str, Row]]:
    return [(name, row) for name, part in results["gridders"].items() for row in part if row["kind"] == kind]


def gridders(results: Results) -> Table:
    simds = sets_in(races(results, "single")[0][1])
    yield ["Set", "Function", "ducc0", *map(SIMD_NAMES.get, simds), "ducc0's error", "Ours (epsilon)"]
    for kind, title in KINDS.items():
        rows = races(results, kind)
        gains = [[ratio(row["seconds"]["ducc0"], row["seconds"][simd]) for simd in simds] for _, row in rows]
        if rows:
            means = (f"**{geometric_mean(column):.1f}×**" for column in zip(*gains, strict=True))
            yield [f"**{title}**", "geometric mean", "", *means, "", ""]
        for (name, row), own in zip(rows, gains, strict=True):
            seconds, errors = row["seconds"], row["errors"]
            ours = (
                f"{median(seconds[simd]):.2f} s, {gain:.1f}×" for simd, gain in zip(simds, own, strict=True)
            )
            worst = f"{max(errors[simd] for simd in simds):.1e} ({row['epsilon']:.1e})"
            yield [
                name,
                row["function"],
                f"{median(seconds['ducc0']):.1f} s",
                *ours,
                f"{errors['ducc0']:.1e}",
                worst,
            ]


def wsclean(results: Results) -> Table:
    yield ["Set", "WSClean", "Skyfold", "Ratio", "WSClean's error", "Ours (epsilon)"]
    for name, [row] in results["wsclean"].items():
        peer, ours = row["WSClean"], row["Skyfold"]
        cells = (
            f"{median(each(runs, 'wall')):.1f} s, {mib(max(each(runs, 'peak_bytes')))}"
            for runs in (peer, ours)
        )
        errors = f"{peer[0]['error']:.1e}", f"{ours[0]['error']:.1e} ({row['epsilon']:.1e})"
        yield [name, *cells, f"**{ratio(each(peer, 'wall'), each(ours, 'wall')):.1f}×**", *errors]


def profile(results: Results) -> Table:
    yield ["Set", "Samples left", "Grid", "Support", "Slabs a tower", "Total", *STAGES]
    for name, [row] in results["profile"].items():
        runs, grid = row["runs"], row["runs"][0]["grid"]
        yield [
            name,
            f"{grid['samples'] / runs[0]['samples']:.0%}",
            f"{grid['width']}² × {grid['planes']}",
            f"{grid['support_uv']}² × {grid['support_w']}",
            grid["tower_slabs"],
            f"{median(stage(runs, 'total')):.2f} s",
            *(f"{ratio(stage(runs, key), stage(runs, 'total')):.0%}" for key in STAGES),
        ]


def ranks(results: Results) -> Table:
    yield [
        "Set",
        "2 threads",
        "2 ranks, `auto`",
        "Over 1 thread",
        "Its reduce",
        "Reduce of `ring`",
        "Reduce of `mpi`",
        "Ratio",
        "Of the least times",
    ]
    for name, [row] in results["ranks"].items():
        totals = (f"{median(stage(row[key], 'total')):.2f} s" for key in ("2 threads", "auto"))
        gain = ratio(stage(row["1 thread"], "total"), stage(row["auto"], "total"))
        share = ratio(stage(row["auto"], "reduce"), stage(row["auto"], "total"))
        ring, mpi = (stage(row[mode], "reduce") for mode in ("ring", "mpi"))
        yield [
            name,
            *totals,
            f"{gain:.2f}×",
            f"{share:.1%}",
            f"{median(ring):.3f} s",
            f"{median(mpi):.3f} s",
            f"{ratio(mpi, ring):.1f}×",
            f"{min(mpi) / min(ring):.1f}×",
        ]


def rates_of(results: Results, name: str) -> scaling.Rates:
    runs = results["ranks"][name][0]["1 thread"]
    return scaling.Rates.measured(
        {key: median(stage(runs, key)) for key in STAGES}, results["scaling"][name][0]
    )


def hosts(results: Results) -> Table:
    yield ["Set", "Mode", "Time", "Sent", "Modelled time", "Modelled traffic"]
    for name, [row] in results["hosts"].items():
        for mode in MODES:
            used = row[mode][0]["reduce"]
            seconds, sent = scaling.predict(
                results["scaling"][name][1], used, rates_of(results, name), TEST_HOSTS
            )
            measured = (
                f"{median(stage(row[mode], 'total')):.1f} s",
                mib(median(each(row[mode], "sent_bytes"))),
            )
            yield [
                name,
                f"`{mode}`" + (f" ({used})" if mode != used else ""),
                *measured,
                f"{seconds:.1f} s",
                mib(sent),
            ]


def memory(results: Results) -> Table:
    yield ["Run", "Time", "Peak memory", "Error"]
    labels = {
        "unbounded": "`large`",
        "750M": "`large --memory 750M`",
        "16384": "`large` at 16384 pixels a side",
    }
    for key, runs in results["memory"]["large"][0].items():
        error = f"{runs[0]['error']:.1e}" if "error" in runs[0] else "not measured"
        yield [
            labels[key],
            f"{median(stage(runs, 'total')):.1f} s",
            mib(max(each(runs, "peak_bytes"))),
            error,
        ]


def model(results: Results) -> Table:
    yield ["Nodes", *(f"`{mode}`, modelled" for mode in scaling.MODES)]
    for work in (work for work in results["scaling"]["large"] if work["job"] == "lofar"):
        predictions = (
            scaling.predict(work, mode, rates_of(results, "large"), LOFAR_CLUSTER) for mode in scaling.MODES
        )
        yield [work["nodes"], *(f"{seconds:.1f} s, {sent / 1e9:.0f} GB" for seconds, sent in predictions)]


def plot_gridders(results: Results) -> None:
    kinds = [kind for kind in KINDS if races(results, kind)]
    heights = [len(races(results, kind)) for kind in kinds]
    figure, panels = plt.subplots(
        len(kinds), figsize=(8, 7), sharex=True, squeeze=False, height_ratios=heights, layout="constrained"
    )
    for panel, kind in zip(panels[:, 0], kinds, strict=True):
        rows = races(results, kind)
        simds = sets_in(rows[0][1])
        for place, simd in enumerate(simds):
            ratios = [ratio(row["seconds"]["ducc0"], row["seconds"][simd]) for _, row in rows]
            offset = 0.42 * (place - (len(simds) - 1) / 2)
            bars = panel.barh([i + offset for i in range(len(rows))], ratios, 0.4, label=SIMD_NAMES[simd])
            panel.bar_label(bars, fmt="%.1f", fontsize=7, padding=2)
        panel.axvline(1, color="black", linewidth=1)
        panel.set_yticks(range(len(rows)), [f"{name}, {row['function']}" for name, row in rows], fontsize=8)
        panel.set_ylim(len(rows) - 0.5, -0.5)
        panel.set_title(KINDS[kind], fontsize=10, loc="left")
        panel.spines[["top", "right"]].set_visible(False)
    panels[-1, 0].set_xlabel("times as fast as ducc0, on 2 threads")
    panels[0, 0].legend(frameon=False)
    figure.savefig(IMAGES / "gridders.png", dpi=100)


TABLES: list[tuple[Callable[[Results], Table], set[str]]] = [
    (gridders, {"gridders"}),
    (wsclean, {"wsclean"}),
    (profile, {"profile"}),
    (ranks, {"ranks"}),
    (hosts, {"hosts", "ranks", "scaling"}),
    (memory, {"memory"}),
    (model, {"ranks", "scaling"}),
]


def markdown(table: Table) -> str:
    header, *rows = table
    return "\n".join(
        "| " + " | ".join(map(str, row)) + " |" for row in (header, ["---"] * len(header), *rows)
    )


def fill(path: Path, blocks: dict[str, str], machine: str, marker: str = "machine") -> None:
    page = path.read_text()
    for name, text in (blocks | {marker: f"Measured on: {machine}."}).items():
        before, _, after = re.split(
            rf"(?<=<!-- {name} -->\n)(.*?)(?=<!-- end -->)", page, maxsplit=1, flags=re.S
        )
        page = f"{before}{text}\n{after}"
        print(text, end="\n\n")
    path.write_text(page)


def write(results: Results, machine: str) -> None:
    """Rewrites each table whose parts are measured on all the sets that any part has."""
    sets = {name for part in results.values() for name in part}
    whole = {
        name
        for name, part in results.items()
        if set(part) in (sets, sets & {*COMMAND_SETS}, sets & {*RANK_SETS}) or name == "memory"
    }
    blocks = {
        table.__name__: markdown(table(results))
        for table, parts in TABLES
        if parts <= whole and (table != model or "large" in sets)
    }
    of_ranks: dict[str, str] = {
        name: blocks.pop(name) for name in ("ranks", "hosts", "model") if name in blocks
    }
    for marker, group in (("machine", blocks), ("machine of ranks", of_ranks)):
        if group:
            fill(PAGE, group, machine, marker)
    if "gridders" in whole:
        plot_gridders(results)
