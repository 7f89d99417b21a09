"""Files of polygons and run lengths, as annotation tools write them. A format is a module and its rows below."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

from ...errors import DermsegError
from ..limits import MOST_BYTES
from . import coco, cvat, geojson, labelme, supervisely, yolo
from .drawing import Drawing
from .tracing import Files, Tracing

__all__ = ["ANNOTATION_SUFFIXES", "WRITERS", "Drawing", "Tracing", "read_annotations"]


class Writer(NamedTuple):
    folder: Callable[[list[Tracing]], Files]
    file: Callable[[list[Tracing]], bytes] | None = None  # if one file can hold many photos,
    suffixes: tuple[str, ...] = ()  # and how its name ends
    unsealed: Callable[[Tracing], str] | None = None  # a photo's file, if it has no room for a prediction's seal


WRITERS = {
    "coco": Writer(coco.folder, coco.file, (".json",)),
    "labelme": Writer(labelme.folder),
    "cvat": Writer(cvat.folder, cvat.file, (".xml",)),
    "yolo": Writer(yolo.folder, unsealed=yolo.file_name),
    "geojson": Writer(geojson.folder, geojson.file, (".geojson", ".json")),
}
# Each takes the parsed file, and gives None if it is of another format.
READERS: dict[str, list[Callable[[Any, Path], list[Drawing] | None]]] = {
    ".json": [coco.read, labelme.read, geojson.read, supervisely.read],
    ".geojson": [geojson.read],
    ".xml": [cvat.read],
    ".txt": [yolo.read],
}
PARSERS: dict[str, Callable[[bytes], Any]] = {
    ".json": json.loads,
    ".geojson": json.loads,
    ".xml": ElementTree.fromstring,
    ".txt": lambda content: content.decode("utf-8-sig", "replace").splitlines(),
}
ANNOTATION_SUFFIXES = tuple(PARSERS)


def read_annotations(path: Path) -> list[Drawing] | None:
    """A drawing for each photo that the file speaks of, or None if it is not an annotation file.

    A file that cannot be parsed is an error, since nothing tells whether it was one.
    """
    suffix = path.suffix.lower()
    if suffix not in PARSERS:
        return None
    try:
        if path.stat().st_size > MOST_BYTES:
            raise DermsegError(f"over the limit of {MOST_BYTES // 10**9} GB for a file")
        content = PARSERS[suffix](path.read_bytes())
        attempts = (read(content, path) for read in READERS[suffix])
        return next((drawings for drawings in attempts if drawings is not None), None)
    except DermsegError as error:
        raise DermsegError(f"{path}: {error}") from None
    except OSError as error:
        raise DermsegError(f"{path}: {error.strerror}") from None
    except KeyError as error:
        raise DermsegError(f"{path}: an entry lacks {error}") from None
    except Exception as error:  # A value of the wrong type raises all kinds of errors.
        raise DermsegError(f"{path}: damaged or cut off ({error})") from None
