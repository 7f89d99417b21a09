"""Recognises annotation files that dermseg does not read, so that a message can name them."""

import re
from pathlib import Path

HEAD = 2**16  # bytes
BY_NAME = {
    (".npz",): "NumPy .npz",
    (".mat",): "MATLAB .mat",
    (".h5", ".hdf5"): "HDF5",
    (".pkl", ".pickle"): "Python pickle",
    (".tfrecord", ".tfrecords"): "TFRecord",
    (".qpdata", ".qpproj"): "QuPath project",
    (".mrk.json", ".fcsv"): "3D Slicer markups",
    (".shp",): "shapefile",
    (".xcf", ".psd"): "GIMP or Photoshop layers",
    (".svg",): "SVG",
}
# Each format is known by texts that all occur near the start of its file. The first that fits wins.
BY_CONTENT = {
    (".xml",): {
        "LabelMe XML": ("<annotation>", "<polygon>"),
        "Pascal VOC boxes": (r"<annotation[ >]", "<bndbox|<segmented"),
        "ASAP XML": ("<ASAP_Annotations",),
        "Aperio ImageScope XML": ("<Annotations", "<Vertex"),
    },
    (".json", ".ndjson", ".jsonl"): {
        "VIA 3 project": ('"data_format_version"', '"vid_list"'),
        "Labelbox JSON": ('"data_row"|"Labeled Data"',),
        "V7 Darwin JSON": ('darwin-json|"slot_names"|"workview_url"',),
        "SuperAnnotate JSON": ('"instances"', '"classId"|"className"'),
        "Datumaro JSON": ('"items"', '"label_id"|"dm_format_version"'),
        "VoTT JSON": ('"asset"', '"regions"'),
        "Cityscapes JSON": ('"imgHeight"', '"objects"'),
        "ISAT JSON": ('"ISAT"', '"objects"'),
        "COCO results without their list of images": (r"\A\W*\[", '"image_id"', '"segmentation"|"bbox"'),
        "Create ML boxes": ('"annotations"', '"coordinates"', '"label"'),
    },
    (".csv", ".tsv"): {
        "VIA CSV": ("region_shape_attributes",),
        "Label Studio CSV": ("annotation_id", "original_width"),
        "run lengths in a table": (r"(?i)\A[^\n]*\b(encoded_?pixels|rle(_mask)?)\b",),
        "boxes in a table": (r"(?i)\A[^\n]*\bx_?min\b[^\n]*\by_?max\b",),
    },
}


def unread_format(path: Path) -> str | None:
    """The name of the file's format, if it is one that dermseg knows and does not read."""
    name = path.name.lower()
    for endings, kind in BY_NAME.items():
        if name.endswith(endings):
            return kind
    kinds = next((kinds for endings, kinds in BY_CONTENT.items() if name.endswith(endings)), None)
    if kinds is None:
        return None
    try:
        with path.open("rb") as file:
            head = file.read(HEAD).decode("utf-8-sig", "replace")
    except OSError:
        return None
    return next((kind for kind, signs in kinds.items() if all(re.search(sign, head) for sign in signs)), None)
