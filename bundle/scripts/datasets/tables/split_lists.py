"""Files that list the photos of a split: train.txt, splits.json, YOLO's data.yaml."""

import json
import os
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import Any

from ...errors import DermsegError
from ...storage.csv_files import read_text
from .. import layouts
from ..columns import Cells
from ..folder_contents import File
from ..photo_names import NameIndex, parts_of, split_named, words

LIST_ENDINGS = (".txt", ".lst", ".list")
SETTINGS_ENDINGS = (".json", ".yaml", ".yml")


def names_only_a_split(name: str) -> bool:
    return bool(split_named(name)) and all(map(split_named, words(name) - layouts.LIST_WORDS))


def split_listed_by(file: File, index: NameIndex) -> str | None:
    """The split of train.txt, test_ids.csv and the like; and of isic_test.txt, if it is a bare list of the photos."""
    stem = file.path.stem
    if not (split := split_named(stem)) or names_only_a_split(stem):
        return split
    if "fold" in words(stem) or not file.name.lower().endswith(LIST_ENDINGS):
        return None
    lines = file.path.read_text(encoding="utf-8-sig", errors="replace").splitlines()
    return split if all(index.find(line.strip()) for line in lines if line.strip()) else None


def listed_names(text: str, index: NameIndex) -> list[Cells]:
    """A name on each line, which a mask's name or a class may follow."""
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    forms = ((line.strip('"'), *(re.split(gap, line)[0].strip('"') for gap in ("[,;\t]", r"\s"))) for line in lines)
    return [{"image": next(filter(index.find, choices), choices[0])} for choices in forms]


def sections_of(content: Any, split: str | None) -> Iterator[tuple[str, Any]]:
    """What stands under "train", "test" and so on; or the whole, in a file of one `split`."""
    if isinstance(content, dict):
        content = next((content[key] for key in ("splits", "split") if isinstance(content.get(key), dict)), content)
    sections = content.items() if isinstance(content, dict) else [(split or "", content)]
    return ((section, items) for section, items in sections if names_only_a_split(section))


def row_of(section: str, item: Any) -> Cells:
    cells = item if isinstance(item, dict) else {"image": item}
    return {"split": section} | {key: str(cell) for key, cell in cells.items() if not isinstance(cell, list | dict)}


def nested_splits(file: File, split: str | None, index: NameIndex) -> list[Cells]:
    """From JSON or YAML. An entry is a photo, a list of photos or a folder; anything else is a setting."""
    import yaml

    is_json, content = file.name.lower().endswith(".json"), file.path.read_bytes()
    try:
        if re.search(rb"(?:[\[{]\s*+){101}", content):  # YAML's parser would take seconds to find out.
            raise RecursionError
        sections = sections_of(json.loads(content) if is_json else yaml.load(content, yaml.BaseLoader), split)
    except (ValueError, yaml.YAMLError, RecursionError) as error:
        # A faulty file does not matter, unless it may hold photos out of training.
        keys = set(re.findall(r"\b(\w+)[\"']?\s*:", content.decode(errors="replace")))
        if {split, *map(split_named, filter(names_only_a_split, keys))} & {"validation", "test"}:
            cause = (
                "it is nested too deeply; the limit is 100 levels"
                if isinstance(error, RecursionError)
                else " ".join(str(error).split())
            )
            raise DermsegError(f"{file.path}: seems to hold splits, but cannot be read ({cause})") from None
        return []
    if is_json:
        return [row_of(section, item) for section, items in sections if isinstance(items, list) for item in items]
    rows, folders = [], defaultdict(set)
    for section, items in sections:
        for row in (row_of(section, item) for item in (items if isinstance(items, list) else [items])):
            if not (entry := row.get("image")):
                continue
            if entry.lower().endswith(LIST_ENDINGS) and os.path.isfile(listed := file.path.parent / entry):
                rows += [row | name for name in listed_names(read_text(listed), index)]
            elif index.find(entry):
                rows.append(row)
            else:
                folders[split_named(section) or ""].add(tuple(filter(None, parts_of(entry))))
    return rows + folder_splits({split: photos_in(given, file, index) for split, given in folders.items()})


def photos_in(folders: set[tuple[str, ...]], file: File, index: NameIndex) -> set[str]:
    """The photos in these folders. Each lies below the file's own folder, or is a path from another machine."""
    ends = {folder[start:] for folder in folders for start in range(len(folder))}

    @cache
    def is_meant(parts: tuple[str, ...]) -> bool:
        own = parts[len(file.folders) :]
        runs = (own[start:end] for end in range(len(own) + 1) for start in range(end + 1))
        return parts[: len(file.folders)] == file.folders and (own in ends or not folders.isdisjoint(runs))

    return {path for path in index.paths if is_meant(parts_of(path)[:-1])}


def folder_splits(photos: dict[str, set[str]]) -> list[Cells]:
    """A photo in two splits goes to the smaller. YOLO needs a `val`, so some people give it the training photos."""
    splits: dict[str, str] = {}
    for split in sorted(photos, key=lambda split: (len(photos[split]), split != "train", split)):
        splits = dict.fromkeys(sorted(photos[split]), split) | splits
    if set(splits.values()) <= {"train"}:
        return []
    return [{"image": name, "split": split} for name, split in splits.items()]
