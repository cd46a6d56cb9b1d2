"""Whole pictures from the tiles that the server sends."""

from __future__ import annotations

import dataclasses
import io
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from splatd._arrays import GpuArray
from splatd._connection import Error
from splatd.v1 import render_pb2 as pb

Encoding = Literal["raw", "png", "jpeg"]
# True is "median": where the pixel's ray meets the surface.
Depth = bool | Literal["median", "center", "expected"]
Array = NDArray[Any] | GpuArray

# The type and shape of a pixel.
_PIXELS: dict[int, tuple[str, tuple[int, ...]]] = {
    pb.PIXEL_FORMAT_RGB8: ("u1", (3,)),
    pb.PIXEL_FORMAT_GRAY8: ("u1", ()),
    pb.PIXEL_FORMAT_FLOAT32: ("<f4", ()),
    pb.PIXEL_FORMAT_FLOAT32X3: ("<f4", (3,)),
    pb.PIXEL_FORMAT_UINT32: ("<u4", ()),
}
# The type and the number of a pixel's values in a batch.
CHANNEL_PIXELS: dict[int, tuple[str, int]] = {
    pb.CHANNEL_COLOR: ("u1", 3),
    pb.CHANNEL_ALPHA: ("u1", 1),
    pb.CHANNEL_DEPTH: ("<f4", 1),
    pb.CHANNEL_NORMALS: ("<f4", 3),
    pb.CHANNEL_RANGE: ("<f4", 1),
    pb.CHANNEL_IDS: ("<u4", 1),
}


@dataclasses.dataclass(frozen=True, eq=False)
class Picture:
    """An exact view. A channel that was not asked for is None."""

    color: NDArray[np.uint8]  # (height, width, 3), RGB.
    alpha: NDArray[np.uint8] | None  # (height, width).
    depth: NDArray[np.float32] | None  # (height, width): camera z, or 0 where nothing is.
    normals: NDArray[np.float32] | None  # (height, width, 3), in the camera's axes.
    report: pb.ViewReport
    range: NDArray[np.float32] | None = None  # (height, width): along the ray, or 0 where nothing is.
    ids: NDArray[np.uint32] | None = None  # (height, width): of the object there, or 0.


@dataclasses.dataclass(frozen=True, eq=False)
class Batch:
    """Exact views. Each channel is as in Picture, but of the shape (views, height, width, 3 or 1)."""

    color: Array | None
    alpha: Array | None
    depth: Array | None
    normals: Array | None
    range: Array | None
    ids: Array | None
    splats_in_view: NDArray[np.int64]  # (views,).
    settings: pb.RenderSettings
    timing: pb.Timing | None  # Of the whole batch, if it came in shared memory.


@dataclasses.dataclass(frozen=True, eq=False)
class Frame:
    """A live frame. It is smaller than the camera's picture while the server saves time or bits."""

    color: NDArray[np.uint8]  # (height, width, 3), RGB.
    pose_number: int  # As Watch.move returned it.
    converged: bool  # No more frames of this pose will come.
    report: pb.FrameReport
    depth: NDArray[np.float32] | None = None  # These three are as in Picture.
    range: NDArray[np.float32] | None = None
    ids: NDArray[np.uint32] | None = None


def to_channels(**wanted: object) -> list[str]:
    """Those of these names whose values are true."""
    return [f"CHANNEL_{name.upper()}" for name in wanted if wanted[name]]


def to_encoding(name: Encoding) -> str:
    if name not in ("raw", "png", "jpeg"):
        raise ValueError(f"the encoding must be 'raw', 'png' or 'jpeg', not {name!r}")
    return f"ENCODING_{name.upper()}"


def to_depth_mode(depth: Depth, range: Depth) -> str:
    for name, value in ("depth", depth), ("range", range):
        if value not in (False, True, "median", "center", "expected"):
            raise ValueError(f"{name} must be a bool, 'median', 'center' or 'expected', not {value!r}")
    modes = {value if isinstance(value, str) else "median" for value in (depth, range) if value}
    if len(modes) > 1:
        raise ValueError("depth and range must be of the same kind")
    return f"DEPTH_MODE_{(modes.pop() if modes else 'median').upper()}"


def _decode(image: pb.Image) -> NDArray[Any]:
    if image.encoding != pb.ENCODING_RAW:
        import PIL.Image  # Raw pictures do without it.
        return np.asarray(PIL.Image.open(io.BytesIO(image.data), formats=["PNG", "JPEG"]))
    dtype, pixel = _PIXELS[image.format]
    return np.frombuffer(image.data, dtype).reshape(image.height, image.width, *pixel)


def assemble_picture(messages: Sequence[pb.RenderResponse]) -> Picture:
    """From all the messages of one view."""
    region = messages[-1].region
    channels: dict[int, NDArray[Any]] = {}
    for tile in (tile for message in messages for tile in message.tiles):
        pixels = _decode(tile.image)
        if tile.channel not in channels:
            shape = (region.height, region.width, *pixels.shape[2:])
            channels[tile.channel] = np.zeros(shape, pixels.dtype)
        x, y = tile.rect.x - region.x, tile.rect.y - region.y
        channels[tile.channel][y:y + tile.rect.height, x:x + tile.rect.width] = pixels
    return Picture(channels[pb.CHANNEL_COLOR], channels.get(pb.CHANNEL_ALPHA),
                   channels.get(pb.CHANNEL_DEPTH), channels.get(pb.CHANNEL_NORMALS),
                   messages[-1].report, channels.get(pb.CHANNEL_RANGE), channels.get(pb.CHANNEL_IDS))


def to_batch(channels: Mapping[int, Array], splats_in_view: Iterable[int], settings: pb.RenderSettings,
             timing: pb.Timing | None) -> Batch:
    return Batch(channels.get(pb.CHANNEL_COLOR), channels.get(pb.CHANNEL_ALPHA),
                 channels.get(pb.CHANNEL_DEPTH), channels.get(pb.CHANNEL_NORMALS),
                 channels.get(pb.CHANNEL_RANGE), channels.get(pb.CHANNEL_IDS),
                 np.fromiter(splats_in_view, np.int64), settings, timing)


def assemble_batch(views: int, messages: Iterable[pb.RenderResponse]) -> Batch:
    """From all the messages of a call whose views are whole, and of one size."""
    channels: dict[int, NDArray[Any]] = {}
    splats_in_view, settings = [], pb.RenderSettings()
    for message in messages:
        for tile in message.tiles:
            dtype, values = CHANNEL_PIXELS[tile.channel]
            if tile.channel not in channels:
                shape = (views, message.region.height, message.region.width, values)
                channels[tile.channel] = np.zeros(shape, dtype)
            x, y, width, height = tile.rect.x, tile.rect.y, tile.rect.width, tile.rect.height
            pixels = _decode(tile.image).reshape(height, width, values)
            channels[tile.channel][message.view_index, y:y + height, x:x + width] = pixels
        if message.HasField("report"):
            splats_in_view.append(message.report.splats_in_view)
            settings.CopyFrom(message.report.settings)
    if len(splats_in_view) != views:
        raise Error("DATA_LOSS", "the server sent too few views")
    return to_batch(channels, splats_in_view, settings, None)


def place_tiles(message: pb.WatchResponse, channels: dict[int, NDArray[Any]]) -> None:
    """Puts a live frame's depth, range and ids into `channels`, in new arrays for each frame."""
    for tile in message.tiles:
        pixels = _decode(tile.image)
        if tile.rect.y == 0:
            channels[tile.channel] = np.zeros((message.height, message.width), pixels.dtype)
        channels[tile.channel][tile.rect.y:tile.rect.y + tile.rect.height] = pixels


def paint(message: pb.WatchResponse, picture: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Paints over `picture`, or over a new one if the size has changed, and returns that."""
    if picture.shape != (message.height, message.width, 3):
        picture = np.zeros((message.height, message.width, 3), np.uint8)
    if not message.HasField("image"):
        return picture
    image = _decode(message.image)
    if not message.runs:
        rect = message.rect
        picture[rect.y:rect.y + rect.height, rect.x:rect.x + rect.width] = image
        return picture

    size = message.tile_size
    tiles = (tile for run in message.runs for tile in range(run.first, run.first + run.count))
    for slot, tile in enumerate(tiles):
        row, column = divmod(tile, -(-message.width // size))
        place = picture[row * size:, column * size:][:size, :size]
        row, column = divmod(slot, message.image.width // size)
        place[...] = image[row * size:, column * size:][:place.shape[0], :place.shape[1]]
    return picture
