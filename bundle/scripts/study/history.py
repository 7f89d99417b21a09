"""The history of one fact, such as a photo's scale or one cell of the table.

A step adds an entry to each fact that it changes, and names the entries that it replaces. Nothing is ever removed, so
merging two copies of a folder only joins their steps. If both copies changed a fact, two entries are left that nothing
replaces. Both are kept, until a later step replaces them.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

Value = TypeVar("Value")


class Step(NamedTuple):
    """One line of the record: some facts of one photo, changed together."""

    id: str
    serial: int  # counts the photo's steps. Two copies of a folder can give the same serial to different steps.
    facts: Mapping[str, Any]  # the new values
    replaces: Mapping[str, Sequence[str]]  # for each fact, the ids of the steps whose values these replace
    by: str | None = None  # the person's name, which may be "". None if a command took the step.
    at: str = ""
    back_to: int | None = None  # Only in an undo: the serial that the photo is returned to.


def age_order(step: Step) -> tuple[bool, int, str]:
    """Oldest first, and the same in every copy. An undo repeats an old value, so it comes before any new one."""
    return step.back_to is None, step.serial, step.id


class Entry(NamedTuple, Generic[Value]):
    value: Value
    step: Step

    @property
    def by(self) -> str | None:
        return self.step.by

    @property
    def at(self) -> str:
        return self.step.at


class History(Generic[Value]):
    """A new step makes a new History, so that threads can read one without a lock."""

    __slots__ = ("current", "entries", "fact")

    def __init__(self, fact: str, entries: Sequence[Entry[Value]] = ()) -> None:
        self.fact = fact
        self.entries = entries  # oldest first
        self.current = entries  # those that nothing replaces, oldest first
        if len(entries) > 1:
            replaced = {earlier for entry in entries for earlier in entry.step.replaces.get(fact, ())}
            current = [entry for entry in entries if entry.step.id not in replaced]
            self.current = sorted(current, key=lambda entry: age_order(entry.step))

    @property
    def value(self) -> Value | None:
        """The newest value. Use `current` for a fact on which two people can disagree."""
        return self.current[-1].value if self.current else None

    def known_from(self, step_ids: Collection[str]) -> "History[Value]":
        """The history as someone saw it who knew only these steps."""
        return History(self.fact, [entry for entry in self.entries if entry.step.id in step_ids])

    def until(self, serial: int) -> "History[Value]":
        return History(self.fact, [entry for entry in self.entries if entry.step.serial <= serial])
