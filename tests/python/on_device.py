"""Plans on arrays in device memory. Tests run this as `on_device.py cuda|opencl CHECK...`."""

import os
import sys
from functools import partial

import numpy as np
import package
import pytest
from foreign import Array, Cuda, OpenCl
from package import SIZE, error, problem

skyfold = package.load()
Device = Cuda if sys.argv[1] == "cuda" else OpenCl
put = partial(Array, Device())
shared, vis, model = problem(np.complex64)
weights = np.random.default_rng(1).random((2, *vis.shape), np.float32)
weights[weights < 0.2] = 0
mask = (weights[0] < 0.9).astype(np.uint8)


def close(result, truth):
    assert isinstance(result, Array) and result.get().dtype == truth.dtype
    assert error(result.get(), truth) < 2 * shared["epsilon"]


def calls():
    """Every array may be on the device, and weights may change and have a leading axis."""
    placed = shared | {name: put(np.asfortranarray(shared[name])) for name in ("uvw", "freq")}
    with (
        skyfold.Plan(**shared, **SIZE, wgt=weights[0], mask=mask) as cpu,
        skyfold.Plan(**placed, **SIZE, wgt=put(weights[0]), mask=put(mask)) as gpu,
    ):
        close(gpu.vis2dirty(put(np.where(weights[0] * mask > 0, vis, np.nan))), cpu.vis2dirty(vis))
        given = put(vis)
        assert gpu.dirty2vis(put(model), vis=given) is given
        close(given, cpu.dirty2vis(model))
        close(gpu.hessian(put(model)), cpu.hessian(model))
        assert error(gpu.vis2dirty(vis), cpu.vis2dirty(vis)) < 2 * shared["epsilon"]
        for new, on_gpu in (weights, put(weights)), (weights[1], weights[1]), (None, None):
            cpu.set_weights(new)
            gpu.set_weights(on_gpu)
            both = np.stack([vis, 2j * vis])
            close(gpu.vis2dirty(put(both)), cpu.vis2dirty(both))


def single_calls():
    close(skyfold.vis2dirty(**shared, **SIZE, vis=put(vis)), skyfold.vis2dirty(**shared, **SIZE, vis=vis))

    class Convertible(Array):
        def __array__(self):
            return self.get()

    image = skyfold.vis2dirty(**shared, **SIZE, vis=Convertible(put.args[0], vis))
    assert np.array_equal(image, skyfold.vis2dirty(**shared, **SIZE, vis=vis))
    wide = weights[0].astype(np.float64)
    close(
        skyfold.dirty2vis(**shared, wgt=put(wide), dirty=put(model)),
        skyfold.dirty2vis(**shared, wgt=wide, dirty=model),
    )


def refusals():
    image = put(model)
    with skyfold.Plan(**shared, **SIZE, dtype=np.float32, like=image) as plan:
        for kind, words, call in [
            (TypeError, "must be complex64", lambda: plan.vis2dirty(put(vis.astype(np.complex128)))),
            (ValueError, "has the shape", lambda: plan.vis2dirty(put(vis[1:]))),
            (ValueError, "contiguous", lambda: plan.vis2dirty(put(np.asfortranarray(vis)))),
            (TypeError, "on the GPU too", lambda: plan.hessian(image, dirty=model.copy())),
            (ValueError, "overlaps", lambda: plan.hessian(image, dirty=image)),
            (ValueError, "another", lambda: plan.hessian(Array(Device(1), model))),
        ]:
            with pytest.raises(kind, match=words):
                call()
        assert np.isfinite(plan.hessian(image).get()).all()
    with (
        skyfold.Plan(**shared, **SIZE, dtype=np.float32) as plan,
        pytest.raises(ValueError, match="like=image"),
    ):
        plan.hessian(image)


def several_loads():
    os.environ["SKYFOLD_GPU_MEMORY"] = "900K"
    many, values, _ = problem(np.complex64, rows=900, channels=4)
    own = np.abs(values)
    with skyfold.Plan(**many, **SIZE, wgt=own) as cpu, skyfold.Plan(**many, **SIZE, wgt=put(own)) as gpu:
        close(gpu.vis2dirty(put(values)), cpu.vis2dirty(values))
        close(gpu.dirty2vis(put(model)), cpu.dirty2vis(model))
        image = put(model)
        assert bytes_moved(lambda: gpu.hessian(image)) > many["uvw"].nbytes
    del os.environ["SKYFOLD_GPU_MEMORY"]


def bytes_moved(call):
    before = put.args[0].api.standin_bus_bytes()
    call()
    return put.args[0].api.standin_bus_bytes() - before


def nothing_crosses():
    values, image = put(vis), put(model)
    with skyfold.Plan(**shared, **SIZE, wgt=put(weights[0])) as plan:
        assert (
            bytes_moved(lambda: (plan.vis2dirty(values, dirty=image), plan.dirty2vis(image, vis=values))) == 0
        )
        assert bytes_moved(lambda: plan.hessian(model)) == 2 * model.nbytes


def major_cycles():
    """Also where several channels take turns, and polarisations have weights of their own."""
    options = {"size": 32, "scale": "20asec", "channels_out": 2, "pol": "XX,YY"}
    with (
        skyfold.Imager("a.uvfits", **options, backend="cuda") as gpu,
        skyfold.Imager("a.uvfits", **options, backend="cpu") as cpu,
    ):
        sky = gpu.dirty() / 100
        gpu.residual(sky)
        tables = 2 * 40_000  # each channel's plan wakes
        assert 2 * sky.nbytes <= bytes_moved(lambda: gpu.residual(sky)) < 2 * sky.nbytes + tables
        assert error(gpu.residual(sky), cpu.residual(sky)) < 1e-4


def on_ranks():
    from mpi4py import MPI

    comm = MPI.COMM_WORLD
    own = np.array_split(np.arange(len(vis)), comm.size - 1)[comm.rank - 1] if comm.rank else []
    image = put(model)
    with (
        skyfold.Plan(**shared, **SIZE, wgt=weights[0]) as cpu,
        skyfold.Plan(
            **shared | {"uvw": shared["uvw"][own]}, **SIZE, wgt=put(weights[0][own]), comm=comm
        ) as gpu,
    ):
        close(gpu.vis2dirty(put(vis[own])), cpu.vis2dirty(vis))
        close(gpu.hessian(image), cpu.hessian(model))


for name in sys.argv[2:]:
    globals()[name]()
