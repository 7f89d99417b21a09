"""The check of masks that every command runs: it finds those that are well formed and still wrong."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..errors import DermsegError, Result
from ..formats.photos import Photo, read_photo
from ..formats.picture_formats import read_header
from ..imaging.arrays import Mask, Size
from ..parallel import in_order
from .mask_alignment import AMONG_MANY, SIDE, Misfit, Repair, Shade, best_change, changes_of, is_uneven, jaccard, small
from .photo_names import first_few, some
from .rows import DatasetRow, MaskSource, file_of, read_source

if TYPE_CHECKING:
    from ..inference.photo_outline import Outline

SAME_SPOT = 0.7  # Jaccard of an outline that the model doubts with the dark spot, from which that is a lesion
MOST_MISFITS = 200  # More would only delay the message.
LEAST_OVERLAP = 0.25  # Two outlines of one lesion share at least this much of the smaller one.
CHECKED = "If a mask is right as it is, put `yes` for its photo in a column `checked` of a table in the dataset"


class Sketch(NamedTuple):
    """What is kept of a mask, to judge the dataset as a whole."""

    share: float  # of the photo that it covers; exact only at 0 and 1
    stands_apart: bool = False  # It hardly overlaps the photo's other masks.
    # If the model should be asked: the small mask, and the changes that may mend it. An empty mask has none.
    suspect: tuple[Mask, list[Repair]] | None = None


def sketches_of(row: DatasetRow, masks: Sequence[Mask], photo: Photo | None) -> tuple[Sketch, ...]:
    levels = [small(mask) for mask in masks]
    smalls, sketches = [one > 127 for one in levels], []
    shade = Shade(photo) if photo and not row.is_vouched_for else None
    for at, (mask, own) in enumerate(zip(masks, smalls, strict=True)):
        area = np.count_nonzero(own)
        share = area / own.size if 0 < area < own.size else np.count_nonzero(mask) / mask.size
        stands_apart = False
        suspect: tuple[Mask, list[Repair]] | None = None
        if smalls[1:] and not row.is_vouched_for and not row.standing:
            others = np.any(smalls[:at] + smalls[at + 1 :], axis=0)
            stands_apart = bool((own & others).sum() < LEAST_OVERLAP * min(area, others.sum()))
        if shade and share == 0 and row.is_lesion and not row.standing and shade.has_spot():
            suspect = own, []
        elif shade and photo and 0 < share < 1:
            changes = changes_of(levels[at], len(mask) == len(mask.T), photo.orientation, row.is_lesion)
            suspect = (own, darker) if (darker := shade.darker(own, changes)) else None
        sketches.append(Sketch(float(share), stands_apart, suspect))
    return tuple(sketches)


def small_photo(path: Path) -> Photo:
    return read_photo(path, (SIDE, SIDE))


def is_confirmed(mask: Mask, likely: Mask | None) -> bool:
    """Whether a prediction shows that no change would mend the mask. A copy of the mask shows nothing."""
    if likely is None or likely.shape != mask.shape:
        return False
    step = max(1, min(mask.shape) // SIDE)
    fit = jaccard(mask[::step, ::step], likely[::step, ::step])
    if fit == 1 and np.array_equal(mask, likely):
        return False
    if fit < 0.3 or fit > 0.8:
        return fit > 0.8
    changes, outline = changes_of(small(mask), len(mask) == len(mask.T)), small(likely) > 127
    return all(jaccard(change.mask, outline) < fit + AMONG_MANY.gain for change in changes)


@dataclass
class MaskFindings:
    errors: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    wrong: dict[str, str] = field(default_factory=dict)  # the error of each row that has one, by the row's name

    def fail(self, message: str, rows: Sequence[DatasetRow]) -> None:
        self.errors.append(message)
        self.wrong |= dict.fromkeys((row.name for row in rows), f"{message}. {CHECKED}")

    def doubt(self, message: str, rows: Sequence[DatasetRow], is_error: bool) -> None:
        if rows:
            message = message.format(count=len(rows), names=some(row.name for row in rows))
            if is_error:
                self.fail(message, rows)
            else:
                self.warnings.append(message)


class MaskChecks:
    """For commands that read the masks anyway. Call `read` for each row, in any thread, and then `wrong`."""

    def __init__(self, needs_photos: bool = True) -> None:
        """Without `needs_photos`, a photo that cannot be read raises no error, but adds one to `unread`."""
        self.needs_photos = needs_photos
        self.unread: dict[str, str] = {}  # by the row's name
        self._sketched: list[tuple[DatasetRow, Sequence[Sketch]]] = []

    def _opened(self, row: DatasetRow, read: Callable[[Path], Result]) -> Result | None:
        try:
            return read(row.image) if row.image and row.name not in self.unread else None
        except DermsegError as error:
            if self.needs_photos:
                raise
            self.unread[row.name] = str(error)
            return None

    def header(self, row: DatasetRow) -> tuple[Size | None, int]:
        """The photo's shape and EXIF orientation, if there is a photo."""
        return self._opened(row, read_header) or (None, 1)

    def read(self, row: DatasetRow, photo: Photo | None = None, likely: Mask | None = None) -> list[Mask]:
        """Each annotator's mask. With the `photo`, at any size, or a prediction as `likely`, the check costs little."""
        if not photo and likely is None and not row.is_vouched_for:
            photo = self._opened(row, small_photo)
        is_made_for_it = row.stored[0] and row.is_vouched_for
        shape, orientation = (photo.shape, 1) if photo else (None, 1) if is_made_for_it else self.header(row)
        masks = row.read_masks(shape)
        self.look(row, masks, photo, likely if orientation == 1 else None)
        return masks

    def look(self, row: DatasetRow, masks: Sequence[Mask], photo: Photo | None, likely: Mask | None) -> None:
        """For masks that were read already. The photo is decoded only if `likely` leaves a doubt."""
        if not photo and row.image and not row.is_vouched_for and not all(is_confirmed(one, likely) for one in masks):
            photo = self._opened(row, small_photo)
        if photo or masks[1:]:
            self._sketched.append((row, sketches_of(row, masks, photo)))
        else:  # The share only needs to say whether the mask is empty.
            self._sketched.append((row, [Sketch(0.5 if masks[0].any() else 0)]))

    def judged(self) -> MaskFindings:
        return judge_masks(sorted(self._sketched, key=lambda entry: entry[0].name))

    def wrong(self) -> dict[str, str]:
        return self.judged().wrong


def judge_masks(sketched: Sequence[tuple[DatasetRow, Sequence[Sketch]]]) -> MaskFindings:
    found = MaskFindings()
    masks = [(row, *both) for row, sketches in sketched for both in zip(row.masks, sketches, strict=False)]
    doubted = [(row, source) for row, source, _ in masks if row.image and not row.is_vouched_for]
    if doubted and (shares := {one.share for *_, one in masks}) <= {0, 1}:
        state = " or ".join(state for share, state in enumerate(("empty", "all lesion")) if share in shares)
        way_out = "export them again" if doubted[0][0].is_lesion else "see whether --label is right"
        found.fail(f"all {len(masks)} masks are {state}, such as {doubted[0][1]}; {way_out}", [r for r, _ in doubted])
    else:
        judge_empty([(row, one) for row, _, one in masks if one.share == 0], len(masks), found)
        judge_fit(masks, found)
    several = [(row, sketches) for row, sketches in sketched if sketches[1:]]
    apart = [row for row, sketches in several if any(sketch.stands_apart for sketch in sketches)]
    found.doubt(
        "the masks of {count} photos hardly overlap ({names}), so they may be parts of one lesion, or other classes, "
        "and not by several annotators. Only what most of a photo's masks share counts; save the parts as one mask",
        apart,
        is_error=2 * len(apart) >= len(several),
    )
    found.errors = first_few(found.errors, 50)
    if found.errors:
        found.errors[-1] += f". {CHECKED}"
    return found


def predicted(row: DatasetRow) -> "Outline":
    from ..inference.segmenter import default_segmenter, predict_outline  # Most calls never need the model.

    assert row.image
    return predict_outline(default_segmenter(), row.image)


def judge_empty(empty: Sequence[tuple[DatasetRow, Sketch]], total: int, found: MaskFindings) -> None:
    """A few may be meant, or be the model's mistake. But some tools export unlabelled photos with an empty mask."""

    def shows_a_lesion(row: DatasetRow) -> bool:
        lesion = predicted(row)
        return (
            lesion.status == "ok" or jaccard(small(lesion.region.mask()) > 127, Shade(lesion.photo).spot()) > SAME_SPOT
        )

    if empty:
        found.notes.append(f"{len(empty)} of {total} masks are empty: {some(row.name for row, _ in empty)}")
    asked = [row for row, sketch in empty if sketch.suspect]
    sample = asked[:: 1 + len(asked) // MOST_MISFITS]
    plain = [row for row, shows in zip(sample, in_order(shows_a_lesion, sample), strict=True) if shows]
    is_error = len(plain) > 1 and 3 * len(plain) * len(asked) >= len(sample) * len(empty)
    found.doubt(
        "{count} masks are empty, though the model sees a clear lesion in their photos ({names}). Perhaps nobody has "
        "labelled these photos yet; then leave them out of the dataset",
        plain,
        is_error,
    )
    if is_error and len(sample) < len(asked):
        found.wrong |= dict.fromkeys((row.name for row in asked), found.wrong[plain[0].name])


def judge_fit(masks: Sequence[tuple[DatasetRow, MaskSource, Sketch]], found: MaskFindings) -> None:
    def misfit_of(entry: tuple[DatasetRow, MaskSource, Sketch]) -> Misfit:
        row, source, sketch = entry
        assert sketch.suspect
        outline = small((lesion := predicted(row)).region.mask()) > 127
        best = best_change(*sketch.suspect, outline if outline.any() else Shade(lesion.photo).spot())
        return best._replace(
            is_band=best.change.name == "filled" and is_uneven(read_source(source, lesion.photo.shape))
        )

    suspects = [(row, source, sketch) for row, source, sketch in masks if sketch.suspect and sketch.share]
    alike, clear = defaultdict(list), 0
    for (row, source, _), misfit in zip(suspects, in_order(misfit_of, suspects), strict=True):
        if misfit.is_clear() or misfit.passes(AMONG_MANY):
            alike[file_of(source).parent, misfit.change.name].append((row, source, misfit))
        if (clear := clear + misfit.is_clear()) == MOST_MISFITS:
            break
    sizes: Counter[Path] = Counter(file_of(source).parent for _, source, _ in masks if alike)
    bands = []
    for (folder, name), entries in alike.items():
        if len(entries) >= max(3, sizes[folder] / 2) or (clear == MOST_MISFITS and len(entries) > MOST_MISFITS / 4):
            causes = "".join({f"; {misfit.change.cause}" for *_, misfit in entries if misfit.change.cause})
            names = some(Path(str(source)).name for _, source, _ in entries)
            message = f"{folder}: at least {len(entries)} of its {sizes[folder]} masks fit better {name} ({names})"
            inside = [row for row, source, _ in masks if file_of(source).parent == folder and not row.is_vouched_for]
            found.fail(message + causes, inside)
            continue
        for row, source, misfit in (entry for entry in entries if entry[2].is_clear()):
            if misfit.is_band:  # It may be meant, as around a lesion's healed centre. ISIC-2017's test split has one.
                bands.append(f"{source}: {misfit}")
            else:
                found.fail(f"{source}: {misfit}", [row])
    found.warnings += first_few(bands)
