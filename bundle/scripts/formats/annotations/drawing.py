"""What an annotation file says about one photo."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ...errors import DermsegError
from ...imaging.arrays import Mask, Size
from ...imaging.outline import Region
from ...imaging.polygons import union
from ..limits import MOST_DRAWN_PIXELS, check_same_size, check_size
from .class_names import lesion_classes, words
from .shapes import Figure, Mark


@dataclass(frozen=True)
class Drawing:
    file: Path
    name: str  # the photo's, as the file gives it, with "/" between folders; the file's own stem if it gives none
    shape: Size | None  # the photo's, if the file says
    figures: tuple[Figure, ...] = field(repr=False)
    layered: bool = False  # whether background that is drawn over a lesion cuts a hole in it
    predicted: bool = False  # It is a model's prediction that nobody has reviewed.
    annotator: str = ""
    subset: str = ""  # the part of the dataset that the file puts it in, which may be a split
    declared: frozenset[str] = frozenset()  # the classes that the file lists, whether drawn or not
    chosen: frozenset[str] | None = None  # the dataset's classes that count as the lesion

    @classmethod
    def of(cls, file: Path, name: str, height: Any, width: Any, figures: Iterable[Figure], **rest: Any) -> "Drawing":
        shape = int(float(height or 0)), int(float(width or 0))
        return cls(file, name.replace("\\", "/"), shape if min(shape) > 0 else None, tuple(figures), **rest)

    def __str__(self) -> str:
        return f"{self.file} ({self.name})"

    @property
    def labels(self) -> frozenset[str]:
        """The classes that are drawn on this photo."""
        return frozenset(figure.label for figure in self.figures)

    @property
    def classes(self) -> frozenset[str]:
        return self.declared | self.labels

    @property
    def lacks_its_class(self) -> bool:
        """Whether it has an outline without a class, and none of the chosen classes."""
        has_unnamed = any(not one.label and not isinstance(one, Mark) for one in self.figures)
        return has_unnamed and self.chosen is not None and self.labels.isdisjoint(self.chosen)

    def with_names(self, names: Mapping[str, str]) -> "Drawing":
        """For YOLO, whose files have only the numbers of the classes."""
        figures = tuple(replace(figure, label=names.get(figure.label, figure.label)) for figure in self.figures)
        return replace(self, figures=figures, declared=self.declared | frozenset(names.values()))

    def choosing(self, classes: frozenset[str]) -> "Drawing":
        return replace(self, chosen=classes)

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
        chosen = lesion_classes(self.classes, drawn=[self.labels]) if self.chosen is None else self.chosen
        figures = [one for one in self.figures if one.label in chosen or self._cuts_a_hole(one)]
        marks = [figure for figure in figures if isinstance(figure, Mark) and figure.label in chosen]
        outlines = [figure for figure in figures if not isinstance(figure, Mark)]
        if sum(figure.cost(shape) for figure in [*outlines, *marks]) > MOST_DRAWN_PIXELS:
            raise DermsegError(
                f"its {len(figures)} figures are too large or too intricate; together they may cover no more than "
                f"the limit of {MOST_DRAWN_PIXELS // 10**6} megapixels"
            )
        parts = [(figure.region(shape), figure.label in chosen) for figure in outlines]
        region = union([part for part, is_lesion in parts if is_lesion], shape)
        if not all(is_lesion for _, is_lesion in parts):
            pixels = region.pixels()
            for part, is_lesion in parts:
                pixels[part.window][part.patch != 0] = 255 * is_lesion
            region = Region.around(pixels, 0, 0, shape)
        if any(is_lesion for _, is_lesion in parts) and not region.patch.size:
            raise DermsegError(f"its outlines cover no pixel of the {shape[1]} x {shape[0]} photo")
        pixels = region.pixels() if marks else region.patch
        for mark in marks:
            if not pixels[mark.window(shape)].any():
                raise DermsegError(f"a lesion has only a {mark.kind}, not an outline; draw it as a polygon or a mask")
        return region

    def _cuts_a_hole(self, figure: Figure) -> bool:
        return self.layered and "background" in words(figure.label)
