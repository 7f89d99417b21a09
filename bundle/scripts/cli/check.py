from argparse import ArgumentParser, Namespace
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from ..datasets.names import some
from ..datasets.survey import survey
from ..datasets.truth import Pair
from .arguments import add_data, add_include_predicted


def add_arguments(parser: ArgumentParser) -> None:
    add_data(parser)
    add_include_predicted(parser)


def summary(pairs: Sequence[Pair]) -> Iterator[str]:
    splits: defaultdict[str, Counter[str | None]] = defaultdict(Counter)
    for pair in pairs:
        splits[pair.split or "no official split"][pair.diagnosis] += 1
    for split, classes in splits.items():
        known = ", ".join(f"{count} {name}" for name, count in classes.most_common(10) if name)
        yield f"{split}: {classes.total()} photos with masks" + (f" ({known})" if known else "")
    if groups := Counter(pair.group for pair in pairs if pair.group):
        yield f"{groups.total()} photos are in {len(groups)} groups, and each group stays on one side of a split"
    if several := sum(len(pair.masks) > 1 for pair in pairs):
        annotators = dict.fromkeys(name for pair in pairs for name in pair.annotators if name)
        yield f"{several} photos have several masks, by {len(annotators)} annotators: {some(annotators, 10)}"
    if standings := Counter(pair.standing for pair in pairs if pair.standing):
        yield "Of the masks that dermseg wrote: " + ", ".join(
            f"{count} {name}" for name, count in sorted(standings.items())
        )


def run(call: Namespace) -> int:
    found = survey(call.data, include_predicted=call.include_predicted)
    for line in (*summary([example.pair for example in found.examples]), *found.notes):
        print(line)
    warnings = found.warnings()
    for kind, lines in (("warning", warnings), ("error", found.errors)):
        for line in lines:
            print(f"{kind}: {line}")
    print(f"{len(found.errors)} errors, {len(warnings)} warnings")
    return 1 if found.errors else 0
