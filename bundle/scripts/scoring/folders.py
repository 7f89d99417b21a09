"""Scores a folder of predicted masks against true ones."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ..datasets.fit import refuse_inverted
from ..datasets.matching import Match, match_masks, photos_for
from ..datasets.metadata import with_table
from ..datasets.truth import Truth, majority
from ..errors import DermsegError, UsageError, attempting
from ..formats.opening import read_raster, stem_of
from ..formats.photos import read_photo
from ..imaging.arrays import Pixels
from ..parallel import in_order, with_progress
from .assessment import Assessment, assess, assess_fully, by_annotator, scores_of
from .gallery import THUMBNAIL_SOURCE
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


def listed(names: Sequence[str], separator: str) -> str:
    rest = [f"and {len(names) - MOST_NAMED} more"] if len(names) > MOST_NAMED else []
    return separator.join([*names[:MOST_NAMED], *rest])


def matched(folder: Path, scoring: Scoring, kind: str, notes: list[str]) -> dict[str, Match]:
    """By the truth's name. `kind` is what the messages call a mask in `folder`."""
    matching = match_masks(folder, scoring.truth)
    matches, missing = matching.matches, scoring.missing
    notes += [note for note in matching.notes if note not in notes]
    if absent := [match.truth.name for match in matches if match.predicted is None]:
        lack = f"{len(absent)} of {len(matches)} true masks have no {kind}"
        if missing == "error" or (missing == "skip" and len(absent) == len(matches)):
            raise DermsegError(f"{lack} (see --missing):\n  " + listed(absent, "\n  "))
        notes.append(f"{lack} and {'were skipped' if missing == 'skip' else 'count as empty'}: {listed(absent, ', ')}")
    if matching.unmatched:
        notes.append(f"{matching.unmatched} {kind}s have no true mask and were not scored")
    return {match.truth.name: match for match in matches if match.predicted is not None or missing == "empty"}


def with_breakdowns(truths: Sequence[Truth], table: Path | None, by: Sequence[str], notes: list[str]) -> list[Truth]:
    """With what the user's table says of each. Adds notes on what a reader should know of them."""
    found = list(with_table(truths, table)) if table else list(truths)
    if table and not by and not any(truth.diagnosis or truth.group for truth in found):
        raise DermsegError(f"{table}: found no column of classes or groups; --by COLUMN takes any other")
    if table and (unlisted := sum(before is after for before, after in zip(truths, found, strict=True))):
        notes.append(f"{unlisted} photos are not in {table.name}")
    if accepted := sum(truth.standing == "accepted" for truth in found):
        notes.append(f"{accepted} true masks are a model's own, accepted unchanged; they flatter that model")
    check_columns(by, found)
    return found


described = with_breakdowns


def with_photos(truths: list[Truth], folder: Path, notes: list[str]) -> list[Truth]:
    photos = photos_for([truth.name for truth in truths], folder)
    if not any(photos):
        raise UsageError(f"--photos: {folder} holds the photo of none of the {len(truths)} true masks")
    if not all(photos):
        notes.append(f"{photos.count(None)} of {len(truths)} photos are not among --photos")
    return [replace(truth, image=photo or truth.image) for truth, photo in zip(truths, photos, strict=True)]


def probabilities_of(match: Match, shape: Sequence[int]) -> Pixels | None:
    """The map that `predict --probabilities` saved with a mask."""
    if not isinstance(match.predicted, Path):
        return None
    stem = stem_of(match.predicted.name).removesuffix("_segmentation")
    path = match.predicted.parent / "probabilities" / f"{stem}_probability.png"
    if not path.is_file():
        return None
    levels = read_raster(path).values
    if levels.shape != shape or levels.dtype != np.uint8:
        raise DermsegError(f"{path}: not the 8-bit grey probabilities of its mask, at that mask's size")
    return levels


def score_folders(scoring: Scoring, fully: bool = False) -> Scorecard:
    """`fully` adds HD95, the bands of size and contrast, the ROC curves and the pictures."""
    notes: list[str] = []
    matches = matched(scoring.predicted, scoring, "prediction", notes)
    others = matched(scoring.baseline, scoring, "baseline prediction", notes) if scoring.baseline else {}
    truths = [match.truth for name, match in matches.items() if name in others or not scoring.baseline]
    if not truths:
        raise DermsegError(f"{scoring.predicted} and {scoring.baseline} have no photo in common")
    truths = with_breakdowns(truths, scoring.table, scoring.by, notes)
    if scoring.photos:
        truths = with_photos(truths, scoring.photos, notes)

    def assessed(truth: Truth) -> Assessment:
        match = matches[truth.name]
        predicted, masks = match.read()
        refuse_inverted(truth, masks)
        true, drawn = majority(masks), by_annotator(truth, masks)
        if fully:
            photo = read_photo(truth.image, THUMBNAIL_SOURCE) if truth.image else None
            assessment = assess_fully(predicted, true, drawn, photo, probabilities_of(match, true.shape))
        else:
            assessment = assess(predicted, true, drawn)
        if scoring.baseline:
            assessment.baseline = scores_of(others[truth.name].read()[0], true, fully)
        return assessment

    card, errors = Scorecard(scoring.by, notes), []
    results = with_progress(in_order(attempting(assessed), truths), len(truths), "scoring")
    for truth, result in zip(truths, results, strict=True):
        if isinstance(result, DermsegError):
            errors.append(str(result))
        else:
            card.add(truth, result)
    if errors:
        raise DermsegError("\n  ".join([f"{len(errors)} of {len(truths)} photos cannot be scored:", *errors]))
    return card
