"""How many of a photo's true lesions were found, for photos that show many."""

import numpy as np

from ..imaging.lesion_list import LesionList, box_of, boxes_near
from ..imaging.mask_windows import shared_area

# Low, because this asks whether a lesion was found. The other scores say how well it was outlined.
LEAST_JACCARD = 0.1
LESION_COUNTS = ("true_lesions", "predicted_lesions", "found_lesions")


def found_count(predicted: LesionList, truth: LesionList) -> int:
    """Each lesion has at most one partner. The pairs that overlap best are taken first."""
    boxes = np.array([box_of(lesion.region) for lesion in predicted], int).reshape(-1, 4)
    overlaps = []
    for true in truth:
        for index in boxes_near(boxes, true.region):
            ours = predicted.lesions[index]
            shared = shared_area(ours.region, true.region)
            jaccard = shared / (ours.region.area + true.region.area - shared)
            if jaccard >= LEAST_JACCARD:
                overlaps.append((jaccard, true.number, ours.number))
    found = set()
    used = set()
    for _, true_number, our_number in sorted(overlaps, reverse=True):
        if true_number not in found and our_number not in used:
            found.add(true_number)
            used.add(our_number)
    return len(found)


def lesion_counts(predicted: LesionList, truth: LesionList) -> dict[str, int]:
    return dict(zip(LESION_COUNTS, (len(truth), len(predicted), found_count(predicted, truth)), strict=True))
