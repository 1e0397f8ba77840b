"""Arrays in device memory as another library would make them, on the stand-in's CUDA or on OpenCL."""

import ctypes
import types
from ctypes import byref, c_int, c_int64, c_size_t, c_uint, c_uint64, c_void_p

import numpy as np


def check(code):
    assert code == 0, code


class Cuda:
    """Writes go to the legacy default stream, which the stand-in runs only when it is waited for."""

    dlpack_type, name = 2, "cuda"

    def __init__(self, ordinal=0):
        self.api, self.context, self.ordinal = ctypes.CDLL("libcuda.so.1"), c_void_p(), ordinal
        self.api.standin_bus_bytes.restype = c_int64
        check(self.api.cuInit(0))
        check(self.api.cuDevicePrimaryCtxRetain(byref(self.context), ordinal))

    def call(self, name, *arguments):
        check(self.api.cuCtxPushCurrent_v2(self.context))
        check(getattr(self.api, name)(*arguments))
        check(self.api.cuCtxPopCurrent_v2(byref(c_void_p())))

    def allocate(self, size):
        address = c_uint64()
        self.call("cuMemAlloc_v2", byref(address), c_size_t(size))
        return address.value

    def free(self, memory):
        self.call("cuStreamSynchronize", c_void_p(1))
        self.call("cuMemFree_v2", c_uint64(memory))

    def write(self, memory, offset, array):
        to, size = c_uint64(memory + offset), c_size_t(array.nbytes)
        self.call("cuMemcpyHtoDAsync_v2", to, c_void_p(array.ctypes.data), size, c_void_p(1))

    def read(self, memory, offset, array):
        source, size = c_uint64(memory + offset), c_size_t(array.nbytes)
        self.call("cuMemcpyDtoHAsync_v2", c_void_p(array.ctypes.data), source, size, c_void_p(1))
        self.call("cuStreamSynchronize", c_void_p(1))


class OpenCl:
    """A context of its own, on the first device."""

    dlpack_type, name, ordinal = 4, "opencl", 0

    def __init__(self, _=0):
        self.api, platform, device = ctypes.CDLL("libOpenCL.so.1"), c_void_p(), c_void_p()
        check(self.api.clGetPlatformIDs(1, byref(platform), None))
        check(self.api.clGetDeviceIDs(platform, c_uint64(0xFFFFFFFF), 1, byref(device), None))
        self.context = self.make("clCreateContext", None, 1, byref(device), None, None)
        self.queue = self.make("clCreateCommandQueue", self.context, device, c_uint64(0))

    def make(self, name, *arguments):
        function, error = getattr(self.api, name), c_int()
        function.restype = c_void_p
        made = c_void_p(function(*arguments, byref(error)))
        check(error.value)
        return made

    def allocate(self, size):
        return self.make("clCreateBuffer", self.context, c_uint64(1), c_size_t(size), None).value

    def free(self, memory):
        check(self.api.clReleaseMemObject(c_void_p(memory)))

    def move(self, function, memory, offset, array):
        where = c_size_t(offset), c_size_t(array.nbytes), c_void_p(array.ctypes.data)
        check(function(self.queue, c_void_p(memory), c_uint(1), *where, 0, None, None))

    def write(self, *what):
        self.move(self.api.clEnqueueWriteBuffer, *what)

    def read(self, *what):
        self.move(self.api.clEnqueueReadBuffer, *what)


class Tensor(ctypes.Structure):
    """DLTensor"""

    _fields_ = [
        ("data", c_void_p),
        ("device", c_int * 2),
        ("ndim_and_type", c_int * 2),
        ("shape_and_strides", c_void_p * 2),
        ("byte_offset", c_uint64),
    ]


class Array:
    """NumPy writes its capsule, from the host's twin, and only the place is then changed."""

    OFFSET = 48

    def __init__(self, device, array):
        self.device, self.twin = device, array.copy(order="K")
        self.memory = device.allocate(self.OFFSET + array.nbytes)
        if array.size:
            device.write(self.memory, self.OFFSET, self.twin)

    def __del__(self):
        self.device.free(self.memory)

    def get(self):
        result = np.empty_like(self.twin)
        if result.size:
            self.device.read(self.memory, self.OFFSET, result)
        return result

    def __dlpack_device__(self):
        return self.device.dlpack_type, self.device.ordinal

    def __dlpack__(self, *, stream=None):
        assert stream == (1 if self.device.name == "cuda" else None)
        capsule = self.twin.__dlpack__()
        pointer_of = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, ctypes.c_char_p)
        tensor = Tensor.from_address(
            pointer_of(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor")
        )
        tensor.data, tensor.byte_offset, tensor.device[:] = self.memory, self.OFFSET, self.__dlpack_device__()
        return capsule

    def __array_namespace__(self):
        def empty(shape, *, dtype, device):
            return Array(device, np.full(shape, np.nan, dtype))

        names = ("float32", "float64", "complex64", "complex128")
        return types.SimpleNamespace(empty=empty, **{name: np.dtype(name) for name in names})
