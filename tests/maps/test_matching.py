import csv
from functools import cache
from itertools import combinations

import cv2
import numpy as np
import pytest
from helpers import save
from hypothesis import given, settings
from hypothesis import strategies as st

import dermseg
from dermseg.datasets.practice_backs import draw_back
from dermseg.imaging.mask_windows import pieces_of
from dermseg.imaging.outline import Region
from dermseg.maps.claimed_pairs import doubted_pairs
from dermseg.maps.comparing import compare_photos
from dermseg.maps.place_mapping import Bending
from dermseg.maps.skin_map import SkinMap, centre_of

drawn = cache(draw_back)


def centres_of(lesions):
    return np.array([[lesion.measures(quick=True)[key] for key in ("centre_x", "centre_y")] for lesion in lesions])


def nearest(points, x, y):
    return int(np.hypot(*(np.array(points) - (x, y)).T).argmin())


def numbers_of(centres, back):
    return [back.moles[nearest([(mole.x, mole.y) for mole in back.moles], *centre)].number for centre in centres]


def true_map(back, photo=None, without=()):
    """With the true outlines, in the order of the moles."""
    pieces = pieces_of(Region.of(back.mask))
    centres = [centre_of(piece) for piece in pieces]
    regions = [pieces[nearest(centres, mole.x, mole.y)] for mole in back.moles if mole.number not in without]
    return SkinMap.read(back.photo if photo is None else photo, regions)


def test_each_mole_is_paired_with_itself(visit):
    (first, before), (second, after) = visit(0, 0), visit(0, 1)
    earlier, later = numbers_of(centres_of(before), first), numbers_of(centres_of(after), second)
    pairs = sorted((earlier[ours], later[theirs]) for ours, theirs in dermseg.match_lesions(before, after))
    assert pairs == [(number, number) for number in range(1, 31)]


def test_different_people_do_not_match(visit):
    assert dermseg.match_lesions(visit(0, 0)[1], visit(1, 0)[1]) == []


def test_crowded_backs_of_different_people_do_not_match_though_their_pose_is_the_same():
    backs = [true_map(draw_back(person, 0, (800, 600), 60)) for person in range(4)]
    assert [pair for pair in combinations(backs, 2) if not compare_photos(*pair).reason] == []


def test_a_mirror_image_does_not_match():
    back = drawn(0, 0)
    mirrored = SkinMap.read(back.photo[:, ::-1].copy(), pieces_of(Region.of(back.mask[:, ::-1])))
    assert "no pattern" in compare_photos(true_map(back), mirrored).reason


def test_an_empty_list_matches_nothing(visit):
    assert dermseg.match_lesions([], visit(0, 0)[1]) == []


@pytest.mark.parametrize("wrong", ["back.jpg", ["back.jpg"], np.zeros((9, 9, 3), np.uint8), None])
def test_what_is_no_list_of_lesions_is_refused(visit, wrong):
    with pytest.raises(dermseg.DermsegError, match="find_lesions"):
        dermseg.match_lesions(wrong, visit(0, 0)[1])


def test_a_list_with_the_lesions_of_two_photos_is_refused(visit):
    with pytest.raises(dermseg.DermsegError, match="of one photo"):
        dermseg.match_lesions(visit(0, 0)[1] + visit(1, 0)[1], visit(0, 1)[1])


def test_a_photo_without_lesions_is_not_comparable():
    assert compare_photos(SkinMap.read(drawn(0, 0).photo, []), true_map(drawn(0, 1))).reason


@pytest.mark.parametrize("shape", [(8, 8), (30, 2000)])
def test_a_photo_of_an_odd_size_is_not_comparable(shape):
    mask = np.zeros(shape, bool)
    mask[2:5, 2:5] = True
    odd = SkinMap.read(np.full((*shape, 3), (210, 160, 140), np.uint8), [Region.of(mask)])
    assert compare_photos(odd, true_map(drawn(0, 0))).reason


def test_lesions_from_mask_files_match_in_any_order(tmp_path):
    backs, lists = [drawn(0, 0), drawn(0, 1)], []
    for index, back in enumerate(backs):
        save(tmp_path / f"{index}.jpg", back.photo, quality=92)
        lists.append(dermseg.Lesion.from_mask(tmp_path / f"{index}.jpg", back.mask).parts()[:: (-1) ** index])
    earlier, later = (numbers_of(centres_of(lesions), back) for lesions, back in zip(lists, backs, strict=True))
    assert [earlier[ours] == later[theirs] for ours, theirs in dermseg.match_lesions(*lists)] == [True] * 30


def test_a_turned_and_closer_photo_of_a_part_is_placed_on_the_whole():
    back, closer = drawn(0, 0), drawn(0, 1, (2400, 1800))
    photo, mask = (np.rot90(values[700:1700, 450:1350], -1).copy() for values in (closer.photo, closer.mask))
    comparison = compare_photos(true_map(back), SkinMap.read(photo, pieces_of(Region.of(mask))))
    place = comparison.place_after(back.moles[0].x, back.moles[0].y)
    assert place[:2] == pytest.approx((1699 - closer.moles[0].y, closer.moles[0].x - 450), abs=3)
    assert place.zoom == pytest.approx(2, rel=0.2)
    assert place.turn == pytest.approx(90, abs=12)
    assert {lesion.change for lesion in comparison.only_before} == {"not comparable"}


def test_a_back_with_a_thousand_moles_is_matched():
    before, after = (true_map(draw_back(2, visit, (1536, 1152), 1000)) for visit in (0, 1))
    pairs = compare_photos(before, after).pairs
    assert sum(pair.before == pair.after for pair in pairs) == len(pairs) > 980


@pytest.mark.parametrize("person", [0, 1])
def test_only_the_new_and_the_grown_mole_are_named(visit, person):
    (_, before), (back, after) = visit(person, 0), visit(person, 1)
    comparison, numbers = compare_photos(SkinMap.of(before), SkinMap.of(after)), numbers_of(centres_of(after), back)
    changes = {numbers[pair.after]: pair.change for pair in comparison.pairs if pair.change != "within error"}
    changes |= {numbers[lesion.index]: lesion.change for lesion in comparison.only_after}
    assert changes == {mole.number: mole.change for mole in back.moles if mole.change}


def test_the_ratio_of_sizes_needs_no_ruler():
    grown = compare_photos(true_map(drawn(0, 0)), true_map(drawn(0, 1, (2400, 1800)))).pairs[0]
    assert grown.diameter_ratio == pytest.approx(1.6, rel=0.08)


def test_in_the_other_order_a_new_mole_is_not_seen_and_a_grown_one_smaller():
    comparison = compare_photos(true_map(drawn(0, 1)), true_map(drawn(0, 0)))
    assert comparison.only_before == [(30, "not seen", "")]
    assert comparison.pairs[0].change == "smaller"


def test_a_mole_that_was_only_missed_is_not_new():
    comparison = compare_photos(true_map(drawn(0, 0), without=[7]), true_map(drawn(0, 1)))
    assert "has a spot near its place" in comparison.only_after[0].reason


@pytest.mark.parametrize("cover", [(250, 250, 250), (30, 25, 20), (140, 8, 12), (150, 150, 160)])
def test_a_mole_whose_place_was_covered_is_not_new(cover):
    back = drawn(0, 0)
    photo = cv2.circle(back.photo.copy(), (round(back.moles[6].x), round(back.moles[6].y)), 30, cover, cv2.FILLED)
    comparison = compare_photos(true_map(back, photo, without=[7]), true_map(drawn(0, 1)))
    assert "hidden" in comparison.only_after[0].reason


def test_a_mole_whose_place_was_out_of_frame_is_not_new():
    back = drawn(0, 0)
    upper = SkinMap.read(back.photo[:700], pieces_of(Region.of(back.mask[:700])))
    below = {mole.number - 1 for mole in back.moles if mole.y > 720}
    reasons = {lesion.index: lesion.reason for lesion in compare_photos(upper, true_map(drawn(0, 1))).only_after}
    assert {reasons[index] for index in below} == {"its place is outside the earlier photo"}


def test_a_mole_on_an_arm_beside_the_trunk_is_not_new_since_the_arm_may_have_turned():
    back = drawn(0, 0)
    mole = max(back.moles, key=lambda mole: mole.x)
    photo, x, y = back.photo.copy(), round(mole.x), round(mole.y)
    photo[:, x - 34 : x - 20] = (30, 20, 15)
    turned = photo.copy()
    turned[y - 14 : y + 14, x - 14 : x + 14] = photo[y + 14 : y + 42, x - 14 : x + 14]
    hidden = [other.number for other in back.moles if -45 < other.x - x < -10]
    comparison = compare_photos(true_map(back, turned, [mole.number, *hidden]), true_map(back, photo, hidden))
    assert {lesion.change for lesion in comparison.only_after} == {"not comparable"}


def test_an_outline_that_alone_is_much_larger_is_doubted():
    before, back = true_map(drawn(0, 0)), drawn(0, 1)
    loose = np.zeros(back.mask.shape, np.uint8)
    cv2.circle(loose, (round(back.moles[1].x), round(back.moles[1].y)), round(0.9 * back.moles[1].diameter), 1, -1)
    regions = true_map(back).regions
    regions[1] = Region.of(loose > 0)
    assert "check both outlines" in compare_photos(before, SkinMap.read(back.photo, regions)).pairs[1].reason


@pytest.mark.parametrize("gap", [0.55, 0.9])
def test_a_strap_beside_a_mole_does_not_change_its_size(gap):
    back = drawn(0, 0)
    photo, mole = back.photo.copy(), back.moles[1]
    left = round(mole.x + gap * mole.diameter)
    photo[round(mole.y) - 40 : round(mole.y) + 40, left : left + 25] = (110, 5, 10)
    pair = compare_photos(true_map(back), true_map(back, photo)).pairs[1]
    assert pair.area_ratio == pytest.approx(1, abs=0.2)


def test_a_mole_is_not_larger_because_its_outline_takes_in_its_neighbour():
    back = drawn(0, 0)
    mole = back.moles[1]
    neighbour = np.zeros(back.mask.shape, np.uint8)
    cv2.circle(neighbour, (round(mole.x + 1.2 * mole.diameter), round(mole.y)), round(mole.diameter / 2), 1, -1)
    photo = np.where(neighbour[..., None], back.photo[round(mole.y), round(mole.x)], back.photo)
    regions = true_map(back).regions
    regions[1] = Region.of(regions[1].mask() | (neighbour > 0))
    pair = compare_photos(true_map(back, photo), SkinMap.read(photo, regions)).pairs[1]
    assert pair.area_ratio == pytest.approx(1, abs=0.1)


def two_moles(left, right):
    down, across = np.mgrid[:300, :400]
    masks = ((across - 100) / left) ** 2 + ((down - 150) / 23) ** 2 < 1, np.hypot(across - 290, down - 150) < right
    photo = np.where((masks[0] | masks[1])[..., None], np.uint8([90, 55, 40]), np.uint8([215, 170, 150]))
    return SkinMap.read(photo, [Region.of(mask) for mask in masks])


@pytest.mark.parametrize("later", [(40, 31), (60, 30)])
def test_swapped_numbers_of_two_moles_are_doubted(later):
    assert doubted_pairs(two_moles(41, 30), two_moles(*later), [(0, 1), (1, 0)]) == {(0, 1): 0, (1, 0): 1}


@pytest.mark.parametrize("later", [(40, 31), (60, 30), (41, 50)])
def test_right_numbers_of_two_moles_are_not_doubted_though_one_grew(later):
    assert doubted_pairs(two_moles(41, 30), two_moles(*later), [(0, 0), (1, 1)]) == {}


def test_wrong_numbers_on_a_back_are_doubted():
    assert doubted_pairs(true_map(drawn(0, 0)), true_map(drawn(0, 1)), [(2, 2), (3, 4)]) == {(3, 4): 3}


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.floats(0.3, 3), st.floats(-3.2, 3.2), st.integers(2, 40))
def test_a_bending_gives_back_any_turn_and_zoom(zoom, turn, count):
    places = np.random.default_rng(count).uniform(0, 1500, (count + 5, 2)) @ np.array([1, 1j])
    targets = places * zoom * np.exp(1j * turn) + 40 - 70j
    bending = Bending(places[:count], targets[:count], np.full(count, 10.0))
    assert bending(places) == pytest.approx(targets, abs=1e-3)


@pytest.fixture(scope="module")
def real(real_data):
    """Compares two real photos. It also gives the index of each marked lesion in each."""
    marks = []
    for table in ("wide/points.csv", "visits/marked.csv"):
        marks += csv.DictReader((real_data / table).read_text().splitlines())

    @cache
    def found(name):
        lesions = dermseg.find_lesions(next(real_data.glob(f"*/images/{name}.jpg")))
        own = [mark for mark in marks if mark["image"] == f"{name}.jpg"]
        marked = {mark.get("mole"): nearest(centres_of(lesions), int(mark["x"]), int(mark["y"])) for mark in own}
        return SkinMap.of(lesions), marked

    return lambda first, second: (compare_photos(found(first)[0], found(second)[0]), found(first)[1], found(second)[1])


def test_the_marked_moles_of_a_real_back_are_paired(real):
    comparison, before, after = real("back_1", "back_2")
    assert {(before[mole], after[mole]) for mole in before} <= {pair[:2] for pair in comparison.pairs}


def test_no_marked_mole_of_a_real_back_changes_with_the_pose(real):
    comparison, before, _ = real("back_1", "back_2")
    assert {pair.change for pair in comparison.pairs if pair.before in before.values()}.isdisjoint(
        {"larger", "smaller"}
    )


def test_a_real_new_lesion_is_new(real):
    comparison, _, after = real("M9A", "M9B")
    assert (after[None], "new", "") in comparison.only_after


@pytest.mark.parametrize("names", [("M5B", "M5C"), ("M7A", "M7B")])
def test_a_real_lesion_that_grew_is_larger(real, names):
    comparison, before, after = real(*names)
    assert (before[None], after[None], "larger") in [pair[:3] for pair in comparison.pairs]


def test_the_moles_of_a_real_trunk_are_not_paired_by_the_pattern_of_the_arm_beside_it(real):
    comparison = real("M7A", "M7B")[0]
    # In M7A two red spots lie on the trunk. In M7B, two brown moles lie where the arm's pattern expects them.
    assert [pair for pair in comparison.pairs if pair.change == "smaller"] == []


def test_a_real_foot_with_few_spots_is_matched(real):
    assert real("M1A", "M1B")[0].reason == ""


def test_two_real_backs_of_different_people_do_not_match(real):
    assert real("M5B", "M9B")[0].reason
