"""Annotation files as other tools write them."""

import base64
import io
import json
import pickle
import zlib

import numpy as np
import pytest
from helpers import jaccard
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw
from pycocotools import mask as coco_masks

from dermseg import DermsegError
from dermseg.formats.annotations import read_annotations

SHAPE = 60, 80
BOX = [[10, 20], [40, 20], [40, 50], [10, 50]]
HOLE = [[20, 30], [25, 30], [25, 35], [20, 35]]
ASIDE = [[60, 5], [70, 5], [70, 15], [60, 15]]
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:pycocotools")


def box(points, extra=0):
    mask = np.zeros(SHAPE, bool)
    mask[points[0][1] : points[2][1] + extra, points[0][0] : points[2][0] + extra] = True
    return mask


def flat(points):
    return np.ravel(points).tolist()


def png(mask):
    stream = io.BytesIO()
    Image.fromarray(mask).save(stream, "PNG")
    return stream.getvalue()


def coco(*annotations, names=("lesion",), shape=SHAPE):
    return {
        "images": [{"id": 7, "file_name": "left\\a.jpg", "height": shape[0], "width": shape[1]}],
        "categories": [{"id": number, "name": name} for number, name in enumerate(names)],
        "annotations": [{"image_id": "7", "category_id": n % len(names), **a} for n, a in enumerate(annotations)],
    }


def labelme(*shapes):
    shapes = [{"label": "lesion", "shape_type": "polygon", **shape} for shape in shapes]
    return {"shapes": shapes, "imagePath": "..\\a.jpg", "imageHeight": SHAPE[0], "imageWidth": SHAPE[1]}


def cvat(inside):
    return f'<annotations><image id="0" name="a.jpg" width="80" height="60">{inside}</image></annotations>'


def feature(kind, coordinates, **properties):
    return {"type": "Feature", "geometry": {"type": kind, "coordinates": coordinates}, "properties": properties}


def written(path, content, encoding="utf-8"):
    path.parent.mkdir(exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content), encoding)
    return path


POLYGON, OTHER = {"segmentation": [flat(BOX)]}, {"segmentation": [flat(ASIDE)]}
BLOCK = png(np.ones((30, 30), bool))
YOLO = "3 " + " ".join(map(str, flat(np.divide(BOX, SHAPE[::-1]))))
FILES = {
    "parts.json": (coco({"segmentation": [flat(BOX), flat(ASIDE), [1, 2, 3, 4]]}), box(BOX) | box(ASIDE)),
    "overlap.json": (coco(POLYGON, {"segmentation": flat(HOLE)}), box(BOX)),
    "diagnosis.json": (coco(POLYGON, names=["skin cancer"]), box(BOX)),
    "numbered.json": (coco(POLYGON, OTHER, names=["mole 1", "Mole_2"]), box(BOX) | box(ASIDE)),
    "ruler.json": (coco(POLYGON, OTHER, names=["ink spot lentigo", "Ink marker"]), box(BOX)),
    "named.json": (coco(POLYGON, OTHER, names=["Skin-Lesion", "freckle"]), box(BOX)),
    "negated.json": (coco(POLYGON, OTHER, names=["lesion", "non-lesion"]), box(BOX)),
    "boxed.json": (coco(POLYGON, {"segmentation": [], "bbox": [5, 5, 50, 50]}), box(BOX)),
    "none.json": (coco(), np.zeros(SHAPE, bool)),
    "hole.json": (labelme({"points": BOX}, {"points": HOLE, "label": "_background_"}), box(BOX, 1) & ~box(HOLE, 1)),
    "bitmap.json": (
        labelme({"shape_type": "mask", "points": [[10, 20], [39, 49]], "mask": base64.b64encode(BLOCK).decode()}),
        box(BOX),
    ),
    "layers.xml": (
        cvat(
            '<polygon label="background" z_order="1" points="20,30;25,30;25,35;20,35"/><tag label="blurred"/>'
            '<polygon label="mole" z_order="0" points="10.0,20.0;40,20;40,50;10,50"/>'
        ),
        box(BOX) & ~box(HOLE),
    ),
    "runs.xml": (cvat('<mask label="a" rle="0, 900, 30" left="10" top="20" width="30" height="31"/>'), box(BOX)),
    "a.txt": (f"{YOLO}\r\n\r\n", box(BOX, 1)),
    "confidence.txt": (f"{YOLO} 0.93", box(BOX, 1)),
    "labels/empty.txt": ("", np.zeros(SHAPE, bool)),
    "qupath.geojson": (
        [feature("MultiPolygon", [[BOX, HOLE], [ASIDE]], classification={"name": "Tumor"})],
        box(BOX) & ~box(HOLE) | box(ASIDE),
    ),
    "bare.json": ({"type": "Polygon", "coordinates": [[[*point, 0] for point in BOX]]}, box(BOX)),
    "a.jpg.json": (
        {
            "size": {"height": 60, "width": 80},
            "objects": [
                {"classTitle": "a", "geometryType": "polygon", "points": {"exterior": ASIDE, "interior": []}},
                {
                    "classTitle": "a",
                    "bitmap": {"data": base64.b64encode(zlib.compress(BLOCK)).decode(), "origin": BOX[0]},
                },
            ],
        },
        box(BOX) | box(ASIDE, 1),
    ),
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("name", FILES)
def test_each_file_gives_its_mask(name, encoding, tmp_path):
    content, mask = FILES[name]
    (drawing,) = read_annotations(written(tmp_path / name, content, encoding))
    assert np.array_equal(drawing.mask(SHAPE), mask)
    assert {pickle.loads(pickle.dumps(drawing))} == {drawing} and "\\" not in drawing.name


@given(st.integers(0, 9999))
def test_packed_run_lengths_are_those_of_pycocotools(tmp_path_factory, seed):
    random = np.random.default_rng(seed)
    mask = (random.random((6, 8)) < random.random()).repeat(10, 0).repeat(10, 1) ^ (random.random(SHAPE) < 0.01)
    runs = {"size": SHAPE, "counts": coco_masks.encode(np.asfortranarray(mask))["counts"].decode()}
    path = written(tmp_path_factory.getbasetemp() / "runs.json", coco({"segmentation": runs}))
    assert np.array_equal(read_annotations(path)[0].mask(), mask)


def test_slanted_edges_are_filled_as_each_library_fills_them(tmp_path):
    angles = np.linspace(0, 6, 17)
    points = np.column_stack([40.3 + 31 * np.cos(angles), 29.8 + 22 * np.sin(angles)])
    (drawing,) = read_annotations(written(tmp_path / "a.json", coco({"segmentation": [flat(points)]})))
    assert jaccard(drawing.mask(), coco_masks.decode(coco_masks.frPyObjects([flat(points)], *SHAPE))[..., 0]) > 0.99
    image = Image.new("1", SHAPE[::-1])
    ImageDraw.Draw(image).polygon(flat(points), outline=1, fill=1)
    (drawing,) = read_annotations(written(tmp_path / "a.json", labelme({"points": points.tolist()})))
    assert np.array_equal(drawing.mask(), image)


def test_circles_and_turned_ellipses(tmp_path):
    y, x = np.indices(SHAPE) + 0.5
    ellipse = cvat('<ellipse label="a" cx="40" cy="30" rx="28" ry="10" rotation="45"/>')
    along, across = (x - 40 + y - 30) / 2**0.5, (x - 40 - y + 30) / 2**0.5
    (drawing,) = read_annotations(written(tmp_path / "a.xml", ellipse))
    assert jaccard(drawing.mask(), np.hypot(along / 28, across / 10) < 1) > 0.99
    circle = labelme({"shape_type": "circle", "points": [[40, 30], [55, 50]]})
    (drawing,) = read_annotations(written(tmp_path / "a.json", circle))
    assert jaccard(drawing.mask(), np.hypot(x - 40, y - 30) < 25.4) > 0.97


FAULTS = {
    "several labels": ("a.json", coco(POLYGON, OTHER, names=["nevus", "melanoma"])),
    r"several labels \(0, 3\)": ("a.txt", f"{YOLO}\n0{YOLO[1:]}"),
    "only a box": ("a.txt", "0 0.5 0.5 0.2 0.2"),
    "only a rectangle": ("a.json", labelme({"points": BOX}, {"shape_type": "rectangle", "points": ASIDE[::2]})),
    "transposed": ("a.json", coco(POLYGON, shape=SHAPE[::-1])),
    "do not add up": ("a.json", coco({"segmentation": {"size": SHAPE, "counts": [5, 5]}})),
    "cover no pixel": ("a.geojson", feature("Polygon", [(np.array(BOX) + 900).tolist()])),
    "line 2": ("a.txt", f"{YOLO}\n0 10 20 40 20 40 50"),
    "line 1": ("labels/a.txt", "0 10 20 40 20 40 50"),
    "does not list": ("a.json", coco({**POLYGON, "image_id": 8})),
    "lacks 'points'": ("a.json", labelme({})),
    "not pairs": ("a.json", coco({"segmentation": [[1, 2, 3, 4, 5, 6, 7]]})),
    "tracks": ("a.xml", "<annotations><track/></annotations>"),
    "cut off": ("a.json", json.dumps(coco(POLYGON))[:-9]),
}


@pytest.mark.parametrize("cause", FAULTS)
def test_a_fault_is_an_error_that_names_file_and_cause(cause, tmp_path):
    name, content = FAULTS[cause]
    with pytest.raises(DermsegError, match=f"{name}.*{cause}"):
        read_annotations(written(tmp_path / name, content))[0].mask(SHAPE)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        *(("train.txt", "a.jpg\n"), ("val.txt", "1\n2\n"), ("notes.txt", ""), ("labels/classes.txt", "lesion\n")),
        *(("dataset.json", {"training": []}), ("a.json", [1]), ("a.xml", "<annotation/>"), ("a.csv", "a,b")),
    ],
)
def test_other_files_are_not_annotations(name, content, tmp_path):
    assert read_annotations(written(tmp_path / name, content)) is None
