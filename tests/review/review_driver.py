"""Starts `dermseg review` and works its page in Chromium, for the tests and for benchmarks/review.py."""

import json
import re
import shutil
import subprocess
import sys
import time
from http.client import HTTPConnection
from itertools import cycle
from urllib.parse import urlsplit

from playwright.sync_api import expect

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
DECIDING = ("Enter", "a", "s", "n", "u")
MARGIN = 20  # around the whole photo, in viewport.js

expect.set_options(timeout=30_000)


def launch(playwright):
    return playwright.chromium.launch(executable_path=CHROMIUM, args=[*OFFLINE, "--disable-gpu"])


def wait_for(condition, pause=0.05):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(pause)


class Server:
    def __init__(self, photos, output, *options, port=0, command=("-m", "dermseg"), browser=False, **popen):
        words = [*command, "review", photos, "-o", output, "--port", port, *options]
        words += [] if browser else ["--no-browser"]
        self.process = subprocess.Popen([sys.executable, *map(str, words)], stdout=subprocess.PIPE, text=True, **popen)
        self.link = re.search(r"http://\S+", self.process.stdout.readline())[0]
        self.port, self.token = urlsplit(self.link).port, self.link.split("token=")[1]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()

    def kill(self):
        self.process.kill()
        self.process.wait()
        self.process.stdout.close()

    def send(self, path, body=None, **headers):
        """The response, with its `body` read."""
        connection = HTTPConnection("127.0.0.1", self.port, timeout=60)
        headers = {"Authorization": f"Bearer {self.token}"} | headers
        try:
            connection.request("GET" if body is None else "POST", path, body, headers)
            response = connection.getresponse()
            response.body = response.read()
        finally:
            connection.close()
        return response

    def api(self, path, body=None):
        response = self.send(f"/api/{path}", None if body is None else json.dumps(body))
        assert response.status == 200, response.body
        return json.loads(response.body)

    def entries(self):
        return {entry["name"]: entry for entry in self.api("queue/0")["entries"]}


class Tab:
    """Takes points in the photo's own pixels, as long as the whole photo is on the stage."""

    def __init__(self, context, link):
        self.page = page = context.new_page()
        self.errors, self._stage, self._spots = [], None, cycle((20, 40))
        page.on("pageerror", lambda error: self.errors.append(error))
        page.goto(link)
        self.settle()

    def settle(self):
        expect(self.page.locator("#stage")).to_have_attribute("aria-busy", "false")
        assert not self.errors, [error.stack for error in self.errors]

    @property
    def name(self):
        return self.page.locator("#name").inner_text()

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def open(self, name):
        # Two quick clicks on one spot are a double click, whose second half the page drops.
        spot = {"x": next(self._spots), "y": 20}
        self.page.locator("#list button").filter(has=self.page.get_by_text(name, exact=True)).click(position=spot)
        expect(self.page.locator("#name")).to_have_text(name)
        self.settle()

    def press(self, *keys):
        for key in keys:
            if key in DECIDING:
                self.look()
            self.page.keyboard.press(key)
            self.settle()

    def look(self):
        """Waits until what is on screen has been there for long enough to decide on."""
        in_front = ":is(dialog[open], body:not(:has(dialog[open])))"
        expect(self.page.locator(f"{in_front} button[aria-disabled=true]:enabled:visible")).to_have_count(0)

    def ask(self, key):
        """Presses a key that brings up a question."""
        self.look()
        self.page.keyboard.press(key)
        expect(self.page.get_by_role("dialog")).to_be_visible()

    def answer(self, label):
        self.page.get_by_role("dialog").get_by_role("button", name=label, exact=True).click()
        self.settle()

    def twice(self, target, meanwhile):
        """A double press of a key, or a double click on a locator, whose second half arrives after `meanwhile`.

        The two carry times that are 150 ms apart, however slowly the test runs.
        """
        self.look()
        devtools, start = self.page.context.new_cdp_session(self.page), time.time()
        if isinstance(target, str):
            code, text = {"Enter": (13, "\r"), "Delete": (46, "")}[target]
            key = {"key": target, "code": target, "windowsVirtualKeyCode": code}
            method, events = "Key", [key | {"type": "keyDown", "text": text}, key | {"type": "keyUp"}]
        else:
            box = target.bounding_box()
            at = {
                "x": box["x"] + box["width"] / 2,
                "y": box["y"] + box["height"] / 2,
                "button": "left",
                "clickCount": 1,
            }
            method, events = "Mouse", [at | {"type": "mousePressed"}, at | {"type": "mouseReleased"}]
        for delay in (0, 0.15):
            for event in events:
                devtools.send(f"Input.dispatch{method}Event", event | {"timestamp": start + delay})
            if not delay:
                meanwhile()

    def place(self, point, shape):
        box = self._stage = self._stage or self.page.locator("#stage").bounding_box()
        scale = min((box["height"] - MARGIN) / shape[0], (box["width"] - MARGIN) / shape[1])
        x, y = ((value + 0.5 - side / 2) * scale for value, side in zip(point, shape[::-1], strict=True))
        return box["x"] + box["width"] / 2 + x, box["y"] + box["height"] / 2 + y

    def click(self, point, shape):
        self.page.mouse.click(*self.place(point, shape))
        self.settle()

    def drag(self, points, shape):
        mouse, places = self.page.mouse, [self.place(point, shape) for point in points]
        mouse.move(*places[0])
        mouse.down()
        for place in places[1:]:
            mouse.move(*place, steps=3)
        mouse.up()
        self.settle()
