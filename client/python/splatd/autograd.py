"""Pictures that PyTorch can differentiate by the poses of cameras and objects. It needs PyTorch."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch

from splatd._camera import Camera, Pose
from splatd._client import Client
from splatd._objects import Object
from splatd._pictures import Depth

__all__ = ["Pictures", "Render", "render", "rotation_matrix"]


class Pictures(NamedTuple):
    """Of float32. Without a batch of cameras they lack the first dimension."""

    color: torch.Tensor  # (views, height, width, 3), from 0 to 1.
    alpha: torch.Tensor  # (views, height, width), from 0 to 1.
    depth: torch.Tensor  # (views, height, width), or 0 where nothing is.
    range: torch.Tensor  # The same along each pixel's ray.


def _cross_matrix(vectors: torch.Tensor) -> torch.Tensor:
    x, y, z = vectors.unbind(-1)
    zero = torch.zeros_like(x)
    return torch.stack([zero, -z, y, z, zero, -x, -y, x, zero], -1).unflatten(-1, (3, 3))


def rotation_matrix(vectors: torch.Tensor) -> torch.Tensor:
    """From rotation vectors (..., 3), in radians, which an optimiser may change freely."""
    return torch.linalg.matrix_exp(_cross_matrix(vectors))


def _on_host(tensor: torch.Tensor) -> Any:
    return tensor.detach().cpu().numpy()


def _moved(camera: Camera, position: Any, rotation: Any) -> Camera:
    """A rolling shutter's end goes along."""
    if camera.end is None:
        return camera.at(Pose(position, rotation))
    turn = rotation @ np.transpose(camera.rotation)
    travel = np.asarray(camera.end.position) - np.asarray(camera.position)
    return camera.at(Pose(position, rotation), Pose(position + turn @ travel, turn @ camera.end.rotation))


class Render(torch.autograd.Function):  # type: ignore[misc]
    """`render`, with every tensor given and the cameras as a batch."""

    @staticmethod
    def forward(ctx: Any, client: Client, camera: Camera, objects: Sequence[Object], depth_mode: Depth,
                options: dict[str, Any], *poses: torch.Tensor) -> tuple[torch.Tensor, ...]:
        positions, rotations, *placements = (np.array(_on_host(tensor), float) for tensor in poses)
        ctx.cameras = [_moved(camera, *pose) for pose in zip(positions, rotations, strict=True)]
        placed = [dataclasses.replace(each, position=position, rotation=rotation, scale=float(scale))
                  for each, position, rotation, scale in zip(objects, *placements, strict=True)]
        ctx.client, ctx.depth_mode, ctx.options = client, depth_mode, {**options, "objects": placed}
        ctx.save_for_backward(*poses)
        ctx.set_materialize_grads(False)  # Channels that the loss leaves out are then not sent.

        pictures = list(client.render_many(ctx.cameras, alpha=True, depth=depth_mode, range=depth_mode,
                                           **ctx.options))
        color, alpha, depth, range_ = (
            torch.from_numpy(np.stack([getattr(picture, name) for picture in pictures])).to(poses[0].device)
            for name in Pictures._fields)
        return color / 255, alpha / 255, depth, range_

    @staticmethod
    def backward(ctx: Any, *by_channels: torch.Tensor | None) -> tuple[torch.Tensor | None, ...]:
        given = {name: _on_host(by) for name, by in zip(Pictures._fields, by_channels) if by is not None}
        found = ctx.client.gradient(ctx.cameras, depth_mode=ctx.depth_mode, **given, **ctx.options)
        sums = (found.positions, found.rotations, found.object_positions.sum(0),
                found.object_rotations.sum(0), found.object_scales.sum(0))
        by_poses = []
        for values, pose in zip(sums, ctx.saved_tensors):
            by_pose = torch.from_numpy(np.ascontiguousarray(values)).to(pose)
            # Of all derivatives by a matrix that give this one by its turn, take the one along rotations.
            by_poses.append(_cross_matrix(by_pose) @ pose / 2 if pose.ndim == 3 else by_pose)
        return (None,) * 5 + tuple(by_poses)


def render(client: Client, camera: Camera, *, position: torch.Tensor | None = None,
           rotation: torch.Tensor | None = None, objects: Sequence[Object] = (),
           object_positions: torch.Tensor | None = None, object_rotations: torch.Tensor | None = None,
           object_scales: torch.Tensor | None = None, depth_mode: Depth = True, **options: Any) -> Pictures:
    """`Client.render`, with tensors in place of any of the camera's and the objects' own numbers.

    `position` is (3,) and `rotation` (3, 3), or either has a first dimension for several views. The
    objects' are (objects, 3), (objects, 3, 3) and (objects,), for all views. Rotations must be true
    ones, such as `rotation_matrix` makes. `options` are scene, tau, background, near, far, samples
    and cut_outs. The pictures are on the device of the tensors.
    """
    count = len(objects)
    wanted = {"position": (position, camera.position, (3,)),
              "rotation": (rotation, camera.rotation, (3, 3)),
              "object_positions": (object_positions, [each.position for each in objects], (count, 3)),
              "object_rotations": (object_rotations, [each.rotation for each in objects], (count, 3, 3)),
              "object_scales": (object_scales, [each.scale for each in objects], (count,))}
    device = next((given.device for given, _, _ in wanted.values() if given is not None), None)
    tensors = []
    for name, (given, own, shape) in wanted.items():
        tensor = torch.tensor(np.array(own, float), device=device).reshape(shape) if given is None else given
        if tensor.shape != shape and (name.startswith("object") or tensor.shape[1:] != shape):
            raise ValueError(f"{name} must have the shape {shape}, not {tuple(tensor.shape)}")
        tensors.append(tensor)

    positions, rotations, *placements = tensors
    batch = torch.broadcast_shapes(positions.shape[:-1], rotations.shape[:-2])
    views = batch[0] if batch else 1
    options["cut_outs"] = tuple(options.get("cut_outs", ()))
    channels = Render.apply(client, camera, objects, depth_mode, options, positions.expand(views, 3),
                            rotations.expand(views, 3, 3), *placements)
    return Pictures(*(channel if batch else channel[0] for channel in channels))
