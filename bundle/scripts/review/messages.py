"""What the page may send, read strictly. static/types.js describes the same shapes."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar, get_args

from ..errors import UsageError
from ..inference.clicks import MOST_CLICKS, Click
from ..inference.clicks_outline import Kind
from .outlines import Rings

Item = TypeVar("Item")
Word = TypeVar("Word", bound=str)

TOOLS = ("border", "inside", "outside", "add", "remove", "brush", "eraser", "polygon", "loosen")
FARTHEST = 1_000_000  # pixels
MOST_POINTS = 20_000  # of one stroke or polygon
MOST_RINGS = 100_000
MOST_VERDICTS = 1_000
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


class Verdict(NamedTuple):
    id: str
    revision: str
    verdict: str
    rings: Rings | None
    mm_per_pixel: float | None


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
    require(bool(edit.points) or edit.tool == "loosen", "a point")
    return edit


def verdict(value: Any) -> Verdict:
    given = fields(value)
    return Verdict(
        text(given.get("id")),
        text(given.get("revision")),
        one_of(given.get("verdict"), ("accept", "unusable", "reopen")),
        listed(given["rings"], ring, MOST_RINGS) if "rings" in given else None,
        number(given["mmPerPixel"], 1e-9, 1e4) if "mmPerPixel" in given else None,
    )


def read_decisions(value: Any) -> tuple[str, list[Verdict]]:
    """The reviewer, and their verdicts."""
    given = fields(value)
    return text(given.get("reviewer")), listed(given.get("verdicts"), verdict, MOST_VERDICTS)
