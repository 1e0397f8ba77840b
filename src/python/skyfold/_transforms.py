"""One transform in one call, with the arguments of ducc0.wgridder."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from . import _arrays, _device
from ._arrays import Shape
from ._plan import Plan
from ._ranks import Comm, together

# These steer how ducc0 reaches `epsilon`, and not what it computes.
_IGNORED = {"verbosity", "sigma_min", "sigma_max", "allow_nshift", "double_precision_accumulation"}


def _plan_arguments(arguments: dict[str, Any], *others: str) -> dict[str, Any]:
    """A function's arguments, less the ones that are not the plan's."""
    if unknown := arguments["tuning"].keys() - _IGNORED:
        raise TypeError(f"got an unexpected keyword argument {min(unknown)!r}")
    return {name: value for name, value in arguments.items() if name not in ("tuning", *others)}


def _input(name: str, value: ArrayLike, dtypes: tuple[DTypeLike, ...], shape: Shape) -> tuple[Any, Any]:
    """What has its shape and type, and what to hand the plan."""
    if on_device := _device.take(name, value):
        return on_device.checked(name, dtypes, shape), value
    array = _arrays.one_of(name, value, dtypes, _arrays.stacked(value, shape))
    return array, array


def vis2dirty(
    *,
    uvw: ArrayLike,
    freq: ArrayLike,
    vis: ArrayLike,
    wgt: ArrayLike | None = None,
    mask: ArrayLike | None = None,
    npix_x: int = 0,
    npix_y: int = 0,
    pixsize_x: float,
    pixsize_y: float,
    epsilon: float,
    do_wgridding: bool = True,
    nthreads: int = 1,
    flip_u: bool = False,
    flip_v: bool = False,
    flip_w: bool = False,
    divide_by_n: bool = True,
    center_x: float = 0,
    center_y: float = 0,
    comm: Comm | None = None,
    dirty: Any = None,
    **tuning: float,
) -> Any:
    """Returns the (npix_x, npix_y) image sum wgt Re{vis exp(2 pi i (u x + v y - w (n - 1)))}.

    uvw           (rows, 3), metres
    freq          (channels,), Hz
    vis           (rows, channels); complex64 or complex128, which sets the precision
    wgt, mask     (rows, channels); a sample is left out where either is 0
    npix_*        may be left out if `dirty` is given
    pixsize_*     in direction cosines; x = center_x + (i - npix_x // 2) pixsize_x, and y likewise
    epsilon       the relative L2 error against the direct sum, which is met in practice but is no bound
    do_wgridding  False takes n = sqrt(1 - x^2 - y^2) as 1
    nthreads      0 for all the cores that this process or rank may use
    flip_*        negates that coordinate; flip_u negates center_x too, and flip_v center_y
    divide_by_n   divides each pixel by its n
    comm          an mpi4py communicator: each rank passes its own rows, and all get the whole image
    dirty         an array to take the result
    tuning        ducc0's verbosity, sigma_*, allow_nshift and double_precision_accumulation have no effect

    `vis`, `wgt` and `mask` may each have a leading axis, for correlations. The result then has one too.
    If `vis` is on a GPU, the work is done there, and the result stays there.
    """
    arguments = dict(locals())
    with together(comm):
        settings = _plan_arguments(arguments, "vis", "dirty")
        described, values = _input("vis", vis, (np.complex64, np.complex128), ("rows", "channels"))
        if dirty is not None:
            image = _device.take("dirty", dirty) or np.asarray(dirty)
            shape = ("correlations",) * (image.ndim == 3) + (npix_x or "npix_x", npix_y or "npix_y")
            _arrays.check_shape("dirty", image, shape)
            settings["npix_x"], settings["npix_y"] = image.shape[-2:]
    with Plan(**settings, dtype=described.dtype, like=values) as plan:
        return plan.vis2dirty(values, dirty=dirty)


def dirty2vis(
    *,
    uvw: ArrayLike,
    freq: ArrayLike,
    dirty: ArrayLike,
    wgt: ArrayLike | None = None,
    mask: ArrayLike | None = None,
    pixsize_x: float,
    pixsize_y: float,
    epsilon: float,
    do_wgridding: bool = True,
    nthreads: int = 1,
    flip_u: bool = False,
    flip_v: bool = False,
    flip_w: bool = False,
    divide_by_n: bool = True,
    center_x: float = 0,
    center_y: float = 0,
    comm: Comm | None = None,
    vis: Any = None,
    **tuning: float,
) -> Any:
    """The adjoint of vis2dirty(), which describes the arguments: returns (rows, channels) visibilities.

    `dirty` is float32 or float64, which sets the precision. The result is multiplied by `wgt`, is 0 where a
    sample is left out, and goes to `vis` if that is given. With a `comm`, each rank gets its own rows of rank
    0's image; the others' images give only the shape and type.
    """
    arguments = dict(locals())
    with together(comm):
        settings = _plan_arguments(arguments, "dirty", "vis")
        described, image = _input("dirty", dirty, (np.float32, np.float64), ("npix_x", "npix_y"))
    npix_x, npix_y = described.shape[-2:]
    with Plan(**settings, npix_x=npix_x, npix_y=npix_y, dtype=described.dtype, like=image) as plan:
        return plan.dirty2vis(image, vis=vis)
