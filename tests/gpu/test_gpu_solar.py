"""`skyfold solar` on the GPU back ends gives the CPU's image."""

import numpy as np
import pytest
from bursts import NYQUIST, jittered, reconstructor, scene

FRAMES = jittered(scene((40, 70)), 5, jitter=2)
FRAMES[1, 5, 5] = np.nan
NO_OPENCL = [
    "this build has no OpenCL",
    "OpenCL library is missing",
    "clFFT is missing",
    "OpenCL finds no device",
]


@pytest.fixture
def solar(skyfold, tmp_path):
    return reconstructor(skyfold, tmp_path)


@pytest.fixture
def cuda(build):
    libraries = build / "tests/gpu/standin"
    if not (libraries / "libcufft.so.12").exists():
        pytest.skip("this build has no CUDA")
    return {"LD_LIBRARY_PATH": str(libraries)}


def assert_as_on_the_cpu(solar, frames, options, backend, **how):
    result = solar(frames, *options, "--backend", backend, **how)
    assert result.report["backend"] == backend
    np.testing.assert_allclose(result.image, solar(frames, *options, "--backend", "cpu").image, rtol=1e-5)


def test_stack_under_opencl(solar):
    probe = solar(FRAMES, "--tile", 17, "--backend", "opencl", status=None)
    if any(cause in probe.stderr for cause in NO_OPENCL):
        pytest.skip("this build or this machine has no OpenCL")
    assert probe.returncode == 0, probe.stderr
    assert_as_on_the_cpu(solar, FRAMES, ["--tile", 16, "--keep", 0.6], "opencl")


def test_stack_under_cuda(solar, cuda):
    assert_as_on_the_cpu(solar, FRAMES, ["--tile", 32, "--keep", 0.6], "cuda", env=cuda, ranks=2)
    assert_as_on_the_cpu(solar, FRAMES, ["--tile", 21, "--scatter", "flat"], "cuda", env=cuda)


def test_the_host_takes_what_the_device_cannot(solar, cuda):
    holed = FRAMES.copy()
    holed[:, 25:, 50:] = np.nan
    assert_as_on_the_cpu(solar, holed, ["--tile", 16], "cuda", env=cuda)
    assert_as_on_the_cpu(solar, FRAMES, ["--tile", 32, "--method", "speckle", *NYQUIST], "cuda", env=cuda)
    series = np.concatenate([FRAMES, FRAMES[::-1], FRAMES])
    series[6] = 0
    assert_as_on_the_cpu(solar, series, ["--tile", 16, "--burst", 5], "cuda", env=cuda, ranks=2)


def test_stack_does_its_transforms_on_the_device(solar, cuda):
    result = solar(FRAMES, "--backend", "cuda", env=cuda | {"STANDIN_FAIL": "cufftExecC2C"}, status=1)
    assert "cufftExecC2C" in result.stderr


@pytest.mark.parametrize("fault", [{"SKYFOLD_GPU_MEMORY": "100K"}, {"STANDIN_FAIL": "cuModuleLoadData"}])
def test_auto_leaves_a_device_that_cannot_be_set_up(solar, cuda, fault):
    result = solar(FRAMES, env=cuda | fault | {"SKYFOLD_GPU_START": "0"}, ranks=2)
    assert result.report["backend"] == "cpu" and result.stderr.count("using the CPU") == 1
    assert np.array_equal(result.image, solar(FRAMES, "--backend", "cpu").image)
    solar(FRAMES, "--backend", "cuda", env=cuda | fault, status=1)


def test_auto_counts_the_start(solar, cuda):
    assert solar(FRAMES, env=cuda).report["backend"] == "cpu"
    assert solar(FRAMES, env=cuda | {"SKYFOLD_GPU_START": "0"}).report["backend"] == "cuda"


def test_a_failing_device_ends_all_ranks(solar, cuda):
    result = solar(
        FRAMES, "--backend", "cuda", env=cuda | {"STANDIN_FAIL": "cuLaunchKernel"}, ranks=2, status=1
    )
    assert result.stderr.count("skyfold: ") - result.stderr.count("warning") == 1
