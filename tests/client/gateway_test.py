"""The web server of splatctl view, without a browser."""

import http.client
import io
import json
import signal
import unittest

import websocket

from support import PATIENCE_SECONDS, SceneTest, Viewer, eventually, read_picture, splatctl

TOKEN = "a-token-for-the-gateway-test"


class GatewayTest(SceneTest):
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

    def test_behind_a_proxy_each_page_needs_a_token(self):
        daemon = self.serve(self.token_config(TOKEN))
        viewer = self.start(Viewer(daemon, "--origin", "HTTPS://Viewer.example:443/"))
        socket = self.open_socket(viewer, host="viewer.example", origin="https://viewer.example")
        for token in "", "wrong", "two\nlines":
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


if __name__ == "__main__":
    unittest.main()
