"""Photos in, lesions out."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any, Literal, TypeAlias, overload

from numpy.typing import ArrayLike, NDArray

from ..errors import DermsegError, UsageError, attempting
from ..formats.photos import Photo, Source, read_photo
from ..formats.snapshots import snapshot_of
from ..imaging.arrays import Pixels
from ..imaging.lesion_list import LesionList
from ..imaging.points import read_point
from ..parallel import in_order
from ..storage.model_files import find_model, members
from .backends import open_models
from .lesion import Lesion
from .photo_outline import SMALL_COPY, Outline
from .pointing import NOTHING_THERE, lesion_at
from .status import LOW_CONFIDENCE, REVIEW_BELOW, SWAPPED_CHANNELS, is_blue, reason_from

Model: TypeAlias = str | os.PathLike[str]


class Segmenter:
    """Loads a model once, and then outlines any number of photos. Threads may share it.

    Parameters
    ----------
    model
        "lite", "dsnet", a folder that `train` or `adapt` wrote, or a .onnx or .pt file. With a list of them, their
        probabilities are averaged. "dsnet" and .pt files need torch.
    threshold
        The probability, between 0 and 1, above which a pixel is lesion. By default, the model's own.
    all_lesions
        Also keep each other region that has a fifth or more of the largest region's area.
    device
        "cpu", "cuda" or one GPU such as "cuda:1". By default, a GPU if the model can use one.

    Attributes
    ----------
    label
        The model's name and identity, as in the column `model` of lesions.csv.
    paths
        The model files.
    threshold, all_lesions
        As they were given.
    device
        Where the model runs.
    spec
        The model's description. `spec.terms` lists its terms of use.

    Examples
    --------
    >>> segmenter = dermseg.Segmenter("lite", threshold=0.4)
    >>> segmenter("photo.jpg").mask.shape
    (450, 600)
    """

    def __init__(
        self,
        model: Model | Sequence[Model] = "lite",
        *,
        threshold: float | None = None,
        all_lesions: bool = False,
        device: str | None = None,
    ) -> None:
        models = [model] if isinstance(model, str | os.PathLike) else model
        named = (one if isinstance(one, str) else Path(one) for one in models)
        self.paths = [find_model(member).absolute() for one in named for member in members(one)]
        if not self.paths:
            raise UsageError("the list of models is empty")
        self.threshold, self.all_lesions = threshold, all_lesions
        self._asked_device = None if device is None else str(device)  # It may be a torch.device.
        self._backend, self.label = open_models(self.paths, self._asked_device)
        self.device, self.spec = self._backend.device, self._backend.spec
        if threshold is not None:
            self.spec = replace(self.spec, threshold=float(threshold), border=0.0)

    def __reduce__(self) -> tuple[Any, ...]:
        # A session cannot be pickled, so another process opens the files again.
        reopen = partial(Segmenter, threshold=self.threshold, all_lesions=self.all_lesions, device=self._asked_device)
        return reopen, (self.paths,)

    def probabilities(self, pixels: Pixels) -> NDArray[Any]:
        """The (H, W) probabilities of lesion for (H, W, 3) uint8 RGB pixels, where (H, W) is `spec.size`."""
        return self._backend(pixels)

    def __call__(self, photo: Source, *, at: ArrayLike | None = None) -> Lesion:
        """Outlines one photo, as `segment` does."""
        photo = snapshot_of(photo)
        return Lesion(predict_outline(self, photo) if at is None else pointed_outline(self, photo, at))

    @overload
    def map(
        self, photos: Iterable[Source], threads: int | None = None, *, keep_going: Literal[False] = False
    ) -> Iterator[Lesion]: ...

    @overload
    def map(
        self, photos: Iterable[Source], threads: int | None = None, *, keep_going: bool
    ) -> Iterator[Lesion | DermsegError]: ...

    def map(
        self, photos: Iterable[Source], threads: int | None = None, *, keep_going: bool = False
    ) -> Iterator[Lesion | DermsegError]:
        """Yields each photo's lesion, in the order of the photos. Only a few photos are in memory at a time.

        Parameters
        ----------
        photos
            Any number of photos, each in a form that `segment` takes.
        threads
            How many photos are outlined at once. By default, one for each usable core.
        keep_going
            For a photo that cannot be used, yield its `DermsegError` and go on. By default the error is raised.

        Examples
        --------
        >>> lesions = dermseg.Segmenter().map(["photos/a.jpg", "missing.jpg"], keep_going=True)
        >>> [isinstance(lesion, dermseg.Lesion) for lesion in lesions]
        [True, False]
        """
        if isinstance(photos, str | bytes | os.PathLike):
            raise UsageError("map takes a list of photos; call the segmenter itself for one")

        def outline(photo: Source | DermsegError) -> Lesion:
            if isinstance(photo, DermsegError):
                raise photo
            return self(photo)

        # A generator, such as a video reader, may fill the same array or file again before its turn has come.
        queue = photos if isinstance(photos, list | tuple) else map(attempting(snapshot_of), photos)
        return in_order(attempting(outline) if keep_going else outline, queue, threads)


def predict_outline(segmenter: Segmenter, photo: Source | Photo) -> Outline:
    """A `Photo` must have been read at the size `segmenter.spec.size`."""
    if not isinstance(photo, Photo):
        photo = read_photo(photo, segmenter.spec.size)
    probabilities = segmenter.probabilities(photo.pixels)
    return Outline.from_probabilities(probabilities, photo, segmenter.spec, segmenter.all_lesions)


def pointed_outline(segmenter: Segmenter, photo: Source, at: ArrayLike) -> Outline:
    whole = read_photo(photo)
    x, y = read_point("at", at, whole.shape)
    found = lesion_at(whole.pixels, x, y, segmenter)
    small_copy = replace(whole, pixels=read_photo(whole.pixels, SMALL_COPY).pixels)
    if found is None:
        outline = Outline(small_copy, LesionList.empty(whole.shape), 0.0, "no lesion", NOTHING_THERE.format(x, y))
    else:
        lesions = LesionList.from_regions(whole.shape, [(found.region, found.confidence)], "pointed")
        doubts = {
            SWAPPED_CHANNELS: is_blue(found.pixels),
            LOW_CONFIDENCE.format(REVIEW_BELOW): found.confidence < REVIEW_BELOW,
        }
        reason = reason_from(doubts)
        outline = Outline(small_copy, lesions, found.confidence, "review" if reason else "ok", reason)
    return outline.holding(replace(whole, profile=None))  # Its colours are sRGB by now.


@cache
def default_segmenter() -> Segmenter:
    return Segmenter()


def segment(photo: Source, *, at: ArrayLike | None = None) -> Lesion:
    """Outlines the lesion in one photo with the model `lite`. For another model, use `Segmenter`.

    Parameters
    ----------
    photo
        A path, a file's bytes, an open binary file, a PIL image, an (H, W, 3) uint8 RGB array, or a (3, H, W) tensor.
    at
        A point (x, y). The lesion there is outlined, from 8 pixels across and in a photo of any size. If none lies
        there, the status is "no lesion".

    Returns
    -------
    Lesion
        Its `mask` is in pixels of the photo as a viewer shows it. Its `status` is "ok", "review" or "no lesion".

    Examples
    --------
    >>> lesion = dermseg.segment("photo.jpg")
    >>> lesion.mask.shape, lesion.status
    ((450, 600), 'ok')
    >>> dermseg.segment("photo.jpg", at=(5, 5)).reason
    'no lesion was found at x=5, y=5'
    """
    return default_segmenter()(photo, at=at)
