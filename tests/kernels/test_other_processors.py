"""The kernels of processors that this machine may not be: NEON under qemu-user, and AVX-512 through SIMDe."""

import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
GRID = ROOT / "src" / "grid"
FLAGS = ["-std=c11", "-O1", "-D_GNU_SOURCE", "-DSKF_NO_UNROLLING", "-ffp-contract=off"]
FLAGS += [f"-I{ROOT}/include", f"-I{ROOT}/src"]


def build_checker(folder, compiler, simd, flags):
    command = [*(["ccache"] if shutil.which("ccache") else []), compiler, *FLAGS, *flags]
    objects = []
    for table, source in (("none", "plain.c"), (simd, "vector.c")):
        for is_double, precision in enumerate(["single", "double"]):
            objects.append(folder / f"{table}-{precision}.o")
            names = [f"-DSKF_DOUBLE={is_double}", f"-DSKF_TABLE=skf_{table}_{precision}"]
            header = f'-DSKF_SIMD_HEADER="grid/kernels/{simd}.h"'
            subprocess.run(
                [*command, *names, header, "-c", GRID / "kernels" / source, "-o", objects[-1]], check=True
            )
    sources = [GRID / f"{name}.c" for name in ("check", "design", "dispatch", "fit", "geometry", "trials")]
    sources.append(ROOT / "numa" / "simd.c")
    program = folder / "check"
    subprocess.run(
        [*command, Path(__file__).with_name("check.c"), *sources, *objects, "-lm", "-o", program], check=True
    )
    return program


def test_neon_under_qemu(tmp_path, launch):
    for tool in ("aarch64-linux-gnu-gcc", "qemu-aarch64"):
        if not shutil.which(tool):
            pytest.skip(f"{tool} is not installed")
    program = build_checker(
        tmp_path, "aarch64-linux-gnu-gcc", "neon", ["-static", "-Wall", "-Wextra", "-Werror"]
    )
    assert "neon    stack" in launch("qemu-aarch64", program, "neon").stdout


def test_avx512_through_simde(tmp_path, launch):
    if "avx512vl" in Path("/proc/cpuinfo").read_text():
        pytest.skip("this CPU runs the AVX-512 kernels itself")
    if not Path("/usr/include/simde").is_dir():
        pytest.skip("SIMDe is not installed")
    program = build_checker(tmp_path, "cc", "avx512", ["-DSKF_EMULATE_AVX512", "-Wno-psabi"])
    assert "avx512  stack" in launch(program, "avx512").stdout


def test_reduce_arithmetic_on_arm(tmp_path, launch):
    if not (shutil.which("aarch64-linux-gnu-gcc") and shutil.which("qemu-aarch64")):
        pytest.skip("the ARM compiler or qemu-user is not installed")
    sources = ["numa/combine.c", "numa/combine_vector.c", "numa/flag.c", "numa/simd.c"]
    sources += ["tests/kernels/combine.c", "tests/mpi/reduce_samples.c"]
    flags = [*FLAGS, f"-I{ROOT}/numa", "-DWIDTH=16", "-DNAME=skf_combine_16", "-static", "-Wall", "-Werror"]
    launch("aarch64-linux-gnu-gcc", *flags, *sources, "-lm", "-o", tmp_path / "check", cwd=ROOT)
    assert "baseline: 1500 of 1500" in launch("qemu-aarch64", tmp_path / "check").stdout
