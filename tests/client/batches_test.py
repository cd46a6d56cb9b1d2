"""The Python package's batches of arrays, over gRPC and in host memory. gpu_test.py has the GPU's."""

import ctypes
import dataclasses
import gc
import subprocess
import sys
import unittest
import weakref
from pathlib import Path

import numpy as np

from support import ROOT, Daemon, ObjectsTest, eventually

sys.path.insert(0, str(ROOT / "client/python"))
import splatd  # noqa: E402
from splatd._arrays import Extent  # noqa: E402

CAMERA = splatd.Camera(67, 41, 40, 40, 33, 20, (0, -1.3, -2))
OBJECTS = [splatd.Object("crate", 7, (-0.8, -1.3, 0), scale=0.5), splatd.Object("ball", 9, (0.8, -1.3, 0))]
CHANNELS = {"color": (np.uint8, 3), "alpha": (np.uint8, 1), "depth": (np.float32, 1),
            "range": (np.float32, 1), "ids": (np.uint32, 1)}
EVERY_CHANNEL = {name: True for name in CHANNELS if name != "color"}


def turns(angles):
    """About Y."""
    c, s, zero = np.cos(angles), np.sin(angles), np.zeros_like(angles)
    return np.stack([c, zero, s, zero, zero + 1, zero, -s, zero, c], -1).reshape(*np.shape(angles), 3, 3)


def step(number, views=2):
    """Camera positions that differ from those of every other step."""
    return [(0.1 * number, -1.3, -2 + 0.1 * view) for view in range(views)]


def mapped_rings():
    return Path("/proc/self/maps").read_text().count("/memfd:")


class AnyMemory:
    """What holds however the results travel."""

    memory = None

    def setUp(self):
        super().setUp()
        self.daemon = self.start(Daemon(*self.scenes, "--shared-memory", self.folder / "rings"))
        self.client = self.enterContext(splatd.Client(self.daemon.address, retry_for=60))

    def renderer(self, **options):
        return self.client.batch_renderer(
            CAMERA, **{"scene": "room", "objects": OBJECTS, "memory": self.memory, **options})

    def assert_shows(self, color, positions):
        cameras = [dataclasses.replace(CAMERA, position=position) for position in positions]
        pictures = self.client.render_many(cameras, scene="room", objects=OBJECTS)
        np.testing.assert_array_equal(color, [picture.color for picture in pictures])

    def test_each_view_equals_the_same_view_alone_in_every_channel(self):
        random, views = np.random.default_rng(1), 5
        arrays = {
            "positions": CAMERA.position + random.uniform(-0.2, 0.2, (views, 3)).astype(np.float32),
            "rotations": np.asfortranarray(turns(random.uniform(-0.1, 0.1, views))),
            "intrinsics": random.integers(-3, 3, (views, 4)) + (40, 40, 33, 20),
            "object_positions": [one.position for one in OBJECTS] + random.uniform(-0.2, 0.2, (views, 2, 3)),
            "object_rotations": turns(random.uniform(0, 6, (views, 2))),
            "object_scales": random.uniform(0.4, 0.8, (views, 2)).astype(">f8")}
        shared = {"cut_outs": [splatd.CutOut((0, -1.3, 2.5), (1, 1, 1))], "background": (0, 1, 0), "tau": 0.7,
                  **EVERY_CHANNEL}
        batch = self.renderer(**shared).render(**arrays)
        for name, (dtype, values) in CHANNELS.items():
            array = getattr(batch, name)
            self.assertEqual((array.dtype, array.shape), (dtype, (views, 41, 67, values)))
        for view, (position, rotation, lens, *poses) in enumerate(zip(*arrays.values())):
            objects = [splatd.Object(one.scene, one.id, *pose) for one, *pose in zip(OBJECTS, *poses)]
            alone = self.client.render(splatd.Camera(67, 41, *lens, position, rotation), scene="room",
                                       objects=objects, **shared)
            self.assertEqual(set(np.unique(alone.ids)), {0, 7, 9})
            self.assertEqual(batch.splats_in_view[view], alone.report.splats_in_view)
            self.assertEqual(batch.settings, alone.report.settings)
            for name in CHANNELS:
                np.testing.assert_array_equal(getattr(batch, name)[view].squeeze(), getattr(alone, name))

    def test_an_array_without_its_first_axis_is_for_every_view(self):
        renderer, places = self.renderer(), [(0.5, -1, 0), (-0.5, -1, 0)]
        np.testing.assert_array_equal(renderer.render(step(0), object_positions=places).color,
                                      renderer.render(step(0), object_positions=[places] * 2).color)
        self.assert_shows(renderer.render().color, [CAMERA.position])

    def test_only_the_channels_asked_for_come(self):
        batch = self.renderer(color=False, depth=True).render()
        self.assertEqual([name for name in CHANNELS if getattr(batch, name) is not None], ["depth"])

    def test_batches_are_taken_in_the_order_submitted_and_may_grow(self):
        renderer, steps = self.renderer(), [step(number, views) for number, views in enumerate([1, 1, 4, 2])]
        renderer.submit(steps[0])
        for taken, submitted in zip(steps, steps[1:]):
            renderer.submit(submitted)
            self.assert_shows(renderer.take().color, taken)
        with self.assertRaisesRegex(ValueError, "take the batches"):
            renderer.render()
        self.assert_shows(renderer.take().color, steps[-1])
        with self.assertRaisesRegex(ValueError, "call submit"):
            renderer.take()

    def test_a_bad_batch_fails_alone(self):
        renderer = self.renderer()
        renderer.submit(step(0))
        renderer.submit(step(1), object_scales=[[1, 1], [1, 0]])
        renderer.submit(step(2))
        self.assert_shows(renderer.take().color, step(0))
        with self.assertRaisesRegex(splatd.Error, r"INVALID_ARGUMENT.*objects\[1\].*scale"):
            renderer.take()
        self.assert_shows(renderer.take().color, step(2))

    def test_carries_on_after_a_restart(self):
        renderer = self.renderer()
        before = renderer.render(step(0))
        self.daemon.freeze()
        renderer.submit(step(1))
        self.daemon.restart()
        self.assert_shows(renderer.take().color, step(1))
        self.assert_shows(before.color, step(0))

    def test_mistakes_are_named_and_cost_nothing(self):
        renderer = self.renderer()
        for text, arrays in ((r"positions must have the shape \(views, 3\).* not \(3, 2\)",
                              {"positions": np.zeros((3, 2))}),
                             (r"positions .* not \(0, 3\)", {"positions": np.zeros((0, 3))}),
                             (r"object_rotations .* \(views, 2, 3, 3\)", {"object_rotations": np.eye(3)}),
                             ("intrinsics must be an array of numbers", {"intrinsics": "wide"}),
                             ("split it", {"object_rotations": np.zeros((30_000, 2, 3, 3))}),
                             ("object_scales has 3 views, but positions has 2",
                              {"positions": step(0), "object_scales": np.ones((3, 2))})):
            with self.subTest(text), self.assertRaisesRegex(ValueError, text):
                renderer.submit(**arrays)
        self.assert_shows(renderer.render(step(1)).color, step(1))
        for text, options in (("'disk'", {"memory": "disk"}), ("slots", {"slots": 0}),
                              ("another channel", {"color": False})):
            with self.subTest(text), self.assertRaisesRegex(ValueError, text):
                self.renderer(**options)
        with self.assertRaisesRegex(ValueError, "rolling shutter"):
            self.client.batch_renderer(CAMERA.at(CAMERA, CAMERA), memory=self.memory).render(step(0))
        self.client.close()
        with self.assertRaisesRegex(ValueError, "closed"):
            renderer.render()


class GrpcTest(AnyMemory, ObjectsTest):
    memory = "grpc"

    def test_a_view_of_many_messages_and_its_normals(self):
        camera = CAMERA.resized(1340, 820)
        batch = self.client.batch_renderer(camera, scene="room", normals=True).render()
        alone = self.client.render(camera, scene="room", normals=True)
        np.testing.assert_array_equal(batch.color, [alone.color])
        np.testing.assert_array_equal(batch.normals, [alone.normals])


class HostMemoryTest(AnyMemory, ObjectsTest):
    memory = "host"

    def rings(self):
        return self.daemon.stats()["shared"]["rings"]

    def test_whatever_refers_to_a_slot_keeps_it(self):
        renderer = self.renderer(slots=4)
        kept = [renderer.render(step(0)).color[::-1][::-1], np.from_dlpack(renderer.render(step(1)).color),
                memoryview(renderer.render(step(2)).color)]
        addresses = {renderer.render(step(number)).color.ctypes.data for number in range(3, 8)}
        self.assertEqual(len(addresses), 1)
        for number, color in enumerate(kept):
            self.assert_shows(color, step(number))

    def test_dlpack_makes_no_copy(self):
        depth = self.renderer(depth=True).render().depth
        self.assertTrue(np.shares_memory(np.from_dlpack(depth), depth))

    def test_holding_every_slot_is_an_error_until_one_is_dropped(self):
        renderer = self.renderer(slots=2)
        cycle = [renderer.render(step(0)).color]
        cycle.append(cycle)
        renderer.submit(step(1))
        with self.assertRaisesRegex(splatd.Error, "all 2 slots are in use: 1 for batches .* 1 for arrays"):
            renderer.submit(step(2))
        gc.disable()
        self.addCleanup(gc.enable)
        del cycle
        renderer.submit(step(3))
        self.assert_shows(renderer.take().color, step(1))
        self.assert_shows(renderer.take().color, step(3))

    def test_an_array_outlives_its_renderer_and_the_mapping_goes_with_it(self):
        gc.collect()
        before, renderer = mapped_rings(), self.renderer()
        color = renderer.render(step(0)).color
        self.assertEqual(self.rings(), 1)
        del renderer
        eventually(lambda: self.rings() == 0, "the ring to end")
        self.renderer().render(step(1))
        self.assert_shows(color, step(0))
        self.assertEqual(mapped_rings(), before + 1)
        del color
        self.assertEqual(mapped_rings(), before)

    def test_a_program_may_exit_or_die_with_slots_in_use(self):
        program = ("import os, splatd, sys\n"
                   "renderer = splatd.Client(sys.argv[1]).batch_renderer(\n"
                   "    splatd.Camera(8, 8, 8, 8, 4, 4), scene='room', memory='host')\n"
                   "batch = renderer.render()\n"
                   "renderer.submit()\n")
        for ending, status in ("", 0), ("os.kill(os.getpid(), 9)", -9):
            result = subprocess.run([sys.executable, "-Bc", program + ending, self.daemon.address],
                                    cwd=ROOT / "client/python", capture_output=True, text=True)
            self.assertEqual((result.returncode, result.stderr), (status, ""))
            eventually(lambda: self.rings() == 0, "the ring to end")

    def test_what_the_daemon_cannot_share_is_named(self):
        with self.assertRaisesRegex(ValueError, "normals"):
            self.renderer(normals=True)
        with self.assertRaisesRegex(splatd.Error, "FAILED_PRECONDITION"):
            self.renderer(memory="gpu").render()
        (self.folder / "rings").unlink()
        with self.assertRaisesRegex(splatd.Error, "cannot use the server's socket .*/rings"):
            self.renderer().render()
        self.client = self.enterContext(splatd.Client(self.start(Daemon(*self.scenes)).address))
        with self.assertRaisesRegex(splatd.Error, "FAILED_PRECONDITION.*shared.memory"):
            self.renderer().render()


class DLTensor(ctypes.Structure):
    _fields_ = [("data", ctypes.c_void_p), ("device", ctypes.c_int32 * 2), ("ndim", ctypes.c_int32),
                ("code", ctypes.c_uint8), ("bits", ctypes.c_uint8), ("lanes", ctypes.c_uint16),
                ("shape", ctypes.POINTER(ctypes.c_int64)), ("strides", ctypes.POINTER(ctypes.c_int64)),
                ("byte_offset", ctypes.c_uint64)]


class DLManagedTensorVersioned(ctypes.Structure):
    _fields_ = [("version", ctypes.c_uint32 * 2), ("manager_ctx", ctypes.c_void_p),
                ("deleter", ctypes.c_void_p), ("flags", ctypes.c_uint64), ("dl_tensor", DLTensor)]


def tensor_in(capsule):
    pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi))
    if "dltensor_versioned" in repr(capsule):
        return DLManagedTensorVersioned.from_address(pointer(capsule, b"dltensor_versioned")).dl_tensor
    return DLTensor.from_address(pointer(capsule, b"dltensor"))


class FakeGpu:
    ordinal = 3
    copy_to_host = staticmethod(ctypes.memmove)


class GpuArrayTest(unittest.TestCase):
    def test_a_capsule_describes_the_array_without_reading_it_and_keeps_its_slot(self):
        unmapped = 0x100
        for options in {}, {"stream": 1, "max_version": (1, 3), "dl_device": (2, 3), "copy": False}:
            lease = FakeGpu()
            array = splatd.GpuArray(FakeGpu(), Extent(lease, unmapped, (5, 4, 2, 1), "<u4"))
            self.assertEqual(array.__dlpack_device__(), (2, 3))
            capsule, lease = array.__dlpack__(**options), weakref.ref(lease)
            del array
            tensor = tensor_in(capsule)
            self.assertEqual((tensor.data, tensor.byte_offset, tensor.device[:]), (unmapped, 0, [2, 3]))
            self.assertEqual((tensor.code, tensor.bits, tensor.lanes), (1, 32, 1))
            self.assertEqual(tensor.shape[:tensor.ndim], [5, 4, 2, 1])
            self.assertIsNotNone(lease())
            del capsule
            self.assertIsNone(lease())

    def test_it_reaches_the_host_only_as_a_copy_that_was_asked_for(self):
        values = np.arange(6, dtype=np.float32).reshape(2, 3)
        array = splatd.GpuArray(FakeGpu(), Extent(values, values.ctypes.data, (2, 3), "<f4"))
        np.testing.assert_array_equal(array.numpy(), values)
        capsule = array.__dlpack__(dl_device=(1, 0))
        self.assertEqual(tensor_in(capsule).device[:], [1, 0])
        self.assertNotEqual(tensor_in(capsule).data, values.ctypes.data)
        with self.assertRaisesRegex(TypeError, "on the GPU"):
            np.asarray(array)
        for options in {"dl_device": (1, 0), "copy": False}, {"dl_device": (2, 0)}, {"copy": True}:
            with self.assertRaises(BufferError):
                array.__dlpack__(**options)


if __name__ == "__main__":
    unittest.main()
