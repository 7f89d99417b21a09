"""Each export is read back as the format's own tools read it, and then by dermseg."""

import json
import shutil
from xml.etree import ElementTree

import cv2
import numpy as np
import pytest
import shapely
from helpers import call, contents, jaccard, load, off_centre, save, save_pair
from PIL import Image, ImageDraw
from pycocotools import mask as coco_masks
from pycocotools.coco import COCO

from dermseg.datasets.pairs import find_pairs
from dermseg.predictions.export import stems_for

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
    journal = out / ".dermseg.jsonl"
    entry = next(e for e in map(json.loads, journal.read_text().split("\n")[1:]) if e.get("stem") == "c")
    journal.write_text(journal.read_text() + "\n" + json.dumps(entry | {"serial": 9, "decision": "unusable"}))
    shutil.rmtree(photos)
    done = call(*export)
    assert done.status == 0 and "Left out 1 marked unusable" in done.out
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
    assert stems_for(names) == ["a", "train/b", "c.jpg", "C.png", "p1/d", "p2/d", "e_7", "e_8"]
