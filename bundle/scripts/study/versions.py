"""The masks that a photo has had, as users see them."""

from typing import Literal, NamedTuple

from .case import Case
from .facts import StoredOutline
from .history import Entry

VersionKind = Literal["predicted", "given", "corrected", "taken", "conflict", "aside"]


class Version(NamedTuple):
    """A mask that a photo has had.

    Attributes
    ----------
    id
        Give it to `Study.lesion` to read the mask.
    kind
        `predicted` or `given` if a review started from it, `corrected` if a person drew it, `taken` if a person chose
        it, `conflict` if it waits for a choice, and `aside` for an edit that was not saved as the mask.
    source
        Who drew it: `model`, `given`, `reader`, `majority`, or `drawn` for a person.
    reviewer, time
        Who decided on it last, and when, in UTC.
    is_current
        Whether it is the photo's mask now.
    """

    id: str
    kind: VersionKind
    source: str
    reviewer: str
    time: str
    is_current: bool


def all_outlines(case: Case) -> list[Entry[StoredOutline]]:
    return [*case.history("outline").entries, *case.history("unsaved").entries]


def version_of(case: Case, entry: Entry[StoredOutline]) -> Version:
    outline = entry.value
    starts = [one.value for one in case.history("outline").entries if one.by is None]
    start = next((one for one in starts if one.pixels == outline.pixels), None)
    kind: VersionKind
    if start:
        kind = "predicted" if start.source == "model" else "given"
    elif any(rival.value.is_about(outline) for rival in case.rivals):
        kind = "conflict"
    elif "unsaved" in entry.step.facts:
        kind = "aside"
    else:
        kind = "corrected" if outline.source == "drawn" else "taken"
    is_current = bool(case.has_mask and case.outline and case.outline.pixels == outline.pixels)
    return Version(
        outline.id, kind, outline.source, entry.by or "", entry.at if entry.by is not None else "", is_current
    )
