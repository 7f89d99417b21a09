"""Dates as people type them. One table has one order of day and month, and it is never guessed."""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import date, timedelta

from ..errors import DermsegError

MONTHS = "january february march april may june july august september october november december"
ORDINAL_ENDINGS = ("st", "nd", "rd", "th")
WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*")
TIME = re.compile(r"(?<=\d)(t|,?\s+(at\s+)?)\d{1,2}:\d\d.*")
SPREADSHEET_ZERO, SPREADSHEET_DAYS = date(1899, 12, 30), range(10_000, 80_000)
ORDERS = ("dmy", "mdy", "ymd")  # of day, month and year
WAY_OUT = "Write the dates as year-month-day, such as 2021-03-04"


def month_named(word: str) -> int | None:
    """From its first three letters or more."""
    for number, name in enumerate(MONTHS.split(), 1):
        if len(word) > 2 and name.startswith(word):
            return number
    return None


def full_year(digits: str) -> int | None:
    if len(digits) == 2:
        is_past = int(digits) <= date.today().year % 100 + 1
        return int(digits) + (2000 if is_past else 1900)
    return int(digits) if len(digits) == 4 and digits.startswith(("19", "20")) else None


def date_from(parts: list[str], order: str) -> date | None:
    day, month, digits = (parts[order.index(letter)] for letter in "dmy")
    with suppress(ValueError):
        year = full_year(digits)
        if year:
            return date(year, month_named(month) or int(month), int(day))
    return None


def readings(cell: str) -> dict[str, date]:
    """The date that the cell means in each order. A cell that shows its own order means the same in all."""
    text = TIME.sub("", WEEKDAY.sub("", cell.casefold().strip()))
    if re.fullmatch(r"\d{5}([.,]\d+)?", text) and int(text[:5]) in SPREADSHEET_DAYS:
        return dict.fromkeys(ORDERS, SPREADSHEET_ZERO + timedelta(int(text[:5])))
    text = re.sub(r"^((?:19|20)\d\d)(\d\d)(\d\d)$", r"\1 \2 \3", text)
    parts = [part for part in re.findall(r"\d+|[a-z]+", text) if part not in (*ORDINAL_ENDINGS, "of")]
    if len(parts) != 3:
        return {}
    has_month_name = any(part.isalpha() for part in parts)
    has_year_first = len(parts[0]) == 4
    # Spreadsheets write 4-Mar-21, and never 21-Mar-4.
    orders = ("dmy", "mdy") if has_month_name and not has_year_first else ORDERS
    in_each_order = {order: date_from(parts, order) for order in orders}
    found = {order: day for order, day in in_each_order.items() if day}
    if found and (has_month_name or has_year_first):
        return dict.fromkeys(ORDERS, next(iter(found.values())))
    return found


def possible_orders(found: Mapping[str, Mapping[str, date]]) -> list[str]:
    """The orders in which all the cells are dates. `found` has the readings of each cell."""
    orders = list(ORDERS)
    witness = ""  # the last cell that ruled an order out
    for cell, dates in found.items():
        if not dates:
            raise DermsegError(f"'{cell}' is not a date with a day, a month and a year. {WAY_OUT}")
        left = [order for order in orders if order in dates]
        if not left:
            raise DermsegError(f"the dates '{witness}' and '{cell}' have day and month in different orders. {WAY_OUT}")
        if left != orders:
            witness = cell
        orders = left
    return orders


def is_year_first_likely(found: Mapping[str, Mapping[str, date]], others: Sequence[str]) -> bool:
    """Nearly every 14.01.23 could also be 23 January 2014. But days read as years scatter a study over decades."""

    def span(order: str) -> timedelta:
        days = [dates[order] for dates in found.values()]
        return max(days) - min(days)

    if any(re.match(r"\d\d?-\d", cell) for cell in found):  # as in 21-03-04
        return True
    return span("ymd") < min(map(span, others))


def read_dates(cells: Iterable[str]) -> dict[str, date]:
    """The date of each cell. 25/03/2021 anywhere in the table shows that 04/03/2021 is in March too."""
    found = {cell: readings(cell) for cell in cells}
    orders = possible_orders(found)
    year_last = [order for order in orders if order != "ymd"]
    if found and year_last and "ymd" in orders and not is_year_first_likely(found, year_last):
        orders = year_last
    for cell, dates in found.items():
        meanings = sorted({dates[order] for order in orders})
        if len(meanings) > 1:
            either = " or ".join(f"{day.day} {day:%B %Y}" for day in meanings)
            raise DermsegError(f"the date '{cell}' is ambiguous: it could be {either}. {WAY_OUT}")
    return {cell: dates[orders[0]] for cell, dates in found.items()}
