"""Files of polygons and run lengths, as annotation tools write them. A new format is a module and a row below."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

from ...errors import DermsegError
from ..limits import MOST_BYTES
from . import coco, cvat, geojson, labelme, yolo
from .drawing import Drawing
from .tracing import Files, Tracing

__all__ = ["ANNOTATION_SUFFIXES", "FORMATS", "Drawing", "Tracing", "read_annotations"]


class Format(NamedTuple):
    suffixes: tuple[str, ...]
    read: Callable[[Any, Path], list[Drawing] | None]  # from the parsed file; None if it is of another format
    folder: Callable[[list[Tracing]], Files]  # an export as a folder
    file: Callable[[list[Tracing]], bytes] | None = None  # and as one file, if that can hold many photos


FORMATS = {
    "coco": Format((".json",), coco.read, coco.folder, coco.file),
    "labelme": Format((".json",), labelme.read, labelme.folder),
    "cvat": Format((".xml",), cvat.read, cvat.folder, cvat.file),
    "yolo": Format((".txt",), yolo.read, yolo.folder),
    "geojson": Format((".geojson", ".json"), geojson.read, geojson.folder, geojson.file),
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
        attempts = (kind.read(content, path) for kind in FORMATS.values() if suffix in kind.suffixes)
        return next((drawings for drawings in attempts if drawings is not None), None)
    except DermsegError as error:
        raise DermsegError(f"{path}: {error}") from None
    except OSError as error:
        raise DermsegError(f"{path}: {error.strerror}") from None
    except KeyError as error:
        raise DermsegError(f"{path}: an entry lacks {error}") from None
    except (ValueError, TypeError, AttributeError, LookupError, OverflowError, RecursionError, SyntaxError) as error:
        raise DermsegError(f"{path}: damaged or cut off ({error})") from None
