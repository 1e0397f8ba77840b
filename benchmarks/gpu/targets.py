"""Prints a GPU's planned calls beside cuFINUFFT's, cleaning beside the CPU's, and how well auto chooses."""

import argparse
import json
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from cases import BUILD, GEOMETRY, SKYFOLD, SMALL, Case, Row, describe_machine

BACKENDS = ["cpu", "cuda", "auto"]


def run(case: Case, backend: str, *options: str) -> Row:
    """The report, with the whole process's time."""
    with tempfile.TemporaryDirectory() as folder:
        command = [str(SKYFOLD), "image", str(case.path), "--size", str(case.pixels), "--scale", case.angle]
        command += ["--backend", backend, "--quiet", "--report", "r.json", *options]
        start = time.perf_counter()
        subprocess.run(command, cwd=folder, check=True)
        wall = time.perf_counter() - start
        return {"wall": wall, **json.loads(Path(folder, "r.json").read_text())}


def sides(cases: list[Case], repeats: int, *options: str) -> Iterator[list[str]]:
    yield ["Set", *(f"{name} s" for name in BACKENDS), "CPU over GPU", "auto took", "auto over the faster"]
    for case in cases:
        run(case, "cuda", *options)  # fills the page cache
        rounds = [{name: run(case, name, *options) for name in BACKENDS} for _ in range(repeats)]
        seconds = {name: median(one[name]["wall"] for one in rounds) for name in BACKENDS}
        faster = min(BACKENDS[:2], key=seconds.__getitem__)
        gain, loss = (
            median(one[first]["wall"] / one[second]["wall"] for one in rounds)
            for first, second in (("cpu", "cuda"), ("auto", faster))
        )
        times = (f"{seconds[name]:.2f}" for name in BACKENDS)
        yield [case.name, *times, f"{gain:.2f}", rounds[-1]["auto"]["backend"], f"{loss:.2f}"]


def calls(cases: list[Case], repeats: int) -> Iterator[list[str]]:
    import peer  # only this part needs CuPy and cuFINUFFT

    return peer.calls(cases, repeats)


def cleaning(cases: list[Case], repeats: int) -> Iterator[list[str]]:
    return sides(cases, repeats, "--clean")


PARTS = {
    "cleaning": (cleaning, ["lofar"], "3 times as fast as on 16 cores"),
    "auto": (sides, [*SMALL, *GEOMETRY], "at most 1.1 times the faster side"),
    "calls": (calls, ["dense", "survey"], "2e9 samples a second; 1.5 times the peer without w, 3 with"),
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="benchmarks/gpu/run", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--sets", help="in place of each part's own")
    parser.add_argument("--data", type=Path, default=BUILD, help="holds SET.ms; what is missing is simulated")
    arguments = parser.parse_args()
    sets = arguments.sets.split(",") if arguments.sets else []
    if unknown := (set(arguments.parts) - set(PARTS)) | (set(sets) - {*SMALL, *GEOMETRY}):
        parser.error(f"no such part or set: {', '.join(unknown)}")

    cards = subprocess.check_output(["nvidia-smi", "--query-gpu=name", "--format=csv,noheader"], text=True)
    print(f"# {cards.splitlines()[0]}, and {describe_machine()}")
    for part in arguments.parts or PARTS:
        measure, own_sets, target = PARTS[part]
        print(f"\n## {part}\n\nThe target on an H100: {target}.\n")
        cases = [Case(name, arguments.data.resolve()) for name in sets or own_sets]
        for index, cells in enumerate(measure(cases, arguments.repeats)):
            print(
                "| " + " | ".join(cells) + " |" + ("\n|" + " --- |" * len(cells)) * (index == 0), flush=True
            )


if __name__ == "__main__":
    main()
