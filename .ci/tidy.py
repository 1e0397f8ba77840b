"""Runs clang-tidy on every C and C++ file, or on those named after the build folder."""

import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path


def tidy_command(build: Path) -> list[str]:
    # One command a file, or clang-tidy would check it again for each target that has it.
    text = (build / "compile_commands.json").read_text()
    first = {command["file"]: command for command in reversed(json.loads(text))}
    folder = build / "tidy"
    folder.mkdir(exist_ok=True)
    (folder / "compile_commands.json").write_text(json.dumps(list(first.values())))

    # A file that the build leaves out, such as an example, borrows a neighbour's command, which may lack MPI.
    flags = ["-Wno-unknown-warning-option", *dict.fromkeys(re.findall(r"-isystem/\S+", text))]
    # The analyser's budget for one function: that of its shallow mode, a third of the default.
    flags += ["-Xclang", "-analyzer-config", "-Xclang", "max-nodes=75000"]
    return ["clang-tidy", "--quiet", "-p", str(folder), *(f"--extra-arg={flag}" for flag in flags)]


def check(command: list[str], file: str) -> bool:
    result = subprocess.run([*command, file], capture_output=True, text=True, check=False)
    if result.returncode != 0:
        print(result.stdout + result.stderr, flush=True)
    return result.returncode == 0


def main() -> int:
    command = tidy_command(Path(sys.argv[1]))
    tracked = subprocess.check_output(["git", "ls-files", "*.c", "*.cc", "*.cpp"], text=True).split()
    files = sys.argv[2:] or tracked
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        failures = list(pool.map(partial(check, command), files)).count(False)
    print(f"clang-tidy: {len(files)} files, {failures} with findings")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
