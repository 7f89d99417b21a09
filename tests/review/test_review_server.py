"""`dermseg review` as a program: its guards, and what it leaves on disk when things go wrong."""

import base64
import json
import os
import shutil
import signal
import socket
import sys
import threading
from http.client import HTTPException

import numpy as np
import pytest
from helpers import call, contents, load, rows, save
from PIL import Image
from review_driver import Server, wait_for

from dermseg.datasets.find_dataset import find_pairs
from dermseg.datasets.practice_set import draw

SHAPE = (150, 200)


def write_photos(folder, count=3):
    for seed in range(count):
        save(folder / f"{seed}.png", draw(seed, SHAPE)[0])
    return folder


def box(right):
    """The outline of a rectangle from (10, 10), and its mask."""
    mask = np.zeros(SHAPE, np.uint8)
    mask[10:51, 10 : right + 1] = 255
    return {"lesions": [{"number": 1, "rings": [[10, 10, 10, 50, right, 50, right, 10]]}]}, mask


def fill_of(*rings):
    lesions = [{"number": index + 1, "rings": [ring]} for index, ring in enumerate(rings)]
    return json.dumps({"outline": {"lesions": lesions}, "tool": "fill"})


def details(server, name):
    return server.api(f"photos/{server.entries()[name]['id']}")


def decide(server, entry, verdict="accept", **more):
    verdicts = [{"id": entry["id"], "revision": entry["revision"], "verdict": verdict, **more}]
    return server.api("decisions", {"reviewer": "r", "verdicts": verdicts})[0]


def row_of(output, name):
    return next(row for row in rows(output / "lesions.csv") if row["image"] == name)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("guarded")
    exif = Image.Exif()
    exif[0x013B] = "SECRET NAME"
    save(folder / "photos/a.jpg", draw(0, SHAPE)[0], exif=exif, comment="SECRET NAME")
    with Server(folder / "photos", folder / "out") as server:
        server.folder, server.photo = folder, f"/api/photos/{details(server, 'a.jpg')['entry']['id']}"
        yield server


@pytest.mark.parametrize("token", ["", "Bearer ", "Bearer wrong", "Bearer é"])
def test_nothing_but_the_code_comes_without_the_token(server, token):
    for path in ("/", "/?token=wrong", "/api/session", "/api/queue/0", server.photo, f"{server.photo}/preview"):
        assert server.send(path, Authorization=token).status == 401
    assert server.send("/api/decisions", "{}", Authorization=token).status == 401
    assert server.send("/static/main.js", Authorization=token).status == 200


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "example.invalid"},
        {"Host": "localhost.example.invalid"},
        {"Origin": "http://example.invalid"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
    ],
)
def test_another_host_or_origin_is_refused_even_with_the_token(server, headers):
    assert server.send("/api/session", **headers).status == 403


def test_a_tunnel_from_another_port_works(server):
    assert server.send("/api/session", Host="localhost:9000", Origin="http://localhost:9000").status == 200


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_it_listens_on_loopback_only(server):
    with open("/proc/net/tcp") as table:
        listening = [cells[1] for cells in map(str.split, table) if cells[3] == "0A"]
    assert [address for address in listening if address.endswith(f":{server.port:04X}")] == [
        f"0100007F:{server.port:04X}"
    ]


@pytest.mark.parametrize("path", ["/static/../app.py", "/static/%2e%2e/app.py", "/api/photos/a.jpg/preview"])
def test_a_path_from_the_client_names_nothing(server, path):
    assert server.send(path).status == 404


def test_the_page_gets_no_metadata_and_keeps_no_copy(server):
    assert b"SECRET" in (server.folder / "photos/a.jpg").read_bytes()
    responses = [server.send(f"{server.photo}/{kind}") for kind in ("preview", "full", "small", "large")]
    pictures = [response.body for response in responses[:2]]
    pictures += [base64.b64decode(json.loads(response.body)["picture"].split(",")[1]) for response in responses[2:]]
    assert all(picture.startswith(b"\xff\xd8") and b"SECRET" not in picture for picture in pictures)
    assert {response.getheader("Cache-Control") for response in responses} == {"no-store"}


def test_an_oversized_request_is_refused_before_it_is_read(server):
    assert server.send("/api/decisions", "", **{"Content-Length": str(10**10)}).status == 413
    assert server.send("/api/decisions", iter([b" " * (1 << 20)] * 8 + [b" "])).status == 413


@pytest.mark.parametrize(
    "body",
    [
        "",
        "[" * 100_000,
        "[]",
        '{"outline": {"lesions": []}, "tool": "wand", "points": [[1, 1]]}',
        '{"outline": {"lesions": []}, "tool": "border", "points": []}',
        '{"outline": {"lesions": []}, "tool": "border", "points": [[NaN, 1]]}',
        '{"outline": {"lesions": []}, "tool": "border", "points": [[900, 1]]}',
        '{"outline": {"lesions": []}, "tool": "brush", "points": [[1, 1]], "radius": 1e9}',
        '{"outline": {"lesions": []}, "tool": "polygon", "points": [[1, 1]]}',
        fill_of([1, 1, 900, 1, 5, 5]),
        fill_of([1, 1, 2]),
        fill_of([0, 0, 199, 149] * 10_000),
        fill_of(*[[0, 0, 199, 149]] * 100),
    ],
    ids=lambda body: body[:70],
)
def test_a_bad_edit_is_refused_in_words(server, body):
    response = server.send(f"{server.photo}/edit", body)
    assert response.status in (400, 422) and response.body


def test_a_folder_or_a_port_in_use_is_refused(server, tmp_path):
    photos = server.folder / "photos"
    busy = call("review", photos, "-o", server.folder / "out", "--port", 0, "--no-browser")
    assert busy.status == 1 and "another dermseg job" in busy.err
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = call("review", photos, "-o", tmp_path / "out", "--port", taken.getsockname()[1], "--no-browser")
    assert result.status == 2 and "in use" in result.err and not (tmp_path / "out").exists()


@pytest.mark.skipif(os.name != "posix", reason="needs a shell script and signals")
def test_the_browser_gets_a_link_that_works_once_and_ctrl_c_says_what_is_next(tmp_path):
    script, seen = tmp_path / "browser", tmp_path / "link"
    script.write_text(f'#!/bin/sh\necho "$1" > "{seen}.part" && mv "{seen}.part" "{seen}"\n')
    script.chmod(0o755)
    environment = {**os.environ, "BROWSER": str(script)}
    with Server(write_photos(tmp_path / "photos", 1), tmp_path / "out", browser=True, env=environment) as server:
        wait_for(seen.exists)
        path = "/?" + seen.read_text().strip().split("?")[1]
        assert server.token not in path
        assert server.send(path).getheader("Location") == f"/?token={server.token}"
        assert server.send(path).status == 401
        decide(server, details(server, "0.png")["entry"])
        server.process.send_signal(signal.SIGINT)
        assert server.process.wait(30) == 0
        printed = server.process.stdout.read()
    assert "1 accepted" in printed and f"dermseg measure {tmp_path / 'out'}" in printed


def test_it_takes_up_a_predicted_folder_and_leaves_a_dataset(tmp_path):
    photos, output = write_photos(tmp_path / "photos", 4), tmp_path / "out"
    assert call("predict", photos, "-o", output, "--overlay", "--threshold", 0.3).status == 0
    before, (outline, mask) = contents(output), box(90)
    with Server(photos, output) as server:
        decide(server, details(server, "0.png")["entry"], outline=outline)
        decide(server, details(server, "1.png")["entry"])
        decide(server, details(server, "2.png")["entry"], "unusable")
    after = contents(output)
    assert all(after[f"{seed}_segmentation.png"] == before[f"{seed}_segmentation.png"] for seed in (1, 2, 3))
    assert after["overlays/0_overlay.jpg"] != before["overlays/0_overlay.jpg"]
    assert call("predict", photos, "-o", output, "--replace").status == 0
    assert np.array_equal(load(output / "0_segmentation.png"), mask)
    assert {pair.image.name for pair in find_pairs(output)[0]} == {"0.png", "1.png"}


def test_a_kill_among_saves_loses_none_that_was_confirmed(tmp_path):
    photos, output = write_photos(tmp_path / "photos", 2), tmp_path / "out"
    sent, confirmed, saves = 20, None, 0
    for delay in (0.003, 0.011, 0.019, 0.029, 0.041, None):
        with Server(photos, output) as server:
            found = details(server, "0.png")
            if confirmed:
                right = max(found["outline"]["lesions"][0]["rings"][0][::2])
                assert right in (confirmed, sent) and found["entry"]["decision"] == "corrected"
                assert np.array_equal(load(output / "0_segmentation.png"), box(right)[1])
                wait_for(lambda right=right: row_of(output, "0.png")["box_width"] == str(right - 9))
                assert len(found["versions"]) > saves
            if delay is None:
                break
            entry, timer = found["entry"], threading.Timer(delay, server.process.kill)
            with pytest.raises((OSError, HTTPException)):
                while True:
                    sent += 1
                    receipt = decide(server, entry, outline=box(sent)[0])
                    assert not receipt["error"] and not receipt["conflict"]
                    entry, confirmed, saves = receipt["entry"], sent, saves + 1
                    if timer.ident is None:
                        timer.start()
        assert row_of(output, "0.png")["box_width"] in (str(confirmed - 9), str(sent - 9))


def test_what_other_programs_do_meanwhile_is_never_overwritten_or_hidden(tmp_path):
    photos, output = write_photos(tmp_path / "photos"), tmp_path / "out"
    with Server(photos, output) as server:
        entry = details(server, "0.png")["entry"]
        save(output / "0_segmentation.png", box(70)[1])
        assert decide(server, entry, outline=box(90)[0])["conflict"]
        assert np.array_equal(load(output / "0_segmentation.png"), box(70)[1])
        found = details(server, "0.png")
        assert found["entry"]["decision"] == "corrected"
        assert found["outline"]["lesions"][0]["rings"] == box(70)[0]["lesions"][0]["rings"]
        assert "aside" in [version["kind"] for version in found["versions"]]

        details(server, "1.png")
        (output / "1_segmentation.png").write_bytes(b"not a picture")
        found = details(server, "1.png")
        assert "cannot be shown" in found["problem"] and str(tmp_path) not in found["problem"]
        assert decide(server, found["entry"])["error"]
        assert not decide(server, found["entry"], outline=box(60)[0])["error"]
        assert b"not a picture" in contents(output).values()

        decide(server, details(server, "2.png")["entry"])
    shutil.copy(photos / "0.png", photos / "2.png")
    with Server(photos, output) as server:
        entry = details(server, "2.png")["entry"]
        assert entry["decision"] == "" and "has changed" in entry["reason"]
        assert decide(server, entry, outline=box(80)[0])["entry"]["decision"] == "corrected"
        assert row_of(output, "2.png")["error"] == ""


@pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")
def test_a_conflict_is_still_one_when_the_disk_is_full(tmp_path):
    import resource

    with Server(write_photos(tmp_path / "photos", 1), tmp_path / "out") as server:
        entry = details(server, "0.png")["entry"]
        decide(server, entry, outline=box(70)[0])
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (10, 10))
        receipt = decide(server, entry, outline=box(90)[0])
    assert receipt["conflict"] and receipt["error"]


def test_one_mask_that_cannot_be_written_holds_up_no_other(tmp_path):
    photos, output = write_photos(tmp_path / "photos"), tmp_path / "out"
    (output / "0_segmentation.png").mkdir(parents=True)
    with Server(photos, output) as server:
        wait_for(lambda: all(entry["status"] != "waiting" for entry in server.entries().values()))
        assert [entry["status"] == "error" for entry in server.entries().values()] == [True, False, False]


def test_the_light_install_is_enough_whatever_predict_was_asked_for(tmp_path):
    absent = "import sys; sys.modules.update(dict.fromkeys(['torch', 'monai', 'skimage', 'scipy', 'pydicom']))"
    command = "-c", f"{absent}; from dermseg.cli import main; main()"
    photos = write_photos(tmp_path / "photos", 1)
    assert call("predict", photos, "-o", tmp_path / "out", "--measure", "--report").status == 0
    report = (tmp_path / "out/report.html").read_bytes()
    with Server(photos, tmp_path / "out", command=command) as server:
        found = details(server, "0.png")
        click = {"outline": found["outline"], "tool": "border", "points": [[100, 20]]}
        outline = server.api(f"photos/{found['entry']['id']}/edit", click)
        assert decide(server, found["entry"], outline=outline)["entry"]["decision"] == "corrected"
        server.process.terminate()
        assert server.process.wait(30) == 0
    assert load(tmp_path / "out/0_segmentation.png")[20, 100]
    assert (tmp_path / "out/report.html").read_bytes() != report
