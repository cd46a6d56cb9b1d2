"""The viewer in each browser, in a room of known size: links, embedding, walking, measuring and tours."""

import functools
import http.server
import json
import shutil
import subprocess
import threading
import time

import numpy as np
from numpy.linalg import norm

import browser
from support import (ADMIN_TOKEN, Daemon, Viewer, eventually, link_config, look_at, psnr, read_picture,
                     sign_link, splatctl, write_room)

EYE, AHEAD = [0, -1.6, -2], [0, -1, 2.5]


class QuietFiles(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


class ToolsTest(browser.BrowserTest):
    @classmethod
    def serve_site(cls):
        """Another origin, which serves the pages that the tests write."""
        site = http.server.ThreadingHTTPServer(
            ("127.0.0.1", 0), functools.partial(QuietFiles, directory=cls.files / "site"))
        threading.Thread(target=site.serve_forever).start()
        cls.addClassCleanup(site.server_close)
        cls.addClassCleanup(site.shutdown)
        return f"http://127.0.0.1:{site.server_port}"

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.files = cls.town.parent
        (cls.files / "site").mkdir()
        cls.room = cls.files / "room.gsh"
        splatctl("build", write_room(cls.files / "room.ply"), "-o", cls.room)
        (cls.files / "config.txtpb").write_text(link_config(cls.files))
        crate = cls.files / "wooden.gsh"  # The page opens the first scene by name.
        splatctl("synth", "--kind", "crate", "--splats", 10_000, "-o", crate)
        cls.shared = cls.share(Daemon(cls.room, cls.town, crate, "--config", cls.files / "config.txtpb"))
        cls.listed, cls.unlisted = cls.serve_site(), cls.serve_site()
        cls.url = cls.share(Viewer(cls.shared, "--embed-origin", cls.listed)).url

    def ask(self, *arguments):
        return splatctl(*arguments, "--server", self.shared.address, "--token-file", self.files / "admin",
                        "--scene", "room").stdout.strip()

    def link(self, *flags):
        """To the room, from EYE."""
        (self.folder / "view.json").write_text(json.dumps([look_at(EYE, AHEAD, focal=150)]))
        return self.ask("share", "--viewer", self.url, "--cameras", self.folder / "view.json", *flags)

    def open_as_owner(self, **screen):
        self.open(self.url, **screen)
        self.browser.wait_for_notice("Sign in")
        self.browser.find("#token").send_keys(ADMIN_TOKEN, browser.KEYS["enter"])
        self.browser.when_still("0")
        self.browser.look(EYE, AHEAD)

    def open_site(self, site, html):
        name = f"{self.id()}.{len(html)}.html"  # A new one, which no cache has.
        (self.files / "site" / name).write_text(f"<!doctype html><body style='margin: 0'>{html}")
        self.open(f"{site}/{name}")

    # Links

    def test_a_link_from_splatctl_opens_its_view_and_almost_nothing_else(self):
        self.open(self.link() + "&display=depth", 320, 200)
        picture = self.browser.sharp_picture()
        self.ask("render", "-o", self.folder, "--cameras", self.folder / "view.json", "--detail", 0.5)
        self.assert_same(picture, read_picture(self.folder / "00000.png"))
        self.assertEqual(self.browser.run("""
          return [...document.querySelectorAll('button, select, label, output')]
            .filter((control) => control.checkVisibility()).map((control) => control.textContent.trim())"""),
                         ["Orbit", "Walk", "Home", "Full screen"])
        self.browser.drag((100, 60), (140, 60))
        self.assert_different(self.browser.sharp_picture(), picture)
        self.browser.click("#home")
        self.assert_same(self.browser.sharp_picture(), picture)

    def test_the_button_shares_the_view_and_its_tour(self):
        self.open_as_owner()
        page = self.browser
        page.click("#open-tour")
        for eye in [-1, -1, 0], EYE:
            page.look(eye, AHEAD)
            page.click("#keyframe")
        picture = page.sharp_picture()
        page.click("#open-share")
        link = eventually(lambda: page.find("#link").get_attribute("value"), "a link")
        self.assertNotIn(ADMIN_TOKEN, link)
        page.run("sessionStorage.clear(); localStorage.clear()")
        page.open(link)
        self.assert_same(page.sharp_picture(), picture)
        self.assertFalse(page.shows("#open-panel"))
        page.run("window.xs = []; view.addEventListener('pose', ({detail}) => xs.push(detail.eye[0]))")
        page.click("#play")
        np.testing.assert_allclose(page.pose()[0], EYE, atol=1e-4)
        self.assertAlmostEqual(page.run("return xs[0]"), -1, 4)

    def test_a_link_that_is_expired_altered_or_for_another_scene_shows_nothing(self):
        good = sign_link("room", time.time() + 3600)
        for scene, token, notice in (("room", sign_link("room", 1000), "This link has expired"),
                                     ("room", good[:-1], "This link does not work"),
                                     ("town", good, "no such scene")):
            self.open(f"{self.url}#scene={scene}&token={token}")
            self.browser.wait_for_notice(notice)
            self.assertFalse(self.browser.shows("#sign-in") or self.browser.shows("#scenes"))
            self.assertIsNone(self.browser.run("return view.camera"))

    # Embedding

    def test_the_element_on_a_listed_site(self):
        self.open_as_owner()
        page = self.browser
        page.click("#open-share")
        html = eventually(lambda: page.find("#embed").get_attribute("value"), "the HTML")
        page.run("sessionStorage.clear()")  # Or the next test would be signed in.
        self.open_site(self.listed, html + """<div style="height: 2000px"></div><script>
          const events = {pose: [], pick: [], state: []}, element = document.querySelector('splatd-view');
          for (const type in events) element.addEventListener(type, ({detail}) => events[type].push(detail));
          element.camera = {eye: [1, -1, 0], target: [1, -1, 2.5]};  // Before the element is defined.
          window.events = events;
        </script>""")
        self.assertGreater(page.sharp_picture().std(), 10)
        np.testing.assert_allclose(page.run("return events.pose.pop().eye"), [1, -1, 0])
        self.assertEqual(page.run("return events.state.pop()"),
                         {"state": "sharp", "mode": "orbit", "playing": False})

        page.click_at(*page.place_of([0.5, -1.5, 2.5]))
        picked = eventually(lambda: page.run("return events.pick.pop()"), "a pick")
        np.testing.assert_allclose(picked["point"], [0.5, -1.5, 2.5], atol=0.02)
        page.run("""const next = document.createElement('splatd-view');  // Told to play before it connects.
                    next.src = view.src;
                    next.tour = [{...view.camera, seconds: 0.2}, {eye: [-1, -1, 0], target: [0, -1, 2]}];
                    next.play();
                    view.replaceWith(next);""")
        np.testing.assert_allclose(page.pose()[0], [-1, -1, 0], atol=1e-9)
        for mistake in "view.camera = {eye: [0, 0]}", "view.mode = 'swim'", "view.tour = [null]":
            self.assertEqual(page.run(f"try {{ {mistake} }} catch ({{name}}) {{ return name }}"), "TypeError")
        page.run("view.remove()")
        eventually(lambda: self.shared.stats("--token-file", self.files / "admin")["sessions"] == 0,
                   "the session to end")

    def test_a_frame_works_on_a_listed_site_and_nothing_on_another(self):
        page, link = self.browser, self.link()
        frame = f"<iframe src='{link}' width=400 height=300 onload='window.loaded = true'></iframe>"
        self.open_site(self.listed, frame)
        page.driver.switch_to.frame(0)
        self.assertGreater(page.sharp_picture().std(), 10)
        page.driver.switch_to.default_content()
        self.assertEqual(page.errors(), [])

        self.open_site(self.unlisted, frame)
        page.driver.switch_to.frame(0)
        self.assertEqual(page.driver.find_elements("css selector", "splatd-view"), [])
        page.driver.switch_to.default_content()
        self.assertEqual(page.run("""
          const socket = new WebSocket(arguments[0].replace('http', 'ws') + 'watch');
          return Promise.all([
            new Promise((resolve) => { socket.onopen = socket.onerror = ({type}) => resolve(type); }),
            import(arguments[0] + 'splatd-view.js').then(() => 'imported', () => 'refused')]);""", self.url),
                         ["error", "refused"])
        page.errors()  # The browser's own words for those refusals.

    def test_the_element_places_objects_and_picks_their_ids(self):
        self.open_as_owner()
        page = self.browser
        bare = page.sharp_picture()
        turn = [[0.8, 0, 0.6], [0, 1, 0], [-0.6, 0, 0.8]]
        crate = {"scene": "wooden", "id": 7, "position": [0, -1.3, 0], "rotation": turn, "scale": 0.5}
        window = {"position": [-1.5, -1.3, 2.5], "size": [1, 1, 1]}
        page.run("""view.objects = arguments[0];
                    view.cutOuts = arguments[1];
                    view.addEventListener('pick', ({detail}) => window.picked = detail);""",
                 [crate], [window])
        self.assert_different(page.sharp_picture(), bare)
        self.assertEqual(page.run("return [view.objects, view.cutOuts]"), [[crate], [window]])
        page.click_at(*page.place_of(crate["position"]))
        picked = eventually(lambda: page.run("return window.picked"), "a pick")
        self.assertEqual(picked["id"], 7)
        self.assertAlmostEqual(np.abs(np.subtract(picked["point"], crate["position"]) @ turn).max(), 0.25,
                               delta=0.01)
        hit_at = "return view.hit(...view.project(arguments[0]))"
        self.assertEqual(page.run(hit_at, [1.5, -1.3, 2.5])["id"], 0)
        self.assertIsNone(page.run(hit_at, window["position"]))

        for mistake, message in (("view.objects = [{scene: 'wooden', scale: 0}]", "objects[0].scale"),
                                 ("view.objects = [{scene: 'wooden', pos: []}]", "no keys but"),
                                 ("view.objects = [{scene: 'wooden', rotation: [1, 0, 0, 0]}]", "three rows"),
                                 ("view.objects = Array(4000).fill(view.objects[0])", "too many"),
                                 ("view.cutOuts = [{}]", "cutOuts[0].size")):
            self.assertIn(message, page.run(f"try {{ {mistake} }} catch ({{message}}) {{ return message }}"))
        page.run("view.objects = view.cutOuts = []")
        self.assert_same(page.sharp_picture(), bare)

    def test_a_link_cannot_place_another_scene(self):
        self.open(self.link(), 320, 200)
        picture = self.browser.sharp_picture()
        self.browser.run("view.objects = [{scene: 'wooden'}]")
        self.browser.wait_for_notice("wooden")
        self.browser.run("view.objects = []")
        self.assert_same(self.browser.sharp_picture(), picture)

    # Walking

    def test_a_walker_stands_on_an_object_and_not_on_what_is_cut_out(self):
        self.open_as_owner()
        page = self.browser
        page.run("""view.objects = [{scene: 'wooden', position: [0, 0.3, 0], scale: 1.5}];
                    view.cutOuts = [{position: [0, -2.6, 0], size: [9, 0.5, 9]}];
                    view.camera = {eye: [0, -3.5, 0], target: [0, -3.5, 1]};
                    view.configure({eyeHeight: 1, mode: 'walk'});""")
        np.testing.assert_allclose(page.pose()[0], [0, -1.45, 0], atol=0.03)

    def test_a_walker_keeps_to_eye_height_and_stops_at_walls(self):
        self.open(self.link("--mode", "walk"), 320, 240)
        page = self.browser
        page.look([0.5, -2.2, 1], [3, -2.2, 1])
        np.testing.assert_allclose(page.pose()[0], [0.5, -1.6, 1], atol=0.02)
        page.hold("up", until="view.pilot.walker.path && view.pilot.walker.path.clear < 0.01")
        np.testing.assert_allclose(page.pose()[0], [2.6, -1.8, 1], atol=0.05)  # Up the step.
        # At a slant it goes along the wall, into the corner.
        page.look([2.5, -1.8, 1], [3, -1.8, 1.7])
        page.hold("w", until="view.camera.eye[2] > 1.8")
        self.assertLess(page.pose()[0][0], 2.85)

    def test_a_stated_eye_height_goes_with_a_link_and_no_floor_is_no_walk(self):
        self.open_as_owner()
        page = self.browser
        page.click("#open-setup")
        page.find("#eye-height").send_keys("1", browser.KEYS["enter"])
        page.choose("walk")
        page.click("#open-share")
        page.open(eventually(lambda: page.find("#link").get_attribute("value"), "a link"))
        self.assertAlmostEqual(page.pose()[0][1], -1, delta=0.02)
        page.look([0, -1, 9], [0, -1, 10])
        page.wait_for_remark("no floor")
        self.assertTrue(page.find("[value=orbit]").is_selected())

    def test_a_tap_on_the_floor_goes_there_and_one_on_a_wall_stops_short(self):
        self.open(self.link(), 360, 480, touch=True)
        page = self.browser
        page.when_still("0")
        page.choose("walk")
        for point, end in ([-1, 0, 1.5], [-1, -1.6, 1.5]), ([-1, -1.6, 2.5], [-1, -1.6, 2.1]):
            start = page.pose()[0]
            page.tap(*page.place_of(point))
            eventually(lambda: norm(page.pose()[0] - start) > 0.1, "a step")
            np.testing.assert_allclose(page.pose()[0], end, atol=0.07)

    # The owner's tools

    def test_a_measured_length_is_right_to_one_percent(self):
        self.open_as_owner(width=900, height=500)
        page = self.browser
        page.click("#open-measure")
        for start, end in ([-2.5, 0, 2], [0.5, 0, 1.5]), ([-2, -2.4, 2.5], [-2, 0, 1.8]):
            page.click_at(*page.place_of(start))
            page.wait_for_text("#measure-step", "second")
            page.click_at(*page.place_of(end))
            page.wait_for_text("#measure-step", "again")
            length = norm(np.subtract(start, end))
            self.assertAlmostEqual(float(page.find("#length").text), length, delta=0.01 * length)
        self.assertAlmostEqual(float(page.find("#rise").text), 2.4, delta=0.024)
        self.assertEqual(page.find("#marks text").text, page.find("#length").text)

    def test_an_admin_levels_the_scene_and_saves_its_first_view_for_everyone(self):
        room = shutil.copy(self.room, self.folder)
        (self.folder / "room.gsh.view.json").write_text('{"up": [0.2, -1, 0.1]}')
        self.open_own(self.start(Daemon(room)), width=900, height=500)
        page = self.browser
        page.when_still("0")
        page.look(EYE, [0, 0, 1.5])
        page.click("#open-setup")
        page.click("#level")
        for number, point in enumerate(([-2, 0, 2], [0.4, 0, 2], [-0.5, 0, 0.3]), 1):
            page.wait_for_text("#level-step", f"point {number} of 3")
            page.click_at(*page.place_of(point))
        eventually(page.find("#unlevel").is_enabled, "the levelling")
        picture = page.sharp_picture()
        page.click("#save-home")
        page.wait_for_remark("Saved")

        self.daemon.restart()
        (scene,) = json.loads(splatctl("scenes", "--json", "--server", self.daemon.address).stdout)["scenes"]
        np.testing.assert_allclose(list(scene["up"].values()), [0, -1, 0], atol=0.005)
        page.open(self.viewer.url)
        self.assert_same(page.sharp_picture(), picture)

    def test_a_close_up_keyframe_renders_as_it_was_seen(self):
        self.open_as_owner()
        self.browser.look([0.25, -1.25, 2.35], [0.25, -1.25, 2.5])
        picture = self.browser.sharp_picture()
        self.assertGreater(picture.mean(), 50)
        for control in "#open-tour", "#keyframe", "#save-keyframes":
            self.browser.click(control)
        self.ask("render", "-o", self.folder, "--cameras", self.browser.download("cameras.json", self.folder))
        self.assert_same(read_picture(self.folder / "keyframe_000.png"), picture)

    def test_a_tour_is_edited_kept_played_and_filmed(self):
        self.open_as_owner()
        page = self.browser

        def order():
            return page.run("return [...document.querySelectorAll('.go')].map((go) => go.textContent)")

        page.click("#open-tour")
        for eye, target in (EYE, AHEAD), ([1, -2, 1], [-3, -1, -2]), ([-1, -1, 0], [-3, -1, 2]):
            page.look(eye, target)
            page.click("#keyframe")
        page.click("#earlier-3")
        page.click("#clear-keyframes")
        self.assertEqual(order(), [])
        page.click("#undo")
        page.driver.refresh()
        page.when_still("0")
        page.click("#open-tour")
        self.assertEqual(order(), ["View 1", "View 3", "View 2"])

        eyes = np.array(page.run("""return Array.from({length: 601}, (_, i) => {
                                      view.tourTime = i / 100;
                                      return view.camera.eye;
                                    });"""))
        np.testing.assert_allclose(eyes[::300], [EYE, [-1, -1, 0], [1, -2, 1]], atol=1e-9)
        # It rests at each end, and at no keyframe does it stop or swerve.
        velocities = np.diff(eyes, axis=0, prepend=eyes[:1], append=eyes[-1:]) * 100
        self.assertLess(norm(np.diff(velocities, axis=0), axis=1).max(), 0.03)
        self.assertGreater(norm(velocities[300]), 0.3)

        page.run("view.tourTime = 4")
        between = page.sharp_picture()
        page.click("#save-keyframes")
        self.ask("render", "--tour", page.download("cameras.json", self.folder), "--size", "640x400",
                 "--fps", 1, "-o", self.folder / "tour.mp4")
        subprocess.run(["ffmpeg", "-nostdin", "-v", "error", "-i", self.folder / "tour.mp4",
                        "-start_number", "0", self.folder / "%d.png"], check=True)
        self.assertGreater(psnr(read_picture(self.folder / "4.png"), between), 33)
        page.click("#play")
        np.testing.assert_allclose(page.pose()[0], [1, -2, 1], atol=1e-9)


load_tests = browser.in_each_browser(ToolsTest)

if __name__ == "__main__":
    browser.main()
