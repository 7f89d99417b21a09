"""Files of polygons and run lengths, as annotation tools write them. A format is a module and its rows below."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from ...errors import DermsegError
from ..limits import MOST_DRAWN_PER_BYTE, MOST_DRAWN_PIXELS
from ..picture_formats import SLICER_SEGMENTATION
from . import coco, cvat, geojson, imagej, label_studio, labelme, slicer, supervisely, via, yolo
from .class_names import MASK_LEGENDS, lesion_classes, read_class_names
from .drawing import Drawing
from .exported_mask import Files, Tracing
from .parsing import parsed, reading
from .unsupported import unread_format

__all__ = [
    "ANNOTATION_SUFFIXES",
    "BINARY_READERS",
    "MASK_LEGENDS",
    "WRITERS",
    "Drawing",
    "Tracing",
    "lesion_classes",
    "read_annotations",
    "read_class_names",
    "unread_format",
]


class Writer(NamedTuple):
    folder: Callable[[list[Tracing]], Files]
    file: Callable[[list[Tracing]], bytes] | None = None  # if one file can hold many photos
    suffixes: tuple[str, ...] = ()  # of that one file


WRITERS = {
    "coco": Writer(coco.folder, coco.file, (".json",)),
    "labelme": Writer(labelme.folder),
    "cvat": Writer(cvat.folder, cvat.file, (".xml",)),
    "yolo": Writer(yolo.folder),
    "geojson": Writer(geojson.folder, geojson.file, (".geojson", ".json")),
}
# Each takes the parsed file, and gives None if it is of another format.
READERS: dict[str, list[Callable[[Any, Path], list[Drawing] | None]]] = {
    ".json": [coco.read, labelme.read, geojson.read, supervisely.read, label_studio.read, via.read],
    ".geojson": [geojson.read],
    ".xml": [cvat.read],
    ".txt": [yolo.read],
}
# These open the file themselves. Such a file does not name its photo, so its own name does.
BINARY_READERS: dict[str, Callable[[Path], list[Drawing] | None]] = {
    ".roi": imagej.read_one,
    ".zip": imagej.read_set,
    SLICER_SEGMENTATION: slicer.read,
}
ANNOTATION_SUFFIXES = (*READERS, *BINARY_READERS)


def read_annotations(path: Path) -> list[Drawing] | None:
    """A drawing for each photo that the file speaks of, or None if it is not an annotation file.

    A file that cannot be parsed is an error, since it may have been an annotation file.
    """
    suffix = next((suffix for suffix in ANNOTATION_SUFFIXES if path.name.lower().endswith(suffix)), None)
    if suffix is None:
        return None
    with reading(path):
        drawings = BINARY_READERS[suffix](path) if suffix in BINARY_READERS else read_text_file(path, suffix)
        check_cost(drawings or [], path.stat().st_size)
        return drawings


def read_text_file(path: Path, suffix: str) -> list[Drawing] | None:
    content = parsed(path)
    for read in READERS[suffix]:
        drawings = read(content, path)
        if drawings is not None:
            return drawings
    return None


def check_cost(drawings: list[Drawing], file_size: int) -> None:
    """Refuses a small file that asks for huge masks on many photos. Real outlines take many more bytes."""
    most = MOST_DRAWN_PIXELS + MOST_DRAWN_PER_BYTE * file_size
    sized = [(drawing.figures, drawing.shape) for drawing in drawings if drawing.shape]
    may_be_over = sum(height * width for _, (height, width) in sized) > most
    if may_be_over and sum(figure.cost(shape) for figures, shape in sized for figure in figures) > most:
        raise DermsegError(f"its masks cover more than the limit of {most // 10**6} megapixels for a file of its size")
