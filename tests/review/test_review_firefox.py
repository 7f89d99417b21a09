"""The review page in an ordinary Firefox. Playwright drives only a build of its own, so this speaks Marionette."""

import json
import shutil
import socket
import subprocess
from contextlib import contextmanager

import pytest
from helpers import load, rows, save
from review_driver import MARGIN, Server, wait_for
from review_helpers import SHAPE, beyond, distance_to_border

from dermseg.datasets.practice_set import draw

FIREFOX = shutil.which("firefox-esr") or shutil.which("firefox")
SETTINGS = {"marionette.port": 0, "network.dns.disabled": True}  # any free port, and no way out of this machine


@contextmanager
def firefox(profile):
    """Gives a function that sends one WebDriver command."""
    profile.mkdir()
    (profile / "user.js").write_text("".join(f'user_pref("{k}", {json.dumps(v)});\n' for k, v in SETTINGS.items()))
    words, port = [FIREFOX, "--headless", "--marionette", "--profile", profile], profile / "MarionetteActivePort"
    process = subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        wait_for(lambda: port.exists() and port.read_text())
        with (
            socket.create_connection(("127.0.0.1", int(port.read_text())), 120) as line,
            line.makefile("rb") as answers,
        ):

            def receive():
                return json.loads(answers.read(int(b"".join(iter(lambda: answers.read(1) or b":", b":")))))

            def send(command, **arguments):
                message = json.dumps([0, 1, f"WebDriver:{command}", arguments])
                line.sendall(f"{len(message)}:{message}".encode())
                *_, error, result = receive()
                assert not error, error
                return result.get("value")

            receive()
            send("NewSession")
            yield send
    finally:
        process.terminate()
        process.wait()


@pytest.mark.skipif(not FIREFOX, reason="needs firefox-esr or firefox on PATH")
def test_firefox_opens_clicks_and_saves(tmp_path):
    save(tmp_path / "photos/0.png", draw(0, SHAPE)[0])
    with Server(tmp_path / "photos", tmp_path / "out") as server, firefox(tmp_path / "profile") as send:

        def element(selector, expression):
            return send("ExecuteScript", script=f"return document.querySelector('{selector}').{expression}", args=[])

        send("Navigate", url=server.link)
        wait_for(lambda: element("#stage", "ariaBusy") == "false")
        point = beyond(load(tmp_path / "out/0_segmentation.png") > 0, 25)
        box = element("#stage", "getBoundingClientRect().toJSON()")
        scale = min((box["height"] - MARGIN) / SHAPE[0], (box["width"] - MARGIN) / SHAPE[1])
        x = round(box["x"] + box["width"] / 2 + (point[0] + 0.5 - SHAPE[1] / 2) * scale)
        y = round(box["y"] + box["height"] / 2 + (point[1] + 0.5 - SHAPE[0] / 2) * scale)
        click = [
            {"type": "pointerMove", "x": x, "y": y},
            *({"type": f"pointer{way}", "button": 0} for way in ("Down", "Up")),
        ]
        send("PerformActions", actions=[{"type": "pointer", "id": "mouse", "actions": click}])
        wait_for(lambda: element("#decision", "textContent") == "Edited, not saved")
        press = [{"type": f"key{way}", "value": "a"} for way in ("Down", "Up")]
        send("PerformActions", actions=[{"type": "key", "id": "keyboard", "actions": press}])
        wait_for(lambda: element("body", "dataset.view") == "done")
    assert rows(tmp_path / "out/lesions.csv")[0]["decision"] == "corrected"
    assert distance_to_border(load(tmp_path / "out/0_segmentation.png") > 0, point) <= 1.5
