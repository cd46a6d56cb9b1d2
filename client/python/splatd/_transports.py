"""The two ways in which batches travel. Each keeps a request until it is answered, to send it again."""

from __future__ import annotations

import collections
import itertools
from collections.abc import Callable
from typing import Any, Protocol, TypeVar

import grpc

from splatd._connection import Connection, Retries
from splatd._pictures import Batch, assemble_batch
from splatd._request import BatchRequest
from splatd._ring import Ring, slot_bytes_for

_Result = TypeVar("_Result")


class Transport(Protocol):
    def __len__(self) -> int:
        """How many batches are submitted and not taken."""

    def submit(self, request: BatchRequest) -> None:
        """Does not wait for the pictures. If it raises, the request is forgotten."""

    def take(self) -> Batch:
        """Waits for the oldest batch, which is forgotten even if this raises."""

    def close(self) -> None:
        """Ends the calls under way."""


class GrpcTransport:
    """A Render call for each batch."""

    def __init__(self, connection: Connection, retry_for: float) -> None:
        self._connection, self._retry_for = connection, retry_for
        self._waiting: collections.deque[tuple[BatchRequest, Any]] = collections.deque()

    def __len__(self) -> int:
        return len(self._waiting)

    def submit(self, request: BatchRequest) -> None:
        self._waiting.append((request, self._start(request)))

    def take(self) -> Batch:
        request, call = self._waiting.popleft()
        retries = Retries(self._connection.server, self._retry_for)
        while True:
            try:
                return assemble_batch(request.views, call)
            except grpc.RpcError as error:
                retries.pause_or_raise(error)
            finally:
                call.cancel()
            call = self._start(request)

    def close(self) -> None:
        while self._waiting:
            self._waiting.pop()[1].cancel()

    def _start(self, request: BatchRequest) -> Any:
        return self._connection.render(request.for_render(),
                                       metadata=self._connection.metadata(request.template.scene))


class SharedTransport:
    """One ring at a time. A new one follows any error, and a batch that is too large for the old one."""

    def __init__(self, connection: Connection, retry_for: float, on_gpu: bool, slots: int) -> None:
        self._connection, self._retry_for = connection, retry_for
        self._on_gpu, self._slots = on_gpu, slots
        self._waiting: collections.deque[BatchRequest] = collections.deque()
        self._ring: Ring | None = None  # The first `in_flight` of those were sent on this.

    def __len__(self) -> int:
        return len(self._waiting)

    def submit(self, request: BatchRequest) -> None:
        if self._ring is not None and self._ring.slot_bytes < slot_bytes_for(request):
            self.close()
        self._waiting.append(request)
        try:
            self._with_retries(lambda: self._send(len(self._waiting)))
        except BaseException:
            self._waiting.pop()
            raise

    def take(self) -> Batch:
        try:
            if len(self._waiting) > 1:
                try:
                    return self._send(len(self._waiting)).receive()
                except grpc.RpcError:
                    self.close()  # A later batch may be at fault, so this one is tried alone.
            return self._with_retries(lambda: self._send(1).receive())
        except BaseException:
            self.close()  # Or after Ctrl-C, the next batch would get this one's reply.
            raise
        finally:
            self._waiting.popleft()

    def close(self) -> None:
        ring, self._ring = self._ring, None
        if ring is not None:
            ring.close()

    def _send(self, count: int) -> Ring:
        """Sends any of the first `count` requests that the ring does not have yet."""
        ring = self._ring = self._ring or Ring(
            self._connection, self._waiting[0].template.scene, self._on_gpu, self._slots,
            max(map(slot_bytes_for, self._waiting)))
        for request in itertools.islice(self._waiting, ring.in_flight, count):
            ring.send(request)
        return ring

    def _with_retries(self, attempt: Callable[[], _Result]) -> _Result:
        retries = Retries(self._connection.server, self._retry_for)
        while True:
            try:
                return attempt()
            except grpc.RpcError as error:
                self.close()
                retries.pause_or_raise(error)
