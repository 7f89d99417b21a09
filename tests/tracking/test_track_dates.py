from contextlib import suppress
from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dermseg.errors import DermsegError
from dermseg.tracking.dates import read_dates
from dermseg.tracking.visit_names import check_order_is_clear, read_visit_name


@pytest.mark.parametrize(
    "cell",
    [
        *("2021-03-04", "2021/3/4", "2021.03.04", "20210304", "2021年3月4日", "44259", "44259.5"),
        *("2021-03-04 00:00:00", "2021-03-04T14:30:00+01:00", "2021:03:04 14:30:00"),
        *("4 March 2021", "4th of March, 2021", "March 4, 2021", "Thu, 4 Mar 2021 2:30 PM", "04MAR2021", "4-Mar-21"),
    ],
)
def test_a_date_that_shows_its_own_order(cell):
    assert read_dates([cell]) == {cell: date(2021, 3, 4)}


def test_one_date_shows_the_order_of_the_others():
    assert read_dates(["04/03/2021", "25/03/2021"])["04/03/2021"] == date(2021, 3, 4)
    assert read_dates(["4/3/21", "3/25/98", "2020-01-02"])["4/3/21"] == date(2021, 4, 3)
    assert read_dates(["3/25/98"])["3/25/98"] == date(1998, 3, 25)
    assert read_dates(["03.03.2021"])["03.03.2021"] == date(2021, 3, 3)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["04/03/2021", "2021-05-25"], "ambiguous: it could be 4 March 2021 or 3 April 2021"),
        (["21-03-14"], "ambiguous"),
        (["25/03/2021", "03/25/2021"], "'25/03/2021' and '03/25/2021' have day and month in different orders"),
        *(([cell], "is not a date") for cell in ("2021-02-30", "March 2021", "2021", "soon", "4 Foo 2021")),
    ],
)
def test_a_date_is_never_guessed(cells, message):
    with pytest.raises(DermsegError, match=message):
        read_dates(cells)


@settings(derandomize=True)
@given(
    st.lists(st.dates(date(1940, 1, 1), date(2026, 1, 1)), max_size=5),
    st.sampled_from(["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%m-%d-%y", "%y-%m-%d", "%Y%m%d", "%d %b %y", "%B %d, %Y"]),
)
def test_dates_are_read_rightly_or_called_ambiguous(days, style):
    cells = {day.strftime(style): day for day in days}
    try:
        assert read_dates(cells) == cells
    except DermsegError as error:
        assert "ambiguous" in str(error)


@given(
    st.lists(st.integers(-30, 400), min_size=2, max_size=5, unique=True),
    st.sampled_from(["{}", "{}.0", "Day {}", "Day{}", "D{:+}", "day_{}", "{} days", "Day - {}", "Week-{}"]),
)
def test_visits_are_put_in_their_order_or_refused(numbers, style):
    names = [read_visit_name(style.format(number)) for number in sorted(numbers)]
    with suppress(DermsegError):
        check_order_is_clear(names, "m")
        assert names == sorted(names, key=lambda name: name.number)
