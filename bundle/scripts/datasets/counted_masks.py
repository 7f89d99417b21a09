"""Which of the masks that dermseg wrote are truth: only those that a person has accepted or corrected."""

import os
from collections import Counter
from pathlib import Path

from ..study.own_files import RECORD
from .candidates import UNDECIDED, FoundMask, Request
from .pairing import Pairing
from .photo_names import first_few
from .rows import DatasetRow, file_of

REASONS = {
    "predicted": "{} masks in {} that are unreviewed predictions. Accept or correct them in `dermseg review`{}",
    "conflict": "{} masks in {} that have two decisions that disagree. Choose one in `dermseg review`",
    "unusable": "{} photos in {} that are marked unusable",
}


def place_of_mask(mask: FoundMask) -> str:
    """Notes go into reports, which hold no whole paths."""
    folder = os.path.abspath(file_of(mask.source).parent).partition(RECORD)[0]
    return f"{Path(folder).name}/" if mask.stored else "an export"


def masks_that_count(pairing: Pairing, request: Request) -> dict[int, list[FoundMask]]:
    dataset, kept, lost = pairing.dataset, {}, []
    claims = [*pairing.masks.items(), *((None, [mask]) for mask in pairing.orphans if mask.stored)]
    takes_predicted = request.include_predicted
    if takes_predicted is None:
        takes_predicted = all(mask.standing in REASONS for _, masks in claims for mask in masks)
    left_out: Counter[tuple[str | None, str]] = Counter()
    for number, masks in claims:
        own = [mask for mask in masks if mask.standing not in REASONS]
        own = own or [mask for mask in masks if mask.standing == "predicted" and takes_predicted][:1]
        for mask in (mask for mask in masks if mask.standing and mask not in own):
            name, path = (mask.name, None) if number is None else (pairing.names[number], pairing.paths[number])
            row = DatasetRow(name, path, mask.source, annotators=("/".join(mask.makers),), stored=(mask.stored,))
            (dataset.undecided if mask.standing in UNDECIDED else dataset.unusable).append(row)
            left_out[mask.standing, place_of_mask(mask)] += 1
        stored = [(mask.source, mask.stored) for mask in own if mask.stored]
        if gone := [
            f"{file}: {one.problem}" for file, one in stored if number is None or (one.changed and request.as_truth)
        ]:
            lost += gone
        elif own and number is not None:
            kept[number] = own
    has_option = request.needs_photos and not request.include_predicted
    way_out = ", or take them as they are with --include-predicted" if has_option else ""
    for standing, reason in REASONS.items():
        places = ((place, count) for (kind, place), count in left_out.items() if kind == standing)
        dataset.notes += [f"Left out {reason.format(count, place, way_out)}" for place, count in places]
    dataset.problems += first_few(lost)
    return kept
