"""Live frames for a moving camera."""

from __future__ import annotations

import itertools
import threading
from collections.abc import Iterator
from typing import Any

import grpc
import numpy as np

from splatd._camera import Camera, to_view
from splatd._connection import Connection, Retries
from splatd._pictures import Frame, paint
from splatd.v1 import render_pb2 as pb


class Watch:
    """An iterator of frames, which waits for the next one and reconnects by itself.

    One thread iterates; any may call `move` and `close`. Each frame is acknowledged as it is handed
    over, so a slow reader gets fewer frames, not a backlog. Iteration ends after `close`.
    """

    def __init__(self, connection: Connection, options: pb.WatchOptions, retry_for: float) -> None:
        self._connection = connection
        self._retries = Retries(connection.server, retry_for)
        self._picture = np.zeros((0, 0, 3), np.uint8)
        self._frame: Frame | None = None  # The last one handed over.
        self._changed = threading.Condition()  # Guards all below.
        self._latest = pb.WatchRequest(options=options)  # All that a new call must be told.
        self._unsent = pb.WatchRequest()
        self._call: Any = None
        self._calls_ended = 0
        self._closed = False

    def move(self, camera: Camera, *, tau: float | None = None,
             background: tuple[float, float, float] = (0, 0, 0)) -> int:
        """Replaces any pose that is not yet drawn. Returns the number that its frames carry."""
        view = to_view(camera, tau, background)
        with self._changed:
            number = self._latest.pose_number + 1
            for request in self._latest, self._unsent:
                request.view.CopyFrom(view)
                request.pose_number = number
            self._changed.notify_all()
            return number

    def converged(self) -> Frame:
        """Reads on to the final frame of the newest pose."""
        if not self._latest.HasField("view"):
            raise ValueError("there is no pose yet; call move first")
        for frame in itertools.chain([self._frame] if self._frame else [], self):
            if frame.converged and frame.pose_number == self._latest.pose_number:
                return frame
        raise ValueError("the watch is closed")

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._end_call()

    def __enter__(self) -> Watch:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __iter__(self) -> Watch:
        return self

    def __next__(self) -> Frame:
        while (call := self._open_call()) is not None:
            try:
                self._frame = self._read_frame(call)
                return self._frame
            except grpc.RpcError as error:
                self._recover(error)
        raise StopIteration

    def _open_call(self) -> Any:
        with self._changed:
            if self._call is None and not self._closed:
                self._unsent.CopyFrom(self._latest)
                self._call = self._connection.watch(
                    self._requests(self._calls_ended),
                    metadata=self._connection.metadata(self._latest.options.scene))
            return self._call

    def _end_call(self) -> None:
        if self._call is not None:
            self._call.cancel()
        self._call = None
        self._calls_ended += 1
        self._changed.notify_all()

    def _requests(self, calls_before: int) -> Iterator[pb.WatchRequest]:
        """What one call sends. gRPC runs it on a thread of its own."""
        while True:
            with self._changed:
                self._changed.wait_for(
                    lambda: self._unsent.ByteSize() or self._calls_ended > calls_before)
                if self._calls_ended > calls_before:
                    return
                request, self._unsent = self._unsent, pb.WatchRequest()
            yield request

    def _read_frame(self, call: Iterator[pb.WatchResponse]) -> Frame:
        while True:
            message = next(call)
            self._picture = paint(message, self._picture)
            if message.HasField("report"):
                break
        self._retries.reset()
        with self._changed:
            self._unsent.ack_frame_number = message.frame_number
            self._changed.notify_all()
        return Frame(self._picture.copy(), message.pose_number, message.report.converged,
                     message.report)

    def _recover(self, error: grpc.RpcError) -> None:
        with self._changed:
            self._end_call()
            if self._closed:
                return
        # The server clears out a call that has been idle for long, which is no fault.
        if error.code() != grpc.StatusCode.DEADLINE_EXCEEDED:
            self._retries.pause_or_raise(error)
