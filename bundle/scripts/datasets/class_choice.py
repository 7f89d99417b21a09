"""Chooses the class that is the lesion, once for a whole dataset: the one that --label names, or else by its name."""

import os
import re
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

from ..errors import DermsegError, UsageError
from ..formats.annotations import MASK_LEGENDS, Drawing, lesion_classes, read_class_names
from ..formats.annotations.class_names import is_background, is_guess
from . import layouts
from .candidates import FoundMask, Request
from .layouts import KIND_WORDS
from .photo_names import caseless, first_few, some, split_named, words
from .rows import Dataset, Painted, file_of

VALUES = re.compile(r"(\s*(\d+|#[0-9a-f]{6})\s*(,|$))+", re.IGNORECASE)


class ClassChoice:
    def __init__(self, root: Path, request: Request, dataset: Dataset) -> None:
        self.root, self.label, self.as_truth, self.dataset = root.absolute(), request.label, request.as_truth, dataset
        self.is_lesion = self.label is None or words(self.label) - {"skin"} in ({"lesion"}, {"lesions"})
        self.values = self.label if self.label and VALUES.fullmatch(self.label) else None
        self._legend_near = cache(self._read_legend)

    def _read_legend(self, folder: str, patterns: Sequence[str]) -> Mapping[str, str]:
        path = Path(folder).absolute()
        for file in (file for pattern in patterns for file in sorted(path.glob(pattern))):
            try:
                if not file.name.startswith(".") and (names := read_class_names(file)):
                    return names
            except DermsegError as error:
                self.dataset.warnings.append(f"The names of classes were not read from {error}")
        is_inner = self.root in path.parents or words(path.name) & KIND_WORDS or split_named(path.name)
        return self._legend_near(str(path.parent), patterns) if is_inner else {}

    def legend_of(self, mask: FoundMask) -> Mapping[str, str]:
        """The name of each class number, from a file in the mask's folder or above it in the dataset."""
        file = str(file_of(mask.source))
        if mask.stored or (isinstance(mask.source, Drawing) and not file.lower().endswith(".txt")):
            return {}
        return self._legend_near(os.path.dirname(file), MASK_LEGENDS if mask.is_picture else layouts.YOLO_LEGENDS)

    def of_wanted_files(self, masks: Sequence[FoundMask]) -> list[FoundMask]:
        """Some datasets have a folder or a file for each class, or hold the other classes only as outlines."""
        if self.label and not self.values:
            in_own_files = self._in_files_named(self.label, masks)
            if in_own_files:
                self.dataset.notes.append(f"Took only the {len(in_own_files)} masks of '{self.label}'")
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
            classes = wanted.intersection(map(caseless, (mask.stated.feature, *mask.makers)))
            if classes and mask.is_picture:
                present |= classes
                makers = tuple(maker for maker in mask.makers if caseless(maker) not in wanted)
                taken.append(mask._replace(makers=makers, is_part=len(names) > 1))
        missing = set() if caseless(label) in present else names - present
        if taken and missing and self.as_truth:
            raise UsageError(f"--label {label}: there are no masks of {some(sorted(missing))}")
        return taken

    def applied(self, claims: Mapping[int, Sequence[FoundMask]]) -> dict[int, list[FoundMask]]:
        """Each photo's masks, so that they show only the chosen class."""
        names: dict[str, str] = {}
        classes: set[str] = set()
        drawn, named = set(), {}
        for number, masks in claims.items():
            named[number] = own = list(masks)
            drawn.add(frozenset(mask.stated.label for mask in masks if mask.stated.label))
            for at, mask in enumerate(masks):
                names |= (legend := self.legend_of(mask))
                classes.update(legend.values())
                if isinstance(drawing := mask.source, Drawing):
                    own[at] = mask._replace(source=(drawing := drawing.with_names(legend) if legend else drawing))
                    classes |= drawing.declared
                    drawn.add(drawing.labels)
        chosen = self._choose(classes := classes.union(*drawn), drawn, names)
        if not classes and not self.label:
            return named
        kept = {n: [one for mask in masks if (one := self._showing(mask, chosen))] for n, masks in named.items()}
        if count := sum(map(len, claims.values())) - sum(map(len, kept.values())):
            self.dataset.notes.append(f"Left out {count} masks of other classes")
        sources = ((number, mask.source) for number, masks in kept.items() for mask in masks if self.is_lesion)
        unnamed = {number: one for number, one in sources if isinstance(one, Drawing) and one.lacks_its_class}
        self.dataset.problems += first_few(
            [f"{one}: has no lesion, but an outline without a class; give it one" for one in unnamed.values()]
        )
        return {number: masks for number, masks in kept.items() if number not in unnamed}

    def _choose(self, classes: set[str], drawn: set[frozenset[str]], names: Mapping[str, str]) -> frozenset[str]:
        try:
            chosen = lesion_classes(classes, self.label, names, drawn)
        except UsageError:  # Plain masks declare no class, and predictions need not declare that of the truth.
            if self.as_truth and not (self.is_lesion or (self.values and not classes)):
                raise
            chosen = lesion_classes(classes, drawn=drawn)
        chosen = chosen or lesion_classes(classes)  # A picture's legend does not say which classes are drawn.
        others = some(sorted(name or "(no name)" for name in classes - chosen if words(name) != {"background"}), 10)
        line = f"Took as the lesion: {some(sorted(chosen), 10) or 'no class'}"
        if not self.label and is_guess(chosen):
            doubt = "They may be diagnoses, since no photo has two of them. If one is no lesion, choose with --label"
            self.dataset.warnings.append(f"{line}. {doubt}")
        if others:
            self.dataset.notes.append(f"{line}. Not used: {others}. --label NAME chooses another class")
        elif any(classes):
            self.dataset.readings.append(line)
        return chosen

    def _showing(self, mask: FoundMask, chosen: frozenset[str]) -> FoundMask | None:
        if isinstance(mask.source, Drawing):
            return mask._replace(source=mask.source.choosing(chosen))
        if mask.stated.label or mask.standing or mask.is_export:
            return None if mask.stated.label and mask.stated.label not in chosen else mask
        legend = self.legend_of(mask)  # With only a background and the chosen class, any two values will do.
        things = [name for number, name in legend.items() if number != "0" and not is_background(name)]
        if len(legend) > 2 or things[1:] or not chosen.issuperset(things):
            values = ",".join(number for number, name in legend.items() if name in chosen)
        elif self.values and not legend:  # A prediction in black and white has the class as 255.
            values = self.values if self.as_truth else f"{self.values},255,#ffffff"
        else:
            return mask
        return mask._replace(source=Painted((file_of(mask.source),), values)) if values else None
