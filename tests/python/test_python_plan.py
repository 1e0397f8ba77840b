"""What the package promises beyond its numbers: memory, threads, errors, and no MPI unless asked."""

import os
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import package
import pytest
from package import REAL, SIZE, error, problem

skyfold = package.load()


@pytest.mark.parametrize("dtype", REAL)
def test_a_plan_is_its_own_adjoint_call_after_call(dtype):
    shared, _, _ = problem(dtype)
    weights = np.random.default_rng(1).random((300, 3)).astype(REAL[dtype])
    with skyfold.Plan(**shared, **SIZE, wgt=weights, center_x=0.1) as plan:
        for seed in range(3):
            _, vis, model = problem(dtype, seed=seed)
            image, predicted = plan.vis2dirty(vis), plan.dirty2vis(model)
            scale = np.linalg.norm(image) * np.linalg.norm(model)
            assert (
                abs(np.vdot(image, model) - np.vdot(vis, predicted).real) < 100 * np.finfo(dtype).eps * scale
            )
            assert (
                error(image, skyfold.vis2dirty(**shared, **SIZE, wgt=weights, center_x=0.1, vis=vis)) < 1e-6
            )


def read_only(array):
    return np.frombuffer(array.tobytes(), array.dtype).reshape(array.shape)


def unaligned(array):
    return np.frombuffer(b"." + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


def strided(array):
    return np.repeat(array, 2, axis=-1)[..., ::2]


def big_endian(array):
    return array.astype(array.dtype.newbyteorder(">"))


@pytest.mark.parametrize(
    "form", [read_only, unaligned, strided, big_endian, np.asfortranarray, np.ndarray.tolist]
)
def test_the_layout_of_an_array_does_not_matter(form):
    shared, vis, dirty = problem()
    shared |= {"wgt": np.abs(vis), "mask": vis.real > -1}
    for function, arguments in (
        (skyfold.vis2dirty, shared | SIZE | {"vis": vis}),
        (skyfold.dirty2vis, shared | {"dirty": dirty}),
    ):
        changed = {name: form(value) if np.ndim(value) else value for name, value in arguments.items()}
        assert error(function(**changed), function(**arguments)) < 1e-13


def test_what_is_left_out_may_be_nan():
    shared, vis, dirty = problem()
    mask, weights = np.ones(vis.shape, np.int64), np.ones(vis.shape)
    mask[0], mask[2], weights[1] = 0, 256, 0
    shared |= {"mask": mask, "wgt": weights}
    truth = skyfold.vis2dirty(
        **shared | {"uvw": shared["uvw"][2:], "mask": None, "wgt": None}, **SIZE, vis=vis[2:]
    )
    vis[:2] = shared["uvw"][:2] = weights[0] = np.nan
    assert error(skyfold.vis2dirty(**shared, **SIZE, vis=vis), truth) < 2e-9
    predicted = skyfold.dirty2vis(**shared, dirty=dirty)
    assert not predicted[:2].any() and predicted[2:].all()


@pytest.mark.parametrize(("rows", "channels"), [(0, 3), (5, 0)])
def test_no_samples_give_an_empty_image(rows, channels):
    shared, vis, dirty = problem(rows=rows, channels=channels)
    assert np.array_equal(skyfold.vis2dirty(**shared, **SIZE, vis=vis), np.zeros_like(dirty))
    assert skyfold.dirty2vis(**shared, dirty=dirty).shape == (rows, channels)


@pytest.mark.parametrize("form", [np.copy, strided])
def test_results_go_to_the_array_given(form):
    shared, vis, dirty = problem()
    image, values = form(dirty), form(vis)
    assert skyfold.vis2dirty(**shared, vis=vis, dirty=image) is image
    assert skyfold.dirty2vis(**shared, dirty=dirty, vis=values) is values
    assert error(image, skyfold.vis2dirty(**shared, **SIZE, vis=vis)) < 1e-13
    assert error(values, skyfold.dirty2vis(**shared, dirty=dirty)) < 1e-13


def test_contiguous_arrays_are_not_copied():
    shared, vis, dirty = problem(np.complex64, rows=40000)
    shared |= {"wgt": np.abs(vis), "mask": vis.real > 0}
    tracemalloc.start()
    skyfold.vis2dirty(**shared, vis=vis, dirty=dirty)
    skyfold.dirty2vis(**shared, dirty=dirty, vis=vis)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < shared["mask"].nbytes / 4


def test_a_plan_keeps_its_arrays_until_it_is_closed():
    shared, vis, _ = problem()
    before = sys.getrefcount(shared["uvw"])
    plan = skyfold.Plan(**shared, **SIZE)
    held = sys.getrefcount(shared["uvw"])
    plan.close()
    plan.close()
    after = sys.getrefcount(shared["uvw"])
    assert held > before == after
    with pytest.raises(ValueError, match="closed"):
        plan.vis2dirty(vis)


def test_another_thread_runs_during_a_transform():
    """With no switches forced, this thread can run before the worker ends only if the library lets it."""
    shared, vis, dirty = problem(rows=20000)
    plan, finished = skyfold.Plan(**shared, **SIZE), []
    worker = threading.Thread(
        target=lambda: finished.extend([plan.vis2dirty(vis, dirty=dirty) for _ in range(5)])
    )
    interval = sys.getswitchinterval()
    sys.setswitchinterval(100)
    try:
        worker.start()
        seen = len(finished)
        worker.join()
    finally:
        sys.setswitchinterval(interval)
    assert (seen, len(finished)) == (0, 5)


def test_threads_may_share_a_plan_or_make_their_own():
    shared, vis, _ = problem()
    with skyfold.Plan(**shared, **SIZE) as plan, ThreadPoolExecutor(4) as pool:
        truth = plan.vis2dirty(vis)
        jobs = [pool.submit(plan.vis2dirty, vis) for _ in range(8)]
        jobs += [pool.submit(skyfold.vis2dirty, **shared, **SIZE, vis=vis) for _ in range(8)]
        assert max(error(job.result(), truth) for job in jobs) < 1e-13


def test_a_forked_child_is_refused_the_plan_rather_than_left_waiting():
    shared, vis, _ = problem()
    with skyfold.Plan(**shared, **SIZE, nthreads=2) as plan:
        if (child := os.fork()) == 0:
            try:
                plan.vis2dirty(vis)
            except RuntimeError:
                plan.close()
                os._exit(0)
            finally:
                os._exit(1)
        assert os.waitpid(child, 0)[1] == 0


@pytest.mark.parametrize(
    ("change", "kind", "message"),
    [
        ({"uvw": np.zeros((300, 2))}, ValueError, r"uvw has the shape \(300, 2\); it must be \(rows, 3\)"),
        ({"uvw": np.full((300, 3), np.nan)}, ValueError, "finite"),
        ({"freq": np.array([1e8, np.inf, 1e8])}, ValueError, "channel 1 has a frequency of inf"),
        ({"freq": np.ones(2)}, ValueError, r"vis has the shape \(300, 3\); it must be \(300, 2\)"),
        (
            {"vis": np.zeros((300, 3))},
            TypeError,
            "vis has the type float64; it must be complex64 or complex128",
        ),
        ({"vis": np.ma.masked_all((300, 3), complex)}, TypeError, "masked array"),
        ({"wgt": np.ones(300)}, ValueError, "wgt has the shape"),
        ({"wgt": np.ones((300, 3), complex)}, TypeError, "wgt has the type complex128"),
        ({"mask": np.ones((300, 3))}, TypeError, "mask has the type float64"),
        ({"npix_x": 0}, ValueError, "npix_x is 0; it must be from 1"),
        ({"npix_y": 2**70}, ValueError, "npix_y"),
        ({"npix_x": 48.0}, TypeError, "npix_x is 48.0; it must be an integer"),
        ({"pixsize_y": -1e-3}, ValueError, "pixsize_y"),
        ({"center_x": np.nan}, ValueError, "center_x"),
        ({"epsilon": "small"}, TypeError, "epsilon"),
        ({"epsilon": 1e-20}, ValueError, "epsilon"),
        ({"nthreads": -1}, ValueError, "nthreads"),
        ({"dirty": np.zeros((48, 64), np.float32)}, TypeError, "dirty must be an array of float64"),
        ({"dirty": np.zeros((64, 48))}, ValueError, "dirty has the shape"),
        ({"dirty": read_only(np.zeros((48, 64)))}, ValueError, "read-only"),
        ({"comm": 0}, TypeError, "intracommunicator"),
        ({"flip_x": True}, TypeError, "flip_x"),
    ],
)
def test_a_wrong_argument_is_named(change, kind, message):
    shared, vis, _ = problem()
    with pytest.raises(kind, match=message):
        skyfold.vis2dirty(**shared | SIZE | {"vis": vis} | change)


def test_without_a_comm_mpi_is_neither_imported_nor_started(launch):
    script = """
import sys
sys.modules["mpi4py"] = None
import skyfold
image = skyfold.vis2dirty(uvw=[[1, 2, 3]], freq=[1e8], vis=[[2 + 0j]], npix_x=8, npix_y=8,
                          pixsize_x=0.01, pixsize_y=0.01, epsilon=1e-6)
print(round(image[4, 4], 4), skyfold._core.mpi_is_running())
"""
    result = launch(sys.executable, "-c", script, env={"PYTHONPATH": str(package.FOLDER)})
    assert (result.stdout, result.stderr) == ("2.0 False\n", "")
