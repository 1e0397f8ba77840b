"""Gridding beside ducc0, and the reduce beside MPI_Reduce, on 1, 2, 4... of all cores, and then of all nodes.

Run it outside the launcher, on a node like the others, in a checkout that all of them see. Inside a Slurm
allocation it needs no options. It writes sweep.md, sweep.png and sweep.json.
"""

import argparse
import json
import os
import shlex
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import geometric_mean, median

import commands
import ducc0.wgridder
import matplotlib.pyplot as plt
import skyfold
from cases import BUILD, GEOMETRY, SKYFOLD, Case, Row, describe_machine, match_error
from gridders import EPSILONS, Job
from tables import Table, markdown, ratio

SRUN = "srun --nodes={nodes} --ntasks={ranks} --ntasks-per-node={per_node} --cpu-bind=cores"
MPIRUN = "mpirun -n {ranks} --map-by ppr:{per_node}:node --bind-to core"
PLAN_STAGES = ["sort", "grid", "reduce", "fft"]
REDUCE_SIZES = "1M,8M,64M"
GRIDDERS = {"ducc0": "ducc0", "threads": "Threads", "auto": "Ranks", "mpi": "Ranks, `--reduce mpi`"}
BUFFERS = {"window": "Reduce in the window", "private": "Reduce of private arrays"}


def doubling(last: int) -> Iterator[int]:
    yield from (1 << step for step in range((last - 1).bit_length()))
    yield last


def count_cores() -> int:
    """Those that this process may use, without their hardware threads."""
    cpus = Path("/sys/devices/system/cpu")
    return len(
        {(cpus / f"cpu{cpu}/topology/thread_siblings_list").read_text() for cpu in os.sched_getaffinity(0)}
    )


def grid_on_ranks(job: Job, launcher: list[str], mode: str) -> tuple[float, float]:
    """As Job.run(). The seconds are of the stages that vis2dirty has too, each on its slowest rank."""
    options = ["--weight", "natural", "--epsilon", job.matched, "--threads", 1, "--reduce", mode]
    result = commands.run(job.case, [*launcher, *commands.skyfold(job.case, *options)], weighting="natural")
    return sum(result["seconds"][stage] for stage in PLAN_STAGES), result["error"]


def reduce_on_ranks(launcher: list[str]) -> dict[str, float]:
    """Times as fast as MPI_Reduce, by variant."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "reduce.json"
        options = ["--quiet", "--sizes", REDUCE_SIZES, "--variants", ",".join(BUFFERS), "--json", str(path)]
        command = [*launcher, str(SKYFOLD), "bench", "reduce", *options]
        subprocess.run(command, env=commands.MPI_SETTINGS | dict(os.environ), check=True)
        rows = json.loads(path.read_text())["results"]
    return {
        name: geometric_mean(row["speed_up"] for row in rows if row["variant"] == name) for name in BUFFERS
    }


def measure(job: Job, template: str, nodes: int, per_node: int, repeats: int) -> Row:
    ranks, job.threads = nodes * per_node, per_node
    launcher = shlex.split(template.format(nodes=nodes, ranks=ranks, per_node=per_node))
    ways: dict[str, Callable[[], tuple[float, float]]] = (
        {"threads": lambda: job.run(skyfold, job.matched)} if nodes == 1 else {}
    )
    ways |= {mode: partial(grid_on_ranks, job, launcher, mode) for mode in ("auto", "mpi") if ranks > 1}

    def worst_error(epsilon: float) -> float:
        job.matched = epsilon
        return max(way()[1] for way in ways.values())

    def peer() -> tuple[float, float]:
        return job.run(ducc0.wgridder, EPSILONS["single"])

    job.matched = match_error(worst_error, EPSILONS["single"], peer()[1])
    rounds = [
        {name: way()[0] for name, way in ({"ducc0": peer} | ways).items()}
        | (reduce_on_ranks(launcher) if ranks > 1 else {})
        for _ in range(repeats)
    ]
    return {"nodes": nodes, "cores": ranks} | {key: [results[key] for results in rounds] for key in rounds[0]}


def table(rows: list[Row]) -> Table:
    yield ["Nodes", "Cores", "ducc0, on one node", *list(GRIDDERS.values())[1:], *BUFFERS.values()]
    for row in rows:
        gridders = (
            f"{median(row[key]):.2f} s, {ratio(row['ducc0'], row[key]):.1f}×" if key in row else ""
            for key in list(GRIDDERS)[1:]
        )
        reduces = (f"{median(row[key]):.2f}×" if key in row else "" for key in BUFFERS)
        yield [row["nodes"], row["cores"], f"{median(row['ducc0']):.2f} s", *gridders, *reduces]


def plot(rows: list[Row], path: Path) -> None:
    figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.6), sharex=True, layout="constrained")
    for panel, names in ((left, GRIDDERS), (right, BUFFERS)):
        for key, name in names.items():
            shown = [row for row in rows if key in row and (key != "ducc0" or row["nodes"] == 1)]
            cores, medians = [row["cores"] for row in shown], [median(row[key]) for row in shown]
            panel.plot(cores, medians, marker="o", label=name.replace("`", ""))
        panel.set_xscale("log", base=2)
        panel.set_xticks([row["cores"] for row in rows], [row["cores"] for row in rows])
        panel.set_xlabel("cores")
        panel.legend(frameon=False)
    left.set(yscale="log", ylabel="seconds to grid and transform")
    left.yaxis.set_major_formatter("{x:g}")
    left.yaxis.set_minor_formatter("{x:g}")
    right.axhline(1, color="black", linewidth=1)
    right.set(ylabel="times as fast as MPI_Reduce", ylim=(0, None))
    figure.savefig(path, dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(prog="benchmarks/speed/run sweep", description=__doc__)
    launcher = SRUN if "SLURM_JOB_ID" in os.environ else MPIRUN
    parser.add_argument("--nodes", type=int, default=int(os.environ.get("SLURM_JOB_NUM_NODES", "1")))
    parser.add_argument("--cores", type=int, default=count_cores(), help="of each node")
    parser.add_argument("--launcher", default=launcher, help="by default: %(default)s")
    parser.add_argument("--set", choices=GEOMETRY, default="survey")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--data", type=Path, default=BUILD, help="holds SET.ms, or gets a simulated one")
    parser.add_argument("--output", type=Path, default=BUILD, help="a folder")
    arguments = parser.parse_args()
    if min(arguments.nodes, arguments.cores, arguments.repeats) < 1:
        parser.error("nodes, cores and repeats must be 1 or more")
    arguments.output.mkdir(parents=True, exist_ok=True)
    tempfile.tempdir = str(BUILD)  # the ranks' working folder

    job = Job(Case(arguments.set, arguments.data.resolve()), "vis2dirty", "single")
    shapes = [(1, cores) for cores in doubling(arguments.cores)]
    shapes += [(nodes, arguments.cores) for nodes in doubling(arguments.nodes) if nodes > 1]
    rows: list[Row] = []
    for nodes, cores in shapes:
        print(f"{nodes} × {cores} cores", flush=True)
        rows.append(measure(job, arguments.launcher, nodes, cores, arguments.repeats))
        page = f"`{arguments.set}` on {describe_machine()}.\n\n{markdown(table(rows))}\n"
        (arguments.output / "sweep.json").write_text(json.dumps(rows, indent=1))
        (arguments.output / "sweep.md").write_text(page)
    plot(rows, arguments.output / "sweep.png")
    print(f"{page}\nThis and its plot are in {arguments.output}.")


if __name__ == "__main__":
    main()
