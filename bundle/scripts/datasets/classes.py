"""Chooses the class that is the lesion, once for a whole dataset: the one that --label names, or else by its name."""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from ..errors import DermsegError, UsageError
from ..formats.annotations import MASK_LEGENDS, Drawing, lesion_classes, read_class_names
from .finds import Found
from .layouts import KIND_WORDS
from .names import caseless, some, split_named, words
from .truth import Dataset, Painted, file_of

VALUES = re.compile(r"(\s*(\d+|#[0-9a-f]{6})\s*(,|$))+", re.IGNORECASE)
YOLO_FILES = ("data.yaml", "*.yaml", "*.yml", "classes.txt", "obj.names")


def means_the_lesion(label: str | None) -> bool:
    return label is None or words(label) - {"skin"} in ({"lesion"}, {"lesions"})


class ClassChoice:
    """With `is_optional`, as for predictions, masks that do not have the class `label` are read as usual."""

    def __init__(self, root: Path, label: str | None, is_optional: bool, dataset: Dataset) -> None:
        self.root, self.label, self.is_optional, self.dataset = root.absolute(), label, is_optional, dataset
        self.names_near = cache(self._names_near)

    def _names_near(self, folder: Path, patterns: Sequence[str]) -> Mapping[str, str]:
        """The classes' names by their numbers, from a file in `folder` or above it in the dataset."""
        for file in (file for pattern in patterns for file in sorted(folder.glob(pattern))):
            try:
                if not file.name.startswith(".") and (names := read_class_names(file)):
                    return names
            except DermsegError as error:
                self.dataset.warnings.append(f"The names of classes were not read from {error}")
        is_inner = self.root in folder.parents or words(folder.name) & KIND_WORDS or split_named(folder.name)
        return self.names_near(folder.parent, patterns) if is_inner else {}

    def names_for(self, mask: Found) -> Mapping[str, str]:
        file = file_of(mask.source)
        if isinstance(mask.source, Drawing):
            return self.names_near(file.parent.absolute(), YOLO_FILES) if file.suffix.lower() == ".txt" else {}
        return {} if mask.standing else self.names_near(file.parent.absolute(), MASK_LEGENDS)

    def of_wanted_files(self, masks: Sequence[Found]) -> list[Found]:
        """Some datasets have a folder or a file for each class."""
        wanted = caseless(self.label) if self.label and not VALUES.fullmatch(self.label) else None
        own = [m for m in masks if wanted in map(caseless, (m.stated.feature, *m.makers))] if wanted else []
        if own and not any(isinstance(mask.source, Drawing) for mask in own):
            self.dataset.notes.append(f"Took the {len(own)} masks of '{self.label}' and no others")
            return own
        if features := [mask.stated.feature for mask in masks if mask.stated.feature]:
            kinds = some(sorted(set(features)))
            self.dataset.notes.append(f"Left out {len(features)} masks of features ({kinds}); --label NAME takes one")
        return [mask for mask in masks if not mask.stated.feature]

    def applied(self, masks: Mapping[int, Sequence[Found]]) -> dict[int, list[Found]]:
        """Each photo's masks, so that they show only the chosen class."""
        names: dict[str, str] = {}
        declared: set[str] = set()
        drawn: list[frozenset[str]] = []
        masks = {number: [self._named(mask, names) for mask in own] for number, own in masks.items()}
        for own in masks.values():
            drawings = [mask.source for mask in own if isinstance(mask.source, Drawing)]
            drawn += [frozenset(m.stated.label for m in own if m.stated.label), *(one.labels for one in drawings)]
            declared.update(*(drawing.declared for drawing in drawings))
        if pictured := [m for own in masks.values() for m in own if not isinstance(m.source, Drawing)]:
            drawn.append(frozenset(name for mask in pictured for name in self.names_for(mask).values()))
        chosen = self._choose(declared.union(*drawn), drawn, names, pictured)
        kept = {n: [one for mask in own if (one := self._showing(mask, chosen))] for n, own in masks.items()}
        if count := sum(map(len, masks.values())) - sum(map(len, kept.values())):
            self.dataset.notes.append(f"Left out {count} masks of other classes")
        return kept

    def _named(self, mask: Found, names: dict[str, str]) -> Found:
        names.update(own := self.names_for(mask))
        return mask._replace(source=mask.source.with_names(own)) if own and isinstance(mask.source, Drawing) else mask

    def _choose(
        self, classes: set[str], drawn: Iterable[frozenset[str]], names: Mapping[str, str], pictured: Sequence[Found]
    ) -> frozenset[str]:
        label = self.label or ""
        is_in_names = any(caseless(label) in map(caseless, (m.stated.feature, *m.makers)) for m in pictured[:1])
        is_met = bool(pictured and VALUES.fullmatch(label)) or is_in_names or means_the_lesion(self.label)
        chosen = None
        with suppress(*[UsageError] if is_met or self.is_optional else []):
            chosen = lesion_classes(classes, label, names) if label else None
        if chosen is None:
            self.label = label if VALUES.fullmatch(label) else None
            chosen = frozenset() if self.label and names and pictured else lesion_classes(classes, drawn=drawn)
        if classes - {""}:
            others = some(sorted(name for name in classes - chosen if words(name) != {"background"}), 10)
            line = f"Took as the lesion: {some(sorted(chosen), 10) or 'no class'}"
            if others:
                self.dataset.notes.append(f"{line}. Not used: {others}. --label NAME chooses another class")
            else:
                self.dataset.readings.append(line)
        return chosen

    def _showing(self, mask: Found, chosen: frozenset[str]) -> Found | None:
        if isinstance(mask.source, Drawing):
            return mask._replace(source=mask.source.choosing(chosen))
        if mask.stated.label or mask.standing:
            return mask if mask.stated.label in chosen or mask.standing else None
        names = self.names_for(mask)
        if len(names) > 2 and (values := ",".join(number for number in names if names[number] in chosen)):
            return mask._replace(source=Painted((file_of(mask.source),), values))
        if self.label and VALUES.fullmatch(self.label):  # A prediction in black and white has the class as 255.
            values = self.label + (",255,#ffffff" if self.is_optional else "")
            return mask._replace(source=Painted((file_of(mask.source),), values))
        return mask if names or self.is_optional or means_the_lesion(self.label) else None
