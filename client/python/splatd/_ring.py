"""One RenderShared call: its ring of slots in shared memory, and which of them are in use."""

from __future__ import annotations

import collections
import gc
import math
import mmap
import os
import queue
import socket

import numpy as np

from splatd._arrays import Extent, GpuArray
from splatd._connection import Connection, Error
from splatd._cuda import GpuMemory
from splatd._pictures import CHANNEL_PIXELS, Array, Batch, to_batch
from splatd._request import BatchRequest
from splatd.v1 import render_pb2 as pb

_TENSOR_ALIGNMENT = 256
_SOCKET_TIMEOUT_SECONDS = 30


class _HostMemory:
    """A memfd, which stays mapped while this object lives."""

    def __init__(self, descriptor: int, size: int) -> None:
        self._bytes = np.frombuffer(mmap.mmap(descriptor, size), np.uint8)
        self.address: int = self._bytes.ctypes.data


class _Lease:
    """Every array over a slot holds this, so the slot is given up when the last of them is gone."""

    def __init__(self, memory: _HostMemory | GpuMemory, slot: int, unused: collections.deque[int]) -> None:
        self._memory, self._slot, self._unused = memory, slot, unused

    def __del__(self) -> None:
        self._unused.append(self._slot)  # On any thread, and at any time, so it must take no lock.


def slot_bytes_for(request: BatchRequest) -> int:
    camera = request.template.arrays.view.camera
    pixels = request.views * camera.height * camera.width
    sizes = (pixels * np.dtype(dtype).itemsize * values
             for dtype, values in (CHANNEL_PIXELS[channel] for channel in request.template.channels))
    return sum(size + -size % _TENSOR_ALIGNMENT for size in sizes)


def _fetch_descriptor(ring: pb.Ring) -> int:
    try:
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(_SOCKET_TIMEOUT_SECONDS)
            connection.connect(ring.socket)
            connection.sendall(ring.ticket)
            _, descriptors, _, _ = socket.recv_fds(connection, 1, 1)
    except OSError as error:
        raise Error("FAILED_PRECONDITION", f"cannot use the server's socket {ring.socket}: {error}; shared "
                    "memory needs a server on this machine, and the right to write to that socket") from None
    if not descriptors:
        raise Error("FAILED_PRECONDITION", f"the socket {ring.socket} gave no memory for this call")
    os.set_inheritable(descriptors[0], False)
    return descriptors[0]


def _map(ring: pb.Ring, on_gpu: bool) -> _HostMemory | GpuMemory:
    descriptor = _fetch_descriptor(ring)
    try:
        if on_gpu:
            return GpuMemory(descriptor, ring.bytes, ring.gpu_uuid)
        return _HostMemory(descriptor, ring.bytes)
    finally:
        os.close(descriptor)


class Ring:
    """Batches come back in the order in which they were sent. Their arrays outlive the ring."""

    def __init__(self, connection: Connection, scene: str, on_gpu: bool, slots: int, slot_bytes: int) -> None:
        self.slot_bytes = slot_bytes
        self.in_flight = 0  # Batches that were sent and not received.
        self._slots = self._free_slots = slots  # The latter are free as far as the server knows.
        self._unused: collections.deque[int] = collections.deque()  # Free too, but it has not been told.
        self._requests: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._requests.put(pb.SharedRequest(open=pb.RingRequest(
            place=pb.MEMORY_PLACE_DEVICE if on_gpu else pb.MEMORY_PLACE_HOST,
            slots=slots, slot_bytes=slot_bytes)).SerializeToString())
        self._call = connection.render_shared(iter(self._requests.get, None),
                                              metadata=connection.metadata(scene))
        try:
            ring = self._read().ring
            self._bytes, self._memory = ring.bytes, _map(ring, on_gpu)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._call.cancel()
        self._requests.put(None)

    def send(self, request: BatchRequest) -> None:
        released = [] if self._free_slots else self._reclaim()
        self._requests.put(request.for_ring(released))
        self._free_slots += len(released) - 1
        self.in_flight += 1

    def receive(self) -> Batch:
        batch = self._read().batch
        self.in_flight -= 1
        lease = _Lease(self._memory, batch.slot, self._unused)
        channels: dict[int, Array] = {}
        for tensor in batch.tensors:
            dtype, values = CHANNEL_PIXELS[tensor.channel]
            extent = Extent(lease, self._memory.address + tensor.offset,
                            (batch.views, batch.height, batch.width, values), dtype)
            if tensor.offset + math.prod(extent.shape) * extent.dtype.itemsize > self._bytes:
                raise Error("DATA_LOSS", "the server named memory outside its ring")
            channels[tensor.channel] = (GpuArray(self._memory, extent) if isinstance(self._memory, GpuMemory)
                                        else np.asarray(extent))
        return to_batch(channels, batch.splats_in_view, batch.settings, batch.timing)

    def _read(self) -> pb.SharedResponse:
        response: pb.SharedResponse | None = next(self._call, None)
        if response is None:
            raise Error("DATA_LOSS", "the server ended the call without a reply")
        return response

    def _reclaim(self) -> list[int]:
        """The slots that nothing refers to and nothing is reading. There is at least one."""
        if not self._unused:
            gc.collect()  # An array may be held by nothing but a cycle.
        slots = [self._unused.popleft() for _ in range(len(self._unused))]
        if not slots:
            raise Error("RESOURCE_EXHAUSTED",
                        f"all {self._slots} slots are in use: {self.in_flight} for batches that are not yet "
                        f"taken, and {self._slots - self.in_flight} for arrays that are still referred to. "
                        "Copy the arrays that you keep, or ask for more slots")
        if isinstance(self._memory, GpuMemory):
            self._memory.wait_for_readers()
        return slots
