"""The command on the GPU back ends: OpenCL on whatever device there is, and CUDA on the stand-ins."""

import importlib.util
import json
import os
import re
from dataclasses import replace
from pathlib import Path

import direct
import pytest
from imagetools import checked_modes, complaint, error_of, geometry, pixels, report, sparse_model, write_model
from visfiles import SCALE, observe, write_ms, write_uvfits

SHAPE = (37, 48)
SEEN = observe(antennas=8, steps=4, correlations="XX YY")
SAMPLES = SEEN.samples("I").on_grid(SCALE)
WORTH_A_GPU = ["--size", 128, "--threads", 1]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_uvfits("a.uvfits", SEEN)


@pytest.fixture
def image(skyfold):
    common = ["a.uvfits", *geometry(SHAPE), "--weight", "natural", "--name", "a", "--report", "r.json"]
    return lambda *options, **how: skyfold("image", *common, *options, **how)


def assert_right(backend, **keys):
    assert error_of("a-dirty.fits", SAMPLES) < 1e-4
    assert {key: report("r.json")[key] for key in ["backend", *keys]} == {"backend": backend, **keys}


def test_image_and_psf(image, backend):
    image("--psf", "--backend", backend[0], env=backend[1])
    assert_right(backend[0])
    assert error_of("a-psf.fits", SAMPLES.of_point_source()) < 1e-4


def test_major_cycles(image, backend):
    image("--niter", 20, "--nmiter", 2, "--auto-mask", 0, "--backend", backend[0], env=backend[1])
    assert_right(backend[0])
    model = pixels("a-model.fits")
    left = SAMPLES.values - direct.predict(SAMPLES.uvw, model, direct.directions(SHAPE, SCALE))
    assert model.any()
    assert error_of("a-residual.fits", replace(SAMPLES, values=left)) < 1e-4


def test_predict(skyfold, backend):
    tables = pytest.importorskip("casacore.tables")
    model = sparse_model(SHAPE)
    write_ms("a.ms", SEEN)
    skyfold(
        "predict", "a.ms", "--model", write_model("m.fits", model), "--backend", backend[0], env=backend[1]
    )
    waves = SEEN.uvw[:, None, :] * SEEN.frequencies[:, None] / direct.LIGHT_SPEED
    with tables.table("a.ms", ack=False) as ms:
        found = ms.getcol("MODEL_DATA")[..., 0]
    assert direct.relative_error(found, direct.predict(waves, model, direct.directions(SHAPE, SCALE))) < 1e-4


def test_check_passes_where_there_is_a_device(skyfold, backend, tmp_path):
    no_other = {"OCL_ICD_VENDORS": str(tmp_path)} if backend[0] == "cuda" else {}
    printed = skyfold("check", env=backend[1] | no_other).stdout
    assert checked_modes(printed, "cpu") == checked_modes(printed, backend[0]) == ["auto"]
    assert "FAILED" not in printed


def test_check_runs_the_modes_that_a_device_has(skyfold, backend):
    printed = skyfold(
        "check", "--backend", backend[0], ranks=2, env=backend[1] | {"STANDIN_GPUS": "2"}
    ).stdout
    nccl = ["nccl"] * (backend[0] == "cuda")
    assert checked_modes(printed, backend[0]) == ["auto", "mpi", "ring", *nccl, "fused", "local"]
    assert "route" not in printed


def test_check_fails_where_a_device_does(skyfold, standins):
    result = skyfold(
        "check", "--backend", "cuda", env=standins | {"STANDIN_FAIL": "cuLaunchKernel"}, status=1
    )
    assert checked_modes(result.stdout, "cuda") == [] and "FAILED" in result.stdout


# As if starting cost nothing, which lets a GPU win a job as small as these.
EAGER = {"SKYFOLD_GPU_START": "0"}


def test_auto_takes_a_gpu_that_is_faster(image, standins):
    image(*WORTH_A_GPU, env=standins | EAGER)
    assert_right("cuda", reduce="fused")


def test_auto_leaves_a_gpu_that_is_slower(image, standins):
    image(*WORTH_A_GPU, env=standins | EAGER | {"STANDIN_UNITS": "1"})
    assert_right("cpu")


def test_auto_does_not_start_a_gpu_for_a_short_job(image, standins):
    assert "libcuda" not in image(*WORTH_A_GPU, env=standins | {"LD_DEBUG": "files"}).stderr
    assert_right("cpu")


def test_the_driver_starts_before_the_samples_are_read(image, standins):
    """Opening the device waits for the reading, and only that asks for the free memory."""
    result = image("--backend", "cuda", env=standins | {"STANDIN_TRACE": "1"})
    threads = dict(re.findall(r"stand-in: first (\w+) on the (\w+) thread", result.stderr))
    assert (threads["cuDevicePrimaryCtxRetain"], threads["cuMemGetInfo_v2"]) == ("other", "main")


@pytest.mark.skipif(any(map(os.path.exists, ["/dev/nvidiactl", "/dev/kfd", "/dev/dri"])), reason="has a GPU")
class TestWithoutDriver:
    def test_auto_takes_the_cpu_and_loads_no_compiler(self, image):
        result = image("--quiet", env={"LD_DEBUG": "files"})
        assert_right("cpu")
        assert (
            "libfftw3" in result.stderr
            and "libpocl" not in result.stderr
            and "skyfold: " not in result.stderr
        )

    @pytest.mark.parametrize("option", ["--backend cuda", "--reduce nccl", "--inter-node nccl"])
    def test_one_line_says_what_is_missing(self, image, option):
        line = complaint(image(*option.split(), ranks=2, status=1))
        assert "the NVIDIA driver is missing" in line or "this build has no CUDA" in line


@pytest.mark.parametrize(
    "setting,cause",
    [
        ("STANDIN_GPUS=0", "no CUDA-capable device"),
        ("STANDIN_CAPABILITY=70", "compute capability 7.5"),
        ("STANDIN_VERSION=10020", "serves CUDA 10"),
        ("STANDIN_FAIL=cuDevicePrimaryCtxRetain", "cuDevicePrimaryCtxRetain failed"),
        ("SKYFOLD_GPU_MEMORY=100K", "KiB of device memory, but this rank has 100 KiB"),
    ],
)
def test_an_unusable_gpu_fails_only_when_asked_for(image, standins, setting, cause):
    env = standins | dict([setting.split("=")])
    assert cause in complaint(image("--backend", "cuda", env=env, status=1))
    assert not Path("a-dirty.fits").exists()
    image(*WORTH_A_GPU, env=env | EAGER)
    assert_right("cpu")


@pytest.mark.parametrize(
    "options,env,cause",
    [
        ("--backend opencl --reduce nccl", {}, "needs the CUDA back end"),
        ("--backend cpu --reduce nccl", {}, "needs the CUDA back end"),
        ("--backend cuda --reduce route", {}, "needs the CPU back end"),
        ("", {"SKYFOLD_GPU_MEMORY": "8 gallons"}, "such as 8G"),
        ("", {"SKYFOLD_GPU_START": "0.6"}, "such as 600ms"),
    ],
)
def test_wrong_usage(image, options, env, cause):
    assert cause in complaint(image(*options.split(), env=env, status=2))


def test_a_missing_opencl_driver_is_named(image, tmp_path):
    assert "OpenCL" in complaint(
        image("--backend", "opencl", env={"OCL_ICD_VENDORS": str(tmp_path)}, status=1)
    )


@pytest.mark.parametrize("options", ["--reduce nccl", "--reduce ring --inter-node nccl"])
def test_nccl_across_hosts(image, standins, options):
    image(*options.split(), "--backend", "cuda", hosts=["--hosts", 2, "--slots", 2], env=standins)
    assert_right("cuda", nodes=2)
    assert report("r.json")["bytes"]["between_nodes"] > 0


TWO_HOSTS = {"hosts": ["--hosts", 2, "--slots", 2]}


@pytest.mark.parametrize(
    "options,where,gpus,ran",
    [
        ("--reduce nccl", {"ranks": 2}, 2, ("nccl", "ring")),
        ("--reduce nccl", {"ranks": 2}, 1, ("ring", "ring")),
        ("--reduce nccl", {}, 1, ("fused", "ring")),
        ("--backend cuda --reduce ring --inter-node nccl", {"ranks": 2}, 2, ("ring", "ring")),
        ("--backend cpu --reduce ring --inter-node nccl", TWO_HOSTS, 2, ("ring", "nccl")),
        ("--backend cpu --reduce fused --inter-node nccl", TWO_HOSTS, 2, ("fused", "nccl")),
        (
            "--backend cpu --reduce strips --inter-node nccl",
            {"hosts": ["--slots", "3,2,2"]},
            3,
            ("strips", "nccl"),
        ),
        ("--backend cpu --reduce route --inter-node nccl", TWO_HOSTS, 2, ("route", "ring")),
        ("--backend cuda", {"ranks": 2}, 2, ("local", "ring")),
    ],
)
def test_the_report_names_nccl_only_if_it_carried_something(image, standins, options, where, gpus, ran):
    result = image(*options.split(), **where, env=standins | {"STANDIN_GPUS": str(gpus)})
    assert_right("cpu" if "cpu" in options else "cuda", reduce=ran[0], inter_node=ran[1])
    assert ("had no planes or images to carry" in result.stderr) == ("nccl" in options and "nccl" not in ran)


@pytest.mark.parametrize("gpus,ran", [(2, "ring"), (4, "nccl")])
def test_nccl_gets_one_mig_slice_of_each_gpu(image, standins, gpus, ran):
    image("--reduce", "nccl", ranks=gpus, env=standins | {"STANDIN_GPUS": str(gpus), "STANDIN_SLICES": "2"})
    assert_right("cuda", reduce=ran)


def test_a_prediction_has_nothing_for_nccl_to_sum(skyfold, standins):
    model = write_model("m.fits", sparse_model(SHAPE))
    options = ["--reduce", "nccl", "--inter-node", "nccl", "--report", "r.json"]
    skyfold(
        "predict",
        write_ms("a.ms", SEEN),
        "--model",
        model,
        *options,
        ranks=2,
        env=standins | {"STANDIN_GPUS": "2"},
    )
    assert [report("r.json")[key] for key in ("reduce", "inter_node")] == ["local", "mpi"]


@pytest.mark.parametrize("victim", [0, 3])
def test_a_network_failure_between_nodes_ends_all_ranks(launch, build, standins, victim):
    script = (
        f'[ "${{OMPI_COMM_WORLD_RANK:-$PMI_RANK}}" = {victim} ] && export STANDIN_FAIL=ncclNetwork; exec "$@"'
    )
    bench = [
        build / "skyfold",
        "bench",
        "reduce",
        "--inter-node",
        "nccl",
        "--variants",
        "private",
        "--sizes",
        "2M",
    ]
    result = launch(
        "sh", "-c", script, "-", *bench, hosts=["--hosts", 2, "--slots", 2], env=standins, status=1
    )
    assert "an NCCL operation failed" in complaint(result)


@pytest.mark.parametrize("function", ["ncclNetwork", "ncclSend"])
def test_a_failure_in_nccls_all_to_all_ends_all_ranks(image, standins, function):
    options = ["--backend", "cpu", "--reduce", "strips", "--inter-node", "nccl", "--weight", "natural"]
    result = image(*options, **TWO_HOSTS, env=standins | {"STANDIN_FAIL": function}, status=1)
    assert "nccl" in complaint(result).lower()


def test_bench_reduce_has_rows_for_device_memory(skyfold, standins):
    """The larger size takes three staged pieces. The benchmark checks every sum itself."""
    options = [
        "--sizes",
        "4,17M",
        "--variants",
        "nccl,staged-mpi,staged-ring",
        "--seconds",
        "0.01",
        "--json",
        "b.json",
    ]
    skyfold("bench", "reduce", *options, ranks=3, env=standins | {"STANDIN_GPUS": "2"})
    rows = {row["variant"] for row in json.loads(Path("b.json").read_text())["results"]}
    assert rows >= {"nccl", "staged-mpi", "staged-ring"}


def test_no_kernel_spills_registers(build, standins):
    root = Path(__file__).resolve().parents[2]
    spec = importlib.util.spec_from_file_location("resources", root / "benchmarks" / "gpu" / "resources.py")
    resources = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(resources)
    kernels = resources.read_kernels(build)
    assert {kernel.target for kernel in kernels if kernel.name == "grid_samples_double"} == set(
        resources.LIMITS
    )
    assert [kernel for kernel in kernels if kernel.local or not kernel.occupancy] == []


def test_nccl_carries_a_models_tiles_between_hosts(skyfold, standins):
    model, ms = write_model("m.fits", sparse_model(SHAPE)), write_ms("a.ms", SEEN)
    options = ["--backend", "cpu", "--reduce", "strips", "--inter-node", "nccl", "--report", "r.json"]
    skyfold("predict", ms, "--model", model, *options, **TWO_HOSTS, env=standins)
    assert report("r.json")["inter_node"] == "nccl"
    skyfold(
        "image", ms, *geometry(SHAPE), "--data-column", "MODEL_DATA", "--subtract", model, "--backend", "cpu"
    )
    assert abs(pixels("skyfold-dirty.fits")).max() < 1e-4 * abs(sparse_model(SHAPE)).max()
