"""Reads the name of a visit, such as `2`, `V2` or `week 6`. Only a spelling that has one meaning gives a number."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from ..errors import DermsegError
from .dates import ORDINAL_ENDINGS, month_named

VISIT = "visit"  # the unit of a plain number
TIME_UNITS = ("hour", "day", "week", "month", "year")
SHORT_UNITS = {"v": VISIT, "d": "day", "w": "week", "wk": "week", "y": "year", "yr": "year"}
WORD = r"(?P<word>[^\W\d_]+)"
DIGITS = r"(?P<digits>\d{1,9}(?:[.,]\d+)?)"
SPELLINGS = (
    re.compile(rf"(?P<sign>[+-]?){DIGITS}(?: ?{WORD})?"),  # 2, -7, 6 months
    re.compile(rf"{WORD}[ _#.:]+(?P<sign>[+-]){DIGITS}"),  # day -7
    re.compile(rf"{WORD}(?P<dash> ?- ?)?[ _#.:+]*{DIGITS}"),  # V2, week 6, day-7
)
YEAR_FIRST = re.compile(r"(19|20)\d\d[01]\d([0-3]\d)?")  # 202103 and 20210304 sort as time does.


class VisitName(NamedTuple):
    label: str  # as it was typed
    number: float | None = None  # None if the label does not give one
    unit: str = ""  # what the number counts
    has_dash: bool = False  # Its dash may be a minus sign, as in Day-7.


def unit_named(word: str | None) -> str:
    if not word or word in ORDINAL_ENDINGS:
        return VISIT
    singular = word.removesuffix("s") or word
    return SHORT_UNITS.get(singular, singular)


def may_be_a_date(digits: str, unit: str) -> bool:
    """11.2021, 25.3, 0322 and 112021 are dates that do not sort by their value. 1.10 may come after 1.9."""
    whole, _, fraction = digits.partition(".")
    if unit in TIME_UNITS:
        return len(fraction) > 3
    if fraction.rstrip("0") not in ("", "5") or len(fraction) > 1:
        return True
    has_leading_zero = len(whole) == 4 and whole.startswith("0")
    return has_leading_zero or (len(whole) > 4 and not YEAR_FIRST.fullmatch(whole))


def read_visit_name(label: str) -> VisitName:
    text = label.casefold().replace("\N{EN DASH}", "-")
    text = re.sub(" ?\N{MINUS SIGN} ?", " -", text).strip()
    found = next(filter(None, (spelling.fullmatch(text) for spelling in SPELLINGS)), None)
    if not found:
        return VisitName(label)
    parts = found.groupdict()
    digits = parts["digits"].replace(",", ".")
    unit = unit_named(parts["word"])
    if month_named(parts["word"] or "") or may_be_a_date(digits, unit):
        return VisitName(label)
    number = -float(digits) if parts.get("sign") == "-" else float(digits)
    return VisitName(label, number, unit, has_dash=bool(parts.get("dash")))


def ranks(numbers: Sequence[float]) -> list[int]:
    places = {number: place for place, number in enumerate(sorted(set(numbers)))}
    return [places[number] for number in numbers]


def check_order_is_clear(names: Sequence[VisitName], owner: str) -> None:
    """`names` are those of one lesion's or view's visits, which have no dates to order them."""
    way_out = "Number the visits 1, 2, 3, or give dates"
    for name in names:
        if name.number is None:
            raise DermsegError(
                f"the visit '{name.label}' of {owner} is not a plain number, so its place in time is not known. "
                f"{way_out}. If that column holds whole dates, give --column date=HEADING"
            )
    units = sorted({name.unit for name in names})
    if len(units) > 1:
        raise DermsegError(
            f"the visits of {owner} are named both '{units[0]}' and '{units[1]}', so their order is not known. "
            f"{way_out}"
        )
    dashed = [name for name in names if name.has_dash]
    if not dashed or (units == [VISIT] and len(dashed) == len(names)):  # Visit-1, Visit-2 and so on count upwards.
        return
    as_dash = [name.number or 0 for name in names]
    as_minus = [-number if name.has_dash else number for name, number in zip(names, as_dash, strict=True)]
    if ranks(as_dash) != ranks(as_minus):
        number = f"{dashed[0].unit} {dashed[0].number:g}"
        negative = number.replace(" ", " -")
        raise DermsegError(
            f"the dash in the visit '{dashed[0].label}' of {owner} may be a minus sign, which would change the order "
            f"of the visits. Write '{number}' or '{negative}'"
        )
