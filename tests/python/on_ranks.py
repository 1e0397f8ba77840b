"""Run under mpirun by test_python_ranks.py: with a comm, the results and the errors are those of one rank."""

import sys
import warnings
from pathlib import Path

import numpy as np
import pytest
import skyfold
from mpi4py import MPI
from package import GRID, REAL, SIZE, error, interrupted_after, problem


def check_results(comm, dtype):
    shared, vis, dirty = problem(dtype)
    shared |= {"wgt": np.abs(vis), "flip_v": True, "center_y": 0.1}
    image = skyfold.vis2dirty(**shared, **SIZE, vis=vis)
    values = skyfold.dirty2vis(**shared, dirty=dirty)

    edges = [0, 300] if comm.size == 1 else [0, *np.linspace(0, 300, comm.size, dtype=int)]  # rank 0 has none
    rows = slice(edges[comm.rank], edges[comm.rank + 1])
    mine = shared | {"uvw": shared["uvw"][rows], "wgt": shared["wgt"][rows], "comm": comm}
    rounding = 200 * np.finfo(dtype).eps
    assert error(skyfold.vis2dirty(**mine, **SIZE, vis=vis[rows]), image) < rounding
    predicted = skyfold.dirty2vis(**mine, dirty=dirty if comm.rank == 0 else np.zeros_like(dirty))
    assert error(np.concatenate(comm.allgather(predicted)), values) < rounding
    with skyfold.Plan(**mine, **SIZE) as plan:
        for factor in 1, 2:
            assert error(plan.vis2dirty(factor * vis[rows]), factor * image) < rounding
        plan.set_weights(np.stack([mine["wgt"], 3 * mine["wgt"]]))
        normal = skyfold.vis2dirty(**shared | {"wgt": None}, **SIZE, vis=values)
        assert error(plan.hessian(dirty), np.stack([normal, 3 * normal])) < shared["epsilon"]


def check_errors(comm):
    shared, vis, _ = problem()
    for change, kind, message in [
        ({"vis": vis.real}, TypeError, "vis has the type"),
        ({"vis": vis[1:]}, ValueError, "vis has the shape"),
        ({"wgt": np.ones(3)}, ValueError, "wgt has the shape"),
        ({"uvw": shared["uvw"] * np.nan}, ValueError, "finite"),
        ({"npix_x": 50}, ValueError, "npix_x is 48 on rank 0 but 50 on rank 1"),
        ({"vis": vis.astype(np.complex64)}, ValueError, "precision"),
    ]:
        with pytest.raises(kind, match=message):
            skyfold.vis2dirty(**shared | SIZE | {"vis": vis} | (change if comm.rank == 1 else {}), comm=comm)
    with pytest.warns(ResourceWarning, match="not closed"):
        skyfold.Plan(**shared, **SIZE, comm=comm)


def check_files(comm, path):
    """Leaves ranks.fits, for the caller to hold against the command's image."""
    with (
        skyfold.Imager(path, 128, "0.02deg", comm=comm) as imager,
        skyfold.Imager(path, 128, "0.02deg") as alone,
    ):
        cleaned = imager.clean()
        imager.write(path.with_name("ranks.fits"), cleaned)
        assert error(imager.psf(), alone.psf()) < 1e-4
        assert error(imager.residual(cleaned.model), alone.residual(cleaned.model)) < 1e-2
        with pytest.raises(ValueError, match="model has the shape"):
            imager.residual(np.ones(3))
        with pytest.raises(ValueError, match="set of options"):
            imager.clean(niter=1 + comm.rank)
        with pytest.raises(OSError, match="no/a.fits"):
            imager.write(path.with_name("no") / "a.fits", cleaned)
        with interrupted_after(0.3 if comm.rank == 0 else 0):
            imager.clean(niter=10**9, gain=1e-4, auto_threshold=0.01)
        assert error(imager.dirty(), alone.dirty()) < 1e-4
    with skyfold.Imager(path, 32, "0.1deg", comm=comm) as coarse, warnings.catch_warnings():
        warnings.simplefilter("error")
        with pytest.raises((RuntimeWarning, RuntimeError), match="beyond the grid|another rank"):
            coarse.dirty()
    with pytest.raises(FileNotFoundError):
        skyfold.Imager(path.with_name("missing") if comm.rank == 1 else path, comm=comm)

    (mine,), (whole,) = skyfold.read(path, comm=comm), skyfold.read(path)
    assert sorted(np.concatenate(comm.allgather(mine.rows))) == list(whole.rows)
    weights = skyfold.imaging_weights(**whole, **SIZE, **GRID)[mine.rows]
    assert error(skyfold.imaging_weights(**mine, **SIZE, **GRID, comm=comm), weights) < 1e-6
    bands = [mine] + [dict(mine, wgt=0 * mine.wgt)] * comm.rank  # ranks need not have as many
    assert error(skyfold.imaging_weights(bands, **SIZE, **GRID, comm=comm)[0], weights) < 1e-6


def check_solar(comm):
    frames = np.random.default_rng(0).uniform(1, 2, (40, 50)) + np.zeros((6, 1, 1))
    options = {"burst": 3, "tile": 16}
    assert np.array_equal(*(skyfold.solar.reconstruct(frames, comm=each, **options) for each in (comm, None)))
    with pytest.raises((ValueError, RuntimeError), match="differs|another rank"):
        skyfold.solar.reconstruct(frames[comm.rank :], comm=comm)


if __name__ == "__main__":
    world = MPI.COMM_WORLD
    for dtype in REAL:
        check_results(world, dtype)
    check_results(world.Split(world.rank % 2), np.complex128)
    check_errors(world)
    check_solar(world)
    check_files(world, Path(sys.argv[1]))
    if world.rank == 0:
        print("all checked")
