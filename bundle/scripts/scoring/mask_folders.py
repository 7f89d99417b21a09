"""Finds the predicted and the true masks for `score`, pairs them, and reads each pair."""

import posixpath
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from ..datasets.columns import Headings
from ..datasets.find_dataset import find_masks
from ..datasets.mask_checks import MaskChecks
from ..datasets.row_matching import match_masks
from ..datasets.rows import Dataset, DatasetRow, read_source
from ..errors import DermsegError, UsageError
from ..formats.annotations import Drawing
from ..formats.picture_formats import read_raster, stem_of
from ..imaging.arrays import Mask, Pixels, Size
from ..wording import counted
from .metrics import size_of

MOST_NAMED = 20


@dataclass(frozen=True)
class Scoring:
    """The options of one call of `score`."""

    predicted: Path
    truth: Path
    baseline: Path | None = None
    table: Path | None = None  # of classes, groups and the columns of `by`
    by: Sequence[str] = ()
    photos: Path | None = None
    missing: str = "error"  # what a true mask with no prediction is: "error", "empty" or "skip"
    label: str | None = None
    include_predicted: bool = False  # Score the unreviewed masks of a partly reviewed folder too.
    headings: Headings = field(default_factory=dict)  # of --column


def listed(names: Sequence[str], separator: str) -> str:
    rest = [f"and {len(names) - MOST_NAMED} more"] if len(names) > MOST_NAMED else []
    return separator.join([*names[:MOST_NAMED], *rest])


def masks_to_score(given: Path, scoring: Scoring, notes: list[str]) -> Dataset:
    dataset = find_masks(given, scoring.include_predicted or None, scoring.label, as_truth=False)
    if not dataset.rows:
        raise UsageError(". ".join([f"found no masks in {given}", *dataset.problems]))
    doubled = [row for row in dataset.rows if len(row.masks) > 1]
    for row in doubled[:MOST_NAMED]:
        dataset.problems.append(f"{row.masks[0]} and {row.masks[1]} are for the same photo; keep one")
    if dataset.problems:
        raise DermsegError("\n  ".join(dataset.problems))
    if dataset.undecided or dataset.unusable:
        notes += dataset.notes
    return dataset


def named_for_tables(row: DatasetRow) -> DatasetRow:
    """A mask that has no photo is listed under the name of its own file."""
    if row.name_is_guess and isinstance(row.mask, Path) and len(row.masks) == 1:
        return replace(row, name=posixpath.join(posixpath.dirname(row.name), row.mask.name))
    return row


def true_masks(scoring: Scoring, predicted: Dataset, notes: list[str]) -> list[DatasetRow]:
    names = [row.name for row in predicted.rows]
    dataset = find_masks(scoring.truth, scoring.include_predicted or None, scoring.label, beside=names)
    if not dataset.rows and len(dataset.problems) == 1 and not dataset.unpaired:
        raise UsageError(dataset.problems[0])
    if dataset.problems and dataset.pairs:
        dataset.problems[-1] += "\nTo score the masks without their photos and tables, give only their folder as TRUTH"
    truths = [named_for_tables(row) for row in dataset.require_sound()]
    notes += [note for note in (*dataset.notes, *dataset.warnings) if note not in notes]
    if all(truth.standing == "predicted" for truth in truths):
        notes.append(f"The masks in {scoring.truth.name} are unreviewed predictions: this is agreement, not accuracy")
    return truths


def matched(
    truths: Sequence[DatasetRow], given: Dataset, missing: str, kind: str, notes: list[str]
) -> dict[str, DatasetRow | None]:
    """The prediction for each true mask that is to be scored. `kind` is what the messages call a prediction."""
    names = [truth.name for truth in truths]
    photos = [truth.image for truth in truths]
    found = match_masks(given.rows, names, photos)
    if found.problems:
        raise DermsegError("\n  ".join(found.problems))
    if not any(found.rows):
        raise DermsegError(
            f"none of the {counted(len(truths), 'true mask')}, such as {names[0]}, has a {kind}, such as "
            f"{given.rows[0].name}. A prediction's name must hold its photo's name. For other names, give as the truth "
            "a CSV with the columns image, for the prediction's name, and mask"
        )
    # A photo that the reader did not decide on, or could not use, is not a missing prediction.
    left_out = match_masks([*given.undecided, *given.unusable], names, photos).rows
    rows = {name: row for name, row, other in zip(names, found.rows, left_out, strict=True) if row or not other}
    absent = [name for name, row in rows.items() if row is None]
    if absent:
        lack = f"{len(absent)} of {len(truths)} true masks have no {kind}"
        if missing == "error":
            raise DermsegError(f"{lack} (see --missing):\n  " + listed(absent, "\n  "))
        notes.append(f"{lack} and {'were skipped' if missing == 'skip' else 'count as empty'}: {listed(absent, ', ')}")
    if found.unmatched:
        notes.append(f"Left out {counted(len(found.unmatched), kind)} with no true mask")
    return {name: row for name, row in rows.items() if row or missing == "empty"}


def read_prediction(row: DatasetRow | None, shape: Size) -> Mask:
    return read_source(row.mask, shape, "its true mask") if row else np.zeros(shape, bool)


def states_its_size(row: DatasetRow) -> bool:
    """YOLO's files do not."""
    return not isinstance(row.mask, Drawing) or bool(row.mask.shape)


def read_both(
    truth: DatasetRow, prediction: DatasetRow | None, checks: MaskChecks, is_own_photo: bool
) -> tuple[Mask, list[Mask]]:
    """The prediction, and each annotator's mask. A photo from --photos is not checked if its size differs."""
    photo_shape, orientation = checks.header(truth)
    shape = photo_shape if is_own_photo else None
    if not shape and not states_its_size(truth):
        if prediction and states_its_size(prediction):
            shape = size_of(read_source(prediction.mask, None))
        else:
            shape = photo_shape
    masks = truth.read_masks(shape)
    predicted = read_prediction(prediction, size_of(masks[0]))
    checked = truth if photo_shape == predicted.shape else replace(truth, image=None)
    checks.look(checked, masks, None, predicted if orientation == 1 else None)
    return predicted, masks


def probabilities_of(row: DatasetRow | None, shape: Sequence[int]) -> Pixels | None:
    """The map that `predict --probabilities` saved with a mask."""
    if not row or not isinstance(row.mask, Path):
        return None
    stem = stem_of(row.mask.name).removesuffix("_segmentation")
    path = row.mask.parent / "probabilities" / f"{stem}_probability.png"
    if not path.is_file():
        return None
    levels = read_raster(path).values
    if levels.shape != shape or levels.dtype != np.uint8:
        raise DermsegError(f"{path}: not the 8-bit grey probabilities of its mask, at that mask's size")
    return levels
