"""Cameras and their lenses. The manual's page on sensors defines each model."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from splatd.v1 import render_pb2 as pb

NO_ROTATION = ((1, 0, 0), (0, 1, 0), (0, 0, 1))


@dataclasses.dataclass(frozen=True)
class Lens:
    """What a camera has besides its focal lengths and principal point."""

    model: str = "pinhole"  # A LensModel of the protocol, such as "opencv" or "eucm".
    terms: Sequence[float] = ()
    field_of_view: float = 0  # In degrees. Pixels outside it are empty; 0 is no limit.
    beams: Sequence[float] = ()  # A lidar's elevations in degrees, from the highest down.


@dataclasses.dataclass(frozen=True, eq=False)
class Pose:
    """As in Camera."""

    position: ArrayLike = (0, 0, 0)
    rotation: ArrayLike = NO_ROTATION


@dataclasses.dataclass(frozen=True, eq=False)
class Camera:
    """Its axes are right, down, forward, as in OpenCV and COLMAP.

    The intrinsics are in pixels, with the centre of the top left pixel at (0.5, 0.5).
    `rotation` is 3x3, camera to world, so its columns are the camera's axes. With a rolling shutter,
    that is the pose of the first row, or of a lidar's first column, and `end` is that of the last.
    """

    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float
    position: ArrayLike = (0, 0, 0)
    rotation: ArrayLike = NO_ROTATION
    lens: Lens = Lens()
    end: Pose | None = None

    @staticmethod
    def from_opencv(K: ArrayLike, dist: ArrayLike | None = None, width: int | None = None,
                    height: int | None = None, *, fisheye: bool = False,
                    field_of_view: float = 0) -> Camera:
        """From what cv2.calibrateCamera gives, or with `fisheye` cv2.fisheye.calibrate.

        OpenCV has the centre of the top left pixel at (0, 0), so the principal point moves by half
        a pixel. Without a size, the image is the one that has the principal point in its middle.
        """
        matrix, terms = np.asarray(K, float), _numbers(() if dist is None else dist)
        if matrix.shape != (3, 3) or matrix[0, 1] != 0:
            raise ValueError("K must be 3x3, with no skew")
        most = 4 if fisheye else 12
        if any(terms[most:]):
            raise ValueError(f"dist has terms past the first {most}; a tilted sensor is not supported")
        cx, cy = float(matrix[0, 2] + 0.5), float(matrix[1, 2] + 0.5)
        return Camera(round(2 * cx) if width is None else width,
                      round(2 * cy) if height is None else height,
                      float(matrix[0, 0]), float(matrix[1, 1]), cx, cy,
                      lens=Lens("fisheye" if fisheye else "opencv", terms[:most], field_of_view))

    @staticmethod
    def from_ftheta(width: int, height: int, cx: float, cy: float, polynomial: ArrayLike, *,
                    inverse: bool = False, field_of_view: float = 0) -> Camera:
        """From an f-theta calibration, which has the centre of the top left pixel at (0, 0).

        `polynomial` starts with its constant term, which is 0. It takes an angle in radians to a
        radius in pixels, or with `inverse` a radius to an angle.
        """
        terms = _numbers(polynomial)
        if len(terms) < 2 or terms[0] != 0 or not terms[1] > 0:
            raise ValueError("the polynomial must start with 0 and a positive term")
        focal = 1 / terms[1] if inverse else terms[1]
        scaled = tuple(k * focal ** power if inverse else k / focal for power, k in enumerate(terms))
        return Camera(width, height, focal, focal, cx + 0.5, cy + 0.5,
                      lens=Lens("ftheta_inverse" if inverse else "ftheta", scaled[2:], field_of_view))

    @staticmethod
    def fisheye(width: int, height: int, fov: float = 180) -> Camera:
        """An ideal equidistant fisheye, whose circle of `fov` degrees spans the longer side."""
        focal = max(width, height) / math.radians(fov)
        return Camera(width, height, focal, focal, width / 2, height / 2, lens=Lens("fisheye", (), fov))

    @staticmethod
    def panorama(width: int, height: int) -> Camera:
        """The whole sphere, equirectangular, with straight ahead in the middle."""
        return Camera(width, height, width / math.tau, height / math.pi, width / 2, height / 2,
                      lens=Lens("equirectangular"))

    @staticmethod
    def orthographic(width: int, height: int, across: float) -> Camera:
        """Parallel rays. The picture's width spans `across` units of the scene."""
        return Camera(width, height, width / across, width / across, width / 2, height / 2,
                      lens=Lens("orthographic"))

    @staticmethod
    def lidar(beams: ArrayLike, columns: int, fov: float = 360) -> Camera:
        """A row for each elevation in degrees, from the highest down, over `fov` degrees of azimuth."""
        table, focal = _numbers(beams), columns / math.radians(fov)
        return Camera(columns, len(table), focal, focal, columns / 2, 0, lens=Lens("lidar", beams=table))

    @staticmethod
    def look_at(eye: ArrayLike, target: ArrayLike, up: ArrayLike,
                width: int = 1920, height: int = 1080, fov: float = 60) -> Camera:
        """`fov` is horizontal, in degrees.

        Looking straight down or up, the picture is as if the camera had tilted there from facing
        +Z, or +Y if Z is upright.
        """
        forward, up = np.asarray(target, float) - np.asarray(eye, float), np.asarray(up, float)
        if not forward.any() or not up.any():
            raise ValueError("the target must not be at the eye, and up must not be zero")
        forward /= np.linalg.norm(forward)
        right = np.cross(forward, up)
        if np.linalg.norm(right) < 1e-9 * np.linalg.norm(up):
            right = np.cross((0, 0, 1) if abs(forward[2]) < 0.9 else (0, 1, 0), up)
        axes = np.column_stack([right, np.cross(forward, right), forward])
        focal = width / (2 * math.tan(math.radians(fov) / 2))
        return Camera(width, height, focal, focal, width / 2, height / 2,
                      np.array(eye, float), axes / np.linalg.norm(axes, axis=0))

    def resized(self, width: int, height: int) -> Camera:
        """The same field of view at another size."""
        x, y = width / self.width, height / self.height
        return dataclasses.replace(self, width=width, height=height, fx=self.fx * x, fy=self.fy * y,
                                   cx=self.cx * x, cy=self.cy * y)

    def at(self, start: Camera | Pose, end: Camera | Pose | None = None) -> Camera:
        """This lens at another's pose. With `end`, it moves there while its shutter rolls."""
        return dataclasses.replace(self, position=start.position, rotation=start.rotation,
                                   end=None if end is None else Pose(end.position, end.rotation))


def _numbers(values: ArrayLike) -> tuple[float, ...]:
    return tuple(np.asarray(values, float).ravel().tolist())


def _shaped(values: ArrayLike, shape: tuple[int, ...], name: str) -> tuple[float, ...]:
    if np.shape(values) != shape:
        raise ValueError(f"{name} must have the shape {shape}, not {np.shape(values)}")
    return _numbers(values)


def to_vec3(values: ArrayLike, name: str) -> pb.Vec3:
    x, y, z = _shaped(values, (3,), name)
    return pb.Vec3(x=x, y=y, z=z)


def pose_fields(position: ArrayLike, rotation: ArrayLike, owner: str) -> dict[str, Any]:
    """`owner` is what an error calls the thing that has this pose."""
    return {"position": to_vec3(position, f"{owner}.position"),
            "rotation": _shaped(rotation, (3, 3), f"{owner}.rotation")}


def _lens_fields(camera: Camera) -> dict[str, Any]:
    lens = camera.lens
    intrinsics: dict[str, Any] = {"fx": camera.fx, "fy": camera.fy, "cx": camera.cx, "cy": camera.cy}
    if lens.model == "pinhole" and not (len(lens.terms) or lens.field_of_view or len(lens.beams)):
        return {"pinhole": pb.Pinhole(**intrinsics)}
    models = [name.removeprefix("LENS_MODEL_").lower() for name in pb.LensModel.keys()]
    if lens.model not in models:
        raise ValueError(f"the lens's model must be one of {', '.join(models)}, not {lens.model!r}")
    return {"lens": pb.Lens(model=f"LENS_MODEL_{lens.model.upper()}", terms=lens.terms,
                            field_of_view=lens.field_of_view, beams=lens.beams, **intrinsics)}


def to_view(camera: Camera, tau: float | None, background: tuple[float, float, float],
            near: float | None = None, far: float | None = None, samples: int = 1) -> pb.View:
    red, green, blue = background
    end = None if camera.end is None else pb.Pose(
        **pose_fields(camera.end.position, camera.end.rotation, "camera.end"))
    return pb.View(
        camera=pb.Camera(width=camera.width, height=camera.height, end=end, **_lens_fields(camera),
                         **pose_fields(camera.position, camera.rotation, "camera")),
        tau=tau, near_plane=near, far_plane=far, samples=samples,
        background=pb.Color(red=red, green=green, blue=blue))


def to_vector(point: pb.Vec3) -> tuple[float, float, float]:
    return point.x, point.y, point.z


def to_camera(camera: pb.Camera) -> Camera:
    lens = camera.pinhole
    return Camera(camera.width, camera.height, lens.fx, lens.fy, lens.cx, lens.cy,
                  np.array(to_vector(camera.position)), np.array(camera.rotation).reshape(3, 3))
