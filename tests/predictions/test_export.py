"""Each export is read back as the format's own tools read it, and then by dermseg."""

import json
import shutil
from xml.etree import ElementTree

import cv2
import numpy as np
import pytest
import shapely
import yaml
from helpers import call, contents, jaccard, load, off_centre, save, save_pair
from PIL import Image, ImageDraw
from pycocotools import mask as coco_masks
from pycocotools.coco import COCO

import dermseg
from dermseg.datasets.find_dataset import find_masks, find_pairs
from dermseg.datasets.rows import DatasetRow
from dermseg.predictions.export_names import stems_for
from dermseg.study.own_files import OwnFiles

SHAPE = 450, 600
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:pycocotools")


def discs(*circles):
    mask = np.zeros(SHAPE, np.uint8)
    for x, y, radius, value in circles:
        cv2.circle(mask, (x, y), radius, value, cv2.FILLED)
    return mask > 0


MASKS = {
    "large": off_centre(SHAPE)[1],
    "several": discs((100, 100, 60, 1), (400, 300, 30, 1), (599, 0, 20, 1)),
    "holes": discs((300, 200, 150, 1), (260, 200, 60, 0), (260, 200, 20, 1), (400, 220, 9, 0)),
    "small é & <b>": discs((50, 400, 4, 1)),
    "dot": discs((7, 9, 0, 1)),
    "full": ~discs(),
    "empty": discs(),
    "turned": discs((100, 100, 60, 1), (400, 300, 30, 1)).T,
}


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    folder, exif = tmp_path_factory.mktemp("data"), Image.Exif()
    exif[274] = 6
    for number, (name, mask) in enumerate(MASKS.items()):
        photo = np.roll(off_centre(SHAPE)[0], 50 * number, 1)
        save(folder / f"images/{name}.jpg", photo, exif=exif if name == "turned" else b"", comment="SECRET")
        save(folder / f"masks/{name}.png", mask)
    # The discs do not fit the photos, and are meant so.
    (folder / "table.csv").write_text("image,checked\n" + "".join(f"{name}.jpg,yes\n" for name in MASKS), "utf-8")
    return folder


def by_pycocotools(folder, name, shape):
    coco = COCO(folder / "annotations.json")
    (image,) = (image for image in coco.imgs.values() if image["file_name"] == f"images/{name}.jpg")
    mask = np.zeros((image["height"], image["width"]), np.uint8)
    for annotation in coco.imgToAnns[image["id"]]:
        runs = coco.annToRLE(annotation)
        assert annotation["area"] == pytest.approx(int(coco_masks.area(runs)), rel=0.01)
        assert annotation["bbox"] == pytest.approx(coco_masks.toBbox(runs), abs=2)
        mask |= coco_masks.decode(runs)
    return mask


def as_labelme_draws(folder, name, shape):
    content = json.loads((folder / f"{name}.json").read_bytes())
    assert (folder / content["imagePath"]).is_file()
    image = Image.new("1", (content["imageWidth"], content["imageHeight"]))
    for polygon in content["shapes"]:
        assert len(polygon["points"]) > 2
        ImageDraw.Draw(image).polygon(list(map(tuple, polygon["points"])), outline=1, fill=1)
    return np.asarray(image)


def as_cvat_draws(folder, name, shape):
    (image,) = (i for i in ElementTree.parse(folder / "annotations.xml").iter("image") if name in i.get("name"))
    mask = np.zeros((int(image.get("height")), int(image.get("width"))), np.uint8)
    for polygon in image.iter("polygon"):
        points = list(map(float, polygon.get("points").replace(";", ",").split(",")))
        mask |= coco_masks.decode(coco_masks.frPyObjects([points], *mask.shape))[..., 0]
    for runs in image.iter("mask"):
        top, left, height, width = (int(runs.get(key)) for key in ("top", "left", "height", "width"))
        across = {"counts": json.loads(f"[{runs.get('rle')}]"), "size": [width, height]}
        mask[top : top + height, left : left + width] |= coco_masks.decode(
            coco_masks.frPyObjects(across, width, height)
        ).T
    return mask


def as_yolo_draws(folder, name, shape):
    cut, rounded = np.zeros((2, *shape), np.uint8)
    for line in (folder / f"labels/{name}.txt").read_text().splitlines():
        points = np.array(line.split()[1:], np.float32).reshape(-1, 2) * shape[::-1]
        cv2.fillPoly(cut, [points.astype(np.int32)], 1)
        cv2.fillPoly(rounded, [points.round().astype(np.int32)], 1)
    assert np.array_equal(cut, rounded)
    return cut


def by_shapely(folder, name, shape):
    polygons = shapely.get_parts(shapely.from_geojson((folder / f"{name}.geojson").read_bytes()))
    assert all(polygon.is_valid and polygon.exterior.is_ccw for polygon in polygons)
    return shapely.contains_xy(shapely.MultiPolygon(polygons), *np.indices(shape)[::-1] + 0.5)


READERS = {
    "coco": by_pycocotools,
    "labelme": as_labelme_draws,
    "cvat": as_cvat_draws,
    "yolo": as_yolo_draws,
    "geojson": by_shapely,
    "png": lambda folder, name, shape: load(folder / f"{name}_segmentation.png"),
}


def assert_same(found, mask):
    assert found.shape == mask.shape
    assert jaccard(mask, found) >= 0.99 if mask.any() else not found.any()


@pytest.mark.parametrize("to", READERS)
def test_an_export_reads_back(to, dataset, tmp_path):
    done = call("export", dataset, "--to", to, "-o", tmp_path)
    assert done.status == 0 and "8 photos: 11 outlines" in done.out
    for name, mask in MASKS.items():
        assert_same(READERS[to](tmp_path, name, mask.shape), mask)
    assert not any(str(dataset).encode() in content for content in contents(tmp_path).values())


@pytest.mark.parametrize("to", READERS)
def test_an_export_with_photos_is_a_dataset(to, dataset, tmp_path):
    assert call("export", dataset, "--to", to, "-o", tmp_path, "--with-photos").status == 0
    pairs, problems = find_pairs(tmp_path)
    assert not problems and len(pairs) == len(MASKS)
    for pair in pairs:
        assert_same(pair.read_mask(load(pair.image).shape[:2]), MASKS[pair.image.stem])
        assert b"SECRET" not in pair.image.read_bytes()


@pytest.mark.parametrize(("to", "name"), [("coco", "a.json"), ("cvat", "a.xml"), ("geojson", "a.geojson")])
def test_bare_masks_go_to_one_file_that_score_takes_for_truth(to, name, dataset, tmp_path):
    done = call("export", dataset / "masks", "--to", to, "-o", tmp_path / name)
    assert done.status == 0 and "--photos" in done.out
    scores = json.loads(call("score", dataset / "masks", tmp_path / name, "--json").out)
    assert scores["count"] == len(MASKS) and scores["jaccard"] > 0.995


def test_photos_give_bare_masks_their_names(tmp_path):
    save_pair(tmp_path / "pictures/A.tif", tmp_path / "outlines/A_segmentation.png", 1)
    for options, name in (((), "A.jpg"), (("--photos", tmp_path / "pictures"), "A.tif")):
        assert call("export", tmp_path / "outlines", "--to", "coco", "-o", tmp_path / "a.json", *options).status == 0
        assert json.loads((tmp_path / "a.json").read_bytes())["images"][0]["file_name"] == name


def test_an_output_folder_exports_its_usable_masks_without_the_photos(tmp_path):
    photos, out = tmp_path / "photos", tmp_path / "out"
    for name in "abc":
        save(photos / f"{name}.jpg", off_centre()[0])
    assert call("predict", photos, "-o", out).status == 0
    export = "export", out, "--to", "labelme", "-o", tmp_path / "labelme"
    assert "3 of the masks are predictions" in call(*export).out

    edited = off_centre()[1][::-1]
    save(out / "b_segmentation.png", edited)
    with dermseg.Study(out) as study:
        study.mark_unusable("c.jpg", reviewer="reader 1")
    shutil.rmtree(photos)
    done = call(*export)
    assert done.status == 0 and "1 photo in out/ that is marked unusable" in done.out
    flags = {path.name: json.loads(path.read_bytes())["flags"] for path in (tmp_path / "labelme").glob("?.json")}
    assert flags == {"a.json": {"predicted": True}, "b.json": {"corrected": True}}
    assert call(*export, "--with-photos").status == 2


def test_a_users_file_is_never_replaced(tmp_path):
    for name in "ab":
        save_pair(tmp_path / f"data/images/{name}.jpg", tmp_path / f"data/masks/{name}.png", 1)
    export = "export", tmp_path / "data", "--to", "yolo", "-o", tmp_path / "out"
    assert call(*export).status == 0
    earlier = (tmp_path / "out/labels/a.txt").read_bytes()
    save_pair(tmp_path / "data/images/a.jpg", tmp_path / "data/masks/a.png", 2)
    assert call(*export).status == 0 and (tmp_path / "out/labels/a.txt").read_bytes() != earlier

    (tmp_path / "out/labels/b.txt").write_text("0 0.1 0.1 0.5 0.1 0.5 0.5\n")
    save_pair(tmp_path / "data/images/a.jpg", tmp_path / "data/masks/a.png", 3)
    before = contents(tmp_path / "out")
    done = call(*export)
    assert done.status == 2 and "b.txt" in done.err and contents(tmp_path / "out") == before

    (tmp_path / "mine.json").write_text("{}")
    assert call("export", tmp_path / "data", "--to", "coco", "-o", tmp_path / "mine.json").status == 2
    assert (tmp_path / "mine.json").read_text() == "{}"


def test_a_bad_mask_stops_no_other(tmp_path):
    for name in "ab":
        save_pair(tmp_path / f"data/images/{name}.jpg", tmp_path / f"data/masks/{name}.png", 1)
    save(tmp_path / "data/masks/a.png", np.ones((5, 5), bool))
    done = call("export", tmp_path / "data", "--to", "geojson", "-o", tmp_path / "out")
    assert done.status == 1 and "a.png: the mask is 5 x 5" in done.err
    assert [path.name for path in (tmp_path / "out").glob("*.geojson")] == ["b.geojson"]


@pytest.mark.parametrize(("to", "name"), [("labelme", "a.json"), ("coco", "a.xml"), ("cvat", "a.zip")])
def test_a_file_name_of_the_wrong_kind_is_a_wrong_call(to, name, dataset, tmp_path):
    done = call("export", dataset, "--to", to, "-o", tmp_path / name)
    assert done.status == 2 and "writes a folder" in done.err and not contents(tmp_path)


def test_namesakes_get_files_of_their_own():
    names = ["images/a.jpg", "train/images/b.jpg", "c.jpg", "C.png", "p1/d.jpg", "p2/d.jpg", "e.jpg", "e.jpg"]
    assert stems_for([DatasetRow(name, None, None) for name in names], 4, {}) == [
        "a",
        "train/b",
        "c.jpg",
        "C.png",
        "p1/d",
        "p2/d",
        "e_7",
        "e_8",
    ]


def practice_pairs(folder, count):
    for number in range(count):
        save_pair(folder / f"images/{number}.jpg", folder / f"masks/{number}.png", number)


def yolo_splits(folder):
    """Each split's photos, found as Ultralytics finds them. Each must have its label file."""
    splits = {}
    for split, place in yaml.safe_load((folder / "data.yaml").read_text()).items():
        if split in ("train", "val", "test"):
            path = folder / place
            photos = list(path.rglob("*.*")) if path.is_dir() else [folder / one for one in path.read_text().split()]
            for photo in photos:
                assert (
                    photo.is_file()
                    and (folder / "labels" / photo.relative_to(folder / "images")).with_suffix(".txt").is_file()
                )
            splits[split] = {int(photo.stem) for photo in photos}
    return splits


def test_yolo_keeps_the_splits_of_a_table(tmp_path):
    practice_pairs(tmp_path / "data", 4)
    (tmp_path / "data/table.csv").write_text("image,split\n0.jpg,train\n1.jpg,valid\n2.jpg,test\n3.jpg,train\n")
    assert call("export", tmp_path / "data", "--to", "yolo", "-o", tmp_path / "out", "--with-photos").status == 0
    assert yolo_splits(tmp_path / "out") == {"train": {0, 3}, "val": {1}, "test": {2}}
    splits = {pair.image.stem: pair.split for pair in find_pairs(tmp_path / "out")[0]}
    assert splits == {"0": "train", "1": "validation", "2": "test", "3": "train"}


@pytest.mark.parametrize("tested", [0, 2])
def test_yolo_validates_on_neither_training_nor_test_photos(tested, tmp_path):
    practice_pairs(tmp_path / "data", 10 + tested)
    lines = (f"{n}.jpg,p{n // 2},{'test' if n >= 10 else 'train' if tested else ''}\n" for n in range(10 + tested))
    (tmp_path / "data/table.csv").write_text("image,patient_id,split\n" + "".join(lines))
    assert "holds out" in call("export", tmp_path / "data", "--to", "yolo", "-o", tmp_path / "out", "--with-photos").out
    splits = yolo_splits(tmp_path / "out")
    assert sorted([*splits["train"], *splits["val"]]) == [*range(10)] and len(splits.get("test", ())) == tested
    assert len(splits["val"]) == 2 and len({number // 2 for number in splits["val"]}) == 1
    assert not find_pairs(tmp_path / "out")[1]


@pytest.fixture
def half_reviewed(tmp_path):
    """Of the photos 0 to 3, 0 is accepted and 3 has no lesion."""
    practice_pairs(tmp_path, 3)
    save(tmp_path / "images/3.jpg", np.full((48, 64, 3), (220, 180, 160), np.uint8))
    assert call("predict", tmp_path / "images", "-o", tmp_path / "out").status == 0
    assert not load(tmp_path / "out/3_segmentation.png").any()
    with dermseg.Study(tmp_path / "out") as study:
        study.accept("0.jpg", reviewer="reader 1")
    return tmp_path / "out"


def reviewed_in(folder):
    return [row.name.rpartition("/")[2][0] for row in find_masks(folder).rows]


@pytest.mark.parametrize("to", READERS)
def test_predictions_are_no_truth_in_an_export_and_can_be_left_out(to, half_reviewed, tmp_path):
    export = "export", half_reviewed, "--to", to, "-o", tmp_path / "export"
    assert "4 photos" in call(*export).out
    shutil.copytree(tmp_path / "export", tmp_path / "copy", ignore=shutil.ignore_patterns(".*"))
    assert reviewed_in(tmp_path / "copy") == ["0"]
    assert "1 photo:" in call(*export, "--reviewed-only").out
    assert len(find_masks(tmp_path / "export", include_predicted=True).rows) == 1


def test_a_yolo_label_is_a_prediction_by_itself_until_it_is_edited(half_reviewed, tmp_path):
    assert call("export", half_reviewed, "--to", "yolo", "-o", tmp_path / "export").status == 0
    labels = shutil.copytree(tmp_path / "export/labels", tmp_path / "copy/labels")
    for file in labels.iterdir():
        file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))
    assert reviewed_in(labels) == ["0"]
    (labels / "1.txt").write_text("0 0.1 0.1 " + (labels / "1.txt").read_text()[2:])
    assert reviewed_in(labels) == ["0", "1"]


@pytest.mark.parametrize("to", ["yolo", "png"])
def test_an_interrupted_export_adds_no_truth_and_can_be_run_again(to, half_reviewed, tmp_path, monkeypatch):
    export, put = ("export", half_reviewed, "--to", to, "-o", tmp_path / "export"), OwnFiles.put
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(OwnFiles, "put", lambda own, name, content: 1 / 0 if "2" in name else put(own, name, content))
        call(*export)
    assert reviewed_in(tmp_path / "export") == ["0"]
    assert call(*export).status == 0


def test_an_export_of_the_last_release_is_read_and_replaced(released_0_3, tmp_path):
    practice_pairs(tmp_path, 2)
    export = "export", tmp_path / "out", "--to", "yolo", "-o", tmp_path / "export", "--with-photos"
    released_0_3("predict", tmp_path / "images", "-o", tmp_path / "out")
    released_0_3(*export)
    assert not reviewed_in(tmp_path / "export") and len(find_masks(tmp_path / "export", True).rows) == 2
    assert call(*export).status == 0 and len(yolo_splits(tmp_path / "export")["val"]) == 1


@pytest.mark.parametrize("to", ["png", "labelme", "geojson", "yolo"])
def test_the_longest_names_are_exported(to, tmp_path):
    for number, stem in enumerate(("x" * 250 + "1", "x" * 250 + "2", "痣" * 83)):
        save_pair(tmp_path / f"data/images/{stem}.jpg", tmp_path / f"data/masks/{stem}.png", number)
    done = call("export", tmp_path / "data", "--to", to, "-o", tmp_path / "out", "--with-photos")
    pairs, problems = find_pairs(tmp_path / "out")
    assert done.status == 0 and len(pairs) == 3 and not problems


def test_png_is_the_majority_and_a_speck_gets_no_outline(tmp_path):
    masks = [discs((200 + 9 * number, 200, 90, 1), (500, 50, 0, 1)) for number in range(3)]
    for number, mask in enumerate(masks, 1):
        save(tmp_path / f"masks/a_rater{number}.png", mask)
    for to in ("png", "coco"):
        assert "1 photo: 1 outline," in call("export", tmp_path / "masks", "--to", to, "-o", tmp_path / to).out
    assert np.array_equal(load(tmp_path / "png/a_segmentation.png"), (np.sum(masks, 0) > 1) * 255)


def test_a_label_chooses_the_class_to_export(tmp_path):
    save(tmp_path / "masks/a.png", discs((200, 200, 90, 1)) + discs((200, 200, 30, 1)) * np.uint8(1))
    export = "export", tmp_path / "masks", "--to", "png", "-o", tmp_path / "out"
    assert "--label" in call(*export).err and call(*export, "--label", "2").status == 0
    assert np.array_equal(load(tmp_path / "out/a_segmentation.png") > 0, discs((200, 200, 30, 1)))


def test_masks_that_check_calls_wrong_are_not_exported(tmp_path):
    exif = Image.Exif()
    exif[274] = 3
    save(tmp_path / "data/images/a.jpg", off_centre()[0], exif=exif)
    save(tmp_path / "data/masks/a.png", off_centre()[1])
    done = call("export", tmp_path / "data", "--to", "coco", "-o", tmp_path / "a.json")
    assert done.status == 1 and "EXIF" in done.err and not (tmp_path / "a.json").exists()
