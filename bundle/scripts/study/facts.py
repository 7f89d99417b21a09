"""What the record stores about a photo, and how that is written as JSON. This is format 4.

`dermseg-record/` holds JSON-lines files, which are only ever added. Each line is one `Step` of one photo. `versions/`
has the photos' earlier masks, and `edited/` a copy of each table that a user edited.

| Fact                        | Value          | Meaning                                                   |
|-----------------------------|----------------|-----------------------------------------------------------|
| `photo`                     | StoredPhoto    | its names, and how to know its file again                 |
| `outline`                   | StoredOutline  | its mask and lesions                                      |
| `unsaved`                   | StoredOutline  | an edit that was set aside, so that it can be restored    |
| `verdict`                   | Verdict        | what a person said of the outline                         |
| `flag`                      | str            | a reason to look at a decided photo again                 |
| `extras`                    | dict           | the options, such as --overlay, that ask for more outputs |
| `scale PICTURE`             | Scale or None  |                                                           |
| `ruler PICTURE`             | FoundRuler     | kept even where another scale counts                      |
| `cell [PICTURE, N, COLUMN]` | str            | what a user typed in lesion N's row                       |
| `measures OUTLINE`          | StoredMeasures |                                                           |
| `pictures`                  | ExtraFiles     | the overlay, the crops and so on                          |

PICTURE is an id of what the photo shows. It changes when another picture takes the photo's name, so scales and cells
stay with the pixels that they were given for. The last two facts follow from the others. They are stored so that a
rerun need not read each photo.
"""

import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from ..imaging.scales import Scale
from .history import Step
from .own_files import RECORD, LogLine, stays_inside
from .photo_identity import Origin

Row = dict[str, Any]
OutlineSource = Literal["", "model", "given", "reader", "majority", "drawn"]
VerdictWord = Literal["", "accepted", "corrected", "unusable", "needs correction"]
CHECKSUM_ONLY = "crc"
DECISIONS = ("accepted", "corrected", "unusable")


class Method(NamedTuple):
    """How a prediction was made."""

    model: str = ""
    threshold: float | None = None
    all_lesions: bool = False
    wide: bool = False
    min_size: str | None = None  # as it was typed, such as "2mm"

    @property
    def settings(self) -> tuple[object, ...]:
        """All but the model. One that the call left out is None or False."""
        return self[1:]


class StoredPhoto(NamedTuple):
    origin: Origin
    stem: str  # the start of its files' names
    picture: str = ""


class StoredOutline(NamedTuple):
    """A mask and its lesions. A photo that has no mask has one of these without `pixels`."""

    picture: str
    id: str = ""
    pixels: str = ""  # a digest of the mask's pixels, which is the same however its file was saved
    suffix: str = ".png"
    checksum: int | None = None  # of the mask's file, which saves decoding it to compare the pixels
    lesions: Sequence[Mapping[str, Any]] = ()  # as `LesionList.to_records` gives them
    source: OutlineSource = ""
    name: str = ""  # whose outline it is, if it was given
    edited_outside: bool = False  # A person changed its file in another program.
    method: Method = Method()
    status: str = ""
    reason: str = ""
    confidence: float | None = None
    notes: Mapping[str, Any] = {}  # whatever the review wants to keep with a given mask

    @property
    def has_digest(self) -> bool:
        """Until a folder of format 1 or 2 is migrated, its masks are known only by their files' checksums."""
        return not self.pixels.startswith(CHECKSUM_ONLY)

    def copy_in_record(self, photo_key: str) -> str:
        return f"{RECORD}/versions/{photo_key}-{self.pixels}{self.suffix}"


class Verdict(NamedTuple):
    word: VerdictWord = ""
    picture: str = ""  # `picture`, `pixels` and `mm_per_pixel` are what the person saw.
    pixels: str = ""
    mm_per_pixel: float | None = None
    seconds: float = 0  # `seconds` and `clicks` include those of the photo's earlier verdicts.
    clicks: int = 0
    notes: Mapping[str, Any] = {}

    def is_about(self, outline: StoredOutline) -> bool:
        return (self.picture, self.pixels) == (outline.picture, outline.pixels)


class FoundRuler(NamedTuple):
    tick_mm: float  # the length between the finest ticks, as `--ruler` gave it
    scale: Scale | None  # None if the photo shows no ruler


class StoredMeasures(NamedTuple):
    rows: str  # one for each lesion, as JSON text, which takes a fifth of the memory of dictionaries
    scale: Scale | None  # the one that the rows' millimetres were computed with
    has_shape_and_colour: bool = False


class ExtraFiles(NamedTuple):
    """The overlay, the crops and so on."""

    checksums: Mapping[str, int | None]  # by file name
    made_from: Sequence[Any]  # see `extra_files_made_from`


def extra_files_made_from(
    outline: StoredOutline, stem: str, extras: Mapping[str, Any], scale: Scale | None
) -> list[Any]:
    """When any of this changes, the extra files must be made again."""
    scale_bar = scale.mm_per_pixel if scale and extras.get("overlay") else None
    return [outline.id, stem, extras, scale_bar]


def cell_fact(picture: str, lesion: int | str, column: str) -> str:
    return f"cell {json.dumps([picture, lesion, column])}"


def check_file_name(file_name: str) -> None:
    if "/" in file_name or not stays_inside(file_name):
        raise ValueError("it names a file outside its folder")


def parse_scale(stored: Any) -> Scale | None:
    if stored is None:
        return None
    mm_per_pixel, source, ends = stored
    return Scale(mm_per_pixel, source, (tuple(ends[0]), tuple(ends[1])) if ends else None)


def parse_photo_fact(stored: Any) -> StoredPhoto:
    origin, stem, picture = stored
    check_file_name(stem)
    return StoredPhoto(Origin(*origin), stem, picture)


def parse_outline(stored: Any) -> StoredOutline:
    outline = StoredOutline(**stored | {"method": Method(*stored.get("method", ()))})
    check_file_name(outline.pixels + outline.suffix)
    return outline


def parse_extra_files(stored: Any) -> ExtraFiles:
    checksums, made_from = stored
    if not all(map(stays_inside, checksums)):
        raise ValueError("it names a picture outside its folder")
    return ExtraFiles(checksums, made_from)


PARSERS: dict[str, Callable[[Any], Any]] = {
    "photo": parse_photo_fact,
    "outline": parse_outline,
    "unsaved": parse_outline,
    "verdict": lambda stored: Verdict(**stored),
    "flag": str,
    "extras": dict,
    "scale": parse_scale,
    "ruler": lambda stored: FoundRuler(stored[0], parse_scale(stored[1])),
    "cell": str,
    "measures": lambda stored: StoredMeasures(stored[0], parse_scale(stored[1]), stored[2]),
    "pictures": parse_extra_files,
}


def parse_step(line: LogLine) -> Step:
    facts = {fact: PARSERS[fact.partition(" ")[0]](stored) for fact, stored in line["facts"].items()}
    return Step(
        line["id"], line["serial"], facts, line.get("replaces", {}), line.get("by"), line["at"], line.get("back_to")
    )


def without_defaults(value: StoredOutline | Verdict | Step) -> dict[str, Any]:
    defaults = value._field_defaults
    return {name: field for name, field in value._asdict().items() if name not in defaults or field != defaults[name]}


def step_line(photo_key: str, step: Step) -> LogLine:
    facts = {
        fact: without_defaults(value) if isinstance(value, StoredOutline | Verdict) else value
        for fact, value in step.facts.items()
    }
    return {"photo": photo_key, **without_defaults(step), "facts": facts, "at": step.at}
