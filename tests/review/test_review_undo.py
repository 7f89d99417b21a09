"""Undo takes back the last thing that the reviewer did, and Redo brings back all that Undo took."""

import shutil

import numpy as np
from helpers import jaccard
from playwright.sync_api import expect
from review_helpers import CORNERS, SHAPE, dab, open_sheet, rectangle

from dermseg import Study

pytest_plugins = ["review_fixtures"]

UNDO, REDO = "Control+z", "Control+Shift+z"


def test_redo_brings_back_a_drawing_after_one_undo_too_many(review):
    tab = review.start(2)
    tab.open("0.png")
    dab(tab, (370, 270))
    tab.press("Enter")
    dab(tab)
    tab.press(UNDO, UNDO, UNDO)
    expect(tab.page.locator("#name")).to_have_text("0.png")
    assert review.decisions() == {}
    for _ in range(3):  # Quick presses wait their turn.
        tab.page.keyboard.press(REDO)
    expect(tab.page.locator("#name")).to_have_text("1.png")
    expect(tab.page.locator("#decision")).to_have_text("Edited, not saved")
    assert review.decisions() == {"0.png": "corrected"}
    assert review.mask(0)[270, 370]

    # She may also accept the first photo again, and only then miss her drawing.
    tab.press(UNDO, UNDO, "Enter", REDO, "s")
    assert review.mask(1)[30, 30]


def test_redo_brings_back_a_corner_and_a_trace_and_never_an_older_edit(review):
    tab = review.start(1, "--blind", "--by-hand")
    dab(tab, (370, 270))
    tab.press(UNDO, "p")
    tab.drag(CORNERS[:3], SHAPE)
    tab.click(CORNERS[3], SHAPE)
    tab.press(UNDO, UNDO, "b", REDO, REDO, REDO, "Enter", "s")
    assert jaccard(review.mask(), rectangle()) > 0.95


def test_undo_on_the_sheet_takes_back_the_untick_and_not_the_page_before(review):
    tab = review.start(10)
    tab.press("g")
    tab.page.get_by_label("Size of the pictures").select_option("320")
    expect(tab.page.locator(".tile svg")).to_have_count(6)
    tab.press("Enter")
    expect(tab.page.locator(".tile svg")).to_have_count(4)
    accepted = review.decisions()
    names = tab.page.locator(".tile .name").all_inner_texts()
    box = tab.page.get_by_label(f"Accept {names[0]}")
    box.uncheck()
    tab.press(UNDO)
    expect(box).to_be_checked()
    assert review.decisions() == accepted
    assert review.row(names[0])["status"] == "ok"
    tab.press(REDO)
    expect(box).not_to_be_checked()
    expect(tab.page.locator(".tile .name")).to_have_text(names)
    assert "needing correction" in review.row(names[0])["reason"]

    tab.press(UNDO, UNDO)
    expect(tab.page.locator("#counts")).to_contain_text("0 of 10")
    tab.press(REDO)
    expect(tab.page.locator(".tile .name")).to_have_text(names)
    assert review.decisions() == accepted


def test_with_one_end_of_a_ruler_placed_undo_and_enter_act_on_the_ruler(review):
    tab = review.start(2)
    tab.press("Enter", "m")
    decided, name = review.decisions(), tab.name
    tab.click((40, 250), SHAPE)
    tab.press("Enter")
    assert review.decisions() == decided
    expect(tab.page.locator("#problem")).to_contain_text("other end")
    tab.press(UNDO, REDO)
    assert (review.decisions(), tab.name) == (decided, name)
    tab.page.mouse.click(*tab.place((240, 250), SHAPE))
    expect(tab.page.get_by_label("Length in millimetres")).to_be_visible()
    expect(tab.page.locator("#problem")).to_be_hidden()


def test_g_leads_to_the_photos_that_need_correction(review):
    tab = review.start(4)
    open_sheet(tab, 4)
    best = tab.page.locator(".tile .name").first.inner_text()
    tab.page.get_by_label(f"Accept {best}").uncheck()
    tab.press("g")
    expect(tab.page.locator("#list .name")).to_have_text([best])
    expect(tab.page.locator("#name")).to_have_text(best)
    expect(tab.page.get_by_label("Show").locator(":checked")).to_have_attribute("label", "Needs correction (1)")
    open_sheet(tab, 4)


def test_hidden_outlines_are_not_accepted_and_no_notice_covers_a_tile(review):
    tab = review.start(2)
    tab.press("h", "Enter")
    assert review.decisions() == {}
    open_sheet(tab, 2)
    expect(tab.page.locator("#problem")).to_be_hidden()  # It spoke of the photo that was left.
    tab.press("h", "Enter")
    expect(tab.page.locator("#problem")).to_contain_text("hidden")
    assert review.decisions() == {}
    expect(tab.page.locator(".tile path").last).to_be_visible()

    review.stop()
    expect(tab.page.locator("#offline")).to_be_visible()
    notices, tiles = (tab.page.locator(selector).bounding_box() for selector in ("#alerts", "#tiles"))
    assert notices["y"] + notices["height"] <= tiles["y"]


def test_a_conflict_has_no_confidence_and_stays_off_the_sheet(review, tmp_path):
    review.start(2)
    review.stop()
    copy = shutil.copytree(review.output, tmp_path / "copy")
    for folder, shift in ((review.output, 0), (copy, 50)):
        with Study(folder) as study:
            study.correct("0.png", np.roll(rectangle(), shift, 1), reviewer=folder.name)
    shutil.copytree(copy, review.output, dirs_exist_ok=True)
    tab = review.start()
    expect(tab.page.locator("#status")).to_have_text("In conflict")
    expect(tab.page.locator("#score")).to_have_text("\N{EN DASH}")
    open_sheet(tab, 1)
    expect(tab.page.locator(".tile .name")).to_have_text(["1.png"])
