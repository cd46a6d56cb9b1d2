"""Measures views a second to one simulator, with a daemon of its own on loopback.

Each view is a world of its own. Its camera, a robot's or a drone's, circles ten objects that tumble
about a place on the site, and all of them move at every step. The client gets colour and depth at the
daemon's default detail. It waits for each step before it sends the next, and reads no pixels. The poses
of a lap are worked out beforehand, as that is the simulator's work. Up is -Y.
"""

import argparse
import collections
import math
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "client/python"))
import splatd  # noqa: E402

Row = collections.namedtuple("Row", "width height views memory")
ROWS = {"gpu": Row(640, 480, 64, "gpu"), "gpu-small": Row(128, 128, 256, "gpu"),
        "host": Row(640, 480, 64, "host"), "host-small": Row(128, 128, 256, "host"),
        "grpc": Row(640, 480, 64, "grpc"), "grpc-small": Row(128, 128, 256, "grpc")}
BYTES_TO_A_PIXEL = 7
UP = np.array([0, -1.0, 0])
FIELD_OF_VIEW = 70
STEPS_TO_A_LAP = 600  # At 30 a second, a robot goes about 1 unit a second.
OBJECTS, OBJECT_SPLATS, OBJECT_SIZE, OBJECT_SPREAD = 10, 100_000, 0.45, 1.3
ROBOT, DRONE = (3.0, 1.2), (4.0, 4.0)  # A camera's distance from its objects' middle, and its height.


def pair(separator, kind):
    def parse(text):
        first, second = map(kind, text.split(separator))
        return np.array([first, second])
    parse.__name__ = f"A{separator}B"
    return parse


def make_objects(options, folder):
    """Each is a scene of its own, so that no two share a page."""
    files = [folder / f"object{i}.gsh" for i in range(options.objects)]
    for i, file in enumerate(files):
        subprocess.run([options.bin / "splatctl", "synth", "--kind", ("crate", "ball", "barrel")[i % 3],
                        "--splats", str(OBJECT_SPLATS), "--seed", str(i), "-o", file],
                       check=True, stdout=subprocess.DEVNULL)
    return files


def start_daemon(options, row, slots, scenes, stack):
    """Returns its address. Of its budget, it keeps for rings just what this row needs."""
    home = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    ring_mib = math.ceil(slots * row.views * row.width * row.height * BYTES_TO_A_PIXEL / 2**20) + 4
    gpu_mib, host_mib = (ring_mib if row.memory == memory else 1 for memory in ("gpu", "host"))
    (home / "config.txtpb").write_text(
        f'shared_memory {{ device_memory: "{gpu_mib}MiB" host_memory: "{host_mib}MiB" }} {options.config}')
    command = [options.bin / "splatd", *scenes, "--backend", options.backend, "--listen", "127.0.0.1:0",
               "--port-file", home / "ports", "--config", home / "config.txtpb",
               "--shared-memory", home / "rings", "--device-memory", options.device_memory,
               "--host-memory", options.host_memory]
    log = stack.enter_context((home / "log").open("w"))
    daemon = stack.enter_context(subprocess.Popen([*options.wrapper.split(), *command], stderr=log))
    stack.callback(daemon.terminate)
    while not (home / "ports").exists():
        if daemon.poll() is not None:
            sys.exit((home / "log").read_text())
        time.sleep(0.01)
    return (home / "ports").read_text().split()[0]


def choose_places(options, client, views):
    """For each view a point of open ground, on the copies of the site in turn."""
    cell, altitude = 0.25, 50
    (x, z), (columns, rows) = options.site, np.round(options.site_size / cell).astype(int)
    above = splatd.Camera.orthographic(int(columns), int(rows), columns * cell).at(
        splatd.Pose((x, -altitude, z), [[1, 0, 0], [0, 0, 1], [0, -1, 0]]))
    depth = client.render(above, scene=options.scene.stem, depth=True).depth
    # The flattest quarter of the places that have ground all around them.
    reach = round(OBJECT_SPREAD / cell)
    around = np.lib.stride_tricks.sliding_window_view(depth, (2 * reach + 1, 2 * reach + 1))
    highest, lowest = around.min((2, 3)), around.max((2, 3))
    if not highest.any():
        sys.exit("there is no ground at --site")
    relief = np.where(highest > 0, lowest - highest, np.inf)
    flat = np.argwhere(relief <= np.percentile(relief[highest > 0], 25))
    row, column = flat[np.random.default_rng(1).integers(len(flat), size=views)].T
    copies = options.grid.prod()
    across, along = np.divmod(np.arange(views) * copies // views, options.grid[1])
    return np.stack([x + (column + reach + 0.5 - columns / 2) * cell + across * options.pitch[0],
                     highest[row, column] - altitude,
                     z - (row + reach + 0.5 - rows / 2) * cell + along * options.pitch[1]], -1)


def level(angles):
    return np.stack([np.cos(angles), np.zeros_like(angles), np.sin(angles)], -1)


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def lap_of(places, objects):
    """The arguments of `submit` for each step. The last leads smoothly to the first."""
    random, views = np.random.default_rng(2), len(places)
    distance, height = np.array([ROBOT, DRONE])[np.arange(views) % 2].T[..., None]
    heading = random.uniform(0, math.tau, views)
    bearing, hop = random.uniform(0, math.tau, (2, views, objects))
    radius = OBJECT_SPREAD * np.sqrt((np.arange(objects)[:, None] + 0.5) / objects)
    spin = np.cross(np.eye(3), unit(random.normal(size=(views, objects, 1, 3))))  # Cross-product matrices.
    spin_squared = spin @ spin
    steps = []
    for turn in np.linspace(0, math.tau, STEPS_TO_A_LAP, endpoint=False):
        eyes = places + distance * level(heading + turn) + height * UP
        forward = unit(places + OBJECT_SIZE * UP - eyes)
        right = unit(np.cross(forward, UP))
        lift = OBJECT_SIZE * (0.8 + np.abs(np.sin(hop + 8 * turn)))[..., None]
        steps.append({
            "positions": eyes, "rotations": np.stack([right, np.cross(forward, right), forward], -1),
            "object_positions": places[:, None] + radius * level(bearing - 2 * turn) + lift * UP,
            "object_rotations": np.eye(3) + np.sin(5 * turn) * spin + (1 - np.cos(5 * turn)) * spin_squared})
    return steps


def run_steps(renderer, lap, first, seconds, in_flight):
    """Returns the seconds until each step was taken, and its splats in view and timing."""
    began, sent, results = time.perf_counter(), 0, []
    while True:
        while sent - len(results) < in_flight and (not sent or time.perf_counter() - began < seconds):
            renderer.submit(**lap[(first + sent) % len(lap)])
            sent += 1
        if sent == len(results):
            return results
        batch = renderer.take()  # It keeps its slot until the next is taken, as in a simulator's loop.
        results.append((time.perf_counter() - began, batch.splats_in_view, batch.timing))


def describe_objects(options, name, renderer, step):
    """What a step shows of them. It is not timed."""
    batch = renderer.render(**step)
    if options.pictures:
        import PIL.Image
        some = batch.color[:16]
        options.pictures.mkdir(parents=True, exist_ok=True)
        PIL.Image.fromarray(np.hstack([np.vstack(some[i::4]) for i in range(4)] if len(some) % 4 == 0
                                      else list(some))).save(options.pictures / f"{name}.png")
    seen = np.mean([np.count_nonzero(np.bincount(view.ravel())[1:]) for view in batch.ids])
    return (f"{seen:.1f} of {options.objects} objects in view, on {np.mean(batch.ids > 0):.1%} of the pixels;"
            f" {np.mean(batch.depth > 0):.0%} of the pixels show something")


def measure(options, name, scenes):
    row = ROWS[name]._replace(views=options.views or ROWS[name].views)
    slots = options.in_flight + 1
    with ExitStack() as stack:
        client = stack.enter_context(splatd.Client(start_daemon(options, row, slots, scenes, stack)))
        lap = lap_of(choose_places(options, client, row.views), options.objects)
        camera = splatd.Camera.look_at((0, 0, 0), (0, 0, 1), UP, row.width, row.height, FIELD_OF_VIEW)
        shared = {"scene": options.scene.stem, "depth": True, "objects": [
            splatd.Object(file.stem, id, scale=OBJECT_SIZE) for id, file in enumerate(scenes[1:], start=1)]}
        with client.batch_renderer(camera, memory=row.memory, slots=slots, **shared) as renderer:
            done = len(run_steps(renderer, lap, 0, options.warm_up, options.in_flight))
            ends, splats, timings = zip(*run_steps(renderer, lap, done, options.seconds, options.in_flight))
        with client.batch_renderer(camera, ids=True, **shared) as renderer:
            objects = describe_objects(options, name, renderer, lap[done % len(lap)])

    step_ms = 1e3 * np.diff(ends, prepend=0)
    print(f"{name}: {row.width}x{row.height}, {row.views} views to a step, {options.in_flight} in flight:"
          f" {len(ends) * row.views / ends[-1]:,.0f} views a second")
    print(f"  {len(ends)} steps of {step_ms.mean():.2f} ms (median {np.median(step_ms):.2f}, 99th percentile"
          f" {np.percentile(step_ms, 99):.2f}); {np.mean(splats):,.0f} splats in view\n  {objects}")
    if timings[0] is not None:
        totals = collections.Counter()
        for timing in timings:
            for part, ms in [("queue", timing.queue_ms), ("draw", timing.draw_ms),
                             *((one.name, one.ms) for one in timing.passes)]:
                totals[part] += ms / len(timings)
        print("  the daemon's ms for a step:", ", ".join(f"{part} {ms:.2f}" for part, ms in totals.items()))
    sys.stdout.flush()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    add = parser.add_argument
    add("bin", type=Path, help="the folder with splatd and splatctl")
    add("scene", type=Path)
    add("--rows", nargs="+", choices=ROWS, default=["gpu", "gpu-small", "host"], help="default: %(default)s")
    add("--views", type=int, help="to a step, if not 64 of 640x480 and 256 of 128x128")
    add("--in-flight", type=int, default=1, choices=range(1, 9), metavar="N",
        help="2 sends each step before it takes the one before")
    add("--seconds", type=float, default=5, help="of each row")
    add("--warm-up", type=float, default=3, help="seconds before that, which are not counted")
    add("--objects", type=int, default=OBJECTS)
    add("--backend", default="cuda")
    add("--device-memory", default="8GiB", help="the daemon's budget, with the ring")
    add("--host-memory", default="8GiB")
    add("--config", default="", help="more lines for the daemon's config")
    add("--wrapper", default="", help="a command that runs the daemon, such as a profiler")
    add("--site", type=pair(",", float), default="-13,-3", metavar="X,Z", help="the middle of the ground")
    add("--site-size", type=pair(",", float), default="22,18", metavar="X,Z")
    add("--grid", type=pair("x", int), default="1x1", metavar="AxB", help="as the scene was built")
    add("--pitch", type=pair(",", float), default="27,22", metavar="X,Z", help="likewise")
    add("--pictures", type=Path, metavar="FOLDER", help="saves some views of each row there")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        scenes = [options.scene, *make_objects(options, Path(folder))]
        for name in options.rows:
            try:
                measure(options, name, scenes)
            except splatd.Error as error:
                sys.exit(f"{name}: {error}")


if __name__ == "__main__":
    main()
