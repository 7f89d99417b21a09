"""The edits of a photo's lesions. Each takes an outline and gives a new one, and acts on one lesion."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from ...errors import NothingThere, UsageError
from ...imaging.arrays import Size
from ...imaging.lesion_list import LesionList, NumberedLesion
from ...imaging.mask_windows import apart_from, difference, pieces_of, shared_area, touch, without
from ...imaging.outline import Region
from ...imaging.outline_bending import Click, Kind, covers, distance_to, honours, is_in_middle
from ...imaging.outline_moving import moved_outline
from ...imaging.points import read_point
from ...imaging.polygons import union
from ..click_model import ClickModel, click_network
from ..photo_outline import Corrections, Outline
from ..pointing import NOTHING_THERE, Found, lesion_at
from ..segmenter import default_segmenter, predict_outline
from .one_click import ClickedLesion

MOST_CLICKS = 200  # for one photo
FAR = 0.03  # of the photo's long side: an inside click this far from every lesion may be on a new one
REMOVE_REACH = 0.02  # of the photo's long side: how far a click may miss the lesion that it removes


def apply_click(
    outline: Outline, kind: Kind, point: ArrayLike, number: int | None = None, model: ClickModel = None
) -> Outline:
    """Corrects lesion `number`, or else the nearest one. A click on another lesion corrects that one.

    Only two clicks add a lesion: the first in a photo without one, and, with no `number`, an inside click on a
    separate spot.
    """
    shape = outline.photo.shape
    click = Click(kind, *read_point(kind, point, shape))
    past = corrections_of(outline)
    earlier = [other for other in past.points if (other.x, other.y) != (click.x, click.y)]
    if len(earlier) >= MOST_CLICKS:
        raise UsageError(f"a photo takes up to {MOST_CLICKS} clicks; draw the outline as a polygon")
    network = click_network(model)
    held = past.held or union([], shape)
    lesions = outline.lesions.without_specks_touching(pixel_at(click.x, click.y, shape))

    def clicked(region: Region, others: LesionList) -> ClickedLesion:
        own = [other for other in earlier if other.kind == "outside" or covers(region, other.x, other.y)]
        return ClickedLesion(outline.pixels(), network, region, others.without_specks, [*own, click], held, past.given)

    def with_result(lesion: NumberedLesion, others: LesionList) -> Outline:
        changed = others.without_specks_touching(lesion.region).with_lesion(lesion)
        return edited(outline, changed, replace(past, points=(*earlier, click)), lesion.number)

    targets = lesions_meant(lesions, click, number)
    # A caller's own click network draws a photo's first outline itself.
    is_apart = is_far(targets[0], click) if targets else model is None
    may_be_new = kind == "inside" and number is None and is_apart
    if may_be_new:
        found = separate_lesion_at(outline, click)
        if found:
            region = clicked(union([], shape), lesions).fitted(found.region)
            return with_result(NumberedLesion(lesions.last_number + 1, region, "pointed", found.confidence), lesions)
    if not targets and kind == "outside":
        return edited(outline, lesions, replace(past, points=(*earlier, click)), None)
    if not targets:
        first = clicked(union([], shape), lesions)
        region = first.first_outline()
        if region.patch.size == 0:
            raise NothingThere(NOTHING_THERE.format(click.x, click.y))
        return with_result(NumberedLesion(lesions.last_number + 1, first.fitted(region), "pointed"), lesions)

    others = lesions.without(*(lesion.number for lesion in targets))
    step = clicked(union([lesion.region for lesion in targets], shape), others)
    if may_be_new and not insists(outline, click) and not step.reaches_click():
        # Bending the outline to the click would take in bare skin. The pixel holds, as a speck that gets no row.
        marked = replace(lesions, specks=union([lesions.specks, pixel_at(click.x, click.y, shape)], shape))
        kept = edited(outline, marked, replace(past, points=(*earlier, click)), None)
        return replace(kept, status="review", reason=NOTHING_THERE.format(click.x, click.y))
    is_lesser = any(other.region.area > step.lesion.area for other in others)
    is_struck_out = not step.marks and is_lesser and is_in_middle(step.lesion, click)
    return with_result(changed_to(targets[0], union([], shape) if is_struck_out else step.corrected()), others)


def lesions_meant(lesions: LesionList, click: Click, number: int | None) -> list[NumberedLesion]:
    """One lesion, or none if there is none. Two, if the click makes the pixel between them lesion and so joins them."""
    chosen = lesions.nearest(click.x, click.y) if number is None else lesions.get(number)
    clicked = lesions.touching(pixel_at(click.x, click.y, lesions.shape))
    if click.kind == "outside":
        clicked = [lesion for lesion in clicked if covers(lesion.region, click.x, click.y)]
    if clicked:
        return clicked
    return [chosen] if chosen else []


def is_far(lesion: NumberedLesion, click: Click) -> bool:
    radius = math.sqrt(lesion.region.area / math.pi)
    return distance_to(lesion.region, click.x, click.y) > min(FAR * max(lesion.region.shape), max(radius, 2))


def insists(outline: Outline, click: Click) -> bool:
    """Whether an earlier click nearby found no lesion. The lesion may be far larger and paler than its outline."""
    to_lesion = distance_to(outline.without_specks, click.x, click.y)
    in_vain = (other for other in corrections_of(outline).points if covers(outline.lesions.specks, other.x, other.y))
    return any(math.dist((other.x, other.y), (click.x, click.y)) < to_lesion for other in in_vain)


def separate_lesion_at(outline: Outline, click: Click) -> Found | None:
    """None if there is no lesion, or if it is one that the outline has already."""
    found = lesion_at(outline.pixels(), click.x, click.y, default_segmenter())
    return None if found is None or outline.lesions.touching(found.region) else found


def add_lesion(outline: Outline, point: ArrayLike) -> Outline:
    """Outlines the spot at (x, y) as a new lesion. The other lesions do not change.

    A speck, or a piece that the eraser cut off a lesion, becomes a lesion as it is.
    """
    lesions, shape = outline.lesions, outline.photo.shape
    x, y = read_point("point", point, shape)
    past = corrections_of(outline)
    number = lesions.last_number + 1
    pixel = pixel_at(x, y, shape)

    for lesion in lesions.touching(pixel):
        pieces = sorted(pieces_of(lesion.region), key=lambda piece: piece.area)
        cut_off = next((piece for piece in pieces[:-1] if touch(piece, pixel)), None)
        if cut_off is None:
            raise UsageError("that point is on an outline that is there already; click on the other lesion")
        rest = lesions.with_lesion(changed_to(lesion, without(lesion.region, cut_off)))
        return edited(outline, rest.with_lesion(NumberedLesion(number, cut_off, "corrected")), past, number)

    speck = lesions.specks_touching(pixel)
    if speck.patch.size:
        return edited(outline, lesions.with_lesion(NumberedLesion(number, speck, "pointed")), past, number)

    found = lesion_at(outline.pixels(), x, y, default_segmenter(), lesions.without_specks)
    free = pieces_of(apart_from(found.region, lesions.without_specks)) if found else []
    if not found or not free:
        raise NothingThere(NOTHING_THERE.format(x, y) + "; if there is one, draw it with the brush or as a polygon")
    region = min(free, key=lambda piece: distance_to(piece, x, y))
    added = lesions.without_specks_touching(region).with_lesion(
        NumberedLesion(number, region, "pointed", found.confidence)
    )
    return edited(outline, added, replace(past, points=(*past.points, Click("inside", x, y))[-MOST_CLICKS:]), number)


def apply_stroke(outline: Outline, stroke: Region, erase: bool = False) -> Outline:
    """Adds a brush stroke or a polygon to the mask, or erases it. Clicks elsewhere will leave its pixels alone.

    A stroke joins the lesions that it touches. If it touches none, it is a new lesion, however small.
    """
    lesions, shape = outline.lesions, outline.photo.shape
    if stroke.shape != shape:
        raise UsageError(f"the stroke's shape is {stroke.shape}, but the photo's is {shape}")
    past = corrections_of(outline)
    number = None
    if erase:
        lesions = replace(lesions, specks=without(lesions.specks, stroke))
        for lesion in lesions.touching(stroke):
            if shared_area(lesion.region, stroke):
                number = lesion.number
                lesions = lesions.with_lesion(changed_to(lesion, without(lesion.region, stroke)))
    else:
        for piece in pieces_of(stroke):
            touched = lesions.touching(piece)
            if touched:
                lesion = changed_to(touched[0], union([touched[0].region, piece], shape))
            else:
                lesion = NumberedLesion(lesions.last_number + 1, piece, "drawn")
            number = lesion.number
            lesions = lesions.with_lesion(lesion)
    held = union([past.held, stroke], shape) if past.held else stroke
    return edited(outline, lesions, replace(past, held=held), number)


def redraw(outline: Outline, number: int, region: Region, by_hand: bool = False) -> Outline:
    """Gives one lesion this region, cut back from the others. With `by_hand`, clicks leave the changed pixels alone."""
    lesion = outline.lesions.get(number)
    others = outline.lesions.without(number)
    neighbours = union([other.region for other in others.touching(region)], region.shape)
    region = apart_from(region, neighbours)
    past = corrections_of(outline)
    held = past.held or union([], region.shape)
    changed = difference(lesion.region, region)
    held = union([held, changed], region.shape) if by_hand else without(held, changed)
    return edited(outline, others.with_lesion(changed_to(lesion, region)), replace(past, held=held), number)


def loosen(outline: Outline, number: int, amount: float) -> Outline:
    """Moves one lesion's outline out by a share of its radius, or in if that is negative. It never vanishes."""
    region = outline.lesions.get(number).region
    moved = moved_outline(region, amount) if amount else region
    return redraw(outline, number, moved if moved.patch.size else region)


def remove(outline: Outline, *numbers: int) -> Outline:
    shape = outline.photo.shape
    removed = union([outline.lesions.get(number).region for number in numbers], shape)
    past = corrections_of(outline)
    held = without(past.held, removed) if past.held else None
    return edited(outline, outline.lesions.without(*numbers), replace(past, held=held), None)


def remove_at(outline: Outline, point: ArrayLike) -> Outline:
    """Removes the lesion or the speck at the point, or near it."""
    lesions, shape = outline.lesions, outline.photo.shape
    x, y = read_point("point", point, shape)
    lesion = lesions.nearest(x, y)
    to_lesion = distance_to(lesion.region, x, y) if lesion else math.inf
    to_speck = distance_to(lesions.specks, x, y)
    if min(to_lesion, to_speck) > REMOVE_REACH * max(shape):
        raise UsageError("there is no outline there; click inside the one to remove")
    if lesion and to_lesion <= to_speck:
        return remove(outline, lesion.number)
    speck = min(pieces_of(lesions.specks), key=lambda piece: distance_to(piece, x, y))
    return edited(outline, lesions.without_specks_touching(speck), corrections_of(outline), None)


def changed_to(lesion: NumberedLesion, region: Region) -> NumberedLesion:
    if region.same_as(lesion.region):
        return lesion
    return NumberedLesion(lesion.number, region, "drawn" if lesion.source == "drawn" else "corrected")


def edited(outline: Outline, lesions: LesionList, corrections: Corrections, number: int | None) -> Outline:
    """The outline with these lesions. It forgets the clicks that no longer hold."""
    if not lesions:
        lesions = replace(lesions, specks=union([], lesions.shape))  # "No lesion" is an empty mask.
    points = tuple(click for click in corrections.points if honours(lesions.region, click))
    number = number if any(lesion.number == number for lesion in lesions) else None
    return outline.with_lesions(lesions, replace(corrections, points=points, edited=number))


def corrections_of(outline: Outline) -> Corrections:
    past = outline.corrections or Corrections(given=may_be_by_a_person(outline))
    return replace(past, points=tuple(click for click in past.points if honours(outline.region, click)))


def may_be_by_a_person(outline: Outline) -> bool:
    """A mask from outside may be, unless it is exactly what the default model predicts."""
    if outline.confidence is not None or not outline.lesions:
        return False
    return not outline.region.same_as(predict_outline(default_segmenter(), outline.photo.source).region)


def pixel_at(x: int, y: int, shape: Size) -> Region:
    return Region(np.full((1, 1), 255, np.uint8), y, x, shape)
