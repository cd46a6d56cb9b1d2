"""Objects, cut-outs and ids, through splatctl and the Python package."""

import dataclasses
import json
import os
import re
import subprocess
import sys
import unittest

import numpy as np

from support import ROOT, Daemon, ObjectsTest, look_at, psnr, read_picture, splatctl

sys.path.insert(0, str(ROOT / "client/python"))
import splatd  # noqa: E402

EYE, AHEAD = (0, -1.3, -2), (0, -1.3, 0)
CAMERA = splatd.Camera(160, 100, 100, 100, 80, 50, EYE)
TURN = [[0.8, 0, 0.6], [0, 1, 0], [-0.6, 0, 0.8]]
# The same, as a file and as Python have them. The ball has lost its top, and the far wall a window.
CRATE = {"scene": "crate", "id": 7, "position": [-0.8, -1.3, 0], "rotation": TURN, "scale": 0.5}
BALL = {"scene": "ball", "id": 2**32 - 1, "position": [0.8, -1.3, 0]}
TOP = {"position": [0, -0.5, 0], "size": [2, 0.6, 2]}
WINDOW = {"position": [0, -1.3, 2.5], "size": [0.8, 0.6, 1], "rotation": TURN}
IN_FILE = {"objects": [CRATE, {**BALL, "cut_outs": [TOP]}], "cut_outs": [WINDOW]}
IN_PYTHON = {"objects": [splatd.Object(**CRATE), splatd.Object(**BALL, cut_outs=[splatd.CutOut(**TOP)])],
             "cut_outs": [splatd.CutOut(**WINDOW)]}


def view_with(**keys):
    return look_at(EYE, AHEAD, 160, 100, 100, **keys)


class RoomTest(ObjectsTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        (cls.files / "config.txtpb").write_text("limits { batch_views: 16 }")
        cls.daemon = Daemon(*cls.scenes, "--config", cls.files / "config.txtpb")
        cls.addClassCleanup(cls.daemon.kill)
        cls.client = cls.enterClassContext(splatd.Client(cls.daemon.address))

    def render(self, **options):
        return self.client.render(CAMERA, scene="room", **options)


class PythonTest(RoomTest):
    def test_each_object_has_its_place_size_turn_and_id(self):
        picture = self.render(tau=0, depth=True, ids=True, **IN_PYTHON)
        self.assertEqual((picture.ids.dtype, picture.ids.shape), (np.uint32, (100, 160)))
        self.assertEqual(set(np.unique(picture.ids)), {0, CRATE["id"], BALL["id"]})
        rows, columns = np.nonzero(picture.ids == CRATE["id"])
        points = EYE + picture.depth[rows, columns, None] * np.stack(
            [(columns - 79.5) / 100, (rows - 49.5) / 100, np.ones(len(rows))], -1)
        in_crate = (points - CRATE["position"]) @ TURN / CRATE["scale"]
        self.assertLess(np.percentile(np.abs(np.abs(in_crate).max(1) - 0.5), 80), 0.02)

    def test_cut_outs_hide_parts_of_the_scene_or_of_their_own_object(self):
        whole = self.render(depth=True, ids=True, objects=[splatd.Object(**BALL)])
        cut = self.render(depth=True, ids=True, **IN_PYTHON)
        self.assertEqual((whole.ids[30, 120], cut.ids[30, 120]), (BALL["id"], 0))
        self.assertEqual(cut.ids[60, 120], BALL["id"])
        self.assertGreater(whole.depth[50, 80], 4)
        self.assertEqual(cut.depth[50, 80], 0)
        pane = self.render(depth=True, cut_outs=[splatd.CutOut(**WINDOW, outside=True)])
        self.assertGreater(pane.depth[50, 80], 4)
        self.assertEqual(pane.depth[50, 20], 0)

    def test_views_of_several_calls_keep_their_objects_and_cut_outs(self):
        expected = self.render(**IN_PYTHON).color
        once = {name: iter(values) for name, values in IN_PYTHON.items()}
        pictures = list(self.client.render_many([CAMERA] * 18, scene="room", **once))
        np.testing.assert_array_equal([picture.color for picture in pictures], [expected] * 18)

    def test_views_never_mix_two_versions_of_an_object(self):
        (self.folder / "config.txtpb").write_text(
            f'limits {{ batch_views: 1 }} scene_folders: "{self.files}"')
        daemon = self.start(Daemon(*self.scenes, "--config", self.folder / "config.txtpb"))
        client = self.enterContext(splatd.Client(daemon.address))
        pictures = client.render_many([CAMERA] * 2, scene="room", **IN_PYTHON)
        next(pictures)
        splatctl("load-scene", self.files / "crate.gsh", "--name", "ball", "--server", daemon.address)
        with self.assertRaisesRegex(splatd.Error, "ABORTED.*replaced"):
            next(pictures)

    def test_a_hit_names_its_object(self):
        hit = self.client.hit(CAMERA, 120, 50, scene="room", tau=0, **IN_PYTHON)
        self.assertEqual(hit.id, BALL["id"])
        self.assertAlmostEqual(np.linalg.norm(np.subtract(hit.point, BALL["position"])), 0.5, delta=0.02)
        self.assertAlmostEqual(np.linalg.norm(np.subtract(hit.point, EYE)), hit.range, 4)
        self.assertAlmostEqual(hit.point[2] - EYE[2], hit.depth, 4)
        self.assertEqual(self.client.pick(CAMERA, 120, 50, scene="room", tau=0, **IN_PYTHON), hit.point)
        self.assertEqual(self.client.hit(CAMERA, 120, 50, scene="room").id, 0)
        self.assertIsNone(self.client.hit(CAMERA, 80, 50, scene="room", **IN_PYTHON))

    def test_a_watch_shows_the_objects_of_its_newest_pose(self):
        with self.client.watch("room", ids=True) as watch:
            for arguments in IN_PYTHON, {"objects": [splatd.Object("ball", 3, AHEAD)]}, {}:
                watch.move(CAMERA, **arguments)
                frame, exact = watch.converged(), self.render(ids=True, **arguments)
                self.assertGreater(psnr(frame.color, exact.color), 45)
                self.assertEqual(frame.ids.dtype, np.uint32)
                np.testing.assert_array_equal(frame.ids, exact.ids)

    def test_mistakes_are_named(self):
        crate = splatd.Object(**CRATE)
        for kind, text, changes in (
                (ValueError, r"objects\[1\]\.position .* \(2,\)", {"position": (0, 0)}),
                (ValueError, r"objects\[1\]\.rotation .* \(4,\)", {"rotation": (1, 0, 0, 0)}),
                (ValueError, r"objects\[1\]\.id .* -1", {"id": -1}),
                (ValueError, r"objects\[1\]\.cut_outs\[0\]\.size", {"cut_outs": [splatd.CutOut(EYE, 1)]}),
                (splatd.Error, r"NOT_FOUND.*piano", {"scene": "piano"}),
                (splatd.Error, r"INVALID_ARGUMENT.*objects\[1\].*scale", {"scale": 0}),
                (splatd.Error, r"INVALID_ARGUMENT.*objects\[1\].*mirrored", {"rotation": -np.eye(3)})):
            with self.subTest(text), self.assertRaisesRegex(kind, text):
                self.render(objects=[crate, dataclasses.replace(crate, **changes)])

    def test_the_examples_in_the_docs_run(self):
        splatctl("synth", "-o", self.folder / "town.gsh", "--splats", 300_000)
        daemon = self.start(Daemon(self.folder / "town.gsh", *self.scenes, "--shared-memory",
                                   self.folder / "rings"))
        page = (ROOT / "docs/objects.md").read_text()
        examples = [code for code in re.findall(r"```python\n(.*?)```", page, re.S) if "torch" not in code]
        program = "".join(examples).replace("127.0.0.1:50051", daemon.address)
        printed = subprocess.check_output([sys.executable, "-Bc", program], text=True,
                                          env={"PYTHONPATH": str(ROOT / "client/python")})
        self.assertEqual(printed.splitlines(), re.findall(r"print\(.*# (.*)", program))
        (self.folder / "cameras.json").write_text(re.search(r"```json\n(.*?)```", page, re.S)[1])
        splatctl("render", "--server", daemon.address, "--scene", "town", "--channels", "ids",
                 "--cameras", self.folder / "cameras.json", "-o", self.folder)
        self.assertIn(7, np.load(self.folder / "ids/00000.npy"))


class SplatctlTest(RoomTest):
    def ask(self, command, views, *flags, status=0):
        (self.folder / "cameras.json").write_text(json.dumps(views))
        source = "--tour" if "--size" in flags else "--cameras"
        return splatctl(command, source, self.folder / "cameras.json", *flags, "--scene", "room",
                        "--server", self.daemon.address, status=status)

    def frames_of(self, film):
        pixels = subprocess.check_output(["ffmpeg", "-nostdin", "-v", "error", "-i", film, "-f", "rawvideo",
                                          "-pix_fmt", "rgb24", "-"])
        return np.frombuffer(pixels, np.uint8).reshape(-1, 100, 160, 3)

    def assert_show_the_ball_at(self, frames, places):
        expected = [self.render(objects=[splatd.Object("ball", 1, (x, -1.3, 0))]).color for x in places]
        scores = np.array([[psnr(frame, picture) for picture in expected] for frame in frames])
        self.assertEqual(list(scores.argmax(1)), list(range(len(places))))
        self.assertGreater(scores.diagonal().min(), 28)  # Video halves the colour's resolution.

    def test_each_view_of_a_file_has_its_own_objects(self):
        self.ask("render", [view_with(img_name="full", **IN_FILE), view_with(img_name="bare")],
                 "-o", self.folder, "--channels", "color,ids")
        for name, arguments in ("full", IN_PYTHON), ("bare", {}):
            expected, ids = self.render(ids=True, **arguments), np.load(self.folder / f"ids/{name}.npy")
            np.testing.assert_array_equal(read_picture(self.folder / f"{name}.png"), expected.color)
            np.testing.assert_array_equal(ids, expected.ids)
            self.assertEqual(ids.dtype, np.uint32)

    def test_views_with_many_objects_go_in_smaller_calls(self):
        crowd = [{**CRATE, "position": [0, 0, -50]}] * 4000  # All 16 views would be 8 MB.
        views = [view_with(objects=[*crowd, {**BALL, "id": i + 1}]) for i in range(16)]
        self.ask("render", views, "-o", self.folder, "--channels", "ids")
        self.assertEqual([np.load(self.folder / f"ids/{i:05}.npy").max() for i in range(16)],
                         list(range(1, 17)))

    def test_an_unknown_scene_is_named(self):
        self.assertIn("piano", self.ask("render", [view_with(objects=[{"scene": "piano"}])],
                                        "-o", self.folder, status=1).stderr)

    def test_pick_prints_the_id(self):
        lines = self.ask("pick", [view_with(**IN_FILE)], "40,50", "5,5").stdout.splitlines()
        self.assertRegex(lines[0], ", on object 7$")
        self.assertNotIn("object", lines[1])
        points = json.loads(self.ask("pick", [view_with(**IN_FILE)], "120,50", "--json").stdout)["points"]
        self.assertEqual(points[0]["id"], BALL["id"])

    def test_a_tour_moves_an_object_between_keyframes(self):
        keyframes = [view_with(seconds=1, objects=[{"scene": "ball", "id": 1, "position": [x, -1.3, 0]}])
                     for x in (-1, 1)]
        self.ask("render", keyframes, "-o", self.folder / "tour.mp4", "--size", "160x100", "--fps", 4)
        self.assert_show_the_ball_at(self.frames_of(self.folder / "tour.mp4"), [-1, -0.6875, 0, 0.6875, 1])

    @unittest.skipIf(os.environ.get("BUILT_WITHOUT_VIDEO"), "built without video")
    def test_a_recording_has_the_objects_of_each_camera(self):
        places = [-0.4, -0.2, 0, 0.2]
        views = [view_with(objects=[{"scene": "ball", "id": 1, "position": [x, -1.3, 0]}]) for x in places]
        self.ask("record", views, "-o", self.folder / "flight.h264")
        self.assert_show_the_ball_at(self.frames_of(self.folder / "flight.h264"), places)


if __name__ == "__main__":
    unittest.main()
