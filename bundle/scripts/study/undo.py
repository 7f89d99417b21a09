"""Works out the steps that undo what people did to a photo. An undo removes nothing: it stores earlier values again."""

from collections.abc import Mapping, Sequence
from typing import Any

from ..errors import DermsegError
from .case import Case
from .facts import Verdict
from .history import Entry, Step, age_order
from .record import Record


def steps_to_take_back(record: Record, case: Case) -> list[Step]:
    """They undo the last decision or change of scale that is not undone yet."""
    last = last_step_to_undo(case)
    if not last:
        raise DermsegError(f"{case.name} has no decision to take back")
    replaced = {}
    for fact in last.facts:
        entries = case.history(fact).entries
        replaced[fact] = [entry for entry in entries if entry.step.id in last.replaces.get(fact, ())]
    return steps_that_repeat(record, case, replaced, last.serial - 1)


def steps_to_restore(record: Record, case: Case, serial: int) -> list[Step]:
    """They give each fact that a person changed after this serial the values that it had then."""
    facts = {fact for step in steps_of_people(case) if step.serial > serial for fact in step.facts}
    earlier = {fact: case.history(fact).until(serial).current for fact in facts}
    return steps_that_repeat(record, case, earlier, serial)


def steps_that_repeat(
    record: Record, case: Case, earlier: Mapping[str, Sequence[Entry[Any]]], serial: int
) -> list[Step]:
    """Each earlier entry keeps its person and its time. A fact that had two values in conflict gets both back."""
    nothing = {"outline": case.outlines[0], "verdict": Verdict(), "flag": ""}  # A scale becomes None.
    unset = {fact: nothing.get(fact) for fact, entries in earlier.items() if not entries}
    steps = [record.next_step(case, unset)] if unset else []
    originals = {entry.step.id: entry.step for entries in earlier.values() for entry in entries}
    for original in sorted(originals.values(), key=age_order):
        own = [fact for fact, entries in earlier.items() if any(one.step is original for one in entries)]
        steps.append(record.next_step(case, {fact: original.facts[fact] for fact in own}, original.by, original.at))
    # Rising serials keep the entries in their order, which decides between two predictions.
    return [step._replace(serial=step.serial + place, back_to=serial) for place, step in enumerate(steps)]


def steps_of_people(case: Case) -> list[Step]:
    """The decisions, the changes of scale, and the steps that undid those. Oldest first."""
    histories = [history for fact, history in case.facts.items() if fact.startswith(("outline", "verdict", "scale"))]
    steps = {entry.step.id: entry.step for history in histories for entry in history.entries}
    own = [step for step in steps.values() if step.by is not None or step.back_to is not None]
    return sorted(own, key=lambda step: (step.serial, step.id))


def last_step_to_undo(case: Case) -> Step | None:
    limit = case.serial
    newest_first: list[Step] = steps_of_people(case)[::-1]
    for step in newest_first:
        if step.serial > limit:  # It is undone already.
            continue
        if step.back_to is None:
            return step
        limit = step.back_to
    return None
