"""Machines to measure: each lays out a tree as the kernel documents it, and says what watts it draws."""

import os
import re
import subprocess
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import pytest

WRAP_SECONDS = 0.5
# Words after those of inside(), with which each host reads the tree that has its name.
OWN_TREE = ["sh", "-c", 'SKYFOLD_SYSFS=$SKYFOLD_SYSFS/$(uname -n) exec "$@"', "sh"]


@dataclass
class Machine:
    counted: dict  # the watts of each domain that belongs in the total
    overlapping: dict = field(default_factory=dict)
    environment: dict = field(default_factory=dict)

    @property
    def domains(self):
        return self.counted | self.overlapping

    @property
    def watts(self):
        return sum(self.counted.values())


def write(folder, **files):
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (folder / name).write_text(f"{text}\n")


def count(watts, unit, wrap=0, text=""):
    """The content of a file that standin_sysfs.c turns into a running counter."""
    return f"@count {watts} {unit} {wrap}{text}"


def zone(root, numbers, name, watts, control="intel-rapl"):
    names = [":".join([control, *map(str, numbers[: depth + 1])]) for depth in range(len(numbers))]
    folder = root.joinpath("devices/virtual/powercap", control, *names)
    highest = int(watts * WRAP_SECONDS * 1e6) or 262143328850
    write(folder, name=name, max_energy_range_uj=highest, energy_uj=count(watts, 1e-6, highest + 1))
    write(root / "class/powercap")
    (root / "class/powercap" / names[-1]).symlink_to(folder)


def chip(root, number, name, **files):
    write(root / f"class/hwmon/hwmon{number}", name=name, **files)


def two_sockets(root):
    for socket, (package, core, dram) in enumerate([(120, 90, 20), (100, 70, 15)]):
        zone(root, [socket], f"package-{socket}", package)
        zone(root, [socket, 0], "core", core)
        zone(root, [socket, 1], "dram", dram)
    zone(root, [0], "package-0", 120, control="intel-rapl-mmio")
    return Machine(
        {"package-0": 120, "package-1": 100, "dram-0": 20, "dram-1": 15}, {"core-0": 90, "core-1": 70}
    )


def intel(root):
    parts = two_sockets(root)
    zone(root, [2], "psys", 310)
    return Machine({"psys": 310}, parts.domains)


def laptop(root):
    """Its psys is wired to less than the package, and its uncore counter is dead."""
    zone(root, [0], "package-0", 28)
    zone(root, [0, 0], "uncore", 0)
    zone(root, [1], "psys", 4)
    chip(root, 0, "BAT0", power1_input=41000000)
    return Machine({"package-0": 28}, {"psys": 4})


def amd_energy(root):
    labels = ["Ecore000", "Ecore001", "Esocket0", "Esocket1"]
    files = {}
    for i, (label, watts) in enumerate(zip(labels, [3, 3, 180, 160], strict=True), 1):
        files |= {f"energy{i}_label": label, f"energy{i}_input": count(watts, 1e-6)}
    chip(root, 2, "amd_energy", **files)
    chip(root, 3, "amdgpu", power1_average=250000000, power1_input=1000000)
    chip(root, 10, "amdgpu", power1_input=90000000)
    chip(root, 11, "amdgpu", power1_average="")
    return Machine({"package-0": 180, "package-1": 160, "amdgpu-0": 250, "amdgpu-1": 90})


def amd_twice(root):
    """powercap shows each socket once for each die, and hwmon shows it again."""
    for i, watts in enumerate([180, 180, 160, 160]):
        zone(root, [i], f"package-{i // 2}-die-{i % 2}", watts)
    return amd_energy(root)


def amd_dies(root):
    """The dies are numbered across the sockets, which alternate, and each "core" counts one core."""
    write(root / "devices/system/cpu", modalias="cpu:type:x86,ven0002fam0019mod0011:feature:,0000,0001")
    for die in range(4):
        zone(root, [die], f"package-{die % 2}-die-{die}", [180, 160][die % 2])
        zone(root, [die, 0], "core", 3)
    return Machine({"package-0": 180, "package-1": 160})


def apu(root):
    zone(root, [0], "package-0", 20)
    chip(root, 0, "amdgpu", power1_input=24000000, in1_label="vddnb")
    return Machine({"amdgpu-0": 24}, {"package-0": 20})


def mi300a(root):
    """An APU with no northbridge voltage."""
    zone(root, [0], "package-0", 480)
    chip(root, 0, "amdgpu", power1_input=500000000)
    write(root / "class/hwmon/hwmon0/device", device="0x74a0")
    return Machine({"amdgpu-0": 500}, {"package-0": 480})


def nvidia(_root):
    return Machine({"gpu-0": 300, "gpu-1": 120}, environment={"STANDIN_NVML": "gpus"})


def grace_sensors(root, socket, **watts):
    for i, (sensor, power) in enumerate(watts.items(), 4 * socket):
        chip(root, i, "power_meter")
        write(
            root / f"class/hwmon/hwmon{i}/device",
            power1_oem_info=f"{sensor} Power Socket {socket}",
            power1_average=power * 10**6,
            power1_average_interval=50,
        )


def grace(root):
    grace_sensors(root, 0, Grace=200, CPU=150, SysIO=10)
    grace_sensors(root, 1, Grace=170, CPU=120, SysIO=9)
    return Machine(
        {"package-0": 200, "package-1": 170}, {"core-0": 150, "core-1": 120, "uncore-0": 10, "uncore-1": 9}
    )


def grace_hopper(root):
    grace_sensors(root, 0, Module=700, Grace=200)
    gpus = nvidia(root)
    return Machine({"module-0": 700}, {"package-0": 200} | gpus.domains, gpus.environment)


def ampere(root):
    for socket in range(2):
        chip(root, socket, "apm_xgene", power1_input=(110 + socket) * 10**6, power2_input=30 * 10**6)
    return Machine({"cpu-0": 110, "io-0": 30, "cpu-1": 111, "io-1": 30})


def ampere_smpro(root):
    rails = {"cpu-0": 110, "io-0": 25, "dimm1-0": 12, "dimm2-0": 13, "rca-0": 19}
    chip(
        root,
        0,
        "smpro_hwmon",
        **{f"power{i}_input": watts * 10**6 for i, watts in enumerate(rails.values(), 1)},
    )
    return Machine(rails)


def cray(root):
    watts = {
        "energy": 2600,
        "cpu_energy": 500,
        "memory_energy": 400,
        "accel0_energy": 600,
        "accel1_energy": 700,
    }
    files = {name: count(power, 1, text=" J 1700000000123456 us") for name, power in watts.items()}
    write(root / "cray/pm_counters", raw_scan_hz=10, power="2600 W 1700000000123456 us", **files)
    return Machine({"node": 2600}, {"cpu": 500, "memory": 400, "accel-0": 600, "accel-1": 700})


def cray_with_other_meters(root):
    cray(root)
    zone(root, [0], "package-0", 480)
    gpus = nvidia(root)
    return Machine({"node": 2600}, {"package-0": 480, "memory": 400} | gpus.domains, gpus.environment)


def cray_with_overlapping_parts(root):
    """An APU that is not known as one: its parts add up to more than the node."""
    zone(root, [0], "package-0", 500)
    chip(root, 0, "amdgpu", power1_input=500000000)
    write(root / "cray/pm_counters", energy=count(650, 1, text=" J"))
    return Machine({"node": 650}, {"package-0": 500, "amdgpu-0": 500})


def perf_event(root):
    """Points the unit at the kernel's nanosecond clock, event 0 of type 1: the system call is real."""
    unit = root / "bus/event_source/devices/power"
    write(unit, type=1, cpumask=0)
    for event, watts in {"pkg": 140, "ram": 25, "cores": 100}.items():
        write(unit / "events", **{f"energy-{event}": "event=0x00", f"energy-{event}.scale": watts * 1e-9})
    return Machine({"package-0": 140, "dram-0": 25}, {"core-0": 100})


def perf_event_on_dies(root):
    """The mask comes back to a socket. Only the first CPU of each is opened, so CPU 4000 need not exist."""
    unit = root / "bus/event_source/devices/power"
    write(unit, type=1, cpumask="0-1,4000")
    write(unit / "events", **{"energy-pkg": "event=0x00", "energy-pkg.scale": 140e-9})
    for cpu, socket in {0: 1, 1: 0, 4000: 1}.items():
        write(root / f"devices/system/cpu/cpu{cpu}/topology", physical_package_id=socket)
    return Machine({"package-0": 140, "package-1": 140})


def likwid_intel(root):
    write(root / "class/msr")
    counted = {"package-0": 100, "package-1": 50, "dram-0": 20, "dram-1": 10}
    return Machine(counted, {"core-0": 70, "core-1": 35}, {"STANDIN_LIKWID": "intel"})


def likwid_amd(root):
    write(root / "class/msr")
    return Machine({"package-0": 90, "package-1": 45}, environment={"STANDIN_LIKWID": "amd"})


def nothing(_root):
    return Machine({})


def inside(build, root, machine):
    """The words that run a program with the meters of `machine`, laid out under `root`, and no others."""
    names = ["libstandin-sysfs.so", "libnvidia-ml.so.1", "liblikwid.so.5"]
    libraries = [str(path) for name in names if (path := build / "tests/energy" / name).exists()]
    variables = machine.environment | {
        "SKYFOLD_SYSFS": root,
        "STANDIN_WRAP_SECONDS": WRAP_SECONDS,
        "STANDIN_BROKEN": root / "broken",
        "LD_PRELOAD": " ".join([*libraries, os.environ.get("LD_PRELOAD", "")]),
        "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0",
    }
    return ["env", *(f"{name}={value}" for name, value in variables.items())]


def skip_if_impossible(build, layout):
    if layout.__name__.startswith("likwid") and not (build / "energy/skyfold-likwid").exists():
        pytest.skip("built without likwid")
    if layout is perf_event_on_dies and os.cpu_count() < 2:
        pytest.skip("needs two cores")
    if layout.__name__.startswith("perf_event") and "energy-pkg" in try_perf_event(build):
        pytest.skip("this user may not open system-wide perf events")


def try_perf_event(build):
    with tempfile.TemporaryDirectory() as folder:
        words = [
            *inside(build, Path(folder), perf_event(Path(folder))),
            build / "skyfold",
            "energy",
            "--list",
        ]
        lines = subprocess.run(words, capture_output=True, text=True, check=True).stdout.splitlines()
    return "".join(line for line in lines if re.search("denied|not permitted|not implemented", line))
