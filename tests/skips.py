"""The skips that `tools/test --strict` allows: those for want of what no package can supply."""

import platform
import re
import shutil
from pathlib import Path

# A pattern for the reason that a test gives, and why CI may have to live with it.
ALLOWED = {
    "SKYFOLD_TEST_DATA does not name": "the real observations are not in the repository",
    "has a GPU": "these test a machine that has none",
    "this CPU runs the AVX-512 kernels itself": "so they need no emulation",
    "likwid may work on this machine": "this tests a machine without RAPL registers",
    "the sanitizers need descriptors": "these tests take them away, and run in the other stages",
    "needs two cores": "the machine has one",
    "no test hosts: .*(cannot make namespaces|setting up failed)": "a container may forbid namespaces",
    "this user cannot (make mount namespaces|mount a small disk)": "a container may forbid mounts",
    "this user may not open system-wide perf events": "the kernel may forbid them",
    "mpi4py was built with another MPI": "Debian has it for Open MPI only, and one stage uses MPICH",
    # A cmocka test gives no reason, only its name.
    "cmocka skipped a_rank_is_killed$": "tests/mpi/test_reduce.py runs it, under a launcher that may fail",
    "cmocka skipped added_method_reports_its_failures$": "tests/mpi/test_reduce.py runs it on several hosts",
}
if not shutil.which("nvcc") or not any(
    Path(top, "include/nccl.h").exists() for top in ["/usr", "/usr/local/cuda"]
):
    ALLOWED["this build has no CUDA"] = "NVIDIA's toolkit and NCCL are not among Debian's free packages"
if platform.machine() != "x86_64":
    ALLOWED["built without likwid"] = "Debian has it for x86-64 only"
    ALLOWED["could not import 'radler'"] = "its wheels are for x86-64 only"


def is_allowed(reason):
    return any(re.search(pattern, reason) for pattern in ALLOWED)
