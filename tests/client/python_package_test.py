"""The Python package, as pip installs it, against a real daemon."""

import dataclasses
import importlib
import json
import os
import re
import subprocess
import sys
import tempfile
import threading
import time
import unittest
from pathlib import Path

import numpy as np

from support import ROOT, SceneTest, make_certificate, pip_install, psnr, read_picture, splatctl

splatd = None
site_packages = None


def setUpModule():
    global splatd, site_packages
    folder = Path(unittest.enterModuleContext(tempfile.TemporaryDirectory()))
    site_packages = folder / "site"
    pip_install(ROOT / "client/python", site_packages)
    sys.path.insert(0, str(site_packages))
    splatd = importlib.import_module("splatd")


class PackageTest(SceneTest):
    def connect(self, config="", **options):
        self.daemon = self.serve(config)
        self.client = self.enterContext(splatd.Client(self.daemon.address, **options))
        (self.scene,) = self.client.scenes()
        self.camera = self.scene.home.resized(160, 90)

    def moved(self, step):
        extent = np.subtract(self.scene.bulk[1], self.scene.bulk[0])
        return dataclasses.replace(self.camera, position=self.camera.position + step * extent / 50)

    def assert_fails(self, code, text, call):
        with self.assertRaisesRegex(splatd.Error, text) as caught:
            call()
        self.assertEqual(caught.exception.code, code)

    def test_is_installed_with_its_types(self):
        for name in "py.typed", "v1/render_pb2.pyi":
            self.assertTrue((site_packages / "splatd" / name).exists(), name)

    def test_the_examples_in_the_docs_run(self):
        daemon = self.serve()
        examples = re.findall(r"```python\n(.*?)```", (ROOT / "docs/clients.md").read_text(), re.S)
        program = "".join(examples).replace("127.0.0.1:50051", daemon.address)
        subprocess.run([sys.executable, "-c", program], cwd=self.folder, check=True,
                       stdout=subprocess.DEVNULL, env={"PYTHONPATH": str(site_packages)})
        self.assertGreater(read_picture(self.folder / "town.png").std(), 10)

    def test_lists_what_splatctl_does(self):
        self.connect()
        info = json.loads(splatctl("info", self.town, "--json").stdout)
        self.assertEqual((self.scene.name, self.scene.splats), ("town", info["splats"]))

    def test_every_channel_equals_the_files_of_splatctl(self):
        self.connect()
        splatctl("render", "--server", self.daemon.address, "-o", self.folder, "--size", "160x90",
                 "--channels", "color,alpha,depth,normals")
        picture = self.client.render(self.camera, alpha=True, depth=True, normals=True)
        self.assertGreater(picture.color.std(), 10)
        self.assertEqual((picture.depth.dtype, picture.depth.shape), (np.float32, (90, 160)))
        np.testing.assert_array_equal(picture.color, read_picture(self.folder / "home.png"))
        np.testing.assert_array_equal(picture.alpha, read_picture(self.folder / "alpha/home.png")[..., 0])
        np.testing.assert_array_equal(picture.depth, np.load(self.folder / "depth/home.npy"))
        np.testing.assert_array_equal(picture.normals, np.load(self.folder / "normals/home.npy"))

    def test_a_picture_of_many_messages_is_the_same_in_every_encoding(self):
        self.connect()
        camera = self.camera.resized(1921, 1081)
        raw = self.client.render(camera)
        self.assertIsNone(raw.depth)
        np.testing.assert_array_equal(self.client.render(camera, encoding="png").color, raw.color)
        self.assertGreater(psnr(self.client.render(camera, encoding="jpeg").color, raw.color), 33)

    def test_a_batch_past_the_limit_is_split_and_keeps_its_order(self):
        self.connect("limits { batch_views: 2 }")
        pictures = self.client.render_many(self.camera.resized(20 + i, 9) for i in range(5))
        self.assertEqual([picture.color.shape[1] for picture in pictures], [20, 21, 22, 23, 24])

    def test_a_batch_carries_on_after_a_restart(self):
        self.connect(retry_for=60)
        cameras = [self.camera.resized(1280 + i, 720) for i in range(12)]
        pictures = self.client.render_many(cameras)
        widths = [next(pictures).color.shape[1]]
        self.daemon.restart()
        widths += [picture.color.shape[1] for picture in pictures]
        self.assertEqual(widths, [camera.width for camera in cameras])

    def test_look_at_puts_its_target_in_the_middle_and_up_at_the_top(self):
        self.connect()
        # At an edge the two cameras could see different surfaces, so the target is far from any.
        depths = self.client.render(self.camera, tau=0, depth=True).depth[55:]
        around = np.lib.stride_tricks.sliding_window_view(depths, (5, 5))
        evenness = around.min((2, 3)) / around.max((2, 3)).clip(1e-9)
        row, column = map(int, np.unravel_index(evenness.argmax(), evenness.shape))
        target = self.client.pick(self.camera, column + 2, row + 57, tau=0)
        camera = splatd.Camera.look_at(self.camera.position, target, self.scene.up, 161, 91)
        distance = np.linalg.norm(np.subtract(target, camera.position))
        np.testing.assert_allclose(camera.position + camera.rotation[:, 2] * distance, target, atol=1e-6)
        depth = self.client.render(camera, tau=0, depth=True).depth
        self.assertAlmostEqual(depth[45, 80] / distance, 1, delta=0.05)
        self.assertLess(camera.rotation[:, 1] @ self.scene.up, 0)
        away = splatd.Camera.look_at((0, 0, 1e7), (0, 0, 2e7), (0, 1, 0), 16, 16)
        self.assertIsNone(self.client.pick(away, 8, 8))

    def test_look_at_straight_down_is_the_limit_of_tilting_down(self):
        for up, ahead in ((0, -1, 0), (0, 0, 1e-6)), ((0, 0, 2), (0, 1e-6, 0)):
            np.testing.assert_allclose(splatd.Camera.look_at(up, (0, 0, 0), up).rotation,
                                       splatd.Camera.look_at(up, ahead, up).rotation, atol=1e-5)

    def test_a_near_plane_empties_a_view_which_says_so_once(self):
        self.connect()
        with self.assertLogs("splatd") as logs:
            pictures = list(self.client.render_many([self.camera] * 2, near=1e6))
        self.assertEqual(len(logs.output), 1)
        self.assertIn("near plane", pictures[1].report.empty_reason)
        with self.client.watch(near=1e6) as watch:
            watch.move(self.camera)
            self.assertFalse(watch.converged().color.any())
            watch.move(self.camera, near=1)
            self.assertTrue(watch.converged().color.any())

    def test_errors_name_their_cause(self):
        self.connect(retry_for=0)
        self.assert_fails("NOT_FOUND", "nowhere", lambda: self.client.render(self.camera, scene="nowhere"))
        blind = dataclasses.replace(self.camera, fx=0)
        self.assert_fails("INVALID_ARGUMENT", "f", lambda: self.client.render(blind))
        with self.client.watch("nowhere") as watch:
            watch.move(self.camera)
            self.assert_fails("NOT_FOUND", "nowhere", watch.converged)
        with self.assertRaisesRegex(ValueError, r"\(4, 4\)"):
            self.client.render(dataclasses.replace(self.camera, rotation=np.eye(4)))
        with self.assertRaisesRegex(ValueError, "gif"):
            self.client.render(self.camera, encoding="gif")
        self.daemon.kill()
        self.assert_fails("UNAVAILABLE", self.daemon.address, self.client.scenes)

    def test_a_token_may_come_straight_from_its_file(self):
        token = "a-token-for-the-python-test"
        self.connect(self.token_config(token), token=f"\ufeff{token}\r\n")
        with splatd.Client(self.daemon.address) as stranger:
            self.assert_fails("UNAUTHENTICATED", "token", stranger.scenes)
        with self.assertRaisesRegex(ValueError, "^a token is one line of ASCII$"):
            splatd.Client(self.daemon.address, token=f"{token}\n{token}")

    def test_tls(self):
        certificate, key = make_certificate(self.folder)
        self.connect(f'tls {{ certificate_file: "{certificate}" key_file: "{key}" }}',
                     ca_file=certificate, server_name="localhost")
        self.assertEqual(self.scene.name, "town")

    def test_watch_converges_to_the_exact_picture_of_the_newest_pose(self):
        self.connect()
        with self.client.watch() as watch:
            for step in range(5):
                number = watch.move(self.moved(step))
            frame = watch.converged()
            self.assertEqual(frame.pose_number, number)
            self.assertGreater(psnr(frame.color, self.client.render(self.moved(4)).color), 45)
            self.assertIs(watch.converged(), frame)

    def test_changed_tiles_keep_the_picture_right(self):
        self.connect()
        # From far away the town fills few tiles, and most of the picture stays the same.
        camera = dataclasses.replace(self.camera.resized(333, 201), fx=40, fy=40)
        with self.client.watch(encoding="raw", fixed_quality=True) as watch:
            watch.move(camera)
            watch.converged()
            for shift in 7, 40, 150:
                shifted = dataclasses.replace(camera, cx=camera.cx + shift)
                number = watch.move(shifted)
                first = next(frame for frame in watch if frame.pose_number == number)
                self.assertGreater(psnr(first.color, self.client.render(shifted).color), 45)

    @unittest.skipIf(os.environ.get("BUILT_WITHOUT_VIDEO"), "built without video")
    def test_video_is_decoded_at_once_at_any_size(self):
        self.connect()
        with self.client.watch(video=True, fixed_quality=True) as watch:
            for camera in self.camera.resized(333, 201), self.camera.resized(320, 180):
                watch.move(camera)
                watch.converged()
                shifted = dataclasses.replace(camera, cx=camera.cx + 7)
                watch.move(shifted)
                frame = watch.current()
                self.assertGreater(frame.report.video_quantizer, 0)
                exact = self.client.render(shifted).color
                self.assertGreater(psnr(frame.color, exact), 28)
                self.assertGreater(psnr(watch.converged().color, exact), 45)

    def test_watch_resumes_after_a_restart(self):
        self.connect(retry_for=60)
        with self.client.watch() as watch:
            watch.move(self.camera)
            watch.converged()
            self.daemon.restart()
            watch.move(self.moved(3))
            self.assertGreater(psnr(watch.converged().color, self.client.render(self.moved(3)).color), 45)

    def test_another_thread_may_close_a_waiting_watch(self):
        self.connect()
        watch = self.client.watch()
        watch.move(self.camera)
        watch.converged()
        threading.Timer(0.1, watch.close).start()
        self.assertEqual(list(watch), [])

    def test_closing_the_client_ends_its_watches(self):
        self.connect()
        watch = self.client.watch()
        watch.move(self.camera)
        watch.converged()
        threading.Timer(0.1, self.client.close).start()
        self.assertEqual(list(watch), [])

    def test_a_watch_that_is_dropped_gives_up_its_session(self):
        self.connect("limits { sessions: 1 }", retry_for=60)
        for step in range(3):
            watch = self.client.watch()
            watch.move(self.moved(step))
            self.assertTrue(watch.converged().converged)

    def test_current_passes_over_frames_of_earlier_poses(self):
        self.connect()
        with self.client.watch() as watch:
            for step in range(3):
                number = watch.move(self.moved(step))
                self.assertEqual(watch.current().pose_number, number)
                time.sleep(0.3)  # For its converged frame to queue up.


if __name__ == "__main__":
    unittest.main()
