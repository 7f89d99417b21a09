"""Ways of stating a split or a group, none of which may put a held-out photo into training."""

import pytest
from datasets_helpers import problem, sound, write, write_pairs
from helpers import call, load, rows, save
from openpyxl import Workbook

from dermseg.datasets.columns import group_of
from dermseg.datasets.fault_survey import survey
from dermseg.datasets.splits import training_split
from dermseg.datasets.tables import rows_for
from dermseg.errors import DermsegError

SPLITS = ["train", "train", "train", "validation", "test"]


def sides(data):
    return [sorted(int(e.pair.image.stem) for e in side) for side in training_split(survey(data).require_sound())]


def splits(data):
    return [pair.split for pair in sorted(sound(data).values(), key=lambda pair: pair.image.name)]


def workbook(path, merge=None, **sheets):
    book = Workbook()
    book.remove(book.active)
    for name, lines in sheets.items():
        sheet = book.create_sheet(name)
        for line in lines:
            sheet.append(line)
    if merge:
        sheet.merge_cells(merge)
    book.save(path)
    return path


def test_dev_is_the_validation_split(tmp_path):
    write_pairs(tmp_path / "train", 3)
    write_pairs(tmp_path / "dev", 2, start=3)
    assert sides(tmp_path) == [[0, 1, 2], [3, 4]]


@pytest.mark.parametrize("folder", ["external", "prueba", "unseen"])
def test_a_dataset_that_names_its_training_photos_is_trained_on_those_alone(folder, tmp_path, caplog):
    write_pairs(tmp_path / "train", 5)
    write_pairs(tmp_path / folder, 3, start=5)
    training, validation = sides(tmp_path)
    assert sorted(training + validation) == [0, 1, 2, 3, 4]
    assert "Left out of training 3" in caplog.text and f"{folder}/images/5.png" in caplog.text


def test_reviewing_a_folder_puts_none_of_it_into_the_training_split(tmp_path):
    for folder, count, start in (("train", 3, 0), ("val", 1, 3), ("external", 1, 4)):
        write_pairs(tmp_path / "d" / folder, count, start)
    call("predict", tmp_path / "d", "-o", tmp_path / "out")
    for mask in tmp_path.glob("d/*/masks/*"):
        save(tmp_path / f"out/{mask.stem}_segmentation.png", load(mask))
    assert sides(tmp_path / "out") == [[0, 1, 2], [3]]


def test_reviewed_masks_join_the_training_split(tmp_path):
    write_pairs(tmp_path / "d/train", 3)
    write_pairs(tmp_path / "d/val", 1, start=3)
    write_pairs(tmp_path / "new", 1, start=4)
    call("predict", tmp_path / "new/images", "-o", tmp_path / "d/reviewed")
    save(tmp_path / "d/reviewed/4_segmentation.png", load(tmp_path / "new/masks/4.png"))
    assert sides(tmp_path / "d") == [[0, 1, 2, 4], [3]]


@pytest.mark.parametrize(
    "text",
    [
        "train: [0.png, 1.png, 2.png]\nval: [3.png]\ntest:\n- 4.png",
        "training: [0, 1, 2]\nvalidation: [3]\ntest: [{image: images/4.png}]",
        "splits:\n  train: [0, 1, 2]\n  dev: [3]\n  test: [4]",
        "train: lists/a.txt\nval: ./lists/b.txt\ntest: [lists/c.txt]\nnames: [lesion]",
    ],
)
def test_splits_in_yaml(text, tmp_path):
    write_pairs(tmp_path, 5)
    for name, numbers in zip("abc", ("012", "3", "4"), strict=True):
        write(tmp_path / f"lists/{name}.txt", "\n".join(f"./images/{number}.png" for number in numbers))
    write(tmp_path / "data.yaml", text)
    assert splits(tmp_path) == SPLITS


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("train: a/images\nval: b/images/\ntest: c", SPLITS),
        ("train: ../a/images\nval: /content/d/b/images\ntest: C:\\d\\c\\images", SPLITS),
        ("path: x\ntrain: a\nval: b\ntest: c", SPLITS),
        ("train: .\nval: [b]\ntest: c", SPLITS),
        ("train: [a, b]\nval: [a, b]\ntest: c", ["train"] * 4 + ["test"]),  # YOLO demands a val.
        ("train: a\nval: gone/images", [None] * 5),
        ("train: {epochs: 3}\nval: true\ntest: [RandomFlip]", [None] * 5),
    ],
)
def test_folders_that_a_yaml_file_gives_to_splits(text, expected, tmp_path):
    for folder, count, start in (("a", 3, 0), ("b", 1, 3), ("c", 1, 4)):
        write_pairs(tmp_path / folder, count, start)
    write(tmp_path / "data.yml", text)
    assert splits(tmp_path) == expected


@pytest.mark.parametrize(
    ("name", "text"), [("s.yaml", "train:\n\t- 0\ntest:\n\t- 1"), ("s.json", '{"train": ["0"], "test": ["1"],}')]
)
def test_splits_that_cannot_be_parsed_are_an_error(name, text, tmp_path):
    write_pairs(tmp_path, 2)
    write(tmp_path / name, text.replace("test", "other"))
    assert len(sound(tmp_path)) == 2
    write(tmp_path / name, text)
    assert f"{name}: seems to hold splits" in problem(tmp_path)


@pytest.mark.parametrize(
    "sheets",
    [
        {"Sheet1": [["Our study"], [], ["Image ID", "Split"], *enumerate(SPLITS)]},
        {"notes": [["Taken in May"]], "Train": [[0], [1], [2]], "Val": [["3.png"]], "Test": [["image"], [4]]},
        {"train": [["image", "dx"], [0, "nv"], [1, "nv"], [2, "nv"]], "val": [[3]], "test": [[4]], "empty": []},
    ],
)
def test_splits_in_a_workbook(sheets, tmp_path):
    write_pairs(tmp_path, 5)
    workbook(tmp_path / "study.xlsx", **sheets)
    write(tmp_path / "~$study.xlsx", "Excel's lock")
    assert splits(tmp_path) == SPLITS


def test_a_merged_cell_counts_for_each_of_its_rows(tmp_path):
    table = workbook(tmp_path / "t.xlsx", "B3:B4", one=[[], ["image", "patient"], ["a", 7], ["b"], ["c", 8]])
    assert [group_of(row) for row in rows_for(table, ["a.png", "b.png", "c.png"])] == ["7", "7", "8"]


def test_a_workbook_that_cannot_be_read_or_chosen_from_is_an_error(tmp_path):
    write_pairs(tmp_path / "d", 2)
    write(tmp_path / "d/splits.xlsx", "cut off")
    assert "splits.xlsx" in problem(tmp_path / "d")
    table = workbook(tmp_path / "t.xlsx", may=[["image", "dx"], ["a", "nv"]], june=[["image", "dx"], ["a", "mel"]])
    with pytest.raises(DermsegError, match=r"several sheets \(may, june\)"):
        rows_for(table, ["a.png"])


def test_a_patient_joins_the_groups_that_hold_her_photos(tmp_path):
    write_pairs(tmp_path / "d", 6)
    text = "image,group,patient_id,lesion_id\n0,a,p1,1\n1,b,p1,2\n2,b,p2,1\n3,,p2,2\n4,c,p3,1\n5,,p4,1"
    table = write(tmp_path / "d/t.csv", text)
    expected = ["p1", "p1", "p1", "p1", "c", "p4"]
    assert [pair.group for pair in sound(tmp_path / "d").values()] == expected
    for truth, options in ((tmp_path / "d", ()), (tmp_path / "d/masks", ("--table", table))):
        call("score", tmp_path / "d/masks", truth, "-o", tmp_path / "scores", *options)
        assert [row["group"] for row in rows(tmp_path / "scores/scores.csv")] == expected


def test_a_patient_in_two_splits_is_an_error_whatever_the_groups(tmp_path):
    write_pairs(tmp_path, 2)
    write(tmp_path / "t.csv", "image,group,patient_id,split\n0,a,p1,train\n1,b,p1,test")
    (error,) = survey(tmp_path).errors
    assert "p1 spans train" in error
