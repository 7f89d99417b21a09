"""What an annotation file says of one photo, and which of its figures are the lesion."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ...errors import DermsegError
from ...imaging.arrays import Mask, Size
from ...imaging.outline import Region
from ...imaging.polygons import union
from ..limits import check_same_size, check_size
from .figures import Figure, Mark

# A figure is left out if its label has only these words: "normal skin" is, but "skin cancer" is not.
OTHER_THINGS = {
    *("background", "ignore", "skin", "normal", "healthy", "hair", "ruler", "scale", "bar", "marker", "ink", "pen"),
    *("air", "gel", "bubble", "artifact", "artefact"),
}
LESION, NO_LESION = re.compile("lesion(?!al)", re.IGNORECASE), re.compile("no[nt]?[-_ ]?lesion", re.IGNORECASE)


@dataclass(frozen=True)
class Drawing:
    file: Path
    name: str  # the photo's, as the file gives it, with "/" between folders; the file's own stem if it gives none
    shape: Size | None  # the photo's, if the file says
    figures: tuple[Figure, ...] = field(repr=False)
    layered: bool = False  # whether background that is drawn over a lesion cuts a hole in it
    predicted: bool = False  # It is an unreviewed prediction, just as `export` wrote it.

    @classmethod
    def of(cls, file: Path, name: str, height: Any, width: Any, figures: Iterable[Figure], **flags: bool) -> "Drawing":
        shape = int(float(height or 0)), int(float(width or 0))
        return cls(file, name.replace("\\", "/"), shape if min(shape) > 0 else None, tuple(figures), **flags)

    def __str__(self) -> str:
        return f"{self.file} ({self.name})"

    def mask(self, shape: Size | None = None, partner: str = "its photo") -> Mask:
        return self.region(shape, partner).mask()

    def region(self, shape: Size | None = None, partner: str = "its photo") -> Region:
        """With `shape`, a drawing that was made on a photo of another shape is an error."""
        try:
            frame = self.shape or shape
            if frame is None:
                raise DermsegError("the file does not give the photo's size, so it needs the photo beside it")
            check_same_size(frame, shape, partner)
            check_size(*frame[::-1])
            return self._draw(frame)
        except DermsegError as error:
            raise DermsegError(f"{self}: {error}") from None

    def _draw(self, shape: Size) -> Region:
        labels = lesion_labels({figure.label for figure in self.figures})
        parts: list[Region] = []
        marks: list[Mark] = []
        for figure in self.figures:
            if figure.label in labels and isinstance(figure, Mark):
                marks.append(figure)
            elif figure.label in labels:
                parts.append(figure.region(shape))
            elif self.layered and parts and "background" in words(figure.label):
                parts = [Region.of(union(parts, shape).mask() & ~figure.region(shape).mask())]
        region = union(parts, shape)
        if parts and not region.patch.size:
            raise DermsegError(f"its outlines cover no pixel of the {shape[1]} x {shape[0]} photo")
        pixels = region.pixels() if marks else region.patch
        if stray := next((mark for mark in marks if not pixels[mark.region(shape).window].any()), None):
            raise DermsegError(f"a lesion has only a {stray.kind}, not an outline; draw it as a polygon or a mask")
        return region


def words(label: str) -> set[str]:
    return {word.removesuffix("s") for word in re.findall(r"[^\W\d_]+", label.casefold())}


def lesion_labels(labels: set[str]) -> set[str]:
    """Those that say "lesion"; or else the photo's one label, which is often a diagnosis."""
    left = {label for label in labels if not (NO_LESION.match(label) or set() < words(label) <= OTHER_THINGS)}
    if named := set(filter(LESION.search, left)):
        return named
    # "mole 1" and "mole 2" are of one kind, but YOLO's classes "0" and "1" are not.
    if len({frozenset(words(label)) or label for label in left}) > 1:
        raise DermsegError(
            f"it holds several labels ({', '.join(sorted(left))}); put 'lesion' in the names of those that "
            "count, or export only their classes"
        )
    return left
