"""Slips that reach past the thing that they were meant for: a second press, a held key, a name typed into nothing."""

import re
import shutil

import numpy as np
from helpers import save
from playwright.sync_api import expect
from review_driver import Server, Tab, wait_for
from review_helpers import CORNERS, SHAPE, rectangle

from dermseg.datasets.practice_set import draw

pytest_plugins = ["review_fixtures"]


def begin_polygon(tab):
    tab.press("p")
    for corner in CORNERS:
        tab.click(corner, SHAPE)


def test_a_link_whose_token_begins_with_a_hyphen_works(review):
    save(review.photos / "0.png", draw(0, SHAPE)[0])
    script = "import secrets; secrets.token_urlsafe = lambda _: '-token'; from dermseg.cli import main; main()"
    with Server(review.photos, review.output, command=("-c", script)) as server:
        assert server.token == "-token"
        Tab(review.context, server.link).press("Enter")
    assert review.decisions() == {"0.png": "accepted"}


def test_the_double_of_a_press_that_ends_something_else_decides_nothing(review):
    tab = review.start(2)
    page, decided = tab.page, []

    def twice(what, target="Enter"):
        tab.twice(target, lambda: (expect(page.get_by_role("dialog")).to_be_hidden(), tab.settle()))
        tab.settle()
        if review.decisions():
            decided.append(what)
            tab.press("Control+z")

    page.get_by_label("Reviewer").focus()
    twice("the reviewer's name")
    tab.ask("?")
    twice("the keys")
    begin_polygon(tab)
    twice("a polygon")
    begin_polygon(tab)
    twice("a polygon's button", tab.button("Finish shape"))
    tab.ask("ArrowRight")
    twice("Stay")
    tab.press("m")
    page.mouse.click(*tab.place((50, 250), SHAPE))
    page.mouse.click(*tab.place((150, 250), SHAPE))
    page.get_by_label("Length in millimetres").fill("2")
    twice("a length")
    assert decided == []


def test_the_double_of_a_click_does_nothing_to_what_takes_the_button_s_place(review):
    tab = review.start(2)
    tab.press("g")
    expect(tab.page.locator(".tile :checked")).to_have_count(2)
    tab.ask("?")
    tile, close = (one.bounding_box() for one in (tab.page.locator(".tile svg").first, tab.button("Close")))
    over_tile = " ".join(f"{tile[axis] + 40 - close[axis]}px" for axis in "xy")  # as on a full sheet
    tab.page.locator("#help").evaluate("(help, shift) => help.style.translate = shift", over_tile)
    tab.twice(tab.button("Close"), expect(tab.page.get_by_role("dialog")).to_be_hidden)
    assert tab.page.locator(".tile :checked").count() == 2


def test_enter_held_on_a_focused_button_decides_once(review):
    tab = review.start(3)
    tab.button("Accept").focus()
    for _ in range(3):
        tab.look()
        tab.page.keyboard.down("Enter")
        tab.settle()
    assert len(review.decisions()) == 1


def test_a_search_with_the_queue_hidden_is_not_taken_for_commands(review):
    tab = review.start(2)
    tab.press("q", "/", "n")
    assert review.decisions() == {}
    expect(tab.page.get_by_label("Search names")).to_have_value("n")


def test_each_page_of_the_sheet_comes_with_its_outlines(review):
    tab = review.start(2)
    tab.press("h", "g")
    expect(tab.page.locator(".tile svg")).to_have_count(2)
    assert tab.page.locator(".tile path").last.is_visible()
    tab.press("h")
    assert tab.page.locator(".tile path").last.is_hidden()
    tab.press("ArrowRight", "ArrowLeft")
    expect(tab.page.locator(".tile svg")).to_have_count(2)
    assert tab.page.locator(".tile path").last.is_visible()


def test_an_unfinished_polygon_outlasts_a_wrong_key(review):
    tab = review.start(2, "--blind", "--by-hand")
    name, lost = tab.name, []
    begin_polygon(tab)
    for keys in (["u", "Control+z"], ["Escape", "Escape", "Control+z"], ["b", "ArrowRight", "ArrowLeft", "p"]):
        tab.press(*keys)
        if not tab.button("Finish shape").count():
            lost.append(keys)
            begin_polygon(tab)
    assert lost == []
    tab.ask("ArrowRight")
    tab.answer("Discard the edit")
    tab.press("ArrowLeft")
    expect(tab.page.locator("#decision")).to_have_text("Not checked")
    begin_polygon(tab)
    tab.press("Enter", "s")
    assert abs(review.mask(name[0]).sum() / rectangle().sum() - 1) < 0.05


def test_an_unsaved_edit_from_an_earlier_folder_of_that_name_does_not_reach_a_blind_reader(review):
    for options in ([], ["--blind"], ["--blind", "--reviewer=another"]):
        tab = review.start(1, *options)
        assert tab.page.locator("#decision").inner_text() == "Not checked"
        tab.press("b")
        tab.click((30, 30), SHAPE)
        tab.page.close()
        review.stop()
        shutil.rmtree(review.output)


def test_a_reader_keeps_her_key_and_her_name_stays_hidden_when_another_s_mask_is_missing(review, tmp_path):
    masks = [np.roll(rectangle(), 40 * reader, 1) for reader in range(4)]
    folders = [tmp_path / f"reader-{reader}" for reader in range(4)]
    for folder, mask in zip(folders, masks, strict=True):
        save(folder / "0.png", mask)
        save(folder / "1.png", mask)
    (folders[0] / "0.png").unlink()
    (folders[3] / "0.png").write_bytes(b"damaged")
    tab = review.start(2, *(f"--from={folder}" for folder in folders))
    (folders[3] / "1.png").unlink()
    (folders[2] / "1.png").write_bytes(b"")
    tab.open("0.png")
    tab.press("2", "s")
    for entry in review.server.entries().values():
        assert "reader-" not in str(review.server.api(f"photos/{entry['id']}"))
    assert np.array_equal(review.mask(), masks[1])


def test_a_click_in_the_list_counts_while_another_photo_is_still_loading(review):
    tab = review.start(3)
    tab.open("0.png")
    held = []
    loading = re.compile(f"/photos/{review.entry('1.png')['id']}(/entry)?$")
    tab.page.route(loading, lambda route: held.append(route), times=1)
    for name in ("1.png", "2.png"):
        tab.page.locator("#list button").filter(has_text=name).click()
    wait_for(lambda: tab.page.wait_for_timeout(10) or held)
    held[0].continue_()
    expect(tab.page.locator("#name")).to_have_text("2.png")
