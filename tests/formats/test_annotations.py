"""Annotation files as other tools write them."""

import base64
import io
import json
import pickle
import tracemalloc
import zlib

import numpy as np
import pytest
from helpers import jaccard
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw
from pycocotools import mask as coco_masks

from dermseg import DermsegError
from dermseg.formats.annotations import read_annotations, unread_format
from dermseg.formats.annotations.shapes import Runs, run_lengths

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


def studio(*results, image="/data/upload/1/0123abcd-a.jpg", **annotation):
    results = [{"original_height": SHAPE[0], "original_width": SHAPE[1], **result} for result in results]
    return {"data": {"image": image}, "annotations": [{"completed_by": 1, "result": results, **annotation}]}


def percent(points):
    return (np.divide(points, SHAPE[::-1]) * 100).tolist()


def brush(opacity, paint=(0, 0, 0)):
    """Label Studio's packing, with one group of bytes as they are, or of one repeated, for each row."""
    bits = f"{4 * opacity.size:032b}00111" + "0010001101111111"
    for row in np.dstack([*(np.sign(opacity) * level for level in paint), opacity]).reshape(len(opacity), -1):
        stored = row if row.any() else row[:1]
        bits += f"{len(stored) == 1:b}11{len(row) - 1:016b}" + "".join(f"{value:08b}" for value in stored)
    return np.packbits(np.array(list(bits), np.uint8)).tolist()


def via(*regions):
    regions = [{"shape_attributes": shape, "region_attributes": attributes} for shape, attributes in regions]
    return {"a.jpg9": {"filename": "a.jpg", "size": 9, "regions": regions}}


def via_polygon(points):
    return {"name": "polygon", "all_points_x": flat(points)[::2], "all_points_y": flat(points)[1::2]}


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
    "around.json": (coco(POLYGON, OTHER, names=["lesion", "peri-lesion"]), box(BOX)),
    "denied.json": (coco(OTHER, names=["Not a lesion", "lesion"]), np.zeros(SHAPE, bool)),
    "sticker.json": (coco(OTHER, names=["colour chart", "lesion"]), np.zeros(SHAPE, bool)),
    "roboflow.json": (
        coco(POLYGON)
        | {"categories": [{"id": 1, "name": "my-lesions"}, {"id": 0, "name": "spot", "supercategory": "my-lesions"}]},
        box(BOX),
    ),
    "derived.geojson": (
        [
            feature("Polygon", [BOX], classification={"names": ["Tumor", "Nevus"]}),
            feature("Polygon", [ASIDE], classification={"names": ["Artifact", "Hair"]}),
        ],
        box(BOX),
    ),
    "speck.txt": (f"3 0.3\n{YOLO} 0.9\n3 0.5 0.5 0.4\n3\n", box(BOX, 1)),
    "labels/speck.txt": ("0 0.3\n", np.zeros(SHAPE, bool)),
    "studio.json": (
        [
            studio(
                {"type": "polygonlabels", "value": {"points": percent(BOX), "polygonlabels": ["mole"]}},
                {"type": "polygon", "id": "x", "value": {"points": percent(ASIDE)}},
                {"type": "labels", "id": "x", "value": {"points": percent(ASIDE), "labels": ["ruler"]}},
            )
        ],
        box(BOX),
    ),
    "brush.json": (
        [studio({"value": {"rle": brush(box(BOX) * 200 + box(BOX, 1) * 20, (255, 9, 0)), "brushlabels": ["a"]}})],
        box(BOX),
    ),
    "studio-min.json": (
        [
            {"id": 1, "image": "s3://b/a.jpg", "annotator": 2, "annotation_id": 5}
            | {"label": [{"points": percent(BOX), "original_height": 60, "original_width": 80}]}
        ],
        box(BOX),
    ),
    "via.json": (
        via((via_polygon(BOX), {"Class": "mole", "note": "x"}), (via_polygon(ASIDE), {"kind": {"hair": True}})),
        box(BOX, 1),
    ),
    "via-project.json": ({"_via_settings": {}, "_via_img_metadata": via((via_polygon(BOX), {}))}, box(BOX, 1)),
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


@given(st.integers(0, 9999), st.sampled_from("CF"))
def test_run_lengths_are_drawn_in_their_place(seed, order):
    random, mask = np.random.default_rng(seed), np.zeros((9, 12), bool)
    top, left = random.integers(0, 9, 2)
    mask[top : top + random.integers(12), left : left + random.integers(15)] = True
    mask &= random.random(mask.shape) < 0.9
    runs = Runs("", np.array(run_lengths(mask.ravel(order)), np.int64).tobytes(), mask.shape, order)
    assert np.array_equal(runs.region(mask.shape).mask(), mask)


def test_label_studio_gives_a_drawing_for_each_annotation_that_was_done(tmp_path):
    result = {"value": {"points": percent(BOX)}}
    twice = studio(result, image="/data/local-files/?d=left%20arm/a.jpg")
    twice["annotations"] += studio(result, completed_by={"id": 7, "email": "SECRET"})["annotations"]
    predicted = {"data": {"image": "d.jpg"}, "annotations": [], "predictions": studio(result)["annotations"]}
    tasks = [twice, studio(image="b.jpg", was_cancelled=True), studio(image="c.jpg"), predicted]
    found = [
        (d.name, d.annotator, d.predicted, d.mask(SHAPE).any())
        for d in read_annotations(written(tmp_path / "a.json", tasks))
    ]
    assert found == [
        ("left arm/a.jpg", "1", False, True),
        ("left arm/a.jpg", "7", False, True),
        ("c.jpg", "1", False, False),
        ("d.jpg", "1", True, True),
    ]


HUGE = 12000, 12000
BOMB = {"data": base64.b64encode(zlib.compress(BLOCK + bytes(25 * 10**6))).decode(), "origin": [0, 0]}
TOO_MUCH = {
    "runs": coco(*[{"segmentation": {"size": HUGE, "counts": [0, 12000**2]}}] * 40, shape=HUGE),
    "polygons": coco(*[{"segmentation": [[0, 0, 12000, 0, 0, 12000]]}] * 40, shape=HUGE),
    "zigzags": coco(*[{"segmentation": [[0, 0, 9, 12000] * 150]}] * 9, shape=HUGE),
    "photos": {
        "images": [{"id": n, "file_name": f"{n}.jpg", "height": 12000, "width": 12000} for n in range(40)],
        "annotations": [{"image_id": n, "segmentation": {"size": HUGE, "counts": [0, 12000**2]}} for n in range(40)],
    },
    "bitmaps": {"size": {"height": 60, "width": 80}, "objects": [{"classTitle": "a", "bitmap": BOMB}] * 16},
    "nesting": "[" * 200_000,
}


@pytest.mark.parametrize("kind", TOO_MUCH)
def test_a_small_file_cannot_ask_for_much_memory(kind, tmp_path):
    tracemalloc.start()
    try:
        with pytest.raises(DermsegError, match="limit"):
            read_annotations(written(tmp_path / "a.json", TOO_MUCH[kind]))[0].region()
        assert tracemalloc.get_traced_memory()[1] < 60 * 10**6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("name", "content", "kind"),
    [
        ("a.xml", "<annotation><object><bndbox/></object></annotation>", "Pascal VOC boxes"),
        ("a.mat", "", "MATLAB .mat"),
        ("a.json", [{"image_id": 1, "segmentation": []}], "COCO results without their list of images"),
        ("a.csv", "id,EncodedPixels\n", "run lengths in a table"),
        ("a.csv", "image,diagnosis\n", None),
        ("a.json", {"training": []}, None),
    ],
)
def test_a_format_that_is_not_read_is_named(name, content, kind, tmp_path):
    assert read_annotations(written(tmp_path / name, content)) is None and unread_format(tmp_path / name) == kind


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
