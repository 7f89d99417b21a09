"""Any dataset as one list of rows: a folder, an output folder, a polygon file, a CSV list or a MONAI datalist."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import takewhile
from pathlib import Path

from ..errors import DermsegError, UsageError
from ..formats.annotations import read_annotations
from ..formats.opening import is_picture
from ..study.files import RECORD
from ..study.reading import is_output_folder
from .classes import ClassChoice, means_the_lesion
from .columns import Row
from .finds import UNDECIDED, Finds, Found
from .folders import lost_records, read_folder, read_polygon_file
from .groups import group_errors, with_groups_joined
from .lists import read_list
from .matching import with_photos_from
from .names import NameIndex, first_few, parts_of, place_of, some
from .pairing import Pairing, name_annotators, with_parts_joined
from .tables.found import find_rows
from .tables.joining import merged, with_cells
from .truth import Dataset, Pair, Truth, file_of

__all__ = ["Dataset", "Pair", "find_dataset", "find_masks", "find_pairs"]


def find_dataset(data: Path, include_predicted: bool = False, label: str | None = None) -> Dataset:
    """Every row has its photo. `include_predicted` takes unreviewed masks too, and `label` chooses the class."""
    return read_dataset(data, include_predicted, label, needs_photos=True)


def find_pairs(data: Path, include_predicted: bool = False, label: str | None = None) -> tuple[list[Pair], list[str]]:
    """The pairs, and a line for each file that has no place in one."""
    dataset = find_dataset(data, include_predicted, label)
    return dataset.pairs, dataset.problems


def find_masks(
    data: Path,
    include_predicted: bool | None = False,
    label: str | None = None,
    photos: Path | None = None,
    beside: Sequence[str] | None = None,
    as_truth: bool = True,
) -> Dataset:
    """As `find_dataset`, but a mask needs no photo. `photos` is a folder in which to look for those that are missing.

    With `include_predicted` None, unreviewed masks count only if there are no others. `beside` are the names that the
    rows will be matched to; a folder that is not among them may be an annotator's. Without `as_truth`, the masks are
    to be scored: their tables are not read, and some photos may lack one.
    """
    dataset = read_dataset(data, include_predicted, label, False, beside, as_truth)
    if photos:
        dataset.rows = with_photos_from(photos, dataset.rows)
    return dataset


def read_dataset(
    data: Path,
    include_predicted: bool | None,
    label: str | None,
    needs_photos: bool,
    beside: Sequence[str] | None = None,
    as_truth: bool = True,
) -> Dataset:
    if not data.exists():
        raise UsageError(f"{data}: no such file or folder")
    if data.is_file() and is_picture(data):
        raise UsageError(f"{data}: is a single picture; give the folder that holds the photos and their masks")
    if data.suffix.lower() in (".yaml", ".yml") or (data.name == "lesions.csv" and is_output_folder(data.parent)):
        data = data if data.is_dir() else data.parent
    dataset = Dataset()
    if data.is_dir():
        finds = read_folder(data, dataset, needs_photos)
    elif (drawings := read_annotations(data)) is not None:
        finds = read_polygon_file(data, drawings, dataset, as_truth)
    else:
        finds = read_list(data, dataset)
    if not as_truth:
        finds = Finds([mask for mask in finds.masks if mask.stored] or finds.masks, finds.photos, unread=finds.unread)
    if include_predicted is False:
        dataset.problems += lost_records(finds.tables)

    choice = ClassChoice(data if data.is_dir() else data.parent, label, not as_truth, dataset)
    pairing = Pairing(finds, dataset)
    pairing.add(choice.of_wanted_files(finds.masks), needs_photos)
    if not needs_photos:
        pairing.adopt_orphans(beside)
    pairing.drop_repeats()
    masks = that_count(pairing, include_predicted, needs_photos, as_truth)
    pairing.report_unpaired(data)
    try:
        masks = {number: with_parts_joined(own) for number, own in choice.applied(masks).items() if own}
    except UsageError:
        raise
    except DermsegError as error:
        return Dataset(problems=[f"{data}: {error}"])
    rows = rows_of(pairing, masks, means_the_lesion(label))
    dataset.rows = with_groups_joined(with_folders_splits(rows))
    dataset.problems += group_errors(dataset.rows) if as_truth else []
    if not dataset.rows and not dataset.problems:
        cause = f"has no masks to use. {'. '.join(dataset.notes)}" if dataset.notes else "holds no photos or masks"
        dataset.problems, dataset.notes = [f"{data}: {cause}"], []
    return dataset


def shown(folder: str | None) -> str:
    """Notes go into reports, which hold no whole paths."""
    return "an export" if folder is None else f"{Path(os.path.abspath(folder).partition(RECORD)[0]).name}/"


def that_count(
    pairing: Pairing, include_predicted: bool | None, needs_photos: bool, as_truth: bool
) -> dict[int, list[Found]]:
    """Leaves out the masks that a person marked unusable, and those that no person has decided on."""
    dataset, kept = pairing.dataset, {}
    everything = [*pairing.masks.items(), *((None, [mask]) for mask in pairing.orphans if mask.stored)]
    is_reviewed = any(m.standing not in (*UNDECIDED, "unusable") for _, masks in everything for m in masks)
    takes_predicted = not is_reviewed if include_predicted is None else include_predicted
    left_out: Counter[tuple[str, str | None]] = Counter()
    lost = []
    for number, masks in everything:
        own = [mask for mask in masks if mask.standing not in (*UNDECIDED, "unusable")]
        own = own or [mask for mask in masks if mask.standing == "predicted" and takes_predicted][:1]
        for mask in (mask for mask in masks if mask.standing and mask not in own):
            name, path = (mask.name, None) if number is None else (pairing.names[number], pairing.paths[number])
            row = Truth(name, path, mask.source, annotators=("/".join(mask.makers),), stored=(mask.stored,))
            (dataset.unusable if mask.standing == "unusable" else dataset.undecided).append(row)
            left_out[mask.standing or "", os.path.dirname(file_of(mask.source)) if mask.stored else None] += 1
        if gone := [m for m in own if m.stored and (number is None or (m.stored.changed and as_truth))]:
            lost += [f"{mask.source}: {mask.stored.problem}" for mask in gone if mask.stored]
        elif own and number is not None:
            kept[number] = own
    way_out = ", or take them as they are with --include-predicted" if needs_photos and not include_predicted else ""
    reasons = {
        "predicted": f"are unreviewed predictions. Accept or correct them in `dermseg review`{way_out}",
        "conflict": "have two decisions that disagree. Choose one in `dermseg review`",
        "unusable": "are marked unusable",
    }
    for standing, reason in reasons.items():
        places = ((shown(place), count) for (kind, place), count in left_out.items() if kind == standing)
        kind = "photos" if standing == "unusable" else "masks"
        dataset.notes += [f"Left out {count} {kind} in {place} that {reason}" for place, count in places]
    dataset.problems += first_few(lost)
    return kept


def rows_of(pairing: Pairing, claims: Mapping[int, Sequence[Found]], is_lesion: bool) -> list[Truth]:
    finds, dataset = pairing.finds, pairing.dataset
    index = pairing.index if len(pairing.names) == len(pairing.index.paths) else NameIndex(pairing.names)
    tables = find_rows(finds.tables, finds.nearby, index, claims, dataset) if claims else {}
    annotators, rows, problems = name_annotators(claims), [], []
    for number, masks in sorted(claims.items()):
        name, path, first = pairing.names[number], pairing.paths[number], masks[0]
        cells: Row = tables.get(number, {})
        try:
            if number not in annotators:
                dataset.loose += [(path, mask.source) for mask in masks]
                raise DermsegError(several_masks(path or name, masks))
            for mask in masks:
                cells = merged(cells, mask.cells, f"the list gives {name}", "class") if mask.cells else cells
        except DermsegError as error:
            problems.append(str(error))
            continue
        split = (
            None if first.cells else place_of(parts_of(name)[:-1]).split or place_of(parts_of(first.name)[:-1]).split
        )
        # Where a folder and a table disagree, a photo is rather held out than trained on.
        split = max(split, cells.get("split") or None, key=[None, "train", "validation", "test"].index)
        sources, stored = tuple(mask.source for mask in masks), tuple(mask.stored for mask in masks)
        row = Truth(name, None, first.source, split, masks=sources, annotators=annotators[number], stored=stored)
        row = replace(row, name_is_guess=number in pairing.guessed, is_lesion=is_lesion)
        row = row.with_photo(path, name) if path else row
        rows.append(with_cells(row, cells | {"split": split} if cells.get("split") and split else cells))
    dataset.problems += first_few(problems, 50)
    return rows


def several_masks(photo: object, masks: Sequence[Found]) -> str:
    if masks[0].cells:
        return f"the list has {photo} twice, with the same mask"
    return (
        f"{photo}: fits several masks: {some(mask.origin for mask in masks)}. Keep one. If they are by several "
        "annotators, end their names in _rater1, _rater2, or give each annotator a folder. If each folder holds "
        "another class, choose one with --label FOLDER"
    )


def with_folders_splits(rows: Sequence[Truth]) -> Sequence[Truth]:
    """A list or an output folder that gives no splits, of photos that lie in train/ and test/, has those."""
    if any(row.split for row in rows):
        return rows
    folders = [tuple(os.path.dirname(os.path.abspath(row.image or row.name)).split(os.sep)) for row in rows]
    shared = sum(1 for _ in takewhile(lambda names: len(set(names)) == 1, zip(*folders, strict=False)))
    splits = [place_of(folder[shared:]).split for folder in folders]
    if len(set(splits)) < 2 or not all(row.image for row in rows):
        return rows
    return [replace(row, split=split) for row, split in zip(rows, splits, strict=True)]
