"""What one click makes of one lesion."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...imaging.arrays import Pixels
from ...imaging.clicked_regions import NEAR, asked_for, main_region
from ...imaging.mask_windows import apart_from, canvas_of, copy_where, spanning, trimmed, widened
from ...imaging.outline import Region
from ...imaging.outline_bending import CLEARANCE, Bender, Click, covers, distance_to, neighbours, stamp
from ...imaging.polygons import union
from ..click_model import ClickNetwork, Closeup

MOST_WIDENINGS = 3
MOST_STRETCH = 1.25  # radii. On validation photos, nearly all simulated clicks on a missed part lay nearer.


@dataclass(frozen=True)
class ClickedLesion:
    photo: Pixels
    network: ClickNetwork
    lesion: Region  # as it was before the click; empty for a new lesion
    others: Region  # the photo's other lesions, which must not change
    clicks: Sequence[Click]  # those on this lesion, and all outside clicks; the new one is last
    held: Region  # the pixels that a person brushed or erased
    given: bool  # any of the outline may be a person's work

    @property
    def click(self) -> Click:
        return self.clicks[-1]

    @property
    def marks(self) -> list[Click]:
        """The clicks that must be lesion."""
        return [click for click in self.clicks if click.kind != "outside"]

    def corrected(self) -> Region:
        view = self.view_of(self.lesion)
        if self.is_by_hand(view):
            return self.finished(self.bent(self.lesion, view), keep_strokes=False)
        # A model's only lesion may give way to one elsewhere: the model may have taken ink or a shadow for it.
        may_move = self.others.patch.size == 0 and not self.given
        found = self.predicted(view, self.lesion, must_touch=not may_move)
        # The lesion may be far larger than its outline was, and the window's edge must not become its border.
        for _ in range(MOST_WIDENINGS):
            if not view.cuts(found):
                break
            view = self.view_of(union([found, self.lesion], found.shape))
            found = self.predicted(view, self.lesion, must_touch=not may_move)
        if found.patch.size == 0 and self.marks:
            found = self.lesion
        canvas = self.bent(found, view)
        if self.given:
            asked = view.enlarge(asked_for(view.sample(self.lesion), view.sample(canvas), view.place(self.click)))
            redrawn = canvas
            canvas = canvas_of(self.lesion, redrawn.window)
            copy_where(asked, redrawn, canvas)
        return self.finished(canvas, keep_strokes=True)

    def reaches_click(self) -> bool:
        """Whether the lesion may go on to the click. The network alone would also stretch it over bare skin."""
        radius = math.sqrt(self.lesion.area / math.pi)
        if distance_to(self.lesion, self.click.x, self.click.y) > MOST_STRETCH * radius:
            return False
        view = self.view_of(self.lesion)
        found = self.predicted(view, self.lesion, must_touch=False)
        return distance_to(found, self.click.x, self.click.y) <= NEAR * view.scale

    def first_outline(self) -> Region:
        """What the click network finds in a photo that has no lesion yet. It may be empty."""
        rows, columns = self.lesion.shape
        whole = Closeup(self.photo, (slice(0, rows), slice(0, columns)), self.network)
        found = self.predicted(whole, self.lesion, must_touch=False)
        view = self.view_of(found)
        if found.patch.size and view.scale < whole.scale:
            return self.predicted(view, found, must_touch=True)
        return found

    def fitted(self, found: Region) -> Region:
        """A new lesion, made to obey the clicks. A click where the eraser has been asks for that lesion back."""
        return self.finished(self.bent(found, self.view_of(found)), keep_strokes=not self.is_on_stroke())

    def view_of(self, region: Region) -> Closeup:
        return Closeup.around(self.photo, spanning([region], self.marks, 0, region.shape), self.network)

    def is_on_stroke(self) -> bool:
        pixels = [(self.click.x, self.click.y), *neighbours(self.click)]
        return any(covers(self.held, x, y) for x, y in pixels)

    def is_by_hand(self, view: Closeup) -> bool:
        """Whether the click moves an outline that a person made, which the network would redraw."""
        painted = view.sample(self.held)[view.sample(self.lesion) > 0]
        return self.is_on_stroke() or 2 * int(np.count_nonzero(painted)) > painted.size

    def predicted(self, view: Closeup, so_far: Region, must_touch: bool) -> Region:
        levels = view.predict(so_far, self.others, self.clicks)
        return view.enlarge(main_region(levels, view.sample(so_far) if must_touch else None))

    def bent(self, region: Region, view: Closeup) -> Region:
        """The region, bent to the clicks, on a canvas that also has room for the lesion as it was."""
        margin = 2 + round(2 * CLEARANCE * view.scale)
        window = spanning([region, self.lesion], self.clicks, margin, region.shape)
        # A bend moves the outline on both sides of its click, by up to as much as the click lies outside.
        canvas = canvas_of(region, widened(window, round(self.farthest_miss(region)), region.shape))
        Bender(canvas, self.clicks, view.scale).bend()
        return canvas

    def farthest_miss(self, region: Region) -> float:
        if region.patch.size == 0:
            return 0
        return max((distance_to(region, click.x, click.y) for click in self.marks), default=0)

    def finished(self, canvas: Region, keep_strokes: bool) -> Region:
        """Clear of the other lesions, and with each clicked pixel as its click says."""
        canvas = canvas_of(apart_from(canvas, self.others), canvas.window)
        copy_where(self.held if keep_strokes else union([], canvas.shape), self.lesion, canvas)
        stamp(canvas, self.clicks, self.lesion)
        return trimmed(canvas)
