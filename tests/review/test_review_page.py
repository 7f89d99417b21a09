"""The review page in Chromium, judged by what ends up on disk."""

import io
import os
import re
import sys
from datetime import UTC, datetime

import cv2
import nibabel
import numpy as np
import pydicom
import pytest
from helpers import jaccard, off_centre, save
from PIL import Image
from playwright.sync_api import expect
from review_driver import Tab
from review_helpers import CORNERS, SHAPE, beyond, distance_to_border, rectangle, redraw

from dermseg.datasets.practice_set import draw
from dermseg.formats.masks import read_mask

pytest_plugins = ["review_fixtures"]


def test_a_whole_review_from_the_least_confident_photo_to_what_comes_next(review):
    tab = review.start(4, "--reviewer", "second reader")
    queue = sorted(review.server.entries().values(), key=lambda entry: (entry["status"] == "ok", entry["score"]))
    first, second, third, last = (entry["name"] for entry in queue)
    expect(tab.page.locator("#list .name")).to_have_text([first, second, third, last])
    tab.open(first)
    expect(tab.page.locator("#score")).to_have_text(f"{queue[0]['score']:.3f}")
    predicted = review.mask(first[0])

    tab.press("Enter")
    row = review.row(first)
    assert (row["decision"], row["reviewer"], tab.name) == ("accepted", "second reader", second)
    assert abs((datetime.now(UTC) - datetime.fromisoformat(row["decided_at"])).total_seconds()) < 120
    assert np.array_equal(review.mask(first[0]), predicted)

    tab.press("ArrowRight", "u")
    assert (review.row(third)["decision"], tab.name) == ("unusable", last)
    tab.press("ArrowLeft")
    tab.button("Mark as not checked").click()
    tab.settle()
    assert third not in review.decisions()
    tab.press("u", "n")
    assert not review.mask(last[0]).any() and review.row(last)["status"] == "no lesion"

    assert tab.name == second  # It was skipped.
    point = beyond(review.mask(second[0]), 25)
    tab.click(point, SHAPE)
    tab.press("a")
    mask = review.mask(second[0])
    assert distance_to_border(mask, point) <= 1 and int(review.row(second)["area"]) == mask.sum()
    assert review.decisions() == {first: "accepted", second: "corrected", third: "unusable", last: "corrected"}
    expect(tab.page.locator("#done")).to_be_visible()
    expect(tab.page.locator("#done")).to_contain_text(f"dermseg adapt {review.output}")


def test_flagged_photos_come_before_more_doubtful_ok_ones(review):
    states = [("error", None), ("waiting", None), ("ok", 0.9), ("ok", 0.8), ("review", 0.95), ("no lesion", 0)]
    entries = [{"id": at, "status": status, "score": value} for at, (status, value) in enumerate(states)]
    order = """async (entries) => {
        const queue = new (await import("/static/queue.js")).Queue();
        queue.update(entries);
        return queue.shown.map((entry) => entry.id);
    }"""
    assert review.start(1).page.evaluate(order, entries) == [5, 4, 3, 2, 1, 0]


def test_clicks_brush_eraser_slider_and_undo(review):
    tab = review.start(1)
    predicted = review.mask()
    tab.press("b")
    tab.drag([(20, 20), (80, 20)], SHAPE)
    tab.press("e")
    tab.drag([(50, 0), (50, 40)], SHAPE)
    tab.press("s")
    brushed = review.mask()
    assert brushed[20, 20] and brushed[20, 80] and not brushed[20, 50]
    assert np.array_equal(brushed[50:], predicted[50:])

    (x, y), top = beyond(predicted, 20), np.argwhere(predicted)[0] + (8, 0)
    tab.press("i")
    tab.click((x, y), SHAPE)
    tab.press("o")
    tab.click(top[::-1], SHAPE)
    tab.press("s")
    clicked = review.mask()
    assert clicked[y, x] and not clicked[tuple(top)] and np.array_equal(clicked[:35, :100], brushed[:35, :100])

    tab.page.get_by_label("Tighter or looser").fill("10")
    tab.press(",", ",", "s")
    looser = review.mask()
    assert (looser >= clicked).all() and 1.1 < looser.sum() / clicked.sum() < 1.4

    tab.press("r", ".", "Control+z", "Control+z", "Control+Shift+z", "s")
    assert np.array_equal(review.mask(), predicted) and review.row()["decision"] == "accepted"


def test_a_tiny_second_lesion_is_added_without_touching_the_first_which_is_then_removed(review):
    shape = (900, 1200)
    photo, large = draw(2, shape)
    spot = cv2.circle(np.zeros(shape, np.uint8), (90, 90), round(0.1 * np.sqrt(large.sum() / np.pi)), 1, -1) > 0
    photo[spot] = np.median(photo[large], 0)
    save(review.photos / "0.png", photo)
    tab = review.start()
    first = review.mask()
    assert not (first & spot).any()
    tab.press("l")
    tab.click((90, 90), shape)
    tab.press("s")
    added = review.mask() ^ first
    assert jaccard(added, spot) > 0.5 and not added[200:].any() and not added[:, 200:].any()
    assert [row["lesion"] for row in review.rows()] == ["1", "2"]
    tab.press("d")
    tab.click(np.argwhere(large).mean(0)[::-1], shape)
    tab.press("s")
    assert np.array_equal(review.mask(), added) and review.row()["lesion"] == "2"
    expect(tab.page.locator("#lesions dt")).to_have_text(["Lesion 2"])


def test_zoom_shows_every_pixel_and_a_click_lands_where_it_was_aimed(review):
    shape = (1800, 2400)
    photo = cv2.resize(draw(0, SHAPE)[0], shape[::-1])
    photo[200:400, 200:400] = 0
    photo[200:400, 200:400:2] = 255  # Stripes that the preview blurs to grey.
    save(review.photos / "0.jpg", photo, quality=95)
    tab = review.start()
    mouse, (x, y) = tab.page.mouse, map(round, tab.place((300, 300), shape))
    mouse.move(x, y)
    mouse.wheel(0, -1800)
    spread = """() => {
        const canvas = document.querySelector("#picture"), box = canvas.getBoundingClientRect();
        const row = canvas.getContext("2d").getImageData(X - box.left - 20, Y - box.top, 40, 1).data;
        const greens = row.filter((_, index) => index % 4 == 1);
        return Math.max(...greens) - Math.min(...greens) > 200;
    }"""
    for _ in range(300):
        if sharp := tab.page.evaluate(spread.replace("X", str(x)).replace("Y", str(y))):
            break
        tab.page.wait_for_timeout(100)
    assert sharp
    mouse.down()
    mouse.move(x + 90, y + 60, steps=4)
    mouse.up()
    expect(tab.page.locator("#decision")).to_have_text("Not checked")  # A drag pans, and is no click.
    tab.press("b")
    mouse.click(x + 90, y + 60)
    tab.press("s")
    dab = np.argwhere(review.mask()[200:400, 200:400]) + 200
    assert 5 < len(dab) < 50 and np.abs(dab.mean(0) - 300).max() < 3.5


def test_touch_and_pen(review):
    tab = review.start(1)
    predicted, devtools = review.mask(), review.context.new_cdp_session(tab.page)

    def touch(kind, *points):
        places = [dict(zip("xy", tab.place(point, SHAPE), strict=True), id=at) for at, point in enumerate(points)]
        devtools.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": places})

    point = beyond(predicted, 25)
    tab.page.touchscreen.tap(*tab.place(point, SHAPE))
    tab.button("Brush").tap()
    for kind, at in (("Pressed", (20, 280)), ("Moved", (90, 280)), ("Released", (90, 280))):
        place = dict(zip("xy", tab.place(at, SHAPE), strict=True))
        pen = {"type": f"mouse{kind}", "pointerType": "pen", "button": "left", "buttons": int(kind != "Released")}
        devtools.send("Input.dispatchMouseEvent", pen | place)
    touch("Start", (20, 20))
    touch("Move", (90, 20))
    touch("End")
    zoom = tab.page.locator("#zoom").inner_text()
    touch("Start", (300, 30))
    touch("Start", (300, 30), (340, 30))
    touch("Move", (270, 30), (380, 30))
    touch("End")
    expect(tab.page.locator("#zoom")).not_to_have_text(zoom)
    tab.button("Save").tap()
    expect(tab.page.locator("#said")).to_contain_text("corrected")
    mask = review.mask()
    assert distance_to_border(mask, point) <= 1.5 and mask[280, 20:90].all() and mask[20, 20:90].all()
    assert not mask[30, 270:380].any()


def test_an_edit_is_never_left_in_silence(review):
    tab = review.start(2)
    tab.open("0.png")
    predicted = review.mask()
    redraw(tab)
    for answer, then in (("Stay", "0.png"), ("Discard the edit", "1.png")):
        tab.page.keyboard.press("ArrowRight")
        tab.button(answer).click()
        tab.settle()
        assert tab.name == then and np.array_equal(review.mask(), predicted)

    tab.open("0.png")
    expect(tab.page.locator("#decision")).to_have_text("Not checked")
    redraw(tab)
    with tab.page.expect_event("dialog") as asked:
        tab.page.close(run_before_unload=True)
    assert asked.value.type == "beforeunload"
    asked.value.accept()

    tab = Tab(review.context, review.server.link)
    expect(tab.page.locator("#problem")).to_contain_text("never saved")
    tab.page.keyboard.press("g")
    tab.button("Save and go on").click()
    expect(tab.page.locator("#sheet")).to_be_visible()
    assert jaccard(review.mask(), rectangle()) > 0.96


def test_after_a_kill_the_decision_the_versions_and_the_unsaved_edit_are_there(review):
    tab = review.start(1)
    predicted = review.mask()
    redraw(tab)
    tab.press("s")
    saved = review.mask()
    tab.press(".", ".", ".")
    review.server.kill()
    assert review.row()["decision"] == "corrected" and jaccard(saved, rectangle()) > 0.96
    expect(tab.page.locator("#offline")).to_contain_text("The server has stopped")
    tab.press("Enter")
    expect(tab.page.locator("#problem")).to_contain_text("0.png was not saved")
    expect(tab.page.locator("#said")).to_be_empty()

    old, tab = tab, review.start()
    expect(old.page.locator("#offline")).to_contain_text("restarted")
    tab.press("s")
    assert review.mask().sum() > saved.sum() and (review.mask() >= saved).all()
    versions = tab.page.locator("#versions button")
    expect(versions).to_have_text([re.compile(kind) for kind in ("Correction", "Correction", "Prediction")])
    versions.nth(1).click()
    tab.press("s")
    assert np.array_equal(review.mask(), saved)
    tab.press("r", "s")
    assert np.array_equal(review.mask(), predicted)


@pytest.mark.parametrize("answer", ["Show the other one", "Save mine instead"])
def test_of_two_tabs_the_second_is_told_and_neither_edit_is_lost(review, answer):
    other = [(x + 200, y + 150) for x, y in CORNERS]
    first = review.start(1)
    second = Tab(review.context, review.server.link)
    redraw(first)
    redraw(second, other)
    first.press("s")
    second.ask("s")
    expect(second.page.get_by_role("dialog")).to_contain_text("changed elsewhere")
    assert jaccard(review.mask(), rectangle()) > 0.96
    second.button(answer).click()
    second.settle()
    won, lost = (CORNERS, other) if answer == "Show the other one" else (other, CORNERS)
    assert jaccard(review.mask(), rectangle(won)) > 0.96
    second.page.locator("#versions button", has_text="bring back").filter(has_not_text="Prediction").click()
    second.press("s")
    assert jaccard(review.mask(), rectangle(lost)) > 0.96


@pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")
def test_a_full_disk_is_shown_and_the_edit_is_saved_once_there_is_room(review):
    import resource

    tab = review.start(2)
    tab.open("0.png")
    predicted = review.mask()
    redraw(tab)
    limits = resource.prlimit(review.server.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(review.server.process.pid, resource.RLIMIT_FSIZE, (100, limits[1]))
    tab.press("Enter")
    expect(tab.page.locator("#problem")).to_contain_text("0.png was not saved")
    assert tab.name == "0.png" and np.array_equal(review.mask(), predicted)
    resource.prlimit(review.server.process.pid, resource.RLIMIT_FSIZE, limits)
    tab.press("Enter")
    assert tab.name == "1.png" and review.row()["decision"] == "corrected"
    assert jaccard(review.mask(), rectangle()) > 0.96


def test_a_stroke_under_way_stays_on_its_photo(review):
    tab = review.start(2)
    tab.open("0.png")
    tab.press("b")
    tab.page.mouse.move(*tab.place((20, 20), SHAPE))
    tab.page.mouse.down()
    tab.press("Enter")
    tab.page.mouse.up()
    tab.press("Enter")
    assert review.decisions() == {"0.png": "corrected"} and review.mask()[20, 20]


def test_the_contact_sheet_accepts_what_is_ticked_and_can_take_it_back(review):
    save(review.photos / "blank.png", np.full((*SHAPE, 3), 200, np.uint8))
    tab = review.start(5)
    good = {name for name, entry in review.server.entries().items() if entry["status"] == "ok"}
    assert len(good) > 2 and "blank.png" not in good
    tab.press("g")
    expect(tab.page.locator(".tile svg")).to_have_count(6)
    tab.page.get_by_label(f"Accept {good.pop()}").uncheck()
    tab.press("Enter")
    expect(tab.page.locator("#said")).to_contain_text(f"Saved {len(good)} photos")
    assert review.decisions() == dict.fromkeys(good, "accepted")
    tab.press("Control+z")
    expect(tab.page.locator(".tile svg")).to_have_count(6)
    assert review.decisions() == {}


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse these names")
def test_names_stay_text_and_an_unreadable_photo_holds_nobody_up(review):
    markup = "<img src=x onerror=document.title=1>"
    for seed, name in enumerate((f"{markup}.png", os.fsdecode(b"caf\xe9.png"))):
        save(review.photos / name, draw(seed, SHAPE)[0])
    (review.photos / "broken.jpg").write_bytes(b"not a photo")
    tab = review.start(0, "--reviewer", f"={markup}")
    tab.page.get_by_label("Show").select_option("error")
    expect(tab.page.locator("#list .name")).to_have_text(["broken.jpg"])
    tab.open("broken.jpg")
    expect(tab.page.locator("#unreadable")).to_contain_text(re.compile("not a .*JPEG"))
    assert str(review.photos) not in tab.page.content()
    tab.page.get_by_label("Show").select_option("all")
    tab.button("Unusable").click()
    tab.settle()
    tab.page.get_by_label("Search names").fill("ONERROR")
    expect(tab.page.locator("#list .name")).to_have_text([f"{markup}.png"])
    tab.press("Enter", "s")
    expect(tab.page.locator("#versions")).to_contain_text(f"={markup}")
    assert tab.page.title() == "dermseg review" and tab.page.locator("main img").count() == 0
    assert review.decisions() == {f"{markup}.png": "accepted", "broken.jpg": "unusable"}
    assert review.row(f"{markup}.png")["reviewer"] == f"'={markup}"
    tab.press("Enter")
    expect(tab.page.locator("#done-title")).to_contain_text("1 other photo to go")
    tab.button("Check the rest").click()
    expect(tab.page.locator("#name")).to_contain_text("caf")
    tab.press("Enter")
    expect(tab.page.locator("#done-title")).to_have_text("Every photo is checked")


def test_turned_portrait_dicom_and_nifti_photos_line_up(review):
    photo, truth = off_centre()
    upright = {"portrait.png": np.rot90(photo), "turned.jpg": np.rot90(photo, -1), "scan.dcm": photo, "v.nii.gz": photo}
    truths = {"portrait.png": np.rot90(truth), "turned.jpg": np.rot90(truth, -1), "scan.dcm": truth, "v.nii.gz": truth}
    save(review.photos / "portrait.png", upright["portrait.png"])
    exif = Image.Exif()
    exif[0x0112] = 6
    save(review.photos / "turned.jpg", photo, exif=exif, quality=95)
    dataset = pydicom.Dataset()
    dataset.SOPClassUID, dataset.PixelSpacing = pydicom.uid.DermoscopicPhotographyImageStorage, [0.02, 0.02]
    dataset.set_pixel_data(photo, "RGB", 8)
    dataset.save_as(review.photos / "scan.dcm", enforce_file_format=True)
    nibabel.Nifti1Image(photo.swapaxes(0, 1), np.eye(4)).to_filename(review.photos / "v.nii.gz")

    tab = review.start()
    for name, pixels in upright.items():
        shape = pixels.shape[:2]
        tab.open(name)
        (left, top), (right, bottom) = tab.place((0, 0), shape), tab.place((shape[1] - 1, shape[0] - 1), shape)
        shot = tab.page.screenshot(clip={"x": left, "y": top, "width": right - left, "height": bottom - top})
        seen = cv2.resize(np.asarray(Image.open(io.BytesIO(shot)).convert("RGB")), shape[::-1]).astype(int)
        assert np.median(np.abs(seen - pixels)) < 3 and np.abs(seen - pixels).mean() < 5
        outline = np.argwhere(seen[..., 2] - seen[..., 0] > 60)[:, ::-1].tolist()
        assert (
            len(outline) > 100 and np.median([distance_to_border(truths[name].copy(), at) for at in outline[::20]]) < 6
        )
        redraw(tab, shape=shape)
        tab.press("s")
        assert jaccard(read_mask(review.output / review.row(name)["mask"]), rectangle(shape=shape)) > 0.95
    assert float(review.row("scan.dcm")["area_mm2"]) == pytest.approx(7000 * 0.02**2, rel=0.05)


def test_every_control_has_a_name_and_fits_a_narrow_window(review):
    tab = review.start(2)
    for key in ("p", "b", "g"):
        tab.press(key)
        tree = tab.page.locator("body").aria_snapshot()
        assert re.findall(r"- (?:button|slider|checkbox|combobox|textbox|searchbox)\b(?! \").*", tree) == []
        crowded = "bars => bars.filter((bar) => bar.scrollWidth > bar.clientWidth).map((bar) => bar.outerHTML)"
        assert tab.page.locator("header, .bar, #panel, #list, #list button").evaluate_all(crowded) == []
