"""Other libraries' arrays in a GPU's memory, by DLPack."""

import contextlib
import math
import sys
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from . import _core
from ._arrays import Array, Shape, check_shape

# DLPack's numbers of devices: those that the host can read, and skf_backend for CUDA's and OpenCL's.
_ON_HOST = (1, 3, 11)
_CUDA, _OPENCL = 2, 3
_BACKENDS = {2: _CUDA, 13: _CUDA, 4: _OPENCL}
_KINDS = {0: "i", 1: "u", 2: "f", 5: "c", 6: "b"}
_LEGACY_STREAM = 1  # for which the library waits


class Place(NamedTuple):
    """skf_device_array"""

    backend: int
    memory: int
    offset: int


@dataclass(frozen=True)
class DeviceArray:
    owner: Any
    capsule: object  # keeps the memory
    place: Place
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    strides: tuple[int, ...]  # in elements; none if it is contiguous, in C's order

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    def __getitem__(self, index: int) -> "DeviceArray":
        offset = self.place.offset + index * self.nbytes // self.shape[0]
        return replace(self, place=self.place._replace(offset=offset), shape=self.shape[1:])

    def checked(self, name: str, dtypes: tuple[DTypeLike, ...], shape: Shape) -> "DeviceArray":
        """`shape` may follow a leading axis."""
        if self.strides:
            raise ValueError(f"{name} is on a GPU, and must then be contiguous, in C's order")
        if self.dtype not in dtypes:
            wanted = " or ".join(np.dtype(dtype).name for dtype in dtypes)
            raise TypeError(f"{name} has the type {self.dtype}; it must be {wanted}")
        check_shape(name, self, ("correlations", *shape) if self.ndim == len(shape) + 1 else shape)
        return self

    def overlaps(self, other: "DeviceArray") -> bool:
        # CUDA's memory is an address, and OpenCL's a handle.
        apart = other.place.memory - self.place.memory
        if apart and self.place.backend == _OPENCL:
            return False
        return -other.nbytes < apart + other.place.offset - self.place.offset < self.nbytes

    def to_host(self) -> Array:
        reach = [(count - 1) * stride for count, stride in zip(self.shape, self.strides, strict=False)]
        before, size = -sum(min(step, 0) for step in reach), self.dtype.itemsize
        span = np.empty(sum(map(abs, reach)) + 1 if reach else self.shape, self.dtype)
        _core.read_device(self.place._replace(offset=self.place.offset - before * size), span)
        strides = [stride * size for stride in self.strides]
        return np.ndarray(self.shape, self.dtype, span, before * size, strides) if reach else span

    def new(self, shape: tuple[int, ...], dtype: DTypeLike) -> Any:
        """An array of the same library, on the same device."""
        owner, name = self.owner, np.dtype(dtype).name
        if hasattr(owner, "new_empty"):  # PyTorch
            return owner.new_empty(shape, dtype=getattr(sys.modules["torch"], name))
        if isinstance(getattr(owner, "device", None), contextlib.AbstractContextManager):  # CuPy
            with owner.device:
                return sys.modules["cupy"].empty(shape, dtype=name)
        if hasattr(owner, "__array_namespace__"):
            library = owner.__array_namespace__()
            return library.empty(shape, dtype=getattr(library, name), device=owner.device)
        raise TypeError(f"cannot make a {type(owner).__name__}; pass an array to take the result")


def _converts(value: Any) -> bool:
    """JAX's arrays do, and cannot be written to. CuPy's and PyTorch's refuse while they are on a GPU."""
    with contextlib.suppress(AttributeError, TypeError, RuntimeError):
        return value.__array__() is not None
    return False


def take(name: str, value: Any) -> DeviceArray | None:
    """None for anything that NumPy can read."""
    if type(value) is np.ndarray or not hasattr(value, "__dlpack_device__"):
        return None
    kind = value.__dlpack_device__()[0]
    if kind in _ON_HOST or _converts(value):
        return None
    if kind not in _BACKENDS:
        raise TypeError(f"{name} is on a device of DLPack's type {int(kind)}; only CUDA's and OpenCL's serve")
    backend = _BACKENDS[kind]
    capsule = value.__dlpack__(stream=_LEGACY_STREAM if backend == _CUDA else None)
    memory, offset, code, bits, shape, strides = _core.describe(capsule)
    if code not in _KINDS or bits not in (8, 16, 32, 64, 128):
        raise TypeError(f"{name} has a type of {bits} bits that NumPy lacks")
    dtype = np.dtype(f"{_KINDS[code]}{bits // 8}")
    return DeviceArray(value, capsule, Place(backend, memory, offset), shape, dtype, strides)


def on_host(name: str, value: Any) -> Any:
    """A copy if it is on a GPU, else itself."""
    array = take(name, value)
    return value if array is None else array.to_host()


def output(
    name: str, given: Any, dtype: DTypeLike, shape: tuple[int, ...], source: DeviceArray, *held: object
) -> DeviceArray:
    """Where the library may write what it makes of `source`."""
    result = take(name, source.new(shape, dtype) if given is None else given)
    if result is None:
        raise TypeError(f"{name} must be on the GPU too, to take the result")
    check_shape(name, result.checked(name, (dtype,), shape), shape)
    if any(isinstance(array, DeviceArray) and result.overlaps(array) for array in (source, *held)):
        raise ValueError(f"{name} overlaps an input on the GPU, and cannot take the result")
    return result
