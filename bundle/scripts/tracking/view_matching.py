"""Follows every lesion of a view, such as a back, through its visits. `maps` matches each two photos."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from ..datasets.rows import Pair
from ..errors import DermsegError
from ..imaging.scales import Point
from ..maps.comparing import NEW, NOT_COMPARABLE, NOT_SEEN, PairedLesion, chained, compare_photos
from ..maps.skin_map import SkinMap
from .changes import FIRST_TO_LAST, SKIPPING, SUCCESSIVE, VisitPair
from .identities import Identities, Seen
from .measurements import Measurement, regions_by_number
from .tracking_results import Course, LesionChange, PhotoPair, SamePlace, View

MOST_SKIPPED = 2  # visits that may lie between two photos that are matched, if those missed a lesion or did not match
ONLY_LINKED = "only the visits in between link its two outlines"
SEEN_ELSEWHERE = {
    NEW: "the photo before does not show it, but an earlier one does",
    NOT_SEEN: "this photo does not show it, but a later one does",
}


class Finding(NamedTuple):
    """What matching says of one lesion in two photos. A side is None where that photo does not list the lesion."""

    before: Seen | None
    after: Seen | None
    change: str
    reason: str
    place: SamePlace
    sizes: PairedLesion | None = None

    @property
    def seen(self) -> Seen:
        seen = self.before or self.after
        assert seen
        return seen


class MatchedVisits(NamedTuple):
    before: int
    after: int
    kind: str
    reason: str  # why the photos could not be matched
    findings: list[Finding]


def skin_map_of(photo: Pair, one: Measurement) -> SkinMap:
    """Its lesions are in the order of `one.photo_rows`."""
    regions = regions_by_number(photo, one.photo_rows) if one.photo_rows else {}
    return SkinMap.read(photo.image, list(regions.values()))


class ViewMatching:
    """Matches the photos of one view, and keeps one identity for each lesion."""

    def __init__(self, series: Sequence[Measurement], photos: Mapping[str, Pair]) -> None:
        """`series` has one photo for each visit."""
        self.series = list(series)
        self.identities = Identities(len(one.photo_rows) for one in series)
        self.matched: list[MatchedVisits] = []
        self._photos = photos
        self._maps: dict[int, SkinMap] = {}  # by visit
        self._paired: dict[tuple[Seen, Seen], Finding] = {}
        self._linked_visits = Identities([1] * len(series))  # those that a chain of matched photos joins
        for visit in range(len(series)):
            self._read(visit)
            self._match_with_earlier(visit)
            if visit < len(series) - 1:
                self._maps.pop(visit - MOST_SKIPPED - 1, None)
        self.first_to_last = self._compared_with_first_photos()

    def _read(self, visit: int) -> None:
        one = self.series[visit]
        if one.doubt:
            return
        try:
            self._maps[visit] = skin_map_of(self._photos[one.sighting.image], one)
        except DermsegError:
            self.series[visit] = one._replace(doubt="the photo or its mask cannot be read")

    def _match_with_earlier(self, visit: int) -> None:
        if visit == 0:
            return
        self._keep(self._compared(visit - 1, visit, SUCCESSIVE))
        for earlier in reversed(range(max(0, visit - 1 - MOST_SKIPPED), visit - 1)):
            if earlier not in self._maps or visit not in self._maps:
                continue
            is_linked = Seen(earlier, 0) in self._linked_visits.history(Seen(visit, 0))
            if is_linked and not (self._lacking(earlier, visit) and self._lacking(visit, earlier)):
                continue
            matched = self._compared(earlier, visit, SKIPPING)
            findings = [found for found in matched.findings if self._is_news(found, is_linked)]
            if findings:
                self._keep(matched._replace(findings=findings))

    def _compared_with_first_photos(self) -> list[MatchedVisits]:
        """Slow growth shows only over several visits, so each lesion of the last photo is compared with its first."""
        last = max(self._maps, default=0)
        ends = defaultdict(list)  # by the first visit
        for history in self.identities.histories():
            if len(history) > 2 and history[-1].visit == last:
                ends[history[0].visit].append((history[0], history[-1]))
        results = []
        for first, own in sorted(ends.items()):
            if first not in self._maps:
                self._read(first)
            matched = self._compared(first, last, FIRST_TO_LAST)
            self._maps.pop(first, None)
            paired = {(found.before, found.after): found for found in matched.findings}
            findings = [paired.get(pair) or self._by_way_of_others(*pair, matched.reason) for pair in own]
            results.append(matched._replace(findings=findings))
        return results

    def _by_way_of_others(self, first: Seen, last: Seen, reason: str) -> Finding:
        """For a lesion whose first and last photo are linked only by the visits between them."""
        links = list(pairwise(self.identities.history(first)))
        steps = [self._paired[link] for link in links if link in self._paired]
        zoom, turn = math.prod(step.place.zoom for step in steps), sum(step.place.turn for step in steps)
        place = SamePlace(self._centre(first), self._centre(last), zoom, turn)
        sizes = [step.sizes for step in steps if step.sizes and step.change != NOT_COMPARABLE]
        if len(sizes) < len(links):
            return Finding(first, last, NOT_COMPARABLE, reason or ONLY_LINKED, place)
        whole = chained(sizes)
        return Finding(first, last, whole.change, "", place, whole)

    def _lacking(self, visit: int, other: int) -> bool:
        """Whether a lesion of this visit has no partner at the other one."""
        histories = (self.identities.history(Seen(visit, at)) for at in range(len(self.series[visit].photo_rows)))
        return any(all(seen.visit != other for seen in history) for history in histories)

    def _is_news(self, found: Finding, is_linked: bool) -> bool:
        """Of two photos that the visits between them link already, only the pairs that those missed are kept."""
        if found.before and found.after:
            return self.identities.can_join(found.before, found.after)
        return not is_linked

    def _keep(self, matched: MatchedVisits) -> None:
        self.matched.append(matched)
        visits = Seen(matched.before, 0), Seen(matched.after, 0)
        if not matched.reason and self._linked_visits.can_join(*visits):
            self._linked_visits.join(*visits)
        for found in matched.findings:
            if found.before and found.after:
                self.identities.join(found.before, found.after)
                self._paired[found.before, found.after] = found

    def _centre(self, seen: Seen) -> Point:
        row = self.series[seen.visit].photo_rows[seen.lesion]
        return row["centre_x"], row["centre_y"]

    def _compared(self, before: int, after: int, kind: str) -> MatchedVisits:
        doubts = VisitPair(self.series[before], self.series[after], kind).doubts
        if doubts:
            return MatchedVisits(before, after, kind, doubts, [])
        comparison = compare_photos(self._maps[before], self._maps[after])
        findings = []
        for paired in comparison.pairs:
            old, new = Seen(before, paired.before), Seen(after, paired.after)
            there = comparison.place_after(*self._centre(old))
            place = SamePlace(self._centre(old), self._centre(new), there.zoom, there.turn)
            findings.append(Finding(old, new, paired.change, paired.reason, place, paired))
        for alone in comparison.only_after:
            new = Seen(after, alone.index)
            there = comparison.place_before(*self._centre(new))
            place = SamePlace((there.x, there.y), self._centre(new), 1 / there.zoom, -there.turn)
            findings.append(Finding(None, new, alone.change, alone.reason, place))
        for alone in comparison.only_before:
            old = Seen(before, alone.index)
            there = comparison.place_after(*self._centre(old))
            place = SamePlace(self._centre(old), (there.x, there.y), there.zoom, there.turn)
            findings.append(Finding(old, None, alone.change, alone.reason, place))
        return MatchedVisits(before, after, kind, comparison.reason, findings)


class ViewResults:
    """Gives each lesion of a matched view its id, and turns the findings into rows."""

    def __init__(self, view_id: str, matching: ViewMatching) -> None:
        self.view_id = view_id
        self.series = matching.series
        self.identities = matching.identities
        # A lesion keeps the number that it has in the first photo. Those that appear later get the next numbers.
        first_numbers = [row["lesion"] for row in self.series[0].photo_rows]
        histories = self.identities.histories()
        start = max(first_numbers, default=0) + 1
        numbers = [*first_numbers, *range(start, start + len(histories) - len(first_numbers))]
        self.histories = dict(zip(numbers, histories, strict=True))
        self.numbers = {seen: number for number, history in self.histories.items() for seen in history}

    def lesion_id(self, number: int) -> str:
        return f"{self.view_id}#{number}"

    def measurement(self, number: int, visit: int, seen: Seen | None) -> Measurement:
        photo = self.series[visit]
        sighting = replace(photo.sighting, lesion_id=self.lesion_id(number))
        return photo._replace(sighting=sighting, measures=photo.photo_rows[seen.lesion] if seen else {})

    def change(self, found: Finding, before: int, after: int, kind: str) -> LesionChange:
        number = self.numbers[found.seen]
        old = self.measurement(number, before, found.before)
        new = self.measurement(number, after, found.after)
        pair = VisitPair(old, new, kind)
        history = self.histories[number]
        was_seen_earlier = found.change == NEW and history[0].visit <= before
        is_seen_later = found.change == NOT_SEEN and history[-1].visit >= after
        if was_seen_earlier or is_seen_later:
            row = pair.row(NOT_COMPARABLE, SEEN_ELSEWHERE[found.change])
        else:
            row = pair.row(found.change, found.reason)
        if found.sizes and found.change != NOT_COMPARABLE:
            row |= pair.figures([found.sizes.diameter_ratio, found.sizes.area_ratio])
        return LesionChange(number, pair, row, found.place)

    def photo_pair(self, matched: MatchedVisits) -> PhotoPair:
        before, after, kind, reason, findings = matched
        changes = [self.change(found, before, after, kind) for found in findings]
        changes.sort(key=lambda change: change.number)
        return PhotoPair(VisitPair(self.series[before], self.series[after], kind), reason, changes)

    def courses(self, changes: Sequence[LesionChange]) -> list[Course]:
        courses = {}
        for number, history in self.histories.items():
            visits = [[self.measurement(number, seen.visit, seen)] for seen in history]
            courses[number] = Course(self.lesion_id(number), visits)
        for change in changes:
            courses[change.number].changes.append(change.row)
        return list(courses.values())


def follow_view(view_id: str, series: Sequence[Measurement], photos: Mapping[str, Pair]) -> View:
    """`series` has one photo for each visit, in the order of time."""
    matching = ViewMatching(series, photos)
    results = ViewResults(view_id, matching)
    photo_pairs = [results.photo_pair(matched) for matched in matching.matched]
    overall = [change for matched in matching.first_to_last for change in results.photo_pair(matched).changes]
    changes = [change for photo_pair in photo_pairs for change in photo_pair.changes]
    numbers = {one.sighting.image: dict[int, int]() for one in series}
    for seen, number in results.numbers.items():
        photo = series[seen.visit]
        numbers[photo.sighting.image][photo.photo_rows[seen.lesion]["lesion"]] = number
    return View(view_id, photo_pairs, overall, results.courses([*changes, *overall]), numbers)
