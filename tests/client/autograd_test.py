"""splatd.autograd and its example. It skips unless this Python has PyTorch."""

import importlib.util
import os
import re
import subprocess
import sys
import unittest

import numpy as np

from support import PATIENCE_SECONDS, ROOT, Daemon, ObjectsTest

if importlib.util.find_spec("torch") is None:
    print("Skipped: this Python has no PyTorch.")
    sys.exit(77)

sys.path.insert(0, str(ROOT / "client/python"))
import torch  # noqa: E402

import splatd  # noqa: E402
from splatd.autograd import render, rotation_matrix  # noqa: E402

CAMERA = splatd.Camera.look_at((-1.5, -1.4, -1), (2.5, -0.6, 2), (0, -1, 0), 128, 96)
CRATE = splatd.Object("crate", position=(0.3, -0.9, 0.4), scale=0.6)


class AutogradTest(ObjectsTest):
    def setUp(self):
        super().setUp()
        self.daemon = self.start(Daemon(*self.scenes))
        self.client = self.enterContext(splatd.Client(self.daemon.address))

    def test_every_tensor_of_a_batch_gets_the_gradient_of_finite_differences(self):
        def draw(shift, turn, move, spin, growth):
            return render(
                self.client, CAMERA, scene="room", objects=[CRATE], samples=2,
                position=torch.tensor(CAMERA.position) + shift,
                rotation=rotation_matrix(turn) @ torch.tensor(CAMERA.rotation),
                object_positions=torch.tensor([CRATE.position]) + move,
                object_rotations=rotation_matrix(4 * spin + 0.3), object_scales=CRATE.scale + growth)

        shapes = [(2, 3), (3,), (1, 3), (1, 3), (1,)]
        zeros = [torch.zeros(shape, dtype=torch.float64) for shape in shapes]
        for index, zero in enumerate(zeros):
            def with_input(value):
                return draw(*zeros[:index], value, *zeros[index + 1:])

            def loss(value):
                pictures = with_input(value)
                return (pictures.color - target.color).square().sum() + (pictures.alpha - target.alpha).sum()

            target = with_input(zero + 0.03)
            given = zero.clone().requires_grad_()
            loss(given).backward()
            steps = 0.005 * torch.eye(zero.numel(), dtype=torch.float64).reshape(-1, *zero.shape)
            truth = np.array([(loss(step) - loss(-step)).item() / 0.01 for step in steps])
            error = np.linalg.norm(given.grad.numpy().ravel() - truth) / np.linalg.norm(truth)
            self.assertLess(error, 0.3, (index, given.grad, truth))

    def test_without_tensors_it_is_the_plain_picture(self):
        pictures = render(self.client, CAMERA, scene="room")
        plain = self.client.render(CAMERA, scene="room", depth=True)
        np.testing.assert_allclose(pictures.color.numpy() * 255, plain.color, atol=1e-3)
        np.testing.assert_array_equal(pictures.depth.numpy(), plain.depth)
        with self.assertRaisesRegex(ValueError, "object_positions must have the shape"):
            render(self.client, CAMERA, objects=[CRATE], object_positions=torch.zeros(3))

    def test_the_example_recovers_the_crates_pose(self):
        printed = subprocess.run(
            [sys.executable, "-B", ROOT / "client/examples/fit_object.py", "--server", self.daemon.address,
             "--scene", "room"], env={**os.environ, "PYTHONPATH": str(ROOT / "client/python")}, text=True,
            stdout=subprocess.PIPE, timeout=PATIENCE_SECONDS, check=True).stdout
        metres, degrees = map(float, re.findall(r"(\S+) m and (\S+) degrees", printed)[-1])
        self.assertLess(metres, 0.01, printed)
        self.assertLess(degrees, 1, printed)


if __name__ == "__main__":
    unittest.main()
