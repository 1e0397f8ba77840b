"""Times small calls beside ducc0's, and a Hessian beside two calls. Rewrites the tables of docs/python.md."""

import argparse
import importlib.metadata
import timeit
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path
from statistics import median
from typing import Any

import direct
import ducc0.wgridder
import numpy as np
import skyfold.wgridder
import tables
from cases import BUILD, ROOT, Array, Case, describe_machine, match_error
from gridders import Job

ROUNDS, SAMPLES, PIXELS, SCALE = 9, 1000, 64, 1e-3


def alternate(calls: list[Callable[[], object]], number: int) -> list[tuple[float, ...]]:
    """The seconds of each call in each round, after one round to warm up."""
    rounds = [[timeit.timeit(call, number=number) / number for call in calls] for _ in range(1 + ROUNDS)]
    return list(zip(*rounds[1:], strict=True))


def small_job(function: str, real: type, with_w: bool) -> tuple[dict[str, Any], Array]:
    """Its arguments, and their direct sum. The samples fill the grid, and w has the range of u and v."""
    random = np.random.default_rng(0)
    uvw = random.uniform(-0.5, 0.5, (SAMPLES, 3)) / SCALE
    x, y = (np.indices((PIXELS, PIXELS)) - PIXELS // 2) * SCALE
    fringes = np.exp(2j * np.pi * np.tensordot(uvw, [x, y, with_w * (1 - np.sqrt(1 - x * x - y * y))], 1))
    job = {"uvw": uvw, "freq": np.array([direct.LIGHT_SPEED]), "pixsize_x": SCALE, "pixsize_y": SCALE}
    job |= {"do_wgridding": with_w, "divide_by_n": False}
    if function == "dirty2vis":
        dirty: Array = random.normal(size=x.shape).astype(real)
        return job | {"dirty": dirty}, np.tensordot(fringes.conj(), dirty)[:, None]
    vis = (random.normal(size=(SAMPLES, 1, 2)) @ np.array([1, 1j])).astype(np.result_type(real, np.complex64))
    return job | {"vis": vis, "npix_x": PIXELS, "npix_y": PIXELS}, np.tensordot(vis[:, 0], fringes, 1).real


def race(function: str, real: type, epsilon: float, with_w: bool) -> str:
    job, truth = small_job(function, real, with_w)
    theirs, ours = (
        partial(getattr(module, function), **job) for module in (ducc0.wgridder, skyfold.wgridder)
    )
    peer_error = direct.relative_error(theirs(epsilon=epsilon), truth)
    matched = match_error(
        lambda asked: direct.relative_error(ours(epsilon=asked), truth), epsilon, peer_error
    )
    peer, own = alternate([partial(theirs, epsilon=epsilon), partial(ours, epsilon=matched)], 40)
    return f"{1e3 * median(peer):.2f}, {1e3 * median(own):.2f} ms: {tables.ratio(peer, own):.2f}×"


def small() -> tables.Table:
    yield ["Precision, epsilon", "w", "`vis2dirty`", "`dirty2vis`"]
    kinds = [("single", np.float32, 1e-4), ("double", np.float64, 1e-7), ("double", np.float64, 1e-11)]
    for (name, real, epsilon), with_w in product(kinds, (True, False)):
        races = (race(function, real, epsilon, with_w) for function in ("vis2dirty", "dirty2vis"))
        yield [f"{name}, {epsilon:.0e}", "yes" if with_w else "no", *races]


def hessian(case: Case) -> tables.Table:
    """With the roots of the weights, two calls need no pass of their own to weight once."""
    job: dict[str, Any] = Job(case, "dirty2vis", "single").arguments | {
        "epsilon": 1e-4,
        "nthreads": Job.threads,
    }
    model, vis = job.pop("dirty"), np.empty_like(case.rows.values)
    size: dict[str, Any] = {"npix_x": case.pixels, "npix_y": case.pixels}
    roots: dict[str, Any] = job | {"wgt": np.sqrt(job["wgt"])}
    with skyfold.Plan(**job, **size) as plan, skyfold.Plan(**roots, **size) as halves:
        calls: dict[str, Callable[[], object]] = {
            "`plan.hessian(model)`": lambda: plan.hessian(model),
            "a plan's two calls, into a kept array": lambda: halves.vis2dirty(
                halves.dirty2vis(model, vis=vis)
            ),
            "a plan's two calls": lambda: halves.vis2dirty(halves.dirty2vis(model)),
            "the two functions": lambda: skyfold.vis2dirty(
                **roots, **size, vis=skyfold.dirty2vis(**roots, dirty=model)
            ),
        }
        times = alternate(list(calls.values()), 1)
    yield ["Way", "Time", "The Hessian's share of it"]
    for name, seconds in zip(calls, times, strict=True):
        yield [name, f"{median(seconds):.2f} s", f"{tables.ratio(times[0], seconds):.2f}"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="benchmarks/speed/run calls", description=__doc__)
    parser.add_argument("--data", type=Path, default=BUILD, help="holds dense.ms, or gets a simulated one")
    dense = Case("dense", parser.parse_args().data.resolve())
    blocks = {"small": tables.markdown(small()), "hessian": tables.markdown(hessian(dense))}
    machine = f"{describe_machine()}, ducc0 {importlib.metadata.version('ducc0')}"
    tables.fill(ROOT / "docs" / "python.md", blocks, machine)
