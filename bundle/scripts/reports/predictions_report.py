"""The report of an output folder: the outlines of its whole table, the doubtful ones first."""

import heapq
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import accumulate, groupby, starmap
from pathlib import Path
from statistics import fmean, median
from typing import NamedTuple

from ..errors import DermsegError
from ..formats.encoding import picture_file
from ..formats.masks import read_region
from ..formats.photos import read_photo
from ..imaging.overlays import squared
from ..inference.photo_outputs import Row
from ..parallel import in_order
from ..scoring.gallery import MOST_CARDS, Layer, Thumbnail, thumbnail
from ..wording import counted
from .pages import Badge, Card, for_gallery, render
from .provenance import shown_path

OUTLINE = "#00ff00"
CROP_SIDE = 112  # pixels
USUAL_FRAME, LEAST_FRAME = 3, 1.4  # A crop's side, in lengths of the photo's median lesion and of its own.
MOST_CROPS, MOST_SHEETS = 3000, 100
TONES = {
    "ok": "good",
    "review": "warn",
    "no lesion": "warn",
    "error": "bad",
    "accepted": "accent",
    "corrected": "accent",
    "unusable": "",
    "no mask yet": "",
}


class Crop(NamedTuple):
    number: int
    size: str
    jpeg: bytes


class CropSheet(NamedTuple):
    photo: str
    crops: list[Crop]


def badge_of(row: Row) -> Badge:
    """A person's decision stands in place of the model's status, unless a doubt has come up since."""
    is_in_doubt = row["status"] == "review" and row.get("decision") != "unusable"
    word = (
        row["status"]
        if row["status"] == "error" or is_in_doubt
        else row.get("decision") or row["status"] or "no mask yet"
    )
    return Badge(word, TONES[word])


def rank(row: Row) -> float:
    """Errors come first, then flagged photos, then the rest, each by confidence. A person's own masks come last."""
    if row["status"] == "error":
        return -3
    confidence = 2 if row.get("confidence") is None else float(row["confidence"])
    is_flagged = badge_of(row).tone == "warn"
    return min(confidence, 1) - 2 if is_flagged else confidence


def most_in_doubt(rows: Iterable[Row]) -> list[Row]:
    """As many as a page holds."""
    return heapq.nsmallest(MOST_CARDS, rows, key=rank)


def summary_of(lesions: Sequence[Row]) -> Row:
    """One row for a photo. Its confidence is the mean of its lesions'."""
    known = [row["confidence"] for row in lesions if row.get("confidence") is not None]
    return lesions[0] | {"confidence": fmean(known) if known else None, "lesions": lesions}


def crop_sheet(photo: Row, path: Path) -> CropSheet:
    """Its lesions, largest first."""
    lesions = sorted(photo["lesions"], key=lambda row: row["area"], reverse=True)
    try:
        pixels = read_photo(path).pixels
    except DermsegError:  # The table says what is wrong with the photo.
        return CropSheet(photo["image"], [])
    # One zoom for all but the largest lesions, so that their sizes can be compared.
    least_side = USUAL_FRAME * median(max(row["box_width"], row["box_height"]) for row in lesions)
    crops = []
    for row in lesions:
        length = max(row["box_width"], row["box_height"])
        side = round(max(least_side, LEAST_FRAME * length))
        centre = row["box_x"] + row["box_width"] / 2, row["box_y"] + row["box_height"] / 2
        side = min(side, *pixels.shape[:2])
        left, top = (
            int(min(max(0, at - side / 2), end - side)) for at, end in zip(centre, pixels.shape[1::-1], strict=True)
        )
        jpeg = picture_file(squared(pixels[top : top + side, left : left + side], CROP_SIDE), ".jpg", 85)
        size = f"{length * row['mm_per_pixel']:.1f} mm" if row.get("mm_per_pixel") else f"{length} px"
        crops.append(Crop(row["lesion"], size, jpeg))
    return CropSheet(photo["image"], crops)


def crop_sheets(summaries: Sequence[Row], photos: Mapping[str, Path], threads: int | None) -> list[CropSheet]:
    """Of as many photos as a page holds, and at least of one."""
    counts = accumulate(len(photo["lesions"]) for photo in summaries)
    shown = [photo for photo, count in zip(summaries, counts, strict=True) if count <= MOST_CROPS] or summaries[:1]
    return list(in_order(lambda photo: crop_sheet(photo, photos[photo["mask"]]), shown[:MOST_SHEETS], threads))


def pictures_for(mask_file: Path, photo_file: Path | None) -> list[Thumbnail]:
    try:
        return [thumbnail(photo_file, [Layer(read_region(mask_file), OUTLINE)])]
    except DermsegError:  # The table says what is wrong with the mask.
        return []


def predictions_report(
    folder: Path,
    rows: Iterable[Row],
    photos: Mapping[str, Path],
    threads: int | None = None,
    wide: Collection[str] = (),
) -> bytes:
    """`rows` are all of lesions.csv. `photos` and `wide` are by the `mask` cell. A missing photo is shown as grey."""
    summaries = [summary_of(list(own)) for _, own in groupby(rows, lambda row: (row["image"], row.get("mask")))]

    def card(row: Row) -> Card:
        mask = row.get("mask")
        remarks = [
            row.get("reason"),
            counted(len(row["lesions"]), "lesion") if len(row["lesions"]) > 1 else "",
            f"by {row['reviewer']}" if row.get("reviewer") else "",
        ]
        figures = {} if row["confidence"] is None else {"Confidence": row["confidence"]}
        pictures = pictures_for(folder / mask, photos.get(mask)) if mask else []
        return Card(row["image"], rank(row), figures, [badge_of(row)], pictures, "; ".join(filter(None, remarks)))

    models = Counter(row["model"] for row in summaries if row.get("model"))
    named = [f"{model} ({counted(count, 'photo')})" if len(models) > 1 else model for model, count in models.items()]
    tally = Counter(map(badge_of, summaries))
    maps = [row for row in summaries if row.get("mask") in wide and row["mask"] in photos and row.get("area")]
    return render(
        "predictions.html",
        facts={"Folder": shown_path(folder), "Model": ", ".join(named) or "none"},
        notes=[],
        tally={badge: tally[badge] for badge in starmap(Badge, TONES.items()) if badge in tally},
        total=len(summaries),
        measure="confidence",
        cards=for_gallery(list(in_order(card, most_in_doubt(summaries), threads)), threads),
        sheets=crop_sheets(maps, photos, threads),
        wide_photos=len(maps),
    )
