from functools import cache

import pytest

import dermseg
from dermseg.datasets.practice_backs import draw_back


@pytest.fixture(scope="session")
def visit():
    """Gives a practice back and the lesions that are found on it. Each is drawn and searched once."""

    @cache
    def found(person, number):
        back = draw_back(person, number)
        return back, dermseg.find_lesions(back.photo)

    return found
