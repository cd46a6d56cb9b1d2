"""Checks that includes point one way. Its arguments are C++ files, as paths from the project's root."""

import re
import sys
from collections.abc import Iterator
from graphlib import TopologicalSorter
from pathlib import Path, PurePosixPath

# Each folder, and those directly below it. A file may include its own folder and all that is below,
# however far. A folder that is not named here is part of the nearest one around it that is.
BELOW: dict[str, list[str]] = {
    "core": [],  # Its own headers, and the inline arithmetic of core/math.
    "core/cli": ["core"],
    "core/synth": ["core"],
    "core/view": ["core"],
    "core/store": ["core"],
    "core/remote": ["core/store"],
    "core/image": ["core/view"],
    "core/video": ["core/image"],
    "core/hierarchy": ["core/store"],
    "core/formats": ["core/cli", "core/hierarchy", "core/view"],
    "core/home": ["core/formats"],
    "core/residency": ["core/store"],
    "core/render": ["core/residency", "core/video"],
    "core/cpu": ["core/render"],
    "core/fit": ["core/render"],
    "cuda": ["core/render", "<cuda>"],
    "proto": ["core/view", "<grpc>"],

    # These five stay free of gRPC and Protobuf, so that they can run under ThreadSanitizer.
    "server/encode": ["core/render"],
    "server/scheduler": ["core/home", "core/render"],
    "server/live": ["server/encode", "server/scheduler"],
    "server/exact": ["core/fit", "server/encode", "server/scheduler"],
    "server/library": ["core/remote", "server/scheduler"],
    "server/config": ["core/cpu", "core/remote", "proto", "server/scheduler"],
    "server": ["cuda", "server/config", "server/exact", "server/library", "server/live"],

    "client/json": ["proto"],
    "client/library": ["core/video", "proto"],
    "client/examples": ["client/library"],
    "client/load": ["client/library", "core/formats"],
    "client/viewer": ["client/json", "client/library", "core/cli"],
    "client/splatctl": ["client/load", "client/viewer", "core/home", "core/synth"],

    "<cuda>": [],
    "<grpc>": [],
}
# Headers that are not in the tree, by how their paths begin.
OUTSIDE = {
    "splatd/v1/": "proto",
    "google/protobuf/": "<grpc>",
    "grpc": "<grpc>",
    "cuda.h": "<cuda>",
    "cuda_runtime": "<cuda>",
}


def folder_of(path: str) -> str | None:
    for start, folder in OUTSIDE.items():
        if path.startswith(start):
            return folder
    return next((str(parent) for parent in PurePosixPath(path).parents if str(parent) in BELOW), None)


def allowed_folders() -> dict[str, set[str]]:
    """Raises CycleError if the table itself goes round in a circle."""
    allowed: dict[str, set[str]] = {}
    for folder in TopologicalSorter(BELOW).static_order():
        allowed[folder] = {folder}.union(*(allowed[below] for below in BELOW[folder]))
    return allowed


def includes_of(file: str) -> Iterator[tuple[int, str]]:
    """With the number of each one's line."""
    for number, line in enumerate(Path(file).read_text().splitlines(), start=1):
        if include := re.match(r'\s*#\s*include\s*["<](.*?)[">]', line):
            yield number, include[1]


def way_to_abseil(file: str, seen: set[str]) -> list[str]:
    """A chain of includes from `file` to one of Abseil's headers, or else nothing."""
    if file.startswith("absl/"):
        return [file]
    if file in seen or not Path(file).is_file():
        return []
    seen.add(file)
    ways = (way_to_abseil(include, seen) for _, include in includes_of(file))
    return next(([file, *way] for way in ways if way), [])


def mistakes(files: list[str]) -> Iterator[str]:
    allowed = allowed_folders()
    for file in files:
        folder = folder_of(file)
        if folder is None:
            yield f"{file}: its folder has no place in the table of .ci/includes.py"
            continue
        for number, include in includes_of(file):
            target = folder_of(include)
            if include.startswith(("tests/", "../")) or (target and target not in allowed[folder]):
                yield f"{file}:{number}: {folder} may not include {include}; see .ci/includes.py"
        if file.endswith(".cu") and (way := way_to_abseil(file, set())):
            yield f"{file}: nvcc 12.0 cannot compile today's Abseil, and it gets here by {' > '.join(way)}"


if __name__ == "__main__":
    sys.exit("\n".join(mistakes(sys.argv[1:])) or None)
