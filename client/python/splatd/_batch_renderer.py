"""Many views a step, as a simulator wants them: poses go in as arrays, and pictures come back as arrays."""

from __future__ import annotations

import weakref
from typing import Literal

from numpy.typing import ArrayLike

from splatd._connection import Connection
from splatd._pictures import Batch
from splatd._request import BatchRequest
from splatd._transports import GrpcTransport, SharedTransport, Transport
from splatd.v1 import render_pb2 as pb

Memory = Literal["grpc", "host", "gpu"]

_MOST_SLOTS = 64


class BatchRenderer:
    """Draws batches of exact views, for one thread at a time. `Client.batch_renderer` makes one.

    In shared memory, a batch has a slot to itself until nothing refers to any of its arrays, or to a
    view or tensor that was made of one. So they never change, even after `close`.
    """

    def __init__(self, connection: Connection, template: pb.RenderRequest, retry_for: float,
                 memory: Memory, slots: int) -> None:
        if memory not in ("grpc", "host", "gpu"):
            raise ValueError(f"memory must be 'grpc', 'host' or 'gpu', not {memory!r}")
        if not 1 <= slots <= _MOST_SLOTS:
            raise ValueError(f"slots must be from 1 to {_MOST_SLOTS}, not {slots}")
        if not template.channels:
            raise ValueError("without color, ask for another channel")
        if memory != "grpc" and pb.CHANNEL_NORMALS in template.channels:
            raise ValueError("normals come only with memory='grpc'")
        self._template = template
        if memory == "grpc":
            self._transport: Transport = GrpcTransport(connection, retry_for)
        else:
            self._transport = SharedTransport(connection, retry_for, memory == "gpu", slots)
        self._close = weakref.finalize(self, self._transport.close)

    def render(self, positions: ArrayLike | None = None, rotations: ArrayLike | None = None, *,
               intrinsics: ArrayLike | None = None, object_positions: ArrayLike | None = None,
               object_rotations: ArrayLike | None = None, object_scales: ArrayLike | None = None) -> Batch:
        """`submit` and `take` in one."""
        if len(self._transport):
            raise ValueError("take the batches that were submitted first")
        self.submit(positions, rotations, intrinsics=intrinsics, object_positions=object_positions,
                    object_rotations=object_rotations, object_scales=object_scales)
        return self.take()

    def submit(self, positions: ArrayLike | None = None, rotations: ArrayLike | None = None, *,
               intrinsics: ArrayLike | None = None, object_positions: ArrayLike | None = None,
               object_rotations: ArrayLike | None = None, object_scales: ArrayLike | None = None) -> None:
        """Starts a batch, and does not wait for it. The arrays are copied.

            positions         (views, 3)
            rotations         (views, 3, 3), camera to world
            intrinsics        (views, 4): fx, fy, cx, cy
            object_positions  (views, objects, 3)
            object_rotations  (views, objects, 3, 3)
            object_scales     (views, objects)

        An array without its first axis is for every view. One that is left out leaves what the
        renderer's camera and objects say.
        """
        self._check_open()
        self._transport.submit(BatchRequest(
            self._template, positions=positions, rotations=rotations, intrinsics=intrinsics,
            object_positions=object_positions, object_rotations=object_rotations,
            object_scales=object_scales))

    def take(self) -> Batch:
        """Waits for the oldest batch that is not yet taken. If that one fails, the others go on."""
        self._check_open()
        if not len(self._transport):
            raise ValueError("there is no batch to take; call submit first")
        return self._transport.take()

    def close(self) -> None:
        self._close()

    def __enter__(self) -> BatchRenderer:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _check_open(self) -> None:
        if not self._close.alive:
            raise ValueError("the renderer is closed")
