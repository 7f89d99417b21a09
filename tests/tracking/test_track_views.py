import json
import math
from functools import cache

import numpy as np
import pytest
from helpers import call, rows, save

from dermseg.datasets.practice_backs import Back, draw_back
from dermseg.datasets.practice_set import draw

back = cache(draw_back)


def without_mole(mask, mole):
    down, across = np.ogrid[: len(mask), : len(mask.T)]
    return mask & (np.hypot(across - mole.x, down - mole.y) > mole.diameter)


def tracked(folder, backs, header="image,view_id,visit", table=None):
    """`backs` are the photos of one view, in order. Gives the rows of changes.csv."""
    for visit, one in enumerate(backs):
        save(folder / f"data/images/{visit}.jpg", one.photo, quality=92)
        save(folder / f"data/masks/{visit}.png", one.mask)
    lines = table or [f"{visit}.jpg,back,{visit}" for visit in range(len(backs))]
    (folder / "visits.csv").write_text("\n".join([header, *lines]))
    done = call("track", folder / "data", "-o", folder / "out", "--table", folder / "visits.csv")
    assert done.status == 0, done.err
    return rows(folder / "out/changes.csv")


def true_moles(folder, backs):
    """The drawn mole of each photo and lesion number, by way of `measure`."""
    assert call("measure", folder / "data", "-o", folder / "measures").status == 0
    found = {}
    for row in rows(folder / "measures/lesions.csv"):
        centre = float(row["centre_x"]), float(row["centre_y"])
        moles = backs[int(row["image"][7])].moles
        found[row["image"], row["lesion"]] = min(moles, key=lambda mole: math.dist(centre, (mole.x, mole.y)))
    return found


@pytest.fixture(scope="module")
def three_visits(tmp_path_factory):
    folder = tmp_path_factory.mktemp("view")
    backs = [back(0, visit) for visit in range(3)]
    return tracked(folder, backs), true_moles(folder, backs)


def test_each_mole_has_one_id_at_all_visits(three_visits):
    changes, moles = three_visits
    named = {
        (row["lesion_id"], moles[row[f"image_{when}"], row[f"lesion_{when}"]].number)
        for row in changes
        for when in ("before", "after")
        if row[f"lesion_{when}"]
    }
    assert len(named) == len(dict(named)) == len({number for _, number in named}) == 32


def test_the_new_and_the_larger_moles_are_found(three_visits):
    changes, moles = three_visits
    successive = [row for row in changes if row["pair"] == "successive"]
    drawn = [moles[row["image_after"], row["lesion_after"]].change or "within error" for row in successive]
    assert [row["change"] for row in successive] == drawn
    assert [row["lesion_before"] for row in successive if row["change"] == "new"] == ["", ""]
    assert {row["view_id"] for row in changes} == {"back"}


def test_first_to_last_has_both_growths(three_visits):
    overall = [row["change"] for row in three_visits[0] if row["pair"] == "first to last"]
    assert sorted(overall) == ["larger"] * 2 + ["within error"] * 28


def test_a_photo_that_does_not_match_has_nothing_new_and_is_skipped(tmp_path):
    changes = tracked(tmp_path, [back(0, 0), back(1, 0), back(0, 1)])
    failed = [row for row in changes if row["pair"] == "successive"]
    assert [(row["change"], row["lesion_id"]) for row in failed] == [("not comparable", "")] * 2
    assert all(row["reason"] for row in failed)
    skipping = [row["change"] for row in changes if row["pair"] == "skipping a visit"]
    assert sorted(skipping) == ["larger", "new"] + ["within error"] * 29


def test_a_mole_that_one_mask_missed_keeps_its_id_and_is_not_new(tmp_path):
    first, second = back(0, 0), back(0, 1)
    missed = second._replace(mask=without_mole(second.mask, second.moles[4]))
    changes = tracked(tmp_path, [first, missed, back(0, 2)])
    [bridged] = [row for row in changes if row["pair"] == "skipping a visit"]
    own = [row["change"] for row in changes if row["lesion_id"] == bridged["lesion_id"]]
    assert own == ["not comparable", "not comparable", "within error"]


def test_a_mole_that_was_covered_at_one_visit_is_not_new_at_the_next(tmp_path):
    first, second = back(0, 0), back(0, 1)
    mole = second.moles[4]
    x, y, reach = round(mole.x), round(mole.y), round(mole.diameter)
    photo = second.photo.copy()
    photo[y - reach : y + reach, x - reach : x + reach] = photo[y - reach, x - reach]
    changes = tracked(tmp_path, [first, second._replace(photo=photo, mask=without_mole(second.mask, mole)), back(0, 2)])
    assert sum(row["change"] in ("new", "not seen") for row in changes) == 2, "One is new at each later visit"


def test_a_photo_without_lesions_is_not_comparable(tmp_path):
    empty = back(0, 1)._replace(mask=np.zeros_like(back(0, 1).mask))
    [row] = tracked(tmp_path, [back(0, 0), empty])
    assert (row["change"], row["reason"]) == ("not comparable", "images/1.jpg: the mask is empty")


def test_the_backs_of_two_patients_are_two_views(tmp_path):
    table = ["0.jpg,P,back,1", "1.jpg,P,back,2", "2.jpg,Q,back,1"]
    changes = tracked(tmp_path, [back(0, 0), back(0, 1), back(1, 0)], "image,patient_id,view_id,visit", table)
    assert {row["view_id"] for row in changes} == {"P/back"}


@pytest.fixture
def swapped(tmp_path):
    """Between the two visits, mole 1 outgrows the largest one, and takes its number."""
    backs = [back(0, 0), back(0, 1)]
    tracked(tmp_path, backs)
    moles = true_moles(tmp_path, backs)
    assert moles["images/0.jpg", "1"].number != moles["images/1.jpg", "1"].number
    return backs, moles


def test_a_number_that_names_another_lesion_is_doubted(tmp_path, swapped):
    backs, moles = swapped
    numbers = {(image[7], mole.number): number for (image, number), mole in moles.items()}
    table = [f"{visit}.jpg,same number,{visit},1,0.1" for visit in "01"]
    table += [f"{visit}.jpg,same mole,{visit},{numbers[visit, 5]},0.1" for visit in "01"]
    wrong, right = tracked(tmp_path, backs, "image,lesion_id,visit,lesion,mm_per_pixel", table)
    better = numbers["1", moles["images/0.jpg", "1"].number]
    assert wrong["change"] == "not comparable"
    assert f"matches lesion {better} of images/1.jpg" in wrong["reason"]
    assert right["change"] == "within error"


def test_a_persons_x_and_y_are_never_doubted(tmp_path, swapped):
    backs, moles = swapped
    pointed = [moles[f"images/{visit}.jpg", "1"] for visit in "01"]
    table = [f"{visit}.jpg,m,{visit},{mole.x},{mole.y},7,0.1" for visit, mole in enumerate(pointed)]
    [row] = tracked(tmp_path, backs, "image,lesion_id,visit,x,y,lesion,mm_per_pixel", table)
    assert (row["lesion_before"], row["lesion_after"], row["reason"]) == ("1", "1", "")


def test_growth_is_followed_where_only_the_visits_between_link_the_first_photo_to_the_last(tmp_path):
    first, last = back(0, 0), back(0, 1)
    # The first and the last photo share only a narrow band, with the mole that grows.
    upper, lower = np.s_[: round(first.moles[0].y) + 25], np.s_[round(last.moles[0].y) - 25 :]
    backs = [Back(first.photo[upper], first.mask[upper], []), first, Back(last.photo[lower], last.mask[lower], [])]
    overall = [row for row in tracked(tmp_path, backs) if row["pair"] == "first to last"]
    assert [float(row["diameter_ratio"]) for row in overall if row["change"] == "larger"] == [pytest.approx(1.6, 0.1)]


def test_the_lesions_of_photos_that_do_not_match_are_counted_as_not_comparable(tmp_path):
    tracked(tmp_path, [back(0, 0), back(1, 0)])
    summary = json.loads((tmp_path / "out/summary.json").read_text())
    assert summary["lesions_by_largest_change"]["not comparable"] == summary["lesions"] == 60


def test_a_close_up_of_the_same_visit_does_not_take_the_place_of_the_back(tmp_path):
    table = ["0.jpg,back,1", "1.jpg,back,1", "2.jpg,back,2"]
    changes = tracked(tmp_path, [Back(*draw(1), []), back(0, 0), back(0, 1)], table=table)
    assert {row["image_before"] for row in changes} == {"images/1.jpg"}
