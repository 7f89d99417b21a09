"""A dataset as photo and mask pairs, from a folder, a MONAI datalist or a CSV."""

import json
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

from ..errors import DermsegError, UsageError
from ..storage.tables import read_table
from .classes import Labels, find_labels
from .listing import SPLITS, Picture, list_pictures, photo_key


@dataclass(frozen=True)
class Pair:
    name: str
    image: Path
    mask: Path
    split: str | None = None  # the dataset's own: train, validation or test
    diagnosis: str | None = None
    group: str | None = None


def find_pairs(data: Path) -> tuple[list[Pair], list[str]]:
    """The pairs, and a line for each file that has no place in one."""
    if not data.exists():
        raise UsageError(f"{data}: no such file or folder")
    if data.is_dir():
        pairs, problems = pair_by_name(data)
    else:
        rows = datalist_rows(data) if data.suffix.lower() == ".json" else read_table(data, ["image"])
        pairs, problems = pair_from_rows(data, rows)
    if not pairs and not problems:
        problems.append(f"{data}: holds no photos")
    return pairs, problems


def partners(picture: Picture, candidates: list[Picture]) -> list[Picture]:
    """Of the files that share a picture's name, those nearest to it: in its split, then in its folders."""
    candidates = [other for other in candidates if None in (other.split, picture.split) or other.split == picture.split]
    return [other for other in candidates if other.place == picture.place] or candidates


def pair_by_name(root: Path) -> tuple[list[Pair], list[str]]:
    pictures = list_pictures(root)
    masks, masks_by_place = defaultdict(list), defaultdict(list)
    for mask in (picture for picture in pictures if picture.is_mask):
        masks[mask.key].append(mask)
        masks_by_place[mask.key, mask.place].append(mask)

    problems = []
    claims: defaultdict[Picture, list[Picture]] = defaultdict(list)
    contested = set()
    for photo in (picture for picture in pictures if not picture.is_mask):
        found = partners(photo, masks_by_place[photo.key, photo.place] or masks[photo.key])
        if len(found) == 1:
            claims[found[0]].append(photo)
        elif found:
            contested.update(found)
            problems.append(f"{photo.path}: fits several masks: {', '.join(mask.relative for mask in found[:5])}")
        else:
            problems.append(f"{photo.path}: a photo without a mask")

    pairs = []
    for mask, photos in claims.items():
        if len(photos) == 1:
            pairs.append(Pair(photos[0].relative, photos[0].path, mask.path, photos[0].split or mask.split))
        else:
            problems.append(f"{mask.path}: fits several photos: {', '.join(photo.relative for photo in photos[:5])}")
    unclaimed = (mask for mask in pictures if mask.is_mask and mask not in claims and mask not in contested)
    problems += [f"{mask.path}: a mask without a photo" for mask in unclaimed]

    diagnoses, groups = find_labels(root, problems)
    keys = (photo_key(pair.image.name) for pair in pairs)
    labelled = zip(pairs, keys, strict=True)
    return [replace(pair, diagnosis=diagnoses.get(key), group=groups.get(key)) for pair, key in labelled], problems


def datalist_rows(path: Path) -> list[dict[str, str]]:
    try:
        sections = json.loads(path.read_bytes())
        if isinstance(sections, list):
            sections = {"training": sections}
        # A datalist's test section often holds bare photos, which cannot be scored.
        return [
            {"split": section, **{key: str(value) for key, value in item.items()}}
            for section, items in sections.items()
            if section in SPLITS
            for item in items
            if SPLITS[section] != "test" or (isinstance(item, dict) and {"label", "mask"} & item.keys())
        ]
    except (ValueError, AttributeError, TypeError) as error:
        raise DermsegError(f'{path}: not a datalist of {{"image": ..., "label": ...}} items ({error})') from None


def pair_from_rows(table: Path, rows: list[dict[str, str]]) -> tuple[list[Pair], list[str]]:
    pairs: dict[Path, Pair] = {}
    labels = Labels(table)
    problems = []
    for row in rows:
        image, mask = (
            cell.replace("\\", "/") for cell in (row.get("image", ""), row.get("mask", row.get("label", "")))
        )
        split = row.get("split", "").casefold()
        if not image or not mask:
            problems.append(f"{table}: the entry for {image or mask or 'a photo'} needs both an image and a mask")
        elif split and split not in SPLITS:
            problems.append(f"{table}: the split of {image} is '{split}', not train, validation or test")
        elif table.parent / image in pairs:
            problems.append(f"{table}: lists {image} twice")
        else:
            paths = table.parent / image, table.parent / mask
            name = Path(image).name if Path(image).is_absolute() else image
            pairs[paths[0]] = Pair(name, *paths, SPLITS.get(split), *labels.of(row))
    return list(pairs.values()), problems
