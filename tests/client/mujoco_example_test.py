"""The example with MuJoCo. It skips unless this Python has that, as one from conda-forge may."""

import importlib.util
import subprocess
import sys
import unittest

import numpy as np

from support import ROOT, Daemon, FolderTest, splatctl


class ExampleTest(FolderTest):
    def test_the_objects_land_on_the_street_in_view_of_the_drone(self):
        scenes = {"town": 500_000, "crate": 5_000, "ball": 5_000, "barrel": 5_000}
        for kind, splats in scenes.items():
            splatctl("synth", "--kind", kind, "--splats", splats, "-o", self.folder / f"{kind}.gsh")
        daemon = self.start(Daemon(*self.folder.glob("*.gsh")))
        printed = subprocess.check_output(
            [sys.executable, "-B", ROOT / "client/examples/mujoco_drop.py", self.folder, "--seconds", "3",
             "--server", daemon.address], env={"PYTHONPATH": str(ROOT / "client/python")}, text=True)
        _, y, z = np.array([line.split(" at ")[1].split(",") for line in printed.splitlines()], float).T
        above_the_street = -y - (4.6 + 0.16 * z)
        np.testing.assert_allclose(np.median(above_the_street), 0.5, atol=0.15)
        self.assertGreater(above_the_street.min(), 0)
        self.assertGreater(len(np.unique(np.load(self.folder / "ids/drone_0089.npy"))), 6)


if __name__ == "__main__":
    if importlib.util.find_spec("mujoco") is None:
        print("Skipped: this Python has no MuJoCo.")
        sys.exit(77)
    unittest.main()
