"""The options that a photo gets although the call does not name them: its own earlier ones, or its neighbours'."""

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from ..study.case import Case
from ..study.facts import Method
from ..study.record import Record


def pass_options_to_new_photos(record: Record, cases: Sequence[Case]) -> None:
    """A new photo gets the extras that all the others have, and the ruler of all those in its own folder.

    It never gets their millimetres, which were given for other pixels.
    """
    new = [case for case in cases if not case.outline]
    if not new:
        return
    known = [case for case in cases if case.outline] or record.cases
    if not known:
        return
    shared = shared_items([case.extras for case in known if case.mask_name])
    ticks: defaultdict[str | None, set[float | None]] = defaultdict(set)
    for case in known:
        trail = record.trails.to(os.path.dirname(case.path)) if case.path else case.origin.trail
        ticks[trail].add(case.ruler.tick_mm if case.ruler else None)
    for case in new:
        neighbours = ticks[record.trails.to(os.path.dirname(case.path))]
        tick_mm = case.request.tick_mm or (next(iter(neighbours)) if len(neighbours) == 1 else None)
        case.request = case.request._replace(extras=shared | dict(case.request.extras), tick_mm=tick_mm)


def wide_methods(cases: Sequence[Case]) -> dict[Case, Method]:
    """A wide photo stays one if it must be outlined again. A new photo is wide if all the others in its folder are."""
    wide = {case: case.outline.method for case in cases if case.outline and case.outline.method.wide}
    if not wide:
        return {}
    by_folder: defaultdict[str, set[Method]] = defaultdict(set)
    for case in cases:
        if case.outline and case.outline.method.model:
            by_folder[os.path.dirname(case.path)].add(case.outline.method)
    for case in (case for case in cases if not case.outline):
        neighbours = by_folder[os.path.dirname(case.path)]
        if len(neighbours) == 1 and next(iter(neighbours)).wide:
            wide[case] = next(iter(neighbours))
    return wide


def shared_items(mappings: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """The items that all the mappings have."""
    if not mappings:
        return {}
    return {name: value for name, value in mappings[0].items() if all(one.get(name) == value for one in mappings)}
