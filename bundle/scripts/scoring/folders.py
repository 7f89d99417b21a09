"""Scores a folder of predicted masks against a folder of true ones."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from ..datasets.classes import read_classes
from ..datasets.listing import Picture, list_pictures, mask_key, photo_key
from ..errors import DermsegError, UsageError
from ..formats.masks import read_mask
from ..formats.opening import opened, stem_of
from ..formats.photos import read_photo
from ..imaging.arrays import Pixels, Size
from ..parallel import in_order, with_progress
from ..storage.journal import SUBFOLDERS
from .gallery import THUMBNAIL_SOURCE
from .scorecard import Assessment, Scorecard, assess, assess_fully


def by_key(pictures: list[Picture], keys: list[str]) -> dict[str, Picture]:
    found = defaultdict(list)
    for picture, key in zip(pictures, keys, strict=True):
        found[key].append(picture)
    for namesakes in found.values():
        if len(namesakes) > 1:
            raise DermsegError(f"{namesakes[0].path} and {namesakes[1].path} are for the same photo; keep one")
    return {key: namesakes[0] for key, namesakes in found.items()}


def find_masks(folder: Path) -> dict[str, Picture]:
    """Every picture but the photos that lie beside their masks, and our overlays and the like."""
    pictures = [p for p in list_pictures(folder, skip_own=False) if not set(p.folders) & set(SUBFOLDERS)]
    named = {picture.key for picture in pictures if picture.is_mask}
    masks = [picture for picture in pictures if picture.is_mask or picture.key not in named]
    if not masks:
        raise UsageError(f"found no masks in {folder}")
    return by_key(masks, [mask.key if mask.is_mask else mask_key(mask.name) for mask in masks])


def score_folders(
    predicted_dir: Path,
    truth_dir: Path,
    classes: Path | None = None,
    missing: str = "error",
    report: bool = False,
    photos_dir: Path | None = None,
) -> Scorecard:
    """`missing` says what a true mask with no prediction is: an error, an empty prediction, or skipped."""
    predictions, truths = find_masks(predicted_dir), find_masks(truth_dir)
    # The mask of "arm_lesion.jpg" may be "arm_lesion.png", where the ending is part of the name.
    truths = {
        photo_key(t.name) if photo_key(t.name) in predictions and key not in predictions else key: t
        for key, t in truths.items()
    }
    diagnoses = read_classes(classes) if classes else {}
    photos = {p.key: p for p in list_pictures(photos_dir or truth_dir) if not p.is_mask} if report else {}
    card = Scorecard()

    if absent := [truth.relative for key, truth in truths.items() if key not in predictions]:
        listed = f"{len(absent)} of {len(truths)} true masks have no prediction"
        if missing == "error" or (missing == "skip" and len(absent) == len(truths)):
            raise DermsegError("\n  ".join([f"{listed} (see --missing):", *absent]))
        card.notes.append(
            f"{listed} and {'were skipped' if missing == 'skip' else 'count as empty'}: {', '.join(absent)}"
        )
    if unmatched := len(predictions.keys() - truths.keys()):
        card.notes.append(f"{unmatched} predictions have no true mask and were not scored")
    keys = [key for key in truths if key in predictions or missing == "empty"]
    if classes and (unlisted := sum(key not in diagnoses for key in keys)):
        if unlisted == len(keys):
            raise DermsegError(f"{classes}: names none of these photos")
        card.notes.append(f"{unlisted} photos are not in {classes.name}; their class is 'unknown'")

    def attempt(key: str) -> Assessment | str:
        try:
            truth = read_mask(truths[key].path)
            shape, prediction = (truth.shape[0], truth.shape[1]), predictions.get(key)
            predicted = read_mask(prediction.path, shape, "its true mask") if prediction else truth & False
            if not report:
                return assess(truths[key].name, diagnoses.get(key), predicted, truth)
            picture = photos.get(key)
            photo = read_photo(picture.path, THUMBNAIL_SOURCE) if picture and picture != truths[key] else None
            levels = probabilities_of(prediction, shape) if prediction else None
            return assess_fully(truths[key].name, diagnoses.get(key), predicted, truth, photo, levels)
        except DermsegError as error:
            return str(error)

    errors = []
    for result in with_progress(in_order(attempt, keys), len(keys), "scoring"):
        if isinstance(result, str):
            errors.append(result)
        else:
            card.add(result)
    if errors:
        raise DermsegError("\n  ".join([f"{len(errors)} of {len(keys)} photos cannot be scored:", *errors]))
    return card


def probabilities_of(mask: Picture, shape: Size) -> Pixels | None:
    """The map that `predict --probabilities` saved with a mask."""
    path = mask.path.parent / "probabilities" / f"{stem_of(mask.name).removesuffix('_segmentation')}_probability.png"
    if not path.is_file():
        return None
    with opened(path) as image:
        if image.size[::-1] != shape:
            raise DermsegError("the probabilities are not the size of their mask")
        return np.asarray(image.convert("L"))
