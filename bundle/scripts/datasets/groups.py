"""Which photos belong together, such as those of one patient, and so must stay on one side of a split."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

from .columns import GROUP_COLUMNS, LESION_COLUMNS, MORE_LESIONS, PATIENT_COLUMNS, group_of
from .layouts import ISIC_DOWNLOAD
from .photo_names import first_few, some
from .rows import AnyRow, DatasetRow

Link = tuple[int, int]  # the numbers of two photos that belong together
MOST_ARMS = 5


def same_value(values: Iterable[str | None]) -> list[Link]:
    """Links each value to the first that equals it."""
    firsts: dict[str, int] = {}
    return [(at, firsts.setdefault(value, at)) for at, value in enumerate(values) if value]


def linked_sets(count: int, links: Iterable[Link]) -> list[list[int]]:
    """The connected sets among `count` items, by union-find."""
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


def group_column_is_an_arm(rows: Sequence[DatasetRow]) -> bool:
    """Whether the column `group` sorts the patients into a few classes, as the arms of a trial do."""
    in_groups = [row.columns for row in rows if group_of(row.columns, ["group"])]
    groups = {group_of(cells, ["group"]) for cells in in_groups}
    patients = {group_of(cells, PATIENT_COLUMNS) for cells in in_groups} - {None}
    return 0 < len(groups) <= MOST_ARMS and len(patients) >= 2 * len(groups)


def describe_groups(rows: Sequence[DatasetRow]) -> list[str]:
    """A warning if the column `group` may not mean photos that belong together."""
    if group_column_is_an_arm(rows):
        return [
            "The column `group` has few values and many patients, as a trial's arms have, so the photos are grouped "
            "by patient. If those patients must stay together, as a family's do, call the column `group_id`"
        ]
    values = [group_of(row.columns, ["group"]) for row in rows]
    groups = sorted({value for value in values if value})
    has_patients = any(group_of(row.columns, PATIENT_COLUMNS) for row in rows)
    if not has_patients and 0 < len(groups) <= MOST_ARMS and len(rows) - values.count(None) >= 4 * len(groups):
        return [
            f"The column `group` has only the values {some(groups)}, and each counts as one patient. If they are a "
            "trial's arms, give that column another heading"
        ]
    return []


def with_groups_joined(rows: Sequence[AnyRow]) -> list[AnyRow]:
    """Groups that share a patient or a photo become one, under a patient's name if there is one."""
    joined = list(rows)
    if group_column_is_an_arm(rows):
        other_columns = [column for column in GROUP_COLUMNS if column != "group"]
        joined = [replace(row, group=group_of(row.columns, other_columns)) for row in rows]
    groups = [row.group for row in joined]
    patients = [group_of(row.columns, PATIENT_COLUMNS) for row in joined]
    links = [*same_value(groups), *same_value(patients)]
    photo_of_group = {group: at for at, group in enumerate(groups)}
    for at, row in enumerate(joined):
        if MORE_LESIONS in row.columns and row.group == group_of(row.columns, LESION_COLUMNS):
            for lesion_id in row.columns[MORE_LESIONS].splitlines():
                links.append((at, photo_of_group.setdefault(lesion_id, at)))
    for members in linked_sets(len(joined), links):
        own_groups = {groups[at] for at in members}
        if len(own_groups) > 1:
            own_patients = list(filter(None, (patients[at] for at in members)))
            name = min(own_patients or filter(None, own_groups))
            for at in members:
                joined[at] = replace(joined[at], group=name)
    return joined


def across_splits(rows: Sequence[AnyRow], key: Callable[[AnyRow], str | None]) -> Iterator[tuple[str, list[AnyRow]]]:
    """Each value of `key` that occurs in several of the dataset's own splits, with a photo from each."""
    sides: defaultdict[str, dict[str, AnyRow]] = defaultdict(dict)
    for row in rows:
        value = key(row)
        if row.split and value:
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
