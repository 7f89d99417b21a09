"""Adds to a dataset's rows what `--table` and `--photos` give, for `score`, `evaluate` and `agree`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ..datasets.columns import Headings
from ..datasets.row_matching import with_photos_from
from ..datasets.rows import DatasetRow
from ..datasets.tables import check_headings, with_table
from ..errors import DermsegError, UsageError
from ..wording import counted
from .scorecard import check_columns

NAME_THE_PATIENTS = "If a column names the patients, give `--column patient_id=HEADING`"


def with_user_table(
    rows: Sequence[DatasetRow], table: Path | None, headings: Headings, notes: list[str]
) -> list[DatasetRow]:
    """The rows with their cells of --table. `headings` are those of --column."""
    found = with_table(rows, table, notes, headings)
    check_headings(headings, (row.columns for row in found))
    if table and "patient_id" not in headings and not any(row.group for row in found):
        notes.append(
            f"Each photo counts as a patient of its own, as {table.name} has no patient_id. {NAME_THE_PATIENTS}"
        )
    return found


def with_breakdowns(
    truths: Sequence[DatasetRow], table: Path | None, headings: Headings, by: Sequence[str], notes: list[str]
) -> list[DatasetRow]:
    """The true masks with their cells of the user's table. Adds notes on what a reader should know of these masks."""
    if headings and not table:
        raise UsageError("--column names the headings of --table; give that table too")
    found = with_user_table(truths, table, headings, notes)
    if table and not by and not any(truth.diagnosis or truth.group for truth in found):
        raise DermsegError(
            f"{table}: found no column of classes or groups; --by COLUMN takes any other. {NAME_THE_PATIENTS}"
        )
    decided = [stored for truth in found for stored in truth.stored if stored and stored.standing != "predicted"]
    from_a_model = sum(stored.source == "model" for stored in decided)
    if from_a_model:
        count = counted(from_a_model, "true mask is", "true masks are")
        notes.append(f"{count} a model's own, accepted unchanged, which flatters that model")
    check_columns(by, found)
    return found


def with_photos(rows: Sequence[DatasetRow], folder: Path | None, notes: list[str]) -> list[DatasetRow]:
    """The photos in `folder` come before a dataset's own. The rows keep their names."""
    if not folder:
        return list(rows)
    photos = [row.image for row in with_photos_from(folder, [replace(row, image=None) for row in rows])]
    if not any(photos):
        raise UsageError(f"--photos: {folder} holds the photo of none of the {counted(len(rows), 'mask')}")
    if not all(photos):
        notes.append(f"--photos lacks {photos.count(None)} of the {len(rows)} photos")
    return [replace(row, image=photo or row.image) for row, photo in zip(rows, photos, strict=True)]
