"""The gRPC channel, its errors, and when to try again."""

from __future__ import annotations

import ipaddress
import os
import random
import re
import threading
import time
import urllib.parse
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import grpc

from splatd.v1 import render_pb2 as pb

FilePath = str | os.PathLike[str]

_SERVICE = "/splatd.v1.RenderService/"
# The server is full or going away. A proxy that loses it in mid-call causes the last three.
_TRANSIENT = {"UNAVAILABLE", "RESOURCE_EXHAUSTED", "INTERNAL", "CANCELLED", "UNKNOWN"}
_TURNED_AWAY = {"UNAVAILABLE", "RESOURCE_EXHAUSTED"}


class Error(Exception):
    """A failed call. `code` is the name of a gRPC status code, such as "NOT_FOUND"."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return f"{self.code}: {self.message}"


class Retries:
    """Growing pauses with jitter, for up to `limit` seconds from the first failure in a row."""

    def __init__(self, server: str, limit: float) -> None:
        self._server = server
        self._limit = limit
        self.reset()

    def reset(self) -> None:
        self._give_up_at = float("inf")
        self._longest_pause = 0.1

    def pause_or_raise(self, error: grpc.RpcError) -> None:
        now = time.monotonic()
        self._give_up_at = min(self._give_up_at, now + self._limit)
        code = error.code().name
        if code not in _TRANSIENT or now >= self._give_up_at:
            place = f"splatd at {self._server} is unavailable: " if code == "UNAVAILABLE" else ""
            raise Error(code, f"{place}{error.details()}") from None
        time.sleep(self._longest_pause * random.uniform(0.25, 1))
        self._longest_pause = min(1, 2 * self._longest_pause)


def is_local_target(target: str) -> bool:
    """Whether a gRPC target, such as "localhost:50051" or "dns:///127.0.0.1", is this machine."""
    if target.startswith(("unix:", "unix-abstract:")):
        return True
    place = re.sub("^(dns|ipv4|ipv6):", "", target).rpartition("/")[2].lower()
    host = place[1:].partition("]")[0] if place.startswith("[") else place.partition(":")[0]
    try:
        address = ipaddress.ip_address(host.removeprefix("::ffff:"))
    except ValueError:
        return f".{host}".removesuffix(".").endswith(".localhost")
    # The address of all zeros, which a server on every interface reports, leads here too.
    return address.is_loopback or address.is_unspecified


class _Channel:
    """One TCP connection, and the calls that are under way on it."""

    def __init__(self, channel: grpc.Channel) -> None:
        self.close = channel.close
        self.calls: list[Any] = []
        self.turned_away = False
        self.methods = {
            "ListScenes": channel.unary_unary(
                _SERVICE + "ListScenes", pb.ListScenesRequest.SerializeToString,
                pb.ListScenesResponse.FromString).future,
            "Pick": channel.unary_unary(
                _SERVICE + "Pick", pb.PickRequest.SerializeToString, pb.PickResponse.FromString).future,
            "Gradient": channel.stream_unary(
                _SERVICE + "Gradient", pb.GradientRequest.SerializeToString,
                pb.GradientResponse.FromString).future,
            "Locate": channel.stream_unary(
                _SERVICE + "Locate", pb.LocateRequest.SerializeToString, pb.LocateResponse.FromString).future,
            # These two take their requests as bytes.
            "Render": channel.unary_stream(_SERVICE + "Render", None, pb.RenderResponse.FromString),
            "RenderShared": channel.stream_stream(
                _SERVICE + "RenderShared", None, pb.SharedResponse.FromString),
            "Watch": channel.stream_stream(
                _SERVICE + "Watch", pb.WatchRequest.SerializeToString, pb.WatchResponse.FromString),
        }

    def forget_ended_calls(self) -> None:
        for call in [call for call in self.calls if call.done()]:
            self.turned_away |= call.code().name in _TURNED_AWAY
            self.calls.remove(call)


class Connection:
    """Starts calls, on any thread.

    After a server has turned a call away, as full or as shutting down, the next call opens a new TCP
    connection: a balancer such as a Kubernetes service chooses a server once for each. Calls under way
    keep the old one.
    """

    def __init__(self, server: str, token: str | None, tls: bool, ca_file: FilePath | None,
                 cert_file: FilePath | None, key_file: FilePath | None,
                 server_name: str | None) -> None:
        if (cert_file is None) != (key_file is None):
            raise ValueError("cert_file and key_file must be given together")
        self._token = token.strip("\ufeff \t\r\n") if token else ""
        if not (self._token.isascii() and self._token.isprintable()):
            raise ValueError("a token is one line of ASCII")  # gRPC's own error would show it.
        options: dict[str, int | str] = {
            # Finds a restarted server soon, and a vanished one even while the camera is still.
            "grpc.initial_reconnect_backoff_ms": 100,
            "grpc.max_reconnect_backoff_ms": 500,
            "grpc.keepalive_time_ms": 20_000,
            "grpc.http2.max_pings_without_data": 0,
            # Or a new channel would share the old one's socket.
            "grpc.use_local_subchannel_pool": 1,
        }
        if is_local_target(server):  # gRPC sends even that to $http_proxy.
            options["grpc.enable_http_proxy"] = 0
        if server_name:
            options["grpc.ssl_target_name_override"] = server_name
        pems = [Path(file).read_bytes() if file else None for file in (ca_file, key_file, cert_file)]
        secure = tls or server_name or any(pem is not None for pem in pems)
        self._credentials = grpc.ssl_channel_credentials(*pems) if secure else None
        self._options = list(options.items())
        self.server = server
        self._lock = threading.Lock()  # Guards the two below.
        self._channels = [self._open()]  # New calls go to the last.
        self._closed = False

    def close(self) -> None:
        with self._lock:
            self._closed = True
        for channel in self._channels:
            channel.close()

    def list_scenes(self, request: pb.ListScenesRequest, **options: Any) -> Any:
        return self._start("ListScenes", request, **options).result()

    def pick(self, request: pb.PickRequest, **options: Any) -> Any:
        return self._start("Pick", request, **options).result()

    def gradient(self, requests: list[pb.GradientRequest], **options: Any) -> Any:
        return self._start("Gradient", iter(requests), **options).result()

    def locate(self, requests: list[pb.LocateRequest], **options: Any) -> Any:
        return self._start("Locate", iter(requests), **options).result()

    def render(self, request: bytes, **options: Any) -> Any:
        return self._start("Render", request, **options)

    def render_shared(self, requests: Iterator[bytes], **options: Any) -> Any:
        return self._start("RenderShared", requests, **options)

    def watch(self, requests: Iterator[pb.WatchRequest], **options: Any) -> Any:
        return self._start("Watch", requests, **options)

    def metadata(self, scene: str = "") -> list[tuple[str, str]]:
        """The token, and the scene's name for a proxy to route on."""
        entries = [("authorization", self._token and f"Bearer {self._token}"),
                   ("splatd-scene", urllib.parse.quote(scene, safe=""))]
        return [(key, value) for key, value in entries if value]

    def _open(self) -> _Channel:
        if self._credentials is None:
            return _Channel(grpc.insecure_channel(self.server, self._options))
        return _Channel(grpc.secure_channel(self.server, self._credentials, self._options))

    def _start(self, method: str, request: object, **options: Any) -> Any:
        with self._lock:
            if self._closed:
                raise ValueError("the client is closed")
            for channel in self._channels:
                channel.forget_ended_calls()
            if self._channels[-1].turned_away:
                self._channels.append(self._open())
            for channel in self._channels[:-1]:
                if not channel.calls:
                    channel.close()
                    self._channels.remove(channel)
            call = self._channels[-1].methods[method](request, **options)
            self._channels[-1].calls.append(call)
            return call
