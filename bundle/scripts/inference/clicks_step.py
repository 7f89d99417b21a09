"""One click: which part of the mask it is meant for, and what becomes of that part."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from ..imaging.arrays import Pixels
from ..imaging.outline import Region
from ..imaging.polygons import union
from .clicks_outline import (
    CLEARANCE,
    Bender,
    Click,
    Contour,
    contours_of,
    covers,
    cut,
    fill,
    gap,
    neighbours,
    overlap,
    spanning,
    stamp,
    trimmed,
    widened,
    within,
)
from .clicks_view import ClickNetwork, View

FAR = 0.03  # of the photo's long side: a click this far from the mask may be on another lesion


@dataclass(frozen=True)
class Step:
    photo: Pixels
    network: ClickNetwork
    region: Region
    held: Region
    clicks: Sequence[Click]  # the new one is last

    @property
    def click(self) -> Click:
        return self.clicks[-1]

    @property
    def nothing(self) -> Region:
        return union([], self.region.shape)

    def result(self) -> Region:
        contours = contours_of(self.region)
        target = min(contours, key=lambda contour: gap(contour, self.click), default=None)
        far = target is None or gap(target, self.click) > FAR * max(self.region.shape)
        if far and self.click.kind != "outside":
            added = self.new_lesion()
            if added:
                return added
        if target is None:
            return self.region
        part, others = self.split(target, contours)
        # An outside click speaks of every part; any other, of the one that it lies on.
        own = [c for c in self.clicks[:-1] if c.kind == "outside" or not covers(others, c.x, c.y)] + [self.click]
        view = self.view(part, own)
        if self.is_by_hand(part, view):
            return self.merged(part, others, own, view, self.nothing)
        levels = self.chosen(view.predict(part, others, own), view, own, part if others.patch.size else None)
        return self.merged(view.enlarge(levels), others, own, view, self.held)

    def view(self, part: Region, clicks: Sequence[Click]) -> View:
        marks = [click for click in clicks if click.kind != "outside"]
        return View.around(self.photo, spanning([part], marks, 0, part.shape), self.network)

    def split(self, target: Contour, contours: Sequence[Contour]) -> tuple[Region, Region]:
        if len(contours) == 1:
            return self.region, self.nothing
        others = widened(self.region, self.region.window)
        fill(others, [target], 0)
        part = Region(self.region.patch ^ others.patch, others.top, others.left, others.shape)
        return trimmed(part), trimmed(others)

    def is_by_hand(self, part: Region, view: View) -> bool:
        """Whether the click moves an outline that a person made. The network would redraw it all."""
        if self.held.patch.size == 0:
            return False
        on_stroke = any(covers(self.held, x, y) for x, y in [self.click[1:], *neighbours(self.click)])
        painted = view.sample(self.held)[view.sample(part) > 0]
        return on_stroke or 2 * np.count_nonzero(painted) > painted.size

    def new_lesion(self) -> Region | None:
        """The mask with the lesion under the click added; None if that is one which it has already."""
        own = [click for click in self.clicks[:-1] if click.kind == "outside"] + [self.click]
        rows, columns = self.region.shape
        view = View(self.photo, (slice(0, rows), slice(0, columns)), self.network)
        levels = self.chosen(view.predict(self.nothing, self.region, own), view, own, self.nothing)
        if view.sample(self.region)[levels > 127].any():
            return None
        found = view.enlarge(levels)
        if found.patch.size == 0:
            found = self.spot(view)
        closer = self.view(found, own)
        if closer.scale < view.scale:
            levels = self.chosen(closer.predict(found, self.region, own), closer, own, found)
            found = closer.enlarge(levels) if (levels > 127).any() else found
        # A click where the eraser has been asks for that lesion back.
        held = self.nothing if covers(self.held, self.click.x, self.click.y) else self.held
        return self.merged(found, self.region, own, closer, held)

    def spot(self, view: View) -> Region:
        """For a click at which the network sees nothing."""
        radius = round(2 * CLEARANCE * view.scale)
        canvas = widened(self.nothing, spanning([], [self.click], radius, self.region.shape))
        cv2.circle(canvas.patch, (self.click.x - canvas.left, self.click.y - canvas.top), radius, 255, cv2.FILLED)
        return canvas

    def chosen(self, levels: Pixels, view: View, clicks: Sequence[Click], near: Region | None) -> Pixels:
        """The levels with holes filled, and only the largest region and those that were clicked left.

        With `near`, the largest is taken from the regions that touch it.
        """
        mask = (levels > 127).view(np.uint8)
        contours = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
        marks = [view.place(click) for click in clicks if click.kind != "outside"]
        kept = [c for c in contours if any(cv2.pointPolygonTest(c, mark, True) > -3 for mark in marks)]
        before = None if near is None else view.sample(near)
        for contour in sorted(contours, key=cv2.contourArea, reverse=True):
            if before is None or before[cv2.drawContours(np.zeros_like(mask), [contour], 0, 1, cv2.FILLED) > 0].any():
                kept.append(contour)
                break
        solid = np.zeros_like(mask)
        for contour in kept:
            cv2.drawContours(solid, [contour], 0, 1, cv2.FILLED)
        return np.asarray(np.where(solid == mask, levels, 255 * solid), np.uint8)

    def merged(self, part: Region, others: Region, own: Sequence[Click], view: View, held: Region) -> Region:
        """The part, bent to its clicks, together with all that the click must leave alone."""
        margin = 2 + round(2 * CLEARANCE * view.scale)
        window = spanning([part, self.region], self.clicks, margin, part.shape)
        canvas = widened(part, window)
        # The part must not swallow a point that was clicked on another's border.
        foreign = [Click("outside", c.x, c.y) for c in self.clicks if c.kind == "border" and c not in own]
        Bender(canvas, [*own, *foreign], view.scale).bend()
        canvas.patch[within(others.window, window)] |= others.patch
        shared = overlap(held.window, window)
        where = held.patch[within(shared, held.window)]
        if where.size:
            cv2.copyTo(cut(self.region, shared), where, canvas.patch[within(shared, window)])
        stamp(canvas, self.clicks, self.region)
        return trimmed(canvas)
