"""What one command writes, inside or beside what another reads."""

import json
import re
import shutil
from functools import cache

import pytest
from datasets_helpers import match_masks, sound, write
from helpers import call, rows, save

from dermseg.datasets.find_dataset import find_dataset
from dermseg.datasets.photos_to_segment import find_photos
from dermseg.datasets.practice_set import draw

drawn = cache(lambda seed: draw(seed, (96, 128)))


def dataset(folder, *names, start=0):
    for seed, name in enumerate(names or "ab", start):
        for kind, pixels in zip(("images", "masks"), drawn(seed), strict=True):
            save(folder / kind / f"{name}.png", pixels)
    return folder


def labelme(path):
    shape = {"label": "lesion", "points": [[5, 5], [40, 5], [40, 40]]}
    return write(path, {"shapes": [shape], "imagePath": f"{path.stem}.png", "imageHeight": 96, "imageWidth": 128})


def ran(*arguments):
    done = call(*arguments)
    assert done.status == 0, done
    return done


def test_the_table_of_an_output_folder_gives_no_class(tmp_path):
    ran("predict", dataset(tmp_path) / "images", "-o", tmp_path / "out")
    assert {match.truth.diagnosis for match in match_masks(tmp_path / "out", tmp_path / "out").matches} == {None}


def test_a_note_in_a_column_without_a_heading_outlasts_a_rerun(tmp_path):
    ran("predict", dataset(tmp_path) / "images", "-o", tmp_path / "out")
    table = tmp_path / "out/lesions.csv"
    table.write_text(f"{table.read_text().rstrip()},see again")
    ran("predict", tmp_path / "images", "-o", tmp_path / "out")
    assert table.read_text().rstrip().endswith(",see again")


def test_score_takes_the_same_truth_as_check(tmp_path):
    """Pictures for some photos, polygons for others, and the predictions in the same folder."""
    (dataset(tmp_path) / "masks/b.png").unlink()
    for name in "ab":
        labelme(tmp_path / f"images/{name}.json")
    ran("predict", tmp_path / "images", "-o", tmp_path / "out")
    for polygons in (1, 2):
        truths = [match.truth for match in match_masks(tmp_path / "out", tmp_path).matches]
        assert [truth.masks for truth in truths] == [pair.masks for pair in sound(tmp_path).values()]
        assert sum(hasattr(truth.mask, "figures") for truth in truths) == polygons
        shutil.rmtree(tmp_path / "masks", ignore_errors=True)


def test_polygons_that_give_way_to_a_picture_are_named(tmp_path):
    """They may be another annotator's."""
    labelme(dataset(tmp_path) / "ben/a.json")
    for notes in (find_dataset(tmp_path).notes, match_masks(tmp_path / "masks", tmp_path).notes):
        assert notes == ["Left out 1 outlines of photos that also have a mask as a picture: ben/a.json (a.png)"]


def test_score_reads_the_tables_beside_a_polygon_file_and_an_output_folders_photos(tmp_path):
    data = dataset(tmp_path / "d")
    write(data / "t.csv", "image,patient_id\na,7\nb,7")
    ran("predict", data / "images", "-o", tmp_path / "out")
    ran("export", data, "--to", "coco", "-o", data / "truth.json")
    for truth in (data / "truth.json", tmp_path / "out"):
        assert [match.truth.group for match in match_masks(tmp_path / "out", truth).matches] == ["7", "7"]


@pytest.mark.parametrize("to", ["coco", "labelme", "yolo"])
def test_an_export_inside_its_dataset_doubles_nothing(to, tmp_path):
    before = sound(dataset(tmp_path))
    ran("export", tmp_path, "--to", to, "-o", tmp_path / "export", "--with-photos")
    assert sound(tmp_path) == before
    assert [photo.relative for photo in find_photos(tmp_path).photos] == list(before)
    assert [match.truth.name for match in match_masks(tmp_path / "masks", tmp_path).matches] == list(before)
    assert len(sound(tmp_path / "export")) == 2


def test_an_export_of_other_photos_is_part_of_a_dataset(tmp_path):
    data = dataset(tmp_path / "d/test").parent
    ran("export", dataset(tmp_path / "other", start=2), "--to", "coco", "-o", data / "train", "--with-photos")
    ran("predict", data, "-o", data / "out")
    assert sorted(pair.split for pair in sound(data).values()) == ["test", "test", "train", "train"]


@pytest.mark.parametrize(("mask", "cause"), [(~drawn(0)[1], "inverted"), (drawn(0)[1][:50], "128 x 50")])
def test_a_spoilt_correction_is_not_exported(mask, cause, tmp_path):
    ran("predict", dataset(tmp_path) / "images", "-o", tmp_path / "out")
    save(tmp_path / "out/a_segmentation.png", mask)
    done = call("export", tmp_path / "out", "--to", "coco", "-o", tmp_path / "a.json")
    assert done.status == 1 and cause in done.err
    assert [image["file_name"] for image in json.loads((tmp_path / "a.json").read_text())["images"]] == ["b.png"]


@pytest.mark.parametrize("command", [("evaluate", "d"), ("evaluate", "d", "--split", "all"), ("predict", "d/test")])
def test_our_own_masks_of_namesakes_can_be_scored(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    dataset(tmp_path / "d/train", "0")
    dataset(tmp_path / "d/test", "0", start=1)
    ran(*command, "-o", "out")
    ran("score", "out/masks" if command[0] == "evaluate" else "out", "d", "--missing", "skip", "-o", "scores")
    scores = {row["image"].partition("/")[0]: float(row["jaccard"]) for row in rows(tmp_path / "scores/scores.csv")}
    assert list(scores) == (["test", "train"] if "all" in command else ["test"]) and min(scores.values()) > 0.8


def test_photos_that_differ_only_in_their_suffix_keep_their_own_masks(tmp_path):
    for seed, name in enumerate(("a.jpg", "a.png")):
        save(tmp_path / "photos" / name, drawn(seed)[0])
        save(tmp_path / f"truth/{name}.png", drawn(seed)[1])
    ran("predict", tmp_path / "photos", "-o", tmp_path / "out")
    matches = match_masks(tmp_path / "out", tmp_path / "truth").matches
    assert [match.predicted.name for match in matches] == ["a_jpg_segmentation.png", "a_png_segmentation.png"]


def test_an_export_says_that_it_holds_a_test_split(tmp_path):
    write(dataset(tmp_path) / "test.txt", "a")
    assert "keep them apart" in ran("export", tmp_path, "--to", "coco", "-o", tmp_path / "a.json").out


def test_masks_alone_are_not_called_photos(tmp_path):
    done = call("measure", dataset(tmp_path) / "masks", "-o", tmp_path / "out")
    assert done.status == 1 and "holds 2 masks and no photos" in done.err


@pytest.mark.parametrize("to", ["coco", "labelme", "cvat", "yolo", "geojson"])
def test_an_exported_prediction_is_still_no_truth(to, tmp_path):
    ran("predict", dataset(tmp_path / "d", *"abc") / "images", "-o", tmp_path / "out")
    ran("export", tmp_path / "out", "--to", to, "-o", tmp_path / "all", "--with-photos")
    assert "--include-predicted" in find_dataset(tmp_path / "all").problems[0]
    assert "agreement, not accuracy" in ran("score", tmp_path / "out", tmp_path / "all").err

    save(tmp_path / "out/b_segmentation.png", drawn(1)[1])
    ran("export", tmp_path / "out", "--to", to, "-o", tmp_path / "some", "--with-photos")
    ran("export", tmp_path / "some", "--to", "coco", "-o", tmp_path / "again", "--with-photos")
    for export in (tmp_path / "some", tmp_path / "again"):
        assert list(sound(export)) == [match.truth.name for match in match_masks(tmp_path / "out", export).matches]
        assert list(sound(export)) == ["images/b.png"] and len(sound(export, include_predicted=True)) == 3
        assert "Left out 2" in find_dataset(export).notes[0]


@pytest.mark.parametrize(
    ("to", "file", "number"),
    [
        ("coco", "annotations.json", r'(?<="segmentation":\[\[)\d'),
        ("labelme", "a.json", r'(?<="points":\[\[)\d'),
        ("cvat", "annotations.xml", r'(?<=points=")\d'),
        ("yolo", "labels/a.txt", r"(?<=0\.)\d"),
        ("geojson", "a.geojson", r'(?<="coordinates":\[\[\[)\d'),
    ],
)
def test_an_exported_prediction_becomes_truth_when_its_outline_is_edited(to, file, number, tmp_path):
    ran("predict", dataset(tmp_path / "d") / "images", "-o", tmp_path / "out")
    ran("export", tmp_path / "out", "--to", to, "-o", tmp_path / "export", "--with-photos")
    path = tmp_path / "export" / file
    write(path, re.sub(number, lambda digit: str(int(digit[0]) % 5 + 1), path.read_text(), count=1))
    assert list(sound(tmp_path / "export")) == ["images/a.png"]


def test_an_exported_prediction_is_known_wherever_its_file_is_put(tmp_path):
    ran("predict", dataset(tmp_path / "d") / "images", "-o", tmp_path / "out")
    ran("export", tmp_path / "out", "--to", "coco", "-o", tmp_path / "lesions.json")
    moved = shutil.copy(tmp_path / "lesions.json", tmp_path / "d/images")
    (tmp_path / "d/masks/a.png").unlink()
    assert list(sound(tmp_path / "d")) == ["images/b.png"]
    write(tmp_path / "d/list.csv", "image,mask\nimages/a.png,images/lesions.json")
    for data in (moved, tmp_path / "d/list.csv"):
        assert call("check", data).status == 1 and call("check", data, "--include-predicted").status == 0


def test_the_folder_that_agree_wrote_is_a_dataset_of_the_majority_masks(tmp_path):
    shutil.copytree(dataset(tmp_path / "d") / "masks", tmp_path / "d/masks_ben")
    (tmp_path / "d/masks").rename(tmp_path / "d/masks_anna")
    ran("agree", tmp_path / "d", "-o", tmp_path / "out")
    assert [pair.mask.parent.name for pair in sound(tmp_path / "out").values()] == ["majority"] * 2
