"""Measures the parts that are named, or all, and rewrites the tables of docs/performance.md."""

import argparse
import importlib.metadata
import json
import os
from pathlib import Path

import commands
import gridders
import scaling
import tables
from cases import BUILD, COMMAND_SETS, GEOMETRY, RANK_SETS, Case, describe_machine

PARTS = {
    "gridders": gridders.gridders,
    "profile": commands.profile,
    "wsclean": commands.wsclean,
    "ranks": commands.ranks,
    "hosts": commands.hosts,
    "memory": commands.memory,
    "scaling": scaling.count,
}
SETS = {"wsclean": COMMAND_SETS, "memory": ["large"]} | dict.fromkeys(
    ["ranks", "hosts", "scaling"], RANK_SETS
)
RESULTS = BUILD / "results.json"


def main() -> None:
    parser = argparse.ArgumentParser(prog="benchmarks/speed/run", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS)}, or tables for none")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--sets", default=",".join(GEOMETRY))
    parser.add_argument("--data", type=Path, default=BUILD, help="holds SET.ms; what is missing is simulated")
    arguments = parser.parse_args()
    if unknown := {*arguments.parts, *arguments.sets.split(",")} - {*PARTS, *GEOMETRY, "tables"}:
        parser.error(f"no such part or set: {', '.join(unknown)}")

    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    results = json.loads(RESULTS.read_text()) if RESULTS.exists() else {}
    for name in arguments.sets.split(","):
        case = Case(name, arguments.data.resolve())
        for part in (part for part in arguments.parts or PARTS if part in PARTS):
            if name not in SETS.get(part, GEOMETRY):
                continue
            print(f"{part} on {name}", flush=True)
            if rows := list(PARTS[part](case, arguments.repeats)):
                results.setdefault(part, {})[name] = rows
                RESULTS.write_text(json.dumps(results, indent=1))
    tables.write(results, f"{describe_machine()}, ducc0 {importlib.metadata.version('ducc0')}")


if __name__ == "__main__":
    main()
