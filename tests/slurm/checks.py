"""The documented uses of Slurm, in the cluster of two nodes that tests/test-slurm starts."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from astropy.io import fits

ROOT = Path(__file__).resolve().parents[2]
CORES = len({path.read_text() for path in Path("/sys/devices/system/cpu").glob("*/topology/core_cpus")})
IMAGE = "skyfold image 'my field.uvfits' --size 128"
BENCH = "skyfold bench reduce --sizes 8 --seconds 0.01"
METERED = [sys.executable, ROOT / "tests/energy/pretend.py"]


@pytest.fixture(autouse=True)
def _job_folder(build, skyfold, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{build}:{os.environ['PATH']}")
    skyfold("simulate", "radio", "my field.uvfits", "--steps", 4)
    yield
    subprocess.run(["scancel", "--me"], check=True)


def read(pattern):
    (path,) = Path().glob(pattern)
    return json.loads(path.read_text())


def sbatch(launch, *words):
    status = launch("sbatch", "--wait", "--output=log", *words, status=None, timeout=600).returncode
    return status, Path("log").read_text()


def on_terminal(launch, command, typed=""):
    Path("keys").write_text(typed)
    return launch("sh", "-c", 'script -qec "$0" /dev/null <keys', command, timeout=90).stdout


@pytest.mark.parametrize(("tasks", "cpus"), [(2, 1), (1, 2)])
def test_image_script(launch, tasks, cpus):
    sizes = ["--nodes=2", f"--ntasks-per-node={tasks}", f"--cpus-per-task={cpus}"]
    status, log = sbatch(launch, *sizes, ROOT / "docs/examples/image.slurm", *shlex.split(IMAGE)[2:])
    assert status == 0, log
    report = read("image-*.json")
    assert (report["nodes"], report["ranks"], report["threads"]) == (2, 2 * tasks, cpus)
    launch(*shlex.split(IMAGE), "--name", "alone")
    ours, alone = (fits.getdata(next(Path().glob(f"{name}-dirty.fits"))) for name in ["image-*", "alone"])
    assert np.linalg.norm(ours - alone) < 2e-4 * np.linalg.norm(alone)


def test_image_script_fails_with_one_message(launch):
    sizes = ["--nodes=2", "--ntasks-per-node=2", "--cpus-per-task=1"]
    status, log = sbatch(launch, *sizes, ROOT / "docs/examples/image.slurm", "missing.ms")
    assert status != 0 and log.count("skyfold: ") == 1 and "missing.ms" in log, log
    assert not list(Path().glob("image-*"))


def test_image_script_without_the_plugin(launch, monkeypatch):
    monkeypatch.delenv("SLURM_MPI_TYPE")
    sizes = ["--nodes=2", "--ntasks-per-node=1", "--cpus-per-task=1"]
    status, log = sbatch(launch, *sizes, ROOT / "docs/examples/image.slurm", "my field.uvfits")
    assert status != 0 and any(
        sign in log for sign in ("direct launched", "OPAL ERROR: Unreachable", "each one alone")
    ), log
    assert not list(Path().glob("image-*"))


def test_reduce_script(launch, build):
    script, preload = ROOT / "benchmarks/reduce.slurm", build / "numa/pmpi/libskyfold-pmpi.so"
    status, log = sbatch(launch, "--nodes=2", script, preload, "--sizes", "1M", "--seconds", 0.01)
    assert status == 0, log
    for nodes, name in [(1, "auto"), (2, "auto"), (2, "mpi"), (2, "ring"), (2, "sparse")]:
        report = read(f"reduce-*/{nodes}-nodes-{name}.json")
        assert (report["nodes"], report["ranks"]) == (nodes, nodes * CORES)
        assert len(set(report["binding"])) == CORES
        assert {row["variant"] for row in report["results"]} >= {"mpi", "window", "private", "preload"}


def test_energy_of_an_mpi_program(launch, build):
    line = f"srun -N 2 -n 3 skyfold energy --report r.json -- {BENCH} --json bench.json"
    launch(*METERED, build, "intel", *line.split())
    report = read("r.json")
    assert report["ranks"] == read("bench.json")["ranks"] == 3
    assert {node["name"]: node["ranks"] for node in report["energy"]["nodes"]} == {"node1": 2, "node2": 1}
    assert report["energy"]["watts"] == pytest.approx(2 * 310, rel=0.1)
    assert not list(Path().glob(".skyfold-energy-*"))


def test_energy_passes_on_a_failure(launch):
    task = "[ $SLURM_PROCID = 1 ] && exit 7; exec sleep 100"
    result = launch(*shlex.split("srun -N 2 -n 4 -K skyfold energy -- sh -c"), task, status=None, timeout=60)
    assert "task 1: Exited with exit code 7" in result.stderr


def test_energy_sweep(launch, build):
    sizes = "--nodes 2 --ranks-per-node 1 --size 1M --seconds 0.1 --runs 1"
    sweep = [ROOT / "benchmarks/energy.py", *sizes.split()]
    launcher = ["--launcher", "srun -N {nodes} --ntasks-per-node {ranks_per_node}"]
    launch(*METERED, build, "intel", sys.executable, *sweep, *launcher, "--", *shlex.split(IMAGE)[2:])
    (point,) = read("energy.json")["points"]
    assert (point["nodes"], point["ranks"]) == (2, 2)
    assert point["idle_watts"]["total"] == pytest.approx(2 * 310, rel=0.1)


@pytest.mark.parametrize("mpi", ["none", "pmi2", "pmix"])
def test_a_shell_from_srun(launch, mpi):
    lines = [
        (1, f"{IMAGE} --report REPORT </dev/null"),
        (1, f"echo $(true | {IMAGE} --report REPORT)"),
        (1, f"{BENCH} --json REPORT </dev/null"),
        (1, "true | skyfold energy --report REPORT -- true"),
        (1, f'sbatch --wait --nodelist=node2 --wrap "{IMAGE} --report REPORT"'),
        (2, f"mpirun -n 2 {IMAGE} --report REPORT </dev/null"),
        (2, "mpirun -n 2 skyfold energy --report REPORT -- true </dev/null"),
        (2, f"srun --overlap --mpi=pmix {IMAGE} --report REPORT </dev/null"),
        (2, "srun --overlap skyfold energy --report REPORT -- true </dev/null"),
    ]
    typed = "".join(line.replace("REPORT", f"{at}.json") + "\n" for at, (_, line) in enumerate(lines))
    screen = on_terminal(launch, f"srun --mpi={mpi} -w node1 -n 2 --pty bash --norc", typed + "exit 0\n")
    found = [Path(f"{at}.json").exists() and read(f"{at}.json")["ranks"] for at in range(len(lines))]
    assert found == [ranks for ranks, _ in lines], screen


@pytest.mark.parametrize("wrapper", ["", "skyfold energy --report energy.json -- timeout 60"])
def test_tasks_on_a_terminal(launch, wrapper):
    on_terminal(launch, f"srun -N 2 --pty {wrapper} {IMAGE} --report r.json")
    assert read("r.json")["ranks"] == 2
    assert not wrapper or read("energy.json")["ranks"] == 2
