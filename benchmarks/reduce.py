#!/usr/bin/env python3
"""Runs `skyfold bench reduce` against an MPI library at its best, and plots what it writes.

    benchmarks/reduce.py node BUILD OUT.json    two ranks of this machine, with the preload library
    benchmarks/reduce.py hosts BUILD OUT.json   2 and 4 pretend hosts on links of 1 Gbit/s
    benchmarks/reduce.py plot OUT.png RESULTS.json...

The first two time MPI_Reduce under each of the library's settings below, and then compare at each size under
the setting that did best there. `plot` also takes the files of `skyfold bench reduce --json`.
"""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
KIB, MIB = 1 << 10, 1 << 20
NODE_SIZES = [128 * KIB << 2 * step for step in range(7)]
LARGEST_TUNED = 32 * MIB  # beyond the caches, the best setting no longer changes

Settings = dict[str, str]
Report = dict[str, Any]


def tuned(algorithm: int, segment: int = 0, **others: str) -> Settings:
    return {
        "OMPI_MCA_coll_tuned_use_dynamic_rules": "1",
        "OMPI_MCA_coll_tuned_reduce_algorithm": str(algorithm),
        "OMPI_MCA_coll_tuned_reduce_algorithm_segmentsize": str(segment),
    } | {f"OMPI_MCA_{name}": value for name, value in others.items()}


def release_gather(buffer: int) -> Settings:
    return {
        "MPIR_CVAR_REDUCE_POSIX_INTRA_ALGORITHM": "release_gather",
        "MPIR_CVAR_REDUCE_INTRANODE_BUFFER_TOTAL_SIZE": str(buffer),
        "MPIR_CVAR_POSIX_NUM_COLLS_THRESHOLD": "0",
    }


def generic(algorithm: str) -> Settings:
    return {"MPIR_CVAR_REDUCE_DEVICE_COLLECTIVE": "0", "MPIR_CVAR_REDUCE_INTRA_ALGORITHM": algorithm}


NODE_SETTINGS: dict[str, dict[str, Settings]] = {
    "Open MPI": {
        "default": {},
        "linear": tuned(1),
        "pipeline 128K": tuned(3, 128 * KIB),
        "pipeline 512K": tuned(3, 512 * KIB),
        "pipeline 32K eager": tuned(3, 32000, btl_vader_eager_limit="32768", btl_sm_eager_limit="32768"),
        "Rabenseifner": tuned(7),
        "coll/sm": {"OMPI_MCA_coll_sm_priority": "100", "OMPI_MCA_coll_sm_fragment_size": "65536"},
    },
    "MPICH": {
        "default": {},
        "binomial": generic("binomial"),
        "reduce_scatter_gather": generic("reduce_scatter_gather"),
        "release_gather 128K": release_gather(128 * KIB),
        "release_gather 1M": release_gather(MIB),
    },
}
HOST_SETTINGS: dict[str, dict[str, Settings]] = {
    "Open MPI": {"default": {}, "pipeline 32K": tuned(3, 32 * KIB), "Rabenseifner": tuned(7)},
    "MPICH": {"default": {}, "reduce_scatter_gather": generic("reduce_scatter_gather")},
}
COMMON = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_pml": "ob1",
    # MPI's temporary arrays stay mapped between calls, on huge pages, instead of being faulted in by each.
    "GLIBC_TUNABLES": ":".join(
        f"glibc.malloc.{setting}" for setting in ("mmap_max=0", "trim_threshold=0x100000000", "hugetlb=1")
    ),
}


class Bench:
    def __init__(self, build: Path) -> None:
        self.build = build.resolve()
        self.mpirun = (build / "config" / "mpirun.txt").read_text().strip()
        version = subprocess.run([self.mpirun, "--version"], capture_output=True, text=True, check=True)
        self.library = "MPICH" if "HYDRA" in version.stdout else "Open MPI"

    def run(self, launcher: list[str], settings: Settings, sizes: list[int], *options: str) -> Report:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "reduce.json"
            command = [str(self.build / "skyfold"), "bench", "reduce", "--quiet", "--json", str(path)]
            command += ["--sizes", ",".join(map(str, sizes)), *options]
            environment = COMMON | dict(os.environ) | settings | {"MPIRUN": self.mpirun}
            subprocess.run(launcher + command, env=environment, check=True)
            report: Report = json.loads(path.read_text())
        return report

    def at_best(
        self, launcher: list[str], choices: dict[str, Settings], sizes: list[int], variants: str
    ) -> Report:
        """MPI's best is where it does best against the ring in the same run, since machines drift."""
        ratios: dict[int, dict[str, float]] = {}
        tuned_sizes = [size for size in sizes if size <= LARGEST_TUNED]
        ours = variants.split(",")[0]
        for name, settings in choices.items():
            trial = self.run(launcher, settings, tuned_sizes, "--variants", ours, "--seconds", "0.1")
            for row in by_variant(trial)[ours]:
                ratios.setdefault(row["bytes"], {})[name] = row["speed_up"]
        found = {size: ratios[min(size, tuned_sizes[-1])] for size in sizes}
        best = {size: min(found[size], key=found[size].__getitem__) for size in sizes}

        rows, bandwidth = [], 0.0
        for name in dict.fromkeys(best.values()):
            report = self.run(
                launcher, choices[name], [s for s in sizes if best[s] == name], "--variants", variants
            )
            rows += [row | {"mpi_setting": name} for row in report["results"]]
            bandwidth = max(bandwidth, report["memory_bytes_per_second"] or 0)
        rows.sort(key=lambda row: row["bytes"])
        return report | {"results": rows, "memory_bytes_per_second": bandwidth, "tuning": ratios}


def by_variant(report: Report) -> dict[str, list[Report]]:
    variants: dict[str, list[Report]] = {}
    for row in report["results"]:
        variants.setdefault(row["variant"], []).append(row)
    return variants


def title(report: Report) -> str:
    zeros = f", {report['zeros']:.0%} zeros" if report["zeros"] else ""
    return f"{' '.join(report['mpi'].split())}: {report['ranks']} ranks, {report['nodes']} node(s){zeros}"


def show(report: Report) -> None:
    print(title(report))
    variants = by_variant(report)
    for row in variants.pop("mpi"):
        print(
            f"  {row['bytes'] // KIB:7} KiB  {1e6 * row['seconds']['median']:9.1f} us  {row['mpi_setting']}"
        )
    for name, rows in variants.items():
        ratios = [row["speed_up"] for row in rows]
        listed = " ".join(f"{ratio:5.2f}" for ratio in ratios)
        print(f"  {name:8} {listed}   geometric mean {statistics.geometric_mean(ratios):.2f}")
        if report["memory_bytes_per_second"]:
            rates = [(report["ranks"] + 1) * row["bytes"] / row["seconds"]["median"] for row in rows]
            shares = " ".join(f"{rate / report['memory_bytes_per_second']:5.0%}" for rate in rates)
            print(f"  {'':8} {shares}   of {report['memory_bytes_per_second'] / 1e9:.1f} GB/s")


def summarise(reports: list[Report]) -> None:
    for name in ("window", "preload"):
        runs = [[row["speed_up"] for row in by_variant(report)[name]] for report in reports]
        medians = [statistics.median(column) for column in zip(*runs, strict=True)]
        for label, ratios in (("median", medians), ("worst run", min(runs, key=statistics.geometric_mean))):
            cells = (f"{ratio:.2f}" for ratio in (*ratios, statistics.geometric_mean(ratios)))
            print(f"| {name} | {label} | {' | '.join(cells)} |")
        print(f"the least of {name} at any size: {min(map(min, runs)):.2f}")


def in_node(bench: Bench) -> Report:
    preload = f"LD_PRELOAD={bench.build / 'numa' / 'pmpi' / 'libskyfold-pmpi.so'}"
    launcher = [bench.mpirun, "-n", "2", "--bind-to", "core", "env", "OMPI_MCA_btl=self,vader", preload]
    return bench.at_best(launcher, NODE_SETTINGS[bench.library], NODE_SIZES, "window,preload")


def between_hosts(bench: Bench) -> list[Report]:
    reports = []
    for hosts in ("2", "4"):
        launcher = [str(ROOT / "tests" / "test-hosts"), "--hosts", hosts, "--rate", "1gbit", "--"]
        sizes, options = [MIB, 8 * MIB], ["--variants", "private", "--zeros", "0.9"]
        dense = bench.at_best(launcher, HOST_SETTINGS[bench.library], sizes, "private")
        best = dense["results"][-1]["mpi_setting"]
        sparse = bench.run(launcher, HOST_SETTINGS[bench.library][best], sizes, *options)
        reports += [dense, sparse | {"results": [row | {"mpi_setting": best} for row in sparse["results"]]}]
    return reports


def plot(output: Path, files: list[Path]) -> None:
    from matplotlib.figure import Figure

    loaded = [json.loads(file.read_text()) for file in files]
    reports = [report for item in loaded for report in (item if isinstance(item, list) else [item])]
    figure = Figure(figsize=(4.5 * len(reports), 3.6), layout="constrained")
    for index, report in enumerate(reports):
        axes = figure.add_subplot(1, len(reports), index + 1, sharey=figure.axes[0] if index else None)
        variants = by_variant(report)
        baseline = [row["seconds"]["median"] for row in variants["mpi"]]
        for name, rows in variants.items():
            sizes = [row["bytes"] for row in rows]
            low, middle, high = (
                [mpi / row["seconds"][key] for mpi, row in zip(baseline, rows, strict=True)]
                for key in ("upper_quartile", "median", "lower_quartile")
            )
            axes.plot(sizes, middle, marker="o", label=name)
            axes.fill_between(sizes, low, high, alpha=0.2)
        axes.set_xscale("log", base=2)
        axes.set_title(title(report), fontsize="medium")
        axes.set(xlabel="bytes on each rank", ylabel="times as fast as MPI")
        axes.legend()
    figure.axes[0].set_ylim(bottom=0)
    figure.savefig(output, dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("action", choices=["node", "hosts", "plot"])
    parser.add_argument("first", type=Path, metavar="PATH")
    parser.add_argument("rest", type=Path, nargs="+", metavar="PATH")
    parser.add_argument("--runs", type=int, default=1, help="of `node`; it gives their median and the worst")
    arguments = parser.parse_args()
    if arguments.action == "plot":
        plot(arguments.first, arguments.rest)
        return
    bench, is_node = Bench(arguments.first), arguments.action == "node"
    reports = [in_node(bench) for _ in range(arguments.runs)] if is_node else between_hosts(bench)
    for report in reports:
        show(report)
    if is_node:
        summarise(reports)
    arguments.rest[0].write_text(json.dumps(reports, indent=1) + "\n")


if __name__ == "__main__":
    main()
