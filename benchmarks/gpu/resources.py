#!/usr/bin/env python3
"""Prints the registers, shared memory and occupancy of each CUDA kernel, from what the compiler reported."""

import argparse
import re
from dataclasses import dataclass
from pathlib import Path

# Warps and bytes of shared memory on one multiprocessor, and the bytes that the system keeps for each group,
# from the table of compute capabilities in the CUDA C++ Programming Guide.
LIMITS = {
    "sm_75": (32, 64 << 10, 0),
    "sm_80": (64, 164 << 10, 1 << 10),
    "sm_90": (64, 228 << 10, 1 << 10),
    "sm_100": (64, 228 << 10, 1 << 10),
    "sm_120": (48, 100 << 10, 1 << 10),
}
# A multiprocessor has four register files, and hands out registers eight to a thread at a time.
FILES, REGISTERS_IN_FILE, REGISTER_STEP, WARP = 4, 16384, 8, 32
ENTRY = re.compile(
    r"entry function '(\w+)' for '(\w+)'.*?(\d+) bytes stack frame, (\d+) bytes spill stores"
    r".*?Used (\d+) registers([^\n]*)",
    re.DOTALL,
)


@dataclass(frozen=True, order=True)
class Kernel:
    name: str
    target: str
    threads: int
    registers: int
    shared: int
    local: int  # bytes of stack and of spills

    @property
    def occupancy(self) -> float:
        most_warps, most_shared, reserved = LIMITS[self.target]
        warps = self.threads // WARP
        registers = -(-self.registers // REGISTER_STEP) * REGISTER_STEP * WARP
        groups = min(min(most_warps, FILES * (REGISTERS_IN_FILE // registers)) // warps, most_warps // 2)
        return min(groups, most_shared // max(self.shared + reserved, 1)) * warps / most_warps


def read_kernels(build: Path) -> list[Kernel]:
    text = "".join(path.read_text() for path in (build / "gpu").glob("*-resources.txt"))
    threads = dict(re.findall(r"(\w+) runs in groups of (\d+)", text))
    kernels = []
    for name, target, stack, spills, registers, rest in ENTRY.findall(text):
        shared = sum(map(int, re.findall(r"(\d+) bytes smem", rest)))
        kernels.append(
            Kernel(name, target, int(threads[name]), int(registers), shared, int(stack) + int(spills))
        )
    return sorted(kernels)


def table(kernels: list[Kernel], target: str) -> str:
    lines = ["| Kernel | Threads | Registers | Shared bytes | Occupancy |", "| --- | --- | --- | --- | --- |"]
    by_name = {kernel.name: kernel for kernel in kernels if kernel.target == target}
    for name in (name.removesuffix("_single") for name in by_name if name.endswith("_single")):
        single, double = by_name[f"{name}_single"], by_name[f"{name}_double"]
        lines.append(
            f"| `{name}` | {single.threads} | {single.registers} / {double.registers} "
            f"| {single.shared} / {double.shared} | {single.occupancy:.0%} / {double.occupancy:.0%} |"
        )
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("--target", choices=LIMITS, default="sm_90")
    arguments = parser.parse_args()
    print(table(read_kernels(arguments.build), arguments.target))


if __name__ == "__main__":
    main()
