"""The four transforms. skyfold.vis2dirty() describes their arguments."""

import math
import os
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import _core, _transforms
from .._arrays import Array


class BadValue(RuntimeError, ValueError):
    """ducc0 raises the first for an array or a number that it cannot use."""


class BadType(RuntimeError, TypeError):
    """ducc0 raises one or the other."""


def _attempt(transform: Callable[..., Array], arguments: dict[str, Any]) -> Array:
    try:
        return transform(**arguments)
    except ValueError as error:
        raise BadValue(*error.args) from None
    except TypeError as error:
        raise BadType(*error.args) from None


def _usable(arguments: dict[str, Any], names: list[str]) -> Array:
    usable: Array = np.asarray(True if arguments["mask"] is None else np.not_equal(arguments["mask"], 0))
    for name in names:
        if arguments[name] is not None:
            usable = usable & (np.abs(arguments[name]) > 0)
    return usable


def _log(name: str, arguments: dict[str, Any], result: Array, start: float) -> None:
    path = os.environ.get("SKYFOLD_WGRIDDER_LOG")
    if not (path or arguments["verbosity"]):
        return
    vis, dirty = (arguments["vis"], result) if name == "vis2dirty" else (result, arguments["dirty"])
    line = (
        f"skyfold {name}: {np.size(vis)} samples, {' x '.join(map(str, np.shape(dirty)))} pixels, "
        f"{time.perf_counter() - start:.3g} s, process {os.getpid()}"
    )
    if arguments["verbosity"]:
        print(line)
    if path:
        with open(path, "a") as log:
            print(line, file=log)


def _admit(arguments: dict[str, Any]) -> None:
    """ducc0 sees no mask or unit of an array, and sets no limit above epsilon or the threads."""
    for name in ("uvw", "freq", "vis", "dirty", "wgt"):
        if isinstance(arguments[name], np.ndarray):
            arguments[name] = np.asarray(arguments[name])
    if isinstance(arguments["epsilon"], int | float | np.floating):
        arguments["epsilon"] = min(float(str(arguments["epsilon"])), 0.5)  # float32(1e-6) is below 1e-6
    if isinstance(arguments["nthreads"], int | np.integer):
        arguments["nthreads"] = min(arguments["nthreads"], _core.MAX_THREADS)


def _call(name: str, arguments: dict[str, Any]) -> Array:
    """ducc0 leaves out a sample whose value or weight is 0 or NaN, whatever its uvw. Looking for those would
    cost a pass, so it waits until one has spoilt the image or been refused."""
    start, transform = time.perf_counter(), getattr(_transforms, name)
    _admit(arguments)
    suspects = ["vis", "wgt"] if name == "vis2dirty" else ["wgt"]
    try:
        result = _attempt(transform, arguments)
        witness = result if name == "vis2dirty" else arguments["wgt"]
        is_sound = witness is None or not math.isnan(np.asarray(witness).max(initial=0))
    except BadValue:
        shapes = {np.shape(arguments[key]) for key in (*suspects, "mask") if arguments[key] is not None}
        if name != "vis2dirty" or shapes != {np.shape(arguments["uvw"])[:1] + np.shape(arguments["freq"])}:
            raise
        is_sound = False
    if not is_sound:
        result = _attempt(transform, arguments | {"mask": _usable(arguments, suspects)})
    _log(name, arguments, result, start)
    return result


def vis2dirty(
    *,
    uvw: ArrayLike,
    freq: ArrayLike,
    vis: ArrayLike,
    wgt: ArrayLike | None = None,
    npix_x: int = 0,
    npix_y: int = 0,
    pixsize_x: float,
    pixsize_y: float,
    epsilon: float,
    do_wgridding: bool = False,
    nthreads: int = 1,
    verbosity: int = 0,
    mask: ArrayLike | None = None,
    flip_u: bool = False,
    flip_v: bool = False,
    flip_w: bool = False,
    divide_by_n: bool = True,
    dirty: Array | None = None,
    sigma_min: float = 1.1,
    sigma_max: float = 2.6,
    center_x: float = 0.0,
    center_y: float = 0.0,
    allow_nshift: bool = True,
    double_precision_accumulation: bool = False,
) -> Array:
    """As skyfold.vis2dirty(), but without w unless `do_wgridding`, and without the samples that are NaN."""
    return _call("vis2dirty", dict(locals()))


def dirty2vis(
    *,
    uvw: ArrayLike,
    freq: ArrayLike,
    dirty: ArrayLike,
    wgt: ArrayLike | None = None,
    pixsize_x: float,
    pixsize_y: float,
    epsilon: float,
    do_wgridding: bool = False,
    nthreads: int = 1,
    verbosity: int = 0,
    mask: ArrayLike | None = None,
    flip_u: bool = False,
    flip_v: bool = False,
    flip_w: bool = False,
    divide_by_n: bool = True,
    vis: Array | None = None,
    sigma_min: float = 1.1,
    sigma_max: float = 2.6,
    center_x: float = 0.0,
    center_y: float = 0.0,
    allow_nshift: bool = True,
) -> Array:
    """The adjoint of vis2dirty()."""
    return _call("dirty2vis", dict(locals()))


def ms2dirty(
    uvw: ArrayLike,
    freq: ArrayLike,
    ms: ArrayLike,
    wgt: ArrayLike | None = None,
    npix_x: int | None = None,
    npix_y: int | None = None,
    pixsize_x: float | None = None,
    pixsize_y: float | None = None,
    nu: int = 0,
    nv: int = 0,
    epsilon: float | None = None,
    do_wstacking: bool = False,
    nthreads: int = 1,
    verbosity: int = 0,
    mask: ArrayLike | None = None,
    double_precision_accumulation: bool = False,
) -> Array:
    """vis2dirty() by position. The sizes and `epsilon` must be given; `nu` and `nv` mean nothing."""
    return vis2dirty(**_renamed(locals()))


def dirty2ms(
    uvw: ArrayLike,
    freq: ArrayLike,
    dirty: ArrayLike,
    wgt: ArrayLike | None = None,
    pixsize_x: float | None = None,
    pixsize_y: float | None = None,
    nu: int = 0,
    nv: int = 0,
    epsilon: float | None = None,
    do_wstacking: bool = False,
    nthreads: int = 1,
    verbosity: int = 0,
    mask: ArrayLike | None = None,
) -> Array:
    """dirty2vis() by position, likewise."""
    return dirty2vis(**_renamed(locals()))


def _renamed(arguments: dict[str, Any]) -> dict[str, Any]:
    names = {"ms": "vis", "do_wstacking": "do_wgridding"}
    return {names.get(name, name): value for name, value in arguments.items() if name not in ("nu", "nv")}
