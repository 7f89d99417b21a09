"""The check that every command runs while it reads masks. It finds those that are well formed and still wrong.

Each mask leaves a small `Sketch`. When all are read, `mask_findings` judges the dataset as a whole.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np

from ..errors import DermsegError, Result
from ..formats.annotations import Drawing
from ..formats.photos import Photo, read_photo
from ..formats.picture_formats import read_header
from ..imaging.arrays import Mask, Pixels, Size
from ..storage.checksums import checksum
from .mask_alignment import AMONG_MANY, SIDE, Shade, jaccard, repairs_of, small
from .mask_findings import MaskFindings, Sketch, Suspect, judge_masks
from .passed_checks import digest_of_pair, remembered
from .rows import DatasetRow

LEAST_OVERLAP = 0.25  # Two outlines of one lesion share at least this much of the smaller one.


def sketches_of(row: DatasetRow, masks: Sequence[Mask], photo: Photo | None) -> tuple[Sketch, ...]:
    """Without the photo, the masks are only compared with each other."""
    levels = [small(mask) for mask in masks]
    small_masks = [one > 127 for one in levels]
    shade = Shade(photo) if photo and not row.is_vouched_for else None
    sketches = []
    for at, mask in enumerate(masks):
        own_row = row.by(at) if len(masks) > 1 else row
        sketch = Sketch(share_of(mask, small_masks[at]))
        if len(masks) > 1 and not row.standing and not own_row.is_vouched_for:
            others = np.any(small_masks[:at] + small_masks[at + 1 :], axis=0)
            sketch = sketch._replace(stands_apart=hardly_overlap(small_masks[at], others))
        if photo and shade and not own_row.is_vouched_for:
            sketch = sketch._replace(suspect=suspect_of(own_row, levels[at], sketch.share, photo, shade))
            if photo.checksum is not None and 0 < sketch.share < 1:
                sketch = sketch._replace(digest=digest_of_pair(photo.checksum, mask.shape, levels[at], row.is_lesion))
        sketches.append(sketch)
    return tuple(sketches)


def share_of(mask: Mask, small_mask: Mask) -> float:
    """The small mask is enough, unless it seems empty or full."""
    area = np.count_nonzero(small_mask)
    return float(area / small_mask.size if 0 < area < small_mask.size else np.count_nonzero(mask) / mask.size)


def hardly_overlap(mask: Mask, other: Mask) -> bool:
    return bool((mask & other).sum() < LEAST_OVERLAP * min(mask.sum(), other.sum()))


def suspect_of(row: DatasetRow, levels: Pixels, share: float, photo: Photo, shade: Shade) -> Suspect | None:
    """A mask is suspect if it is empty though the photo has a spot, or if a repair would cover more dark pixels."""
    mask = levels > 127
    if share == 0:
        return Suspect(mask, []) if row.is_lesion and not row.standing and shade.has_spot() else None
    if share == 1:
        return None
    is_square = photo.shape[0] == photo.shape[1]
    darker = shade.darker(mask, repairs_of(levels, is_square, photo.orientation, row.is_lesion))
    return Suspect(mask, darker) if darker else None


def small_photo(path: Path) -> Photo:
    return read_photo(path, (SIDE, SIDE), checksum=True)


def is_confirmed(mask: Mask, prediction: Mask | None) -> bool:
    """Whether a prediction shows that no repair would help the mask. A copy of the mask shows nothing."""
    if prediction is None or prediction.shape != mask.shape:
        return False
    step = max(1, min(mask.shape) // SIDE)
    fit = jaccard(mask[::step, ::step], prediction[::step, ::step])
    if fit < 0.3 or (fit == 1 and np.array_equal(mask, prediction)):
        return False
    if fit > 0.8:
        return True
    outline = small(prediction) > 127
    repairs = repairs_of(small(mask), is_square=mask.shape[0] == mask.shape[1])
    return all(jaccard(repair.mask, outline) < fit + AMONG_MANY.gain for repair in repairs)


class MaskChecks:
    """For commands that read the masks anyway. Call `read` or `look` for each row, in any thread, and then `wrong`."""

    def __init__(self, needs_photos: bool = True) -> None:
        """Without `needs_photos`, a photo that cannot be read raises no error, but adds one to `unread`."""
        self.needs_photos = needs_photos
        self.unread: dict[str, str] = {}  # by the row's name
        self._sketched: list[tuple[DatasetRow, Sequence[Sketch]]] = []

    def header(self, row: DatasetRow) -> tuple[Size | None, int]:
        """The photo's shape and EXIF orientation, if there is a photo."""
        return self._opened(row, read_header) or (None, 1)

    def read(self, row: DatasetRow, photo: Photo | None = None) -> list[Mask]:
        """Each annotator's mask. With the `photo`, at any size, the check costs little."""
        shape = photo.shape if photo else None
        lacks_size = any(isinstance(source, Drawing) and not source.shape for source in row.masks)
        is_only_vouched = row.is_vouched_for and not all(row.stored)  # Nothing else would compare the sizes.
        if not photo and (lacks_size or is_only_vouched):
            shape, _ = self.header(row)
        masks = row.read_masks(shape)
        photo = photo or self._photo_to_check(row, masks)
        if photo and photo.shape != masks[0].shape:
            masks = row.read_masks(photo.shape)  # This raises the error, with the mask's name.
        self._sketch(row, masks, photo)
        return masks

    def look(self, row: DatasetRow, masks: Sequence[Mask], photo: Photo | None, prediction: Mask | None) -> None:
        """For masks that were read already. The photo is decoded only if the `prediction` leaves a doubt."""
        if not photo and not row.is_vouched_for and not all(is_confirmed(mask, prediction) for mask in masks):
            photo = self._photo_to_check(row, masks)
        self._sketch(row, masks, photo)

    def judged(self) -> MaskFindings:
        return judge_masks(sorted(self._sketched, key=lambda entry: entry[0].name))

    def wrong(self) -> dict[str, str]:
        """The error of each row that has one, by the row's name."""
        return self.judged().wrong

    def _sketch(self, row: DatasetRow, masks: Sequence[Mask], photo: Photo | None) -> None:
        if photo or len(masks) > 1:
            self._sketched.append((row, sketches_of(row, masks, photo)))
        else:  # The share only needs to say whether the mask is empty.
            self._sketched.append((row, [Sketch(0.5 if masks[0].any() else 0)]))

    def _photo_to_check(self, row: DatasetRow, masks: Sequence[Mask]) -> Photo | None:
        if row.is_vouched_for or self._have_passed(row, masks):
            return None
        return self._opened(row, small_photo)

    @cached_property
    def _passed(self) -> set[bytes]:
        return remembered()

    def _have_passed(self, row: DatasetRow, masks: Sequence[Mask]) -> bool:
        """Whether an earlier command found that these very masks fit this very photo."""
        try:
            photo_checksum = checksum(row.image) if row.image and self._passed else None
        except OSError:  # Reading the photo gives the error.
            return False
        if photo_checksum is None:
            return False
        digests = (digest_of_pair(photo_checksum, mask.shape, small(mask), row.is_lesion) for mask in masks)
        return self._passed.issuperset(digests)

    def _opened(self, row: DatasetRow, read: Callable[[Path], Result]) -> Result | None:
        try:
            return read(row.image) if row.image and row.name not in self.unread else None
        except DermsegError as error:
            if self.needs_photos:
                raise
            self.unread[row.name] = str(error)
            return None
