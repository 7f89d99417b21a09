"""Which photos belong together."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

from .columns import LESION_COLUMNS, MORE_LESIONS, PATIENT_COLUMNS, group_of
from .layouts import ISIC_DOWNLOAD
from .photo_names import first_few
from .rows import AnyRow, DatasetRow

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


def with_groups_joined(truths: Sequence[AnyRow]) -> list[AnyRow]:
    """Groups that share a patient or a photo become one, under a patient's name if there is one."""
    joined = list(truths)
    groups, patients = [one.group for one in truths], [group_of(one.columns, PATIENT_COLUMNS) for one in truths]
    links, holders = [*same_value(groups), *same_value(patients)], {group: at for at, group in enumerate(groups)}
    for at, one in enumerate(truths):
        if MORE_LESIONS in one.columns and one.group == group_of(one.columns, LESION_COLUMNS):
            links += [(at, holders.setdefault(lesion, at)) for lesion in one.columns[MORE_LESIONS].splitlines()]
    for members in linked_sets(len(truths), links):
        if len({groups[at] for at in members}) > 1:
            names = [name for at in members if (name := patients[at])]
            name = min(names or filter(None, (groups[at] for at in members)))
            for at in members:
                joined[at] = replace(truths[at], group=name)
    return joined


def across_splits(rows: Sequence[AnyRow], key: Callable[[AnyRow], str | None]) -> Iterator[tuple[str, list[AnyRow]]]:
    """Each value of `key` that occurs in several of the dataset's own splits, with a photo from each."""
    sides: defaultdict[str, dict[str, AnyRow]] = defaultdict(dict)
    for row in rows:
        if row.split and (value := key(row)):
            sides[value].setdefault(row.split, row)
    return ((value, list(found.values())) for value, found in sides.items() if len(found) > 1)


def describe_sides(rows: Sequence[AnyRow]) -> str:
    return " and ".join(f"{row.split} ({row.name})" for row in rows)


def is_published(row: DatasetRow) -> bool:
    return bool(ISIC_DOWNLOAD.search(row.name))


def group_errors(rows: Sequence[AnyRow]) -> list[str]:
    leaks = across_splits(rows, lambda row: None if is_published(row) else row.group)
    return first_few(
        [f"the group {group} spans {describe_sides(sides)}; move all its photos to one split" for group, sides in leaks]
    )
