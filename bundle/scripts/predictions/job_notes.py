"""Tells the user of photos that are gone, and of photos that got no scale."""

from collections.abc import Collection, Iterator, Sequence

from ..study.case import Case
from ..study.record import Record
from ..wording import counted


def notes_on_gone_photos(record: Record, cases: Sequence[Case], others: Sequence[Case]) -> Iterator[str]:
    """`cases` are the photos of this call. Only those `others` count that were in one of its folders."""
    batches = {case.batch for case in cases} | {case.origin.batch for case in cases}
    origins = (case.origin for case in others if case.batch and case.batch in batches)
    gone = [origin.name for origin in origins if record.trails.is_gone(origin)]
    if gone:
        yield (
            f"No longer found {counted(len(gone), 'earlier photo')}, such as {gone[0]}. The names, masks and "
            "decisions stay. A photo that was both renamed and saved again counts as a new photo"
        )


def notes_on_rulers(cases: Sequence[Case]) -> Iterator[str]:
    no_ruler = [case for case in cases if case.ruler and not case.ruler.scale and not case.error]
    asked = [case for case in no_ruler if case.request.tick_mm and not case.request.mm_per_pixel]
    outcomes = {
        "draw the scale in `dermseg review`": [case for case in no_ruler if lacks_scale(case)],
        "the earlier scale stays": [case for case in asked if case.scale and case.scale_by is None],
    }
    for outcome, own in outcomes.items():
        if own:
            yield f"Found no ruler in {counted(len(own), 'photo')}, such as {own[0].name}; {outcome}"


def notes_on_new_photos(record: Record, new: Collection[Case]) -> Iterator[str]:
    """`new` are the photos that are new to the folder, or that lost their scale because they changed."""
    unscaled = [case for case in new if lacks_scale(case) and not case.ruler]
    expects_scales = any(len(case.outlines) > 1 for case in unscaled) or any(case.scale for case in record.cases)
    if unscaled and expects_scales:
        photos = counted(len(unscaled), "new or changed photo has", "new or changed photos have")
        yield (
            f"{photos} no scale, such as {min(case.name for case in unscaled)}. A scale holds only for the pixels "
            "that it was given for; use --mm-per-pixel or --ruler"
        )


def lacks_scale(case: Case) -> bool:
    return bool(case.outline) and not (case.scale or case.scale_rivals or case.error)
