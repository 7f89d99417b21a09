"""Says which masks a call makes and which it keeps, and why. The reasons are printed."""

from dataclasses import dataclass

from ..inference.photo_outputs import probability_name
from ..storage.model_files import identity
from ..study.case import Case
from ..study.facts import Method
from ..study.out_of_date import is_behind
from ..study.photo_identity import content_id
from ..study.record import Record


@dataclass(frozen=True)
class RerunRules:
    """A prediction that nobody has decided on is redone if its photo changed, with `replace`, or if the call names
    another model or setting. A default that changed with an upgrade redoes nothing.
    """

    record: Record
    method: Method
    model_named: bool
    replace: bool
    wants_probabilities: bool

    def why_mask_is_lacking(self, case: Case) -> str:
        """Empty if the photo needs no mask, whatever the call asks for."""
        if not case.outline:
            return "it is new"
        was_unreadable = case.standing == "unusable" and not case.mask_name
        if case.standing != "predicted" and not was_unreadable:
            return ""
        if case.photo_changed() and (not was_unreadable or content_id(case.path)):
            return "the photo changed"
        if case.has_mask or was_unreadable or self.record.settings.get("blind"):
            return ""
        if case.mask_state == "stale":
            return "" if is_behind(self.record, case) else "the mask's file held another mask"
        return "there was no mask"

    def why_segment(self, case: Case) -> str:
        """Empty if the photo keeps its mask."""
        why = self.why_mask_is_lacking(case)
        if why or case.standing != "predicted" or not case.outline:
            return why
        if self.replace:
            return "--replace was given"
        if case.outline.source != "model":
            return ""
        earlier = case.outline.method
        if earlier != self.method and self._names_another_method_than(earlier):
            return "the model or a setting is another"
        if self.lacks_probabilities(case) and self._is_same_method(earlier):
            return "the probabilities were missing"
        return ""

    def why_kept(self, case: Case) -> str:
        assert case.outline
        if case.mask_state == "edited":
            return "edited in another program, and kept as corrected"
        if case.standing != "predicted":
            return "accepted or corrected, and kept"
        if case.outline.source != "model":
            return "left for a decision in `dermseg review`"
        stays_wide = case.outline.method.wide and not self.names_a_method
        if stays_wide or self._is_same_method(case.outline.method):
            return "done before"
        return "done before with another model or setting (--replace redoes that)"

    def lacks_probabilities(self, case: Case) -> bool:
        return self.wants_probabilities and not (self.record.path / probability_name(case.stem)).exists()

    @property
    def names_a_method(self) -> bool:
        return self.model_named or any(self.method.settings)

    def _is_same_model(self, earlier: Method) -> bool:
        return earlier.model == self.method.model or identity(earlier.model) == identity(self.method.model)

    def _is_same_method(self, earlier: Method) -> bool:
        return self._is_same_model(earlier) and earlier.settings == self.method.settings

    def _names_another_method_than(self, earlier: Method) -> bool:
        if self.model_named and not self._is_same_model(earlier):
            return True
        return any(new and new != old for old, new in zip(earlier.settings, self.method.settings, strict=True))
