"""Live frames for a moving camera."""

from __future__ import annotations

import itertools
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import grpc
import numpy as np
from numpy.typing import NDArray

from splatd._camera import Camera, to_view
from splatd._connection import Connection, Retries
from splatd._objects import CutOut, Object, arrange
from splatd._pictures import Frame, paint, place_tiles
from splatd._video import VideoDecoder
from splatd.v1 import render_pb2 as pb


class _Sender:
    """The sending half of a watch. gRPC holds on to it, so it must not hold the watch."""

    def __init__(self, connection: Connection, options: pb.WatchOptions) -> None:
        self._connection = connection
        self._changed = threading.Condition()  # Guards all below.
        self.latest = pb.WatchRequest(options=options)  # All that a new call must be told.
        self.closed = False
        self._unsent = pb.WatchRequest()
        self._call: Any = None
        self._calls_ended = 0

    def move(self, view: pb.View) -> int:
        with self._changed:
            number = self.latest.pose_number + 1
            for request in self.latest, self._unsent:
                request.view.CopyFrom(view)
                request.pose_number = number
            self._changed.notify_all()
            return number

    def acknowledge(self, frame_number: int) -> None:
        with self._changed:
            self._unsent.ack_frame_number = frame_number
            self._changed.notify_all()

    def open_call(self) -> Any:
        """The call under way, or a new one, or None once closed."""
        with self._changed:
            if self._call is None and not self.closed:
                self._unsent.CopyFrom(self.latest)
                self._call = self._connection.watch(
                    self._requests(self._calls_ended),
                    metadata=self._connection.metadata(self.latest.options.scene))
            return self._call

    def end_call(self) -> None:
        with self._changed:
            if self._call is not None:
                self._call.cancel()
            self._call = None
            self._calls_ended += 1
            self._changed.notify_all()

    def close(self) -> None:
        with self._changed:
            self.closed = True
            self.end_call()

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


class Watch:
    """An iterator of frames, which waits for the next one and reconnects by itself.

    One thread iterates; any may call `move` and `close`. Each frame is acknowledged as it is handed
    over, so a slow reader gets fewer frames, not a backlog. Iteration ends after `close`.
    """

    def __init__(self, connection: Connection, options: pb.WatchOptions, retry_for: float,
                 near: float | None = None, far: float | None = None) -> None:
        takes_video = options.accepts_video or options.encoding == pb.ENCODING_H264
        self._video = VideoDecoder() if takes_video else None
        self._sender = _Sender(connection, options)
        self._near, self._far = near, far
        self._retries = Retries(connection.server, retry_for)
        self._picture = np.zeros((0, 0, 3), np.uint8)
        self._channels: dict[int, NDArray[Any]] = {}  # Besides colour.
        self._frame: Frame | None = None  # The last one handed over.
        weakref.finalize(self, self._sender.close)

    def move(self, camera: Camera, *, tau: float | None = None,
             background: tuple[float, float, float] = (0, 0, 0), near: float | None = None,
             far: float | None = None, samples: int = 1, objects: Iterable[Object] = (),
             cut_outs: Iterable[CutOut] = ()) -> int:
        """Replaces any pose that is not yet drawn. Returns the number that its frames carry.

        `near` and `far` take the place of the watch's own, for this pose. `objects` and `cut_outs` too
        are for this pose alone.
        """
        view = to_view(camera, tau, background, self._near if near is None else near,
                       self._far if far is None else far, samples)
        return self._sender.move(arrange(view, objects, cut_outs))

    def current(self) -> Frame:
        """Reads on, past any frames of earlier poses, to one of the newest."""
        return self._read_until(lambda frame: True)

    def converged(self) -> Frame:
        """Reads on to the final frame of the newest pose."""
        return self._read_until(lambda frame: frame.converged)

    def close(self) -> None:
        self._sender.close()

    def __enter__(self) -> Watch:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __iter__(self) -> Watch:
        return self

    def __next__(self) -> Frame:
        while (call := self._sender.open_call()) is not None:
            try:
                self._frame = self._read_frame(call)
                return self._frame
            except grpc.RpcError as error:
                self._sender.end_call()
                # The server clears out a call that has been idle for long, which is no fault.
                if not self._sender.closed and error.code() != grpc.StatusCode.DEADLINE_EXCEEDED:
                    self._retries.pause_or_raise(error)
        raise StopIteration

    def _read_until(self, will_do: Callable[[Frame], bool]) -> Frame:
        if not self._sender.latest.HasField("view"):
            raise ValueError("there is no pose yet; call move first")
        for frame in itertools.chain([self._frame] if self._frame else [], self):
            if frame.pose_number == self._sender.latest.pose_number and will_do(frame):
                return frame
        raise ValueError("the watch is closed")

    def _read_frame(self, call: Iterator[pb.WatchResponse]) -> Frame:
        while True:
            message = next(call)
            if self._video is not None and message.image.encoding == pb.ENCODING_H264:
                self._picture = self._video.decode(message.image)
            else:
                self._picture = paint(message, self._picture)
            place_tiles(message, self._channels)
            if message.HasField("report"):
                break
        self._retries.reset()
        self._sender.acknowledge(message.frame_number)
        return Frame(self._picture.copy(), message.pose_number, message.report.converged,
                     message.report, self._channels.get(pb.CHANNEL_DEPTH),
                     self._channels.get(pb.CHANNEL_RANGE), self._channels.get(pb.CHANNEL_IDS))
