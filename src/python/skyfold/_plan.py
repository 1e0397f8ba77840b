"""The geometry of an observation, sorted once for many transforms."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from . import _arrays, _core, _device
from ._arrays import Array, integer, real
from ._device import DeviceArray
from ._ranks import Comm, check_equal, on_any, together
from ._session import LentSession, Session

_MOST_SMALL_SAMPLES, _MOST_SMALL_PIXELS = 10000, 128 * 128

Backend = Literal["auto", "cpu", "cuda", "opencl"]  # in the order of skf_backend


class Options(NamedTuple):
    """In the order that to_options() in plan.c reads."""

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


_BACKENDS = get_args(Backend)
_Transform = Callable[["_core.Handle", Any, Any], None]


class _Unstated(str):
    """Tells the default from a choice of the CPU."""


_UNSTATED: Any = _Unstated("cpu")


def _backend_number(backend: Backend, beside: DeviceArray | None) -> int:
    if beside is not None and (backend is _UNSTATED or backend == "auto"):
        return beside.place.backend
    if backend not in _BACKENDS:
        raise ValueError(f"backend is {backend!r}; it must be one of {', '.join(_BACKENDS)}")
    return _BACKENDS.index(backend)


def _first_on_device(**arrays: object) -> DeviceArray | None:
    for name, value in arrays.items():
        if array := _device.take(name, value):
            return array
    return None


def _is_double(dtype: DTypeLike | None, wgt: object) -> bool:
    if dtype is None:
        return getattr(wgt, "dtype", None) != np.float32
    if np.dtype(dtype).char not in "fdFD":
        raise TypeError(f"dtype is {np.dtype(dtype)}; it must be float32, float64, complex64 or complex128")
    return np.dtype(dtype).char in "dD"


class Plan:
    """Applies vis2dirty() and dirty2vis() many times to the same rows, and sorts them only once.

    The arguments are those of vis2dirty(), and `dtype` sets the precision: by default single if `wgt` is
    float32, else double. `uvw`, `freq`, `wgt` and `mask` are not copied, and must not change until the plan
    is closed. Calls from several threads take turns. With a `comm` every call is collective, even close().

    `wgt`, `mask` and what a call is given may each have a leading axis, for correlations that share the
    sorting. The result then has one too.

    Arrays may be on a GPU, as CuPy's and PyTorch's are. A call then returns one of the same library, and
    copies nothing. The plan takes the GPU that holds `like`, `wgt` or `uvw`; without any, `backend` is "cpu".
    """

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
        backend: Backend = _UNSTATED,
        like: object = None,
    ) -> None:
        with together(comm):
            beside = _first_on_device(like=like, wgt=wgt, uvw=uvw)
            options = Options(
                npix_x=integer("npix_x", npix_x, 1, _core.MAX_PIXELS),
                npix_y=integer("npix_y", npix_y, 1, _core.MAX_PIXELS),
                pixsize_x=real("pixsize_x", pixsize_x, positive=True),
                pixsize_y=real("pixsize_y", pixsize_y, positive=True),
                # ducc0 flips the centre along with its axis; the C library does not.
                center_x=real("center_x", center_x) * (-1 if flip_u else 1),
                center_y=real("center_y", center_y) * (-1 if flip_v else 1),
                epsilon=real("epsilon", epsilon, positive=True),
                double_precision=_is_double(dtype, _device.take("wgt", wgt) or wgt),
                flip_u=bool(flip_u),
                flip_v=bool(flip_v),
                flip_w=bool(flip_w),
                do_wgridding=bool(do_wgridding),
                divide_by_n=bool(divide_by_n),
                backend=_backend_number(backend, beside),
            )
            threads = integer("nthreads", nthreads, 0, _core.MAX_THREADS)
            self._real = np.float64 if options.double_precision else np.float32
            self._complex = np.complex128 if options.double_precision else np.complex64
            self._uvw = _arrays.reals("uvw", _device.on_host("uvw", uvw), np.float64, ("rows", 3))
            self._freq = _arrays.reals("freq", _device.on_host("freq", freq), np.float64, ("channels",))
            self._vis_shape = (len(self._uvw), len(self._freq))
            self._dirty_shape = (options.npix_x, options.npix_y)
            self._options = options
            self._beside = beside if beside and beside.place.backend == options.backend else None
            weights, self._mask = self._take_weights(wgt, _device.on_host("mask", mask))
        if comm is not None:
            check_equal(comm, options._asdict())

        self._comm = comm
        is_small = (
            len(self._uvw) * len(self._freq) <= _MOST_SMALL_SAMPLES and npix_x * npix_y <= _MOST_SMALL_PIXELS
        )
        is_lent = is_small and comm is None and _BACKENDS[options.backend] == "cpu"
        self._session = LentSession("Plan") if is_lent else Session("Plan", comm, threads)
        self._sorted: Array | None = None  # the samples of a plan whose weights can change
        self._weights, self._has_weights = weights, True  # the second: the library has them
        try:
            is_stacked = any(array is not None and array.ndim == 3 for array in (weights, self._mask))
            if on_any(comm, is_stacked or isinstance(weights, DeviceArray)):
                self.set_weights(wgt)
            else:
                with self._session as handle:
                    self._sort(handle, weights, self._mask)
        except BaseException:
            self.close()
            raise

    def set_weights(self, wgt: ArrayLike | None) -> None:
        """Puts `wgt` in the place of the plan's weights, with the same mask. It is not copied either.

        The first call sorts the samples again, and a later one only if it gives weight to any that had none.
        """
        with self._session as handle:
            with together(self._comm):
                weights, mask = self._take_weights(wgt, self._mask)
                known = None if isinstance(weights, DeviceArray) else weights
                if mask is not None and mask.ndim == 3:
                    weights = known = np.where(mask, self._real(1) if known is None else known, self._real(0))
                    mask = None
                used = np.ones(self._vis_shape, np.bool_) if known is None else known != 0
                used = used.any(axis=0) if used.ndim == 3 else used
                if mask is not None:
                    np.logical_and(used, mask, out=used)
            if on_any(self._comm, self._sorted is None or bool((used > self._sorted).any())):
                used, self._sorted = used if self._sorted is None else used | self._sorted, None
                self._sort(handle, None, used)
                self._sorted = used
            self._weights, self._has_weights = weights, False

    def vis2dirty(self, vis: ArrayLike, *, dirty: Any = None) -> Any:
        """Returns the (npix_x, npix_y) image of the (rows, channels) `vis`, in `dirty` if that is given."""
        return self._apply((_core.image, _core.device_image), "vis", vis, "dirty", dirty)

    def dirty2vis(self, dirty: ArrayLike, *, vis: Any = None) -> Any:
        """The adjoint: returns the visibilities of `dirty` times the weights, in `vis` if that is given."""
        return self._apply((_core.predict, _core.device_predict), "dirty", dirty, "vis", vis)

    def hessian(self, image: ArrayLike, *, dirty: Any = None) -> Any:
        """Degrids `image`, weights it once, and returns the image of that, in `dirty` if that is given."""
        return self._apply((_core.hessian, _core.device_hessian), "image", image, "dirty", dirty)

    def close(self) -> None:
        """Frees the plan's memory and threads, and lets go of its arrays."""
        self._session.close()
        self._uvw = self._freq = np.empty(0)
        self._weights = self._mask = self._sorted = self._beside = None

    def __enter__(self) -> "Plan":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _layout(self, name: str) -> tuple[DTypeLike, tuple[int, int]]:
        return (self._complex, self._vis_shape) if name == "vis" else (self._real, self._dirty_shape)

    def _take_weights(
        self, wgt: Any, mask: ArrayLike | None
    ) -> tuple[Array | DeviceArray | None, Array | None]:
        """Weights stay on a GPU if the library can use them as they are."""
        array = _device.take("wgt", wgt)
        if array is None:
            return _arrays.weights_and_mask(wgt, mask, self._real, self._vis_shape)
        if (
            array.dtype != self._real
            or array.strides
            or (mask is not None and np.ndim(mask) == 3)
            or self._options.backend != array.place.backend
        ):
            return self._take_weights(array.to_host(), mask)
        _, mask = _arrays.weights_and_mask(None, mask, self._real, self._vis_shape)
        return array.checked("wgt", (self._real,), self._vis_shape), mask

    def _sort(self, handle: "_core.Handle", weights: Any, mask: Array | None) -> None:
        beside = self._beside.place.memory if self._beside else 0
        _core.make_plan(handle, self._options, beside, self._uvw, self._freq, weights, mask)
        self._beside = None  # the session now has that GPU

    def _give_weights(self, handle: "_core.Handle", index: int | None) -> None:
        weights = None if self._weights is None else _item(self._weights, index)
        if isinstance(weights, _device.Place):
            _core.set_device_weights(handle, weights)
        else:
            _core.set_weights(handle, weights)
        self._has_weights = self._weights is None or self._weights.ndim == 2

    def _take(self, name: str, given: ArrayLike, result_name: str, out: Any) -> tuple[Any, Any]:
        """A call's input, and where its result goes: both on the host, or both on the GPU."""
        dtype, shape = self._layout(name)
        on_device, weights = _device.take(name, given), self._weights
        source: Array | DeviceArray
        if on_device and self._options.backend != on_device.place.backend:
            raise ValueError(f"{name} is on a GPU that this plan was not made for; make it with like={name}")
        if on_device:
            source = on_device.checked(name, (dtype,), shape)
        else:
            source = _arrays.one_of(name, given, (dtype,), _arrays.stacked(given, shape))
        leading = source.shape[:-2]
        if weights is not None and weights.ndim == 3:
            leading = weights.shape[:1]
            _arrays.check_shape(name, source, (*leading, *shape)[-source.ndim :])
        dtype, shape = self._layout(result_name)
        if isinstance(source, DeviceArray):
            return source, _device.output(result_name, out, dtype, (*leading, *shape), source, weights)
        held = (
            array for array in (self._uvw, self._freq, weights, self._mask) if isinstance(array, np.ndarray)
        )
        return source, _arrays.output(result_name, out, dtype, (*leading, *shape), source, *held)

    def _apply(
        self,
        transforms: tuple[_Transform, _Transform],
        name: str,
        given: ArrayLike,
        result_name: str,
        out: Any,
    ) -> Any:
        """`transforms` are the host's and the GPU's."""
        with self._session as handle:
            with together(self._comm):
                source, result = self._take(name, given, result_name, out)
            leading, on_device = result.shape[:-2], isinstance(result, DeviceArray)
            check_equal(self._comm, {"the leading axis": leading})
            for index in range(*leading) if leading else [None]:
                if self._sorted is not None and on_any(self._comm, not self._has_weights):
                    self._give_weights(handle, index)
                transforms[on_device](handle, _item(source, index), _item(result, index))
        return result.owner if on_device else _arrays.deliver(result, out)


def _item(array: Any, index: int | None) -> Any:
    """One correlation, as the library takes it."""
    item = array[index] if array.ndim == 3 else array
    return item.place if isinstance(item, DeviceArray) else item
