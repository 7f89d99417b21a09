"""CVAT for images 1.1: polygons, ellipses, and masks as run lengths along the rows of their box."""

from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np

from ...errors import DermsegError
from ...imaging.polygons import painted, simplified
from .drawing import Drawing
from .exported_mask import Files, Tracing, from_corner, is_sealed
from .shapes import Figure, Mark, Outline, Runs, ellipse, pairs, run_lengths

SHAPES = ("polygon", "mask", "ellipse", "box", "polyline", "points")


def read(root: Element, path: Path) -> list[Drawing] | None:
    if root.tag != "annotations":
        return None
    if root.find("track") is not None:
        raise DermsegError("it holds tracks, which name no photos; export it as 'CVAT for images'")
    declared = frozenset(name.text or "" for name in root.iterfind("meta//labels/label/name"))
    task_subset = root.findtext("meta/task/subset", "")  # A project's export gives one with each photo.
    drawings = []
    for image in root.iterfind("image"):
        shapes = sorted((shape for shape in image if shape.tag in SHAPES), key=lambda s: int(s.get("z_order", 0)))
        drawing = Drawing.of(
            path,
            image.attrib["name"],
            image.get("height"),
            image.get("width"),
            map(figure_of, shapes),
            layered=True,
            predicted=is_sealed(image.attrib, [shape.attrib for shape in image]),
            declared=declared,
            subset=image.get("subset", task_subset),
        )
        drawings.append(drawing)
    return drawings


def figure_of(shape: Element) -> Figure:
    label = shape.get("label", "")

    def numbers(*names: str) -> list[float]:
        return [float(shape.attrib[name]) for name in names]

    if shape.tag == "mask":
        top, left, height, width = map(int, numbers("top", "left", "height", "width"))
        lengths = np.array(shape.attrib["rle"].split(","), np.int64)
        return Runs(label, lengths.tobytes(), (height, width), "C", top, left)
    if shape.tag == "ellipse":
        return Outline.of(label, [ellipse(numbers("cx", "cy"), numbers("rx", "ry"), float(shape.get("rotation", 0)))])
    if shape.tag == "box":
        return Mark.of(label, "box", numbers("xtl", "ytl", "xbr", "ybr"))
    points = pairs(shape.attrib["points"].replace(";", ",").split(","))
    return Outline.of(label, [points]) if shape.tag == "polygon" else Mark.of(label, "line or point", points)


def add(parent: Element, tag: str, text: object = None, **attributes: object) -> Element:
    child = SubElement(parent, tag, {name: str(value) for name, value in attributes.items()})
    child.text = None if text is None else str(text)
    return child


def file(tracings: list[Tracing]) -> bytes:
    root = Element("annotations")
    add(root, "version", "1.1")
    task = add(add(root, "meta"), "task")
    add(task, "size", len(tracings))
    add(task, "mode", "annotation")
    label = add(add(task, "labels"), "label")
    add(label, "name", tracings[0].label)
    add(label, "attributes")
    for number, tracing in enumerate(tracings):
        if any(character < " " or "\ud800" <= character <= "\udfff" for character in tracing.photo):
            raise DermsegError(f"{tracing.photo!r}: XML cannot hold this name; rename the photo")
        image = add(root, "image", id=number, name=tracing.photo, width=tracing.shape[1], height=tracing.shape[0])
        source = "auto" if tracing.standing == "predicted" else "manual"
        common = {"label": tracing.label, "source": source, "occluded": 0, "z_order": 0}
        for contours in tracing.parts:
            if len(contours) == 1:
                points = ";".join(f"{x},{y}" for x, y in from_corner(simplified(contours))[0].tolist())
                add(image, "polygon", **common, points=points)
            else:  # A polygon has no holes.
                part = painted(contours, tracing.shape)
                rle, (height, width) = ", ".join(map(str, run_lengths(part.patch.ravel()))), part.patch.shape
                add(image, "mask", **common, rle=rle, left=part.left, top=part.top, width=width, height=height)
        image.attrib |= tracing.seal([shape.attrib for shape in image])
    indent(root)
    content: bytes = tostring(root, "utf-8", xml_declaration=True)
    return content + b"\n"


def folder(tracings: list[Tracing]) -> Files:
    yield "annotations.xml", file(tracings)
