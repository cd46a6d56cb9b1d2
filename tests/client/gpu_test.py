"""The Python package's tensors from a CUDA daemon, against the same views over gRPC.

It needs a GPU, PyTorch and $SPLATD_TEST_GPU, and no program but those in $SPLATD_BIN.
"""

import os
import subprocess
import sys
import unittest

import numpy as np

if not os.environ.get("SPLATD_TEST_GPU"):
    print("Skipped: SPLATD_TEST_GPU is not set.")
    sys.exit(77)

import torch  # noqa: E402

from support import ROOT, Daemon, ObjectsTest, eventually  # noqa: E402

sys.path.insert(0, str(ROOT / "client/python"))
import splatd  # noqa: E402

CAMERA = splatd.Camera(161, 99, 100, 100, 80, 50)
OBJECTS = [splatd.Object("crate", 7, scale=0.5), splatd.Object("ball", 9)]
CHANNELS = {"color": torch.uint8, "alpha": torch.uint8, "depth": torch.float32, "range": torch.float32,
            "ids": torch.uint32}
CYCLES_OF_HALF_A_SECOND = 10**9


def step(number, views=7):
    random = np.random.default_rng(number)
    return {"positions": (0, -1.3, -2) + random.uniform(-0.2, 0.2, (views, 3)),
            "object_positions": [(-0.8, -1.3, 0), (0.8, -1.3, 0)] + random.uniform(-0.2, 0.2, (views, 2, 3))}


class GpuTest(ObjectsTest):
    def setUp(self):
        super().setUp()
        self.daemon = self.start(Daemon(*self.scenes, "--shared-memory", self.folder / "rings",
                                        "--host-memory", "4GiB", backend="cuda", device_memory="4GiB"))
        self.client = self.enterContext(splatd.Client(self.daemon.address))

    def renderer(self, memory, camera=CAMERA, **options):
        return self.client.batch_renderer(camera, scene="room", objects=OBJECTS, memory=memory,
                                          **dict.fromkeys(CHANNELS, True), **options)

    def over_grpc(self, arrays, camera=CAMERA):
        batch = self.renderer("grpc", camera).render(**arrays)
        self.assertEqual((batch.settings.backend, set(np.unique(batch.ids))), ("cuda", {0, 7, 9}))
        return batch

    def assert_shows(self, color, number):
        np.testing.assert_array_equal(color.cpu().numpy(), self.over_grpc(step(number)).color)

    def test_tensors_equal_the_same_views_over_grpc(self):
        for camera, views in (CAMERA, 7), (CAMERA.resized(640, 480), 12), (CAMERA.resized(128, 128), 256):
            expected = self.over_grpc(step(0, views), camera)
            for memory, device in ("gpu", "cuda"), ("host", "cpu"):
                with self.renderer(memory, camera, slots=1) as renderer:
                    batch = renderer.render(**step(0, views))
                for name, dtype in CHANNELS.items():
                    with self.subTest(views=views, memory=memory, channel=name):
                        tensor = torch.from_dlpack(getattr(batch, name))
                        self.assertEqual((tensor.device.type, tensor.dtype), (device, dtype))
                        self.assertTrue(tensor.is_contiguous())
                        np.testing.assert_array_equal(tensor.cpu().numpy(), getattr(expected, name))

    def test_there_is_no_copy(self):
        depth = self.renderer("gpu").render(**step(0)).depth
        allocated = torch.cuda.memory_allocated()
        tensor = torch.from_dlpack(depth)
        self.assertEqual(torch.cuda.memory_allocated(), allocated)
        self.assertEqual(torch.as_tensor(depth, device=tensor.device).data_ptr(), tensor.data_ptr())
        tensor *= 2
        np.testing.assert_array_equal(depth.numpy(), 2 * self.over_grpc(step(0)).depth)

    def test_a_tensor_keeps_its_slot_and_outlives_the_daemon(self):
        renderer = self.renderer("gpu")
        kept = torch.from_dlpack(renderer.render(**step(0)).color)[:]
        renderer.submit(**step(1))
        for number in range(1, 8):
            renderer.submit(**step(number + 1))
            self.assert_shows(torch.from_dlpack(renderer.take().color), number)
        renderer.close()
        self.daemon.restart()
        self.client = self.enterContext(splatd.Client(self.daemon.address))
        self.assert_shows(kept, 0)

    def test_queued_reads_finish_before_a_slot_is_drawn_over_or_unmapped(self):
        renderer, stream = self.renderer("gpu", slots=1), torch.cuda.Stream()
        for number, then in enumerate([lambda: renderer.render(**step(9)), renderer.close]):
            with torch.cuda.stream(stream):
                color = torch.from_dlpack(renderer.render(**step(number)).color)
                copy = torch.empty_like(color)
                torch.cuda._sleep(CYCLES_OF_HALF_A_SECOND)
                copy.copy_(color)
            del color
            then()
            self.assertTrue(stream.query())
            self.assert_shows(copy, number)

    def test_a_program_without_pytorch_may_exit_with_slots_in_use(self):
        program = ("import splatd, sys\n"
                   "renderer = splatd.Client(sys.argv[1]).batch_renderer(\n"
                   "    splatd.Camera(8, 8, 8, 8, 4, 4, (0, -1, 0)), scene='room', memory='gpu')\n"
                   "color = renderer.render().color\n"
                   "capsule = color.__dlpack__()\n"
                   "print(color.numpy().any(), 'torch' in sys.modules)\n")
        result = subprocess.run([sys.executable, "-Bc", program, self.daemon.address],
                                cwd=ROOT / "client/python", capture_output=True, text=True)
        self.assertEqual((result.returncode, result.stdout), (0, "True False\n"), result.stderr)
        eventually(lambda: self.daemon.stats()["shared"]["rings"] == 0, "the ring to end")


if __name__ == "__main__":
    unittest.main()
