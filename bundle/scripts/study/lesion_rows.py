"""Makes a photo's rows and pictures from its lesion, whoever drew that. Worker processes run this too."""

import json
from collections.abc import Sequence
from dataclasses import replace
from importlib.util import find_spec
from itertools import count
from pathlib import Path
from typing import NamedTuple

from ..formats.encoding import mask_file, mask_name
from ..formats.photos import read_photo
from ..imaging.polygons import union
from ..imaging.scales import choose_scale
from ..inference.photo_outline import SMALL_COPY, Outline
from ..inference.photo_outputs import Extras, pictures_of, probability_name, rows_of, ruler_scale
from ..storage.checksums import checksum_of
from .entries import Entry, Row
from .own_files import pixel_digest


class Change(NamedTuple):
    """All that one step adds to a folder, ready to write."""

    entry: Entry
    pictures: dict[str, bytes] | None = None
    mask: bytes | None = None  # None where the file stays as it is


def box_overlap(first: Row, second: Row) -> float:
    """The Jaccard of two lesions' boxes."""
    shared = 1.0
    for start, side in (("box_x", "box_width"), ("box_y", "box_height")):
        shared *= max(0, min(row[start] + row[side] for row in (first, second)) - max(first[start], second[start]))
    return float(shared / (sum(row["box_width"] * row["box_height"] for row in (first, second)) - shared))


def lasting_numbers(rows: Sequence[Row], history: Sequence[Entry]) -> list[int]:
    """Each lesion takes the number of the earlier lesion in its place, or a number that the photo has never had."""
    history = [one for one in history if not one.aside and one.replacements == history[-1].replacements]
    earlier = [(one.serial, row) for one in history for row in json.loads(one.rows) if row["area"]]
    last_seen = {row["lesion"]: (serial, row) for serial, row in earlier}
    pairs = [
        (serial, box_overlap(row, old), at, number)
        for number, (serial, old) in last_seen.items()
        for at, row in enumerate(rows)
        if row["area"]
    ]
    numbers: dict[int, int] = {}
    for _, overlap, at, number in sorted(pairs, reverse=True):
        if overlap and at not in numbers and number not in numbers.values():
            numbers[at] = number
    # A mask that is empty, or that replaces a prediction in the wrong place, keeps the photo's first row.
    if earlier and not numbers and not (rows[0]["area"] and any(one.decision for one in history)):
        numbers[0] = min(number for number, (serial, _) in last_seen.items() if serial == earlier[-1][0])
    fresh = count(max(last_seen, default=0) + 1)
    return [numbers.get(at) or next(fresh) for at in range(len(rows))]


def with_rows(entry: Entry, lesion: Outline, photo: str, history: Sequence[Entry], ruler_mm: float | None) -> Change:
    """The entry with its scale, fresh rows, and fresh pictures of the kinds that it lists."""
    if not entry.scale_by_hand:
        ruler = ruler_scale(lesion, ruler_mm) if ruler_mm and ruler_mm != entry.ruler_mm else None
        stored = entry.scale if entry.scale and entry.scale.source != "file" else None
        given = stored.mm_per_pixel if stored and stored.source == "given" else None
        scale = choose_scale(stored=stored, given=given, ruler=ruler, spacing=lesion.photo.spacing)
        entry = entry._replace(scale=scale, ruler_mm=ruler_mm)
    if not entry.mask:
        return Change(entry._replace(outdated=False))
    # A folder may be reviewed with a lighter install than the one that predicted it.
    extras = Extras(**{**entry.extras, "dicom_seg": bool(entry.extras.get("dicom_seg") and find_spec("highdicom"))})
    split = entry.method.all_lesions or entry.source != "model"
    rows = rows_of(lesion, extras, entry.scale, split)
    numbers = lasting_numbers(rows, history if history and history[-1].replacements == entry.replacements else ())
    pictures = pictures_of(lesion, Path(photo), entry.stem, extras, split, entry.scale, numbers)
    # Only the network can make its probabilities again.
    kept = [name for name in entry.pictures if name == probability_name(entry.stem) and name not in pictures]
    text = json.dumps([row | {"lesion": number} for row, number in zip(rows, numbers, strict=True)])
    return Change(entry._replace(rows=text, pictures=(*pictures, *kept), outdated=False), pictures)


def with_mask(entry: Entry, lesion: Outline, photo: str, history: Sequence[Entry], ruler_mm: float | None) -> Change:
    """The entry with the lesion as its mask, made for the photo as it is now."""
    content, pixels = mask_file(lesion.region, Path(photo)), pixel_digest(lesion.region)
    origin = entry.origin.as_now(photo, lesion.photo.checksum)
    # A file with the very same outline is the same picture, saved again. Any other may show another patient.
    is_another = bool(entry.mask) and origin.content != entry.origin.content
    is_another &= pixels != entry.pixels or not lesion.region.patch.size
    entry = entry._replace(origin=origin, mask=mask_name(entry.stem, Path(photo)), pixels=pixels)
    entry = entry._replace(checksum=checksum_of(content), replacements=entry.replacements + is_another)
    return with_rows(entry, lesion, photo, history, ruler_mm)._replace(mask=content)


def stored_lesion(photo: str, mask: Path | None, entry: Entry) -> Outline:
    if mask:
        return with_verdict(Outline.from_mask(photo, mask), entry)
    read = read_photo(photo, SMALL_COPY)
    return Outline.from_region(read, union([], read.shape))


def with_verdict(lesion: Outline, entry: Entry) -> Outline:
    """A stored mask keeps the confidence and status that it came with, unless a person drew it."""
    row = json.loads(entry.rows)[0] if entry.mask and entry.source != "drawn" else None
    return replace(lesion, confidence=row["confidence"], status=row["status"], reason=row["reason"]) if row else lesion
