"""Which masks of an output folder or an export are truth, and what to say of the others."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from ..errors import DermsegError
from ..storage.journal import journals_in
from ..storage.ledger import StoredMask
from ..storage.tables import read_table
from .truth import AnyTruth, standing_of


def is_truth(mask: StoredMask, include_predicted: bool) -> bool:
    return mask.standing in ("accepted", "corrected") or (mask.standing == "predicted" and include_predicted)


def lost_journals(tables: Iterable[Path]) -> list[str]:
    """An error for each output folder that was copied without its hidden files, and so looks like a person's masks."""
    problems = []
    for table in tables:
        if table.name == "lesions.csv" and not journals_in(table.parent):
            with suppress(DermsegError):  # Its faults are told where it is read as a table.
                rows = (row for row in read_table(table, ["model"]) if row["model"] and not row.get("decision"))
                if masks := {row["mask"] for row in rows if (table.parent / row.get("mask", "")).is_file()}:
                    problems.append(
                        f"{table}: lists {len(masks)} unreviewed predictions, but the folder's hidden .dermseg files "
                        "are gone. Copy those too, or take the masks as they are with --include-predicted"
                    )
    return problems


def folder_given(mask: StoredMask) -> Path | None:
    """The folder from which its photo's name leads down."""
    return mask.photo.parents[min(mask.name.count("/"), len(mask.photo.parents) - 1)] if mask.photo else None


def left_out_predictions(count: int, place: str, option: bool) -> str:
    """`option` says whether the command has --include-predicted."""
    way_out = "Accept or correct them in `dermseg review`"
    if option:
        way_out += ", or take them as they are with --include-predicted"
    return f"Left out {count} masks in {place} that are unreviewed predictions. {way_out}"


def report_left_out(folder: Path, masks: Sequence[StoredMask], option: bool = True) -> list[str]:
    name, notes = f"{folder.resolve().name}/", []  # Notes go into reports, which hold no whole paths.
    if predicted := sum(mask.standing == "predicted" for mask in masks):
        notes.append(left_out_predictions(predicted, name, option))
    if unusable := len(masks) - predicted:
        notes.append(f"Left out {unusable} photos that are marked unusable in {name}")
    return notes


def without_exported_predictions(truths: Sequence[AnyTruth], notes: list[str], option: bool = True) -> list[AnyTruth]:
    kept = [truth for truth in truths if not any(map(standing_of, truth.masks))]
    if len(kept) < len(truths):
        notes.append(left_out_predictions(len(truths) - len(kept), "an export", option))
    return kept
