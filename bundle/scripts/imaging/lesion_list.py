"""The lesions of one photo: a stored list, in which each has a number, a source and its own confidence."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, TypeAlias

import numpy as np

from ..errors import DermsegError, UsageError
from .arrays import Size
from .mask_windows import apart_from, first_pixel, pieces_of, shared_area, touch, without
from .outline import Region
from .outline_bending import distance_to
from .polygons import union

LesionSource: TypeAlias = Literal["model", "given", "pointed", "corrected", "drawn"]

# A speck is small beside the largest region, and also small in the photo.
SPECK_SHARE = 0.01  # of the largest region's area
SPECK_SIDE = 0.008  # of the photo's longer side
FEWEST_PIXELS = 16  # Any smaller region is a speck, unless it is the largest.


@dataclass(frozen=True, eq=False)
class NumberedLesion:
    number: int
    region: Region  # one piece, unless an eraser cut it
    source: LesionSource
    confidence: float | None = None


@dataclass(frozen=True, eq=False)
class LesionList:
    """No two lesions touch, and none touches a speck. So the mask and `to_records` together hold the whole list."""

    lesions: tuple[NumberedLesion, ...]  # in the order of their numbers
    specks: Region  # the pixels of the mask that belong to no lesion
    last_number: int  # the highest number ever given, so that a removed lesion's number is not used again

    @classmethod
    def empty(cls, shape: Size) -> "LesionList":
        return cls((), union([], shape), 0)

    @classmethod
    def from_mask(cls, mask: Region, source: LesionSource, confidence: float | None = None) -> "LesionList":
        """Sorts the regions of a model's or an outside mask into lesions, largest first, and specks.

        This is the only place where size decides what is a lesion. In a mask that a person drew in another program,
        only a slip of the brush is a speck.
        """
        pieces = sorted(pieces_of(mask), key=lambda piece: piece.area, reverse=True)
        if not pieces:
            return cls.empty(mask.shape)
        never_a_speck = (SPECK_SIDE * max(mask.shape)) ** 2
        least_area = max(FEWEST_PIXELS, min(SPECK_SHARE * pieces[0].area, never_a_speck))
        if source == "drawn":
            least_area = FEWEST_PIXELS
        count = max(1, sum(piece.area >= least_area for piece in pieces))
        lesions = (NumberedLesion(index + 1, piece, source, confidence) for index, piece in enumerate(pieces[:count]))
        return cls(tuple(lesions), union(pieces[count:], mask.shape), count)

    @classmethod
    def from_regions(
        cls, shape: Size, regions: Sequence[tuple[Region, float | None]], source: LesionSource
    ) -> "LesionList":
        """Numbers regions, each given with its confidence, in their order.

        A region that touches an earlier one is cut back, and is left out if nothing remains of it.
        """
        lesions: list[NumberedLesion] = []
        boxes = np.zeros((len(regions), 4), int)
        for region, confidence in regions:
            neighbours = [lesions[index].region for index in boxes_near(boxes[: len(lesions)], region)]
            if neighbours:
                pieces = pieces_of(apart_from(region, union(neighbours, shape)))
                region = max(pieces, key=lambda piece: piece.area, default=union([], shape))
            if region.patch.size:
                boxes[len(lesions)] = box_of(region)
                lesions.append(NumberedLesion(len(lesions) + 1, region, source, confidence))
        return cls(tuple(lesions), union([], shape), len(lesions))

    @classmethod
    def from_records(cls, mask: Region, records: Iterable[Mapping[str, Any]], last_number: int = 0) -> "LesionList":
        """The list that gave this mask and these records. The regions that no record names are its specks."""
        pieces = {first_pixel(piece): piece for piece in pieces_of(mask)}
        lesions = []
        for record in sorted(records, key=lambda record: record["number"]):
            own = [pieces.pop((x, y)) for x, y in record["pixels"] if (x, y) in pieces]
            if not own or len(own) < len(record["pixels"]):
                raise DermsegError(f"lesion {record['number']} is listed, but the mask does not have it")
            region = union(own, mask.shape)
            lesions.append(NumberedLesion(record["number"], region, record["source"], record["confidence"]))
        last_number = max([last_number, *(lesion.number for lesion in lesions)])
        return cls(tuple(lesions), union(pieces.values(), mask.shape), last_number)

    def to_records(self) -> list[dict[str, Any]]:
        """Plain values. `pixels` finds a lesion in the mask again: it has the first pixel of each of its pieces."""
        return [
            {
                "number": lesion.number,
                "source": lesion.source,
                "confidence": lesion.confidence,
                "pixels": [list(first_pixel(piece)) for piece in pieces_of(lesion.region)],
            }
            for lesion in self
        ]

    def __iter__(self) -> Iterator[NumberedLesion]:
        return iter(self.lesions)

    def __len__(self) -> int:
        return len(self.lesions)

    def __getstate__(self) -> dict[str, Any]:
        # The cached masks can be as large as the photo.
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    @property
    def shape(self) -> Size:
        return self.specks.shape

    @cached_property
    def without_specks(self) -> Region:
        return union([lesion.region for lesion in self], self.shape)

    @cached_property
    def region(self) -> Region:
        """The whole mask, with its specks."""
        return union([self.without_specks, self.specks], self.shape)

    @cached_property
    def _boxes(self) -> Any:
        return np.array([box_of(lesion.region) for lesion in self], int).reshape(-1, 4)

    def get(self, number: int) -> NumberedLesion:
        for lesion in self:
            if lesion.number == number:
                return lesion
        raise UsageError(f"the photo has no lesion {number}")

    def nearest(self, x: float, y: float) -> NumberedLesion | None:
        return min(self, key=lambda lesion: distance_to(lesion.region, x, y), default=None)

    def touching(self, region: Region) -> list[NumberedLesion]:
        """The lesions that the region overlaps or lies right beside."""
        near = (self.lesions[index] for index in boxes_near(self._boxes, region))
        return [lesion for lesion in near if touch(lesion.region, region)]

    def only(self, lesion: NumberedLesion) -> "LesionList":
        return LesionList((lesion,), union([], self.shape), self.last_number)

    def without(self, *numbers: int) -> "LesionList":
        return replace(self, lesions=tuple(lesion for lesion in self if lesion.number not in numbers))

    def specks_touching(self, region: Region) -> Region:
        if not touch(region, self.specks):
            return union([], self.shape)
        return union([speck for speck in pieces_of(self.specks) if touch(speck, region)], self.shape)

    def without_specks_touching(self, region: Region) -> "LesionList":
        return replace(self, specks=without(self.specks, self.specks_touching(region)))

    def with_lesion(self, lesion: NumberedLesion) -> "LesionList":
        """Adds the lesion, or replaces the one of its number. Any lesion or speck that it touches becomes part of it.

        An empty region removes the lesion.
        """
        rest = self.without(lesion.number)
        if lesion.region.patch.size == 0:
            return rest
        joined = rest.touching(lesion.region)
        specks = rest.specks_touching(lesion.region)
        region = union([lesion.region, specks, *(other.region for other in joined)], self.shape)
        lesions = [*(other for other in rest if other not in joined), replace(lesion, region=region)]
        lesions.sort(key=lambda one: one.number)
        return LesionList(tuple(lesions), without(self.specks, specks), max(self.last_number, lesion.number))

    def numbered_like(self, earlier: "LesionList") -> "LesionList":
        """This list, as the next version of a photo's earlier list.

        A region that overlaps an earlier lesion takes its number, and is a lesion however small it is. If its pixels
        are the same, it also keeps its source and confidence. The other lesions get numbers that were never used.
        """
        if earlier.shape != self.shape:
            return self
        regions = [*(lesion.region for lesion in self), *pieces_of(self.specks)]
        boxes = np.array([box_of(region) for region in regions], int).reshape(-1, 4)
        free = set(range(len(regions)))
        lesions = []
        overlaps = []
        for old in earlier:
            shared = {index: shared_area(regions[index], old.region) for index in boxes_near(boxes, old.region)}
            under = [index for index, area in shared.items() if area]
            if union([regions[index] for index in under], self.shape).same_as(old.region):
                lesions.append(old)
                free -= set(under)
            else:
                overlaps += [(shared[index], old.number, index) for index in under]

        source = self.lesions[0].source if self.lesions else "given"
        numbers: dict[int, int] = {}  # by index of the region
        for _, number, index in sorted(overlaps, key=lambda overlap: overlap[0], reverse=True):
            if index in free and number not in numbers.values():
                numbers[index] = number
                free.remove(index)
        new = sorted(index for index in free if index < len(self))
        numbers |= {index: earlier.last_number + 1 + count for count, index in enumerate(new)}
        for index, number in numbers.items():
            confidence = self.lesions[index].confidence if index < len(self) else None
            lesions.append(NumberedLesion(number, regions[index], source, confidence))

        specks = union([regions[index] for index in free if index >= len(self)], self.shape)
        lesions.sort(key=lambda lesion: lesion.number)
        return LesionList(tuple(lesions), specks, earlier.last_number + len(new))


def box_of(region: Region) -> tuple[int, int, int, int]:
    rows, columns = region.window
    return rows.start, columns.start, rows.stop, columns.stop


def boxes_near(boxes: Any, region: Region) -> list[int]:
    """The indices of the boxes that overlap or touch the region's box. With 1,000 lesions, a loop would be too slow."""
    top, left, bottom, right = box_of(region)
    is_near = (boxes[:, 0] <= bottom) & (boxes[:, 1] <= right) & (boxes[:, 2] >= top) & (boxes[:, 3] >= left)
    return [int(index) for index in np.flatnonzero(is_near)]
