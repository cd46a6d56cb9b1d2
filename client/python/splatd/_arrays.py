"""Arrays over the server's memory, each of which keeps its slot for as long as it lives."""

from __future__ import annotations

import ctypes
from typing import Any

import numpy as np
from numpy.typing import NDArray

from splatd._cuda import GpuMemory

_DL_CPU, _DL_CUDA = 1, 2  # Of dlpack.h's DLDeviceType.
# Where a capsule of each name has its DLDevice: after DLTensor's pointer to the data, and in a
# DLManagedTensorVersioned also after the version, context, deleter and flags.
_DEVICE_OFFSETS = {b"dltensor": 8, b"dltensor_versioned": 40}

_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi))
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi))


class Extent:
    """Where a dense array lies. An array that NumPy makes of this holds it, and so its `owner`."""

    def __init__(self, owner: object, address: int, shape: tuple[int, ...], dtype: str) -> None:
        self._owner = owner
        self.address, self.shape, self.dtype = address, shape, np.dtype(dtype)
        self.__array_interface__ = {"version": 3, "data": (address, False), "shape": shape,
                                    "typestr": self.dtype.str, "strides": None}


class GpuArray:
    """A finished array on the GPU. `torch.from_dlpack` and its like take it with no copy."""

    def __init__(self, memory: GpuMemory, extent: Extent) -> None:
        self._memory, self._extent = memory, extent
        self.shape, self.dtype = extent.shape, extent.dtype

    def __repr__(self) -> str:
        return f"GpuArray(shape={self.shape}, dtype={self.dtype}, device=cuda:{self._memory.ordinal})"

    def numpy(self) -> NDArray[Any]:
        """A copy in host memory."""
        copy = np.empty(self.shape, self.dtype)
        self._memory.copy_to_host(copy.ctypes.data, self._extent.address, copy.nbytes)
        return copy

    def __array__(self, *arguments: object, **options: object) -> NDArray[Any]:
        raise TypeError("this array is on the GPU; copy it with .numpy(), or use torch.from_dlpack")

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        return dict(self._extent.__array_interface__)

    def __dlpack_device__(self) -> tuple[int, int]:
        return _DL_CUDA, self._memory.ordinal

    def __dlpack__(self, *, stream: object = None, max_version: tuple[int, int] | None = None,
                   dl_device: tuple[int, int] | None = None, copy: bool | None = None) -> object:
        """The server has finished writing, so `stream` has nothing to wait for."""
        if dl_device == (_DL_CPU, 0) and copy is not False:
            return _to_capsule(self.numpy(), max_version)
        if copy or dl_device not in (None, self.__dlpack_device__()):
            raise BufferError(f"{self} can only be shared where it is, or copied to the host")
        # NumPy makes the capsule, of an array that it never reads, and only the device is changed. A
        # deleter written in Python would not be safe to call during an exception, or at exit.
        capsule = _to_capsule(np.asarray(self._extent), max_version)
        name = _capsule_name(capsule)
        device = (ctypes.c_int32 * 2).from_address(_capsule_pointer(capsule, name) + _DEVICE_OFFSETS[name])
        device[0], device[1] = self.__dlpack_device__()
        return capsule


def _to_capsule(array: Any, max_version: tuple[int, int] | None) -> object:
    try:
        return array.__dlpack__(max_version=max_version and min(max_version, (1, 0)))
    except TypeError:  # NumPy before 2.1 makes only the first kind, which every consumer takes.
        return array.__dlpack__()
