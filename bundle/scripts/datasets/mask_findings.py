"""Judges a dataset's masks as a whole, from a sketch of each. The model is asked only about the suspect ones."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from ..imaging.arrays import Mask
from ..parallel import in_order
from ..wording import counted
from .mask_alignment import AMONG_MANY, Misfit, Repair, Shade, best_repair, is_uneven, jaccard, small
from .passed_checks import remember
from .photo_names import first_few, some
from .rows import DatasetRow, file_of, read_source

if TYPE_CHECKING:
    from ..inference.photo_outline import Outline

SAME_SPOT = 0.7  # An outline that the model doubts is a lesion if it has this Jaccard with the photo's dark spot.
MOST_MISFITS = 200  # More would only delay the message.
CHECKED = "If a mask is right as it is, put `yes` for its photo in a column `checked` of a table in the dataset"


class Suspect(NamedTuple):
    small_mask: Mask
    repairs: list[Repair]  # those that may help. An empty mask has none.


class Sketch(NamedTuple):
    """What is kept of a mask."""

    share: float  # of the photo that it covers; exact only at 0 and 1
    stands_apart: bool = False  # It hardly overlaps the photo's other masks.
    suspect: Suspect | None = None  # if the model should be asked
    digest: bytes | None = None  # by which it is remembered, if it passes


class SketchedMask(NamedTuple):
    row: DatasetRow  # with only this mask
    sketch: Sketch

    @property
    def folder(self) -> Path:
        return file_of(self.row.mask).parent


@dataclass
class MaskFindings:
    errors: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    wrong: dict[str, str] = field(default_factory=dict)  # the error of each row that has one, by the row's name

    def fail(self, message: str, rows: Sequence[DatasetRow]) -> None:
        self.errors.append(message)
        self.wrong |= dict.fromkeys((row.name for row in rows), f"{message}. {CHECKED}")


def judge_masks(sketched: Sequence[tuple[DatasetRow, Sequence[Sketch]]]) -> MaskFindings:
    findings = MaskFindings()
    masks = [
        SketchedMask(row.by(at) if len(sketches) > 1 else row, sketch)
        for row, sketches in sketched
        for at, sketch in enumerate(sketches)
    ]
    shares = {mask.sketch.share for mask in masks}
    checked = [mask.row for mask in masks if mask.row.image and not mask.row.is_vouched_for]
    if checked and shares <= {0, 1}:
        state = " or ".join(state for share, state in enumerate(("empty", "all lesion")) if share in shares)
        way_out = "export them again" if checked[0].is_lesion else "see whether --label is right"
        findings.fail(f"all {len(masks)} masks are {state}, such as {checked[0].mask}; {way_out}", checked)
    else:
        judge_empty(masks, findings)
        judge_fit(masks, findings)
    judge_overlap(sketched, findings)
    findings.errors = first_few(findings.errors, 50)
    if findings.errors:
        findings.errors[-1] += f". {CHECKED}"
    return findings


def predicted(row: DatasetRow) -> "Outline":
    from ..inference.segmenter import default_segmenter, predict_outline  # Most calls never need the model.

    assert row.image
    return predict_outline(default_segmenter(), row.image)


def shows_a_lesion(row: DatasetRow) -> bool:
    outline = predicted(row)
    if outline.status == "ok":
        return True
    return jaccard(small(outline.region.mask()) > 127, Shade(outline.photo).spot()) > SAME_SPOT


def judge_empty(masks: Sequence[SketchedMask], findings: MaskFindings) -> None:
    """Some tools export unlabelled photos with an empty mask. But a few may be meant, or be the model's mistake.

    So it is an error only if the model sees a lesion for two or more, and for a third of the empty masks.
    """
    empty = [mask for mask in masks if mask.sketch.share == 0]
    if not empty:
        return
    findings.notes.append(f"{len(empty)} of {len(masks)} masks are empty: {some(mask.row.name for mask in empty)}")
    suspects = [mask.row for mask in empty if mask.sketch.suspect]
    sample = suspects[:: 1 + len(suspects) // MOST_MISFITS]
    with_lesion = [row for row, shows in zip(sample, in_order(shows_a_lesion, sample), strict=True) if shows]
    if not with_lesion:
        return
    message = (
        f"{counted(len(with_lesion), 'mask is', 'masks are')} empty, though the model sees a clear lesion in the photo "
        f"({some(row.name for row in with_lesion)}). Perhaps nobody has labelled these photos yet; then leave them out "
        "of the dataset"
    )
    estimated_count = len(with_lesion) * len(suspects) / len(sample)
    if len(with_lesion) > 1 and 3 * estimated_count >= len(empty):
        findings.fail(message, suspects if len(sample) < len(suspects) else with_lesion)
    else:
        findings.warnings.append(message)


def judge_overlap(sketched: Sequence[tuple[DatasetRow, Sequence[Sketch]]], findings: MaskFindings) -> None:
    """Annotators do disagree, so it is an error only if it holds for half of the photos with several masks."""
    with_several = [(row, sketches) for row, sketches in sketched if len(sketches) > 1]
    apart = [row for row, sketches in with_several if any(sketch.stands_apart for sketch in sketches)]
    if not apart:
        return
    message = (
        f"the masks of {counted(len(apart), 'photo')} hardly overlap ({some(row.name for row in apart)}), so they may "
        "be parts of one lesion, or other classes, and not by several annotators. Only what most of a photo's masks "
        "share counts; save the parts as one mask"
    )
    if 2 * len(apart) >= len(with_several):
        findings.fail(message, apart)
    else:
        findings.warnings.append(message)


def misfit_of(mask: SketchedMask) -> Misfit:
    """The best repair, measured against the model's outline, or against the dark spot if the model finds nothing."""
    assert mask.sketch.suspect
    outline = predicted(mask.row)
    lesion = small(outline.region.mask()) > 127
    best = best_repair(*mask.sketch.suspect, lesion if lesion.any() else Shade(outline.photo).spot())
    is_band = best.repair.name == "filled" and is_uneven(read_source(mask.row.mask, outline.photo.shape))
    return best._replace(is_band=is_band)


def judge_fit(masks: Sequence[SketchedMask], findings: MaskFindings) -> None:
    passed = [mask for mask in masks if not mask.sketch.suspect]
    suspects = [mask for mask in masks if mask.sketch.suspect and mask.sketch.share]
    alike = defaultdict(list)  # the masks that a repair helps, by their folder and that repair
    clear_count = 0
    for mask, misfit in zip(suspects, in_order(misfit_of, suspects), strict=True):
        if misfit.is_clear() or misfit.passes(AMONG_MANY):
            alike[mask.folder, misfit.repair.name].append((mask, misfit))
        else:
            passed.append(mask)
        clear_count += misfit.is_clear()
        if clear_count == MOST_MISFITS:
            break
    remember(mask.sketch.digest for mask in passed if mask.sketch.digest)
    if not alike:
        return

    folder_sizes = Counter(mask.folder for mask in masks)
    bands = []
    for (folder, _), misfits in alike.items():
        is_most_of_folder = len(misfits) >= max(3, folder_sizes[folder] / 2)
        is_many_of_sample = clear_count == MOST_MISFITS and len(misfits) > MOST_MISFITS / 4
        if is_most_of_folder or is_many_of_sample:
            rows = [mask.row for mask in masks if mask.folder == folder and not mask.row.is_vouched_for]
            findings.fail(folder_error(folder, folder_sizes[folder], misfits), rows)
            continue
        for mask, misfit in misfits:
            if misfit.is_clear() and misfit.is_band:
                # It may be meant, as around a lesion's healed centre. ISIC_0015353 of ISIC-2017's test split is one.
                bands.append(f"{mask.row.mask}: {misfit}")
            elif misfit.is_clear():
                findings.fail(f"{mask.row.mask}: {misfit}", [mask.row])
    findings.warnings += first_few(bands)


def folder_error(folder: Path, size: int, misfits: Sequence[tuple[SketchedMask, Misfit]]) -> str:
    repairs = [misfit.repair for _, misfit in misfits]
    names = some(Path(str(mask.row.mask)).name for mask, _ in misfits)
    causes = "".join({f"; {repair.cause}" for repair in repairs if repair.cause})
    return f"{folder}: at least {len(misfits)} of its {size} masks fit better {repairs[0].name} ({names}){causes}"
