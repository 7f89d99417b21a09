"""COCO instances: polygons, and run lengths down the columns, plain or packed into text."""

from pathlib import Path
from typing import Any

import numpy as np

from ...errors import DermsegError
from ...imaging.arrays import Size
from ...imaging.polygons import Rings, painted, pixel_count, simplified
from .drawing import Drawing
from .exported_mask import Files, Tracing, from_corner, is_sealed, json_file
from .shapes import Figure, Mark, Outline, Runs, pairs, run_lengths


def read(content: Any, path: Path) -> list[Drawing] | None:
    if not (isinstance(content, dict) and all(isinstance(content.get(key), list) for key in ("images", "annotations"))):
        return None
    # Tools disagree on whether an id is a number or a text, even within a file.
    categories = content.get("categories") or []
    labels = {str(category["id"]): str(category["name"]) for category in categories}
    # Roboflow lists the project's name as a category above the real ones.
    parents = {str(one.get("supercategory")) for one in categories if one.get("supercategory") != one["name"]}
    declared = frozenset(labels.values()) - parents
    images = {str(image["id"]): image for image in content["images"]}
    if len(images) < len(content["images"]):
        raise DermsegError("two images have the same id, so their annotations cannot be told apart")
    figures: dict[str, list[Figure]] = {key: [] for key in images}
    outlines: dict[str, list[Any]] = {key: [] for key in images}
    for annotation in content["annotations"]:
        key, category = str(annotation["image_id"]), str(annotation.get("category_id", ""))
        if key not in images:
            raise DermsegError(f"an annotation belongs to image {key}, which the file does not list")
        figures[key] += figures_of(annotation, labels.get(category, category), images[key])
        outlines[key].append(annotation.get("segmentation"))
    return [
        Drawing.of(
            path,
            image["file_name"],
            image.get("height"),
            image.get("width"),
            figures[key],
            predicted=is_sealed(image, outlines[key]),
            declared=declared,
        )
        for key, image in images.items()
    ]


def figures_of(annotation: dict[str, Any], label: str, image: dict[str, Any]) -> list[Figure]:
    segmentation = annotation.get("segmentation") or []
    if isinstance(segmentation, dict):
        counts, (height, width) = segmentation["counts"], map(int, segmentation["size"])
        if (height, width) != (int(image.get("height") or height), int(image.get("width") or width)):
            raise DermsegError(f"the run lengths of {image['file_name']} are for another size, {width} x {height}")
        lengths = np.array(unpacked(counts) if isinstance(counts, str) else counts, np.int64)
        return [Runs(label, lengths.tobytes(), (height, width), "F")]
    if segmentation and not isinstance(segmentation[0], list):
        segmentation = [segmentation]
    outlines: list[Figure] = [Outline.of(label, [points]) for points in map(pairs, segmentation) if len(points) >= 3]
    if outlines:
        return outlines
    if not annotation.get("bbox"):
        raise DermsegError(f"an annotation of {image['file_name']} has no segmentation; export it for instances")
    corner, size = pairs(annotation["bbox"])
    return [Mark.of(label, "box", [corner, corner + size])]


def unpacked(text: str) -> list[int]:
    """Each character holds five bits, lowest first, and a sixth if more follow; the last one's fifth is the sign.

    From the fourth on, a number is the difference from the length two before it.
    """
    lengths: list[int] = []
    number = shift = 0
    for character in text.encode():
        bits = character - 48
        number, shift = number | (bits & 31) << shift, shift + 5
        if shift > 60:
            raise DermsegError("its packed run lengths are damaged")
        if not bits & 32:
            signed = number - (1 << shift) if bits & 16 else number
            lengths.append(signed + lengths[-2] if len(lengths) > 2 else signed)
            number = shift = 0
    return lengths


def segmentation_of(contours: Rings, shape: Size) -> Any:
    if len(contours) == 1:
        return [from_corner(simplified(contours))[0].ravel().tolist()]
    # A polygon has no holes, so these need run lengths.
    return {"size": shape, "counts": run_lengths(painted(contours, shape).pixels().ravel("F"))}


def file(tracings: list[Tracing]) -> bytes:
    images: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    for number, tracing in enumerate(tracings, 1):
        image = {"id": number, "file_name": tracing.photo, "height": tracing.shape[0], "width": tracing.shape[1]}
        outlines = [segmentation_of(contours, tracing.shape) for contours in tracing.parts]
        images.append(image | tracing.marks(outlines))
        for contours, outline in zip(tracing.parts, outlines, strict=True):
            start, last = contours[0].min(0), contours[0].max(0)
            annotations.append(
                {
                    "id": len(annotations) + 1,
                    "image_id": number,
                    "category_id": 1,
                    "segmentation": outline,
                    "area": pixel_count(contours),
                    "bbox": [*start.tolist(), *(last + 1 - start).tolist()],
                    "iscrowd": 0,
                }
            )
    categories = [{"id": 1, "name": tracings[0].label, "supercategory": ""}]
    info = {"description": "Lesion outlines exported by dermseg"}
    return json_file(
        {"info": info, "licenses": [], "categories": categories, "images": images, "annotations": annotations}
    )


def folder(tracings: list[Tracing]) -> Files:
    yield "annotations.json", file(tracings)
