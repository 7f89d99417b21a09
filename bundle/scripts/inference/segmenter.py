"""Photos in, lesions out."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any, Literal, TypeAlias, overload

from numpy.typing import NDArray

from ..errors import DermsegError, UsageError, attempting
from ..formats.photos import Photo, Source, read_photo
from ..imaging.arrays import Pixels
from ..parallel import in_order
from ..storage.models import find_model, members
from .backends import open_models
from .lesion import Lesion

Model: TypeAlias = str | os.PathLike[str]


class Segmenter:
    """Loads a model once, for any number of photos and threads.

    `model` is "lite", "dsnet", a folder that `train` or `adapt` wrote, or a model file. A list of them is an ensemble.
    `threshold` replaces the model's own. `all_lesions` keeps every region comparable in size to the largest.
    """

    def __init__(
        self, model: Model | Sequence[Model] = "lite", *, threshold: float | None = None, all_lesions: bool = False
    ) -> None:
        models = [model] if isinstance(model, str | os.PathLike) else model
        named = (one if isinstance(one, str) else Path(one) for one in models)
        self.paths = [find_model(member).absolute() for one in named for member in members(one)]
        if not self.paths:
            raise UsageError("the list of models is empty")
        self.threshold, self.all_lesions = threshold, all_lesions
        self._backend, self.label = open_models(self.paths)
        self.device, self.spec = self._backend.device, self._backend.spec
        if threshold is not None:
            self.spec = replace(self.spec, threshold=float(threshold), border=0.0)

    def __reduce__(self) -> tuple[Any, ...]:
        # A session cannot be pickled, so another process opens the files again.
        return partial(Segmenter, threshold=self.threshold, all_lesions=self.all_lesions), (self.paths,)

    def probabilities(self, pixels: Pixels) -> NDArray[Any]:
        """The network's answer for a photo that is at the model's input size already."""
        return self._backend(pixels)

    def __call__(self, photo: Source) -> Lesion:
        return self.outline(read_photo(photo, self.spec.size))

    def outline(self, photo: Photo) -> Lesion:
        """For a photo that was read at the model's input size."""
        return Lesion.from_probabilities(self._backend(photo.pixels), photo, self.spec, self.all_lesions)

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
        """The lesions in order, on all usable cores by default, with only a few photos in memory at a time.

        With `keep_going`, a photo that cannot be used gives its `DermsegError` in place of raising it.
        """
        if isinstance(photos, str | os.PathLike):
            raise UsageError("map takes a list of photos; call the segmenter itself for one")
        return in_order(attempting(self) if keep_going else self, photos, threads)


@cache
def default_segmenter() -> Segmenter:
    return Segmenter()


def segment(photo: Source) -> Lesion:
    """Outlines the lesion in a path, a PIL image or an (H, W, 3) uint8 RGB array, with the model `lite`."""
    return default_segmenter()(photo)
