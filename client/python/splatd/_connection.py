"""The gRPC channel, its errors, and when to try again."""

from __future__ import annotations

import os
import random
import time
import urllib.parse
from pathlib import Path

import grpc

from splatd.v1 import render_pb2 as pb

FilePath = str | os.PathLike[str]

_SERVICE = "/splatd.v1.RenderService/"
# The server is full or going away. A proxy that loses it in mid-call causes the last three.
_TRANSIENT = {"UNAVAILABLE", "RESOURCE_EXHAUSTED", "INTERNAL", "CANCELLED", "UNKNOWN"}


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


class Connection:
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
        }
        if server_name:
            options["grpc.ssl_target_name_override"] = server_name
        pems = [Path(file).read_bytes() if file else None for file in (ca_file, key_file, cert_file)]
        if tls or server_name or any(pem is not None for pem in pems):
            credentials = grpc.ssl_channel_credentials(*pems)
            self.channel = grpc.secure_channel(server, credentials, list(options.items()))
        else:
            self.channel = grpc.insecure_channel(server, list(options.items()))
        self.server = server

        self.list_scenes = self.channel.unary_unary(
            _SERVICE + "ListScenes", pb.ListScenesRequest.SerializeToString,
            pb.ListScenesResponse.FromString)
        self.render = self.channel.unary_stream(
            _SERVICE + "Render", pb.RenderRequest.SerializeToString, pb.RenderResponse.FromString)
        self.watch = self.channel.stream_stream(
            _SERVICE + "Watch", pb.WatchRequest.SerializeToString, pb.WatchResponse.FromString)
        self.pick = self.channel.unary_unary(
            _SERVICE + "Pick", pb.PickRequest.SerializeToString, pb.PickResponse.FromString)

    def metadata(self, scene: str = "") -> list[tuple[str, str]]:
        """The token, and the scene's name for a proxy to route on."""
        entries = [("authorization", self._token and f"Bearer {self._token}"),
                   ("splatd-scene", urllib.parse.quote(scene, safe=""))]
        return [(key, value) for key, value in entries if value]
