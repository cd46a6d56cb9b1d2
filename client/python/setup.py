"""Generates the protocol's messages while the package is built."""

import shutil
import subprocess
from pathlib import Path

from setuptools import setup
from setuptools.command.build_py import build_py

PROTO = Path(__file__).resolve().parents[2] / "proto"


class BuildWithMessages(build_py):
    def run(self) -> None:
        if shutil.which("protoc") is None:
            raise SystemExit("Building splatd needs protoc 3.20 or later (protobuf-compiler).")
        super().run()
        outputs = [f"--{kind}_out={self.build_lib}" for kind in ("python", "pyi")]
        subprocess.run(["protoc", f"-I{PROTO}", *outputs, "splatd/v1/render.proto"], check=True)


setup(cmdclass={"build_py": BuildWithMessages})
