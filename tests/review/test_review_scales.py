"""The ruler tool, and giving one scale to several photos."""

import re

import cv2
import numpy as np
import pytest
from helpers import save
from playwright.sync_api import expect
from review_helpers import SHAPE, dab, open_sheet

from dermseg.datasets.practice_set import draw

pytest_plugins = ["review_fixtures"]

LARGE = (900, 1200)


def with_ruler(seed, tick_px):
    photo = cv2.resize(draw(seed, SHAPE)[0], (1200, 900))
    for tick in range(41):
        x = 200 + tick * tick_px
        photo[800 : 860 if tick % 10 == 0 else 845 if tick % 5 == 0 else 830, x - 1 : x + 2] = 20
    return photo


def test_found_ticks_are_drawn_and_snapped_to_and_one_scale_serves_photos_of_one_size(review):
    shape = (900, 1200)
    save(review.photos / "ruler.png", with_ruler(0, 20))
    save(review.photos / "same.png", cv2.resize(draw(1, SHAPE)[0], shape[::-1]))
    save(review.photos / "other.png", draw(2, SHAPE)[0])
    tab = review.start(0, "--ruler", 0.1)
    tab.open("ruler.png")
    expect(tab.page.locator("#scale")).to_have_text(re.compile(r"0\.00(49|50)\d mm per px\s*from the ruler"))
    expect(tab.page.locator("#stage")).to_have_attribute("data-ticks", re.compile(r"[2-4]\d"))
    ticks = review.server.api(f"photos/{review.entry('ruler.png')['id']}/ruler")["ticks"]
    inked = """(places) => new Promise(requestAnimationFrame).then(() => {
        const canvas = document.querySelector("#drawing"), box = canvas.getBoundingClientRect();
        const at = ([x, y]) => canvas.getContext("2d").getImageData(x - box.left, y - box.top, 1, 1).data[3];
        return places.every(at);
    })"""
    assert tab.page.evaluate(inked, [tab.place(tick, shape) for tick in ticks])

    tab.page.get_by_label("Show").select_option("unscaled")
    expect(tab.page.locator("#list .name")).to_have_count(2)
    tab.page.get_by_label("Show").select_option("all")
    tab.open("ruler.png")
    tab.page.get_by_label("Show").blur()
    tab.press("m")
    expect(tab.page.locator("#stage")).to_have_attribute("data-ticks", re.compile(r"[2-4]\d"))
    tab.drag([np.add(ticks[2], (-7, 9)), np.add(ticks[12], (7, -9))], shape)
    expect(tab.page.get_by_label("Length in millimetres")).to_have_value("1 mm")
    tab.page.keyboard.press("Enter")
    expect(tab.page.locator("#scale")).to_contain_text("drawn")
    tab.button("Use for all of this size").click()
    tab.answer("Give it to 1 photo with no scale")
    expect(tab.page.locator("#said")).to_contain_text("Saved the scale")
    tab.press("s")
    found = {row["image"]: (row["mm_per_pixel"], row["scale_source"]) for row in review.rows()}
    assert float(found["ruler.png"][0]) == pytest.approx(0.005, rel=0.01)
    assert found["same.png"] == (found["ruler.png"][0], "given") and found["other.png"] == ("", "")
    tab.press("Control+z", "Control+z")
    expect(tab.page.locator("#said")).to_contain_text("Took back the scale for 1 other photo")
    tab.press("Control+z")
    expect(tab.page.locator("#scale")).to_contain_text("from the ruler")
    assert review.row("same.png")["scale_source"] == "" and review.row("ruler.png")["scale_source"] == "ruler"


def test_the_ruler_reads_lengths_as_typed_and_stays_to_be_checked_and_cleared(review):
    tab = review.start(1)
    tab.press("m")
    length, ends = tab.page.get_by_label("Length in millimetres"), [(40, 250), (240, 250)]
    for typed, scale in (("2,5", "0.0125"), ("1 cm", "0.0500")):
        for end in ends:
            tab.page.mouse.click(*tab.place(end, SHAPE))
        for wrong in ("", "ten", "0", "2,5,1", "3 feet", "-4"):
            length.fill(wrong)
            length.press("Enter")
            expect(length).to_be_visible()
        length.fill(typed)
        length.press("Enter")
        expect(tab.page.locator("#scale")).to_contain_text(scale[:5])
        tab.press("s")
        row = review.row()
        assert float(row["mm_per_pixel"]) == pytest.approx(float(scale), rel=0.01) and row["scale_source"] == "drawn"

    tab = review.start()
    tab.open("0.png")
    tab.look()
    x, y = tab.place((60, 250), SHAPE)
    shot = cv2.imdecode(np.frombuffer(tab.page.screenshot(clip={"x": x, "y": y - 4, "width": 8, "height": 8}), "B"), 1)
    assert ((shot[..., 2] > 200) & (shot[..., 0] < 110)).any()  # The yellow line.
    dab(tab)
    tab.press("s")
    assert float(review.row()["area_mm2"]) == pytest.approx(int(review.row()["area"]) * 0.05**2, rel=0.02)
    tab.button("Clear the scale").click()
    tab.press("s")
    assert review.row()["mm_per_pixel"] == review.row()["area_mm2"] == ""


def type_length(tab, ends, text, shape):
    tab.press("m")
    for end in ends:
        tab.page.mouse.click(*tab.place(end, shape))
    tab.page.get_by_label("Length in millimetres").fill(text)


def test_one_scale_fills_only_missing_ones_and_a_scale_far_from_the_ruler_is_doubted(review):
    save(review.photos / "0.png", with_ruler(0, 20))
    save(review.photos / "ruler.png", with_ruler(1, 16))
    save(review.photos / "none.png", cv2.resize(draw(2, SHAPE)[0], LARGE[::-1]))
    tab = review.start(0, "--ruler", 0.1)
    tab.open("0.png")
    type_length(tab, [(200, 100), (400, 100)], "1 cm", LARGE)
    tab.page.keyboard.press("Enter")
    expect(tab.page.get_by_role("dialog")).to_contain_text("this line is 1 mm long. You typed 10 mm")
    tab.answer("Use my scale")

    tab.button("Use for all of this size").click()
    tab.answer("Give it to 1 photo with no scale")
    expect(tab.page.locator("#said")).to_contain_text("Saved the scale")
    assert [review.row(name)["scale_source"] for name in ("ruler.png", "none.png")] == ["ruler", "given"]
    tab.press("Control+z")
    expect(tab.page.locator("#said")).to_contain_text("Took back the scale")
    expect(tab.page.locator("#scale")).to_contain_text("drawn")
    tab.button("Use for all of this size").click()
    tab.answer("Also replace 1 scale")
    expect(tab.page.locator("#said")).to_contain_text("Saved the scale for 2")
    assert review.row("ruler.png")["scale_source"] == "given"


def test_a_mark_that_may_group_thousands_is_read_the_believable_way_or_refused(review):
    tab = review.start(1)
    type_length(tab, [(40, 250), (240, 250)], "", SHAPE)
    meanings = {"1,000 um": "is 1 mm", "1.500 µm": "is 1.5 mm", "2,500": "is 2.5 mm", "12,500 um": "Type a length"}
    for typed, meaning in meanings.items():
        tab.page.get_by_label("Length in millimetres").fill(typed)
        expect(tab.page.locator("#length output")).to_contain_text(meaning)


def test_a_drawn_scale_has_its_author_and_accepting_answers_a_doubt(review):
    save(review.photos / "0.png", with_ruler(0, 20))
    tab = review.start(0, "--ruler", 10, "--reviewer", "Ann")
    expect(tab.page.locator("#reason")).to_contain_text("check the scale")
    tab.press("s")
    expect(tab.page.locator("#reason")).not_to_contain_text("check the scale")
    assert review.row()["status"] == "ok"

    tab.page.get_by_label("Reviewer").fill("Bo")
    tab.page.get_by_label("Reviewer").blur()
    type_length(tab, [(200, 100), (400, 100)], "95", LARGE)
    tab.page.keyboard.press("Enter")
    expect(tab.page.locator("#scale")).to_contain_text("drawn")
    tab.press("s")
    assert (review.row()["reviewer"], review.row()["scale_by"]) == ("Ann", "Bo")
    tab.button("Use the ruler's").click()
    tab.press("s")
    assert review.row()["scale_source"] == "ruler"


def clipped(tab):
    """The texts on the page that do not fit their place. A long name may lose its start."""
    script = "all => all.filter((one) => one.scrollWidth > one.clientWidth + 1).map((one) => one.innerText)"
    return tab.page.locator("#panel .line, #panel small, #list .line, .tile .name").evaluate_all(script)


def test_the_scale_s_links_the_versions_and_the_mark_of_a_correction_fit_their_places(review, tmp_path):
    save(review.photos / "ISIC_0012492.png", with_ruler(0, 20))
    save(tmp_path / "masks/ISIC_0012492.png", cv2.resize(draw(0, SHAPE)[1] * np.uint8(255), LARGE[::-1]) > 127)
    tab = review.start(0, "--ruler", 0.1, "--from", tmp_path / "masks", "--reviewer", "Ann")
    open_sheet(tab, 1)
    tab.page.locator(".tile input").check()
    tab.page.locator(".tile input").uncheck()
    expect(tab.page.locator("#said")).to_contain_text("needs correction")
    tab.press("ArrowRight", "ArrowLeft")
    expect(tab.page.locator(".tile")).to_contain_text("Needs correction")
    assert clipped(tab) == []
    tab.press("g")
    assert clipped(tab) == []
    dab(tab)
    type_length(tab, [(200, 100), (400, 100)], "1", LARGE)
    tab.page.keyboard.press("Enter")
    expect(tab.page.locator("#scale")).to_contain_text("drawn")
    tab.press("s")
    expect(tab.page.locator("#versions li")).to_have_count(2)
    assert clipped(tab) == []
