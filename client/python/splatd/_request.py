"""A batch's request, from arrays to the bytes that are sent."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from splatd.v1 import render_pb2 as pb

_MOST_BYTES = 4 * 2**20
_LENGTH_DELIMITED = 2  # Protobuf's wire type for bytes and messages.


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([128 | number % 128]) + _varint(number // 128)


def _field(number: int, parts: list[bytes]) -> list[bytes]:
    """The parts as one field of a message, on the wire."""
    return [_varint(number << 3 | _LENGTH_DELIMITED) + _varint(sum(map(len, parts))), *parts]


def _as_doubles(name: str, given: ArrayLike, shape: tuple[int, ...]) -> tuple[bytes, int]:
    """With the number of views that they are for. `shape` is that of one view's numbers."""
    try:
        values = np.asarray(given, "<f8")
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be an array of numbers in host memory: {error}") from None
    views = 1 if values.shape == shape else len(values) if values.shape[1:] == shape else 0
    if views == 0:
        raise ValueError(f"{name} must have the shape (views, {', '.join(map(str, shape))}), or {shape} for "
                         f"all views, not {values.shape}")
    return values.tobytes(), views


class BatchRequest:
    """`template`, with the given fields of its ViewArrays.

    They are joined to it on the wire, where a message that occurs twice is merged. Protobuf's own
    copies of them can take milliseconds a step, as each lands on pages that malloc has just given back.
    """

    def __init__(self, template: pb.RenderRequest, **arrays: ArrayLike | None) -> None:
        view, counted = template.arrays.view, ""
        objects = len(view.objects)
        shapes = {"positions": (3,), "rotations": (3, 3), "intrinsics": (4,), "object_scales": (objects,),
                  "object_positions": (objects, 3), "object_rotations": (objects, 3, 3)}
        self.template, self.views = template, 1
        fields = []
        for name, given in arrays.items():
            if given is None:
                continue
            if name in ("positions", "rotations") and view.camera.HasField("end"):
                raise ValueError(f"{name} would leave the camera's end behind; a rolling shutter that moves "
                                 "needs render_many")
            doubles, views = _as_doubles(name, given, shapes[name])
            if views > 1:
                if counted and views != self.views:
                    raise ValueError(f"{name} has {views} views, but {counted} has {self.views}")
                self.views, counted = views, name
            fields += _field(getattr(pb.ViewArrays, f"{name.upper()}_FIELD_NUMBER"), [doubles])
        fields.append(pb.ViewArrays(count=self.views).SerializeToString())
        self._parts = [template.SerializeToString(), *_field(pb.RenderRequest.ARRAYS_FIELD_NUMBER, fields)]
        if (size := sum(map(len, self._parts))) >= _MOST_BYTES:
            raise ValueError(f"the batch takes {size} bytes to send, and the most is {_MOST_BYTES}; split it")

    def for_render(self) -> bytes:
        return b"".join(self._parts)

    def for_ring(self, release: list[int]) -> bytes:
        return b"".join([pb.SharedRequest(release=release).SerializeToString(),
                         *_field(pb.SharedRequest.RENDER_FIELD_NUMBER, self._parts)])
