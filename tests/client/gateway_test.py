"""The web server of splatctl view, without a browser."""

import http.client
import io
import json
import shutil
import signal
import time
import unittest
import urllib.parse

import numpy as np
import websocket

from support import (ADMIN_TOKEN, PATIENCE_SECONDS, Daemon, SceneTest, Viewer, eventually, link_config,
                     read_picture, sign_link, splatctl, write_room)

TOKEN = "a-token-for-the-gateway-test"
HEARTBEAT = 'list {"page_size": 1}'
SET_HOME = 'home {"scene": "town", "up": {"z": 1}}'


class SocketTest(SceneTest):
    def fetch(self, viewer, path, method="GET", **headers):
        connection = http.client.HTTPConnection(viewer.address, timeout=PATIENCE_SECONDS)
        self.addCleanup(connection.close)
        connection.request(method, path, headers=headers)
        return connection.getresponse()

    def open_socket(self, viewer, **options):
        socket = websocket.create_connection(f"ws://{viewer.address}/watch", PATIENCE_SECONDS, **options)
        self.addCleanup(socket.shutdown)
        return socket

    def call(self, socket, message):
        socket.send(message)
        line, image = socket.recv().split(b"\n", 1)
        word, body = line.decode().split(" ", 1)
        return word, json.loads(body), image

    def hello(self, socket, token=""):
        word, body, _ = self.call(socket, f"hello {token}")
        self.assertEqual(word, "scenes", body)
        return body

    def converge(self, socket, view, **options):
        """The last frame's report."""
        message = "watch " + json.dumps({"options": options, "view": view})
        while True:
            word, frame, _ = self.call(socket, message)
            self.assertEqual(word, "frame", frame)
            if frame["report"]["converged"]:
                return frame["report"]
            message = "watch " + json.dumps({"ack_frame_number": frame["frame_number"]})


def small_view(scene, **more):
    return {"camera": {**scene["home"], "width": 160, "height": 90,
                       "pinhole": {"fx": 100, "fy": 100, "cx": 80, "cy": 45}}, **more}


class GatewayTest(SocketTest):
    def test_serves_only_its_own_files(self):
        viewer = self.start(Viewer(self.serve()))
        page = self.fetch(viewer, "/")
        self.assertIn(b"<title>splatd</title>", page.read())
        self.assertIn("default-src 'self'", page.headers["Content-Security-Policy"])
        self.assertIn("javascript", self.fetch(viewer, "/main.js").headers["Content-Type"])
        self.assertEqual(self.fetch(viewer, "/../bridge.h").status, 404)
        self.assertEqual(self.fetch(viewer, "/", "POST").status, 405)

    def test_refuses_other_origins_and_other_names(self):
        viewer = self.start(Viewer(self.serve()))
        for origin in "https://elsewhere.example", "http://127.0.0.1:1", "null":
            with self.subTest(origin), self.assertRaisesRegex(websocket.WebSocketException, "403"):
                self.open_socket(viewer, origin=origin)
        # A site that has pointed its own name at this machine.
        self.assertEqual(self.fetch(viewer, "/", Host="rebound.example").status, 403)
        with self.assertRaisesRegex(websocket.WebSocketException, "403"):
            self.open_socket(viewer, host="rebound.example", origin="http://rebound.example")

    def test_only_listed_origins_may_embed(self):
        viewer = self.start(Viewer(self.serve(self.token_config(TOKEN)), "--embed-origin",
                                   "https://shop.example"))
        script = self.fetch(viewer, "/splatd-view.js", Origin="https://shop.example")
        self.assertEqual(script.headers["Access-Control-Allow-Origin"], "https://shop.example")
        self.assertRegex(self.fetch(viewer, "/").headers["Content-Security-Policy"],
                         "frame-ancestors https://shop.example$")
        socket = self.open_socket(viewer, origin="https://shop.example")
        self.assertEqual(self.call(socket, f"hello {TOKEN}")[0], "scenes")
        for origin in "https://elsewhere.example", "http://shop.example", "https://shop.example:8443":
            self.assertEqual(self.fetch(viewer, "/splatd-view.js", Origin=origin).status, 403)
            with self.assertRaisesRegex(websocket.WebSocketException, "403"):
                self.open_socket(viewer, origin=origin)
        self.assertEqual(self.fetch(viewer, "/", Host="shop.example").status, 403)

    def test_a_shared_viewer_does_not_lend_its_place_on_loopback(self):
        viewer = self.start(Viewer(self.serve(), "--embed-origin", "https://shop.example",
                                   "--allow-unauthenticated"))
        socket = self.open_socket(viewer)
        for token in "", "anything":
            self.assertFalse(self.call(socket, f"hello {token}")[1]["rights"]["admin"])
            self.assertEqual(self.call(socket, SET_HOME)[1]["code"], "PERMISSION_DENIED")

    def test_a_frozen_daemon_is_not_called_full(self):
        daemon = self.serve()
        socket = self.open_socket(self.start(Viewer(daemon)))
        self.call(socket, "hello ")
        daemon.freeze()
        for _ in range(8):
            socket.send(HEARTBEAT)
        codes = {json.loads(socket.recv().split(b" ", 1)[1])["code"] for _ in range(8)}
        self.assertEqual(codes - {"ABORTED"}, {"DEADLINE_EXCEEDED"})

    def test_screenshots_end_with_their_pages_and_keep_no_new_page_waiting(self):
        daemon = self.serve()
        viewer = self.start(Viewer(daemon))
        tabs = [self.open_socket(viewer) for _ in range(8)]
        home = [self.hello(tab) for tab in tabs][0]["scenes"][0]["home"]
        large = json.dumps({"views": [{"camera": {**home, "width": 7680, "height": 4320}}]})
        # A frozen daemon finishes none of them, however fast the machine.
        daemon.freeze()
        for tab in tabs:
            tab.send(f"render {large}")
            self.assertEqual(self.call(tab, "dance {}")[1]["code"], "UNIMPLEMENTED")  # So that was read.
        newcomer = self.open_socket(viewer)
        newcomer.send("token ")
        self.assertEqual(self.call(newcomer, HEARTBEAT)[1]["code"], "DEADLINE_EXCEEDED")
        for tab in tabs:
            tab.close()
        daemon.thaw()
        view = small_view(self.hello(newcomer)["scenes"][0])
        self.assertEqual(self.call(newcomer, f"render {json.dumps({'views': [view]})}")[0], "render")
        eventually(lambda: daemon.stats()["batches"] == 0, "the screenshots to end")
        self.assertEqual(daemon.stats()["exact_views"], 1)

    def test_a_still_view_goes_finer_only_where_there_is_room(self):
        daemon = self.serve()
        socket = self.open_socket(self.start(Viewer(daemon)))
        view = small_view(self.hello(socket)["scenes"][0], tau=2)
        plain = self.converge(socket, view)
        finer = self.converge(socket, view, still_tau=0.5)
        self.assertEqual((plain["tau_reached"], finer["tau"], finer["tau_reached"]), (2, 2, 0.5))
        self.assertEqual(finer["splats_in_view"],
                         self.converge(socket, {**view, "tau": 0.5})["splats_in_view"])
        self.assertGreater(finer["splats_in_view"], plain["splats_in_view"])
        self.assertEqual(self.converge(socket, view, still_tau=5)["tau_reached"], 2)
        splatctl("budgets", "--server", daemon.address, "--splats-per-frame", 2048)
        self.assertGreater(self.converge(socket, view, still_tau=0.5)["tau_reached"], 0.5)

    def test_behind_a_proxy_each_page_needs_a_token(self):
        daemon = self.serve(self.token_config(TOKEN))
        viewer = self.start(Viewer(daemon, "--origin", "HTTPS://Viewer.example:443/"))
        socket = self.open_socket(viewer, host="viewer.example", origin="https://viewer.example")
        for token in "", "wrong", "two\nlines", "x" * 20_000, "wrong":
            self.assertEqual(self.call(socket, f"hello {token}")[1]["code"], "UNAUTHENTICATED")
            self.assertEqual(self.call(socket, 'render {"views": [{}]}')[1]["code"], "UNAUTHENTICATED")
        self.assertEqual(self.call(socket, f"hello {TOKEN}")[1]["scenes"][0]["name"], "town")

    def test_is_not_shared_without_tokens_or_with_its_own(self):
        shared = ["view", "--listen", "127.0.0.1:0", "--origin", "https://viewer.example", "--server"]
        own_token = [self.serve(self.token_config(TOKEN)).address, "--token-file", self.folder / "token"]
        for flags in [self.serve().address], own_token:
            self.assertIn("--allow-unauthenticated", splatctl(*shared, *flags, status=1).stderr)

    def test_names_an_address_that_it_cannot_use(self):
        daemon = self.serve()
        for address, cause in (daemon.address, "in use"), ("8080", "HOST:PORT"):
            result = splatctl("view", "--server", daemon.address, "--listen", address, status=1)
            self.assertIn(cause, result.stderr)

    def test_a_bad_message_gets_an_error_and_the_socket_lives_on(self):
        socket = self.open_socket(self.start(Viewer(self.serve())))
        self.assertEqual(self.call(socket, "pick {}")[1]["code"], "FAILED_PRECONDITION")
        home = self.call(socket, "hello ")[1]["scenes"][0]["home"]
        huge = json.dumps({"views": [{"camera": {**home, "width": 16000, "height": 16000}}]})
        for message, code in [("dance {}", "UNIMPLEMENTED"), ("watch {", "INVALID_ARGUMENT"),
                              ('watch {"ack_frame_number": 1}', "FAILED_PRECONDITION"),
                              (f"render {huge}", "INVALID_ARGUMENT"),
                              ('render {"views": [{}], "arrays": {"count": 2}}', "INVALID_ARGUMENT"),
                              ('depth {"region": {"width": 1, "height": 1}, "arrays": {"count": 99}}',
                               "INVALID_ARGUMENT"),
                              ('pick {"scene": "nowhere"}', "NOT_FOUND")]:
            self.assertEqual(self.call(socket, message)[1]["code"], code, message)
        small = json.dumps({"views": [{"camera": {**home, "width": 40, "height": 30}}]})
        self.assertEqual(read_picture(io.BytesIO(self.call(socket, f"render {small}")[2])).shape, (30, 40, 3))

    def test_a_session_ends_with_its_page_and_with_the_viewer(self):
        daemon = self.serve()
        viewer = self.start(Viewer(daemon))

        def expect_sessions(count):
            def sessions():
                return json.loads(splatctl("stats", "--server", daemon.address, "--json").stdout)["sessions"]
            eventually(lambda: sessions() == count, f"{count} sessions")

        sockets = [self.open_socket(viewer) for _ in range(2)]
        for socket in sockets:
            home = self.call(socket, "hello ")[1]["scenes"][0]["home"]
            request = {"options": {}, "view": {"camera": {**home, "width": 40, "height": 30}}}
            self.assertEqual(self.call(socket, f"watch {json.dumps(request)}")[0], "frame")
        expect_sessions(2)
        sockets[0].shutdown()
        expect_sessions(1)
        viewer.process.send_signal(signal.SIGTERM)
        self.assertEqual(viewer.process.wait(), 0)
        expect_sessions(0)


class LinkTest(SocketTest):
    def setUp(self):
        super().setUp()
        self.config = self.folder / "config.txtpb"
        for name in "owner", "viewer":
            (self.folder / name).write_text(f"the-token-of-the-{name}")
        self.config.write_text(f'scenes {{ path: "{self.town}" name: "acme/hall" }}\n' + link_config(
            self.folder, 'tokens { file: "owner" scenes: "acme/*" share: true } tokens { file: "viewer" }'))
        self.daemon = self.start(Daemon(shutil.copy(self.town, self.folder), "--config", self.config))
        self.socket = self.open_socket(self.start(Viewer(self.daemon)))

    def ask(self, token, *arguments, status=0):
        return splatctl(*arguments, "--server", self.daemon.address, "--token-file", self.folder / token,
                        status=status)

    def share(self, *flags, by="admin"):
        return json.loads(self.ask(by, "share", "--json", *flags).stdout)

    def expect_refusals(self, scene, seeing, owning):
        views = {"pick": {}, "render": {"views": [{}]}, "watch": {"options": {"scene": scene}, "view": {}},
                 "depth": {"views": [{}], "region": {"width": 1, "height": 1}}}
        for word, request in views.items():
            request = request if word == "watch" else {"scene": scene, **request}
            self.assertEqual(self.call(self.socket, f"{word} {json.dumps(request)}")[1]["code"], seeing, word)
        for message in SET_HOME, 'share {"seconds": 60}':
            self.assertEqual(self.call(self.socket, message)[1]["code"], owning, message)

    def test_a_link_opens_its_own_scene_and_no_more(self):
        before = time.time()
        link = self.share("--scene", "acme/hall", "--expires", "2d", "--viewer", "https://viewer.example/")
        self.assertTrue(int(before) <= link["expires"] - 2 * 86400 <= time.time())
        self.assertEqual(link["token"], sign_link("acme/hall", link["expires"]))
        address, fragment = urllib.parse.urldefrag(link["url"])
        self.assertEqual((address, dict(urllib.parse.parse_qsl(fragment))),
                         ("https://viewer.example/", {"scene": "acme/hall", "token": link["token"]}))

        answer = self.hello(self.socket, link["token"])
        (scene,) = answer["scenes"]
        self.assertEqual(scene["name"], "acme/hall")
        self.assertEqual(answer["rights"], {"admin": False, "share": False, "link_expires": link["expires"]})
        self.assertNotIn("memory", self.converge(self.socket, small_view(scene)))
        self.expect_refusals("town", "NOT_FOUND", "PERMISSION_DENIED")
        depth = {"display": "DISPLAY_DEPTH"}
        for word, request in ("render", {"views": [depth]}), ("watch", {"options": {}, "view": depth}):
            self.assertEqual(self.call(self.socket, f"{word} {json.dumps(request)}")[1]["code"],
                             "PERMISSION_DENIED")
        (self.folder / "link").write_text(link["token"])
        for command in ["stats"], ["budgets"], ["reload"], ["unload-scene", "town"], ["load-scene", "x"]:
            self.assertIn("administrator", self.ask("link", *command, status=1).stderr)

    def test_an_expired_or_altered_link_opens_nothing(self):
        later = time.time() + 3600
        good, other = sign_link("acme/hall", later).split("."), sign_link("town", later + 1).split(".")
        for token, cause in ((sign_link("town", 1000), "has expired, at 1970-01-01 00:16:40 UTC"),
                             (".".join([*other[:2], *good[2:]]), "not valid"),
                             (".".join([*good[:2], other[2], good[3]]), "not valid")):
            self.assertIn(cause, self.call(self.socket, f"hello {token}")[1]["message"])
            self.expect_refusals("town", "UNAUTHENTICATED", "UNAUTHENTICATED")
            (self.folder / "link").write_text(token)
            for command in "scenes", "stats", "reload":
                self.assertIn(cause, self.ask("link", command, status=1).stderr)

    def test_a_new_key_ends_the_sessions_of_links(self):
        token = self.share("--scene", "town")["token"]
        self.converge(self.socket, small_view(self.hello(self.socket, token)["scenes"][0]))
        (self.folder / "key").write_text("another-key-for-the-links")
        self.ask("admin", "reload")
        self.assertIn(b"withdrawn", self.socket.recv())
        self.assertIn("withdrawn", self.call(self.socket, f"hello {token}")[1]["message"])
        self.assertIn("memory", self.converge(self.socket, small_view(
            self.hello(self.socket, ADMIN_TOKEN)["scenes"][0]), scene="town"))

    def test_who_may_share_what(self):
        self.assertIn("scene=acme%2Fhall", self.share(by="owner")["url"])
        self.assertIn("no scene 'town'", self.ask("owner", "share", "--scene", "town", status=1).stderr)
        self.hello(self.socket, "the-token-of-the-owner")
        self.assertEqual(self.call(self.socket, 'share {"scene": "town", "seconds": 9}')[1]["code"],
                         "NOT_FOUND")
        self.assertIn("auth.tokens.share", self.ask("viewer", "share", "--scene", "town", status=1).stderr)
        self.assertIn("10 years", self.ask("owner", "share", "--expires", "4000d", status=1).stderr)
        self.assertIn("auth.link_key_file", splatctl("share", "--server", self.serve().address,
                                                     status=1).stderr)


class HomeTest(SocketTest):
    def test_a_saved_home_outlasts_a_restart_whatever_the_axes_of_the_source(self):
        write_room(self.folder / "room.ply")
        (self.folder / "hall.json").write_text(json.dumps(
            {"inputs": [{"path": "room.ply", "matrix": [0, 2, 0, 0, 1, 0, 0, 0, 0, 0, 1, 0]}]}))
        (self.folder / "config.txtpb").write_text(
            'cache_folder: "cache" scenes { path: "hall.json" } scenes { path: "room.ply" axes: "RUB" }')
        daemon = self.start(Daemon("--config", self.folder / "config.txtpb"))
        socket = self.open_socket(self.start(Viewer(daemon)))
        self.assertTrue(self.hello(socket)["rights"]["admin"])
        for name in "hall", "room":
            for change in ({"up": {"x": 3, "y": -4}},
                           {"home": {"position": [1, -1, 0], "look_at": [1, -1, 2], "fov": 90}}):
                word, saved, _ = self.call(socket, "home " + json.dumps({"scene": name, **change}))
                self.assertEqual(word, "home", saved)
        served = self.hello(socket)["scenes"]
        for scene in served:
            np.testing.assert_allclose(list(scene["up"].values()), [0.6, -0.8, 0], atol=1e-9)
            self.assertEqual(list(scene["home"]["position"].values()), [1, -1, 0])
            self.assertAlmostEqual(scene["home"]["pinhole"]["fx"], 960)
        daemon.restart()
        listed = json.loads(splatctl("scenes", "--json", "--server", daemon.address).stdout)
        self.assertEqual(listed["scenes"], served)

    def test_a_home_that_cannot_be_saved_changes_nothing(self):
        town = shutil.copy(self.town, self.folder)
        socket = self.open_socket(self.start(Viewer(self.start(Daemon(town, "--up", "-y")))))
        before = self.hello(socket)
        home = {"position": [1, 2, 3], "look_at": [1, 2, 3]}
        for change, cause in (({"up": {"z": 1}}, "--up is set"), ({"up": {}}, "not a direction"),
                              ({"home": home}, "home.look_at"), ({}, "neither")):
            error = self.call(socket, "home " + json.dumps({"scene": "town", **change}))[1]
            self.assertIn(cause, error["message"])
        self.assertEqual(self.hello(socket), before)
        self.assertEqual([file.name for file in self.folder.iterdir()], ["town.gsh"])


if __name__ == "__main__":
    unittest.main()
