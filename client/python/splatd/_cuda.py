"""The server's GPU memory in this process, through CUDA's driver API. The names are cuda.h's."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import uuid
import weakref
from collections.abc import Callable, Iterator
from ctypes import POINTER, byref, c_char_p, c_int, c_size_t, c_uint, c_ulonglong, c_void_p

from splatd._connection import Error

_CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR = 1
_CU_MEM_LOCATION_TYPE_DEVICE = 1
_CU_MEM_ACCESS_FLAGS_PROT_READWRITE = 3
_UUID_BYTES = 16


class _CUmemAccessDesc(ctypes.Structure):
    _fields_ = [("location_type", c_int), ("location_id", c_int), ("flags", c_int)]


# Each function returns a CUresult. A device pointer and an allocation's handle are both c_ulonglong.
_PARAMETERS: dict[str, list[type[ctypes._CData]]] = {
    "cuInit": [c_uint],
    "cuGetErrorString": [c_int, POINTER(c_char_p)],
    "cuDeviceGetCount": [POINTER(c_int)],
    "cuDeviceGet": [POINTER(c_int), c_int],
    "cuDeviceGetUuid_v2": [c_void_p, c_int],
    "cuDevicePrimaryCtxRetain": [POINTER(c_void_p), c_int],
    "cuDevicePrimaryCtxRelease_v2": [c_int],
    "cuCtxPushCurrent_v2": [c_void_p],
    "cuCtxPopCurrent_v2": [POINTER(c_void_p)],
    "cuCtxSynchronize": [],
    "cuMemImportFromShareableHandle": [POINTER(c_ulonglong), c_void_p, c_int],
    "cuMemRelease": [c_ulonglong],
    "cuMemAddressReserve": [POINTER(c_ulonglong), c_size_t, c_size_t, c_ulonglong, c_ulonglong],
    "cuMemAddressFree": [c_ulonglong, c_size_t],
    "cuMemMap": [c_ulonglong, c_size_t, c_size_t, c_ulonglong, c_ulonglong],
    "cuMemUnmap": [c_ulonglong, c_size_t],
    "cuMemSetAccess": [c_ulonglong, c_size_t, POINTER(_CUmemAccessDesc), c_size_t],
    "cuMemcpyDtoH_v2": [c_void_p, c_ulonglong, c_size_t],
}


@functools.cache
def _driver() -> dict[str, Callable[..., int]]:
    try:
        library = ctypes.CDLL("libcuda.so.1")
        return {name: ctypes.CFUNCTYPE(c_int, *parameters)((name, library))
                for name, parameters in _PARAMETERS.items()}
    except (OSError, AttributeError) as error:
        raise Error("FAILED_PRECONDITION", f"GPU memory needs NVIDIA's driver: {error}") from None


def _call(name: str, *arguments: object) -> None:
    if result := _driver()[name](*arguments):
        text = c_char_p()
        _driver()["cuGetErrorString"](result, byref(text))
        raise Error("FAILED_PRECONDITION",
                    f"{name} failed with CUDA's error {result}: {(text.value or b'unknown').decode()}")


def _find_gpu(gpu_uuid: bytes) -> tuple[int, int]:
    """Its number among those that this process sees, and its CUdevice."""
    count, device, found = c_int(), c_int(), ctypes.create_string_buffer(_UUID_BYTES)
    _call("cuInit", 0)
    _call("cuDeviceGetCount", byref(count))
    for ordinal in range(count.value):
        _call("cuDeviceGet", byref(device), ordinal)
        _call("cuDeviceGetUuid_v2", found, device)
        if found.raw == gpu_uuid:
            return ordinal, device.value
    raise Error("FAILED_PRECONDITION", f"the server draws on GPU-{uuid.UUID(bytes=gpu_uuid)}, which this "
                "process does not see; check CUDA_VISIBLE_DEVICES")


@contextlib.contextmanager
def _current(context: c_void_p) -> Iterator[None]:
    """Leaves the thread with the context that it had."""
    _call("cuCtxPushCurrent_v2", context)
    try:
        yield
    finally:
        _driver()["cuCtxPopCurrent_v2"](byref(c_void_p()))


def _unmap(context: c_void_p, undo: contextlib.ExitStack) -> None:
    # A context that has failed, or the copy of one in a forked process, has no work to wait for.
    with contextlib.suppress(Error), _current(context):
        _call("cuCtxSynchronize")
    undo.close()


class GpuMemory:
    """An exported allocation, mapped in its GPU's primary context, which PyTorch and its like use.

    It stays mapped while this object lives, whatever becomes of the server.
    """

    def __init__(self, descriptor: int, size: int, gpu_uuid: bytes) -> None:
        self.ordinal, device = _find_gpu(gpu_uuid)
        self._context = c_void_p()
        handle, address = c_ulonglong(), c_ulonglong()
        access = _CUmemAccessDesc(_CU_MEM_LOCATION_TYPE_DEVICE, self.ordinal,
                                  _CU_MEM_ACCESS_FLAGS_PROT_READWRITE)
        with contextlib.ExitStack() as undo:
            _call("cuDevicePrimaryCtxRetain", byref(self._context), device)
            undo.callback(_driver()["cuDevicePrimaryCtxRelease_v2"], device)
            with _current(self._context):
                # The descriptor goes in the place of a pointer, and not behind one.
                _call("cuMemImportFromShareableHandle", byref(handle), c_void_p(descriptor),
                      _CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR)
                undo.callback(_driver()["cuMemRelease"], handle)
                _call("cuMemAddressReserve", byref(address), size, 0, 0, 0)
                undo.callback(_driver()["cuMemAddressFree"], address, size)
                _call("cuMemMap", address, size, 0, handle, 0)
                undo.callback(_driver()["cuMemUnmap"], address, size)
                _call("cuMemSetAccess", address, size, byref(access), 1)
            # Not at exit, when a tensor may still be in use.
            weakref.finalize(self, _unmap, self._context, undo.pop_all()).atexit = False
        self.address = address.value

    def wait_for_readers(self) -> None:
        """Kernels may still be queued that read a tensor which is gone, and on any stream."""
        with _current(self._context):
            _call("cuCtxSynchronize")

    def copy_to_host(self, destination: int, source: int, size: int) -> None:
        with _current(self._context):
            _call("cuMemcpyDtoH_v2", destination, source, size)
