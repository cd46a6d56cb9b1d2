"""The client."""

from __future__ import annotations

import dataclasses
import logging
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Literal, TypeVar

import grpc
from numpy.typing import ArrayLike

from splatd._batch_renderer import BatchRenderer, Memory
from splatd._camera import Camera, to_camera, to_vector, to_view
from splatd._connection import Connection, Error, FilePath, Retries
from splatd._fitting import (Gradient, Location, Photo, gradient_messages, locate_messages, to_gradient,
                             to_location)
from splatd._objects import CutOut, Object, arrange, to_objects
from splatd._pictures import (Depth, Encoding, Picture, assemble_picture, to_channels, to_depth_mode,
                              to_encoding)
from splatd._watch import Watch
from splatd.v1 import render_pb2 as pb

Vector = tuple[float, float, float]
_Response = TypeVar("_Response")

_MOST_VIEWS_IN_A_CALL = 1000
_BYTES_TO_A_VIEW = 512


@dataclasses.dataclass(frozen=True, eq=False)
class Scene:
    name: str
    content_hash: str
    splats: int
    sh_degree: int
    bounds: tuple[Vector, Vector]  # The least and the greatest corner.
    bulk: tuple[Vector, Vector]  # The same, without floaters and sky.
    up: Vector
    home: Camera  # A good first view.
    # It is in the server's library, and opens on first use. `Client.scene` may have a better `home`.
    closed: bool = False


@dataclasses.dataclass(frozen=True)
class Hit:
    """The surface under a pixel."""

    point: Vector  # In the scene's axes.
    depth: float  # Camera z.
    range: float  # Along the pixel's ray.
    alpha: float  # From 0 to 1.
    id: int  # Of the object that is there, or 0.


def _to_scene(scene: pb.Scene) -> Scene:
    return Scene(scene.name, scene.content_hash, scene.splats, scene.sh_degree,
                 (to_vector(scene.bounds.min), to_vector(scene.bounds.max)),
                 (to_vector(scene.bulk.min), to_vector(scene.bulk.max)),
                 to_vector(scene.up), to_camera(scene.home), scene.closed)


def _next_batch(views: Iterator[pb.View], most: int) -> list[pb.View]:
    """A large view, as with a lidar's beams or many cut-outs, counts as several."""
    batch, taken = [], 0.0
    while taken < most and (view := next(views, None)) is not None:
        batch.append(view)
        taken += max(1, view.ByteSize() / _BYTES_TO_A_VIEW)
    return batch


class Client:
    """A connection to splatd, which threads may share.

    TLS is used if `tls` or any argument from there to `server_name` is given; the files are PEM.
    While the server is full or out of reach, calls try again for `retry_for` seconds. A failed call
    raises `Error`. `scene` may be left out where the server has just one.
    """

    def __init__(self, server: str = "127.0.0.1:50051", *, token: str | None = None,
                 tls: bool = False, ca_file: FilePath | None = None,
                 cert_file: FilePath | None = None, key_file: FilePath | None = None,
                 server_name: str | None = None, retry_for: float = 3) -> None:
        self._connection = Connection(server, token, tls, ca_file, cert_file, key_file, server_name)
        self._retry_for = retry_for
        self._sessions: weakref.WeakSet[Watch | BatchRenderer] = weakref.WeakSet()
        self._batch_size = 0
        self._told_of_empty_view = False

    def close(self) -> None:
        for session in list(self._sessions):
            session.close()
        self._connection.close()

    def __enter__(self) -> Client:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def scenes(self, *, prefix: str = "", filter: str = "") -> list[Scene]:
        """All whose names begin with `prefix` and contain `filter`, the latter in either case."""
        scenes, token = self.scene_page(prefix=prefix, filter=filter)
        while token:
            more, token = self.scene_page(token=token, prefix=prefix, filter=filter)
            scenes += more
        return scenes

    def scene_page(self, size: int = 0, token: str = "", *, prefix: str = "",
                   filter: str = "") -> tuple[list[Scene], str]:
        """Up to `size` of those, and the next page's token, which is empty after the last."""
        page = self._list_scenes(
            pb.ListScenesRequest(page_size=size, page_token=token, prefix=prefix, filter=filter))
        return [_to_scene(scene) for scene in page.scenes], page.next_page_token

    def scene(self, name: str) -> Scene:
        """The scene of this name. The server opens it if it is closed."""
        for scene in self._list_scenes(pb.ListScenesRequest(page_size=1, name=name)).scenes:
            if scene.name == name:
                return _to_scene(scene)
        raise Error("NOT_FOUND", f"there is no scene named {name!r}")

    def render(self, camera: Camera, *, scene: str = "", tau: float | None = None,
               alpha: bool = False, depth: Depth = False,
               normals: bool = False, background: Vector = (0, 0, 0), near: float | None = None,
               far: float | None = None, encoding: Encoding = "raw", quality: int = 85,
               range: Depth = False, samples: int = 1, ids: bool = False,
               objects: Iterable[Object] = (), cut_outs: Iterable[CutOut] = ()) -> Picture:
        """An exact picture. `tau` is the error allowed in pixels; 0 is full detail.

        Each pixel is the mean of `samples` by `samples`. A lidar's picture always has `range`.
        `cut_outs` hide parts of the scene, and leave the `objects` whole.
        """
        (picture,) = self.render_many(
            [camera], scene=scene, tau=tau, alpha=alpha, depth=depth, normals=normals,
            background=background, near=near, far=far, encoding=encoding, quality=quality,
            range=range or (camera.lens.model == "lidar" and (depth or True)), samples=samples,
            ids=ids, objects=objects, cut_outs=cut_outs)
        return picture

    def render_many(self, cameras: Iterable[Camera], *, scene: str = "", tau: float | None = None,
                    alpha: bool = False, depth: Depth = False,
                    normals: bool = False, background: Vector = (0, 0, 0),
                    near: float | None = None, far: float | None = None,
                    encoding: Encoding = "raw", quality: int = 85, range: Depth = False,
                    samples: int = 1, ids: bool = False, objects: Iterable[Object] = (),
                    cut_outs: Iterable[CutOut] = ()) -> Iterator[Picture]:
        """Exact pictures in order, each drawn while the one before is on its way.

        All have the same objects. With `batch_renderer`, each view can have its own arrangement.
        """
        request = pb.RenderRequest(
            scene=scene, objects=to_objects(objects),
            channels=to_channels(color=True, alpha=alpha, depth=depth, normals=normals, range=range, ids=ids),
            encoding=to_encoding(encoding), jpeg_quality=quality,
            depth_mode=to_depth_mode(depth, range))
        if not self._batch_size:
            limits = self._list_scenes(pb.ListScenesRequest(page_size=1, name=scene))
            self._batch_size = min(limits.max_batch_views, _MOST_VIEWS_IN_A_CALL)

        boxes = tuple(cut_outs)
        views = (arrange(to_view(camera, tau, background, near, far, samples), (), boxes)
                 for camera in cameras)
        hashes = set()  # Of the scene and those that are placed in it.
        while batch := _next_batch(views, self._batch_size):
            request.views.extend(batch)
            for picture in self._drain(request):
                hashes.add((picture.report.settings.content_hash, picture.report.settings.objects_hash))
                if len(hashes) > 1:
                    raise Error("ABORTED", "the scene was replaced in the middle of the batch")
                if picture.report.empty_reason and not self._told_of_empty_view:
                    self._told_of_empty_view = True
                    logging.getLogger("splatd").warning(
                        "splatd: a view is empty: %s", picture.report.empty_reason)
                yield picture

    def batch_renderer(self, camera: Camera, *, scene: str = "", objects: Iterable[Object] = (),
                       cut_outs: Iterable[CutOut] = (), memory: Memory = "grpc", slots: int = 3,
                       color: bool = True, alpha: bool = False, depth: Depth = False,
                       normals: bool = False, range: Depth = False, ids: bool = False,
                       tau: float | None = None, background: Vector = (0, 0, 0),
                       near: float | None = None, far: float | None = None,
                       samples: int = 1) -> BatchRenderer:
        """For batches of views that differ from this camera and these objects only in their numbers.

        Results come over gRPC, or from a server on this machine in shared "host" or "gpu" memory.
        There `slots` is how many batches can be in use at once: submitted, or taken and referred to.
        """
        view = arrange(to_view(camera, tau, background, near, far, samples), objects, cut_outs)
        template = pb.RenderRequest(
            scene=scene, arrays=pb.ViewArrays(view=view), encoding=pb.ENCODING_RAW,
            channels=to_channels(color=color, alpha=alpha, depth=depth, normals=normals, range=range,
                                 ids=ids),
            depth_mode=to_depth_mode(depth, range))
        renderer = BatchRenderer(self._connection, template, self._retry_for, memory, slots)
        self._sessions.add(renderer)
        return renderer

    def hit(self, camera: Camera, x: int, y: int, *, scene: str = "", tau: float | None = None,
            near: float | None = None, objects: Iterable[Object] = (),
            cut_outs: Iterable[CutOut] = ()) -> Hit | None:
        """What is under a pixel, if anything is."""
        view = arrange(to_view(camera, tau, (0, 0, 0), near), objects, cut_outs)
        found: pb.PickResponse = self._call(
            self._connection.pick, pb.PickRequest(scene=scene, view=view, x=x, y=y), scene)
        if not found.hit:
            return None
        return Hit(to_vector(found.point), found.depth, found.range, found.alpha, found.id)

    def pick(self, camera: Camera, x: int, y: int, *, scene: str = "", tau: float | None = None,
             near: float | None = None, objects: Iterable[Object] = (),
             cut_outs: Iterable[CutOut] = ()) -> Vector | None:
        """Just the point of `hit`."""
        hit = self.hit(camera, x, y, scene=scene, tau=tau, near=near, objects=objects, cut_outs=cut_outs)
        return None if hit is None else hit.point

    def locate(self, photo: Photo, guess: Camera, *, scene: str = "", degrees: float | None = None,
               distance: float | None = None, any_heading: bool = False, refine_focal: bool = False,
               near: float | None = None, far: float | None = None, objects: Iterable[Object] = (),
               cut_outs: Iterable[CutOut] = ()) -> Location:
        """Where a photo was taken. Check `converged`: not finding it raises nothing.

        `photo` is a JPEG or PNG file, its bytes, or an array of 8-bit pixels. `guess` has its lens and
        shape, and a pose that may be off by `degrees` and by `distance`: 15 and 15% of the way to what
        it sees, if they are not given. With `any_heading` it may face any way about the scene's up.
        """
        request = pb.LocateRequest(
            scene=scene, guess=arrange(to_view(guess, None, (0, 0, 0), near, far), objects, cut_outs),
            degrees=degrees, distance=distance, any_heading=any_heading, refine_focal=refine_focal)
        return to_location(self._call(self._connection.locate, locate_messages(request, photo), scene), guess)

    def gradient(self, cameras: Sequence[Camera], *, color: ArrayLike | None = None,
                 alpha: ArrayLike | None = None, depth: ArrayLike | None = None,
                 range: ArrayLike | None = None, depth_mode: Depth = True, scene: str = "",
                 tau: float | None = None, background: Vector = (0, 0, 0), near: float | None = None,
                 far: float | None = None, samples: int = 1, objects: Iterable[Object] = (),
                 cut_outs: Iterable[CutOut] = ()) -> Gradient:
        """A loss's derivatives by poses, from those by the pixels that `render_many` gives.

        The cameras are of one size. `color` has the shape (views, height, width, 3) and the other
        channels (views, height, width). Colour and alpha count as going from 0 to 1.
        """
        boxes = tuple(cut_outs)
        render = pb.RenderRequest(
            scene=scene, objects=to_objects(objects), depth_mode=to_depth_mode(depth_mode, False),
            views=[arrange(to_view(camera, tau, background, near, far, samples), (), boxes)
                   for camera in cameras])
        messages = gradient_messages(render, color=color, alpha=alpha, depth=depth, range=range)
        return to_gradient(self._call(self._connection.gradient, messages, scene), render)

    def watch(self, scene: str = "", *, encoding: Encoding = "jpeg", quality: int = 85,
              final_encoding: Encoding = "png", fixed_quality: bool = False,
              max_bits_per_second: int = 0, near: float | None = None, far: float | None = None,
              video: bool | Literal["auto"] = False, depth: Depth = False,
              range: Depth = False, ids: bool = False) -> Watch:
        """A live session. With `fixed_quality` a slow link or server costs frames, not pixels.

        `video` has motion sent as H.264 in place of JPEG: always, or with "auto" if the link is slow.
        It needs PyAV. `depth`, `range` and `ids` go raw with every frame, so they need a fast link.
        """
        if video not in (False, True, "auto") or (video and encoding != "jpeg"):
            raise ValueError("video must be False, True or 'auto', and replaces only the encoding 'jpeg'")
        options = pb.WatchOptions(
            scene=scene, encoding=to_encoding(encoding), jpeg_quality=quality,
            final_encoding=to_encoding(final_encoding), fixed_quality=fixed_quality,
            max_bits_per_second=max_bits_per_second, depth_mode=to_depth_mode(depth, range),
            channels=to_channels(depth=depth, range=range, ids=ids))
        if video:
            options.accepts_video = True
            options.encoding = pb.ENCODING_UNSPECIFIED if video == "auto" else pb.ENCODING_H264
        watch = Watch(self._connection, options, self._retry_for, near, far)
        self._sessions.add(watch)
        return watch

    def _list_scenes(self, request: pb.ListScenesRequest) -> pb.ListScenesResponse:
        response: pb.ListScenesResponse = self._call(
            self._connection.list_scenes, request, request.name, timeout=30)
        return response

    def _call(self, method: Callable[..., _Response], request: object, scene: str = "",
              timeout: float | None = None) -> _Response:
        retries = Retries(self._connection.server, self._retry_for)
        while True:
            try:
                return method(request, metadata=self._connection.metadata(scene), timeout=timeout)
            except grpc.RpcError as error:
                retries.pause_or_raise(error)

    def _drain(self, request: pb.RenderRequest) -> Iterator[Picture]:
        """Takes each view out of `request` as it is finished, so a second try has just the rest."""
        retries = Retries(self._connection.server, self._retry_for)
        while request.views:
            call = self._connection.render(request.SerializeToString(),
                                           metadata=self._connection.metadata(request.scene))
            messages = []
            try:
                for message in call:
                    messages.append(message)
                    if message.HasField("report"):
                        del request.views[0]
                        retries.reset()
                        yield assemble_picture(messages)
                        messages = []
                if request.views:
                    raise Error("DATA_LOSS", "the server sent too few views")
            except grpc.RpcError as error:
                retries.pause_or_raise(error)
            finally:
                call.cancel()
