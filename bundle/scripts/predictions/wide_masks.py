"""Whether masks are of wide photos, which show many lesions and are also scored lesion by lesion."""

import math
from collections.abc import Sequence
from contextlib import suppress

from ..datasets.rows import DatasetRow
from ..errors import DermsegError
from ..imaging.arrays import Mask
from ..imaging.lesion_list import LesionList
from ..imaging.outline import Region
from ..scoring.metrics import size_of
from .measuring import lesions_in

SAMPLED, MANY_LESIONS = 9, 3  # Photos are wide if most of a sample of their true masks have this many lesions.


def lesions_of(row: DatasetRow | None, mask: Mask) -> LesionList:
    return lesions_in(row, Region.of(mask)) if row else LesionList.empty(size_of(mask))


def is_from_wide_folder(rows: Sequence[DatasetRow]) -> bool:
    """Whether `--wide` made any of the masks, or their first versions."""
    cases = (stored.case for row in rows for stored in row.stored if stored)
    return any(outline.method.wide for case in cases for outline in case.outlines)


def shows_many_lesions(truths: Sequence[DatasetRow]) -> bool:
    """For masks from other programs. Counting the lesions of every close-up would slow a plain `score` down."""
    sample = truths[:: math.ceil(len(truths) / SAMPLED)]
    with_many = 0
    for row in sample:
        with suppress(DermsegError):  # It is reported when the mask is scored.
            with_many += len(lesions_of(row, row.read_mask())) >= MANY_LESIONS
    return 2 * with_many > len(sample)
