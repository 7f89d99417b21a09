"""The work of `dermseg check`."""

from argparse import Namespace
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from ..datasets.fault_survey import survey_dataset
from ..datasets.find_dataset import find_dataset
from ..datasets.from_list import list_bytes
from ..datasets.photo_names import some
from ..datasets.rows import Pair, review_state_of
from ..errors import UsageError
from ..storage.safe_writes import write_bytes
from ..wording import counted


def summary(pairs: Sequence[Pair]) -> Iterator[str]:
    splits: defaultdict[str, Counter[str | None]] = defaultdict(Counter)
    for pair in pairs:
        splits[pair.split or "no official split"][pair.diagnosis] += 1
    for split, classes in splits.items():
        known = ", ".join(f"{count} {name}" for name, count in classes.most_common(10) if name)
        photos = counted(classes.total(), "photo with a mask", "photos with masks")
        yield f"{split}: {photos}" + (f" ({known})" if known else "")
    groups = Counter(pair.group for pair in pairs if pair.group)
    if groups:
        yield f"{groups.total()} photos are in {len(groups)} groups, and each group stays on one side of a split"
    several = sum(len(pair.masks) > 1 for pair in pairs)
    if several:
        annotators = dict.fromkeys(name for pair in pairs for name in pair.annotators if name)
        yield f"{several} photos have several masks, by {len(annotators)} annotators: {some(annotators, 10)}"
    standings = Counter(one for pair in pairs for one in map(review_state_of, pair.masks, pair.stored) if one)
    if standings:
        counts = (f"{count} {name}" for name, count in sorted(standings.items()))
        yield f"Of the masks that dermseg wrote: {', '.join(counts)}"


def run(call: Namespace) -> int:
    table = call.write_list
    if table and table.suffix.lower() != ".csv":
        raise UsageError(f"--write-list {table}: the list's name must end in .csv")
    dataset = find_dataset(call.data, call.include_predicted, call.label)
    if table:
        content = list_bytes(dataset, table, call.label)
        if table.exists() and table.read_bytes() != content:  # The user may have corrected it.
            raise UsageError(f"--write-list {table}: this file exists already. Delete it, or choose another name")
        table.parent.mkdir(parents=True, exist_ok=True)
        write_bytes(table, content)
    found = survey_dataset(dataset)
    for line in (*summary([example.pair for example in found.examples]), *dataset.readings, *found.notes):
        print(line)
    if table:
        print(f"Wrote the list {table}")
    warnings = found.warnings()
    for kind, lines in (("warning", warnings), ("error", found.errors)):
        for line in lines:
            print(f"{kind}: {line}")
    print(f"{counted(len(found.errors), 'error')}, {counted(len(warnings), 'warning')}")
    return 1 if found.errors else 0
