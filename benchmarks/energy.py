#!/usr/bin/env python3
"""Compares the ring, MPI_Reduce and NCCL in seconds, CPU seconds and joules, over ranks and nodes.

At each point of the sweep it runs `skyfold bench reduce --energy`, and then whole imaging runs in turn. It
writes PREFIX.json, and PREFIX.png if Matplotlib is there. Run it once, inside an allocation of whole nodes:

    benchmarks/energy.py --nodes 1,2,4 --ranks-per-node 16,64 -- obs.ms --size 8192 --scale 1asec
"""

from __future__ import annotations

import argparse
import itertools
import json
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

Json = dict[str, Any]

# --reduce and --waiting. The first is the baseline.
MODES = [("mpi", "spin"), ("mpi", "sleep"), ("ring", "spin"), ("ring", "sleep"), ("auto", "sleep")]
NCCL = ("nccl", "sleep")
MEASURES = {
    "seconds": "time",
    "cpu_seconds": "CPU seconds",
    "total": "energy",
    "package": "package",
    "dram": "DRAM",
}


def parse_arguments() -> argparse.Namespace:
    def counts(text: str) -> list[int]:
        return [int(word) for word in text.split(",")]

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    add = parser.add_argument
    add("--skyfold", default="skyfold", help="the program (default: the one on PATH)")
    add("--nodes", type=counts, default=[1], metavar="LIST", help="default: 1")
    add("--ranks-per-node", type=counts, default=[2], metavar="LIST", help="default: 2")
    add(
        "--launcher",
        default="mpirun -n {ranks} --map-by ppr:{ranks_per_node}:node --bind-to core",
        help="a command, with {nodes}, {ranks} and {ranks_per_node} filled in\n(default: %(default)s)",
    )
    add("--size", default="32M", help="of the array that bench reduce sums (default: %(default)s)")
    add("--seconds", type=float, default=10, help="to meter each variant for, at least (default: 10)")
    add("--runs", type=int, default=3, help="of each kind of imaging, at least (default: 3)")
    add("--output", default="energy", metavar="PREFIX", help="default: %(default)s")
    add("image", nargs="*", help="after --, the inputs and options of skyfold image; none to skip imaging")
    return parser.parse_args()


def run(command: list[str], report: Path) -> Json:
    """Runs a command that writes `report`, and passes on its standard error."""
    subprocess.run([*command, str(report), "--quiet"], stdin=subprocess.DEVNULL, check=True)
    result: Json = json.loads(report.read_text())
    report.unlink()
    return result


def cost_of_call(row: Json) -> Json:
    if metered := row["energy"]:
        return {key: metered[key] for key in ("seconds", "cpu_seconds", "joules_per_gib", "resolved")} | dict(
            metered["joules"]
        )
    return {"seconds": row["seconds"]["median"], "cpu_seconds": row["cpu_seconds"]}


def cost_of_run(report: Json, stage: str | None) -> Json:
    """Of a whole run or one stage. Where there are joules, the seconds are those in which they were used."""
    cost = {"seconds": report["seconds"][stage or "total"]}
    if not stage:
        cost["cpu_seconds"] = report["cpu_seconds"]
    energy = report["energy"]
    if figures := energy and (energy["stages"].get(stage) if stage else energy):
        cost |= {"seconds": figures["seconds"], "total": figures["joules"], "resolved": figures["resolved"]}
        for name, domain in figures["domains"].items():
            if (kind := energy["domains"][name]["kind"]) in ("package", "dram", "gpu"):
                cost[kind] = cost.get(kind, 0) + domain["joules"]
    return cost


def mean_of(costs: list[Json]) -> Json:
    """Keeps only what all have."""
    columns = {key: [cost[key] for cost in costs] for key in costs[0] if all(key in cost for cost in costs)}
    return {
        key: all(values) if key == "resolved" else sum(values) / len(values)
        for key, values in columns.items()
    }


def with_ratios(costs: dict[str, Json]) -> Json:
    """Adds to each variant's costs how many times smaller they are than the first one's."""
    first = next(iter(costs.values()))
    return {
        name: cost
        | {"ratios": {key: first[key] / cost[key] for key in MEASURES if first.get(key) and cost.get(key)}}
        for name, cost in costs.items()
    }


def image_in_turn(start: list[str], arguments: argparse.Namespace, folder: Path) -> dict[str, list[Json]]:
    def image(reduce: str, waiting: str) -> Json:
        options = ["--reduce", reduce, "--waiting", waiting, "--name", str(folder / "image"), "--energy"]
        return run([*start, "image", *arguments.image, *options, "--report"], folder / "report.json")

    def enough(runs: list[Json]) -> bool:
        seconds = sum(run["seconds"]["total"] for run in runs)
        return len(runs) >= max(arguments.runs, 1) and seconds >= arguments.seconds

    image(*MODES[0])  # brings the input into the page cache
    modes = list(MODES)
    try:
        image(*NCCL)
        modes.append(NCCL)
    except subprocess.CalledProcessError:
        print("NCCL cannot run here, and is left out", file=sys.stderr)

    reports: dict[str, list[Json]] = {", ".join(mode): [] for mode in modes}
    while not all(map(enough, reports.values())):
        for mode, runs in zip(modes, reports.values(), strict=True):
            runs.append(image(*mode))
    return reports


def compare_runs(reports: dict[str, list[Json]], stage: str | None) -> Json:
    return with_ratios(
        {name: mean_of([cost_of_run(run, stage) for run in runs]) for name, runs in reports.items()}
    )


def measure_point(arguments: argparse.Namespace, nodes: int, per_node: int, folder: Path) -> Json:
    launcher = arguments.launcher.format(nodes=nodes, ranks=nodes * per_node, ranks_per_node=per_node)
    start = [*shlex.split(launcher), arguments.skyfold]
    options = ["--energy", "--sizes", arguments.size, "--energy-seconds", str(arguments.seconds), "--json"]
    bench = run([*start, "bench", "reduce", *options], folder / "report.json")
    point = {key: bench.get(key) for key in ("nodes", "ranks", "mpi", "binding", "governor", "idle_watts")}
    calls = {row["variant"]: cost_of_call(row) for row in bench["results"]}
    point["comparisons"] = comparisons = {"one reduce": with_ratios(calls)}
    if arguments.image:
        point["imaging_reports"] = reports = image_in_turn(start, arguments, folder)
        comparisons["imaging, reduce stage"] = compare_runs(reports, "reduce")
        comparisons["imaging, whole run"] = compare_runs(reports, None)
    return point


def print_point(point: Json) -> None:
    def cell(value: float | None, style: str) -> str:
        return f"{'-' if value is None else format(value, style):>12}"

    idle = f"{point['idle_watts']['total']:.1f} W" if point["idle_watts"] else "not measured"
    print(f"\n{point['ranks']} ranks on {point['nodes']} nodes; {point['mpi']}; idle power {idle}")
    for title, variants in point["comparisons"].items():
        headings = ["seconds", "joules", *MEASURES.values()]
        print(f"{title:48}times less than the first row, in")
        print(" " * 20 + "".join(f"{heading:>12}" for heading in headings))
        for name, cost in variants.items():
            cells = [cell(cost["seconds"], ".4g"), cell(cost.get("total"), ".4g")]
            cells += [cell(cost["ratios"].get(key), ".2f") for key in MEASURES]
            note = "" if cost.get("resolved", True) else "  too short for the meter"
            print(f"  {name:18}{''.join(cells)}{note}", flush=True)


def plot(points: list[Json], path: str) -> None:
    from matplotlib.figure import Figure  # type: ignore[import-not-found, import-untyped, unused-ignore]

    titles = list(points[0]["comparisons"])
    figure = Figure(figsize=(16, 3.2 * len(titles)), constrained_layout=True)
    figure.suptitle("How many times less than with a spinning MPI_Reduce (higher is better)")
    labels = [f"{point['nodes']} × {point['ranks'] // point['nodes']}" for point in points]
    for title, row in zip(
        titles, figure.subplots(len(titles), len(MEASURES), sharey="row", squeeze=False), strict=True
    ):
        names = list(dict.fromkeys(name for point in points for name in point["comparisons"][title]))
        for (key, label), axes in zip(MEASURES.items(), row, strict=True):
            for name in names:
                ratios = [
                    point["comparisons"][title].get(name, {}).get("ratios", {}).get(key) for point in points
                ]
                if any(ratios):
                    axes.plot([ratio or float("nan") for ratio in ratios], marker="o", label=name)
            if not axes.lines:
                axes.text(0.5, 0.5, "not measured", ha="center", transform=axes.transAxes)
            axes.set(
                title=label, xlabel="nodes × ranks per node", xticks=range(len(points)), xticklabels=labels
            )
        row[0].set_ylabel(title)
        row[0].legend(fontsize="small")
    figure.savefig(path, dpi=110)


def main() -> None:
    arguments = parse_arguments()
    output = Path(arguments.output + ".json")
    points: list[Json] = []
    # Beside the output, which every node can reach.
    with tempfile.TemporaryDirectory(dir=output.parent) as folder:
        for nodes, per_node in itertools.product(arguments.nodes, arguments.ranks_per_node):
            points.append(measure_point(arguments, nodes, per_node, Path(folder)))
            print_point(points[-1])
            draft = Path(folder, "results.json")
            draft.write_text(json.dumps({"schema": 1, "image": arguments.image, "points": points}, indent=2))
            draft.replace(output)
    try:
        plot(points, arguments.output + ".png")
    except ImportError:
        print("no plot, since Matplotlib is not installed", file=sys.stderr)


if __name__ == "__main__":
    try:
        main()
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"energy.py: {error}")
