"""The geometry of an observation, sorted once for many transforms."""

import operator
import threading
import warnings
from collections.abc import Callable
from typing import Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from . import _arrays, _core
from ._arrays import Array
from ._ranks import Comm, check_equal, together

Backend = Literal["auto", "cpu", "cuda", "opencl"]  # in the order of skf_backend


class Options(NamedTuple):
    """In the order that to_options() in core.c reads."""

    npix_x: int
    npix_y: int
    pixsize_x: float
    pixsize_y: float
    center_x: float
    center_y: float
    epsilon: float
    double_precision: bool
    flip_u: bool
    flip_v: bool
    flip_w: bool
    do_wgridding: bool
    divide_by_n: bool
    backend: int
    nthreads: int


def _integer(name: str, value: int, least: int, most: int) -> int:
    if not hasattr(value, "__index__"):
        raise TypeError(f"{name} is {value!r}; it must be an integer")
    if not least <= value <= most:
        raise ValueError(f"{name} is {value}; it must be from {least} to {most}")
    return operator.index(value)


def _real(name: str, value: float, *, positive: bool = False) -> float:
    if not hasattr(value, "__float__"):
        raise TypeError(f"{name} is {value!r}; it must be a number")
    if not np.isfinite(float(value)) or (positive and value <= 0):
        raise ValueError(f"{name} is {value}; it must be finite" + " and above 0" * positive)
    return float(value)


def _backend_number(backend: Backend) -> int:
    if backend not in get_args(Backend):
        raise ValueError(f"backend is {backend!r}; it must be one of {', '.join(get_args(Backend))}")
    return get_args(Backend).index(backend)


def _is_double(dtype: DTypeLike | None, wgt: ArrayLike | None) -> bool:
    if dtype is None:
        return getattr(wgt, "dtype", None) != np.float32
    if np.dtype(dtype).name not in ("float32", "float64", "complex64", "complex128"):
        raise TypeError(f"dtype is {np.dtype(dtype)}; it must be float32, float64, complex64 or complex128")
    return np.dtype(dtype).name in ("float64", "complex128")


class Plan:
    """Applies vis2dirty() and dirty2vis() many times to the same rows, and sorts them only once.

    The arguments are those of vis2dirty(), and `dtype` sets the precision: by default single if `wgt` is
    float32, else double. `uvw`, `freq`, `wgt` and `mask` are not copied, and must not change until the plan
    is closed. Calls from several threads take turns. With a `comm` every call is collective, even close().
    """

    _handle: "_core.Handle | None" = None

    def __init__(
        self,
        *,
        uvw: ArrayLike,
        freq: ArrayLike,
        wgt: ArrayLike | None = None,
        mask: ArrayLike | None = None,
        npix_x: int,
        npix_y: int,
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
        dtype: DTypeLike | None = None,
        backend: Backend = "cpu",
    ) -> None:
        with together(comm):
            options = Options(
                npix_x=_integer("npix_x", npix_x, 1, _core.MAX_PIXELS),
                npix_y=_integer("npix_y", npix_y, 1, _core.MAX_PIXELS),
                pixsize_x=_real("pixsize_x", pixsize_x, positive=True),
                pixsize_y=_real("pixsize_y", pixsize_y, positive=True),
                # ducc0 flips the centre along with its axis; the C library does not.
                center_x=_real("center_x", center_x) * (-1 if flip_u else 1),
                center_y=_real("center_y", center_y) * (-1 if flip_v else 1),
                epsilon=_real("epsilon", epsilon, positive=True),
                double_precision=_is_double(dtype, wgt),
                flip_u=bool(flip_u),
                flip_v=bool(flip_v),
                flip_w=bool(flip_w),
                do_wgridding=bool(do_wgridding),
                divide_by_n=bool(divide_by_n),
                backend=_backend_number(backend),
                nthreads=_integer("nthreads", nthreads, 0, _core.MAX_THREADS),
            )
            self._real = np.float64 if options.double_precision else np.float32
            self._complex = np.complex128 if options.double_precision else np.complex64
            uvw = _arrays.reals("uvw", uvw, np.float64, ("rows", 3))
            freq = _arrays.reals("freq", freq, np.float64, ("channels",))
            self._vis_shape = (len(uvw), len(freq))
            self._dirty_shape = (options.npix_x, options.npix_y)
            weights = None if wgt is None else _arrays.reals("wgt", wgt, self._real, self._vis_shape)
            keep = None if mask is None else _arrays.mask_bytes(mask, self._vis_shape)
        check_equal(comm, options._replace(nthreads=0)._asdict())

        self._comm = comm
        self._lock = threading.Lock()
        self._held = [array for array in (uvw, freq, weights, keep) if array is not None]
        fortran_comm = 0 if comm is None else comm.py2f()
        self._handle = _core.create(options, uvw, freq, weights, keep, comm is not None, fortran_comm)

    def vis2dirty(self, vis: ArrayLike, *, dirty: Array | None = None) -> Array:
        """Returns the (npix_x, npix_y) image of the (rows, channels) `vis`, in `dirty` if that is given."""
        with together(self._comm):
            values = _arrays.one_of("vis", vis, (self._complex,), self._vis_shape)
            image = _arrays.output("dirty", dirty, self._real, self._dirty_shape, values, *self._held)
        self._apply(_core.image, values, image)
        return _arrays.deliver(image, dirty)

    def dirty2vis(self, dirty: ArrayLike, *, vis: Array | None = None) -> Array:
        """The adjoint: returns the visibilities of `dirty` times the weights, in `vis` if that is given."""
        with together(self._comm):
            image = _arrays.one_of("dirty", dirty, (self._real,), self._dirty_shape)
            values = _arrays.output("vis", vis, self._complex, self._vis_shape, image, *self._held)
        self._apply(_core.predict, image, values)
        return _arrays.deliver(values, vis)

    def close(self) -> None:
        """Frees the plan's memory and threads, and lets go of its arrays."""
        with self._lock:
            if self._handle is not None:
                _core.close(self._handle)
            self._handle, self._held = None, []

    def _apply(
        self, transform: "Callable[[_core.Handle, Array, Array], None]", source: Array, result: Array
    ) -> None:
        with self._lock:
            if self._handle is None:
                raise ValueError("the plan is closed")
            transform(self._handle, source, result)

    def __enter__(self) -> "Plan":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __del__(self) -> None:
        if self._handle is not None and self._comm is not None:
            message = "a skyfold.Plan with a comm was not closed, and keeps its memory until the process ends"
            warnings.warn(message, ResourceWarning, stacklevel=1, source=self)
