"""The model card's figures. It scores the test split and PH2, so run it only on a finished model.

python benchmarks/accuracy.py DATA MODEL [OTHER_PICTURES]      DATA is laid out as bundle/docs/contributing.md says
"""

import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from dermseg import Segmenter
from dermseg.datasets.pairs import Pair, find_pairs
from dermseg.formats.photos import Source, read_photo
from dermseg.imaging.arrays import Pixels
from dermseg.inference.status import NOT_SKIN
from dermseg.scoring.metrics import FAILED_BELOW, overlap_scores
from dermseg.scoring.statistics import RESAMPLES, bootstrap

SHOWN = ("jaccard", "thresholded_jaccard", "dice", "sensitivity", "specificity")


def auc(confidence: np.ndarray, good: np.ndarray) -> float:
    return float(np.sign(confidence[good, None] - confidence[~good]).mean() + 1) / 2


def report(title: str, pairs: list[Pair]) -> np.ndarray:
    rows = [
        {
            "confidence": lesion.confidence,
            "ok": lesion.status == "ok",
            "not skin": NOT_SKIN in lesion.reason,
            **overlap_scores(lesion.mask, pair.read_mask()),
        }
        for pair, lesion in zip(pairs, segmenter.map([pair.image for pair in pairs]), strict=True)
    ]
    column = {name: np.array([row[name] for row in rows]) for name in rows[0]}
    print(f"{title}, {len(rows)} photos")
    for name, estimate in zip(SHOWN, bootstrap([column[name] for name in SHOWN]), strict=True):
        print(f"  {name:<21}{estimate.text(4)}")
    print(f"  ok: {column['ok'].sum()}; said not to be skin: {column['not skin'].sum()}")
    if len(rows) == 600:
        confidence, good, ok = column["confidence"], column["jaccard"] >= FAILED_BELOW, column["ok"]
        draws = np.random.default_rng(0).integers(len(rows), size=(RESAMPLES, len(rows)))
        low, high = np.percentile([auc(confidence[draw], good[draw]) for draw in draws], [2.5, 97.5])
        print(f"  confidence AUC {auc(confidence, good):.3f} ({low:.3f} to {high:.3f}); mean {confidence.mean():.3f}")
        print(
            f"  ok: {ok.mean():.1%} of photos, Jaccard {column['jaccard'][ok].mean():.3f}, "
            f"{1 - good[ok].mean():.1%} under 0.65"
        )
        print(f"  ok: {ok[~good].sum()} of the {(~good).sum()} photos under 0.65")
    return column["jaccard"]


def lesion_free_crops(pair: Pair, random: np.random.Generator) -> Iterator[Pixels]:
    pixels, mask = read_photo(pair.image).pixels, pair.read_mask()
    for _ in range(12):
        size = (random.uniform(0.2, 0.45) * np.array(mask.shape)).astype(int)
        window = tuple(
            slice(start, start + side) for start, side in zip(random.integers(mask.shape - size), size, strict=True)
        )
        if not mask[window].any():
            yield pixels[window]


def with_margin(pair: Pair) -> float:
    """The Jaccard inside a white margin, a quarter of each side wide."""
    pixels, mask = read_photo(pair.image).pixels, pair.read_mask()
    pads = [(side // 4,) * 2 for side in mask.shape]
    lesion = segmenter(np.pad(pixels, [*pads, (0, 0)], constant_values=255))
    return overlap_scores(lesion.mask, np.pad(mask, pads))["jaccard"]


def statuses(photos: Iterable[Source]) -> str:
    found = [(lesion.status, NOT_SKIN in lesion.reason) for lesion in segmenter.map(photos)]
    return f"{dict(Counter(status for status, _ in found))}; said not to be skin: {sum(flag for _, flag in found)}"


data, segmenter = Path(sys.argv[1]), Segmenter(sys.argv[2])
isic, camera = find_pairs(data / "isic2017")[0], find_pairs(data / "fullsize")[0]
report("ISIC-2017 test", [pair for pair in isic if pair.split == "test"])
report("PH2", find_pairs(data / "ph2")[0])
validation = [pair for pair in isic if pair.split == "validation"]
small = dict(zip((pair.image.name for pair in validation), report("ISIC-2017 validation", validation), strict=True))
margins = [with_margin(pair) - small[pair.image.name] for pair in validation]
print(f"  change with a white margin: {bootstrap([margins])[0].text(4)}")
report("ISIC-2018 extra", find_pairs(data / "isic2018-extra")[0])
gaps = report("camera-size validation", camera) - [small[pair.image.name] for pair in camera]
print(f"  less their small copies: {bootstrap([gaps])[0].text(4)}")
random = np.random.default_rng(1)
crops = (crop for pair in camera for crop in lesion_free_crops(pair, random))
print("lesion-free crops of those:", statuses(crops))
print("archive photos:", statuses(sorted((data / "archive/images").iterdir())))
for folder in sys.argv[3:]:
    print("pictures that are not skin:", statuses(sorted(Path(folder).iterdir())))
