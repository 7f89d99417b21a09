from argparse import ArgumentParser, Namespace
from collections import Counter, defaultdict

from ..datasets.survey import survey
from .arguments import add_data


def add_arguments(parser: ArgumentParser) -> None:
    add_data(parser)


def run(call: Namespace) -> int:
    found = survey(call.data)
    splits: defaultdict[str, Counter[str | None]] = defaultdict(Counter)
    for example in found.examples:
        splits[example.pair.split or "no official split"][example.pair.diagnosis] += 1
    for split, classes in splits.items():
        known = ", ".join(f"{count} {name}" for name, count in classes.most_common(10) if name)
        print(f"{split}: {classes.total()} photos with masks" + (f" ({known})" if known else ""))
    warnings = found.warnings()
    for kind, lines in (("warning", warnings), ("error", found.errors)):
        for line in lines:
            print(f"{kind}: {line}")
    print(f"{len(found.errors)} errors, {len(warnings)} warnings")
    return 1 if found.errors else 0
