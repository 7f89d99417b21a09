"""Which masks of an output folder are truth, and what to say of the others."""

from collections.abc import Sequence
from pathlib import Path

from ..storage.ledger import StoredMask


def is_truth(mask: StoredMask, include_predicted: bool) -> bool:
    return mask.standing in ("accepted", "corrected") or (mask.standing == "predicted" and include_predicted)


def folder_given(mask: StoredMask) -> Path | None:
    """The folder from which its photo's name leads down."""
    return mask.photo.parents[min(mask.name.count("/"), len(mask.photo.parents) - 1)] if mask.photo else None


def report_left_out(folder: Path, masks: Sequence[StoredMask], option: bool = True) -> list[str]:
    """`option` says whether the command has --include-predicted."""
    name, notes = f"{folder.resolve().name}/", []  # Notes go into reports, which hold no whole paths.
    if predicted := sum(mask.standing == "predicted" for mask in masks):
        way_out = "Accept or correct them in `dermseg review`"
        if option:
            way_out += ", or take them as they are with --include-predicted"
        notes.append(f"Left out {predicted} masks in {name} that are unreviewed predictions. {way_out}")
    if unusable := len(masks) - predicted:
        notes.append(f"Left out {unusable} photos that are marked unusable in {name}")
    return notes
