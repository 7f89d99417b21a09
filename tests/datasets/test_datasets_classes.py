"""Files that state their classes, sizes or origin only in part must not give a wrong truth in silence."""

import json
import shutil

import numpy as np
import pytest
from datasets_helpers import SHAPE, box, photo, problem, sound, write
from helpers import call, save
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from dermseg.datasets.find_dataset import find_dataset, find_masks
from dermseg.formats.masks import read_mask

LESION, RULER = box(10, 30), box(40, 60)


def masks_of(data, **options):
    return {name.rpartition("/")[2]: pair.read_mask(SHAPE) for name, pair in sound(data, **options).items()}


def polygon(left, label="lesion", **rest):
    corners = [[x / 0.64, y / 0.48] for x, y in ((left, 10), (left + 20, 10), (left + 20, 30), (left, 30))]
    return {"type": "polygonlabels", "value": {"points": corners, "polygonlabels": [label] * bool(label)}, **rest}


def label_studio(folder, results, data=None, key="annotations"):
    photo(folder / "a.png"), photo(folder / "b.png", 1)
    write(folder / "tasks.json", [{"data": data or {"image": "/data/upload/1/a.png"}, key: [{"result": results}]}])
    return folder / "tasks.json"


SIZE = {"original_height": 48, "original_width": 64}
CHOICES = [
    result
    for left, name in ((10, "lesion"), (40, "ruler"))
    for result in (polygon(left, "", id=name, **SIZE), {"id": name, "type": "choices", "value": {"choices": [name]}})
]


@pytest.mark.parametrize(
    "task",
    [
        {"results": [polygon(10), {"type": "relation"}]},  # as scripts write it, without the photo's size
        {"results": [polygon(10, **SIZE)], "key": "completions"},
        {"results": [polygon(10, **SIZE)], "data": {"site": "l. arm", "dermoscopy": "s3://bucket/a.png?v=1.2"}},
        {"results": CHOICES},
    ],
)
def test_label_studio_tasks_of_other_shapes(tmp_path, task):
    assert (masks_of(label_studio(tmp_path, **task))["a.png"] == LESION).all()


def test_a_label_studio_task_with_two_photos(tmp_path):
    data = {"clinical": "a.png", "dermoscopic": "b.png"}
    tasks = label_studio(tmp_path, [polygon(10, to_name="dermoscopic", **SIZE)], data)
    assert list(masks_of(tasks)) == ["b.png"]
    label_studio(tmp_path, [polygon(10, to_name="left", **SIZE)], data)
    assert "several photos" in problem(tmp_path)


def test_label_studio_pngs_of_a_tool_with_any_name(tmp_path):
    photo(tmp_path / "a.png")
    names = [f"task-1-annotation-2-by-1-brush-{name}.png" for name in ("lesion-0", "lesion-1", "peri-lesion-0")]
    for name, mask in zip(names, (box(10, 20), box(20, 30), RULER), strict=True):
        save(tmp_path / name, mask.astype(np.uint8) * 255)
    table = write(tmp_path / "list.csv", "image,mask\n" + "".join(f"a.png,{name}\n" for name in names))
    assert (masks_of(table)["a.png"] == LESION).all()


def test_an_outline_whose_class_was_forgotten_is_no_empty_mask(tmp_path):
    shape = {"name": "polygon", "all_points_x": [10, 29, 29, 10], "all_points_y": [10, 10, 29, 29]}
    entries = []
    for seed, (name, kinds) in enumerate({"a.png": ["lesion", ""], "b.png": [""]}.items()):
        photo(tmp_path / name, seed)
        regions = [{"shape_attributes": shape, "region_attributes": {"class": kind}} for kind in kinds]
        entries.append({"filename": name, "regions": regions})
    write(tmp_path / "via.json", entries)
    dataset = find_dataset(tmp_path)
    assert [row.name for row in dataset.rows] == ["a.png"]
    assert "b.png" in problem(tmp_path) and "Not used: (no name)" in " ".join(dataset.notes)


@pytest.mark.parametrize(
    ("legend", "text"),
    [
        ("dataset.json", {"labels": {"lesion": 1, "ruler": 2}}),
        ("class_names.txt", "lesion\nruler\nhair"),
        ("class_names.txt", "_background_\nlesion\nruler"),
    ],
)
def test_a_legend_need_not_list_the_background(tmp_path, legend, text):
    write(tmp_path / legend, text)
    for seed, (name, values) in enumerate({"a": LESION + 2 * RULER, "b": 2 * RULER}.items()):
        photo(tmp_path / f"images/{name}.png", seed), save(tmp_path / f"masks/{name}.png", values.astype(np.uint8))
    masks = masks_of(tmp_path)
    assert (masks["a.png"] == LESION).all() and not masks["b.png"].any()
    assert (masks_of(tmp_path, label="ruler")["a.png"] == RULER).all()


def test_the_only_class_of_a_legend_may_be_no_lesion(tmp_path):
    photo(tmp_path / "images/a.png"), save(tmp_path / "masks/a.png", RULER.astype(np.uint8))
    write(tmp_path / "dataset.json", {"labels": {"background": 0, "ruler": 1}})
    assert "--label" in problem(tmp_path)
    assert (masks_of(tmp_path, label="ruler")["a.png"] == RULER).all()


def test_a_written_list_takes_the_same_label(tmp_path):
    photo(tmp_path / "data/ISIC_0000001.png")
    save(tmp_path / "data/ISIC_0000001_attribute_globules.png", RULER.astype(np.uint8) * 255)
    call("check", tmp_path / "data", "--label", "globules", "--write-list", tmp_path / "list.csv")
    assert (masks_of(tmp_path / "list.csv", label="globules")["ISIC_0000001.png"] == RULER).all()


def test_an_exported_png_stays_a_prediction_until_it_is_edited(tmp_path):
    photo(tmp_path / "data/a.png")
    call("predict", tmp_path / "data", "-o", tmp_path / "out")
    call("export", tmp_path / "out", "--to", "png", "-o", tmp_path / "export")
    mask = tmp_path / "data/a_segmentation.png"
    shutil.copy(tmp_path / "export/a_segmentation.png", mask)
    table = write(tmp_path / "list.csv", "image,mask\ndata/a.png,data/a_segmentation.png")
    for data in (tmp_path / "data", table):
        assert not find_dataset(data).rows
        assert [row.standing for row in find_masks(data, True).rows] == ["predicted"]
    with Image.open(mask) as picture:  # An editor may keep the mark.
        kept = PngInfo()
        kept.add_text(*next(iter(picture.text.items())))
    Image.fromarray(read_mask(mask) ^ RULER).save(mask, pnginfo=kept)
    assert sound(tmp_path / "data")["a.png"].standing is None


def one_class_on_each_photo(folder, *classes):
    for number, name in enumerate(classes):
        photo(folder / f"{number}.png", number)
        write(
            folder / f"task_{number}.json",
            {"data": {"image": f"{number}.png"}, "annotations": [{"result": [polygon(10, name, **SIZE)]}]},
        )
    return find_dataset(folder)


@pytest.mark.parametrize(
    "classes",
    [
        ("lesion", "lesion border"),
        ("lesion", "lesion_bbox"),
        ("wound", "periwound"),
        ("tumor", "peritumoral"),
        ("tumor", "non-tumor"),
        ("ulcer", "calibration card"),
        ("spot", "Color chart"),
    ],
)
def test_a_photo_with_only_another_class_is_empty(tmp_path, classes):
    dataset = one_class_on_each_photo(tmp_path, *classes)
    assert [row.read_mask().any() for row in dataset.rows] == [True, False]


@pytest.mark.parametrize(
    ("classes", "is_guess"),
    [(("Läsion", "Lineal"), True), (("0", "1"), True), (("melanoma", "non-melanoma"), False), (("a 1", "a 2"), False)],
)
def test_taking_several_unknown_classes_is_a_warning(tmp_path, classes, is_guess):
    dataset = one_class_on_each_photo(tmp_path, *classes)
    assert [row.read_mask().any() for row in dataset.rows] == [True, True]
    assert bool(dataset.warnings) == is_guess
    assert not find_dataset(tmp_path, label=",".join(classes)).warnings


def test_an_unusable_photos_mask_is_no_truth_without_the_record(tmp_path):
    photo(tmp_path / "a.png"), save(tmp_path / "out/a_segmentation.png", LESION.astype(np.uint8) * 255)
    write(tmp_path / "out/lesions.csv", "image,mask,model,decision\na.png,a_segmentation.png,lite,unusable")
    assert "record is gone" in problem(tmp_path)


@pytest.mark.parametrize("mask", ["truth/ISIC_0000001_attribute_{}.png", "masks/{}/ISIC_0000001.png"])
def test_label_joins_several_classes_that_have_files_of_their_own(tmp_path, mask):
    data = tmp_path / "data"
    photo(data / "images/ISIC_0000001.png")
    for name, pixels in {"globules": LESION, "pigment_network": RULER, "streaks": box(0, 5)}.items():
        save(data / mask.format(name), pixels)
    label = "globules, pigment_network"
    assert np.array_equal(masks_of(data, label=label)["ISIC_0000001.png"], LESION | RULER)
    call("check", data, "--label", label, "--write-list", tmp_path / "list.csv")
    assert np.array_equal(masks_of(tmp_path / "list.csv", label=label)["ISIC_0000001.png"], LESION | RULER)
    refusal = call("check", data, "--label", "globules,streak").err
    assert "no masks of streak. The classes are: globules, pigment_network, streaks" in refusal


def test_a_written_list_keeps_the_chosen_class(tmp_path):
    photo(tmp_path / "data/a.png")
    shapes = [
        {"label": label, "points": [[left, 10], [left + 19, 10], [left + 19, 29], [left, 29]], "shape_type": "polygon"}
        for label, left in (("lesion", 10), ("ruler", 40))
    ]
    labelme = {"imagePath": "a.png", "imageHeight": SHAPE[0], "imageWidth": SHAPE[1], "shapes": shapes}
    write(tmp_path / "data/a.json", json.dumps(labelme))
    call("check", tmp_path / "data", "--label", "ruler", "--write-list", tmp_path / "list.csv")
    assert np.array_equal(masks_of(tmp_path / "list.csv")["a.png"], RULER)
    assert np.array_equal(masks_of(tmp_path / "list.csv", label="lesion")["a.png"], LESION)
