"""One click: which part of the mask it is meant for, and what becomes of that part."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from ...imaging.arrays import Pixels
from ...imaging.clicked_regions import asked_for, clicked_regions
from ...imaging.mask_windows import canvas_of, copy_where, spanning, trimmed
from ...imaging.outline import Region
from ...imaging.outline_bending import (
    CLEARANCE,
    Bender,
    Click,
    Contour,
    borders_in,
    covers,
    fill,
    gap,
    neighbours,
    stamp,
)
from ...imaging.polygons import union
from .closeup import ClickNetwork, Closeup

FAR = 0.03  # of the photo's long side: a click this far from the mask may be on another lesion


@dataclass(frozen=True)
class Step:
    photo: Pixels
    network: ClickNetwork
    region: Region
    clicks: Sequence[Click]  # the new one is last
    held: Region
    given: bool

    @property
    def click(self) -> Click:
        return self.clicks[-1]

    @property
    def nothing(self) -> Region:
        return union([], self.region.shape)

    def result(self) -> Region:
        contours = borders_in(self.region)
        # Size counts too, so that a speck does not take a click meant for the lesion beside it.
        target = min(contours, key=lambda c: gap(c, self.click) / math.sqrt(1 + cv2.arcLength(c, True)), default=None)
        far = target is None or gap(target, self.click) > FAR * max(self.region.shape)
        if far and self.click.kind != "outside" and (added := self.with_new_lesion()):
            return added
        if target is None:
            return self.region
        part, others = self.split(target, contours)
        # An outside click speaks of every part; any other, of the one that it lies on.
        own = [c for c in self.clicks[:-1] if c.kind == "outside" or not covers(others, c.x, c.y)] + [self.click]
        if all(click.kind == "outside" for click in own) and self.strikes_out(target, contours):
            return others
        return self.with_corrected(part, others, own)

    def split(self, target: Contour, contours: Sequence[Contour]) -> tuple[Region, Region]:
        if len(contours) == 1:
            return self.region, self.nothing
        others = canvas_of(self.region, self.region.window)
        fill(others, [target], 0)
        part = Region(self.region.patch ^ others.patch, others.top, others.left, others.shape)
        return trimmed(part), trimmed(others)

    def strikes_out(self, target: Contour, contours: Sequence[Contour]) -> bool:
        """Whether the click is in the middle of a lesser part: for a disc, within half its radius."""
        area = cv2.contourArea(target)
        in_middle = -gap(target, self.click) >= area / (1 + cv2.arcLength(target, True))
        return in_middle and area < max(map(cv2.contourArea, contours))

    def with_corrected(self, part: Region, others: Region, own: Sequence[Click]) -> Region:
        view = self.view(part, own)
        if self.is_by_hand(part, view):
            return self.merged(self.bent(part, own, view), others, self.nothing)
        # A lone region may give way to one elsewhere: the prediction may have taken ink or a shadow for the lesion.
        found = self.found(view, part, others, own, must_touch=others.patch.size > 0)
        canvas = self.bent(found, own, view)
        if self.given:
            asked = view.enlarge(asked_for(view.sample(part), view.sample(canvas), view.place(self.click)))
            canvas, whole = canvas_of(part, canvas.window), canvas
            copy_where(asked, whole, canvas)
        return self.merged(canvas, others, self.held)

    def with_new_lesion(self) -> Region | None:
        """None if the lesion under the click is one that the mask has already."""
        own = [click for click in self.clicks[:-1] if click.kind == "outside"] + [self.click]
        rows, columns = self.region.shape
        whole = Closeup(self.photo, (slice(0, rows), slice(0, columns)), self.network)
        found = self.found(whole, self.nothing, self.region, own, must_touch=True)
        if (whole.sample(found) & whole.sample(self.region)).any():
            return None
        view = self.view(found, own)
        if view.scale < whole.scale:
            found = self.found(view, found, self.region, own, must_touch=True)
        # A click where the eraser has been asks for that lesion back.
        held = self.nothing if self.is_on_stroke() else self.held
        return self.merged(self.bent(found, own, view), self.region, held)

    def view(self, part: Region, clicks: Sequence[Click]) -> Closeup:
        marks = [click for click in clicks if click.kind != "outside"]
        return Closeup.around(self.photo, spanning([part], marks, 0, part.shape), self.network)

    def is_on_stroke(self) -> bool:
        return any(covers(self.held, x, y) for x, y in [self.click[1:], *neighbours(self.click)])

    def is_by_hand(self, part: Region, view: Closeup) -> bool:
        """Whether the click moves an outline that a person made, which the network would redraw."""
        painted = view.sample(self.held)[view.sample(part) > 0]
        return self.is_on_stroke() or 2 * int(np.count_nonzero(painted)) > painted.size

    def found(self, view: Closeup, part: Region, others: Region, own: Sequence[Click], must_touch: bool) -> Region:
        """What the network makes of the part."""
        marks = [view.place(click) for click in own if click.kind != "outside"]
        levels = clicked_regions(view.predict(part, others, own), marks, view.sample(part) if must_touch else None)
        return view.enlarge(levels)

    def bent(self, part: Region, own: Sequence[Click], view: Closeup) -> Region:
        """The part, bent to its clicks, on a canvas that has room for the whole mask."""
        margin = 2 + round(2 * CLEARANCE * view.scale)
        canvas = canvas_of(part, spanning([part, self.region], self.clicks, margin, part.shape))
        # The part must not swallow a point that was clicked on another's border.
        foreign = [Click("outside", c.x, c.y) for c in self.clicks if c.kind == "border" and c not in own]
        Bender(canvas, [*own, *foreign], view.scale).bend()
        return canvas

    def merged(self, canvas: Region, others: Region, held: Region) -> Region:
        """With all that the click must leave alone."""
        copy_where(others, others, canvas)
        copy_where(held, self.region, canvas)
        stamp(canvas, self.clicks, self.region)
        return trimmed(canvas)
