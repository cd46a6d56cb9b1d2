"""The requests and results of `Client.gradient` and `Client.locate`."""

from __future__ import annotations

import dataclasses
import io
import os
from pathlib import Path
from typing import Any, Union

import numpy as np
from numpy.typing import ArrayLike, NDArray

from splatd._camera import Camera, Pose, to_vector
from splatd.v1 import render_pb2 as pb

Photo = Union[str, "os.PathLike[str]", bytes, NDArray[np.uint8]]
Doubles = NDArray[np.float64]

_PIECE_BYTES = 2**20
_MOST_PHOTO_BYTES = 24 * 2**20


@dataclasses.dataclass(frozen=True, eq=False)
class Gradient:
    """A loss's derivatives by poses, in the scene's axes.

    One by a rotation R is by the vector w, in radians, that makes it exp(w) R.
    """

    positions: Doubles  # (views, 3), of the cameras.
    rotations: Doubles  # (views, 3).
    object_positions: Doubles  # (views, objects, 3).
    object_rotations: Doubles  # (views, objects, 3).
    object_scales: Doubles  # (views, objects).


@dataclasses.dataclass(frozen=True, eq=False)
class Location:
    """Where a photo was taken."""

    camera: Camera  # The guess, at the best pose that was found.
    converged: bool
    failure: str  # Why it did not.
    residual: float  # The root mean square of the colour difference, from 0 to 1, less outliers.
    agreement: float  # The share of the view's edges that the photo has too.
    covariance: Doubles  # 6x6, of the position and then the rotation, as in Gradient.
    # Standard deviations: in scene units, in degrees, and as a share of the focal length.
    position_sigma: float
    rotation_sigma: float
    focal_sigma: float
    gain: float  # The photo's contrast over the scene's.


def _pieces(data: bytes) -> list[bytes]:
    return [data[start:start + _PIECE_BYTES] for start in range(0, len(data), _PIECE_BYTES)] or [b""]


def gradient_messages(render: pb.RenderRequest, **channels: ArrayLike | None) -> list[pb.GradientRequest]:
    sizes = {(view.camera.height, view.camera.width) for view in render.views}
    if len(sizes) != 1:
        raise ValueError("there must be at least one camera, and all must be of one size")
    views, size, columns = len(render.views), sizes.pop(), []
    for name, given in channels.items():
        if given is None:
            continue
        values, shape = np.asarray(given, "<f4"), (views, *size, *([3] if name == "color" else []))
        if values.shape != shape:
            raise ValueError(f"{name} must have the shape {shape}, not {values.shape}")
        render.channels.append(pb.Channel.Value(f"CHANNEL_{name.upper()}"))
        columns.append(values.reshape(views, -1))
    if not columns:
        raise ValueError(f"give the derivatives by at least one of {', '.join(channels)}")
    first, *rest = _pieces(np.hstack(columns).tobytes())
    return [pb.GradientRequest(render=render, derivatives=first),
            *(pb.GradientRequest(derivatives=piece) for piece in rest)]


def to_gradient(response: pb.GradientResponse, render: pb.RenderRequest) -> Gradient:
    cameras = np.array(response.cameras).reshape(len(render.views), 6)
    objects = np.array(response.objects).reshape(len(render.views), len(render.objects), 7)
    return Gradient(cameras[:, :3], cameras[:, 3:], objects[..., :3], objects[..., 3:6], objects[..., 6])


def _photo_file(photo: Photo) -> bytes:
    if isinstance(photo, (str, os.PathLike)):
        with Path(photo).open("rb") as opened:
            return opened.read(_MOST_PHOTO_BYTES + 1)
    if not isinstance(photo, np.ndarray):
        return bytes(photo)
    if photo.dtype != np.uint8 or photo.ndim < 2 or photo.shape[2:] not in ((), (3,)):
        raise ValueError("a photo's array must be uint8, of the shape (height, width) or (height, width, 3), "
                         f"not {photo.dtype} of {photo.shape}")
    import PIL.Image
    file = io.BytesIO()
    PIL.Image.fromarray(photo).save(file, "PNG", compress_level=1)
    return file.getvalue()


def locate_messages(request: pb.LocateRequest, photo: Photo) -> list[pb.LocateRequest]:
    file = _photo_file(photo)
    if len(file) > _MOST_PHOTO_BYTES:
        raise ValueError(f"the photo's file has over {_MOST_PHOTO_BYTES} bytes, which is the most")
    request.photo_bytes = len(file)
    request.photo, *rest = _pieces(file)
    return [request, *(pb.LocateRequest(photo=piece) for piece in rest)]


def _pose(message: pb.Camera | pb.Pose) -> dict[str, Any]:
    return {"position": np.array(to_vector(message.position)),
            "rotation": np.array(message.rotation).reshape(3, 3)}


def to_location(response: pb.LocateResponse, guess: Camera) -> Location:
    found = response.camera
    lens: pb.Lens | pb.Pinhole = found.lens if found.HasField("lens") else found.pinhole
    camera = dataclasses.replace(guess, fx=lens.fx, fy=lens.fy, **_pose(found),
                                 end=Pose(**_pose(found.end)) if found.HasField("end") else None)
    return Location(camera, response.converged, response.failure, response.residual, response.agreement,
                    np.array(response.covariance).reshape(6, 6), response.position_sigma,
                    response.rotation_sigma, response.focal_sigma, response.gain)
