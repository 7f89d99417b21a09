"""What the page may send, read strictly. static/types.js describes the same shapes."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar, get_args

from ..errors import UsageError
from ..imaging.scales import Scale
from ..inference.clicks import MOST_CLICKS, Click, Kind
from .rings import Rings

Item = TypeVar("Item")
Word = TypeVar("Word", bound=str)

TOOLS = ("border", "inside", "outside", "add", "remove", "brush", "eraser", "polygon", "loosen", "fill")
FARTHEST = 1_000_000  # pixels
MOST_POINTS = 20_000  # of one stroke or polygon
MOST_RINGS = 100_000
MOST_VERDICTS = 1_000
MOST_PHOTOS = 400_000
LONGEST_NAME = 100


class Edit(NamedTuple):
    rings: Rings
    held: Rings
    clicks: list[Click]
    tool: str
    points: list[tuple[float, float]]
    radius: float
    amount: float
    mode: str


class PageVerdict(NamedTuple):
    id: str
    revision: str
    verdict: str
    rings: Rings | None
    abandoned: Rings | None
    sets_scale: bool
    scale: Scale | None
    seconds: float
    clicks: int
    steps: int


def require(holds: bool, expected: str) -> None:
    if not holds:
        raise UsageError(f"bad request: expected {expected}")


def fields(value: Any) -> dict[str, Any]:
    require(isinstance(value, dict), "an object")
    return dict(value)


def listed(value: Any, read: Callable[[Any], Item], most: int) -> list[Item]:
    require(isinstance(value, list) and len(value) <= most, f"a list of up to {most:,} items")
    return [read(item) for item in value]


def number(value: Any, low: float = -FARTHEST, high: float = FARTHEST) -> float:
    require(type(value) in (int, float) and low <= value <= high, f"a number from {low:g} to {high:g}")
    return float(value)


def text(value: Any) -> str:
    require(isinstance(value, str) and len(value) <= LONGEST_NAME, f"text of up to {LONGEST_NAME} characters")
    return str(value)


def one_of(value: Any, words: tuple[Word, ...]) -> Word:
    require(value in words, " or ".join(words))
    return words[words.index(value)]


def point(value: Any) -> tuple[float, float]:
    require(isinstance(value, list) and len(value) == 2, "x and y")
    return number(value[0]), number(value[1])


def ring(value: Any) -> list[int]:
    require(isinstance(value, list) and len(value) > 0 and len(value) % 2 == 0, "pairs of x and y")
    require(set(map(type, value)) == {int} and min(value) >= 0 and max(value) < FARTHEST, "pixels of the photo")
    return list(value)


def click(value: Any) -> Click:
    given = fields(value)
    kind: Kind = one_of(given.get("kind"), get_args(Kind))
    return Click(kind, int(number(given.get("x"), 0)), int(number(given.get("y"), 0)))


def read_edit(value: Any) -> Edit:
    given = fields(value)
    edit = Edit(
        listed(given.get("rings"), ring, MOST_RINGS),
        listed(given.get("held", []), ring, MOST_RINGS),
        listed(given.get("clicks", []), click, MOST_CLICKS),
        one_of(given.get("tool"), TOOLS),
        listed(given.get("points", []), point, MOST_POINTS),
        number(given.get("radius", 1), 0, 10_000),
        number(given.get("amount", 0), -1, 1),
        one_of(given.get("mode", "replace"), ("replace", "add", "cut")),
    )
    require(bool(edit.points) or edit.tool in ("loosen", "fill"), "a point")
    return edit


def mm_per_pixel(value: Any) -> float:
    return float(f"{number(value, 1e-9, 1e4):.6g}")


def drawn_scale(value: Any) -> Scale:
    given = fields(value)
    spacing, ends = listed(given.get("spacing"), mm_per_pixel, 2), listed(given.get("ends"), point, 2)
    require(len(spacing) == len(ends) == 2, "a spacing and the two ends of a line")
    return Scale(spacing[0], "drawn", (ends[0], ends[1]))


def read_shared_scale(value: Any) -> tuple[list[str], float]:
    """The ids of some photos, and the millimetres a pixel that they all get."""
    given = fields(value)
    return listed(given.get("ids"), text, MOST_PHOTOS), mm_per_pixel(given.get("mmPerPixel"))


def verdict(value: Any) -> PageVerdict:
    given = fields(value)
    return PageVerdict(
        text(given.get("id")),
        text(given.get("revision")),
        one_of(given.get("verdict"), ("accept", "unusable", "reopen", "untick", "take back")),
        listed(given["rings"], ring, MOST_RINGS) if "rings" in given else None,
        listed(given["abandoned"], ring, MOST_RINGS) if "abandoned" in given else None,
        "scale" in given,
        None if given.get("scale") is None else drawn_scale(given["scale"]),
        number(given.get("seconds", 0), 0),
        int(number(given.get("clicks", 0), 0)),
        int(number(given.get("steps", 1), 0, 10)),
    )


def read_decisions(value: Any) -> tuple[str, list[PageVerdict]]:
    """The reviewer, and their verdicts."""
    given = fields(value)
    return text(given.get("reviewer")), listed(given.get("verdicts"), verdict, MOST_VERDICTS)
