"""Fixtures for the tests that run programs. SKYFOLD_BUILD names the build folder, MPIRUN the launcher."""

import inspect
import os
import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
MPI_SETTINGS = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    # Probing for fast networks is most of the time that a short run takes.
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader,tcp",
    "OMPI_MCA_osc": "^ucx",
    "HWLOC_COMPONENTS": "-opencl",  # else the launcher starts PoCL's compiler
}


def pytest_addoption(parser):
    parser.addoption("--add-to-record", action="store_true", help="add new names to tests/surface/record.txt")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Marks the tests that `tools/test --mpi` runs: those of tests/mpi, and any that asks for a launcher."""
    for item in items:
        if item.path.parent.name == "mpi" or re.search(r"\b(ranks|hosts)=", inspect.getsource(item.function)):
            item.add_marker("ranks")


@pytest.fixture(scope="session")
def build():
    return Path(os.environ.get("SKYFOLD_BUILD", ROOT / "build")).resolve()


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("SKYFOLD_TEST_DATA"):
        pytest.skip("SKYFOLD_TEST_DATA does not name the real observations")
    return Path(os.environ["SKYFOLD_TEST_DATA"]).resolve()


@pytest.fixture
def standins(build):
    """The environment in which stand-ins take the place of NVIDIA's libraries."""
    folder = build / "tests" / "gpu" / "standin"
    if not (folder / "libnccl.so.2").exists():
        pytest.skip("this build has no CUDA or no NCCL")
    return {"LD_LIBRARY_PATH": str(folder)}


@pytest.fixture(params=["cuda", "opencl"])
def backend(request, launch, build):
    """Its name, and the environment for it."""
    if request.param == "cuda":
        return "cuda", request.getfixturevalue("standins")
    if (
        launch(
            build / "tests/mpi/plan", 1, 0, "opencl", env={"SKYFOLD_GPU_MEMORY": "1"}, ranks=1, status=None
        ).returncode
        == 77
    ):
        pytest.skip("this build or this machine has no OpenCL")
    return "opencl", {"POCL_EXTRA_BUILD_FLAGS": "-w"}  # as in meson.build, so that PoCL compiles once


@pytest.fixture(scope="session")
def launch():
    """Runs a program alone, on `ranks` ranks, or under test-hosts with the options `hosts`."""

    def run(*command, ranks=None, hosts=None, status=0, env=None, cwd=None, timeout=180):
        prefix = []
        if hosts:
            prefix = [ROOT / "tests" / "test-hosts", *hosts, "--"]
        elif ranks:
            prefix = [os.environ.get("MPIRUN", "mpirun"), "-n", ranks]
        settings = MPI_SETTINGS | dict(os.environ) | (env or {})
        if env and "LD_PRELOAD" in env:  # a sanitized run has a library of its own there
            settings["LD_PRELOAD"] = f"{os.environ.get('LD_PRELOAD', '')} {env['LD_PRELOAD']}".strip()
        result = subprocess.run(
            [str(word) for word in (*prefix, *command)],
            env=settings,
            cwd=cwd,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=timeout,
            check=False,
        )
        if hosts and result.returncode == 77:
            pytest.skip("no test hosts: " + " ".join(result.stderr.split()))
        assert status is None or result.returncode == status, result.stdout + result.stderr
        return result

    return run


@pytest.fixture(scope="session")
def skyfold(build, launch):
    return lambda *arguments, **options: launch(build / "skyfold", *arguments, **options)
