import cv2
import numpy as np
import pytest
from helpers import rows

from dermseg.cli import main
from dermseg.datasets.practice_backs import draw_back


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("backs")
    main(["practice", "--wide", "-o", str(folder), "--count", "4"])
    return folder


def test_the_table_lists_each_photo_with_its_view(folder):
    assert [row["view_id"] for row in rows(folder / "visits.csv")] == ["back_1", "back_1", "back_1", "back_2"]


def test_each_later_visit_has_one_new_and_one_larger_mole(folder):
    changes = [(row["image"], row["change"]) for row in rows(folder / "moles.csv") if row["change"]]
    assert changes == [(f"back_1_visit_{visit}.jpg", change) for visit in (2, 3) for change in ("larger", "new")]


def test_the_mask_has_one_region_at_each_true_mole():
    back = draw_back(3, 2)
    count, labels = cv2.connectedComponents(back.mask.view(np.uint8))
    assert sorted(labels[round(mole.y), round(mole.x)] for mole in back.moles) == list(range(1, count))


def test_wide_backs_have_no_readers(tmp_path):
    assert main(["practice", "--wide", "--readers", "-o", str(tmp_path / "backs")]) == 2
