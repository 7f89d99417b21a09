"""What the page may send. static/types.js describes the same shapes."""

from typing import Annotated, Literal, TypeAlias, TypeVar

import msgspec
from msgspec import UNSET, Meta, Struct, UnsetType

from ..errors import UsageError
from ..imaging.lesion_list import LesionSource
from ..inference.clicks import MOST_CLICKS, Kind
from . import LONGEST_NAME

FARTHEST = 1_000_000  # pixels
MOST_POINTS = 20_000  # of one stroke or polygon
MOST_RINGS = 100_000
MOST_LESIONS = 20_000
MOST_VERDICTS = 1_000
MOST_PHOTOS = 400_000

Message = TypeVar("Message", bound=Struct)
Text: TypeAlias = Annotated[str, Meta(max_length=LONGEST_NAME)]
Pixel: TypeAlias = Annotated[int, Meta(ge=0, lt=FARTHEST)]
Number: TypeAlias = Annotated[int, Meta(ge=1, le=1_000_000)]  # of a lesion
Coordinate: TypeAlias = Annotated[float, Meta(ge=-FARTHEST, le=FARTHEST)]
Point: TypeAlias = tuple[Coordinate, Coordinate]
Ring: TypeAlias = Annotated[list[Pixel], Meta(min_length=2)]
CheckedRings: TypeAlias = Annotated[list[Ring], Meta(max_length=MOST_RINGS)]
MmPerPixel: TypeAlias = Annotated[float, Meta(ge=1e-9, le=1e4)]
Tool: TypeAlias = Literal[
    "border", "inside", "outside", "add", "remove", "brush", "eraser", "polygon", "loosen", "fill"
]


class PageClick(Struct):
    kind: Kind
    x: Pixel
    y: Pixel


class PageLesion(Struct):
    number: Number
    rings: Annotated[list[Ring], Meta(min_length=1, max_length=MOST_RINGS)]
    source: LesionSource = "drawn"
    confidence: Annotated[float, Meta(ge=0, le=1)] | None = None


class PageOutline(Struct, rename="camel"):
    lesions: Annotated[list[PageLesion], Meta(max_length=MOST_LESIONS)]
    specks: CheckedRings = []
    last_number: Annotated[int, Meta(ge=0, le=1_000_000)] = 0
    held: CheckedRings = []
    clicks: Annotated[list[PageClick], Meta(max_length=MOST_CLICKS)] = []

    def __post_init__(self) -> None:
        if len({lesion.number for lesion in self.lesions}) < len(self.lesions):
            raise ValueError("two lesions have the same number")


class Edit(Struct):
    outline: PageOutline
    tool: Tool
    selected: Number | None = None
    points: Annotated[list[Point], Meta(max_length=MOST_POINTS)] = []
    radius: Annotated[float, Meta(ge=0, le=10_000)] = 1
    amount: Annotated[float, Meta(ge=-1, le=1)] = 0
    mode: Literal["replace", "add", "cut"] = "replace"

    def __post_init__(self) -> None:
        if not self.points and self.tool not in ("loosen", "fill"):
            raise ValueError(f"the tool {self.tool} needs a point")


class PageScale(Struct):
    spacing: tuple[MmPerPixel, MmPerPixel]
    source: Literal["drawn", "ruler"]
    ends: tuple[Point, Point] | None


class PageVerdict(Struct):
    id: Text
    revision: Text
    verdict: Literal["accept", "unusable", "reopen", "untick", "restore"]
    outline: PageOutline | None = None
    abandoned: PageOutline | None = None
    scale: PageScale | UnsetType | None = UNSET  # None clears the scale.
    seconds: Annotated[float, Meta(ge=0, le=1e6)] = 0
    clicks: Annotated[int, Meta(ge=0, le=1_000_000)] = 0
    serial: Annotated[int, Meta(ge=0)] = 0  # of the state to restore


class Verdicts(Struct):
    reviewer: Text
    verdicts: Annotated[list[PageVerdict], Meta(max_length=MOST_VERDICTS)]


class SharedScale(Struct, rename="camel"):
    """One scale for several photos."""

    reviewer: Text
    ids: Annotated[list[Text], Meta(max_length=MOST_PHOTOS)]
    mm_per_pixel: MmPerPixel


def read_message(body: bytes, kind: type[Message]) -> Message:
    try:
        return msgspec.json.decode(body, type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise UsageError(f"bad request: {error}") from None
