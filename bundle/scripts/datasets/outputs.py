"""What to say of an output folder's masks that are not truth."""

from collections.abc import Sequence
from pathlib import Path

from ..storage.ledger import StoredMask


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
