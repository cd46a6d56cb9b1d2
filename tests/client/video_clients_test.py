"""H.264 from a real daemon: recorded by splatctl, and played by the viewer in Chromium."""

import json
import shutil
import subprocess
import unittest

import numpy as np

from browser import BrowserTest
from support import Daemon, SceneTest, eventually, psnr, read_picture, splatctl


class CommandTest(SceneTest):
    def ask(self, *arguments, status=0):
        return splatctl(*arguments, "--server", self.daemon.address, status=status)

    def cameras(self, count, **more):
        """A file of cameras that slide sideways from the home view."""
        home = json.loads(self.ask("scenes", "--json").stdout)["scenes"][0]["home"]
        rotation, eye = np.reshape(home["rotation"], (3, 3)), [home["position"][axis] for axis in "xyz"]
        views = [{"img_name": f"{i:03}", "width": 320, "height": 180, "fx": 300, "fy": 300,
                  "position": list(eye + 0.2 * i * rotation[:, 0]), "rotation": rotation.tolist(), **more}
                 for i in range(count)]
        (self.folder / "cameras.json").write_text(json.dumps(views))
        return self.folder / "cameras.json"

    def test_record_gives_each_camera_a_frame_within_the_cap(self):
        self.daemon = self.serve()
        cameras, file = self.cameras(40), self.folder / "flight.h264"
        self.ask("record", "-o", file, "--cameras", cameras, "--fps", 20, "--max-mbps", 0.3)
        self.assertLessEqual(file.stat().st_size * 8 / 2, 300_000)
        self.assertGreater(file.stat().st_size * 8 / 2, 250_000)

        pixels = subprocess.run(["ffmpeg", "-nostdin", "-v", "error", "-i", file, "-fps_mode", "passthrough",
                                 "-f", "rawvideo", "-pix_fmt", "rgb24", "-"], check=True, capture_output=True)
        frames = np.frombuffer(pixels.stdout, np.uint8).reshape(-1, 180, 320, 3)
        self.assertEqual(len(frames), 40)
        self.ask("render", "-o", self.folder, "--cameras", cameras)
        pictures = [read_picture(self.folder / f"{i:03}.png") for i in range(40)]
        for i in 0, 17, 39:
            scores = [psnr(frames[i], picture) for picture in pictures]
            self.assertEqual(np.argmax(scores), i)
            self.assertGreater(scores[i], 28)

    def test_record_goes_through_a_lens_with_samples(self):
        self.daemon = self.serve()
        cameras = self.cameras(6, lens={"model": "fisheye", "field_of_view": 50})
        file = self.folder / "flight.h264"
        self.ask("record", "-o", file, "--cameras", cameras, "--fps", 20, "--max-mbps", 5, "--samples", 2)
        self.ask("render", "-o", self.folder, "--cameras", cameras, "--samples", 2)
        subprocess.run(["ffmpeg", "-nostdin", "-v", "error", "-i", file, "-fps_mode", "passthrough",
                        self.folder / "frame%d.png"], check=True)
        last = read_picture(self.folder / "frame6.png")
        self.assertGreater(psnr(last, read_picture(self.folder / "005.png")), 30)
        self.assertLess(last[:, :20].max(), 8)

    def test_a_recording_that_fails_leaves_the_file_as_it_was(self):
        self.daemon = self.serve("budgets { live_pixels: 4096 }")
        file = self.folder / "flight.h264"
        file.write_text("mine")
        result = self.ask("record", "-o", file, "--cameras", self.cameras(2), status=1)
        self.assertIn("budgets.live_pixels", result.stderr)
        self.assertEqual(file.read_text(), "mine")

    def test_load_decodes_video(self):
        self.daemon = self.serve()
        report = json.loads(self.ask("load", "--video", "on", "--size", "96x54", "--fps", 10, "--seconds", 2,
                                     "--clients", 2, "--settle", 60, "--json").stdout)
        self.assertEqual((report["detail"]["share_video"], report["clients_converged"]), (1, 2))
        self.assertGreater(report["pictures"]["checked"], report["pictures"]["blank"])

    def test_load_gives_a_jpeg_quality_only_for_jpeg(self):
        self.daemon = self.serve()
        for video in "off", "on":
            text = self.ask("load", "--video", video, "--size", "96x54", "--fps", 10, "--seconds", 2,
                            "--settle", 60).stdout
            self.assertEqual("JPEG quality" in text, video == "off", text)


# Keeps each frame of video as it is painted, and counts those that the decoder has and has not shown.
# The quality is fixed, or it would follow the speed of the machine.
WATCH_VIDEO = """
  window.shownVideo = [];
  window.heldBack = 0;
  const {send} = WebSocket.prototype;
  WebSocket.prototype.send = function(text) {
    send.call(this, text.replace('"final_encoding"', '"fixed_quality":true,$&'));
  };
  const {decode} = VideoDecoder.prototype, {drawImage} = CanvasRenderingContext2D.prototype;
  VideoDecoder.prototype.decode = function(chunk) { heldBack += 1; decode.call(this, chunk); };
  CanvasRenderingContext2D.prototype.drawImage = function(image, ...rest) {
    drawImage.call(this, image, ...rest);
    if (!(image instanceof VideoFrame)) return;
    heldBack -= 1;
    shownVideo.push(this.canvas.toDataURL());
  };
"""


class ViewerTest(BrowserTest):
    def open_after(self, script):
        village = shutil.copy(self.town, self.folder / "village.gsh")
        script = f"if (isSecureContext) {{ {script} }}"  # Not on the blank page.
        added = self.browser.devtools("Page.addScriptToEvaluateOnNewDocument", source=script)
        self.addCleanup(self.browser.devtools, "Page.removeScriptToEvaluateOnNewDocument", **added)
        self.open_own(self.start(Daemon(self.town, village)), width=800, height=640)
        self.browser.when_still("0")
        self.browser.click("#open-panel")

    def assert_played(self):
        """Video has come, and the stream goes on to a frame that is like the lossless picture."""
        run = self.browser.driver.execute_script
        eventually(lambda: run("return shownVideo.length"), "video")
        # The first frames may lack pages. Those of a view that has converged once have them all.
        self.browser.sharp_picture()
        self.browser.choose("depth")
        self.browser.sharp_picture()
        self.browser.choose("color")
        sharp = self.browser.sharp_picture()
        self.assertEqual(run("return heldBack"), 0)
        video = self.browser.picture_at(run("return shownVideo.splice(0).pop()"))
        self.assertGreater(psnr(video, sharp), 30)
        # A wrong matrix or range would shift whole areas by more than coding does.
        self.assertLess(np.abs((video - sharp.astype(float)).mean((0, 1))).max(), 1.5)
        self.assertEqual(self.browser.find("#codec").text, "H.264 video")
        return sharp

    def test_plays_across_a_resize_a_change_of_scene_and_a_reconnection(self):
        self.open_after(WATCH_VIDEO)
        self.browser.sharp_picture()
        self.browser.driver.execute_script("shownVideo.length = 0")
        self.browser.choose("video")
        self.assert_played()
        self.browser.drag((200, 200), (290, 230))
        self.assert_played()
        self.browser.resize(791, 627)
        self.assertEqual(self.assert_played().shape, (627, 791, 3))
        self.browser.choose_scene("village")
        self.assert_played()
        self.daemon.kill()
        self.browser.wait_for_notice("The server has stopped")
        self.daemon.restart()
        self.assert_played()

    def test_falls_back_to_tiles_without_a_decoder(self):
        self.open_after("delete window.VideoDecoder")
        self.assertGreater(self.browser.sharp_picture().std(), 10)
        self.assertEqual(self.browser.find("#codec").text, "JPEG tiles")
        self.assertFalse(self.browser.find("[value=video]").is_enabled())

    def test_falls_back_to_tiles_if_the_decoder_fails(self):
        self.open_after("VideoDecoder.prototype.decode = () => { throw new Error('broken'); }")
        self.browser.sharp_picture()
        self.browser.choose("video")
        eventually(self.browser.find("[value=jpeg]").is_selected, "the fallback")
        self.assertGreater(self.browser.sharp_picture().std(), 10)


if __name__ == "__main__":
    unittest.main()
