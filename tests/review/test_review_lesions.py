"""Several lesions in one photo: the selected one, their numbers, and going through many."""

import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
from helpers import save
from playwright.sync_api import expect
from review_helpers import SHAPE, beyond, distance_to_border, draw_polygon

from dermseg.datasets.practice_backs import draw_back
from dermseg.datasets.practice_set import draw
from dermseg.formats.picture_formats import read_header
from dermseg.imaging.mask_windows import pieces_of
from dermseg.imaging.outline import Region

pytest_plugins = ["review_fixtures"]

LARGE = (900, 1200)


def numbers_saved(review):
    return [int(row["lesion"]) for row in review.rows()]


def selected(tab):
    return tab.page.locator("#lesions [aria-current] dt")


def ink_around(tab, point, shape, reach):
    """The colours that the page has drawn on the photo near a point, as rows of RGBA."""
    script = """([x, y, reach]) => new Promise(requestAnimationFrame).then(() => {
        const canvas = document.querySelector("#drawing"), box = canvas.getBoundingClientRect();
        const [left, top] = [x - box.left - reach, y - box.top - reach].map(Math.round);
        return [...canvas.getContext("2d").getImageData(left, top, 2 * reach, 2 * reach).data];
    })"""
    return np.reshape(tab.page.evaluate(script, [*tab.place(point, shape), reach]), (-1, 4))


def test_an_added_lesion_is_not_hidden_and_the_tools_act_on_the_selected_one(review):
    photo, large = draw(2, LARGE)
    cv2.circle(photo, (90, 90), 14, np.median(photo[large], 0).tolist(), -1)
    save(review.photos / "0.png", photo)
    tab = review.start()
    first = review.mask()
    tab.press("l")
    tab.click((90, 90), LARGE)
    expect(selected(tab)).to_have_text("Lesion 2")
    assert not ink_around(tab, (90, 90), LARGE, 2).any()

    tab.press(",", ",", "c")
    tab.click((110, 90), LARGE)
    tab.press("s")
    small = review.mask()[:200, :200]
    assert np.array_equal(review.mask()[200:], first[200:])
    assert distance_to_border(small.copy(), (110, 90)) <= 2

    tab.click(np.argwhere(first).mean(0)[::-1], LARGE)  # A click on another lesion only selects it.
    expect(selected(tab)).to_have_text("Lesion 1")
    expect(tab.page.locator("#decision")).to_contain_text("Corrected")
    tab.press(",", ",", ",", "s")
    assert review.mask()[200:].sum() < first[200:].sum()
    assert np.array_equal(review.mask()[:200, :200], small)
    assert numbers_saved(review) == [1, 2]


def test_only_add_lesion_adds_one_and_it_invents_none(review):
    tab = review.start(1)
    for key, point in (("c", beyond(review.mask(), 70)), ("c", (20, 20)), ("i", (380, 280))):
        tab.press(key)
        tab.click(point, SHAPE)
    tab.press("l")
    tab.click((15, 285), SHAPE)
    expect(tab.page.locator("#problem")).to_contain_text("no lesion")
    tab.press("s")
    assert numbers_saved(review) == [1]
    assert len(pieces_of(Region.of(review.mask()))) == 1


def start_on_mask(review, discs, *options):
    """The given mask has these discs, each as its centre and radius."""
    mask = np.zeros(SHAPE, np.uint8)
    for centre, radius in discs:
        cv2.circle(mask, centre, radius, 255, -1)
    masks = save(review.photos.with_name("masks") / "0.png", mask).parent
    return review.start(1, "--from", masks, *options)


def start_on_dots(review, count):
    """A row of dots, of which the first is the largest."""
    return start_on_mask(review, [((25 + 38 * index, 150), 15 - index) for index in range(count)])


def test_keys_go_through_the_lesions_and_remove_one(review):
    tab = start_on_dots(review, 4)
    whole = tab.page.locator("#zoom").inner_text()
    tab.press("j", "j", "j", "k")
    expect(selected(tab)).to_have_text("Lesion 2")
    expect(tab.page.locator("#zoom")).not_to_have_text(whole)
    tab.twice("Delete", lambda: expect(selected(tab)).to_have_text("Lesion 3"))
    expect(tab.page.locator("#lesions dt")).to_have_text(["Lesion 1", "Lesion 3", "Lesion 4"])
    tab.press("Control+z")
    expect(selected(tab)).to_have_text("Lesion 2")
    tab.press("Control+Shift+z", "j", "j")
    expect(tab.page.locator("#zoom")).to_have_text(whole)
    tab.press("s")
    assert numbers_saved(review) == [1, 3, 4]


def test_the_crops_remove_several_lesions_at_once(review):
    tab = start_on_dots(review, 8)
    tab.look()  # From now on, a stray Enter would accept the photo.
    tab.press("y")
    crops = tab.page.locator("#crops label")
    crops.nth(0).click()
    crops.nth(4).click()
    crops.nth(6).click(modifiers=["Shift"])
    tab.press("Escape", "y")
    tab.page.locator("#crops h2").click()  # Enter must work wherever the last click left the focus.
    expect(tab.page.locator("#crops :checked[type=checkbox]")).to_have_count(4)
    tab.press("Enter")
    expect(tab.page.locator("#lesion-count")).to_have_text("4 lesions")
    tab.settle()
    assert review.decisions() == {}
    tab.press("s")
    assert numbers_saved(review) == [2, 3, 4, 8]


def test_a_dialog_that_is_opened_again_at_once_still_takes_its_answer(review):
    tab = start_on_dots(review, 3)
    tab.press("y")
    tab.page.locator("#crops label").nth(0).click()
    # In one task, so the second opening always comes before the first closing's event.
    tab.page.evaluate("""() => {
        document.querySelector("#crops").close();
        document.body.dispatchEvent(new KeyboardEvent("keydown", {key: "y", code: "KeyY", bubbles: true}));
    }""")
    tab.page.locator("#crops h2").click()
    tab.press("Enter")
    expect(tab.page.locator("#lesion-count")).to_have_text("2 lesions")


def test_wide_lists_every_mole_and_a_removed_number_is_not_used_again(review):
    back = draw_back(0, 0, moles=8)
    save(review.photos / "0.png", back.photo)
    tab = review.start(0, "--wide")
    found = numbers_saved(review)
    assert len(found) >= 8
    last = review.rows()[-1]
    tab.press("k", "Delete", "s", "f", "l")
    assert numbers_saved(review) == found[:-1]
    tab.click((float(last["centre_x"]), float(last["centre_y"])), back.mask.shape)
    tab.press("s")
    assert numbers_saved(review) == [*found[:-1], found[-1] + 1]


@pytest.mark.parametrize("dots", [[(40, 40)], [(40, 40), (360, 260)]], ids=["one mole", "two moles"])
def test_a_stray_click_on_a_map_stretches_no_lesion(review, dots):
    tab = start_on_mask(review, [(dot, 5) for dot in dots])
    for key in "cio":
        tab.press(key)
        tab.click((150, 60), SHAPE)
        expect(tab.page.locator("#problem")).to_contain_text("too far from lesion")
        expect(tab.page.locator("#decision")).to_have_text("Not checked")
    tab.press("c")
    tab.click((52, 40), SHAPE)
    tab.press("s")
    assert distance_to_border(review.mask(), (52, 40)) <= 1


def test_a_tiny_lesion_has_an_area_and_undo_takes_down_the_news_of_its_removal(review):
    tab = start_on_mask(review, [((200, 150), 30), ((40, 40), 5)], "--mm-per-pixel", 0.01)
    expect(tab.page.locator("#lesions dd")).to_have_text(["0.28 mm²", "0.0081 mm²"])
    tab.press("Delete")
    expect(tab.page.locator("#said")).to_contain_text("Removed lesion 1")
    tab.press("Control+z")
    expect(tab.page.locator("#said")).to_be_empty()


def test_a_photo_that_is_added_to_a_wide_folder_is_a_map_too(review):
    save(review.photos / "0.png", draw_back(0, 0, moles=8).photo)
    review.start(0, "--wide")
    save(review.photos / "1.png", draw_back(1, 0, moles=8).photo)
    tab = review.start()
    tab.open("1.png")
    assert tab.page.locator("#lesions dt").count() >= 8


def test_a_lesion_is_split_with_the_eraser_and_add_lesion(review):
    tab = start_on_mask(review, [((200, 150), 60)])
    tab.press("e")
    tab.drag([(215, 70), (215, 230)], SHAPE)
    tab.press("l")
    tab.click((248, 150), SHAPE)
    tab.press("s")
    assert numbers_saved(review) == [1, 2]


def start_on_camera_photo(review, real_data, number):
    review.photos.mkdir()
    photo = shutil.copy(real_data / f"fullsize/images/ISIC_{number}.jpg", review.photos)
    return review.start(), read_header(Path(photo))[0]


def test_a_small_added_spot_keeps_its_row_through_later_edits(review, real_data):
    tab, shape = start_on_camera_photo(review, real_data, "0012492")
    for key, point in (("l", (3586, 1674)), ("c", (3589, 1657))):
        tab.press(key)
        tab.click(point, shape)
    tab.press(",")
    draw_polygon(tab, [(300, 300), (900, 300), (900, 900)], shape)
    tab.press("s")
    assert numbers_saved(review) == [1, 2, 3]


def test_add_lesion_draws_no_disc_around_a_dot(review, real_data):
    tab, shape = start_on_camera_photo(review, real_data, "0013082")
    tab.press("l")
    tab.click((2162, 1930), shape)
    tab.press("s")
    assert 100 < int(review.rows()[1]["area"]) < 400


def test_far_border_clicks_on_a_close_up_enlarge_its_one_lesion(review, real_data):
    tab, shape = start_on_camera_photo(review, real_data, "0013828")
    for point in ((2397, 1027), (753, 1213)):
        tab.click(point, shape)
    tab.press("s")
    assert numbers_saved(review) == [1]
    assert distance_to_border(review.mask("ISIC_0013828"), (753, 1213)) <= 6
