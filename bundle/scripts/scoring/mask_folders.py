"""Scores a folder of predicted masks against true ones."""

import posixpath
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ..datasets.find_dataset import find_masks
from ..datasets.mask_checks import MaskChecks
from ..datasets.row_matching import match_masks
from ..datasets.rows import Dataset, DatasetRow, majority, read_source
from ..errors import DermsegError, UsageError, attempting
from ..formats.annotations import Drawing
from ..formats.picture_formats import read_raster, stem_of
from ..imaging.arrays import Mask, Pixels, Size
from ..parallel import in_order, with_progress
from .added_columns import with_photos, with_table_cells
from .gallery import small_photo
from .photo_scores import Assessment, assess, assess_fully, by_annotator, scores_of
from .scorecard import Scorecard, check_columns

MOST_NAMED = 20


@dataclass(frozen=True)
class Scoring:
    predicted: Path
    truth: Path
    baseline: Path | None = None
    table: Path | None = None  # of classes, groups and the columns of `by`
    by: Sequence[str] = ()
    photos: Path | None = None
    missing: str = "error"  # a true mask with no prediction is an error, an empty prediction, or to skip
    label: str | None = None
    include_predicted: bool = False  # Score the unreviewed masks of a partly reviewed folder too.


def listed(names: Sequence[str], separator: str) -> str:
    rest = [f"and {len(names) - MOST_NAMED} more"] if len(names) > MOST_NAMED else []
    return separator.join([*names[:MOST_NAMED], *rest])


def masks_to_score(given: Path, scoring: Scoring, notes: list[str]) -> Dataset:
    dataset = find_masks(given, scoring.include_predicted or None, scoring.label, as_truth=False)
    if not dataset.rows:
        raise UsageError(". ".join([f"found no masks in {given}", *dataset.problems]))
    dataset.problems += [
        f"{row.masks[0]} and {row.masks[1]} are for the same photo; keep one" for row in dataset.rows if row.masks[1:]
    ][:MOST_NAMED]
    if dataset.problems:
        raise DermsegError("\n  ".join(dataset.problems))
    if dataset.undecided or dataset.unusable:
        notes += dataset.notes
    return dataset


def true_masks(scoring: Scoring, predicted: Dataset, notes: list[str]) -> list[DatasetRow]:
    names = [row.name for row in predicted.rows]
    dataset = find_masks(scoring.truth, scoring.include_predicted or None, scoring.label, beside=names)
    if not dataset.rows and len(dataset.problems) == 1 and not dataset.loose:
        raise UsageError(dataset.problems[0])
    if dataset.problems and dataset.pairs:
        dataset.problems[-1] += "\nTo score the masks without their photos and tables, give only their folder as TRUTH"
    truths = [  # The tables name a mask that has no photo by its own file.
        replace(row, name=posixpath.join(posixpath.dirname(row.name), row.mask.name))
        if row.name_is_guess and isinstance(row.mask, Path) and not row.masks[1:]
        else row
        for row in dataset.require_sound()
    ]
    notes += [note for note in (*dataset.notes, *dataset.warnings) if note not in notes]
    if all(truth.standing == "predicted" for truth in truths):
        notes.append(f"The masks in {scoring.truth.name} are unreviewed predictions: this is agreement, not accuracy")
    return truths


def matched(
    truths: Sequence[DatasetRow], given: Dataset, missing: str, kind: str, notes: list[str]
) -> dict[str, DatasetRow | None]:
    """The prediction for each true mask that is to be scored. `kind` is what the messages call a prediction."""
    names, photos = [truth.name for truth in truths], [truth.image for truth in truths]
    found = match_masks(given.rows, names, photos)
    if found.problems:
        raise DermsegError("\n  ".join(found.problems))
    if not any(found.rows):
        raise DermsegError(
            f"none of the {len(truths)} true masks, such as {names[0]}, has a {kind}, such as {given.rows[0].name}. "
            "A prediction's name must hold its photo's name. For other names, give as the truth a CSV with the "
            "columns image, for the prediction's name, and mask"
        )
    # A photo that the reader did not decide on, or could not use, is not a missing prediction.
    left_out = match_masks([*given.undecided, *given.unusable], names, photos).rows
    rows = {name: row for name, row, other in zip(names, found.rows, left_out, strict=True) if row or not other}
    if absent := [name for name, row in rows.items() if row is None]:
        lack = f"{len(absent)} of {len(truths)} true masks have no {kind}"
        if missing == "error":
            raise DermsegError(f"{lack} (see --missing):\n  " + listed(absent, "\n  "))
        notes.append(f"{lack} and {'were skipped' if missing == 'skip' else 'count as empty'}: {listed(absent, ', ')}")
    if found.unmatched:
        notes.append(f"{len(found.unmatched)} {kind}s have no true mask and were not scored")
    return {name: row for name, row in rows.items() if row or missing == "empty"}


def with_breakdowns(
    truths: Sequence[DatasetRow], table: Path | None, by: Sequence[str], notes: list[str]
) -> list[DatasetRow]:
    """With what the user's table says of each. Adds notes on what a reader should know of them."""
    found = with_table_cells(truths, table, notes)
    if table and not by and not any(truth.diagnosis or truth.group for truth in found):
        raise DermsegError(f"{table}: found no column of classes or groups; --by COLUMN takes any other")
    if accepted := sum(truth.standing == "accepted" for truth in found):
        notes.append(f"{accepted} true masks are a model's own, accepted unchanged; they flatter that model")
    check_columns(by, found)
    return found


def read_prediction(row: DatasetRow | None, shape: Size) -> Mask:
    return read_source(row.mask, shape, "its true mask") if row else np.zeros(shape, bool)


def read_both(
    truth: DatasetRow, prediction: DatasetRow | None, checks: MaskChecks, is_own_photo: bool
) -> tuple[Mask, list[Mask]]:
    """The prediction, and each annotator's mask. A photo from --photos is not checked if its size differs."""
    photo_shape, orientation = checks.header(truth)
    shape = photo_shape if is_own_photo else None
    if not shape and isinstance(truth.mask, Drawing) and not truth.mask.shape:  # YOLO's files do not state the size.
        if prediction and (not isinstance(prediction.mask, Drawing) or prediction.mask.shape):
            height, width = read_source(prediction.mask, None).shape
            shape = height, width
        shape = shape or photo_shape
    masks = truth.read_masks(shape)
    predicted = read_prediction(prediction, (len(masks[0]), len(masks[0].T)))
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


def score_folders(scoring: Scoring, fully: bool = False) -> Scorecard:
    """`fully` adds HD95, the bands of size and contrast, the ROC curves and the pictures."""
    notes: list[str] = []
    predictions = masks_to_score(scoring.predicted, scoring, notes)
    truths, checks = true_masks(scoring, predictions, notes), MaskChecks(needs_photos=False)
    matches, others = matched(truths, predictions, scoring.missing, "prediction", notes), {}
    if scoring.baseline:
        baseline = masks_to_score(scoring.baseline, scoring, notes)
        others = matched(truths, baseline, scoring.missing, "baseline prediction", notes)
    own_photos = {truth.image for truth in truths}
    truths = [truth for truth in truths if truth.name in matches and (truth.name in others or not scoring.baseline)]
    if not truths:
        raise DermsegError(f"{scoring.predicted} and {scoring.baseline} have no photo in common")
    truths = with_breakdowns(truths, scoring.table, scoring.by, notes)
    truths = with_photos(truths, scoring.photos, notes)

    def assessed(truth: DatasetRow) -> Assessment:
        match = matches[truth.name]
        predicted, masks = read_both(truth, match, checks, truth.image in own_photos)
        true, drawn = majority(masks), by_annotator(truth, masks)
        if fully:
            photo = small_photo(truth.image)
            assessment = assess_fully(predicted, true, drawn, photo, probabilities_of(match, true.shape))
        else:
            assessment = assess(predicted, true, drawn)
        if scoring.baseline:
            assessment.baseline = scores_of(read_prediction(others[truth.name], (len(true), len(true.T))), true, fully)
        return assessment

    card, errors = Scorecard(scoring.by, notes), []
    results = with_progress(in_order(attempting(assessed), truths), len(truths), "scoring")
    for truth, result in zip(truths, results, strict=True):
        if isinstance(result, DermsegError):
            errors.append(str(result))
        else:
            card.add(truth, result)
    judged = checks.judged()
    if count := len(errors) + len(judged.wrong):
        raise DermsegError("\n  ".join([f"{count} of {len(truths)} photos cannot be scored:", *errors, *judged.errors]))
    card.notes += [*judged.notes, *judged.warnings]
    card.errors = [checks.unread[t.name] for t in truths if t.name in checks.unread and t.image in own_photos]
    return card
