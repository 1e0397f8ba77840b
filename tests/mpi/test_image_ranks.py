"""`skyfold image` and `predict` give the same on any ranks, threads and hosts, and within any memory."""

import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import direct
import numpy as np
import pytest
from casacore import tables
from conftest import MPI_SETTINGS
from imagetools import complaint, geometry, least_memory, pixels, report, sparse_model, write_model
from visfiles import SCALE, observe, write_ms, write_uvfits

SHAPE = (300, 280)
OPTIONS = [*geometry(SHAPE, SCALE / 2), "--weight", "briggs:-0.5", "--psf", "--epsilon", 1e-6]
WINDOWS = [observe(12, 6, 130e6 + 1e6 * np.arange(5) + 8e6 * seed, "XX YY", 400, seed) for seed in range(6)]
HOSTS = ["--slots", "3,1,2"]


@pytest.fixture(scope="module")
def ms(tmp_path_factory):
    """Each window is a block of its own, so that most ranks get some."""
    return write_ms(tmp_path_factory.mktemp("input") / "a.ms", *WINDOWS)


@pytest.fixture(scope="module")
def reference(skyfold, ms):
    skyfold("image", ms, *OPTIONS, "--threads", 1, "--name", ms.parent / "a")
    samples = sum((window.samples() for window in WINDOWS[1:]), WINDOWS[0].samples())
    expected = direct.image(
        samples.weighted("briggs:-0.5", SHAPE, SCALE / 2), direct.directions(SHAPE, SCALE / 2)[::23, ::19]
    )
    assert direct.relative_error(pixels(ms.parent / "a-dirty.fits")[::23, ::19], expected) < 1e-6
    return ms.parent


def assert_same_images(folder, reference, tolerance=1e-11):
    names = [path.name for path in reference.glob("a*.fits")]
    assert names
    for name in names:
        assert direct.relative_error(pixels(folder / name), pixels(reference / name)) < tolerance, name


@pytest.mark.parametrize(
    "ranks,threads,mode",
    [
        (None, 2, "auto"),
        (2, 1, "ring"),
        (2, 2, "mpi"),
        (3, 1, "fused"),
        (3, 2, "route"),
        (5, 1, "mpi"),
        (8, 1, "ring"),
    ],
)
def test_ranks_threads_and_reduce_modes(skyfold, ms, reference, tmp_path, ranks, threads, mode):
    options = ["--threads", threads, "--reduce", mode, "--name", "a", "--report", "r.json"]
    skyfold("image", ms, *OPTIONS, *options, ranks=ranks, cwd=tmp_path)
    assert_same_images(tmp_path, reference)
    found = report(tmp_path / "r.json")
    assert (found["ranks"], found["threads"], found["passes"]) == (ranks or 1, threads, 1)
    assert mode in [found["reduce"], "auto"]


@pytest.mark.parametrize("osc", ["^sm", "rdma"])
def test_an_open_mpi_without_shared_windows(skyfold, ms, reference, tmp_path, osc):
    options = ["--reduce", "ring", "--name", "a"]
    skyfold("image", ms, *OPTIONS, *options, ranks=2, env={"OMPI_MCA_osc": osc}, cwd=tmp_path)
    assert_same_images(tmp_path, reference)
    bench = skyfold("bench", "reduce", "--sizes", "1M", "--seconds", 0.01, ranks=2, env={"OMPI_MCA_osc": osc})
    assert "the ring is in " + ("a memory file" if "Open MPI" in bench.stdout else "") in bench.stdout


@pytest.mark.parametrize("simd", ["none", "avx2"])
def test_instruction_sets(skyfold, ms, reference, tmp_path, simd):
    skyfold("image", ms, *OPTIONS, "--name", "a", env={"SKYFOLD_SIMD": simd}, cwd=tmp_path)
    assert_same_images(tmp_path, reference)


@pytest.mark.parametrize("mode", ["ring", "mpi", "fused", "route", "local", "strips"])
def test_three_hosts_with_unequal_ranks(skyfold, ms, reference, tmp_path, mode):
    options = ["--reduce", mode, "--name", "a", "--report", "r.json"]
    skyfold("image", ms, *OPTIONS, *options, hosts=HOSTS, cwd=tmp_path)
    assert_same_images(tmp_path, reference)
    found = report(tmp_path / "r.json")
    assert found["nodes"] == 3 and found["bytes"]["between_nodes"] > 0


def test_a_cube_with_subtraction_on_three_ranks(skyfold, ms, tmp_path):
    options = [
        *geometry((32, 32), SCALE / 2),
        "--channels-out",
        3,
        "--intervals-out",
        2,
        "--pol",
        "I,Q",
        "--epsilon",
        1e-6,
        "--subtract",
        write_model(tmp_path / "m.fits", sparse_model((20, 20))),
        "--name",
        "a",
    ]
    (tmp_path / "alone").mkdir()
    skyfold("image", ms, *options, cwd=tmp_path / "alone")
    skyfold("image", ms, *options, ranks=3, cwd=tmp_path)
    assert_same_images(tmp_path, tmp_path / "alone")


def test_too_little_shared_memory_for_the_weights_or_the_grid(skyfold, ms, tmp_path):
    options = [*geometry((2560, 2560), SCALE / 40), "--epsilon", 1e-2, "--name", "a"]
    (tmp_path / "alone").mkdir()
    skyfold("image", ms, *options, cwd=tmp_path / "alone")
    skyfold("image", ms, *options, hosts=["--hosts", 1, "--slots", 2, "--shm-size", "32m"], cwd=tmp_path)
    assert_same_images(tmp_path, tmp_path / "alone", 1e-4)


def model_column(path):
    with tables.table(str(path), ack=False) as table:
        return table.getcol("MODEL_DATA")


@pytest.mark.parametrize("where", [{"ranks": 3}, {"hosts": HOSTS}], ids=["ranks", "hosts"])
def test_predict(skyfold, ms, tmp_path, where):
    model, copy = sparse_model((40, 50)), shutil.copytree(ms, tmp_path / "b.ms")
    skyfold("predict", copy, "--model", write_model(tmp_path / "m.fits", model), **where)
    with tables.table(str(copy), ack=False) as table:
        frequencies = np.array([window.frequencies for window in WINDOWS])[table.getcol("DATA_DESC_ID")]
        waves = table.getcol("UVW")[:, None, :] * frequencies[..., None] / direct.LIGHT_SPEED
    expected = direct.predict(waves, model, direct.directions(model.shape, SCALE))
    assert direct.relative_error(model_column(copy), np.stack([expected] * 2, axis=-1)) < 1e-4


@pytest.fixture(scope="module")
def long_ms(tmp_path_factory):
    """Two million samples, which take 50 MiB for each polarisation in double precision, flagged or not."""
    seen = observe(20, 10, np.linspace(140e6, 150e6, 1000), "XX YY")
    seen.flags[np.arange(len(seen.times)) % 16 > 0] = True
    return write_ms(tmp_path_factory.mktemp("input") / "long.ms", seen, tile=(2, 1000, 16))


def assert_within(found, mebibytes, build):
    if b"__asan_init" not in (build / "skyfold").read_bytes():  # which holds on to freed memory
        assert found["bytes"]["peak_resident"] * found["ranks"] < mebibytes << 20


@pytest.mark.parametrize(
    "ranks,options",
    [
        (None, ["--pol", "I,Q", "--weight", "briggs:0"]),
        (2, ["--pol", "I,Q", "--channels-out", 2, "--mf-weighting"]),
        (None, ["--channels-out", 8, "--intervals-out", 2]),
        (2, ["--niter", 5, "--auto-mask", 0, "--channels-out", 2, "--join-channels"]),
    ],
)
def test_an_observation_larger_than_memory(skyfold, build, long_ms, tmp_path, ranks, options):
    arguments = [
        "image",
        long_ms,
        *geometry((32, 32)),
        "--psf",
        "--epsilon",
        1e-6,
        "--threads",
        1,
        "--name",
        "a",
        *options,
    ]
    (tmp_path / "whole").mkdir()
    skyfold(*arguments, "--epsilon", 1e-10, cwd=tmp_path / "whole")
    bound = least_memory(skyfold, *arguments, ranks=ranks, cwd=tmp_path) + 20
    skyfold(*arguments, "--memory", f"{bound}M", "--report", "r.json", ranks=ranks, cwd=tmp_path)
    assert_same_images(tmp_path, tmp_path / "whole", 1e-6)
    found = report(tmp_path / "r.json")
    assert found["passes"] > 1 and found["visibilities"]["read"] % 2_100_000 == 0
    assert_within(found, bound, build)


def test_a_full_grid_is_imaged_within_the_bound_or_refused_with_one_that_works(skyfold, build, tmp_path):
    """Below the bound that is sure to work, the imager may count on a sparse grid, which this one is not."""
    seen = observe(20, 30, [150e6], "XX")
    seen.uvw[:] = np.random.default_rng(0).uniform(-570, 570, seen.uvw.shape) * [1, 1, 0]
    arguments = [
        "image",
        write_ms(tmp_path / "a.ms", seen),
        *geometry((1536, 1536)),
        "--psf",
        "--epsilon",
        0.01,
    ]
    sure = least_memory(skyfold, *arguments, cwd=tmp_path) + 2
    for bound in range(sure, sure - 90, -20):
        result = skyfold(*arguments, "--memory", f"{bound}M", "--report", "r.json", cwd=tmp_path, status=None)
        if result.returncode == 0 or bound == sure:
            assert_within(report(tmp_path / "r.json"), bound, build)
        else:
            assert "needs about" in complaint(result)


def test_samples_give_way_to_a_grid_that_is_fuller_than_most(skyfold, build, tmp_path):
    """They fit beside a sparse grid, and are read. This one is full, so they are read again in loads."""
    seen = observe(20, 60, np.linspace(149e6, 150e6, 100), "XX XY YX YY")
    seen.uvw[:] = np.random.default_rng(0).uniform(-570, 570, seen.uvw.shape) * [1, 1, 0]
    seen.flags[:, 1:] = True
    path = write_ms(tmp_path / "a.ms", seen, tile=(4, 100, 160))
    arguments = ["image", path, *geometry((1280, 1280)), "--psf", "--pol", "IQUV", "--weight", "natural"]
    arguments += ["--precision", "double", "--epsilon", 1e-3, "--threads", 1]
    (tmp_path / "whole").mkdir()
    skyfold(*arguments, "--name", "a", cwd=tmp_path / "whole")
    bound = least_memory(skyfold, *arguments, cwd=tmp_path) + 5
    skyfold(*arguments, "--memory", f"{bound}M", "--name", "a", "--report", "r.json", cwd=tmp_path)
    assert_same_images(tmp_path, tmp_path / "whole", 1e-3)
    found = report(tmp_path / "r.json")
    assert found["passes"] >= 2
    assert_within(found, bound, build)


def test_a_rank_whose_samples_fit_takes_all_the_loads_that_it_needs(skyfold, tmp_path):
    """Rank 0's blocks fit at once, but cut into loads they are three. Rank 1's do not fit, and are two."""
    uneven = [observe(20, steps, np.linspace(140e6, 150e6, 100), "XX YY XY YX") for steps in (1, 4, 1)]
    even = [observe(20, 13, [150e6], "XX YY XY YX")] * 45  # so many that no file is cut
    paths = [write_uvfits(tmp_path / f"{n}.uvfits", seen) for n, seen in enumerate(uneven + even)]
    arguments = ["image", *paths, *geometry((32, 32)), "--pol", "I,Q,U,V", "--precision", "double"]
    arguments += ["--threads", 1, "--weight", "natural", "--report", "r.json"]
    least = least_memory(skyfold, *arguments, ranks=2, cwd=tmp_path)
    for more in (9, 11, 13):
        skyfold(*arguments, "--memory", f"{least + more}M", ranks=2, cwd=tmp_path)
        read = report(tmp_path / "r.json")["visibilities"]["read"]
        assert read == sum(seen.data.size for seen in uneven + even)


@pytest.mark.parametrize("change", [[], ["--add"]])
def test_a_killed_predict_leaves_its_column_marked_and_can_be_run_again(
    skyfold, build, long_ms, tmp_path, change
):
    copy, model = shutil.copytree(long_ms, tmp_path / "b.ms"), sparse_model((32, 32))
    arguments = [
        "predict",
        str(copy),
        "--model",
        str(write_model(tmp_path / "m.fits", model)),
        "--threads",
        "1",
    ]
    arguments += ["--memory", f"{least_memory(skyfold, *arguments) + 6}M"]
    with subprocess.Popen([build / "skyfold", *arguments, *change, "--quiet"]) as process:
        while process.poll() is None and b"SKYFOLD_INCOMPLETE" not in (copy / "table.dat").read_bytes():
            time.sleep(0.002)
        time.sleep(0.02)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    with tables.table(str(copy), ack=False) as killed, tables.table(str(long_ms), ack=False) as whole:
        assert "SKYFOLD_INCOMPLETE" in killed.colkeywordnames("MODEL_DATA")
        assert all(
            (killed.getcol(name) == whole.getcol(name)).all() for name in ["DATA", "FLAG", "UVW", "TIME"]
        )
        waves = (
            whole.getcol("UVW")[:, None, :]
            * np.linspace(140e6, 150e6, 1000)[::111, None]
            / direct.LIGHT_SPEED
        )
    assert "MODEL_DATA" in complaint(
        skyfold("image", copy, "--data-column", "MODEL_DATA", cwd=tmp_path, status=1)
    )

    skyfold(*arguments)
    expected = direct.predict(waves, model, direct.directions(model.shape, SCALE))
    assert direct.relative_error(model_column(copy)[:, ::111, 0], expected) < 1e-4


def processes_with(word):
    found = []
    for entry in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            found += [entry.parent.name] * (word.encode() in entry.read_bytes())
        except OSError:
            continue
    return found


def test_sigterm_ends_every_rank(build, long_ms, tmp_path):
    (tmp_path / "a-dirty.fits").write_text("earlier")
    command = [
        os.environ.get("MPIRUN", "mpirun"),
        "-n",
        "2",
        build / "skyfold",
        "image",
        long_ms,
        *geometry((4096, 4096), SCALE / 8),  # to outlast the second that a launcher takes to pass a signal on
        "--epsilon",
        "1e-10",
        "--name",
        tmp_path / "a",
    ]
    with subprocess.Popen(
        command,
        env=MPI_SETTINGS | dict(os.environ),
        stdin=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
    ) as job:
        assert any("image 0%" in line for line in job.stderr)
        job.terminate()
        job.wait(timeout=60)
    deadline = time.monotonic() + 20
    while processes_with(str(tmp_path)) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not processes_with(str(tmp_path))
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a-dirty.fits": "earlier"}
