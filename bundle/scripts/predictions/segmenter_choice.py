"""From a call's options to the segmenter that they ask for."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import UsageError
from ..inference.segmenter import Segmenter
from ..study.facts import Method

if TYPE_CHECKING:
    from ..maps.finding import WideSegmenter


def wide_finder(min_size: str | None) -> "WideSegmenter":
    from ..maps.finding import finder_for  # Late, so that a plain `predict` starts no slower.
    from ..maps.min_size import MinSize

    return finder_for(None if min_size is None else MinSize.parse(min_size))


def open_segmenter(
    models: Sequence[str | Path] | None,
    threshold: float | None = None,
    all_lesions: bool = False,
    wide: bool = False,
    min_size: str | None = None,
) -> tuple[Segmenter, Method]:
    """Also gives what the record stores about it with each photo."""
    if not wide:
        if min_size is not None:
            raise UsageError("--min-size is for wide photos; add --wide")
        segmenter = Segmenter(models or "lite", threshold=threshold, all_lesions=all_lesions)
        return segmenter, Method(segmenter.label, threshold, all_lesions)
    if models or threshold or all_lesions:
        raise UsageError(
            "--wide has a model of its own, so it cannot be used with --model, --threshold or --all-lesions"
        )
    finder = wide_finder(min_size)
    return finder, Method(finder.label, wide=True, min_size=str(finder.min_size) if finder.min_size else None)
