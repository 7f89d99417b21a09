"""`segment(at=...)`, and the edits that act on one lesion of several."""

from functools import cache

import cv2
import numpy as np
import pytest
from helpers import ROOT, jaccard, python
from hypothesis import given
from hypothesis import strategies as st

from dermseg import Lesion, Segmenter, refine, segment
from dermseg.datasets.practice_set import draw
from dermseg.errors import NothingThere, UsageError
from dermseg.formats.photos import read_photo
from dermseg.imaging.lesion_list import LesionList
from dermseg.imaging.mask_windows import pieces_of
from dermseg.imaging.outline import Region
from dermseg.inference.clicks import paint
from dermseg.inference.clicks.edits import add_lesion, apply_click, apply_stroke, loosen, remove, remove_at
from dermseg.inference.lesion import outline_of
from dermseg.inference.photo_outline import Outline

SHAPE = (600, 800)
LARGE, SMALL, TINY = (250, 300, 90), (600, 150, 12), (650, 480, 4)  # x, y and radius
BARE = (500, 500)


def disc(x, y, radius, shape=SHAPE):
    rows, columns = np.ogrid[: shape[0], : shape[1]]
    return np.hypot(columns - x, rows - y) <= radius


@cache
def skin_with(*moles, shape=SHAPE):
    depth = cv2.GaussianBlur(sum(disc(*mole, shape) for mole in moles).astype(np.float32), (0, 0), 0.8)
    grain = np.random.default_rng(0).normal(0, 2, (*shape, 1))
    return ((222, 176, 150) - depth[..., None] * (115, 110, 100) + grain).astype(np.uint8)


@cache
def three_lesions():
    outline = outline_of(Lesion.from_mask(skin_with(LARGE, SMALL, TINY), disc(*LARGE)))
    return add_lesion(add_lesion(outline, TINY[:2]), SMALL[:2])


def masks(outline):
    return {lesion.number: lesion.region.mask().tobytes() for lesion in outline.lesions}


@pytest.mark.parametrize("mole", [LARGE, SMALL, TINY])
def test_the_lesion_at_a_point_is_outlined_whatever_its_size(mole):
    lesion = segment(skin_with(LARGE, SMALL, TINY), at=mole[:2])
    assert jaccard(lesion.mask, disc(*mole)) > 0.7
    assert (lesion.number, lesion.source) == (1, "pointed")
    assert lesion.measures()["l_mean"] < 50


@pytest.mark.parametrize(("shape", "mole"), [((30, 24), (12, 15, 5)), ((900, 300), (290, 880, 6))])
def test_a_point_works_in_a_tiny_photo_and_in_a_portraits_corner(shape, mole):
    assert jaccard(segment(skin_with(mole, shape=shape), at=mole[:2]).mask, disc(*mole, shape)) > 0.7


def test_bare_skin_has_no_lesion():
    lesion = Segmenter()(skin_with(LARGE, SMALL, TINY), at=BARE)
    assert (lesion.status, lesion.reason) == ("no lesion", "no lesion was found at x=500, y=500")
    assert not lesion.mask.any()
    with pytest.raises(NothingThere):
        add_lesion(three_lesions(), BARE)


def test_an_inside_click_on_far_bare_skin_says_so_and_stretches_no_lesion():
    before = Lesion.from_mask(skin_with(LARGE), disc(*LARGE))
    after = refine(before, inside=[(780, 580)])
    assert np.argwhere(after.mask != before.mask).tolist() == [[580, 780]]
    assert len(after.parts()) == 1
    assert (after.status, after.reason) == ("review", "no lesion was found at x=780, y=580")


def test_a_second_click_on_that_skin_extends_the_lesion_to_it():
    lesion = refine(Lesion.from_mask(skin_with(LARGE), disc(*LARGE)), inside=[(600, 300), (590, 310)])
    assert lesion.mask[305, 450]


def test_nothing_at_a_point_of_a_bgr_photo_is_doubted():
    lesion = segment(skin_with(LARGE)[..., ::-1], at=BARE)
    assert lesion.status == "review"
    assert "BGR" in lesion.reason


@pytest.mark.parametrize(("at", "words"), [((800, 5), "not in the photo"), ([(5, 5)], "one point"), (5, "one point")])
def test_a_wrong_point_gets_a_plain_error(at, words):
    with pytest.raises(UsageError, match=words):
        segment(skin_with(LARGE), at=at)


def test_an_inside_click_on_a_tiny_mole_adds_it_as_pointing_does():
    photo = skin_with(LARGE, SMALL, TINY)
    large, tiny = refine(Lesion.from_mask(photo, disc(*LARGE)), inside=[TINY[:2]]).parts()
    assert np.array_equal(large.mask, disc(*LARGE))
    assert np.array_equal(tiny.mask, segment(photo, at=TINY[:2]).mask)


def test_numbers_stay_as_lesions_come_and_go():
    assert [part.number for part in Lesion(three_lesions()).parts()] == [1, 3, 2]  # largest first
    again = add_lesion(remove(three_lesions(), 3), SMALL[:2])
    assert [lesion.number for lesion in again.lesions] == [1, 2, 4]


@given(st.sampled_from(["border", "inside", "outside"]), st.integers(0, 799), st.integers(0, 599), st.integers(1, 3))
def test_a_click_changes_one_lesion_and_adds_none(kind, x, y, number):
    before, after = masks(three_lesions()), masks(apply_click(three_lesions(), kind, (x, y), number))
    assert after.keys() <= before.keys()
    assert sum(after.get(number) != mask for number, mask in before.items()) <= 1


@pytest.mark.parametrize("amount", [-1, -0.3, 0.3])
def test_tighter_and_looser_change_only_their_lesion_and_never_remove_it(amount):
    before, after = masks(three_lesions()), masks(loosen(three_lesions(), 2, amount))
    assert after.keys() == before.keys()
    assert (after[1], after[3]) == (before[1], before[3])


def test_a_border_click_corrects_a_small_lesion_closely():
    x, y, radius = SMALL
    loose = loosen(three_lesions(), 3, 0.6)
    assert jaccard(apply_click(loose, "border", (x + radius, y)).lesions.get(3).region.mask(), disc(*SMALL)) > 0.8


def test_a_long_bend_is_not_cut_off_straight():
    drawn = paint(Lesion.from_polygons(skin_with(LARGE), []), Region.of(disc(*LARGE)))
    bent = refine(drawn, border=[(600, 380)]).mask
    lowest_row = bent[np.flatnonzero(bent.any(1))[-1]]
    assert lowest_row.sum() < 80


def test_a_dab_of_the_brush_is_a_lesion_and_the_eraser_adds_none():
    dabbed = apply_stroke(three_lesions(), Region.of(disc(*BARE, 1)))
    assert [(lesion.number, lesion.source) for lesion in dabbed.lesions][3:] == [(4, "drawn")]
    line = np.zeros(SHAPE, bool)
    line[:, 300:303] = True
    cut = apply_stroke(three_lesions(), Region.of(line), erase=True)
    assert [len(pieces_of(lesion.region)) for lesion in cut.lesions] == [2, 1, 1]
    assert [len(pieces_of(lesion.region)) for lesion in add_lesion(cut, (320, 300)).lesions] == [1, 1, 1, 1]


def test_a_speck_can_be_made_a_lesion_or_be_removed():
    outline = outline_of(Lesion.from_mask(skin_with(LARGE), disc(*LARGE) | disc(*BARE, 1)))
    assert len(outline.lesions) == 1
    assert add_lesion(outline, BARE).lesions.get(2).region.area == 5
    assert np.array_equal(remove_at(outline, BARE).region.mask(), disc(*LARGE))


def test_each_lesion_of_a_model_has_its_own_confidence():
    segmenter = Segmenter()
    photo, truth = draw(0, segmenter.spec.size)
    sure, unsure = disc(60, 60, 30, truth.shape), disc(190, 130, 25, truth.shape)
    probabilities = np.float32(0.99 * sure + 0.6 * unsure)
    outline = Outline.from_probabilities(probabilities, read_photo(photo), segmenter.spec, all_lesions=True)
    first, second = (part.confidence for part in outline.parts())
    assert first > second + 0.1


def camera_photo(real_data, number):
    return outline_of(segment(real_data / f"fullsize/images/ISIC_{number}.jpg"))


def test_a_real_red_spot_stays_a_lesion_through_edits_and_storage(real_data):
    outline = apply_click(add_lesion(camera_photo(real_data, "0012492"), (3586, 1674)), "border", (3589, 1657))
    lesions = loosen(outline, 2, -0.3).lesions
    stored = LesionList.from_records(lesions.region, lesions.to_records())
    assert [lesion.number for lesion in stored] == [1, 2]


def test_a_real_dot_gets_its_own_outline_and_no_disc(real_data):
    assert 100 < add_lesion(camera_photo(real_data, "0013082"), (2162, 1930)).lesions.get(2).region.area < 400


def test_far_border_clicks_on_a_real_photo_leave_one_lesion(real_data):
    lesion = refine(Lesion(camera_photo(real_data, "0013828")), border=[(2397, 1027), (753, 1213)])
    assert len(lesion.polygons) == 1


def test_real_moles_of_24_pixels_are_outlined_well(real_data):
    printed = python(ROOT / "benchmarks/pointing.py", real_data, "--only", "smartphone moles, 24").stdout
    assert float(printed.split("Jaccard ")[1].split(",")[0]) > 0.78


def test_a_small_lesion_is_outlined_without_the_red_skin_around_it(real_data):
    printed = python(ROOT / "benchmarks/pointing.py", real_data, "--only", "other smartphone lesions, 24").stdout
    assert float(printed.split("Jaccard ")[1].split(",")[0]) > 0.69
