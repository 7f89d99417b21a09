"""What the folders of a reader study say about who did what."""

import json
import os
import shutil

import numpy as np
import pytest
from helpers import call, rows, save
from playwright.sync_api import expect
from review_driver import Server, wait_for
from review_helpers import SHAPE, draw_polygon, open_sheet, rectangle

from dermseg import Study
from dermseg.datasets.practice_set import draw

pytest_plugins = ["review_fixtures"]

CAMERA = (1500, 2000)
NO_SERVER = ("--port", 0, "--no-browser")


def reader_folders(tmp_path, masks_by_reader):
    """The options that name a folder of masks for each reader. Her masks are of the photos 0.png, 1.png and so on."""
    for reader, masks in masks_by_reader.items():
        for seed, mask in enumerate(masks):
            save(tmp_path / reader / f"{seed}.png", mask)
    return [f"--from={tmp_path / reader}" for reader in masks_by_reader]


def accept_all(server):
    """Returns the photos' entries as they were before."""
    entries = [server.api(f"photos/{entry['id']}/entry") for entry in server.entries().values()]
    verdicts = [{"id": entry["id"], "revision": entry["revision"], "verdict": "accept"} for entry in entries]
    server.api("decisions", {"reviewer": "senior", "verdicts": verdicts})
    return entries


def test_different_spots_are_no_majority_and_one_reader_s_outline_is_hers(review, tmp_path):
    here, there = rectangle(), np.roll(rectangle(), 200, 1)
    tab = review.start(2, *reader_folders(tmp_path, {"ann": [here, here], "bo": [there]}))
    tab.open("0.png")
    expect(tab.page.locator("#reason")).to_contain_text("no spot was outlined by most")
    tab.press("Enter")
    expect(tab.page.locator("#problem")).to_contain_text("no outline yet")
    open_sheet(tab, 2)
    tab.press("t", "Enter")
    expect(tab.page.locator("#counts")).to_contain_text("1 of 2")
    assert review.decisions() == {"1.png": "accepted"}
    assert review.row("1.png")["outline_from"] == "ann"
    tab.press("g", "2", "s")
    expect(tab.page.locator("#reason")).to_be_hidden()  # It asked for an outline, which the photo now has.
    tab.press("b")
    tab.click((200, 250), SHAPE)
    tab.press("s")
    assert review.row()["outline_from"] == "redrawn"


def read_blind(review, folder, reader, shift):
    """The reader draws a dot, which is her lesion 1, and then a lesion of over 100 times its area."""
    review.output = folder
    tab = review.start(0, "--blind", "--by-hand", "--reviewer", reader)
    tab.press("b", *["["] * 12)
    tab.click((50, 50), CAMERA)
    draw_polygon(tab, np.add([(400, 300), (1200, 300), (1200, 900), (400, 900)], shift), CAMERA)
    tab.press("s")
    return f"--from={folder}"


def test_a_reader_s_lesions_reach_the_next_folder_however_small(review, tmp_path):
    save(review.photos / "0.png", draw(0, CAMERA)[0])
    ann, bo = (read_blind(review, tmp_path / name, name, shift) for name, shift in (("ann", 0), ("bo", 20)))
    dot, large = (row["area"] for row in rows(tmp_path / "ann/lesions.csv"))

    review.output = tmp_path / "checked"
    review.start(0, ann).press("s")
    assert [(row["lesion"], row["area"]) for row in review.rows()] == [("1", dot), ("2", large)]

    review.output = tmp_path / "settled"
    tab = review.start(0, ann, bo)
    expect(tab.page.locator("#lesions dt")).to_have_count(2)
    tab.press("1", "s")
    assert {row["area"] for row in review.rows()} == {dot, large}


def test_a_folder_remembers_its_sources_and_a_late_reading_flags_a_settled_photo(review, tmp_path):
    mask = rectangle()
    tab = review.start(2, *reader_folders(tmp_path, {"ann": [mask, mask], "bo": [mask, mask], "cy": [mask]}))
    tab.press("Enter", "Enter")
    shutil.copyfile(tmp_path / "ann/0.png", tmp_path / "bo/0.png")  # The same pixels, in a newer file.
    save(tmp_path / "cy/1.png", np.roll(mask, 200, 1))

    tab = review.start()
    expect(tab.page.locator("h1")).to_contain_text("settling")
    expect(tab.page.locator("#counts")).to_contain_text("1 of 2")
    tab.open("1.png")
    expect(tab.page.locator("#reason")).to_contain_text("after this photo was settled")
    expect(tab.page.locator("#others li")).to_have_count(3)
    wait_for(lambda: review.row("1.png")["status"] == "review")
    tab.press("Enter")
    assert review.row("1.png")["status"] == "ok"

    review.stop()
    (tmp_path / "cy").rename(tmp_path / "moved")
    assert "give --from again" in call("review", review.photos, "-o", review.output, *NO_SERVER).err


def test_the_settled_folder_has_the_readers_scales_unless_they_differ(tmp_path):
    photos = tmp_path / "photos"
    for seed in range(2):
        save(photos / f"{seed}.png", draw(seed, SHAPE)[0])
    for reader, scales in {"ann": (0.02, 0.02), "bo": (0.0202, 0.2)}.items():
        assert call("predict", photos, "-o", tmp_path / reader).status == 0
        with Study(tmp_path / reader) as study:
            for name, scale in zip(study.photos, scales, strict=True):
                study.correct(name, rectangle(), reviewer=reader)
                study.set_scale(name, scale)
    with Server(photos, tmp_path / "final", f"--from={tmp_path / 'ann'}", f"--from={tmp_path / 'bo'}") as server:
        entries = accept_all(server)
    first, second = rows(tmp_path / "final/lesions.csv")
    assert float(first["area_mm2"]) == pytest.approx(rectangle().sum() * 0.02**2)
    assert second["area_mm2"] == ""
    assert "scales range from 0.02 to 0.2" in entries[1]["reason"]


def test_a_folder_that_0_4_settled_goes_on_and_only_a_late_reading_is_flagged(tmp_path, released_0_4):
    photos, final, mask = tmp_path / "photos", tmp_path / "final", rectangle()
    for seed in range(2):
        save(photos / f"{seed}.png", draw(seed, SHAPE)[0])
    sources = reader_folders(tmp_path, {"ann": [mask, mask], "bo": [mask, mask], "cy": [mask]})
    with Server(photos, final, *sources, env=os.environ | {"PYTHONPATH": str(released_0_4.path)}) as server:
        assert "rulerMm" in server.api("session")  # Only the old release says this.
        accept_all(server)
    shutil.copyfile(tmp_path / "ann/0.png", tmp_path / "bo/0.png")
    save(tmp_path / "cy/1.png", np.roll(mask, 200, 1))
    with Server(photos, final, *sources) as server:
        wait_for(lambda: server.entries()["1.png"]["status"] == "changed")
        entry = server.entries()["0.png"]
    assert (entry["decision"], entry["status"], entry["score"]) == ("accepted", "ok", 1)


def test_a_blind_folder_keeps_its_one_reader_and_its_tools(tmp_path):
    photos = save(tmp_path / "photos/0.png", draw(0, SHAPE)[0]).parent
    with Server(photos, tmp_path / "out", "--blind", "--reviewer=Ann"):
        pass
    for option, cause in (("--reviewer=Bo", "blind reading of 'Ann'"), ("--by-hand", "started with clicks")):
        result = call("review", photos, "-o", tmp_path / "out", "--blind", option, *NO_SERVER)
        assert result.status == 2
        assert cause in result.err
    with Server(photos, tmp_path / "out") as server:
        session = server.api("session")
        assert (session["mode"], session["reviewer"]) == ("blind", "Ann")
        assert server.send("/api/decisions", json.dumps({"reviewer": "Bo", "verdicts": []})).status == 400


def test_a_blind_reader_s_first_outline_is_no_correction(review):
    tab = review.start(1, "--blind", "--by-hand")
    draw_polygon(tab)
    tab.press("s")
    expect(tab.page.locator("#decision")).to_contain_text("Outlined")
    assert "correct" not in tab.page.locator("body").inner_text().lower()
