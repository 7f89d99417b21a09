"""Masks from an output folder, a dataset or a bare folder, as another tool's annotations."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import NamedTuple

from ..datasets import layouts
from ..datasets.fit import refuse_inverted
from ..datasets.matching import photos_for, read_contents
from ..datasets.names import caseless, real_place, some
from ..datasets.pairs import find_dataset
from ..datasets.truth import Dataset, Truth, majority
from ..errors import DermsegError, UsageError, attempting
from ..formats.annotations import ANNOTATION_SUFFIXES, WRITERS, Drawing, Tracing
from ..formats.encoding import picture_file
from ..formats.masks import read_region
from ..formats.opening import read_raster, stem_of
from ..formats.photos import read_photo
from ..imaging.outline import Region
from ..imaging.polygons import contours_of
from ..parallel import in_order, with_progress
from ..storage.ledger import is_output_folder, stored_masks
from ..storage.origins import place_id
from .export_folder import Content, write_export

PHOTOS = "images"  # the export's folder for copies of the photos
GUESSED_SUFFIX = ".jpg"


class Outcome(NamedTuple):
    tracings: list[Tracing]
    errors: list[str]
    notes: list[str]


def export(
    masks: Path, to: str, output: Path, photos: Path | None, with_photos: bool, threads: int | None = None
) -> Outcome:
    """A mask that cannot be read is left out with an error, and stops no other."""
    writer = WRITERS[to]
    one_file = writer.file if is_one_file(output, to) else None
    folder = output.parent if one_file else output
    report = Dataset()
    truths = find_masks(masks, photos, report)
    if with_photos and (away := [truth.name for truth in truths if not truth.image]):
        raise UsageError(f"cannot find {len(away)} of the photos ({some(away)}); say where they are with --photos")

    def trace(task: tuple[Truth, str]) -> Tracing:
        truth, stem = task
        region = region_of(truth)
        name, photo = truth.name, truth.image
        if with_photos:
            name = stem + (".jpg" if name.lower().endswith((".jpg", ".jpeg")) else ".png")
            photo = folder / PHOTOS / name
        link = way_to(photo, (folder / stem).parent) or PurePosixPath(name).name
        return Tracing(name, stem, link, region.shape, contours_of(region), truth.standing)

    tasks = list(zip(truths, stems_for([truth.name for truth in truths]), strict=True))
    results = list(with_progress(in_order(attempting(trace), tasks, threads), len(tasks), "exporting"))
    errors = [*report.problems, *(str(result) for result in results if isinstance(result, DermsegError))]
    traced = [(truth, result) for truth, result in zip(truths, results, strict=True) if isinstance(result, Tracing)]
    if not traced:
        raise DermsegError("\n  ".join([f"{masks}: no mask to export", *errors[:10], *report.notes]))

    tracings = [tracing for _, tracing in traced]
    files: dict[str, Content] = {output.name: one_file(tracings)} if one_file else dict(writer.folder(tracings))
    for truth, tracing in traced:
        if with_photos and truth.image:
            files[f"{PHOTOS}/{tracing.photo}"] = partial(copy_of, truth.image, PurePosixPath(tracing.photo).suffix)
    key = f"{place_id(str(masks))} {output.name if one_file else to}{' with photos' if with_photos else ''}"
    predicted = {writer.unsealed(one) for one in tracings if writer.unsealed and one.standing == "predicted"}
    write_export(folder, files, key, predicted, threads)
    return Outcome(tracings, errors, [*report.notes, *remarks_on([truth for truth, _ in traced])])


def is_one_file(output: Path, to: str) -> bool:
    suffix, suffixes = output.suffix.lower(), WRITERS[to].suffixes
    if output.is_dir() or not (output.exists() or suffix in (*ANNOTATION_SUFFIXES, ".zip")):
        return False
    if suffix not in suffixes:
        file = f", or a {suffixes[0]} file" if suffixes else ""
        raise UsageError(f"{output}: --to {to} writes a folder{file}")
    return True


def find_masks(masks: Path, photos: Path | None, report: Dataset) -> list[Truth]:
    """`report` gets what was left out, and why."""
    unnamed: set[str] = set()  # the photos whose names are known only from their masks'
    if masks.is_dir() and is_output_folder(masks):
        truths = output_masks(masks, report)
    elif (dataset := find_dataset(masks, include_predicted=True)).pairs:
        truths = [*dataset.pairs]
        report.problems, report.notes = dataset.problems, dataset.notes
    else:
        truths, unnamed = bare_masks(masks, report)
        if not truths:
            report.problems += dataset.problems
    if photos:
        found = photos_for([truth.name for truth in truths], photos)
        truths = [
            replace(truth, image=photo, name=photo.relative_to(photos).as_posix())
            if photo and not truth.image
            else truth
            for truth, photo in zip(truths, found, strict=True)
        ]
    if guessed := [truth.name for truth in truths if truth.name in unnamed and not truth.image]:
        report.notes.append(f"Took the photos' names from the masks' ({some(guessed)}); --photos finds the real ones")
    return sorted((replace(truth, name=inner_name(truth.name)) for truth in truths), key=lambda truth: truth.name)


def output_masks(folder: Path, report: Dataset) -> list[Truth]:
    truths, unusable = [], 0
    for stored in stored_masks(folder):
        if stored.standing == "unusable":
            unusable += 1
        elif stored.changed:
            report.problems.append(f"{stored.mask}: {stored.problem}")
        else:
            truths.append(Truth(stored.name, stored.photo, stored.mask, standing=stored.standing))
    report.notes += [f"Left out {unusable} marked unusable"] if unusable else []
    return truths


def bare_masks(given: Path, report: Dataset) -> tuple[list[Truth], set[str]]:
    """Masks without photos, and the names among them that are guesses."""
    truths, guessed = [], set()
    for found in read_contents(given, False, report).masks:
        name = found.source.name if isinstance(found.source, Drawing) else found.name
        if isinstance(found.source, Path) and not found.standing and name == found.origin:
            stem = stem_of(name)
            ending = layouts.SURE_MASK_ENDING.search(stem.lower())
            name = stem[: len(stem) - len(ending[0])] if ending else stem
        if stem_of(name) == name and not found.standing:
            name += GUESSED_SUFFIX
            guessed.add(name)
        if found.standing != "unusable":
            truths.append(Truth(name, None, found.source, standing=found.standing))
    return truths, guessed


def inner_name(name: str) -> str:
    """A list may name a photo by its whole path, which an export neither repeats nor writes to."""
    path = PureWindowsPath(name)
    return path.name if path.anchor else "/".join(part for part in name.split("/") if part not in ("", ".", ".."))


def stems_for(names: Sequence[str]) -> list[str]:
    """Where each photo's own file goes: as the photo lies, less any folder that only says "images"."""

    def spellings(number: int, name: str) -> list[str]:
        *folders, file = name.split("/")
        folders = [folder for folder in folders if caseless(folder) not in layouts.PHOTO_WORDS]
        return ["/".join((*folders, stem_of(file))), stem_of(name), name, f"{stem_of(name)}_{number}"]

    forms = [spellings(number, name) for number, name in enumerate(names, 1)]
    wanted = Counter(form for own in forms for form in set(map(caseless, own)))
    return [next((form for form in own if wanted[caseless(form)] == 1), own[-1]) for own in forms]


def region_of(truth: Truth) -> Region:
    if truth.standing in ("predicted", "accepted") and isinstance(truth.mask, Path):  # made for this very photo
        return read_region(truth.mask)
    shape = read_raster(truth.image, (1, 1)).shape if truth.image else None
    masks = truth.read_masks(shape)
    refuse_inverted(truth, masks)
    return Region.of(majority(masks))


def way_to(photo: Path | None, start: Path) -> str | None:
    if photo is None:
        return None
    photo, start = real_place(photo), start.resolve()
    return Path(os.path.relpath(photo, start)).as_posix() if photo.drive == start.drive else None


def copy_of(photo: Path, suffix: str) -> bytes:
    return picture_file(read_photo(photo).pixels, suffix, 95)


def remarks_on(truths: Sequence[Truth]) -> list[str]:
    remarks = []
    if predicted := sum(truth.standing == "predicted" for truth in truths):
        remarks.append(f"{predicted} of the masks are predictions that nobody has looked at")
    if several := sum(len(truth.masks) > 1 for truth in truths):
        remarks.append(f"{several} photos have several annotators, and got what more than half of them marked")
    if len(splits := sorted({truth.split or "no split" for truth in truths})) > 1:
        remarks.append(f"The export holds all the splits ({', '.join(splits)}); keep them apart when you train on it")
    return remarks
