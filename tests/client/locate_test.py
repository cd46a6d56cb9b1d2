"""Locate and Gradient, through splatctl, Python and bare calls."""

import concurrent.futures
import dataclasses
import io
import json
import sys
import threading
import unittest

import grpc
import numpy as np
import PIL.Image

from support import ROOT, Daemon, ObjectsTest, eventually, look_at, psnr, read_picture, splatctl

sys.path.insert(0, str(ROOT / "client/python"))
import splatd  # noqa: E402
from splatd.v1 import render_pb2 as pb  # noqa: E402

UP = (0, -1, 0)
EYE, TARGET = np.array([-1.5, -1.4, -1]), np.array([2.5, -0.6, 2])
TRUTH = splatd.Camera.look_at(EYE, TARGET, UP, 192, 128, 80)
GUESS = splatd.Camera.look_at(EYE + (0.1, 0.05, -0.1), TARGET + (0.2, 0.1, 0), UP, 192, 128, 80)
CRATE = splatd.Object("crate", position=(0.3, -0.9, 0.4), scale=0.6)
ORIENTATION, TURN_CLOCKWISE = 0x112, 6  # In EXIF.


def encode(pixels, kind, on_its_side=False):
    image, exif, file = PIL.Image.fromarray(pixels), PIL.Image.Exif(), io.BytesIO()
    if on_its_side:
        image, exif[ORIENTATION] = image.transpose(PIL.Image.Transpose.ROTATE_90), TURN_CLOCKWISE
    image.save(file, kind, exif=exif, quality=90)
    return file.getvalue()


class FittingTest(ObjectsTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.daemon = Daemon(*cls.scenes)
        cls.addClassCleanup(cls.daemon.kill)
        cls.client = cls.enterClassContext(splatd.Client(cls.daemon.address))

    def picture(self, camera, **options):
        return self.client.render(camera, scene="room", tau=0, samples=2, **options).color

    def assert_at(self, position, rotation, truth):
        np.testing.assert_allclose(position, truth.position, atol=0.02)
        np.testing.assert_allclose(rotation, truth.rotation, atol=0.005)

    def assert_found(self, found, truth):
        self.assertTrue(found.converged, found.failure)
        self.assert_at(found.camera.position, found.camera.rotation, truth)

    def command(self, photo, *flags, status=0, **camera):
        guess = look_at(GUESS.position, TARGET + (0.2, 0.1, 0), 192, 128, GUESS.fx, **camera)
        (self.folder / "guess.json").write_text(json.dumps([guess]))
        return splatctl("locate", "--server", self.daemon.address, "--scene", "room", "--photo", photo,
                        "--cameras", self.folder / "guess.json", *flags, status=status)

    def test_python_takes_arrays_files_and_photos_on_their_side(self):
        pixels = self.picture(TRUTH)
        (self.folder / "photo.jpg").write_bytes(encode(pixels, "JPEG", on_its_side=True))
        for photo in pixels, self.folder / "photo.jpg", encode(pixels, "PNG", on_its_side=True):
            found = self.client.locate(photo, GUESS, scene="room")
            self.assert_found(found, TRUTH)
        self.assertAlmostEqual(np.sqrt(np.trace(found.covariance[:3, :3])), found.position_sigma)
        self.assertLess(found.residual, 0.03)

    def test_python_keeps_the_lens_and_sees_objects(self):
        lens = splatd.Camera.fisheye(160, 160, 150)
        truth = lens.at(TRUTH)
        guess = dataclasses.replace(lens.at(GUESS), fx=lens.fx * 1.05, fy=lens.fy * 1.05)
        photo = self.picture(truth, objects=[CRATE])
        found = self.client.locate(photo, guess, scene="room", objects=[CRATE], refine_focal=True)
        self.assert_found(found, truth)
        self.assertEqual(found.camera.lens, lens.lens)
        self.assertAlmostEqual(found.camera.fx / lens.fx, 1, delta=0.01)

    def test_a_phones_photo_is_larger_than_a_message(self):
        small = PIL.Image.fromarray(self.picture(TRUTH.resized(384, 256)))
        pixels = np.asarray(small.resize((1536, 1024), PIL.Image.Resampling.BILINEAR))
        noise = np.random.default_rng(1).integers(0, 16, pixels.shape, np.uint8)
        photo = encode(pixels // 2 + noise, "PNG") + bytes(4 * 2**20)  # As if a film followed it.
        (self.folder / "large.png").write_bytes(photo)
        found = self.client.locate(photo, GUESS, scene="room")
        self.assert_found(found, TRUTH)
        self.assertAlmostEqual(found.gain, 0.5, delta=0.05)
        printed = json.loads(self.command(self.folder / "large.png", "--json").stdout)
        self.assertEqual(printed["position"], found.camera.position.tolist())

    def test_the_command_prints_a_camera_and_saves_both_pictures(self):
        lens = {"model": "opencv", "terms": [-0.1, 0.02]}
        truth = dataclasses.replace(TRUTH, lens=splatd.Lens(**lens))
        (self.folder / "photo.jpg").write_bytes(encode(self.picture(truth), "JPEG", on_its_side=True))
        result = self.command(self.folder / "photo.jpg", "--json", "-o", self.folder, lens=lens)
        found = json.loads(result.stdout)
        self.assertEqual((found["img_name"], found["converged"], found["lens"]), ("photo", True, lens))
        self.assertLess(found["residual"], 0.03)
        self.assert_at(found["position"], found["rotation"], truth)
        self.assertGreater(psnr(*np.hsplit(read_picture(self.folder / "photo_found.png"), 2)), 28)
        self.assertRegex(self.command(self.folder / "photo.jpg", lens=lens).stdout, r"^photo is at -1\.[45]")

    def test_the_command_takes_the_camera_with_the_photos_name(self):
        (self.folder / "photo.png").write_bytes(encode(self.picture(TRUTH), "PNG"))
        away = look_at(GUESS.position + (0, -100, 0), GUESS.position + (1, -200, 0), 192, 128, GUESS.fx)
        near = look_at(GUESS.position, TARGET, 192, 128, GUESS.fx)
        for name in ("photo", "photo.png", "photo.JPG"):
            cameras = [{**away, "img_name": "other.png"}, {**near, "img_name": name}]
            (self.folder / "named.json").write_text(json.dumps(cameras))
            result = splatctl("locate", "--server", self.daemon.address, "--scene", "room", "--photo",
                              self.folder / "photo.png", "--cameras", self.folder / "named.json", "--json")
            self.assertTrue(json.loads(result.stdout)["converged"], name)

    def test_the_command_follows_frames_past_one_that_is_lost(self):
        # The last looks over 50 degrees away from the guess.
        truths = [splatd.Camera.look_at(EYE + (0.05 * i, 0, 0), TARGET + (-0.8 * i, 0, 0), UP, 192, 128, 80)
                  for i in range(7)]
        frames = self.folder / "frames"
        frames.mkdir()
        for i, truth in enumerate(truths):
            pixels = np.zeros((128, 192, 3), np.uint8) if i == 2 else self.picture(truth)
            (frames / f"{i + 7}.png").write_bytes(encode(pixels, "PNG"))
        result = self.command(frames, "--json", status=1)
        self.assertIn("1 of the 7 frames did not converge", result.stderr)
        found = json.loads(result.stdout)
        self.assertEqual([view["converged"] for view in found], [i != 2 for i in range(7)])
        self.assertIn("edges", found[2]["failure"])
        self.assert_at(found[-1]["position"], found[-1]["rotation"], truths[-1])

        (self.folder / "found.json").write_text(result.stdout)
        splatctl("render", "--server", self.daemon.address, "--scene", "room", "--cameras",
                 self.folder / "found.json", "-o", self.folder / "again")
        again = read_picture(self.folder / "again/13.png")
        self.assertGreater(psnr(again, read_picture(frames / "13.png")), 28)

    def test_any_heading_turns_about_the_scenes_up(self):
        away = splatd.Camera.look_at(EYE, EYE + (TARGET - EYE) * (-1, 1, -1), UP, 192, 128, 80)
        found = self.client.locate(self.picture(TRUTH), away, scene="room", any_heading=True)
        self.assert_found(found, TRUTH)

    def test_a_bad_photo_or_guess_is_refused_by_name(self):
        jpeg = encode(self.picture(TRUTH), "JPEG")
        for photo, options, message in [
                (b"", {}, "photo: it is empty"),
                (b"RIFF", {}, "photo: it is neither"),
                (jpeg[:len(jpeg) // 2], {}, "photo: bad JPEG"),
                (np.zeros((128, 128), np.uint8), {}, "photo: it is 128x128, which is not the shape"),
                (jpeg, {"degrees": -1}, "degrees is -1"),
                (jpeg, {"near": 2, "far": 1}, "guess: near is 2")]:
            with self.assertRaisesRegex(splatd.Error, message):
                self.client.locate(photo, GUESS, scene="room", **options)
        with (self.folder / "huge.jpg").open("wb") as file:
            file.truncate(25 * 2**20)
        self.assertRegex(self.command(self.folder / "huge.jpg", status=1).stderr, "huge.jpg: .* most is 24")
        self.assertIn("has no .jpg or .png", self.command(self.files, status=1).stderr)

    def test_gradients_point_uphill_and_repeat_in_calls_side_by_side(self):
        cameras = [TRUTH.resized(480, 320), GUESS.resized(480, 320)]  # Several messages.
        shift = np.array([0.02, 0, -0.02])

        def draw(position):
            pictures = list(self.client.render_many(
                cameras, scene="room", depth=True, objects=[dataclasses.replace(CRATE, position=position)]))
            return np.array([one.color / 255 for one in pictures]), np.array([one.depth for one in pictures])

        here, ahead, behind = (draw(CRATE.position + step * shift) for step in (0, 0.5, -0.5))
        color, depth = (now - wanted for now, wanted in zip(here, draw(CRATE.position - 3 * shift)))
        hidden = dataclasses.replace(CRATE, position=(-9, -1, -9))

        def gradient(**channels):
            return self.client.gradient(cameras, scene="room", objects=[hidden, CRATE], **channels)

        with concurrent.futures.ThreadPoolExecutor() as pool:
            both, again = pool.map(lambda _: gradient(color=color, depth=depth), range(2))
        for name, values in dataclasses.asdict(both).items():
            np.testing.assert_array_equal(values, getattr(again, name))
        self.assertFalse(both.object_positions[:, 0].any())
        alone = gradient(color=color), gradient(depth=depth)
        np.testing.assert_allclose(both.rotations, sum(one.rotations for one in alone), rtol=1e-3, atol=0.1)
        for found, by, after, before in zip(alone, (color, depth), ahead, behind):
            change = (by * (after - before)).reshape(2, -1).sum(1)
            np.testing.assert_allclose(found.object_positions[:, 1] @ shift, change, rtol=0.3)

    def bare_call(self, method, messages):
        channel = self.enterContext(grpc.insecure_channel(self.daemon.address))
        call = channel.stream_unary(f"/splatd.v1.RenderService/{method}", lambda m: m.SerializeToString())
        return call.future(iter(messages))

    def test_a_request_that_breaks_the_protocol_is_refused_by_name(self):
        def gradient(side=2, views=1, derivatives=b"", **more):
            view = pb.View(camera=pb.Camera(width=side, height=side, pinhole=pb.Pinhole(fx=1, fy=1)))
            return pb.GradientRequest(render=pb.RenderRequest(scene="room", views=[view] * views, **more),
                                      derivatives=derivatives)

        guess = gradient().render.views[0]
        for method, messages, message in [
                ("Gradient", [], "no request"),
                ("Gradient", [gradient(derivatives=bytes(40))], "derivatives: 8 bytes are missing"),
                ("Gradient", [gradient(), pb.GradientRequest(derivatives=bytes(50))], "2 bytes are too many"),
                ("Gradient", [gradient(derivatives=b"\xff" * 48)], r"view 0: color\[0\] is -?nan"),
                ("Gradient", [gradient(channels=[pb.CHANNEL_IDS])], "channels are"),
                ("Gradient", [gradient(region=pb.Rect(width=1, height=1))], "region"),
                ("Gradient", [gradient(side=4096)], "would take 192"),
                ("Gradient", [gradient(views=17, objects=[pb.Object(scene="crate")] * 4000)], "has 68017"),
                ("Locate", [pb.LocateRequest(scene="room", photo=b"x")], "guess has no camera"),
                ("Locate", [pb.LocateRequest(scene="room", guess=guess, photo_bytes=2**31)], "most is 24"),
                ("Locate", [pb.LocateRequest(scene="room", guess=guess, photo_bytes=9)], "photo: 9 bytes")]:
            call = self.bare_call(method, messages)
            self.assertRegex(call.details(), message)
            self.assertEqual(call.code(), grpc.StatusCode.INVALID_ARGUMENT)

    def test_a_client_that_stops_sending_holds_nobody_up_and_is_forgotten(self):
        stop = threading.Event()
        self.addCleanup(stop.set)

        def stall():
            guess = pb.View(camera=pb.Camera(width=64, height=64, pinhole=pb.Pinhole(fx=50, fy=50)))
            yield pb.LocateRequest(scene="room", guess=guess, photo=b"\xff\xd8", photo_bytes=1000)
            stop.wait()

        call = self.bare_call("Locate", stall())
        eventually(lambda: self.daemon.stats()["batches"] == 1, "the call to open")
        self.assert_found(self.client.locate(self.picture(TRUTH), GUESS, scene="room"), TRUTH)
        call.cancel()
        eventually(lambda: self.daemon.stats()["batches"] == 0, "the call to end")


if __name__ == "__main__":
    unittest.main()
