"""`predict --wide`, and the commands that read its folder."""

import json
import re
import shutil

import numpy as np
import pytest
from helpers import call, load, rows, save

import dermseg
from dermseg.datasets.practice_backs import draw_back
from dermseg.datasets.practice_set import draw
from dermseg.imaging.lesion_labels import draw_numbers
from dermseg.imaging.lesion_list import LesionList
from dermseg.imaging.outline import Region

MOLES = 12


@pytest.fixture(scope="module")
def photo(tmp_path_factory):
    return save(tmp_path_factory.mktemp("back") / "back.jpg", draw_back(0, 0, (800, 600), MOLES).photo, quality=95)


@pytest.fixture(scope="module")
def predicted(photo):
    done = call("predict", photo, "-o", photo.parent / "out", "--wide", "--crop", "--overlay", "--report")
    assert done.status == 0, done.err
    return photo.parent / "out"


def test_each_lesion_has_a_number_a_row_a_confidence_and_a_crop(photo, predicted):
    table = rows(predicted / "lesions.csv")
    found = [(lesion.number, lesion.confidence) for lesion in dermseg.find_lesions(photo)]
    assert len(found) >= MOLES - 2
    assert [(int(row["lesion"]), float(row["confidence"])) for row in table] == found
    assert len(list((predicted / "crops").iterdir())) == len(found)


def test_the_report_shows_the_crops_largest_first(predicted):
    by_size = sorted(rows(predicted / "lesions.csv"), key=lambda row: -int(row["area"]))
    shown = re.findall(r'alt="Lesion (\d+)"', (predicted / "report.html").read_text())
    assert shown == [row["lesion"] for row in by_size]


def test_a_plain_rerun_and_other_commands_keep_the_list(photo, predicted, tmp_path):
    before = rows(predicted / "lesions.csv")
    assert call("predict", photo, "-o", predicted).status == 0
    assert rows(predicted / "lesions.csv") == before
    assert call("measure", predicted, "-o", tmp_path / "measured").status == 0
    for column in ("lesion", "area", "confidence"):
        assert [row[column] for row in rows(tmp_path / "measured/lesions.csv")] == [row[column] for row in before]
    assert call("export", predicted, "--to", "coco", "-o", tmp_path / "all.json").status == 0
    assert len(json.loads((tmp_path / "all.json").read_text())["annotations"]) == len(before)


def test_the_least_size_is_in_millimetres_where_there_is_a_scale(photo, tmp_path):
    assert "has no scale" in call("predict", photo, "-o", tmp_path, "--wide", "--min-size", "3mm").err
    assert call("predict", photo, "-o", tmp_path, "--wide", "--measure", "--mm-per-pixel", 0.5).status == 0
    before = {row["lesion"]: float(row["diameter_mm"]) for row in rows(tmp_path / "lesions.csv")}
    least = sorted(before.values())[len(before) // 2] - 0.01
    assert call("predict", photo, "-o", tmp_path, "--wide", "--min-size", least).status == 0
    after = {row["lesion"]: float(row["diameter_mm"]) for row in rows(tmp_path / "lesions.csv")}
    assert after == {number: size for number, size in before.items() if size >= least}


def test_a_close_up_gives_its_one_lesion_and_says_so(tmp_path):
    photo = save(tmp_path / "close.jpg", draw(0, (450, 600))[0])
    assert call("predict", photo, "-o", tmp_path / "out", "--wide", "--overlay").status == 0
    (row,) = rows(tmp_path / "out/lesions.csv")
    assert "close-up" in row["reason"]
    assert load(tmp_path / "out" / row["mask"]).any()


@pytest.mark.parametrize(
    "options",
    [("--min-size", 3), ("--wide", "--threshold", 0.3), ("--wide", "--probabilities"), ("--wide", "--min-size", "big")],
)
def test_options_that_do_not_fit_are_a_wrong_call(options, photo, tmp_path):
    assert call("predict", photo, "-o", tmp_path / "out", *options).status == 2
    assert not (tmp_path / "out").exists()


def test_a_number_covers_no_lesion_where_there_is_room():
    mask = np.zeros((300, 400), bool)
    mask[100:110, 100:110] = mask[100:110, 114:124] = mask[200:210, 390:400] = True
    picture = np.full((300, 400, 3), 128, np.uint8)
    draw_numbers(picture, LesionList.from_mask(Region.of(mask), "drawn"))
    assert (picture[mask] == 128).all()
    assert (picture[190:220, 370:390] != 128).any()


def test_a_plain_rerun_takes_a_changed_or_added_photo_among_wide_ones_as_wide(photo, tmp_path):
    photos, out = save(tmp_path / "photos/a.jpg", load(photo)).parent, tmp_path / "out"
    assert call("predict", photos, "-o", out, "--wide").status == 0
    for name in "ab":
        save(photos / f"{name}.jpg", load(photo)[::-1])
    save(photos / "close-ups/c.jpg", draw(0, (450, 600))[0])
    assert call("predict", photos, "-o", out).status == 0
    models = {row["image"]: row["model"].split()[0] for row in rows(out / "lesions.csv")}
    assert models == {"a.jpg": "spots", "b.jpg": "spots", "close-ups/c.jpg": "lite"}


@pytest.fixture
def copied(predicted, tmp_path):
    return shutil.copytree(predicted, tmp_path / "copy")


def test_replace_keeps_a_wide_photo_wide(photo, predicted, copied):
    call("predict", photo, "-o", copied, "--replace")
    assert rows(copied / "lesions.csv") == rows(predicted / "lesions.csv")


def test_a_named_model_makes_a_wide_photo_a_close_up(photo, copied):
    call("predict", photo, "-o", copied, "--model", "lite")
    assert rows(copied / "lesions.csv")[0]["model"].startswith("lite")


def test_a_plain_rerun_names_the_model_of_wide_photos(photo, copied):
    assert call("predict", photo, "-o", copied).out.startswith("Model spots")


def test_an_outline_elsewhere_takes_no_number_of_a_wide_photos_lesions(photo, copied):
    count = len(rows(copied / "lesions.csv"))
    with dermseg.Study(copied) as study:
        mask = np.zeros_like(study.lesion("back.jpg").mask)
        mask[:6, :6] = True
        study.correct("back.jpg", mask, reviewer="R")
    assert [row["lesion"] for row in rows(copied / "lesions.csv")] == [str(count + 1)]
