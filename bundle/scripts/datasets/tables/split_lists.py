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
    split = split_named(stem)
    if not split or names_only_a_split(stem):
        return split
    if "fold" in words(stem) or not file.name.lower().endswith(LIST_ENDINGS):
        return None
    try:
        lines = read_text(file.path).splitlines()
    except DermsegError:
        return None
    return split if all(index.find(line.strip()) for line in lines if line.strip()) else None


def listed_names(text: str, index: NameIndex) -> list[Cells]:
    """A name on each line, which a mask's name or a class may follow."""
    rows = []
    for line in filter(None, map(str.strip, text.splitlines())):
        first_cell = re.split("[,;\t]", line)[0]
        first_word = line.split()[0]
        choices = [choice.strip('"') for choice in (line, first_cell, first_word)]
        rows.append({"image": next(filter(index.find, choices), choices[0])})
    return rows


def sections_of(content: Any, split: str | None) -> Iterator[tuple[str, Any]]:
    """What stands under "train", "test" and so on; or the whole, in a file of one `split`."""
    if isinstance(content, dict):
        content = next((content[key] for key in ("splits", "split") if isinstance(content.get(key), dict)), content)
    sections = content.items() if isinstance(content, dict) else [(split or "", content)]
    return ((section, items) for section, items in sections if names_only_a_split(section))


def row_of(section: str, item: Any) -> Cells:
    cells = item if isinstance(item, dict) else {"image": item}
    return {"split": section} | {key: str(cell) for key, cell in cells.items() if not isinstance(cell, list | dict)}


def read_sections(file: File, split: str | None) -> list[tuple[str, Any]]:
    """A faulty file does not matter, unless it may hold photos out of training."""
    import yaml

    content = file.path.read_bytes()
    try:
        if re.search(rb"(?:[\[{]\s*+){101}", content):  # YAML's parser would take seconds to find out.
            raise RecursionError
        parsed = json.loads(content) if is_json(file) else yaml.load(content, yaml.BaseLoader)
        return list(sections_of(parsed, split))
    except RecursionError:
        cause = "it is nested too deeply; the limit is 100 levels"
    except (ValueError, yaml.YAMLError) as error:
        cause = " ".join(str(error).split())
    keys = set(re.findall(r"\b(\w+)[\"']?\s*:", content.decode(errors="replace")))
    splits = {split, *map(split_named, filter(names_only_a_split, keys))}
    if splits & {"validation", "test"}:
        raise DermsegError(f"{file.path}: seems to hold splits, but cannot be read ({cause})")
    return []


def is_json(file: File) -> bool:
    return file.name.lower().endswith(".json")


def nested_splits(file: File, split: str | None, index: NameIndex) -> list[Cells]:
    """From JSON or YAML. An entry is a photo, a list of photos or a folder; anything else is a setting."""
    sections = read_sections(file, split)
    if is_json(file):
        return [row_of(section, item) for section, items in sections if isinstance(items, list) for item in items]
    rows = []
    folders = defaultdict(set)
    for section, items in sections:
        for item in items if isinstance(items, list) else [items]:
            row = row_of(section, item)
            entry = row.get("image")
            if not entry:
                continue
            listed = file.path.parent / entry
            if entry.lower().endswith(LIST_ENDINGS) and os.path.isfile(listed):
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
