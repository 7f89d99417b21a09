"""Turns a photo's outline into facts and files, whoever drew it. Workers run this too, so nothing is written."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from ..formats.encoding import mask_file
from ..formats.picture_formats import is_nifti
from ..imaging.scales import Scale, choose_scale
from ..inference.photo_outline import Outline
from ..inference.photo_outputs import Extras, pictures_of, probability_name, rows_of, ruler_scale
from ..storage.checksums import checksum_of
from .case import Case
from .facts import ExtraFiles, FoundRuler, StoredMeasures, StoredOutline, StoredPhoto, extra_files_made_from
from .lesion_numbers import EarlierLesion, earlier_lesions, renumbered
from .mask_files import marked_as_predicted
from .own_files import pixel_digest
from .photo_identity import Trails, digest, picture_id


class Update(NamedTuple):
    """All that is to be stored about a photo, ready to write."""

    facts: dict[str, Any]
    pictures: Mapping[str, bytes] = {}
    mask: bytes | None = None  # None where the file stays as it is


class ScalePlan(NamedTuple):
    """What is stored about a photo's scale, and what the call asks for."""

    stored: Scale | None = None
    is_fixed: bool = False  # A person set it, or must choose between two.
    ruler: FoundRuler | None = None
    given: float | None = None
    tick_mm: float | None = None

    @property
    def needs_search(self) -> bool:
        return bool(self.tick_mm) and (not self.ruler or self.ruler.tick_mm != self.tick_mm)

    def for_another_picture(self) -> "ScalePlan":
        """No scale holds for other pixels, but the ruler is looked for again."""
        return ScalePlan(given=self.given, tick_mm=self.tick_mm or (self.ruler.tick_mm if self.ruler else None))

    def chosen(self, outline: Outline | None = None) -> tuple[Scale | None, FoundRuler | None]:
        """The scale and the ruler. Without `outline`, the photo is not looked at."""
        ruler, stored = self.ruler, self.stored
        if outline and self.tick_mm and self.needs_search:
            ruler = FoundRuler(self.tick_mm, ruler_scale(outline, self.tick_mm))
        if outline and stored and stored.source == "file" and not self.is_fixed:
            stored = None  # It is read from the file again.
        scale = choose_scale(
            stored=stored,
            stored_by_a_person=self.is_fixed,
            given=self.given,
            ruler=ruler.scale if ruler and ruler.tick_mm == self.tick_mm else None,
            spacing=outline.photo.spacing if outline else None,
        )
        return scale, ruler


def scale_plan(case: Case) -> ScalePlan:
    request = case.request
    waits_for_a_choice = bool(case.scale_rivals) and not (request.mm_per_pixel or request.tick_mm)
    is_fixed = case.scale_by is not None or waits_for_a_choice
    return ScalePlan(case.scale, is_fixed, case.ruler, request.mm_per_pixel, request.tick_mm)


def wanted_photo(case: Case, trails: Trails) -> StoredPhoto:
    """The photo with the names and the place that it has now."""
    trail = trails.to(os.path.dirname(case.path)) if case.path else case.origin.trail
    origin = case.origin._replace(name=case.name, batch=case.batch, trail=trail)
    return StoredPhoto(origin, case.stem, case.picture)


class UpdateMaker(NamedTuple):
    """Makes one photo's updates. It holds copies of all that it needs, so it can be sent to another process."""

    path: str
    photo: StoredPhoto  # with the names that it should have now
    outline: StoredOutline | None  # the one that it has so far
    extras: Mapping[str, Any]
    scale: ScalePlan
    earlier: Sequence[EarlierLesion] = ()
    was_decided: bool = False
    extra_files: ExtraFiles | None = None

    @classmethod
    def of(cls, case: Case, trails: Trails) -> "UpdateMaker":
        """With the names, the extras and the scale that the photo should have now."""
        return cls(
            path=case.path,
            photo=wanted_photo(case, trails),
            outline=case.outline,
            extras=case.extras | dict(case.request.extras),
            scale=scale_plan(case),
            earlier=earlier_lesions(case),
            was_decided=any(entry.value.word for entry in case.history("verdict").entries),
            extra_files=case.extra_files,
        )

    def plain_update(self) -> Update:
        """The names, the extras and the scale, which need no look at the photo."""
        return Update(self._facts(*self.scale.chosen()))

    def scale_of(self, outline: Outline) -> Scale | None:
        """The scale that the photo's file, as it is now, would get with this outline."""
        return self._for_the_file_as_it_is(False, outline.photo.checksum).scale.chosen(outline)[0]

    def measured(self, outline: Outline) -> Update:
        """The measures and the pictures of the stored outline. `outline` is that one, read with its photo."""
        assert self.outline
        scale, ruler = self.scale.chosen(outline)
        facts, stem = self._facts(scale, ruler), self.photo.stem
        pictures: dict[str, bytes] = {}
        if self.outline.pixels:
            # A folder may be reviewed with a lighter install than the one that predicted it.
            writes_dicom = bool(self.extras.get("dicom_seg") and find_spec("highdicom"))
            extras = Extras(**{**self.extras, "dicom_seg": writes_dicom})
            rows = rows_of(outline, extras, scale)
            if not len(outline.lesions) and self.earlier:  # An empty mask keeps the photo's first row.
                rows[0]["lesion"] = min((one.age, one.record["number"]) for one in self.earlier)[1]
            facts[f"measures {self.outline.id}"] = StoredMeasures(json.dumps(rows), scale, extras.measure)
            pictures = pictures_of(outline, Path(self.path), stem, extras, scale)
        if self.extras or self.extra_files:
            checksums: dict[str, int | None] = {name: checksum_of(content) for name, content in pictures.items()}
            # Only the network can make its probabilities again.
            if self.outline.pixels and self.extras.get("probabilities"):
                checksums[probability_name(stem)] = None
            facts["pictures"] = ExtraFiles(checksums, extra_files_made_from(self.outline, stem, self.extras, scale))
        return Update(facts, pictures)

    def with_outline(self, outline: Outline, template: StoredOutline, keep_numbers: bool = False) -> Update:
        """Makes `outline` the photo's, as its file is now. `template` says where the outline came from."""
        pixels = pixel_digest(outline.region)
        has_same_mask = bool(self.outline and self.outline.pixels == pixels and outline.region.patch.size)
        maker = self._for_the_file_as_it_is(has_same_mask, outline.photo.checksum)
        if maker.earlier and not keep_numbers:
            outline = replace(outline, lesions=renumbered(outline.lesions, maker.earlier, maker.was_decided))

        is_png = not is_nifti(Path(self.path))
        content = mask_file(outline.region, Path(self.path))
        if is_png and template.source == "model":
            content = marked_as_predicted(content, pixels)
        stored = template._replace(
            picture=maker.photo.picture,
            pixels=pixels,
            suffix=".png" if is_png else ".nii.gz",
            checksum=checksum_of(content),
            lesions=outline.lesions.to_records(),
            status=outline.status,
            reason=outline.reason,
            confidence=outline.confidence,
        )
        identity = stored.picture, pixels, stored.lesions, stored.source, stored.status, stored.reason
        stored = stored._replace(id=digest(ascii(identity).encode()))
        facts, pictures, _ = maker._replace(outline=stored).measured(outline)
        return Update(facts | {"outline": stored}, pictures, content)

    def without_outline(self) -> Update:
        maker = self._for_the_file_as_it_is(has_same_mask=False)
        facts = maker.plain_update().facts | {"outline": StoredOutline(maker.photo.picture)}
        if self.extra_files:
            facts["pictures"] = ExtraFiles({}, [])
        return Update(facts)

    def _for_the_file_as_it_is(self, has_same_mask: bool, file_checksum: int | None = None) -> "UpdateMaker":
        """A changed file with the very same mask is the same picture. Any other may show another patient."""
        before = self.photo.origin
        origin = before.as_now(self.path, file_checksum)
        is_same_file = origin.content == before.content and before.checksum in (None, origin.checksum)
        if self.outline and (is_same_file or has_same_mask):
            return self._replace(photo=self.photo._replace(origin=origin))
        photo = StoredPhoto(origin, self.photo.stem, picture_id(origin))
        return self._replace(photo=photo, scale=self.scale.for_another_picture(), earlier=(), was_decided=False)

    def _facts(self, scale: Scale | None, ruler: FoundRuler | None) -> dict[str, Any]:
        facts: dict[str, Any] = {"photo": self.photo}
        if self.extras:
            facts["extras"] = self.extras
        if scale != self.scale.stored:
            facts[f"scale {self.photo.picture}"] = scale
        if ruler:
            facts[f"ruler {self.photo.picture}"] = ruler
        return facts
