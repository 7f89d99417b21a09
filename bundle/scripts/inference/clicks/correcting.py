"""The corrections that a program can make to a `Lesion`."""

from collections.abc import Iterable

from numpy.typing import ArrayLike

from ...errors import UsageError
from ...imaging.outline import Region
from ...imaging.outline_bending import Click, Kind
from ...imaging.points import read_points
from ..click_model import ClickModel
from ..lesion import Lesion, outline_of
from .edits import MOST_CLICKS, apply_click, apply_stroke


def refine(
    lesion: Lesion,
    border: Iterable[ArrayLike] = (),
    inside: Iterable[ArrayLike] = (),
    outside: Iterable[ArrayLike] = (),
    *,
    model: ClickModel = None,
) -> Lesion:
    """Corrects an outline with clicks.

    Each point is (x, y), in pixels of the photo as a viewer shows it, and acts on the nearest lesion. Give only the new
    points: a lesion remembers its earlier ones, up to 200.

    Parameters
    ----------
    lesion
        The outline to correct. It is not changed.
    border
        Points that the outline must pass through.
    inside
        Points that must be lesion. A point on a separate spot adds that spot as a new lesion.
    outside
        Points that must not be lesion.
    model
        A run of the recipe `clicks`, in place of the shipped click network.

    Returns
    -------
    Lesion
        A new one, whose `confidence` is None.

    Examples
    --------
    >>> lesion = dermseg.refine(dermseg.segment("photo.jpg"), border=[(412, 230)])
    >>> bool(lesion.mask[230, 412])
    True
    """
    if not isinstance(lesion, Lesion):
        raise UsageError(f"refine takes a Lesion, from segment or Lesion.from_mask, not {type(lesion).__name__}")
    outline = outline_of(lesion)
    given: dict[Kind, Iterable[ArrayLike]] = {"border": border, "inside": inside, "outside": outside}
    clicks = [
        Click(kind, x, y) for kind, points in given.items() for x, y in read_points(kind, points, outline.photo.shape)
    ]
    if not clicks:
        return lesion
    earlier = outline.corrections.points if outline.corrections else ()
    if len(earlier) + len(clicks) > MOST_CLICKS:
        raise UsageError(f"a photo takes up to {MOST_CLICKS} clicks; for a traced outline, use Lesion.from_polygons")
    if len({(click.x, click.y) for click in clicks}) < len(set(clicks)):
        raise UsageError("one point is given as two of border, inside and outside")
    for click in clicks:
        outline = apply_click(outline, click.kind, (click.x, click.y), model=model)
    return Lesion(outline)


def paint(lesion: Lesion, stroke: Region, erase: bool = False) -> Lesion:
    """Adds a brush stroke to the mask, or erases it. Later clicks elsewhere leave its pixels alone.

    Parameters
    ----------
    lesion
        The outline to correct. It is not changed.
    stroke
        `Region.of(mask)`, for a boolean mask of the photo's size. If it touches no lesion, it becomes a new one.
    erase
        Take the stroke's pixels out of the mask.
    """
    return Lesion(apply_stroke(outline_of(lesion), stroke, erase))
