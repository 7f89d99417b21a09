"""The corrections that a caller can make, and what a lesion remembers of them."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from ...errors import UsageError
from ...imaging.arrays import Size
from ...imaging.mask_windows import canvas_of, copy_where, cut, spanning, trimmed
from ...imaging.outline import Region
from ...imaging.outline_bending import (
    Click,
    Kind,
    honours,
)
from ...imaging.polygons import union
from ...storage.model_files import bundle_root
from ..lesion import Lesion
from ..segmenter import segment
from .add_lesion import another_lesion
from .closeup import ClickNetwork
from .one_click import Step

Model: TypeAlias = str | os.PathLike[str] | None
MOST_CLICKS = 200  # for one photo


@dataclass(frozen=True)
class Corrections:
    """What a person has done to a mask so far. It travels as `Lesion.clicks`."""

    points: tuple[Click, ...] = ()
    held: Region | None = None  # the pixels that were brushed, erased or drawn
    given: bool = False  # the mask came from elsewhere, so any of it may be a person's work

    def held_in(self, shape: Size) -> Region:
        return self.held or union([], shape)


def refine(
    lesion: Lesion,
    border: Iterable[ArrayLike] = (),
    inside: Iterable[ArrayLike] = (),
    outside: Iterable[ArrayLike] = (),
    *,
    model: Model = None,
) -> Lesion:
    """Corrects an outline with clicks.

    Each point is (x, y), in pixels of the photo as a viewer shows it. Give only the new points: a lesion remembers
    its earlier ones, up to 200.

    Args:
        lesion: the outline to correct. It is not changed.
        border: points that the outline must pass through.
        inside: points that must be lesion.
        outside: points that must not be lesion.
        model: a run of the recipe `clicks`, in place of the shipped click network.

    Returns:
        A new lesion, whose `confidence` is None.

    >>> lesion = dermseg.refine(dermseg.segment("photo.jpg"), border=[(412, 230)])
    >>> bool(lesion.mask[230, 412])
    True
    """
    if not isinstance(lesion, Lesion):
        raise UsageError(f"refine takes a Lesion, from segment or Lesion.from_mask, not {type(lesion).__name__}")
    region, shape = lesion.region, lesion.region.shape
    given: dict[Kind, Iterable[ArrayLike]] = {"border": border, "inside": inside, "outside": outside}
    new = [click for kind, points in given.items() for click in read_clicks(kind, points, shape)]
    if not new:
        return lesion
    past = remembered(lesion, region)
    clicks = past.points
    if len(clicks) + len(new) > MOST_CLICKS:
        raise UsageError(f"a photo takes up to {MOST_CLICKS} clicks; for a traced outline, use Lesion.from_polygons")
    if len({click[1:] for click in new}) < len(set(new)):
        raise UsageError("one point is given as two of border, inside and outside")
    network = click_network(model)
    for click in new:
        clicks = (*(earlier for earlier in clicks if earlier[1:] != click[1:]), click)
        region = Step(lesion.pixels(), network, region, clicks, past.held_in(shape), past.given).result()
    return lesion.with_region(region, replace(past, points=clicks))


def add_lesion(lesion: Lesion, point: ArrayLike, model: Model = None) -> Lesion:
    """Outlines the spot at (x, y) as a lesion of its own. No pixel of the other lesions changes."""
    shape = lesion.region.shape
    (click,) = read_clicks("inside", [point], shape)
    region = union([lesion.region, another_lesion(lesion.pixels(), click_network(model), lesion.region, click)], shape)
    past = remembered(lesion, region)
    return lesion.with_region(region, replace(past, points=(*past.points, click)[-MOST_CLICKS:]))


def paint(lesion: Lesion, stroke: Region, erase: bool = False) -> Lesion:
    """Adds a brush stroke or a polygon to the mask, or erases it. Clicks elsewhere will leave its pixels alone."""
    shape = stroke.shape
    canvas = canvas_of(lesion.region, spanning([lesion.region, stroke], [], 0, shape))
    copy_where(stroke, union([], shape) if erase else stroke, canvas)
    past = remembered(lesion, canvas)
    return lesion.with_region(trimmed(canvas), replace(past, held=union([past.held_in(shape), stroke], shape)))


def redraw(lesion: Lesion, region: Region, by_hand: bool = False) -> Lesion:
    """Replaces the lesion's mask. With `by_hand`, later clicks leave the changed pixels alone."""
    past = remembered(lesion, region)
    held = past.held_in(region.shape)
    window = spanning([lesion.region, region, held], [], 0, region.shape)
    changed = cut(lesion.region, window) ^ cut(region, window)
    canvas = canvas_of(held, window)
    canvas.patch[:] = canvas.patch | changed if by_hand else canvas.patch & ~changed
    return lesion.with_region(region, replace(past, held=trimmed(canvas)))


def remembered(lesion: Lesion, region: Region) -> Corrections:
    """The lesion's corrections, less the clicks that `region` does not honour."""
    past: Corrections = lesion.clicks or Corrections(given=is_given(lesion))
    return replace(past, points=tuple(click for click in past.points if honours(region, click)))


def is_given(lesion: Lesion) -> bool:
    """Whether the mask may be a person's work. One that equals the default model's prediction is not."""
    if lesion.confidence is not None or lesion.region.patch.size == 0:
        return False
    return not lesion.region.same_as(segment(lesion.photo.source).region)


def read_clicks(kind: Kind, points: Iterable[ArrayLike], shape: Size) -> list[Click]:
    try:
        values = np.array(list(points))
    except (TypeError, ValueError):
        values = np.array([None])
    if len(values) == 0:
        return []
    if values.dtype.kind not in "iuf" or values.shape[1:] != (2,):
        raise UsageError(f"{kind} is a list of points, each with a number for x and one for y, such as [(120, 85)]")
    height, width = shape
    # A pixel reaches half a step from its centre, and so may the points of `Lesion.polygons`.
    astray = values[~((values >= -0.5) & (values < (width, height))).all(1)]
    if len(astray):
        x, y = astray[0]
        raise UsageError(
            f"the {kind} point x={x:g}, y={y:g} is not in the photo, which is {width} wide and {height} high"
        )
    pixels = np.floor(values + 0.5).clip(0, (width - 1, height - 1)).astype(int)
    return [Click(kind, x, y) for x, y in pixels.tolist()]


def click_network(model: Model = None) -> ClickNetwork:
    path = bundle_root() / "models" / "clicks.onnx" if model is None else Path(model)
    path = path / "model.onnx" if path.is_dir() else path
    if not path.is_file():
        raise UsageError(f"{model}: not a click network. Give a finished run of the recipe clicks, or its model.onnx")
    return loaded(path.resolve(), path.stat().st_mtime_ns)


@lru_cache(maxsize=4)
def loaded(path: Path, modified: int) -> ClickNetwork:
    return ClickNetwork(path)


def warm_up(model: Model = None) -> None:
    """Loads the network and runs it once, so that the first click is as quick as the rest."""
    network = click_network(model)
    network(np.zeros((*network.size, 3), np.uint8), np.zeros((4, *network.size), np.float32))
