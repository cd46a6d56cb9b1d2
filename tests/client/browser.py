"""Headless Chromium and Firefox, with what a user does to the viewer's page."""

import base64
import importlib.util
import io
import json
import os
import shutil
import socket
import sys
import tempfile
import unittest
from pathlib import Path

import numpy as np

from support import PATIENCE_SECONDS, SceneTest, Viewer, eventually, psnr, read_picture

if HAS_SELENIUM := importlib.util.find_spec("selenium"):
    import websocket
    from selenium import webdriver
    from selenium.webdriver.common import utils
    from selenium.webdriver.remote.command import Command

WIDTH, HEIGHT = 640, 400
KEYS = {"enter": "\ue007", "escape": "\ue00c", "end": "\ue010", "home": "\ue011", "left": "\ue012",
        "up": "\ue013", "right": "\ue014"}


def loopback_service(base, program, **options):
    """Selenium's own goes by the name `localhost`, which a root without /etc/hosts does not know."""
    class Service(base):
        @property
        def service_url(self):
            return f"http://127.0.0.1:{self.port}"

        def is_connectable(self):
            return utils.is_connectable(self.port, "127.0.0.1")

    return Service(program, **options)


class Browser:
    """In its scripts, `view` is the page's <splatd-view>."""

    def __init__(self):
        self._downloads = tempfile.TemporaryDirectory()
        self.downloads = Path(self._downloads.name)
        self.driver = self.launch()
        self.driver.set_script_timeout(PATIENCE_SECONDS)

    def quit(self):
        self.driver.quit()
        self._downloads.cleanup()

    def open(self, url):
        self.driver.get("about:blank")
        self.driver.get(url)

    def run(self, body, *arguments):
        """Runs the body of an async function."""
        return self.driver.execute_script(
            f"const view = document.querySelector('splatd-view'); return (async () => {{ {body} }})()",
            *arguments)

    def find(self, selector):
        return self.driver.find_element("css selector", selector)

    def shows(self, selector):
        return self.find(selector).is_displayed()

    def click(self, selector):
        self.find(selector).click()

    def choose(self, value):
        self.click(f"label:has([value={value}])")

    def choose_scene(self, name):
        option = "return [...document.getElementById('scenes').options].find(o => o.value === arguments[0])"
        eventually(lambda: self.run(option, name), f"{name} in the menu").click()

    def wait_for_text(self, selector, text):
        eventually(lambda: text in self.find(selector).text, f"'{text}' in {selector}")

    def notice(self):
        return self.run("""const notice = view.shadowRoot && view.shadowRoot.getElementById('notice');
                           return notice && !notice.hidden ? notice.innerText : ''""")

    def wait_for_notice(self, text):
        eventually(lambda: text in self.notice(), f"a notice with '{text}'")

    def wait_for_remark(self, text):
        eventually(lambda: text in self.run("return view.shadowRoot.getElementById('remark').textContent"),
                   f"a remark with '{text}'")

    def when_still(self, expression, state="sharp"):
        """Its value once the camera has stopped and the picture is final."""
        return self.run(f"""
          const nextFrame = () => new Promise(requestAnimationFrame);  // At which a pose is sent.
          do {{
            await new Promise((resolve) => setTimeout(resolve, 20));
            await nextFrame();
            await nextFrame();
          }} while (view.moving || view.state !== '{state}');
          return {expression};""")

    def sharp_picture(self):
        return self.picture_at(self.when_still("view.shadowRoot.getElementById('picture').toDataURL()"))

    @staticmethod
    def picture_at(data_url):
        return read_picture(io.BytesIO(base64.b64decode(data_url.split(",")[1])))

    def pose(self):
        """The eye and the target, once they are still."""
        camera = self.when_still("view.camera")
        return np.array(camera["eye"], float), np.array(camera["target"], float)

    def look(self, eye, target):
        self.run("view.camera = {eye: arguments[0], target: arguments[1], fov: 70}", eye, target)
        self.when_still("0")

    def place_of(self, point):
        return self.run("return view.project(arguments[0])", point)

    def act(self, *sources):
        self.driver.execute(Command.W3C_ACTIONS, {"actions": list(sources)})

    @staticmethod
    def _stroke(kind, name, places, button=0):
        first, *rest = ({"type": "pointerMove", "x": round(x), "y": round(y), "duration": 0}
                        for x, y in places)
        down, up = ({"type": change, "button": button} for change in ("pointerDown", "pointerUp"))
        return {"type": "pointer", "id": name, "parameters": {"pointerType": kind},
                "actions": [first, down, *rest, up]}

    def drag(self, start, end, button=0):
        self.act(self._stroke("mouse", "mouse", np.linspace(start, end, 4), button))

    def click_at(self, x, y):
        self.act(self._stroke("mouse", "mouse", [(x, y)]))

    def tap(self, x, y):
        self.act(self._stroke("touch", "finger 0", [(x, y)]))

    def touch(self, starts, ends):
        """Moves one finger or several."""
        self.act(*(self._stroke("touch", f"finger {i}", np.linspace(start, end, 5))
                   for i, (start, end) in enumerate(zip(starts, ends))))

    def wheel(self, x, y, pixels):
        self.act({"type": "wheel", "id": "wheel",
                  "actions": [{"type": "scroll", "x": x, "y": y, "deltaX": 0, "deltaY": pixels}]})

    def _keys(self, key, *changes):
        self.act({"type": "key", "id": "keys",
                  "actions": [{"type": change, "value": KEYS.get(key, key)} for change in changes]})

    def press(self, key):
        self._keys(key, "keyDown", "keyUp")

    def hold(self, key, until):
        """Holds a key down until an expression is true, in which `start` is the camera at first."""
        self.run("window.start = view.camera")
        self._keys(key, "keyDown")
        try:
            eventually(lambda: self.run(f"return {until}"), until)
        finally:
            self._keys(key, "keyUp")

    def stop_the_clock_of_events(self):
        """Any two taps are then quick enough to be a double one."""
        self.run("Object.defineProperty(Event.prototype, 'timeStamp', {value: 0})")

    def download(self, name, folder):
        """Waits for the browser to save a file of this name, and moves it to `folder`."""
        file = self.downloads / name
        eventually(lambda: list(self.downloads.iterdir()) == [file] and file.stat().st_size, name)
        return Path(shutil.move(file, folder / name))


class Chromium(Browser):
    program = shutil.which("chromedriver")

    def launch(self):
        options = webdriver.ChromeOptions()
        for flag in ("--headless=new", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage",
                     "--disable-background-networking", "--disable-component-update", "--no-proxy-server",
                     "--remote-debugging-pipe",  # ChromeDriver would look for a port at `localhost` too.
                     # Only loopback can be reached, so the page cannot lean on anything else.
                     "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"):
            options.add_argument(flag)
        options.accept_insecure_certs = True  # The test's own.
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        self.driver = webdriver.Chrome(
            service=loopback_service(webdriver.chrome.service.Service, self.program), options=options)
        self.devtools("Browser.setDownloadBehavior", behavior="allow", downloadPath=str(self.downloads))
        return self.driver

    def devtools(self, command, **parameters):
        return self.driver.execute_cdp_cmd(command, parameters)

    def resize(self, width, height, pixel_ratio=1, touch=False):
        self.devtools("Emulation.setDeviceMetricsOverride", width=width, height=height,
                      deviceScaleFactor=pixel_ratio, mobile=touch)
        self.devtools("Emulation.setTouchEmulationEnabled", enabled=touch, maxTouchPoints=2)

    def errors(self):
        """Those since the last call, but for failed connections."""
        return [entry["message"] for entry in self.driver.get_log("browser")
                if entry["level"] == "SEVERE" and entry["source"] != "network"]


class Firefox(Browser):
    program = shutil.which("firefox-esr") and shutil.which(
        "geckodriver", path=os.environ["PATH"] + ":/opt/geckodriver/bin")

    def launch(self):
        options = webdriver.FirefoxOptions()
        options.binary_location = shutil.which("firefox-esr")
        options.add_argument("-headless")
        options.accept_insecure_certs = True
        options.set_capability("webSocketUrl", True)
        del options.capabilities["moz:debuggerAddress"]
        # Anything but loopback goes to a proxy of the test's own, which refuses it.
        self._no_proxy = socket.socket()
        self._no_proxy.bind(("127.0.0.1", 0))
        proxy = {f"network.proxy.{scheme}{key}": value for scheme in ("http", "ssl")
                 for key, value in zip(("", "_port"), self._no_proxy.getsockname())}
        for name, value in {**proxy, "network.proxy.type": 1, "network.proxy.failover_direct": False,
                            "browser.download.folderList": 2, "browser.download.dir": str(self.downloads),
                            "browser.download.alwaysOpenPanel": False,
                            "dom.ipc.processPrelaunch.enabled": False}.items():
            options.set_preference(name, value)
        service = loopback_service(webdriver.firefox.service.Service, self.program, log_path=os.devnull)
        self.driver = webdriver.Firefox(service=service, options=options)
        self._bidi = websocket.create_connection(self.driver.capabilities["webSocketUrl"], PATIENCE_SECONDS,
                                                 suppress_origin=True)
        self._log = []
        self._ask("session.subscribe", events=["log.entryAdded"])
        return self.driver

    def quit(self):
        self._bidi.shutdown()
        super().quit()
        self._no_proxy.close()

    def _ask(self, method, **parameters):
        """By WebDriver BiDi, which this Selenium does not speak."""
        self._bidi.send(json.dumps({"id": 1, "method": method, "params": parameters}))
        while (message := json.loads(self._bidi.recv()))["type"] == "event":
            self._log.append(message["params"])
        if message["type"] != "success":
            raise AssertionError(message)

    def resize(self, width, height, pixel_ratio=1, touch=False):
        self._ask("browsingContext.setViewport", context=self.driver.current_window_handle,
                  viewport={"width": width, "height": height}, devicePixelRatio=pixel_ratio)

    def errors(self):
        """As Chromium's. Firefox tells of a failed connection only in words, and only at times."""
        self._ask("session.status")
        log, self._log = self._log, []
        failed = ("The connection to ws", "Firefox can’t establish a connection to the server at ws")
        return [entry["text"] for entry in log
                if entry["level"] == "error" and not entry["text"].startswith(failed)]


def is_installed(kind):
    return bool(HAS_SELENIUM and kind.program)


class BrowserTest(SceneTest):
    """Its tests share one `browser`, of the class `kind`."""

    kind = Chromium

    @classmethod
    def setUpClass(cls):
        if not is_installed(cls.kind):
            raise unittest.SkipTest(f"there is no {cls.kind.__name__} with its driver and Selenium")
        super().setUpClass()
        cls.browser = cls.kind()
        cls.addClassCleanup(cls.browser.quit)

    @classmethod
    def share(cls, program):
        """Keeps a program for all the tests."""
        cls.addClassCleanup(program.kill)
        return program

    def open(self, url, width=WIDTH, height=HEIGHT, **screen):
        self.browser.resize(width, height, **screen)
        self.browser.open(url)

    def open_own(self, daemon, **screen):
        """Opens a viewer of a daemon that the test may change or stop."""
        self.daemon, self.viewer = daemon, self.start(Viewer(daemon))
        self.open(self.viewer.url, **screen)

    def tearDown(self):
        self.browser.driver.switch_to.default_content()
        errors = self.browser.errors()
        self.browser.run("try { localStorage.clear(); sessionStorage.clear(); } catch {}")
        self.browser.driver.get("about:blank")
        self.assertEqual(errors, [])

    def assert_same(self, a, b):
        self.assertGreater(psnr(a, b), 45)

    def assert_different(self, a, b):
        self.assertLess(psnr(a, b), 30)


def in_each_browser(case):
    """A module's `load_tests`, which runs a BrowserTest in each browser."""
    def load_tests(loader, *_):
        return unittest.TestSuite(
            loader.loadTestsFromTestCase(type(kind.__name__, (case,), {"kind": kind}))
            for kind in (Chromium, Firefox))
    return load_tests


def main():
    if not is_installed(Chromium) and not is_installed(Firefox):
        print("Skipped: the viewer's tests need Chromium or Firefox, its driver, and Selenium.")
        sys.exit(77)
    unittest.main()
