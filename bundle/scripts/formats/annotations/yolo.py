"""YOLO segmentation labels: a text file a photo, and a line a polygon, in shares of the width and height."""

import json
import os
import re
import zlib
from pathlib import Path, PurePosixPath

import numpy as np

from ...errors import DermsegError
from .drawing import Drawing
from .exported_mask import Files, Tracing, through_pixels
from .shapes import Figure, Mark, Outline, pairs

# Ultralytics cuts a vertex's fraction off, and supervision rounds it. Both find the pixel a quarter of the way in.
INSIDE = 0.25
SPLIT_FOLDERS = {"train": "train", "validation": "val", "test": "test"}
UNREVIEWED = ".unreviewed"  # the suffix of the file that marks a label file as a prediction
SPECK = re.compile(r"\d+( (0|1|[01]?\.\d+|\d(\.\d+)?e-\d+))*")


def read(lines: list[str], path: Path) -> list[Drawing] | None:
    rows = [(number, line.split()) for number, line in enumerate(lines, 1) if line.strip()]
    # With `save_conf`, Ultralytics ends each line with a confidence, even the line of a speck without an outline.
    if any(len(fields) > 6 or (is_speck(fields) and "." in fields[-1]) for _, fields in rows):
        rows = [(number, fields) for number, fields in rows if not is_speck(fields)]
    # Only the folder shows that an empty or faulty file is a label file, and not any other text.
    among_labels = any("labels" in folder.name.lower() for folder in path.absolute().parents[:3])
    first = rows[0][1] if rows else []
    looks_like_one = not rows or (len(first) > 4 and first[0].isdecimal())
    if not ((among_labels and looks_like_one) or (rows and figure_of(first))):
        return None
    figures = []
    for number, fields in rows:
        figure = figure_of(fields)
        if not figure:
            raise DermsegError(f"line {number} is not a class number and then pairs of x and y from 0 to 1")
        figures.append(figure)
    return [Drawing(path, path.stem, None, tuple(figures), predicted=is_unreviewed(lines, path))]


def is_speck(fields: list[str]) -> bool:
    """A class with no more than one point and a confidence."""
    return len(fields) <= 4 and bool(SPECK.fullmatch(" ".join(fields)))


def seal_of(lines: list[str]) -> str:
    """The checksum of a label file's outlines, however its lines end."""
    return f"{zlib.crc32(' '.join(' '.join(lines).split()).encode()):08x}"


def is_unreviewed(lines: list[str], path: Path) -> bool:
    """YOLO has no comments, so a prediction's checksum is in a file beside it. After an edit it no longer fits."""
    beside = path.with_suffix(UNREVIEWED)
    if os.path.isfile(beside):
        return beside.read_bytes().strip() == seal_of(lines).encode()
    return is_unreviewed_of_0_4(lines)


def is_unreviewed_of_0_4(lines: list[str]) -> bool:
    """dermseg 0.4 ended a prediction's last number in ten digits of checksum, and wrote an empty one as a space."""
    text = " ".join(line.strip() for line in lines if line.strip())
    return text[-10:] == f"{zlib.crc32(text[:-10].encode()):010}" if text else lines == [" "]


def figure_of(fields: list[str]) -> Figure | None:
    try:
        kind, numbers = float(fields[0]), np.array(fields[1:], np.float64)
    except ValueError:
        return None
    if not kind.is_integer() or len(numbers) < 4 or not (np.abs(numbers - 0.5) <= 1).all():
        return None
    label = str(int(kind))
    points = pairs(numbers[: len(numbers) // 2 * 2])  # A prediction may end with its confidence.
    if len(points) == 2:
        centre, size = points
        return Mark.of(label, "box", [centre - size / 2, centre + size / 2], relative=True)
    return Outline.of(label, [points], "opencv in shares")


def folder(tracings: list[Tracing]) -> Files:
    for tracing in tracings:
        polygons = [np.add(through_pixels(contours), INSIDE) / tracing.shape[::-1] for contours in tracing.parts]
        lines = [" ".join(["0", *(f"{share:.6f}" for share in polygon.ravel().tolist())]) for polygon in polygons]
        if tracing.standing == "predicted":  # It comes first, so that an export that is stopped adds no truth.
            yield f"labels/{tracing.stem}{UNREVIEWED}", f"{seal_of(lines)}\n".encode()
        yield f"labels/{tracing.stem}.txt", "".join(f"{line}\n" for line in lines).encode()
    splits = {tracing.split or "train" for tracing in tracings}
    places = {name: f"images/{name}" for split, name in SPLIT_FOLDERS.items() if split in splits}
    if "train" in places and "val" not in places:  # Ultralytics needs one, and the test photos must not serve as it.
        for name, part in zip(("train", "val"), held_out(tracings), strict=True):
            places[name] = f"{name}.txt"
            paths = (f"./images/{one.stem}{PurePosixPath(one.photo).suffix}\n" for one in part)
            yield places[name], "".join(paths).encode(errors="surrogateescape")
    places = {"train": "images/train", "val": "images/test"} | places  # It wants both keys, even only to score a model.
    lines = [
        *(f"{name}: {place}" for name, place in places.items()),
        "nc: 1",
        f"names: {json.dumps([tracings[0].label])}",
    ]
    yield "data.yaml", "".join(f"{line}\n" for line in lines).encode()


def held_out(tracings: list[Tracing]) -> tuple[list[Tracing], list[Tracing]]:
    """Four fifths and one fifth of the training photos. A group stays together, unless there is only one."""
    training = [tracing for tracing in tracings if tracing.split != "test"]
    keys = [tracing.group or tracing.stem for tracing in training]
    keys = keys if len(set(keys)) > 1 else [tracing.stem for tracing in training]
    shuffled = sorted(set(keys), key=lambda key: (zlib.crc32(ascii(key).encode()), key))
    held = set(shuffled[: max(1, round(len(shuffled) / 5))])
    rest, fifth = ([one for one, key in zip(training, keys, strict=True) if (key in held) == side] for side in (0, 1))
    return rest or fifth, fifth
