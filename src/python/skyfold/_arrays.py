"""Turns arguments into what the library reads. An array that fits is never copied or scanned."""

import math
import operator
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

Array = NDArray[Any]
Shape = tuple[int | str, ...]  # a string names a length that is free

_UNITS = {"uvw": "m", "freq": "Hz", "model": "Jy"}  # to which Astropy's quantities are converted


class Shaped(Protocol):
    @property
    def shape(self) -> tuple[int, ...]: ...


def integer(name: str, value: int, least: int, most: int) -> int:
    if not hasattr(value, "__index__"):
        raise TypeError(f"{name} is {value!r}; it must be an integer")
    if not least <= value <= most:
        raise ValueError(f"{name} is {value}; it must be from {least} to {most}")
    return operator.index(value)


def real(name: str, value: float, *, positive: bool = False) -> float:
    if not hasattr(value, "__float__"):
        raise TypeError(f"{name} is {value!r}; it must be a number")
    if not math.isfinite(value) or (positive and value <= 0):
        raise ValueError(f"{name} is {value}; it must be finite" + " and above 0" * positive)
    return float(value)


def stacked(value: ArrayLike, shape: Shape) -> Shape:
    """`shape`, after a leading axis if `value` has one."""
    return ("correlations", *shape) if np.asarray(value).ndim == len(shape) + 1 else shape


def check_shape(name: str, array: Shaped, shape: Shape) -> None:
    if array.shape == shape:
        return
    lengths = zip(array.shape, shape, strict=False)
    if len(array.shape) != len(shape) or any(
        isinstance(wanted, int) and got != wanted for got, wanted in lengths
    ):
        expected = ", ".join(map(str, shape))
        raise ValueError(f"{name} has the shape {array.shape}; it must be ({expected})")


def _contiguous(array: Array, dtype: DTypeLike) -> Array:
    fits = array.dtype == dtype and array.flags.c_contiguous and array.flags.aligned
    return array if fits else np.array(array, dtype, order="C")


def _plain(name: str, value: Any) -> Array:
    if type(value) is np.ndarray:
        return value
    if name in _UNITS and hasattr(value, "to_value") and value.unit.is_equivalent(_UNITS[name]):
        value = value.to_value(_UNITS[name])
    if isinstance(value, np.ma.MaskedArray) and np.any(value.mask):
        raise TypeError(f"{name} is a masked array; pass its .data, and the samples to keep as mask=")
    return np.asarray(value)


def reals(name: str, value: ArrayLike, dtype: DTypeLike, shape: Shape) -> Array:
    """Any real numbers, as `dtype`."""
    array = _plain(name, value)
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{name} has the type {array.dtype}; it must hold real numbers")
    check_shape(name, array, shape)
    return _contiguous(array, dtype)


def mask_bytes(value: ArrayLike, shape: Shape) -> Array:
    array = _plain("mask", value)
    if array.dtype.kind not in "biu":
        raise TypeError(f"mask has the type {array.dtype}; it must hold booleans or integers")
    check_shape("mask", array, shape)
    return _contiguous(array, array.dtype if array.itemsize == 1 else np.bool_)


def weights_and_mask(
    wgt: ArrayLike | None, mask: ArrayLike | None, dtype: DTypeLike, shape: tuple[int, int]
) -> tuple[Array | None, Array | None]:
    """Either may have a leading axis."""
    weights = None if wgt is None else reals("wgt", wgt, dtype, stacked(wgt, shape))
    if mask is None:
        return weights, None
    if weights is not None and weights.ndim == np.ndim(mask):
        return weights, mask_bytes(mask, weights.shape)
    return weights, mask_bytes(mask, stacked(mask, shape))


def one_of(name: str, value: ArrayLike, dtypes: tuple[DTypeLike, ...], shape: Shape) -> Array:
    """An array whose type sets the precision, and so is not converted, but for its byte order."""
    array = _plain(name, value)
    native = array.dtype.newbyteorder("=")
    if native not in dtypes:
        wanted = " or ".join(np.dtype(dtype).name for dtype in dtypes)
        raise TypeError(f"{name} has the type {array.dtype}; it must be {wanted}")
    check_shape(name, array, shape)
    return _contiguous(array, native)


def output(name: str, given: Array | None, dtype: DTypeLike, shape: tuple[int, ...], *inputs: Array) -> Array:
    """Where the library may write: `given` if it can, else a new array that deliver() copies from."""
    if given is None:
        return np.empty(shape, dtype)
    if not isinstance(given, np.ndarray) or given.dtype != dtype:
        raise TypeError(f"{name} must be an array of {np.dtype(dtype)} to take the result")
    check_shape(name, given, shape)
    if not given.flags.writeable:
        raise ValueError(f"{name} is read-only, and cannot take the result")
    overlaps = any(np.may_share_memory(given, array) for array in inputs)
    return given if given.flags.carray and not overlaps else np.empty(shape, dtype)


def deliver(result: Array, given: Array | None) -> Array:
    if given is None or given is result:
        return result
    given[...] = result
    return given
