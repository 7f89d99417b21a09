"""A photo's lesions on their way to the page and back. Each has rings of its own, so none needs a photo-sized mask."""

from typing import Any

from ..errors import UsageError
from ..imaging.arrays import Size
from ..imaging.lesion_list import LesionList, NumberedLesion
from ..imaging.mask_windows import touch
from ..inference.clicks import Click, Corrections
from .hollow_lesions import is_hollow
from .mask_contours import from_rings, to_rings
from .messages import PageOutline

MOST_BOX_AREA = 20  # times the photo's area, for the boxes of all lesions together; this bounds the memory


def describe(lesions: LesionList, corrections: Corrections | None = None) -> dict[str, Any]:
    """`Outline` in static/types.js."""
    corrections = corrections or Corrections()
    return {
        "lesions": [describe_lesion(lesion) for lesion in lesions],
        "specks": to_rings(lesions.specks),
        "lastNumber": lesions.last_number,
        "clicks": [click._asdict() for click in corrections.points],
        "held": to_rings(corrections.held) if corrections.held else [],
        "edited": corrections.edited,
    }


def describe_lesion(lesion: NumberedLesion) -> dict[str, Any]:
    return {
        "number": lesion.number,
        "rings": to_rings(lesion.region),
        "source": lesion.source,
        "confidence": lesion.confidence,
        "area": lesion.region.area,
        "hollow": is_hollow(lesion.region),
    }


def read_lesions(outline: PageOutline, shape: Size) -> LesionList:
    lesions = []
    room = MOST_BOX_AREA * shape[0] * shape[1]
    for sent in sorted(outline.lesions, key=lambda lesion: lesion.number):
        region = from_rings(sent.rings, shape)
        room -= region.patch.size
        if room < 0:
            raise UsageError("the outline has too many large lesions; remove some")
        lesions.append(NumberedLesion(sent.number, region, sent.source, sent.confidence))
    last_number = max([outline.last_number, *(lesion.number for lesion in lesions)])
    return LesionList(tuple(lesions), from_rings(outline.specks, shape), last_number)


def read_lesions_to_save(outline: PageOutline, shape: Size) -> LesionList:
    """Also refuses lesions that touch, since a stored mask could not tell them apart."""
    lesions = read_lesions(outline, shape)
    for lesion in lesions:
        if len(lesions.touching(lesion.region)) > 1 or touch(lesion.region, lesions.specks):
            raise UsageError(f"bad request: lesion {lesion.number} touches another")
    return lesions


def read_corrections(outline: PageOutline, shape: Size) -> Corrections:
    clicks = tuple(Click(click.kind, click.x, click.y) for click in outline.clicks)
    return Corrections(clicks, from_rings(outline.held, shape))
