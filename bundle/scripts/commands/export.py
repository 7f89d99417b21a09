"""`dermseg export`: writes masks as another tool's annotations, or as plain PNG files."""

import os
import sys
from argparse import Namespace
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import cv2

from ..datasets.find_dataset import find_masks
from ..datasets.mask_checks import MaskChecks
from ..datasets.photo_names import real_place, some
from ..datasets.rows import DatasetRow, majority, was_made_on_the_photo
from ..errors import DermsegError, UsageError, attempting
from ..formats.annotations import ANNOTATION_SUFFIXES, WRITERS, Tracing, yolo
from ..formats.encoding import mask_png, picture_file
from ..formats.masks import read_region
from ..formats.photos import read_photo
from ..formats.png import with_mark
from ..imaging.outline import Region
from ..imaging.polygons import contours_of
from ..parallel import in_order, with_progress
from ..predictions.export_names import photo_name, stems_for
from ..predictions.measuring import lesions_in
from ..storage.locks import locked
from ..study.own_files import OwnFiles, is_output_folder, pixel_digest
from ..study.photo_identity import place_id
from ..wording import counted

PHOTOS = "images"  # the export's folder for copies of the photos
PNG, PNG_ENDING = "png", "_segmentation.png"
FORMATS = (*WRITERS, PNG)
# Of a photo's file, if longer than ".jpg".
ENDINGS = {PNG: PNG_ENDING, "geojson": ".geojson", "labelme": ".json", "yolo": yolo.UNREVIEWED}


class Exported(NamedTuple):
    photos: int
    outlines: int
    errors: list[str]
    notes: list[str]


class Traced(NamedTuple):
    row: DatasetRow
    tracing: Tracing
    png: bytes = b""
    pixels: str = ""  # the digest by which a predicted PNG is still known after it was saved again


@dataclass(frozen=True)
class Export:
    masks: Path
    to: str
    output: Path
    photos: Path | None = None
    with_photos: bool = False
    reviewed_only: bool = False
    label: str | None = None
    threads: int | None = None

    def run(self) -> Exported:
        """A mask that cannot be read, or that is wrong, is left out with an error. It stops no other."""
        write_one_file = self._writer_of_one_file()
        folder = self.output.parent if write_one_file else self.output
        dataset = find_masks(self.masks, not self.reviewed_only, self.label, self.photos)
        rows = sorted((replace(row, name=photo_name(row)) for row in dataset.rows), key=lambda row: row.name)
        away = [row.name for row in rows if not row.image]
        if self.with_photos and away:
            raise UsageError(f"cannot find {len(away)} of the photos ({some(away)}); say where they are with --photos")

        checks, room = MaskChecks(), len(ENDINGS.get(self.to, ".jpg"))
        stems = stems_for(rows, room, yolo.SPLIT_FOLDERS if self.to == "yolo" else {})
        trace = attempting(partial(self._trace, checks, folder))
        results = list(
            with_progress(in_order(trace, zip(rows, stems, strict=True), self.threads), len(rows), "exporting")
        )
        wrong = checks.wrong()
        traced = [one for one in results if isinstance(one, Traced) and one.row.name not in wrong]
        unread = (str(result) for result in results if isinstance(result, DermsegError))
        errors = [*dataset.problems, *unread, *dict.fromkeys(wrong.values())]
        if not traced:
            raise DermsegError("\n  ".join([f"{self.masks}: there is no mask to export", *errors[:10], *dataset.notes]))

        tracings = [one.tracing for one in traced]
        pngs = {one.tracing.stem + PNG_ENDING: one for one in traced if one.png}
        files = {name: one.png for name, one in pngs.items()}
        if not pngs:
            files = (
                {self.output.name: write_one_file(tracings)}
                if write_one_file
                else dict(WRITERS[self.to].folder(tracings))
            )
        copies = {
            f"{PHOTOS}/{one.tracing.photo}": one.row.image for one in traced if self.with_photos and one.row.image
        }
        kind = self.output.name if write_one_file else self.to
        key = f"{place_id(str(self.masks))} {kind}{' with photos' if self.with_photos else ''}"
        with locked(folder, "-export"):
            own = OwnFiles(folder, "export", key, hidden=bool(write_one_file))
            self._write(own, files, copies, {name: one.pixels for name, one in pngs.items() if one.pixels})
        notes = [*dataset.warnings, *dataset.notes, *self._remarks([one.row for one in traced])]
        return Exported(len(traced), sum(len(tracing.parts) for tracing in tracings), errors, notes)

    def _writer_of_one_file(self) -> Callable[[list[Tracing]], bytes] | None:
        output, writer = self.output, WRITERS.get(self.to)
        if self.to == PNG and is_output_folder(output):
            raise UsageError(f"{output} holds the masks of `predict` or `review`; choose another folder for the export")
        suffix, suffixes = output.suffix.lower(), writer.suffixes if writer else ()
        if output.is_dir() or not (output.exists() or suffix in (*ANNOTATION_SUFFIXES, ".png", ".zip")):
            return None
        if not writer or suffix not in suffixes:
            file = f", or a {suffixes[0]} file" if suffixes else ""
            raise UsageError(f"{output}: --to {self.to} writes a folder{file}")
        return writer.file

    def _trace(self, checks: MaskChecks, folder: Path, task: tuple[DatasetRow, str]) -> Traced:
        row, stem = task
        is_only_stored_mask = row.stored[0] and len(row.masks) == 1
        if is_only_stored_mask and isinstance(row.mask, Path) and was_made_on_the_photo(row.mask, row.stored[0]):
            region = read_region(row.mask)  # There is nothing to check, so the photo need not be read.
        else:
            region = Region.of(majority(checks.read(row)))
        name, photo = row.name, row.image
        if self.with_photos:
            name = stem + (".jpg" if name.lower().endswith((".jpg", ".jpeg")) else ".png")
            photo = folder / PHOTOS / name
        # Only labelme holds the way to the photo, and finding it is slow.
        link = way_to(photo if self.to == "labelme" else None, (folder / stem).parent) or PurePosixPath(name).name
        outlines = [contours for lesion in lesions_in(row, region) for contours in contours_of(lesion.region)]
        tracing = Tracing(name, stem, link, region.shape, outlines, row.standing, row.split, row.group)
        if self.label and not row.is_lesion:
            tracing = replace(tracing, label=self.label)
        if self.to != PNG:
            return Traced(row, tracing)
        if row.standing != "predicted":
            return Traced(row, tracing, mask_png(region))
        digest = pixel_digest(region)
        return Traced(row, tracing, with_mark(mask_png(region), digest), digest)

    def _write(
        self, own: OwnFiles, files: Mapping[str, bytes], copies: Mapping[str, Path], predicted: Mapping[str, str]
    ) -> None:
        """Checks every name before it writes. Then it removes what the same export wrote earlier and not now."""

        def content_of(name: str) -> bytes:
            if name in files:
                return files[name]
            return picture_file(read_photo(copies[name]).pixels, PurePosixPath(name).suffix, 95)

        foreign = ((name, own.path / name) for name in (*files, *copies) if not own.is_free(name))
        taken = [name for name, path in foreign if not path.is_file() or path.read_bytes() != content_of(name)]
        if taken:
            raise UsageError(
                f"{own.path}: nothing was written, because files that you made or edited are in the way "
                f"({some(taken)}). Move them, or choose another place for the export"
            )
        list(in_order(lambda name: own.write({name: content_of(name)}), copies, self.threads))
        own.write(files, predicted, predicted)
        own.remove_earlier()

    def _remarks(self, rows: Sequence[DatasetRow]) -> list[str]:
        remarks, splits = [], sorted({row.split or "no split" for row in rows})
        guessed = [row.name for row in rows if row.name_is_guess]
        if guessed and self.to != PNG:
            remarks.append(f"The photos' names were guessed from the masks' ({some(guessed)}); --photos finds them")
        predicted = sum(row.standing == "predicted" for row in rows)
        if predicted:
            masks = counted(predicted, "of the masks is a prediction", "of the masks are predictions")
            remarks.append(f"{masks} that nobody has reviewed; see --reviewed-only")
        several = sum(len(row.masks) > 1 for row in rows)
        if several:
            photos = counted(several, "photo has", "photos have")
            remarks.append(f"{photos} several annotators, and got what more than half of them marked")
        if self.to != "yolo":
            mixed = f"The export holds all the splits ({', '.join(splits)}); keep them apart when you train on it"
            return [*remarks, mixed] if splits[1:] else remarks
        if "validation" not in splits and splits != ["test"]:
            remarks.append("The masks have no validation split, so data.yaml holds out a fifth of the training photos")
        if not self.with_photos:
            remarks.append("YOLO needs the photos in images/, laid out as in labels/; --with-photos puts them there")
        return remarks


def way_to(photo: Path | None, start: Path) -> str | None:
    if photo is None:
        return None
    photo, start = real_place(photo), start.resolve()
    return Path(os.path.relpath(photo, start)).as_posix() if photo.drive == start.drive else None


def run(call: Namespace) -> int:
    cv2.setNumThreads(0)  # Each thread works on a mask of its own.
    photos, outlines, errors, notes = Export(*(getattr(call, field.name) for field in fields(Export))).run()
    for error in errors:
        print(f"error: {error}", file=sys.stderr)
    counts = f"{counted(photos, 'photo')}: {counted(outlines, 'outline')}, {counted(len(errors), 'error')}"
    print("\n  ".join([f"{counts}. See {call.output}", *notes]))
    return 1 if errors else 0
