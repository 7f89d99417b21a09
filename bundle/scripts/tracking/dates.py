"""Dates as people type them. One table has one order of day and month, and it is never guessed."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import date, timedelta

from ..errors import DermsegError

MONTHS = "january february march april may june july august september october november december"
WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*")
TIME = re.compile(r"(?<=\d)(t|,?\s+(at\s+)?)\d{1,2}:\d\d.*")
SPREADSHEET_ZERO, SPREADSHEET_DAYS = date(1899, 12, 30), range(10_000, 80_000)
ORDERS = ("dmy", "mdy", "ymd")  # of day, month and year
WAY_OUT = "Write the dates as year-month-day, such as 2021-03-04"


def date_from(parts: list[str], order: str) -> date | None:
    day, month, year = (parts[order.index(letter)] for letter in "dmy")
    months = [number for number, name in enumerate(MONTHS.split(), 1) if len(month) > 2 and name.startswith(month)]
    with suppress(ValueError):
        if len(year) == 2 or (len(year) == 4 and year.startswith(("19", "20"))):
            century = 0 if len(year) == 4 else 2000 if int(year) <= date.today().year % 100 + 1 else 1900
            return date(century + int(year), months[0] if months else int(month), int(day))
    return None


def readings(cell: str) -> dict[str, date]:
    """The date that the cell means in each order. A cell that shows its own order means the same in all."""
    text = TIME.sub("", WEEKDAY.sub("", cell.casefold().strip()))
    if re.fullmatch(r"\d{5}([.,]\d+)?", text) and int(text[:5]) in SPREADSHEET_DAYS:
        return dict.fromkeys(ORDERS, SPREADSHEET_ZERO + timedelta(int(text[:5])))
    text = re.sub(r"^((?:19|20)\d\d)(\d\d)(\d\d)$", r"\1 \2 \3", text)
    parts = [part for part in re.findall(r"\d+|[a-z]+", text) if part not in ("st", "nd", "rd", "th", "of")]
    if len(parts) != 3:
        return {}
    has_name, has_year_first = any(part.isalpha() for part in parts), len(parts[0]) == 4
    # A short year comes first only in 21-03-04. Spreadsheets write 04/03/21 and 4-Mar-21.
    orders = ORDERS if has_year_first or ("-" in text and not has_name) else ORDERS[:2]
    found = {order: day for order in orders if (day := date_from(parts, order))}
    return dict.fromkeys(ORDERS, *found.values()) if found and (has_name or has_year_first) else found


def read_dates(cells: Iterable[str]) -> dict[str, date]:
    """The date of each cell. 25/03/2021 anywhere in the table shows that 04/03/2021 is in March too."""
    found = {cell: readings(cell) for cell in cells}
    orders, witness = list(ORDERS), ""
    for cell, dates in found.items():
        if not dates:
            raise DermsegError(f"'{cell}' is not a date with a day, a month and a year. {WAY_OUT}")
        left = [order for order in orders if order in dates]
        if not left:
            raise DermsegError(f"the dates '{witness}' and '{cell}' have day and month in different orders. {WAY_OUT}")
        orders, witness = left, cell if left != orders else witness
    for cell, dates in found.items():
        if len(meanings := sorted({dates[order] for order in orders})) > 1:
            either = " or ".join(f"{day.day} {day:%B %Y}" for day in meanings)
            raise DermsegError(f"the date '{cell}' is ambiguous: it could be {either}. {WAY_OUT}")
    return {cell: dates[orders[0]] for cell, dates in found.items()}
