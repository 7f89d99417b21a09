"""What a dataset declares beats what dermseg guesses, and each guess is shown."""

import json
import re
import shutil
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import pytest
from datasets_helpers import SHAPE, box, photo, problem, sound, touch, write
from helpers import call, rows, save
from hypothesis import given, settings
from hypothesis import strategies as st
from openpyxl import Workbook

from dermseg import DermsegError, Study
from dermseg.datasets.find_dataset import find_dataset, find_masks
from dermseg.datasets.from_list import list_bytes
from dermseg.errors import UsageError
from dermseg.inference.lesion import outline_of
from dermseg.predictions.job import Job
from dermseg.storage.csv_files import read_table, table_bytes
from dermseg.study.facts import Method

LESION, RULER = box(10, 30), box(40, 60)


def corners(left):
    return [[left, 10], [left + 20, 10], [left + 20, 30], [left, 30]]


def labelme(name, left=10, label="lesion"):
    shapes = [{"label": label, "shape_type": "polygon", "points": corners(left)}]
    return {"shapes": shapes, "imagePath": name, "imageHeight": 48, "imageWidth": 64}


def yolo(folder):
    lines = [f"{n} " + " ".join(f"{x / 64} {y / 48}" for x, y in corners(left)) for n, left in enumerate((10, 40))]
    write(folder / "labels/train/a.txt", "\n".join(lines))
    write(folder / "labels/train/b.txt", lines[1])
    write(folder / "data.yaml", "names: [lesion, ruler]")


def coco(folder):
    images = [{"id": n, "file_name": f"{name}.png", "height": 48, "width": 64} for n, name in enumerate("ab")]
    shapes = [
        {"image_id": image, "category_id": kind, "segmentation": [np.ravel(corners(10 + 30 * kind)).tolist()]}
        for image, kind in ((0, 0), (0, 1), (1, 1))
    ]
    kinds = [{"id": 0, "name": "lesion"}, {"id": 1, "name": "ruler"}]
    write(folder / "all.json", {"images": images, "annotations": shapes, "categories": kinds})


def values(folder):
    save(folder / "labels/a.png", (LESION + 2 * RULER).astype(np.uint8))
    save(folder / "labels/b.png", (2 * RULER).astype(np.uint8))


def nnunet(folder):
    values(folder)
    write(folder / "dataset.json", {"labels": {"background": 0, "lesion": 1, "ruler": 2}})


def class_folders(folder):
    for name, lesion in (("a", LESION), ("b", LESION & False)):
        save(folder / f"masks/lesion/{name}.png", lesion)
        save(folder / f"masks/ruler/{name}.png", RULER)


def shown(data, **options):
    """For each photo: whether its mask covers the lesion, and the ruler."""
    return [tuple(pair.read_mask(SHAPE)[20, [20, 50]].tolist()) for pair in sound(data, **options).values()]


def two_classes(folder, layout):
    for seed, name in enumerate("ab"):
        photo(folder / f"images/{name}.png", seed)
    layout(folder)
    return folder


@pytest.mark.parametrize("layout", [yolo, coco, nnunet])
def test_a_photo_with_only_another_class_has_no_lesion(layout, tmp_path):
    assert shown(two_classes(tmp_path, layout)) == [(True, False), (False, False)]
    assert "Took as the lesion: lesion. Not used: ruler" in find_dataset(tmp_path).notes[0]


@pytest.mark.parametrize(
    ("layout", "label"),
    [
        (yolo, "Ruler"),
        (yolo, "1"),
        (coco, "ruler"),
        (nnunet, "ruler"),
        (nnunet, "2"),
        (values, "2"),
        (class_folders, "ruler"),
    ],
)
def test_label_chooses_another_class(layout, label, tmp_path):
    data = two_classes(tmp_path / "d", layout)
    assert shown(data, label=label) == [(False, True)] * 2
    for name in "ab":
        save(tmp_path / f"predicted/{name}.png", RULER)
    for predicted in (tmp_path / "predicted", data):
        assert json.loads(call("score", predicted, data, "--label", label, "--json").out)["jaccard"] > 0.85


@pytest.mark.parametrize("layout", [yolo, nnunet, values])
def test_an_unknown_label_is_a_wrong_call(layout, tmp_path):
    with pytest.raises(UsageError, match="--label hair"):
        find_dataset(two_classes(tmp_path, layout), label="hair")


def test_classes_that_no_name_chooses_from_are_one_error(tmp_path):
    (two_classes(tmp_path, yolo) / "data.yaml").unlink()
    assert "--label" in problem(tmp_path)


def test_label_takes_one_attribute_of_isic_2018(tmp_path):
    photo(tmp_path / "Task1-2_Input/ISIC_01.jpg")
    lesion = save(tmp_path / "Task1_GroundTruth/ISIC_01_segmentation.png", LESION)
    streaks, _ = (
        save(tmp_path / f"Task2_GroundTruth/ISIC_01_attribute_{n}.png", RULER) for n in ("streaks", "globules")
    )
    assert [find_dataset(tmp_path, label=label).rows[0].masks for label in (None, "streaks")] == [(lesion,), (streaks,)]
    assert "globules, streaks" in find_dataset(tmp_path).notes[0]


def test_ima_plus_plus_has_annotators_and_no_consensus_among_them(tmp_path):
    ends = ("A01_T1_S1_0a", "A01_T2_S1_0b", "A02_T1_S2_0c", "ST_ST_ST_ST", "MV_MV_MV_MV")
    touch(tmp_path, "images/ISIC_01.JPG", *(f"segs/ISIC_01_{end}.png" for end in ends))
    assert sound(tmp_path)["images/ISIC_01.JPG"].annotators == ("A01", "A01 (2)", "A02")


@pytest.mark.parametrize("header", ["image,mask,annotator", "img_filename,seg_filename,annotator"])
def test_a_table_in_the_folder_pairs_what_names_cannot(header, tmp_path):
    touch(tmp_path, "photos/a.jpg", "photos/b.jpg", "drawn/1.png", "drawn/2.png", "drawn/3.png")
    write(tmp_path / "t.csv", f"{header}\na.jpg,2.png,x\na.jpg,3.png,y\nphotos/b.jpg,drawn/1.png,x")
    pairs = sound(tmp_path).values()
    assert [([mask.name for mask in p.masks], p.annotators) for p in pairs] == [
        (["2.png", "3.png"], ("x", "y")),
        (["1.png"], ("x",)),
    ]


def test_label_studios_parts_are_one_mask(tmp_path):
    photo(tmp_path / "a.jpg")
    parts = {
        "1-tag-lesion-0": box(10, 20),
        "1-tag-lesion-1": box(20, 30),
        "1-tag-ruler-0": RULER,
        "2-tag-lesion-0": LESION,
    }
    files = [save(tmp_path / f"task-7-annotation-3-by-{end}.png", mask).name for end, mask in parts.items()]
    (pair,) = sound(write(tmp_path / "list.csv", "image,mask" + "".join(f"\na.jpg,{file}" for file in files))).values()
    assert pair.annotators == ("1", "2") and all((mask == LESION).all() for mask in pair.read_masks())


@pytest.mark.parametrize(("photo_name", "inner"), [("a.jpg", "0123abcd-a.jpg"), ("0123abcd-a.jpg", "a.jpg")])
def test_an_uploads_beginning_is_no_part_of_a_name(photo_name, inner, tmp_path):
    write(touch(tmp_path, photo_name) / "export.json", labelme(inner))
    assert list(sound(tmp_path)) == [photo_name]


def test_photos_of_two_days_are_not_uploads_of_one(tmp_path):
    assert "no pair" in problem(touch(tmp_path, "images/20240101-1.jpg", "masks/20240202-1.png"))


@pytest.mark.parametrize("inner", ["aa", "ba"])
def test_a_stale_inner_name_gives_way_to_the_files_own(inner, tmp_path):
    for name, stale, left in zip("ab", inner, (10, 40), strict=True):
        write(touch(tmp_path, f"{name}.jpg") / f"{name}.json", labelme(f"{stale}.jpg", left))
    assert shown(tmp_path) == [(True, False), (False, True)]
    assert "b.json: names the photo a.jpg" in find_dataset(tmp_path).warnings[-1]


def test_a_format_that_is_not_read_is_named(tmp_path):
    write(touch(tmp_path, "images/a.jpg") / "Annotations/a.xml", "<annotation><object><bndbox/></object></annotation>")
    assert "Pascal VOC boxes" in problem(tmp_path)
    assert "Pascal VOC boxes" in find_dataset(touch(tmp_path, "masks/a.png")).notes[0]


def photos_named(folder, names):
    return touch(folder, *(f"{kind}/{name}.png" for kind in ("images", "masks") for name in names))


def test_two_photos_in_a_row_share_it_and_derm7pts_row_numbers_are_splits(tmp_path):
    write(
        photos_named(tmp_path, "abcd") / "meta/meta.csv",
        "case_num,diagnosis,clinic,derm\n1,x,a.png,b.png\n2,y,c.png,d.png",
    )
    for split, number in (("train", 1), ("test", 0)):
        write(tmp_path / f"meta/{split}_indexes.csv", f"indexes\n{number}\n")
    expected = [("x", "a.png", "test")] * 2 + [("y", "c.png", "train")] * 2
    assert [(p.diagnosis, p.group, p.split) for p in sound(tmp_path).values()] == expected
    assert not find_dataset(tmp_path).warnings
    assert "has no row 2" in problem(write(tmp_path / "meta/test_indexes.csv", "indexes\n2").parents[1])


def test_a_column_about_another_photo_does_not_give_it_the_row(tmp_path):
    write(photos_named(tmp_path, "abc") / "t.csv", "image,class,looks_like\na,x,b\nb,y,a")
    assert [pair.diagnosis for pair in sound(tmp_path).values()] == ["x", "y", None]


def test_a_photo_may_have_a_row_for_each_lesion(tmp_path):
    write(photos_named(tmp_path, "abc") / "t.csv", "image,lesion,lesion_id\na,1,L1\na,2,L2\nb,1,L2\nc,1,L3")
    assert [pair.group for pair in sound(tmp_path).values()] == ["l1", "l1", "l3"]


def test_a_table_whose_headings_are_all_unknown_is_joined(tmp_path):
    write(photos_named(tmp_path, "ab") / "t.csv", "Studie\n\nBild;Ort\na.png;Arm\nb.png;Bein")
    assert [pair.columns["ort"] for pair in sound(tmp_path).values()] == ["Arm", "Bein"]
    assert re.search(r"photos from bild.* no class, group or split.*: ort", find_dataset(tmp_path).readings[0])


@pytest.mark.parametrize(
    ("name", "text", "kind"),
    [
        ("test_rows.csv", "row\n0", "warnings"),
        ("val_fold1.txt", "a", "warnings"),
        ("classes.csv", "a,x\nb,y", "notes"),
        ("patients.csv", "patient_id,age\n1,50", "notes"),
        ("README.md", "Hello", "readings"),
    ],
)
def test_a_file_that_was_not_used_is_named(name, text, kind, tmp_path):
    dataset = find_dataset(write(photos_named(tmp_path, "ab") / name, text).parent)
    assert not dataset.problems and name in getattr(dataset, kind)[0]


TEXT = st.text("ab é日-=+@,;\"'", min_size=1, max_size=5).map(str.strip).filter(lambda text: text and text[0] != "'")


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    st.lists(st.tuples(TEXT, st.sampled_from(["train", "test", ""]), st.integers(1, 3), TEXT), min_size=1, max_size=4)
)
def test_a_written_list_gives_the_same_rows(photos):
    with tempfile.TemporaryDirectory() as name:
        data, table = Path(name, "d"), Path(name, "d/list.csv")
        lines = []
        for number, (stem, split, count, note) in enumerate(photos):
            masks = (f"masks/{split}/{who}/{stem}{number}.png" for who in ("anna", "ben", "cleo")[:count])
            touch(data, f"images/{split}/{stem}{number}.jpg", *masks)
            lines.append({"image": f"{stem}{number}.jpg", "class": "x", "patient": f"{split}1", "note": note})
        (data / "t.csv").write_bytes(table_bytes(list(lines[0]), lines))
        before = find_dataset(data)
        table.write_bytes(list_bytes(before, table))
        facts = [
            [
                (r.image, r.masks, r.annotators, r.split, r.group, r.diagnosis, r.columns["note"])
                for r in found.require_sound()
            ]
            for found in (before, find_dataset(table), find_dataset(data))
        ]
    assert facts[0] == facts[1] == facts[2] and sorted(row[-1] for row in facts[0]) == sorted(p[-1] for p in photos)


@pytest.mark.parametrize("layout", [yolo, coco, nnunet])
def test_a_written_list_keeps_the_declared_classes(layout, tmp_path):
    call("check", two_classes(tmp_path / "d", layout), "--write-list", tmp_path / "lists/l.csv")
    assert shown(tmp_path / "lists/l.csv") == [(True, False), (False, False)]


def test_a_written_list_keeps_each_of_label_studios_annotations(tmp_path):
    def drawn(who, left):
        value = {"points": np.divide(corners(left), (0.64, 0.48)).tolist(), "polygonlabels": ["lesion"]}
        result = {"type": "polygonlabels", "original_width": 64, "original_height": 48, "value": value}
        return {"completed_by": who, "result": [result]}

    task = {"id": 1, "data": {"image": "a.jpg"}, "annotations": [drawn(1, 10), drawn(2, 12), drawn(2, 14)]}
    photo(tmp_path / "d/a.jpg")
    call("check", write(tmp_path / "d/export.json", [task]).parent, "--write-list", tmp_path / "l.csv")
    for (pair,) in (sound(tmp_path / "d").values(), sound(tmp_path / "l.csv").values()):
        assert [mask.any(0).argmax() for mask in pair.read_masks()] == [10, 12, 14]
        assert pair.annotators == ("1", "2", "2 (2)")


def test_a_written_list_holds_what_did_not_pair_and_replaces_no_file(tmp_path):
    table, data = tmp_path / "l.csv", touch(tmp_path / "d", "images/a.jpg", "masks/1.png")
    assert call("check", data, "--write-list", table).status == 1
    assert [(row["image"], row["mask"]) for row in rows(table)] == [("d/images/a.jpg", ""), ("", "d/masks/1.png")]
    write(table, "mended")
    assert call("check", data, "--write-list", table).status == 2 and table.read_text() == "mended"


def test_a_table_has_a_byte_order_mark_only_if_it_needs_one():
    assert [table_bytes(["a"], [{"a": cell}])[:3] for cell in ("e", "é")] == [b"a\r\n", b"\xef\xbb\xbf"]


def far_cell(path):
    if path.suffix == ".xlsx":
        book = Workbook()
        book.active.append(["image", "class"])
        book.active["AF1048576"] = " "
        book.save(path)
        return path
    cell = '<table:table-cell office:value-type="float" office:value="1" table:number-columns-repeated="40"/>'
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(
            "content.xml", f'<table:table-row table:number-rows-repeated="1048576">{cell}</table:table-row>'
        )
    return path


@pytest.mark.parametrize("name", ["t.xlsx", "t.ods"])
def test_a_workbook_with_a_far_cell_is_refused_before_it_is_read(name, tmp_path, monkeypatch):
    monkeypatch.delattr("python_calamine.CalamineWorkbook")
    monkeypatch.setattr("python_calamine.load_workbook", None)
    with pytest.raises(DermsegError, match=r"row 1048576.*limit"):
        read_table(far_cell(tmp_path / name), ["image"])


@pytest.mark.parametrize(("name", "start"), [("s.json", '{"test": '), ("s.yaml", "test: ")])
def test_deep_nesting_is_a_plain_error(name, start, tmp_path):
    deep = write(photos_named(tmp_path, "a") / name, start + "[" * 100_000)
    assert "nested too deeply" in problem(tmp_path)
    assert call("check", deep).status == 1


def readers(folder, *names):
    """Each reader has predicted the photos a to d."""
    for seed, name in enumerate("abcd"):
        photo(folder / f"photos/{name}.jpg", seed)
    call("predict", folder / "photos", "-o", folder / names[0])
    for name in names[1:]:
        shutil.copytree(folder / names[0], folder / name)


def test_score_and_check_count_each_readers_own_decisions(tmp_path):
    readers(tmp_path, "anna", "ben")
    with Study(tmp_path / "anna") as anna, Study(tmp_path / "ben") as ben:
        anna.accept("a.jpg", reviewer="1")
        anna.mark_unusable("b.jpg", reviewer="1")
        for name in "abc":
            ben.correct(f"{name}.jpg", box(), reviewer="2")
    done = call("score", tmp_path / "anna", tmp_path / "ben", "--json")
    assert json.loads(done.out)["count"] == 1 and "2 masks in anna/ that are unreviewed" in done.err
    assert "1 accepted, 3 corrected" in call("check", tmp_path).out
    assert [row.name for row in find_masks(tmp_path / "anna").unusable] == ["b.jpg"]


def test_a_settled_folder_replaces_the_readers_beside_it(tmp_path):
    readers(tmp_path, "anna", "ben")
    for reader in ("anna", "ben"):
        with Study(tmp_path / reader) as study:
            for name in "abc":
                study.accept(f"{name}.jpg", reviewer=reader)
            lesion = study.lesion("a.jpg")
    with Job([tmp_path / "photos"], tmp_path / "final", Method(), reviewing=True) as job:
        for case in job.cases[:3]:
            job.save(case, outline_of(lesion), source="majority")
        job.study.correct("a.jpg", box(), reviewer="senior")
        job.study.mark_unusable("b.jpg", reviewer="senior")
    masks = {name: [mask.parent.name for mask in pair.masks] for name, pair in sound(tmp_path).items()}
    assert masks == {"photos/a.jpg": ["final"], "photos/c.jpg": ["anna", "ben"]}


def test_a_moved_output_folder_takes_no_other_photo_of_the_same_name(tmp_path):
    readers(tmp_path / "old", "masks")
    shutil.move(tmp_path / "old/masks", tmp_path / "d/masks")
    shutil.move(tmp_path / "old/photos", tmp_path / "d/elsewhere")
    photo(tmp_path / "d/elsewhere/a.jpg", 9)
    dataset = find_dataset(tmp_path / "d", include_predicted=True)
    assert len(dataset.pairs) == 3 and len(dataset.problems) == 1 and "a.jpg" in dataset.problems[0]


@pytest.mark.parametrize(
    ("files", "beside", "expected"),
    [
        (["a_mask.png", "b.jpg.png"], None, {"a.png": 1, "b.jpg": 1}),
        (["a_rater1.png", "a_rater2.png"], None, {"a.png": 2}),
        (["smith/a.png", "jones/a.png"], None, {"jones/a.png": 1, "smith/a.png": 1}),
        (["smith/a.png", "jones/a.png"], ["smith/a.jpg"], {"jones/a.png": 1, "smith/a.png": 1}),
        (["smith/a.png", "jones/a.png"], ["a.jpg"], {"a.png": 2}),
        (["anna/p1/a.png", "ben/p1/a.png", "ben/p2/a.png"], ["p1/a.jpg"], {"p1/a.png": 2, "ben/p2/a.png": 1}),
    ],
)
def test_masks_without_photos(files, beside, expected, tmp_path):
    found = find_masks(touch(tmp_path, *files), beside=beside).require_sound()
    assert {row.name: len(row.masks) for row in found} == expected


def test_a_cell_that_is_a_known_heading_makes_no_header(tmp_path):
    write(photos_named(tmp_path, "ab") / "t.csv", "Bild,Art\na.png,photo\nb.png,scan")
    assert [pair.columns.get("art") for pair in sound(tmp_path).values()] == ["photo", "scan"]


def test_an_annotator_has_one_spelling(tmp_path):
    table = write(tmp_path / "l.csv", "image,mask,annotator\na.jpg,a.png,Anna\nb.jpg,b.png,ANNA")
    assert [pair.annotators for pair in sound(table).values()] == [("Anna",)] * 2
