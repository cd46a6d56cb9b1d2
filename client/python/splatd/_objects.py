"""Objects, which are scenes that a view places in its own, and the boxes that hide parts of either."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Sequence
from numbers import Integral

from numpy.typing import ArrayLike

from splatd._camera import NO_ROTATION, pose_fields, to_vec3
from splatd.v1 import render_pb2 as pb


@dataclasses.dataclass(frozen=True, eq=False)
class CutOut:
    """A box that hides the splats whose centres are inside it, or with `outside` all the others.

    Where several hide their outside, what is in any of them stays.
    """

    position: ArrayLike  # Of its centre.
    size: ArrayLike  # From side to side.
    rotation: ArrayLike = NO_ROTATION  # 3x3. Its columns are the box's axes.
    outside: bool = False


@dataclasses.dataclass(frozen=True, eq=False)
class Object:
    """Any scene of the server. Its point p lands at position + scale * rotation @ p."""

    scene: str
    id: int = 0  # What `ids` shows of it. Any number of objects may have the same.
    position: ArrayLike = (0, 0, 0)
    rotation: ArrayLike = NO_ROTATION  # 3x3.
    scale: float = 1
    cut_outs: Sequence[CutOut] = ()  # In its own axes, so they move with it.


def to_cut_outs(cut_outs: Iterable[CutOut], owner: str = "") -> list[pb.CutOut]:
    return [pb.CutOut(**pose_fields(box.position, box.rotation, f"{owner}cut_outs[{index}]"),
                      size=to_vec3(box.size, f"{owner}cut_outs[{index}].size"), outside=box.outside)
            for index, box in enumerate(cut_outs)]


def _to_object(placed: Object, name: str) -> pb.Object:
    if not (isinstance(placed.id, Integral) and 0 <= placed.id < 2**32):
        raise ValueError(f"{name}.id must be a whole number from 0 to {2**32 - 1}, not {placed.id!r}")
    return pb.Object(scene=placed.scene, id=placed.id, scale=placed.scale,
                     **pose_fields(placed.position, placed.rotation, name),
                     cut_outs=to_cut_outs(placed.cut_outs, f"{name}."))


def to_objects(objects: Iterable[Object]) -> list[pb.Object]:
    return [_to_object(placed, f"objects[{index}]") for index, placed in enumerate(objects)]


def arrange(view: pb.View, objects: Iterable[Object], cut_outs: Iterable[CutOut]) -> pb.View:
    """Adds these to `view`, and returns it."""
    view.objects.extend(to_objects(objects))
    view.cut_outs.extend(to_cut_outs(cut_outs))
    return view
