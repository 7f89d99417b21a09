"""Chooses the class that is the lesion, once for a whole dataset: the one that --label names, or else by its name."""

import os
import re
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

from ..errors import DermsegError, UsageError
from ..formats.annotations import MASK_LEGENDS, Drawing, lesion_classes, read_class_names
from ..formats.annotations.class_names import is_background, is_guess
from ..wording import counted
from . import layouts
from .candidates import FoundMask, Request
from .layouts import KIND_WORDS
from .photo_names import caseless, first_few, some, split_named, words
from .rows import Dataset, Painted, file_of

VALUES = re.compile(r"(\s*(\d+|#[0-9a-f]{6})\s*(,|$))+", re.IGNORECASE)  # such as `--label 1,2` or `#ff0000`
Legend = Mapping[str, str]  # the name of each class number


class ClassChoice:
    """Call `of_wanted_files` before masks and photos are paired, and `applied` after that."""

    def __init__(self, root: Path, request: Request, dataset: Dataset) -> None:
        self.root = root.absolute()
        self.label = request.label
        self.as_truth = request.as_truth
        self.dataset = dataset
        self.is_lesion = self.label is None or words(self.label) - {"skin"} in ({"lesion"}, {"lesions"})
        self.values = self.label if self.label and VALUES.fullmatch(self.label) else None
        self._legend_near = cache(self._read_legend)

    def _read_legend(self, folder: str, patterns: Sequence[str]) -> Legend:
        path = Path(folder).absolute()
        files = [file for pattern in patterns for file in sorted(path.glob(pattern)) if not file.name.startswith(".")]
        for file in files:
            try:
                legend = read_class_names(file)
            except DermsegError as error:
                self.dataset.warnings.append(f"The names of classes were not read from {error}")
                continue
            if legend:
                return legend
        is_inner_folder = self.root in path.parents or words(path.name) & KIND_WORDS or split_named(path.name)
        return self._legend_near(str(path.parent), patterns) if is_inner_folder else {}

    def _legend_of(self, mask: FoundMask) -> Legend:
        """From a file in the mask's folder, or above it in the dataset. Only pictures and YOLO's files need one."""
        file = str(file_of(mask.source))
        if mask.is_picture:
            return self._legend_near(os.path.dirname(file), MASK_LEGENDS)
        if isinstance(mask.source, Drawing) and file.lower().endswith(".txt"):
            return self._legend_near(os.path.dirname(file), layouts.YOLO_LEGENDS)
        return {}

    def of_wanted_files(self, masks: Sequence[FoundMask]) -> list[FoundMask]:
        """Some datasets have a folder or a file for each class, or hold the other classes only as outlines."""
        if self.label and not self.values:
            in_own_files = self._in_files_named(self.label, masks)
            if in_own_files:
                joined = ", and joined those of each photo into one mask" if in_own_files[0].is_part else ""
                count = counted(len(in_own_files), "file")
                self.dataset.notes.append(f"Took only the {count} of '{self.label}'{joined}")
                self.label = None  # Each of these files holds only a wanted class.
                return in_own_files
            with_classes = [mask for mask in masks if mask.stated.label or isinstance(mask.source, Drawing)]
            if with_classes and not self.is_lesion:
                return with_classes
        features = [mask.stated.feature for mask in masks if mask.stated.feature]
        if features:
            kinds = some(sorted(set(features)))
            if self.label and not self.is_lesion:
                raise UsageError(f"--label {self.label}: there is no such feature. The features are: {kinds}")
            self.dataset.notes.append(f"Left out {len(features)} masks of features ({kinds}); --label NAME takes one")
        return [mask for mask in masks if not mask.stated.feature]

    def _in_files_named(self, label: str, masks: Sequence[FoundMask]) -> list[FoundMask]:
        """The pictures whose name or folder is that of a class in `label`, such as `globules,streaks`."""
        names = {caseless(name.strip()) for name in label.split(",")} - {""}
        wanted = names | {caseless(label)}  # A folder's name may hold a comma.
        taken = []
        present: set[str] = set()
        for mask in masks:
            classes = wanted.intersection(map(caseless, (mask.stated.feature, *mask.annotator_hints)))
            if classes and mask.is_picture:
                present |= classes
                hints = tuple(hint for hint in mask.annotator_hints if caseless(hint) not in wanted)
                taken.append(mask._replace(annotator_hints=hints, is_part=len(names) > 1))
        missing = set() if caseless(label) in present else names - present
        if taken and missing and self.as_truth:
            features = {mask.stated.feature for mask in masks} - {""}
            folders = {hint for mask in masks for hint in mask.annotator_hints[-1:]}
            known = some(sorted(features or folders), 10)
            raise UsageError(
                f"--label {label}: there are no masks of {some(sorted(missing))}. The classes are: {known}"
            )
        return taken

    def applied(self, masks_by_photo: Mapping[int, Sequence[FoundMask]]) -> dict[int, list[FoundMask]]:
        """Each photo's masks, so that they show only the chosen class."""
        named = {number: list(map(self._with_class_names, masks)) for number, masks in masks_by_photo.items()}
        legend: dict[str, str] = {}
        classes: set[str] = set()
        on_one_photo = set()  # each set of classes that are drawn together
        for masks in named.values():
            on_one_photo.add(frozenset(mask.stated.label for mask in masks if mask.stated.label))
            for mask in masks:
                own_legend = self._legend_of(mask)
                legend |= own_legend
                classes.update(own_legend.values())
                if isinstance(mask.source, Drawing):
                    classes |= mask.source.declared
                    on_one_photo.add(mask.source.labels)
        classes.update(*on_one_photo)
        if not classes and not self.label:
            return named

        chosen = self._choose(classes, on_one_photo, legend)
        self._report(classes, chosen)
        kept = {}
        for number, masks in named.items():
            showing = (self._showing(mask, chosen) for mask in masks)
            kept[number] = [mask for mask in showing if mask]
        left_out = sum(map(len, named.values())) - sum(map(len, kept.values()))
        if left_out:
            self.dataset.notes.append(f"Left out {left_out} masks of other classes")
        return self._without_forgotten_classes(kept) if self.is_lesion else kept

    def _with_class_names(self, mask: FoundMask) -> FoundMask:
        legend = self._legend_of(mask)
        if legend and isinstance(mask.source, Drawing):
            return mask._replace(source=mask.source.with_names(legend))
        return mask

    def _choose(self, classes: set[str], on_one_photo: set[frozenset[str]], legend: Legend) -> frozenset[str]:
        try:
            chosen = lesion_classes(classes, self.label, legend, on_one_photo)
        except UsageError:  # Plain masks declare no class, and predictions need not declare that of the truth.
            needs_no_name = self.is_lesion or (self.values and not classes)
            if self.as_truth and not needs_no_name:
                raise
            chosen = lesion_classes(classes, drawn=on_one_photo)
        return chosen or lesion_classes(classes)  # A picture's legend does not say which classes are drawn.

    def _report(self, classes: set[str], chosen: frozenset[str]) -> None:
        others = sorted(name or "(no name)" for name in classes - chosen if words(name) != {"background"})
        line = f"Took as the lesion: {some(sorted(chosen), 10) or 'no class'}"
        if not self.label and is_guess(chosen):
            doubt = "They may be diagnoses, since no photo has two of them. If one is no lesion, choose with --label"
            self.dataset.warnings.append(f"{line}. {doubt}")
        if others:
            self.dataset.notes.append(f"{line}. Not used: {some(others, 10)}. --label NAME chooses another class")
        elif any(classes):
            self.dataset.readings.append(line)

    def _showing(self, mask: FoundMask, chosen: frozenset[str]) -> FoundMask | None:
        """The mask with only the chosen classes, or None if it is a file of another class."""
        if isinstance(mask.source, Drawing):
            return mask._replace(source=mask.source.choosing(chosen))
        if mask.stated.label:
            return mask if mask.stated.label in chosen else None
        if mask.standing or mask.is_export:  # dermseg wrote it, with one class.
            return mask
        legend = self._legend_of(mask)
        foreground = [name for number, name in legend.items() if number != "0" and not is_background(name)]
        if len(legend) > 2 or len(foreground) > 1 or not chosen.issuperset(foreground):
            values = ",".join(number for number, name in legend.items() if name in chosen)
        elif self.values and not legend:  # A prediction in black and white has the class as 255.
            values = self.values if self.as_truth else f"{self.values},255,#ffffff"
        else:  # With only a background and the chosen class, any two values will do.
            return mask
        return mask._replace(source=Painted((file_of(mask.source),), values)) if values else None

    def _without_forgotten_classes(self, masks_by_photo: dict[int, list[FoundMask]]) -> dict[int, list[FoundMask]]:
        """An outline without a class must not pass for an empty mask."""
        unclassed = {
            number: mask.source
            for number, masks in masks_by_photo.items()
            for mask in masks
            if isinstance(mask.source, Drawing) and mask.source.lacks_its_class
        }
        errors = [f"{one}: has no lesion, but an outline without a class; give it one" for one in unclassed.values()]
        self.dataset.problems += first_few(errors)
        return {number: masks for number, masks in masks_by_photo.items() if number not in unclassed}
