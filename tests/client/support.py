"""Real programs for the tests to talk to. $SPLATD_BIN is the folder that holds them."""

import base64
import hmac
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
BIN = Path(os.environ.get("SPLATD_BIN", ROOT / "build/release/bin"))
PATIENCE_SECONDS = 90  # So long that only a fault outlasts it.
PLY_PROPERTIES = "x y z f_dc_0 f_dc_1 f_dc_2 opacity scale_0 scale_1 scale_2 rot_0 rot_1 rot_2 rot_3".split()
ADMIN_TOKEN, LINK_KEY = "the-token-of-the-admin", "the-key-that-signs-links"
HOSTILE_NAME = "<img src=x onerror=alert(1)>"

# The programs get none of the user's settings, and no proxy for their loopback addresses.
for _name in list(os.environ):
    if _name.startswith("SPLATD_") or _name.lower().endswith("_proxy"):
        del os.environ[_name]


def eventually(condition, what):
    """Asks until the answer is true, and returns it."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (answer := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"gave up waiting for {what}")
        time.sleep(0.05)
    return answer


def splatctl(*arguments, status=0):
    result = subprocess.run([BIN / "splatctl", *map(str, arguments)], capture_output=True,
                            text=True, timeout=PATIENCE_SECONDS)
    if result.returncode != status:
        raise AssertionError(f"splatctl exited with {result.returncode}: {result.stderr}")
    return result


def pip_install(source, target):
    """From no index, and with nothing on the path but git."""
    with tempfile.TemporaryDirectory() as path:
        (Path(path) / "git").symlink_to(shutil.which("git"))
        subprocess.run([sys.executable, "-m", "pip", "install", "--quiet", "--no-index", "--no-deps",
                        "--no-build-isolation", "--no-cache-dir", "--target", target, source],
                       env={**os.environ, "PATH": path}, check=True)


def read_picture(file):
    import PIL.Image  # The GPU's test does without it.
    with PIL.Image.open(file) as image:
        return np.asarray(image.convert("RGB"))


def psnr(a, b):
    if a.shape != b.shape:
        raise AssertionError(f"the pictures have shapes {a.shape} and {b.shape}")
    return 10 * np.log10(255**2 / max(1e-9, np.mean((a.astype(float) - b)**2)))


def make_certificate(folder):
    """A self-signed certificate for localhost, and its key."""
    certificate, key = folder / "certificate.pem", folder / "key.pem"
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
                    "-nodes", "-subj", "/CN=localhost", "-addext", "subjectAltName=DNS:localhost",
                    "-out", certificate, "-keyout", key], check=True, capture_output=True)
    return certificate, key


def write_room(path):
    """A PLY of a chequered room, in metres, with up at -Y.

    X goes from -3 to 3 and Z from -2.5 to 2.5. The floor is at Y = 0 and the ceiling at -2.6, but past
    X = 1.5 the floor is a step of 0.2 higher.
    """
    spacing, rows = 0.06, []
    x, y, z = (-3, 3), (-2.6, 0), (-2.5, 2.5)
    for sides in [((-3, 1.5), 0, z), ((1.5, 3), -0.2, z), (1.5, (-0.2, 0), z), (x, -2.6, z),
                  (-3, y, z), (3, y, z), (x, y, -2.5), (x, y, 2.5)]:
        flat = [not isinstance(side, tuple) for side in sides]
        grid = np.meshgrid(*([side] if thin else np.arange(*side, spacing)
                             for side, thin in zip(sides, flat)))
        points = np.stack(grid, -1).reshape(-1, 3)
        light = np.floor(points * 2 + 0.25).sum(1, keepdims=True) % 2
        color = light - 0.5 + np.sin(points * 1.7 + len(rows))
        shape = [4, *np.log(np.where(flat, 0.001, 0.6 * spacing)), 1, 0, 0, 0]
        rows.append(np.hstack([points, color, np.tile(shape, (len(points), 1))]))
    return write_ply(path, np.vstack(rows))


def write_ply(path, rows):
    header = ["ply", "format binary_little_endian 1.0", f"element vertex {len(rows)}",
              *(f"property float {name}" for name in PLY_PROPERTIES), "end_header\n"]
    path.write_bytes("\n".join(header).encode() + rows.astype("<f4").tobytes())
    return path


def look_at(eye, target, width=320, height=200, focal=200, **more):
    """A view of a cameras.json, with up at -Y."""
    forward = np.subtract(target, eye) / np.linalg.norm(np.subtract(target, eye))
    right = np.cross(forward, [0, -1, 0]) / np.hypot(forward[0], forward[2])
    return {"width": width, "height": height, "fx": focal, "fy": focal, "position": list(eye),
            "rotation": np.transpose([right, np.cross(forward, right), forward]).tolist(), **more}


# Runs a command that dies with its parent. A preexec_fn would need a true fork, in whose handler
# gRPC 1.51 can wait for ever.
_WITH_PARENT = [sys.executable, "-IS", "-c", """
import ctypes, os, signal, sys
PR_SET_PDEATHSIG = 1
ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
for ignored in signal.SIGPIPE, signal.SIGXFSZ:
    signal.signal(ignored, signal.SIG_DFL)
os.execvp(sys.argv[1], sys.argv[1:])
"""]


class Program:
    """A program in the background, with all that it prints in `log`."""

    def __init__(self, *command, pass_fds=()):
        self._folder = tempfile.TemporaryDirectory()
        self._log = Path(self._folder.name) / "log"
        with self._log.open("w") as log:
            self.process = subprocess.Popen([*_WITH_PARENT, *map(str, command)], stdout=log, stderr=log,
                                            pass_fds=pass_fds)

    @property
    def log(self):
        return self._log.read_text()

    def wait_for(self, condition):
        name = self.process.args[len(_WITH_PARENT)]
        eventually(lambda: condition() or self.process.poll() is not None, name)
        if not (answer := condition()):
            raise AssertionError(f"{name} exited: {self.log}")
        return answer

    def freeze(self):
        self.process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, self.process.pid, os.WSTOPPED)

    def thaw(self):
        self.process.send_signal(signal.SIGCONT)

    def kill(self):
        self.process.kill()
        self.process.wait()
        self._folder.cleanup()


class Daemon(Program):
    def __init__(self, *arguments, listen="127.0.0.1:0", backend="cpu", device_memory="768MiB"):
        self._arguments, self._device = arguments, {"backend": backend, "device_memory": device_memory}
        with tempfile.TemporaryDirectory() as folder:
            ports = Path(folder) / "ports"
            super().__init__(BIN / "splatd", "--backend", backend, "--device-memory", device_memory,
                             "--listen", listen, "--port-file", ports, *arguments)
            self.address = self.wait_for(lambda: ports.exists() and ports.read_text().split())[0]

    def stats(self, *flags):
        return json.loads(splatctl("stats", "--json", "--server", self.address, *flags).stdout)

    def restart(self):
        self.kill()
        self.__init__(*self._arguments, listen=self.address, **self._device)


class Viewer(Program):
    def __init__(self, daemon, *arguments, listen="127.0.0.1:0"):
        super().__init__(BIN / "splatctl", "view", "--server", daemon.address, "--listen", listen,
                         *arguments)
        self.url, self.address = self.wait_for(lambda: re.search(r"http://(\S+)/", self.log)).group(0, 1)


def link_config(folder, tokens=""):
    """The lines of a config in `folder` that makes links, with the files `admin` and `key` beside it."""
    (folder / "admin").write_text(ADMIN_TOKEN)
    (folder / "key").write_text(LINK_KEY)
    return f'auth {{ tokens {{ file: "admin" admin: true }} {tokens} link_key_file: "key" }}\n'


def sign_link(scene, expires):
    """As docs/api.md says that another server can."""
    def encode(data):
        return base64.urlsafe_b64encode(data).decode().rstrip("=")
    claim = f"link.{encode(scene.encode())}.{int(expires)}"
    return f"{claim}.{encode(hmac.digest(LINK_KEY.encode(), claim.encode(), 'sha256'))}"


class FolderTest(unittest.TestCase):
    """Has a fresh `folder` for each test."""

    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def start(self, program):
        self.addCleanup(program.kill)
        return program


class SceneTest(FolderTest):
    """Has a small town as `town`."""

    @classmethod
    def setUpClass(cls):
        cls.town = Path(cls.enterClassContext(tempfile.TemporaryDirectory())) / "town.gsh"
        splatctl("synth", "-o", cls.town, "--splats", 20_000)

    def serve(self, config=""):
        """The town, with these lines as the config file."""
        (self.folder / "config.txtpb").write_text(config)
        return self.start(Daemon(self.town, "--config", self.folder / "config.txtpb"))

    def token_config(self, token):
        (self.folder / "token").write_text(token + "\n")
        return 'auth { tokens { file: "token" } }\n'


class ObjectsTest(FolderTest):
    """Has the room, a crate and a ball as `scenes`, in the folder `files`."""

    @classmethod
    def setUpClass(cls):
        cls.files = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        cls.scenes = [cls.files / f"{name}.gsh" for name in ("room", "crate", "ball")]
        splatctl("build", write_room(cls.files / "room.ply"), "-o", cls.scenes[0])
        for scene in cls.scenes[1:]:
            splatctl("synth", "--kind", scene.stem, "--splats", 10_000, "-o", scene)
