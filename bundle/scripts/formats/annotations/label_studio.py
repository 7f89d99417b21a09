"""Label Studio's JSON and JSON-MIN exports: polygons, brushes and ellipses. They are only read."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

import numpy as np

from ...errors import DermsegError
from ...imaging.arrays import Size
from ..limits import check_size
from ..picture_formats import SUFFIXES
from .class_names import LEVELS
from .drawing import Drawing
from .shapes import Figure, Mark, Outline, Runs, ellipse

DONE_KEYS = ("annotations", "completions")  # The second is that of releases before 1.0.
NAMING = ("choices", "labels")
NO_FIGURES = (*NAMING, "textarea", "rating", "number", "taxonomy")
SIZE_KEYS = ("original_height", "original_width")


def read(content: Any, path: Path) -> list[Drawing] | None:
    tasks = content if isinstance(content, list) else [content]
    if not all(isinstance(task, dict) for task in tasks):
        return None
    if any("annotation_id" in task and "annotator" in task for task in tasks):
        tasks = from_short_form(tasks)
    has_results = any(key in task for task in tasks for key in (*DONE_KEYS, "predictions"))
    if not has_results or not all(isinstance(task.get("data"), dict) for task in tasks):
        return None
    return [drawing for task in tasks for drawing in drawings_of(task, path)]


def from_short_form(rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """JSON-MIN has a row for each annotation, with the photo and the figures among its cells."""
    tasks: dict[str, dict[str, Any]] = {}
    for row in rows:
        cells = (value for cell in row.values() if isinstance(cell, list) for value in cell)
        results = [{"value": value, **value} for value in cells if is_figure(value)]
        task = tasks.setdefault(str(row["id"]), {"data": row, "annotations": []})
        if row.get("annotation_id"):
            task["annotations"].append({"completed_by": row["annotator"], "result": results})
    return list(tasks.values())


def photo_of(data: dict[str, Any], results: list[dict[str, Any]]) -> str:
    """The path in the address of the photo that was drawn on. Nothing is fetched."""
    addresses = {key: urlsplit(value) for key, value in data.items() if isinstance(value, str)}
    # Local storage has the path in the query.
    paths = {key: parse_qs(one.query).get("d", [unquote(one.path)])[0] for key, one in addresses.items()}
    paths = {key: path for key, path in paths.items() if path.lower().endswith(SUFFIXES)}
    drawn_on = {result.get("to_name", "image") for result in results}
    names = {paths[key] for key in drawn_on or ["image"] if key in paths} or set(paths.values())
    if len(names) != 1 or len(drawn_on) > 1:
        raise DermsegError(
            "a task has several photos; give each its own" if names else "a task does not name its photo"
        )
    name = names.pop()
    return name.rpartition("/")[2] if "/upload/" in name else name.lstrip("/")


def is_figure(value: Any) -> bool:
    return isinstance(value, dict) and not value.keys().isdisjoint((SIZE_KEYS[0], "points", "rle", "x"))


def drawings_of(task: dict[str, Any], path: Path) -> Iterator[Drawing]:
    """One for each annotation. A task that nobody has done gives its model's last prediction, or nothing."""
    done = [one for key in DONE_KEYS for one in task.get(key) or [] if not one.get("was_cancelled")]
    predictions = [one for one in task.get("predictions") or [] if isinstance(one, dict)]
    times: Counter[str] = Counter()
    for annotation in done or predictions[-1:]:
        results = annotation.get("result") or []
        sized = (result for result in results if result.get(SIZE_KEYS[0]))
        shape = next(((int(one[SIZE_KEYS[0]]), int(one[SIZE_KEYS[1]])) for one in sized), (0, 0))
        # A figure from a tool without classes has them in a second result with the same id.
        apart = {one.get("id"): label_of(one["value"]) for kind in NAMING for one in results if one.get("type") == kind}
        drawn = [one for one in results if one.get("type") not in NO_FIGURES and is_figure(one | one.get("value", {}))]
        figures = (
            figure_of(one["value"], label_of(one["value"]) or apart.get(one.get("id"), ""), shape) for one in drawn
        )
        person = annotation.get("completed_by") or ""
        name = str(person["id"] if isinstance(person, dict) else person)  # not the e-mail address
        times[name] += 1
        annotator = name if times[name] == 1 else f"{name} ({times[name]})"
        yield Drawing.of(path, photo_of(task["data"], drawn), *shape, figures, predicted=not done, annotator=annotator)


def label_of(value: dict[str, Any]) -> str:
    return LEVELS.join(str(name) for key, names in value.items() if key.endswith(NAMING) for name in names)


def figure_of(value: dict[str, Any], label: str, shape: Size) -> Figure:
    scale = np.divide(shape[::-1], 100)  # Coordinates are per cent of the width and the height.
    if not all(shape):  # Scripts that write tasks often leave the size out.
        if len(value.get("points", ())) < 3:
            raise DermsegError("it has a figure that is no polygon, and lacks original_width and original_height")
        return Outline.of(label, [np.divide(value["points"], 100)], "centres in shares")
    if "rle" in value:
        return brush(label, bytes(value["rle"]), shape)
    if "points" in value:
        points = np.multiply(value["points"], scale)
        return Outline.of(label, [points]) if len(points) >= 3 else Mark.of(label, "line", points)
    if "x" not in value:
        raise DermsegError("it has a figure that is no polygon, brush or ellipse, which dermseg cannot read")
    place = scale * (value["x"], value["y"])
    if "radiusX" in value:
        radii = scale * (value["radiusX"], value["radiusY"])
        return Outline.of(label, [ellipse(place, radii, value.get("rotation") or 0)])
    if "height" in value:
        return Mark.of(label, "box", [place, place + scale * (value["width"], value["height"])])
    return Mark.of(label, "point", place)


def brush(label: str, packed: bytes, shape: Size) -> Runs:
    """A brush is a layer of RGBA bytes, packed in groups. Each group is one byte repeated, or several as they are.

    The header has the number of bytes, their width in bits, and the four widths that a group's count may have.
    """
    check_size(*shape[::-1])
    bits = f"{int.from_bytes(packed):0{8 * len(packed)}b}"
    total, widths = int(bits[:32], 2), [int(bits[start : start + 4], 2) + 1 for start in range(37, 53, 4)]
    if total != 4 * shape[0] * shape[1] or int(bits[32:37], 2) != 7:
        raise DermsegError(f"a brush mask is not of its photo's size, {shape[1]} x {shape[0]}")
    values, counts, at, done = bytearray(), [], 53, 0
    while done < total:
        start = at + 3 + widths[int(bits[at + 1 : at + 3], 2)]
        count = int(bits[at + 3 : start], 2) + 1
        stored = 1 if bits[at] == "1" else count
        at, done = start + 8 * stored, done + count
        values += int(bits[start:at], 2).to_bytes(stored)
        counts += [count // stored] * stored
    pixels = np.diff(np.cumsum(counts) // 4, prepend=0)  # Every fourth byte is a pixel's opacity.
    opacity, pixels = np.frombuffer(values, np.uint8)[pixels > 0], pixels[pixels > 0]
    changes = (np.cumsum(pixels) - pixels)[np.diff(opacity > opacity.max() / 2, prepend=False)]
    return Runs(label, np.diff(changes, prepend=0, append=total // 4).astype(np.int64).tobytes(), shape, "C")
