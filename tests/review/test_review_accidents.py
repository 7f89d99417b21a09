"""A hurried user's double presses and wrong keys: the page never decides for her, and never loses her work."""

import re
import shutil

import numpy as np
from helpers import jaccard, save
from playwright.sync_api import expect
from review_driver import Tab
from review_helpers import SHAPE, beyond, dab, draw_polygon, open_sheet, redraw

from dermseg.datasets.practice_set import draw

pytest_plugins = ["review_fixtures"]


def names_on_sheet(tab):
    return tab.page.locator(".tile .name").all_inner_texts()


def test_a_double_press_decides_once_and_ctrl_z_takes_back_every_decision(review):
    tab = review.start(5)
    predicted = {f"{seed}.png": review.mask(seed) for seed in range(5)}
    order = []
    for target in ("Enter", tab.button("Accept")):
        order.append(tab.name)
        tab.twice(target, lambda: (expect(tab.page.locator("#name")).not_to_have_text(order[-1]), tab.settle()))
        expect(tab.page.locator("#problem")).to_contain_text("Nothing was decided")
        assert review.decisions() == dict.fromkeys(order, "accepted")
    order.append(tab.name)
    dab(tab)
    tab.press("Enter", "u", "n")
    assert len(review.decisions()) == 5

    for _ in range(3):  # Quick presses wait their turn.
        tab.page.keyboard.press("Control+z")
    expect(tab.page.locator("#decision")).to_have_text("Edited, not saved")  # The dab is back on screen.
    assert tab.name == order[2] and list(review.decisions()) == sorted(order[:2])
    for _ in range(3):
        tab.page.keyboard.press("Control+z")
    expect(tab.page.locator("#counts")).to_contain_text("0 of 5")
    tab.settle()
    assert tab.name == order[0] and review.decisions() == {}
    assert all(np.array_equal(review.mask(name[0]), mask) for name, mask in predicted.items())


def test_a_double_press_accepts_one_sheet_and_a_double_click_on_edit_draws_nothing(review):
    tab = review.start(14)
    tab.press("g")
    tab.page.get_by_label("Size of the pictures").select_option("320")
    expect(tab.page.locator(".tile svg")).to_have_count(6)
    pages = []
    for target in ("Enter", tab.page.locator("[data-command=accept-page]")):
        pages.append(names_on_sheet(tab))
        ticked = tab.page.locator(".tile :checked").count()

        def turned():
            expect(tab.page.locator(".tile .name").first).not_to_have_text(pages[-1][0])
            expect(tab.page.locator(".tile .thumbnail:empty")).to_have_count(0)

        before = len(review.decisions())
        tab.twice(target, turned)
        assert ticked and len(review.decisions()) == before + ticked
    assert set(review.decisions()) <= {*pages[0], *pages[1]}
    tab.press("Control+z", "Control+z")
    expect(tab.page.locator(".tile .name")).to_have_text(pages[0])
    assert review.decisions() == {}

    edit = tab.page.locator(".tile button").nth(1)
    tab.twice(edit, lambda: (expect(tab.page.locator("#stage")).to_be_visible(), tab.settle()))
    tab.settle()
    expect(tab.page.locator("#decision")).to_have_text("Not checked")


def test_the_search_box_answers_no_question_and_escape_ends_the_search(review):
    tab = review.start(2)
    tab.open("0.png")
    tab.click(beyond(review.mask(), 25), SHAPE)
    search = tab.page.get_by_label("Search names")
    search.fill("1.png")
    tab.twice("Enter", expect(tab.page.get_by_role("dialog")).to_be_visible)
    expect(tab.page.get_by_role("dialog")).to_contain_text("Save this edit?")
    tab.press("Enter")  # Even a slow third press only stays.
    assert tab.name == "0.png" and review.decisions() == {}
    search.press("Escape")
    expect(tab.page.locator("#list .name")).to_have_count(2)


def test_two_tabs_keep_their_own_edits_and_a_stale_tab_leaves_a_correction_alone(review):
    first = review.start(2)
    first.open("0.png")
    second = Tab(review.context, review.server.link)
    second.open("0.png")
    dab(first)
    dab(second, (370, 270))
    first.press("s")
    expect(first.page.locator("#decision")).to_contain_text("Corrected")
    corrected = review.mask()
    assert corrected[30, 30] and not corrected[270, 370]

    second.ask("u")
    second.answer("Save mine instead")
    assert review.decisions() == {"0.png": "unusable"} and np.array_equal(review.mask(), corrected)

    first.open("1.png")
    second.open("1.png")
    dab(first)
    dab(second, (370, 270))
    second.ask("g")
    second.answer("Discard the edit")
    first.page.close()
    third = Tab(review.context, review.server.link)
    expect(third.page.locator("#problem")).to_contain_text("never saved")
    third.press("s")
    assert review.mask(1)[30, 30] and not review.mask(1)[270, 370]


def test_n_asks_before_it_replaces_an_edit_and_can_be_taken_back(review):
    tab = review.start(1)
    dab(tab)
    tab.ask("n")
    tab.press("Enter")
    assert review.decisions() == {}
    tab.ask("n")
    tab.answer("Save: no lesion")
    assert not review.mask().any()
    expect(tab.page.locator("#list .badge")).to_have_text("✓ No lesion")
    expect(tab.page.locator("#tally")).to_have_text("1 with no lesion")
    tab.press("Control+z")
    expect(tab.page.locator("#versions")).to_contain_text("Edit set aside")
    tab.press("s")
    assert review.mask()[30, 30] and review.mask()[SHAPE[0] // 2, SHAPE[1] // 2]


def test_unticked_photos_are_recorded_and_the_sheet_follows_filter_and_search(review):
    tab = review.start(4)
    open_sheet(tab, 4)
    best = names_on_sheet(tab)[0]
    tab.page.get_by_label(f"Accept {best}").uncheck()
    expect(tab.page.locator("#said")).to_contain_text("needs correction")
    assert review.row(best)["status"] == "review" and "needing correction" in review.row(best)["reason"]

    tab = review.start()
    open_sheet(tab, 4)
    assert names_on_sheet(tab)[0] != best
    expect(tab.page.get_by_label(f"Accept {best}")).not_to_be_checked()
    tab.page.get_by_label("Search names").fill(best)
    expect(tab.page.locator(".tile .name")).to_have_text([best])
    tab.page.get_by_label(f"Accept {best}").check()
    tab.press("Enter")
    expect(tab.page.locator("#counts")).to_contain_text("1 of 4")
    tab.page.get_by_label("Search names").fill("")
    expect(tab.page.locator(".tile .name")).to_have_count(3)
    tab.page.get_by_label("Show").select_option("accepted")
    expect(tab.page.locator(".tile .name")).to_have_text([best])
    assert review.decisions() == {best: "accepted"}


def test_an_abandoned_edit_is_no_decision_and_a_second_look_changes_nothing(review):
    tab = review.start(3, "--reviewer", "first")
    tab.open("0.png")
    predicted = review.mask()
    dab(tab)
    tab.press("u", "ArrowLeft")
    tab.button("Mark as not checked").click()
    tab.settle()
    assert review.decisions() == {} and np.array_equal(review.mask(), predicted)

    for name in ("0.png", "1.png"):
        tab.open(name)
        dab(tab)
        tab.press("s")
    tab.open("2.png")
    tab.press("Enter")
    expect(tab.page.locator("#done")).to_be_visible()
    before = review.rows()
    tab.page.get_by_label("Reviewer").fill("second")
    tab.page.get_by_label("Reviewer").blur()
    tab.page.get_by_label("Show").select_option("corrected")
    tab.page.get_by_label("Show").blur()
    seen = []
    for _ in range(2):
        expect(tab.button("Keep")).to_be_visible()
        tab.settle()
        seen.append(tab.name)
        tab.press("Enter")
    expect(tab.page.locator("#done")).to_be_visible()
    assert sorted(seen) == ["0.png", "1.png"] and review.rows() == before


def test_a_table_that_cannot_be_written_is_said_to_be_behind_and_catches_up(review):
    tab = review.start(3)
    open_sheet(tab, 3)
    table = review.output / "lesions.csv"
    table.unlink(missing_ok=True)
    table.mkdir()
    ticked = tab.page.locator(".tile :checked").count()
    tab.press("Enter")
    expect(tab.page.locator("#said")).to_contain_text(f"Saved {ticked} photo")
    expect(tab.page.locator("#offline")).to_contain_text("Your decisions are saved, but lesions.csv is behind")
    table.rmdir()
    expect(tab.page.locator("#offline")).to_be_hidden()
    assert len(review.decisions()) == ticked


def test_files_that_change_under_the_server_are_shown_as_they_are_now(review):
    review.photos.mkdir()
    (review.photos / "mended.png").write_bytes(b"not a photo")
    tab = review.start(3)
    tab.open("mended.png")
    tab.press("u")
    save(review.photos / "mended.png", draw(7, SHAPE)[0])
    tab.open("mended.png")
    expect(tab.page.locator("#decision")).to_have_text("Not checked")
    tab.press("s")
    assert review.decisions() == {"mended.png": "accepted"} and jaccard(review.mask("mended"), draw(7, SHAPE)[1]) > 0.7

    def area_shown():
        return int(re.sub(r"\D", "", tab.page.locator("#lesions dd").first.inner_text()))

    for name in ("1.png", "2.png", "0.png"):  # All three are now in the page's memory.
        tab.open(name)
    old, (photo, truth) = area_shown(), draw(8, (200, 200))
    save(review.photos / "0.png", photo)
    expect(tab.page.locator("#lesions dd").first).not_to_have_text(f"{old:,} px")
    expect(tab.page.locator("#counts")).not_to_contain_text("to prepare")
    tab.settle()
    assert jaccard(review.mask(), truth) > 0.7 and area_shown() == review.mask().sum()

    (review.output / "1_segmentation.png").unlink()
    tab.open("1.png")
    assert area_shown() == review.mask(1).sum()

    tab.open("2.png")
    tab.press("s")
    tab.open("1.png")
    shutil.copy(review.photos / "1.png", review.photos / "2.png")
    tab.open("2.png")
    expect(tab.page.locator("#reason")).to_contain_text("has changed")
    expect(tab.page.locator("#reason code")).to_have_text("dermseg review")
    expect(tab.page.locator("#status")).to_have_text("Check again")
    expect(tab.page.locator("#decision")).to_have_text("Not checked")


def test_polygon_slider_and_brush_leave_other_lesions_alone_and_a_ring_is_filled(review):
    tab = review.start(1)
    predicted, small = review.mask(), [(20, 20), (34, 20), (34, 34), (20, 34)]
    draw_polygon(tab, small)
    expect(tab.page.locator("#lesions dt")).to_have_text(["Lesion 1", "Lesion 2"])
    expect(tab.page.locator("#lesions dd").first).to_have_text(f"{predicted.sum():,} px")
    tab.press("s")
    assert np.array_equal(review.mask()[40:], predicted[40:]) and review.mask()[22:32, 22:32].all()
    tab.press("k", "f")
    tab.page.get_by_label("Tighter or looser").fill("-20")
    tab.page.get_by_label("Tighter or looser").blur()
    tab.press("s")
    tight = review.mask()
    assert tight[22:32, 22:32].all()
    assert tight[40:].sum() < 0.75 * predicted[40:].sum()

    tab.press("p")
    for corner in [(300, 20), (380, 20), (380, 60)]:
        tab.click(corner, SHAPE)
    expect(tab.button("Finish shape")).to_be_visible()
    tab.press("c", "s")
    assert np.array_equal(review.mask(), tight)

    redraw(tab, small)
    tab.press("b", "[", "[", "[")
    turns = np.linspace(0, 6.5, 14)
    tab.drag(np.column_stack([200 + 80 * np.cos(turns), 150 + 80 * np.sin(turns)]), SHAPE)
    expect(tab.button("Fill the inside")).to_be_visible()
    alpha = """([x, y]) => {
        const canvas = document.querySelector("#drawing"), box = canvas.getBoundingClientRect();
        return canvas.getContext("2d").getImageData(x - box.left, y - box.top, 1, 1).data[3];
    }"""
    tab.page.mouse.move(0, 0)
    tab.page.evaluate("new Promise(requestAnimationFrame)")
    on_ring, in_hole = (tab.page.evaluate(alpha, tab.place(point, SHAPE)) for point in ((280, 150), (220, 150)))
    assert on_ring > 0 and in_hole == 0
    tab.ask("Enter")
    tab.answer("Fill and save")
    assert review.mask()[100:200, 150:250].all()


def test_the_model_steps_back_versions_show_themselves_and_cyrillic_keys_work(review):
    tab = review.start(1)
    predicted, devtools = review.mask(), review.context.new_cdp_session(tab.page)

    def press(key, code, modifiers=0):
        devtools.send("Input.dispatchKeyEvent", {"type": "keyDown", "key": key, "code": code, "modifiers": modifiers})

    expect(tab.page.locator("#status")).to_be_visible()
    press("и", "KeyB")
    tab.click((30, 30), SHAPE)
    tab.click((370, 270), SHAPE)
    expect(tab.page.locator("#status")).to_be_hidden()
    press("я", "KeyZ", modifiers=2)
    expect(tab.page.locator("#lesions dt")).to_have_count(2)
    press("ы", "KeyS")
    expect(tab.page.locator("#decision")).to_contain_text("Corrected")
    assert review.mask()[30, 30] and not review.mask()[270, 370]
    expect(tab.page.locator("#status")).to_be_hidden()
    versions = tab.page.locator("#versions button")
    expect(versions).to_contain_text([f"{review.mask().sum():,} px", f"{predicted.sum():,} px"])
    pictures = versions.locator("canvas").evaluate_all("all => all.map((canvas) => canvas.toDataURL())")
    assert pictures[0] != pictures[1] and all(len(picture) > 2000 for picture in pictures)


def test_only_active_time_is_counted_and_clicks_are(review):
    review.context.clock.install()
    tab = review.start(1)
    point = beyond(review.mask(), 25)
    tab.click(point, SHAPE)
    dab(tab)
    review.context.clock.fast_forward("30:00")  # A break, of which the first 20 seconds count.
    tab.page.keyboard.press("Enter")
    expect(tab.page.locator("#done")).to_be_visible()
    assert 20 <= float(review.row()["review_seconds"]) < 120 and review.row()["review_clicks"] == "2"
