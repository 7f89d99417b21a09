"""What a run chooses from its masks: the clean-up, the class that it outlines, and the score that picks an epoch."""

import logging
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..formats.annotations.class_names import DIAGNOSIS, LESION, may_be_lesion
from ..imaging.arrays import Mask, Size
from ..imaging.outline import clean
from ..networks.weights import ModelFile
from ..scoring.metrics import overlap_scores
from ..scoring.scorecard import MANY_EMPTY
from .data import Item, class_name, example_of, shrunk
from .run_folder import RunFolder

log = logging.getLogger("dermseg")
UNCHANGED = 0.9  # the Jaccard between a mask and its cleaned copy
MOST_CHANGED = 0.15  # of the masks. `solid` changes 6% of PAD-UFES-20's, and under 1% of ISIC-2017's and HAM10000's.
EXPLANATIONS = {
    "solid": "the training masks are one region without holes",
    "largest": "the training masks are one region, and many have holes",
    "none": "many training masks have several regions",
}


def is_changed(mask: Mask, cleanup: str) -> bool:
    cleaned = clean(mask.astype(np.uint8), cleanup) > 0
    return overlap_scores(cleaned, mask)["jaccard"] < UNCHANGED


def fitting_cleanup(items: Sequence[Item], size: Size) -> str:
    """The strongest clean-up that leaves the masks as they are. Empty masks say nothing about that."""
    examples = dict.fromkeys(example_of(item, size) for item in items)
    for cleanup in ("solid", "largest"):
        masks = (shrunk(example)[1] > 127 for example in examples)
        changed = [is_changed(mask, cleanup) for mask in masks if mask.any()]
        if sum(changed) <= MOST_CHANGED * len(changed):
            return cleanup
    return "none"


def choose_cleanup(cleanup: str, items: Sequence[Item], size: Size, run: RunFolder) -> str:
    if cleanup != "auto":
        return cleanup
    stored = run.stored() or {}
    if "cleanup" in stored:  # A run keeps the clean-up that it began with.
        return str(stored["cleanup"])
    cleanup = fitting_cleanup(items, size)
    log.info("Clean-up: %s, because %s", cleanup, EXPLANATIONS[cleanup])
    return cleanup


def needs_pooled_score(items: Sequence[Item], size: Size, run: RunFolder) -> bool:
    """Where many validation masks are empty, the mean Jaccard would favour an epoch that finds nothing."""
    stored = run.stored()
    if stored:
        return "key_metric#val_pooled_jaccard#_target_" in stored
    empty = sum(shrunk(example_of(item, size))[1].max() <= 127 for item in items)
    is_needed = bool(0 < MANY_EMPTY * len(items) <= empty < len(items))
    if is_needed:
        log.info("%d of the %d validation masks are empty, so val_pooled_jaccard picks the epoch", empty, len(items))
    return is_needed


def choose_target(label: Any, cleanup: str, start: ModelFile | None) -> str:
    """What the model outlines: "lesion", or the name of another class."""
    if label is None:
        return start.spec.target if start else "lesion"
    name = class_name(label) or ""
    if name.isdecimal():  # A value in the mask files has no meaning, but a lesion is one solid region.
        return "lesion" if cleanup == "solid" else f"class {name}"
    names_a_lesion = LESION.search(name) or DIAGNOSIS.search(name)
    return "lesion" if names_a_lesion and may_be_lesion(name) else name
