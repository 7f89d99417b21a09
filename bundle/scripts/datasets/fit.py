"""Finds masks that are well formed and wrong: inverted, unfilled, flipped or turned.

Running the model on every photo would make a check several times slower. But a lesion is darker than its skin, so only
a mask that would cover more of the dark if it were changed is put to the model: 3 in 100 of ISIC-2017's.

The limits were set on ISIC-2017's training and validation splits and 207 photos of ISIC-2018. There, a flip at most
takes Jaccard from 0.60 to 0.77, and 1 mask in 500 gains over 0.05.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from ..errors import DermsegError
from ..formats.masks import holds_the_rim
from ..formats.photos import Photo, read_photo
from ..imaging.arrays import Mask, from_landscape
from ..parallel import in_order
from .names import first_few, some
from .truth import MaskSource, Pair, Truth, read_source

SIDE = 64
DARKER = 0.02  # in correlation
MOST_MISFITS = 200  # More would only delay the message.


class Limit(NamedTuple):
    """What a changed mask must reach in Jaccard with the model's outline, and gain over the mask as it is."""

    reach: float
    gain: float


ALONE = Limit(0.7, 0.25), Limit(0.85, 0.15)
WITH_CAUSE = Limit(0.3, 0.1)  # The mask's own shape, or the photo's EXIF orientation, points to this change.
AMONG_MANY = Limit(0.5, 0.05)  # Most masks of the folder gain by this change.

# By the EXIF orientation that calls for each. From 5 on they need a square photo.
TURNS: dict[int, tuple[str, Callable[[Mask], Mask]]] = {
    2: ("flipped left to right", np.fliplr),
    3: ("turned by 180°", lambda mask: np.rot90(mask, 2)),
    4: ("flipped top to bottom", np.flipud),
    5: ("transposed", np.transpose),
    6: ("turned clockwise", lambda mask: np.rot90(mask, -1)),
    7: ("transposed and turned by 180°", lambda mask: np.rot90(mask, 2).T),
    8: ("turned anticlockwise", np.rot90),
}
CHECKED = "If a mask is right as it is, put `yes` for its photo in a column `checked` of a table in the dataset"


class Change(NamedTuple):
    name: str
    mask: Mask
    cause: str = ""


class Sketch(NamedTuple):
    """What a survey keeps of a mask."""

    share: float  # of the photo that it covers; exact only at 0 and 1
    suspect: tuple[Mask, list[Change]] | None  # the small mask and its changes, if one of them covers more of the dark


def small(array: NDArray[Any]) -> NDArray[np.uint8]:
    step = max(1, min(array.shape[:2]) // (4 * SIDE))
    levels = array[::step, ::step].astype(np.uint8) * np.uint8(255 if array.dtype == bool else 1)
    return np.asarray(cv2.resize(levels, (SIDE, SIDE), interpolation=cv2.INTER_AREA), np.uint8)


def filled(levels: NDArray[np.uint8]) -> Mask | None:
    """None unless a good part of the result was hole."""
    outside = np.pad(levels > 0, 1).view(np.uint8)
    cv2.floodFill(outside, None, (0, 0), (2,))
    is_hollow = np.count_nonzero(outside == 0) > np.count_nonzero(levels > 127) / 4
    return outside[1:-1, 1:-1] != 2 if is_hollow else None


def changes_of(levels: NDArray[np.uint8], photo: Photo) -> list[Change]:
    mask, changes = levels > 127, []
    if holds_the_rim(mask):
        changes.append(Change("inverted", ~mask, "the lesion must be white or 1, on black or 0"))
        if (solid := filled(~levels)) is not None:
            changes.append(Change("inverted and filled", solid, "it is only a black outline on white"))
    elif (solid := filled(levels)) is not None:
        changes.append(Change("filled", solid, "it is only a ring"))
    for orientation, (name, turn) in TURNS.items():
        cause = "it was drawn without the photo's EXIF orientation" if orientation == photo.orientation else ""
        if orientation < 5 or photo.shape[0] == photo.shape[1]:
            changes.append(Change(name, turn(mask), cause))
    return changes


def sketch(photo: Photo, mask: Mask) -> Sketch:
    levels, colours = small(mask), small(from_landscape(photo.pixels, photo.shape))
    share = float(levels.mean() / 255 if levels.min() < levels.max() else np.count_nonzero(mask) / mask.size)
    is_lit = np.maximum(colours[..., 0], colours[..., 2]) > 40  # and not the lens's black rim
    if share in (0, 1) or not is_lit.any():
        return Sketch(share, None)
    changes = changes_of(levels, photo)
    dark = -colours[..., 2][is_lit].astype(np.float32)  # Pigment shows best in blue.
    covers = np.stack([one[is_lit] for one in (levels > 127, *(change.mask for change in changes))]).astype(np.float32)
    dark, covers = dark - dark.mean(), covers - covers.mean(1, keepdims=True)
    as_is, *changed = covers @ dark / np.sqrt((covers**2).sum(1) * (dark @ dark) + 1e-6)
    better = [change for change, fit in zip(changes, changed, strict=True) if fit > as_is + DARKER]
    return Sketch(share, (levels > 127, better) if better else None)


def jaccard(a: Mask, b: Mask) -> float:
    return int(np.count_nonzero(a & b)) / max(1, int(np.count_nonzero(a | b)))


def is_uneven(mask: Mask) -> bool:
    """Whether a ring is somewhere far wider than on average. A pen leaves one width."""
    ring = np.pad(mask, 1).view(np.uint8)
    contours = cv2.findContours(ring, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]
    mean_width = 2 * cv2.countNonZero(ring) / len(np.concatenate(list(contours)))
    return bool(2 * cv2.distanceTransform(ring, cv2.DIST_L2, 3).max() - 1 > 2.5 * mean_width)


class Misfit(NamedTuple):
    source: MaskSource
    change: Change
    as_is: float
    changed: float
    is_band: bool = False  # hollow, but too uneven for a drawn line

    def passes(self, limit: Limit) -> bool:
        return self.changed > limit.reach and self.changed - self.as_is > limit.gain

    def is_clear(self) -> bool:
        return self.passes(WITH_CAUSE) if self.change.cause else any(map(self.passes, ALONE))

    def __str__(self) -> str:
        return (
            f"{self.source}: fits its photo far better {self.change.name} (Jaccard {self.changed:.2f} with the model's "
            f"outline, against {self.as_is:.2f})" + (f"; {self.change.cause}" if self.change.cause else "")
        )


def misfits_of(suspects: Sequence[tuple[Pair, MaskSource, Mask, list[Change]]]) -> list[Misfit]:
    from ..inference.segmenter import default_segmenter

    segmenter = default_segmenter()

    def best_change(suspect: tuple[Pair, MaskSource, Mask, list[Change]]) -> Misfit:
        pair, source, mask, changes = suspect
        lesion = segmenter(pair.image)
        outline = small(lesion.mask) > 127
        misfits = (Misfit(source, one, jaccard(mask, outline), jaccard(one.mask, outline)) for one in changes)
        best = max(misfits, key=lambda misfit: (misfit.is_clear() and bool(misfit.change.cause), misfit.changed))
        return best._replace(
            is_band=best.change.name == "filled" and is_uneven(read_source(source, lesion.photo.shape))
        )

    found, clear = [], 0
    for misfit in in_order(best_change, suspects):
        if misfit.is_clear() or misfit.passes(AMONG_MANY):
            found.append(misfit)
        if (clear := clear + misfit.is_clear()) == MOST_MISFITS:
            break
    return found


def home_of(source: MaskSource) -> Path:
    return source.parent if isinstance(source, Path) else source.file.parent


def judge_fit(sketched: Sequence[tuple[Pair, Sequence[Sketch]]]) -> tuple[list[str], list[str]]:
    """Errors and warnings."""
    masks = [(pair, *both) for pair, sketches in sketched for both in zip(pair.masks, sketches, strict=False)]
    doubted = [(pair, source, one) for pair, source, one in masks if not pair.is_vouched_for]
    shares = {one.share for *_, one in masks}
    if doubted and shares <= {0, 1}:
        state = " or ".join(state for share, state in enumerate(("empty", "all lesion")) if share in shares)
        return [f"all {len(masks)} masks are {state}, such as {doubted[0][1]}; export them again. {CHECKED}"], []

    suspects = [(pair, source, *one.suspect) for pair, source, one in doubted if one.suspect]
    misfits = misfits_of(suspects) if suspects else []
    sizes = Counter(home_of(source) for _, source, _ in masks)
    alike = defaultdict(list)
    for misfit in misfits:
        alike[home_of(misfit.source), misfit.change.name].append(misfit)
    errors = []
    for (folder, name), found in alike.items():
        if len(found) >= max(3, sizes[folder] / 2) or sum(map(Misfit.is_clear, found)) > MOST_MISFITS / 4:
            causes = "".join(dict.fromkeys(f"; {misfit.change.cause}" for misfit in found if misfit.change.cause))
            names = some(Path(str(misfit.source)).name for misfit in found)
            errors.append(
                f"{folder}: at least {len(found)} of its {sizes[folder]} masks fit better {name} ({names}){causes}"
            )
        else:
            errors += [str(misfit) for misfit in found if misfit.is_clear() and not misfit.is_band]
    errors = first_few(errors, 50)
    if errors:
        errors[-1] += f". {CHECKED}"
    # Such a mask may be meant, as around a lesion's healed centre. ISIC-2017's test split has one.
    return errors, first_few([str(misfit) for misfit in misfits if misfit.is_band and misfit.is_clear()])


def refuse_inverted(truth: Truth, masks: Sequence[Mask]) -> None:
    """For commands that make no survey. Few masks hold most of the rim, so the model is seldom asked."""
    if truth.image is None or truth.is_vouched_for:
        return
    for source, mask in zip(truth.masks, masks, strict=True):
        if holds_the_rim(mask) and (suspect := sketch(read_photo(truth.image, (SIDE, SIDE)), mask).suspect):
            for misfit in misfits_of([(Pair(truth.name, truth.image, source), source, *suspect)]):
                if misfit.change.name.startswith("inverted") and misfit.is_clear():
                    raise DermsegError(f"{misfit}. {CHECKED}")
