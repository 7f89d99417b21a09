"""The report of an output folder: the outlines of its whole table, least confident first."""

import heapq
from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import groupby, starmap
from pathlib import Path

from ..errors import DermsegError
from ..formats.masks import read_region
from ..inference.photo_outputs import Row
from ..parallel import in_order
from ..scoring.gallery import MOST_CARDS, Layer, Thumbnail, thumbnail
from .pages import Badge, Card, for_gallery, render
from .provenance import shown_path

OUTLINE = "#00ff00"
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


def badge_of(row: Row) -> Badge:
    """A person's decision stands in place of the model's status."""
    word = row["status"] if row["status"] == "error" else row.get("decision") or row["status"] or "no mask yet"
    return Badge(word, TONES[word])


def rank(row: Row) -> float:
    """The confidence. Without one, an error comes before all others, and a person's own mask after them."""
    if row["status"] == "error":
        return -1
    return 2 if row.get("confidence") is None else float(row["confidence"])


def most_in_doubt(rows: Iterable[Row]) -> list[Row]:
    """As many as a page holds. Flagged photos come first, since some of them have a high confidence."""
    return heapq.nsmallest(MOST_CARDS, rows, key=lambda row: (badge_of(row).tone not in ("warn", "bad"), rank(row)))


def pictures_for(mask_file: Path, photo_file: Path | None) -> list[Thumbnail]:
    try:
        return [thumbnail(photo_file, [Layer(read_region(mask_file), OUTLINE)])]
    except DermsegError:  # The table says what is wrong with the mask.
        return []


def predictions_report(
    folder: Path, rows: Iterable[Row], photos: Mapping[str, Path], threads: int | None = None
) -> bytes:
    """`rows` are all of lesions.csv. `photos` are by the `mask` cell; an outline without one is shown on grey."""
    rows = list(rows)
    lesions = Counter(row.get("mask") for row in rows)
    firsts = [next(own) for _, own in groupby(rows, lambda row: (row["image"], row.get("mask")))]

    def card(row: Row) -> Card:
        mask = row.get("mask")
        remarks = [
            row.get("reason"),
            f"{lesions[mask]} lesions" if mask and lesions[mask] > 1 else "",
            f"by {row['reviewer']}" if row.get("reviewer") else "",
        ]
        figures = {} if row.get("confidence") is None else {"Confidence": row["confidence"]}
        pictures = pictures_for(folder / mask, photos.get(mask)) if mask else []
        return Card(row["image"], rank(row), figures, [badge_of(row)], pictures, "; ".join(filter(None, remarks)))

    models = Counter(row["model"] for row in firsts if row.get("model"))
    named = [f"{model} ({count} photos)" if len(models) > 1 else model for model, count in models.items()]
    tally = Counter(map(badge_of, firsts))
    return render(
        "predictions.html",
        facts={"Folder": shown_path(folder), "Model": ", ".join(named) or "none"},
        notes=[],
        tally={badge: tally[badge] for badge in starmap(Badge, TONES.items()) if badge in tally},
        total=len(firsts),
        measure="confidence",
        cards=for_gallery(list(in_order(card, most_in_doubt(firsts), threads)), threads),
    )
