"""Which photos belong together."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from .classes import PATIENT_COLUMNS, group_of
from .truth import AnyTruth

Link = tuple[int, int]


def same_value(values: Iterable[str | None]) -> list[Link]:
    firsts: dict[str, int] = {}
    return [(at, firsts.setdefault(value, at)) for at, value in enumerate(values) if value]


def linked_sets(count: int, links: Iterable[Link]) -> list[list[int]]:
    parents = list(range(count))

    def root(index: int) -> int:
        while parents[index] != index:
            parents[index] = parents[parents[index]]
            index = parents[index]
        return index

    for a, b in links:
        parents[root(a)] = root(b)
    sets = defaultdict(list)
    for index in range(count):
        sets[root(index)].append(index)
    return list(sets.values())


def with_groups_joined(truths: Sequence[AnyTruth]) -> list[AnyTruth]:
    """Groups that share a patient become one, under a patient's name."""
    joined = list(truths)
    groups, patients = [one.group for one in truths], [group_of(one.columns, PATIENT_COLUMNS) for one in truths]
    for members in linked_sets(len(truths), [*same_value(groups), *same_value(patients)]):
        if len({groups[at] for at in members}) > 1:
            name = min(filter(None, (patients[at] for at in members)))
            for at in members:
                joined[at] = replace(truths[at], group=name)
    return joined
