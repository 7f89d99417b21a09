import csv
import pickle
from itertools import product

import cv2
import numpy as np
import pytest
from helpers import jaccard, save
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import dermseg
from dermseg.datasets.practice_set import draw
from dermseg.maps import finding
from dermseg.maps.finding import WideSegmenter
from dermseg.maps.min_size import MinSize
from dermseg.maps.spot_detection import MARGIN, tile_spans


@pytest.fixture(scope="module")
def back(visit):
    return visit(0, 0)[0]


@pytest.fixture(scope="module")
def lesions(visit):
    return visit(0, 0)[1]


def moles_under(lesions, moles):
    """For each lesion, the numbers of the moles whose centres it covers."""
    return [[mole.number for mole in moles if lesion.mask[round(mole.y), round(mole.x)]] for lesion in lesions]


def test_each_mole_of_a_back_is_one_lesion(back, lesions):
    assert sorted(moles_under(lesions, back.moles)) == [[mole.number] for mole in back.moles]


def test_the_outlines_follow_the_moles(back, lesions):
    assert jaccard(np.any([lesion.mask for lesion in lesions], axis=0), back.mask) > 0.75


def test_the_lesions_are_numbered_in_their_order(lesions):
    assert [lesion.number for lesion in lesions] == list(range(1, 31))


def test_a_large_dark_mole_comes_first_and_a_small_pale_one_last():
    photo = np.full((600, 800, 3), (215, 170, 150), np.uint8)
    for x, radius, colour in [(200, 4, (170, 115, 90)), (400, 7, (95, 55, 40)), (600, 7, (170, 115, 90))]:
        cv2.circle(photo, (x, 300), radius, colour, cv2.FILLED)
    lesions = dermseg.find_lesions(cv2.GaussianBlur(photo, (0, 0), 1))
    assert [round(lesion.measures(quick=True)["centre_x"], -1) for lesion in lesions] == [400, 600, 200]


def test_each_lesion_has_its_own_confidence(lesions):
    assert len({lesion.confidence for lesion in lesions}) > 15


def test_a_large_turned_file_gives_places_as_a_viewer_shows_them(back, tmp_path):
    exif = Image.Exif()
    exif[274] = 6
    save(tmp_path / "back.jpg", np.rot90(cv2.resize(back.photo, None, fx=2.5, fy=2.5)), exif=exif)
    found = [lesion.measures(quick=True) for lesion in dermseg.find_lesions(tmp_path / "back.jpg")]
    centres = np.array([(one["centre_x"], one["centre_y"]) for one in found])
    gaps = [np.hypot(*(centres - 2.5 * np.array([mole.x, mole.y]) - 0.75).T).min() for mole in back.moles]
    assert np.mean(gaps) < 1.5


@pytest.mark.parametrize(("size", "scale"), [(18, None), ("18px", 0.5), (9, 0.5), ("9mm", 0.5)])
def test_a_minimum_size_keeps_the_lesions_of_that_diameter(back, lesions, size, scale):
    large = [lesion.measures()["diameter"] for lesion in lesions if lesion.measures()["diameter"] >= 18]
    found = dermseg.find_lesions(back.photo, min_size=size, mm_per_pixel=scale)
    assert [lesion.measures()["diameter"] for lesion in found] == large


def test_millimetres_need_a_scale(back):
    with pytest.raises(dermseg.DermsegError, match="no scale"):
        dermseg.find_lesions(back.photo, min_size="2mm")


@pytest.mark.parametrize("size", ["2cm", "", "-1", -1, float("nan"), float("inf"), "2,5"])
def test_a_wrong_minimum_size_is_refused(size):
    with pytest.raises(dermseg.DermsegError, match="such as 2mm"):
        MinSize.parse(size)


def test_by_default_only_faint_spots_are_left_out_and_the_reason_counts_them(back, monkeypatch):
    monkeypatch.setattr(finding, "MOST_BY_DEFAULT", 5)
    assert len(dermseg.find_lesions(back.photo)) == 30
    monkeypatch.setattr(finding, "ALWAYS_LISTED", 1000)
    assert [lesion.reason[:28] for lesion in dermseg.find_lesions(back.photo)] == ["25 faint spots were left out"] * 5


def test_a_close_up_gives_its_one_lesion_and_says_so():
    photo, mask = draw(1)
    (lesion,) = dermseg.find_lesions(photo)
    assert jaccard(lesion.mask, mask) > 0.8
    assert "close-up" in lesion.reason


@pytest.mark.parametrize("shape", [(400, 300), (40, 900), (9, 9)])
def test_bare_skin_has_no_lesions(shape):
    assert dermseg.find_lesions(np.full((*shape, 3), (215, 170, 150), np.uint8)) == []


def test_moles_between_straps_are_found(back):
    photo, straps = back.photo.copy(), np.zeros(back.mask.shape, np.uint8)
    for x in range(-300, 900, 170):
        cv2.line(straps, (x, 0), (x + 400, 1200), 1, 28)
    photo[straps > 0] = (140, 8, 12)
    is_near_strap = cv2.dilate(straps, np.ones((25, 25), np.uint8))
    free = [mole for mole in back.moles if not is_near_strap[round(mole.y), round(mole.x)]]
    assert sum(map(len, moles_under(dermseg.find_lesions(photo), free))) == len(free) > 20


def test_moles_in_even_rows_are_all_found():
    photo = np.full((500, 700, 3), (215, 170, 150), np.uint8)
    for x, y in product(range(70, 660, 40), range(70, 460, 40)):
        cv2.circle(photo, (x, y), 5, (100, 60, 45), cv2.FILLED, cv2.LINE_AA)
    lesions = dermseg.find_lesions(cv2.GaussianBlur(photo, (0, 0), 1))
    assert len(lesions) == 150


def test_another_process_gets_the_same_finder():
    assert pickle.loads(pickle.dumps(WideSegmenter("2mm"))).min_size == MinSize(2, "mm")


@settings(derandomize=True)
@given(st.integers(192, 3000))
def test_the_tiles_cover_each_pixel_once_and_not_with_their_margins(length):
    covered = []
    for start, span in tile_spans(length, 192):
        usable = range(start + MARGIN * (start > 0), start + 192 - MARGIN * (start + 192 < length))
        covered += [pixel for pixel in range(span.start, span.stop) if pixel in usable]
    assert covered == list(range(length))


@pytest.mark.parametrize("table", ["wide/points.csv", "visits/marked.csv"])
def test_every_marked_mole_of_the_real_photos_is_found(real_data, table):
    marks, missed = list(csv.DictReader((real_data / table).read_text().splitlines())), []
    for name in {mark["image"] for mark in marks}:
        mask = WideSegmenter()((real_data / table).parent / "images" / name).mask
        missed += [mark for mark in marks if mark["image"] == name and not mask[int(mark["y"]), int(mark["x"])]]
    assert missed == []


def test_a_bgr_back_does_not_pass_for_one_without_lesions():
    photo = np.full((600, 800, 3), (215, 170, 150), np.uint8)
    cv2.circle(photo, (400, 300), 7, (170, 115, 90), cv2.FILLED)
    photo[:, :100] = 90, 130, 190  # a blue backdrop
    assert len(dermseg.find_lesions(photo)) == 1
    with pytest.raises(dermseg.DermsegError, match="BGR"):
        dermseg.find_lesions(photo[..., ::-1])
    assert WideSegmenter()(photo[..., ::-1]).status == "review"
