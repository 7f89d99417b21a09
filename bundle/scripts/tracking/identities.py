"""Which lesions in the photos of one view are the same lesion."""

from collections.abc import Iterable
from typing import NamedTuple


class Seen(NamedTuple):
    """One lesion in one photo."""

    visit: int
    lesion: int  # its place in the photo's list


class Identities:
    """At first, each lesion in each photo stands alone. Matching then joins them."""

    def __init__(self, lesion_counts: Iterable[int]) -> None:
        """`lesion_counts` are those of each visit's photo."""
        everything = (Seen(visit, index) for visit, count in enumerate(lesion_counts) for index in range(count))
        self._same = {seen: [seen] for seen in everything}

    def history(self, seen: Seen) -> list[Seen]:
        """The same lesion at each visit that has it, earliest first."""
        return self._same[seen]

    def can_join(self, first: Seen, second: Seen) -> bool:
        """Two lesions of one photo are never the same."""
        visits = {seen.visit for seen in self._same[first]}
        return visits.isdisjoint(seen.visit for seen in self._same[second])

    def join(self, first: Seen, second: Seen) -> None:
        history = sorted([*self._same[first], *self._same[second]])
        for seen in history:
            self._same[seen] = history

    def histories(self) -> list[list[Seen]]:
        """One for each lesion, in the order in which they first appear."""
        return [history for seen, history in self._same.items() if seen == history[0]]
